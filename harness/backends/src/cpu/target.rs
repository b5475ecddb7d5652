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
                limits: Limits {
                    threads: 1024,
                    block: [1024, 1024, 64],
                    grid: [i32::MAX as u64, 65535, 65535],
                    extent: None,
                    shared: 227 << 10,
                },
            },
            Side::Hip => Self {
                arch: "gfx942",
                warp_size: 64,
                static_shared: 64 << 10,
                limits: Limits {
                    threads: 1024,
                    block: [1024; 3],
                    grid: [i32::MAX as u64, 65536, 65536],
                    extent: Some(u32::MAX as u64),
                    shared: 64 << 10,
                },
            },
        }
    }
}
