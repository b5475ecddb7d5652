//! The least unit of error that a `scale` gives each element.

use super::scan::{PARALLEL_FROM, TASK};
use crate::layout::Layout;
use crate::tensor::load;
use crate::{Dtype, Scale, TensorView};
use multiversion::multiversion;
use rayon::prelude::*;
use std::convert::Infallible;

/// The negative numbers that attention code commonly fills with, short of the huge ones.
const FILLS: [f64; 7] = [-1e4, -5e4, -65504.0, -1e5, -1e6, -1e7, -1e8];
/// How near a fill a value may be, since it is rounded to the dtype or has a score added.
const FILL_MARGIN: f64 = 0.01;
/// Any value under this may be a mask: -1e9 and beyond, scaled or not.
const HUGE_NEGATIVE: f64 = -5e8;
/// So may any over this: 1e30 and beyond, with which a search for a minimum starts.
const HUGE_POSITIVE: f64 = 5e29;
/// What may be a mask is one, if it is this many times the largest ordinary magnitude.
const DWARFS: f64 = 16.0;

/// One unit for each run of so many elements.
pub(super) struct Units {
    run: usize,
    units: Vec<f64>,
}

impl Units {
    /// With no scale, every element's unit is 0.
    pub fn none() -> Self {
        Self::uniform(0.0)
    }

    fn uniform(unit: f64) -> Self {
        Self { run: usize::MAX, units: vec![unit] }
    }

    /// The units for these expected values. Magnitudes from `max_value` up are left out.
    pub fn new(
        scale: Option<Scale>,
        want: TensorView,
        max_value: f64,
        ulp_at: impl Fn(f64) -> f64 + Sync,
    ) -> Self {
        let Some(scale) = scale.filter(|_| want.dtype.is_float()) else {
            return Self::none();
        };
        let run = match (scale, want.shape) {
            (Scale::Value(value), _) if value.is_finite() => return Self::uniform(ulp_at(value)),
            (Scale::Value(_), _) => return Self::none(),
            _ if want.is_empty() => return Self::none(),
            (Scale::Row, &[.., columns]) => columns,
            _ => want.len(),
        };
        let unit = |row: &[u8]| {
            let in_row = |keep| Ok::<_, Infallible>(largest(want.dtype, row, keep));
            let Ok(magnitude) = magnitude(max_value, in_row);
            ulp_at(magnitude)
        };
        let row_bytes = run * want.dtype.size();
        let units = if want.len() < PARALLEL_FROM {
            want.bytes.chunks(row_bytes).map(unit).collect()
        } else {
            want.bytes.par_chunks(row_bytes).with_min_len(TASK / run).map(unit).collect()
        };
        Self { run, units }
    }

    /// The unit of the element at a flat index.
    pub fn at(&self, index: usize) -> f64 {
        self.units[index / self.run]
    }

    /// Writes the units of the elements from `start` on.
    #[inline(always)]
    pub fn fill(&self, start: usize, out: &mut [f64]) {
        let (first, rest) = out.split_at_mut(out.len().min(self.run - start % self.run));
        first.fill(self.at(start));
        for (run, &unit) in rest.chunks_mut(self.run).zip(&self.units[start / self.run + 1..]) {
            run.fill(unit);
        }
    }
}

/// Which values a search for the largest takes.
#[derive(Clone, Copy)]
pub(super) enum Keep {
    /// Those up to this magnitude.
    UpTo(f64),
    /// Those of them that can't be masks.
    OrdinaryUpTo(f64),
}

/// The largest magnitude in a row, leaving out NaN, infinities and masks; 0 if nothing is left.
pub(super) fn magnitude<E>(
    max_value: f64,
    mut largest: impl FnMut(Keep) -> Result<Option<f64>, E>,
) -> Result<f64, E> {
    let in_range = max_value.next_down();
    let peak = largest(Keep::UpTo(in_range))?.unwrap_or(0.0);
    if peak < -FILLS[0] * (1.0 - 2.0 * FILL_MARGIN) {
        return Ok(peak);
    }
    Ok(match largest(Keep::OrdinaryUpTo(in_range))? {
        Some(ordinary) if peak > ordinary * DWARFS => {
            largest(Keep::UpTo(ordinary * DWARFS))?.unwrap_or(ordinary)
        }
        _ => peak,
    })
}

/// The largest magnitude of the floats that are kept.
pub(super) fn largest(dtype: Dtype, row: &[u8], keep: Keep) -> Option<f64> {
    fn of_size<const N: usize>(layout: &Layout, row: &[u8], keep: Keep) -> Option<f64> {
        let row = row.as_chunks::<N>().0;
        match keep {
            Keep::UpTo(most) => largest_where(layout, row, move |value| value.abs() <= most),
            Keep::OrdinaryUpTo(most) => {
                largest_where(layout, row, move |value| (value.abs() <= most) & !may_be_mask(value))
            }
        }
    }
    let layout = dtype.layout()?;
    match dtype.size() {
        1 => of_size::<1>(layout, row, keep),
        2 => of_size::<2>(layout, row, keep),
        4 => of_size::<4>(layout, row, keep),
        _ => of_size::<8>(layout, row, keep),
    }
}

#[inline(always)]
fn may_be_mask(value: f64) -> bool {
    let huge = (value <= HUGE_NEGATIVE) | (value >= HUGE_POSITIVE);
    FILLS.iter().fold(huge, |found, fill| found | ((value - fill).abs() <= -fill * FILL_MARGIN))
}

fn largest_where<const N: usize>(
    layout: &Layout,
    row: &[[u8; N]],
    keep: impl Fn(f64) -> bool + Copy + Sync,
) -> Option<f64> {
    let bits = if row.len() < PARALLEL_FROM {
        largest_bits(*layout, row, keep)
    } else {
        row.par_chunks(TASK).map(|part| largest_bits(*layout, part, keep)).reduce(|| -1, i64::max)
    };
    u64::try_from(bits).ok().map(f64::from_bits)
}

/// As an `f64`'s bits, whose maximum vectorises; -1 if nothing is kept.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
fn largest_bits<const N: usize, K: Fn(f64) -> bool>(
    layout: Layout,
    row: &[[u8; N]],
    keep: K,
) -> i64 {
    let mut largest = -1;
    for element in row {
        let value = layout.decode(load(element));
        largest = largest.max(if keep(value) { value.abs().to_bits() as i64 } else { -1 });
    }
    largest
}
