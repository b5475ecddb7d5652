//! The results of a command. Serialised, this is the JSON report.

use crate::{Experiment, Finding, KernelFigures, Port, PortSummary, Proposal, Timing};
use crate::{RelativeTime, Run};
use serde::{Deserialize, Serialize};
use warpdiff_numerics::{Comparison, Dtype};
use warpdiff_suite::{Kind, Params, Place};

/// The exit status of the program. The highest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    /// Everything passed.
    Passed = 0,
    /// A test failed.
    Failed = 1,
    /// Bad usage, spec, golden or input file, an undeclared skip, or nothing compared.
    Error = 2,
    /// A backend that was asked for is not available.
    Unavailable = 3,
}

/// All that one command found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    /// `run`, `record`…
    pub command: String,
    /// A result for each test on each backend.
    pub results: Vec<TestResult>,
    /// What went wrong outside any one test. Any of these keeps the report from being green.
    pub problems: Vec<Problem>,
    /// What the user should know, such as goldens that no spec owns.
    pub warnings: Vec<String>,
    /// What decided the cases of `fuzz`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
    /// How many kernels `check` found ready for HIP.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<PortSummary>,
    /// Each backend that ran, with its shard.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub runs: Vec<Run>,
    /// The first tensor that `diff` found over tolerance, missing, or of another shape or dtype.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_failing: Option<String>,
    /// The first that fails or has other bits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_differing: Option<String>,
    /// Wall-clock time.
    pub seconds: f64,
}

/// Something that went wrong outside any one test.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    /// Its class.
    pub kind: ProblemKind,
    /// The backend concerned, if it is one.
    pub backend: Option<String>,
    /// The cause, and what to do.
    pub message: String,
}

/// The class of a [`Problem`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs)]
pub enum ProblemKind {
    Usage,
    Unavailable,
    NothingCompared,
    Interrupted,
    /// A merged report lacks a backend or a shard.
    Incomplete,
}

/// How a test ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs)]
pub enum Status {
    Pass,
    Fail,
    #[default]
    Error,
    Skip,
    ExpectedFailure,
}

/// One test on one backend.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TestResult {
    /// The test's name.
    pub test: String,
    /// The backend's name.
    pub backend: String,
    /// Whether it ran on something other than a real GPU.
    pub emulated: bool,
    /// How it ended.
    pub status: Status,
    /// What went wrong.
    pub kind: Option<Kind>,
    /// How many cases ran.
    pub cases: u64,
    /// The greatest error in any case, in the tolerance's unit.
    pub max_ulp: f64,
    /// The failing case, after shrinking.
    pub params: Params,
    /// The architecture, such as `gfx942`.
    pub arch: String,
    /// The device's name.
    pub device: String,
    /// The compiler and its version.
    pub compiler: String,
    /// This runner's column in a merged report.
    pub label: Option<String>,
    /// What the user should know, though it fails nothing.
    pub warnings: Vec<String>,
    /// Why the bits differ.
    pub causes: Vec<String>,
    /// The shell command that runs this again.
    pub rerun: Option<String>,
    /// How many of the cases failed.
    pub failed_cases: u64,
    /// The failing case as it was first found, if it was shrunk.
    pub shrunk_from: Option<Params>,
    /// What happened, in words, possibly over many lines: an error, a reason to skip, what `record` did.
    pub message: Option<String>,
    /// The line to look at.
    pub place: Option<Place>,
    /// Where the expected values came from: `recorded on NVIDIA H100, NVRTC 13.0`.
    pub reference: Option<String>,
    /// Each output: of the failing case, else of the case in which it was furthest out.
    pub buffers: Vec<BufferResult>,
    /// The CUDA names that were renamed for HIP, as `__shfl_sync -> __shfl`.
    pub renames: Vec<String>,
    /// The instructions that a simulator ran and can't match bit for bit.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub approximations: Vec<String>,
    /// What the kernel printed, in the failing case.
    pub output: Option<String>,
    /// A line for each input of the failing case that is not plain random data.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<String>,
    /// Why the failure was not shrunk, or not all the way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shrinking: Option<String>,
    /// The file that the failing case is saved in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub case: Option<String>,
    /// The shell command that looks for the failure's cause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
    /// What `explain` or `calibrate` tried.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub experiments: Vec<Experiment>,
    /// What the experiments showed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    /// The tolerances that `calibrate` proposes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub proposals: Vec<Proposal>,
    /// What `check` found each kernel to need.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kernels: Vec<KernelFigures>,
    /// How far `check` found them from compiling for HIP.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<Port>,
    /// What `bench` measured, on the case in `params`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timing: Option<Timing>,
    /// That time over another backend's, in a merged report.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relative_time: Option<RelativeTime>,
    /// The command that gave it, in a report that merges several commands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// How many elements `diff` compared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub elements: Option<u64>,
    /// How many of them are over tolerance.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mismatches: Option<u64>,
    /// The input at which `sweep` found `max_ulp`, as a hex float for each argument.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<String>,
    /// Wall-clock time.
    pub seconds: f64,
}

/// The comparison of one output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BufferResult {
    /// The buffer's name.
    pub name: String,
    /// Its dtype.
    pub dtype: Dtype,
    /// Its tolerance, in words.
    pub tolerance: String,
    /// The figures.
    #[serde(flatten)]
    pub comparison: Comparison,
}

impl TestResult {
    pub(crate) fn is_red(&self) -> bool {
        matches!(self.status, Status::Fail | Status::Error)
    }
}

impl Report {
    /// The exit status that this report earns. A NaN or infinite error figure is never green.
    pub fn exit(&self) -> Exit {
        let results = self.results.iter().map(|result| match result.verdict() {
            Status::Pass | Status::Skip | Status::ExpectedFailure => Exit::Passed,
            Status::Fail => Exit::Failed,
            Status::Error if result.kind == Some(Kind::Unavailable) => Exit::Unavailable,
            Status::Error => Exit::Error,
        });
        let problems = self.problems.iter().map(|problem| match problem.kind {
            ProblemKind::Unavailable => Exit::Unavailable,
            _ => Exit::Error,
        });
        results.chain(problems).max().unwrap_or(Exit::Passed)
    }
}

/// Hears of a command's progress, from any thread.
pub trait Progress: Sync {
    /// This many results are to come.
    fn begin(&self, total: usize);
    /// A test has started on a backend.
    fn started(&self, test: &str, backend: &str);
    /// A result is in.
    fn finished(&self, result: &TestResult);
}
