//! A pytest session as a report, which merges with any other into the matrix.

use serde::Deserialize;
use std::collections::BTreeSet;
use warpdiff_results::{Exit, Invocation, Problem, ProblemKind, Report, Status, TestResult};

const COMMAND: &str = "pytest";

/// All that the plug-in gathered.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PytestSession {
    tests: Vec<PytestTest>,
    /// What `run` gave for each spec that was collected.
    specs: Vec<Report>,
    /// Why pytest stopped early or could not collect, if so.
    incomplete: Option<String>,
    label: Option<String>,
    seconds: f64,
}

/// One of the project's Python tests, on one backend.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PytestTest {
    /// With the test's name and backend, and pytest's own verdict, message, place and time.
    ended: TestResult,
    launches: Vec<TestResult>,
}

impl PytestTest {
    /// `None` for a test that passed with no launch, since that says nothing of the backend.
    fn result(self) -> Option<TestResult> {
        let Self { ended, launches } = self;
        if launches.is_empty() {
            return (ended.status != Status::Pass).then_some(ended);
        }
        let last_red = launches.iter().rfind(|launch| launch.is_red());
        let all = |each: fn(&TestResult) -> &Vec<String>| {
            Vec::from_iter(BTreeSet::from_iter(launches.iter().flat_map(each).cloned()))
        };
        let mut warnings = all(|launch| &launch.warnings);
        let shown = match last_red {
            Some(red) if ended.status != Status::Pass => red.clone(),
            _ => {
                warnings.extend(last_red.map(|red| {
                    format!("a launch of `{}` failed, and the test caught that", red.test)
                }));
                let TestResult { emulated, arch, device, compiler, .. } = launches[0].clone();
                TestResult { emulated, arch, device, compiler, ..ended.clone() }
            }
        };
        let status = if ended.is_red() { shown.status } else { ended.status };
        let green = launches.iter().filter(|launch| !launch.is_red());
        Some(TestResult {
            test: ended.test,
            backend: ended.backend,
            status,
            cases: launches.len() as u64,
            max_ulp: green.map(|launch| launch.max_ulp).fold(shown.max_ulp, f64::max),
            approximations: all(|launch| &launch.approximations),
            rerun: ended.rerun,
            seconds: ended.seconds,
            warnings,
            ..shown
        })
    }
}

impl PytestSession {
    /// It is not green unless some kernel ran.
    pub fn report(self) -> Report {
        let Self { tests, specs, incomplete, label, seconds } = self;
        let mut report = Report { command: COMMAND.into(), seconds, ..Report::default() };
        report.results.extend(tests.into_iter().filter_map(PytestTest::result));
        let backends = BTreeSet::from_iter(report.results.iter().map(|result| &result.backend));
        report.runs.extend(backends.into_iter().map(|backend| Invocation {
            command: COMMAND.into(),
            backend: backend.clone(),
            ..Invocation::default()
        }));
        for spec in specs {
            let command = Some(spec.command);
            let results = spec.results.into_iter();
            report.results.extend(results.map(|it| TestResult { command: command.clone(), ..it }));
            // One spec may well be skipped. What counts is whether any test ran.
            let problems = spec.problems.into_iter();
            report.problems.extend(problems.filter(|it| it.kind != ProblemKind::NothingCompared));
            report.warnings.extend(spec.warnings);
            report.checkouts.extend(spec.checkouts);
            report.commit = spec.commit.or(report.commit);
            for run in spec.runs {
                if !report.runs.contains(&run) {
                    report.runs.push(run);
                }
            }
        }
        report.results.iter_mut().for_each(|result| result.label.clone_from(&label));
        report.runs.iter_mut().for_each(|run| run.label.clone_from(&label));
        report.problems.extend(incomplete.map(|why| Problem::new(ProblemKind::Interrupted, why)));
        let has_run = |result: &TestResult| result.cases > 0 && result.status != Status::Skip;
        if report.exit() == Exit::Passed && !report.results.iter().any(has_run) {
            let why = "no test launched a kernel, so nothing was tested on the backend";
            report.problems.push(Problem::new(ProblemKind::NothingCompared, why));
        }
        report
    }
}
