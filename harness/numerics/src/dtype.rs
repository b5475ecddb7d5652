//! Element types.

use crate::layout::Layout;
use serde::{Deserialize, Serialize};

/// The type of a buffer's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum Dtype {
    F64,
    F32,
    F16,
    Bf16,
    F8E4M3,
    F8E5M2,
    F8E4M3Fnuz,
    F8E5M2Fnuz,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    Bool,
}

impl Dtype {
    /// Every dtype.
    pub const ALL: [Self; 17] = [
        Self::F64,
        Self::F32,
        Self::F16,
        Self::Bf16,
        Self::F8E4M3,
        Self::F8E5M2,
        Self::F8E4M3Fnuz,
        Self::F8E5M2Fnuz,
        Self::I8,
        Self::I16,
        Self::I32,
        Self::I64,
        Self::U8,
        Self::U16,
        Self::U32,
        Self::U64,
        Self::Bool,
    ];

    /// The name in specs and reports.
    pub const fn name(self) -> &'static str {
        [
            "f64",
            "f32",
            "f16",
            "bf16",
            "f8e4m3",
            "f8e5m2",
            "f8e4m3fnuz",
            "f8e5m2fnuz",
            "i8",
            "i16",
            "i32",
            "i64",
            "u8",
            "u16",
            "u32",
            "u64",
            "bool",
        ][self as usize]
    }
    /// The dtype with this name.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|d| d.name() == name)
    }
    /// Bytes in one element.
    #[inline]
    pub const fn size(self) -> usize {
        match self {
            Self::F64 | Self::I64 | Self::U64 => 8,
            Self::F32 | Self::I32 | Self::U32 => 4,
            Self::F16 | Self::Bf16 | Self::I16 | Self::U16 => 2,
            _ => 1,
        }
    }
    /// Whether this is a floating-point type.
    pub const fn is_float(self) -> bool {
        (self as usize) < Self::I8 as usize
    }
    /// Whether this is one of the FP8 flavours.
    pub const fn is_fp8(self) -> bool {
        self.is_float() && self.size() == 1
    }
    /// How many bits a floating-point type's exponent has, and how many its mantissa.
    pub fn exponent_and_mantissa(self) -> Option<(u32, u32)> {
        self.layout().map(|layout| (layout.sign.ilog2() - layout.mantissa, layout.mantissa))
    }
    /// Of two floating-point types, the one with fewer digits; `other` if they have as many.
    pub fn coarser(self, other: Self) -> Self {
        if self.ulp_at(1.0) > other.ulp_at(1.0) { self } else { other }
    }
    /// The type in which the bits of this one and of `other` are shown side by side. Unless both
    /// are FP8, it holds every value of either.
    pub fn common(self, other: Self) -> Self {
        match self == other || self.is_fp8() && other.is_fp8() {
            true => other,
            false if self.size() == 8 || other.size() == 8 => Self::F64,
            false => Self::F32,
        }
    }
    /// Half the gap between 1 and the next value: the most that rounding changes a value, as a share.
    pub fn roundoff(self) -> f64 {
        self.ulp_at(1.0) / 2.0
    }
    /// The least and greatest value of an integer type or `bool`.
    #[inline]
    pub fn int_range(self) -> Option<(i128, i128)> {
        let count = 1i128 << (8 * self.size());
        match self {
            Self::Bool => Some((0, 1)),
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => Some((-count / 2, count / 2 - 1)),
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => Some((0, count - 1)),
            _ => None,
        }
    }
    /// The value of an element. Exact for floats, and a NaN keeps its sign and payload, so that
    /// `encode(decode(bits)) == bits` for all their bits.
    #[inline(always)]
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Self::F64 => f64::from_bits(bits),
            Self::U64 => bits as f64,
            _ => match self.layout() {
                Some(layout) => layout.decode(bits),
                None => self.decode_int(bits) as i64 as f64,
            },
        }
    }
    /// The nearest element, ties to even, rounded once. A float overflows to infinity, or
    /// saturates where the type has none; integers saturate, and take NaN as 0.
    #[inline(always)]
    pub fn encode(self, value: f64) -> u64 {
        match self {
            Self::F64 => value.to_bits(),
            Self::F32 if !value.is_nan() => u64::from((value as f32).to_bits()),
            Self::U64 => value.round_ties_even() as u64,
            _ => match self.layout() {
                Some(layout) => layout.encode(value),
                None => self.encode_int(i128::from(value.round_ties_even() as i64)),
            },
        }
    }
    /// The nearest element to a whole number, which may have more digits than an `f64` holds.
    #[inline]
    pub fn encode_int(self, value: i128) -> u64 {
        match self.int_range() {
            Some((least, greatest)) => value.clamp(least, greatest) as u64 & self.mask(),
            None if self == Self::F64 => (value as f64).to_bits(),
            None => self.encode(round_to_odd(value)),
        }
    }
    /// The exact value of an element of an integer type. A `bool` is its byte.
    #[inline]
    pub(crate) fn decode_int(self, bits: u64) -> i128 {
        let sign = self.int_sign();
        i128::from((bits & self.mask()) ^ sign) - i128::from(sign)
    }
    /// The largest finite value.
    pub fn max_value(self) -> f64 {
        match self.layout() {
            Some(layout) => layout.max_value,
            None => self.decode(self.encode_int(i128::MAX)),
        }
    }
    /// The least positive value: a subnormal for floats, else 1.
    pub fn least_positive(self) -> f64 {
        self.decode(1)
    }
    /// The gap between neighbouring values at this magnitude; at a power of two, the gap above.
    /// Past the largest finite value it is the last gap. 1 for integers.
    #[inline]
    pub fn ulp_at(self, value: f64) -> f64 {
        self.layout().map_or(1.0, |layout| layout.ulp_at(value))
    }
    /// How many representable values apart two elements are, counting across zero. `None` if
    /// either is NaN or infinite.
    pub fn ulp_distance(self, a: u64, b: u64) -> Option<u64> {
        match self.layout() {
            Some(layout) => (layout.is_finite(a) && layout.is_finite(b))
                .then(|| layout.ordinal(a).abs_diff(layout.ordinal(b))),
            None => Some(self.decode_int(a).abs_diff(self.decode_int(b)) as u64),
        }
    }
    /// The element as people read it: the shortest decimal that identifies it.
    pub fn format(self, bits: u64) -> String {
        let bits = bits & self.mask();
        match self {
            Self::Bool if bits <= 1 => (bits == 1).to_string(),
            Self::F64 => format!("{:?}", f64::from_bits(bits)),
            Self::F32 => format!("{:?}", f32::from_bits(bits as u32)),
            _ if self.is_float() => format!("{:?}", self.shortest(bits)),
            _ => self.decode_int(bits).to_string(),
        }
    }
    /// The element's bits at their full width, as `0x3d000000`.
    pub fn format_bits(self, bits: u64) -> String {
        format!("0x{:01$x}", bits & self.mask(), 2 * self.size())
    }

    /// The number with the fewest digits that rounds to this 8- or 16-bit float.
    fn shortest(self, bits: u64) -> f64 {
        let value = self.decode(bits);
        // 448 is no longer than 450, and is the value that people know.
        if value.fract() == 0.0 && value.abs() < 1e16 {
            return value;
        }
        (0..f64::DIGITS as usize)
            .filter_map(|decimals| format!("{value:.decimals$e}").parse().ok())
            .find(|&rounded| self.encode(rounded) == bits)
            .unwrap_or(value)
    }
    #[inline]
    const fn mask(self) -> u64 {
        u64::MAX >> (64 - 8 * self.size())
    }
    /// The sign bit of a signed integer type, else 0.
    #[inline]
    pub(crate) const fn int_sign(self) -> u64 {
        match self {
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => 1 << (8 * self.size() - 1),
            _ => 0,
        }
    }
    /// How a floating-point type lays out its bits.
    #[inline(always)]
    pub(crate) const fn layout(self) -> Option<&'static Layout> {
        match self {
            Self::F64 => Some(&Layout::F64),
            Self::F32 => Some(&Layout::F32),
            Self::F16 => Some(&Layout::F16),
            Self::Bf16 => Some(&Layout::BF16),
            Self::F8E4M3 => Some(&Layout::E4M3),
            Self::F8E5M2 => Some(&Layout::E5M2),
            Self::F8E4M3Fnuz => Some(&Layout::E4M3_FNUZ),
            Self::F8E5M2Fnuz => Some(&Layout::E5M2_FNUZ),
            _ => None,
        }
    }
}

/// Cuts a whole number to 53 digits, the last of them set if any was lost, so that rounding
/// the result to a narrower float is the same as rounding the number.
fn round_to_odd(value: i128) -> f64 {
    let magnitude = value.unsigned_abs();
    let excess = (128 - magnitude.leading_zeros()).saturating_sub(f64::MANTISSA_DIGITS);
    let kept = magnitude >> excess;
    let odd = ((kept | u128::from(kept << excess != magnitude)) << excess) as f64;
    if value < 0 { -odd } else { odd }
}

impl std::fmt::Display for Dtype {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.name())
    }
}
