//! An interpreter for NVIDIA's PTX. Of warpdiff's crates it may use numerics, hal, image and simt.
//!
//! [`Executable::load`] parses a module. When a kernel is first launched, each of its instructions
//! becomes one or more ops, each of which runs on a whole warp. An instruction or a modifier that is
//! not implemented ends the launch as `unsupported`, but only if a thread reaches it.
//!
//! Each module uses only those above it:
//!
//! | Module | Job |
//! |---|---|
//! | `registers`, `number`, `sfu`, `tensor_map` | rows of 32 lanes; the GPU's exact arithmetic; its approximate functions; how it describes a tensor |
//! | `state` | what instructions work on: a warp's registers and stacks, and a block's memory and findings |
//! | `meaning`, `op`, `decode` | an instruction that is ready to run, what it is to a traced run, and the means to make one |
//! | `ptxas` | what NVIDIA's assembler does to arithmetic, such as fusing a product into a sum |
//! | `isa` | the instructions, in families |
//! | `link` | a kernel and its callees as one list of ops, ordered so that lanes reconverge |
//! | `run` | how the lanes of a warp and the warps of a block take turns |
//! | `executable` | a module, its variables and its launches |
//!
//! The tools in `hardware/` record what a GPU does, and the tests hold this crate to that.
//!
//! Internal to warpdiff: this API may change in any release.

#![forbid(unsafe_code)]

mod decode;
mod executable;
mod isa;
mod link;
mod meaning;
mod number;
mod op;
mod ptxas;
mod registers;
mod run;
mod sfu;
mod state;
mod tensor_map;
#[cfg(test)]
mod testing;

pub use executable::Executable;
pub use tensor_map::TensorMap;
