//! How large a tensor's values are, and how many digits they have.

use super::{BLOCK, widen};
use crate::Dtype;

/// Attention's masks are at least this large. They say nothing of a tensor's size.
pub const MASK: f64 = 9000.0;

/// What is known of one tensor's ordinary values: those that are finite and not zero.
#[derive(Clone, Copy, Debug, Default)]
pub struct Profile {
    /// The sum of the magnitudes and their count: of what can't be a mask, and of what may be.
    magnitudes: [(f64, u64); 2],
    /// Every bit that is set in some value, as an f64.
    bits: u64,
    has_fraction: bool,
    /// How many elements are NaN.
    pub nans: u64,
}

impl Profile {
    /// Adds the next piece.
    pub fn add(&mut self, dtype: Dtype, bytes: &[u8]) {
        for block in bytes.chunks(BLOCK * dtype.size()) {
            for value in widen(dtype, block) {
                self.nans += u64::from(value.is_nan());
                if value.is_finite() && value != 0.0 {
                    let (sum, count) = &mut self.magnitudes[usize::from(value <= -MASK)];
                    (*sum, *count) = (*sum + value.abs(), *count + 1);
                    self.bits |= value.to_bits();
                    self.has_fraction = self.has_fraction || value.fract() != 0.0;
                }
            }
        }
    }

    /// The mean magnitude, without masks unless there is nothing else. `None` if there is no value.
    pub fn typical(&self) -> Option<f64> {
        let (sum, count) = self.magnitudes.into_iter().find(|&(_, count)| count > 0)?;
        Some((sum / count as f64).min(f64::MAX))
    }

    /// The dtype that the values of these tensors were last rounded to. NumPy has no bf16, so dumps
    /// often hold narrow values in a wider `stored` dtype, with its last bits all zero.
    pub fn precision<'a>(stored: Dtype, tensors: impl IntoIterator<Item = &'a Self>) -> Dtype {
        let (bits, has_fraction) = tensors.into_iter().fold((0, false), |(bits, any), tensor| {
            (bits | tensor.bits, any || tensor.has_fraction)
        });
        // Whole numbers, and constants such as 0.5, have few digits in any dtype.
        let used = (f64::MANTISSA_DIGITS - 1).saturating_sub(bits.trailing_zeros());
        match used {
            _ if !has_fraction || stored.size() < 4 => stored,
            5..=7 => Dtype::Bf16,
            8..=10 => Dtype::F16,
            21..=23 => Dtype::F32,
            _ => stored,
        }
    }
}
