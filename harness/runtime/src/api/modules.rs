//! Modules, their kernels and their variables, and the calls that load one by hand.

use super::allocations::{Allocation, Owner};
use super::registration::Registered;
use super::{Code, Error, Reply, Space, put_wanted, put_word, read_text, read_words};
use crate::context::ModuleId;
use crate::{Api, Call, Host, Runtime};
use object::{Object, ObjectSymbol};
use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use warpdiff_hal::{Fault, Kernel};
use warpdiff_image::{embedded, variable_name};

/// Where handles start. Nothing of the host's or the device's has such an address.
const HANDLES: u64 = 0x5200_0000_0000;
/// The first word of the struct in which nvcc and clang wrap a fat binary, for CUDA and for HIP.
const WRAPPERS: [u32; 2] = [0x4662_43b1, 0x4849_5046];

/// Every module, and what the host's code calls its parts.
#[derive(Default)]
pub(crate) struct Modules {
    pub(super) by_handle: BTreeMap<u64, Module>,
    /// The kernels and variables, by the host's addresses: their module, and where their name is.
    pub(super) names: HashMap<u64, (u64, u64)>,
    /// The kernels that have been used, by the host's address or by handle.
    pub(super) functions: HashMap<u64, Function>,
    handles: u64,
}

#[derive(Default)]
pub(super) struct Module {
    /// `None` for one that was loaded by hand.
    pub registered: Option<Registered>,
    pub loaded: Option<ModuleId>,
    /// As the program gave it, if a record is kept.
    pub image: Rc<[u8]>,
}

#[derive(Clone)]
pub(super) struct Function {
    /// That of its module.
    pub handle: u64,
    pub module: ModuleId,
    pub kernel: Rc<Kernel>,
    /// Shared with the same kernel under any other key.
    pub attributes: Rc<Attributes>,
}

/// What the program has set for a kernel.
#[derive(Default)]
pub(super) struct Attributes {
    /// The most dynamic shared memory that a launch may have.
    pub most_dynamic: Cell<Option<u64>>,
    /// The preferred share of shared memory, in percent.
    pub carveout: Cell<Option<u64>>,
}

impl Modules {
    fn new_handle(&mut self) -> u64 {
        self.handles += 1;
        HANDLES + 16 * self.handles
    }

    fn function_named(&self, handle: u64, lowered: &str) -> Option<(&u64, &Function)> {
        self.functions
            .iter()
            .find(|(_, known)| known.handle == handle && known.kernel.lowered == lowered)
    }

    pub(super) fn add(&mut self, module: Module) -> u64 {
        let handle = self.new_handle();
        self.by_handle.insert(handle, module);
        handle
    }
}

/// Reads an image of any format out of the host's memory.
pub(crate) fn read_image(host: &mut dyn Host, mut address: u64) -> Result<Vec<u8>, Error> {
    let [first] = read_words(host, address)?;
    if WRAPPERS.contains(&(first as u32)) {
        address = host.word(address + 8)?;
    }
    let length = embedded::length(&mut |at, size| host.bytes(address + at as u64, size).ok());
    Ok(match length.map_err(Fault::from)? {
        Some(length) => host.bytes(address, length)?,
        None => host.c_string(address)?,
    })
}

impl Runtime {
    /// Has the context load the image of the module with this handle.
    pub(super) fn load_image(
        &mut self,
        call: &Call,
        handle: u64,
        image: Vec<u8>,
    ) -> Result<ModuleId, Error> {
        let locate = |fault: Fault| {
            let located = call.fault(fault.kind, format!("in `{}`, {}", call.name, fault.summary));
            Fault { remarks: fault.remarks, ..located }
        };
        let loaded = self.context.load(&image).map_err(locate)?;
        let module = self.modules.by_handle.entry(handle).or_default();
        module.loaded = Some(loaded);
        if self.recorder.is_some() {
            module.image = image.into();
        }
        Ok(loaded)
    }

    /// Takes a module out of the context. A registered one is loaded again when it is next used.
    pub(super) fn unload(&mut self, handle: u64, host: &mut dyn Host) -> Result<(), Fault> {
        let Some(loaded) =
            self.modules.by_handle.get_mut(&handle).and_then(|module| module.loaded.take())
        else {
            return Ok(());
        };
        self.wait_for_device(host)?;
        for address in self.variables_of(handle, Space::Device) {
            self.allocations.mark_freed(address, None);
            self.recorder.iter_mut().for_each(|recorder| recorder.freed(address));
        }
        self.modules.functions.retain(|_, function| function.handle != handle);
        self.context.unload(loaded);
        Ok(())
    }

