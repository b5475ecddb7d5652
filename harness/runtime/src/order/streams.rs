//! The calls that make streams, wait for them and ask about them.

use super::clock::{Clock, Stream};
use super::job::Job;
use crate::api::{Code, Error, Reply, put_int, put_word, require};
use crate::{Call, Host, Runtime};
use std::collections::{BTreeSet, HashMap};
use warpdiff_hal::Side;

/// Handles look like pointers, and point to nothing.
const FIRST_HANDLE: u64 = 0x5200_0000_0000;
/// `cudaStreamLegacy` and `cudaStreamPerThread`, and HIP's.
const LEGACY: u64 = 1;
const PER_THREAD: u64 = 2;
/// `cudaStreamNonBlocking`.
const NON_BLOCKING: u64 = 1;

/// The streams that have handles.
#[derive(Default)]
pub(super) struct Streams {
    live: HashMap<u64, Settings>,
    made: u64,
    /// How many of those the program made.
    created: u64,
    /// Those whose last query said that they were not ready.
    asked: BTreeSet<Stream>,
}

#[derive(Clone, Copy)]
struct Settings {
    stream: Stream,
    flags: u64,
    priority: i32,
}

impl Streams {
    pub fn find(&self, handle: u64) -> Option<Stream> {
        self.live.get(&handle).map(|settings| settings.stream)
    }
}

impl Runtime {
    /// The handle of a non-blocking stream to give to a tested function. It is made when first needed.
    pub fn make_stream(&mut self) -> u64 {
        let mut live = self.order.streams.live.iter();
        if let Some((&handle, _)) = live.find(|(_, it)| matches!(it.stream, Stream::Given(_))) {
            return handle;
        }
        let stream = Stream::Given(self.order.streams.made);
        self.add_stream(Settings { stream, flags: NON_BLOCKING, priority: 0 })
    }

    fn add_stream(&mut self, settings: Settings) -> u64 {
        let streams = &mut self.order.streams;
        let handle = FIRST_HANDLE + 256 * streams.made;
        streams.made += 1;
        streams.live.insert(handle, settings);
        self.order.queue.open(settings.stream, settings.flags != NON_BLOCKING);
        handle
    }

    /// The stream that a handle means in this call.
    pub(crate) fn stream(&mut self, call: &Call, handle: u64) -> Result<Stream, Error> {
        if handle == PER_THREAD || handle == 0 && call.per_thread_stream() {
            self.order.queue.open(Stream::PerThread(call.thread), true);
            Ok(Stream::PerThread(call.thread))
        } else if handle <= LEGACY {
            Ok(Stream::Legacy)
        } else {
            Ok(self.order.streams.find(handle).ok_or(Code::InvalidHandle)?)
        }
    }

    /// Does a call that is about streams or events. `None` for any other.
    pub(crate) fn order_call(
        &mut self,
        name: &str,
        call: &Call,
        host: &mut dyn Host,
    ) -> Option<Reply> {
        let [first, second, third, fourth] = call.args();
        let settings = |runtime: &mut Self| {
            let stream = runtime.stream(call, first)?;
            let default = Settings { stream, flags: 0, priority: 0 };
            Ok::<_, Error>(runtime.order.streams.live.get(&first).copied().unwrap_or(default))
        };
        Some(match name {
            "DeviceSynchronize" | "ThreadSynchronize" | "CtxSynchronize" => {
                self.wait_for_device(host).map_err(Error::from)
            }
            "StreamCreate" | "StreamCreateWithFlags" | "StreamCreateWithPriority" => {
                self.create_stream(call, host)
            }
            "StreamDestroy" => self.destroy_stream(first),
            "StreamSynchronize" => {
                self.stream(call, first).and_then(|stream| Ok(self.wait_for_stream(stream, host)?))
            }
            "StreamQuery" => self.query_stream(call, host),
            "LaunchHostFunc" => self.add_callback(call, vec![third], host),
            "StreamAddCallback" => require(fourth == 0, Code::InvalidValue)
                .and_then(|()| self.add_callback(call, vec![first, 0, third], host)),

            "DeviceGetStreamPriorityRange" | "CtxGetStreamPriorityRange" => {
                let ends = [first, second].into_iter().zip(self.priorities());
                ends.filter(|&(out, _)| out != 0)
                    .try_for_each(|(out, end)| put_int(host, out, end as u64))
            }
            "StreamGetFlags" => settings(self).and_then(|it| put_int(host, second, it.flags)),
            "StreamGetPriority" => {
                settings(self).and_then(|it| put_int(host, second, it.priority as u64))
            }
            // There is one device, and a capture can't begin.
            "StreamGetDevice" | "StreamIsCapturing" | "StreamGetCaptureInfo" => {
                settings(self).and_then(|_| put_int(host, second, 0))
            }
            // These change only speed, on a device that can use managed memory while the host does.
            "StreamAttachMemAsync" | "StreamSetAttribute" => settings(self).map(drop),
            _ => return self.event_call(name, call, host),
        })
    }

    /// The least and the greatest. They decide nothing here, since they promise no order.
    fn priorities(&self) -> [i32; 2] {
        if self.side() == Side::Cuda { [0, -5] } else { [1, -1] }
    }

    fn create_stream(&mut self, call: &Call, host: &mut dyn Host) -> Reply {
        let ([out, flags, priority], [least, greatest]) = (call.args(), self.priorities());
        require(out != 0 && flags <= NON_BLOCKING, Code::InvalidValue)?;
        self.order.streams.created += 1;
        let stream = Stream::Created(self.order.streams.created);
        let priority = (priority as i32).clamp(greatest, least);
        put_word(host, out, self.add_stream(Settings { stream, flags, priority }))
    }

    /// It does not wait for the stream's work.
    fn destroy_stream(&mut self, handle: u64) -> Reply {
        let streams = &mut self.order.streams;
        let Settings { stream, .. } = streams.live.remove(&handle).ok_or(Code::InvalidHandle)?;
        streams.asked.remove(&stream);
        self.order.queue.close(stream);
        Ok(())
    }

    fn query_stream(&mut self, call: &Call, host: &mut dyn Host) -> Reply {
        let stream = self.stream(call, call.args::<1>()[0])?;
        let was_asked = self.order.streams.asked.remove(&stream);
        let reply = self.query(&self.order.queue.work_of(stream), was_asked, host);
        self.order.streams.asked.extend(reply.is_err().then_some(stream));
        reply
    }

    /// Says whether tasks are done. Those that have not run are not, the first time, so that a
    /// program which ignores the answer is found out. The next time they are, so that a loop ends.
    pub(super) fn query(&mut self, tasks: &Clock, was_asked: bool, host: &mut dyn Host) -> Reply {
        require(was_asked || self.order.queue.is_done(tasks), Code::NotReady)?;
        Ok(self.wait_for(tasks, host)?)
    }

    fn add_callback(&mut self, call: &Call, args: Vec<u64>, host: &mut dyn Host) -> Reply {
        let [handle, function] = call.args();
        let stream = self.stream(call, handle)?;
        require(function != 0, Code::InvalidValue)?;
        Ok(self.push(
            stream,
            Job::Callback { function, args, caller: call.caller.clone() },
            host,
        )?)
    }
}
