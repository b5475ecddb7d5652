//! Running a module on a real GPU, written once for both vendors' drivers.

use super::{BAD_ACCESS_HELP, DeviceRange, Driver, DriverError, status};
use std::cell::RefCell;
use std::ffi::CString;
use std::rc::Rc;
use warpdiff_hal::arena::Arena;
use warpdiff_hal::{
    Device, DeviceInfo, DeviceMemory, Fault, Kind, Module, PackedLaunch, Program, Queue, RunOptions,
};
use warpdiff_image::elf;

/// A real GPU as a [`Device`].
pub(crate) struct Gpu<D: Driver> {
    info: DeviceInfo,
    shared: Rc<Shared<D>>,
}

struct Shared<D: Driver> {
    /// The device's copy of the arena, kept for all runs of all programs. It only grows.
    memory: RefCell<Option<D::Memory>>,
    driver: D,
}

impl<D: Driver> Gpu<D> {
    pub fn new(driver: D, info: DeviceInfo) -> Self {
        Self { info, shared: Rc::new(Shared { memory: RefCell::new(None), driver }) }
    }
}

impl<D: Driver> Device for Gpu<D> {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn load(&self, module: &Module) -> Result<Box<dyn Program>, Fault> {
        let loaded = Some(LoadedModule::new(&self.shared.driver, module)?);
        Ok(Box::new(GpuProgram {
            loaded,
            module: module.clone(),
            shared: self.shared.clone(),
            seconds: None,
            has_state: !module.symbols.is_empty(),
        }))
    }

    fn memory(&self) -> Option<Rc<dyn DeviceMemory>> {
        Some(self.shared.clone())
    }
}

impl<D: Driver> DeviceMemory for Shared<D> {
    fn reserve(&self, size: usize) -> Result<u64, Fault> {
        Ok(self.at_least(size)?.address)
    }

    fn write(&self, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        let to = DeviceRange { address, size: bytes.len() };
        if bytes.is_empty() { Ok(()) } else { self.driver.upload(to, bytes).map_err(copy_failed) }
    }

    fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        let from = DeviceRange { address, size: bytes.len() };
        if bytes.is_empty() {
            Ok(())
        } else {
            self.driver.download(from, bytes).map_err(copy_failed)
        }
    }

    fn stream(&self) -> Result<u64, Fault> {
        self.driver.stream().map_err(|error| fault("can't make a stream", &error))
    }

    fn wait(&self, name: &str) -> Result<(), Fault> {
        self.driver.synchronize().map_err(|error| kernel_fault(name, &error))
    }
}

impl<D: Driver> Shared<D> {
    fn at_least(&self, size: usize) -> Result<DeviceRange, Fault> {
        const STEP: usize = 8 << 20;
        let mut memory = self.memory.borrow_mut();
        // One that is too small is freed first, to make room.
        let enough = match memory.take().filter(|memory| memory.as_ref().size >= size) {
            Some(enough) => enough,
            None => (self.driver.allocate(size.next_multiple_of(STEP)))
                .map_err(|error| fault(&format!("can't allocate {size} bytes"), &error))?,
        };
        Ok(*memory.insert(enough).as_ref())
    }
}

/// A module on the device.
struct LoadedModule<D: Driver> {
    functions: Vec<D::Function>,
    /// In the order of [`Module::symbols`].
    symbols: Vec<DeviceRange>,
    /// Each variable that a run can change, with its first value. `None` if the driver does not
    /// disclose them all, as HIP does not for a `static` one: the module then serves one run.
    variables: Option<Vec<(DeviceRange, Vec<u8>)>>,
    _module: D::Module,
}

impl<D: Driver> LoadedModule<D> {
    fn new(driver: &D, module: &Module) -> Result<Self, Fault> {
        let c_name = |name: &str| CString::new(name).unwrap_or_default();
        let failed = |what: &str, error: DriverError| match error.code {
            status::OUT_OF_MEMORY | status::ILLEGAL_ADDRESS.. => fault(what, &error),
            _ => Fault::new(Kind::Compile, format!("{what}: {error}")).help(D::LOAD_ADVICE),
        };
        let handle = (driver.load(&module.image))
            .map_err(|error| failed("the driver refused the compiled module", error))?;
        let functions = module.kernels.iter().map(|kernel| {
            (driver.function(&handle, &c_name(&kernel.lowered)))
                .map_err(|error| failed(&format!("can't load `{}`", kernel.name), error))
        });
        let functions = functions.collect::<Result<_, _>>()?;
        let symbols = module.symbols.iter().map(|symbol| {
            (driver.variable(&handle, &c_name(&symbol.lowered)))
                .map_err(|error| failed(&format!("can't find `{}`", symbol.name), error))
        });
        let symbols = symbols.collect::<Result<_, _>>()?;

        let mut names = elf::mutable_variables(&module.image)?;
        names.extend(module.symbols.iter().map(|symbol| symbol.lowered.clone()));
        names.sort_unstable();
        names.dedup();
        let variables = names.into_iter().map(|name| {
            let span = driver.variable(&handle, &c_name(&name)).ok()?;
            let mut bytes = vec![0; span.size];
            driver.download(span, &mut bytes).ok()?;
            Some((span, bytes))
        });
        Ok(Self { functions, symbols, variables: variables.collect(), _module: handle })
    }

