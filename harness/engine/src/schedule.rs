//! Running every test on every backend, and gathering the report.

use crate::verdict::{Verdict, prevents_running, ran_nothing};
use crate::{Context, resolve};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;
use warpdiff_results::{Exit, Problem, ProblemKind, Progress, Report, Status, TestResult};
use warpdiff_suite::{Entry, Test};
use warpdiff_worker::{Backend, BackendName, Stopped};

/// What a command does with one test on one backend.
pub type Work<'a> = dyn Fn(&Test, &Backend, &mut Verdict) -> Result<(), Stopped> + Sync + 'a;

/// Gives `work` each selected test on each backend.
pub fn each_test(
    context: &Context,
    command: &str,
    names: &[BackendName],
    progress: &dyn Progress,
    work: &Work,
) -> Report {
    each_test_then(context, command, names, progress, work, |_, _| {})
}

/// The same, and then gives `finish` the report, the tests and the backends, which are still open.
pub fn each_test_then(
    context: &Context,
    command: &str,
    names: &[BackendName],
    progress: &dyn Progress,
    work: &Work,
    finish: impl FnOnce(&mut Report, (&[Entry], &[Backend])),
) -> Report {
    let start = Instant::now();
    let entries = match context.entries() {
        Ok(entries) => entries,
        Err(problem) => return Report::stopped_by(command, problem),
    };
    let (backends, problems) = resolve::backends(&context.launcher_for(&entries), names);
    let mut report = each_on(context, command, &entries, (&backends, problems), progress, work);
    finish(&mut report, (&entries, &backends));
    Report { seconds: start.elapsed().as_secs_f64(), ..report }
}

/// Gives `work` each of these tests on each of the backends that were opened.
pub fn each_on(
    context: &Context,
    command: &str,
    entries: &[Entry],
    (backends, problems): (impl AsRef<[Backend]>, Vec<Problem>),
    progress: &dyn Progress,
    work: &Work,
) -> Report {
    let (start, backends) = (Instant::now(), backends.as_ref());
    let mut report = Report { command: command.to_owned(), problems, ..Report::default() };
    let tasks: Vec<_> = entries
        .iter()
        .flat_map(|entry| backends.iter().map(move |backend| (entry, backend)))
        .collect();
    progress.begin(tasks.len());
    let results = in_parallel(context, &tasks, |&(entry, backend)| {
        progress.started(&entry.name, &backend.name());
        one_test(context, command, entry, backend, work).inspect(|result| progress.finished(result))
    });
    report.results = results.into_iter().flatten().collect();
    conclude(context, &mut report, tasks.len(), backends);
    report.seconds = start.elapsed().as_secs_f64();
    report
}

/// Keeps a report from being green if it lacks some of the `planned` results, or if no kernel ran
/// on `backends`. Those leave out a reference, whose own results compare nothing.
pub fn conclude(context: &Context, report: &mut Report, planned: usize, backends: &[Backend]) {
    report.warnings.extend(context.launcher.warnings());
    report.warnings.extend(backends.iter().filter_map(Backend::warning));
    report.runs = crate::shards::runs(context, &report.command, backends);
    crate::locate::failures(context, &mut report.results, backends);
    let problem = |kind, message| Problem { kind, backend: None, message };
    let names = Vec::from_iter(backends.iter().map(Backend::name));
    let compared = || report.results.iter().filter(|result| names.contains(&result.backend));
    if context.launcher.interrupted() {
        let message = format!("interrupted, with {} of {planned} results in", report.results.len());
        report.problems.push(problem(ProblemKind::Interrupted, message));
    } else if report.exit() == Exit::Passed && planned > 0 && compared().all(ran_nothing) {
        // A shard may get only declared skips by chance. That passes, as an empty shard does,
        // provided that another shard has something to run.
        if context.options.selection.shard.is_none() || !anything_runs(context, report, backends) {
            let why = match report.results.iter().any(is_expected_failure) {
                true => "every test was skipped, or failed as expected before it could be compared",
                false => "every test was skipped",
            };
            let message = format!("{why}, so nothing was compared");
            report.problems.push(problem(ProblemKind::NothingCompared, message));
        }
    }
}

