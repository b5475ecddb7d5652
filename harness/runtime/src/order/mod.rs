//! When work runs: at once, in the order of the calls.

use crate::api::{Code, Error, Recorded, Reply, Space, Work, put_word};
use crate::{Call, Host, Runtime, Thread, Touch};
use std::ops::Range;
use warpdiff_hal::Fault;

#[derive(Default)]
pub(crate) struct Order {
    streams: u64,
}

impl Order {
    pub fn reset(&mut self) {}
}

#[derive(Clone, Copy)]
pub(crate) struct Stream;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Memory {
    Device,
    Managed,
    Pinned,
    Pageable,
}

pub(crate) enum Transfer {
    Copy { from: Memory, to: Memory },
    Fill(Memory),
}

type Done = Result<(), Fault>;

impl Runtime {
    /// Makes a stream, and gives its handle.
    pub fn make_stream(&mut self) -> u64 {
        self.order.streams += 1;
        self.order.streams + 2
    }

    pub(crate) fn stream(&mut self, _: &Call, handle: u64) -> Result<Stream, Error> {
        if handle <= self.order.streams + 2 { Ok(Stream) } else { Err(Code::InvalidHandle.into()) }
    }

    pub(crate) fn enqueue(&mut self, _: Stream, work: Work, host: &mut dyn Host) -> Done {
        self.perform(&work, false, host).map(drop)
    }

    pub(crate) fn submit(
        &mut self,
        stream: Stream,
        work: Work,
        _: Transfer,
        _: bool,
        host: &mut dyn Host,
    ) -> Done {
        self.enqueue(stream, work, host)
    }

    pub(crate) fn before_reading(&mut self, _: Stream, _: bool, _: &mut dyn Host) -> Done {
        Ok(())
    }

    pub(crate) fn wait_for_device(&mut self, _: &mut dyn Host) -> Done {
        if let Some(recorder) = &mut self.recorder {
            recorder.waited(None, &mut Recorded(&mut *self.context));
        }
        Ok(())
    }

    pub(crate) fn order_call(
        &mut self,
        stem: &str,
        call: &Call,
        host: &mut dyn Host,
    ) -> Option<Reply> {
        Some(match stem {
            "DeviceSynchronize" | "StreamSynchronize" | "StreamDestroy" => {
                self.wait_for_device(host).map_err(Error::from)
            }
            "StreamCreate" => put_word(host, call.args::<1>()[0], self.make_stream()),
            _ => return None,
        })
    }

    pub(crate) fn host_memory_added(
        &mut self,
        _: Range<u64>,
        _: &str,
        _: Space,
        _: &mut dyn Host,
    ) -> Done {
        Ok(())
    }

    pub(crate) fn host_memory_removed(&mut self, _: Range<u64>, _: &mut dyn Host) -> Done {
        Ok(())
    }

    pub(crate) fn enter_call(&mut self, _: &mut dyn Host) -> Done {
        Ok(())
    }

    pub(crate) fn leave_call(&mut self, _: &mut dyn Host) -> Done {
        Ok(())
    }

    pub(crate) fn host_access(&mut self, _: &Touch, _: &mut dyn Host) -> Done {
        Ok(())
    }

    pub(crate) fn host_access_ended(&mut self, _: Thread, _: &mut dyn Host) -> Done {
        Ok(())
    }

    pub(crate) fn host_is_idle(&mut self, _: &mut dyn Host) -> Done {
        Ok(())
    }
}
