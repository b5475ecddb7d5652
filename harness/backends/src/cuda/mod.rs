//! The `cuda` backend.

use crate::{Device, Toolchain, Unavailable};

/// Opens the GPU with this ordinal.
pub fn device(_ordinal: u32) -> Result<Box<dyn Device>, Unavailable> {
    Err(Unavailable { message: "not built".into(), hardware_present: false })
}

/// Loads the run-time compiler, to compile for `arch`.
pub fn toolchain(_arch: &str) -> Result<Box<dyn Toolchain>, Unavailable> {
    Err(Unavailable { message: "not built".into(), hardware_present: false })
}
