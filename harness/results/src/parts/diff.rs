//! What `diff` finds of a tensor.

use serde::{Deserialize, Serialize};

/// What `diff` adds to the result for a tensor.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DiffPart {
    /// How many elements were compared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub elements: Option<u64>,
    /// How many of them are over tolerance.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mismatches: Option<u64>,
    /// The tensor's name without its step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub series: Option<String>,
    /// The step of training that its name gives.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<u64>,
    /// `‖got − want‖ / ‖want‖`, over the elements that are finite on both sides.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relative_l2: Option<f64>,
    /// The cosine of the angle between the two.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cosine: Option<f64>,
    /// The factor that brings `want` nearest to `got`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slope: Option<f64>,
    /// Whether `relative_l2` is far above that of the earlier steps.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub jumps: bool,
    /// With `--noise`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub noise: Option<Noise>,
}

/// How a tensor's error stands to that of harmless runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Noise {
    /// The greatest among the noise runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relative_l2: Option<f64>,
    /// The figure that is furthest out: `gain`, `row-spread`…
    pub figure: String,
    /// That figure as a multiple of what the noise allows. Over 1 fails.
    pub excess: f64,
}
