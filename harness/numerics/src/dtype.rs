//! Element types.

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
    /// The least and greatest value of an integer type or `bool`.
    pub fn int_range(self) -> Option<(i128, i128)> {
        todo!()
    }
    /// The value of an element. Exact for floats, and a NaN keeps its sign and payload, so that
    /// `encode(decode(bits)) == bits` for all their bits.
    pub fn decode(self, _bits: u64) -> f64 {
        todo!()
    }
    /// The nearest element, ties to even, rounded once. A float overflows to infinity, or
    /// saturates where the type has none; integers saturate.
    pub fn encode(self, _value: f64) -> u64 {
        todo!()
    }
    /// The largest finite value.
    pub fn max_value(self) -> f64 {
        todo!()
    }
    /// The least positive value: a subnormal for floats, else 1.
    pub fn least_positive(self) -> f64 {
        todo!()
    }
    /// The element as people read it: the shortest decimal that identifies it.
    pub fn format(self, _bits: u64) -> String {
        todo!()
    }
}

impl std::fmt::Display for Dtype {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.name())
    }
}
