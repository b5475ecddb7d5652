//! Functions that run against the vendor's own runtime, in the context that has the buffers, or
//! that need no device at all.

use super::library::{Library, Returned, functions_file};
use super::{Seen, Site, Step};
use std::ffi::{CStr, c_char};
use std::rc::Rc;
use warpdiff_hal::arena::{Arena, Region};
use warpdiff_hal::{Call, Device, DeviceMemory, Fault, Kind, Module, RunOptions, Side};
use warpdiff_image::functions;

/// The errors with which a launch is refused, which both vendors number alike: a bad value, a bad
/// configuration, no such kernel, no code for this GPU, too few registers, and too large a
/// cooperative launch. The last three of CUDA's are for a stream that is none, and for its PTX.
const REFUSALS: [u32; 9] = [1, 9, 98, 209, 701, 720, 400, 218, 222];

pub(super) struct Native {
    library: Library,
    gpu: Option<Rc<dyn DeviceMemory>>,
    runtimes: Vec<Runtime>,
    stream: Option<u64>,
    /// Where the next array of pointers goes.
    spare: u64,
}

/// The calls that tell of an error which a function has left in one copy of the vendor's runtime.
struct Runtime {
    last_error: unsafe extern "C" fn() -> u32,
    error_name: Option<unsafe extern "C" fn(u32) -> *const c_char>,
}

impl Native {
    pub fn load(device: &dyn Device, module: &Module) -> Result<Self, Fault> {
        warpdiff_runtime::keep_children_in_group();
        let library = Library::load(&module.image, module.library.as_ref())?;
        let (gpu, side) = (device.memory(), device.info().side);
        // A static runtime is not exported, but the symbol table may have it.
        let own = functions::all(functions_file(module))?;
        let mut exported = own.iter().filter(|function| function.is_exported);
        let base = exported
            .find_map(|known| library.find(&known.lowered)?.checked_sub(known.address as usize));
        let in_table = |name: &str| {
            Some(base? + own.iter().find(|function| function.lowered == name)?.address as usize)
        };
        let runtimes =
            [Runtime::find(side, &|name| library.find(name)), Runtime::find(side, &in_table)];
        let runtimes = runtimes.into_iter().flatten().filter(|_| gpu.is_some()).collect();
        Ok(Self { library, gpu, runtimes, stream: None, spare: 0 })
    }

    fn gpu(&self) -> Result<&dyn DeviceMemory, Fault> {
        self.gpu.as_deref().ok_or_else(|| Fault::new(Kind::Unsupported, "there is no device here"))
    }

    /// Reads, and so clears, the error in each runtime.
    fn refusal(&self, call: &Call) -> Option<Fault> {
        let errors = Vec::from_iter(self.runtimes.iter().filter_map(Runtime::refusal));
        let why = format!(
            "`{}` left the error {} unread: a launch or another call was refused",
            call.function,
            errors.first()?
        );
        let help = "the sim backends name the launch, and the limit that it is over";
        Some(Fault::located(Kind::Resource, vec![call.place.clone()], why).help(help))
    }
}

impl Runtime {
    fn find(side: Side, address_of: &dyn Fn(&str) -> Option<usize>) -> Option<Self> {
        let address_of = |name: &str| address_of(&format!("{}{name}", side.name()));
        let (last_error, error_name) = (address_of("GetLastError")?, address_of("GetErrorName"));
        // SAFETY: these are the types that both vendors' headers give them, and 0 is `None`.
        unsafe {
            Some(Self {
                last_error: std::mem::transmute::<usize, unsafe extern "C" fn() -> u32>(last_error),
                error_name: std::mem::transmute::<
                    usize,
                    Option<unsafe extern "C" fn(u32) -> *const c_char>,
                >(error_name.unwrap_or(0)),
            })
        }
    }

    fn refusal(&self) -> Option<String> {
        // SAFETY: it takes nothing.
        let code = Some(unsafe { (self.last_error)() }).filter(|code| REFUSALS.contains(code))?;
        // SAFETY: it gives a static string for any code.
        let name = self.error_name.map(|name| unsafe { CStr::from_ptr(name(code)) });
        Some(name.map_or(code.to_string(), |name| name.to_string_lossy().into_owned()))
    }
}

impl Site for Native {
    fn upload(
        &mut self,
        arena: &Arena,
        regions: &[&Region],
        spare: usize,
        _: &RunOptions,
    ) -> Result<Vec<u64>, Fault> {
        let Some(gpu) = &self.gpu else { return Ok(Vec::new()) };
        let base = gpu.reserve(arena.bytes().len() + spare)?;
        self.spare = base + arena.bytes().len() as u64;
        for Region { span, .. } in regions {
            gpu.write(base + span.start as u64, &arena.bytes()[span.clone()])?;
        }
        // A copy may still be under way, and a stream of the function's own would not wait for it.
        gpu.wait("a copy")?;
        Ok(regions.iter().map(|region| base + region.bytes.start as u64).collect())
    }

    fn pointers(&mut self, bytes: &[u8]) -> Result<u64, Fault> {
        let address = self.spare;
        self.spare += bytes.len() as u64;
        self.gpu()?.write(address, bytes)?;
        self.gpu()?.wait("a copy").map(|()| address)
    }

    fn stream(&mut self) -> Result<u64, Fault> {
        let stream = self.stream.map_or_else(|| self.gpu()?.stream(), Ok)?;
        Ok(*self.stream.insert(stream))
    }

    fn call(&mut self, step: Step, _: &mut Seen) -> Result<Returned, Fault> {
        let call = step.call;
        let returned = step.invocation(&self.library)?.run();
        // Before the wait: until ROCm 7, each call of HIP's replaces the last error.
        let refusal = self.refusal(call);
        if let Some(gpu) = &self.gpu {
            gpu.wait(&call.function)?;
        }
        refusal.map_or(Ok(returned), Err)
    }

    fn download(&mut self, region: &Region, address: u64, arena: &mut Arena) -> Result<(), Fault> {
        let start = address - (region.bytes.start - region.span.start) as u64;
        self.gpu()?.read(start, &mut arena.bytes_mut()[region.span.clone()])
    }
}
