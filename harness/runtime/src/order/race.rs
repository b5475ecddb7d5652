//! The wording of a race between two tasks, or between a task and the host.

use super::ledger::Mark;
use crate::{Caller, Runtime};
use warpdiff_hal::{Fault, Kind, Place};
use warpdiff_simt::Usage;

/// The most races that are reported for one instruction in one launch.
pub(super) const MOST_FOR_A_SITE: usize = 4;

/// One of the two accesses.
struct Party {
    title: String,
    usage: Usage,
    /// The instruction's line.
    used: Option<Place>,
    /// The line that put its task in a stream.
    queued: Option<Place>,
}

impl Party {
    /// Its verb, and the participle.
    fn verbs(&self) -> (&'static str, &'static str) {
        match self.usage {
            Usage::Read | Usage::Poll => ("reads", "read"),
            Usage::Write | Usage::Signal => ("writes", "written"),
            Usage::Update => ("atomically updates", "updated"),
        }
    }

    fn lines(&self) -> Option<String> {
        let show = |place: &Place| format!("{}:{}", place.file.display(), place.line);
        let (_, done) = self.verbs();
        match (self.used.as_ref().map(show), self.queued.as_ref().map(show)) {
            (Some(used), Some(queued)) => Some(format!("\n{done} at {used}, queued at {queued}")),
            (Some(at), None) | (None, Some(at)) => Some(format!("\n{done} at {at}")),
            (None, None) => None,
        }
    }
}

impl Runtime {
    fn party(&self, Mark { actor, usage, site }: &Mark) -> Party {
        let used =
            actor.module.zip(*site).and_then(|(module, site)| self.context.place(module, site));
        Party { title: actor.title.clone(), usage: *usage, used, queued: actor.caller.place() }
    }

    fn race(&self, address: u64, parties: [Party; 2], missing: &str) -> Fault {
        let [later, earlier] = &parties;
        let mut what = format!(
            "{} {} {}, and {} {} it, {missing}",
            later.title,
            later.verbs().0,
            self.describe_byte(address),
            earlier.title,
            earlier.verbs().0
        );
        what.extend(parties.iter().filter_map(Party::lines));
        let places = parties.into_iter().flat_map(|party| [party.used, party.queued]);
        let mut places: Vec<_> = places.flatten().collect();
        places.dedup();
        self.in_allocation(address, Fault::located(Kind::Race, places, what))
    }

    /// Adds a race to the findings, before any read of unwritten memory, which it may explain.
    fn report_cause(&mut self, race: Fault) {
        let findings = &mut self.outcome.findings;
        let first = findings.iter().position(|found| found.kind == Kind::UninitializedRead);
        let effects = findings.split_off(first.unwrap_or(findings.len()));
        std::iter::once(race).chain(effects).for_each(|finding| self.report(finding));
    }

    /// Reports that two tasks use this byte, and that neither comes before the other.
    pub(super) fn report_tasks(&mut self, address: u64, mut marks: [&Mark; 2]) {
        marks.sort_by_key(|mark| std::cmp::Reverse(mark.actor.ticket.number));
        let parties = marks.map(|mark| self.party(mark));
        let fault = self.race(address, parties, "with nothing to order the two streams");
        if marks[1].actor.looks_done {
            return self.warn(fault.help(
                "a copy from pageable memory can return before its bytes arrive, and a non-blocking \
                 stream does not wait for it. Synchronise after it, or copy in that stream",
            ));
        }
        self.report_cause(fault.help(
            "put both in one stream, or record an event after the first and make the second's \
             stream wait for it. A non-blocking stream and the default one do not wait for each other",
        ));
    }

    /// Reports that the host uses this byte before it has waited for a task that does too.
    pub(super) fn report_host(
        &mut self,
        address: u64,
        is_write: bool,
        caller: &Caller,
        mark: &Mark,
    ) {
        mark.actor.is_reported.set(true);
        self.order.watch.is_stale = true;
        let (title, queued) = match &self.order.callback {
            Some(it) => (format!("a callback in {}", it.ticket.stream), it.caller.place()),
            None => ("the host".to_owned(), None),
        };
        let usage = if is_write { Usage::Write } else { Usage::Read };
        let parties = [Party { title, usage, used: caller.place(), queued }, self.party(mark)];
        let fault = self.race(address, parties, "with no wait between them");
        self.report_cause(fault.help(
            "work in a stream can run at any time until the host has waited for it. First \
             synchronise with that stream, or with an event that was recorded after the work",
        ));
    }
}
