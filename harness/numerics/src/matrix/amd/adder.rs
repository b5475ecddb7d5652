//! One step of each adder: a few products and the accumulator in, a rounded sum out.

use super::line::{Line, Term};
use crate::Dtype;
use crate::layout::Layout;

const LEAST_NORMAL: f64 = f32::MIN_POSITIVE as f64;
/// Lighter than any term, for a sum of zeros to be aligned to.
const WEIGHTLESS: f64 = LEAST_NORMAL * LEAST_NORMAL * LEAST_NORMAL * LEAST_NORMAL;
/// 2^128.
const OVERFLOW: f64 = 4.0 / LEAST_NORMAL;
/// The bits that a product keeps below the greatest exponent of those that it is added to.
const PRODUCT_BITS: u32 = 24;
/// The bits that RDNA keeps below the accumulator's exponent.
const ADDEND_BITS: u32 = 26;

/// A way to add products to an accumulator. A sum of more `products` than an adder takes is a chain
/// of steps, each rounded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Adder {
    /// Sums in `f64`, and rounds once. It stands in where nothing is known.
    Wide,
    /// IEEE's fused multiply-add in `f32`.
    Fma,
    /// CDNA 2's: a tree of `f32` operations, each of which flushes subnormals.
    Tree {
        /// 2 or 4.
        products: usize,
    },
    /// CDNA 3's: products are cut toward zero and summed, and then that sum and the accumulator are
    /// each rounded down, and added.
    TwoStage {
        /// How many a step takes.
        products: usize,
        /// Whether even and odd products are summed apart, as those of FP8 are.
        interleaved: bool,
    },
    /// RDNA 3's, of two products. A term whose sign is not the accumulator's is negated by
    /// inverting its bits, and the 1 is never added. So even small integers can sum inexactly.
    OnesComplement,
    /// RDNA 4's: products are rounded down and summed in groups, and so are those sums and the
    /// accumulator.
    Grouped {
        /// How many a step takes.
        products: usize,
        /// How many a group has.
        group: usize,
    },
}

/// The type of the accumulator, and what an overflow gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Output {
    /// `F32`, or for RDNA's adders also `F16` or `Bf16`.
    pub dtype: Dtype,
    /// Whether an overflow gives the largest finite value: of RDNA's `f16` sums, and of CDNA's `f32`.
    pub saturates: bool,
}

impl Adder {
    /// Whether it is one of RDNA's.
    pub(super) fn is_rdna(self) -> bool {
        matches!(self, Self::OnesComplement | Self::Grouped { .. })
    }

    /// How many products a step takes, of a sum of `depth`.
    pub(super) fn products(self, depth: usize) -> usize {
        depth.min(match self {
            Self::Wide => depth,
            Self::Fma => 1,
            Self::OnesComplement => 2,
            Self::Tree { products }
            | Self::TwoStage { products, .. }
            | Self::Grouped { products, .. } => products,
        })
    }

    /// A factor or the first accumulator, as the adder reads it.
    #[inline(always)]
    pub(super) fn read(self, value: Line, least_normal: f64) -> Line {
        match self {
            Self::Tree { .. } => value.map(|x| if x.abs() < least_normal { 0.0 } else { x }),
            Self::OnesComplement => value.map(flushed),
            _ => value,
        }
    }

    /// Adds the products of one step to `addend`.
    #[inline(always)]
    pub(super) fn step(self, output: Output, addend: Line, products: &[Term]) -> Line {
        match self {
            Self::Wide => wide(addend, products).map(single),
            Self::Fma => addend.zip(products[0].value, fused),
            Self::Tree { .. } => tree(addend, products),
            Self::TwoStage { interleaved, .. } => two_stage(addend, products, interleaved),
            Self::OnesComplement => output.round(ones_complement(addend, products, output)),
            Self::Grouped { group, .. } => output.round(grouped(addend, products, group, output)),
        }
    }
}

/// The greatest weight among every `STRIDE`th product, and their sum once `round` has aligned each
/// to that.
#[inline(always)]
fn aligned_sum<const STRIDE: usize>(products: &[Term], round: impl Fn(f64) -> f64 + Copy) -> Term {
    let mut weight = Line::all(WEIGHTLESS);
    for products in products.chunks(STRIDE) {
        weight = weight.max(products[0].weight);
    }
    let grid = weight.below(PRODUCT_BITS);
    let (inverse, mut units) = (grid.inverse(), Line::all(0.0));
    for products in products.chunks(STRIDE) {
        units = units + (products[0].value * inverse).map(round);
    }
    Term { value: units * grid, weight }
}

#[inline(always)]
pub(super) fn wide(addend: Line, products: &[Term]) -> Line {
    let mut sum = Line::all(-0.0);
    for product in products {
        sum = sum + product.value;
    }
    sum + addend
}

/// Rounds an exact product and an addend to `f32` once.
#[inline(always)]
fn fused(addend: f64, product: f64) -> f64 {
    single(crate::sum_to_odd(addend, product))
}

