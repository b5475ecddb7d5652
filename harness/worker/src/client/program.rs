//! Building and running a whole program.

use super::worker::Lost;
use super::{Backend, PATIENCE, Stopped};
use crate::protocol::{ProgramOutcome, ProgramRun, Reply, Request};
use std::time::{Duration, Instant};
use warpdiff_hal::{Build, Fault, Kind, Module, Sources};

/// How long a simulator may stay in a kernel once its program's time is up.
const GRACE: Duration = Duration::from_secs(1);

impl Backend {
    /// Builds a program from the snapshots of its files, or takes it from the cache.
    pub fn build_program(&self, build: Build, sources: Vec<Sources>) -> Result<Module, Stopped> {
        let (platform, arch) = (self.platform.clone(), self.device.arch.clone());
        self.compiler.ask(&Request::BuildProgram { platform, arch, build, sources }, |reply| {
            if let Reply::Module(program) = reply { Some(program) } else { None }
        })
    }

    /// Runs a program, in a worker that ends with it.
    pub fn run_program(&self, run: ProgramRun) -> Result<ProgramOutcome, Stopped> {
        let timeout = run.timeout;
        // The worker ends a program whose time is up, unless it is busy with a kernel.
        let (mut start, mut kernel) = (Instant::now(), None);
        let ask = || {
            let mut worker = self.launcher.spawn()?;
            worker.send(&Request::RunProgram(self.platform.clone(), run))?;
            loop {
                let limit = if kernel.is_some() { GRACE } else { PATIENCE };
                let left = timeout.saturating_add(limit).saturating_sub(start.elapsed());
                match worker.receive(left)? {
                    Reply::Entering(_) => start = Instant::now(),
                    Reply::Launching(running) => kernel = running,
                    Reply::Program(outcome) => return Ok(outcome),
                    _ => return Err(Lost::confused()),
                }
            }
        };
        match ask() {
            Ok(outcome) => Ok(*outcome?),
            Err(Lost::TimedOut(_)) => {
                let mut fault = crate::protocol::out_of_time(timeout);
                if let Some((name, place)) = kernel {
                    let what = format!("{}: `{name}` was still running", fault.summary);
                    fault = Fault {
                        remarks: fault.remarks,
                        ..Fault::located(Kind::Timeout, Vec::from_iter(place), what)
                    };
                }
                Err(fault.into())
            }
            Err(lost) => Err(lost.blame("the worker that served the program")),
        }
    }
}
