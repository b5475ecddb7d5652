//! What a file holds, whichever format it has.

use super::source::Source;
use super::{FormatError, SIGNATURE, Stored, archive, npy, read_up_to, safetensors, torch};
use crate::{Dtype, Tensor};
use std::path::Path;

/// What a file holds.
#[derive(Debug)]
pub enum Contents {
    /// The one tensor of a `.npy` file, or a bare one from `torch.save`.
    Array(Stored),
    /// Those of any other file.
    Named(Named),
}

/// Tensors by name. A name is only text, and never used as a path.
#[derive(Debug, Default)]
pub struct Named {
    /// One that can't be read leaves the others readable.
    pub tensors: Vec<(String, Result<Stored, FormatError>)>,
    /// Whether they are in the order in which they were saved. If not, that of their names.
    pub in_order: bool,
    /// The names of a `.pt` file's values that are neither tensors nor numbers, such as strings.
    pub others: Vec<String>,
}

/// Reads the headers of a `.npy`, `.npz`, `.safetensors` or `.pt` file, which is told by its first
/// bytes.
pub fn open(path: &Path) -> Result<Contents, FormatError> {
    // Asked first, since opening a FIFO waits for a writer.
    let facts = path.metadata()?;
    if !facts.is_file() {
        return Err(FormatError("not a regular file".to_owned()));
    }
    contents(Source { path: path.into(), memory: None, offset: 0, member: None }, facts.len())
}

/// As [`open`], for a file that is in memory.
pub fn open_bytes(bytes: &[u8]) -> Result<Contents, FormatError> {
    contents(Source::in_memory(Path::new("").into(), bytes), bytes.len() as u64)
}

/// Reads a file that should hold one tensor, of this dtype. If that is bf16 or FP8, which NumPy
/// can't name, raw bytes or unsigned integers of its size are taken as its bits. Any other tensor
/// is read as it is, so the result may have another dtype.
pub fn read_array_as(bytes: &[u8], dtype: Dtype) -> Result<Tensor, FormatError> {
    // This is read for each case, and needs no copy of the file.
    if bytes.starts_with(npy::MAGIC) {
        return npy::read(bytes, Some(dtype));
    }
    let mut stored = match open_bytes(bytes)? {
        Contents::Array(stored) => stored,
        Contents::Named(Named { tensors, .. }) => match <[_; 1]>::try_from(tensors) {
            Ok([(_, stored)]) => stored?,
            Err(all) => return Err(FormatError(format!("it has {} tensors, not one", all.len()))),
        },
    };
    stored.description.take_as(dtype);
    let len = stored.description.byte_len();
    crate::limits::BUFFER_BYTES.check(len as u64, || format!("its tensor has {len} bytes"))?;
    stored.load()
}

fn contents(file: Source, len: u64) -> Result<Contents, FormatError> {
    let start = read_up_to(&mut file.open()?, SIGNATURE)?;
    if start.starts_with(npy::MAGIC) {
        npy::stored(file, len).map(Contents::Array)
    } else if safetensors::begins_as_one(&start) {
        safetensors::named(&file, len).map(Contents::Named)
    } else if start.starts_with(b"PK") {
        let members = archive::members(&file, len)?;
        match torch::folder(&members) {
            Some(folder) => torch::archive(&file, members, &folder),
            None => Ok(Contents::Named(npy::archive(members))),
        }
    } else {
        let unknown = || FormatError::wrong_format(".npy, .npz, .safetensors or .pt", &start);
        torch::pickles(&file, len)?.ok_or_else(unknown)
    }
}
