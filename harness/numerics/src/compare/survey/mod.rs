//! Where the differences lie, which the figures alone don't say.
//!
//! Each element's judgement is cut down to one byte, its *level*, and the rest works on those.

mod heat;
mod pattern;
mod spread;

pub use heat::HeatMap;
pub use pattern::{Pattern, PatternKind};

use super::Element;
use super::bounds::flag;
use super::scan::BLOCK;
use super::shortcut::Steps;
use super::tally::{bucket_of, rank_of};
use crate::tensor::load;
use heat::Heat;
use multiversion::multiversion;
use serde::{Deserialize, Serialize};
use spread::Spread;
use std::cmp::Reverse;

/// How many of the worst elements are kept.
const WORST: usize = 5;
/// The elements in the widest wave.
const LANES: usize = 64;
/// The level of a NaN or an infinity that disagrees. Lower levels are the histogram's buckets.
const SPECIAL: u8 = 0x7f;
/// Set in the level of an element that is over the bound.
const OVER: u8 = 0x80;

/// Where two tensors differ.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Survey {
    /// The shape of the tensors.
    pub shape: Vec<usize>,
    /// Elements with other bits, of which one side or both is subnormal.
    pub subnormal_mismatches: u64,
    /// Those of them where `want` is zero.
    pub want_flushed: u64,
    /// Those of them where `got` is zero.
    pub got_flushed: u64,
    /// The few worst elements, the worst first.
    pub worst: Vec<Element>,
    /// What the positions have in common: of the elements over the bound, else of all that differ.
    pub patterns: Vec<Pattern>,
    /// The greatest error in each part of the tensor.
    pub heat_map: HeatMap,
}

/// An element that may be among the worst. The greater is worse, and of equals the first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Suspect {
    over: bool,
    rank: u64,
    index: Reverse<usize>,
}

/// A [`Survey`] of a stretch of elements, in the making.
#[derive(Clone)]
pub(super) struct Surveyor {
    heat: Heat,
    spread: Spread,
    worst: Vec<Suspect>,
    /// Subnormal mismatches, and those where `want` and where `got` is zero.
    subnormals: [u64; 3],
}

impl Surveyor {
    pub fn new(shape: &[usize]) -> Self {
        // A column vector has the patterns of a vector.
        let axes = &shape[..shape.iter().rposition(|&axis| axis != 1).map_or(0, |last| last + 1)];
        let (heat, spread) = (Heat::new(axes), Spread::new(axes));
        Self { heat, spread, worst: Vec::new(), subnormals: [0; 3] }
    }

    /// Adds a block that its steps alone decide, and that begins at the flat index `start`.
    pub fn add_steps(&mut self, start: usize, steps: &Steps, limit: u64) {
        add_steps(self, start, steps, limit);
    }

    /// Adds the judgements of a block.
    pub fn add(&mut self, start: usize, errors: &[f64], flags: &[u8]) {
        add_judged(self, start, errors, flags);
    }

    /// Counts the subnormal mismatches in a block.
    pub fn add_subnormals<const W: usize, const G: usize>(
        &mut self,
        sides: [Tiny; 2],
        want: &[[u8; W]],
        got: &[[u8; G]],
    ) {
        if !any_subnormal(sides[0], want) && !any_subnormal(sides[1], got) {
            return;
        }
        for (want, got) in want.iter().zip(got) {
            let (want, got) = (load(want), load(got));
            let (wanted, found) = (sides[0].layout.decode(want), sides[1].layout.decode(got));
            let rounded = if W == G { wanted } else { sides[1].round(wanted) };
            if rounded != found && (sides[0].holds(want) || sides[1].holds(got)) {
                self.subnormals[0] += 1;
                self.subnormals[1] += u64::from(wanted == 0.0);
                self.subnormals[2] += u64::from(found == 0.0);
            }
        }
    }

    /// `greatest` is no less than the rank of any element.
    #[inline(always)]
    fn add_levels(
        &mut self,
        start: usize,
        levels: &[u8],
        greatest: u64,
        rank: impl Fn(usize) -> u64,
    ) {
        let any = levels.iter().fold(0, |any, level| any | level);
        if any == 0 {
            return;
        }
        let over = any & OVER != 0;
        self.heat.add(start, levels);
        self.spread.add(start, levels, over);
        if self.admits(Suspect { over, rank: greatest, index: Reverse(start) }) {
            for (at, &level) in levels.iter().enumerate().filter(|&(_, &level)| level != 0) {
                let index = Reverse(start + at);
                self.consider(Suspect { over: level & OVER != 0, rank: rank(at), index });
            }
        }
    }

    fn admits(&self, suspect: Suspect) -> bool {
        self.worst.get(WORST - 1).is_none_or(|&least| suspect > least)
    }

