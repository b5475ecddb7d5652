//! What a test is run on, and the settings that depend on it.

use crate::launch::LaunchSpec;
use crate::tolerance::ToleranceSpec;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use warpdiff_hal::{Architecture, Build, Side};
use warpdiff_numerics::Dtype;

/// What a spec needs to know of a backend.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    /// Its side.
    pub side: Side,
    /// `sm_90`, `gfx942`.
    pub arch: String,
    /// Lanes in a warp or wave.
    pub warp_size: u32,
    /// In full, without variant or host: `cpu:wave32`, `cpu:wave64`, `cuda:0`, `sim:gfx942`.
    pub backend: String,
    /// What follows the `+` in the backend's name.
    pub variant: Option<String>,
}

impl Target {
    /// The `backend` of the spec's oracle, where that is the reference.
    pub const ORACLE: &str = "oracle";

    /// Whether it is the spec's oracle, and no kernel runs.
    pub fn is_oracle(&self) -> bool {
        self.backend == Self::ORACLE
    }

    /// The `cpu` backend of a side.
    pub fn cpu(side: Side) -> Self {
        let Architecture { name: arch, lanes: warp_size, .. } = Architecture::default_for(side);
        let backend = format!("cpu:wave{warp_size}");
        Self { side, arch: arch.into(), warp_size, backend, variant: None }
    }

    /// Whether this is that architecture. ROCm appends features, as in `gfx90a:xnack-`.
    pub(crate) fn has_arch(&self, arch: &str) -> bool {
        self.arch.split(':').next() == Some(arch)
    }
}

/// The names that `compiler` takes, each with its side. Each is also a variant that every spec has.
pub(crate) const COMPILERS: [(&str, Side); 5] = [
    ("nvrtc", Side::Cuda),
    ("nvcc", Side::Cuda),
    ("hiprtc", Side::Hip),
    ("hipcc", Side::Hip),
    ("clang", Side::Hip),
];

/// The side that the compiler of this name is for.
pub(crate) fn side_of_compiler(name: &str) -> Option<Side> {
    COMPILERS.iter().find(|(known, _)| *known == name).map(|&(_, side)| side)
}

/// The targets that a table applies to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Selector {
    pub variant: Option<String>,
    pub side: Option<Side>,
    pub arch: Option<String>,
}

impl Selector {
    /// Whether it applies wherever `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        (self.variant.is_none() || self.variant == other.variant)
            && (self.side.is_none() || self.side == other.side)
            && (self.arch.is_none() || self.arch == other.arch)
    }

    pub fn matches(&self, target: &Target) -> bool {
        (self.variant.is_none() || self.variant == target.variant)
            && self.side.is_none_or(|side| side == target.side)
            && self.arch.as_ref().is_none_or(|arch| target.has_arch(arch))
    }
}

/// The settings of one table: a spec's top level, `[hip]`, `[variant.fast.cuda.sm_90]`…
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Layer {
    pub selector: Selector,
    pub source: Option<PathBuf>,
    pub include: Vec<PathBuf>,
    pub defines: IndexMap<String, String>,
    pub flags: Vec<String>,
    #[serde(default)]
    pub libraries: Vec<PathBuf>,
    pub compiler: Option<String>,
    pub compat: Option<bool>,
    /// Its `[[launch]]` or its `[[call]]` tables.
    pub launches: Option<Vec<LaunchSpec>>,
    pub tolerances: IndexMap<String, ToleranceSpec>,
    pub flavours: IndexMap<String, Dtype>,
    pub compile_commands: Option<PathBuf>,
    /// The files that its flags came from.
    pub read: Vec<PathBuf>,
    /// The headers that its flags force in.
    pub forced: Vec<PathBuf>,
    /// Why nothing that it applies to can be built.
    pub broken: Option<String>,
}

impl Layer {
    /// Its compiler, unless that is the other side's.
    pub fn compiler_for(&self, side: Option<Side>) -> Option<&String> {
        let applies =
            |name: &&String| *name == Build::HOST_COMPILER || side_of_compiler(name) == side;
        self.compiler.as_ref().filter(applies)
    }

    /// Has the compiler read this header first.
    pub fn force(&mut self, header: PathBuf) {
        self.flags.extend(["-include".to_owned(), header.to_string_lossy().into_owned()]);
        self.forced.push(header);
    }
}

/// The folders and macros of some layers. A later layer wins, so its folders are searched first.
pub(crate) fn preprocessor<'a>(
    layers: impl DoubleEndedIterator<Item = &'a Layer> + Clone,
) -> (Vec<PathBuf>, IndexMap<String, String>) {
    let include: indexmap::IndexSet<_> = layers.clone().rev().flat_map(|l| &l.include).collect();
    (include.into_iter().cloned().collect(), layers.flat_map(|l| l.defines.clone()).collect())
}

/// Whether a folder of headers is the system's or a toolkit's.
pub fn is_toolkit(folder: &Path) -> bool {
    let landmarks = ["stdio.h", "cuda_runtime.h", "hip/hip_runtime.h"];
    landmarks.iter().any(|header| folder.join(header).is_file())
}