/// Moves the reference's result from first to last. If the test ran on no other backend, the
/// reference's pass becomes a skip too, since nothing was compared with it.
pub fn reference_last(results: &mut [TestResult]) {
    let Some((reference, others)) = results.split_first_mut() else { return };
    let is_idle = !others.is_empty() && others.iter().all(ran_nothing);
    if is_idle && reference.status == Status::Pass {
        reference.status = Status::Skip;
        reference.message = Some("nothing was compared with it".into());
    }
    results.rotate_left(1);
}

/// The warning for a backend that has no other to be compared with.
pub fn own_reference(name: &str) -> String {
    format!("{name} is its own reference, so only its faults can be found, and no mismatch")
}

fn is_expected_failure(result: &TestResult) -> bool {
    result.status == Status::ExpectedFailure
}

/// Whether another shard has a test that should run, while the specs say of all this shard's that
/// they won't. In `report`, which is this shard's, none did.
fn anything_runs(context: &Context, report: &Report, backends: &[Backend]) -> bool {
    let runs = |entry: &Entry| {
        let runs_on = |test: &Test, backend: &Backend| {
            let expect = test.expectation(backend.target());
            expect.is_none_or(|expect| !expect.skip && !expect.kind.is_some_and(prevents_running))
        };
        let mut results = report.results.iter().filter(|result| result.test == entry.name);
        !results.any(is_expected_failure)
            && (entry.test.iter()).any(|test| backends.iter().any(|backend| runs_on(test, backend)))
    };
    let whole = crate::TestSet { shard: None, ..context.options.selection.clone() };
    let any_runs = |entries: Result<Vec<Entry>, Problem>| {
        entries.is_ok_and(|entries| entries.iter().any(runs))
    };
    !any_runs(context.entries()) && any_runs(whole.select(&context.project))
}

/// The result, unless the user interrupted it.
pub fn one_test(
    context: &Context,
    command: &str,
    entry: &Entry,
    backend: &Backend,
    work: &Work,
) -> Option<TestResult> {
    let mut verdict = Verdict::new(&entry.name, entry.test.as_ref().ok(), backend);
    verdict.result.label = context.options.label.clone();
    verdict.result.rerun =
        Some(context.command_line(command, &entry.name, &["--backend", &backend.name()]));
    verdict.check_spec(entry, backend.target());
    let expectation = entry.test.as_ref().ok().and_then(|test| test.expectation(backend.target()));
    let ended = match &entry.test {
        Ok(_) if expectation.is_some_and(|expect| expect.skip) => Ok(()),
        Ok(test) => work(test, backend, &mut verdict),
        Err(error) => Err(error.clone().into()),
    };
    match ended {
        Ok(()) => {}
        Err(Stopped::Fault(fault)) => verdict.stopped(fault),
        Err(Stopped::Interrupted) => return None,
    }
    Some(verdict.finish(expectation, context.options.allow_skips))
}

/// Maps `items` in order, until the user interrupts. The threads mostly wait on workers, so they
/// are not rayon's, whose own are left free for comparing.
pub fn in_parallel<T: Sync, R: Send>(
    context: &Context,
    items: &[T],
    each: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let threads = context.jobs();
    let next = AtomicUsize::new(0);
    let take_turns = || {
        let turns = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        turns
            .take_while(|&at| at < items.len() && !context.launcher.interrupted())
            .map(|at| (at, each(&items[at])))
            .collect::<Vec<_>>()
    };
    let mut results = std::thread::scope(|scope| {
        let others: Vec<_> = (1..threads.min(items.len()))
            .filter_map(|_| std::thread::Builder::new().spawn_scoped(scope, take_turns).ok())
            .collect();
        let mut results = take_turns();
        for other in others {
            results.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|&(at, _)| at);
    results.into_iter().map(|(_, result)| result).collect()
}
