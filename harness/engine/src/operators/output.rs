//! The verdict on one output of an operator.

use super::cause::{DEVICES, blame, explain};
use super::noise::{Distance, Excess, Yardstick};
use super::random::by_distribution;
use super::{Cause, Change, Finding, Nature, Output, View};
use warpdiff_numerics::{Dtype, Scale, Tolerance, compare};
use warpdiff_results::BufferResult;

/// A device is at fault only in a figure that is this many times the other's.
const CLEARLY: f64 = 2.0;

#[derive(Default)]
pub(super) struct Judged {
    pub findings: Vec<Finding>,
    pub warning: Option<String>,
    /// Why nothing can be said.
    pub uncompared: Option<&'static str>,
    /// Whether experiments could change the verdict.
    pub is_in_doubt: bool,
    pub error: Option<f64>,
    pub recorded_error: Option<f64>,
    pub ratio: Option<f64>,
    pub max_ulp: f64,
    /// Where the errors lie, if there is a finding.
    pub buffer: Option<BufferResult>,
}

impl Judged {
    pub fn wrong(text: String) -> Self {
        Self { findings: vec![Finding { cause: Cause::Wrong, text }], ..Self::default() }
    }

    /// Adds the figures of this device's output against the recorded one.
    fn with_figures(mut self, name: &str, want: View, got: View, tolerance: &Tolerance) -> Self {
        let Ok(comparison) = compare(want, got, tolerance) else { return self };
        self.max_ulp = comparison.max_ulp;
        let is_telling = !self.findings.is_empty() && !comparison.passed();
        self.buffer = is_telling.then(|| BufferResult {
            name: name.to_owned(),
            dtype: got.dtype,
            tolerance: tolerance.describe(got.dtype),
            sampled_from: None,
            comparison,
        });
        self
    }
}

pub(super) fn judge(output: &Output<View>, precision: Option<Dtype>, has_run: bool) -> Judged {
    let (recorded, replayed) = (output.recorded, output.replayed);
    // Devices differ in the dtype of the statistics that they keep for the backward pass.
    let is_statistic = output.name.starts_with("output ") && output.name != "output 0";
    match replayed {
        None if has_run => return Judged::wrong("this device did not give it".into()),
        Some(found) if found.shape != recorded.shape => {
            let (want, got) = (recorded.shape, found.shape);
            return Judged::wrong(format!("the shape was {want:?}, and here is {got:?}"));
        }
        Some(View { dtype, .. })
            if dtype != recorded.dtype
                && !(is_statistic && dtype.is_float() && recorded.dtype.is_float()) =>
        {
            return Judged::wrong(format!("the dtype was {}, and here is {dtype}", recorded.dtype));
        }
        _ => {}
    }
    let fits = |tensor: &View| tensor.dtype == Dtype::F64 && tensor.shape == recorded.shape;
    let is_rounded = output.nature == Nature::Rounded && recorded.dtype.is_float();
    let truth = output.truth.filter(|truth| is_rounded && fits(truth));
    let jittered =
        output.experiments.iter().filter(|(it, found)| *it == Change::Jitter && fits(found));
    let yardstick = Yardstick {
        truth: truth.unwrap_or(recorded),
        jittered: jittered.filter(|_| truth.is_some()).map(|&(_, found)| found).collect(),
        precision: precision.unwrap_or(Dtype::F64),
        terms: output.terms,
        is_rounded: truth.is_none(),
    };
    match replayed {
        _ if truth.is_some() => against_truth(output, &yardstick),
        None => Judged::default(),
        Some(replayed) if output.nature == Nature::Random => by_distribution(recorded, replayed),
        Some(replayed) => against_recording(&output.name, replayed, &yardstick, is_rounded),
    }
}

/// A bound that shows where gross errors lie. It decides nothing.
fn illustrative(dtype: Dtype) -> Tolerance {
    let ulp = if dtype.size() < 4 { 1.0 } else { 64.0 };
    Tolerance { ulp: Some(ulp), scale: Some(Scale::Row), ..Tolerance::default() }
}

fn ratio(error: f64, recorded_error: f64, dtypes: [Dtype; 2]) -> f64 {
    // Rounding correctly gives errors of about this share.
    let floor = dtypes.map(|it| (if it.is_float() { it } else { Dtype::F32 }).roundoff() / 2.0);
    let floor = floor[0].max(floor[1]);
    error.max(floor) / recorded_error.max(floor)
}

