//! The golden store.
#![allow(missing_docs, unused_variables)]

use crate::{Origin, Recipe, Test};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use warpdiff_numerics::{Digest, Dtype, Tensor};

/// `Display` names the file and the cause. The caller adds the command that mends it.
#[derive(Clone, Debug, thiserror::Error)]
pub enum GoldenError {
    #[error("missing")]
    Missing(PathBuf),
    #[error("damaged")]
    Damaged { path: PathBuf, cause: String },
    #[error("stale")]
    Stale(String),
    #[error("newer")]
    NewerFormat { path: PathBuf, format: u64 },
    #[error("io")]
    Io { path: PathBuf, cause: String },
}

/// Where a golden came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Provenance {
    pub backend: String,
    pub emulated: bool,
    pub device: String,
    pub arch: String,
    pub driver: String,
    pub compiler: String,
    pub flags: Vec<String>,
    pub defines: IndexMap<String, String>,
    pub source: Digest,
}

/// `index.json`, less its `format`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Index {
    pub recorded: Provenance,
    pub cases: Vec<Case>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Case {
    pub origin: Origin,
    pub recipe: Recipe,
    /// Of each `in` and `inout` buffer's bytes, after `setup`.
    pub inputs: IndexMap<String, Digest>,
    pub outputs: IndexMap<String, Output>,
    pub file: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Output {
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    pub digest: Digest,
}

impl Index {
    /// Everything that makes a golden stale short of its input digests: other parameters, a recipe
    /// outside the domain, a `[[case]]` that it lacks, other output names, dtypes or shapes.
    pub fn check_against(&self, test: &Test) -> Result<(), GoldenError> {
        todo!()
    }
}

impl Case {
    /// Stale unless these are the digests that were recorded.
    pub fn check_inputs(&self, inputs: &IndexMap<String, Digest>) -> Result<(), GoldenError> {
        todo!()
    }
}

#[derive(Clone, Debug)]
pub struct Store {
    pub root: PathBuf,
}

impl Store {
    pub fn index(&self, test: &str) -> Result<Index, GoldenError> {
        todo!()
    }
    /// A case's outputs, checked against the index.
    pub fn outputs(
        &self,
        test: &str,
        case: &Case,
    ) -> Result<IndexMap<String, Tensor>, GoldenError> {
        todo!()
    }
    /// The name of every test that has a golden here.
    pub fn tests(&self) -> Vec<String> {
        todo!()
    }
    /// Starts a new golden. Nothing that a reader sees changes before [`Draft::commit`].
    pub fn draft(&self, test: &str) -> Result<Draft, GoldenError> {
        todo!()
    }
}

/// A golden that is being written, a case at a time. Dropping it leaves no trace.
pub struct Draft {}

impl Draft {
    pub fn add(
        &mut self,
        origin: Origin,
        recipe: Recipe,
        inputs: IndexMap<String, Digest>,
        outputs: &IndexMap<String, Tensor>,
    ) -> Result<(), GoldenError> {
        todo!()
    }
    pub fn cases(&self) -> &[Case] {
        todo!()
    }
    /// Replaces the test's golden, whole or not at all.
    pub fn commit(self, recorded: Provenance) -> Result<(), GoldenError> {
        todo!()
    }
}
