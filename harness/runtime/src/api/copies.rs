//! Copies and fills, in one to three dimensions, and the checks of their ends.

use super::rows::Rows;
use super::work::{Action, Source, Work};
use super::{Code, Error, Reply, Space, read_words, require, unsupported};
use crate::order::{Memory, Transfer};
use crate::{Api, Call, Host, Runtime};
use warpdiff_hal::{Fault, Kind, Side};

/// Where a call says that one end is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stated {
    Host,
    Device,
    /// It leaves that to the runtime.
    Either,
}

/// The values of `cudaMemcpyKind`.
pub(super) const HOST_TO_DEVICE: u64 = 1;
pub(super) const DEVICE_TO_HOST: u64 = 2;
pub(super) const DEVICE_TO_DEVICE: u64 = 3;
pub(super) const DEFAULT: u64 = 4;
/// HIP's copy on the device that uses no compute units.
const WITHOUT_KERNELS: u64 = 1024;

/// Where a kind of copy says that its destination and its source are.
pub(super) fn direction(kind: u64) -> Option<[Stated; 2]> {
    Some(match kind {
        0 => [Stated::Host; 2],
        HOST_TO_DEVICE => [Stated::Device, Stated::Host],
        DEVICE_TO_HOST => [Stated::Host, Stated::Device],
        DEVICE_TO_DEVICE | WITHOUT_KERNELS => [Stated::Device; 2],
        DEFAULT => [Stated::Either; 2],
        _ => return None,
    })
}

/// Whether a call is one of those that need not wait, and the handle of its stream. A stream is
/// always the last argument.
fn stream_of(call: &Call) -> (bool, u64) {
    let is_async = call.stem().contains("Async");
    let has_stream = is_async || call.stem() == "MemcpyWithStream";
    (is_async, call.words.last().copied().filter(|_| has_stream).unwrap_or(0))
}

impl Runtime {
    /// Fails a copy or a fill whose arguments make no sense.
    pub(super) fn refuse_transfer(&mut self, call: &Call, code: Code, why: &str) -> Error {
        let fault =
            call.fault(Kind::UndefinedBehavior, format!("`{}` did nothing: {why}", call.name));
        self.refuse(call, code, fault, None)
    }

    /// Fails one that is wrong whether or not the program notices.
    pub(super) fn reject(&mut self, finding: Fault) -> Error {
        self.report(finding);
        Code::InvalidValue.into()
    }

    /// Checks one end, and says what sort of memory it is. `verb` is "reads" or "writes".
    fn check_end(
        &mut self,
        call: &Call,
        verb: &str,
        (rows, stated): (Rows, Stated),
        host: &mut dyn Host,
    ) -> Result<Memory, Error> {
        let is_fill = call.stem().starts_with("Memset");
        // CUDA lets a single row do without a pitch.
        let is_single = self.side() == Side::Cuda && rows.extent[1..] == [1, 1];
        let is_excused = is_single && (is_fill || rows.pitch[0] == 0);
        if !is_excused && !rows.fits_pitch() {
            let code = if is_fill || is_single { Code::InvalidValue } else { Code::InvalidPitch };
            return Err(self.refuse_transfer(call, code, "its rows are wider than their pitch"));
        }
        let (span, address) = (rows.span(), rows.address);
        let what = format!("`{}` {verb} {} bytes at", call.name, span.end - address);
        let misdirected = |is: &str| {
            let help = "correct the direction, or the order of the arguments";
            call.fault(Kind::UndefinedBehavior, format!("{what} {is}")).help(help)
        };
        let Some(found) = self.allocations.holding(address).cloned() else {
            let is_there = [address, span.end - 1].map(|at| host.read(at, &mut [0]).is_ok());
            let near = self.allocations.near(address).filter(|_| !is_there[0]);
            let outside = |at| call.fault(Kind::OutOfBounds, format!("{what} {at}, out of bounds"));
            let finding = match (near, is_there, stated) {
                (Some(near), ..) => near.annotate(outside(near.describe(address))),
                (_, [true, _], Stated::Device) => misdirected(
                    "what it takes for device memory, but that is the host's pageable memory",
                ),
                (_, [true, true], _) => return Ok(Memory::Pageable),
                _ => outside(format!("address {address:#x}")),
            };
            return Err(self.reject(finding));
        };
        let at = found.describe(address);
        if found.freed.is_some() || span.end > found.range.end {
            let finding = call.fault(Kind::OutOfBounds, format!("{what} {at}, out of bounds"));
            return Err(self.reject(found.annotate(finding)));
        }
        // With unified addresses a GPU lets this pass, but neither vendor promises to.
        if stated == Stated::Host && found.space == Space::Device {
            let finding =
                misdirected(&format!("{at}, which is device memory, as if it were the host's"));
            self.report(found.annotate(finding));
        }
        Ok(match found.space {
            Space::Device => Memory::Device,
            Space::Managed => Memory::Managed,
            Space::Pinned | Space::Registered => Memory::Pinned,
        })
    }

