//! What warpdiff's own checks of a device need of a backend: runs that have no spec.

use super::pool::PooledWorker;
use super::worker::{Lost, Worker};
use super::{Backend, OPENING, PATIENCE, Stopped};
use crate::protocol::{DirectOutcome, DirectRun, Reply, Request};
use std::sync::Arc;
use std::time::Duration;
use warpdiff_hal::{Fault, Kind, Module};

/// How long a direct run may take. Each takes a GPU milliseconds, but ROCm 7 can hang on a fault.
const TIMEOUT: Duration = Duration::from_secs(30);

impl Backend {
    /// What became of each run of a module, in order. After a run that costs its worker the next gets
    /// a new one, but none is tried after a timeout. An error means that the backend is out of reach.
    pub fn run_directly(
        &self,
        module: &Arc<Module>,
        runs: &[Arc<DirectRun>],
    ) -> Result<Vec<Result<DirectOutcome, Fault>>, Stopped> {
        let mut outcomes = Vec::new();
        while outcomes.len() < runs.len() {
            let mut stage = "loading the module";
            let ended = self.with_worker(|worker| {
                let Reply::Loaded(loaded) =
                    worker.ask(&Request::LoadDirect(module.clone()), PATIENCE)?
                else {
                    return Err(Lost::confused());
                };
                if loaded.is_err() {
                    return Ok(loaded);
                }
                stage = "the kernel";
                for run in &runs[outcomes.len()..] {
                    match worker.ask(&Request::RunDirect(run.clone()), TIMEOUT)? {
                        Reply::Direct(Err(fault)) if fault.fatal => return Ok(Err(fault)),
                        Reply::Direct(outcome) => outcomes.push(outcome),
                        _ => return Err(Lost::confused()),
                    }
                }
                Ok(Ok(()))
            });
            if let Err(fault) = ended.or_else(|lost| as_fault(lost, stage).map(Err))? {
                let is_final = fault.kind == Kind::Timeout;
                outcomes.push(Err(fault));
                if is_final {
                    let why = "it was not run, since an earlier kernel did not finish";
                    outcomes.resize(runs.len(), Err(Fault::new(Kind::Timeout, why)));
                }
            }
        }
        Ok(outcomes)
    }

    /// Compiles the kernels that keep cases on a GPU, and has them tried against the host's code.
    pub fn try_resident_kernels(&self) -> Result<Result<(), Fault>, Stopped> {
        let (build, sources) = warpdiff_resident::unit(self.target.side);
        let module = match self.compiler.compile(&build, sources) {
            Err(Stopped::Fault(fault)) => return Ok(Err(fault)),
            module => Arc::new(module?),
        };
        let tried = self.with_worker(|worker| {
            match worker.ask(&Request::OpenResident(module), PATIENCE)? {
                Reply::Loaded(opened) => Ok(opened),
                _ => Err(Lost::confused()),
            }
        });
        tried.or_else(|lost| as_fault(lost, "the trial").map(Err))
    }

    /// Whether its workers load another library in place of the vendor's driver.
    pub fn is_substituted(&self) -> Result<bool, Stopped> {
        let answer = self.with_worker(|worker| {
            match worker.ask(&Request::IsSubstituted(self.platform.clone()), OPENING)? {
                Reply::IsSubstituted(answer) => Ok(Ok(answer)),
                _ => Err(Lost::confused()),
            }
        });
        Ok(answer.map_err(|lost| lost.blame("the driver"))??)
    }

    /// Lends `work` a worker, which is left with no job, or is ended after a fatal fault.
    pub(super) fn with_worker<T>(
        &self,
        work: impl FnOnce(&mut Worker) -> Result<Result<T, Fault>, Lost>,
    ) -> Result<Result<T, Fault>, Lost> {
        self.runners.lend(None, |device, pooled| {
            let taken = pooled.take().map_or_else(|| self.reopen(device), |taken| Ok(Ok(taken)));
            let mut worker = match taken? {
                Ok(taken) => taken.worker,
                Err(fault) => return Ok(Err(fault)),
            };
            let result = work(&mut worker)?;
            if !result.as_ref().is_err_and(|fault| fault.fatal) {
                *pooled = Some(PooledWorker { worker, job: None });
            }
            Ok(result)
        })
    }
}

/// The fault of what ran in a lost worker. A lost connection is no such fault.
fn as_fault(lost: Lost, subject: &str) -> Result<Fault, Stopped> {
    match lost.blame(subject) {
        Stopped::Fault(fault) if fault.kind != Kind::Unavailable => Ok(fault),
        stopped => Err(stopped),
    }
}
