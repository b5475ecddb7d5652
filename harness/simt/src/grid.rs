//! Running the blocks of a launch in parallel, to a result that does not depend on timing.
//!
//! Blocks can only learn of each other through atomics and volatile accesses. So each runs freely,
//! on any thread, up to its first such access, and from there on they take turns in order on one
//! thread. One that seems to be waiting for another is set aside, and comes round again.

use crate::{Block, Completion, Incident, Launch, Memory, Races, Recorder, Space, Tally};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::mem::take;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};
use warpdiff_hal::Kind;
use warpdiff_hal::trace::Trace;

/// A launch runs on the calling thread for this long first. Waking others would slow a short one.
const ALONE: Duration = Duration::from_micros(200);
/// How many blocks may be set aside before no more are started.
const RESIDENT: usize = 512;
/// How many blocks may wait for their first turn before the turns are given out.
const BATCH: usize = 32;
/// After this many polls between them, blocks that all do nothing else are taken to wait for ever.
const STALLED: u64 = 1 << 20;

/// A block with its warps, as an emulator has them. When it has ended, it is started as another.
pub trait Resident: Send {
    /// What each host thread needs to run any block.
    type Scratch: Default;

    /// Its common part.
    fn block(&mut self) -> &mut Block;

    /// Sets the warps to the kernel's start. The [`Block`] has been reset.
    fn start(&mut self);

    /// Runs the warps until all have ended, one has to wait, or the launch is `cancelled`.
    fn run(
        &mut self,
        scratch: &mut Self::Scratch,
        cancelled: &dyn Fn() -> bool,
    ) -> Result<Pause, Box<Incident>>;
}

/// Why a block is no longer running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    /// It is done, or was cancelled.
    Ended,
    /// It needs a turn, or another turn. See [`Block::take_turn`].
    Waiting,
}

struct Grid<'a, R> {
    make: &'a (dyn Fn() -> R + Sync),
    trace: Option<&'a Trace>,
    blocks: u64,
    next: AtomicU64,
    /// The rank of the first block that has failed.
    failed: AtomicU64,
    state: Mutex<GridState<R>>,
}

struct GridState<R> {
    /// The blocks that wait for their first turn, by rank.
    ready: BTreeMap<u64, R>,
    /// Blocks that have ended, for their memory to be reused.
    spare: Vec<R>,
    tally: Tally,
    failure: Option<Incident>,
}

/// Runs a launch to its end, on blocks from `make`. If the kernel hangs, so does this call.
pub fn run_grid<R: Resident>(
    launch: &Launch,
    memory: &Memory,
    make: impl Fn() -> R + Sync,
) -> Completion {
    let state = GridState {
        ready: BTreeMap::new(),
        spare: Vec::new(),
        tally: Tally::default(),
        failure: None,
    };
    let grid = Grid {
        make: &make,
        trace: memory.trace.as_ref(),
        blocks: launch.blocks(),
        next: AtomicU64::new(0),
        failed: AtomicU64::new(u64::MAX),
        state: Mutex::new(state),
    };
    grid.trace.into_iter().for_each(Recorder::begin_launch);
    let (start, mut scratch, mut waiting) = (Instant::now(), R::Scratch::default(), Vec::new());
    // The blocks of a cooperative launch are all resident.
    let resident_blocks = if memory.grid_barrier.is_some() { usize::MAX } else { RESIDENT };
    while grid.left() > 0 && !grid.has_failed() {
        grid.start_some(&mut scratch, || grid.trace.is_some() || start.elapsed() < ALONE);
        if grid.left() > 0 && grid.trace.is_none() {
            rayon::in_place_scope(|scope| {
                for _ in 1..grid.left().min(rayon::current_num_threads() as u64) {
                    scope.spawn(|_| grid.start_some(&mut R::Scratch::default(), || true));
                }
                grid.start_some(&mut scratch, || true);
            });
        }
        let ready = take(&mut grid.state().ready);
        for resident in ready.into_values() {
            waiting.extend(grid.give_turn(resident, &mut scratch));
            grid.revisit(&mut waiting, resident_blocks, &mut scratch);
        }
    }
    grid.revisit(&mut waiting, 0, &mut scratch);
    let mut state = grid.state.into_inner().expect("no panic holds the lock");
    // All blocks lay out their shared memory alike, and only one that has ended has logged a race.
    let any = state.spare.first_mut().map(|resident| &*resident.block());
    let describe = |space, address| match space {
        Space::Shared => any.expect("a block has ended").describe_shared(address as i64),
        Space::Global => memory.describe(address),
    };
    let completion = state.tally.completion(grid.failed.into_inner(), &describe);
    Completion { failure: state.failure, ..completion }
}

