//! Finding specs, and naming their tests.

use crate::error::Source;
use crate::paths::tidy;
use crate::walk::{WalkError, files_below};
use crate::{Entry, Project, SpecError, Test, read};
use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use warpdiff_hal::{Place, shown_path};

const SUFFIX: &str = ".kernel.toml";

impl Project {
    /// The tests under `paths` (by default `kernels`), each once, sorted by name. A path that does
    /// not exist is the error; a bad spec, or two specs with one name, is that entry's.
    pub fn discover(&self, paths: &[PathBuf]) -> Result<Vec<Entry>, SpecError> {
        if paths.is_empty() && !self.kernels.is_dir() {
            let error = SpecError::new(format!("there is no folder {}", shown_path(&self.kernels)));
            return Err(
                error.with_help("name a spec or a folder, or set `kernels` in warpdiff.toml")
            );
        }
        let paths = if paths.is_empty() { std::slice::from_ref(&self.kernels) } else { paths };
        let mut names = BTreeMap::new();
        for path in paths {
            let (files, base) = if path.is_dir() {
                (specs_below(path)?, path.as_path())
            } else {
                (vec![spec_at(path)?], path.parent().unwrap_or(path))
            };
            for file in files {
                names.entry(tidy(&file)).or_insert_with(|| self.name(&file, base));
            }
        }
        let mut entries = BTreeMap::<String, Entry>::new();
        for entry in names.iter().flat_map(|(path, name)| read::spec(name, path, &self.defaults)) {
            match entries.get_mut(&entry.name) {
                Some(first) => first.test = Err(clash(first, &entry.path)),
                None => drop(entries.insert(entry.name.clone(), entry)),
            }
        }
        Ok(entries.into_values().collect())
    }

    /// The test called `name` in the spec at `path`.
    pub fn test_at(&self, path: &Path, name: &str) -> Result<Test, SpecError> {
        let path = tidy(&spec_at(path)?);
        read::named(name, &Source::read(&path)?, &self.defaults)
    }

    /// The same for a spec that is no file, and is read as if it lay at `path`.
    pub fn test_from(&self, path: &Path, text: &str, name: &str) -> Result<Test, SpecError> {
        read::named(name, &Source::new(path, text), &self.defaults)
    }

    /// A spec's path under `kernels`, or else under `base`, less the suffix.
    fn name(&self, file: &Path, base: &Path) -> String {
        // As it was typed, first: a link in `kernels` names its tests, wherever it leads.
        let typed = std::path::absolute(file).unwrap_or_default();
        let (real, real_kernels) = (tidy(file), self.kernels.canonicalize().unwrap_or_default());
        let plain = |below: &&Path| below.components().all(|c| matches!(c, Component::Normal(_)));
        let below = [(&typed, &self.kernels), (&real, &real_kernels)]
            .into_iter()
            .find_map(|(file, kernels)| file.strip_prefix(kernels).ok().filter(plain))
            .unwrap_or_else(|| file.strip_prefix(base).unwrap_or(file));
        let name = below.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/");
        name.strip_suffix(SUFFIX).unwrap_or(&name).into()
    }
}

fn spec_at(path: &Path) -> Result<PathBuf, SpecError> {
    let is_spec = path.to_string_lossy().ends_with(SUFFIX);
    let error = match path.metadata() {
        Ok(metadata) if is_spec && metadata.is_file() => return Ok(path.into()),
        Ok(_) => SpecError::new(format!("{} is not a spec", shown_path(path))),
        Err(error) => SpecError::new(format!("can't open {}: {error}", shown_path(path))),
    };
    let meant = path.with_extension(&SUFFIX[1..]);
    Err(error.with_help(if meant.is_file() {
        format!("did you mean {}?", shown_path(&meant))
    } else {
        format!("a PATH is a folder, or a file named NAME{SUFFIX}")
    }))
}

/// The specs under `folder`, apart from those in build folders, which mark themselves as caches.
fn specs_below(folder: &Path) -> Result<Vec<PathBuf>, SpecError> {
    let is_cache = |folder: &Path| folder.join("CACHEDIR.TAG").exists();
    let mut files = files_below(folder, is_cache).map_err(|WalkError { folder, cause }| {
        SpecError::new(format!("can't read {}: {cause}", shown_path(&folder)))
    })?;
    files.retain(|file| file.to_string_lossy().ends_with(SUFFIX));
    Ok(files)
}

fn clash(first: &Entry, second: &Path) -> SpecError {
    let (name, first) = (&first.name, shown_path(&first.path));
    let error = SpecError::new(format!("`{name}` is also the name of a test in {first}"));
    let error = error.with_help("rename one, or give a PATH that holds them both");
    SpecError { place: Some(Place { file: second.into(), line: 1 }), ..error }
}
