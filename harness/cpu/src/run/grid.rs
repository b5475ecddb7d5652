//! Running the blocks of one launch, in parallel.

use super::abi::BlockContext;
use super::block::{BlockTask, Scheduler};
use super::dlopen::{LoadedKernel, LoadedModule};
use super::fiber;
use super::print::{self, Printed};
use super::rounding::RoundingGuard;
use super::sanitize::{AddressSpace, DynamicShared, HookGuard, Sanitizer, WatchedBuffers};
use super::turns::{self, Ticket, Turns};
use crate::layout::SHARED_GAP_BEFORE;
use std::cell::{Cell, RefCell};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::{self, Scope};
use std::time::{Duration, Instant};
use warpdiff_hal::{Fault, Kind, Marks, PackedLaunch, Rounding, RunOptions, Side};
use warpdiff_numerics::Dtype;
use warpdiff_simt::{Block, Completion, Launch, Options, Races, Rules, Schedule, Tally};

/// How long a launch runs on the calling thread before it is worth waking others.
const SERIAL_TIME: Duration = Duration::from_micros(200);
/// The size of the space for dynamic shared memory. It is above either side's limit, so that a
/// moderate overrun harms nothing.
const DYNAMIC_SHARED: usize = 512 << 10;
/// How much of that space lies before the kernel's array, to take an access before its start.
const ROOM_BEFORE: usize = 16 << 10;
/// How much is poisoned on either side of each shared array.
const POISON_MARGIN: usize = SHARED_GAP_BEFORE;
/// How many blocks can wait for each other: one for each compute unit of the largest GPUs.
const RESIDENT: usize = 304;

/// The most blocks that an OS thread takes at a time, and how many such shares each should get.
const SHARE: u64 = 64;

/// Bytes that are aligned for any type.
#[repr(C, align(1024))]
#[derive(Clone)]
struct AlignedChunk([u8; 1024]);

fn aligned(size: usize) -> Vec<AlignedChunk> {
    vec![AlignedChunk([0; 1024]); size.div_ceil(1024).max(1)]
}

/// What an OS thread needs to run blocks.
struct BlockRunner {
    scheduler: Scheduler,
    /// Never moves: modules bind their `extern __shared__` arrays to it once for each OS thread.
    dynamic_shared: Vec<AlignedChunk>,
    /// Those of its last sanitized launch, whose memory the next one uses.
    races: Option<Races>,
}

thread_local! {
    static RUNNER: RefCell<BlockRunner> = RefCell::new(BlockRunner {
        scheduler: Scheduler::default(),
        dynamic_shared: aligned(DYNAMIC_SHARED),
        races: None,
    });
}

/// One launch under way.
pub(super) struct GridRun<'a> {
    module: &'a LoadedModule,
    kernel: &'a LoadedKernel,
    launch: Launch,
    rules: Rules,
    warp_size: usize,
    poison: [u8; 8],
    rounding: Rounding,
    marks: Option<Marks>,
    args: Vec<Vec<AlignedChunk>>,
    blocks: u64,
    schedule: Schedule,
    /// The position in the schedule of the next block to start.
    next: AtomicU64,
    turns: Turns,
    /// `None` unless the run is sanitized.
    buffers: Option<&'a WatchedBuffers>,
    tally: Mutex<Tally>,
    /// The first block that has failed, so that the report does not depend on timing.
    failed: AtomicU64,
    fault: Mutex<Option<Fault>>,
}

