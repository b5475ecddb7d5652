//! The half of a backend that turns source into a module.

use crate::{Cache, Call, Fault, Kind, Module, Sources};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// A compiler for one architecture. It needs no GPU.
pub trait Toolchain {
    /// The compiler and its version, for reports: `NVRTC 13.0`.
    fn name(&self) -> String;

    /// Everything but the [`Unit`] that decides the module, for the cache's key: the compiler's
    /// exact version, the architecture, and a digest of the headers and options that we add.
    fn fingerprint(&self) -> String;

    /// Compiles the unit. An error shows the compiler's lines against the user's files.
    fn compile(&self, unit: &Unit) -> Result<Module, Fault>;
}

/// What to compile.
pub struct Unit<'a> {
    /// The flags, defines and names. Its paths are the user's: read files through `sources` alone.
    pub build: &'a Build,
    /// The source and its headers, as they were when the cache's key was taken.
    pub sources: &'a Sources,
    /// An empty folder, removed afterwards.
    pub scratch: &'a Path,
    /// For what many modules share, such as a precompiled header.
    pub cache: &'a Cache,
}

/// What to compile on one target.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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
    /// The host functions to call, in the spec's order. A build that has any names no kernels, and
    /// its module is a shared library with an entry for each.
    pub calls: Vec<Call>,
    /// What that library is linked with: each a bare name, as after `-l`, or an absolute path.
    pub libraries: Vec<PathBuf>,
    /// For coverage: the address of the marks, if Triton is to give each statement a probe.
    pub marks: Option<u64>,
}

impl Build {
    /// The `compiler` for called functions in plain C++, which is the host's own.
    pub const HOST_COMPILER: &str = "host";

    /// Whether the toolchain is given a compiled module: its `source`, or what Triton makes of that.
    pub fn is_prebuilt(&self) -> bool {
        is_prebuilt(&self.source) || self.is_triton()
    }

    /// Whether its `source` is Python.
    pub fn is_triton(&self) -> bool {
        self.source.extension().is_some_and(|extension| extension == "py")
    }

    /// The fault for asking of a compiled module what only source allows. `who` needs the source,
    /// as in "the cpu backends need".
    pub fn needs_source(&self, who: &str) -> Fault {
        let file = self.source.display();
        let why = match self.is_triton() {
            true => format!("{file} is Triton, and {who} C++"),
            false => format!("{file} is compiled already, and {who} its source"),
        };
        Fault::new(Kind::Unsupported, why)
    }
}

/// Whether a file is named as a compiled module, or as something that holds one.
pub fn is_prebuilt(file: &Path) -> bool {
    let modules = ["ptx", "cubin", "fatbin", "hsaco", "co", "hipfb", "o", "so"];
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    // A shared library's version follows its extension: `librocrand.so.1.1`.
    let unversioned = name.trim_end_matches(|c: char| c == '.' || c.is_ascii_digit());
    unversioned.ends_with(".so")
        || (file.extension())
            .is_some_and(|found| modules.iter().any(|known| found.eq_ignore_ascii_case(known)))
}
