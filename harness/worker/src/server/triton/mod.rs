//! Triton's kernels: compiling one that a spec names, and running one that Python hands over.

mod launch;
mod toolchain;

pub(super) use launch::TritonRunner;
pub(super) use toolchain::WithTriton;
