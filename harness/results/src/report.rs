//! All that one command found, and the exit status that follows from it.

use crate::{Checkout, Coverage, Invocation, PortSummary, Status, TestResult};
use serde::{Deserialize, Deserializer, Serialize};
use std::borrow::Cow;
use warpdiff_hal::Kind;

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
    /// From `report`: the command that gave every result, if they do not each name their own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merged_command: Option<String>,
    /// The Git commit that was tested.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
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
    /// How many views and allocations `torch.replay` passed over, since they compute nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operators_without_values: Option<u64>,
    /// Each backend that ran, with its shard.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub runs: Vec<Invocation>,
    /// What was tested: one for each runner's report.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checkouts: Vec<Checkout>,
    /// The first tensor that `diff` found over tolerance, missing, or of another shape or dtype.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_failing: Option<String>,
    /// The first that fails or has other bits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_differing: Option<String>,
    /// Which lines of device code ran, if that was asked for and an emulator recorded any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Coverage>,
    /// From `diff --noise` alone: the first tensor that fails, if any does.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    pub first_suspect: Option<Option<String>>,
    /// Wall-clock time.
    pub seconds: f64,
}

/// Tells a field that is null from one that is absent.
fn present<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Option<String>>, D::Error> {
    Option::deserialize(field).map(Some)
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
    /// The reports that were merged did not test the same thing.
    Mixed,
}

impl Problem {
    /// A problem that concerns no particular backend.
    pub fn new(kind: ProblemKind, message: impl ToString) -> Self {
        Self { kind, backend: None, message: message.to_string() }
    }

    /// A bad argument, spec or input file.
    pub fn usage(message: impl ToString) -> Self {
        Self::new(ProblemKind::Usage, message)
    }
}

impl Report {
    /// The report of a command that a problem stopped before it had any result.
    pub fn stopped_by(command: &str, problem: Problem) -> Self {
        Self { command: command.to_owned(), problems: vec![problem], ..Self::default() }
    }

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

    /// The report with each result [`checked`](TestResult::checked).
    pub fn checked(&self) -> Cow<'_, Self> {
        if self.results.iter().all(TestResult::is_finite) {
            return Cow::Borrowed(self);
        }
        let results = self.results.iter().map(|result| result.checked().into_owned()).collect();
        Cow::Owned(Self { results, ..self.clone() })
    }
}
