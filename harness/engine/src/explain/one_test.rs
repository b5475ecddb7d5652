//! Explaining one test on one backend, from the first comparison to the findings.

use super::baseline::{self, Case, Wanted};
use super::cause::{Arithmetic, Cause, Findings};
use super::lines::Lines;
use super::recorded::Recorded;
use super::{harmless, inaccurate, launches, live, oracle};
use crate::comparator::{self, Comparator, CompiledTest, Expected};
use crate::experiment::{Experiments, Gap, Margin, RunConfig};
use crate::run::{self, GoldenRun};
use crate::verdict::Verdict;
use warpdiff_suite::Recipe;
use warpdiff_suite::golden::Provenance;
use warpdiff_worker::{Backend, Outcome, Stopped};

/// How many times the spread of the reruns a difference must be, to count as more than noise.
const NOISE_FACTOR: f64 = 8.0;

/// What the backend is compared with.
#[derive(Clone, Copy)]
pub enum Reference<'a> {
    /// Another backend.
    Live(&'a Backend),
    /// The test's golden.
    Golden,
    /// The outputs that were saved with the case.
    Saved(&'a Provenance, &'a Expected),
}

/// The other side of the experiments.
enum Other<'a> {
    Live(RunConfig<'a>),
    Recorded(Provenance),
    Oracle,
}

