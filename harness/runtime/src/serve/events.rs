//! Turning an event into what a [`Handler`] takes.

use super::wire::{self, Event, EventKind, Request};
use super::{Crash, Process};
use crate::{Api, Call, Handler, Host, Library, Thread, Touch, linkage};
use std::time::{Duration, Instant};
use warpdiff_hal::{Fault, Kind};

/// The shim offers an idle thread whatever goes on. It counts after this long without an event.
const QUIET: Duration = Duration::from_millis(40);

impl Process {
    /// Serves an event of the current thread, resumes it, and says whether it is still there.
    pub(super) fn handle(
        &mut self,
        event: &Event,
        handler: &mut dyn Handler,
    ) -> Result<bool, Fault> {
        let [address, size, _] = event.values;
        let mut value = 0;
        match event.kind {
            EventKind::Call => {
                let Some(call) = self.call(event) else { return Ok(false) };
                value = self.answer(&call, handler)?;
            }
            EventKind::Touch => {
                if self.protections.within(address..address.saturating_add(size)).next().is_some() {
                    let touch = self.touch(event, size);
                    handler.touch(&touch, self)?;
                    value = 1;
                }
            }
            EventKind::TouchEnded => handler.touch_ended(self.thread(), self)?,
            EventKind::Crash => {
                let (signal, touch) = (size as i32, self.touch(event, 1));
                let is_access = signal == libc::SIGSEGV;
                let explanation = is_access.then(|| handler.explain_crash(&touch)).flatten();
                let crash = self.crash.insert(Crash { signal, touch, explanation });
                // In a worker it would be the end of warpdiff's own process, and of the explanation.
                if (is_access || signal == libc::SIGABRT) && self.id == std::process::id() {
                    return Err(crash.fault());
                }
            }
            EventKind::Idle if self.last_served.elapsed() >= QUIET => handler.idle(self)?,
            EventKind::Idle => {}
            EventKind::Exiting if self.id == std::process::id() => {
                let what = format!("the host code called `exit({})`", event.values[0] as i32);
                return Err(self.callers.at(&event.frames).fault(Kind::Crash, what));
            }
            EventKind::Exiting => handler.exiting(self)?,
            EventKind::Hello | EventKind::Answer | EventKind::Ready => return Ok(false),
        }
        if event.kind != EventKind::Idle {
            self.last_served = Instant::now();
        }
        Ok(!self.is_lost && wire::send(&self.links[self.current].socket, Request::Resume, &[value]))
    }

    fn answer(&mut self, call: &Call, handler: &mut dyn Handler) -> Result<u64, Fault> {
        if let Some(side) = self.side {
            linkage::check_call(call, side)?;
        }
        handler.call(call, self)
    }

    fn thread(&mut self) -> Thread {
        *self.links[self.current].thread.get_or_insert_with(|| {
            self.thread_count += 1;
            Thread(self.thread_count - 1)
        })
    }

    fn touch(&mut self, event: &Event, size: u64) -> Touch {
        let [address, _, manner] = event.values;
        let [is_write, is_atomic, is_instruction] = [1, 2, 4].map(|bit| manner & bit != 0);
        let instruction = if is_instruction { event.frames[0] } else { 0 };
        let caller = self.callers.at(&event.frames);
        Touch { address, size, is_write, is_atomic, instruction, thread: self.thread(), caller }
    }

    fn call(&mut self, event: &Event) -> Option<Call> {
        let [api, major, index] = event.values;
        let library = Library { api: *Api::ALL.get(api as usize)?, major: major as u32 };
        let row = library.row(index as usize)?;
        // Only a library that has just been loaded registers, and it may be where another was.
        if row.name.ends_with("RegisterFatBinary") {
            self.callers.forget();
        }
        let (thread, caller) = (self.thread(), self.callers.at(&event.frames));
        let words = row.words(&event.registers, &event.stack);
        let mut call = Call { name: row.name, library, words, thread, caller };
        // A `<<<>>>` launches from within a stub, which has the line of the kernel's definition.
        let link = &mut self.links[self.current];
        match call.stem() {
            "PushCallConfiguration" => link.pushed.push(call.caller.clone()),
            "PopCallConfiguration" => link.popped = link.pushed.pop(),
            "LaunchKernel" => call.caller = link.popped.take().unwrap_or(call.caller),
            _ => {}
        }
        Some(call)
    }
}

impl Crash {
    /// What to report if the process died of it.
    pub fn fault(&self) -> Fault {
        let Touch { address, is_write, ref caller, .. } = self.touch;
        let what = match self.signal {
            libc::SIGSEGV | libc::SIGBUS => {
                let access = if is_write { "writing" } else { "reading" };
                format!("the host code crashed, {access} the invalid address {address:#x}")
            }
            libc::SIGFPE => "the host code crashed in an integer division".to_owned(),
            _ => "the host code aborted".to_owned(),
        };
        self.explanation.clone().unwrap_or_else(|| caller.fault(Kind::Crash, what))
    }
}

/// Serves a fork of a process that had used the runtime. Neither vendor lets that use the GPU.
pub(crate) struct Fork;

impl Handler for Fork {
    fn call(&mut self, call: &Call, _: &mut dyn Host) -> Result<u64, Fault> {
        // Its `exit` runs its parent's handlers.
        if call.stem() == "UnregisterFatBinary" {
            return Ok(0);
        }
        let what = format_args!("a child of `fork` called `{}`", call.name);
        Err(call
            .fault(Kind::Unsupported, what)
            .help("use the GPU in the parent, or `exec` in the child"))
    }
}
