//! The renames that turn CUDA source into HIP.

use crate::sources::Sources;

/// The renames that these sources use, each as `__shfl_sync -> __shfl`.
pub fn used(_sources: &Sources) -> Vec<String> {
    Vec::new()
}
