//! Modules, their kernels and variables, and launches.

use super::Watcher;
use super::vendor::Unread;
use crate::api::read_image;
use crate::record::{Allocation, Ended, LaunchStart, Space};
use crate::{Api, Call, Host, Thread};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use warpdiff_hal::{Fault, Kernel, Kind};
use warpdiff_image::{embedded, readable};

/// What the program's handles and addresses stand for.
#[derive(Default)]
pub(super) struct Kernels {
    modules: HashMap<u64, Module>,
    /// Each kernel's module and lowered name.
    functions: HashMap<u64, (u64, String)>,
    /// The module of each variable, by the host's address for it.
    pub variables: HashMap<u64, u64>,
    /// The threads whose next launch is a `<<<>>>`, which drops the return value.
    popped: HashSet<Thread>,
}

#[derive(Default)]
struct Module {
    /// Where its image is, until that is read. A library can register thousands.
    unread: Option<u64>,
    image: Rc<[u8]>,
    kernels: Vec<Kernel>,
    /// Those that are not in the record yet.
    variables: Vec<Variable>,
}

struct Variable {
    /// The host's address for it, or that of the pointer to a managed one.
    symbol: u64,
    lowered: String,
    size: u64,
    space: Space,
}

impl Module {
    fn of(image: Vec<u8>) -> Self {
        Self { kernels: embedded::kernels(&image), image: image.into(), ..Self::default() }
    }
}

/// What a call asks to launch.
#[derive(Default)]
struct Asked {
    key: u64,
    /// The grid, and then the block.
    sizes: [u32; 6],
    shared: u64,
    /// The array of pointers to the arguments.
    pointers: u64,
}

/// What is known of a launch's kernel and arguments.
#[derive(Default)]
struct Described {
    lowered: String,
    image: Rc<[u8]>,
    args: Vec<Vec<u8>>,
}

fn asked(name: &str, call: &Call, host: &mut dyn Host) -> Option<Asked> {
    let is_driver = call.library.api == Api::CudaDriver;
    Some(match name {
        "LaunchKernel" | "LaunchCooperativeKernel" | "ExtLaunchKernel" if !is_driver => {
            let [key, grid, grid_z, block, block_z, pointers, shared] = call.args();
            let sizes =
                [grid, grid >> 32, grid_z, block, block >> 32, block_z].map(|size| size as u32);
            Asked { key, sizes, shared, pointers }
        }
        "LaunchKernel"
        | "LaunchCooperativeKernel"
        | "ModuleLaunchKernel"
        | "ModuleLaunchCooperativeKernel" => {
            let [key, sizes @ .., shared, _, pointers] = call.args::<10>();
            Asked { key, sizes: sizes.map(|size| size as u32), shared, pointers }
        }
        "LaunchKernelExC" | "LaunchKernelEx" | "DrvLaunchKernelEx" => {
            let [configuration, key, pointers] = call.args();
            let bytes = host.bytes(configuration, 28).ok()?;
            let [sizes @ .., shared]: [u32; 7] =
                std::array::from_fn(|at| u32::from_le_bytes(bytes.as_chunks().0[at]));
            Asked { key, sizes, shared: shared.into(), pointers }
        }
        // What these launch is not known, but they do launch.
        _ if ["GraphLaunch", "ModuleLaunchKernel", "MultiDevice"]
            .iter()
            .any(|part| name.contains(part)) =>
        {
            Asked::default()
        }
        _ => return None,
    })
}

fn text(host: &mut dyn Host, address: u64) -> String {
    String::from_utf8_lossy(&host.c_string(address).unwrap_or_default()).into_owned()
}

impl Watcher {
    /// Takes down what a call that has returned `value` says of modules, kernels and variables.
    pub(super) fn note_code(&mut self, name: &str, call: &Call, value: u64, host: &mut dyn Host) {
        let ([first, second, third, fourth, fifth, sixth], known) =
            (call.args(), &mut self.kernels);
        let given = |host: &mut dyn Host| host.word(first).ok().filter(|_| value as u32 == 0);
        match name {
            "RegisterFatBinary" => {
                _ = known.modules.insert(value, Module { unread: Some(first), ..Module::default() })
            }
            "UnregisterFatBinary" | "ModuleUnload" | "LibraryUnload" => {
                _ = known.modules.remove(&first)
            }
            "RegisterFunction" => _ = known.functions.insert(second, (first, text(host, fourth))),
            "RegisterVar" | "RegisterManagedVar" => {
                let space = if name == "RegisterVar" { Space::Device } else { Space::Managed };
                let size = if (space, call.library.api) == (Space::Managed, Api::HipRuntime) {
                    fifth
                } else {
                    sixth
                };
                let variable =
                    Variable { symbol: second, lowered: text(host, fourth), size, space };
                known.modules.entry(first).or_default().variables.push(variable);
                known.variables.insert(second, first);
            }
            "PopCallConfiguration" => _ = known.popped.insert(call.thread),
            "GetKernel" | "GetFuncBySymbol" | "KernelGetFunction" => {
                known.functions.extend(given(host).zip(known.functions.get(&second).cloned()));
            }
            "ModuleLoadData" | "ModuleLoadDataEx" | "ModuleLoadFatBinary" | "LibraryLoadData" => {
                known
                    .modules
                    .extend(given(host).zip(read_image(host, second).ok().map(Module::of)));
            }
            "ModuleLoad" | "LibraryLoadFromFile" => {
                let image = std::fs::read(host.folder().join(text(host, second)));
                known.modules.extend(given(host).zip(image.ok().map(Module::of)));
            }
            "ModuleGetFunction" | "LibraryGetKernel" => {
                known.functions.extend(given(host).map(|key| (key, (second, text(host, third)))));
            }
            "ModuleGetGlobal" | "LibraryGetGlobal" => {
                if let Some((address, size)) = given(host).zip(host.word(second).ok()) {
                    self.add_variable((address, size, Space::Device), text(host, fourth));
                }
            }
            "GetSymbolAddress" => self.find_variables_beside(second, host),
            _ => {}
        }
    }