/// Explains `case`, or else the test's recorded cases.
pub fn explain_test(
    comparator: Comparator,
    (reference, backend): (Reference, &Backend),
    case: Option<&Recipe>,
    verdict: &mut Verdict,
) -> Result<(), Stopped> {
    let run = GoldenRun { comparator, backend };
    let (comparator, mut findings) = (&run.comparator, Findings::default());
    let Comparator { context, test, .. } = *comparator;
    let compiled = CompiledTest::new(backend, test)?;
    let recipes = match case {
        Some(case) => vec![case.clone()],
        None => test.recorded_cases()?.into_iter().map(|(_, recipe)| recipe).collect(),
    };
    let (other, (cases, gap)) = match reference {
        Reference::Live(reference) => {
            verdict.result.reference = Some(comparator::describe(reference, test));
            let compiled_reference =
                CompiledTest::new(reference, test).map_err(|stopped| match stopped {
                    Stopped::Fault(fault) => {
                        baseline::of_reference(&reference.name(), fault).into()
                    }
                    interrupted => interrupted,
                })?;
            let wanted = |at: usize, _: &Outcome| {
                Wanted::from_run(comparator, &compiled_reference, &recipes[at])
            };
            let compared = baseline::compare_all(comparator, &compiled, &recipes, wanted, verdict)?;
            let is_oracle = reference.target().is_oracle();
            (
                if is_oracle { Other::Oracle } else { Other::Live(RunConfig::of(reference)) },
                compared,
            )
        }
        Reference::Golden => {
            let index = run.index()?;
            let recipes = Vec::from_iter(index.cases.iter().map(|case| case.recipe.clone()));
            let wanted = |at: usize, outcome: &Outcome| {
                let outputs = (run.expected(&index.cases[at], outcome))
                    .map_err(|error| run.golden_fault(&error, Some(&index.recorded)))?;
                Ok(Wanted { outputs, samples: index.cases[at].samples(), faults: vec![] })
            };
            let compared = baseline::compare_all(comparator, &compiled, &recipes, wanted, verdict)?;
            (Other::Recorded(index.recorded), compared)
        }
        Reference::Saved(recorded, Expected { outputs, samples, .. }) => {
            let wanted = |_, _: &Outcome| {
                Ok(Wanted { outputs: outputs.clone(), samples: samples.clone(), faults: vec![] })
            };
            let compared = baseline::compare_all(comparator, &compiled, &recipes, wanted, verdict)?;
            verdict.result.reference = Some(run::describe(recorded));
            (
                if recorded.is_oracle() {
                    Other::Oracle
                } else {
                    Other::Recorded(recorded.clone())
                },
                compared,
            )
        }
    };
    if let Other::Recorded(recorded) = &other {
        verdict.result.reference = Some(run::describe(recorded));
        if !recorded.is_files()
            && recorded.source != compiled.prepared.source_digest
            && !gap.is_none()
        {
            findings.note("note", "the golden was recorded from another text of the source");
        }
    }
    if cases.is_empty() {
        return Ok(());
    }

    if verdict.result.sampled.is_some_and(|sampled| sampled.is_partial()) {
        let text = "the golden has only a sample of some outputs, and the experiments see no more. \
                    A live --reference compares all";
        findings.note("note", text);
    }
    let samples = cases.iter().map(|case| case.samples.clone()).collect();
    let (recipes, wanted) =
        cases.into_iter().map(|Case { recipe, want, .. }| (recipe, want)).unzip();
    let (mut experiments, wanted): (_, Vec<_>) = (Experiments::new(context, test, recipes), wanted);
    experiments.samples = samples;
    let config = RunConfig::of(backend);
    let name = match &other {
        Other::Live(reference) => reference.name(),
        Other::Recorded(_) => "the golden".into(),
        Other::Oracle => "the oracle".into(),
    };
    experiments.note(format!("{name} against {}, as built", config.name()), Ok(gap));
    let rerun = [if let Other::Live(live) = &other { Some(live) } else { None }, Some(&config)];
    experiments.noise = noise(&experiments, rerun.into_iter().flatten(), &mut findings);

    if !experiments.noise.is_empty() {
        rerun
            .into_iter()
            .flatten()
            .for_each(|side| Lines::of_reruns(&experiments, side, &mut findings));
    }

    let got = experiments.run(&config)?;
    let left = Gap::between(&wanted, &got, &experiments.noise);
    if !experiments.noise.is_empty() {
        experiments.note("as built, beyond what the reruns moved", Ok(left));
    } else if left.is_none() && !gap.is_none() {
        // The first comparison differed and this one does not, so the outputs do change between
        // runs, though too rarely for the reruns to have shown it.
        findings.cause(Cause::Nondeterminism, "a second run did not give the first one's bits");
    }
    let is_oracle = matches!(other, Other::Oracle);
    let reference = match &other {
        Other::Live(reference) => Some(reference.name()),
        Other::Recorded(provenance) => harmless::recorder(&experiments, provenance),
        Other::Oracle => None,
    };
    match other {
        _ if left.is_none() => {}
        Other::Oracle => {
            inaccurate::explain(comparator, &experiments, (&wanted, &config), &mut findings)
        }
        Other::Live(reference) => {
            let sides = [reference, config.clone()];
            live::explain(
                &experiments,
                &sides,
                &sides.each_ref().map(|side| Arithmetic::of(&experiments, side)),
                &mut findings,
            );
            launches::first_to_diverge(&experiments, &sides, &mut findings);
        }
        Other::Recorded(provenance) => Recorded { outputs: &wanted, provenance: &provenance }
            .explain(&experiments, &config, &mut findings),
    }
    if !gap.is_none() && !is_oracle {
        oracle::nearer(
            &experiments,
            &config,
            [(&name, &wanted), (&config.name(), &got)],
            &mut findings,
        );
    }
    if gap.payloads > 0 {
        findings.note("note", "some NaNs differ in sign or payload, which no standard fixes");
    }
    // No tolerance covers a NaN or an infinity that only one side has.
    if gap.non_finite == 0 {
        let backends = (reference.as_deref(), &*config.name());
        findings.offer(&harmless::calibrate_line(context, &test.name, backends, case.is_some()));
    }
    (verdict.result.causes, verdict.result.investigation.findings) = findings.finish();
    verdict.result.investigation.experiments = experiments.into_log();
    if context.launcher.interrupted() { Err(Stopped::Interrupted) } else { Ok(()) }
}

/// Reruns each side, and gives the differences that later experiments must disregard.
pub fn noise<'a>(
    experiments: &Experiments,
    sides: impl Iterator<Item = &'a RunConfig<'a>>,
    findings: &mut Findings,
) -> Margin {
    let spreads = Vec::from_iter(sides.map(|side| (side.name(), experiments.spread(side))));
    let all = spreads.iter().fold(Margin::default(), |all, (_, spread)| all.or(spread));
    if !all.is_empty() {
        let moving =
            spreads.iter().filter(|(_, spread)| !spread.is_empty()).map(|spread| &*spread.0);
        let text = format!(
            "`{}` changes from run to run on {}",
            Vec::from_iter(all.buffers()).join("`, `"),
            Vec::from_iter(moving).join(" and ")
        );
        findings.cause(Cause::Nondeterminism, text);
    }
    all.times(NOISE_FACTOR)
}
