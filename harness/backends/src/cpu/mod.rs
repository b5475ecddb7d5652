//! The `cpu` and `cpu:wave64` backends: GPU source through the host's C++ compiler.
//!
//! [`build`] preprocesses the source, rewrites the few things that plain C++ can't say, and links
//! it with the headers in `include/cpu` into a shared library. [`run`] loads that library and runs
//! each block on one OS thread, with a fiber for each GPU thread. The two meet in [`image`] and in
//! the C table of `run/abi.rs`.

mod build;
pub(crate) mod compiler;
mod image;
mod run;
mod target;

use crate::{Device, Toolchain, Unavailable};
use compiler::Compiler;
use warpdiff_suite::Side;

/// The host, standing in for sm_90 or gfx942.
pub fn device(side: Side) -> Result<Box<dyn Device>, Unavailable> {
    Ok(Box::new(run::Host::new(side)))
}

/// The host's C++ compiler, set up for one side.
pub fn toolchain(side: Side) -> Result<Box<dyn Toolchain>, Unavailable> {
    Ok(Box::new(build::HostToolchain::new(Compiler::find()?, side)))
}

/// The host, standing in for a gfx942 with 32 lanes: only the width differs from `cpu:wave64`.
pub(crate) fn narrow_device() -> Result<Box<dyn Device>, Unavailable> {
    Ok(Box::new(run::Host::new(Side::Hip).with_lanes(32)))
}

/// The toolchain of [`narrow_device`].
pub(crate) fn narrow_toolchain() -> Result<Box<dyn Toolchain>, Unavailable> {
    Ok(Box::new(build::HostToolchain::new(Compiler::find()?, Side::Hip).with_lanes(32)))
}

/// As [`toolchain`], with the compiler that `command` starts, whatever the environment names.
pub fn toolchain_with(side: Side, command: &str) -> Result<Box<dyn Toolchain>, Unavailable> {
    let compiler = Compiler::named(command).map_err(|why| Unavailable {
        message: format!("`{command}` {why}"),
        hardware_present: false,
    })?;
    Ok(Box::new(build::HostToolchain::new(compiler, side)))
}
