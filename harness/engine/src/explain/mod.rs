//! `explain`: why the bits differ, by experiment.
//!
//! [`one_test`] compares and reruns. What is left goes to [`live`], which rebuilds both sides, or to
//! [`recorded`], which has one side and a golden, or to [`inaccurate`] if that is the oracle.
//! [`lines`] follows the values in simulators, to the line where each cause arises.

mod baseline;
mod cause;
mod changes;
mod functions;
mod harmless;
mod inaccurate;
mod lanes;
mod launches;
mod lines;
mod live;
mod one_test;
mod oracle;
mod order;
mod recorded;
mod width;

pub use harmless::harmful_causes;

use crate::comparator::Comparator;
use crate::context::path_argument;
use crate::saved::{CaseReference, load_case};
use crate::verdict::Verdict;
use crate::{Context, replay, resolve, schedule};
use one_test::{Reference, explain_test};
use std::path::Path;
use warpdiff_results::{Problem, Progress, Report, shell_line};
use warpdiff_suite::{Entry, Test};
use warpdiff_worker::{Backend, BackendName};

/// Explains the selected specs, or one saved case. The reference is by default the golden, or
/// the case's own.
pub fn explain(
    context: &Context,
    reference: Option<&CaseReference>,
    backends: &[BackendName],
    progress: &dyn Progress,
) -> Report {
    let is_case = |path: &Path| {
        path.extension().is_some_and(|extension| extension == "json") && !path.is_dir()
    };
    let report = match &context.options.selection.paths[..] {
        [path] if is_case(path) => explain_case(context, path, reference, backends, progress),
        paths if paths.iter().any(|path| is_case(path)) => {
            Err(Problem::usage("a saved case is explained on its own, without other paths"))
        }
        _ => {
            explain_specs(context, reference.unwrap_or(&CaseReference::Golden), backends, progress)
        }
    };
    report.unwrap_or_else(|problem| Report::stopped_by("explain", problem))
}

fn explain_specs(
    context: &Context,
    reference: &CaseReference,
    names: &[BackendName],
    progress: &dyn Progress,
) -> Result<Report, Problem> {
    let entries = context.entries()?;
    let launcher = context.launcher_for(&entries);
    let live = match reference {
        CaseReference::Golden => None,
        CaseReference::Backend(name) => resolve::reference(&launcher, name)?,
    };
    let (mut backends, problems) = resolve::backends(&launcher, names);
    // Asked for by name, a backend against itself shows whether it is deterministic.
    backends
        .retain(|backend| !names.is_empty() || live.as_ref().is_none_or(|live| !backend.is(live)));
    let work = |test: &Test, backend: &Backend, verdict: &mut Verdict| {
        let flags = ["--reference", &reference.to_string(), "--backend", &backend.name()];
        verdict.result.rerun = Some(context.command_line("explain", &test.name, &flags));
        let reference = live.as_ref().map_or(Reference::Golden, Reference::Live);
        explain_test(Comparator::new(context, test, false), (reference, backend), None, verdict)
    };
    Ok(schedule::each_on(context, "explain", &entries, (backends, problems), progress, &work))
}

fn explain_case(
    context: &Context,
    path: &Path,
    asked: Option<&CaseReference>,
    names: &[BackendName],
    progress: &dyn Progress,
) -> Result<Report, Problem> {
    let mut case = load_case(path)?;
    case.recall_outputs(context);
    let mut opening = Report::default();
    let live = replay::open_reference(context, asked, &case, &mut opening)?;
    opening.problems.into_iter().try_for_each(Err)?;
    let reference = match (&live, &case.expected) {
        (Some(live), _) => Reference::Live(live),
        (None, Some((recorded, expected))) => Reference::Saved(recorded, expected),
        (None, None) => return Err(Problem::usage("there is nothing to compare this case with")),
    };
    let (name, path_of_spec) = (case.test.name.clone(), case.test.path.clone());
    let entry = Entry { name, path: path_of_spec, test: Ok(case.test.clone()) };
    let work = |test: &Test, backend: &Backend, verdict: &mut Verdict| {
        let words = ["warpdiff", "explain", &path_argument(path), "--backend", &backend.name()];
        let asked =
            asked.into_iter().flat_map(|reference| ["--reference".into(), reference.to_string()]);
        let words = words.map(String::from).into_iter().chain(asked).chain(context.golden_flag());
        let words = words.chain(context.build_flags());
        verdict.result.rerun = Some(shell_line(words));
        let comparator = Comparator::new(context, test, case.bitwise);
        explain_test(comparator, (reference, backend), Some(&case.recipe), verdict)
    };
    let names = if names.is_empty() { std::slice::from_ref(&case.backend) } else { names };
    let (entries, opened) = (
        context.with_defines(vec![entry]),
        resolve::backends(&context.launcher_of(&case.test), names),
    );
    let mut report = schedule::each_on(context, "explain", &entries, opened, progress, &work);
    report.results.iter_mut().for_each(|result| case.restore_paths(result));
    Ok(report)
}
