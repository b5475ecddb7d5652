//! The watcher's own calls of the vendor's runtime, on the thread that waits.

use crate::record::Memory;
use crate::{Api, Call, Handler, Host};
use std::collections::HashMap;
use warpdiff_hal::{Fault, Kind};

/// How much of the GPU's memory is read at once.
const SCRATCH: u64 = 8 << 20;
/// The largest allocation that is read.
const LARGEST: u64 = 1 << 30;
/// `cudaMemcpyDefault`.
const ANY_DIRECTION: u64 = 4;

/// What lasts from one call to the next.
#[derive(Default)]
pub(super) struct Session {
    pub api: Option<Api>,
    /// The first status that says that a kernel has faulted.
    pub fault: Option<(u64, Kind)>,
    functions: HashMap<String, Option<u64>>,
    scratch: Option<u64>,
}

impl Session {
    /// Both vendors give these numbers to the errors that a context does not recover from.
    pub fn note(&mut self, status: u64) {
        let kind = match status {
            700 | 716 | 717 => Kind::OutOfBounds,
            702 => Kind::Timeout,
            214 | 710 | 714 | 715 | 718 | 719 => Kind::Crash,
            _ => return,
        };
        self.fault.get_or_insert((status, kind));
    }
}

pub(super) struct Vendor<'a> {
    pub host: &'a mut dyn Host,
    pub session: &'a mut Session,
}

/// Takes the calls that the vendor's runtime makes of itself.
struct Unwatched;

impl Handler for Unwatched {
    fn call(&mut self, call: &Call, host: &mut dyn Host) -> Result<u64, Fault> {
        host.forward().ok_or_else(|| call.unsupported())
    }
}

impl Vendor<'_> {
    /// Calls any function of the process by its name.
    pub fn invoke(&mut self, name: &str, args: &[u64]) -> Option<u64> {
        let function = *self
            .session
            .functions
            .entry(name.to_owned())
            .or_insert_with(|| self.host.symbol(name));
        self.host.call_back(function?, args, &mut Unwatched).ok()
    }

    /// Calls a function by its name after `cuda` or `hip`, or by the driver's name for it.
    fn value(&mut self, [stem, in_driver]: [&str; 2], args: &[u64]) -> Option<u64> {
        let name = match self.session.api? {
            Api::CudaRuntime => format!("cuda{stem}"),
            Api::CudaDriver => format!("cu{in_driver}"),
            Api::HipRuntime => format!("hip{stem}"),
        };
        self.invoke(&name, args)
    }

    fn succeeds(&mut self, names: [&str; 2], args: &[u64]) -> bool {
        let status = self.value(names, args).map(|status| status as u32 as u64);
        status.inspect(|&status| self.session.note(status)) == Some(0)
    }

    fn scratch(&mut self) -> Option<u64> {
        self.session.scratch = self.session.scratch.or_else(|| Some(self.host.map(SCRATCH)?.0));
        self.session.scratch
    }

    pub fn synchronize(&mut self) -> bool {
        self.session.fault.is_none() && self.succeeds(["DeviceSynchronize", "CtxSynchronize"], &[])
    }

    /// Fills memory in a stream's order, or at once.
    pub fn fill(&mut self, address: u64, size: u64, byte: u8, stream: Option<u64>) {
        let args = [address, byte.into(), size, stream.unwrap_or(0)];
        if self.succeeds(["MemsetAsync", "MemsetD8Async"], &args) && stream.is_none() {
            self.succeeds(["StreamSynchronize"; 2], &[0]);
        }
    }

    /// The address of the variable that the host's code knows by `symbol`. One that the compiler has
    /// dropped has none, and that must not become the program's last error.
    pub fn symbol_address(&mut self, symbol: u64) -> Option<u64> {
        let (out, was_clear) = (self.scratch()?, self.succeeds(["PeekAtLastError", ""], &[]));
        if self.succeeds(["GetSymbolAddress", ""], &[out, symbol]) {
            return self.host.word(out).ok();
        }
        if was_clear {
            self.value(["GetLastError", ""], &[]);
        }
        None
    }

    pub fn error_name(&mut self, status: u64) -> String {
        let mut name = || {
            let out = self.scratch()?;
            let returned = self.value(["GetErrorName"; 2], &[status, out])?;
            let text = if self.session.api == Some(Api::CudaDriver) {
                self.host.word(out).ok()?
            } else {
                returned
            };
            String::from_utf8(self.host.c_string(text).ok()?).ok()
        };
        name().unwrap_or_else(|| format!("error {status}"))
    }
}

impl Memory for Vendor<'_> {
    fn read(&mut self, address: u64, size: u64) -> Option<Vec<u8>> {
        let scratch = self.scratch().filter(|_| size <= LARGEST && self.synchronize())?;
        let mut bytes = vec![0; size as usize];
        for (chunk, at) in
            bytes.chunks_mut(SCRATCH as usize).zip((address..).step_by(SCRATCH as usize))
        {
            let is_copied =
                self.succeeds(["Memcpy"; 2], &[scratch, at, chunk.len() as u64, ANY_DIRECTION]);
            self.host.read(scratch, chunk).ok().filter(|()| is_copied)?;
        }
        Some(bytes)
    }
}

/// For when no call may be made: until HIP 7, any would clear the program's last error.
pub(super) struct Unread;

impl Memory for Unread {
    fn read(&mut self, _: u64, _: u64) -> Option<Vec<u8>> {
        None
    }
}
