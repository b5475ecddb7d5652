//! `run`: compare backends with the goldens.

use crate::comparator::{self, Comparator, CompiledTest, Expected};
use crate::fragility::Approximate;
use crate::saved::{self, SavedOutputs};
use crate::verdict::{CaseResult, Verdict};
use crate::{Context, coverage, schedule, select, shrink};
use indexmap::IndexMap;
use std::sync::OnceLock;
use warpdiff_hal::{Fault, Kind};
use warpdiff_numerics::Tensor;
use warpdiff_results::{Progress, Report};
use warpdiff_suite::golden::{Case, GoldenError, Index, Provenance};
use warpdiff_suite::{Recipe, Test, describe_params};
use warpdiff_worker::{Backend, BackendName, CaseRequest, Outcome, Platform, Stopped};

/// Runs each golden's cases on each backend. With `bitwise`, the tolerances are set aside.
pub fn run(
    context: &Context,
    backends: &[BackendName],
    bitwise: bool,
    progress: &dyn Progress,
) -> Report {
    let stand_ins =
        Platform::stand_ins().map(|platform| StandIn { platform, opened: OnceLock::new() });
    let work = |test: &Test, backend: &Backend, verdict: &mut Verdict| {
        if bitwise {
            verdict.result.rerun.iter_mut().for_each(|line| *line += " --bitwise");
        }
        GoldenRun { comparator: Comparator::new(context, test, bitwise), backend }
            .test(verdict, &stand_ins)
    };
    let mut report =
        schedule::each_test_then(context, "run", backends, progress, &work, |report, ran| {
            coverage::measure(context, report, ran, &|test| {
                let cases =
                    context.store.index(&test.name).into_iter().flat_map(|index| index.cases);
                Box::new(cases.map(|case| case.recipe))
            });
        });
    report.warnings.extend(orphans(context));
    report
}

/// What gives the expected values of the cases that shrinking tries, which no golden has.
struct StandIn {
    platform: Platform,
    /// It is opened when a failure first needs it.
    opened: OnceLock<Option<Backend>>,
}

/// One test on one backend, against its golden.
pub struct GoldenRun<'a> {
    pub comparator: Comparator<'a>,
    pub backend: &'a Backend,
}

