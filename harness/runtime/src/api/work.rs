//! A piece of work for a stream, and doing it.

use super::Code;
use super::rows::Rows;
use crate::context::{Contents, Context, Launch, ModuleId};
use crate::order::Memory;
use crate::record::{self, Ended, LaunchStart};
use crate::{Call, Host, Runtime};
use std::ops::Range;
use std::rc::Rc;
use warpdiff_hal::{Fault, Kind};
use warpdiff_simt::{Exception, Footprint};

/// What a call has asked for.
pub(crate) struct Work {
    pub call: Call,
    action: Action,
}

pub(super) enum Action {
    /// With its module as the program gave it.
    Launch {
        launch: Launch,
        image: Rc<[u8]>,
    },
    Copy {
        to: Rows,
        to_memory: Memory,
        source: Source,
    },
    Fill {
        to: Rows,
        pattern: Vec<u8>,
    },
    /// The point in a stream from which this memory may be used.
    Allocate(Range<u64>),
    Free(Range<u64>),
}

/// Where a copy's bytes come from.
pub(super) enum Source {
    Rows(Rows),
    /// The host's pageable memory, as it was at the call.
    Staged(Vec<u8>),
}

impl Work {
    pub(super) fn new(call: &Call, action: Action) -> Self {
        Self { call: call.clone(), action }
    }

    /// ``the launch of `k` ``, or the name of any other call.
    pub fn title(&self) -> String {
        match &self.action {
            Action::Launch { launch, .. } => format!("the launch of `{}`", launch.kernel.name),
            _ => format!("`{}`", self.call.name),
        }
    }

    /// The bytes that it holds of the host's pageable memory.
    pub fn staged(&self) -> &[u8] {
        match &self.action {
            Action::Copy { source: Source::Staged(bytes), .. } => bytes,
            _ => &[],
        }
    }

    /// The memory that it uses, and whether it writes there. `None` for a launch.
    pub fn touches(&self) -> Option<Vec<(Range<u64>, bool)>> {
        let written = |range| (range, true);
        Some(match &self.action {
            Action::Launch { .. } => return None,
            Action::Copy { to, to_memory, source } => {
                let read = match source {
                    Source::Rows(from) => Some(from.each().map(|row| (row, false))),
                    Source::Staged(_) => None,
                };
                let to = (*to_memory != Memory::Pageable).then(|| to.each().map(written));
                read.into_iter().flatten().chain(to.into_iter().flatten()).collect()
            }
            Action::Fill { to, .. } => to.each().map(written).collect(),
            Action::Allocate(range) | Action::Free(range) => vec![written(range.clone())],
        })
    }
}

/// The words of a launch's arguments, each with its parameter's index. Any may be a pointer.
fn argument_words(launch: &Launch) -> impl Iterator<Item = (usize, u64)> {
    launch.arguments.iter().enumerate().flat_map(|(index, bytes)| {
        bytes.as_chunks().0.iter().map(move |&word| (index, u64::from_le_bytes(word)))
    })
}

/// A context's memory, as a record reads it.
pub(crate) struct Recorded<'a>(pub &'a mut dyn Context);

impl record::Memory for Recorded<'_> {
    fn read(&mut self, address: u64, size: u64) -> Option<Vec<u8>> {
        self.0.read(address, size as usize).ok().map(|contents| contents.bytes)
    }

    fn unwritten(&mut self, range: Range<u64>) -> Vec<Range<u64>> {
        let contents = self.0.read(range.start, (range.end - range.start) as usize);
        let bits = contents.ok().and_then(|contents| contents.undefined).unwrap_or_default();
        let runs = bits.chunk_by(|a, b| (*a == 0) == (*b == 0)).scan(range.start, |at, run| {
            let start = std::mem::replace(at, *at + run.len() as u64);
            Some((run[0] != 0).then_some(start..*at))
        });
        runs.flatten().collect()
    }
}

impl Runtime {
    /// Does the work now, unless a kernel has faulted. A launch gives the bytes that it used, if
    /// `footprint` asks for them, and the module whose sites those are.
    pub(crate) fn perform(
        &mut self,
        work: &Work,
        footprint: bool,
        host: &mut dyn Host,
    ) -> Result<Option<(Footprint, ModuleId)>, Fault> {
        let call = &work.call;
        let done = match &work.action {
            Action::Free(range) => self.release(range.start, Some(call), host),
            _ if self.errors.sticky.is_some() => Ok(()),
            Action::Launch { launch, image } => {
                self.record_start(call, launch, image);
                let used = self.run(call, launch, footprint, host)?;
                return Ok(footprint.then_some((used, launch.module)));
            }
            Action::Copy { to, to_memory, source } => {
                self.move_rows(call, (to, *to_memory), source, host)
            }
            Action::Fill { to, pattern } => {
                let row = Contents::from(pattern.repeat(to.extent[0] as usize / pattern.len()));
                to.each().try_for_each(|to| self.context.write(to.start, &row))
            }
            Action::Allocate(_) => Ok(()),
        };
        // Another stream can have freed the memory since the call.
        if let Err(fault) = done {
            let located = call.fault(fault.kind, format!("in `{}`, {}", call.name, fault.summary));
            self.report(self.with_origin(Fault { buffer: fault.buffer, ..located }));
        }
        Ok(None)
    }

