//! What the runtime needs of a device: memory that lasts, modules, and launches.
//!
//! A context does each thing at once, and knows nothing of streams, handles or error codes.

mod cpu;
mod simulated;

pub use cpu::cpu;
pub use simulated::simulated;

use std::ops::Range;
use warpdiff_hal::{Architecture, DeviceInfo, Fault, Kernel, Place, RunOptions};
pub use warpdiff_simt::{Buffer, SharedWords};
use warpdiff_simt::{Exception, Footprint};

/// An emulated device.
pub trait Context {
    /// What it is.
    fn info(&self) -> &DeviceInfo;

    /// The row of the table whose properties, limits and occupancy it has.
    fn architecture(&self) -> Architecture;

    /// Whether kernels run in the host code's own process, and so meet its protected pages.
    fn runs_in_the_host(&self) -> bool {
        false
    }

    /// Says how to run from now on. What was freed before need no longer be told from other memory.
    fn configure(&mut self, options: &RunOptions);

    /// Makes an allocation, whose address is a multiple of 256. If it is `tracked`, it holds poison.
    fn allocate(&mut self, buffer: Buffer) -> Result<u64, Fault>;

    /// Lets kernels use the host's memory at `address`. This process sees it as `words`. With none,
    /// the context may keep a copy, which the runtime brings up to date around each launch.
    fn share(
        &mut self,
        address: u64,
        buffer: Buffer,
        words: Option<SharedWords>,
    ) -> Result<(), Fault>;

    /// Ends what [`Context::allocate`] or [`Context::share`] began at this address.
    fn free(&mut self, address: u64) -> Result<(), Fault>;

    /// Some bytes of one allocation or variable. The caller has checked the bounds.
    fn read(&mut self, address: u64, size: usize) -> Result<Contents, Fault>;

    /// Sets such bytes.
    fn write(&mut self, address: u64, contents: &Contents) -> Result<(), Fault>;

    /// Loads PTX, a code object, a fatbin or an offload bundle.
    fn load(&mut self, image: &[u8]) -> Result<ModuleId, Fault>;

    /// Takes a module away, and its variables.
    fn unload(&mut self, module: ModuleId);

    /// The PTX or the code object that a module was loaded from, if it is either.
    fn image(&self, _module: ModuleId) -> Option<&[u8]> {
        None
    }

    /// A module's kernel, by its lowered name. Its `name` is the one that messages use.
    fn kernel(&mut self, module: ModuleId, lowered: &str) -> Result<Option<Kernel>, Fault>;

    /// The addresses of a module's `__device__` or `__constant__` variable, by its lowered name.
    fn variable(&mut self, module: ModuleId, lowered: &str) -> Option<Range<u64>>;

    /// Has kernels find a `__managed__` variable of PTX in the shared memory at `address`.
    fn relocate(&mut self, _module: ModuleId, _lowered: &str, _address: u64) {}

    /// The module and the lowered name of the kernel or variable that the host's code knows by this
    /// address, where a context's code needs no registration.
    fn unregistered(&mut self, _host_address: u64) -> Option<(ModuleId, String)> {
        None
    }

    /// Runs a kernel to its end. The caller has checked the launch against the limits.
    fn launch(&mut self, launch: &Launch, footprint: bool) -> Completion;

    /// The user's line of a site in a launch's footprint.
    fn place(&self, module: ModuleId, site: u32) -> Option<Place>;

    /// The instructions, of those run so far, that may not give the hardware's bits.
    fn approximations(&self) -> Vec<String>;
}

/// One of a context's modules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ModuleId(pub usize);

/// Bytes, and which of them have been given a value.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Contents {
    /// The values.
    pub bytes: Vec<u8>,
    /// For each of them, a set bit for each bit that has none. `None` if all have one.
    pub undefined: Option<Vec<u8>>,
}

impl From<Vec<u8>> for Contents {
    fn from(bytes: Vec<u8>) -> Self {
        Self { bytes, undefined: None }
    }
}

/// A launch with its arguments' values.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The module that has the kernel.
    pub module: ModuleId,
    /// As [`Context::kernel`] gave it.
    pub kernel: std::rc::Rc<Kernel>,
    /// Blocks in each dimension.
    pub grid: [u32; 3],
    /// Threads in each dimension.
    pub block: [u32; 3],
    /// Bytes of dynamic shared memory.
    pub shared: u32,
    /// The bytes of each parameter.
    pub arguments: Vec<Vec<u8>>,
    /// Whether its blocks may wait for each other at a grid-wide barrier.
    pub is_cooperative: bool,
}

/// How a launch ended.
#[derive(Debug, Default)]
pub struct Completion {
    /// What ended it early.
    pub failure: Option<Fault>,
    /// The exception that this was, if it has an error code of its own.
    pub exception: Option<Exception>,
    /// What the sanitizers found.
    pub findings: Vec<Fault>,
    /// What they found that does not fail a test.
    pub warnings: Vec<Fault>,
    /// What the kernel printed, if the context has not printed it already.
    pub printed: Vec<u8>,
    /// The bytes that it used, if that was asked for.
    pub footprint: Footprint,
    /// The sum of the active lanes over its instructions, if they are counted.
    pub lane_instructions: u64,
}

impl From<Fault> for Completion {
    fn from(failure: Fault) -> Self {
        Self { failure: Some(failure), ..Self::default() }
    }
}
