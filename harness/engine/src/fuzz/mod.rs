//! `fuzz`: compare backends with a reference on fresh cases.

mod budget;
mod campaign;

use crate::comparator::{self, Comparator, CompiledTest};
use crate::fragility::{self, Approximate};
use crate::saved::{self, SavedOutputs};
use crate::verdict::Verdict;
use crate::{Context, coverage, resolve, schedule, shrink};
use budget::Budget;
use campaign::{Campaign, Limits};
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};
use warpdiff_hal::Kind;
use warpdiff_results::{Problem, Progress, Report, Status, TestResult};
use warpdiff_suite::{Entry, Expect, Target, Test};
use warpdiff_worker::{Backend, BackendName, Stopped};

/// Cases for each test, where neither a count nor a time is given.
const DEFAULT_CASES: u64 = 200;

/// What `fuzz` is asked to do.
#[derive(Clone, Debug, Default)]
pub struct Fuzz {
    /// The backend or the oracle, whose outputs are expected.
    pub reference: BackendName,
    /// The backends that must match it.
    pub backends: Vec<BackendName>,
    /// The most cases for each test.
    pub cases: Option<u64>,
    /// How long all the tests together may go on drawing cases.
    pub time: Option<Duration>,
    /// Decides the cases; by default, a new one.
    pub seed: Option<u64>,
    /// Whether the tolerances are set aside.
    pub bitwise: bool,
}

/// Gives a result for each test on each backend, and then one on the reference for its own faults.
pub fn fuzz(context: &Context, plan: &Fuzz, progress: &dyn Progress) -> Report {
    let start = Instant::now();
    // Short enough to type.
    let seed = plan.seed.unwrap_or_else(|| RandomState::new().hash_one(0) >> 32);
    let mut report = Report { command: "fuzz".into(), seed: Some(seed), ..Report::default() };
    let entries = match context.entries() {
        Ok(entries) => entries,
        Err(problem) => return Report { problems: vec![problem], ..report },
    };
    let backends;
    (backends, report.problems) = open(context, plan, &entries);
    if let [only] = &backends[..] {
        report.warnings.push(schedule::own_reference(&only.name()));
    }

    let tests = if backends.is_empty() { &[] } else { &entries[..] };
    let budget = Budget::new(context.jobs(), tests.len(), plan.time);
    let fuzzer = Fuzzer { context, plan, seed, backends: &backends, budget: &budget };
    progress.begin(tests.len() * backends.len());
    let results = schedule::in_parallel(context, tests, |entry| {
        backends.iter().for_each(|backend| progress.started(&entry.name, &backend.name()));
        let results = fuzzer.entry(entry, budget.begin_test()).unwrap_or_default();
        budget.end_test();
        results.iter().for_each(|result| progress.finished(result));
        results
    });
    report.results = results.into_iter().flatten().collect();
    let compared = if backends.len() > 1 { &backends[1..] } else { &backends };
    report
        .warnings
        .extend(backends.first().filter(|_| backends.len() > 1).and_then(Backend::warning));
    schedule::conclude(context, &mut report, tests.len() * backends.len(), compared);
    coverage::measure(context, &mut report, (tests, &backends), &|test| {
        Box::new(test.fresh_cases(seed).map_while(Result::ok))
    });
    report.seconds = start.elapsed().as_secs_f64();
    report
}

/// The reference and then the other backends, or none if there is nothing to compare.
fn open(context: &Context, plan: &Fuzz, entries: &[Entry]) -> (Vec<Backend>, Vec<Problem>) {
    if let Err(problem) = resolve::require_one(&plan.reference) {
        return (Vec::new(), vec![problem]);
    }
    let launcher = context.launcher_for(entries);
    let open = |names| resolve::backends(&launcher, names);
    let ((mut opened, mut problems), (mut backends, more)) =
        rayon::join(|| open(std::slice::from_ref(&plan.reference)), || open(&plan.backends));
    if opened.is_empty() || backends.is_empty() {
        opened.clear();
    } else {
        backends.retain(|backend| !backend.is(&opened[0]));
        opened.extend(backends);
    }
    problems.extend(more);
    problems.dedup();
    (opened, problems)
}

