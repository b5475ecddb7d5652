//! The half of a backend that runs a module.

use crate::arena::Arena;
use crate::{Architecture, Fault, Module, Side};
use serde::{Deserialize, Serialize};
use std::rc::Rc;
use warpdiff_numerics::Digest;

/// Something that runs kernels.
pub trait Device {
    /// What it is.
    fn info(&self) -> &DeviceInfo;

    /// Makes a module ready to run.
    fn load(&self, module: &Module) -> Result<Box<dyn Program>, Fault>;

    /// Its own memory, if it is a GPU.
    fn memory(&self) -> Option<Rc<dyn DeviceMemory>> {
        None
    }
}

/// A GPU's memory, for cases that stay there. Each copy comes after all that is queued.
pub trait DeviceMemory {
    /// The address of at least so many bytes. They last until this or [`Program::run`] is called again.
    fn reserve(&self, size: usize) -> Result<u64, Fault>;

    /// Copies bytes to the GPU.
    fn write(&self, address: u64, bytes: &[u8]) -> Result<(), Fault>;

    /// Copies bytes from the GPU.
    fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Fault>;

    /// The handle of a new stream, which the default stream does not wait for. It is never destroyed.
    fn stream(&self) -> Result<u64, Fault>;

    /// Waits for all work on every stream. A fault is put down to the function or kernel `name`.
    fn wait(&self, name: &str) -> Result<(), Fault>;
}

/// A loaded module whose launches work on a [`DeviceMemory`], in order and unawaited.
pub trait Queue {
    /// Gives the module's variables their first values again.
    fn restore(&self) -> Result<(), Fault>;

    /// Queues a launch on the arena at `base`.
    fn push(&self, launch: &PackedLaunch, base: u64) -> Result<(), Fault>;

    /// Waits for all that is queued. A fault is put down to `kernel`, an index into the module's.
    fn wait(&self, kernel: usize) -> Result<(), Fault>;
}

/// A loaded module.
pub trait Program {
    /// Runs the launches in order on `arena`, guard bands and all, and leaves the result there.
    ///
    /// Each call starts from the module's variables as they were loaded. A region with a `symbol`
    /// is copied to that variable first, and back afterwards. The caller has checked the arguments
    /// and the limits, and no grid is empty.
    ///
    /// `Ok` holds what the sanitizers found on the way, one for each kind and place. `Err` means
    /// that the launches did not finish.
    fn run(
        &mut self,
        arena: &mut Arena,
        launches: &[PackedLaunch],
        options: &RunOptions,
    ) -> Result<Vec<Fault>, Fault>;

    /// Its queue, if it is on a GPU and can run any number of times without being loaded again.
    fn queue(&self) -> Option<&dyn Queue> {
        None
    }

    /// Whether many cases may share one run: the last run left the module's variables as they
    /// were, and no sanitizer has to tell the cases' memory apart.
    fn is_stateless(&mut self) -> bool {
        false
    }

    /// After an `Err` from [`Program::run`], what the sanitizers had found by then. It is often the
    /// cause, as where an unwritten value was used as an index.
    fn findings_before_failure(&mut self) -> Vec<Fault> {
        Vec::new()
    }

    /// What the sanitizers found in the last run that does not fail a test.
    fn warnings(&mut self) -> Vec<Fault> {
        Vec::new()
    }

    /// The instructions, of those run so far, that an emulator can't match bit for bit.
    fn approximations(&self) -> Vec<String> {
        Vec::new()
    }

    /// The sum of the active lanes over the instructions of the last run, if it was simulated.
    fn lane_instructions(&self) -> Option<u64> {
        None
    }

    /// How long the last run's launches took by the device's own clock, if it was `timed`.
    fn seconds(&self) -> Option<f64> {
        None
    }
}

/// How to run, for the devices that have a choice.
#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    /// Which of the two poisons this run has, for memory that the device itself provides.
    pub poison: crate::arena::Poison,
    /// Whether an emulator's sanitizers look on.
    pub sanitize: bool,
    /// Seeds the order in which an emulator runs blocks and warps. 0 is ascending order.
    pub schedule: u64,
    /// How the `cpu` backends round.
    pub rounding: Rounding,
    /// Whether a real GPU times the launches.
    pub timed: bool,
    /// How AMD's simulator moves the results that it can't be sure of.
    pub nudge: Option<Nudge>,
    /// What a module's probes set, in an emulator.
    pub marks: Option<crate::Marks>,
    /// Where a simulator logs each value, if it is to.
    pub trace: Option<crate::trace::Trace>,
}

