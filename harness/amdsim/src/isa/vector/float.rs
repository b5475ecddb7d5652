//! Floating-point arithmetic that is exact or correctly rounded.

use super::alu::{Alu, FIRST_OR_ZERO, Lane, MINUS_ONE, NONE, ONE, POWER, SECOND_OR_ZERO, each};
use half::f16;
use std::ops::{Add, Div, Mul, Neg, Sub};
use warpdiff_numerics::{Dtype, sum_to_odd};

/// One of the three formats.
pub trait Float:
    Lane
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + Into<f64>
    + 'static
{
    const MANTISSA: u32;
    const EXPONENT: u32;
    const SIGN: u64 = 1 << (Self::MANTISSA + Self::EXPONENT);
    const INFINITY: u64 = Self::SIGN - (1 << Self::MANTISSA);
    const QUIET: u64 = 1 << (Self::MANTISSA - 1);
    const BIAS: i32 = (1 << (Self::EXPONENT - 1)) - 1;

    /// Rounds to nearest.
    fn nearest(value: f64) -> Self;
    fn fma(self, factor: Self, addend: Self) -> Self;

    #[inline(always)]
    fn with_bits(bits: u64) -> Self {
        Self::from_words(bits as u32, (bits >> 32) as u32)
    }

    /// The NaN that an invalid operation gives.
    #[inline(always)]
    fn invalid() -> Self {
        Self::with_bits(Self::SIGN | Self::INFINITY | Self::QUIET)
    }

    #[inline(always)]
    fn magnitude(self) -> u64 {
        self.to_word() & (Self::SIGN - 1)
    }

    /// The biased exponent.
    #[inline(always)]
    fn exponent(self) -> i32 {
        (self.magnitude() >> Self::MANTISSA) as i32
    }

    #[inline(always)]
    fn is_nan(self) -> bool {
        self.magnitude() > Self::INFINITY
    }

    #[inline(always)]
    fn quieted(self) -> Self {
        Self::with_bits(self.to_word() | Self::QUIET)
    }

    /// A subnormal becomes the zero of its sign.
    #[inline(always)]
    fn flushed(self) -> Self {
        if self.exponent() == 0 { Self::with_bits(self.to_word() & Self::SIGN) } else { self }
    }

    /// `self` times 2 to the `power`, rounded once.
    #[inline(always)]
    fn scaled(self, power: i32) -> Self {
        if Self::MANTISSA == 52 {
            return Self::nearest(libm::scalbn(self.into(), power));
        }
        Self::nearest(self.into() * f64::from_bits(((power.clamp(-400, 400) + 1023) as u64) << 52))
    }
}

impl Float for f16 {
    const MANTISSA: u32 = 10;
    const EXPONENT: u32 = 5;

    fn nearest(value: f64) -> Self {
        Self::from_bits(Dtype::F16.encode(value) as u16)
    }

    /// Rounding twice is harmless here: an f64 sum that is inexact is far from a tie between f16s.
    fn fma(self, factor: Self, addend: Self) -> Self {
        let sum = self.to_f64() * factor.to_f64() + addend.to_f64();
        if sum.is_nan() { nan_of_fma(self, factor, addend) } else { Self::nearest(sum) }
    }
}

/// The first NaN among the factors, an invalid product, the addend and an invalid sum.
#[cold]
fn nan_of_fma<F: Float>(a: F, b: F, c: F) -> F {
    let product = if (a * b).is_nan() { F::invalid() } else { c };
    [a, b, product].into_iter().find(|value| value.is_nan()).map_or(F::invalid(), F::quieted)
}

/// An fma of f32s that is rounded once, to f16.
fn fma_to_half(a: f32, b: f32, c: f32) -> f16 {
    let sum = sum_to_odd(f64::from(a) * f64::from(b), c.into());
    if !sum.is_finite() {
        return f16::from_f32(if sum.is_nan() { nan_of_fma(a, b, c) } else { sum as f32 });
    }
    f16::nearest(sum)
}