    pub(super) fn copy(
        &mut self,
        call: &Call,
        [to, from]: [Rows; 2],
        kind: u64,
        host: &mut dyn Host,
    ) -> Reply {
        let Some([stated_to, stated_from]) = direction(kind) else {
            return Err(self.refuse_transfer(
                call,
                Code::InvalidDirection,
                "it has no valid direction",
            ));
        };
        let (is_async, stream) = stream_of(call);
        let stream = self.stream(call, stream)?;
        if to.is_empty() {
            return Ok(());
        }
        let from_memory = self.check_end(call, "reads", (from, stated_from), host)?;
        let to_memory = self.check_end(call, "writes", (to, stated_to), host)?;
        let gap = to.address.abs_diff(from.address);
        if to.extent[1..] == [1, 1] && (1..to.extent[0]).contains(&gap) {
            let what = format!("the source and the destination of `{}` overlap", call.name);
            self.report(call.fault(Kind::UndefinedBehavior, what));
        }
        let source = if from_memory == Memory::Pageable {
            self.before_reading(stream, is_async, host)?;
            let rows = from.each().map(|row| host.bytes(row.start, from.extent[0] as usize));
            Source::Staged(rows.collect::<Result<Vec<_>, _>>()?.concat())
        } else {
            Source::Rows(from)
        };
        let work = Work::new(call, Action::Copy { to, to_memory, source });
        let transfer = Transfer::Copy { from: from_memory, to: to_memory };
        Ok(self.submit(stream, work, transfer, is_async, host)?)
    }

    /// `cudaMemcpy`, and the driver's copies, whose `kind` is in their name.
    pub(super) fn copy_1d(&mut self, call: &Call, kind: u64, host: &mut dyn Host) -> Reply {
        let [to, from, size] = call.args();
        self.copy(call, [to, from].map(|address| Rows::linear(address, size)), kind, host)
    }

    /// `cuMemcpy2D`, whose struct has a position, a type of memory, three pointers and a pitch for
    /// each end, source first.
    pub(super) fn copy_2d_described(&mut self, call: &Call, host: &mut dyn Host) -> Reply {
        const HIP_ARRAY: u32 = 10;
        let [ends @ .., width, height] = read_words::<16>(host, call.args::<1>()[0])?;
        // HIP 5 numbers the types from 0.
        let first = u32::from(call.library.api != Api::HipRuntime || call.library.major >= 6);
        let end = |index: usize| {
            let [x, y, space, on_host, on_device, _, pitch] = ends.as_chunks::<7>().0[index];
            let base = if space as u32 == first { on_host } else { on_device };
            let pitch = if pitch == 0 { width } else { pitch };
            let is_array = [first + 2, HIP_ARRAY].contains(&(space as u32));
            (!is_array).then(|| Rows::within([base, pitch, 0, 0], [x, y, 0], [width, height, 1]))
        };
        let (to, from) = end(1).zip(end(0)).ok_or_else(|| unsupported(call, "with an array"))?;
        self.copy(call, [to, from], DEFAULT, host)
    }

    pub(super) fn copy_peer(&mut self, call: &Call, host: &mut dyn Host) -> Reply {
        let [to, to_device, from, from_device, size] = call.args();
        require([to_device, from_device] == [0; 2], Code::InvalidDevice)?;
        self.copy(
            call,
            [to, from].map(|address| Rows::linear(address, size)),
            DEVICE_TO_DEVICE,
            host,
        )
    }

    pub(super) fn copy_2d(&mut self, call: &Call, host: &mut dyn Host) -> Reply {
        let [to, to_pitch, from, from_pitch, width, height, kind] = call.args();
        let ends = [(to, to_pitch), (from, from_pitch)];
        self.copy(
            call,
            ends.map(|(at, pitch)| Rows::pitched(at, pitch, [width, height])),
            kind,
            host,
        )
    }

    pub(super) fn copy_3d(&mut self, call: &Call, host: &mut dyn Host) -> Reply {
        let ends = Rows::of_3d_copy(host, call.args::<1>()[0])?;
        let (ends, kind) = ends.ok_or_else(|| unsupported(call, "with an array"))?;
        self.copy(call, ends, kind, host)
    }

    /// Repeats the low `size` bytes of `value`.
    fn fill(
        &mut self,
        call: &Call,
        to: Rows,
        (value, size): (u64, u64),
        host: &mut dyn Host,
    ) -> Reply {
        let (is_async, stream) = stream_of(call);
        let stream = self.stream(call, stream)?;
        if to.is_empty() {
            return Ok(());
        }
        if self.side() == Side::Cuda && !to.address.is_multiple_of(size) {
            return Err(self.refuse_transfer(
                call,
                Code::InvalidValue,
                "its address is misaligned",
            ));
        }
        let memory = self.check_end(call, "writes", (to, Stated::Device), host)?;
        let pattern = value.to_le_bytes()[..size as usize].to_vec();
        let work = Work::new(call, Action::Fill { to, pattern });
        Ok(self.submit(stream, work, Transfer::Fill(memory), is_async, host)?)
    }

    /// `cudaMemset`, and the driver's fills with elements of `size` bytes.
    pub(super) fn fill_1d(&mut self, call: &Call, size: u64, host: &mut dyn Host) -> Reply {
        let [to, value, count] = call.args();
        self.fill(call, Rows::linear(to, count.saturating_mul(size)), (value, size), host)
    }

    pub(super) fn fill_2d(&mut self, call: &Call, size: u64, host: &mut dyn Host) -> Reply {
        let [to, pitch, value, width, height] = call.args();
        let rows = Rows::pitched(to, pitch, [width.saturating_mul(size), height]);
        self.fill(call, rows, (value, size), host)
    }

    pub(super) fn fill_3d(&mut self, call: &Call, host: &mut dyn Host) -> Reply {
        let [pointer @ .., value, width, height, depth] = call.args::<8>();
        self.fill(call, Rows::within(pointer, [0; 3], [width, height, depth]), (value, 1), host)
    }
}
