//! Row-major, little-endian arrays.

use crate::Dtype;
use serde::{Deserialize, Serialize};

/// An array that owns its bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tensor {
    /// The type of the elements.
    pub dtype: Dtype,
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// The elements, row-major and little-endian.
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}

/// A borrowed [`Tensor`]. The bytes need no alignment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct TensorView<'a> {
    pub dtype: Dtype,
    pub shape: &'a [usize],
    pub bytes: &'a [u8],
}

/// The BLAKE3 hash of some bytes; 64 hex digits in files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Digest([u8; 32]);

impl Digest {
    /// Hashes the bytes.
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }
}

impl std::fmt::Display for Digest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&blake3::Hash::from(self.0).to_hex())
    }
}

impl Tensor {
    /// Borrows the tensor.
    pub fn view(&self) -> TensorView<'_> {
        TensorView { dtype: self.dtype, shape: &self.shape, bytes: &self.bytes }
    }
    /// Rounds each value as [`Dtype::encode`] does.
    pub fn from_f64(_dtype: Dtype, _shape: Vec<usize>, _values: &[f64]) -> Self {
        todo!()
    }
}

impl TensorView<'_> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.bytes.len() / self.dtype.size()
    }
    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }
    /// The bits of the element at a flat index, zero-extended.
    pub fn bits(&self, _index: usize) -> u64 {
        todo!()
    }
    /// The coordinates of a flat index.
    pub fn coordinates(&self, _index: usize) -> Vec<usize> {
        todo!()
    }
    /// Every element, as [`Dtype::decode`] gives it.
    pub fn to_f64(&self) -> Vec<f64> {
        todo!()
    }
    /// The same values, rounded to another dtype.
    pub fn convert(&self, _dtype: Dtype) -> Tensor {
        todo!()
    }
    /// Copies the tensor.
    pub fn to_tensor(&self) -> Tensor {
        Tensor { dtype: self.dtype, shape: self.shape.to_vec(), bytes: self.bytes.to_vec() }
    }
}
