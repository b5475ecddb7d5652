//! The one table of what the shim exports.

use warpdiff_hal::Side;

/// A vendor's interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Api {
    /// `libcudart`.
    CudaRuntime,
    /// `libcuda`.
    CudaDriver,
    /// `libamdhip64`, which has the module calls too.
    HipRuntime,
}

impl Api {
    /// Whose it is.
    pub fn side(self) -> Side {
        match self {
            Self::CudaRuntime | Self::CudaDriver => Side::Cuda,
            Self::HipRuntime => Side::Hip,
        }
    }
}

/// One release of an interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Library {
    /// The interface.
    pub api: Api,
    /// The number in its soname: 12 or 13 for CUDA, 1 for its driver, and 5 to 7 for HIP.
    pub major: u32,
}

/// A symbol, less the suffix that makes the null stream the calling thread's own.
pub(crate) fn without_per_thread(name: &str) -> &str {
    ["_ptsz", "_ptds", "_spt"].iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name)
}
