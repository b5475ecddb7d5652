//! The ways to judge one pair of elements.
//!
//! They use `&` and `|` for logic, and `if` only to select, so that a loop over them vectorises.

use super::bounds::{Bounds, Judgement, Limit};
use crate::layout::{Layout, binade};

/// The greatest error that is reported: more steps than any dtype has.
const GREATEST_ERROR: f64 = u64::MAX as f64;

/// A way to judge elements.
pub(super) trait Metric: Copy + Sync {
    /// Judges two elements by their bits. One ULP is at least `unit`, which is 0 with no scale.
    fn judge(&self, want: u64, got: u64, unit: f64) -> Judgement;
}

/// Integers and `bool`, in units.
#[derive(Clone, Copy)]
pub(super) struct Integers {
    /// The sign bit, or 0.
    pub sign: u64,
    pub bounds: Bounds,
}

impl Metric for Integers {
    #[inline(always)]
    fn judge(&self, want: u64, got: u64, _unit: f64) -> Judgement {
        let Bounds { limit, outlier, atol, rtol, .. } = self.bounds;
        // With the sign bit flipped, signed values are in the order of their bits.
        let (want, got) = (want ^ self.sign, got ^ self.sign);
        let steps = want.abs_diff(got);
        let close = (atol + rtol * want.abs_diff(self.sign) as f64) as u64;
        let error = if got < want { -(steps as f64) } else { steps as f64 };
        Judgement::finite(error, steps <= limit.steps.max(close), steps <= outlier.steps)
            .with_identity(steps == 0, false)
    }
}

/// Floats of one dtype, in representable values.
#[derive(Clone, Copy)]
pub(super) struct Floats {
    pub layout: Layout,
    pub bounds: Bounds,
}

impl Metric for Floats {
    #[inline(always)]
    fn judge(&self, want: u64, got: u64, unit: f64) -> Judgement {
        let Self { layout, bounds } = self;
        let steps = layout.ordinal(want).abs_diff(layout.ordinal(got));
        let values = [layout.decode(want), layout.decode(got)];
        judge_steps(bounds, values, steps, layout.least_normal, unit)
            .with_identity(want == got, bounds.bitwise)
    }
}

/// Two floating-point types, by value, in the steps of whichever is coarser at that magnitude.
#[derive(Clone, Copy)]
pub(super) struct Flavours {
    want: Layout,
    got: Layout,
    bounds: Bounds,
    /// The coarser ULP of 1.
    epsilon: f64,
    /// Below this power of two, the coarser steps shrink no further.
    lowest_binade: f64,
    least_normal: f64,
    /// The part of a step that counts as none.
    rounding: f64,
}

impl Flavours {
    pub fn new(want: Layout, got: Layout, bounds: Bounds) -> Self {
        let epsilon = want.epsilon.max(got.epsilon);
        let lowest_binade = want.least_positive.max(got.least_positive) / epsilon;
        let least_normal = want.least_normal.max(got.least_normal);
        Self { want, got, bounds, epsilon, lowest_binade, least_normal, rounding: 0.5 }
    }

    /// The same, for elements that were first widened to this layout.
    pub fn widened(self, layout: Layout) -> Self {
        Self { want: layout, got: layout, ..self }
    }

    /// The same, where any difference is a step at least.
    pub fn strict(self) -> Self {
        Self { rounding: 0.0, ..self }
    }

    /// How many coarse steps a value is from zero: a fraction, if only the finer type has it.
    #[inline(always)]
    fn position(&self, value: f64) -> f64 {
        let binade = binade(value).max(self.lowest_binade);
        let below = (binade.to_bits() - self.lowest_binade.to_bits()) >> Layout::F64.mantissa;
        ((below as f64 + value.abs() / binade) / self.epsilon).copysign(value)
    }
}

