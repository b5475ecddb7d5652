//! Tensors in `.npy` and `.safetensors` files.
//!
//! A header is believed only once the bytes that it promises are seen to be there.

mod npy;
mod npy_header;
mod safetensors;

pub use self::safetensors::{read_safetensors, write_safetensors};
pub use npy::{read_npy, read_npy_as, write_npy};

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
            [0x80, 2..=5, ..] => "it is a Python pickle, and those are never loaded",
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

/// Checks that a header is followed by just the bytes that it describes.
fn check_data_length(promised: usize, found: usize) -> Result<(), FormatError> {
    if found == promised {
        return Ok(());
    }
    let fault = if found < promised { "truncated" } else { "too long" };
    Err(FormatError(format!(
        "the file is {fault}: its header describes {promised} bytes of data, and {found} follow"
    )))
}
