//! Judging a load or a store of the host's.

use super::clock::Clock;
use super::guard::pages;
use super::ledger::Mark;
use super::watch::{Snapshot, differences, overlap};
use crate::api::Recorded;
use crate::{Host, Protection, Runtime, Thread, Touch};
use std::ops::Range;
use warpdiff_hal::{Fault, Kind};
use warpdiff_simt::Usage;

/// Each access to a page that host and device share costs two signals. After so many in all, only
/// the first on a page is looked at, until the next task is queued.
const MOST_STEPS: u64 = 20_000;
/// The most bytes that one instruction stores. A fault gives only the first of them.
const WIDEST_STORE: u64 = 64;

impl Runtime {
    /// See [`Handler::touch`](crate::Handler::touch).
    pub(crate) fn judge_touch(&mut self, touch: &Touch, host: &mut dyn Host) -> Result<(), Fault> {
        self.check_unguarded(host)?;
        let bytes = touch.address..touch.address.saturating_add(touch.size).min(1 << 63);
        let is_store = touch.is_write && !touch.is_atomic && touch.instruction != 0;
        let is_put_off =
            is_store && self.options.sanitize && self.order.put_off(&bytes, &touch.caller);
        if !is_put_off {
            self.run_users(&pages(&bytes), touch.is_write, host)?;
        }
        let regions = Vec::from_iter(self.order.watch.regions(&bytes).map(|it| it.bytes.clone()));
        for region in &regions {
            if let Some(recorder) = &mut self.recorder
                && recorder.changed().contains(&region.start)
            {
                let memory = &mut Recorded(&mut *self.context);
                recorder.touched(region.start, touch.caller.place(), memory);
                self.order.watch.is_stale = true;
            }
        }
        let mut may_poll = false;
        while !may_poll && let Some((address, mark)) = self.first_conflict(&bytes, touch.is_write) {
            if touch.is_atomic && mark.usage != Usage::Read && mark.usage != Usage::Write {
                mark.actor.shares_atomics.set(true);
                self.order.watch.is_stale = true;
            } else if !touch.is_write && touch.instruction != 0 && self.order.callback.is_none() {
                may_poll = self.read_early(touch, mark, host);
            } else {
                self.report_host(address, touch.is_write, &touch.caller, &mark);
            }
        }
        self.order.watch.guard.lend(touch.thread, bytes);
        self.leave_call(host);
        if let [region] = &regions[..]
            && self.order.watch.plan.at(touch.address) != Protection::ReadWrite
            && touch.instruction != 0
            && !may_poll
        {
            self.copy_around(touch, region, host);
            if !is_put_off {
                self.count_step(touch);
            }
        }
        Ok(())
    }

    /// See [`Handler::touch_ended`](crate::Handler::touch_ended).
    pub(crate) fn end_touch(&mut self, thread: Thread, host: &mut dyn Host) -> Result<(), Fault> {
        self.order.polls.uncover(host);
        self.check_unguarded(host)?;
        self.order.watch.guard.take_back(thread);
        self.leave_call(host);
        Ok(())
    }

    /// Keeps the bytes that a store may be about to change, to learn how wide it is.
    fn copy_around(&mut self, touch: &Touch, region: &Range<u64>, host: &mut dyn Host) {
        let (watch, address) = (&mut self.order.watch, touch.address);
        let size = WIDEST_STORE.min(region.end - address) as usize;
        if touch.is_write
            && let Ok(bytes) = host.bytes(address, size)
        {
            watch.snapshots.push(Snapshot { address, bytes, caller: touch.caller.clone() });
        }
    }

    /// An instruction is about to use a page that will be protected again after it.
    fn count_step(&mut self, touch: &Touch) {
        let (watch, address) = (&mut self.order.watch, touch.address);
        watch.steps += 1;
        if watch.steps >= MOST_STEPS {
            watch.given_up.push(pages(&(address..address + 1)));
        }
        if watch.steps == MOST_STEPS {
            let what = format!(
                "the host has made {MOST_STEPS} accesses to pages that unfinished work uses too. On \
                 such pages, only the first access and stores that change a byte are now checked"
            );
            self.warn(touch.caller.fault(Kind::Race, what));
        }
    }

    /// Judges the stores that have changed unprotected bytes.
    pub(super) fn check_unguarded(&mut self, host: &mut dyn Host) -> Result<(), Fault> {
        // All are compared before any work runs and changes them too.
        let mut stores = Vec::new();
        for Snapshot { address, bytes, caller } in std::mem::take(&mut self.order.watch.snapshots) {
            let Ok(now) = host.bytes(address, bytes.len()) else { continue };
            let place = |part: Range<usize>| address + part.start as u64..address + part.end as u64;
            stores.extend(
                differences(&bytes, &now, 0).into_iter().map(|it| (place(it), caller.clone())),
            );
        }
        for (bytes, caller) in stores {
            if !self.order.put_off(&bytes, &caller) {
                self.run_users(&bytes, true, host)?;
            }
            while let Some((address, mark)) = self.first_conflict(&bytes, true) {
                self.report_host(address, true, &caller, &mark);
            }
        }
        Ok(())
    }

    /// Runs the tasks that could race with such an access, to learn which bytes they use.
    fn run_users(
        &mut self,
        bytes: &Range<u64>,
        is_write: bool,
        host: &mut dyn Host,
    ) -> Result<(), Fault> {
        if self.order.watch.regions(bytes).next().is_none() || !self.options.sanitize {
            return Ok(());
        }
        let conflicts =
            |(claim, writes): &(_, bool)| (is_write || *writes) && overlap(claim, bytes);
        let mut tasks = Clock::default();
        for task in self.order.concurrent() {
            if task.job.claims().is_none_or(|claims| claims.iter().any(conflicts)) {
                tasks.join(&task.clock);
            }
        }
        self.run_early(&tasks, bytes, host)
    }

    fn first_conflict(&self, bytes: &Range<u64>, is_write: bool) -> Option<(u64, Mark)> {
        let mut used = self.order.ledger.unordered(self.order.seen(), bytes);
        let (range, mark) = used.find(|(_, mark)| mark.forbids(is_write))?;
        Some((range.start, mark.clone()))
    }
}
