//! `exec`: a whole program under test.
//!
//! `program` builds it and runs it on a backend, which gives a record of the run. `arrivals` compares
//! the data that reached the host in two records: `align` pairs it, `elements` says what types it has,
//! and `values` judges it. `culprit` then finds the launch behind a difference, and `case` saves that.
//! `judgement` and `outcome` put it all into words and into a result. `dump` keeps a run for `diff`.

mod align;
mod arrivals;
mod backends;
mod case;
mod coverage;
mod culprit;
mod dump;
mod elements;
mod judgement;
mod observed;
mod outcome;
mod program;
mod session;
mod spec;
#[cfg(test)]
mod tests;
mod values;

pub(crate) use dump::diff as diff_dumps;
pub use dump::is_run;
pub(crate) use spec::SUFFIX as SPEC_SUFFIX;
pub use values::Rules;

use crate::context::path_argument;
use crate::{Context, schedule};
use backends::Backends;
use program::Program;
use session::Session;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use warpdiff_results::{Exit, Problem, ProblemKind, Progress, Report, Status, TestResult};
use warpdiff_worker::BackendName;

/// The most bytes that `--stdin` may give a program.
const MOST_INPUT: u64 = 256 << 20;

/// What `exec` is asked to do.
#[derive(Clone, Debug, Default)]
pub struct Exec {
    /// The files to build the program from, unless it is built already.
    pub sources: Vec<PathBuf>,
    /// Its arguments; after the program itself, if that is built already.
    pub command: Vec<OsString>,
    /// The test's name, if it is not to be the first file's stem.
    pub name: Option<String>,
    /// Where to run it.
    pub backends: Vec<BackendName>,
    /// What to compare it with.
    pub reference: Option<BackendName>,
    /// Folders to search for headers.
    pub include: Vec<PathBuf>,
    /// Flags for both sides' compilers.
    pub flags: Vec<String>,
    /// More for CUDA's.
    pub cuda_flags: Vec<String>,
    /// More for HIP's.
    pub hip_flags: Vec<String>,
    /// How its data is judged.
    pub rules: Rules,
    /// The file that it reads as its standard input.
    pub stdin: Option<PathBuf>,
    /// How long one run may take.
    pub timeout: Duration,
    /// Where to keep the runs for `diff`.
    pub dump: Option<PathBuf>,
    /// Whether a program that launches nothing is a skip, rather than an error.
    pub allow_no_launch: bool,
    /// The words of this command that decide its result, apart from `--backend` and what follows `--`.
    pub rerun: Vec<String>,
}

impl Exec {
    fn name(&self) -> String {
        let first =
            self.sources.first().map(PathBuf::as_path).or(self.command.first().map(Path::new));
        let stem = || Some(first?.file_stem()?.to_string_lossy().into_owned());
        self.name.clone().or_else(stem).unwrap_or_default()
    }

    /// The program's input, once the command is seen to make sense.
    fn input(&self) -> Result<Vec<u8>, Problem> {
        if self.sources.is_empty() && self.command.is_empty() {
            return Err(Problem::usage(
                "there is no program\nhelp: name its source files, or give a built one after `--`",
            ));
        }
        let name = self.name();
        if Path::new(&name).file_name() != Some(name.as_ref()) {
            return Err(Problem::usage(format!(
                "`{name}` can't be a test's name\nhelp: give --name one that a file could have"
            )));
        }
        let unreadable = |path: &Path, why: &dyn std::fmt::Display| {
            Problem::usage(format!("can't read {}: {why}", path_argument(path)))
        };
        for source in &self.sources {
            let mut start = Vec::new();
            read_start(source, 4, &mut start).map_err(|error| unreadable(source, &error))?;
            if start == b"\x7fELF" || start.starts_with(b"#!") {
                return Err(unreadable(
                    source,
                    &"it is no source file\nhelp: a program that is built already goes after `--`",
                ));
            }
        }
        let mut input = Vec::new();
        if let Some(path) = &self.stdin
            && read_start(path, MOST_INPUT + 1, &mut input)
                .map_err(|error| unreadable(path, &error))?
                > MOST_INPUT as usize
        {
            return Err(unreadable(path, &"a program's input may have 256 MiB at most"));
        }
        Ok(input)
    }
}

fn read_start(path: &Path, most: u64, bytes: &mut Vec<u8>) -> std::io::Result<usize> {
    use std::io::Read;
    std::fs::File::open(path)?.take(most).read_to_end(bytes)
}

/// Gives a result for each backend, and then one for the reference's own faults.
pub fn exec(context: &Context, plan: &Exec, progress: &dyn Progress) -> Report {
    let start = Instant::now();
    let mut report = Report { command: "exec".into(), ..Report::default() };
    let ended = exec_into(context, plan, progress, &mut report);
    report.problems.extend(ended.err());
    report.warnings.extend(context.launcher.warnings());
    if context.launcher.interrupted() {
        report.problems.push(Problem::new(ProblemKind::Interrupted, "interrupted"));
    }
    report.seconds = start.elapsed().as_secs_f64();
    report
}

fn exec_into(
    context: &Context,
    plan: &Exec,
    progress: &dyn Progress,
    report: &mut Report,
) -> Result<(), Problem> {
    plan.dump.iter().for_each(|folder| dump::remove(folder, &plan.name()));
    let stdin = plan.input()?;
    let Backends { reference, others, problems } = backends::open(context, plan)?;
    report.problems = problems;
    let has_reference = reference.is_some() && !others.is_empty();
    let all = Vec::from_iter(reference.into_iter().chain(others));
    report.runs = crate::shards::runs(context, "exec", &all);
    report.warnings.extend(all.iter().filter_map(|backend| backend.warning()));
    let expects_comparison =
        plan.reference.is_some() || (!plan.sources.is_empty() && plan.dump.is_none());
    if !has_reference && !all.is_empty() && expects_comparison {
        report.warnings.push(
            "there is no other backend to compare with, so only faults and the program's own exit \
             status can fail it"
                .into(),
        );
    }
    progress.begin(all.len());
    let built = schedule::in_parallel(context, &Vec::from_iter(&all), |&backend| {
        progress.started(&plan.name(), &backend.name());
        let start = Instant::now();
        (backend, Program::build((context, plan), backend, &stdin), start.elapsed())
    });
    Session::new(context, plan, has_reference).run(built, progress, report)?;
    if context.options.coverage {
        coverage::measure((context, plan), &all, &stdin, report);
    }
    if report.exit() == Exit::Passed && report.results.iter().any(is_idle) {
        let is_allowed =
            plan.allow_no_launch && report.results.iter().all(|result| result.launches == Some(0));
        report.problems.extend((!is_allowed).then(nothing_compared));
    }
    Ok(())
}

fn is_idle(result: &TestResult) -> bool {
    result.status == Status::Skip
}

fn nothing_compared() -> Problem {
    Problem::new(ProblemKind::NothingCompared, "nothing was compared")
}
