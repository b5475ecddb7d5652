//! What warpdiff and its workers say to each other, over the worker's stdin and stdout.
//!
//! The worker opens with [`GREETING`]. After that each message is a [`frame`].

mod direct;
mod frame;
mod program;
mod triton;

pub use direct::{DirectBuffer, DirectOutcome, DirectRun};
pub(crate) use frame::{LARGE, receive, receive_sized, send};
pub(crate) use program::out_of_time;
pub use program::{ProgramOutcome, ProgramRun};
pub use triton::{Storage, TritonKernel, TritonOutcome, TritonRun, TritonStage};

use crate::Platform;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::sync::Arc;
use warpdiff_hal::{
    Buffer, Build, DeviceInfo, Fault, Module, Nudge, Place, Rounding, Sources, Unavailable,
};
use warpdiff_numerics::{Digest, Tensor};
use warpdiff_resident::{Asked, Findings};
use warpdiff_suite::{Host, Recipe, Target, Test};
use warpdiff_trace::{Element, Graph};

/// A worker's first line. Both ends must be one version.
pub(crate) const GREETING: &str = concat!("warpdiff worker ", env!("CARGO_PKG_VERSION"), "\n");

/// The bytes above which a case is not batched, and is worth keeping on a GPU or sharing among builds.
pub const LARGE_CASE: usize = 4 << 20;

#[derive(Serialize, Deserialize)]
#[allow(clippy::large_enum_variant, reason = "a message lives only until it is sent")]
pub(crate) enum Request {
    /// Answered by [`Reply::Toolchain`]. If the compiler `is_optional`, Triton alone will do.
    OpenToolchain { platform: Platform, arch: String, is_optional: bool },
    /// Answered by [`Reply::Module`].
    Compile { build: Build, sources: Sources },
    /// Answered by [`Reply::HostLibrary`].
    CompileHost { host: Host, sources: Sources },
    /// Answered by [`Reply::Module`], whose image is the program's file.
    BuildProgram { platform: Platform, arch: String, build: Build, sources: Vec<Sources> },
    /// Answered by [`Reply::Entering`], any number of [`Reply::Launching`], and [`Reply::Program`].
    RunProgram(Platform, ProgramRun),
    /// Answered by [`Reply::Device`].
    OpenDevice(Platform),
    /// Answered by [`Reply::Siblings`].
    ListSiblings(Platform),
    /// Answered by [`Reply::Loaded`].
    Load(Arc<Job>),
    /// Runs the loaded job. Answered by a [`Reply::Case`] for each case, up to a fatal fault.
    Run(Vec<CaseRequest>),
    /// The same, in batches. Answered by a [`Reply::Batch`] for each, and then [`Reply::BatchEnded`].
    RunBatched(Vec<CaseRequest>),
    /// Loads and tries the kernels that keep cases on the GPU. Answered by [`Reply::Loaded`].
    OpenResident(Arc<Module>),
    /// Loads other builds of the loaded job's test, each on its emulator or else on the open GPU.
    /// Answered by [`Reply::Loaded`].
    LoadRivals(Vec<(Platform, Arc<Job>)>),
    /// Runs the loaded job and its rivals, and compares them on the GPU. Answered by a
    /// [`Reply::Compared`] for each batch, and then [`Reply::BatchEnded`].
    RunTogether(Vec<Recipe>, Asked),
    /// The same on the host, where each case is a batch.
    RunTogetherOnHost(Vec<CaseRequest>, Asked),
    /// Loads a module that has no spec, in place of the loaded job. Answered by [`Reply::Loaded`].
    LoadDirect(Arc<Module>),
    /// Runs that module. Answered by [`Reply::Direct`].
    RunDirect(Arc<DirectRun>),
    /// Answered by [`Reply::Triton`].
    RunTriton(Arc<TritonRun>),
    /// Answered by [`Reply::IsSubstituted`].
    IsSubstituted(Platform),
}

#[derive(Serialize, Deserialize)]
#[allow(clippy::large_enum_variant, reason = "a message lives only until it is sent")]
pub(crate) enum Reply {
    Toolchain(Result<String, Unavailable>),
    Module(Result<Module, Fault>),
    HostLibrary(Result<ByteBuf, Fault>),
    Device(Result<DeviceInfo, Unavailable>),
    Siblings(Vec<Platform>),
    Loaded(Result<(), Fault>),
    /// Sent before each call of the user's code: it starts the clock, and says who died.
    Entering(Stage),
    Case(Outcome),
    /// A simulator has started the kernel of this name, launched at this line, or has ended it.
    Launching(Option<(String, Option<Place>)>),
    Program(Result<Box<ProgramOutcome>, Fault>),
    Batch(Vec<Outcome>),
    Compared(Vec<Findings>),
    /// Any cases that are unanswered must be run one by one.
    BatchEnded(Option<BatchFault>),
    Direct(Result<DirectOutcome, Fault>),
    Triton(TritonOutcome),
    /// Whether another library stands in for the vendor's driver.
    IsSubstituted(bool),
}

/// A fault that was seen while cases ran together.
#[derive(Debug, Serialize, Deserialize)]
pub struct BatchFault {
    /// The first case that may have caused it.
    pub case: usize,
    /// Which of the builds that ran together, where that is known.
    pub build: Option<usize>,
    /// What was seen.
    pub fault: Fault,
}

impl BatchFault {
    pub(crate) fn new(case: usize, fault: Fault) -> Self {
        Self { case, build: None, fault }
    }
}

