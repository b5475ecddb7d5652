//! Events. One that is recorded stands for the tasks before that point, and takes no place in the queue.

use super::clock::Clock;
use crate::api::{Code, Error, Reply, put_int, put_word, require, unsupported};
use crate::{Call, Host, Runtime};
use std::collections::HashMap;
use warpdiff_hal::Side;

const FIRST_HANDLE: u64 = 0x5300_0000_0000;
/// The flags of both vendors: `cudaEventBlockingSync` and these two. HIP's top three say which caches
/// a record flushes.
const DISABLE_TIMING: u64 = 2;
const INTERPROCESS: u64 = 4;
const FLAGS: [u64; 2] = [7, 0xe000_0007];

/// The microseconds that each task is said to take, and each record. Real times would tell only of
/// the emulator, and would make runs differ.
const TASK_TIME: u64 = 1000;
const RECORD_TIME: u64 = 1;

#[derive(Default)]
pub(super) struct Events {
    live: HashMap<u64, Event>,
    made: u64,
    records: u64,
}

#[derive(Default)]
struct Event {
    is_timed: bool,
    /// Empty until it is recorded.
    tasks: Clock,
    time: Option<u64>,
    /// Whether its last query said that it was not ready.
    was_asked: bool,
}

impl Runtime {
    pub(super) fn event_call(
        &mut self,
        name: &str,
        call: &Call,
        host: &mut dyn Host,
    ) -> Option<Reply> {
        let [first, second, flags] = call.args();
        Some(match name {
            "EventCreate" | "EventCreateWithFlags" => self.create_event(call, host),
            "EventDestroy" => {
                require(self.order.events.live.remove(&first).is_some(), Code::InvalidHandle)
            }
            "EventRecordWithFlags" | "StreamWaitEvent" if flags != 0 => {
                Err(unsupported(call, "with flags, which are for graphs"))
            }
            "EventRecord" | "EventRecordWithFlags" => self.record_event(call, first, second),
            "StreamWaitEvent" => self.hold_stream(call),
            "EventSynchronize" => (self.event(first).map(|event| event.tasks.clone()))
                .and_then(|tasks| Ok(self.wait_for(&tasks, host)?)),
            "EventQuery" => self.query_event(first, host),
            "EventElapsedTime" => self.elapsed_time(call, host),
            _ => return None,
        })
    }

    fn event(&mut self, handle: u64) -> Result<&mut Event, Error> {
        Ok(self.order.events.live.get_mut(&handle).ok_or(Code::InvalidHandle)?)
    }

    fn create_event(&mut self, call: &Call, host: &mut dyn Host) -> Reply {
        let ([out, flags], known) = (call.args(), FLAGS[usize::from(self.side() == Side::Hip)]);
        let is_timed = flags & DISABLE_TIMING == 0;
        let is_valid = flags & !known == 0 && !(is_timed && flags & INTERPROCESS != 0);
        require(out != 0 && is_valid, Code::InvalidValue)?;
        let events = &mut self.order.events;
        let handle = FIRST_HANDLE + 256 * events.made;
        events.made += 1;
        events.live.insert(handle, Event { is_timed, ..Event::default() });
        put_word(host, out, handle)
    }

    /// Records an event in the stream that has this handle.
    pub(crate) fn record_event(&mut self, call: &Call, event: u64, stream: u64) -> Reply {
        self.event(event)?;
        let (stream, order) = (self.stream(call, stream)?, &mut self.order);
        order.events.records += 1;
        let time = TASK_TIME * order.queue.issued() + RECORD_TIME * order.events.records;
        let tasks = order.queue.hold(stream, &Clock::default());
        let event = self.event(event)?;
        (event.tasks, event.time) = (tasks, Some(time));
        Ok(())
    }

    fn hold_stream(&mut self, call: &Call) -> Reply {
        let [stream, event] = call.args();
        let (stream, tasks) = (self.stream(call, stream)?, self.event(event)?.tasks.clone());
        self.order.queue.hold(stream, &tasks);
        Ok(())
    }

    fn query_event(&mut self, handle: u64, host: &mut dyn Host) -> Reply {
        let event = self.event(handle)?;
        let (tasks, was_asked) = (event.tasks.clone(), event.was_asked);
        let reply = self.query(&tasks, was_asked, host);
        self.event(handle)?.was_asked = reply.is_err();
        reply
    }

    fn elapsed_time(&mut self, call: &Call, host: &mut dyn Host) -> Reply {
        let [out, start, end] = call.args();
        require(out != 0, Code::InvalidValue)?;
        let mut time = |handle| {
            let event = self.event(handle)?;
            Ok::<_, Error>(event.time.filter(|_| event.is_timed).ok_or(Code::InvalidHandle)? as f64)
        };
        let milliseconds = ((time(end)? - time(start)?) / 1000.0) as f32;
        self.query_event(end, host)?;
        self.query_event(start, host)?;
        put_int(host, out, milliseconds.to_bits().into())
    }
}
