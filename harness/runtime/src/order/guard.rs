//! Which of the host's pages are protected, so that its accesses to them are seen.

use crate::{Host, PAGE, Protection, Thread};
use rangemap::RangeMap;
use std::ops::Range;

/// The pages that have a byte of `range`.
pub(super) fn pages(range: &Range<u64>) -> Range<u64> {
    range.start / PAGE * PAGE..range.end.next_multiple_of(PAGE)
}

/// The protection of whole pages. One that has no entry is open.
#[derive(Clone, Default)]
pub(super) struct Plan(RangeMap<u64, Protection>);

impl Plan {
    /// Protects the pages of `range` at least so much.
    pub fn tighten(&mut self, range: &Range<u64>, protection: Protection) {
        if range.is_empty() {
            return;
        }
        let range = pages(range);
        let parts = match protection {
            Protection::NoAccess => vec![range],
            Protection::ReadOnly => self.0.gaps(&range).collect(),
            Protection::ReadWrite => Vec::new(),
        };
        self.0.extend(parts.into_iter().map(|part| (part, protection)));
    }

    pub fn at(&self, address: u64) -> Protection {
        self.0.get(&address).copied().unwrap_or(Protection::ReadWrite)
    }

    pub fn open(&mut self, range: &Range<u64>) {
        if !range.is_empty() {
            self.0.remove(pages(range));
        }
    }

    fn edges(&self) -> impl Iterator<Item = u64> {
        self.0.iter().flat_map(|(range, _)| [range.start, range.end])
    }
}

/// The protection that the host's pages have.
#[derive(Default)]
pub(super) struct Guard {
    applied: Plan,
    /// The pages that must stay open until a thread's instruction or system call is done.
    in_use: Vec<(Thread, Range<u64>)>,
}

impl Guard {
    pub fn lend(&mut self, thread: Thread, range: Range<u64>) {
        self.in_use.push((thread, range));
    }

    pub fn take_back(&mut self, thread: Thread) {
        self.in_use.retain(|(user, _)| *user != thread);
    }

    /// Changes the pages that differ from `plan`, but for those that are in use.
    pub fn apply(&mut self, mut plan: Plan, host: &mut dyn Host) {
        self.in_use.iter().for_each(|(_, range)| plan.open(range));
        let mut edges = Vec::from_iter(plan.edges().chain(self.applied.edges()));
        edges.sort_unstable();
        edges.dedup();
        for &[start, end] in edges.array_windows() {
            if plan.at(start) != self.applied.at(start) {
                // This fails if the program has unmapped memory that it registered, or has died.
                _ = host.protect(start..end, plan.at(start));
            }
        }
        self.applied = plan;
    }
}
