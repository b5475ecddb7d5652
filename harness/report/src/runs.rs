//! What a report holds for the sake of merging it with others.

use serde::{Deserialize, Serialize};

/// One command on one backend. It is listed even if it had no test, as in an empty shard.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    /// `run`, `fuzz`…
    pub command: String,
    /// The backend's name.
    pub backend: String,
    /// The value of `--label`.
    pub label: Option<String>,
    /// The share of the tests that it took, if not all.
    pub shard: Option<Share>,
}

/// One shard of a suite.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Share {
    /// Which, from 1.
    pub index: u64,
    /// Of how many.
    pub count: u64,
    /// How many tests all the shards have together.
    pub tests: u64,
    /// A digest of those tests, which every shard must agree on.
    pub suite: String,
}

/// A kernel's time beside its time on another backend.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RelativeTime {
    /// The other backend, with its label.
    pub against: String,
    /// This median over that one.
    pub ratio: f64,
}
