//! `exec`.

use super::diff::ToleranceFlags;
use super::reported_on;
use crate::args::{CoverageFlag, ReportFlags, define, seconds};
use clap::Args;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;
use warpdiff_engine::{self as engine, Exec, Options, Rules, Subject};
use warpdiff_numerics::Dtype;
use warpdiff_results::Exit;
use warpdiff_worker::BackendName;

#[derive(Args)]
pub struct ExecArgs {
    /// The program's source files, unless it is built already
    #[arg(value_name = "SOURCE")]
    sources: Vec<PathBuf>,
    /// Its arguments; or a program or script that is built already, and its arguments
    #[arg(last = true, value_name = "ARGS")]
    command: Vec<OsString>,
    /// auto, gpu, cuda[:N], hip[:N] or sim[:ARCH], with an optional +VARIANT and @HOST [repeatable]
    #[arg(short, long = "backend", value_name = "BACKEND", value_delimiter = ',')]
    backends: Vec<BackendName>,
    /// The backend whose data is expected [default: for CUDA sources, cuda or else sim:sm_90]
    #[arg(short, long, value_name = "BACKEND")]
    reference: Option<BackendName>,
    /// The test's name [default: the first file's stem]
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
    /// The file that the program reads as its standard input [default: an empty one]
    #[arg(long, value_name = "FILE")]
    stdin: Option<PathBuf>,
    /// The most seconds that one run may take
    #[arg(long, value_name = "S", default_value = "300", value_parser = timeout)]
    timeout: Duration,
    /// Turn off the simulators' sanitizers
    #[arg(long)]
    no_sanitize: bool,
    /// Skip a program that launches no kernel, if its exit status is 0
    #[arg(long)]
    allow_no_launch: bool,
    /// Keep the run in this folder, for `diff` to compare with another machine's
    #[arg(long, value_name = "DIR")]
    dump: Option<PathBuf>,
    /// Where the launch that went wrong is saved [default: warpdiff-out]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    building: BuildFlags,
    #[command(flatten)]
    bounds: ToleranceFlags,
    /// Take data of no known type for this floating-point one [default: compare its bits]
    #[arg(long, value_name = "DTYPE", value_parser = float)]
    dtype: Option<Dtype>,
    /// Leave out the data that is allocated or copied at FILE:LINE, or a device variable's [repeatable]
    #[arg(long = "ignore", value_name = "FILE:LINE")]
    ignored: Vec<String>,
    #[command(flatten)]
    reports: ReportFlags,
    #[command(flatten)]
    coverage: CoverageFlag,
}

/// How the sources are compiled.
#[derive(Args)]
#[command(next_help_heading = "Building")]
struct BuildFlags {
    /// Define a macro [repeatable]
    #[arg(short = 'D', long = "define", value_name = "NAME[=VALUE]", value_parser = define, requires = "sources")]
    defines: Vec<(String, String)>,
    /// Search this folder for headers [repeatable]
    #[arg(short = 'I', long, value_name = "DIR", requires = "sources")]
    include: Vec<PathBuf>,
    /// Give both sides' compilers this flag, such as -std=c++20 or -lm [repeatable]
    #[arg(long = "flag", value_name = "FLAG", allow_hyphen_values = true, requires = "sources")]
    flags: Vec<String>,
    /// Give it to nvcc alone [repeatable]
    #[arg(
        long = "cuda-flag",
        value_name = "FLAG",
        allow_hyphen_values = true,
        requires = "sources"
    )]
    cuda_flags: Vec<String>,
    /// Give it to HIP's compiler alone [repeatable]
    #[arg(
        long = "hip-flag",
        value_name = "FLAG",
        allow_hyphen_values = true,
        requires = "sources"
    )]
    hip_flags: Vec<String>,
}

impl ExecArgs {
    pub fn execute(mut self) -> Exit {
        let rerun = self.rerun();
        self.coverage.add_to(&mut self.reports.files);
        let Self { sources, command, backends, reference, name, stdin, timeout, dump, .. } = self;
        let Self { no_sanitize, allow_no_launch, out, dtype, ignored, reports, .. } = self;
        let BuildFlags { defines, include, flags, cuda_flags, hip_flags } = self.building;
        let rules = Rules { tolerance: self.bounds.tolerance(), dtype, ignored };
        let plan = Exec {
            sources,
            command,
            name,
            backends,
            reference,
            include,
            flags,
            cuda_flags,
            hip_flags,
            rules,
            stdin,
            timeout,
            dump,
            allow_no_launch,
            rerun,
        };
        let label = reports.label.clone();
        let options = Options { defines, label, out, no_sanitize, ..Options::default() };
        reported_on(Subject::Commit, "exec", options, &reports, |context, terminal| {
            engine::exec(context, &plan, terminal)
        })
    }

    /// See [`Exec::rerun`]. The engine adds the flags that every command has.
    fn rerun(&self) -> Vec<String> {
        let path = |path: &PathBuf| engine::path_argument(path);
        let BuildFlags { include, flags, cuda_flags, hip_flags, .. } = &self.building;
        let timeout = Some(self.timeout).filter(|&timeout| timeout != Duration::from_secs(300));
        let valued = [
            ("--reference", Vec::from_iter(self.reference.iter().map(BackendName::to_string))),
            ("--name", Vec::from_iter(self.name.clone())),
            ("--stdin", self.stdin.iter().map(path).collect()),
            ("--timeout", timeout.iter().map(|time| time.as_secs_f64().to_string()).collect()),
            ("--include", include.iter().map(path).collect()),
            ("--flag", flags.clone()),
            ("--cuda-flag", cuda_flags.clone()),
            ("--hip-flag", hip_flags.clone()),
            ("--dtype", self.dtype.iter().map(Dtype::to_string).collect()),
            ("--ignore", self.ignored.clone()),
        ];
        let mut words = Vec::from_iter(["warpdiff", "exec"].map(String::from));
        words.extend(self.sources.iter().map(path));
        for (flag, values) in valued {
            words.extend(values.iter().map(|value| format!("{flag}={value}")));
        }
        words.extend(self.bounds.words());
        words.extend(self.allow_no_launch.then(|| "--allow-no-launch".into()));
        words
    }
}

fn timeout(text: &str) -> Result<Duration, &'static str> {
    const WEEK: Duration = Duration::from_secs(7 * 24 * 3600);
    let time = Some(seconds(text)?).filter(|&time| !time.is_zero() && time <= WEEK);
    time.ok_or("a timeout is more than 0 seconds, and at most a week")
}

fn float(text: &str) -> Result<Dtype, &'static str> {
    let dtype = Dtype::from_name(text).filter(|dtype| dtype.is_float());
    dtype.ok_or("it is f64, f32, f16, bf16 or an FP8 flavour such as f8e4m3")
}
