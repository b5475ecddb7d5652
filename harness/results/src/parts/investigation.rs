//! What `explain` and `calibrate` find by experiment.

use super::Origin;
use serde::{Deserialize, Serialize};
use warpdiff_hal::Place;

/// What `explain` and `calibrate` add to a result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct InvestigationPart {
    /// What was tried.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub experiments: Vec<Experiment>,
    /// What the experiments showed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    /// The tolerances that `calibrate` proposes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub proposals: Vec<Proposal>,
}

/// One change, and how far apart two results were with it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Experiment {
    /// What was compared, and under which changes.
    pub change: String,
    /// How many elements were compared.
    pub elements: u64,
    /// How many of them differ.
    pub differing: u64,
    /// The greatest distance between two finite values.
    pub max_ulp: f64,
    /// Why it could not be carried out, if it could not.
    pub failed: Option<String>,
}

/// Something that the experiments showed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Finding {
    /// One of the result's `causes`, or what else this is about: `launch`, `oracle`, `note`.
    pub subject: String,
    /// The finding, in words.
    pub text: String,
    /// The flag or edit that would remove the drift.
    pub remedy: Option<String>,
    /// The line where its cause arises, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
    /// What each side does there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
}

/// A tolerance for one output.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Proposal {
    /// The buffer's name.
    pub buffer: String,
    /// The tolerance, as a spec writes it: `{ ulp = 8, scale = "row" }`.
    pub tolerance: String,
    /// The spec's own tolerance, in words.
    pub current: String,
    /// What the proposal rests on.
    pub reason: String,
}
