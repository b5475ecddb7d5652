//! What the harmless changes did to one buffer, in the unit of any `scale`.

use super::changes::HarmlessChange;
use crate::experiment::largest;
use warpdiff_hal::Buffer;
use warpdiff_numerics::{Scale, Tensor, Tolerance, compare};

/// The worst case is compared with the one of this rank, to see how fast the errors fall off.
const RANK: usize = 16;
/// Errors fall off slowly if the worst is this many times that one. Where a value can cancel to
/// nothing they fall as 1/rank, and the next hundred cases may be any amount worse.
const LONG_TAIL: f64 = 3.0;

/// The greatest effect of any change, in one unit.
#[derive(Clone, Copy, Default)]
pub struct Effect {
    pub ulp: f64,
    pub by: &'static str,
    /// The greatest share of a case's elements that moved.
    pub share: f64,
    pub non_finite: bool,
    /// Whether a few cases are far worse than the rest, so that fresh ones may be worse still.
    pub has_long_tail: bool,
}

/// A buffer in one case, without and with a change that moved it.
struct Move<'a> {
    case: usize,
    by: &'static str,
    before: &'a Tensor,
    after: &'a Tensor,
}

/// Each way in which a buffer moved.
pub struct Moves<'a> {
    may_flush: bool,
    moves: Vec<Move<'a>>,
}

/// The median of those that are not 0, or 0.
pub fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values.filter(|&value| value > 0.0));
    values.sort_unstable_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(0.0)
}

impl<'a> Moves<'a> {
    pub fn of(buffer: &Buffer, changes: &'a [HarmlessChange]) -> Self {
        let moves = changes.iter().flat_map(|HarmlessChange { name, outputs: [a, b] }| {
            a.iter().zip(b.iter()).enumerate().filter_map(|(case, (a, b))| {
                let (before, after) = (a.get(&buffer.name)?, b.get(&buffer.name)?);
                let moved = before.shape == after.shape && before != after;
                moved.then_some(Move { case, by: name, before, after })
            })
        });
        Self { may_flush: buffer.tolerance.may_flush, moves: moves.collect() }
    }

    pub fn effect(&self, scale: Option<Scale>) -> Effect {
        let may_flush = self.may_flush;
        let exact = Tolerance { ulp: Some(0.0), scale, may_flush, ..Tolerance::default() };
        let (mut effect, mut cases) = (Effect::default(), Vec::<f64>::new());
        for Move { case, by, before, after } in &self.moves {
            let Ok(found) = compare(before.view(), after.view(), &exact) else { continue };
            if found.max_ulp > effect.ulp {
                (effect.ulp, effect.by) = (found.max_ulp, by);
            }
            effect.share = effect.share.max(found.mismatches as f64 / found.elements.max(1) as f64);
            effect.non_finite |= found.nan_mismatches + found.infinity_mismatches > 0;
            cases.resize(cases.len().max(case + 1), 0.0);
            cases[*case] = cases[*case].max(found.max_ulp);
        }
        cases.sort_unstable_by(|a, b| b.total_cmp(a));
        let usual = cases.get((RANK - 1).min(cases.len() / 4)).map_or(1.0, |ulp| ulp.max(1.0));
        Effect { has_long_tail: effect.ulp > LONG_TAIL * usual, ..effect }
    }

    /// The power of two below the largest value of the median case, or 0.
    pub fn usual_size(&self) -> f64 {
        median(self.moves.iter().map(|moved| largest(moved.before))).log2().floor().exp2()
    }

    /// The fewest elements from which `scale` would take a magnitude.
    pub fn fewest_elements(&self, scale: Scale) -> usize {
        let counts = self.moves.iter().map(|Move { before, .. }| match scale {
            Scale::Row => before.shape.last().copied().unwrap_or(1),
            _ => before.view().len(),
        });
        counts.min().unwrap_or(0)
    }

    /// Whether the elements that moved are mostly far smaller than the others of their buffer. In a
    /// 16-bit output that shows cancellation long before any element is several ULP out.
    pub fn favours_small_elements(&self) -> bool {
        let shares = self.moves.iter().flat_map(|Move { before, after, .. }| {
            let (before, after) = (before.view().to_f64(), after.view().to_f64());
            let usual =
                median(before.iter().map(|value| value.abs()).filter(|size| size.is_finite()));
            let moved = before.into_iter().zip(after).filter(|(a, b)| (a - b).abs() > 0.0);
            moved.map(move |(value, _)| value.abs() / usual)
        });
        median(shares) < 0.25
    }
}
