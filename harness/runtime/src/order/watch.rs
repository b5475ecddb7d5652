//! The memory that both host and device can use, and how the host's accesses to it are seen.
//!
//! A page is protected while a task that the host has not waited for may use it. Some bytes can't be:
//! the *edges* of registered memory, whose pages hold other data too. There, and on pages that have
//! been given up for speed, a copy is kept, so that a store which changes a byte is still seen.

use super::guard::{Guard, Plan, pages};
use super::job::Job;
use crate::api::Recorded;
use crate::{Caller, Host, PAGE, Protection, Runtime};
use std::collections::BTreeMap;
use std::ops::Range;

/// One allocation.
#[derive(Clone)]
pub(super) struct Region {
    pub bytes: Range<u64>,
    is_registered: bool,
}

impl Region {
    /// The pages that hold nothing else.
    fn own_pages(&self) -> Range<u64> {
        let start = self.bytes.start.next_multiple_of(PAGE);
        match self.is_registered {
            true => start..start.max(self.bytes.end / PAGE * PAGE),
            false => pages(&self.bytes),
        }
    }

    fn edges(&self) -> impl Iterator<Item = Range<u64>> + use<> {
        let (own, Range { start, end }) = (self.own_pages(), self.bytes.clone());
        [start..own.start.min(end), own.end..end].into_iter().filter(|edge| !edge.is_empty())
    }
}

/// What some unprotected bytes held when the host last had them.
pub(super) struct Snapshot {
    pub address: u64,
    pub bytes: Vec<u8>,
    /// The store that could change them, if only one can.
    pub caller: Caller,
}

#[derive(Default)]
pub(super) struct Watch {
    regions: BTreeMap<u64, Region>,
    /// What the host may do with each page, and race with nothing.
    pub plan: Plan,
    /// Whether that must be worked out afresh.
    pub is_stale: bool,
    pub guard: Guard,
    /// Pages that stay open until the next task is queued.
    pub given_up: Vec<Range<u64>>,
    pub snapshots: Vec<Snapshot>,
    /// How many instructions have been stepped through on pages that stayed protected.
    pub steps: u64,
}

impl Watch {
    /// Those that have a byte of `range`.
    pub fn regions(&self, range: &Range<u64>) -> impl Iterator<Item = &Region> + use<'_> {
        let (start, below) = (range.start, self.regions.range(..range.end).rev());
        below.map(|(_, region)| region).take_while(move |region| region.bytes.end > start)
    }

    pub fn registered(&self) -> impl Iterator<Item = Range<u64>> {
        let registered = self.regions.values().filter(|region| region.is_registered);
        registered.map(|region| region.bytes.clone())
    }

    pub fn is_at_an_edge(&self, bytes: &Range<u64>) -> bool {
        self.regions(bytes).flat_map(Region::edges).any(|edge| overlap(&edge, bytes))
    }

    /// Whether any wait of the host's for a flag would be seen.
    pub fn sees_all(&self, sanitizes: bool) -> bool {
        self.regions.values().all(|region| sanitizes && region.edges().next().is_none())
    }

    /// Protects what a task that has not run could use.
    pub fn expect(&mut self, job: &Job) {
        self.given_up.clear();
        if !self.regions.is_empty() {
            self.protect(job.claims());
        }
    }

    fn protect(&mut self, claims: Option<Vec<(Range<u64>, bool)>>) {
        for (claim, writes) in claims.unwrap_or_else(|| vec![(0..u64::MAX, true)]) {
            let protection = if writes { Protection::NoAccess } else { Protection::ReadOnly };
            for Region { bytes, .. } in Vec::from_iter(self.regions(&claim).cloned()) {
                let used = claim.start.max(bytes.start)..claim.end.min(bytes.end);
                self.plan.tighten(&used, protection);
            }
        }
    }
}

pub(super) fn overlap(one: &Range<u64>, other: &Range<u64>) -> bool {
    one.start.max(other.start) < one.end.min(other.end)
}