/// Whose code a worker is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Stage {
    Harness,
    Setup,
    Kernel,
    Normalize,
    Oracle,
}

impl std::fmt::Display for Stage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Harness => "the worker",
            Self::Setup => "the `setup` function",
            Self::Kernel => "the kernel",
            Self::Normalize => "the `normalize` function",
            Self::Oracle => "the `oracle` function",
        })
    }
}

/// A test, compiled for one backend.
#[derive(Serialize, Deserialize)]
pub(crate) struct Job {
    pub test: Test,
    pub target: Target,
    pub module: Module,
    pub host_library: Option<ByteBuf>,
}

impl Job {
    /// Whether it calls the user's host code, and launches nothing itself.
    pub fn has_calls(&self) -> bool {
        !self.module.calls.is_empty()
    }

    /// Whether a case is worth keeping on a GPU even where it runs alone.
    pub fn is_large(&self, case: &CaseRequest) -> bool {
        let buffers = self.test.buffers(&self.target, &case.recipe).unwrap_or_default();
        let bytes = buffers.iter().map(Buffer::bytes).fold(0, usize::saturating_add);
        self.host_library.is_none() && !self.has_calls() && case.is_plain() && bytes > LARGE_CASE
    }
}

/// One case to run. The worker makes the inputs from the recipe.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CaseRequest {
    /// The case.
    pub recipe: Recipe,
    /// Outputs that the caller has already, whose bytes need not be sent.
    pub known: IndexMap<String, Digest>,
    /// Whether to run the spec's oracle too.
    pub oracle: bool,
    /// Whether an emulator's sanitizers look on.
    pub sanitize: bool,
    /// How many more times to run it, beyond once with each poison.
    pub repeat: u32,
    /// Whether to send the inputs' bytes too.
    pub input_data: bool,
    /// Run it under these conditions instead, with no checks.
    pub trial: Option<Trial>,
    /// In a trial on a simulator: the elements to follow back. Such a trial gives no outputs.
    pub follow: Vec<Element>,
}

/// The conditions of an experiment on a case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Trial {
    /// See [`warpdiff_hal::RunOptions::schedule`].
    pub schedule: u64,
    /// See [`warpdiff_hal::RunOptions::rounding`].
    pub rounding: Rounding,
    /// See [`warpdiff_hal::RunOptions::nudge`].
    pub nudge: Option<Nudge>,
    /// Coarsen the inputs to this many bits. The fewer, the longer the sums that are exact.
    pub input_bits: Option<u8>,
    /// Whether the columns of the floating-point inputs are put in another order.
    pub shuffled: bool,
    /// Stop after this many launches, and give the scratch buffers too.
    pub launches: Option<usize>,
    /// How many times to run it against the device's clock. Such a trial gives no outputs.
    pub timed: u32,
}

impl CaseRequest {
    /// Whether it asks for nothing but the usual two runs and their outputs.
    pub fn is_plain(&self) -> bool {
        !self.oracle && !self.input_data && self.repeat == 0 && self.trial.is_none()
    }

    /// Whether the caller has these bytes of an output already.
    pub(crate) fn knows(&self, output: &str, bytes: &[u8]) -> bool {
        self.known.get(output).is_some_and(|known| *known == Digest::of(bytes))
    }

    /// Asks for every output, and nothing more.
    pub fn new(recipe: Recipe) -> Self {
        Self {
            recipe,
            known: IndexMap::new(),
            oracle: false,
            sanitize: true,
            repeat: 0,
            input_data: false,
            trial: None,
            follow: Vec::new(),
        }
    }
}

/// What became of one case.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    /// Of each `in` and `inout` buffer, if the case got that far.
    pub inputs: Option<IndexMap<String, Digest>>,
    /// Each buffer that starts with data, as the kernel got it, if that was asked for.
    pub input_data: IndexMap<String, Tensor>,
    /// Each output after `normalize`, or `None` where it is the one that the caller knows.
    /// Empty if the launches did not finish, and then there is a fault.
    pub outputs: IndexMap<String, Option<Tensor>>,
    /// The oracle's outputs, if they were asked for.
    pub truth: IndexMap<String, Tensor>,
    /// Whatever is wrong regardless of the expected values, the root cause first.
    pub faults: Vec<Fault>,
    /// The start of what the kernel printed.
    pub printed: String,
    /// See [`warpdiff_hal::Program::approximations`].
    pub approximations: Vec<String>,
    /// See [`warpdiff_hal::Program::warnings`].
    pub warnings: Vec<String>,
    /// In a trial: each launch's kernel, and where the spec gives it.
    pub launches: Vec<(String, Place)>,
    /// In a timed trial: how long each run took.
    pub seconds: Vec<f64>,
    /// Which of the module's probes were reached, if it has any and the launches began.
    pub reached: Option<Vec<usize>>,
    /// What made the elements that were to be followed.
    pub graph: Option<Graph>,
}

impl From<Fault> for Outcome {
    fn from(fault: Fault) -> Self {
        Self { faults: vec![fault], ..Self::default() }
    }
}

impl Outcome {
    /// Whether the case cost its worker, which ends the batch.
    pub fn is_fatal(&self) -> bool {
        self.faults.iter().any(|fault| fault.fatal)
    }
}

/// Whether a frame holds a request or a reply. For the fuzz target.
pub fn is_message(frame: &[u8]) -> bool {
    receive::<Request>(&mut &*frame).is_ok() | receive_sized::<Reply>(&mut &*frame).is_ok()
}
