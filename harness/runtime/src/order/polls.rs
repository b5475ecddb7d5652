//! Telling a host that polls a flag from one that reads a result too early.
//!
//! Both read what unfinished work writes. So the load is shown the old value a few times, and then
//! the new one. It is a poll if it is repeated while the value is old, and not once it is new.

use super::Order;
use super::clock::Clock;
use super::guard::pages;
use super::ledger::Mark;
use crate::{Host, PAGE, Runtime, Touch};
use std::collections::BTreeMap;
use std::ops::Range;
use warpdiff_simt::Usage;

/// How often a load is shown the old value.
const PATIENCE: u32 = 6;
/// The most loads that may be polls at one time.
const MOST_READS: usize = 128;
/// Flags are mostly in small allocations. Old values are kept for so many pages of the smallest.
const SMALL_PAGES: usize = 64;

#[derive(Default)]
pub(super) struct Polls {
    /// By page, what it held before the work that the host has not waited for.
    old: BTreeMap<u64, Vec<u8>>,
    reads: Vec<EarlyRead>,
    /// Addresses that show their old bytes for one instruction, with those and the new ones.
    covered: Vec<(u64, Vec<u8>, Vec<u8>)>,
}

struct EarlyRead {
    touch: Touch,
    mark: Mark,
    count: u32,
}

impl EarlyRead {
    /// Whether it has been shown the new value.
    fn is_answered(&self) -> bool {
        self.count > PATIENCE
    }

    fn is(&self, touch: &Touch, mark: &Mark) -> bool {
        (self.touch.instruction, self.touch.address) == (touch.instruction, touch.address)
            && self.mark == *mark
    }
}

impl Polls {
    /// Puts the new values back, unless another thread has stored there since.
    pub fn uncover(&mut self, host: &mut dyn Host) {
        for (address, old, new) in self.covered.drain(..).rev() {
            if host.bytes(address, old.len()).is_ok_and(|bytes| bytes == old) {
                _ = host.write(address, &new);
            }
        }
    }
}

impl Order {
    /// Keeps old values, before work runs that the host has not waited for. It is about to use `near`.
    pub(super) fn remember_old_values(&mut self, near: &Range<u64>, host: &mut dyn Host) {
        self.polls.uncover(host);
        let mut spans =
            Vec::from_iter(self.watch.regions(&(0..u64::MAX)).map(|it| pages(&it.bytes)));
        spans.sort_by_key(|span| span.end - span.start);
        let small =
            spans.into_iter().flat_map(|span| span.step_by(PAGE as usize)).take(SMALL_PAGES);
        let near = (!near.is_empty()).then(|| pages(near).start);
        let mut kept = std::mem::take(&mut self.polls.old);
        for page in Vec::from_iter(kept.keys().copied().chain(small).chain(near)) {
            let span = page..page + PAGE;
            let written = self.ledger.unordered(self.queue.host(), &span);
            let mut written = written.filter(|(_, mark)| mark.usage.writes()).peekable();
            let older = kept.remove(&page);
            if self.polls.old.contains_key(&page) || older.is_some() && written.peek().is_none() {
                continue;
            }
            let Ok(mut bytes) = host.bytes(page, PAGE as usize) else { continue };
            if let Some(older) = older {
                for (range, _) in written {
                    let part = (range.start - page) as usize..(range.end - page) as usize;
                    bytes[part.clone()].copy_from_slice(&older[part]);
                }
            }
            self.polls.old.insert(page, bytes);
        }
    }

    /// Shows the old value of up to 8 bytes that `mark` has written, and says whether it is known.
    fn cover(&mut self, address: u64, mark: &Mark, host: &mut dyn Host) -> bool {
        let page = address / PAGE * PAGE;
        let word = address..(address + 8).min(page + PAGE);
        let mut used = self.ledger.unordered(self.queue.host(), &word);
        let Some((range, _)) = used.find(|(_, other)| *other == mark) else { return false };
        let size = (range.end - address) as usize;
        let (Some(old), Ok(new)) = (self.polls.old.get(&page), host.bytes(address, size)) else {
            return false;
        };
        let old = old[(address - page) as usize..][..size].to_vec();
        let is_shown = host.write(address, &old).is_ok();
        self.polls.covered.push((address, old, new));
        is_shown
    }
}

impl Runtime {
    /// The host loads what `mark` has written. Says whether that may be a poll. If not, something has
    /// been settled, and the load is to be judged again.
    pub(super) fn read_early(&mut self, touch: &Touch, mark: Mark, host: &mut dyn Host) -> bool {
        let reads = &mut self.order.polls.reads;
        let mut read = match reads.iter().position(|read| read.is(touch, &mark)) {
            Some(index) => reads.remove(index),
            None if reads.iter().any(EarlyRead::is_answered) => {
                self.confirm_polls();
                return false;
            }
            None => EarlyRead { touch: touch.clone(), mark, count: 0 },
        };
        let may_poll = !read.is_answered() && reads.len() < MOST_READS;
        read.count += 1;
        if may_poll && (read.is_answered() || self.order.cover(touch.address, &read.mark, host)) {
            self.order.polls.reads.push(read);
            return true;
        }
        self.report_early_reads(&read.mark.actor.clock);
        self.give_verdict(&read);
        false
    }

    /// A load has seen the new value, and is not known to be a poll. That of a flag needs no excuse.
    fn give_verdict(&mut self, EarlyRead { touch, mark, .. }: &EarlyRead) {
        match mark.usage {
            Usage::Signal => self.learn(&mark.actor.clock),
            _ if mark.actor.is_reported.get() => {}
            _ => self.report_host(touch.address, false, &touch.caller, mark),
        }
    }

    /// The host has gone on from the loads that were shown the new value. So they were polls, and the
    /// host is taken to have waited for those whole tasks.
    pub(super) fn confirm_polls(&mut self) {
        let reads = &mut self.order.polls.reads;
        let Some(poll) = reads.iter().find(|read| read.is_answered()) else { return };
        let (address, actor) = (poll.touch.address, poll.mark.actor.clone());
        // A loop can poll other flags too, and a compiler can give one poll several instructions.
        reads.retain(|read| {
            let is_part = read.touch.address == address || read.count >= PATIENCE;
            !(is_part && actor.clock.has(read.mark.actor.ticket))
        });
        self.learn(&actor.clock);
        self.confirm_polls();
    }

    /// Reports the loads from these tasks that have not turned out to be polls.
    pub(super) fn report_early_reads(&mut self, tasks: &Clock) {
        let ended = self.order.polls.reads.extract_if(.., |read| tasks.has(read.mark.actor.ticket));
        for EarlyRead { touch, mark, .. } in Vec::from_iter(ended) {
            if mark.usage != Usage::Signal && mark.forbids(false) {
                self.report_host(touch.address, false, &touch.caller, &mark);
            }
        }
    }

    /// Reports all such loads, when the host code has ended in any way.
    pub(crate) fn close_polls(&mut self) {
        self.confirm_polls();
        self.report_early_reads(&Clock::up_to(u64::MAX));
    }
}
