//! Tensors in `.npy`, `.npz`, `.safetensors` and `.pt` files.
//!
//! A header is believed only once the bytes that it promises are seen to be there. The `read_`
//! functions take a file that is in memory, and [`open`] one of any size.

mod archive;
mod contents;
mod description;
mod npy;
mod npy_header;
mod safetensors;
mod source;
mod stored;
mod strided;
mod torch;
mod transpose;

pub use self::safetensors::{
    read_safetensor, read_safetensors, safetensors_pieces, write_safetensors,
};
pub use contents::{Contents, Named, open, open_bytes, read_array_as};
pub use description::{Description, Form};
pub use npy::{read_npy, write_npy};
pub use stored::{Pieces, Stored};
pub use torch::is_from_torch;

use crate::limits;
use std::io::{self, Read};

/// Enough bytes to tell what a file is.
const SIGNATURE: u64 = 32;

/// Why a file's bytes are not the tensors that they should be.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct FormatError(pub String);

impl FormatError {
    /// The file is not of this format. Says what it is instead, where that is a common mix-up.
    fn wrong_format(format: &str, bytes: &[u8]) -> Self {
        let reason = match bytes {
            [] => "it is empty",
            [b'P', b'K', 3, 4, ..] => "it is a zip archive, as `np.savez` and `torch.save` write",
            [0x80, 2..=5, ..] => "it is a Python pickle",
            _ if bytes.starts_with(npy::MAGIC) => "it is a .npy file",
            _ if bytes.starts_with(b"version https://git-lfs") => {
                "it is a Git LFS pointer; `git lfs pull` fetches the file"
            }
            _ => "it doesn't begin as one does",
        };
        Self(format!("not a {format} file: {reason}"))
    }

    fn truncated_header() -> Self {
        Self("the file is truncated: it ends inside its header".to_owned())
    }
}

impl From<limits::LimitError> for FormatError {
    fn from(error: limits::LimitError) -> Self {
        Self(error.to_string())
    }
}

impl From<io::Error> for FormatError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self("the file is truncated or damaged".to_owned()),
            _ => Self(error.to_string()),
        }
    }
}

fn read_up_to(reader: &mut impl Read, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(length).read_to_end(&mut bytes).map(|_| bytes)
}

/// Reads a header of the stated `length`, where the file has `left` bytes more.
fn read_header(reader: &mut impl Read, length: u64, left: u64) -> Result<Vec<u8>, FormatError> {
    if length > left {
        return Err(FormatError::truncated_header());
    }
    let what = || format!("its header has {length} bytes");
    limits::HEADER_BYTES.check(length, what)?;
    let mut header = vec![0; length as usize];
    reader.read_exact(&mut header)?;
    Ok(header)
}

/// Checks that a header is followed by just the bytes that it describes.
fn check_data_length(promised: usize, found: u64) -> Result<(), FormatError> {
    let promised = promised as u64;
    if found == promised {
        return Ok(());
    }
    let fault = if found < promised { "truncated" } else { "too long" };
    Err(FormatError(format!(
        "the file is {fault}: its header describes {promised} bytes of data, and {found} follow"
    )))
}