/// An experiment on a program's [`Program::approximations`]: each result is moved as far as the
/// hardware's could be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Nudge {
    /// Which way.
    pub direction: Direction,
    /// The digest of the name of the one instruction to move, if not all are.
    only: Option<Digest>,
}

impl Nudge {
    /// Moves every approximation, or `only` the one of that name.
    pub fn new(direction: Direction, only: Option<&str>) -> Self {
        Self { direction, only: only.map(|name| Digest::of(name.as_bytes())) }
    }

    /// Whether it moves the results of the instruction of this name.
    pub fn moves(&self, name: &str) -> bool {
        self.only.is_none_or(|only| only == Digest::of(name.as_bytes()))
    }
}

/// Which way a [`Nudge`] moves results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Direction {
    /// Some each way, as their bits decide.
    Mixed,
    /// Away from zero.
    Out,
    /// Toward zero.
    In,
}

impl Direction {
    /// All three, in the order of their numbers.
    pub const ALL: [Self; 3] = [Self::Mixed, Self::Out, Self::In];
}

/// Which way each floating-point operation rounds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Rounding {
    #[default]
    Nearest,
    Down,
    Up,
}

/// What a device is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeviceInfo {
    /// `NVIDIA H100 80GB HBM3`.
    pub name: String,
    /// Whose macros and spec tables apply.
    pub side: Side,
    /// `sm_90`, `gfx942`.
    pub arch: String,
    /// The driver or runtime and its version; empty for an emulator.
    pub driver: String,
    /// Lanes in a warp or wave.
    pub warp_size: u32,
    /// Whether this is something other than a real GPU.
    pub emulated: bool,
    /// What a launch must stay within.
    pub limits: Limits,
}

/// What a launch must stay within.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    /// Threads in a block.
    pub threads: u64,
    /// Each dimension of a block.
    pub block: [u64; 3],
    /// Each dimension of a grid.
    pub grid: [u64; 3],
    /// Grid times block, in each dimension. AMD has such a limit.
    pub extent: Option<u64>,
    /// Static and dynamic shared memory together, in bytes, after any opt-in.
    pub shared: u64,
}

impl Limits {
    /// Those of an architecture. A vendor's GPUs differ in their shared memory alone.
    pub fn of(architecture: Architecture) -> Self {
        let shared = architecture.shared_limit;
        match architecture.side() {
            Side::Cuda => Self {
                threads: 1024,
                block: [1024, 1024, 64],
                grid: [i32::MAX as u64, 65535, 65535],
                extent: None,
                shared,
            },
            Side::Hip => Self {
                threads: 1024,
                block: [1024; 3],
                grid: [i32::MAX as u64, 65536, 65536],
                extent: Some(u32::MAX as u64),
                shared,
            },
        }
    }
}

/// A launch with its arguments laid out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PackedLaunch {
    /// An index into [`Module::kernels`], or into [`Module::calls`] if it has any.
    pub kernel: usize,
    /// Blocks in each dimension.
    pub grid: [u32; 3],
    /// Threads in each dimension.
    pub block: [u32; 3],
    /// Bytes of dynamic shared memory.
    pub shared: u32,
    /// One for each parameter.
    pub args: Vec<PackedArg>,
}

/// The bytes of one argument.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PackedArg {
    /// The value, in which each pointer is an offset into the arena.
    pub bytes: Vec<u8>,
    /// Where in `bytes` those pointers are.
    pub pointers: Vec<usize>,
}

impl PackedArg {
    /// The value for a device that has the arena at `base`.
    pub fn relocated(&self, base: u64) -> Vec<u8> {
        let mut bytes = self.bytes.clone();
        for &at in &self.pointers {
            if let Some(pointer) = bytes[at..].first_chunk_mut::<8>() {
                *pointer = (u64::from_le_bytes(*pointer) + base).to_le_bytes();
            }
        }
        bytes
    }
}
