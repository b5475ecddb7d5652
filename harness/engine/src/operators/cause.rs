//! Why a device is further from the truth than rounding explains.

use super::noise::{Distance, Yardstick, in_pieces};
use super::{Cause, Change, Finding, Output, View};
use warpdiff_numerics::Dtype;

pub(super) const DEVICES: [&str; 2] = ["this device", "the recorded device"];
/// An experiment explains an error if it leaves no more than this share of it.
const EXPLAINED: f64 = 0.25;

/// The rounding of the inputs that, in f64, gives what a device gave.
pub(super) fn explain(
    output: &Output<View>,
    yardstick: &Yardstick,
    (got, found): (View, Distance),
    other: View,
) -> Option<Cause> {
    output.experiments.iter().find_map(|&(change, truth)| {
        let cause = match change {
            _ if truth.shape != got.shape || found.stray > 0 => return None,
            Change::Jitter | Change::F32Scalars => return None,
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

/// The finding for a device, by its place in [`DEVICES`], that no experiment explains.
pub(super) fn blame(side: usize, got: View, found: Distance, yardstick: &Yardstick) -> Finding {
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
    let stalls = found.gain < 0.0 && terms * narrow.roundoff() >= 1.0 && is_scaled;
    if is_scaled && narrow == got.dtype && !stalls {
        return None;
    }
    let is_everywhere = found.excess.peak <= 4.0 * found.excess.spread;
    let is_bounded = stalls || found.relative <= (1.0 + terms.sqrt()) * narrow.roundoff();
    (terms > 1.0 && is_everywhere && is_bounded).then_some(narrow)
}