impl GoldenRun<'_> {
    fn test(&self, verdict: &mut Verdict, stand_ins: &[StandIn]) -> Result<(), Stopped> {
        let index = self.index()?;
        verdict.result.reference = Some(describe(&index.recorded));
        verdict.result.warnings.extend(self.outgrown(&index));
        verdict.result.warnings.extend(self.oversized(&index));
        let compiled = CompiledTest::new(self.backend, self.comparator.test)?;
        self.cases(&compiled, &index, verdict)?;
        if let Some((recipe, kind)) =
            verdict.unexpected_failure(self.comparator.test.expectation(self.backend.target()))
            && let Some(case) = index.cases.iter().find(|case| case.recipe == recipe)
        {
            let recorded = case.recorded.as_ref().unwrap_or(&index.recorded);
            self.follow_up(&compiled, (case, recorded), kind, verdict, stand_ins);
        }
        verdict.require_proof(&self.comparator.vacuity)?;
        if !verdict.failed() {
            let golden = |recipe: &Recipe| {
                let case = index.cases.iter().find(|case| case.recipe == *recipe);
                Ok(case.and_then(|case| self.recorded(case)))
            };
            let fragile =
                Approximate::of(&compiled, verdict).as_subject(&self.comparator, golden)?;
            verdict.result.warnings.extend(fragile);
        }
        Ok(())
    }

    /// What the golden holds of a case, if it can be read.
    fn recorded(&self, case: &Case) -> Option<Expected> {
        let Comparator { context, test, .. } = self.comparator;
        let outputs = context.store.outputs(&test.name, case).ok()?;
        Some(Expected { inputs: case.inputs.clone(), outputs, samples: case.samples() })
    }

    /// The golden's index, unless it is missing, damaged or stale.
    pub fn index(&self) -> Result<Index, Fault> {
        let Comparator { context, test, .. } = self.comparator;
        let index = context.store.index(&test.name).map_err(|e| self.golden_fault(&e, None))?;
        index.check_against(test).map_err(|e| self.golden_fault(&e, Some(&index.recorded)))?;
        Ok(index)
    }

    /// A warning, if the spec now gives cases that the golden has nothing like.
    fn outgrown(&self, index: &Index) -> Option<String> {
        let lacks = index.lacks(self.comparator.test);
        (!lacks.is_empty()).then(|| {
            format!(
                "the spec has outgrown its golden, which has no case {}\nhelp: record it again: {}",
                lacks.join(", and none "),
                self.record_line(Some(&index.recorded), &["--force"])
            )
        })
    }

    /// A warning, if the golden holds more of a case than the spec now asks for.
    fn oversized(&self, index: &Index) -> Option<String> {
        let case = index.oversized(self.comparator.test)?;
        Some(format!(
            "the golden holds more of the case {} than the sample that the spec asks for\n\
             help: to make it smaller, record it again: {}",
            describe_params(&case.recipe.params),
            self.record_line(Some(&index.recorded), &["--force"])
        ))
    }

    /// Adds each of the golden's cases to the verdict.
    pub fn cases(
        &self,
        compiled: &CompiledTest,
        index: &Index,
        verdict: &mut Verdict,
    ) -> Result<(), Stopped> {
        verdict.built(&compiled.prepared);
        let requests: Vec<_> = index.cases.iter().map(|case| self.request(case)).collect();
        compiled.prepared.run(&requests, |at, outcome| {
            match self.judge(self.backend, &index.cases[at], outcome) {
                Ok(case_result) => verdict.add(case_result),
                Err(error) => verdict.stopped(self.golden_fault(&error, Some(&index.recorded))),
            }
        })
    }

    fn request(&self, case: &Case) -> CaseRequest {
        // Another flavour of FP8 reads the same bytes as other values, which a sample can't give.
        let known = case.outputs.iter();
        let known = known.filter(|(_, output)| output.sample.is_none() || !output.dtype.is_fp8());
        let known = known.map(|(name, output)| (name.clone(), output.whole_digest()));
        CaseRequest { known: known.collect(), ..self.comparator.context.request(&case.recipe) }
    }

    fn judge(
        &self,
        on: &Backend,
        case: &Case,
        outcome: Outcome,
    ) -> Result<CaseResult, GoldenError> {
        let golden = self.expected(case, &outcome)?;
        Ok(self.comparator.judge_sampled(on, &case.recipe, outcome, (&golden, &case.samples())))
    }

    /// The golden's outputs, if they belong to this outcome's inputs. The file is read even when
    /// the digests agree, so that its damage shows on every runner.
    pub fn expected(
        &self,
        case: &Case,
        outcome: &Outcome,
    ) -> Result<IndexMap<String, Tensor>, GoldenError> {
        let golden = self.comparator.context.store.outputs(&self.comparator.test.name, case)?;
        outcome.inputs.iter().try_for_each(|inputs| case.check_inputs(inputs))?;
        if let Some(name) = outcome.outputs.keys().find(|name| !golden.contains_key(*name)) {
            return Err(GoldenError::Stale(format!("it has no output `{name}`")));
        }
        Ok(golden)
    }

    /// Shrinks a failure and saves it, with the best source of expected values that there is.
    fn follow_up(
        &self,
        compiled: &CompiledTest,
        (case, recorded): (&Case, &Provenance),
        kind: Kind,
        verdict: &mut Verdict,
        stand_ins: &[StandIn],
    ) {
        let comparator @ Comparator { context, .. } = &self.comparator;
        let may_shrink = !context.options.shrink_time.is_zero()
            && kind != Kind::Timeout
            && case.recipe.given.is_none();
        let mut refusals = Vec::new();
        let is_usable =
            |other: &&StandIn| may_shrink && other.platform.to_string() != self.backend.name();
        let stand_in = stand_ins.iter().filter(is_usable).find_map(|other| {
            let refuse = |why| refusals.push(format!("{}, which {why}", other.platform));
            self.stand_in(other, case).map_err(refuse).ok()
        });
        if stand_in.is_none() && !refusals.is_empty() && kind == Kind::Mismatch {
            verdict.result.repro.shrinking =
                Some(format!("not tried: it takes {}", refusals.join(", or ")));
        }
        let found = case.recipe.clone();
        let least = shrink::shrink(comparator, compiled, stand_in.as_ref(), verdict, found, kind);

        let (reference, expected) = match stand_in {
            _ if least == case.recipe => {
                verdict.result.reference = Some(describe(recorded));
                let golden = self.recorded(case);
                let saved = golden.and_then(|golden| SavedOutputs::new(recorded.clone(), golden));
                // Where the outputs are too large to save, a backend that is known to give them
                // will do. The recording one is not: it would run the saved source, which may be
                // the very thing that is wrong.
                let reference = match stand_in {
                    _ if saved.is_some() => "golden".into(),
                    Some(other) => other.backend.name(),
                    None if kind == Kind::Mismatch || recorded.is_files() => "golden".into(),
                    None => recorded.backend.clone(),
                };
                (reference, saved)
            }
            Some(other) => {
                let source = comparator::describe(other.backend, comparator.test);
                let part = if case.is_sampled() { "'s sample" } else { "" };
                verdict.result.reference =
                    Some(format!("{source}, which agreed with the golden{part}"));
                (other.backend.name(), SavedOutputs::from_run(comparator, &other, &least))
            }
            None => (self.backend.name(), None),
        };
        saved::save(comparator, &mut verdict.result, (least, kind), &reference, expected);
    }

    /// The test on a stand-in, once that has passed this case. The error is worded to follow its name.
    fn stand_in<'c>(
        &self,
        StandIn { platform, opened }: &'c StandIn,
        case: &Case,
    ) -> Result<CompiledTest<'c>, &'static str> {
        let open = || Backend::open(&self.comparator.context.launcher, platform, None).ok();
        let backend = opened.get_or_init(open).as_ref().ok_or("is not available")?;
        let compiled = CompiledTest::new(backend, self.comparator.test)
            .map_err(|_| "can't build this test")?;
        let mut request = self.request(case);
        request.sanitize &= !shrink::is_large(self.comparator.test, backend, &case.recipe);
        let outcome = compiled.outcome(request).ok();
        let judged = outcome.and_then(|outcome| self.judge(backend, case, outcome).ok());
        let agrees = judged.is_some_and(|judged| judged.kind().is_none());
        if agrees { Ok(compiled) } else { Err("fails this case too") }
    }

    /// The command that records the golden as it was `recorded`, or else on a GPU.
    fn record_line(&self, recorded: Option<&Provenance>, flags: &[&str]) -> String {
        let Comparator { context, test, .. } = self.comparator;
        let backend = recorded.map_or("gpu", |recorded| &recorded.backend);
        let is_files = recorded.is_some_and(Provenance::is_files);
        let source = if is_files { ["--from", "FILE"] } else { ["--backend", backend] };
        context.command_line("record", &test.name, &[&source, flags].concat())
    }

    /// The error, with the way to mend it.
    pub fn golden_fault(&self, error: &GoldenError, recorded: Option<&Provenance>) -> Fault {
        let record = |flags: &[&str]| self.record_line(recorded, flags);
        let help = match error {
            GoldenError::Missing(_) => format!(
                "record it, on a GPU that you trust or else with --backend sim:sm_90 or cpu: {}",
                record(&[])
            ),
            GoldenError::Stale(_) => {
                format!("if the spec's change is meant, record it again: {}", record(&["--force"]))
            }
            GoldenError::Damaged { .. } => format!(
                "restore it from version control, or record it again: {}",
                record(&["--force"])
            ),
            GoldenError::NewerFormat { .. } => "upgrade warpdiff".into(),
            GoldenError::Io { .. } => "check the file's permissions".into(),
        };
        Fault::new(Kind::Golden, error.to_string()).help(help)
    }
}

