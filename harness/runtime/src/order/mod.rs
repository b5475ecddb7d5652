//! When work runs, and whether the program has ordered it.
//!
//! A launch, copy, fill or callback is a *task* in a stream. It runs when the host waits for it, so
//! that a missing wait gives wrong results. It runs sooner only if the queue is full, or the host
//! touches memory that it may use, or seems to be waiting for it outside the runtime. A verdict does
//! not depend on that: each task has a vector clock, and two accesses race if neither's has the other.
//!
//! | Module | Job |
//! |---|---|
//! | `clock`, `queue` | streams, and what orders their tasks |
//! | `job`, `run`, `blocking` | what a task does; running tasks; which calls wait for them |
//! | `streams`, `events`, `function` | the calls; the work of a tested function's caller |
//! | `ledger`, `race` | the bytes that tasks have used; the wording of a race |
//! | `guard`, `watch`, `touch`, `polls`, `stores` | seeing the host's own accesses, and judging them |
//! | `mirror` | registered memory, of which the device has a copy |

mod blocking;
mod clock;
mod events;
mod function;
mod guard;
mod job;
mod ledger;
mod mirror;
mod polls;
mod queue;
mod race;
mod run;
mod stores;
mod streams;
mod touch;
mod watch;

pub(crate) use blocking::{Memory, Transfer};

use crate::Caller;
use clock::{Clock, Ticket};
use job::Job;
use queue::Task;

/// The runtime's streams and events, and the state of its checks on them.
#[derive(Default)]
pub(crate) struct Order {
    queue: queue::Queue<Job>,
    /// The bytes of pageable memory that the queue holds copies of.
    staged: usize,
    streams: streams::Streams,
    events: events::Events,
    ledger: ledger::Ledger,
    watch: watch::Watch,
    polls: polls::Polls,
    stores: Vec<stores::Store>,
    /// Tasks that a callback or a flag may have told the host of. They count once the access or
    /// call in hand has been judged.
    rumoured: Clock,
    /// The callback that is running. Meanwhile the host's accesses are taken to be its own.
    callback: Option<Callback>,
}

struct Callback {
    ticket: Ticket,
    clock: Clock,
    caller: Caller,
}

impl Order {
    /// What comes before the host code that is running.
    fn seen(&self) -> &Clock {
        self.callback.as_ref().map_or(self.queue.host(), |callback| &callback.clock)
    }

    /// The queued tasks that could be running beside that code on a GPU.
    fn concurrent(&self) -> impl Iterator<Item = &Task<Job>> {
        let running = self.callback.as_ref().map(|callback| callback.ticket);
        self.queue.tasks().filter(move |task| !running.is_some_and(|it| task.clock.has(it)))
    }
}
