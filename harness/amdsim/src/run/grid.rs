//! Running the workgroups of a launch in parallel, to a result that does not depend on timing.
//!
//! Workgroups can only learn of each other through atomics and volatile accesses. So each runs
//! freely, on any thread, up to its first such access, and from there on they take turns in order
//! on one thread. One that seems to be waiting for another is set aside, and comes round again.

use super::group::{Group, Progress};
use super::report::Log;
use super::{Context, Outcome, coordinates, shuffled};
use crate::isa::Pad;
use crate::{Fault, Kind};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

/// How long a launch runs alone before it is worth waking other threads.
const ALONE: Duration = Duration::from_micros(200);
/// Schedules reorder this many workgroups at a time. Since more than that can be under way, a
/// kernel that waits for a lower-numbered workgroup still ends.
const WINDOW: u64 = 256;
/// How many workgroups may be set aside before no more are started.
const RESIDENT: usize = 2 * WINDOW as usize;
/// How many workgroups are run up to their turn at a time.
const BATCH: usize = 32;
/// Bytes of a launch's output that are kept.
pub(super) const MOST_PRINTED: usize = 1 << 20;

struct Grid<'a> {
    context: &'a Context<'a>,
    workgroups: u64,
    next: AtomicU64,
    /// The rank of the first workgroup that has failed.
    failed: AtomicU64,
    state: Mutex<State<'a>>,
}

#[derive(Default)]
struct State<'a> {
    /// Those that wait for their first turn, by rank.
    ready: BTreeMap<u64, Group<'a>>,
    spare: Vec<Group<'a>>,
    /// Those that have something to tell, by rank.
    printed: BTreeMap<u64, Vec<u8>>,
    /// The first workgroup's finding for each kind and instruction.
    findings: BTreeMap<(Kind, u32), (u64, Fault)>,
    failure: Option<Fault>,
    lane_instructions: u64,
}

pub(super) fn run(context: &Context) -> Outcome {
    let sizes = context.launch.grid.iter();
    let grid = Grid {
        context,
        workgroups: sizes.fold(1, |all, &size| u64::saturating_mul(all, size.into())),
        next: AtomicU64::new(0),
        failed: AtomicU64::new(u64::MAX),
        state: Mutex::default(),
    };
    let (start, mut pad, mut waiting) = (Instant::now(), Pad::new(), Vec::new());
    while grid.left() > 0 && !grid.has_failed() {
        grid.start_some(&mut pad, || start.elapsed() < ALONE);
        if grid.left() > 0 {
            rayon::in_place_scope(|scope| {
                for _ in 1..grid.left().min(rayon::current_num_threads() as u64) {
                    scope.spawn(|_| grid.start_some(&mut Pad::new(), || true));
                }
                grid.start_some(&mut pad, || true);
            });
        }
        let ready = std::mem::take(&mut grid.state().ready);
        for group in ready.into_values() {
            waiting.extend(grid.give_turn(group, &mut pad));
            grid.revisit(&mut waiting, RESIDENT, &mut pad);
        }
    }
    grid.revisit(&mut waiting, 0, &mut pad);
    grid.outcome()
}

impl<'a> Grid<'a> {
    fn state(&self) -> MutexGuard<'_, State<'a>> {
        self.state.lock().expect("no panic holds the lock")
    }

    fn left(&self) -> u64 {
        self.workgroups.saturating_sub(self.next.load(Relaxed))
    }

    fn has_failed(&self) -> bool {
        self.failed.load(Relaxed) != u64::MAX
    }

    /// Runs new workgroups up to their end or their first turn, while `go_on` says so.
    fn start_some(&self, pad: &mut Pad, go_on: impl Fn() -> bool) {
        while go_on() && !self.has_failed() {
            let spare = match self.state() {
                state if state.ready.len() >= BATCH => return,
                mut state => state.spare.pop(),
            };
            let rank = self.next.fetch_add(1, Relaxed);
            if rank >= self.workgroups {
                return self.state().spare.extend(spare);
            }
            let (first, seed) = (rank - rank % WINDOW, self.context.options.schedule);
            let index = first + shuffled(rank - first, WINDOW.min(self.workgroups - first), seed);
            let mut group = spare.unwrap_or_else(|| Group::new(self.context));
            group.start(rank, coordinates(index, self.context.launch.grid));
            if let Some(group) = self.advance(group, pad) {
                self.state().ready.insert(rank, group);
            }
        }
    }

    fn give_turn(&self, mut group: Group<'a>, pad: &mut Pad) -> Option<Group<'a>> {
        group.give_turn();
        self.advance(group, pad)
    }

    /// Gives turns to the workgroups that were set aside, until no more than `most` are left.
    fn revisit(&self, waiting: &mut Vec<Group<'a>>, most: usize, pad: &mut Pad) {
        while waiting.len() > most && !self.has_failed() {
            // To and fro, so that a chain of waits unwinds at once whichever way it runs.
            let round = std::mem::take(waiting).into_iter().rev();
            waiting.extend(round.filter_map(|group| self.give_turn(group, pad)));
        }
    }

    /// Runs a workgroup, and gives it back if it has to wait.
    fn advance(&self, mut group: Group<'a>, pad: &mut Pad) -> Option<Group<'a>> {
        let rank = group.rank;
        let failure = match group.run(pad, &|| self.failed.load(Relaxed) < rank) {
            Ok(Progress::Waiting) => return Some(group),
            Ok(Progress::Ended) => None,
            Err(fault) => Some(*fault),
        };
        let Log { findings, printed, lane_instructions } = std::mem::take(&mut group.log);
        let mut state = self.state();
        if failure.is_some() && rank < self.failed.fetch_min(rank, Relaxed) {
            state.failure = failure;
        }
        for (key, fault) in findings {
            if state.findings.get(&key).is_none_or(|(first, _)| rank < *first) {
                state.findings.insert(key, (rank, fault));
            }
        }
        if !printed.is_empty() {
            let before: usize = state.printed.range(..rank).map(|(_, text)| text.len()).sum();
            if before < MOST_PRINTED {
                state.printed.insert(rank, printed);
            }
        }
        state.lane_instructions += lane_instructions;
        state.spare.push(group);
        None
    }

    fn outcome(self) -> Outcome {
        // How far later workgroups had got is a matter of timing.
        let last = self.failed.load(Relaxed);
        let state = self.state.into_inner().expect("no panic holds the lock");
        let findings = state.findings.into_values().filter(|(rank, _)| *rank <= last);
        let printed = state.printed.range(..=last).flat_map(|(_, text)| text);
        Outcome {
            failure: state.failure,
            findings: super::report::root_causes(findings.map(|(_, fault)| fault).collect()),
            printed: printed.copied().take(MOST_PRINTED).collect(),
            lane_instructions: if last == u64::MAX { state.lane_instructions } else { 0 },
        }
    }
}
