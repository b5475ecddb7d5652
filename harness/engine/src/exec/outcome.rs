//! From a run's own faults, and its comparison with the reference, to a result.

use super::judgement::{Judgement, launch_name, launch_title};
use super::observed::Observed;
use crate::verdict::{CaseResult, Verdict};
use serde::{Deserialize, Serialize};
use warpdiff_hal::{Fault, Kind};
use warpdiff_results::{Status, TestResult};
use warpdiff_runtime::record::{Ended, Launch};
use warpdiff_worker::ProgramOutcome;

/// A run, and all that is known against it without a reference.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Run {
    pub observed: Observed,
    /// What the runtime found, the root cause first.
    pub faults: Vec<Fault>,
    /// How the program ended, unless that was with the status 0.
    pub ending: Option<Fault>,
    pub output: String,
    pub warnings: Vec<String>,
    pub approximations: Vec<String>,
}

/// What a run was held to.
#[expect(clippy::large_enum_variant, reason = "there is one for each result")]
pub enum Held {
    /// Nothing: it is the reference, or there is none.
    Alone,
    /// A reference that failed.
    ToFailure(String),
    To(Judgement),
}

impl Run {
    /// `observed` has its names filled in.
    pub fn new(observed: Observed, outcome: ProgramOutcome) -> Self {
        let ProgramOutcome {
            record, types, faults, ending, output, warnings, approximations, ..
        } = outcome;
        let observed = Observed { record, types, ..observed };
        Self { observed, faults, ending, output, warnings, approximations }
    }

    pub fn has_failed(&self) -> bool {
        !self.faults.is_empty() || self.ending.is_some()
    }

    /// The launch that its first fault is in, if it is in one.
    pub fn faulty_launch(&self) -> Option<&Launch> {
        let ended = match self.faults.first()?.kind {
            Kind::Resource => Ended::Refused,
            _ => Ended::Faulty,
        };
        self.observed.record.launches.iter().find(|launch| launch.ended == ended)
    }

    /// Wrong data comes before the exit status that it causes, and that before the data which a
    /// program that gave up never copied. A run that compared nothing is a skip.
    pub fn result(&self, mut verdict: Verdict, held: Held) -> TestResult {
        let record = &self.observed.record;
        let name = |launch| launch_name(&self.observed, launch);
        let mut faults = self.faults.clone();
        if let Some((first, launch)) = faults.first_mut().zip(self.faulty_launch()) {
            let (name, title) = (name(launch), launch_title(&self.observed, launch));
            *first =
                first.clone().note(format!("the first launch that went wrong is {name} ({title})"));
        }
        let mut idle =
            (record.launch_count == 0).then(|| "the program launched no kernel".to_owned());
        let judgement = match held {
            Held::Alone => Judgement::default(),
            Held::ToFailure(reference) => {
                idle.get_or_insert(format!("the program failed on the reference, {reference}"));
                Judgement::default()
            }
            Held::To(judgement) => {
                idle =
                    idle.or((judgement.compared == 0).then(|| "no data reached the host".into()));
                judgement
            }
        };
        let Judgement { wrong, missing, uncompared, warnings, buffers, .. } = judgement;
        faults.extend(wrong);
        let last = record.launches.last().filter(|_| faults.is_empty());
        let last = last.filter(|last| last.number + 1 == record.launch_count);
        let last = last.map(|last| format!("the last launch that ran is {}", name(last)));
        faults.extend(self.ending.clone().map(|ending| last.into_iter().fold(ending, Fault::note)));
        faults.extend(missing.filter(|_| self.ending.is_none()));
        // A program may try a launch and do without it, so one whose error it read is only a lead.
        let refused = record.launches.iter().find(|launch| launch.ended == Ended::Refused);
        if let Some((first, launch)) =
            faults.first_mut().zip(refused).filter(|_| self.faults.is_empty())
        {
            *first = first.clone().note(format!("the launch of {} was refused", name(launch)));
        }

        let max_ulp = buffers.iter().map(|buffer| buffer.comparison.max_ulp).fold(0.0, f64::max);
        let warnings = [self.warnings.clone(), warnings].concat();
        let approximations = self.approximations.clone();
        verdict.add(CaseResult {
            faults,
            buffers,
            warnings,
            approximations,
            ..CaseResult::default()
        });
        let mut result = TestResult { max_ulp, ..finish(verdict) };
        result.output = Some(self.output.clone()).filter(|output| !output.is_empty());
        let uncompared = uncompared.iter().map(|why| format!("not all was compared: {why}"));
        match (result.status, idle) {
            (Status::Pass, _) if uncompared.len() > 0 => {
                result.status = Status::Error;
                result.message = Some(Vec::from_iter(uncompared).join("\n"));
            }
            (Status::Pass, Some(why)) => {
                result.status = Status::Skip;
                result.message = Some(format!("nothing was compared: {why}"));
            }
            _ => result.warnings.extend(uncompared.filter(|_| self.ending.is_none())),
        }
        result
    }
}

/// A program has no spec in which to declare a skip, so what a backend can't run is an error.
pub fn finish(verdict: Verdict) -> TestResult {
    let result = verdict.finish(None, true);
    TestResult {
        status: if result.status == Status::Skip { Status::Error } else { result.status },
        ..result
    }
}
