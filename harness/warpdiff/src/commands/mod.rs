//! Hands each command to the engine, and its results to the writers.

pub mod check;
pub mod drift;
pub mod fuzz;
mod manual;
pub mod replay;
pub mod sweep;

use crate::args::{Command, Reports, Testing};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use warpdiff_backends::Launcher;
use warpdiff_engine::{self as engine, Context, Options};
use warpdiff_report::{
    self as report, Exit, Format, Problem, ProblemKind, Report, Terminal, WriteError,
};

pub fn execute(command: Command) -> Exit {
    let ended = match command {
        Command::Run { testing, bitwise, checks, failures } => {
            let options = failures.apply(checks.apply(testing.options()));
            Ok(reported("run", options, &testing.reports, |context, terminal| {
                engine::run(context, &testing.backends, bitwise, terminal)
            }))
        }
        Command::Record { testing, force, checks } => {
            let options = checks.apply(testing.options());
            Ok(reported("record", options, &testing.reports, |context, terminal| {
                engine::record(context, &testing.backends, force, terminal)
            }))
        }
        Command::Fuzz(args) => Ok(args.execute()),
        Command::Replay(args) => Ok(args.execute()),
        Command::Promote(args) => Ok(args.execute()),
        Command::Check(check) => Ok(check.execute()),
        Command::Explain(args) => Ok(args.execute()),
        Command::Sweep(args) => Ok(args.execute()),
        Command::Calibrate(testing) => Ok(drift::calibrate(&testing)),
        Command::Bench(args) => Ok(args.execute()),
        Command::List { tests, json } => {
            context(tests.options()).and_then(|context| engine::list(&context)).map(|listing| {
                listing.print();
                let exit = if listing.tests.iter().any(|test| test.error.is_some()) {
                    Exit::Error
                } else {
                    Exit::Passed
                };
                exit.max(written(json.iter().map(|path| listing.write_json(path))))
            })
        }
        Command::Doctor { backends, json } => context(Options::default()).map(|context| {
            let (diagnosis, exit) = engine::doctor(&context, &backends);
            diagnosis.print();
            exit.max(written(json.iter().map(|path| diagnosis.write_json(path))))
        }),
        Command::Completions { shell } => manual::completions(shell),
        Command::Man { folder } => manual::man(&folder),
        Command::Relay => launcher().and_then(|launcher| {
            let served = warpdiff_backends::relay(&launcher);
            served.map(|()| Exit::Passed).map_err(|error| problem(ProblemKind::Usage, error))
        }),
        Command::Worker => warpdiff_backends::serve()
            .map(|()| Exit::Passed)
            .map_err(|error| problem(ProblemKind::Usage, error)),
    };
    ended.unwrap_or_else(|problem| {
        report::print_error(&problem.message);
        Exit::Error
    })
}

fn problem(kind: ProblemKind, message: impl ToString) -> Problem {
    Problem { kind, backend: None, message: message.to_string() }
}

fn context(options: Options) -> Result<Context, Problem> {
    Context::new(options, launcher()?)
}

fn launcher() -> Result<Launcher, Problem> {
    let launcher = || {
        let interrupted = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            signal_hook::flag::register(signal, interrupted.clone())?;
        }
        Launcher::new(std::env::current_exe()?, interrupted)
    };
    launcher()
        .map_err(|error| problem(ProblemKind::Usage, format!("can't set up the workers: {error}")))
}

/// Carries out a command that gives a report, and writes that however the command ends.
fn test(
    command: &str,
    testing: &Testing,
    work: impl FnOnce(&Context, &Terminal) -> Report,
) -> Exit {
    reported(command, testing.options(), &testing.reports, work)
}

/// The same, for a command with flags of its own.
fn reported(
    command: &str,
    options: Options,
    reports: &Reports,
    work: impl FnOnce(&Context, &Terminal) -> Report,
) -> Exit {
    let failed =
        |problem| Report { command: command.into(), problems: vec![problem], ..Report::default() };
    let context = context(options);
    // Written first, so that no green report from an earlier run outlives a SIGKILL, and so that
    // a path that can't be written costs no GPU time. A stream would get both reports.
    let unfinished = failed(problem(ProblemKind::Interrupted, "warpdiff did not finish"));
    if write(reports, &unfinished, |path| {
        !path.starts_with("/dev") && (path.is_file() || path.is_dir() || !path.exists())
    }) != Exit::Passed
    {
        return Exit::Error;
    }
    let terminal = Terminal::new(reports.verbose);
    let report = context.map_or_else(failed, |context| work(&context, &terminal));
    let exit = write(reports, &report, |_| true);
    terminal.summary(&report);
    exit.max(report.exit())
}

fn write(reports: &Reports, report: &Report, wanted: impl Fn(&Path) -> bool) -> Exit {
    let files = [(Format::Json, &reports.json), (Format::Junit, &reports.junit)];
    written(files.into_iter().filter_map(|(format, path)| {
        Some(report::write(format, report, path.as_deref().filter(|path| wanted(path))?))
    }))
}

/// Tries every write, and reports those that fail.
fn written(writes: impl Iterator<Item = Result<(), WriteError>>) -> Exit {
    writes.filter_map(Result::err).fold(Exit::Passed, |_, error| {
        report::print_error(&error);
        Exit::Error
    })
}
