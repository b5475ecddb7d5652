//! A program on a real GPU. The vendor's own runtime answers each call, and this takes down the same
//! record that the emulated runtime does.
//!
//! It has the GPU wait only where the program does, unless launches are traced. NVIDIA's libraries
//! have a runtime of their own inside, so their launches are not seen, only the data that they leave.

mod launches;
mod memory;
mod vendor;

use crate::record::{Record, Recorder};
use crate::{Api, Call, Caller, Handler, Host, Outcome, Thread};
use launches::Kernels;
use memory::Transfers;
use vendor::{Session, Vendor};
use warpdiff_hal::{Fault, Kind};
use warpdiff_vendors::BAD_ACCESS_HELP;

/// The most refusals that are remembered.
const MOST_REFUSALS: usize = 16;

/// The [`Handler`] for [`Gpu::Real`](crate::child::Gpu::Real).
pub struct Watcher {
    recorder: Recorder,
    /// Whether it waits for each launch.
    traces: bool,
    session: Session,
    kernels: Kernels,
    transfers: Transfers,
    /// How many streams are being captured into graphs. Nothing may wait meanwhile.
    captures: u32,
    /// The first launch since the GPU was last known to be well, and how many there have been.
    unsettled: Option<(String, Caller, u64)>,
    refusals: Vec<Refusal>,
    outcome: Outcome,
}

/// Work that the runtime would not do, and whose error has not been read.
struct Refusal {
    fault: Fault,
    thread: Thread,
    status: u64,
    /// The kernel, if the error was a return value that the program could see.
    returned_for: Option<String>,
}

impl Watcher {
    /// One that `traces` waits for each launch, and records all that it can reach.
    pub fn new(traces: bool) -> Self {
        Self {
            recorder: Recorder::new(traces),
            traces,
            session: Session::default(),
            kernels: Kernels::default(),
            transfers: Transfers::default(),
            captures: 0,
            unsettled: None,
            refusals: Vec::new(),
            outcome: Outcome::default(),
        }
    }

    /// What the program did, and what went wrong.
    pub fn finish(mut self) -> (Record, Outcome) {
        let unread = |refusal: Refusal| refusal.fault.note("the program never read this error");
        self.outcome.findings.splice(..0, self.refusals.into_iter().map(unread));
        let mut record = self.recorder.finish();
        record.unlisted_bytes += self.transfers.missed_bytes;
        self.outcome.launches = record.launch_count;
        (record, self.outcome)
    }

