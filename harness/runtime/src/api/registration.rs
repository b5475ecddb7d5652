//! The calls with which a compiler's generated code announces its kernels and variables.
//!
//! A library can announce thousands, for many GPUs, so nothing is read until it is used.

use super::allocations::{Allocation, Owner};
use super::modules::{Module, read_image};
use super::{Code, Error, Reply, Space, put_word, read_text};
use crate::{Call, Host, Runtime};
use warpdiff_hal::Side;
use warpdiff_image::variable_name;

/// What has been announced for a fat binary.
#[derive(Clone, Default)]
pub(super) struct Registered {
    wrapper: u64,
    /// The host's addresses for its kernels and variables.
    pub parts: Vec<u64>,
    /// Where its variables' names are.
    variables: Vec<u64>,
    /// The lowered name and the address of each of its managed variables.
    managed: Vec<(String, u64)>,
    /// Whether those have been given their first values.
    has_managed_values: bool,
}

impl Runtime {
    pub(super) fn register_binary(&mut self, call: &Call) -> u64 {
        let [wrapper] = call.args();
        let registered = Some(Registered { wrapper, ..Registered::default() });
        self.modules.add(Module { registered, ..Module::default() })
    }

    fn registered(&mut self, handle: u64) -> Result<&mut Registered, Code> {
        let module = self.modules.by_handle.get_mut(&handle);
        module.and_then(|module| module.registered.as_mut()).ok_or(Code::InvalidHandle)
    }

    /// `__cudaRegisterFunction` and `__cudaRegisterVar`.
    pub(super) fn register_part(&mut self, call: &Call, is_variable: bool) -> Reply {
        let [handle, address, _, name] = call.args();
        let registered = self.registered(handle)?;
        registered.parts.push(address);
        registered.variables.extend(is_variable.then_some(name));
        // Each file that uses a template's kernel has a copy of it, and the first one serves.
        self.modules.names.entry(address).or_insert((handle, name));
        Ok(())
    }

    /// The host's code reaches a managed variable through a pointer, which this sets.
    pub(super) fn register_managed(&mut self, call: &Call, host: &mut dyn Host) -> Reply {
        let [handle, pointer, first_value, name, hip_size, cuda_size] = call.args();
        let (is_hip, lowered) = (self.side() == Side::Hip, read_text(host, name)?);
        let size = if is_hip { hip_size } else { cuda_size };
        let (name, owner, space) = (variable_name(&lowered), Owner::Module(handle), Space::Managed);
        let variable = Allocation { range: 0..size, space, name, flags: 0, owner, freed: None };
        let address = self.provide(call, variable, Some(&lowered), host)?;
        if is_hip {
            self.context.write(address, &host.bytes(first_value, size as usize)?.into())?;
        }
        self.registered(handle)?.managed.push((lowered, address));
        put_word(host, pointer, address)
    }

    /// Loads a registered module, unless it is loaded.
    pub(super) fn load_registered(
        &mut self,
        call: &Call,
        handle: u64,
        host: &mut dyn Host,
    ) -> Reply {
        if self.modules.by_handle.get(&handle).is_some_and(|module| module.loaded.is_some()) {
            return Ok(());
        }
        let registered = self.registered(handle)?.clone();
        let loaded = self.load_image(call, handle, read_image(host, registered.wrapper)?)?;
        for (lowered, address) in &registered.managed {
            let Some(own) = self.context.variable(loaded, lowered) else { continue };
            // AMD's kernels go through a pointer too. PTX has the variable itself, and its value.
            if self.side() == Side::Hip {
                self.context.write(own.start, &address.to_le_bytes().to_vec().into())?;
                continue;
            }
            if !registered.has_managed_values {
                let first_value = self.context.read(own.start, (own.end - own.start) as usize)?;
                self.context.write(*address, &first_value)?;
            }
            self.context.relocate(loaded, lowered, *address);
        }
        self.registered(handle)?.has_managed_values = true;
        for &name in &registered.variables {
            self.variable(handle, &read_text(host, name)?);
        }
        Ok(())
    }

    /// The loaded module and the lowered name of what the host's code knows by this address.
    pub(super) fn resolve(
        &mut self,
        call: &Call,
        address: u64,
        host: &mut dyn Host,
    ) -> Result<Option<(u64, String)>, Error> {
        if let Some(&(handle, name)) = self.modules.names.get(&address) {
            self.load_registered(call, handle, host)?;
            return Ok(Some((handle, read_text(host, name)?)));
        }
        let Some((id, lowered)) = self.context.unregistered(address) else { return Ok(None) };
        let known = self.modules.by_handle.iter().find(|(_, module)| module.loaded == Some(id));
        let handle = match known {
            Some((&handle, _)) => handle,
            None => self.modules.add(Module { loaded: Some(id), ..Module::default() }),
        };
        Ok(Some((handle, lowered)))
    }
}
