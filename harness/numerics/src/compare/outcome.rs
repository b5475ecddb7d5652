//! What a comparison returns.

use super::Survey;
use crate::{Dtype, WrongLength};
use serde::{Deserialize, Serialize};

/// What comparing two tensors found. No figure in it is NaN or infinite.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    /// How many elements were compared.
    pub elements: u64,
    /// How many are over tolerance. Outliers count only once there are too many of them.
    pub mismatches: u64,
    /// How many have the same bits.
    pub identical: u64,
    /// The greatest error between finite values, in the tolerance's unit.
    pub max_ulp: f64,
    /// The mean of `got - want` over finite values, in the same unit.
    pub mean_signed_ulp: f64,
    /// Elements where only one side is NaN.
    pub nan_mismatches: u64,
    /// Elements where an infinity meets another number.
    pub infinity_mismatches: u64,
    /// How the errors between finite values are spread.
    pub histogram: Histogram,
    /// The worst element: among those over tolerance, if there are any. A NaN disagreement is
    /// worse than an infinity's, and that than any error; the first of equals is taken. `None` if
    /// nothing differs.
    pub worst: Option<Element>,
    /// The first element over tolerance.
    pub first: Option<Element>,
    /// Where the differences lie. Every failed comparison has this, and none without a difference.
    #[serde(default)]
    pub survey: Option<Box<Survey>>,
}

impl Comparison {
    /// Whether the tensors agree.
    pub fn passed(&self) -> bool {
        self.mismatches == 0
    }
}

/// Counts by error: 0, up to 1, up to 2, up to 4 and so on, without trailing zeros.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Histogram(pub Vec<u64>);

/// One pair of elements.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Element {
    /// Its coordinates.
    pub index: Vec<usize>,
    /// The expected value, in decimal.
    pub want: String,
    /// The expected bits, as `0x3d000000`.
    pub want_bits: String,
    /// The value found.
    pub got: String,
    /// The bits found.
    pub got_bits: String,
    /// The error, unless a NaN or an infinity is involved.
    pub ulp: Option<f64>,
}

/// Why two tensors can't be compared.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Incomparable {
    #[error("expected the shape {want:?}, got {got:?}")]
    Shape { want: Vec<usize>, got: Vec<usize> },
    #[error("expected the dtype {want}, got {got}")]
    Dtype { want: Dtype, got: Dtype },
    #[error("the two are not samples of the same elements")]
    Samples,
    #[error(transparent)]
    Length(#[from] WrongLength),
}