    fn restore(&self, driver: &D) -> Result<(), Fault> {
        let mut variables = self.variables.iter().flatten();
        variables
            .try_for_each(|(variable, bytes)| driver.upload(*variable, bytes))
            .map_err(copy_failed)
    }
}

struct GpuProgram<D: Driver> {
    loaded: Option<LoadedModule<D>>,
    module: Module,
    shared: Rc<Shared<D>>,
    seconds: Option<f64>,
    /// Whether a buffer fills one of its variables, or a run has been seen to change one.
    has_state: bool,
}

impl<D: Driver> Program for GpuProgram<D> {
    fn run(
        &mut self,
        arena: &mut Arena,
        launches: &[PackedLaunch],
        options: &RunOptions,
    ) -> Result<Vec<Fault>, Fault> {
        let loaded = match self.loaded.take() {
            Some(loaded) => loaded,
            None => LoadedModule::new(&self.shared.driver, &self.module)?,
        };
        let outcome = self.execute(&loaded, arena, launches, options.timed);
        // The drivers print a kernel's `printf` through C's buffered stdout.
        // SAFETY: a null stream stands for every open one.
        unsafe { libc::fflush(std::ptr::null_mut()) };
        if loaded.variables.is_some() || outcome.as_ref().is_err_and(|fault| fault.fatal) {
            self.loaded = Some(loaded);
        }
        self.seconds = outcome?;
        Ok(Vec::new())
    }

    fn queue(&self) -> Option<&dyn Queue> {
        self.loaded.as_ref()?.variables.as_ref().map(|_| self as &dyn Queue)
    }

    /// NVRTC puts constants among the writable variables, so only a run tells which are written.
    fn is_stateless(&mut self) -> bool {
        let is_unchanged = |(span, first): &(DeviceRange, Vec<u8>)| {
            let mut now = vec![0; span.size];
            self.shared.driver.download(*span, &mut now).is_ok() && now == *first
        };
        let variables = self.loaded.as_ref().and_then(|loaded| loaded.variables.as_ref());
        self.has_state =
            self.has_state || !variables.is_some_and(|all| all.iter().all(is_unchanged));
        !self.has_state
    }

    fn seconds(&self) -> Option<f64> {
        self.seconds
    }
}

impl<D: Driver> Queue for GpuProgram<D> {
    fn restore(&self) -> Result<(), Fault> {
        self.loaded.iter().try_for_each(|loaded| loaded.restore(&self.shared.driver))
    }

    fn push(&self, launch: &PackedLaunch, base: u64) -> Result<(), Fault> {
        let unloaded = || Fault::new(Kind::Crash, "the module is no longer loaded").fatal();
        self.launch(self.loaded.as_ref().ok_or_else(unloaded)?, launch, base)
    }

    fn wait(&self, kernel: usize) -> Result<(), Fault> {
        self.shared.wait(&self.module.kernels[kernel].name)
    }
}

