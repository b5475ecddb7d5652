//! The `.safetensors` format, which has a name for every dtype.

use super::source::Source;
use super::{Description, Form, FormatError, Named, SIGNATURE};
use super::{check_data_length, read_header, read_up_to};
use crate::{Dtype, Tensor, TensorView};
use safetensors::Dtype as Stored;
use safetensors::tensor::{Metadata, TensorInfo};
use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::Read;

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

/// Reads a `.safetensors` file, in the order of the names. Complex numbers get a last axis of 2,
/// and the dtypes of microscaling formats are their bytes.
pub fn read_safetensors(bytes: &[u8]) -> Result<Vec<(String, Tensor)>, FormatError> {
    let tensors = describe(bytes, bytes.len() as u64)?.into_iter();
    Ok(tensors.map(|(name, found, offset)| (name, tensor_at(bytes, found, offset))).collect())
}

/// Reads one tensor of a `.safetensors` file, if it has that.
pub fn read_safetensor(bytes: &[u8], name: &str) -> Result<Option<Tensor>, FormatError> {
    let tensor = describe(bytes, bytes.len() as u64)?.into_iter().find(|it| it.0 == name);
    Ok(tensor.map(|(_, found, offset)| tensor_at(bytes, found, offset)))
}

fn tensor_at(bytes: &[u8], description: Description, offset: u64) -> Tensor {
    let data = &bytes[offset as usize..][..description.byte_len()];
    description.with_data(data)
}

/// A file starts with its header's length, which can look like any other format's signature.
pub(super) fn begins_as_one(start: &[u8]) -> bool {
    matches!(start, [_, _, _, _, 0, 0, 0, 0, b'{' | b' ', ..])
}

/// The tensors in a file of `len` bytes.
pub(super) fn named(file: &Source, len: u64) -> Result<Named, FormatError> {
    let mut tensors = describe(file.open()?, len)?;
    // The format's own library sorts by dtype and then by name, which loses the caller's order.
    let mut ends = HashMap::new();
    let in_order = tensors.iter().filter(|tensor| tensor.1.byte_len() > 0).any(|(_, found, at)| {
        ends.insert(found.dtype_name(), *at).is_some_and(|earlier| earlier > *at)
    });
    if in_order {
        tensors.sort_by_key(|(_, found, offset)| (*offset, found.byte_len()));
    }
    let tensors = tensors.into_iter().map(|(name, description, offset)| {
        let source = Source { offset, ..file.clone() };
        (name, Ok(super::Stored { description, source, header_len: 0, strides: None }))
    });
    Ok(Named { tensors: tensors.collect(), in_order, others: Vec::new() })
}

/// Each tensor's name, description and offset, in a file of `len` bytes, in the order of the names.
fn describe(mut file: impl Read, len: u64) -> Result<Vec<(String, Description, u64)>, FormatError> {
    // The crate's reader is not used for the framing: it doesn't say what is missing, and it
    // adds up the header's lengths unchecked.
    let start = read_up_to(&mut file, SIGNATURE)?;
    let Some((prefix, rest @ [b'{' | b' ', ..])) = start.split_first_chunk() else {
        return Err(FormatError::wrong_format(".safetensors", &start));
    };
    let (length, left) = (u64::from_le_bytes(*prefix), len.saturating_sub(prefix.len() as u64));
    let header = read_header(&mut rest.chain(file), length, left)?;
    // Parsing also checks that the tensors' ranges fit their shapes, and leave no gaps.
    let header: Metadata = serde_json::from_slice(&header)
        .map_err(|error| FormatError(format!("the header is damaged: {error}")))?;
    check_data_length(header.data_len(), left - length)?;

    let by_name: BTreeMap<_, _> = header.tensors().into_iter().collect();
    let tensors = by_name.into_iter().map(|(name, info)| {
        (name, description(info), prefix.len() as u64 + length + info.data_offsets.0 as u64)
    });
    Ok(tensors.collect())
}

fn description(info: &TensorInfo) -> Description {
    let mut shape = info.shape.clone();
    if info.dtype == Stored::C64 {
        return Description::new(Dtype::F32, shape, Form::Complex);
    }
    if let Some(dtype) = Dtype::ALL.into_iter().find(|&dtype| stored(dtype) == info.dtype) {
        return Description::new(dtype, shape, Form::Plain);
    }
    // The last axis counts bytes, as in PyTorch's packed dtypes, if a row has whole ones.
    match shape.last_mut().map(|axis| (axis.checked_mul(info.dtype.bitsize()), axis)) {
        Some((Some(bits), axis)) if bits.is_multiple_of(8) => *axis = bits / 8,
        _ => shape = vec![info.data_offsets.1 - info.data_offsets.0],
    }
    Description::new(Dtype::U8, shape, Form::Opaque(info.dtype.to_string()))
}

/// Writes a `.safetensors` file. The same tensors always give the same bytes.
pub fn write_safetensors(tensors: &[(&str, TensorView)]) -> Result<Vec<u8>, FormatError> {
    Ok(safetensors_pieces(tensors)?.concat())
}

/// The same file, as its header and then each tensor's own bytes, so that none is copied.
pub fn safetensors_pieces<'a>(
    tensors: &[(&str, TensorView<'a>)],
) -> Result<Vec<Cow<'a, [u8]>>, FormatError> {
    let mut names = HashSet::new();
    for &(name, tensor) in tensors {
        let refuse = |why: String| FormatError(format!("can't store the tensor `{name}`: {why}"));
        if name == RESERVED {
            return Err(refuse("the format reserves that name".to_owned()));
        }
        tensor.check().map_err(|error| refuse(error.to_string()))?;
        if !names.insert(name) {
            return Err(refuse("there are two of that name".to_owned()));
        }
    }
    // The widest first, so that each is aligned.
    let mut tensors = tensors.to_vec();
    tensors.sort_by_key(|&(name, tensor)| (Reverse(stored(tensor.dtype)), name));
    let mut end = 0;
    let entries = tensors.iter().map(|&(name, TensorView { dtype, shape, bytes })| {
        let data_offsets = (end, end + bytes.len());
        end = data_offsets.1;
        (name.to_owned(), TensorInfo { dtype: stored(dtype), shape: shape.to_vec(), data_offsets })
    });
    let metadata =
        Metadata::new(None, entries.collect()).map_err(|it| FormatError(it.to_string()))?;
    let mut json = serde_json::to_vec(&metadata).map_err(|it| FormatError(it.to_string()))?;
    json.resize(json.len().next_multiple_of(8), b' ');
    let header = [&(json.len() as u64).to_le_bytes()[..], &json].concat();
    Ok([header.into()].into_iter().chain(tensors.iter().map(|(_, it)| it.bytes.into())).collect())
}
