//! Dtypes, tensors, their comparison and their files. Knows nothing of GPUs.
//!
//! Internal to warpdiff: this API may change in any release.

mod compare;
mod dtype;
pub mod files;
mod tensor;
mod tolerance;

pub use compare::{Comparison, Element, Histogram, Incomparable, compare, compare_to_truth};
pub use dtype::Dtype;
pub use tensor::{Digest, Tensor, TensorView};
pub use tolerance::{Outliers, Scale, Tolerance};
