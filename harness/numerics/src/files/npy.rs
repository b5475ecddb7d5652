//! NumPy's `.npy` format, versions 1 to 3.
//!
//! NumPy has no bf16 or FP8. Arrays of the `ml_dtypes` package are saved as raw bytes, `V2` and
//! `V1`, but for its E5M2, which is `f1`.

use super::archive::Members;
use super::npy_header::Header;
use super::source::Source;
use super::{Description, Form, FormatError, Named, SIGNATURE, Stored};
use super::{check_data_length, read_header, read_up_to};
use crate::tensor::byte_len;
use crate::{Dtype, Tensor, TensorView};
use std::io::Read;

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
/// The data begins at a multiple of this.
const ALIGNMENT: usize = 64;

/// NumPy's name for a dtype, without the byte order.
fn type_code(dtype: Dtype) -> String {
    let kind = match dtype {
        Dtype::F64 | Dtype::F32 | Dtype::F16 => 'f',
        Dtype::I8 | Dtype::I16 | Dtype::I32 | Dtype::I64 => 'i',
        Dtype::U8 | Dtype::U16 | Dtype::U32 | Dtype::U64 => 'u',
        Dtype::Bool => 'b',
        Dtype::Bf16 | Dtype::F8E4M3 | Dtype::F8E5M2 | Dtype::F8E4M3Fnuz | Dtype::F8E5M2Fnuz => 'V',
    };
    format!("{kind}{}", dtype.size())
}

/// Reads a `.npy` file. Raw pairs of bytes are bf16. Raw single bytes could be any FP8 flavour,
/// and are `u8`. Complex numbers get a last axis of 2.
pub fn read_npy(bytes: &[u8]) -> Result<Tensor, FormatError> {
    read(bytes, None)
}

/// Writes a `.npy` file. bf16 and FP8 are raw bytes, for NumPy's `view` to give a dtype.
pub fn write_npy(tensor: TensorView) -> Vec<u8> {
    let order = if tensor.dtype.size() == 1 { '|' } else { '<' };
    let descr = &format!("{order}{}", type_code(tensor.dtype));
    let header = Header { descr, fortran_order: false, shape: tensor.shape.to_vec() }.to_string();
    let fits_version_1 = header.len() + ALIGNMENT <= usize::from(u16::MAX);
    let (version, length_bytes) = if fits_version_1 { (1, 2) } else { (2, 4) };
    let header_start = MAGIC.len() + 2 + length_bytes;
    let data_start = (header_start + header.len() + 1).next_multiple_of(ALIGNMENT);

    let mut file = Vec::with_capacity(data_start + tensor.bytes.len());
    file.extend(MAGIC);
    file.extend([version, 0]);
    file.extend(&(data_start - header_start).to_le_bytes()[..length_bytes]);
    file.extend(header.bytes());
    file.resize(data_start - 1, b' ');
    file.push(b'\n');
    file.extend(tensor.bytes);
    file
}

pub(super) fn read(bytes: &[u8], expected: Option<Dtype>) -> Result<Tensor, FormatError> {
    let (mut description, header_len) = describe(bytes, bytes.len() as u64)?;
    expected.into_iter().for_each(|dtype| description.take_as(dtype));
    Ok(description.with_data(&bytes[header_len as usize..]))
}

/// The arrays of a `.npz` file, which is a zip archive of `.npy` files.
pub(super) fn archive(members: Members) -> Named {
    let tensors = members.into_iter().map(|(name, member)| {
        let stored = member.and_then(|(source, len)| stored(source, len));
        (name.strip_suffix(".npy").unwrap_or(&name).to_owned(), stored)
    });
    Named { tensors: tensors.collect(), in_order: true, others: Vec::new() }
}

/// The tensor in a `.npy` file of `len` bytes.
pub(super) fn stored(source: Source, len: u64) -> Result<Stored, FormatError> {
    let (description, header_len) = describe(source.open()?, len)?;
    Ok(Stored { description, source, header_len, strides: None })
}

/// What the header says, and where the data begins.
fn describe(mut file: impl Read, len: u64) -> Result<(Description, u64), FormatError> {
    let start = read_up_to(&mut file, SIGNATURE)?;
    let rest =
        start.strip_prefix(MAGIC).ok_or_else(|| FormatError::wrong_format(".npy", &start))?;
    let (length, rest) = match *rest {
        [1, 0, a, b, ref rest @ ..] => (u32::from_le_bytes([a, b, 0, 0]), rest),
        [2 | 3, 0, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]), rest),
        [] | [_] | [1..=3, 0, ..] => return Err(FormatError::truncated_header()),
        [major, minor, ..] => {
            return Err(FormatError(format!("version {major}.{minor} of .npy is not supported")));
        }
    };
    let (before, length) = ((start.len() - rest.len()) as u64, u64::from(length));
    let header = read_header(&mut rest.chain(file), length, len.saturating_sub(before))?;
    let header = String::from_utf8_lossy(&header);
    let Header { descr, fortran_order, shape } = Header::parse(&header)?;
    let (dtype, form) = dtype_of(descr)?;
    let big_endian = descr.starts_with('>');
    let found = Description { big_endian, fortran_order, ..Description::new(dtype, shape, form) };
    let promised = byte_len(dtype, &found.shape).ok_or_else(|| {
        let shape = &found.shape;
        FormatError(format!("the header is damaged: the shape {shape:?} is impossibly large"))
    })?;
    check_data_length(promised, len.saturating_sub(before + length))?;
    Ok((found, before + length))
}

fn dtype_of(descr: &str) -> Result<(Dtype, Form), FormatError> {
    match descr.strip_prefix(['<', '>', '|', '=']).unwrap_or(descr) {
        "V1" => Ok((Dtype::U8, Form::Raw)),
        "V2" => Ok((Dtype::Bf16, Form::Raw)),
        "f1" => Ok((Dtype::F8E5M2, Form::Plain)),
        "c8" => Ok((Dtype::F32, Form::Complex)),
        "c16" => Ok((Dtype::F64, Form::Complex)),
        code if code.starts_with('O') => Err(FormatError(
            "the array holds pickled Python objects, and those are never loaded".to_owned(),
        )),
        code => match Dtype::ALL.into_iter().find(|&dtype| type_code(dtype) == code) {
            Some(dtype) => Ok((dtype, Form::Plain)),
            None => Err(FormatError(format!(
                "the dtype '{descr}' is not supported: only bool, integers, floats of up to \
                 64 bits and complex numbers are"
            ))),
        },
    }
}
