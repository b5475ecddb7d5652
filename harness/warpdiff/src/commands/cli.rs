//! The command line: every command, with its help.

use super::check::CheckArgs;
use super::diff::DiffArgs;
use super::drift::{BenchArgs, CalibrateArgs, ExplainArgs};
use super::exec::ExecArgs;
use super::fuzz::FuzzArgs;
use super::init::InitArgs;
use super::merge::ReportArgs;
use super::qualify::QualifyFlags;
use super::replay::{PromoteArgs, ReplayArgs};
use super::setup::SetupArgs;
use super::sweep::SweepArgs;
use crate::args::{CheckFlags, CoverageFlag, FailureFlags, SelectionFlags, TestFlags};
use clap::{Parser, Subcommand};
use std::path::PathBuf;
use warpdiff_worker::BackendName;

const WORDS_AND_STATUSES: &str = "Words:
  backend    where code runs: a GPU (cuda, hip), a simulator (sim:sm_90, sim:gfx942) or cpu
  reference  the backend whose results are expected
  spec       a NAME.kernel.toml file, which describes a test
  case       one choice of sizes and input data
  golden     the stored outputs of a test's cases

Exit status:
  0  passed
  1  a test failed
  2  bad usage, spec, golden or input file, an undeclared skip, or nothing compared
  3  a backend that was asked for is not available";

/// Proves that a GPU kernel gives the same results on CUDA and ROCm
#[derive(Parser)]
#[command(name = "warpdiff", version, after_help = WORDS_AND_STATUSES, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a whole program, and compare the data that it copies back from the GPU
    Exec(ExecArgs),
    /// Run the tests, and compare their outputs with the goldens
    Run {
        #[command(flatten)]
        testing: TestFlags,
        /// Compare bits, whatever the tolerances
        #[arg(long)]
        bitwise: bool,
        #[command(flatten)]
        checks: CheckFlags,
        #[command(flatten)]
        failures: FailureFlags,
        #[command(flatten)]
        coverage: CoverageFlag,
    },
    /// Store goldens, from the backend that you name or from saved arrays
    Record {
        #[command(flatten)]
        testing: TestFlags,
        /// Replace goldens that would change
        #[arg(long)]
        force: bool,
        /// Take one test's inputs and outputs from a .npz, .safetensors or .pt file, or from each in a
        /// folder, and run nothing [repeatable]
        #[arg(long, value_name = "FILE", conflicts_with = "backends")]
        from: Vec<PathBuf>,
        #[command(flatten)]
        checks: CheckFlags,
    },
    /// Compare backends with a reference on random cases, and shrink each failure
    Fuzz(FuzzArgs),
    /// Run a failing case again, from the file that `fuzz` or `run` saved
    Replay(ReplayArgs),
    /// Add a saved case to its test's golden, as a regression case
    Promote(PromoteArgs),
    /// Compile for each architecture, with no GPU
    Check(CheckArgs),
    /// Find by experiment why the bits differ, for specs or for a saved case
    Explain(ExplainArgs),
    /// Find a math function's worst error over every input
    Sweep(SweepArgs),
    /// Propose tolerances from what harmless changes do to the outputs
    Calibrate(CalibrateArgs),
    /// Time the kernels on a real GPU
    Bench(BenchArgs),
    /// Compare saved tensors, from any program
    Diff(DiffArgs),
    /// Merge runners' JSON reports into one matrix
    Report(ReportArgs),
    /// Write specs for a file's kernels, or a small project to start from
    Init(InitArgs),
    /// Install the compilers that the simulators need
    Setup(SetupArgs),
    /// List the tests, and the state of their goldens
    List {
        #[command(flatten)]
        tests: SelectionFlags,
        /// Write the list as JSON
        #[arg(long, value_name = "FILE")]
        json: Option<PathBuf>,
    },
    /// Show which backends and compilers this machine has
    Doctor {
        /// Look at this backend alone, and exit 3 unless it is available [repeatable]
        #[arg(short, long = "backend", value_name = "BACKEND", value_delimiter = ',')]
        backends: Vec<BackendName>,
        /// Write the findings as JSON
        #[arg(long, value_name = "FILE")]
        json: Option<PathBuf>,
        #[command(flatten)]
        qualify: QualifyFlags,
    },
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into a folder
    #[command(hide = true)]
    Man { folder: PathBuf },
    /// Serve another warpdiff over stdin and stdout
    #[command(hide = true)]
    Worker,
    /// Run workers for a warpdiff on another machine, over stdin and stdout
    #[command(hide = true)]
    Relay,
    /// Serve the Python package over stdin and stdout, with tensors in a file that both map
    #[command(hide = true)]
    Serve { memory: PathBuf },
}
