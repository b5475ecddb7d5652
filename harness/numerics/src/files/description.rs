//! What a header says of one tensor.

use super::transpose::to_row_major;
use crate::tensor::byte_len;
use crate::{Dtype, Tensor};

/// How a file's own dtype relates to the [`Dtype`] that it is read as.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Form {
    /// They are the same.
    Plain,
    /// A last axis of 2 is added, for the real and the imaginary part.
    Complex,
    /// The file has no name for the dtype.
    Raw,
    /// The bytes of a dtype with this name, whose values warpdiff doesn't know.
    Opaque(String),
}

/// A tensor, less its bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Description {
    /// What the elements are read as.
    pub dtype: Dtype,
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// What the file calls the elements.
    pub form: Form,
    pub(super) big_endian: bool,
    pub(super) fortran_order: bool,
    /// Whether the even elements are stored with the opposite sign, and whether the odd ones are.
    pub(super) negated: [bool; 2],
}

impl Description {
    pub(super) fn new(dtype: Dtype, mut shape: Vec<usize>, form: Form) -> Self {
        shape.extend((form == Form::Complex).then_some(2));
        Self { dtype, shape, form, big_endian: false, fortran_order: false, negated: [false; 2] }
    }

    /// The dtype as its owner knows it: `f32`, `complex64`.
    pub fn dtype_name(&self) -> String {
        match &self.form {
            Form::Complex => format!("complex{}", 16 * self.dtype.size()),
            Form::Opaque(name) => name.clone(),
            Form::Plain | Form::Raw => self.dtype.to_string(),
        }
    }

    /// Takes raw bytes or unsigned integers as the bits of bf16 or FP8, which NumPy can't name.
    /// Does nothing if the file or `dtype` is anything else, or their sizes differ.
    pub fn take_as(&mut self, dtype: Dtype) {
        let unsigned = self.form == Form::Plain && matches!(self.dtype, Dtype::U8 | Dtype::U16);
        let nameless = dtype == Dtype::Bf16 || dtype.is_fp8();
        if (unsigned || self.form == Form::Raw) && nameless && dtype.size() == self.dtype.size() {
            (self.dtype, self.form) = (dtype, Form::Plain);
        }
    }

    /// The bytes that it takes. A header is refused if that overflows.
    pub fn byte_len(&self) -> usize {
        byte_len(self.dtype, &self.shape).unwrap_or(usize::MAX)
    }

    /// The axes and the size of the units that are stored first axis fastest, if that matters.
    pub(super) fn to_transpose(&self) -> Option<(Vec<usize>, usize)> {
        let parts = 1 + usize::from(self.form == Form::Complex);
        let axes = &self.shape[..self.shape.len() + 1 - parts];
        let axes: Vec<_> = axes.iter().copied().filter(|&axis| axis != 1).collect();
        (self.fortran_order && axes.len() > 1 && !axes.contains(&0))
            .then(|| (axes, parts * self.dtype.size()))
    }

    pub(super) fn make_little_endian(&self, bytes: &mut [u8]) {
        if self.big_endian {
            bytes.chunks_exact_mut(self.dtype.size()).for_each(<[u8]>::reverse);
        }
    }

    /// Gives little-endian elements their own signs. The first has the index `first`.
    pub(super) fn restore_signs(&self, bytes: &mut [u8], first: usize) {
        if self.negated == [false; 2] {
            return;
        }
        let size = self.dtype.size();
        let elements = bytes.chunks_exact_mut(size).zip(first..);
        for (element, _) in elements.filter(|(_, index)| self.negated[index % 2]) {
            if self.dtype.is_float() {
                element[size - 1] ^= 0x80;
            } else {
                let mut wide = [0; 8];
                wide[..size].copy_from_slice(element);
                let negative = u64::from_le_bytes(wide).wrapping_neg();
                element.copy_from_slice(&negative.to_le_bytes()[..size]);
            }
        }
    }

    /// The tensor that has these bytes in its file.
    pub(super) fn with_data(self, data: &[u8]) -> Tensor {
        let mut bytes = match self.to_transpose() {
            Some((axes, size)) => to_row_major(data, &axes, size),
            None => data.to_vec(),
        };
        self.make_little_endian(&mut bytes);
        Tensor { dtype: self.dtype, shape: self.shape, bytes: bytes.into() }
    }
}
