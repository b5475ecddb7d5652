//! What a test is run on, and the settings that depend on it.

use crate::buffer::ToleranceSpec;
use crate::launch::LaunchSpec;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use warpdiff_numerics::Dtype;

/// Which vendor's macros are defined, and which of `[cuda]` and `[hip]` applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    /// NVIDIA's.
    Cuda,
    /// AMD's.
    Hip,
}

impl Side {
    /// The name of the side's table.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Cuda => "cuda",
            Self::Hip => "hip",
        }
    }

    /// The side that names its architectures like `arch`.
    pub fn of_arch(arch: &str) -> Option<Self> {
        let numbered = |prefix| {
            arch.strip_prefix(prefix).is_some_and(|rest: &str| {
                rest.starts_with(|c: char| c.is_ascii_digit())
                    && rest.chars().all(|c| c.is_ascii_digit() || ('a'..='f').contains(&c))
            })
        };
        numbered("sm_").then_some(Self::Cuda).or(numbered("gfx").then_some(Self::Hip))
    }
}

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
    /// The `cpu` backend of a side.
    pub fn cpu(side: Side) -> Self {
        let (arch, warp_size) = match side {
            Side::Cuda => ("sm_90", 32),
            Side::Hip => ("gfx942", 64),
        };
        let backend = format!("cpu:wave{warp_size}");
        Self { side, arch: arch.into(), warp_size, backend, variant: None }
    }

    /// Whether this is that architecture. ROCm appends features, as in `gfx90a:xnack-`.
    pub(crate) fn has_arch(&self, arch: &str) -> bool {
        self.arch.split(':').next() == Some(arch)
    }
}

/// What to compile on one target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Build {
    /// The file with the kernels.
    pub source: PathBuf,
    /// Folders to search for headers, in order.
    pub include: Vec<PathBuf>,
    /// Macros and their values.
    pub defines: IndexMap<String, String>,
    /// The compiler's flags, less any `-I`.
    pub flags: Vec<String>,
    /// As the spec gives it; `None` for the backend's default.
    pub compiler: Option<String>,
    /// Whether CUDA's names are renamed on the HIP side.
    pub compat: bool,
    /// The C++ names of the kernels that any launch uses, each once.
    pub kernels: Vec<String>,
    /// The C++ names of the buffers' `symbol`s.
    pub symbols: Vec<String>,
}

impl Build {
    /// Whether its `source` is a compiled module.
    pub fn is_prebuilt(&self) -> bool {
        is_prebuilt(&self.source)
    }
}

/// Whether a file is named as a compiled module, or as something that holds one.
pub fn is_prebuilt(file: &Path) -> bool {
    let modules = ["ptx", "cubin", "fatbin", "hsaco", "co", "hipfb", "o", "so"];
    file.extension().is_some_and(|found| modules.iter().any(|it| found.eq_ignore_ascii_case(it)))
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
    pub compiler: Option<String>,
    pub compat: Option<bool>,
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
        let owner = |name: &str| if name.starts_with("hip") { Side::Hip } else { Side::Cuda };
        self.compiler.as_ref().filter(|name| Some(owner(name)) == side)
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
