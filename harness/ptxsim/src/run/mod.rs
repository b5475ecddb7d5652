//! Running a block: the first registers of its warps, and the order in which they take turns.

mod barriers;
mod calls;
mod meet;
mod paths;
mod step;
mod trace;

use crate::decode::Special;
use crate::link::Program;
use crate::registers::{ALL, Registers, each_lane, lanes_of};
use crate::state::{Block, Stop, Warp};
use barriers::Barriers;
use paths::State;
use step::Runner;
use warpdiff_simt::{Incident, Pause, Resident, Schedule, coordinates};

/// A block with its warps.
pub struct RunningBlock<'a> {
    program: &'a Program,
    block: Block<'a>,
    runners: Vec<Runner<'a>>,
    barriers: Barriers,
    /// The order of the warps, and the place in it of the one whose turn it is.
    order: [u8; 32],
    turn: usize,
}

impl<'a> RunningBlock<'a> {
    /// The launch must have from 1 to 1,024 threads a block, and the kernel's frame must fit.
    pub fn new(program: &'a Program, block: Block<'a>) -> Self {
        let warps = 0..block.common.launch.threads().div_ceil(32);
        let registers = || Registers::new(program.rows, program.constants.clone());
        let runners = warps.map(|index| Runner::new(program, Warp::new(registers(), index)));
        Self {
            program,
            block,
            runners: runners.collect(),
            barriers: Barriers::default(),
            order: [0; 32],
            turn: 0,
        }
    }

    fn give_turns(&mut self, cancelled: &dyn Fn() -> bool) -> Result<(), Stop> {
        let Self { block, runners, barriers, .. } = self;
        loop {
            while let Some(&index) = self.order[..runners.len()].get(self.turn) {
                let runner = &mut runners[usize::from(index)];
                if runner.warp.live != 0 && !barriers.holds(index.into()) {
                    runner.take_turn(block)?;
                    runner.paths.wake(State::Resting, 0);
                    barriers.arrive(runner, block)?;
                    barriers.release(runners, block);
                }
                self.turn += 1;
            }
            self.turn = 0;
            if cancelled() {
                return Ok(());
            }
            if runners.iter().all(|runner| runner.paths.lanes(State::Ready) == 0) {
                let meeting = runners.iter_mut().find_map(|runner| runner.deadlock(block));
                let deadlock = meeting.or_else(|| Barriers::deadlock(runners, block));
                return deadlock.map_or(Ok(()), |incident| Err(Stop::Failed(Box::new(incident))));
            }
        }
    }
}

impl Resident for RunningBlock<'_> {
    type Scratch = ();

    fn block(&mut self) -> &mut warpdiff_simt::Block {
        &mut self.block.common
    }

    fn start(&mut self) {
        let (common, frame) = (&self.block.common, self.program.kernel.frame);
        let (launch, poison) = (&common.launch, common.launch.options.poison);
        let grid_barrier = self.block.memory.grid_barrier.unwrap_or(0);
        for runner in &mut self.runners {
            let (first, warp) = (32 * runner.warp.index, &mut runner.warp);
            warp.live = ALL >> (32 - (launch.threads() - first).min(32));
            (warp.committed, warp.held, warp.polled) = Default::default();
            warp.has_rejoined = false;
            warp.undefined.reset();
            warp.registers.fill(poison);
            *warp.registers.row_mut(frame.row) = [0; 32];
            for lane in lanes_of(warp.live) {
                warp.stacks[lane].reset();
                warp.stacks[lane].allocate(frame.size, 1, poison);
            }
            for (&special, &row) in &self.program.specials {
                *warp.registers.row_mut(row) = match special {
                    Special::Thread(axis) => thread_indices(first, launch.block, axis),
                    Special::Lane => each_lane(|lane| lane as u32),
                    Special::BlockSize(axis) => [launch.block[axis]; 32],
                    Special::Block(axis) => [common.index[axis]; 32],
                    Special::GridSize(axis) => [launch.grid[axis]; 32],
                    Special::Warp => [warp.index as u32; 32],
                    Special::DynamicShared => [launch.shared; 32],
                    Special::TotalShared => [self.program.shared.total(launch.shared); 32],
                    Special::Clock => [0; 32],
                    Special::GridBarrier(shift) => [(grid_barrier >> shift) as u32; 32],
                };
            }
            runner.restart();
        }
        self.order = Schedule(launch.options.schedule).permutation(self.runners.len(), common.rank);
        (self.turn, self.barriers) = Default::default();
        self.block.reset();
    }

    fn run(&mut self, (): &mut (), cancelled: &dyn Fn() -> bool) -> Result<Pause, Box<Incident>> {
        match self.give_turns(cancelled) {
            Ok(()) => Ok(Pause::Ended),
            Err(Stop::Wait) => Ok(Pause::Waiting),
            Err(Stop::Failed(incident)) => Err(incident),
        }
    }
}

/// `%tid` along one axis, in the warp that starts with the thread `first`.
fn thread_indices(first: usize, size: [u32; 3], axis: usize) -> [u32; 32] {
    let mut index = coordinates(first as u64, size);
    each_lane(|_| {
        let own = index[axis];
        for (at, size) in index.iter_mut().zip(size) {
            *at = if *at + 1 < size { *at + 1 } else { 0 };
            if *at != 0 {
                break;
            }
        }
        own
    })
}
