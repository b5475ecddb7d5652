//! Toolchains, devices, the compile cache, and the worker process that holds them.
//!
//! A backend is a [`Toolchain`] (source to module, needs no GPU) and a [`Device`] (module and
//! memory to outputs). Both run only in workers, so that whatever kills one costs a single test.
//!
//! Internal to warpdiff: this API may change in any release.

mod alignment;
mod architecture;
pub mod arena;
pub mod cache;
mod choice;
mod client;
pub mod cpu;
pub mod cuda;
mod device;
mod fault;
mod gpu;
pub mod hip;
mod library;
mod name;
mod offline;
mod prebuilt;
mod protocol;
pub mod renames;
mod rtc;
pub mod sim;
pub mod sources;
pub mod strip;
mod toolchain;
mod worker;

pub use alignment::{Alignment, FloatMode, math_functions};
pub use architecture::Architecture;
pub use client::{Backend, Compiler, Launcher, Prepared, Stopped, relay};
pub use device::{
    Device, DeviceInfo, Limits, PackedArg, PackedLaunch, Program, Rounding, RunOptions,
};
pub use fault::{Fault, Unavailable};
pub use name::{BackendName, Choice, Platform};
pub use prebuilt::is_module;
pub use protocol::{CaseRequest, Outcome, Trial, is_message};
pub use toolchain::{Class, Kernel, Module, Parameter, Symbol, Toolchain, Unit, Usage};
pub use worker::serve;
