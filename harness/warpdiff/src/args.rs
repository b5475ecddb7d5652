//! The command line.

use crate::commands::drift::{BenchArgs, ExplainArgs};
use crate::commands::fuzz::{Checks, Failures, FuzzArgs};
use crate::commands::replay::{PromoteArgs, ReplayArgs};
use crate::commands::sweep::SweepArgs;
use clap::{Args, Parser, Subcommand};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use warpdiff_backends::BackendName;
use warpdiff_engine::{Options, Selection, Shard};
use warpdiff_report::Format;

const EXIT_STATUS: &str = "Exit status:
  0  passed
  1  a test failed
  2  bad usage, spec, golden or input file, an undeclared skip, or nothing compared
  3  a backend that was asked for is not available";

/// Proves that a GPU kernel gives the same results on CUDA and ROCm
#[derive(Parser)]
#[command(name = "warpdiff", version, after_help = EXIT_STATUS, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Compare backends with the goldens
    Run {
        #[command(flatten)]
        testing: Testing,
        /// Compare bits, whatever the tolerances
        #[arg(long)]
        bitwise: bool,
        #[command(flatten)]
        checks: Checks,
        #[command(flatten)]
        failures: Failures,
    },
    /// Write goldens from one backend, which must be named, or from saved arrays
    Record {
        #[command(flatten)]
        testing: Testing,
        /// Replace goldens that would change
        #[arg(long)]
        force: bool,
        /// Take one test's inputs and outputs from a .npz or .safetensors file, or from each in a
        /// folder, and run nothing [repeatable]
        #[arg(long, value_name = "FILE", conflicts_with = "backends")]
        from: Vec<PathBuf>,
        #[command(flatten)]
        checks: Checks,
    },
    /// Compare backends with a reference on fresh cases, and shrink each failure
    Fuzz(FuzzArgs),
    /// Run a saved case again
    Replay(ReplayArgs),
    /// Add a saved case to its test's golden, as a regression case
    Promote(PromoteArgs),
    /// Compile for each architecture, with no GPU
    Check(crate::commands::check::Check),
    /// Find by experiment why the bits differ, for specs or for a saved case
    Explain(ExplainArgs),
    /// Find a function's worst error over every input
    Sweep(SweepArgs),
    /// Propose tolerances from what harmless changes do to the outputs
    Calibrate(Testing),
    /// Time the kernels on a real GPU
    Bench(BenchArgs),
    /// Compare saved tensors, from any program
    Diff(crate::commands::diff::DiffArgs),
    /// Merge runners' JSON reports into one matrix
    Report(crate::commands::merge::ReportArgs),
    /// Write specs for a file's kernels, or a small project to start from
    Init(crate::commands::init::InitArgs),
    /// List the tests, and the state of their goldens
    List {
        #[command(flatten)]
        tests: Tests,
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
}

/// Which tests to take.
#[derive(Args)]
#[command(next_help_heading = "Tests")]
pub struct Tests {
    /// Specs, or folders of them [default: the project's kernels]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Take only tests whose name contains this [repeatable]
    #[arg(short, long = "filter", value_name = "TEXT", allow_hyphen_values = true)]
    filters: Vec<String>,
    /// A filter must be the whole name
    #[arg(long, requires = "filters")]
    exact: bool,
    /// Take this runner's share of the tests, counting from 1
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Where the goldens are [default: the project's golden]
    #[arg(long, value_name = "DIR")]
    golden: Option<PathBuf>,
}

/// The flags of commands that run tests.
#[derive(Args)]
pub struct Testing {
    /// auto, gpu, cuda[:N], hip[:N], cpu, cpu:wave64 or sim:ARCH, with an optional +VARIANT and
    /// @HOST. N may be `all` [repeatable]
    #[arg(short, long = "backend", value_name = "BACKEND", value_delimiter = ',')]
    pub backends: Vec<BackendName>,
    /// Define a macro in every build [repeatable]
    #[arg(short = 'D', long = "define", value_name = "NAME[=VALUE]", value_parser = define)]
    defines: Vec<(String, String)>,
    /// Skip what a backend can't run, even where no spec declares it
    #[arg(long)]
    allow_skips: bool,
    /// How many tests run at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    pub tests: Tests,
    #[command(flatten)]
    pub reports: Reports,
}

/// Where the results go.
#[derive(Args)]
#[command(next_help_heading = "Reports")]
pub struct Reports {
    #[command(flatten)]
    pub files: Files,
    /// This runner's column in a merged report
    #[arg(long, value_name = "NAME")]
    pub label: Option<String>,
    /// Show the figures of passing tests too
    #[arg(short, long)]
    pub verbose: bool,
}

/// The files that a report is written to. `-` is stdout.
#[derive(Args)]
#[command(next_help_heading = "Reports")]
pub struct Files {
    /// Write JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write JSON
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Write Markdown
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Write one self-contained web page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl Files {
    /// Those that were asked for.
    pub fn each(&self) -> impl Iterator<Item = (Format, &Path)> {
        let files = [
            (Format::Json, &self.json),
            (Format::Junit, &self.junit),
            (Format::Markdown, &self.markdown),
            (Format::Html, &self.html),
        ];
        files.into_iter().filter_map(|(format, path)| Some((format, path.as_deref()?)))
    }
}

impl Tests {
    pub fn options(&self) -> Options {
        let selection = Selection {
            paths: self.paths.clone(),
            filters: self.filters.clone(),
            exact: self.exact,
            shard: self.shard,
        };
        Options { selection, golden: self.golden.clone(), ..Options::default() }
    }
}

impl Testing {
    pub fn options(&self) -> Options {
        Options {
            defines: self.defines.clone(),
            label: self.reports.label.clone(),
            allow_skips: self.allow_skips,
            jobs: self.jobs.map(usize::from),
            ..self.tests.options()
        }
    }
}

/// As a C compiler takes `-D`.
pub fn define(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').unwrap_or((text, "1"));
    let identifier = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c == '_' || c.is_ascii_alphanumeric());
    if identifier {
        Ok((name.into(), value.into()))
    } else {
        Err(format!("`{name}` is not a macro's name"))
    }
}
