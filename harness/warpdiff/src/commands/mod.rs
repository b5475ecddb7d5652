//! Hands each command to the engine, and its results to the writers.

mod check;
mod cli;
mod diff;
mod drift;
mod exec;
mod fuzz;
mod init;
mod manual;
mod merge;
mod output;
mod qualify;
mod refusal;
mod replay;
mod setup;
mod sweep;

pub use cli::Cli;
pub use refusal::refuse;

use crate::args::ReportFlags;
use cli::Command;
use output::{with_document, with_reports};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use warpdiff_engine::{self as engine, Context, Options, Subject};
use warpdiff_report::{self as report, Terminal};
use warpdiff_results::{Exit, Problem, Report};
use warpdiff_worker::Launcher;

pub fn execute(command: Command) -> Exit {
    let ended = match command {
        Command::Run { mut testing, bitwise, checks, failures, coverage } => {
            coverage.add_to(&mut testing.reports.files);
            let options = failures.apply(checks.apply(testing.options()));
            Ok(reported("run", options, &testing.reports, |context, terminal| {
                engine::run(context, &testing.backends, bitwise, terminal)
            }))
        }
        Command::Record { testing, force, from, checks } => {
            let options = checks.apply(testing.options());
            Ok(reported("record", options, &testing.reports, |context, terminal| match &from[..] {
                [] => engine::record(context, &testing.backends, force, terminal),
                files => engine::record_from(context, files, force, terminal),
            }))
        }
        Command::Exec(args) => Ok(args.execute()),
        Command::Init(args) => Ok(args.execute()),
        Command::Setup(args) => Ok(args.execute()),
        Command::Fuzz(args) => Ok(args.execute()),
        Command::Replay(args) => Ok(args.execute()),
        Command::Promote(args) => Ok(args.execute()),
        Command::Check(check) => Ok(check.execute()),
        Command::Explain(args) => Ok(args.execute()),
        Command::Sweep(args) => Ok(args.execute()),
        Command::Calibrate(args) => Ok(args.execute()),
        Command::Bench(args) => Ok(args.execute()),
        Command::Diff(args) => Ok(args.execute()),
        Command::Report(args) => Ok(args.execute()),
        Command::List { tests, json } => Ok(with_document("list", json.as_deref(), || {
            let listing = engine::list(&context(tests.options())?)?;
            report::print_listing(&listing);
            let is_broken = listing.tests.iter().any(|test| test.error.is_some());
            Ok((listing, if is_broken { Exit::Error } else { Exit::Passed }))
        })),
        Command::Doctor { backends, json, qualify } if qualify.qualify => {
            Ok(qualify.execute(&backends, json.as_deref()))
        }
        Command::Doctor { backends, json, .. } => {
            Ok(with_document("doctor", json.as_deref(), || {
                let (diagnosis, exit) = engine::doctor(&context(Options::default())?, &backends);
                report::print_diagnosis(&diagnosis);
                Ok((diagnosis, exit))
            }))
        }
        Command::Completions { shell } => manual::completions(shell),
        Command::Man { folder } => manual::man(&folder),
        Command::Relay => launcher().and_then(|launcher| {
            let served = warpdiff_worker::relay(&launcher);
            served.map(|()| Exit::Passed).map_err(Problem::usage)
        }),
        Command::Serve { memory } => {
            crate::serve::serve(&memory).map(|()| Exit::Passed).map_err(Problem::usage)
        }
        Command::Worker => warpdiff_worker::serve().map(|()| Exit::Passed).map_err(Problem::usage),
    };
    ended.unwrap_or_else(|problem| {
        report::print_error(&problem.message);
        Exit::Error
    })
}

fn context(options: Options) -> Result<Context, Problem> {
    crate::bus_error::explain();
    Context::new(options, launcher()?)
}

pub fn launcher() -> Result<Launcher, Problem> {
    let launcher = || {
        let interrupted = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            signal_hook::flag::register(signal, interrupted.clone())?;
        }
        Launcher::new(std::env::current_exe()?, interrupted)
    };
    launcher().map_err(|error| Problem::usage(format!("can't set up the workers: {error}")))
}

/// Carries out a command in the current project, and writes its report however it ends.
fn reported(
    command: &str,
    options: Options,
    reports: &ReportFlags,
    work: impl FnOnce(&Context, &Terminal) -> Report,
) -> Exit {
    let subject = match command {
        "run" => Subject::Goldens,
        // A saved case has its own sources.
        "replay" | "promote" => Subject::Commit,
        _ => Subject::Specs,
    };
    reported_on(subject, command, options, reports, work)
}

/// The same, for a command that says what it tests.
fn reported_on(
    subject: Subject,
    command: &str,
    options: Options,
    reports: &ReportFlags,
    work: impl FnOnce(&Context, &Terminal) -> Report,
) -> Exit {
    // Only JSON has the digests, and taking them reads every test's files.
    let subject = if reports.files.json.is_some() { subject } else { Subject::Commit };
    let options = Options { coverage: reports.files.lcov.is_some(), ..options };
    with_reports(command, reports, |terminal| match context(options) {
        Ok(context) => engine::with_checkout(&context, subject, || work(&context, terminal)),
        Err(problem) => Report::stopped_by(command, problem),
    })
}