macro_rules! host_floats {
    ($($float:ty: $mantissa:literal, $exponent:literal;)*) => {$(
        impl Float for $float {
            const MANTISSA: u32 = $mantissa;
            const EXPONENT: u32 = $exponent;
            #[inline(always)]
            fn nearest(value: f64) -> Self {
                value as Self
            }
            #[inline(always)]
            fn fma(self, factor: Self, addend: Self) -> Self {
                self.mul_add(factor, addend)
            }
        }
    )*};
}

host_floats! { f32: 23, 8; f64: 52, 11; }

/// Splits a name such as `add_f32`, and calls `function::<f32>("add")`.
macro_rules! by_format {
    ($function:ident, $name:expr) => {
        match $name.rsplit_once('_') {
            Some((operation, "f16")) => $function::<half::f16>(operation),
            Some((operation, "f32")) => $function::<f32>(operation),
            Some((operation, "f64")) => $function::<f64>(operation),
            _ => None,
        }
    };
}
pub(super) use by_format;

/// The minimum or the maximum in IEEE mode: a quiet NaN loses, and a signalling one wins.
#[inline(always)]
pub fn extreme<F: Float>(a: F, b: F, greater: bool) -> F {
    let signals = |value: F| value.is_nan() && value.to_word() & F::QUIET == 0;
    // In this order -0 is below +0.
    let rank = |value: F| {
        if value.to_word() & F::SIGN == 0 {
            value.magnitude() as i64
        } else {
            !value.magnitude() as i64
        }
    };
    match () {
        () if signals(a) => a.quieted(),
        () if signals(b) => b.quieted(),
        () if a.is_nan() => b,
        () if b.is_nan() || (rank(a) > rank(b)) == greater => a,
        () => b,
    }
}

/// The same, where `IEEE` says whether a signalling NaN differs from a quiet one.
#[inline(always)]
fn choose<F: Float, const IEEE: bool>(a: F, b: F, greater: bool) -> F {
    match () {
        () if !IEEE && b.is_nan() => a,
        () if !IEEE && a.is_nan() => b,
        () => extreme(a, b, greater),
    }
}

fn ordering<F: Float, const IEEE: bool>(operation: &str) -> Option<Alu> {
    let min = |a: F, b: F| choose::<F, IEEE>(a, b, false);
    let max = |a: F, b: F| choose::<F, IEEE>(a, b, true);
    Some(match operation {
        "min" => each(min),
        "max" => each(max),
        "min3" => each(move |a, b, c| min(min(a, b), c)),
        "max3" => each(move |a, b, c| max(max(a, b), c)),
        "minmax" => each(move |a, b, c| max(min(a, b), c)),
        "maxmin" => each(move |a, b, c| min(max(a, b), c)),
        "med3" => each(move |a: F, b: F, c: F| match a.is_nan() || b.is_nan() || c.is_nan() {
            true => min(min(a, b), c),
            false => max(min(a, b), min(max(a, b), c)),
        }),
        _ => return None,
    })
}

/// A product that is zero if it is tiny before it is rounded as a subnormal.
#[inline(always)]
fn flushed_product<F: Float>(a: F, b: F) -> F {
    let is_tiny = F::nearest(2.0 * a.into() * b.into()).exponent() < 2;
    if is_tiny { F::with_bits((a.to_word() ^ b.to_word()) & F::SIGN) } else { a * b }
}

/// The factors under DirectX 9's rule, that zero times anything is +0.
#[inline(always)]
fn zero_wins(a: f32, b: f32) -> (f32, f32) {
    if a == 0.0 || b == 0.0 { (0.0, 0.0) } else { (a, b) }
}

fn frexp<F: Float>(value: F) -> (F, i32) {
    if value.magnitude() >= F::INFINITY {
        return (value, 0);
    }
    let (mantissa, exponent) = libm::frexp(value.into());
    (F::nearest(mantissa), exponent)
}