/// Tries each backend that passed, and then the reference against it. `None` if interrupted.
fn warn_of_fragile_passes(
    comparator: &Comparator,
    builds: &[Option<CompiledTest>],
    verdicts: &mut [Verdict],
) -> Option<()> {
    let ([Some(reference), builds @ ..], [first, verdicts @ ..]) = (builds, verdicts) else {
        return Some(());
    };
    for (subject, verdict) in builds.iter().zip(verdicts) {
        let Some(subject) = subject.as_ref().filter(|_| !verdict.failed()) else { continue };
        let trials = verdict.suspects.trials(&first.suspects);
        let found = Approximate::of(subject, verdict)
            .as_subject(comparator, |case| reference.expected(case))
            .transpose()
            .or_else(|| {
                let reference = Approximate { trials, ..Approximate::of(reference, first) };
                reference.as_reference(comparator, subject).transpose()
            });
        match found {
            Some(Ok(warning)) => verdict.result.warnings.push(warning),
            Some(Err(Stopped::Fault(fault))) => verdict.stopped(fault),
            Some(Err(Stopped::Interrupted)) => return None,
            None => {}
        }
    }
    Some(())
}

struct Fuzzer<'a> {
    context: &'a Context,
    plan: &'a Fuzz,
    seed: u64,
    /// The reference first.
    backends: &'a [Backend],
    budget: &'a Budget,
}