impl<D: Driver> GpuProgram<D> {
    fn execute(
        &self,
        loaded: &LoadedModule<D>,
        arena: &mut Arena,
        launches: &[PackedLaunch],
        timed: bool,
    ) -> Result<Option<f64>, Fault> {
        let driver = &self.shared.driver;
        let memory = self.shared.at_least(arena.bytes().len())?;
        // SAFETY: an arena drops its lock before its pages.
        arena.lock_pages(|pages| unsafe { driver.lock_pages(pages) });
        let symbols: Vec<_> = (arena.regions().iter())
            .filter_map(|region| {
                let name = region.buffer.symbol.as_ref()?;
                let index = self.module.symbols.iter().position(|symbol| symbol.name == *name)?;
                Some((loaded.symbols[index], region.bytes.clone()))
            })
            .collect();

        loaded.restore(driver)?;
        for (variable, bytes) in &symbols {
            driver.upload(*variable, &arena.bytes()[bytes.clone()]).map_err(copy_failed)?;
        }
        if timed {
            driver.upload(memory, arena.bytes()).map_err(copy_failed)?;
            return self.time(loaded, launches, memory.address).map(Some);
        }
        // SAFETY: every path from here waits for the device, or for a later copy, before it returns.
        unsafe { driver.queue_upload(memory, arena.bytes()) }.map_err(copy_failed)?;
        // A fault surfaces at the next wait, so wait wherever the kernel changes to know whose it is.
        for repeats in launches.chunk_by(|a, b| a.kernel == b.kernel) {
            let queued =
                repeats.iter().try_for_each(|launch| self.launch(loaded, launch, memory.address));
            self.wait(repeats[0].kernel)?;
            queued?;
        }
        driver.download(memory, arena.bytes_mut()).map_err(copy_failed)?;
        for (variable, bytes) in symbols {
            driver.download(variable, &mut arena.bytes_mut()[bytes]).map_err(copy_failed)?;
        }
        Ok(None)
    }

    /// Runs the launches back to back, and gives the seconds from the first's start to the last's end.
    fn time(
        &self,
        loaded: &LoadedModule<D>,
        launches: &[PackedLaunch],
        base: u64,
    ) -> Result<f64, Fault> {
        let driver = &self.shared.driver;
        let failed = |error| fault("a timed run failed", &error);
        let start = driver.mark().map_err(failed)?;
        let queued = launches.iter().try_for_each(|launch| self.launch(loaded, launch, base));
        let end = driver.mark().map_err(failed)?;
        driver.synchronize().map_err(failed)?;
        queued?;
        Ok(f64::from(driver.elapsed(&start, &end).map_err(failed)?) / 1e3)
    }

    fn launch(
        &self,
        loaded: &LoadedModule<D>,
        launch: &PackedLaunch,
        base: u64,
    ) -> Result<(), Fault> {
        let kernel = &self.module.kernels[launch.kernel];
        let mut arguments: Vec<_> = launch.args.iter().map(|arg| arg.relocated(base)).collect();
        // The driver reads each argument at its parameter's size, whatever it was given.
        if !arguments
            .iter()
            .map(Vec::len)
            .eq(kernel.parameters.iter().map(|parameter| parameter.size))
        {
            let message = format!("the arguments do not fit the parameters of `{}`", kernel.name);
            return Err(Fault::new(Kind::Spec, message));
        }
        let function = &loaded.functions[launch.kernel];
        self.shared.driver.launch(function, launch, &mut arguments).map_err(|error| {
            let PackedLaunch { grid, block, shared, .. } = launch;
            let what = format!(
                "can't launch `{}` with grid {grid:?}, block {block:?} and {shared} bytes of \
                 dynamic shared memory",
                kernel.name
            );
            match error.code {
                status::OUT_OF_RESOURCES => Fault::new(Kind::Resource, format!("{what}: {error}")).help(
                    "the block needs more registers than the GPU has; make it smaller, or give the \
                     kernel __launch_bounds__",
                ),
                status::INVALID_VALUE | status::INVALID_CONFIGURATION => {
                    Fault::new(Kind::Resource, format!("{what}: {error}"))
                }
                _ => fault(&what, &error),
            }
        })
    }
}

fn copy_failed(error: DriverError) -> Fault {
    fault("a copy to or from the GPU failed", &error).fatal()
}

fn kernel_fault(kernel: &str, error: &DriverError) -> Fault {
    let fault = fault(&format!("`{kernel}` faulted on the GPU"), error).fatal();
    match error.code {
        status::ILLEGAL_ADDRESS => fault.help(BAD_ACCESS_HELP),
        status::LAUNCH_FAILURE => fault.help("a trap ends a kernel this way"),
        _ => fault,
    }
}

/// Short of a failed allocation, an error may be sticky: every later call would repeat it.
fn fault(what: &str, error: &DriverError) -> Fault {
    let message = format!("{what}: {error}");
    match error.code {
        status::OUT_OF_MEMORY => Fault::new(Kind::Resource, message),
        status::ILLEGAL_ADDRESS => Fault::new(Kind::OutOfBounds, message).fatal(),
        status::LAUNCH_TIMEOUT => Fault::new(Kind::Timeout, message).fatal(),
        _ => Fault::new(Kind::Crash, message).fatal(),
    }
}
