//! How much noise each tensor may have. One noise run is one draw, so a tensor also takes the
//! evidence of its series: the same name at other steps.

use super::figure::Figure;
use super::measure::Measured;
use crate::diff::Entry;
use crate::diff::rounding::{self, FEW};
use indexmap::IndexMap;
use std::collections::BTreeMap;
use warpdiff_numerics::statistics::Profile;

/// Steps on either side whose noise counts for a tensor.
const NEAR: usize = 2;
/// Steps after the noise has set in that are enough to show how its gain varies.
const MANY_STEPS: usize = 6;
/// Noise is still setting in while it grows by this factor in a step.
const SETTING_IN: f64 = 2.0;
/// In roundings: the least noise of any tensor, and the noise of a run that has set in.
const FLOOR: f64 = 0.5;
const SET_IN: f64 = 0.75;
/// Where it never does, the floor grows with each step, up to this factor.
const QUIET: usize = 4;
/// Noise that lies in n elements may be larger in another run, by this over n.
const CHANCE: f64 = 8.0;
/// Unrelated tensors have a spread of about 1. From this one on, few faults could show.
const TOO_NOISY: f64 = 0.25;
/// A tensor that is all noise is still about as large in each run.
const UNRELATED: f64 = 16.0;

/// A tensor that was measured.
#[derive(Clone, Copy)]
pub struct Tensor<'a> {
    pub at: usize,
    pub entry: &'a Entry,
    pub measured: &'a Measured,
}

/// What the noise runs show for one tensor.
#[derive(Clone, Debug, Default)]
pub struct Level {
    /// The noise nearby.
    pub seen: f64,
    /// The spread that is allowed for: at least that, and at least rounding's.
    pub spread: f64,
    /// For each figure, the noise's score as a multiple of `spread`.
    pub shape: [f64; Figure::ALL.len()],
    /// That of the tensor's own precision.
    pub rounding: f64,
    /// The most elements that differ in a noise run nearby, unless none does at any step.
    pub differing: Option<u64>,
    pub is_too_noisy: bool,
    /// Whether the series is mostly noise, as is a gradient that should be zero.
    pub is_all_noise: bool,
    /// The values that `seen` is the greatest of.
    draws: u64,
}

/// What the noise runs show as a whole.
pub struct Levels {
    pub tensors: BTreeMap<usize, Level>,
    /// Whether they round to 16 bits, and hardly a rounding has flipped.
    pub is_quiet: bool,
}

/// What all series share.
struct Run {
    rounding: f64,
    is_quiet: bool,
    /// The steps that the noise took to set in. That starts with one flipped rounding, by chance,
    /// so the run under test may be this far ahead.
    onset: usize,
}

pub fn levels(tensors: &[Tensor]) -> Levels {
    // Errors are absolute where WANT is all zeros, so those steps are kept apart.
    let mut all = IndexMap::<_, Vec<Tensor>>::new();
    for &tensor in tensors {
        let key = (&tensor.entry.stamp.series, tensor.measured.is_zero());
        all.entry(key).or_default().push(tensor);
    }
    let all = Vec::from_iter(all.into_values());
    let run = Run::new(&all);
    let mut levels = BTreeMap::from_iter(all.iter().flat_map(|series| run.levels(series)));

    // A few values, such as the loss of one step, may be near by luck. They get the step's noise.
    let large = tensors.iter().filter(|tensor| tensor.is_large());
    let usual = medians(large.map(|tensor| (tensor.entry.moment, levels[&tensor.at].spread)));
    for (tensor, level) in tensors.iter().zip(levels.values_mut()) {
        if level.draws < FEW && level.differing.is_some() && !tensor.measured.is_zero() {
            let usual = usual.get(&tensor.entry.moment).copied().unwrap_or_default();
            level.spread = level.spread.max(usual) * (1.0 + CHANCE / 2.0 / level.draws as f64);
        }
    }
    Levels { tensors: levels, is_quiet: run.is_quiet }
}

impl Tensor<'_> {
    fn is_large(&self) -> bool {
        let Measured { dtypes, .. } = self.measured;
        self.measured.elements() >= FEW && dtypes[0].is_float() && !self.measured.is_zero()
    }

    fn is_noisy(&self) -> bool {
        self.measured.noise.iter().any(|noise| noise.differing > 0)
    }
}

fn precision(series: &[Tensor]) -> f64 {
    let profiles = series.iter().map(|tensor| &tensor.measured.profile);
    rounding::of(Profile::precision(series[0].measured.dtypes[0], profiles))
}

fn greatest(values: impl Iterator<Item = f64>) -> f64 {
    values.fold(0.0, f64::max)
}

/// The median of each step's values.
fn medians(values: impl Iterator<Item = (usize, f64)>) -> BTreeMap<usize, f64> {
    let mut steps = BTreeMap::<_, Vec<_>>::new();
    values.for_each(|(moment, value)| steps.entry(moment).or_default().push(value));
    let median = |(moment, mut values): (_, Vec<f64>)| {
        values.sort_by(f64::total_cmp);
        (moment, values[values.len() / 2])
    };
    steps.into_iter().map(median).collect()
}

