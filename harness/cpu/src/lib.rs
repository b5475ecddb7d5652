//! The `cpu` and `cpu:wave64` backends: GPU source through the host's C++ compiler. It uses
//! `numerics`, `hal`, `cxx`, `image` and `simt`.
//!
//! `compile` preprocesses the source, rewrites the few things that plain C++ can't say, and links
//! it with the headers in `include` into a shared library. `run` loads that library and runs each
//! block on one OS thread, with a fiber for each GPU thread. `layout` is what the first hands to the
//! second, and `run/abi.rs` is what the loaded code and the scheduler share.
//!
//! For a `[[call]]`, [`build_library`] builds the host code too, and the runtime that it calls has
//! its kernels as [`DeviceCode`].
//!
//! Internal to warpdiff: this API may change in any release.

mod compile;
mod host_compiler;
mod layout;
mod run;

pub use compile::runtime_major;
pub use host_compiler::HostCompiler;
pub use run::{DeviceCode, Launched};

use std::path::PathBuf;
use warpdiff_cxx::{calls, strip};
use warpdiff_hal::{Device, Fault, Module, Side, Toolchain, Unavailable, Unit};

/// The host, standing in for sm_90 or gfx942.
pub fn device(side: Side) -> Result<Box<dyn Device>, Unavailable> {
    Ok(Box::new(run::HostDevice::new(side)))
}

/// The host's C++ compiler, set up for one side.
pub fn toolchain(side: Side) -> Result<Box<dyn Toolchain>, Unavailable> {
    Ok(Box::new(compile::HostToolchain::new(HostCompiler::find()?, side)))
}

/// The host, standing in for a gfx942 with 32 lanes: only the width differs from `cpu:wave64`.
pub fn narrow_device() -> Result<Box<dyn Device>, Unavailable> {
    Ok(Box::new(run::HostDevice::new(Side::Hip).with_lanes(32)))
}

/// The toolchain of [`narrow_device`].
pub fn narrow_toolchain() -> Result<Box<dyn Toolchain>, Unavailable> {
    Ok(Box::new(compile::HostToolchain::new(HostCompiler::find()?, Side::Hip).with_lanes(32)))
}

/// As [`toolchain`], with the compiler that `command` starts, whatever the environment names.
pub fn toolchain_with(side: Side, command: &str) -> Result<Box<dyn Toolchain>, Unavailable> {
    let compiler = HostCompiler::named(command).map_err(|why| Unavailable {
        message: format!("`{command}` {why}"),
        hardware_present: false,
    })?;
    Ok(Box::new(compile::HostToolchain::new(compiler, side)))
}

/// Builds a unit that has calls into a shared library, linked with the files of `runtime`.
pub fn build_library(
    side: Side,
    lanes: u32,
    unit: &Unit,
    runtime: &[PathBuf],
) -> Result<Module, Fault> {
    let compiler = HostCompiler::find()?;
    let toolchain = compile::HostToolchain::new(compiler, side).with_lanes(lanes);
    let called = compile::Called { entries: &calls::entries(&unit.build.calls), runtime };
    strip::for_call(unit, called.entries, &|unit| toolchain.library(unit, called))
}

/// For the fuzzer: rewrites any text as source, and says whether its lines stayed where they were.
pub fn rewriting_keeps_lines(text: &str) -> bool {
    compile::keeps_lines(text)
}