/// Where two runs of bytes differ. Parts with at most `gap` bytes between them are joined.
pub(super) fn differences(before: &[u8], after: &[u8], gap: usize) -> Vec<Range<usize>> {
    const CHUNK: usize = 256;
    let mut parts: Vec<Range<usize>> = Vec::new();
    let chunks = before.chunks(CHUNK).zip(after.chunks(CHUNK)).enumerate();
    for (nth, (chunk, _)) in chunks.filter(|(_, (before, after))| before != after) {
        for at in (nth * CHUNK..).take(chunk.len()).filter(|&at| before[at] != after[at]) {
            match parts.last_mut().filter(|last| at - last.end <= gap) {
                Some(last) => last.end = at + 1,
                None => parts.push(at..at + 1),
            }
        }
    }
    parts
}

impl Runtime {
    /// Starts to watch pinned, managed or registered memory.
    pub(crate) fn host_memory_added(
        &mut self,
        bytes: Range<u64>,
        is_registered: bool,
        host: &mut dyn Host,
    ) {
        let region = Region { bytes, is_registered };
        if !region.own_pages().is_empty() {
            // From now on the shim tells of system calls there. It may fail, as for a read-only file.
            _ = host.protect(region.own_pages(), Protection::ReadWrite);
        }
        self.order.watch.regions.insert(region.bytes.start, region);
        self.order.watch.is_stale = true;
    }

    /// Stops, before the memory is unmapped or unregistered.
    pub(crate) fn host_memory_removed(&mut self, address: u64, host: &mut dyn Host) {
        let watch = &mut self.order.watch;
        watch.regions.remove(&address);
        watch.is_stale = true;
        watch.guard.apply(Plan::default(), host);
    }

    /// Comes before the host code runs on, and protects its pages.
    pub(crate) fn leave_call(&mut self, host: &mut dyn Host) {
        if self.order.callback.is_none() && !self.order.rumoured.is_empty() {
            let tasks = std::mem::take(&mut self.order.rumoured);
            self.learn(&tasks);
        }
        if std::mem::take(&mut self.order.watch.is_stale) {
            self.plan_afresh();
        }
        let watch = &mut self.order.watch;
        let mut unguarded = Vec::from_iter(watch.regions.values().flat_map(Region::edges));
        unguarded.extend(watch.given_up.iter().cloned());
        let mut plan = watch.plan.clone();
        watch.snapshots.clear();
        for part in unguarded {
            plan.open(&part);
            if watch.plan.at(part.start) != Protection::ReadWrite
                && let Ok(bytes) = host.bytes(part.start, (part.end - part.start) as usize)
            {
                watch.snapshots.push(Snapshot {
                    address: part.start,
                    bytes,
                    caller: Caller::default(),
                });
            }
        }
        watch.guard.apply(plan, host);
    }

    fn plan_afresh(&mut self) {
        let order = &mut self.order;
        order.watch.plan = Plan::default();
        if order.watch.regions.is_empty() {
            return;
        }
        // The record wants the host's first access to whatever a kernel has changed.
        let changed = self.recorder.iter().flat_map(|recorder| recorder.changed());
        let changed = changed.filter_map(|address| order.watch.regions.get(&address));
        let mut claims = Vec::from_iter(changed.map(|region| (region.bytes.clone(), true)));
        for Region { bytes, .. } in order.watch.regions.values() {
            let used =
                order.ledger.unordered(order.seen(), bytes).filter(|(_, it)| it.forbids(true));
            claims.extend(used.map(|(range, mark)| (range, mark.forbids(false))));
        }
        let queued = order.concurrent().filter(|_| self.options.sanitize);
        let queued: Option<Vec<_>> = queued.map(|task| task.job.claims()).collect();
        order.watch.protect(queued.map(|queued| [claims, queued.concat()].concat()));
    }

    /// Tells the record of changes that the host could now use unseen.
    pub(super) fn record_wait(&mut self) {
        let Some(recorder) = &mut self.recorder else { return };
        for region in self.order.watch.regions.values().filter(|it| it.edges().next().is_some()) {
            recorder.waited_for(region.bytes.start, None, &mut Recorded(&mut *self.context));
        }
    }
}