fn against_truth(output: &Output<View>, yardstick: &Yardstick) -> Judged {
    let (recorded, replayed) = (output.recorded, output.replayed);
    let sides = [replayed, Some(recorded)];
    let there = measure(output, yardstick, recorded, replayed.unwrap_or(recorded));
    let here = replayed.map(|replayed| measure(output, yardstick, replayed, recorded));
    let distances = [here, Some(there)];
    let mut judged = Judged {
        is_in_doubt: !distances.into_iter().flatten().all(Distance::is_sound),
        error: here.map(|here| here.relative),
        recorded_error: Some(there.relative),
        ratio: (here.zip(replayed).filter(|(here, _)| here.stray + there.stray == 0))
            .map(|(here, it)| ratio(here.relative, there.relative, [it.dtype, recorded.dtype])),
        ..Judged::default()
    };

    // What is left of each side's distance once a matrix unit's rounding is allowed for.
    let explained = [0, 1].map(|side| {
        let (got, found) = sides[side].zip(distances[side]).filter(|it| !it.1.is_sound())?;
        explain(output, yardstick, (got, found), sides[1 - side].unwrap_or(got))
    });
    let is_open =
        |side: usize| distances[side].is_some_and(|it| !it.is_sound()) && explained[side].is_none();
    let mutual = replayed.filter(|_| is_open(0) && is_open(1)).map(|replayed| {
        Yardstick { truth: recorded, jittered: Vec::new(), is_rounded: true, ..*yardstick }
            .measure(replayed, recorded)
    });
    for side in [1, 0] {
        let Some((got, found)) = sides[side].zip(distances[side]) else { continue };
        let finding = if let Some(cause) = explained[side] {
            let format = if cause == Cause::Tf32 { "TF32" } else { "bf16" };
            Some(Finding { cause, text: format!("{} multiplied in {format}", DEVICES[side]) })
        } else if is_open(side) {
            let other = match (distances[1 - side], explained[1 - side]) {
                (Some(other), None) => other.excess,
                (_, Some(_)) => Excess::default(),
                (None, None) => Excess { spread: 1.0, peak: 1.0, gain: 0.0 },
            };
            is_at_fault(found, other, mutual, got.dtype).then(|| blame(side, got, found, yardstick))
        } else {
            None
        };
        judged.findings.extend(finding);
    }
    if mutual.is_some() && judged.findings.is_empty() {
        judged.warning = Some("both devices are about equally far from the f64 result".into());
    } else if !recorded.is_empty() && !has_finite_value(recorded) {
        judged.warning = Some("no value of an output is finite, so no number was compared".into());
    }
    let got = replayed.unwrap_or(recorded);
    judged.with_figures(&output.name, recorded, got, &illustrative(got.dtype))
}

/// A device's distance from the truth. One that is sound for scalars in f32 counts as sound: with
/// Adam's 0.999 in f32, `1 - beta` is out by 200 roundings.
fn measure(output: &Output<View>, yardstick: &Yardstick, got: View, other: View) -> Distance {
    let found = yardstick.measure(got, other);
    let mut truths = output.experiments.iter().filter(|(change, truth)| {
        !found.is_sound() && *change == Change::F32Scalars && truth.shape == got.shape
    });
    let is_excused = truths.any(|&(_, truth)| {
        Yardstick { truth, jittered: Vec::new(), ..*yardstick }.measure(got, other).is_sound()
    });
    if is_excused { Distance { excess: Excess::default(), stray: 0, ..found } } else { found }
}

fn has_finite_value(tensor: View) -> bool {
    (0..tensor.len()).any(|at| tensor.dtype.decode(tensor.bits(at)).is_finite())
}

/// Whether a device that is over a limit is to blame. `mutual` is the devices' distance from each
/// other, if both are over: the operator may then be unstable, or mean something else in f64.
fn is_at_fault(found: Distance, other: Excess, mutual: Option<Distance>, dtype: Dtype) -> bool {
    let mut pairs = found.excess.figures().into_iter().zip(other.figures());
    let is_worse = pairs.any(|(own, other)| own > 1.0 && own > CLEARLY * other);
    let are_unlike = mutual.is_some_and(|mutual| {
        let loses_half_the_digits = mutual.relative > dtype.roundoff().sqrt();
        let is_biased = mutual.excess.gain > 1.0 && mutual.gain.abs() > mutual.relative / 2.0;
        loses_half_the_digits || is_biased
    });
    found.stray > 0 || is_worse || are_unlike
}

/// For integers, for operators that round at most once, and for those with no truth.
fn against_recording(name: &str, got: View, yardstick: &Yardstick, is_rounded: bool) -> Judged {
    let recorded = yardstick.truth;
    let found = yardstick.measure(got, recorded);
    let mut judged = Judged::default();
    let exact = Tolerance { ulp: Some(0.0), ..Tolerance::default() };
    if is_rounded {
        let why = "it can't run in f64, so the devices were only compared with each other";
        judged.warning = Some(why.into());
        if !found.is_sound() {
            judged.findings.push(blame(0, got, found, yardstick));
        }
    } else if !compare(recorded, got, &exact).is_ok_and(|comparison| comparison.passed()) {
        judged = Judged::wrong("the devices must give the same values, and do not".into());
    }
    judged.error = Some(found.relative);
    judged.ratio = (found.stray == 0).then(|| ratio(found.relative, 0.0, [got.dtype; 2]));
    let tolerance = if is_rounded { illustrative(got.dtype) } else { exact };
    judged.with_figures(name, recorded, got, &tolerance)
}
