//! Having one worker run several builds of a test on the same inputs, and compare them.

use super::worker::{Lost, Worker};
use super::{Backend, PATIENCE, Prepared, Stopped};
use crate::protocol::{BatchFault, CaseRequest, Reply, Request, Stage};
use warpdiff_resident::{Asked, Findings};

/// Where the cases of builds that run together are made, checked and compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Venue {
    /// In the memory of the GPU that they share.
    Gpu,
    /// In their worker's own.
    Host,
}

/// What came of running cases on several builds together.
#[derive(Default)]
pub struct Together {
    /// Of as many of the first cases as could run so and had no fault.
    pub findings: Vec<Findings>,
    /// What was seen among the rest, which must be run on each build alone.
    pub fault: Option<BatchFault>,
}

impl Prepared<'_> {
    /// Where this build can run together with these: all must be for one GPU, or for emulators on
    /// one machine. A GPU runs each build only twice, so it is no place for cases that `repeat`.
    pub fn venue_with(&self, rivals: &[&Self], repeat: u32) -> Option<Venue> {
        let place = |build: &Self| {
            let Backend { platform, gpus, launcher, .. } = build.backend;
            let gpu = (!platform.is_emulator()).then(|| (platform.full_name(), gpus.clone()));
            (gpu, launcher.host().map(str::to_owned))
        };
        // The oracle has no launches to check, and called functions need a process to themselves.
        let has_calls = rivals.iter().chain([&self]).any(|build| build.job.has_calls());
        if self.job.target.is_oracle()
            || has_calls
            || rivals.iter().any(|rival| place(rival) != place(self))
        {
            None
        } else if self.backend.platform.is_emulator() || self.job.host_library.is_some() {
            Some(Venue::Host)
        } else {
            (repeat == 0 && self.backend.resident_module().is_some()).then_some(Venue::Gpu)
        }
    }

    /// Runs the cases on this build and on its rivals, in this build's worker, and compares each
    /// rival with it there.
    pub fn run_together(
        &self,
        rivals: &[&Self],
        venue: Venue,
        cases: Vec<CaseRequest>,
        asked: Asked,
    ) -> Result<Together, Stopped> {
        let (mut together, mut stage, count) = (Together::default(), None, cases.len());
        let (request, kernels, first_stage, mut patience) = match venue {
            Venue::Gpu => {
                let recipes = cases.into_iter().map(|case| case.recipe).collect();
                let kernels = self.backend.resident_module();
                (
                    Request::RunTogether(recipes, asked),
                    kernels,
                    Stage::Kernel,
                    self.batch_patience(),
                )
            }
            Venue::Host => {
                (Request::RunTogetherOnHost(cases, asked), None, Stage::Harness, PATIENCE)
            }
        };
        let ended = self.backend.runners.lend(Some(self.id), |device, pooled| {
            let Some(worker) = self.load_with(kernels.as_ref(), device, pooled)?.ok() else {
                return Ok(None);
            };
            load_rivals(worker, rivals)?;
            worker.send(&request)?;
            stage = Some(first_stage);
            loop {
                match worker.receive(patience)? {
                    Reply::Entering(next) => (stage, patience) = (Some(next), self.patience(next)),
                    Reply::Compared(batch) if together.findings.len() + batch.len() <= count => {
                        together.findings.extend(batch);
                    }
                    Reply::BatchEnded(found) => {
                        // On the host, a kernel that has written out of bounds may have harmed the worker.
                        let costs_it =
                            |found: &BatchFault| found.fault.fatal || venue == Venue::Host;
                        pooled.take_if(|_| found.as_ref().is_some_and(costs_it));
                        return Ok(found);
                    }
                    _ => return Err(Lost::confused()),
                }
            }
        });
        together.fault = match (ended, stage) {
            (Ok(found), _) => found,
            (Err(Lost::Died { .. } | Lost::TimedOut(_)), None) => None,
            (Err(lost @ (Lost::Died { .. } | Lost::TimedOut(_))), Some(stage)) => {
                match lost.blame(stage) {
                    Stopped::Fault(fault) => Some(BatchFault::new(together.findings.len(), fault)),
                    interrupted => return Err(interrupted),
                }
            }
            (Err(lost), _) => return Err(lost.blame("loading the module")),
        };
        let how = match venue {
            Venue::Gpu => "stayed on the GPU",
            Venue::Host => "were shared on the host",
        };
        tracing::debug!("{} of {count} cases {how}", together.findings.len());
        Ok(together)
    }
}

fn load_rivals(worker: &mut Worker, rivals: &[&Prepared]) -> Result<(), Lost> {
    let ids: Vec<_> = rivals.iter().map(|rival| rival.id).collect();
    if worker.rivals != ids {
        let jobs = rivals.iter().map(|rival| (rival.backend.platform.clone(), rival.job.clone()));
        // A build that can't be loaded says so when it runs alone.
        let Reply::Loaded(Ok(())) = worker.ask(&Request::LoadRivals(jobs.collect()), PATIENCE)?
        else {
            return Err(Lost::confused());
        };
        worker.rivals = ids;
    }
    Ok(())
}
