//! Error codes: each vendor's numbers and words, the last error, and the errors that nobody read.

use super::{Reply, put_word, table, unsupported};
use crate::{Api, BadAddress, Call, Host, Library, PAGE, Runtime, Thread};
use std::collections::BTreeMap;
use warpdiff_hal::{Fault, Kind};

/// How many calls may follow a kernel's fault. A program that makes more is waiting for results.
const CALLS_AFTER_FAULT: u32 = 10_000;
/// The most refusals that are remembered for a thread.
const MOST_REFUSALS: usize = 16;

/// Why a call failed, with the number that both runtimes give it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Code {
    InvalidValue = 1,
    OutOfMemory = 2,
    InvalidConfiguration = 9,
    InvalidPitch = 12,
    InvalidSymbol = 13,
    InvalidDirection = 21,
    MissingConfiguration = 52,
    InvalidFunction = 98,
    InvalidDevice = 101,
    UnsupportedLimit = 215,
    NoPeerAccess = 217,
    FileNotFound = 301,
    InvalidHandle = 400,
    NotFound = 500,
    NotReady = 600,
    IllegalAddress = 700,
    OutOfResources = 701,
    Assert = 710,
    AlreadyRegistered = 712,
    NotRegistered = 713,
    MisalignedAddress = 716,
    LaunchFailure = 719,
    CooperativeLaunchTooLarge = 720,
}

impl Code {
    fn number(self, library: Library) -> u64 {
        let code = match (library.api, self) {
            (Api::CudaDriver, Self::InvalidConfiguration | Self::InvalidPitch) => {
                Self::InvalidValue
            }
            (Api::CudaRuntime, Self::InvalidConfiguration) if library.major >= 13 => {
                Self::InvalidValue
            }
            (Api::CudaDriver, Self::InvalidFunction) => Self::InvalidHandle,
            _ => self,
        };
        code as u64
    }
}

/// How a call can fail.
#[derive(Debug)]
pub(crate) enum Error {
    /// As it does on a GPU.
    Code(Code),
    /// It was given a pointer that would crash the vendor's runtime.
    BadAddress(u64),
    /// The test can't go on.
    Fault(Box<Fault>),
}

impl From<Code> for Error {
    fn from(code: Code) -> Self {
        Self::Code(code)
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::Fault(Box::new(fault))
    }
}

impl From<BadAddress> for Error {
    fn from(BadAddress(address): BadAddress) -> Self {
        if address < PAGE { Code::InvalidValue.into() } else { Self::BadAddress(address) }
    }
}

/// The errors that the runtime remembers.
#[derive(Default)]
pub(crate) struct Errors {
    /// That of a kernel's fault, which every later call returns.
    pub(super) sticky: Option<Code>,
    calls_since: u32,
    threads: BTreeMap<Thread, ThreadErrors>,
}

#[derive(Default)]
struct ThreadErrors {
    last: u64,
    unread: Vec<Refusal>,
}

/// Work that was not done.
struct Refusal {
    fault: Fault,
    number: u64,
    /// The kernel, if the error was a return value that the program could see.
    returned_for: Option<String>,
    /// Whether a later success has taken its place as the last error.
    is_overwritten: bool,
}

/// The name and the description of an error's number.
fn words(library: Library, number: u64) -> Option<(&'static str, &'static str)> {
    let row =
        table::rows::<7>(include_str!("errors.tsv")).find(|row| row[0].parse() == Ok(number))?;
    let (name, text) = match library.api {
        Api::CudaRuntime => (row[1], row[2]),
        Api::CudaDriver => (row[3], row[4]),
        // HIP 5 has no descriptions.
        Api::HipRuntime => (row[5], row[if library.major < 6 { 5 } else { 6 }]),
    };
    (name != "-").then_some((name, text))
}

impl Runtime {
    fn errors_of(&mut self, call: &Call) -> &mut ThreadErrors {
        self.errors.threads.entry(call.thread).or_default()
    }

    /// The value that a call returns, which also becomes the thread's last error.
    pub(super) fn status(&mut self, call: &Call, reply: Reply) -> Result<u64, Fault> {
        let number = match reply {
            Ok(()) => 0,
            Err(Error::Code(code)) => code.number(call.library),
            Err(error) => return Err(fault_of(call, error)),
        };
        let is_error = number != 0 && number != Code::NotReady as u64;
        let errors = self.errors_of(call);
        match call.library {
            Library { api: Api::CudaDriver, .. } => {}
            // Until HIP 7 the last error is the result of the last call, whatever that was.
            Library { api: Api::HipRuntime, major: ..7 } => {
                errors.last = number;
                errors.unread.iter_mut().for_each(|refusal| refusal.is_overwritten |= number == 0);
            }
            _ if is_error => errors.last = number,
            _ => {}
        }
        Ok(number)
    }

