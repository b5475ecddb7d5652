//! How far apart two results may be.

use crate::Dtype;
use serde::{Deserialize, Serialize};

/// How far apart two results may be. The default is the dtype's default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tolerance {
    /// Representable values apart, if stated.
    pub ulp: Option<f64>,
    /// One ULP is at least the ULP of this magnitude.
    pub scale: Option<Scale>,
    /// A share of the elements that may be further out.
    pub outliers: Option<Outliers>,
    /// NumPy's absolute bound.
    pub atol: Option<f64>,
    /// NumPy's relative bound.
    pub rtol: Option<f64>,
    /// Whether a zero matches a subnormal.
    pub may_flush: bool,
    /// Compare bits, and ignore everything above.
    pub bitwise: bool,
}

/// The magnitude whose ULP is the least unit of error.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Scale {
    /// The largest expected magnitude in the last axis.
    Row,
    /// The largest expected magnitude in the buffer.
    Buffer,
    /// This magnitude.
    Value(f64),
}

/// A share of the elements that may be further out.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Outliers {
    pub fraction: f64,
    pub ulp: f64,
}

impl Tolerance {
    /// The bound in words, to follow "over": `16 ULP of the row's largest`.
    pub fn describe(&self, _dtype: Dtype) -> String {
        todo!()
    }
}