impl<'a> GridRun<'a> {
    /// A launch whose buffers are in the arena at `base`. Only a watched one can give a footprint.
    pub fn new(
        module: &'a LoadedModule,
        launch: &'a PackedLaunch,
        base: u64,
        (side, warp_size): (Side, u32),
        options: &RunOptions,
        (buffers, footprint): (Option<&'a WatchedBuffers>, bool),
    ) -> Self {
        let copy = |bytes: Vec<u8>| {
            let mut copy = aligned(bytes.len());
            for (to, from) in copy.iter_mut().zip(bytes.chunks(size_of::<AlignedChunk>())) {
                to.0[..from.len()].copy_from_slice(from);
            }
            copy
        };
        // Poisoning shared memory and watching it are left to this crate, which has its bytes.
        let order = Options { schedule: options.schedule, footprint, ..Options::default() };
        let PackedLaunch { grid, block, shared, .. } = *launch;
        let shape = Launch { grid, block, shared, options: order };
        let blocks = shape.blocks();
        Self {
            module,
            kernel: &module.kernels[launch.kernel],
            launch: shape,
            rules: Rules::new(&shape, side, warp_size as usize, false),
            warp_size: warp_size as usize,
            poison: options.poison.word(Dtype::F32),
            rounding: options.rounding,
            marks: options.marks.clone(),
            args: launch.args.iter().map(|arg| copy(arg.relocated(base))).collect(),
            blocks,
            schedule: Schedule(options.schedule),
            next: AtomicU64::new(0),
            turns: Turns::new(blocks, RESIDENT),
            buffers,
            tally: Mutex::default(),
            failed: AtomicU64::new(u64::MAX),
            fault: Mutex::new(None),
        }
    }

    /// Runs every block. Gives what they have logged, and the fault that ended the launch early.
    ///
    /// # Safety
    /// The arguments must suit the kernel, and nothing else may use the arena meanwhile.
    pub unsafe fn run(self) -> (Completion, Option<Fault>) {
        if ROOM_BEFORE + self.launch.shared as usize + POISON_MARGIN > DYNAMIC_SHARED {
            let message = format!("{} bytes of shared memory are too many", self.launch.shared);
            return (Completion::default(), Some(Fault::new(Kind::Resource, message)));
        }
        thread::scope(|spare| {
            let start = Instant::now();
            self.work(spare, 1, &|| start.elapsed() < SERIAL_TIME);
            let left = self.blocks.saturating_sub(self.next.load(Relaxed));
            if left > 0 {
                let threads = rayon::current_num_threads() as u64;
                // A block that waits for a later one must find it running, or free to be taken.
                let most = if self.module.takes_turns { 1 } else { SHARE };
                let share = (left / threads / SHARE).clamp(1, most);
                rayon::in_place_scope(|scope| {
                    for _ in 1..left.min(threads) {
                        scope.spawn(|_| self.work(spare, share, &|| true));
                    }
                    self.work(spare, share, &|| true);
                });
            }
        });
        let tally = std::mem::take(&mut *self.tally.lock().expect("no panic holds the lock"));
        let describe = |space, address| {
            let buffers = self.buffers.expect("only a sanitized run finds races");
            self.address_space(buffers, 0).describe(space, address)
        };
        let completion = tally.completion(self.failed.load(Relaxed), &describe);
        (completion, self.fault.into_inner().expect("no panic holds the lock"))
    }

    /// Takes `share` blocks at a time and runs them on this OS thread, while there are any and
    /// `keep_going` says so.
    fn work<'s>(&'s self, spare: &'s Scope<'s, '_>, share: u64, keep_going: &dyn Fn() -> bool) {
        let _mode = self.module.enter();
        let _rounding = RoundingGuard::enter(self.rounding);
        let args: Vec<_> = self.args.iter().map(|arg| arg.as_ptr().cast()).collect();
        RUNNER.with_borrow_mut(|BlockRunner { scheduler, dynamic_shared, races }| {
            let space = dynamic_shared.as_mut_ptr().cast::<u8>();
            let printed = Printed::default();
            let mut block = self.block(space.wrapping_add(ROOM_BEFORE), &args, &printed);
            let sanitizer = self.buffers.map(|buffers| {
                let memory = self.address_space(buffers, space.addr());
                let mut sanitizer = self.sanitizer(memory, races.take());
                sanitizer.permit(&args[..]);
                self.args.iter().for_each(|arg| sanitizer.permit(&arg[..]));
                RefCell::new(sanitizer)
            });
            let hooks = sanitizer.as_ref().map(HookGuard::new);
            let warps = self.launch.threads().div_ceil(self.warp_size);
            self.poison_shared(&block, POISON_MARGIN);
            let take = || keep_going().then(|| self.next.fetch_add(share, Relaxed));
            for position in std::iter::from_fn(take).flat_map(|first| first..first + share) {
                if position >= self.blocks || self.failed.load(Relaxed) < position {
                    break;
                }
                let ticket = self.module.takes_turns.then(|| self.turns.ticket(position));
                block.ticket = ticket.as_ref().map_or(std::ptr::null(), std::ptr::from_ref).cast();
                block.index = self.launch.block_at(position);
                (block.polled_global, block.changed_global) = Default::default();
                self.poison_shared(&block, 0);
                if let Some(sanitizer) = &sanitizer {
                    sanitizer.borrow_mut().begin_block(&block, position);
                }
                let progressed = Cell::new(false);
                let task = BlockTask {
                    kernel: &self.kernel.described.name,
                    entry: self.kernel.entry,
                    block: &block,
                    warp_size: self.warp_size,
                    order: self.schedule.permutation(warps, position),
                    keep_going: &|| {
                        self.failed.load(Relaxed) > position
                            && ticket.as_ref().is_none_or(|ticket| {
                                self.yield_to_other_blocks(&block, ticket, &progressed, spare)
                            })
                    },
                    sanitizer: sanitizer.as_ref(),
                };
                // SAFETY: the block is made for this kernel, and the rest `run`'s caller promised.
                if let Err(fault) = unsafe { scheduler.run(&task) } {
                    self.fail(position, fault);
                }
                self.log(position, sanitizer.as_ref(), printed.take());
            }
            drop(hooks);
            if let Some(sanitizer) = sanitizer {
                *races = sanitizer.into_inner().block.races;
            }
        });
    }

