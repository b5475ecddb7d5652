//! The emulated runtime of one process, as the worker that runs the host code sees it.

use crate::Host;
use crate::api::{Allocations, Errors, Modules, Settings, Space};
use crate::context::{Buffer, Contents, Context};
use crate::order::Order;
use crate::record::{Record, Recorder};
use warpdiff_hal::{Fault, RunOptions, Side};
use warpdiff_simt::add_new;

/// The most findings that are kept, and the most warnings. A loop can make any number.
const MOST_FINDINGS: usize = 64;

/// The CUDA or HIP runtime over one emulated device. Its [`Handler`](crate::Handler) takes the calls.
pub struct Runtime {
    pub(crate) context: Box<dyn Context>,
    pub(crate) options: RunOptions,
    pub(crate) order: Order,
    pub(crate) allocations: Allocations,
    pub(crate) modules: Modules,
    pub(crate) errors: Errors,
    pub(crate) settings: Settings,
    pub(crate) recorder: Option<Recorder>,
    pub(crate) outcome: Outcome,
    /// The buffers that [`Runtime::place`] has made.
    placed: Vec<u64>,
}

/// What has happened since the last reset.
#[derive(Debug, Default)]
pub struct Outcome {
    /// The fault that ended a kernel. No work ran after it.
    pub failure: Option<Fault>,
    /// What the checks found, in order.
    pub findings: Vec<Fault>,
    /// What they found that does not fail a test.
    pub warnings: Vec<Fault>,
    /// The instructions that ran and may not give the hardware's bits.
    pub approximations: Vec<String>,
    /// How many launches ran.
    pub launches: u64,
    /// The sum of the active lanes over their instructions.
    pub lane_instructions: u64,
}

impl Runtime {
    /// One whose sanitizers are on.
    pub fn new(mut context: Box<dyn Context>) -> Self {
        let options = RunOptions { sanitize: true, ..RunOptions::default() };
        context.configure(&options);
        Self {
            context,
            options,
            order: Order::default(),
            allocations: Allocations::default(),
            modules: Modules::default(),
            errors: Errors::default(),
            settings: Settings::default(),
            recorder: None,
            outcome: Outcome::default(),
            placed: Vec::new(),
        }
    }

    /// Says how to run from now on.
    pub fn configure(&mut self, options: &RunOptions) {
        self.options = options.clone();
        self.context.configure(options);
    }

    /// Starts a new case. The placed buffers go, and all errors and findings. What the host code has
    /// allocated or stored in its variables stays, since it may keep pointers to that.
    pub fn reset(&mut self, options: &RunOptions, host: &mut dyn Host) -> Result<(), Fault> {
        self.drain(host)?;
        for address in std::mem::take(&mut self.placed) {
            self.release(address, None, host)?;
        }
        self.allocations.forget_freed();
        (self.errors, self.outcome) = Default::default();
        self.configure(options);
        Ok(())
    }

    /// Frees all that the host code has allocated, and gives its variables their first values.
    pub fn clear(&mut self, host: &mut dyn Host) -> Result<(), Fault> {
        self.reset_device(None, host)
    }

    /// Makes a buffer of device memory, and gives its address. If it is `tracked`, `bytes` count as
    /// unwritten.
    pub fn place(&mut self, buffer: Buffer, bytes: &[u8]) -> Result<u64, Fault> {
        let address = self.context.allocate(buffer)?;
        let undefined = buffer.tracked.then(|| vec![0xff; bytes.len()]);
        self.context.write(address, &Contents { bytes: bytes.to_vec(), undefined })?;
        self.add_allocation(address, buffer.size as u64, Space::Device, buffer.name, None);
        self.placed.push(address);
        Ok(address)
    }

    /// What some device memory holds now.
    pub fn contents(&mut self, address: u64, size: usize) -> Result<Contents, Fault> {
        self.context.read(address, size)
    }

    /// Has a record of the run kept from now on.
    pub fn record(&mut self, recorder: Recorder) {
        self.recorder = Some(recorder);
    }

    /// Ends that record.
    pub fn take_record(&mut self) -> Option<Record> {
        self.recorder.take().map(Recorder::finish)
    }

    /// Runs all the work that is still queued, and takes the outcome.
    pub fn finish(&mut self, host: &mut dyn Host) -> Outcome {
        if let Err(fault) = self.drain(host) {
            self.outcome.failure.get_or_insert(fault);
        }
        self.take_outcome()
    }

    /// The outcome so far, for host code that will not run again.
    pub fn take_outcome(&mut self) -> Outcome {
        self.close_polls();
        self.report_unread_errors();
        let approximations = self.context.approximations();
        Outcome { approximations, ..std::mem::take(&mut self.outcome) }
    }

    pub(crate) fn side(&self) -> Side {
        self.context.architecture().side()
    }

    /// Adds a finding, unless there is one of its kind for the same buffer and lines.
    pub(crate) fn report(&mut self, finding: Fault) {
        keep(&mut self.outcome.findings, finding);
    }

    /// The same for one that does not fail a test.
    pub(crate) fn warn(&mut self, warning: Fault) {
        keep(&mut self.outcome.warnings, warning);
    }
}

fn keep(known: &mut Vec<Fault>, fault: Fault) {
    if known.len() == MOST_FINDINGS {
        return;
    }
    // Without lines, only the words tell one from another.
    if !fault.places.is_empty() {
        add_new(known, std::iter::once(fault));
    } else if !known.contains(&fault) {
        known.push(fault);
    }
}