    /// Fails if a kernel has faulted.
    pub(super) fn check_sticky(&mut self) -> Reply {
        let Some(code) = self.errors.sticky else { return Ok(()) };
        self.errors.calls_since += 1;
        match &self.outcome.failure {
            Some(failure) if self.errors.calls_since > CALLS_AFTER_FAULT => {
                Err(failure.clone().into())
            }
            _ => Err(code.into()),
        }
    }

    /// `cudaGetLastError`, and `cudaPeekAtLastError`, which does not clear it.
    pub(super) fn last_error(&mut self, call: &Call, clears: bool) -> u64 {
        let errors = self.errors_of(call);
        let number = errors.last;
        if clears {
            errors.last = 0;
        }
        if number != 0 {
            self.mark_read(call, |refusal| !refusal.is_overwritten);
        }
        number
    }

    /// The address of an error's name, or of its description.
    pub(super) fn error_text(
        &mut self,
        call: &Call,
        is_name: bool,
        host: &mut dyn Host,
    ) -> Result<u64, Error> {
        let [number] = call.args();
        let unknown = || unsupported(call, format_args!("for {number}, which it never returns"));
        let (name, text) = words(call.library, number).ok_or_else(unknown)?;
        self.mark_read(call, |refusal| refusal.number == number);
        Ok(host.constant(if is_name { name } else { text }))
    }

    /// The same, as the driver gives it.
    pub(super) fn put_error_text(
        &mut self,
        call: &Call,
        is_name: bool,
        host: &mut dyn Host,
    ) -> Reply {
        let text = self.error_text(call, is_name, host)?;
        put_word(host, call.args::<2>()[1], text)
    }

    /// Fails a call that was to do some work. That is a finding, unless the program reads the error.
    pub(super) fn refuse(
        &mut self,
        call: &Call,
        code: Code,
        fault: Fault,
        returned_for: Option<&str>,
    ) -> Error {
        let number = code.number(call.library);
        let name = words(call.library, number).map_or("an error", |(name, _)| name);
        let fault = Fault { summary: format!("{} ({name})", fault.summary), ..fault };
        let unread = &mut self.errors_of(call).unread;
        if unread.len() < MOST_REFUSALS {
            let returned_for = returned_for.map(str::to_owned);
            unread.push(Refusal { fault, number, returned_for, is_overwritten: false });
        }
        code.into()
    }

    /// A program that was told of a refusal, and then launches that kernel well, has dealt with it.
    pub(super) fn note_retry(&mut self, call: &Call, kernel: &str) {
        self.mark_read(call, |refusal| refusal.returned_for.as_deref() == Some(kernel));
    }

    fn mark_read(&mut self, call: &Call, is_read: impl Fn(&Refusal) -> bool) {
        let unread = &mut self.errors_of(call).unread;
        for refusal in Vec::from_iter(unread.extract_if(.., |refusal| is_read(refusal))) {
            self.warn(refusal.fault);
        }
    }

    /// They come first among the findings: work that was not done explains much else.
    pub(crate) fn report_unread_errors(&mut self) {
        let later = std::mem::take(&mut self.outcome.findings);
        let threads = self.errors.threads.values_mut();
        for refusal in Vec::from_iter(threads.flat_map(|errors| errors.unread.drain(..))) {
            let mut fault = refusal.fault.note("the program never read this error");
            if refusal.is_overwritten {
                fault = fault.help("call hipGetLastError at once: until HIP 7, any call clears it");
            }
            self.report(fault);
        }
        self.outcome.findings.extend(later);
    }
}

/// What ends the test, where a call has no way to return an error.
pub(super) fn fault_of(call: &Call, error: Error) -> Fault {
    match error {
        Error::Fault(fault) => *fault,
        Error::BadAddress(address) => {
            let what =
                format!("`{}` was given {address:#x}, where the host has no memory", call.name);
            call.fault(Kind::Crash, what)
        }
        Error::Code(code) => call.fault(Kind::Crash, format!("`{}` failed: {code:?}", call.name)),
    }
}
