//! Running a launch: its arguments, its workgroups and their waves.

mod dispatch;
mod grid;
pub(crate) mod group;
mod hostcall;
mod printf;
pub(crate) mod races;
pub(crate) mod report;
pub(crate) mod wave;

use crate::memory::Bytes;
use crate::{Fault, Kernel, Memory, Module};
use dispatch::Dispatch;

/// A kernel, its shape and its arguments.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    /// One of the module's kernels.
    pub kernel: &'a Kernel,
    /// Workgroups in each dimension.
    pub grid: [u32; 3],
    /// Threads in each dimension.
    pub block: [u32; 3],
    /// Bytes of dynamic LDS.
    pub shared: u32,
    /// The bytes of each parameter.
    pub arguments: &'a [Vec<u8>],
}

/// How to run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Whether to look for races, unwritten values and reads just out of bounds.
    pub sanitize: bool,
    /// What each word of the registers, LDS and scratch holds before it is written.
    pub poison: u32,
    /// Seeds the order of workgroups and waves. 0 is ascending order.
    pub schedule: u64,
}

/// What became of a launch. None of it depends on the number of host threads.
#[derive(Debug, Default)]
pub struct Outcome {
    /// What ended it early.
    pub failure: Option<Fault>,
    /// What went wrong on the way, one for each kind and instruction, root causes first.
    pub findings: Vec<Fault>,
    /// The start of what it printed.
    pub printed: Vec<u8>,
    /// The active lanes of every vector instruction that ran. Scalar ones count nothing.
    pub lane_instructions: u64,
}

/// What all the workgroups of a launch have in common.
pub(crate) struct Context<'a> {
    pub module: &'a Module,
    pub launch: Launch<'a>,
    pub memory: &'a Memory<'a>,
    pub options: Options,
    pub dispatch: Dispatch,
    /// The memory at [`crate::memory::SYSTEM`].
    pub system: Bytes<'a>,
}

impl Module {
    /// Runs a launch to its end, which a kernel that hangs never reaches. `memory` must have the
    /// module's image.
    pub fn launch(&self, launch: &Launch, memory: &Memory, options: Options) -> Outcome {
        match Dispatch::new(self, launch) {
            Ok((dispatch, mut system)) => {
                let (launch, system) = (*launch, Bytes::of(&mut system));
                grid::run(&Context { module: self, launch, memory, options, dispatch, system })
            }
            Err(fault) => Outcome { failure: Some(fault), ..Outcome::default() },
        }
    }
}

/// The place of the `rank`th item in a box of this size, x first.
pub(crate) fn coordinates(rank: u64, size: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = size.map(u64::from);
    [rank % x, rank / x % y, rank / x / y].map(|at| at as u32)
}

/// Which of `count` things goes `turn`th. Seed 1 reverses them, which changes every pair's order.
fn shuffled(turn: u64, count: u64, seed: u64) -> u64 {
    /// A prime above any count here, so that its multiples step through all the things.
    const STRIDES: [u64; 4] = [7919, 104_729, 1_299_709, 15_485_863];
    match seed {
        0 => turn,
        1 => count - 1 - turn,
        _ => {
            let mixed = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
            (turn * STRIDES[(seed % 4) as usize] + mixed) % count
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_schedule_runs_each_thing_once() {
        for (count, seed) in (1..=256).flat_map(|count| (0..8).map(move |seed| (count, seed))) {
            let mut order: Vec<_> = (0..count).map(|turn| shuffled(turn, count, seed)).collect();
            order.sort_unstable();
            assert!(order.into_iter().eq(0..count), "{count} things, seed {seed}");
        }
    }
}
