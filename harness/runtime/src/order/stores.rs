//! The host's first few stores while a launch is queued, which are judged when that runs.
//!
//! Any other access makes the launch run at once, to learn which bytes it uses. But a kernel may be
//! waiting for one of these stores, and would then never end.

use super::Order;
use super::clock::Clock;
use super::ledger::Mark;
use super::watch::overlap;
use crate::{Caller, Runtime};
use std::ops::Range;
use warpdiff_simt::Usage;

const MOST_STORES: usize = 8;

pub(super) struct Store {
    bytes: Range<u64>,
    caller: Caller,
    /// The number of the last task that was queued before it.
    issued: u64,
}

impl Order {
    /// Keeps a store for later, if it is one of those.
    pub(super) fn put_off(&mut self, bytes: &Range<u64>, caller: &Caller) -> bool {
        let issued = self.queue.issued();
        let is_kept = self.stores.len() < MOST_STORES
            && self.callback.is_none()
            && self.queue.tasks().any(|task| task.job.claims().is_none());
        if is_kept {
            self.stores.push(Store { bytes: bytes.clone(), caller: caller.clone(), issued });
        }
        is_kept
    }

    /// Drops the stores that no task is left to race with.
    pub(super) fn forget_stores(&mut self) {
        self.stores.retain(|store| !self.queue.is_done(&Clock::up_to(store.issued)));
    }
}

impl Runtime {
    /// Judges them against what a task has just done.
    pub(super) fn judge_stores(&mut self, uses: &[(Mark, Vec<Range<u64>>)]) {
        let hits = |store: &Store, (mark, ranges): &(Mark, Vec<Range<u64>>)| {
            let was_queued = mark.actor.ticket.number <= store.issued;
            let hit = ranges.iter().find(|range| was_queued && overlap(range, &store.bytes))?;
            Some(hit.start.max(store.bytes.start))
        };
        // A store that the kernel polls is a flag, which hands over those before it.
        let polls = || uses.iter().filter(|(mark, _)| mark.usage == Usage::Poll);
        let stores = &mut self.order.stores;
        if let Some(flag) =
            stores.iter().rposition(|it| polls().any(|poll| hits(it, poll).is_some()))
        {
            stores.drain(..=flag);
        }
        for used @ (mark, _) in uses.iter().filter(|(mark, _)| mark.forbids(true)) {
            let mut stores = self.order.stores.iter();
            if let Some((at, caller)) =
                stores.find_map(|it| Some((hits(it, used)?, it.caller.clone())))
            {
                self.report_host(at, true, &caller, mark);
            }
        }
    }
}