    /// The recorder, and the GPU's memory as it needs that.
    fn recording<'a>(&'a mut self, host: &'a mut dyn Host) -> (&'a mut Recorder, Vendor<'a>) {
        (&mut self.recorder, Vendor { host, session: &mut self.session })
    }

    /// Waits for the GPU, and takes down the copies that were under way.
    fn settle(&mut self, host: &mut dyn Host) {
        if self.captures == 0 && self.recording(host).1.synchronize() {
            self.unsettled = None;
            self.finish_copies(host);
        }
    }

    /// The program has waited for something, and may now look at what the GPU has written.
    fn waited(&mut self, caller: &Caller, host: &mut dyn Host) {
        if self.has_copies_under_way() {
            self.settle(host);
        }
        if self.captures == 0 {
            let (recorder, mut vendor) = self.recording(host);
            recorder.waited(caller.place(), &mut vendor);
        }
    }

    fn refuse(
        &mut self,
        call: &Call,
        (status, fault): (u64, Fault),
        returned_for: Option<&str>,
        host: &mut dyn Host,
    ) {
        if self.session.fault.is_none() && self.refusals.len() < MOST_REFUSALS {
            let summary =
                format!("{} ({})", fault.summary, self.recording(host).1.error_name(status));
            let (fault, returned_for) =
                (Fault { summary, ..fault }, returned_for.map(str::to_owned));
            self.refusals.push(Refusal { fault, thread: call.thread, status, returned_for });
        }
    }

    fn mark_read(&mut self, call: &Call, is_read: impl Fn(&Refusal) -> bool) {
        let read = self
            .refusals
            .extract_if(.., |refusal| refusal.thread == call.thread && is_read(refusal));
        for Refusal { fault, .. } in read {
            if !self.outcome.warnings.contains(&fault) {
                self.outcome.warnings.push(fault);
            }
        }
    }

    /// Makes a kernel's fault, once a call has returned it, the outcome's failure.
    fn report_fault(&mut self, host: &mut dyn Host) {
        let Some((status, kind)) = self.session.fault.filter(|_| self.outcome.failure.is_none())
        else {
            return;
        };
        let error = self.recording(host).1.error_name(status);
        let fault = match &self.unsettled {
            Some((kernel, caller, 1)) => caller.fault(kind, format!("`{kernel}` ended in {error}")),
            Some((kernel, caller, count)) => caller.fault(
                kind,
                format!(
                    "`{kernel}`, or one of the {} launches after it, ended in {error}",
                    count - 1
                ),
            ),
            None => Fault::new(kind, format!("a kernel ended in {error}")),
        };
        self.outcome.failure =
            Some(if kind == Kind::OutOfBounds { fault.help(BAD_ACCESS_HELP) } else { fault });
    }

    fn pass_on(&mut self, call: &Call, host: &mut dyn Host) -> Result<u64, Fault> {
        let absent = || {
            call.fault(
                Kind::Unsupported,
                format!("the vendor's runtime does not have `{}`", call.name),
            )
        };
        let status = host.forward().ok_or_else(absent)?;
        // These return something else.
        if !["Register", "Unregister", "InitModule", "GetError"]
            .iter()
            .any(|start| call.stem().starts_with(start))
        {
            self.session.note(status as u32 as u64);
        }
        Ok(status)
    }

    fn watch(&mut self, call: &Call, host: &mut dyn Host) -> Result<u64, Fault> {
        let name = call.stem().trim_end_matches("_v2");
        if let Some(status) = self.launch(name, call, host)? {
            return Ok(status);
        }
        if name.contains("Memcpy") {
            return self.transfer(name, call, host);
        }
        // Memory is about to go, or a callback may tell the program that a copy is done.
        if ["Free", "Unregister", "Reset", "CtxDestroy", "HostFunc", "AddCallback"]
            .iter()
            .any(|part| name.contains(part))
            && name != "UnregisterFatBinary"
        {
            self.waited(&call.caller, host);
        }
        let value = self.pass_on(call, host)?;
        let (status, [first]) = (value as u32 as u64, call.args());
        self.note_code(name, call, value, host);
        match name {
            "GetLastError" | "PeekAtLastError" | "ExtGetLastError" if status != 0 => {
                self.mark_read(call, |_| true)
            }
            "GetErrorName" | "GetErrorString" => {
                self.mark_read(call, |refusal| refusal.status == first)
            }
            _ if status != 0 && name != "StreamEndCapture" => {}
            "StreamBeginCapture" | "StreamBeginCaptureToGraph" => self.captures += 1,
            "StreamEndCapture" => self.captures = self.captures.saturating_sub(1),
            "DeviceSynchronize" | "CtxSynchronize" | "ThreadSynchronize" => {
                self.unsettled = None;
                self.waited(&call.caller, host);
            }
            "StreamSynchronize" | "StreamQuery" | "EventSynchronize" | "EventQuery" => {
                self.waited(&call.caller, host)
            }
            _ => self.note_memory(name, call, host),
        }
        Ok(value)
    }
}

impl Handler for Watcher {
    fn call(&mut self, call: &Call, host: &mut dyn Host) -> Result<u64, Fault> {
        // The driver's calls serve only where the program has used no other.
        if call.library.api != Api::CudaDriver || self.session.api.is_none() {
            self.session.api = Some(call.library.api);
        }
        let value = self.watch(call, host)?;
        self.report_fault(host);
        Ok(value)
    }

    fn exiting(&mut self, host: &mut dyn Host) -> Result<(), Fault> {
        if self.unsettled.is_some() || self.has_copies_under_way() {
            self.settle(host);
            self.report_fault(host);
        }
        Ok(())
    }
}
