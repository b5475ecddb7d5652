//! The shape of a launch.

use crate::Schedule;

/// How to run a kernel.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Whether to look for races, unwritten values and reads just out of bounds.
    pub sanitize: bool,
    /// What each word of registers, shared memory and local memory holds before it is written.
    pub poison: u32,
    /// Seeds the order of blocks and warps. 0 is ascending order.
    pub schedule: u64,
    /// Whether to record the launch's [`Footprint`](crate::Footprint). It needs `sanitize`.
    pub footprint: bool,
}

/// A launch, less its kernel and its arguments.
#[derive(Clone, Copy, Debug)]
pub struct Launch {
    /// Blocks in each dimension.
    pub grid: [u32; 3],
    /// Threads in each dimension.
    pub block: [u32; 3],
    /// Bytes of dynamic shared memory.
    pub shared: u32,
    /// How to run it.
    pub options: Options,
}

impl Launch {
    /// Blocks in the grid.
    pub fn blocks(&self) -> u64 {
        self.grid.iter().fold(1, |all, &size| u64::saturating_mul(all, size.into()))
    }

    /// Threads in a block.
    pub fn threads(&self) -> usize {
        self.block.iter().fold(1, |all, &size| usize::saturating_mul(all, size as usize))
    }

    /// The index of the block of this *rank*: its place in the order in which blocks start.
    pub fn block_at(&self, rank: u64) -> [u32; 3] {
        coordinates(Schedule(self.options.schedule).block(rank, self.blocks()), self.grid)
    }
}

/// The x, y and z of the `nth` item in a box of this size, where x varies fastest.
#[inline]
pub fn coordinates(nth: u64, size: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = size.map(u64::from);
    if nth < x {
        return [nth as u32, 0, 0];
    }
    [nth % x, nth / x % y, nth / x / y].map(|at| at as u32)
}