impl Run {
    fn new(all: &[Vec<Tensor>]) -> Self {
        // An input that is the same in every run adds no noise, whatever its dtype.
        let differs = |tensor: &Tensor| tensor.is_noisy() || tensor.measured.got.differing > 0;
        let computed =
            all.iter().filter(|series| !series[0].measured.is_zero() && series.iter().any(differs));
        let rounding = rounding::of_run(computed.clone().map(|series| precision(series)));
        let coarsest = computed.filter(|series| precision(series) >= rounding).flatten();
        let is_quiet = rounding >= rounding::of(warpdiff_numerics::Dtype::F16)
            && greatest(coarsest.map(|tensor| tensor.measured.spread())) < SET_IN * rounding;

        let noisy = all.iter().filter(|series| series.iter().any(Tensor::is_noisy)).flatten();
        let stepped =
            noisy.filter(|tensor| tensor.is_large() && tensor.entry.stamp.step().is_some());
        let steps = medians(stepped.map(|tensor| (tensor.entry.moment, tensor.measured.spread())));
        let (mut onset, mut so_far) = (0, 0.0);
        for (step, noise) in steps.into_values().enumerate() {
            onset = if noise > SETTING_IN * so_far { step } else { onset };
            so_far = noise.max(so_far);
        }
        Self { rounding, is_quiet, onset }
    }

    fn levels(&self, series: &[Tensor]) -> Vec<(usize, Level)> {
        let precision = precision(series);
        let is_noisy = series.iter().any(Tensor::is_noisy);
        let level = |index| self.level(series, index, precision, is_noisy);
        let mut levels = Vec::from_iter((0..series.len()).map(level));

        let has_many_steps = series.len() >= self.onset + MANY_STEPS;
        // A rare event, such as a ReLU that flips, may come at any step of another run.
        let shape = Figure::ALL.map(|figure| {
            let ratios = series.iter().zip(&levels).map(|(Tensor { measured, .. }, level)| {
                let score = measured.noisiest(|noise| figure.in_noise(noise, has_many_steps));
                score * rounding::margin(measured.spread()) / level.spread
            });
            greatest(ratios).max(figure.usual_and_factor().0)
        });
        let noisy = levels.iter().filter(|level| level.is_too_noisy).count();
        let is_all_noise = 2 * noisy >= series.len()
            && series.iter().all(|tensor| tensor.measured.spread() < UNRELATED);
        for (index, level) in levels.iter_mut().enumerate() {
            (level.shape, level.is_all_noise) = (shape, is_all_noise);
            // The steps of a small tensor stand in for elements, though they are not independent.
            let carriers = match series[index].measured.elements() {
                ..FEW => FEW as f64,
                _ => greatest(self.near(series, index).iter().map(carriers)).max(1.0),
            };
            level.spread = level.spread.max(level.seen * (1.0 + CHANCE / carriers));
        }
        series.iter().map(|tensor| tensor.at).zip(levels).collect()
    }

    /// The tensors whose noise counts for one. Small ones need more steps.
    fn near<'a, 'b>(&self, series: &'a [Tensor<'b>], index: usize) -> &'a [Tensor<'b>] {
        let needed = FEW.div_ceil(series[index].measured.elements().max(1)) as usize;
        let reach = NEAR.max(needed / 2);
        let start = index.saturating_sub(reach).min(series.len().saturating_sub(needed));
        &series[start..series.len().min((index + reach + self.onset + 1).max(start + needed))]
    }

    fn level(&self, series: &[Tensor], index: usize, precision: f64, is_noisy: bool) -> Level {
        let (Tensor { entry, measured, .. }, near) = (series[index], self.near(series, index));
        // A scalar may pass through zero, so its errors are taken as absolute across the steps.
        let is_small = measured.elements() < FEW;
        let size =
            |tensor: &Tensor| if is_small { tensor.measured.unit / measured.unit } else { 1.0 };
        let largest = greatest(near.iter().map(size));
        let noise = greatest(near.iter().map(|tensor| tensor.measured.spread() * size(tensor)));
        let seen = noise * rounding::margin(noise / largest);

        let rounding = precision.max(rounding::of(measured.dtypes[1]));
        let floor = match () {
            _ if measured.is_zero() => 0.0,
            // What no noise has reached, such as the learning rate, is not computed from the rest.
            _ if !is_noisy && !self.is_quiet && series.len() > NEAR => rounding,
            _ if self.is_quiet => rounding.max(self.rounding * QUIET.min(1 + entry.moment) as f64),
            _ => rounding.max(self.rounding),
        };
        // A few values may all flip at once.
        let floor = if is_small { 2.0 * floor } else { floor };
        let differing = near.iter().flat_map(|tensor| &tensor.measured.noise);
        Level {
            seen,
            spread: seen.max(FLOOR * floor * largest),
            rounding: if measured.is_zero() { 0.0 } else { rounding },
            differing: differing.map(|noise| noise.differing).max().filter(|_| is_noisy),
            is_too_noisy: noise / largest >= TOO_NOISY && !measured.is_zero(),
            draws: measured.elements().max(1) * (near.len() * measured.noise.len()) as u64,
            ..Level::default()
        }
    }
}

/// About how many elements carry a tensor's noise.
fn carriers(tensor: &Tensor) -> f64 {
    tensor.measured.noisiest(|noise| {
        noise.counted as f64 * (noise.whole.spread.score / noise.peak.score).powi(2)
    })
}
