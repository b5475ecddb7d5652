//! `calibrate`: tolerances from what harmless changes do to one backend's outputs.
//!
//! It never looks at a golden, and takes from another backend only a gap whose causes are all
//! harmless. So the tolerance that it proposes is not one that hides a real difference.

mod changes;
mod counterpart;
mod effect;
mod proposal;

use crate::experiment::{self, Experiments, Outputs, RunConfig};
use crate::verdict::{CaseResult, Verdict};
use crate::{Context, resolve, schedule};
use changes::Calibration;
use effect::Moves;
use warpdiff_hal::{Buffer, Fault, Kind};
use warpdiff_results::{Progress, Report};
use warpdiff_suite::{Recipe, Test};
use warpdiff_worker::{Backend, BackendName, Stopped};

/// How many of `fuzz`'s cases follow the recorded ones. Its equal rows and long runs round far
/// worse than random data.
const FRESH_CASES: usize = 256;
/// Their seed: one that nobody will give `fuzz` to check a proposal.
const SEED: u64 = 0xca11_b8a7_e5ee_d000;

/// Proposes a tolerance for each output of each test, which is to hold against `reference`. That is
/// by default an emulator of the other side.
pub fn calibrate(
    context: &Context,
    reference: Option<&BackendName>,
    backends: &[BackendName],
    progress: &dyn Progress,
) -> Report {
    let open = |name| resolve::reference(&context.launcher_for(&context.entries()?), name);
    let reference = match reference.map(open) {
        Some(Err(problem)) => return Report::stopped_by("calibrate", problem),
        // The oracle is tried in any case.
        Some(Ok(opened)) => opened.filter(|backend| !backend.target().is_oracle()),
        None => None,
    };
    schedule::each_test(context, "calibrate", backends, progress, &|test, backend, verdict| {
        if let Some(reference) = &reference {
            let flags = ["--reference", &reference.name(), "--backend", &backend.name()];
            verdict.result.rerun = Some(context.command_line("calibrate", &test.name, &flags));
        }
        calibrate_test(context, test, (reference.as_ref(), backend), verdict)
    })
}

/// The recorded cases and then fresh ones, as far as they fit, and how many of them are recorded.
fn cases(
    test: &Test,
    backend: &Backend,
    recorded: Vec<Recipe>,
) -> Result<(Vec<Recipe>, usize), Stopped> {
    let mut cases = Vec::from_iter(recorded.into_iter().map(|recipe| (true, recipe)));
    for recipe in test.fresh_cases(SEED).take(FRESH_CASES) {
        cases.push((false, recipe?));
    }
    experiment::keep_within_budget(&mut cases, |(_, recipe)| {
        experiment::case_bytes(test, backend.target(), recipe)
    });
    let recorded = cases.iter().filter(|(is_recorded, _)| *is_recorded).count();
    Ok((cases.into_iter().map(|(_, recipe)| recipe).collect(), recorded))
}

fn calibrate_test(
    context: &Context,
    test: &Test,
    (reference, backend): (Option<&Backend>, &Backend),
    verdict: &mut Verdict,
) -> Result<(), Stopped> {
    let recorded = Vec::from_iter(test.recorded_cases()?.into_iter().map(|(_, recipe)| recipe));
    let prepared = backend.prepare(test, false)?;
    verdict.built(&prepared);
    // A faulty kernel gets no tolerance. But where the spec allows outputs to change from run to
    // run, that is no fault: it is one of the things being measured.
    prepared.run(
        &Vec::from_iter(recorded.iter().map(|recipe| context.request(recipe))),
        |at, mut outcome| {
            let unsteady = |fault: &Fault| fault.kind == Kind::Race && fault.places.is_empty();
            outcome.faults.retain(|fault| test.deterministic || !unsteady(fault));
            verdict.add(CaseResult::new(
                &recorded[at].params,
                &[],
                outcome.faults,
                outcome.printed,
            ));
        },
    )?;
    if verdict.failed() {
        return Ok(());
    }

    let (recipes, recorded) = cases(test, backend, recorded)?;
    verdict.result.cases = recipes.len() as u64;
    let experiments = Experiments::new(context, test, recipes);
    let plain = experiments.run(&RunConfig::of(backend))?;
    let found = reference.is_none().then(|| counterpart::find(&experiments, backend)).flatten();
    let mut calibration = Calibration::new(&experiments, backend);
    let is_width_tried = match reference.or(found.as_ref()) {
        Some(other) => (calibration.try_other(other, recorded))
            .map_err(|fault| fault.within(format!("on the reference, {}", other.name())))?,
        None => false,
    };
    calibration.try_own(&plain, is_width_tried);

    let buffers = test.buffers(backend.target(), &experiments.recipes[0])?;
    // No harmless change bears on a kernel of integers, so there a failed experiment loses nothing.
    let has_floats = buffers.iter().any(|buffer| buffer.dtype.is_float());
    let failure = calibration.failure().filter(|_| has_floats);
    let (mut proposals, mut withheld) = (Vec::new(), Vec::new());
    for buffer in buffers.iter().filter(|buffer| buffer.role.is_output()) {
        let moves = Moves::of(buffer, &calibration.changes);
        let why = match &failure {
            _ if has_no_number(buffer, &plain) => "it is empty or not finite in every case",
            // That nothing moved an output means something only once everything has been tried.
            Some(_) if moves.effect(None).ulp == 0.0 => "nothing that could be tried moved it",
            _ => {
                proposals.push(proposal::propose(buffer, &moves));
                continue;
            }
        };
        withheld.push(format!("no tolerance is proposed for `{}`: {why}", buffer.name));
    }
    match (failure, proposals.is_empty()) {
        (Some(failure), true) => verdict.stopped(failure),
        (None, true) => verdict.stopped(
            Fault::new(Kind::Spec, "nothing was measured").help("check the shapes and the `data`"),
        ),
        (Some(failure), false) => {
            withheld.push(format!("the proposals may be too tight: {failure}"))
        }
        (None, false) => {}
    }
    verdict.result.warnings.extend(withheld);
    verdict.result.investigation.proposals = proposals;
    verdict.result.investigation.findings = calibration.notes;
    verdict.result.investigation.experiments = experiments.into_log();
    if context.launcher.interrupted() { Err(Stopped::Interrupted) } else { Ok(()) }
}

fn has_no_number(buffer: &Buffer, outputs: &Outputs) -> bool {
    let mut tensors = outputs.iter().filter_map(|case| case.get(&buffer.name));
    tensors.all(|tensor| !tensor.view().to_f64().into_iter().any(f64::is_finite))
}
