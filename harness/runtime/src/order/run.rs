//! Queueing tasks, running them, and checking each against those that it is not ordered with.

use super::clock::{Clock, Stream};
use super::guard::Plan;
use super::job::Job;
use super::ledger::{Actor, Mark};
use super::mirror::Mirror;
use super::queue::Task;
use super::{Callback, race};
use crate::api::Work;
use crate::{Call, Caller, Host, Runtime};
use std::ops::Range;
use std::rc::Rc;
use warpdiff_hal::{Fault, Kind};
use warpdiff_simt::{Footprint, Usage};

/// With more tasks than this in the queue, the older half of them run.
const MOST_TASKS: usize = 4096;
/// With more pageable bytes than this in it, all do.
const MOST_STAGED: usize = 64 << 20;

/// A site if it is a kernel's, and the bytes that it has used.
type Use = (Option<u32>, Usage, Vec<Range<u64>>);

impl Runtime {
    /// Comes before each of the host's calls.
    pub(crate) fn enter_call(&mut self, call: &Call, host: &mut dyn Host) -> Result<(), Fault> {
        if let Some(callback) = &self.order.callback
            && !call.stem().starts_with("GetError")
        {
            let what = format!("a stream's callback calls `{}`, which no callback may", call.name);
            let fault = call.fault(Kind::UndefinedBehavior, what);
            return Err(callback.caller.place().into_iter().fold(fault, Fault::at));
        }
        self.confirm_polls();
        self.check_unguarded(host)
    }

    /// Puts work at the end of a stream.
    pub(crate) fn enqueue(
        &mut self,
        stream: Stream,
        work: Work,
        host: &mut dyn Host,
    ) -> Result<(), Fault> {
        self.push(stream, Job::Work { work, looks_done: false }, host)
    }

    pub(super) fn push(
        &mut self,
        stream: Stream,
        job: Job,
        host: &mut dyn Host,
    ) -> Result<(), Fault> {
        let (sanitizes, order) = (self.options.sanitize, &mut self.order);
        order.staged += job.staged();
        if sanitizes {
            order.watch.expect(&job);
        }
        let newest = order.queue.push(stream, job).ticket.number;
        if order.staged > MOST_STAGED {
            self.run_early(&Clock::up_to(newest), &(0..0), host)
        } else if order.queue.len() > MOST_TASKS {
            self.run_early(&Clock::up_to(newest - MOST_TASKS as u64 / 2), &(0..0), host)
        } else {
            Ok(())
        }
    }

    /// The host waits for all that is in a stream.
    pub(super) fn wait_for_stream(
        &mut self,
        stream: Stream,
        host: &mut dyn Host,
    ) -> Result<(), Fault> {
        self.wait_for(&self.order.queue.work_of(stream), host)
    }

    /// Does work at once, beside whatever the streams have.
    pub(crate) fn run_unordered(&mut self, work: Work, host: &mut dyn Host) -> Result<(), Fault> {
        self.order.queue.open(Stream::Apart, false);
        self.enqueue(Stream::Apart, work, host)?;
        self.wait_for_stream(Stream::Apart, host)
    }

    /// The host waits for every stream.
    pub(crate) fn wait_for_device(&mut self, host: &mut dyn Host) -> Result<(), Fault> {
        self.wait_for(&Clock::up_to(self.order.queue.issued()), host)
    }

    pub(super) fn wait_for(&mut self, tasks: &Clock, host: &mut dyn Host) -> Result<(), Fault> {
        self.run_tasks(tasks, true, host)?;
        self.learn(tasks);
        self.record_wait();
        Ok(())
    }

    /// The host now knows that these tasks have run.
    pub(super) fn learn(&mut self, tasks: &Clock) {
        let order = &mut self.order;
        order.queue.learn(tasks);
        order.ledger.forget(|ticket| order.queue.is_past(ticket));
        order.watch.is_stale = true;
        self.report_early_reads(tasks);
    }

    /// Runs tasks that the host has not waited for. It is about to use the bytes `near`.
    pub(super) fn run_early(
        &mut self,
        tasks: &Clock,
        near: &Range<u64>,
        host: &mut dyn Host,
    ) -> Result<(), Fault> {
        if self.options.sanitize && !self.order.queue.is_done(tasks) {
            self.order.remember_old_values(near, host);
        }
        self.run_tasks(tasks, false, host)
    }

    pub(super) fn run_tasks(
        &mut self,
        tasks: &Clock,
        is_awaited: bool,
        host: &mut dyn Host,
    ) -> Result<(), Fault> {
        // A run with another schedule takes unordered tasks in the other order too.
        let (newest, mut mirror) = (self.options.schedule != 0, Mirror::default());
        while let Some(task) = self.order.queue.take(tasks, newest) {
            self.order.polls.uncover(host);
            self.order.staged -= task.job.staged();
            self.order.watch.is_stale = true;
            self.mirror_for(&task.job, &mut mirror, host)?;
            self.run_task(task, is_awaited, host)?;
            self.order.forget_stores();
        }
        self.mirror_back(&mut mirror, host)
    }

