//! The bits of the floating-point types.
//!
//! What a comparison calls for each element has no branches, so that its loops vectorise.

/// The stored digits of an `f64`.
const F64_MANTISSA: u32 = 52;
const F64_BIAS: u64 = 1023;
const F64_EXPONENT_BITS: u64 = f64::INFINITY.to_bits();

/// What a type does with the ends of its range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Specials {
    /// The top exponent holds the infinities and the NaNs.
    Ieee,
    /// No infinity; all ones is NaN. OCP's E4M3.
    Finite,
    /// No infinity; the place of -0 is the one NaN.
    UnsignedZero,
    /// No infinity and no NaN. OCP's FP6 and FP4.
    None,
}

/// A sign, an exponent and a mantissa. A *magnitude* is the bits without the sign.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    specials: Specials,
    pub sign: u64,
    pub mantissa: u32,
    /// The magnitude of the largest finite value.
    pub largest: u64,
    /// The magnitude that an overflow gives. Those above it are NaN.
    overflow: u64,
    /// A NaN; in the fnuz types, the one that its magnitude doesn't give away.
    pub nan: u64,
    /// Turns a biased exponent, in an `f64`'s place, into an `f64`'s.
    rebias: u64,
    pub max_value: f64,
    pub least_normal: f64,
    pub least_positive: f64,
    /// The ULP of 1.
    pub epsilon: f64,
}

impl Layout {
    pub const F64: Self = Self::new(11, 52, Specials::Ieee);
    pub const F32: Self = Self::new(8, 23, Specials::Ieee);
    pub const F16: Self = Self::new(5, 10, Specials::Ieee);
    pub const BF16: Self = Self::new(8, 7, Specials::Ieee);
    pub const E4M3: Self = Self::new(4, 3, Specials::Finite);
    pub const E5M2: Self = Self::new(5, 2, Specials::Ieee);
    pub const E4M3_FNUZ: Self = Self::new(4, 3, Specials::UnsignedZero);
    pub const E5M2_FNUZ: Self = Self::new(5, 2, Specials::UnsignedZero);
    pub const E2M3: Self = Self::new(2, 3, Specials::None);
    pub const E3M2: Self = Self::new(3, 2, Specials::None);
    pub const E2M1: Self = Self::new(2, 1, Specials::None);

    const fn new(exponent: u32, mantissa: u32, specials: Specials) -> Self {
        let sign = 1u64 << (exponent + mantissa);
        let infinity = sign - (1 << mantissa);
        let ieee_bias = (1u64 << (exponent - 1)) - 1;
        let (bias, largest, overflow, nan) = match specials {
            Specials::Ieee => (ieee_bias, infinity - 1, infinity, sign - 1),
            Specials::Finite => (ieee_bias, sign - 2, sign - 2, sign - 1),
            Specials::UnsignedZero => (ieee_bias + 1, sign - 1, sign - 1, sign),
            Specials::None => (ieee_bias, sign - 1, sign - 1, u64::MAX),
        };
        let rebias = (F64_BIAS - bias) << F64_MANTISSA;
        let least_normal = f64::from_bits(rebias + (1 << F64_MANTISSA));
        let epsilon = 1.0 / (1u64 << mantissa) as f64;
        Self {
            specials,
            sign,
            mantissa,
            largest,
            overflow,
            nan,
            rebias,
            max_value: f64::from_bits((largest << (F64_MANTISSA - mantissa)) + rebias),
            least_normal,
            least_positive: least_normal * epsilon,
            epsilon,
        }
    }

    #[inline(always)]
    pub fn has_infinity(&self) -> bool {
        self.specials == Specials::Ieee
    }

    #[inline(always)]
    pub fn magnitude(&self, bits: u64) -> u64 {
        bits & (self.sign - 1)
    }

    #[inline(always)]
    pub fn is_finite(&self, bits: u64) -> bool {
        (self.magnitude(bits) <= self.largest) & (bits != self.nan)
    }

    /// The place of a value among all values in order; both zeros are at 0.
    #[inline(always)]
    pub fn ordinal(&self, bits: u64) -> i64 {
        let magnitude = self.magnitude(bits) as i64;
        if bits & self.sign == 0 { magnitude } else { -magnitude }
    }

    #[inline(always)]
    pub fn ulp_at(&self, value: f64) -> f64 {
        let binade = binade(value).min(binade(self.max_value));
        (binade * self.epsilon).max(self.least_positive)
    }

    #[inline(always)]
    pub fn decode(&self, bits: u64) -> f64 {
        let bits = bits & (self.sign | (self.sign - 1));
        let magnitude = self.magnitude(bits);
        let aligned = magnitude << (F64_MANTISSA - self.mantissa);
        // A subnormal is read as the normal number with its mantissa, less the leading 1.
        let subnormal = f64::from_bits(aligned | self.least_normal.to_bits()) - self.least_normal;
        let finite = if magnitude >> self.mantissa == 0 {
            subnormal.to_bits()
        } else {
            aligned + self.rebias
        };
        let special = if magnitude == 0 { f64::NAN.to_bits() } else { aligned | F64_EXPONENT_BITS };
        let unsigned = if self.is_finite(bits) { finite } else { special };
        f64::from_bits(unsigned | u64::from(bits & self.sign != 0) << 63)
    }

    /// Rounds to nearest, ties to even.
    #[inline(always)]
    pub fn encode(&self, value: f64) -> u64 {
        let dropped = F64_MANTISSA - self.mantissa;
        let sign = if value.is_sign_negative() { self.sign } else { 0 };
        let wide = value.abs().to_bits();
        if value.is_nan() {
            return self.encode_nan(sign, wide >> dropped);
        }
        let rounded = if value.abs() < self.least_normal {
            // In a sum with this number, whose ULP is the least subnormal, the hardware rounds.
            let anchor = self.least_positive / f64::EPSILON;
            (value.abs() + anchor).to_bits() - anchor.to_bits()
        } else {
            let under_half = ((1u64 << dropped) - 1) >> 1;
            let odd = (wide >> dropped) & u64::from(dropped != 0);
            (wide - self.rebias + under_half + odd) >> dropped
        };
        if rounded == 0 && self.specials == Specials::UnsignedZero {
            return 0;
        }
        sign | rounded.min(self.overflow)
    }

    #[inline(always)]
    fn encode_nan(&self, sign: u64, digits: u64) -> u64 {
        if !self.has_infinity() {
            return sign | self.nan;
        }
        let payload = digits & ((1 << self.mantissa) - 1);
        let quiet = 1 << (self.mantissa - 1);
        sign | self.overflow | if payload == 0 { quiet } else { payload }
    }
}

/// The greatest power of two that is no more than a normal `f64`'s magnitude; 0 for a subnormal.
#[inline(always)]
pub fn binade(value: f64) -> f64 {
    f64::from_bits(value.to_bits() & F64_EXPONENT_BITS)
}

/// A sum that is rounded to odd where it is inexact. Rounding it again, to a narrower type, then
/// gives what one rounding of the exact sum would: it can't pass for a tie.
#[inline(always)]
pub fn sum_to_odd(a: f64, b: f64) -> f64 {
    let sum = a + b;
    let part = sum - a;
    let lost = (a - (sum - part)) + (b - part);
    let is_inexact = u64::from(lost.abs() > 0.0);
    let went_out = is_inexact & (lost.to_bits() ^ sum.to_bits()) >> 63;
    f64::from_bits(sum.to_bits().wrapping_sub(went_out) | is_inexact)
}
