//! How far an output is from the truth, in units of the error that rounding explains.
//!
//! An element's unit has three parts: rounding the result to its dtype; the f32 arithmetic before
//! that, which grows with the root of the terms that are added; and what jittering the inputs does
//! to the truth, which is large where terms cancel.

use rayon::prelude::*;
use std::ops::Range;
use warpdiff_numerics::statistics::MASK;
use warpdiff_numerics::{Dtype, TensorView};

/// The most elements that share one estimate of the jitter's effect.
const WINDOW: usize = 4096;
/// The most elements that are widened at once.
const PIECE: usize = 1 << 16;
/// Roundings of f32 that any operator may lose, however few its terms.
const SLACK: f64 = 16.0;
/// The most roundings by which a long sum may drift.
const DRIFT: f64 = 512.0;

/// What an output's errors are measured against. All of the tensors have one shape.
#[derive(Clone)]
pub(super) struct Yardstick<'a> {
    pub truth: TensorView<'a>,
    /// The truth for jittered inputs.
    pub jittered: Vec<TensorView<'a>>,
    /// The narrowest floating-point dtype among the inputs.
    pub precision: Dtype,
    pub terms: u64,
    /// Whether `truth` is only another device's result.
    pub is_rounded: bool,
}

/// One device's distance from the truth.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Distance {
    /// The root mean square of the errors, as a share of the truth's.
    pub relative: f64,
    /// The share by which the output as a whole is too large.
    pub gain: f64,
    /// Elements that are NaN or infinite where the truth is not, or the other way about.
    pub stray: u64,
    /// Elements that are finite, as the truth is.
    pub finite: u64,
    pub excess: Excess,
}

/// Three figures, each as a multiple of its limit.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Excess {
    /// The root mean square of the errors, in units.
    pub spread: f64,
    /// The greatest error in units, which shows a fault in few elements.
    pub peak: f64,
    /// The gain, which shows a bias that is smaller than any element's noise.
    pub gain: f64,
}

impl Excess {
    pub fn figures(self) -> [f64; 3] {
        [self.spread, self.peak, self.gain]
    }
}

impl Distance {
    pub fn is_sound(self) -> bool {
        self.stray == 0 && self.excess.figures().iter().all(|&figure| figure <= 1.0)
    }
}

#[derive(Clone, Copy, Default)]
struct Sums {
    finite: u64,
    stray: u64,
    units_squared: f64,
    peak_units: f64,
    error_squared: f64,
    truth_squared: f64,
    error_by_truth: f64,
    noise_by_truth_squared: f64,
}

impl Sums {
    fn plus(self, other: Self) -> Self {
        Self {
            finite: self.finite + other.finite,
            stray: self.stray + other.stray,
            units_squared: self.units_squared + other.units_squared,
            peak_units: self.peak_units.max(other.peak_units),
            error_squared: self.error_squared + other.error_squared,
            truth_squared: self.truth_squared + other.truth_squared,
            error_by_truth: self.error_by_truth + other.error_by_truth,
            noise_by_truth_squared: self.noise_by_truth_squared + other.noise_by_truth_squared,
        }
    }
}

/// Some of a tensor's elements.
fn values(tensor: TensorView, range: &Range<usize>) -> Vec<f64> {
    let size = tensor.dtype.size();
    TensorView { bytes: &tensor.bytes[range.start * size..range.end * size], ..tensor }.to_f64()
}

/// What `each` makes of each piece of a tensor's elements, in order.
pub(super) fn in_pieces<T: Send>(
    tensor: TensorView,
    each: impl Fn(Vec<f64>, Range<usize>) -> T + Sync,
) -> Vec<T> {
    let (length, window) = (tensor.len(), window(tensor));
    let piece = PIECE / window * window;
    let ranges = (0..length).into_par_iter().step_by(piece).map(|at| at..length.min(at + piece));
    ranges.map(|range| each(values(tensor, &range), range)).collect()
}

fn window(tensor: TensorView) -> usize {
    tensor.shape.last().map_or(1, |&row| row.clamp(1, WINDOW))
}

/// Whether the devices agree on a value that is not an ordinary one.
fn is_set_aside(truth: f64, got: f64, other: f64) -> bool {
    let agree = got == other || got.is_nan() && other.is_nan();
    agree && (truth.abs() >= MASK || !truth.is_finite() || !got.is_finite())
}