impl<R: Resident> Grid<'_, R> {
    fn state(&self) -> MutexGuard<'_, GridState<R>> {
        self.state.lock().expect("no panic holds the lock")
    }

    fn left(&self) -> u64 {
        self.blocks.saturating_sub(self.next.load(Relaxed))
    }

    fn has_failed(&self) -> bool {
        self.failed.load(Relaxed) != u64::MAX
    }

    /// Runs new blocks up to their end or their first turn, while `go_on` says so.
    fn start_some(&self, scratch: &mut R::Scratch, go_on: impl Fn() -> bool) {
        while go_on() && !self.has_failed() {
            let spare = match self.state() {
                state if state.ready.len() >= BATCH => return,
                mut state => state.spare.pop(),
            };
            let rank = self.next.fetch_add(1, Relaxed);
            if rank >= self.blocks {
                return self.state().spare.extend(spare);
            }
            let mut resident = spare.unwrap_or_else(self.make);
            resident.block().reset(rank);
            resident.block().recorder = self.trace.map(|trace| Recorder::new(trace, rank).into());
            resident.start();
            if let Some(resident) = self.advance(resident, scratch) {
                self.state().ready.insert(rank, resident);
            }
        }
    }

    fn give_turn(&self, mut resident: R, scratch: &mut R::Scratch) -> Option<R> {
        resident.block().give_turn();
        self.advance(resident, scratch)
    }

    /// Gives turns to the blocks that were set aside, until no more than `most` are left.
    fn revisit(&self, waiting: &mut Vec<R>, most: usize, scratch: &mut R::Scratch) {
        if waiting.len() > most {
            // Most wait for lower-numbered blocks, and such a chain ends in the first round.
            let place = |[x, y, z]: [u32; 3]| Reverse([z, y, x]);
            let mut keyed: Vec<_> = waiting
                .drain(..)
                .map(|mut resident| (place(resident.block().index), resident))
                .collect();
            keyed.sort_by_key(|(place, _)| *place);
            waiting.extend(keyed.into_iter().map(|(_, resident)| resident));
        }
        while waiting.len() > most && !self.has_failed() {
            // Each round reverses the last, so a chain in the other direction ends in the second.
            let round = take(waiting).into_iter().rev();
            waiting.extend(round.filter_map(|resident| self.give_turn(resident, scratch)));
            if most == 0 && !self.has_failed() && is_stalled(waiting) {
                let why = "every block that is left polls memory that no block writes. A kernel \
                           that waits for the host or for another kernel is not supported";
                self.failed.store(self.blocks, Relaxed);
                self.state().failure = Some(Incident::new(Kind::Unsupported, why));
            }
        }
    }

    /// Runs a block, and gives it back if it has to wait.
    fn advance(&self, mut resident: R, scratch: &mut R::Scratch) -> Option<R> {
        let rank = resident.block().rank;
        let failure = match resident.run(scratch, &|| self.failed.load(Relaxed) < rank) {
            Ok(Pause::Waiting) => return Some(resident),
            Ok(Pause::Ended) => None,
            Err(incident) => Some(*incident),
        };
        let mut state = self.state();
        if failure.is_some() && rank < self.failed.fetch_min(rank, Relaxed) {
            state.failure = failure;
        }
        state.tally.add(resident.block());
        state.spare.push(resident);
        None
    }
}

fn is_stalled(waiting: &mut [impl Resident]) -> bool {
    let spins =
        waiting.iter_mut().map(|resident| resident.block().races.as_ref().map(Races::spins));
    let all: Option<u64> = spins.map(|spins| spins.filter(|&spins| spins >= 1024)).sum();
    all.is_some_and(|all| all >= STALLED)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Options, Rules};
    use warpdiff_hal::{Kind, Side};

    /// A block that prints its index once `count` has reached `place` of it, and then adds one.
    struct Queuer<'a> {
        block: Block,
        count: &'a AtomicU64,
        place: fn(u64) -> u64,
    }

    impl Resident for Queuer<'_> {
        type Scratch = ();

        fn block(&mut self) -> &mut Block {
            &mut self.block
        }

        fn start(&mut self) {}

        fn run(&mut self, _: &mut (), _: &dyn Fn() -> bool) -> Result<Pause, Box<Incident>> {
            let index = self.block.index[0];
            if index >= 5000 {
                return Err(Box::new(Incident::new(Kind::Crash, index.to_string())));
            }
            while self.block.take_turn(true).is_ok() {
                if self.count.load(Relaxed) >= (self.place)(index.into()) {
                    self.count.fetch_add(1, Relaxed);
                    self.block.print(&[index as u8]);
                    return Ok(Pause::Ended);
                }
            }
            Ok(Pause::Waiting)
        }
    }

    fn run(blocks: u32, schedule: u64, place: fn(u64) -> u64) -> (u64, Completion) {
        let options = Options { schedule, ..Options::default() };
        let launch = Launch { grid: [blocks, 1, 1], block: [1; 3], shared: 0, options };
        let (rules, count) = (Rules::new(&launch, Side::Cuda, 32, false), AtomicU64::new(0));
        let make = || Queuer { block: Block::new(&launch, rules, 0), count: &count, place };
        let completion = run_grid(&launch, &Memory::default(), make);
        (count.into_inner(), completion)
    }

    #[test]
    fn any_number_of_blocks_can_wait_for_earlier_ones_and_hundreds_for_later_ones() {
        for schedule in 0..3 {
            assert_eq!(run(1200, schedule, |index| index).0, 1200);
            assert_eq!(run(500, schedule, |index| 499 - index).0, 500);
        }
        assert_eq!(run(3, 0, |index| 2 - index).1.printed, [0, 1, 2]);
    }

    #[test]
    fn the_failure_is_that_of_the_first_block_to_have_one() {
        assert_eq!(run(9000, 0, |_| 0).1.failure.unwrap().message, "5000");
    }
}
