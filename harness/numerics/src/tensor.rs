//! Row-major, little-endian arrays.

use crate::Dtype;
use crate::memory::Storage;
use serde::{Deserialize, Serialize};

/// An array that owns its bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tensor {
    /// The type of the elements.
    pub dtype: Dtype,
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// The elements, row-major and little-endian.
    pub bytes: Storage,
}

/// A borrowed [`Tensor`]. The bytes need no alignment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct TensorView<'a> {
    pub dtype: Dtype,
    pub shape: &'a [usize],
    pub bytes: &'a [u8],
}

/// A tensor's bytes are not as many as its shape and dtype call for.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{bytes} bytes don't fit the shape {shape:?} of {dtype}")]
#[allow(missing_docs)]
pub struct WrongLength {
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    pub bytes: usize,
}

/// Evaluates the body with a constant of this name set to the dtype, so that each dtype gets a
/// loop of its own with no `match` inside.
macro_rules! specialize {
    ($dtype:expr, $name:ident => $body:expr) => {
        specialize!($dtype, $name => $body; F64 F32 F16 Bf16 F8E4M3 F8E5M2 F8E4M3Fnuz F8E5M2Fnuz
            I8 I16 I32 I64 U8 U16 U32 U64 Bool)
    };
    ($dtype:expr, $name:ident => $body:expr; $($variant:ident)*) => {
        match $dtype {
            $(Dtype::$variant => {
                const $name: Dtype = Dtype::$variant;
                $body
            })*
        }
    };
}

/// The bits of one little-endian element, zero-extended.
#[inline(always)]
pub(crate) fn load(element: &[u8]) -> u64 {
    match *element {
        [a] => a.into(),
        [a, b] => u16::from_le_bytes([a, b]).into(),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        _ => unreachable!("every dtype has 1, 2, 4 or 8 bytes"),
    }
}

/// The bytes that a tensor takes, unless that overflows.
pub(crate) fn byte_len(dtype: Dtype, shape: &[usize]) -> Option<usize> {
    if shape.contains(&0) {
        return Some(0);
    }
    shape.iter().try_fold(dtype.size(), |bytes, &axis| bytes.checked_mul(axis))
}

/// The coordinates of a flat index.
pub fn coordinates(shape: &[usize], mut index: usize) -> Vec<usize> {
    let mut coordinates = vec![0; shape.len()];
    for (coordinate, &axis) in coordinates.iter_mut().zip(shape).rev() {
        *coordinate = index % axis.max(1);
        index /= axis.max(1);
    }
    coordinates
}

impl Tensor {
    /// Borrows the tensor.
    pub fn view(&self) -> TensorView<'_> {
        TensorView { dtype: self.dtype, shape: &self.shape, bytes: &self.bytes }
    }
    /// Rounds each value as [`Dtype::encode`] does.
    pub fn from_f64(dtype: Dtype, shape: Vec<usize>, values: &[f64]) -> Self {
        specialize!(dtype, DTYPE => {
            Self::from_bits(DTYPE, shape, values.iter().map(|&value| DTYPE.encode(value)))
        })
    }
    /// Takes each element from the low bits of a number.
    #[inline(always)]
    pub fn from_bits(
        dtype: Dtype,
        shape: Vec<usize>,
        bits: impl ExactSizeIterator<Item = u64>,
    ) -> Self {
        let size = dtype.size();
        let mut bytes = vec![0; bits.len() * size];
        for (element, bits) in bytes.chunks_exact_mut(size).zip(bits) {
            element.copy_from_slice(&bits.to_le_bytes()[..size]);
        }
        Self { dtype, shape, bytes: bytes.into() }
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
    ///
    /// # Panics
    /// If the index is past the end.
    #[inline]
    pub fn bits(&self, index: usize) -> u64 {
        let size = self.dtype.size();
        load(&self.bytes[index * size..][..size])
    }
    /// The coordinates of a flat index.
    pub fn coordinates(&self, index: usize) -> Vec<usize> {
        coordinates(self.shape, index)
    }
    /// Every element, as [`Dtype::decode`] gives it.
    pub fn to_f64(&self) -> Vec<f64> {
        specialize!(self.dtype, DTYPE => {
            let (elements, _) = self.bytes.as_chunks::<{ DTYPE.size() }>();
            elements.iter().map(|element| DTYPE.decode(load(element))).collect()
        })
    }
    /// The same values, rounded to another dtype.
    pub fn convert(&self, dtype: Dtype) -> Tensor {
        if dtype == self.dtype {
            self.to_tensor()
        } else if self.dtype.is_float() {
            Tensor::from_f64(dtype, self.shape.to_vec(), &self.to_f64())
        } else {
            let values = (0..self.len()).map(|index| self.dtype.decode_int(self.bits(index)));
            Tensor::from_bits(dtype, self.shape.to_vec(), values.map(|v| dtype.encode_int(v)))
        }
    }
    /// Checks that the bytes are as many as the shape calls for.
    pub fn check(&self) -> Result<(), WrongLength> {
        let Self { dtype, shape, bytes } = *self;
        if byte_len(dtype, shape) == Some(bytes.len()) {
            return Ok(());
        }
        Err(WrongLength { dtype, shape: shape.to_vec(), bytes: bytes.len() })
    }
    /// Copies the tensor.
    pub fn to_tensor(&self) -> Tensor {
        Tensor { dtype: self.dtype, shape: self.shape.to_vec(), bytes: self.bytes.into() }
    }
}
