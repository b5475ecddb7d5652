//! What a toolchain makes, and a device runs.

use crate::{Call, Place, PtxasOptions, SharedLibrary};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// Compiled kernels.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Module {
    /// A cubin, PTX, a code object or a shared library.
    #[serde(with = "serde_bytes")]
    pub image: Vec<u8>,
    /// In the order of the build's `kernels`.
    pub kernels: Vec<Kernel>,
    /// In the order of the build's `symbols`.
    pub symbols: Vec<Symbol>,
    /// The build's `calls`, with each scalar in its parameter's type and each success settled.
    pub calls: Vec<Call>,
    /// The library that has their functions, if `image` has only their entries.
    pub library: Option<SharedLibrary>,
    /// What the user should know, such as a flag that means nothing here.
    pub warnings: Vec<String>,
    /// The CUDA names that were renamed for HIP.
    pub renames: Vec<String>,
    /// Whether it uses CUDA's FP8 types where ROCm has no such flavour, so that warpdiff's own
    /// conversions took their place.
    pub lacks_ocp_fp8: bool,
    /// What made it, where that is not the backend's own compiler: `nvcc 13.0`.
    pub compiler: Option<String>,
    /// For a simulator of PTX: how a GPU's machine code would be made of it.
    pub ptxas: PtxasOptions,
    /// The `.ptx` file that it is, if it is one.
    pub ptx_file: Option<PathBuf>,
    /// The least dynamic shared memory of each launch, where the compiler decides that, as Triton does.
    pub dynamic_shared: u64,
    /// In a build for coverage: the statement that sets each of the [`Marks`](crate::Marks).
    pub probes: Vec<Place>,
    /// What the compile cache must watch.
    pub reads: CompilerReads,
}

/// What a toolchain knows of the headers that its compiler read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CompilerReads {
    /// The files outside its scratch folder, if the compiler lists them.
    pub files: Option<Vec<PathBuf>>,
    /// The folders that it searches unasked.
    pub folders: Vec<PathBuf>,
}

/// A kernel as it was compiled.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Kernel {
    /// The name in the spec.
    pub name: String,
    /// The name in the image.
    pub lowered: String,
    /// What it takes.
    pub parameters: Vec<Parameter>,
    /// Bytes of static shared memory.
    pub static_shared: u64,
    /// The most threads that a block may have, if the kernel sets a bound.
    pub max_threads: Option<u64>,
    /// What it takes of a GPU, if it is a GPU's machine code.
    pub usage: Option<Usage>,
}

/// The registers and memory that a kernel's machine code takes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// For each thread; on AMD, the vector registers.
    pub registers: u32,
    /// For each wave, on AMD.
    pub scalar_registers: Option<u32>,
    /// What each thread stores for want of registers. A cubin does not say: its compiler's log does.
    pub spilled_bytes: Option<u64>,
    /// Each thread's stack, spills included.
    pub local_bytes: u64,
    /// Lanes in a warp or wave.
    pub lanes: u32,
}

/// One parameter of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameter {
    /// Its size in bytes.
    pub size: usize,
    /// What sort of type it has.
    pub class: Class,
}

/// What sort of type a parameter has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Class {
    /// Any pointer.
    Pointer,
    /// An integer, `bool` or enumeration.
    Integer,
    /// `float` or `double`.
    Float,
    /// A struct (`__half` is one), or a type that the compiler does not disclose.
    Other,
}

/// A `__constant__` or `__device__` variable that a buffer stands for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Symbol {
    /// The name in the spec.
    pub name: String,
    /// The name in the image.
    pub lowered: String,
    /// Its size in bytes.
    pub size: usize,
}
