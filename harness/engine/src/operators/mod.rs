//! Judging PyTorch's operators, which the Python package records on one device and replays on
//! another.
//!
//! The package runs each operator and hands over a [`Trial`]. `noise` measures a device's distance
//! from the f64 truth, in units of what rounding explains. `output` judges by that, and `cause` explains any excess.
//! `ranking` makes the report, and `store` keeps a recording's tensors.

mod cause;
mod noise;
mod output;
mod random;
mod ranking;
mod store;

pub use ranking::{Allowance, COMMAND, Replayed, report};
pub use store::{Stored, load_tensor, store_tensors};

use output::Judged;
use serde::Deserialize;
use warpdiff_hal::{Kind, Place};
use warpdiff_numerics::{Dtype, TensorView};
use warpdiff_results::{OperatorCall, Status, TestResult};

type View<'a> = TensorView<'a>;

/// What is amiss on one device.
struct Finding {
    cause: Cause,
    text: String,
}

/// One operator's outputs on both devices. `T` is a tensor, or a reference to one.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound = "T: Deserialize<'de>")]
pub struct Trial<T> {
    operator: Operator,
    #[serde(default)]
    outputs: Vec<Output<T>>,
    /// The narrowest floating-point dtype among the inputs.
    precision: Option<Dtype>,
    not_run: Option<NotRun>,
    /// Whether the outputs' experiments are still to be had for the asking.
    #[serde(default)]
    may_ask: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Operator {
    index: u64,
    name: String,
    module: String,
    file: String,
    line: u32,
    backward: bool,
}

/// Why this device gave no outputs.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum NotRun {
    Unsupported(String),
    Raised(String),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Output<T> {
    name: String,
    nature: Nature,
    /// About how many terms are added up for each element.
    terms: u64,
    recorded: T,
    replayed: Option<T>,
    truth: Option<T>,
    /// The truth again, for changed inputs.
    experiments: Vec<(Change, T)>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Nature {
    /// Every device must give the same values.
    Exact,
    /// Only the distributions can be compared.
    Random,
    Rounded,
}

/// What an experiment did to the inputs.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Change {
    /// Moved each at random, by as much as rounding could.
    Jitter,
    /// Rounded the scalars to f32, as a kernel may take them.
    F32Scalars,
    /// Rounded a product's factors to TF32.
    Tf32,
    /// Rounded them to bf16.
    Bf16Products,
}

/// Why a device is further from the truth than rounding explains, the gravest last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    Tf32,
    Bf16Products,
    Accumulation,
    Wrong,
}

impl Cause {
    const ALL: [Self; 4] = [Self::Tf32, Self::Bf16Products, Self::Accumulation, Self::Wrong];

    fn name(self) -> &'static str {
        ["tf32", "bf16-products", "low-precision-accumulation", "wrong-result"][self as usize]
    }

    fn of(result: &TestResult) -> Option<Self> {
        Self::ALL.into_iter().rfind(|cause| result.causes.iter().any(|name| name == cause.name()))
    }
}

/// The result for an operator, or `None` if that takes the experiments. A result with a cause
/// fails, until [`report`] allows it.
pub fn judge<'a, T>(
    trial: &'a Trial<T>,
    view: impl Fn(&'a T) -> Result<TensorView<'a>, String>,
) -> Result<Option<TestResult>, String> {
    let mut outputs = Vec::new();
    for output in &trial.outputs {
        let experiments = output.experiments.iter().map(|(change, it)| Ok((*change, view(it)?)));
        let output = Output {
            name: output.name.clone(),
            nature: output.nature,
            terms: output.terms,
            recorded: view(&output.recorded)?,
            replayed: output.replayed.as_ref().map(&view).transpose()?,
            truth: output.truth.as_ref().map(&view).transpose()?,
            experiments: experiments.collect::<Result<_, String>>()?,
        };
        let judged = output::judge(&output, trial.precision, trial.not_run.is_none());
        if judged.is_in_doubt && trial.may_ask {
            return Ok(None);
        }
        outputs.push((output.name, judged));
    }
    Ok(Some(result(&trial.operator, trial.not_run.as_ref(), outputs)))
}

fn result(
    operator: &Operator,
    not_run: Option<&NotRun>,
    mut outputs: Vec<(String, Judged)>,
) -> TestResult {
    let gravest = |judged: &Judged| judged.findings.iter().map(|finding| finding.cause).max();
    outputs.sort_by(|(_, a), (_, b)| {
        gravest(b).cmp(&gravest(a)).then(distance(b.ratio).total_cmp(&distance(a.ratio)))
    });
    let findings: Vec<(&String, &Finding)> = (outputs.iter())
        .flat_map(|(name, judged)| judged.findings.iter().map(move |finding| (name, finding)))
        .collect();
    let causes = Cause::ALL.into_iter().rev();
    let causes = causes.filter(|&cause| findings.iter().any(|(_, it)| it.cause == cause));
    let mut lines =
        Vec::from_iter(findings.iter().map(|(name, it)| format!("{name}: {}", it.text)));
    let mut warnings = Vec::from_iter(outputs.iter().filter_map(|(_, it)| it.warning.clone()));
    warnings.sort();
    warnings.dedup();

    let uncompared = match not_run {
        Some(NotRun::Unsupported(why) | NotRun::Raised(why)) => Some(why.as_str()),
        None if outputs.is_empty() => Some("it has no output that can be compared"),
        None => outputs.iter().find_map(|(_, judged)| judged.uncompared),
    };
    lines.extend(uncompared.map(str::to_owned));
    let (status, kind) = match (not_run, uncompared) {
        (Some(NotRun::Raised(_)), _) => (Status::Fail, Some(Kind::Crash)),
        _ if !findings.is_empty() => (Status::Fail, Some(Kind::Mismatch)),
        (_, Some(_)) => (Status::Skip, Some(Kind::Unsupported)),
        _ => (Status::Pass, None),
    };
    let Operator { index, ref name, ref module, ref file, line, backward } = *operator;
    let worst = outputs.first().map(|(_, judged)| judged);
    let words = [name.trim_end_matches(".default"), module, if backward { "backward" } else { "" }];
    let words = Vec::from_iter(words.into_iter().filter(|word| !word.is_empty()));
    TestResult {
        test: format!("#{index} {}", words.join(" ")),
        status,
        kind,
        cases: u64::from(uncompared.is_none()),
        causes: causes.map(|cause| cause.name().to_owned()).collect(),
        message: (!lines.is_empty()).then(|| lines.join("\n")),
        place: (!file.is_empty()).then(|| Place { file: file.into(), line }),
        warnings,
        max_ulp: worst.map_or(0.0, |worst| worst.max_ulp),
        buffers: worst.and_then(|worst| worst.buffer.clone()).into_iter().collect(),
        operator: Some(OperatorCall {
            index,
            name: name.clone(),
            module: module.clone(),
            backward,
            error: worst.and_then(|worst| worst.error),
            recorded_error: worst.and_then(|worst| worst.recorded_error),
            ratio: worst.and_then(|worst| worst.ratio),
        }),
        ..TestResult::default()
    }
}

/// How far apart the devices are, whichever is the worse. A fault with no figure is the furthest.
fn distance(ratio: Option<f64>) -> f64 {
    ratio.map_or(f64::INFINITY, |ratio| ratio.max(ratio.recip()))
}