    fn consider(&mut self, suspect: Suspect) {
        if self.admits(suspect) {
            self.worst.insert(self.worst.partition_point(|&worse| worse > suspect), suspect);
            self.worst.truncate(WORST);
        }
    }

    /// Adds the survey of the next stretch.
    pub fn append(&mut self, later: Self) {
        self.heat.append(&later.heat);
        self.spread.append(later.spread);
        later.worst.into_iter().for_each(|suspect| self.consider(suspect));
        self.subnormals = [0, 1, 2].map(|at| self.subnormals[at] + later.subnormals[at]);
    }

    /// The flat indices of the worst elements.
    pub fn suspects(&self) -> impl Iterator<Item = usize> {
        self.worst.iter().map(|suspect| suspect.index.0)
    }

    pub fn finish(self, shape: &[usize], element: impl Fn(usize) -> Element) -> Survey {
        let [subnormal_mismatches, want_flushed, got_flushed] = self.subnormals;
        Survey {
            shape: shape.to_vec(),
            subnormal_mismatches,
            want_flushed,
            got_flushed,
            worst: self.suspects().map(element).collect(),
            patterns: pattern::find(&self.spread),
            heat_map: self.heat.finish(),
        }
    }
}

/// The bits of one side that count as subnormal.
#[derive(Clone, Copy)]
pub(super) struct Tiny {
    layout: crate::layout::Layout,
    /// The least magnitude that does not.
    end: u64,
}

impl Tiny {
    /// For each side, if they are floats. A wider truth is subnormal where `got` would be.
    pub fn of(want: crate::Dtype, got: crate::Dtype) -> Option<[Self; 2]> {
        let layouts = [*want.layout()?, *got.layout()?];
        Some(layouts.map(|layout| Self { layout, end: layout.encode(layouts[1].least_normal) }))
    }

    #[inline(always)]
    fn holds(&self, bits: u64) -> bool {
        self.layout.magnitude(bits).wrapping_sub(1) < self.end.saturating_sub(1)
    }

    fn round(&self, value: f64) -> f64 {
        self.layout.decode(self.layout.encode(value))
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
fn any_subnormal<const N: usize>(tiny: Tiny, block: &[[u8; N]]) -> bool {
    if N == 8 {
        return block.iter().fold(false, |any, element| any | tiny.holds(load(element)));
    }
    // In 32 bits, twice as many fit a register.
    let below = |element| (tiny.layout.magnitude(load(element)) as u32).wrapping_sub(1);
    let least = block.iter().map(|element| below(&element[..])).fold(u32::MAX, u32::min);
    u64::from(least) + 1 < tiny.end
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
fn add_steps(surveyor: &mut Surveyor, start: usize, steps: &Steps, limit: u64) {
    const MANTISSA: u32 = f32::MANTISSA_DIGITS - 1;
    const HALF: u32 = 0.5f32.to_bits();
    let limit = u32::try_from(limit).unwrap_or(u32::MAX);
    let mut levels = [0; BLOCK];
    for (level, &steps) in levels.iter_mut().zip(steps.each) {
        // The steps of such a block are few enough to be exact in an `f32`.
        let past_half = (steps as i32 as f32).to_bits().max(HALF) - HALF;
        let bucket = (past_half + ((1 << MANTISSA) - 1)) >> MANTISSA;
        *level = (bucket | if steps > limit { OVER.into() } else { 0 }) as u8;
    }
    let rank = |steps: u32| rank_of(steps.into(), 0);
    let levels = &levels[..steps.each.len()];
    surveyor.add_levels(start, levels, rank(steps.greatest), |at| rank(steps.each[at]));
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
fn add_judged(surveyor: &mut Surveyor, start: usize, errors: &[f64], flags: &[u8]) {
    let (mut levels, mut greatest) = ([0; BLOCK], 0);
    for ((level, &error), &flags) in levels.iter_mut().zip(errors).zip(flags) {
        // In a bitwise comparison, two zeros or two NaNs can be over the bound with no error.
        let over = flags & flag::OVER != 0;
        *level = bucket_of(error.abs()).max(over.into())
            | flag::when(flags & (flag::NAN | flag::INFINITY) != 0, SPECIAL)
            | flag::when(over, OVER);
        greatest = greatest.max(rank_of(error, flags));
    }
    let rank = |at: usize| rank_of(errors[at], flags[at]);
    surveyor.add_levels(start, &levels[..errors.len()], greatest, rank);
}

/// Cuts a block at the ends of rows. Gives each part's row, first column and levels.
#[inline(always)]
fn by_row(
    start: usize,
    levels: &[u8],
    columns: usize,
) -> impl Iterator<Item = (usize, usize, &[u8])> {
    let (row, column) = (start / columns, start % columns);
    let (first, rest) = levels.split_at(levels.len().min(columns - column));
    let rest = rest.chunks(columns).zip(row + 1..).map(|(levels, row)| (row, 0, levels));
    std::iter::once((row, column, first)).chain(rest)
}
