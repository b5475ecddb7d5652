//! From what the harmless changes did to a buffer, to its tolerance.

use super::effect::{Effect, Moves};
use warpdiff_hal::Buffer;
use warpdiff_numerics::{Dtype, Scale};
use warpdiff_results::Proposal;

/// Room for fresh cases that err more than those tried, and for two backends that err in opposite
/// directions.
const HEADROOM: f64 = 2.0;
/// The same where terms cancel or a few cases are far worse than the rest, and errors vary more.
const MORE_HEADROOM: f64 = 4.0;
/// A plain bound up to this is better than any `scale`, which loosens the small elements.
const PLAIN_ENOUGH: f64 = 16.0;
/// Up to this share of flips in a quantised output are `outliers`.
const FEW: f64 = 0.02;
/// The least share of `outliers`. It is not rounded up, so a smaller one would let a buffer of a few
/// hundred elements have none.
const LEAST_SHARE: f64 = 0.01;
/// Fewer elements than this may all cancel at once, and their largest is then no scale.
const ENOUGH_ELEMENTS: usize = 4;
/// The roundings in f32 that lie behind a 16-bit output are taken to be within this many ULP.
const WIDE_ULP: f64 = 64.0;

fn bound(effect: &Effect, headroom: f64) -> f64 {
    (effect.ulp * headroom).log2().ceil().exp2().max(1.0)
}

/// The outputs' usual magnitude. A 16-bit output whose terms were added in f32 can do with far less.
fn magnitude(dtype: Dtype, moves: &Moves) -> Option<(f64, Effect)> {
    let at = |size| (size, moves.effect(Some(Scale::Value(size))));
    let usual = at(Some(moves.usual_size()).filter(|&size| size > 0.0)?);
    let less = at(usual.0 * (WIDE_ULP * Dtype::F32.ulp_at(1.0) / dtype.ulp_at(1.0)).min(1.0));
    Some(if less.1.ulp <= 2.0 * usual.1.ulp.max(1.0) { less } else { usual })
}

/// The `scale` that a buffer needs, if any, as the spec writes it and with the effect in its unit.
fn scaled(buffer: &Buffer, moves: &Moves, plain: Effect) -> Option<(String, Effect)> {
    let is_narrow = buffer.dtype.size() < 4;
    let cancels = plain.has_long_tail || is_narrow && moves.favours_small_elements();
    if !buffer.dtype.is_float() || plain.ulp <= PLAIN_ENOUGH && !cancels {
        return None;
    }
    let (size, fixed) = magnitude(buffer.dtype, moves)?;
    let relative = [(buffer.shape.len() > 1, Scale::Row, "row"), (true, Scale::Buffer, "buffer")];
    let relative = relative.into_iter().filter(|&(applies, scale, _)| {
        applies && !is_narrow && moves.fewest_elements(scale) >= ENOUGH_ELEMENTS
    });
    let mut effects = Vec::from_iter(
        relative.map(|(_, scale, name)| (format!("\"{name}\""), moves.effect(Some(scale)))),
    );
    effects.retain(|(_, effect)| {
        fixed.has_long_tail && effect.ulp <= fixed.ulp || !effect.has_long_tail
    });
    effects.push((format!("{size:?}"), fixed));
    let best = effects.iter().map(|(_, effect)| effect.ulp).fold(f64::INFINITY, f64::min);
    let good = |effect: &Effect| effect.ulp <= PLAIN_ENOUGH.max(4.0 * best);
    // A long tail that no scale shortens comes from the cases' sizes, and not from cancellation.
    let helps = |effect: &Effect| is_narrow || effect.ulp * HEADROOM <= plain.ulp;
    effects
        .into_iter()
        .find(|(_, effect)| good(effect) && (!good(&plain) || cancels && helps(effect)))
}

pub fn propose(buffer: &Buffer, moves: &Moves) -> Proposal {
    let plain = moves.effect(None);
    let moved = |effect: &Effect| format!("{} moves it by up to {:.1} ULP", effect.by, effect.ulp);
    let quantised = !buffer.dtype.is_float() || buffer.dtype.is_fp8();
    let (mut tolerance, mut reason) = if plain.ulp == 0.0 {
        ("ulp = 0".to_owned(), "no harmless change moves it".to_owned())
    } else if quantised && plain.share <= FEW {
        let fraction = ((plain.share * HEADROOM * 1000.0).ceil() / 1000.0).max(LEAST_SHARE);
        (
            format!("ulp = 0, outliers = {{ fraction = {fraction}, ulp = {} }}", plain.ulp),
            format!("{}, in {:.2}% of a case at most", moved(&plain), plain.share * 100.0),
        )
    } else if let Some((scale, effect)) = scaled(buffer, moves, plain) {
        (
            format!("ulp = {}, scale = {scale}", bound(&effect, MORE_HEADROOM)),
            format!(
                "it needs `scale`: where terms cancel, {}. At that scale {}",
                moved(&plain),
                moved(&effect)
            ),
        )
    } else {
        let headroom = if plain.has_long_tail { MORE_HEADROOM } else { HEADROOM };
        (format!("ulp = {}", bound(&plain, headroom)), moved(&plain))
    };
    if buffer.tolerance.may_flush {
        tolerance += ", subnormals = \"may-flush\"";
    }
    if plain.non_finite {
        reason += ". A NaN or an infinity comes and goes too, which no tolerance covers: narrow \
                   the inputs";
    }
    Proposal {
        buffer: buffer.name.clone(),
        tolerance: format!("{{ {tolerance} }}"),
        current: buffer.tolerance.describe(buffer.dtype),
        reason,
    }
}