impl Fuzzer<'_> {
    /// A test's results, unless the user interrupted it.
    fn entry(&self, entry: &Entry, deadline: Option<Instant>) -> Option<Vec<TestResult>> {
        let mut verdicts: Vec<_> =
            self.backends.iter().map(|backend| self.verdict(entry, backend)).collect();
        let mut results = match &entry.test {
            Ok(test) => self.test(test, verdicts, deadline)?,
            Err(error) => {
                verdicts.iter_mut().for_each(|verdict| verdict.stopped(error.clone().into()));
                verdicts.into_iter().map(|verdict| verdict.finish(None, false)).collect()
            }
        };
        schedule::reference_last(&mut results);
        Some(results)
    }

    fn verdict(&self, entry: &Entry, backend: &Backend) -> Verdict {
        let mut verdict = Verdict::new(&entry.name, entry.test.as_ref().ok(), backend);
        verdict.result.label = self.context.options.label.clone();
        verdict.check_spec(entry, backend.target());
        verdict
    }

    fn test(
        &self,
        test: &Test,
        mut verdicts: Vec<Verdict>,
        deadline: Option<Instant>,
    ) -> Option<Vec<TestResult>> {
        let expects: Vec<_> =
            self.backends.iter().map(|backend| test.expectation(backend.target())).collect();
        let mut builds = Vec::new();
        for ((backend, expect), verdict) in self.backends.iter().zip(&expects).zip(&mut verdicts) {
            let is_skipped = expect.is_some_and(|expect| expect.skip);
            builds.push(match (!is_skipped).then(|| CompiledTest::new(backend, test)) {
                Some(Ok(compiled)) => {
                    Some(compiled).inspect(|compiled| verdict.built(&compiled.prepared))
                }
                Some(Err(Stopped::Fault(fault))) => {
                    verdict.stopped(fault);
                    None
                }
                Some(Err(Stopped::Interrupted)) => return None,
                None => None,
            });
        }
        let doubts_reference = fragility::may_approximate(&self.backends[0]);
        let comparator = Comparator {
            surveys: false,
            doubts_reference,
            ..Comparator::new(self.context, test, self.plan.bitwise)
        };
        let default = if deadline.is_some() { u64::MAX } else { DEFAULT_CASES };
        let limits = Limits { cases: self.plan.cases.unwrap_or(default), deadline };
        Campaign::run(&comparator, &builds, &mut verdicts, self.seed, limits, self.budget)?;

        let reference_failed = verdicts[0].failed() || builds[0].is_none();
        if !reference_failed {
            warn_of_fragile_passes(&comparator, &builds, &mut verdicts)?;
        }
        let verdicts = verdicts.into_iter().enumerate();
        let results = verdicts.map(|(at, mut verdict)| {
            if let Some((reference, subject)) = builds[0].as_ref().zip(builds[at].as_ref()) {
                // The failure stands as it is if its case can't be run again.
                _ = comparator.survey(reference, subject, &mut verdict);
            }
            let expect = self.expectation(at, &expects, &verdict);
            verdict.result.rerun = Some(self.rerun(&verdict.result));
            // A case is saved to be replayed on a backend, which the oracle is not.
            let kernel = builds[at].as_ref().filter(|built| !built.backend.target().is_oracle());
            if let Some((compiled, failure)) = kernel.zip(verdict.unexpected_failure(expect)) {
                let reference = builds[0].as_ref().filter(|_| at > 0);
                let (case, kind) = failure;
                let case =
                    shrink::shrink(&comparator, compiled, reference, &mut verdict, case, kind);
                // The reference may hang on it as well.
                let reference = reference.filter(|_| kind != Kind::Timeout);
                let expected = reference
                    .and_then(|reference| SavedOutputs::from_run(&comparator, reference, &case));
                let name = self.backends[0].name();
                saved::save(&comparator, &mut verdict.result, (case, kind), &name, expected);
            }
            if at > 0 {
                verdict.result.reference = Some(comparator::describe(&self.backends[0], test));
                if reference_failed && verdict.require_elements().is_err() {
                    return self.uncompared(verdict, expect);
                }
                if !reference_failed && let Err(fault) = verdict.require_proof(&comparator.vacuity)
                {
                    verdict.stopped(fault);
                }
            }
            verdict.finish(expect, self.context.options.allow_skips)
        });
        Some(results.collect()).filter(|_| !self.context.launcher.interrupted())
    }

    /// The `[[expect]]` that applies to backend number `at`. A mismatch is always reported on the
    /// compared backend, even if the reference is the one that is wrong. So a mismatch that the
    /// spec expects of the reference excuses it. And where one `[[expect]]` covers both, they may
    /// be wrong alike, so passing is not an unexpected pass.
    fn expectation<'t>(
        &self,
        at: usize,
        expects: &[Option<&'t Expect>],
        verdict: &Verdict,
    ) -> Option<&'t Expect> {
        let is_mismatch =
            verdict.unexpected_failure(None).is_some_and(|(_, kind)| kind == Kind::Mismatch);
        let both_wrong = |expect: &&Expect| {
            expects[0].is_some_and(|other| std::ptr::eq(*expect, other)) && !verdict.failed()
        };
        let excuse = expects[0].filter(|expect| is_mismatch && !expect.skip);
        expects[at].filter(|expect| expect.skip || !both_wrong(expect)).or(excuse)
    }

    /// A backend that had no faults, and no outputs to match. The reference's result tells why.
    fn uncompared(&self, verdict: Verdict, expect: Option<&Expect>) -> TestResult {
        let mut result = verdict.finish(expect.filter(|expect| expect.skip), false);
        let reference = self.backends[0].name();
        result.status = Status::Skip;
        result.message.get_or_insert_with(|| {
            format!("nothing was compared: the reference, {reference}, gave no sound outputs")
        });
        result
    }

    fn rerun(&self, result: &TestResult) -> String {
        let (reference, seed) = (self.backends[0].name(), self.seed.to_string());
        let cases = self.plan.cases.unwrap_or(result.cases.max(DEFAULT_CASES)).to_string();
        let other = self.backends.get(1).filter(|_| result.backend == Target::ORACLE);
        let backend = other.map_or_else(|| result.backend.clone(), Backend::name);
        let mut flags = vec!["--reference", &reference, "--backend", &backend];
        flags.extend(["--seed", &seed, "--cases", &cases]);
        flags.extend(self.plan.bitwise.then_some("--bitwise"));
        self.context.command_line("fuzz", &result.test, &flags)
    }
}
