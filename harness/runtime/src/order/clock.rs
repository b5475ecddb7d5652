//! What is known to come before a point in the program.

use crate::Thread;
use std::collections::BTreeMap;
use std::fmt;

/// A stream. None is used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stream {
    /// The default stream that all threads share. HIP calls it the null stream.
    Legacy,
    /// A thread's own default stream.
    PerThread(Thread),
    /// The program's, counted from 1.
    Created(u64),
    /// One that warpdiff gives to a function.
    Given(u64),
    /// For what a call does at once, whatever is queued.
    Apart,
}

impl fmt::Display for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Legacy => write!(f, "the default stream"),
            Self::PerThread(Thread(number)) => write!(f, "host thread {number}'s own stream"),
            Self::Created(number) => write!(f, "stream {number}"),
            Self::Given(_) => write!(f, "the caller's stream"),
            Self::Apart => write!(f, "no stream"),
        }
    }
}

/// Which task: its stream, and its number among the tasks of all streams, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Ticket {
    pub stream: Stream,
    pub number: u64,
}

/// A set of tasks that has, with each, all those before it in its stream.
#[derive(Clone, Debug, Default)]
pub(super) struct Clock {
    /// It has every task up to this number, so that old streams need no entry.
    floor: u64,
    latest: BTreeMap<Stream, u64>,
}

impl Clock {
    /// The tasks up to this number, in all streams.
    pub fn up_to(floor: u64) -> Self {
        Self { floor, latest: BTreeMap::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.floor == 0 && self.latest.is_empty()
    }

    pub fn has(&self, ticket: Ticket) -> bool {
        ticket.number <= self.floor
            || self.latest.get(&ticket.stream).is_some_and(|&latest| ticket.number <= latest)
    }

    pub fn add(&mut self, ticket: Ticket) {
        if !self.has(ticket) {
            self.latest.insert(ticket.stream, ticket.number);
        }
    }

    pub fn join(&mut self, other: &Self) {
        if other.floor > self.floor {
            self.floor = other.floor;
            self.latest.retain(|_, latest| *latest > other.floor);
        }
        other.latest.iter().for_each(|(&stream, &number)| self.add(Ticket { stream, number }));
    }
}
