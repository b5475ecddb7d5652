//! Reading goldens.

use super::{Case, Draft, GoldenError, INDEX, Index, damaged, io, is_storable};
use crate::bytes::is_lfs_pointer;
use indexmap::IndexMap;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use walkdir::{DirEntry, WalkDir};
use warpdiff_numerics::files::{self, Contents, FormatError};
use warpdiff_numerics::{Digest, Tensor};

/// Enough of a file to tell a Git LFS pointer.
const POINTER_BYTES: u64 = 64;

/// A folder of goldens.
#[derive(Clone, Debug)]
pub struct Store {
    /// The folder. It need not exist yet.
    pub root: PathBuf,
}

impl Store {
    /// A test's index, with the inputs of the cases that keep theirs.
    pub fn index(&self, test: &str) -> Result<Index, GoldenError> {
        let folder = self.folder(test)?;
        let mut index = Index::in_folder(&folder)?;
        for case in &mut index.cases {
            let Some(name) = &case.input_file else { continue };
            let path = folder.join(name);
            let bytes = read(&path)?.ok_or_else(|| damaged(&path, "is missing"))?;
            if super::draft::input_file_name(&bytes) != *name {
                return Err(damaged(&path, "is truncated or altered"));
            }
            case.recipe.given = Some(crate::Given::new(bytes));
        }
        Ok(index)
    }

    /// A case's outputs, checked against the index.
    pub fn outputs(
        &self,
        test: &str,
        case: &Case,
    ) -> Result<IndexMap<String, Tensor>, GoldenError> {
        let folder = self.folder(test)?;
        case.check_form(&folder.join(INDEX))?;
        let path = folder.join(&case.file);
        read_start(&path, POINTER_BYTES)?.ok_or_else(|| damaged(&path, "is missing"))?;
        let mut tensors = tensors(&path)
            .map_err(|error| damaged(&path, format!("is truncated or altered: {error}")))?;
        let altered = |how: String| damaged(&path, format!("was altered: {how}"));
        let outputs = case.outputs.iter().map(|(name, output)| match tensors.swap_remove(name) {
            None => Err(altered(format!("it has no `{name}`"))),
            Some(tensor) if (tensor.dtype, &tensor.shape) != (output.dtype, &output.shape) => {
                Err(altered(format!("`{name}` does not have the dtype and shape in {INDEX}")))
            }
            Some(tensor) if Digest::of(&tensor.bytes) != output.digest => {
                Err(altered(format!("`{name}` does not have the digest in {INDEX}")))
            }
            Some(tensor) => Ok((name.clone(), tensor)),
        });
        let outputs = outputs.collect::<Result<_, _>>()?;
        match tensors.first() {
            Some((extra, _)) => Err(altered(format!("{INDEX} does not list its `{extra}`"))),
            None => Ok(outputs),
        }
    }

    /// The name of every test that has a golden here.
    pub fn tests(&self) -> Vec<String> {
        let name = |entry: &DirEntry| {
            entry
                .path()
                .strip_prefix(&self.root)
                .unwrap_or(entry.path())
                .to_string_lossy()
                .into_owned()
        };
        // A link may be a golden, but the walk does not go through links, which may loop.
        let walk = WalkDir::new(&self.root).min_depth(1).into_iter();
        let entries = walk.filter_entry(|entry| is_storable(&name(entry))).flatten();
        let goldens = entries.filter(|entry| entry.path().join(INDEX).is_file());
        let mut tests: Vec<_> = goldens.map(|entry| name(&entry)).collect();
        tests.sort();
        tests
    }

    /// Starts a new golden. Nothing that a reader sees changes before [`Draft::commit`].
    pub fn draft(&self, test: &str) -> Result<Draft, GoldenError> {
        Draft::start(&self.root, self.folder(test)?)
    }

    fn folder(&self, test: &str) -> Result<PathBuf, GoldenError> {
        if !is_storable(test) {
            return Err(io(&self.root, format!("{test:?} can't be the name of a golden")));
        }
        Ok(self.root.join(test))
    }
}

/// The tensors of a file that has the length that its header gives. Large ones are only mapped.
fn tensors(path: &Path) -> Result<IndexMap<String, Tensor>, FormatError> {
    match files::open(path)? {
        Contents::Named(all) => {
            all.tensors.into_iter().map(|(name, stored)| Ok((name, stored?.map()?))).collect()
        }
        Contents::Array(_) => Err(FormatError("its one tensor has no name".into())),
    }
}

/// `None` if there is no such file.
pub(super) fn read(path: &Path) -> Result<Option<Vec<u8>>, GoldenError> {
    read_start(path, u64::MAX)
}

/// Up to `most` bytes of a file.
fn read_start(path: &Path, most: u64) -> Result<Option<Vec<u8>>, GoldenError> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(most).read_to_end(&mut bytes)).map(|_| bytes) {
        Ok(bytes) if is_lfs_pointer(&bytes) => {
            Err(damaged(path, "is a Git LFS pointer: `git lfs pull` fetches the file itself"))
        }
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(io(path, error)),
    }
}
