//! Dtypes, tensors, their comparison and their files.
//!
//! A [`Tensor`] is a [`Dtype`], a shape and bytes. [`compare()`] holds one to another under a
//! [`Tolerance`], and [`Piecewise`] does the same for tensors too large for memory. [`files`] reads
//! and writes `.npy` and `.safetensors`, and reads `.npz` and `.pt`, within the [`limits`].
//! [`memory`] is where the bytes of large tensors are kept. A [`Sample`] stands in for one that is
//! too large to store. [`matrix`] is the arithmetic of matrix units.
//! [`statistics`] describe an error as a whole.
//!
//! It knows nothing of GPUs, and uses no other crate of warpdiff's. Internal to warpdiff: this API
//! may change in any release.

#![deny(unsafe_code)]

mod compare;
mod digest;
mod dtype;
pub mod files;
mod layout;
pub mod limits;
pub mod matrix;
pub mod memory;
mod sample;
pub mod statistics;
mod tensor;
mod tolerance;

pub use compare::{
    Comparison, Element, HeatMap, Histogram, Incomparable, Pattern, PatternKind, Piecewise, Survey,
    ToleranceFigures, compare, compare_and_survey, compare_to_truth,
};
pub use digest::{BadDigest, Digest};
pub use dtype::Dtype;
pub use layout::{binade, sum_to_odd};
pub use sample::{
    BadSample, NonFinite, Rest, Sample, SampleComparison, SampleView, compare_samples,
};
pub use tensor::{Tensor, TensorView, WrongLength, coordinates};
pub use tolerance::{Outliers, Scale, Tolerance};
