//! Figures of a tensor's error as a whole, where a comparison judges each element alone.
//!
//! A [`Likeness`] is the usual three: relative L2 error, cosine and slope. A [`Deviation`] has more,
//! in a unit that the expected tensor's [`Profile`] gives, so that one run's error can be held to
//! another's. Each takes its tensors a piece at a time.

mod deviation;
mod likeness;
mod profile;

pub use deviation::{Deviation, DeviationSums, Extreme, Lines};
pub use likeness::Likeness;
pub use profile::{MASK, Profile};

use crate::{Dtype, TensorView};

/// Elements that are widened at once, and stay in the first-level cache.
const BLOCK: usize = 1024;

/// The values of some elements.
#[inline(always)]
fn widen(dtype: Dtype, bytes: &[u8]) -> Vec<f64> {
    match dtype {
        // The processor's own conversion is quicker, and a NaN's payload is of no use here.
        Dtype::F32 => bytes.as_chunks().0.iter().map(|&x| f32::from_le_bytes(x).into()).collect(),
        _ => TensorView { dtype, shape: &[], bytes }.to_f64(),
    }
}
