//! A recording's tensors: a safetensors file for each, named by its dtype and its digest.

use serde::Serialize;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write as _;
use std::path::{Path, PathBuf};
use warpdiff_numerics::files::{self, Contents, safetensors_pieces};
use warpdiff_numerics::{Digest, Dtype, TensorView};

/// The name of a file's one tensor.
const KEY: &str = "values";

/// What became of some tensors.
#[derive(Debug, Serialize)]
pub struct Stored {
    /// Each one's name, unless they did not fit.
    names: Option<Vec<String>>,
    /// The bytes that the folder has gained.
    added: u64,
}

fn name(dtype: Dtype, bytes: &[u8]) -> String {
    format!("{dtype}-{:.32}", Digest::of(bytes))
}

fn path(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("{name}.safetensors"))
}

/// Stores those that the folder lacks, if they all fit in `room` bytes.
pub fn store_tensors(folder: &Path, tensors: &[TensorView], room: u64) -> Result<Stored, String> {
    let names = Vec::from_iter(tensors.iter().map(|tensor| name(tensor.dtype, tensor.bytes)));
    let mut files = BTreeMap::new();
    for (name, &tensor) in names.iter().zip(tensors) {
        let path = path(folder, name);
        if !path.exists() {
            files.insert(path, safetensors_pieces(&[(KEY, tensor)]).map_err(|it| it.to_string())?);
        }
    }
    let added = files.values().flatten().map(|piece| piece.len() as u64).sum();
    if added > room {
        return Ok(Stored { names: None, added: 0 });
    }
    for (path, pieces) in files {
        // No file with a tensor's name is ever half written.
        let part = path.with_extension("part");
        File::create(&part)
            .and_then(|mut file| pieces.iter().try_for_each(|piece| file.write_all(piece)))
            .and_then(|()| fs::rename(&part, &path))
            .map_err(|error| format!("can't write {}: {error}", path.display()))?;
    }
    Ok(Stored { names: Some(names), added })
}

/// Fills `to` with a tensor's bytes, which must be just so many, and have their digest.
pub fn load_tensor(folder: &Path, wanted: &str, dtype: Dtype, to: &mut [u8]) -> Result<(), String> {
    if !wanted.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
        return Err(format!("{wanted:?} is not the name of a tensor"));
    }
    let path = path(folder, wanted);
    let at = |why: &dyn std::fmt::Display| format!("{}: {why}", path.display());
    let unlike = || at(&"it is not the tensor that was recorded");
    let Contents::Named(mut named) = files::open(&path).map_err(|error| at(&error))? else {
        return Err(unlike());
    };
    let stored = named.tensors.pop().ok_or_else(unlike)?.1.map_err(|error| at(&error))?;
    if stored.description.byte_len() != to.len() {
        return Err(unlike());
    }
    let tensor = stored.map().map_err(|error| at(&error))?;
    if name(dtype, &tensor.bytes) != wanted {
        return Err(unlike());
    }
    to.copy_from_slice(&tensor.bytes);
    Ok(())
}
