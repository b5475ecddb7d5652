//! Quicker ways through the blocks that are common: the same bits, or a few steps apart.
//!
//! They tally exactly what the metrics would, and leave any other block to them.

use super::bounds::Bounds;
use super::scan::BLOCK;
use super::tally::Tally;
use crate::layout::Layout;
use crate::tensor::load;
use crate::{Dtype, Tolerance};
use multiversion::multiversion;

/// A block of signed errors up to this size adds up within an `i32`.
const FEW_STEPS: u32 = i32::MAX as u32 / BLOCK as u32;

/// The shortcuts for two tensors of one dtype.
#[derive(Clone, Copy)]
pub(super) struct Shortcut {
    dtype: Dtype,
    bounds: Bounds,
    /// Whether steps alone decide, and fit in 32 bits: twice as many to a register as an `f64`.
    by_steps: bool,
}

impl Shortcut {
    pub fn new(dtype: Dtype, tolerance: &Tolerance) -> Self {
        let bounds = Bounds::new(tolerance, dtype);
        let by_value =
            tolerance.scale.is_some() || bounds.may_flush || bounds.atol + bounds.rtol > 0.0;
        Self { dtype, bounds, by_steps: !by_value && dtype.size() <= 4 }
    }

    /// Tallies the block that begins at the flat index `start`, or returns `false`.
    pub fn add<const N: usize>(
        &self,
        tally: &mut Tally,
        start: usize,
        want: &[[u8; N]],
        got: &[[u8; N]],
    ) -> bool {
        if want == got {
            let special = self.dtype.layout().map_or(0, |layout| count_special(*layout, want));
            tally.add_identical(want.len() as u64, special);
            return true;
        }
        self.by_steps && add_steps(self, tally, start, want, got)
    }
}

/// How many elements are NaN or infinite.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
fn count_special<const N: usize>(layout: Layout, block: &[[u8; N]]) -> u64 {
    block.iter().fold(0, |count, element| count + u64::from(!layout.is_finite(load(element))))
}

/// A block of finite values, as steps.
pub(super) struct Steps<'a> {
    pub each: &'a [u32],
    pub greatest: u32,
    pub signed_sum: i32,
    pub identical: u32,
}

impl Steps<'_> {
    /// How many elements are more than so many steps apart.
    #[inline(always)]
    pub fn count_over(&self, limit: u64) -> u64 {
        if limit >= self.greatest.into() {
            return 0;
        }
        self.each.iter().fold(0u32, |count, &steps| count + u32::from(steps > limit as u32)).into()
    }
}

/// Numbers the values of a dtype of up to 32 bits in their order.
#[derive(Clone, Copy)]
struct Order {
    sign: u32,
    /// The sign bit of a float, whose negative values run backwards. 0 for integers.
    backwards: u32,
}

impl Order {
    fn of(dtype: Dtype) -> Self {
        let backwards = dtype.layout().map_or(0, |layout| layout.sign as u32);
        Self { sign: backwards | dtype.int_sign() as u32, backwards }
    }

    #[inline(always)]
    fn place(self, bits: u32) -> u32 {
        if bits & self.backwards == 0 {
            bits ^ self.sign
        } else {
            (self.sign << 1).wrapping_sub(bits)
        }
    }
}

/// Whether all elements, of up to 32 bits, are finite.
#[inline(always)]
fn all_finite<const N: usize>(layout: &Layout, block: &[[u8; N]]) -> bool {
    let (mask, nan) = (layout.sign as u32 - 1, layout.nan as u32);
    let magnitudes = block.iter().map(|element| {
        let bits = load(element) as u32;
        if N == 1 && bits == nan { u32::MAX } else { bits & mask }
    });
    u64::from(magnitudes.fold(0, u32::max)) <= layout.largest
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
fn add_steps<const N: usize>(
    shortcut: &Shortcut,
    tally: &mut Tally,
    start: usize,
    want: &[[u8; N]],
    got: &[[u8; N]],
) -> bool {
    let order = Order::of(shortcut.dtype);
    let mut each = [0; BLOCK];
    let (mut greatest, mut signed_sum, mut identical) = (0, 0i32, 0u32);
    for ((want, got), steps) in want.iter().zip(got).zip(&mut each) {
        let (want, got) = (load(want) as u32, load(got) as u32);
        identical += u32::from(want == got);
        let (want, got) = (order.place(want), order.place(got));
        *steps = want.abs_diff(got);
        greatest = greatest.max(*steps);
        signed_sum = signed_sum.wrapping_add(got.wrapping_sub(want) as i32);
    }
    let steps = Steps { each: &each[..want.len()], greatest, signed_sum, identical };

    let finite = match shortcut.dtype.layout() {
        Some(layout) => all_finite(layout, want) && all_finite(layout, got),
        None => true,
    };
    // +0 and -0 are no steps apart, but are different bits.
    let by_steps =
        !shortcut.bounds.bitwise || steps.count_over(0) + u64::from(identical) == want.len() as u64;
    let applies = finite && by_steps && greatest <= FEW_STEPS;
    if applies {
        tally.add_steps(start, &steps, &shortcut.bounds);
    }
    applies
}
