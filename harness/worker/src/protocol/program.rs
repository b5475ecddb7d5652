//! Running a whole program, for `exec`.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;
use warpdiff_hal::{Fault, Kind, Module};
use warpdiff_runtime::record::Record;
use warpdiff_runtime::types::Types;

/// A program, and how to run it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProgramRun {
    /// What was built, if anything. Its `image` is then the program's file.
    pub built: Option<Arc<Module>>,
    /// The program's name, and its arguments.
    pub command: Vec<OsString>,
    /// What it reads.
    pub stdin: ByteBuf,
    /// When it is killed.
    pub timeout: Duration,
    /// Whether a simulator's sanitizers look on.
    pub sanitize: bool,
    /// See [`warpdiff_hal::RunOptions::schedule`].
    pub schedule: u64,
    /// Whether the record has what each launch found and left.
    pub traces: bool,
}

/// What became of a [`ProgramRun`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ProgramOutcome {
    /// What its processes did, one after another.
    pub record: Record,
    /// The types in that.
    pub types: Types,
    /// What the runtime found, the root cause first.
    pub faults: Vec<Fault>,
    /// How it ended, unless that was with the status 0 or because of a fault.
    pub ending: Option<Fault>,
    /// The start and the end of what it printed.
    pub output: String,
    /// What the runtime found that fails nothing.
    pub warnings: Vec<String>,
    /// See [`warpdiff_hal::Program::approximations`].
    pub approximations: Vec<String>,
    /// Which of its probes were reached, if it was built with any.
    pub reached: Vec<usize>,
}

/// The fault of a program that had this long.
pub(crate) fn out_of_time(timeout: Duration) -> Fault {
    let what = format!("the program did not finish in {} s", timeout.as_secs_f64());
    Fault::new(Kind::Timeout, what)
        .help("if it is only slow, give it a smaller problem or a longer --timeout")
}
