//! The work that a tested function's caller could have in its stream, before the call and after it.

use super::clock::Stream;
use super::job::Job;
use crate::{Host, Runtime};
use std::ops::Range;
use warpdiff_hal::Fault;

impl Runtime {
    /// Comes before a function that is given `stream`, from [`Self::make_stream`]. Work in that
    /// stream is taken to be still writing the `buffers`. With no stream they are ready.
    pub fn begin_function(
        &mut self,
        stream: Option<u64>,
        buffers: &[Range<u64>],
        host: &mut dyn Host,
    ) -> Result<(), Fault> {
        let Some(stream) = stream.and_then(|handle| self.order.streams.find(handle)) else {
            return Ok(());
        };
        let job = Job::Outside { title: "the work before the call", buffers: buffers.to_vec() };
        self.push(stream, job, host)
    }

    /// Comes after it. The next work in that stream, or else in the default one, is taken to write them.
    pub fn end_function(
        &mut self,
        stream: Option<u64>,
        buffers: &[Range<u64>],
        host: &mut dyn Host,
    ) -> Result<(), Fault> {
        let stream = stream.and_then(|handle| self.order.streams.find(handle));
        let job = Job::Outside { title: "the work after the call", buffers: buffers.to_vec() };
        self.push(stream.unwrap_or(Stream::Legacy), job, host)
    }
}
