//! Values of the narrow floats from outside the crate, and short ways to make tensors.

use warpdiff_numerics::{Comparison, Dtype, Scale, Tensor, Tolerance, compare};

pub const FP8: [Dtype; 4] = [Dtype::F8E4M3, Dtype::F8E5M2, Dtype::F8E4M3Fnuz, Dtype::F8E5M2Fnuz];
pub const HALVES: [Dtype; 2] = [Dtype::F16, Dtype::Bf16];

/// The value of a float's bits, from `half`, `float8`, or the fnuz types' definition.
pub fn value_of(dtype: Dtype, bits: u64) -> f64 {
    let fnuz = |mantissa: i32, bias: i32| {
        let (exponent, digits) = ((bits as i32 & 0x7f) >> mantissa, bits as i32 % (1 << mantissa));
        let whole = if exponent == 0 { digits } else { digits + (1 << mantissa) };
        let magnitude = f64::from(whole) * 2f64.powi(exponent.max(1) - bias - mantissa);
        match bits {
            0x80 => f64::NAN,
            0x81.. => -magnitude,
            _ => magnitude,
        }
    };
    match dtype {
        Dtype::F64 => f64::from_bits(bits),
        Dtype::F32 => f32::from_bits(bits as u32).into(),
        Dtype::F16 => half::f16::from_bits(bits as u16).to_f64(),
        Dtype::Bf16 => half::bf16::from_bits(bits as u16).to_f64(),
        Dtype::F8E4M3 => float8::F8E4M3::from_bits(bits as u8).to_f64(),
        // E5M2 is the top half of an f16.
        Dtype::F8E5M2 => value_of(Dtype::F16, bits << 8),
        Dtype::F8E4M3Fnuz => fnuz(3, 8),
        Dtype::F8E5M2Fnuz => fnuz(2, 16),
        _ => panic!("{dtype} is not a float"),
    }
}

pub fn all_bits(dtype: Dtype) -> std::ops::Range<u64> {
    0..1 << (8 * dtype.size())
}

/// The finite values of an 8- or 16-bit float with their bits, in order, with +0 as the one zero.
pub fn sorted_values(dtype: Dtype) -> Vec<(f64, u64)> {
    let values = all_bits(dtype).map(|bits| (value_of(dtype, bits), bits));
    let mut values: Vec<_> =
        values.filter(|&(value, bits)| value.is_finite() && (value != 0.0 || bits == 0)).collect();
    values.sort_by(|a, b| a.0.total_cmp(&b.0));
    values
}

pub fn of_bits(dtype: Dtype, bits: &[u64]) -> Tensor {
    let bytes = bits.iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(dtype.size()));
    Tensor { dtype, shape: vec![bits.len()], bytes: bytes.collect() }
}

pub fn of_values(dtype: Dtype, values: &[f64]) -> Tensor {
    Tensor::from_f64(dtype, vec![values.len()], values)
}

pub fn compare_bits(dtype: Dtype, want: &[u64], got: &[u64], tolerance: &Tolerance) -> Comparison {
    compare(of_bits(dtype, want).view(), of_bits(dtype, got).view(), tolerance).unwrap()
}

pub fn compare_values(
    dtype: Dtype,
    want: &[f64],
    got: &[f64],
    tolerance: &Tolerance,
) -> Comparison {
    compare(of_values(dtype, want).view(), of_values(dtype, got).view(), tolerance).unwrap()
}

pub fn ulp(bound: f64) -> Tolerance {
    Tolerance { ulp: Some(bound), ..Tolerance::default() }
}

pub fn scaled(bound: f64, scale: Scale) -> Tolerance {
    Tolerance { scale: Some(scale), ..ulp(bound) }
}