    /// Unloads a module for good.
    pub(super) fn remove_module(&mut self, handle: u64, host: &mut dyn Host) -> Reply {
        self.unload(handle, host)?;
        for address in self.variables_of(handle, Space::Managed) {
            self.release(address, None, host)?;
        }
        let module = self.modules.by_handle.remove(&handle).ok_or(Code::InvalidHandle)?;
        for address in module.registered.iter().flat_map(|registered| &registered.parts) {
            if self.modules.names.get(address).is_some_and(|&(own, _)| own == handle) {
                self.modules.names.remove(address);
            }
        }
        Ok(())
    }

    fn variables_of(&self, handle: u64, space: Space) -> Vec<u64> {
        let is_own =
            |found: &&Allocation| matches!(found.owner, Owner::Module(own) if own == handle);
        let own = self.allocations.live().filter(is_own).filter(|found| found.space == space);
        own.map(|found| found.range.start).collect()
    }

    /// A loaded module's variable.
    pub(super) fn variable(&mut self, handle: u64, lowered: &str) -> Option<Allocation> {
        let loaded = self.modules.by_handle.get(&handle)?.loaded?;
        let range = self.context.variable(loaded, lowered)?;
        if self.allocations.live_at(range.start).is_none() {
            let (name, owner) = (variable_name(lowered), Owner::Module(handle));
            let (range, space) = (range.clone(), Space::Device);
            let variable = Allocation { range, space, name, flags: 0, owner, freed: None };
            self.note_allocation(variable, Some(lowered));
        }
        self.allocations.live_at(range.start).cloned()
    }

    fn find_kernel(&mut self, handle: u64, lowered: &str) -> Result<Option<Function>, Error> {
        let module = self.modules.by_handle.get(&handle).and_then(|module| module.loaded);
        let module = module.ok_or(Code::InvalidHandle)?;
        if let Some((_, known)) = self.modules.function_named(handle, lowered) {
            return Ok(Some(known.clone()));
        }
        let kernel = self.context.kernel(module, lowered)?.map(Rc::new);
        Ok(kernel.map(|kernel| Function { handle, module, kernel, attributes: Rc::default() }))
    }

    /// The kernel that the host's code knows by this address or handle.
    pub(super) fn function(
        &mut self,
        call: &Call,
        key: u64,
        host: &mut dyn Host,
    ) -> Result<Function, Error> {
        if let Some(function) = self.modules.functions.get(&key) {
            return Ok(function.clone());
        }
        let is_handle =
            key != 0 && call.library.api == Api::CudaRuntime && call.library.major >= 13;
        let unknown = if is_handle { Code::InvalidHandle } else { Code::InvalidFunction };
        let (handle, lowered) = self.resolve(call, key, host)?.ok_or(unknown)?;
        let function = self.find_kernel(handle, &lowered)?.ok_or(Code::InvalidFunction)?;
        self.modules.functions.insert(key, function.clone());
        Ok(function)
    }

    /// `cuModuleLoadData` and its kin, and `cuModuleLoad`, which takes a file's name.
    pub(super) fn load_module(&mut self, call: &Call, is_file: bool, host: &mut dyn Host) -> Reply {
        let [out, source] = call.args();
        let image = match is_file {
            true => read_file(host, source)?,
            false => read_image(host, source)?,
        };
        let handle = self.modules.add(Module::default());
        self.load_image(call, handle, image)?;
        put_word(host, out, handle)
    }

    pub(super) fn module_function(&mut self, call: &Call, host: &mut dyn Host) -> Reply {
        let [out, handle, name] = call.args();
        let lowered = read_text(host, name)?;
        if let Some((&key, _)) = self.modules.function_named(handle, &lowered) {
            return put_word(host, out, key);
        }
        let function = self.find_kernel(handle, &lowered)?.ok_or(Code::NotFound)?;
        let key = self.modules.new_handle();
        self.modules.functions.insert(key, function);
        put_word(host, out, key)
    }

    /// ROCm finds no `static` variable by its name.
    fn is_hidden(&self, handle: u64, lowered: &str) -> bool {
        let is_local = || {
            let image = self.context.image(self.modules.by_handle.get(&handle)?.loaded?)?;
            Some(warpdiff_image::elf::parse(image).ok()?.symbol_by_name(lowered)?.is_local())
        };
        is_local() == Some(true)
    }

    pub(super) fn module_variable(&mut self, call: &Call, host: &mut dyn Host) -> Reply {
        let [start, size, handle, name] = call.args();
        let name = read_text(host, name)?;
        let found = self.variable(handle, &name).filter(|_| !self.is_hidden(handle, &name));
        let found = found.ok_or(Code::NotFound)?;
        put_wanted(host, [(start, found.range.start), (size, found.size())])
    }
}

/// The file whose name is at `address`, as the host's process finds it.
fn read_file(host: &mut dyn Host, address: u64) -> Result<Vec<u8>, Error> {
    let name = read_text(host, address)?;
    Ok(std::fs::read(host.folder().join(name)).map_err(|_| Code::FileNotFound)?)
}
