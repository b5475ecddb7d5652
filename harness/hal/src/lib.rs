//! What every backend has in common, whatever its vendor. It uses `numerics` alone, and knows
//! nothing of specs or of how cases are drawn.
//!
//! A backend is a [`Toolchain`] and a [`Device`]. The toolchain turns a [`Unit`] of source into a
//! [`Module`], and needs no GPU. The device runs that module on an [`arena::Arena`], which holds a
//! case's buffers. Whatever goes wrong in either is a [`Fault`].
//!
//! [`Architecture`] is the one table of what is known of each GPU.
//!
//! Internal to warpdiff: this API may change in any release.

#![forbid(unsafe_code)]

mod architecture;
pub mod arena;
mod board;
mod buffer;
mod cache;
mod call;
mod device;
mod diagnostic;
mod fault;
mod kind;
mod marks;
mod module;
mod occupancy;
mod place;
mod ptxas;
mod side;
mod sources;
mod toolchain;
pub mod trace;

pub use architecture::{Architecture, Family, Fp8Flavour, MatrixUnit, sm_number, sm_runs_on};
pub use board::Board;
pub use buffer::{Buffer, Role};
pub use cache::Cache;
pub use call::{Argument, Call, SharedLibrary, Success};
pub use device::{
    Device, DeviceInfo, DeviceMemory, Direction, Limits, Nudge, PackedArg, PackedLaunch, Program,
    Queue, Rounding, RunOptions,
};
pub use diagnostic::{Diagnostic, Severity};
pub use fault::{Fault, Remark, Unavailable};
pub use kind::Kind;
pub use marks::Marks;
pub use module::{Class, CompilerReads, Kernel, Module, Parameter, Symbol, Usage};
pub use occupancy::Capacity;
pub use place::{Place, shown_path};
pub use ptxas::PtxasOptions;
pub use side::Side;
pub use sources::{SourceFile, Sources};
pub use toolchain::{Build, Toolchain, Unit, is_prebuilt};
