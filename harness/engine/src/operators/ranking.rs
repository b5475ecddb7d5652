//! From the operators' results to a report.

use super::{Cause, distance};
use serde::Deserialize;
use warpdiff_hal::Kind;
use warpdiff_results::{Problem, ProblemKind, Report, Status, TestResult};

/// The `command` of a replay's report.
pub const COMMAND: &str = "torch.replay";

/// What may be reported without failing a replay.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs)]
pub enum Allowance {
    Tf32,
    Bf16Products,
    LowPrecisionAccumulation,
    Skips,
}

/// A whole replay.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Replayed {
    backend: String,
    device: String,
    library: String,
    recorded_on: String,
    /// Views and allocations, which compute nothing.
    without_values: u64,
    filtered: u64,
    seconds: f64,
    /// From [`judge`](super::judge).
    results: Vec<TestResult>,
}

/// The report, with the most suspect operator first.
pub fn report(replayed: Replayed, allowed: &[Allowance]) -> Report {
    let Replayed { backend, device, library, recorded_on, mut results, .. } = replayed;
    for result in &mut results {
        result.backend.clone_from(&backend);
        result.device.clone_from(&device);
        result.compiler.clone_from(&library);
        result.reference = Some(format!("recorded on {recorded_on}"));
        apply(allowed, result);
    }
    let ratio = |result: &TestResult| result.operator.as_ref().and_then(|call| call.ratio);
    let class = |it: &TestResult| (it.status == Status::Fail, it.is_red(), Cause::of(it));
    results.sort_by(|a, b| {
        let figure = |result: &TestResult| match result.causes.is_empty() && !result.is_red() {
            true => ratio(result).unwrap_or(0.0),
            false => distance(ratio(result)),
        };
        class(b).cmp(&class(a)).then(figure(b).total_cmp(&figure(a)))
    });

    let Replayed { without_values, filtered, seconds, .. } = replayed;
    let mut report = Report { command: COMMAND.into(), results, seconds, ..Report::default() };
    report.operators_without_values = Some(without_values);
    if filtered > 0 {
        report.warnings.push(format!("a filter left out {filtered} of the step's operators"));
    }
    if report.results.iter().all(|result| result.cases == 0) {
        report
            .problems
            .push(Problem::new(ProblemKind::NothingCompared, "no operator was compared"));
    }
    report
}

fn apply(allowed: &[Allowance], result: &mut TestResult) {
    let is_allowed = |cause: &Cause| match cause {
        Cause::Tf32 => allowed.contains(&Allowance::Tf32),
        Cause::Bf16Products => allowed.contains(&Allowance::Bf16Products),
        Cause::Accumulation => allowed.contains(&Allowance::LowPrecisionAccumulation),
        Cause::Wrong => false,
    };
    let found = |cause: &&Cause| result.causes.iter().any(|name| name == cause.name());
    if result.kind == Some(Kind::Mismatch) && Cause::ALL.iter().filter(found).all(is_allowed) {
        (result.status, result.kind) = match result.cases {
            0 => (Status::Skip, Some(Kind::Unsupported)),
            _ => (Status::Pass, None),
        };
        result.buffers.clear();
    }
    if result.status == Status::Skip && !allowed.contains(&Allowance::Skips) {
        result.status = Status::Error;
    }
}
