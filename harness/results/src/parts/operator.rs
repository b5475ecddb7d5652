//! What a replay of PyTorch's operators finds.

use serde::{Deserialize, Serialize};

/// One call of an operator, and how far each device was from the truth in it.
///
/// An error is a root mean square, as a share of the truth's. The figures are those of the output
/// that is most suspect.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct OperatorCall {
    /// Its place among the step's operators, from 0.
    pub index: u64,
    /// As in `aten.addmm.default`.
    pub name: String,
    /// The path of the module that called it, or that called its forward operator.
    pub module: String,
    /// Whether autograd called it.
    pub backward: bool,
    /// This device's error.
    pub error: Option<f64>,
    /// The recorded device's.
    pub recorded_error: Option<f64>,
    /// How many times further from the truth this device is. Both errors count as no less than
    /// rounding to the dtype gives.
    pub ratio: Option<f64>,
}
