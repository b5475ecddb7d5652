//! The verdict on one output of an operator.

use super::noise::{Distance, Excess, Yardstick, in_pieces, roundoff};
use super::{Cause, Change, Nature, Output};
use warpdiff_numerics::{Dtype, Scale, TensorView, Tolerance, compare};
use warpdiff_results::BufferResult;

const DEVICES: [&str; 2] = ["this device", "the recorded device"];
/// A device is at fault only in a figure that is this many times the other's.
const CLEARLY: f64 = 2.0;
/// An experiment explains an error if it leaves no more than this share of it.
const EXPLAINED: f64 = 0.25;
/// The fewest random values whose mean and spread say anything.
const FEWEST_DRAWS: usize = 256;
/// How many standard errors apart two distributions' moments may be.
const STANDARD_ERRORS: f64 = 7.0;

type View<'a> = TensorView<'a>;

/// What is amiss on one device.
pub(super) struct Finding {
    pub cause: Cause,
    pub text: String,
}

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
    fn wrong(text: String) -> Self {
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
    let floor = dtypes.map(|it| roundoff(if it.is_float() { it } else { Dtype::F32 }) / 2.0);
    let floor = floor[0].max(floor[1]);
    error.max(floor) / recorded_error.max(floor)
}

fn against_truth(output: &Output<View>, yardstick: &Yardstick) -> Judged {
    let (recorded, replayed) = (output.recorded, output.replayed);
    let sides = [replayed, Some(recorded)];
    let there = yardstick.measure(recorded, replayed.unwrap_or(recorded));
    let here = replayed.map(|replayed| yardstick.measure(replayed, recorded));
    let distances = [here, Some(there)];
    let is_sound = |found: Distance| found.stray == 0 && found.excess.is_within_limits();
    let mut judged = Judged {
        is_in_doubt: !distances.into_iter().flatten().all(is_sound),
        error: here.map(|here| here.relative),
        recorded_error: Some(there.relative),
        ratio: (here.zip(replayed).filter(|(here, _)| here.stray + there.stray == 0))
            .map(|(here, it)| ratio(here.relative, there.relative, [it.dtype, recorded.dtype])),
        ..Judged::default()
    };

    // What is left of each side's distance once a matrix unit's rounding is allowed for.
    let explained = [0, 1].map(|side| {
        let (got, found) = sides[side].zip(distances[side]).filter(|it| !is_sound(it.1))?;
        explain(output, yardstick, (got, found), sides[1 - side].unwrap_or(got))
    });
    let is_open =
        |side: usize| distances[side].is_some_and(|it| !is_sound(it)) && explained[side].is_none();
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

fn has_finite_value(tensor: View) -> bool {
    (0..tensor.len()).any(|at| tensor.dtype.decode(tensor.bits(at)).is_finite())
}

/// Whether a device that is over a limit is to blame. `mutual` is the devices' distance from each
/// other, if both are over: the operator may then be unstable, or mean something else in f64.
fn is_at_fault(found: Distance, other: Excess, mutual: Option<Distance>, dtype: Dtype) -> bool {
    let mut pairs = found.excess.figures().into_iter().zip(other.figures());
    let is_worse = pairs.any(|(own, other)| own > 1.0 && own > CLEARLY * other);
    let are_unlike = mutual.is_some_and(|mutual| {
        let loses_half_the_digits = mutual.relative > roundoff(dtype).sqrt();
        let is_biased = mutual.excess.gain > 1.0 && mutual.gain.abs() > mutual.relative / 2.0;
        loses_half_the_digits || is_biased
    });
    found.stray > 0 || is_worse || are_unlike
}

/// The rounding of the inputs that, in f64, gives what a device gave.
fn explain(
    output: &Output<View>,
    yardstick: &Yardstick,
    (got, found): (View, Distance),
    other: View,
) -> Option<Cause> {
    output.experiments.iter().find_map(|&(change, truth)| {
        let cause = match change {
            _ if truth.shape != got.shape || found.stray > 0 => return None,
            Change::Jitter => return None,
            Change::Tf32 => Cause::Tf32,
            Change::Bf16Products => Cause::Bf16Products,
        };
        let left = Yardstick { truth, jittered: Vec::new(), ..*yardstick }.measure(got, other);
        let plain = Yardstick { jittered: Vec::new(), ..*yardstick }.measure(got, other);
        let is_small = |left: f64, whole: f64| left <= 1.0 || left <= EXPLAINED * whole;
        let explains = left.stray == 0
            && left.relative <= EXPLAINED * plain.relative
            && is_small(left.excess.peak, plain.excess.peak);
        explains.then_some(cause)
    })
}

fn blame(side: usize, got: View, found: Distance, yardstick: &Yardstick) -> Finding {
    let (device, Distance { relative, gain, stray, .. }) = (DEVICES[side], found);
    let truth = if yardstick.is_rounded { "the recorded result" } else { "the f64 result" };
    let is_scaled = found.finite >= 8 && gain.abs() > 0.8 * relative;
    let (cause, text) = if stray > 0 {
        (Cause::Wrong, format!("{device} and {truth} disagree on {stray} NaNs or infinities"))
    } else if let Some(narrow) = accumulator(got, found, yardstick, is_scaled) {
        let evidence = format!("as adding {} terms in {narrow} would be", yardstick.terms);
        (Cause::Accumulation, format!("{device} is {relative:.1e} from {truth}, {evidence}"))
    } else if is_scaled {
        let decimals = (2.0 - gain.abs().log10()).round().clamp(2.0, 17.0) as usize;
        (Cause::Wrong, format!("{device} gives {:.decimals$} times {truth}", 1.0 + gain))
    } else {
        (Cause::Wrong, format!("{device} is {relative:.1e} from {truth}"))
    };
    Finding { cause, text }
}

/// The 16-bit dtype in which adding up the terms would give errors like these: results that it can
/// hold, and errors that are in all of them and no larger than so many roundings give.
fn accumulator(
    got: View,
    found: Distance,
    yardstick: &Yardstick,
    is_scaled: bool,
) -> Option<Dtype> {
    let holds = |narrow: &Dtype| {
        let fits = |x: &f64| narrow.decode(narrow.encode(*x)) == *x || x.is_nan();
        in_pieces(got, |values, _| values.iter().all(fits)).into_iter().all(|fits| fits)
    };
    let narrow = match got.dtype {
        // Rounding at random makes no bias. A sum that stalls does, but only towards zero.
        Dtype::F16 | Dtype::Bf16 if is_scaled && found.gain > 0.0 => return None,
        Dtype::F16 | Dtype::Bf16 => got.dtype,
        _ => [Dtype::Bf16, Dtype::F16].into_iter().find(holds)?,
    };
    let terms = yardstick.terms as f64;
    let stalls = found.gain < 0.0 && terms * roundoff(narrow) >= 1.0 && is_scaled;
    if is_scaled && narrow == got.dtype && !stalls {
        return None;
    }
    let is_everywhere = found.excess.peak <= 4.0 * found.excess.spread;
    let is_bounded = stalls || found.relative <= (1.0 + terms.sqrt()) * roundoff(narrow);
    (terms > 1.0 && is_everywhere && is_bounded).then_some(narrow)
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
        if found.stray > 0 || !found.excess.is_within_limits() {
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

/// Compares the means of the values, and of their squared deviations.
fn by_distribution(recorded: View, replayed: View) -> Judged {
    let few =
        Judged { uncompared: Some("it is random, and drew too few values"), ..Judged::default() };
    if recorded.len() < FEWEST_DRAWS {
        return few;
    }
    let count = recorded.len() as f64;
    let mean = |tensor: View, of: &(dyn Fn(f64) -> f64 + Sync)| {
        let sums = in_pieces(tensor, |values, _| values.into_iter().map(of).sum::<f64>());
        sums.iter().sum::<f64>() / count
    };
    let centre = mean(recorded, &|x| x);
    for (power, moment) in [(1, "mean"), (2, "variance")] {
        let [there, here] = [recorded, replayed].map(|tensor| {
            let value = mean(tensor, &|x| (x - centre).powi(power));
            (value, mean(tensor, &|x| ((x - centre).powi(power) - value).powi(2)) / count)
        });
        let limit = STANDARD_ERRORS * (there.1 + here.1).sqrt();
        if (here.0 - there.0).abs() > limit || here.0.is_finite() != there.0.is_finite() {
            let [there, here] = [there.0, here.0].map(|x| if power == 1 { x + centre } else { x });
            return Judged::wrong(format!("the {moment} was {there:.4e}, and here is {here:.4e}"));
        }
    }
    let why = "it is random, so only the mean and variance of its draws were compared";
    Judged { warning: Some(why.into()), ratio: Some(1.0), ..Judged::default() }
}
