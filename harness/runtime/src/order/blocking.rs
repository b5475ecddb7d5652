//! Which copies and fills make the host wait.
//!
//! The sources are "API synchronization behavior" in CUDA's runtime manual, the comments in
//! `hip_runtime_api.h`, and ROCm's `hip_memory.cpp`. CUDA's rules were tried on an H200.
//! Where a call only *may* wait, it does not.

use super::clock::Stream;
use super::job::Job;
use crate::api::Work;
use crate::{Host, Runtime};
use warpdiff_hal::{Fault, Side};

/// Where bytes are. Registered memory is pinned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Memory {
    Device,
    Managed,
    Pinned,
    Pageable,
}

/// A copy or a fill.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Transfer {
    Copy { from: Memory, to: Memory },
    Fill(Memory),
}

/// When the call returns.
enum Return {
    AtOnce,
    /// When the stream's earlier work is done and the source has been read. The bytes may not have arrived.
    Staged,
    Done,
}

impl Transfer {
    fn returns(self, side: Side, is_async: bool) -> Return {
        use Memory::{Device, Pageable, Pinned};
        match (self, side, is_async) {
            (Self::Copy { to: Pageable, .. } | Self::Fill(Pageable), ..)
            | (Self::Copy { from: Pinned | Pageable, to: Pinned }, ..)
            | (Self::Copy { from: Pageable, .. }, Side::Hip, _) => Return::Done,
            (_, _, true) | (Self::Copy { from: Device, to: Device } | Self::Fill(Device), ..) => {
                Return::AtOnce
            }
            (Self::Copy { from: Pageable, to: Device }, Side::Cuda, false) => Return::Staged,
            _ => Return::Done,
        }
    }
}

impl Runtime {
    /// Comes before a copy's pageable source is read, which a callback in its stream may fill.
    pub(crate) fn before_reading(
        &mut self,
        stream: Stream,
        is_async: bool,
        host: &mut dyn Host,
    ) -> Result<(), Fault> {
        match is_async && self.context.info().side == Side::Cuda {
            true => Ok(()),
            false => self.wait_for(&self.order.queue.end_of(stream), host),
        }
    }

    /// Queues a copy or a fill, and waits as its call would.
    pub(crate) fn submit(
        &mut self,
        stream: Stream,
        work: Work,
        transfer: Transfer,
        is_async: bool,
        host: &mut dyn Host,
    ) -> Result<(), Fault> {
        match transfer.returns(self.context.info().side, is_async) {
            Return::AtOnce => self.enqueue(stream, work, host),
            Return::Staged => {
                self.push(stream, Job::Work { work, looks_done: true }, host)?;
                self.run_tasks(&self.order.queue.end_of(stream), false, host)
            }
            Return::Done => {
                self.enqueue(stream, work, host)?;
                self.wait_for_stream(stream, host)
            }
        }
    }
}
