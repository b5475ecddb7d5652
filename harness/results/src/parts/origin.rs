//! The instructions at which two builds part.

use serde::{Deserialize, Serialize};
use warpdiff_hal::Place;
use warpdiff_numerics::Dtype;
use warpdiff_suite::Params;

/// Where a difference arises, as one element of one case shows it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// The element that was followed back: `y[3, 17]`.
    pub element: String,
    /// The parameters of its case.
    pub params: Params,
    /// Whether both sides start from the same values there. If not, they have parted earlier too.
    pub inputs_agree: bool,
    /// The reference's, and then the backend's.
    pub sides: Vec<OriginSide>,
    /// The change at that line alone which removed its part of the drift, if one did.
    pub confirmed_by: Option<String>,
}

/// What one side does there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OriginSide {
    /// The simulator that ran it.
    pub backend: String,
    /// Its line.
    pub place: Option<Place>,
    /// The text of that line.
    pub source: Option<String>,
    /// The first of its instructions there, and the last.
    pub instructions: Vec<Instruction>,
    /// How many are left out before the last.
    pub skipped: usize,
    /// The value that differs.
    pub result: Number,
}

/// An instruction as one thread ran it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Instruction {
    /// Its PTX or its AMD assembly.
    pub text: String,
    /// The first of its operands, with any change of sign.
    pub operands: Vec<Number>,
    /// How many more it has.
    pub more_operands: usize,
    /// What it gave.
    pub result: Number,
}

/// A value in a register.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Number {
    /// Its type.
    pub dtype: Dtype,
    /// In decimal.
    pub value: String,
    /// In hexadecimal.
    pub bits: String,
}