    fn add_variable(&mut self, (address, size, space): (u64, u64, Space), lowered: String) {
        if self.transfers.space_of(address).is_none() {
            self.allocated(Allocation { address, size, space, symbol: Some(lowered), place: None });
        }
    }

    /// Puts the variables of the module that has this one in the record.
    pub(super) fn find_variables_beside(&mut self, symbol: u64, host: &mut dyn Host) {
        if let Some(&module) = self.kernels.variables.get(&symbol) {
            self.find_variables(module, host);
        }
    }

    fn find_variables(&mut self, module: u64, host: &mut dyn Host) {
        let Some(module) = self.kernels.modules.get_mut(&module).filter(|_| self.captures == 0)
        else {
            return;
        };
        for Variable { symbol, lowered, size, space } in std::mem::take(&mut module.variables) {
            let address = match space {
                Space::Managed => host.word(symbol).ok(),
                _ => self.recording(host).1.symbol_address(symbol),
            };
            if let Some(address) = address.filter(|&address| address != 0) {
                self.add_variable((address, size, space), lowered);
            }
        }
    }

    fn describe(&mut self, asked: &Asked, host: &mut dyn Host) -> Option<Described> {
        let (handle, lowered) = self.kernels.functions.get(&asked.key)?.clone();
        self.find_variables(handle, host);
        let module = self.kernels.modules.get_mut(&handle)?;
        if let Some(address) = module.unread {
            let variables = std::mem::take(&mut module.variables);
            *module =
                Module { variables, ..Module::of(read_image(host, address).unwrap_or_default()) };
        }
        let kernel = module.kernels.iter().find(|kernel| kernel.lowered == lowered);
        let each =
            kernel.iter().flat_map(|kernel| &kernel.parameters).zip((asked.pointers..).step_by(8));
        let args =
            each.map(|(parameter, at)| host.word(at).and_then(|at| host.bytes(at, parameter.size)));
        let args = args.collect::<Result<_, _>>().unwrap_or_default();
        Some(Described { lowered, image: module.image.clone(), args })
    }

    /// Passes on a call that launches, and gives its status. `None` for any other call.
    pub(super) fn launch(
        &mut self,
        name: &str,
        call: &Call,
        host: &mut dyn Host,
    ) -> Result<Option<u64>, Fault> {
        let Some(asked) = asked(name, call, host) else { return Ok(None) };
        let is_returned = !self.kernels.popped.remove(&call.thread);
        let unknown = || Described { lowered: call.name.to_owned(), ..Described::default() };
        let Described { lowered, image, args } =
            self.describe(&asked, host).unwrap_or_else(unknown);
        let ([x, y, z, block @ ..], runs) = (asked.sizes, self.captures == 0);
        if runs {
            let (grid, shared, place) = ([x, y, z], asked.shared, call.caller.place());
            let start = LaunchStart {
                lowered: &lowered,
                image: &image,
                grid,
                block,
                shared,
                args: &args,
                place,
            };
            let (recorder, mut vendor) = self.recording(host);
            recorder.before_launch(start, &mut vendor);
        }
        let status = self.pass_on(call, host)? as u32 as u64;
        let kernel = readable(&lowered);
        if status != 0 {
            self.recorder.after_launch(Ended::Refused, &mut Unread);
            let what = format!(
                "the launch of `{kernel}`, with a grid of {:?} and blocks of {block:?}, was refused",
                [x, y, z]
            );
            self.refuse(
                call,
                (status, call.fault(Kind::Resource, what)),
                is_returned.then_some(&lowered),
                host,
            );
        } else if runs {
            self.mark_read(call, |refusal| refusal.returned_for.as_ref() == Some(&lowered));
            self.unsettled.get_or_insert((kernel, call.caller.clone(), 0)).2 += 1;
            self.finish_before_exit(host);
            if self.traces {
                self.settle(host);
            }
            let ended = if self.session.fault.is_some() { Ended::Faulty } else { Ended::Well };
            let (recorder, mut vendor) = self.recording(host);
            recorder.after_launch(ended, &mut vendor);
            self.transfers.has_launched = true;
        }
        Ok(Some(status))
    }
}
