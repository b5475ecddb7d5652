//! Running the blocks of one launch, in parallel.

use super::abi::Block;
use super::block::{Job, Scheduler, coordinates};
use super::fiber;
use super::library::{Library, LoadedKernel};
use super::rounding::Directed;
use crate::{Fault, PackedLaunch, Rounding, RunOptions};
use std::cell::RefCell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use warpdiff_numerics::Dtype;
use warpdiff_suite::Kind;

/// How long a launch runs alone before it is worth waking other threads.
const ALONE: Duration = Duration::from_micros(200);
/// Above either side's limit, so that an overrun of some length harms nothing.
const DYNAMIC_SHARED: usize = 512 << 10;
/// How much is poisoned past the dynamic shared memory that a launch asked for.
const OVERRUN: usize = 4096;

/// Bytes that are aligned for any type.
#[repr(C, align(1024))]
#[derive(Clone)]
struct Aligned([u8; 1024]);

fn aligned(size: usize) -> Vec<Aligned> {
    vec![Aligned([0; 1024]); size.div_ceil(1024).max(1)]
}

/// What an OS thread needs to run blocks.
struct Multiprocessor {
    scheduler: Scheduler,
    /// Never moves: modules bind their `extern __shared__` arrays to it once for each OS thread.
    dynamic_shared: Vec<Aligned>,
}

thread_local! {
    static MULTIPROCESSOR: RefCell<Multiprocessor> = RefCell::new(Multiprocessor {
        scheduler: Scheduler::default(),
        dynamic_shared: aligned(DYNAMIC_SHARED),
    });
}

/// One launch under way.
pub(super) struct Grid<'a> {
    library: &'a Library,
    kernel: &'a LoadedKernel,
    launch: &'a PackedLaunch,
    warp_size: usize,
    poison: [u8; 8],
    rounding: Rounding,
    args: Vec<Vec<Aligned>>,
    blocks: u64,
    /// Blocks start in order, as kernels that wait for an earlier block's result assume.
    next: AtomicU64,
    /// The first block that has failed, so that the report does not depend on timing.
    failed: AtomicU64,
    fault: Mutex<Option<Fault>>,
}

impl<'a> Grid<'a> {
    /// A launch whose buffers are in the arena at `base`.
    pub fn new(
        library: &'a Library,
        launch: &'a PackedLaunch,
        base: u64,
        warp_size: u32,
        options: &RunOptions,
    ) -> Self {
        let copy = |bytes: Vec<u8>| {
            let mut copy = aligned(bytes.len());
            for (to, from) in copy.iter_mut().zip(bytes.chunks(size_of::<Aligned>())) {
                to.0[..from.len()].copy_from_slice(from);
            }
            copy
        };
        Self {
            library,
            kernel: &library.kernels[launch.kernel],
            launch,
            warp_size: warp_size as usize,
            poison: options.poison.word(Dtype::F32),
            rounding: options.rounding,
            args: launch.args.iter().map(|arg| copy(arg.relocated(base))).collect(),
            blocks: launch.grid.iter().map(|&size| u64::from(size)).product(),
            next: AtomicU64::new(0),
            failed: AtomicU64::new(u64::MAX),
            fault: Mutex::new(None),
        }
    }

    /// Runs every block.
    ///
    /// # Safety
    /// The arguments must suit the kernel, and nothing else may use the arena meanwhile.
    pub unsafe fn run(self) -> Result<(), Fault> {
        if self.launch.shared as usize + OVERRUN > DYNAMIC_SHARED {
            let message = format!("{} bytes of shared memory are too many", self.launch.shared);
            return Err(Fault::new(Kind::Resource, message));
        }
        let start = Instant::now();
        self.work(|| start.elapsed() < ALONE);
        let left = self.blocks.saturating_sub(self.next.load(Relaxed));
        if left > 0 {
            rayon::in_place_scope(|scope| {
                for _ in 1..left.min(rayon::current_num_threads() as u64) {
                    scope.spawn(|_| self.work(|| true));
                }
                self.work(|| true);
            });
        }
        self.fault.into_inner().expect("no panic holds the lock").map_or(Ok(()), Err)
    }

    /// Takes blocks and runs them on this OS thread, while there are any and `go_on` says so.
    fn work(&self, go_on: impl Fn() -> bool) {
        let args: Vec<_> = self.args.iter().map(|arg| arg.as_ptr().cast()).collect();
        let shared = self.library.thread_local_origin();
        let variables = || self.kernel.shared.iter();
        let start = variables().map(|variable| variable.offset).min();
        let end = variables().map(|variable| variable.offset + variable.size as isize).max();
        let static_shared = [start, end].map(|offset| shared.wrapping_offset(offset.unwrap_or(0)));
        let _mode = self.library.enter_float_mode();
        let _rounding = Directed::enter(self.rounding);
        MULTIPROCESSOR.with_borrow_mut(|processor| {
            while go_on() {
                let rank = self.next.fetch_add(1, Relaxed);
                let cancelled = || self.failed.load(Relaxed) < rank;
                if rank >= self.blocks || cancelled() {
                    break;
                }
                let block = Block {
                    grid_dim: self.launch.grid,
                    block_dim: self.launch.block,
                    index: coordinates(rank, self.launch.grid),
                    dynamic_shared_size: self.launch.shared,
                    dynamic_shared: processor.dynamic_shared.as_mut_ptr().cast(),
                    static_shared,
                    args: args.as_ptr(),
                    poison: u64::from_le_bytes(self.poison),
                    wait: fiber::wait,
                };
                let (kernel, entry) = (&*self.kernel.name, self.kernel.entry);
                let warp_size = self.warp_size;
                let job = Job { kernel, entry, block: &block, warp_size, cancelled: &cancelled };
                // SAFETY: `run` checked the dynamic size; the variables are this OS thread's own,
                // where the library's symbol table has them; the rest `run`'s caller promised.
                let result = unsafe {
                    self.fill(block.dynamic_shared, self.launch.shared as usize + OVERRUN);
                    for variable in &self.kernel.shared {
                        self.fill(shared.offset(variable.offset), variable.size);
                    }
                    processor.scheduler.run(&job)
                };
                if let Err(fault) = result {
                    self.fail(rank, fault);
                }
            }
        });
    }

    /// # Safety
    /// The bytes must be writable, and in nobody's use.
    unsafe fn fill(&self, start: *mut u8, size: usize) {
        // SAFETY: as the caller promised.
        let (words, rest) = unsafe { std::slice::from_raw_parts_mut(start, size) }.as_chunks_mut();
        words.fill(self.poison);
        rest.copy_from_slice(&self.poison[..rest.len()]);
    }

    fn fail(&self, rank: u64, fault: Fault) {
        let mut first = self.fault.lock().expect("no panic holds the lock");
        if rank < self.failed.fetch_min(rank, Relaxed) {
            *first = Some(fault);
        }
    }
}
