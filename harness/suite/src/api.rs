//! The crate's interface.
#![allow(missing_docs, unused_variables)]

use crate::Kind;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::time::Duration;
use warpdiff_numerics::{Dtype, Tensor, Tolerance};

/// A fault in a spec. `Display` gives `file:line:column: cause`, the quoted line with a caret, and `help: …`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct SpecError {
    pub place: Option<Place>,
    pub message: String,
    pub help: Option<String>,
}

/// A line of a file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Place {
    pub file: PathBuf,
    pub line: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    Cuda,
    Hip,
}

/// What a spec needs to know of a backend.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub side: Side,
    /// `sm_90`, `gfx942`.
    pub arch: String,
    pub warp_size: u32,
    /// In full, without variant or host: `cpu:wave32`, `cpu:wave64`, `cuda:0`, `sim:gfx942`.
    pub backend: String,
    pub variant: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Project {
    pub root: PathBuf,
    pub kernels: PathBuf,
    pub golden: PathBuf,
    pub hosts: IndexMap<String, Vec<String>>,
}

/// A test, or the reason that its spec can't be read.
#[derive(Clone, Debug)]
pub struct Entry {
    pub name: String,
    pub path: PathBuf,
    pub test: Result<Test, SpecError>,
}

impl Project {
    /// The project that `folder` is in.
    pub fn find(folder: &Path) -> Result<Self, SpecError> {
        todo!()
    }
    /// The tests under `paths` (by default `kernels`), each once, sorted by name. A path that does
    /// not exist is the error; a bad spec, or two specs with one name, is that entry's.
    pub fn discover(&self, paths: &[PathBuf]) -> Result<Vec<Entry>, SpecError> {
        todo!()
    }
}

/// One test: a spec, with one combination of its matrix and the project's defaults applied.
/// Paths in it are absolute. It travels to workers as MessagePack, and into saved cases as JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Test {
    pub name: String,
    pub path: PathBuf,
    pub description: Option<String>,
    pub timeout: Duration,
    pub deterministic: bool,
    pub host: Option<Host>,
    pub allows: Vec<Allow>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Allow {
    pub kind: Kind,
    pub reason: String,
}

impl Allow {
    /// Whether this silences a finding of `kind` that involves these lines and this buffer.
    pub fn covers(&self, kind: Kind, places: &[Place], buffer: Option<&str>) -> bool {
        todo!()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Expect {
    pub skip: bool,
    pub kind: Option<Kind>,
    pub reason: String,
}

/// What to compile on one target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Build {
    pub source: PathBuf,
    pub include: Vec<PathBuf>,
    pub defines: IndexMap<String, String>,
    pub flags: Vec<String>,
    /// As the spec gives it; `None` for the backend's default.
    pub compiler: Option<String>,
    pub compat: bool,
    /// The C++ names of the kernels that any launch uses, each once.
    pub kernels: Vec<String>,
    /// The C++ names of the buffers' `symbol`s.
    pub symbols: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Number {
    Int(i64),
    Float(f64),
}

impl std::fmt::Display for Number {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Int(n) => write!(f, "{n}"),
            Self::Float(x) => write!(f, "{x:?}"),
        }
    }
}

/// Named numbers, in the spec's order.
pub type Params = IndexMap<String, Number>;

/// All that it takes to make a case's inputs again: parameters, seed and planted values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub params: Params,
    pub seed: u64,
}

/// Why a case is in a golden.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    Edge,
    Drawn,
    Pinned,
    Regression,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    In,
    Out,
    Inout,
    Scratch,
}

impl Role {
    /// Whether the buffer is compared afterwards.
    pub fn is_output(self) -> bool {
        matches!(self, Self::Out | Self::Inout)
    }
}

/// A buffer in one case on one target.
#[derive(Clone, Debug, PartialEq)]
pub struct Buffer {
    pub name: String,
    pub role: Role,
    /// With the target's FP8 flavour.
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    pub tolerance: Tolerance,
    pub symbol: Option<String>,
}

/// An argument with its expressions evaluated.
#[derive(Clone, Debug, PartialEq)]
pub enum Arg {
    /// The buffer at this index of [`Test::buffers`], from this element on.
    Buffer {
        index: usize,
        offset: usize,
    },
    Null,
    Scalar {
        dtype: Dtype,
        bits: u64,
    },
    Struct(Vec<Arg>),
}

/// One launch, with `when` and `repeat` applied.
#[derive(Clone, Debug, PartialEq)]
pub struct Launch {
    pub kernel: String,
    pub grid: [u64; 3],
    pub block: [u64; 3],
    pub shared: u64,
    pub args: Vec<Arg>,
    pub place: Place,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Host {
    pub source: PathBuf,
    /// The spec's top-level `include` and `defines`.
    pub include: Vec<PathBuf>,
    pub defines: IndexMap<String, String>,
    pub setup: Option<HostCall>,
    pub oracle: Option<HostCall>,
    pub normalize: Option<HostCall>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HostCall {
    pub function: String,
    pub place: Place,
    pub parameters: Vec<HostParameter>,
}

/// What a host function takes, which is known without a case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum HostParameter {
    /// Never `scratch`; in `setup`, only `in` and `inout`.
    Buffer { index: usize, dtype: Dtype, role: Role },
    /// `f32`, `f64`, an integer or `bool`.
    Scalar(Dtype),
    /// One of `setup`'s `scalars`, written through a pointer.
    Result { name: String, dtype: Dtype },
}

impl Test {
    /// Fails for a variant that neither the spec nor the project has.
    pub fn build(&self, target: &Target) -> Result<Build, SpecError> {
        todo!()
    }
    /// The first `[[expect]]` that applies.
    pub fn expectation(&self, target: &Target) -> Option<&Expect> {
        todo!()
    }
    /// The cases that `record` stores: always the same for one spec, whatever the backend.
    pub fn recorded_cases(&self) -> Result<Vec<(Origin, Recipe)>, SpecError> {
        todo!()
    }
    /// Every buffer, in the spec's order.
    pub fn buffers(&self, target: &Target, recipe: &Recipe) -> Result<Vec<Buffer>, SpecError> {
        todo!()
    }
    /// What each buffer holds at first, in the spec's own dtype (not the target's flavour), before
    /// `setup`. `None` for `out`, and for `scratch` without `data`.
    pub fn inputs(
        &self,
        target: &Target,
        recipe: &Recipe,
    ) -> Result<Vec<Option<Tensor>>, SpecError> {
        todo!()
    }
    /// The launches in order. `scalars` are those that `setup` wrote.
    pub fn launches(
        &self,
        target: &Target,
        recipe: &Recipe,
        scalars: &Params,
    ) -> Result<Vec<Launch>, SpecError> {
        todo!()
    }
    /// The bits of each [`HostParameter::Scalar`] of `call`, in order.
    pub fn host_scalars(
        &self,
        call: &HostCall,
        recipe: &Recipe,
        scalars: &Params,
    ) -> Result<Vec<u64>, SpecError> {
        todo!()
    }
}
