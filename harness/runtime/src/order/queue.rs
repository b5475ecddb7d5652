//! The streams, the tasks that wait in them, and what orders those.

use super::clock::{Clock, Stream, Ticket};
use std::collections::{BTreeMap, VecDeque};

/// Something to be done in a stream.
pub(super) struct Task<J> {
    pub ticket: Ticket,
    /// It and all that must be done before it.
    pub clock: Clock,
    pub job: J,
}

struct Line<J> {
    /// Whether it and the legacy stream wait for each other.
    is_blocking: bool,
    is_closed: bool,
    /// All that its next task will come after, as far as the stream itself decides.
    clock: Clock,
    last: Option<Ticket>,
    tasks: VecDeque<Task<J>>,
}

/// Tasks that have not run. All of the host's threads count as one, since the locks and joins that
/// order them can't be seen.
pub(super) struct Queue<J> {
    lines: BTreeMap<Stream, Line<J>>,
    issued: u64,
    /// What the host knows to be done.
    host: Clock,
}

impl<J> Default for Queue<J> {
    fn default() -> Self {
        let mut queue = Self { lines: BTreeMap::new(), issued: 0, host: Clock::default() };
        queue.open(Stream::Legacy, true);
        queue
    }
}

impl<J> Queue<J> {
    /// Adds a stream, unless it is there.
    pub fn open(&mut self, stream: Stream, is_blocking: bool) {
        let (clock, last, tasks) = Default::default();
        let line = Line { is_blocking, is_closed: false, clock, last, tasks };
        self.lines.entry(stream).or_insert(line);
    }

    /// The stream gets no more tasks. Those that it has still run.
    pub fn close(&mut self, stream: Stream) {
        self.line(stream).is_closed = true;
        self.learn(&Clock::default());
    }

    fn line(&mut self, stream: Stream) -> &mut Line<J> {
        self.lines.get_mut(&stream).expect("a closed stream has no handle")
    }

    pub fn host(&self) -> &Clock {
        &self.host
    }

    /// How many tasks there have been.
    pub fn issued(&self) -> u64 {
        self.issued
    }

    /// What a task that was put in the stream now would come after.
    pub fn end_of(&self, stream: Stream) -> Clock {
        let (mut clock, own) = (self.host.clone(), &self.lines[&stream]);
        clock.join(&own.clock);
        if stream == Stream::Legacy {
            let blocking = self.lines.values().filter(|line| line.is_blocking);
            blocking.for_each(|line| clock.join(&line.clock));
        } else if own.is_blocking {
            clock.join(&self.lines[&Stream::Legacy].clock);
        }
        clock
    }

    /// What a wait for the stream is for. Only the legacy stream's takes in the work of others.
    pub fn work_of(&self, stream: Stream) -> Clock {
        if stream == Stream::Legacy {
            self.end_of(stream)
        } else {
            self.lines[&stream].clock.clone()
        }
    }

    /// Makes the stream wait for these tasks, and gives all that it then comes after.
    pub fn hold(&mut self, stream: Stream, until: &Clock) -> Clock {
        let mut clock = self.end_of(stream);
        clock.join(until);
        self.line(stream).clock = clock.clone();
        clock
    }

    pub fn push(&mut self, stream: Stream, job: J) -> &Task<J> {
        self.issued += 1;
        let (ticket, mut clock) = (Ticket { stream, number: self.issued }, self.end_of(stream));
        clock.add(ticket);
        let line = self.line(stream);
        (line.clock, line.last) = (clock.clone(), Some(ticket));
        line.tasks.push_back(Task { ticket, clock, job });
        line.tasks.back().expect("it has just been added")
    }

    pub fn tasks(&self) -> impl Iterator<Item = &Task<J>> {
        self.lines.values().flat_map(|line| &line.tasks)
    }

    /// The first task of each stream.
    pub fn heads(&self) -> impl Iterator<Item = &Task<J>> {
        self.lines.values().filter_map(|line| line.tasks.front())
    }

