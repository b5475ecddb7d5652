//! Whether both sides call the functions that one shared library makes them agree on.
//!
//! That library also stands for `__expf` and `__fdividef`, so it hides that one side calls those
//! where the other calls `expf` or divides.

use super::cause::{Arithmetic, Cause, Findings};
use super::changes::Changes;
use crate::experiment::{Experiments, Gap, Margin, RunConfig};
use std::collections::BTreeSet;

/// Far enough to show in a 16-bit output too.
const NUDGE: i8 = i8::MAX;

/// Takes from `needed` each function that only one side calls, and reports it as `different-code`.
/// Gives those functions.
pub fn one_sided(
    experiments: &Experiments,
    sides: &[RunConfig; 2],
    arithmetics: &[Arithmetic; 2],
    needed: &mut Changes,
    findings: &mut Findings,
) -> BTreeSet<String> {
    let mut own = [Vec::new(), Vec::new()];
    for function in needed.math.clone() {
        let calls = sides.each_ref().map(|side| {
            let shared = Changes { math: [function.clone()].into(), ..needed.clone() }.apply(side);
            let nudged = shared.overriding(|floats| floats.nudge = NUDGE);
            // Fast math keeps some functions from being shared, and then nothing can be told.
            (!experiments.same(&shared, &nudged)).then_some(())?;
            let (shared, nudged) = (experiments.run(&shared).ok()?, experiments.run(&nudged).ok()?);
            let moved = Gap::between(&shared, &nudged, &Margin::default());
            Some((!moved.is_none(), moved))
        });
        // Only a side whose outputs move calls it, and the other's must not move by a bit.
        if let [Some((first, one)), Some((second, other))] = calls
            && first != second
        {
            for (side, moved) in sides.iter().zip([one, other]) {
                experiments.note(
                    format!("{} against itself, with {function} moved", side.name()),
                    Ok(moved),
                );
            }
            needed.math.remove(&function);
            own[usize::from(second)].push(function);
        }
    }
    let all = own.iter().flatten().cloned().collect();
    let calls = arithmetics.iter().zip(own).filter(|(_, own)| !own.is_empty());
    let calls = calls.map(|(side, own)| format!("only {} calls {}", side.name, own.join(", ")));
    let text = Vec::from_iter(calls).join(", and ");
    if !text.is_empty() {
        findings.cause(Cause::DifferentCode, text);
    }
    all
}
