//! What each command adds to the core of a [`TestResult`](crate::TestResult).

mod bench;
mod check;
mod diff;
mod investigation;
mod operator;
mod origin;

pub use bench::{BenchPart, RelativeTime, Timing};
pub use check::{
    CheckPart, Construct, HandWork, KernelFigures, Port, PortStatus, PortSummary, Rename,
};
pub use diff::{DiffPart, Noise};
pub use investigation::{Experiment, Finding, InvestigationPart, Proposal};
pub use operator::OperatorCall;
pub use origin::{Instruction, Number, Origin, OriginSide};

use serde::{Deserialize, Serialize};

/// What it takes to reproduce a failing case.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ReproPart {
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
}

/// What `sweep` adds to a result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SweepPart {
    /// The input that gave `max_ulp`, as a hex float for each argument.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<String>,
}