    pub fn len(&self) -> usize {
        self.lines.values().map(|line| line.tasks.len()).sum()
    }

    /// Whether all of these tasks have been taken.
    pub fn is_done(&self, wanted: &Clock) -> bool {
        !self.heads().any(|task| wanted.has(task.ticket))
    }

    /// Takes one of the wanted tasks that can run: the oldest, or else the newest.
    pub fn take(&mut self, wanted: &Clock, newest: bool) -> Option<Task<J>> {
        let due = self.heads().filter(|task| wanted.has(task.ticket));
        let is_ready = |task: &&Task<J>| {
            self.heads().all(|other| other.ticket == task.ticket || !task.clock.has(other.ticket))
        };
        let next = match newest {
            true => due.filter(is_ready).max_by_key(|task| task.ticket.number),
            false => due.min_by_key(|task| task.ticket.number),
        };
        let stream = next?.ticket.stream;
        self.line(stream).tasks.pop_front()
    }

    /// The host now knows that these tasks are done.
    pub fn learn(&mut self, done: &Clock) {
        self.host.join(done);
        let is_known = |line: &Line<J>, host: &Clock| line.last.is_none_or(|last| host.has(last));
        if self.lines.values().all(|line| is_known(line, &self.host)) {
            self.host = Clock::up_to(self.issued);
        }
        let host = &self.host;
        self.lines.retain(|_, line| !(line.is_closed && is_known(line, host)));
    }

    /// Whether a task comes before all that has yet to run, and before all that the host will do.
    pub fn is_past(&self, ticket: Ticket) -> bool {
        self.host.has(ticket) && self.heads().all(|task| task.clock.has(ticket))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use std::collections::BTreeSet;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        /// The model keeps every call, and takes its order from the rules in CUDA's programming guide.
        #[test]
        fn clocks_give_the_transitive_order_and_tasks_run_in_it(
            calls in prop::collection::vec((0..6u8, 0..5usize), 0..60),
            newest: bool,
        ) {
            // Streams 1 and 2 are blocking, and 3 and 4 are not.
            let mut queue = Queue::default();
            let streams = [0, 1, 2, 3, 4].map(|n| if n == 0 { Stream::Legacy } else { Stream::Created(n) });
            (1..5).for_each(|nth| queue.open(streams[nth], nth < 3));
            let follows = |a: usize, b: usize| a == b || a.min(b) == 0 && a.max(b) < 3;
            let mut made: Vec<(usize, BTreeSet<usize>)> = Vec::new();
            let (mut host, mut event) = (BTreeSet::new(), (Clock::default(), BTreeSet::new()));
            let (mut tickets, mut ran) = (Vec::new(), BTreeSet::new());
            for (call, at) in calls {
                let earlier = made.iter().filter(|(stream, _)| follows(at, *stream));
                let mut before: BTreeSet<_> = earlier.flat_map(|(_, set)| set).chain(&host).copied().collect();
                match call {
                    0 => event = (queue.hold(streams[at], &Clock::default()), before.clone()),
                    1 => {
                        queue.hold(streams[at], &event.0);
                        before.extend(&event.1);
                    }
                    2 => {
                        let wanted = queue.end_of(streams[at]);
                        while let Some(Task { job: (nth, needs), .. }) = queue.take(&wanted, newest) {
                            prop_assert!(ran.is_superset(&needs));
                            ran.insert(nth);
                        }
                        queue.learn(&wanted);
                        prop_assert_eq!(&ran, &before);
                        host = before;
                        continue;
                    }
                    _ => {
                        let task = queue.push(streams[at], (tickets.len(), before.clone()));
                        let known = (0..tickets.len()).filter(|&nth| task.clock.has(tickets[nth]));
                        prop_assert!(known.eq(before.iter().copied()));
                        before.insert(tickets.len());
                        tickets.push(task.ticket);
                    }
                }
                made.push((at, before));
            }
        }
    }
}
