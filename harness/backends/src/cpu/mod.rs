//! The `cpu` and `cpu:wave64` backends.

pub(crate) mod compiler;

use crate::{Device, Toolchain, Unavailable};
use warpdiff_suite::Side;

/// The host, standing in for sm_90 or gfx942.
pub fn device(_side: Side) -> Result<Box<dyn Device>, Unavailable> {
    todo!()
}

/// The host's C++ compiler, set up for one side.
pub fn toolchain(_side: Side) -> Result<Box<dyn Toolchain>, Unavailable> {
    todo!()
}
