//! The GPU that each side stands in for.

use crate::Limits;
use warpdiff_suite::Side;

/// What source and launches can observe of a GPU.
pub(super) struct Target {
    pub arch: &'static str,
    pub warp_size: u32,
    /// Bytes of `__shared__` variables that a kernel may have.
    pub static_shared: u64,
    pub limits: Limits,
}

impl Target {
    pub fn of(side: Side) -> Self {
        match side {
            Side::Cuda => Self {
                arch: "sm_90",
                warp_size: 32,
                static_shared: 48 << 10,
                limits: Limits::of(side),
            },
            Side::Hip => Self {
                arch: "gfx942",
                warp_size: 64,
                static_shared: 64 << 10,
                limits: Limits::of(side),
            },
        }
    }
}