fn rounded<F: Float>(operation: &str) -> Option<Alu> {
    Some(match operation {
        "add" => each(|a: F, b: F| a + b).fused([0, ONE, 1]),
        "sub" => each(|a: F, b: F| a - b).fused([1, MINUS_ONE, 0]),
        "subrev" => each(|a: F, b: F| b - a).fused([0, MINUS_ONE, 1]),
        "mul" => each(|a: F, b: F| a * b).fused([0, 1, NONE]),
        "fma" | "fmac" | "fmaak" | "fmamk" => each(F::fma).fused([0, 1, 2]),
        // These round twice, and never keep subnormals.
        "mad" | "mac" | "madak" | "madmk" => {
            each(|a: F, b: F, c: F| flushed_product(a, b) + c).always_flushing()
        }
        "ldexp" if F::MANTISSA == 10 => {
            each(|a: F, power: i16| a.scaled(power.into())).fused([0, POWER, NONE])
        }
        "ldexp" => each(F::scaled).fused([0, POWER, NONE]),
        "fract" => each(|a: F| {
            let below_one = F::with_bits(F::nearest(1.0).to_word() - 1);
            let fraction = a - F::nearest(a.into().floor());
            if fraction > below_one { below_one } else { fraction }
        }),
        _ => return exact::<F>(operation).map(Alu::exact),
    })
}

fn exact<F: Float>(operation: &str) -> Option<Alu> {
    Some(match operation {
        "floor" => each(|a: F| F::nearest(a.into().floor())),
        "ceil" => each(|a: F| F::nearest(a.into().ceil())),
        "trunc" => each(|a: F| F::nearest(a.into().trunc())),
        "rndne" => each(|a: F| F::nearest(a.into().round_ties_even())),
        "frexp_mant" => each(|a: F| frexp(a).0),
        "frexp_exp_i32" => each(|a: F| frexp(a).1),
        "frexp_exp_i16" => each(|a: F| frexp(a).1 as i16),
        _ => ordering::<F, true>(operation)?.or_without_ieee(ordering::<F, false>(operation)?),
    })
}

/// `v_fma_mixlo_f16` and `v_fma_mixhi_f16`. The manuals and LLVM have them round to f32 first. AMD's
/// rocjitsu records that RDNA 3 and RDNA 4 round only once. There is no recording for CDNA.
pub fn find_mixed(name: &str, is_rdna: bool) -> Option<Alu> {
    matches!(name, "fma_mixlo_f16" | "fma_mixhi_f16").then(|| match is_rdna {
        true => each(fma_to_half).fused([0, 1, 2]),
        false => each(|a: f32, b, c| f16::from_f32(a.fma(b, c))),
    })
}

pub fn find(name: &str) -> Option<Alu> {
    Some(match name {
        // These differ only in clearing the other half of the destination.
        "fma_legacy_f16" | "mad_legacy_f16" => return rounded::<f16>(&name[..3]),
        "fma_mix_f32" => each(f32::fma).fused([0, 1, 2]),
        "mul_legacy_f32" | "mul_dx9_zero_f32" => each(|a, b| {
            let (a, b) = zero_wins(a, b);
            a * b
        })
        .fused([FIRST_OR_ZERO, SECOND_OR_ZERO, NONE]),
        "fma_dx9_zero_f32" | "fmac_dx9_zero_f32" => each(|a, b, c| {
            let (a, b) = zero_wins(a, b);
            a.fma(b, c)
        })
        .fused([FIRST_OR_ZERO, SECOND_OR_ZERO, 2])
        .always_flushing(),
        "mad_legacy_f32" => each(|a, b, c: f32| {
            let (a, b) = zero_wins(a, b);
            flushed_product(a, b) + c
        })
        .always_flushing(),
        "pack_b32_f16" => Alu {
            opaque: false,
            ..each(|low: f16, high: f16| u32::from(high.to_bits()) << 16 | u32::from(low.to_bits()))
        },
        _ => return by_format!(rounded, name),
    })
}
