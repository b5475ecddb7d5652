//! `report`: merge the JSON reports of several runners, and see that none is missing and that all
//! tested the same thing.

mod columns;
mod coverage;
mod expected;
mod inputs;
mod sameness;

pub use inputs::is_input;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use warpdiff_results::{Exit, Problem, ProblemKind, RelativeTime, Report, Status, TestResult};

/// What to merge.
#[derive(Clone, Debug, Default)]
pub struct Merge {
    /// JSON reports, and folders with some.
    pub paths: Vec<PathBuf>,
    /// Backends and labels that must have compared something.
    pub expected: Vec<String>,
    /// Whether each of those, or every column if there are none, must have every test.
    pub complete: bool,
    /// Whether it is only a warning if the runners did not test the same thing.
    pub allow_mixed: bool,
    /// Where the merged JSON goes. An earlier one there is not merged again.
    pub json: Option<PathBuf>,
    /// Every file that is to be written.
    pub outputs: Vec<PathBuf>,
}

/// What a merge gives.
#[derive(Clone, Debug)]
pub struct Merged {
    /// Every result and problem of the others, in the order of the tests' names.
    pub report: Report,
    /// The outputs that are inputs too, and must be left as they are. Each has its problem.
    pub kept: Vec<PathBuf>,
}

/// What one check of a merged report has to say.
#[derive(Default)]
struct Findings {
    problems: Vec<Problem>,
    warnings: Vec<String>,
}

/// Reads the reports, and checks them against each other.
pub fn merge(plan: &Merge) -> Merged {
    let inputs::Inputs { reports, problems, kept } =
        inputs::read_all(&plan.paths, plan.json.as_deref(), &plan.outputs);
    let mut merged = Report { command: "report".into(), problems, ..Report::default() };
    let mut suspects = reports.iter().filter_map(|(_, report)| report.first_suspect.as_ref());
    // Nothing says which of several reports' suspects came first.
    merged.first_suspect = match suspects.clone().flatten().next() {
        Some(_) => only(suspects.flatten()).map(Some),
        None => suspects.next().cloned(),
    };
    for (path, report) in reports {
        add(&mut merged, &path, report);
    }
    let key =
        |result: &TestResult| (result.test.clone(), result.command.clone(), result.backend.clone());
    merged.results.sort_by_cached_key(|result| (key(result), result.label.clone()));

    let columns = columns::of(&merged);
    for findings in
        [coverage::check(&merged, &columns, plan), sameness::check(&merged, &columns, plan)]
    {
        merged.problems.extend(findings.problems);
        merged.warnings.extend(findings.warnings);
    }
    if merged.exit() == Exit::Passed && merged.results.iter().all(is_idle) {
        let message = "the reports hold no result but skips and tests that could not run, so nothing was compared";
        merged.problems.push(Problem::new(ProblemKind::NothingCompared, message));
    }

    let mut seen = HashSet::new();
    merged.warnings.retain(|warning| seen.insert(warning.clone()));
    relate_times(&mut merged.results);
    merged.commit = only(merged.checkouts.iter().filter_map(|checkout| checkout.commit.as_ref()));
    // It is shown beside the backend's name, where it only helps to tell columns apart.
    merged.merged_command =
        only(merged.results.iter().filter_map(|result| result.command.as_ref()));
    if merged.merged_command.is_some() {
        merged.results.iter_mut().for_each(|result| result.command = None);
    }
    Merged { report: merged, kept }
}

fn add(merged: &mut Report, path: &Path, mut report: Report) {
    let command = own_command(&report);
    for result in &mut report.results {
        result.command.get_or_insert_with(|| command.clone());
    }
    for checkout in &mut report.checkouts {
        checkout.report.get_or_insert_with(|| path.display().to_string());
    }
    for problem in report.problems {
        let message = format!("{}: {}", path.display(), problem.message);
        merged.problems.push(Problem { message, ..problem });
    }
    merged.warnings.extend(report.warnings);
    if let Some(coverage) = report.coverage {
        merged.warnings.extend(merged.coverage.get_or_insert_default().add(coverage));
    }
    merged.results.extend(report.results);
    merged.runs.extend(report.runs);
    merged.checkouts.extend(report.checkouts);
    merged.seconds = merged.seconds.max(report.seconds);
}

/// What gave a report's results, though it was merged before. The first release did not note that.
fn own_command(report: &Report) -> String {
    let inferred = || match report.results.first()? {
        result if result.diff.elements.is_some() => Some("diff".to_owned()),
        result if result.backend == result.arch && report.runs.is_empty() => {
            Some("check".to_owned())
        }
        result => {
            let runs = report.runs.iter().filter(|run| run.label == result.label);
            only(runs.map(|run| &run.command))
        }
    };
    let merged =
        (report.command == "report").then(|| report.merged_command.clone().or_else(inferred));
    merged.flatten().unwrap_or_else(|| report.command.clone())
}

/// `check` runs nothing, so an expected compile error is as good a result as any there.
fn is_idle(result: &TestResult) -> bool {
    match result.command.as_deref() {
        Some("check") => result.status == Status::Skip,
        _ => {
            result.status == Status::Skip
                || result.status == Status::ExpectedFailure && result.cases == 0
        }
    }
}

/// The one text that they all are.
fn only<'a>(texts: impl Iterator<Item = &'a String>) -> Option<String> {
    let texts = BTreeSet::from_iter(texts);
    texts.first().filter(|_| texts.len() == 1).map(|&text| text.clone())
}

/// Relates each time to the first that was taken of the same test and case.
fn relate_times(results: &mut [TestResult]) {
    let mut firsts = HashMap::new();
    for result in results {
        result.bench.relative_time = None;
        let Some(timing) = result.bench.timing.as_ref().filter(|timing| timing.median > 0.0) else {
            continue;
        };
        let runner = columns::runner(&result.backend, result.label.as_deref());
        let case = (result.test.clone(), serde_json::json!(result.params).to_string());
        let (against, median) = firsts.entry(case).or_insert((runner.clone(), timing.median));
        let ratio = timing.median / *median;
        if *against != runner && ratio.is_finite() {
            result.bench.relative_time = Some(RelativeTime { against: against.clone(), ratio });
        }
    }
}
