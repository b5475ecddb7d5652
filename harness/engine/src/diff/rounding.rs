//! What rounding alone may do to a run. The figures are shares of the values.

use warpdiff_numerics::Dtype;

/// Tensors with fewer elements than this say little of their own noise.
pub const FEW: u64 = 16;
/// Roundings that a sum in f32 or f64 may lose. Narrower values are added in f32, and rounded once.
const SUM: f64 = 64.0;
/// By how much the noise of two harmless runs may differ until it reaches that of 16-bit rounding.
const UNSETTLED: f64 = 5.0;

/// The error that values of this precision have in any run.
pub fn of(precision: Dtype) -> f64 {
    match precision.size() {
        _ if !precision.is_float() => 0.0,
        ..4 => precision.roundoff(),
        _ => SUM * precision.roundoff(),
    }
}

/// That of a run whose tensors have these. One flipped rounding reaches all that is computed from
/// it, in any dtype. FP8 counts as bf16, or one such tensor would excuse any fault in the others.
pub fn of_run(tensors: impl Iterator<Item = f64>) -> f64 {
    tensors.fold(0.0, f64::max).min(of(Dtype::Bf16))
}

/// The factor by which another harmless run may exceed this noise. Rounding to 16 bits levels all
/// runs. Below that, a few ill-conditioned values set the noise, as in Adam's first step.
pub fn margin(noise: f64) -> f64 {
    (of(Dtype::F16) / noise).clamp(1.0, UNSETTLED)
}
