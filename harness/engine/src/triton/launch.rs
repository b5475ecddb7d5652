//! Running one launch, and judging it.

use super::argument::Argument;
use super::views::{self, Home, View};
use crate::verdict::{CaseResult, Verdict};
use serde::Deserialize;
use std::sync::Arc;
use std::time::Duration;
use warpdiff_hal::{Buffer, Fault, Kind, Place, Remark};
use warpdiff_numerics::{Tolerance, compare_and_survey};
use warpdiff_results::{Problem, Status, TestResult};
use warpdiff_suite::{Allow, Launch};
use warpdiff_worker::{Backend, TritonKernel, TritonOutcome, TritonRun};

/// `kernel[grid](…)`, less its code and its tensors.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TritonLaunch {
    kernel: TritonKernel,
    grid: [u64; 3],
    pub(super) warps: u64,
    args: Vec<Argument>,
    /// The line of Python that made it.
    place: Place,
}

/// How a launch is judged.
#[derive(Clone, Debug)]
pub struct Checks {
    /// How long it may take.
    pub timeout: Duration,
    /// Whether a simulator's sanitizers look on.
    pub sanitize: bool,
    /// The findings that are silenced.
    pub allows: Vec<Allow>,
    /// How close each tensor must be to the expected one.
    pub tolerance: Tolerance,
}

/// A launch that has been made.
pub struct Launched<'a> {
    pub(super) launch: &'a TritonLaunch,
    pub(super) checks: &'a Checks,
    pub(super) tensors: &'a [(&'a View, &'a [u8])],
    pub(super) homes: Vec<Home>,
    pub(super) run: Arc<TritonRun>,
    pub(super) outcome: TritonOutcome,
    verdict: Verdict,
}

impl TritonLaunch {
    /// Runs `image` on a copy of the tensors, each of which comes with its elements in row-major order.
    pub fn run<'a>(
        &'a self,
        backend: &Backend,
        image: &[u8],
        tensors: &'a [(&'a View, &'a [u8])],
        checks: &'a Checks,
    ) -> Result<Launched<'a>, Problem> {
        let mut verdict = Verdict::new(&self.kernel.name, None, backend);
        verdict.result.compiler.clone_from(&self.kernel.compiler);
        let (storages, homes) = views::lay_out(tensors).map_err(Problem::usage)?;
        let views = Vec::from_iter(tensors.iter().map(|&(view, _)| view));
        let args = self.args.iter().map(|arg| arg.resolve(&views, &homes, &storages));
        let launch = Launch {
            kernel: self.kernel.name.clone(),
            grid: self.grid,
            block: [self.warps.saturating_mul(backend.device().warp_size.into()), 1, 1],
            shared: self.kernel.shared,
            args: args.collect::<Result<_, _>>().map_err(Problem::usage)?,
            place: self.place.clone(),
            call: None,
        };
        let (kernel, image, sanitize) = (self.kernel.clone(), image.to_vec(), checks.sanitize);
        let run = Arc::new(TritonRun { kernel, image, launch, storages, sanitize });
        let outcome = backend.run_triton(&run, checks.timeout);
        let outcome = outcome.map_err(|_| Problem::usage("interrupted"))?;
        Ok(Launched { launch: self, checks, tensors, homes, run, outcome, verdict })
    }
}

impl Launched<'_> {
    /// The new elements of each tensor that the kernel changed.
    pub fn changes(&self) -> Vec<Option<Vec<u8>>> {
        let change = |(&(view, before), home): (&(&View, &[u8]), &Home)| {
            let storage = self.outcome.changed.as_ref()?[home.storage].as_ref()?;
            Some(home.gather(view, storage)).filter(|after| after != before)
        };
        self.tensors.iter().zip(&self.homes).map(change).collect()
    }

    /// The start of what the kernel printed.
    pub fn printed(&self) -> &str {
        &self.outcome.printed
    }

    /// The result, given the [`Self::changes`] and each tensor's expected elements, if it has any.
    pub fn judge(self, changes: &[Option<Vec<u8>>], wanted: &[Option<&[u8]>]) -> TestResult {
        let Self { launch, checks, tensors, run, outcome, mut verdict, .. } = self;
        let TritonOutcome { changed, mut faults, mut warnings, printed, approximations } = outcome;
        let stands = |found: &Fault| {
            let buffer = found.buffer.as_deref();
            !checks.allows.iter().any(|allow| allow.covers(found.kind, &found.places, buffer))
        };
        faults.retain(|fault| changed.is_none() || stands(fault));
        warnings.retain(stands);
        let faults = faults.into_iter().map(reworded).collect();
        let warnings = warnings.iter().map(Fault::to_string).collect();
        let mut case =
            CaseResult { faults, printed, approximations, warnings, ..Default::default() };

        for (at, &(view, before)) in tensors.iter().enumerate().filter(|_| changed.is_some()) {
            let got = changes[at].as_deref().unwrap_or(before);
            let Some(want) = wanted[at].filter(|&want| want != before || got != before) else {
                continue;
            };
            let storage = run.storages[0].buffer();
            let buffer = Buffer { name: view.name.clone(), dtype: view.dtype, ..storage };
            let found = compare_and_survey(view.tensor(want), view.tensor(got), &checks.tolerance);
            case.compared(&buffer, &checks.tolerance, found);
        }
        verdict.add(case);
        // With skips allowed, the message has no advice that is for specs.
        let mut result = verdict.finish(None, true);
        if result.status == Status::Skip {
            result.status = Status::Error;
        }
        if result.is_red() && result.place.is_none() {
            result.place = Some(launch.place.clone());
        }
        result
    }
}

/// A fault with the help that suits a launch which has no spec.
fn reworded(mut fault: Fault) -> Fault {
    match fault.kind {
        Kind::Timeout => return fault.help("if it is only slow, raise `timeout`"),
        Kind::Unsupported => fault.remarks.retain(|remark| matches!(remark, Remark::Note(_))),
        _ => {}
    }
    fault
}
