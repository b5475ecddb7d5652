//! Tensors in `.npy` and `.safetensors` files.

use crate::{Tensor, TensorView};

/// Why a file's bytes are not the tensors that they should be.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct FormatError(pub String);

/// Reads a `.npy` file.
pub fn read_npy(_bytes: &[u8]) -> Result<Tensor, FormatError> {
    todo!()
}
/// Writes a `.npy` file.
pub fn write_npy(_tensor: TensorView) -> Vec<u8> {
    todo!()
}
/// Reads a `.safetensors` file, in the order of the names.
pub fn read_safetensors(_bytes: &[u8]) -> Result<Vec<(String, Tensor)>, FormatError> {
    todo!()
}
/// Writes a `.safetensors` file. The same tensors always give the same bytes.
pub fn write_safetensors(_tensors: &[(&str, TensorView)]) -> Result<Vec<u8>, FormatError> {
    todo!()
}