/// Rounding the sum of two `f32`s to `f64` first never changes the result.
#[inline(always)]
fn tree(addend: Line, products: &[Term]) -> Line {
    let round = |x| flushed(single(x));
    let mut sum = Line::all(-0.0);
    for [first, second] in products.as_chunks().0 {
        let pair = first.value.map(round) + second.value.map(round);
        sum = (sum + pair.map(round)).map(round);
    }
    (addend + sum).map(round)
}

#[inline(always)]
fn two_stage(mut addend: Line, products: &[Term], interleaved: bool) -> Line {
    let mut sum = if interleaved {
        let even = aligned_sum::<2>(products, f64::trunc);
        let odd = aligned_sum::<2>(&products[1..], f64::trunc);
        let weight = even.weight.max(odd.weight);
        let grid = weight.below(PRODUCT_BITS);
        let value = even.value.aligned(grid, f64::floor) + odd.value.aligned(grid, f64::floor);
        Term { value, weight }
    } else {
        aligned_sum::<1>(products, f64::trunc)
    };
    if sum.weight.any(|weight| weight > OVERFLOW / 4.0) {
        sum.value = sum.value + overflows(products);
    }
    let weight = sum.weight.max(addend.weight(LEAST_NORMAL));
    if interleaved {
        addend = addend.zip(weight.below(25), |x, least| if x.abs() < least { 0.0 } else { x });
    }
    let sum = sum.value.aligned(weight.below(32), f64::floor)
        + addend.aligned(weight.below(PRODUCT_BITS), f64::floor);
    // Adding 0 makes an exact zero positive.
    sum.aligned(sum.weight(LEAST_NORMAL).below(31), f64::floor).map(|x| single(x + 0.0))
}

/// The sum of the products that are beyond the range of `f32`, each taken as infinite.
#[cold]
fn overflows(products: &[Term]) -> Line {
    let infinite = |x: f64| if x.abs() >= OVERFLOW { x * f64::INFINITY } else { 0.0 };
    products.iter().fold(Line::all(0.0), |sum, product| sum + product.value.map(infinite))
}

#[inline(always)]
fn ones_complement(addend: Line, products: &[Term], output: Output) -> Line {
    let least = if output.dtype == Dtype::F16 { Layout::F16.least_normal } else { WEIGHTLESS };
    let grid = products[0].weight.max(products[1].weight).below(PRODUCT_BITS);
    let grid = grid.max(addend.weight(least).below(ADDEND_BITS));
    // Signs are relative to the accumulator's, and even a zero has one.
    let sign = addend.map(|addend| 1f64.copysign(addend));
    let inverse = grid.inverse() * sign;
    let inverted = |units: f64| units.trunc() + (0.5f64.copysign(units) - 0.5);
    let units = (addend * inverse).map(f64::trunc)
        + (products[0].value * inverse).map(inverted)
        + (products[1].value * inverse).map(inverted);
    // What would round to a subnormal, even with all 24 bits, is flushed.
    let least = LEAST_NORMAL * (1.0 - f64::from(f32::EPSILON) / 4.0);
    (units * grid * sign).map(|sum| if sum.abs() < least { 0.0 } else { sum })
}

#[inline(always)]
fn grouped(addend: Line, products: &[Term], group: usize, output: Output) -> Line {
    let least = if output.dtype == Dtype::F16 { Layout::F16.least_normal } else { LEAST_NORMAL };
    let first = aligned_sum::<1>(&products[..group], f64::floor);
    let second = aligned_sum::<1>(&products[group..], f64::floor);
    let grid = first.weight.max(second.weight).below(PRODUCT_BITS);
    let grid = grid.max(addend.weight(least).below(ADDEND_BITS));
    // An accumulator that is wholly below the grid is dropped, unless the grid is very fine.
    let dropped_below = grid.map(|grid| if grid > least { grid } else { 0.0 });
    let addend = addend.zip(dropped_below, |x, bound| if x.abs() < bound { 0.0 } else { x });
    first.value.aligned(grid, f64::floor)
        + second.value.aligned(grid, f64::floor)
        + addend.aligned(grid, f64::floor)
}

impl Output {
    /// As RDNA rounds: to nearest, with no negative zero. A `bf16` is then cut from the `f32`.
    #[inline(always)]
    fn round(self, sum: Line) -> Line {
        match self.dtype {
            Dtype::F16 => {
                let Layout { least_normal, mantissa, max_value, .. } = Layout::F16;
                let overflow = if self.saturates { max_value } else { f64::INFINITY };
                let sum =
                    sum.aligned(sum.weight(least_normal).below(mantissa), f64::round_ties_even);
                sum.map(|sum| {
                    let overflows = (sum.abs() > max_value) & (sum.abs() < f64::INFINITY);
                    if overflows { overflow.copysign(sum) } else { sum + 0.0 }
                })
            }
            Dtype::Bf16 => {
                sum.map(|sum| f32::from_bits((sum as f32 + 0.0).to_bits() & !0xffff).into())
            }
            _ => sum.map(|sum| single(sum) + 0.0),
        }
    }
}

#[inline(always)]
fn single(value: f64) -> f64 {
    (value as f32).into()
}

#[inline(always)]
fn flushed(value: f64) -> f64 {
    if value.abs() < LEAST_NORMAL { 0f64.copysign(value) } else { value }
}
