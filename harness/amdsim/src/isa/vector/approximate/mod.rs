//! The instructions for which the manuals give an error bound and no bits, and argument reduction.
//!
//! The f16 and f32 forms are good to about 1 ULP, and are modelled by the correctly rounded result.
//! The f64 forms are only estimates for the compiler to refine, and are as coarse here as the manuals
//! allow. The functions are the `libm` crate's, so that every host gives the same.
//!
//! Under a nudge, each gives a result at one end of what its error allows instead.

use super::alu::{Alu, LaneType, WaveInputs, WaveOutputs, each};
use super::float::Float;
use crate::isa::Decoder;
use half::f16;
use std::f64::consts::TAU;
use warpdiff_hal::Direction;
use warpdiff_numerics::binade;
use warpdiff_numerics::matrix::amd::coin;
use warpdiff_simt::Approximation;

/// Whether this is a function whose bits may differ from the hardware's.
pub fn is_approximate(name: &str) -> bool {
    let stem = name.split('_').next().unwrap_or_default();
    matches!(stem, "rcp" | "rsq" | "sqrt" | "exp" | "log" | "sin" | "cos")
}

/// The operation `name`, which the approximations list as `mnemonic`.
pub fn find(name: &str, mnemonic: &str, decoder: &Decoder) -> Option<Alu> {
    if !is_approximate(name) {
        return (name == "trig_preop_f64").then(|| each(two_over_pi).exact());
    }
    let entry = decoder.approximation(mnemonic);
    let alu = match name.rsplit_once('_')? {
        ("rcp", "f64") => estimated(entry, |a| (a.recip(), reciprocal_error(a))),
        ("rsq", "f64") => estimated(entry, |a| (a.sqrt().recip(), root_error(a))),
        ("sqrt", "f64") => estimated(entry, |a| (a.sqrt(), root_error(a))),
        (name, "f32") => operation::<f32>(name, entry)?,
        (name, "f16") => operation::<f16>(name, entry)?,
        _ => return None,
    };
    Some(alu.exact())
}

fn operation<F: Float>(name: &str, entry: Approximation) -> Option<Alu> {
    Some(match name {
        "rcp" | "rcp_iflag" => rounded::<F, false>(entry, f64::recip),
        "rsq" => rounded::<F, false>(entry, |a| a.sqrt().recip()),
        "sqrt" => rounded::<F, false>(entry, f64::sqrt),
        "exp" | "exp_legacy" => rounded::<F, false>(entry, libm::exp2),
        "log" | "log_legacy" => rounded::<F, false>(entry, libm::log2),
        "sin" => rounded::<F, true>(entry, sine_of_turns),
        "cos" => rounded::<F, true>(entry, |a| sine_of_turns(0.25 - (a % 1.0).abs())),
        _ => return None,
    })
}

/// A function of an f16 or an f32. But for the sines, the f32 forms flush subnormals, in and out,
/// whatever the mode.
fn rounded<F: Float, const SINE: bool>(
    entry: Approximation,
    function: impl Fn(f64) -> f64 + Copy + Send + Sync + 'static,
) -> Alu {
    let flush = |value: F| if F::MANTISSA == 23 && !SINE { value.flushed() } else { value };
    // The manuals' bounds, in ULP. They give none for sines, whose recorded results are up to 7 ULP
    // from the correctly rounded ones.
    let error = match (F::MANTISSA, SINE) {
        (23, true) => 7.5,
        (23, false) => 1.0,
        _ => 0.51,
    };
    let alu = each(move |a: F| flush(F::nearest(function(flush(a).into()))));
    with_nudge(alu, entry, move |bits, outward| {
        let moved = moved::<F>(function(flush(F::with_bits(bits)).into()), error, outward);
        flush(F::nearest(if SINE { moved.clamp(-1.0, 1.0) } else { moved })).to_word()
    })
}

/// A number that rounds to the last `F` within `error` ULP of `exact`, away from zero or toward it.
fn moved<F: Float>(exact: f64, error: f64, outward: bool) -> f64 {
    let nearest: f64 = F::nearest(exact).into();
    let binade = binade(exact);
    let ulp = binade.max(libm::ldexp(1.0, 1 - F::BIAS)) / f64::from(1 << F::MANTISSA);
    // The compiler's division is correctly rounded from either neighbour of each reciprocal but one,
    // that of a significand of all ones. That is almost a tie, and a Radeon rounds it correctly.
    let is_near_tie = ((exact - nearest).abs() / ulp - 0.5).abs() < 0.5 * f64::from(f32::EPSILON);
    if nearest == exact || !nearest.is_finite() || is_near_tie && error == 1.0 {
        return exact;
    }
    let step = (error - 0.5) * if outward { ulp } else { -ulp };
    (exact.abs() + step).max(binade).copysign(exact)
}

