//! `bench`: kernel time by the device's own clock.

use crate::verdict::{CaseResult, Verdict};
use crate::{Context, experiment, schedule};
use std::sync::Mutex;
use warpdiff_hal::{Fault, Kind, Side};
use warpdiff_results::{Problem, Progress, Report, Timing};
use warpdiff_suite::{Origin, Target, Test};
use warpdiff_worker::{
    Backend, BackendName, BackendSelector, CaseRequest, Platform, Stopped, Trial,
};

/// Runs that are not counted: they load the code, and raise the clocks.
const WARM_UP: u32 = 10;

/// Times each test's largest pinned case, or else its largest recorded one.
pub fn bench(
    context: &Context,
    backends: &[BackendName],
    samples: u32,
    progress: &dyn Progress,
) -> Report {
    let emulated = |name: &&BackendName| match &name.selector {
        BackendSelector::Platform(platform) => {
            !matches!(platform, Platform::Cuda(_) | Platform::Hip(_))
        }
        selector => selector.is_several(),
    };
    if let Some(name) = backends.iter().find(emulated) {
        let why = format!(
            "`bench` times real GPUs only, which rules out {name}\nhelp: pass --backend gpu, cuda or hip"
        );
        return Report::stopped_by("bench", Problem::usage(why));
    }
    let gpu = [BackendName { selector: BackendSelector::Gpu, ..BackendName::default() }];
    let backends = if backends.is_empty() { &gpu } else { backends };
    // Time one test at a time: two that share a GPU would slow each other down.
    let turn = Mutex::new(());
    schedule::each_test(context, "bench", backends, progress, &|test, backend, verdict| {
        time(test, backend, samples, &turn, verdict)
    })
}

fn time(
    test: &Test,
    backend: &Backend,
    samples: u32,
    turn: &Mutex<()>,
    verdict: &mut Verdict,
) -> Result<(), Stopped> {
    // Rank the cases by their size on one fixed target, so that every backend times the same case.
    let target = Target::cpu(Side::Cuda);
    let cases = test.recorded_cases()?.into_iter();
    let (_, recipe) = cases
        .max_by_key(|(origin, recipe)| {
            (*origin == Origin::Pinned, experiment::case_bytes(test, &target, recipe))
        })
        .ok_or_else(|| Fault::new(Kind::Spec, "the spec gives no case to time"))?;
    let prepared = backend.prepare(test, false)?;
    verdict.built(&prepared);
    verdict.result.params = recipe.params.clone();

    let _turn = turn.lock();
    // The time of a kernel that faults, or leaves its work undone, means nothing.
    let checked = CaseRequest::new(recipe.clone());
    let trial = Some(Trial { timed: samples.saturating_add(WARM_UP), ..Trial::default() });
    let timed = CaseRequest { trial, ..checked.clone() };
    let mut case_result = CaseResult::new(&recipe.params, &[], Vec::new(), String::new());
    let mut seconds = Vec::new();
    prepared.run(&[checked, timed], |_, outcome| {
        case_result.faults.extend(outcome.faults);
        seconds.extend(outcome.seconds.into_iter().skip(WARM_UP as usize));
    })?;
    let by_host = !test.build(backend.target())?.calls.is_empty();
    let timing = Timing::of(seconds).filter(|_| case_result.faults.is_empty());
    verdict.result.bench.timing = timing.map(|timing| Timing { by_host, ..timing });
    verdict.add(case_result);
    Ok(())
}