impl Yardstick<'_> {
    /// Measures `got`. `other` is the other device's output, or `got` again if there is none.
    pub fn measure(&self, got: TensorView, other: TensorView) -> Distance {
        let typical = self.typical(got, other);
        let sums = in_pieces(self.truth, |truth, range| {
            let (found, other) = (values(got, &range), values(other, &range));
            self.add_up(got.dtype, typical, [&truth, &found, &other], &range)
        });
        let sums = sums.into_iter().fold(Sums::default(), Sums::plus);
        let count = sums.finite.max(1) as f64;
        // Against a truth of zeros, the errors are left as they are.
        let truth_squared = if sums.truth_squared > 0.0 { sums.truth_squared } else { count };
        let gain = sums.error_by_truth / truth_squared;
        let gain_limit = (2.0 * (got.dtype.roundoff() + self.drift(got.dtype)))
            .hypot(5.0 * sums.noise_by_truth_squared.sqrt() / truth_squared);
        // Rounding once gives at most 1 unit. Few elements may all be unlucky.
        let spread_limit = 1.5 + 6.0 / count.sqrt();
        // Absurd values overflow the sums, and must not pass for that.
        let bounded = |figure: f64| if figure.is_finite() { figure } else { f64::from(f32::MAX) };
        Distance {
            relative: bounded((sums.error_squared / truth_squared).sqrt()),
            gain: bounded(gain),
            stray: sums.stray,
            finite: sums.finite,
            excess: Excess {
                spread: bounded((sums.units_squared / count).sqrt() / spread_limit),
                peak: bounded(sums.peak_units / 10.0),
                gain: bounded(gain.abs() / gain_limit),
            },
        }
    }

    fn slack(&self) -> f64 {
        SLACK + (self.terms as f64).sqrt()
    }

    /// The share of a value that the arithmetic before the last rounding may lose.
    fn arithmetic(&self, dtype: Dtype) -> f64 {
        let is_double = dtype == Dtype::F64 && self.precision == Dtype::F64;
        self.slack() * (if is_double { Dtype::F64 } else { Dtype::F32 }).roundoff()
    }

    /// The same, as a share of the result itself. Adding like terms in order rounds the same way
    /// each time, so that error grows with the terms and not with their root.
    fn drift(&self, dtype: Dtype) -> f64 {
        self.arithmetic(dtype) * (1.0 + (self.terms as f64 / 8.0).min(DRIFT) / self.slack())
    }

    /// The mean magnitude of the truth's ordinary values.
    fn typical(&self, got: TensorView, other: TensorView) -> f64 {
        let sums = in_pieces(self.truth, |truth, range| {
            let (got, other) = (values(got, &range), values(other, &range));
            let kept = (0..truth.len()).filter(|&at| {
                truth[at].is_finite() && !is_set_aside(truth[at], got[at], other[at])
            });
            kept.fold((0.0, 0.0), |(sum, count), at| (sum + truth[at].abs(), count + 1.0))
        });
        let (sum, count) = sums.iter().fold((0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1));
        if sum > 0.0 { (sum / count).min(f64::MAX) } else { 0.0 }
    }

    fn add_up(
        &self,
        dtype: Dtype,
        typical: f64,
        [truth, got, other]: [&[f64]; 3],
        range: &Range<usize>,
    ) -> Sums {
        // Everything is divided by this before it is squared, so that no square overflows.
        let scale = if typical > 0.0 { typical } else { 1.0 };
        let is_ordinary = |at: usize| !is_set_aside(truth[at], got[at], other[at]);
        let jitter = self.jitter_squared(truth, scale, range);
        let (rounding, arithmetic) = (dtype.roundoff(), self.arithmetic(dtype));
        let drift = self.drift(dtype);
        let (largest, least) = (dtype.max_value(), dtype.least_positive() / scale);
        let is_narrow = self.precision.size() < 4;
        // The jitter is one rounding of each input, and an f32 sum rounds again for each term.
        let amplified = if is_narrow || self.terms == 1 { 1.0 } else { self.slack() };
        // With no truth there is no jitter, so a sum's noise is taken from its typical size.
        let unknown = if self.is_rounded && self.terms > 1 { 2.0 * rounding } else { 0.0 };
        let rounding = if self.is_rounded { 2.0 * rounding } else { rounding };

        let mut sums = Sums::default();
        let window = window(self.truth);
        for start in (0..truth.len()).step_by(window) {
            let kept = (start..truth.len().min(start + window)).filter(|&at| is_ordinary(at));
            let shared = kept.clone().map(|at| jitter[at]).sum::<f64>();
            let shared = shared / kept.clone().count().max(1) as f64;
            for at in kept {
                // Beyond the dtype's range, its largest value and infinity are neighbours.
                let is_at_edge = truth[at].abs() >= largest * (1.0 - 4.0 * rounding);
                let clamp = |x: f64| if is_at_edge { x.clamp(-largest, largest) } else { x };
                let (want, found) = (clamp(truth[at]) / scale, clamp(got[at]) / scale);
                let is_alike = truth[at] == got[at] || truth[at].is_nan() && got[at].is_nan();
                if !truth[at].is_finite() || !found.is_finite() {
                    sums.stray += u64::from(!is_alike);
                    continue;
                }
                let floor = (arithmetic + unknown) * typical / scale + least;
                let noise = floor + amplified * jitter[at].max(shared).sqrt();
                let unit = noise.hypot((rounding + drift) * want);
                let error = found - want;
                sums.finite += 1;
                sums.units_squared += (error / unit).powi(2);
                sums.peak_units = sums.peak_units.max((error / unit).abs());
                sums.error_squared += error * error;
                sums.truth_squared += want * want;
                sums.error_by_truth += error * want;
                sums.noise_by_truth_squared += (noise * want).powi(2);
            }
        }
        sums
    }

    /// For each element, the mean square of what jittering the inputs did to it.
    fn jitter_squared(&self, truth: &[f64], scale: f64, range: &Range<usize>) -> Vec<f64> {
        let mut squares = vec![0.0; truth.len()];
        for &jittered in &self.jittered {
            for ((square, moved), want) in
                squares.iter_mut().zip(values(jittered, range)).zip(truth)
            {
                let change = ((moved - want) / scale).powi(2);
                *square +=
                    if change.is_finite() { change / self.jittered.len() as f64 } else { 0.0 };
            }
        }
        squares
    }
}