/// An estimate of an f64. `function` gives the arguments of [`estimate`].
fn estimated(
    entry: Approximation,
    function: impl Fn(f64) -> (f64, f64) + Copy + Send + Sync + 'static,
) -> Alu {
    let alu = each(move |a: f64| estimate(function(a), false));
    with_nudge(alu, entry, move |bits, outward| {
        estimate(function(f64::from_bits(bits)), outward).to_bits()
    })
}

/// Under a nudge, `moved` takes the place of the operation: from an input's bits, and whether to err
/// away from zero, to the result's.
fn with_nudge(
    alu: Alu,
    entry: Approximation,
    moved: impl Fn(u64, bool) -> u64 + Send + Sync + 'static,
) -> Alu {
    let (plain, used) = (alu.wave_loop, alu.sources[0]);
    let used =
        if used == LaneType::F64 { !0 } else { 0xffff_ffff >> (16 * u32::from(used.is_narrow())) };
    let wave_loop = move |inputs: &WaveInputs, outputs: &mut WaveOutputs, lanes: usize| {
        let Some(direction) = entry.nudge() else { return plain(inputs, outputs, lanes) };
        let ([low, high], [to_low, to_high, _]) = (inputs[0], outputs);
        for lane in 0..lanes {
            // As on hardware, the same input always gives the same result.
            let bits = (u64::from(high[lane]) << 32 | u64::from(low[lane])) & used;
            let is_mixed = direction == Direction::Mixed;
            let result = moved(bits, direction == Direction::Out || is_mixed && coin(bits, 0));
            (to_low[lane], to_high[lane]) = (result as u32, (result >> 32) as u32);
        }
    };
    Alu { wave_loop: Box::new(wave_loop), ..alu }
}

/// Cuts a result to 23 bits of fraction, toward zero unless `outward`, as the manuals promise only 2^29 ULP.
///
/// `error` is how far the rounded quotient or root is from the exact one, in ULP. If that is almost a
/// half, the compiler's refinement rounds correctly from some estimates and not from others. The
/// hardware's estimate is not documented, so those inputs, about one in 2^35, keep all their bits.
#[inline(always)]
fn estimate((result, error): (f64, f64), outward: bool) -> f64 {
    const UNKNOWN_BITS: u64 = (1 << 29) - 1;
    const NEARLY_HALF: f64 = 0.5 - 1.0 / (1u64 << 36) as f64;
    if result.is_nan() || error.abs() > NEARLY_HALF {
        return result;
    }
    f64::from_bits((result.to_bits() + if outward { UNKNOWN_BITS } else { 0 }) & !UNKNOWN_BITS)
}

/// The rounding error of `1 / value`, in ULP.
#[inline(always)]
fn reciprocal_error(value: f64) -> f64 {
    let (fraction, _) = libm::frexp(value);
    let rounded = fraction.recip();
    fraction.mul_add(rounded, -1.0) * rounded / f64::EPSILON
}

/// The rounding error of the square root of `value`, in ULP.
#[inline(always)]
fn root_error(value: f64) -> f64 {
    let (fraction, exponent) = libm::frexp(value);
    // An even power of two does not change the root's digits. This leaves it between 1 and 2.
    let scaled = fraction * if exponent % 2 == 0 { 4.0 } else { 2.0 };
    let rounded = scaled.sqrt();
    rounded.mul_add(rounded, -scaled) / (2.0 * rounded) / f64::EPSILON
}

/// The sine of an angle in whole turns. The angle is reduced exactly, so half a turn gives 0.
fn sine_of_turns(turns: f64) -> f64 {
    if turns == 0.0 {
        return turns;
    }
    let within = turns - turns.round();
    libm::sin(TAU * if within.abs() > 0.25 { 0.5f64.copysign(within) - within } else { within })
}

/// The 1,201 bits of 2/π that the hardware holds.
#[rustfmt::skip]
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
    0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484,
    0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f,
    0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d, 0x7527bac7ebe5f17b,
    0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b0000,
];

/// 53 bits of 2/π, counted from the first that matters to `value`'s angle.
fn two_over_pi(value: f64, segment: u32) -> f64 {
    let shift = (segment as i32 & 31) * 53 + (value.exponent() - 1077).max(0);
    let word = |at: i32| u128::from(TWO_OVER_PI.get(at as usize).copied().unwrap_or(0));
    let bits = (word(shift / 64) << 64 | word(shift / 64 + 1)) << (shift % 64) >> 75;
    (bits as f64).scaled(-53 - shift + if value.exponent() >= 1968 { 128 } else { 0 })
}

#[cfg(test)]
mod tests;