impl Metric for Flavours {
    #[inline(always)]
    fn judge(&self, want: u64, got: u64, unit: f64) -> Judgement {
        let (want, got) = (self.want.decode(want), self.got.decode(got));
        // Two roundings of one number are up to half a coarse step apart, so halves round down.
        let steps =
            ((self.position(got) - self.position(want)).abs() - self.rounding).ceil() as u64;
        judge_steps(&self.bounds, [want, got], steps, self.least_normal, unit)
            .with_identity((want == got) | (want.is_nan() & got.is_nan()), self.bounds.bitwise)
    }
}

/// Judges two values that are so many steps apart.
#[inline(always)]
fn judge_steps(
    bounds: &Bounds,
    [want, got]: [f64; 2],
    steps: u64,
    least_normal: f64,
    unit: f64,
) -> Judgement {
    let flushed = ((want == 0.0) | (got == 0.0)) & ((got - want).abs() < least_normal);
    let steps = if bounds.may_flush & flushed { 0 } else { steps };
    // With no scale this is infinite or NaN, and so neither less than the steps nor in bounds.
    let scaled = in_units(want, got, unit);
    let error = if scaled < steps as f64 { scaled } else { steps as f64 };
    let is_within = |limit: Limit| (steps <= limit.steps) | (scaled <= limit.ulp);
    let within = is_within(bounds.limit) | bounds.is_close(want, got, 0.0);
    Judgement::finite(error.copysign(got - want), within, is_within(bounds.outlier)).unless_special(
        want.is_finite() & got.is_finite(),
        [want.is_nan(), got.is_nan()],
        want == got,
    )
}

/// `|got - want| / unit`, safe from the overflow of the difference, and 0 only for equal values.
#[inline(always)]
fn in_units(want: f64, got: f64, unit: f64) -> f64 {
    let factor = if (got - want).is_finite() { 1.0 } else { 0.5 };
    let units = (got * factor - want * factor).abs() / (unit * factor);
    if (units < f64::MIN_POSITIVE) & (want != got) { f64::MIN_POSITIVE } else { units }
}

/// Floats against an `f64` truth, in fractions of an ULP of the true value.
#[derive(Clone, Copy)]
pub(super) struct Truth {
    pub layout: Layout,
    pub bounds: Bounds,
}

impl Metric for Truth {
    #[inline(always)]
    fn judge(&self, truth: u64, got: u64, unit: f64) -> Judgement {
        let Self { layout, bounds } = self;
        let truth = f64::from_bits(truth);
        let nearest = layout.encode(truth);
        let identical = nearest == got;
        let (nearest, got) = (layout.decode(nearest), layout.decode(got));
        // Past the range, the truth is as good as what it becomes: the saturated value, or the
        // infinity if that is the result.
        let saturates = truth.is_finite() & !layout.has_infinity();
        let exact = identical & (got.is_infinite() | !layout.has_infinity());
        let replaced = (truth.abs() > layout.max_value) & (saturates | exact);
        let truth = if replaced { nearest } else { truth };

        let flushed = ((got == 0.0) & (truth.abs() < layout.least_normal))
            | ((nearest == 0.0) & (got.abs() < layout.least_normal));
        let ulp = layout.ulp_at(truth);
        let error = in_units(truth, got, ulp.max(unit)).min(GREATEST_ERROR);
        let error = if bounds.may_flush & flushed { 0.0 } else { error };
        // A power of two has a neighbour half an ULP below, which is not a rounding of it.
        let rounding = if binade(truth) == truth.abs() { 0.5f64.next_down() } else { 0.5 };
        let within =
            (error <= bounds.limit.ulp + rounding) | bounds.is_close(truth, got, rounding * ulp);
        let outlier = error <= bounds.outlier.ulp + rounding;
        Judgement::finite(error.copysign(got - truth), within, outlier)
            .unless_special(
                truth.is_finite() & got.is_finite(),
                [truth.is_nan(), got.is_nan()],
                truth == got,
            )
            .with_identity(identical, false)
    }
}
