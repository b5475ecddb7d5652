//! The tensors of one file or folder, by name.

use super::natural::Natural;
use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::path::{Path, PathBuf};
use warpdiff_numerics::files::{self, Contents, Named, Stored};
use warpdiff_suite::golden::{INDEX, Index};
use warpdiff_suite::walk::{files_below, has_extension};

/// A pickle that `torch.save` did not write is an error, so that no one takes it to be compared.
const TENSOR_FILES: [&str; 8] = ["npy", "npz", "safetensors", "pt", "pth", "ckpt", "pkl", "pickle"];

/// Whether a file in a folder is read. PyTorch's also go by other names, such as `.bin` and `.tar`.
pub fn is_tensor_file(file: &Path) -> bool {
    has_extension(file, &TENSOR_FILES) || files::is_from_torch(file)
}

/// The tensors in one of the two paths that `diff` is given.
#[derive(Default)]
pub struct TensorSet {
    /// Each tensor, or why it or its whole file can't be read.
    pub tensors: BTreeMap<Natural, Result<Stored, String>>,
    /// The place of each tensor whose file keeps the order of saving.
    pub places: HashMap<String, Place>,
    /// Whether it is one file of a bare tensor, whose name says nothing of that.
    pub nameless: bool,
    /// The files in a folder that are not tensor files.
    pub ignored: Vec<PathBuf>,
    /// The values in PyTorch's files that are neither tensors nor numbers.
    pub others: Vec<String>,
    /// Each golden, by its folder's path within this one.
    pub goldens: BTreeMap<PathBuf, Index>,
}

/// Where a tensor is in its file.
#[derive(Clone)]
pub struct Place {
    /// The part of the tensor's name that names the file.
    pub file: String,
    pub index: usize,
}

impl TensorSet {
    pub fn open(path: &Path) -> Result<Self, String> {
        let mut set = Self::default();
        if path.is_dir() {
            set.add_folder(path)?;
            return Ok(set);
        }
        let contents = files::open(path).map_err(|error| at(path, error))?;
        set.nameless = matches!(contents, Contents::Array(_));
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        set.add(path, set.nameless.then_some(&stem), contents);
        Ok(set)
    }

    fn add_folder(&mut self, folder: &Path) -> Result<(), String> {
        let (files, ignored): (Vec<_>, _) = files_below(folder, |_| false)
            .map_err(|error| error.to_string())?
            .into_iter()
            .partition(|file| is_tensor_file(file));
        self.ignored = ignored;
        // Another program's index.json is no golden's, and no fault.
        let indexes = self.ignored.iter().filter(|file| file.ends_with(INDEX));
        let goldens = indexes.filter_map(|file| file.parent()).filter_map(|golden| {
            Some((golden.strip_prefix(folder).ok()?.to_owned(), Index::in_folder(golden).ok()?))
        });
        self.goldens = goldens.collect();
        // A golden's folder always has an index.json, so JSON files get no warning.
        self.ignored.retain(|file| !has_extension(file, &["json"]));

        // Names lack the extension, so that two formats can be compared, unless it is needed.
        let mut stems = HashMap::<PathBuf, usize>::new();
        for file in &files {
            *stems.entry(file.with_extension("")).or_default() += 1;
        }
        for file in &files {
            let stem = file.with_extension("");
            let name = if stems[&stem] > 1 || stem.is_dir() { file } else { &stem };
            let name = name.strip_prefix(folder).unwrap_or(name).to_string_lossy();
            match files::open(file) {
                Ok(contents) => self.add(file, Some(&name), contents),
                Err(error) => self.insert(name.into(), file, Err(at(file, error))),
            }
        }
        Ok(())
    }

    fn add(&mut self, file: &Path, prefix: Option<&str>, contents: Contents) {
        match contents {
            Contents::Array(stored) => {
                self.insert(prefix.unwrap_or_default().into(), file, Ok(stored));
            }
            Contents::Named(Named { tensors, in_order, others }) => {
                let full = |name| match prefix {
                    Some(prefix) => format!("{prefix}/{name}"),
                    None => name,
                };
                self.others.extend(others.into_iter().map(full));
                // A writer that sorts its keys puts `layer10` before `layer2`.
                let names = || tensors.iter().map(|(name, _)| name);
                let was_sorted =
                    names().is_sorted() && !names().cloned().map(Natural::new).is_sorted();
                for (index, (name, stored)) in tensors.into_iter().enumerate() {
                    let name = full(name);
                    if in_order && !was_sorted {
                        let file = prefix.unwrap_or_default().to_owned();
                        self.places.insert(name.clone(), Place { file, index });
                    }
                    self.insert(name, file, stored.map_err(|error| at(file, error)));
                }
            }
        }
    }

    pub fn insert(&mut self, name: String, file: &Path, stored: Result<Stored, String>) {
        self.tensors
            .entry(Natural::new(name))
            .and_modify(|known| *known = Err(at(file, "two tensors have this name")))
            .or_insert(stored);
    }
}

/// An error, with the file that it is about.
pub fn at(path: &Path, error: impl Display) -> String {
    format!("{}: {error}", path.display())
}
