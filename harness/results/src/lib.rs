//! The model of results: what the commands find, as plain data.
//!
//! `engine` fills it in and `report` writes it out, and neither of them uses the other. A command
//! gives a [`Report`], with a [`TestResult`] for each test on each backend. [`Report::exit`] is the
//! one place that decides whether that is green. `list`, `doctor`, `setup` and `init` judge nothing, and
//! have types of their own.
//!
//! Serialised, these types are the JSON files, so their fields' names are a promise to users. The
//! Rust API is internal to warpdiff, and may change in any release.
//!
//! This crate uses `numerics` and `suite`. It runs nothing, and touches no file or terminal.

#![forbid(unsafe_code)]

mod checkout;
mod coverage;
mod diagnosis;
mod installation;
mod invocation;
mod listing;
mod parts;
mod paths;
mod progress;
pub mod qualification;
mod read;
mod report;
mod scaffold;
mod shell;
mod test_result;

pub use checkout::{Checkout, Digests};
pub use coverage::{Coverage, CoveredFile, CoveredLine};
pub use diagnosis::{Diagnosis, Probe};
pub use installation::{Installation, InstalledPart, SetupProgress};
pub use invocation::{Invocation, ShardInfo};
pub use listing::{ListedTest, Listing};
pub use parts::*;
pub use progress::Progress;
pub use read::{FORMAT, ReadError, read_json};
pub use report::{Exit, Problem, ProblemKind, Report};
pub use scaffold::{FoundKernel, Scaffold, ScaffoldFile};
pub use shell::{is_unprintable, shell_line};
pub use test_result::{BufferResult, Sampled, Status, TestResult};
