//! Whether the functions that one shared library makes the sides agree on differ only in rounding.
//!
//! That library also stands for `__expf` and `__fdividef`. So it hides that one side calls those
//! where the other calls `expf` or divides, and that each vendor's is right on another domain.

use super::cause::{Arithmetic, Cause, Findings};
use super::changes::Changes;
use crate::experiment::{Experiments, Gap, Margin, RunConfig};
use std::collections::BTreeSet;

/// Far more than two libraries' roundings differ, and enough to show in a 16-bit output.
const NUDGE: i8 = i8::MAX;

/// Takes from `needed` each function that only one side calls, or whose two versions give other
/// values altogether, and reports it as `different-code`. Gives those of the first kind.
pub fn set_apart(
    experiments: &Experiments,
    sides: &[RunConfig; 2],
    arithmetics: &[Arithmetic; 2],
    needed: &mut Changes,
    findings: &mut Findings,
) -> BTreeSet<String> {
    let (all, mut said, mut own) = (needed.clone(), Vec::new(), BTreeSet::new());
    for function in &all.math {
        let alone = Changes { math: [function.clone()].into(), ..all.clone() };
        let [Some(first), Some(second)] =
            sides.each_ref().map(|side| moved(experiments, &alone.apply(side)))
        else {
            continue;
        };
        if first.0.is_none() != second.0.is_none() {
            for (side, (gap, _)) in sides.iter().zip([&first, &second]) {
                let what = format!("{} against itself, with {function} moved", side.name());
                experiments.note(what, Ok(*gap));
            }
            let caller = &arithmetics[usize::from(first.0.is_none())].name;
            said.push(format!("only {caller} calls {function}"));
            own.insert(function.clone());
        } else if is_beyond(experiments, sides, (&all, function), first.1.or(&second.1)) {
            said.push(format!(
                "each vendor's {function} is another approximation, and on these inputs they \
                 differ by more than rounding"
            ));
        } else {
            continue;
        }
        needed.math.remove(function);
    }
    if !said.is_empty() {
        findings.cause(Cause::DifferentCode, said.join(", and "));
    }
    own
}

/// What moving the results of its shared functions does to a config.
fn moved(experiments: &Experiments, shared: &RunConfig) -> Option<(Gap, Margin)> {
    let nudged = shared.overriding(|floats| floats.nudge = NUDGE);
    // Fast math keeps some functions from being shared, and then nothing can be told.
    if experiments.same(shared, &nudged) {
        return None;
    }
    let (shared, nudged) = (experiments.run(shared).ok()?, experiments.run(&nudged).ok()?);
    Some((Gap::between(&shared, &nudged, &Margin::default()), Margin::between(&shared, &nudged)))
}

/// Whether each side's own `function` sets them further apart than moving it does, and than half
/// of their digits.
fn is_beyond(
    experiments: &Experiments,
    sides: &[RunConfig; 2],
    (all, function): (&Changes, &str),
    moved: Margin,
) -> bool {
    let beyond = |changes: &Changes| {
        let [a, b] = sides.each_ref().map(|side| experiments.run(&changes.apply(side)).ok());
        let (a, b) = (a?, b?);
        let margin = Margin::half_digits(&a).or(&moved.clone().times(2.0)).or(&experiments.noise);
        Some(Gap::between(&a, &b, &margin))
    };
    let mut own = all.clone();
    own.math.remove(function);
    let wider = beyond(&own).filter(|gap| beyond(all).is_some_and(|shared| gap.exceeds(&shared)));
    let what = format!("each side's own {function}, beyond what rounding can do");
    wider.and_then(|gap| experiments.note(what, Ok(gap))).is_some()
}
