//! The `.safetensors` format, which has a name for every dtype.

use super::{FormatError, check_data_length};
use crate::{Dtype, Tensor, TensorView};
use safetensors::Dtype as Stored;
use safetensors::tensor::{self, Metadata};
use std::collections::BTreeMap;

/// The key of the header that is not a tensor.
const RESERVED: &str = "__metadata__";

fn stored(dtype: Dtype) -> Stored {
    match dtype {
        Dtype::F64 => Stored::F64,
        Dtype::F32 => Stored::F32,
        Dtype::F16 => Stored::F16,
        Dtype::Bf16 => Stored::BF16,
        Dtype::F8E4M3 => Stored::F8_E4M3,
        Dtype::F8E5M2 => Stored::F8_E5M2,
        Dtype::F8E4M3Fnuz => Stored::F8_E4M3FNUZ,
        Dtype::F8E5M2Fnuz => Stored::F8_E5M2FNUZ,
        Dtype::I8 => Stored::I8,
        Dtype::I16 => Stored::I16,
        Dtype::I32 => Stored::I32,
        Dtype::I64 => Stored::I64,
        Dtype::U8 => Stored::U8,
        Dtype::U16 => Stored::U16,
        Dtype::U32 => Stored::U32,
        Dtype::U64 => Stored::U64,
        Dtype::Bool => Stored::BOOL,
    }
}

/// Reads a `.safetensors` file, in the order of the names.
pub fn read_safetensors(bytes: &[u8]) -> Result<Vec<(String, Tensor)>, FormatError> {
    // The crate's reader is not used for the framing: it doesn't say what is missing, and it
    // adds up the header's lengths unchecked.
    let Some((length, rest @ [b'{' | b' ', ..])) = bytes.split_first_chunk() else {
        return Err(FormatError::wrong_format(".safetensors", bytes));
    };
    let (header, data) = usize::try_from(u64::from_le_bytes(*length))
        .ok()
        .and_then(|length| rest.split_at_checked(length))
        .ok_or_else(FormatError::truncated_header)?;
    // Parsing also checks that the tensors' ranges fit their shapes, and leave no gaps.
    let header: Metadata = serde_json::from_slice(header)
        .map_err(|error| FormatError(format!("the header is damaged: {error}")))?;
    check_data_length(header.data_len(), data.len())?;

    let by_name: BTreeMap<_, _> = header.tensors().into_iter().collect();
    let tensors = by_name.into_iter().map(|(name, info)| {
        let dtype = Dtype::ALL.into_iter().find(|&dtype| stored(dtype) == info.dtype);
        let dtype = dtype.ok_or_else(|| {
            FormatError(format!("the tensor `{name}` has the unsupported dtype {}", info.dtype))
        })?;
        let bytes = data[info.data_offsets.0..info.data_offsets.1].to_vec();
        Ok((name, Tensor { dtype, shape: info.shape.clone(), bytes }))
    });
    tensors.collect()
}

/// Writes a `.safetensors` file. The same tensors always give the same bytes.
pub fn write_safetensors(tensors: &[(&str, TensorView)]) -> Result<Vec<u8>, FormatError> {
    let mut by_name = BTreeMap::new();
    for &(name, tensor) in tensors {
        let refuse = |why: String| FormatError(format!("can't store the tensor `{name}`: {why}"));
        if name == RESERVED {
            return Err(refuse("the format reserves that name".to_owned()));
        }
        tensor.check().map_err(|error| refuse(error.to_string()))?;
        if by_name.insert(name, Storable(tensor)).is_some() {
            return Err(refuse("there are two of that name".to_owned()));
        }
    }
    tensor::serialize(by_name, None).map_err(|error| FormatError(error.to_string()))
}

struct Storable<'a>(TensorView<'a>);

impl tensor::View for Storable<'_> {
    fn dtype(&self) -> Stored {
        stored(self.0.dtype)
    }
    fn shape(&self) -> &[usize] {
        self.0.shape
    }
    fn data(&self) -> std::borrow::Cow<'_, [u8]> {
        self.0.bytes.into()
    }
    fn data_len(&self) -> usize {
        self.0.bytes.len()
    }
}
