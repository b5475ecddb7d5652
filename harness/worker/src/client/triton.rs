//! Running a launch that Python hands over.

use super::worker::Lost;
use super::{Backend, Stopped};
use crate::protocol::{Reply, Request, TritonOutcome, TritonRun};
use std::sync::Arc;
use std::time::Duration;
use warpdiff_hal::Fault;

impl Backend {
    /// What became of a launch. After a crash or a hang the next gets a new worker.
    pub fn run_triton(
        &self,
        run: &Arc<TritonRun>,
        timeout: Duration,
    ) -> Result<TritonOutcome, Stopped> {
        let ended = self.with_worker(|worker| {
            match worker.ask(&Request::RunTriton(run.clone()), timeout)? {
                Reply::Triton(outcome) => match outcome.faults.iter().find(|fault| fault.fatal) {
                    Some(fault) => Ok(Err(Fault::clone(fault))),
                    None => Ok(Ok(outcome)),
                },
                _ => Err(Lost::confused()),
            }
        });
        match ended.map_err(|lost| lost.blame(format_args!("`{}`", run.kernel.name))) {
            Ok(Ok(outcome)) => Ok(outcome),
            Ok(Err(fault)) | Err(Stopped::Fault(fault)) => Ok(fault.into()),
            Err(interrupted) => Err(interrupted),
        }
    }
}