    /// What this OS thread's blocks may touch, given its space for dynamic shared memory.
    fn address_space(&self, buffers: &'a WatchedBuffers, space: usize) -> AddressSpace<'a> {
        let start = space + ROOM_BEFORE;
        let bytes = start..start + self.launch.shared as usize;
        let dynamic = DynamicShared { bytes, span: space..space + DYNAMIC_SHARED };
        AddressSpace::new(self.module, self.kernel, buffers, dynamic)
    }

    /// One for this OS thread, in the memory of the `spare` race rules.
    fn sanitizer(&self, memory: AddressSpace<'a>, spare: Option<Races>) -> Sanitizer<'a> {
        let mut races = spare.unwrap_or_else(|| Races::new(self.rules, memory.shared_size));
        races.reuse(self.rules, memory.shared_size);
        let mut block = Block::new(&self.launch, self.rules, 0);
        block.races = Some(races);
        Sanitizer::new(self.module, &self.kernel.described.name, memory, block, self.warp_size)
    }

    /// Keeps what a block that has ended has found and printed.
    fn log(&self, position: u64, sanitizer: Option<&RefCell<Sanitizer>>, printed: Vec<u8>) {
        let tally = || self.tally.lock().expect("no panic holds the lock");
        if let Some(sanitizer) = sanitizer {
            tally().add(&mut sanitizer.borrow_mut().block);
        }
        if !printed.is_empty() {
            tally().print(position, printed);
        }
    }

    /// What this OS thread's blocks have in common.
    fn block(
        &self,
        dynamic_shared: *mut u8,
        args: &[*const u8],
        printed: &Printed,
    ) -> BlockContext {
        let origin = self.module.thread_local_origin();
        let variables = || self.kernel.shared.variables.iter();
        let start = variables().map(|variable| variable.offset).min();
        let end = variables().map(|variable| variable.offset + variable.size as isize).max();
        BlockContext {
            grid_dim: self.launch.grid,
            block_dim: self.launch.block,
            index: [0; 3],
            dynamic_shared_size: self.launch.shared,
            dynamic_shared,
            static_shared: [start, end].map(|offset| origin.wrapping_offset(offset.unwrap_or(0))),
            args: args.as_ptr(),
            kernel: std::ptr::with_exposed_provenance(self.kernel.function),
            poison: u64::from_le_bytes(self.poison),
            wait: fiber::wait,
            ticket: std::ptr::null(),
            take_turn: turns::take_turn,
            printed: std::ptr::from_ref(printed).cast(),
            print: print::print,
            marks: self.marks.as_ref().map_or(std::ptr::null(), |marks| marks.as_ref().as_ptr()),
            polled_global: Cell::new(false),
            changed_global: Cell::new(false),
            has_waited: Cell::new(false),
            last_waited: Cell::new(0),
        }
    }

    /// Lets other blocks run, if this one has only polled global memory since the last call.
    /// False if the launch has failed: the block that this one waits for may then never run.
    fn yield_to_other_blocks<'s>(
        &'s self,
        block: &BlockContext,
        ticket: &Ticket,
        progressed: &Cell<bool>,
        spare: &'s Scope<'s, '_>,
    ) -> bool {
        let (polled_global, changed_global) =
            (block.polled_global.take(), block.changed_global.take());
        progressed.set(progressed.get() || changed_global);
        if !polled_global || changed_global {
            return true;
        }
        // Shared memory belongs to an OS thread, so each waiting block needs one.
        let start = |position| {
            if self.next.load(Relaxed) <= position {
                thread::Builder::new().spawn_scoped(spare, || self.work(spare, 1, &|| true))?;
            }
            Ok(())
        };
        ticket.pass(progressed.take(), start).unwrap_or_else(|error| {
            let message = format!("no thread for a block that others wait for: {error}");
            self.fail(ticket.position, Fault::new(Kind::Resource, message));
            false
        })
    }

    /// Poisons this OS thread's shared memory, and `margin` bytes on either side of each array.
    fn poison_shared(&self, block: &BlockContext, margin: usize) {
        let variables = &self.kernel.shared.variables;
        let first = variables.iter().map(|variable| variable.offset).min().unwrap_or(0);
        let statics = variables.iter().map(|variable| {
            let start = block.static_shared[0].wrapping_offset(variable.offset - first);
            // One that comes before the origin may be the very start of the thread's storage.
            (start, variable.size, if variable.offset < 0 { 0 } else { margin })
        });
        let dynamic = (block.dynamic_shared, self.launch.shared as usize, margin);
        for (start, size, before) in statics.chain([dynamic]) {
            // SAFETY: the arrays are this OS thread's own, no block is running on it, and the
            // build and `run` have seen to gaps of `POISON_MARGIN` bytes.
            unsafe { self.fill(start.sub(before), before + size + margin) }
        }
    }

    /// # Safety
    /// The bytes must be writable, and in nobody's use.
    unsafe fn fill(&self, start: *mut u8, size: usize) {
        // SAFETY: as the caller promised.
        let (words, rest) = unsafe { std::slice::from_raw_parts_mut(start, size) }.as_chunks_mut();
        words.fill(self.poison);
        rest.copy_from_slice(&self.poison[..rest.len()]);
    }

    fn fail(&self, position: u64, fault: Fault) {
        let mut first = self.fault.lock().expect("no panic holds the lock");
        if position < self.failed.fetch_min(position, Relaxed) {
            *first = Some(fault);
        }
        self.turns.abandon();
    }
}