    fn run_task(
        &mut self,
        task: Task<Job>,
        is_awaited: bool,
        host: &mut dyn Host,
    ) -> Result<(), Fault> {
        let (order, Task { ticket, clock, job }) = (&self.order, task);
        // Most work is in one stream, and is waited for. Nothing can race with that.
        let is_alone = is_awaited
            && order.stores.is_empty()
            && order.ledger.is_within(&clock)
            && order.queue.heads().all(|next| next.clock.has(ticket));
        let is_traced = self.options.sanitize && !is_alone;
        let known =
            |(range, writes)| (None, if writes { Usage::Write } else { Usage::Read }, vec![range]);
        let claims = if is_traced { job.claims() } else { None };
        let mut uses: Vec<Use> = claims.into_iter().flatten().map(known).collect();
        let (title, caller, module, looks_done) = match job {
            Job::Callback { function, args, caller } => {
                return self.call_back(function, &args, Callback { ticket, clock, caller }, host);
            }
            Job::Outside { title, .. } => (title.to_owned(), Caller::default(), None, false),
            Job::Work { work, looks_done } => {
                if self.context.runs_in_the_host() {
                    self.order.watch.guard.apply(Plan::default(), host);
                }
                let (footprint, module) = self.perform(&work, is_traced, host)?.unzip();
                let used = footprint.into_iter().flat_map(Footprint::into_ranges);
                uses.extend(used.map(|(at, how, bytes)| (Some(at), how, bytes)));
                (work.title(), work.call.caller, module, looks_done)
            }
        };
        if is_traced {
            let (title, (is_reported, shares_atomics)) =
                (format!("{title} in {}", ticket.stream), Default::default());
            let actor = Actor {
                ticket,
                clock,
                title,
                caller,
                module,
                looks_done,
                is_reported,
                shares_atomics,
            };
            self.enter_uses(&Rc::new(actor), uses);
        }
        Ok(())
    }

    /// Reports the races of a task that has just run, and adds its uses to the ledger.
    fn enter_uses(&mut self, actor: &Rc<Actor>, uses: Vec<Use>) {
        let mark = |(site, usage, ranges)| (Mark { actor: actor.clone(), usage, site }, ranges);
        let uses = Vec::from_iter(uses.into_iter().map(mark));
        self.judge_stores(&uses);
        let mut races: Vec<(u64, Mark, Mark)> = Vec::new();
        for (mark, ranges) in uses {
            let (order, usage) = (&mut self.order, mark.usage);
            let found = races.len();
            for (bytes, other) in
                ranges.iter().flat_map(|it| order.ledger.unordered(&actor.clock, it))
            {
                if usage.conflicts_with(other.usage)
                    && races.len() < found + race::MOST_FOR_A_SITE
                    && !races[found..].iter().any(|(_, _, known)| known == other)
                {
                    races.push((bytes.start, mark.clone(), other.clone()));
                }
            }
            // A lone word there may be a flag, and the host's polls of it can't be seen.
            if let [word] = &ranges[..]
                && usage.writes()
                && word.end - word.start <= 8
                && order.watch.is_at_an_edge(word)
            {
                order.rumoured.join(&actor.clock);
            }
            order.ledger.add(&mark, ranges);
        }
        races.iter().for_each(|(address, one, other)| self.report_tasks(*address, [one, other]));
    }

    fn call_back(
        &mut self,
        function: u64,
        args: &[u64],
        callback: Callback,
        host: &mut dyn Host,
    ) -> Result<(), Fault> {
        self.order.rumoured.join(&callback.clock);
        let outer = self.order.callback.replace(callback);
        self.record_wait();
        self.leave_call(host);
        let ended = host.call_back(function, args, self).and_then(|_| self.check_unguarded(host));
        (self.order.callback, self.order.watch.is_stale) = (outer, true);
        ended
    }

    /// The host has made no call for a while. Runs what it could be waiting for unseen.
    pub(crate) fn run_while_idle(&mut self, host: &mut dyn Host) -> Result<(), Fault> {
        let (order, mut tasks) = (&self.order, Clock::default());
        let may_poll = !order.watch.sees_all(self.options.sanitize);
        let is_awaited = |task: &&Task<Job>| may_poll || matches!(task.job, Job::Callback { .. });
        order.queue.tasks().filter(is_awaited).for_each(|task| tasks.join(&task.clock));
        if order.callback.is_none() && !order.queue.is_done(&tasks) {
            self.check_unguarded(host)?;
            self.run_early(&tasks, &(0..0), host)?;
            self.leave_call(host);
        }
        Ok(())
    }

    /// Runs all that is left, when the host code has ended.
    pub(crate) fn drain(&mut self, host: &mut dyn Host) -> Result<(), Fault> {
        self.confirm_polls();
        self.check_unguarded(host)?;
        self.wait_for_device(host)?;
        self.order.watch.steps = 0;
        self.leave_call(host);
        Ok(())
    }
}
