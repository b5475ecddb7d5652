//! What each command does. A command takes a [`Context`] (the project, the shared flags and the
//! means to start workers), and returns results. It prints nothing.
//!
//! The commands share four steps. `select` finds the tests. `schedule` runs each on each backend.
//! `comparator` runs cases, and compares their outputs with the expected ones. `verdict` adds the
//! cases up to one result. `explain` and `calibrate` also use `experiment`, which reruns cases with
//! one thing changed.
//!
//! Kernels are reached only through [`warpdiff_worker::Backend`], so no command depends on a
//! vendor. This crate may use any other but `report` and `warpdiff`.
//!
//! Internal to warpdiff: this API may change in any release.

#![forbid(unsafe_code)]

mod bench;
mod calibrate;
mod check;
mod checkout;
mod comparator;
mod context;
mod coverage;
mod diff;
mod doctor;
mod exec;
mod experiment;
mod explain;
mod fragility;
mod fuzz;
mod init;
mod list;
mod locate;
mod merge;
pub mod operators;
mod qualify;
mod record;
mod replay;
mod resolve;
mod run;
mod sampled;
mod saved;
mod schedule;
mod select;
mod setup;
mod shards;
mod shrink;
mod sweep;
mod tolerance_table;
pub mod triton;
mod vacuity;
mod verdict;

pub use bench::bench;
pub use calibrate::calibrate;
pub use check::{ARCHITECTURES, check};
pub use checkout::{Subject, with_checkout};
pub use context::{Context, Options, path_argument};
pub use diff::{Array, Diff, NAMED_DTYPES, NamedTolerance, compare_arrays, diff, has_step};
pub use doctor::doctor;
pub use exec::{Exec, Rules, exec, is_run};
pub use explain::explain;
pub use fuzz::{Fuzz, fuzz};
pub use init::{Init, init, record_example};
pub use list::list;
pub use merge::{Merge, Merged, is_input, merge};
pub use qualify::qualify;
pub use record::{promote, record, record_from};
pub use replay::{Replay, replay};
pub use run::run;
pub use saved::{CaseReference, LoadedCase, load_case};
pub use select::{BadShard, Shard, TestSet};
pub use setup::{Setup, setup};
pub use sweep::{BadFloat, Sweep, parse_float, sweep};
pub use warpdiff_vendors::installed::Part;