    fn move_rows(
        &mut self,
        call: &Call,
        (to, memory): (&Rows, Memory),
        source: &Source,
        host: &mut dyn Host,
    ) -> Result<(), Fault> {
        let width = to.extent[0] as usize;
        let mut write = |context: &mut dyn Context, to: u64, contents: &Contents| match memory {
            Memory::Pageable => host
                .write(to, &contents.bytes)
                .map_err(|bad| Fault::new(Kind::OutOfBounds, bad.to_string())),
            _ => context.write(to, contents),
        };
        let from = match source {
            Source::Rows(from) => from,
            Source::Staged(bytes) => {
                let mut rows = to.each().zip(bytes.chunks(width));
                return rows.try_for_each(|(to, row)| {
                    write(&mut *self.context, to.start, &row.to_vec().into())
                });
            }
        };
        let mut first_unwritten = None;
        for ends in to.each().zip(from.each()).map(|(to, from)| (to.start, from.start)) {
            let contents = self.context.read(ends.1, width)?;
            write(&mut *self.context, ends.0, &contents)?;
            let unwritten = contents.undefined.iter().flatten().position(|&bits| bits != 0);
            first_unwritten = first_unwritten.or(unwritten.map(|at| ends.1 + at as u64));
            if let Some(recorder) = &mut self.recorder {
                let place = call.caller.place();
                recorder.copied(ends, &contents.bytes, place, &mut Recorded(&mut *self.context));
            }
        }
        // It may be padding, or the unused end of a list. Anything else shows as poison.
        if let Some(address) = first_unwritten.filter(|_| memory != Memory::Device)
            && let Some(found) = self.allocations.holding(address)
        {
            let (name, at) = (call.name, found.describe(address));
            let what = format!("`{name}` gives the host bytes that nothing has written, from {at}");
            self.warn(found.annotate(call.fault(Kind::UninitializedRead, what)));
        }
        Ok(())
    }

    pub(super) fn record_start(&mut self, call: &Call, launch: &Launch, image: &[u8]) {
        let Some(recorder) = &mut self.recorder else { return };
        let start = LaunchStart {
            lowered: &launch.kernel.lowered,
            image,
            grid: launch.grid,
            block: launch.block,
            shared: launch.shared.into(),
            args: &launch.arguments,
            place: call.caller.place(),
        };
        recorder.before_launch(start, &mut Recorded(&mut *self.context));
    }

    pub(super) fn record_end(&mut self, ended: Ended) {
        if let Some(recorder) = &mut self.recorder {
            recorder.after_launch(ended, &mut Recorded(&mut *self.context));
        }
    }

    fn run(
        &mut self,
        call: &Call,
        launch: &Launch,
        footprint: bool,
        host: &mut dyn Host,
    ) -> Result<Footprint, Fault> {
        let ended = self.context.launch(launch, footprint);
        let is_well = ended.failure.is_none() && ended.findings.is_empty();
        self.record_end(if is_well { Ended::Well } else { Ended::Faulty });
        self.outcome.launches += 1;
        self.outcome.lane_instructions += ended.lane_instructions;
        if !ended.printed.is_empty() {
            host.print(&ended.printed);
        }
        for finding in ended.findings {
            self.report(self.explain(call, launch, finding, host));
        }
        ended.warnings.into_iter().for_each(|warning| self.warn(warning));
        if let Some(failure) = ended.failure {
            let failure = self.explain(call, launch, failure, host);
            self.errors.sticky = Some(match failure.kind {
                Kind::OutOfBounds => Code::IllegalAddress,
                Kind::Unsupported | Kind::Compile => return Err(failure),
                _ if failure.fatal => return Err(failure),
                _ if ended.exception == Some(Exception::Assertion) => Code::Assert,
                _ if ended.exception == Some(Exception::Misaligned) => Code::MisalignedAddress,
                _ => Code::LaunchFailure,
            });
            self.outcome.failure = Some(failure);
        }
        Ok(ended.footprint)
    }

    /// Says where the buffer of a fault came from.
    fn with_origin(&self, fault: Fault) -> Fault {
        match fault.buffer.as_ref().and_then(|name| self.allocations.named(name)) {
            Some(allocation) => allocation.annotate(fault),
            None => fault,
        }
    }

    /// Adds the host's side to a kernel's fault.
    fn explain(
        &self,
        call: &Call,
        launch: &Launch,
        mut fault: Fault,
        host: &mut dyn Host,
    ) -> Fault {
        if let Some(place) = call.caller.place() {
            let (name, grid, block) = (&launch.kernel.name, launch.grid, launch.block);
            let note = format!(
                "`{name}` was launched at {place}, with a grid of {grid:?} and blocks of {block:?}"
            );
            fault = fault.note(note).at(place);
        }
        let mut is_pageable = |&(_, word): &(usize, u64)| {
            self.allocations.holding(word).is_none() && host.read(word, &mut [0]).is_ok()
        };
        let pageable = (fault.kind == Kind::OutOfBounds)
            .then(|| argument_words(launch).find(&mut is_pageable));
        if let Some((index, address)) = pageable.flatten() {
            let note = format!(
                "argument {} has {address:#x}, which is the host's pageable memory",
                index + 1
            );
            fault = fault.note(note).help("give a kernel device, managed or pinned memory");
        }
        self.with_origin(fault)
    }
}
