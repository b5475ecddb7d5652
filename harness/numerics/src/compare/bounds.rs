//! A tolerance as plain numbers, and what it makes of one pair of elements.

use crate::{Dtype, Tolerance};

/// What was found of a pair of elements, as bits that vector registers can count.
pub(super) mod flag {
    /// The bits are the same.
    pub const IDENTICAL: u8 = 1;
    /// A NaN or an infinity is involved, so there is no error to measure.
    pub const UNMEASURED: u8 = 2;
    /// Over the bound.
    pub const OVER: u8 = 4;
    /// Over the bound, and no outlier either.
    pub const FAR: u8 = 8;
    /// An infinity meets another number.
    pub const INFINITY: u8 = 16;
    /// Only one side is NaN.
    pub const NAN: u8 = 32;

    /// The flags, if the condition holds.
    #[inline(always)]
    pub fn when(condition: bool, flags: u8) -> u8 {
        if condition { flags } else { 0 }
    }
}

/// The judgement of one pair of elements.
#[derive(Clone, Copy)]
pub(super) struct Judgement {
    /// `got - want` in ULP. Always finite; 0 where it can't be measured.
    pub error: f64,
    pub flags: u8,
}

impl Judgement {
    /// Of two finite values: whether they are within the bound, and within that of outliers.
    #[inline(always)]
    pub fn finite(error: f64, within: bool, outlier: bool) -> Self {
        let flags = flag::when(!within, flag::OVER) | flag::when(!within & !outlier, flag::FAR);
        Self { error, flags }
    }

    /// Replaces the judgement unless both values are finite. `equal` is for two infinities.
    #[inline(always)]
    pub fn unless_special(self, finite: bool, nan: [bool; 2], equal: bool) -> Self {
        let failed = flag::OVER | flag::FAR;
        let special = flag::UNMEASURED
            | flag::when(nan[0] != nan[1], flag::NAN | failed)
            | flag::when(!(nan[0] | nan[1] | equal), flag::INFINITY | failed);
        Self {
            error: if finite { self.error } else { 0.0 },
            flags: if finite { self.flags } else { special },
        }
    }

    /// Notes whether the bits are the same, which in a bitwise comparison they must be.
    #[inline(always)]
    pub fn with_identity(self, identical: bool, bitwise: bool) -> Self {
        let flags = flag::when(identical, flag::IDENTICAL)
            | flag::when(bitwise & !identical, flag::OVER | flag::FAR);
        Self { flags: self.flags | flags, ..self }
    }

    /// The size of the error, if there is one to measure.
    pub fn measured(self) -> Option<f64> {
        (self.flags & flag::UNMEASURED == 0).then_some(self.error.abs())
    }
}

/// A bound in ULP.
#[derive(Clone, Copy)]
pub(super) struct Limit {
    pub ulp: f64,
    /// The same in whole steps, which between 64-bit values are too many for an `f64` to count.
    pub steps: u64,
}

/// A [`Tolerance`] with its defaults filled in. What is not stated is 0, which excuses nothing.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub limit: Limit,
    pub outlier: Limit,
    pub atol: f64,
    pub rtol: f64,
    pub may_flush: bool,
    pub bitwise: bool,
}

impl Bounds {
    pub fn new(tolerance: &Tolerance, dtype: Dtype) -> Self {
        // A NaN or a negative number is 0 too.
        let or_zero = |bound: Option<f64>| bound.map_or(0.0, |bound| bound.max(0.0));
        let limit = |ulp| Limit { ulp: or_zero(ulp), steps: or_zero(ulp) as u64 };
        Self {
            limit: limit(tolerance.ulp_bound(dtype)),
            outlier: limit(tolerance.outliers.map(|outliers| outliers.ulp)),
            atol: or_zero(tolerance.atol),
            rtol: or_zero(tolerance.rtol).min(f64::MAX),
            may_flush: tolerance.may_flush,
            bitwise: tolerance.bitwise,
        }
    }

    /// NumPy's test, with some slack on top of `atol`.
    #[inline(always)]
    pub fn is_close(&self, want: f64, got: f64, slack: f64) -> bool {
        // Halves, where the difference overflows: infinity would be within an infinite bound.
        let factor = if (got - want).is_finite() { 1.0 } else { 0.5 };
        let (want, got) = (want * factor, got * factor);
        (got - want).abs() <= (self.atol + slack) * factor + self.rtol * want.abs()
    }
}
