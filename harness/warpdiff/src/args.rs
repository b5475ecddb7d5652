//! The flags that several commands share.

use clap::Args;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;
use warpdiff_engine::{Options, Shard, TestSet};
use warpdiff_report::Format;
use warpdiff_worker::BackendName;

/// Which tests to take.
#[derive(Args)]
#[command(next_help_heading = "Tests")]
pub struct SelectionFlags {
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
pub struct TestFlags {
    /// auto, gpu, cuda[:N], hip[:N], cpu, cpu:wave64 or sim[:ARCH], with an optional +VARIANT and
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
    pub tests: SelectionFlags,
    #[command(flatten)]
    pub reports: ReportFlags,
}

/// How closely each case is watched.
#[derive(Args)]
#[command(next_help_heading = "Checks")]
pub struct CheckFlags {
    /// Run each case N more times, to catch results that move between runs
    #[arg(long, value_name = "N", default_value = "0")]
    repeat: u32,
    /// Turn off the emulators' sanitizers; guard bands and poisons stay
    #[arg(long)]
    no_sanitize: bool,
}

/// What becomes of a failure.
#[derive(Args)]
#[command(next_help_heading = "Failures")]
pub struct FailureFlags {
    /// Where failing cases are saved [default: warpdiff-out]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The most seconds to spend on shrinking each failure; 0 turns it off
    #[arg(long, value_name = "S", default_value = "20", value_parser = seconds)]
    shrink_time: Duration,
}

/// Where the results go.
#[derive(Args)]
#[command(next_help_heading = "Reports")]
pub struct ReportFlags {
    #[command(flatten)]
    pub files: ReportFiles,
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
pub struct ReportFiles {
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
    /// See [`CoverageFlag`].
    #[arg(skip)]
    pub lcov: Option<PathBuf>,
}

/// One more file, which only some commands write.
#[derive(Args)]
#[command(next_help_heading = "Reports")]
pub struct CoverageFlag {
    /// Write which lines of device code ran on the emulators, as LCOV
    #[arg(long, value_name = "FILE")]
    coverage: Option<PathBuf>,
}

impl CoverageFlag {
    pub fn add_to(self, files: &mut ReportFiles) {
        files.lcov = self.coverage;
    }
}

impl ReportFiles {
    /// Those that were asked for.
    pub fn each(&self) -> impl Iterator<Item = (Format, &Path)> {
        let files = [
            (Format::Json, &self.json),
            (Format::Junit, &self.junit),
            (Format::Markdown, &self.markdown),
            (Format::Html, &self.html),
            (Format::Lcov, &self.lcov),
        ];
        files.into_iter().filter_map(|(format, path)| Some((format, path.as_deref()?)))
    }
}

impl SelectionFlags {
    pub fn options(&self) -> Options {
        let selection = TestSet {
            paths: self.paths.clone(),
            filters: self.filters.clone(),
            exact: self.exact,
            shard: self.shard,
        };
        Options { selection, golden: self.golden.clone(), ..Options::default() }
    }
}

impl TestFlags {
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

impl CheckFlags {
    pub fn apply(&self, options: Options) -> Options {
        Options { repeat: self.repeat, no_sanitize: self.no_sanitize, ..options }
    }
}

impl FailureFlags {
    pub fn apply(&self, options: Options) -> Options {
        Options { out: self.out.clone(), shrink_time: self.shrink_time, ..options }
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

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.ok_or("a time is a number of seconds, as in 30 or 0.5")
}