/// Where a golden came from, in words.
pub fn describe(recorded: &Provenance) -> String {
    if recorded.is_files() {
        return "recorded from files".into();
    }
    if recorded.is_oracle() {
        return recorded.device.clone();
    }
    let emulated = if recorded.emulated {
        format!(" ({}, emulated)", recorded.backend)
    } else {
        String::new()
    };
    format!("recorded on {}{emulated}, {}", recorded.device, recorded.compiler)
}

/// A warning that names the goldens that no spec owns.
fn orphans(context: &Context) -> Option<String> {
    let (project, paths) = (&context.project, &context.options.selection.paths);
    // With a spec from outside the project, the other goldens may belong to specs that we can't
    // see.
    let kernels = project.kernels.canonicalize();
    let inside = |path: &std::path::Path| {
        path.canonicalize()
            .is_ok_and(|path| kernels.as_ref().is_ok_and(|kernels| path.starts_with(kernels)))
    };
    if !paths.iter().all(|path| path.is_dir() || inside(path)) {
        return None;
    }
    let mut owners = project.discover(paths).ok()?;
    if !paths.is_empty() {
        owners.extend(project.discover(&[]).unwrap_or_default());
    }
    let mut orphans = context.store.tests();
    orphans.retain(|golden| !owners.iter().any(|entry| select::owns(entry, golden)));
    (!orphans.is_empty()).then(|| {
        format!("no spec owns these goldens in {}, so nothing tests them: {}\nhelp: delete them, or rename them after their specs", context.store.root.display(), orphans.join(", "))
    })
}
