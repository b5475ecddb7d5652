//! The other vendor's build. It may add in another order or on other matrix units, which no change
//! to one build can imitate, so its gap counts once `explain` finds only harmless causes for it.

use crate::experiment::{Experiments, Outputs, RunConfig, largest, pairs};
use crate::explain::harmful_causes;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use warpdiff_hal::{Fault, Side};
use warpdiff_worker::{Backend, Platform};

/// A fresh case whose gap is this many times the recorded cases' may have a cause that they lack.
const UNUSUAL: f64 = 4.0;
/// How many such cases are explained for each output, from the widest.
const EXPLAINED: usize = 3;

/// The emulator of the other side that can run the test: its simulator, or else the host.
pub fn find(experiments: &Experiments, backend: &Backend) -> Option<Backend> {
    let other = match backend.target().side {
        Side::Cuda => Side::Hip,
        Side::Hip => Side::Cuda,
    };
    let simulator = (!backend.platform().runs_natively()).then(|| Platform::simulator_of(other));
    // A variant that names a compiler is for one side only.
    let variant = backend.target().variant.as_deref();
    let variant = variant.filter(|name| experiments.test.variants().contains(name));
    simulator.into_iter().chain([Platform::Cpu(other)]).find_map(|platform| {
        let other = experiments.open(&platform, variant).ok()?;
        experiments.run(&RunConfig::of(&other)).is_ok().then_some(other)
    })
}

/// What may be counted of the gap between two backends.
pub struct Judgement {
    /// The two sides' outputs, with nothing for a case that is left out. `None` if all are.
    pub outputs: Option<[Rc<Outputs>; 2]>,
    /// The causes for which anything is left out.
    pub harmful: Vec<&'static str>,
}

/// The first `recorded` cases are those that `explain` takes, so the two commands agree on them.
pub fn judge(
    experiments: &Experiments,
    sides: &[RunConfig; 2],
    recorded: usize,
) -> Result<Judgement, Fault> {
    let outputs = [experiments.run(&sides[0])?, experiments.run(&sides[1])?];
    let harmful = harmful_causes(experiments.among(0..recorded), sides);
    if !harmful.is_empty() {
        return Ok(Judgement { outputs: None, harmful });
    }
    let (mut unusual, mut widest) = (BTreeSet::new(), BTreeSet::new());
    for gaps in relative_gaps(&outputs).into_values() {
        let usual = gaps.iter().filter(|gap| gap.0 < recorded).map(|gap| gap.1).fold(0.0, f64::max);
        let mut wider = Vec::from_iter(gaps.into_iter().filter(|gap| gap.1 > UNUSUAL * usual));
        wider.sort_by(|a, b| b.1.total_cmp(&a.1));
        unusual.extend(wider.iter().map(|gap| gap.0));
        widest.extend(wider.iter().take(EXPLAINED).map(|gap| gap.0));
    }
    let harmful = match widest.is_empty() {
        true => Vec::new(),
        false => {
            harmful_causes(experiments.among((0..recorded).chain(widest.iter().copied())), sides)
        }
    };
    let without_unusual = |outputs: Rc<Outputs>| {
        let mut outputs = Outputs::clone(&outputs);
        unusual.iter().for_each(|&case| outputs[case].clear());
        Rc::new(outputs)
    };
    let outputs = if harmful.is_empty() { outputs } else { outputs.map(without_unusual) };
    Ok(Judgement { outputs: Some(outputs), harmful })
}

/// For each output, each case's greatest finite difference as a share of its largest value. A case
/// with smaller values than the median's takes that instead, since its terms may have cancelled.
fn relative_gaps([a, b]: &[Rc<Outputs>; 2]) -> BTreeMap<&str, Vec<(usize, f64)>> {
    let mut measured = BTreeMap::<&str, Vec<_>>::new();
    for case in 0..a.len() {
        for (name, a, b) in pairs(&a[case..=case], &b[case..=case]) {
            let values = a.view().to_f64().into_iter().zip(b.view().to_f64());
            let gaps = values.map(|(a, b)| (a - b).abs()).filter(|gap| gap.is_finite());
            measured.entry(name).or_default().push((case, gaps.fold(0.0, f64::max), largest(a)));
        }
    }
    let relative = measured.into_iter().map(|(name, cases)| {
        let floor = super::effect::median(cases.iter().map(|case| case.2)).max(f64::MIN_POSITIVE);
        (name, Vec::from_iter(cases.into_iter().map(|(at, gap, size)| (at, gap / size.max(floor)))))
    });
    relative.collect()
}
