//! The `sim` backends: a vendor's toolchain, with a simulator in place of the GPU.

mod amd;
mod comgr;
mod disassembler;
mod gpu;
mod llvm;
mod nvidia;
mod program;
mod triton;

pub use disassembler::AmdDisassembler;
pub use gpu::{SimulatedGpu, Simulator};
pub use warpdiff_ptxsim::TensorMap;

use crate::{cuda, hip};
use warpdiff_hal::{Architecture, Device, Side, Toolchain, Unavailable};

/// A simulated GPU.
pub fn device(arch: Architecture) -> Result<Box<dyn Device>, Unavailable> {
    Ok(Box::new(SimulatedGpu::open(arch)?))
}

/// The vendor's compilers, giving the code that its simulator runs.
pub fn toolchain(arch: Architecture) -> Result<Box<dyn Toolchain>, Unavailable> {
    match arch.side() {
        Side::Cuda => cuda::toolchain_for(cuda::Product::Ptx, arch.name),
        Side::Hip => hip::toolchain(arch.name),
    }
}
