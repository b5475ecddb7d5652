//! Holding one tensor to its level of noise.

use super::figure::{Figure, Part};
use super::level::Level;
use super::measure::Measured;
use warpdiff_numerics::{Scale, Tolerance};
use warpdiff_results::Noise;

/// Integers are labels, of which a few may flip, unless the noise changes over this share of them.
const LABELS: f64 = 0.1;

pub struct Verdict {
    pub noise: Noise,
    /// What is furthest out, in words.
    pub finding: String,
    /// What the noise allows of each element. It shows where the errors lie.
    pub tolerance: Tolerance,
    /// Whether a fault could hardly show.
    pub is_too_noisy: bool,
    /// Whether that is the tensor's nature, and no fault of the noise run's.
    pub is_all_noise: bool,
}

pub fn judge(measured: &Measured, level: &Level) -> Verdict {
    let Measured { got, shape, .. } = measured;
    let verdict = |figure: &str, excess: f64, finding: String, tolerance| Verdict {
        noise: Noise {
            relative_l2: measured.noise_l2,
            excess: excess.min(f32::MAX.into()),
            figure: figure.into(),
        },
        finding,
        tolerance,
        is_too_noisy: false,
        is_all_noise: false,
    };
    let elements = measured.elements();
    let is_count = |differing: u64| differing as f64 <= LABELS * elements as f64;
    if !measured.dtypes[0].is_float() && level.differing.is_none_or(is_count) {
        // Twice the noise's count, and three standard deviations of a count of rare events.
        let most = level.differing.map_or(0.5, |n| 2.0 * n as f64 + 3.0 * (n as f64 + 1.0).sqrt());
        let noise = level.differing.map_or("none".into(), |n| format!("up to {n}"));
        let finding =
            format!("{} of {elements} elements differ, and {noise} in the noise", got.differing);
        return verdict("count", got.differing as f64 / most, finding, Tolerance::default());
    }

    let limits = Figure::ALL.into_iter().zip(level.shape).map(|(figure, shape)| {
        // The floor allows for flipped roundings, which have no bias. So a bias is held to the
        // errors that there are.
        let spread = match figure {
            Figure::Gain(Part::Whole) | Figure::Shift(Part::Whole) => {
                level.spread.min(level.seen.max(got.whole.spread.score))
            }
            _ => level.spread,
        };
        let shape = if figure == Figure::Spread(Part::Whole) { 1.0 } else { shape };
        let random = figure.usual_and_factor().1 * shape * spread;
        (figure, random.hypot(level.rounding * figure.systematic(got)))
    });
    let limits = Vec::from_iter(limits);
    let peak = limits.iter().find(|(figure, _)| *figure == Figure::Peak).map_or(0.0, |it| it.1);
    let tolerance = Tolerance {
        atol: Some(two_digits(peak * measured.unit)),
        rtol: Some(two_digits(peak)),
        // Without it, the worst elements would be those nearest to zero.
        scale: Some(Scale::Value(measured.unit)),
        ..Tolerance::default()
    };
    if got.stray > 0 {
        let finding =
            format!("{} of {elements} elements differ by a NaN or an infinity", got.stray);
        return verdict("non-finite", f64::INFINITY, finding, tolerance);
    }
    let excesses = limits.into_iter().map(|(figure, limit)| {
        let score = figure.of(got).score;
        // An infinite score is over any limit.
        (figure, if score == 0.0 { 0.0 } else { (score / limit).min(f64::INFINITY) })
    });
    // Of what is all noise, only the size means anything.
    let judged = if level.is_too_noisy && level.is_all_noise { 1 } else { Figure::ALL.len() };
    let worst =
        excesses.take(judged).reduce(|worst, next| if next.1 > worst.1 { next } else { worst });
    let (figure, excess) = worst.unwrap_or((Figure::Peak, f64::INFINITY));
    let finding = match excess {
        _ if measured.is_zero() => "it should be all zeros, to within the noise".into(),
        ..1e4 => {
            format!("{}: {excess:.1} times what the noise allows", figure.describe(got, shape))
        }
        _ => format!("{}: far more than the noise allows", figure.describe(got, shape)),
    };
    Verdict {
        is_too_noisy: level.is_too_noisy && got.differing > 0,
        is_all_noise: level.is_all_noise,
        ..verdict(&figure.name(), excess, finding, tolerance)
    }
}

/// At least this bound, with few enough digits to print.
fn two_digits(bound: f64) -> f64 {
    format!("{:.1e}", bound * 1.05).parse().unwrap_or(bound).min(f64::MAX)
}
