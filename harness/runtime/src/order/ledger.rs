//! The accesses of tasks that have run, for as long as something could race with them.

use super::clock::{Clock, Stream, Ticket};
use crate::Caller;
use crate::context::ModuleId;
use rangemap::RangeMap;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;
use warpdiff_simt::Usage;

/// A task that has run.
pub(super) struct Actor {
    pub ticket: Ticket,
    pub clock: Clock,
    /// What it is and in which stream, for a message.
    pub title: String,
    pub caller: Caller,
    /// Where its sites are, if it is a launch.
    pub module: Option<ModuleId>,
    /// Whether it is a copy that a program may well take to be done when its call returns.
    pub looks_done: bool,
    /// Whether a race of the host's with it has been reported. No more are looked for.
    pub is_reported: Cell<bool>,
    /// Whether the host has met one of its atomics with an atomic. Its others are then left alone.
    pub shares_atomics: Cell<bool>,
}

/// Who used some bytes, and how.
#[derive(Clone)]
pub(super) struct Mark {
    pub actor: Rc<Actor>,
    pub usage: Usage,
    /// The kernel's instruction.
    pub site: Option<u32>,
}

impl Mark {
    /// Whether a load or a store of the host's would race with it.
    pub fn forbids(&self, is_write: bool) -> bool {
        let is_strong = !matches!(self.usage, Usage::Read | Usage::Write);
        // The host's volatile stores look like any others, so one that a kernel polls is a flag.
        let conflicts = self.usage.writes() || is_write && !is_strong;
        conflicts
            && !self.actor.is_reported.get()
            && !(is_strong && self.actor.shares_atomics.get())
    }
}

impl PartialEq for Mark {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.actor, &other.actor)
            && (self.usage, self.site) == (other.usage, other.site)
    }
}

impl Eq for Mark {}

/// For each stream and usage, the last task to use each byte so. That is enough: whatever is yet to
/// run and is unordered with an earlier task of the stream is unordered with that one too.
#[derive(Default)]
pub(super) struct Ledger(BTreeMap<(Stream, Usage), Sheet>);

struct Sheet {
    latest: Ticket,
    marks: RangeMap<u64, Mark>,
}

impl Ledger {
    pub fn add(&mut self, mark: &Mark, ranges: Vec<Range<u64>>) {
        let latest = mark.actor.ticket;
        let empty = || Sheet { latest, marks: RangeMap::new() };
        let sheet = self.0.entry((latest.stream, mark.usage)).or_insert_with(empty);
        sheet.latest = latest;
        let ranges = ranges.into_iter().filter(|range| !range.is_empty());
        sheet.marks.extend(ranges.map(|range| (range, mark.clone())));
    }

    /// Whether all that it has is in `clock`.
    pub fn is_within(&self, clock: &Clock) -> bool {
        self.0.values().all(|sheet| clock.has(sheet.latest))
    }

    /// The uses of these bytes by tasks that are not in `clock`.
    pub fn unordered<'a>(
        &'a self,
        clock: &'a Clock,
        range: &'a Range<u64>,
    ) -> impl Iterator<Item = (Range<u64>, &'a Mark)> {
        let sheets = self.0.values().filter(|sheet| !clock.has(sheet.latest) && !range.is_empty());
        let marks = sheets.flat_map(move |sheet| sheet.marks.overlapping(range));
        marks
            .filter(|(_, mark)| !clock.has(mark.actor.ticket))
            .map(|(used, mark)| (used.start.max(range.start)..used.end.min(range.end), mark))
    }

    pub fn forget(&mut self, is_past: impl Fn(Ticket) -> bool) {
        self.0.retain(|_, sheet| !is_past(sheet.latest));
    }
}
