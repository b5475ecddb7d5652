//! Where a build for coverage notes the statements that it reaches.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// A word for each of a module's [probes](crate::Module::probes), which that probe sets.
#[derive(Clone, Debug)]
pub struct Marks(Arc<[AtomicU32]>);

impl Marks {
    /// Where a simulator's kernels see the first. No allocation and no host process has this address.
    pub const ADDRESS: u64 = 0x1080_0000_0000;

    /// So many, with none set.
    pub fn new(count: usize) -> Self {
        Self((0..count).map(|_| AtomicU32::new(0)).collect())
    }

    /// The indices of those that are set.
    pub fn reached(&self) -> Vec<usize> {
        (0..self.0.len()).filter(|&index| self.0[index].load(Relaxed) != 0).collect()
    }
}

impl AsRef<[AtomicU32]> for Marks {
    fn as_ref(&self) -> &[AtomicU32] {
        &self.0
    }
}
