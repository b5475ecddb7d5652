//! The result of one test on one backend.

use crate::{
    BenchPart, CheckPart, DiffPart, InvestigationPart, OperatorCall, ReproPart, SweepPart,
};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::collections::BTreeMap;
use warpdiff_hal::{Kind, Place};
use warpdiff_numerics::{Comparison, Dtype};
use warpdiff_suite::Params;

const NOT_FINITE: &str = "an error figure is NaN or infinite, so this result can't be trusted; \
                          this is a bug in warpdiff";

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

/// One test on one backend: a core that every command fills in, and a part for each command that
/// has more to say. In JSON the parts' fields are the result's own, and an empty part leaves none.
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
    /// Covers all that the test reaches, with its golden and `macros`. Runners that tested the
    /// same thing give the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// The macros of the command line that the test may read.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub macros: BTreeMap<String, String>,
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
    /// Whether `message` gives that line itself, so that a writer need not repeat it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub message_has_place: bool,
    /// Where the expected values came from: `recorded on NVIDIA H100, NVRTC 13.0`.
    pub reference: Option<String>,
    /// Each output: of the failing case, else of the case in which it was furthest out.
    pub buffers: Vec<BufferResult>,
    /// How much was compared of the outputs whose expected values are a sample, if there are any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sampled: Option<Sampled>,
    /// The CUDA names that were renamed for HIP, as `__shfl_sync -> __shfl`.
    pub renames: Vec<String>,
    /// The instructions that a simulator ran and can't match bit for bit.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub approximations: Vec<String>,
    /// What the kernel printed, in the failing case.
    pub output: Option<String>,
    /// From `run`, `fuzz` and `replay`: how to reproduce a failure.
    #[serde(flatten)]
    pub repro: ReproPart,
    /// From `explain` and `calibrate`.
    #[serde(flatten)]
    pub investigation: InvestigationPart,
    /// From `check`.
    #[serde(flatten)]
    pub check: CheckPart,
    /// From `bench`, and from `sweep` on a GPU.
    #[serde(flatten)]
    pub bench: BenchPart,
    /// The command that gave it, in a report that merges several commands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// From `diff`.
    #[serde(flatten)]
    pub diff: DiffPart,
    /// From `torch.replay`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operator: Option<OperatorCall>,
    /// From `exec`: how many launches the program ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launches: Option<u64>,
    /// From `sweep`.
    #[serde(flatten)]
    pub sweep: SweepPart,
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
    /// How many elements it has, if the figures are those of a sample.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sampled_from: Option<u64>,
    /// The figures.
    #[serde(flatten)]
    pub comparison: Comparison,
}

/// The outputs whose expected values are a sample, over all of a test's cases.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sampled {
    /// How many cases have such an output.
    pub cases: u64,
    /// The elements in those outputs.
    pub elements: u64,
    /// How many of them were compared: all of an output whose digest agrees, and else its sample.
    pub compared: u64,
}

impl Sampled {
    /// The two together.
    pub fn plus(self, other: Self) -> Self {
        Self {
            cases: self.cases + other.cases,
            elements: self.elements.saturating_add(other.elements),
            compared: self.compared.saturating_add(other.compared),
        }
    }

    /// Whether some element was not compared.
    pub fn is_partial(self) -> bool {
        self.compared < self.elements
    }
}

impl TestResult {
    /// Whether it is a failure or an error.
    pub fn is_red(&self) -> bool {
        matches!(self.status, Status::Fail | Status::Error)
    }

    /// Whether every error figure is a finite number. Only a bug in warpdiff could make it false.
    pub(crate) fn is_finite(&self) -> bool {
        self.max_ulp.is_finite()
            && self.buffers.iter().map(|buffer| &buffer.comparison).all(|found| {
                let elements = found.worst.iter().chain(&found.first).filter_map(|e| e.ulp);
                elements.chain([found.max_ulp, found.mean_signed_ulp]).all(f64::is_finite)
            })
    }

    /// The status that counts: never a green one beside a figure that is not finite.
    pub(crate) fn verdict(&self) -> Status {
        if self.status == Status::Fail || self.is_finite() { self.status } else { Status::Error }
    }

    /// The result as every writer shows it, with its [`verdict`](Self::verdict) and the reason.
    pub fn checked(&self) -> Cow<'_, Self> {
        if self.is_finite() {
            return Cow::Borrowed(self);
        }
        let message = match &self.message {
            Some(message) => format!("{message}\n{NOT_FINITE}"),
            None => NOT_FINITE.to_owned(),
        };
        Cow::Owned(Self { status: self.verdict(), message: Some(message), ..self.clone() })
    }
}
