//! Finding specs, and naming their tests.

use crate::error::shown;
use crate::project::tidy;
use crate::{Place, Project, SpecError, Test, read};
use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

const SUFFIX: &str = ".kernel.toml";

/// A test, or the reason that its spec can't be read.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The test's name.
    pub name: String,
    /// Its spec.
    pub path: PathBuf,
    /// The test.
    pub test: Result<Test, SpecError>,
}

impl Project {
    /// The tests under `paths` (by default `kernels`), each once, sorted by name. A path that does
    /// not exist is the error; a bad spec, or two specs with one name, is that entry's.
    pub fn discover(&self, paths: &[PathBuf]) -> Result<Vec<Entry>, SpecError> {
        if paths.is_empty() && !self.kernels.is_dir() {
            let error = SpecError::new(format!("there is no folder {}", shown(&self.kernels)));
            return Err(
                error.with_help("name a spec or a folder, or set `kernels` in warpdiff.toml")
            );
        }
        let paths = if paths.is_empty() { std::slice::from_ref(&self.kernels) } else { paths };
        let mut names = BTreeMap::new();
        for path in paths {
            let mut files = Vec::new();
            let base = if path.is_dir() {
                walk(path, &mut Vec::new(), &mut files)?;
                path
            } else {
                files.push(spec_at(path)?);
                path.parent().unwrap_or(path)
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

pub(crate) fn spec_at(path: &Path) -> Result<PathBuf, SpecError> {
    let is_spec = path.to_string_lossy().ends_with(SUFFIX);
    let error = match path.metadata() {
        Ok(metadata) if is_spec && metadata.is_file() => return Ok(path.into()),
        Ok(_) => SpecError::new(format!("{} is not a spec", shown(path))),
        Err(error) => SpecError::new(format!("can't open {}: {error}", shown(path))),
    };
    let meant = path.with_extension(&SUFFIX[1..]);
    Err(error.with_help(if meant.is_file() {
        format!("did you mean {}?", shown(&meant))
    } else {
        format!("a PATH is a folder, or a file named NAME{SUFFIX}")
    }))
}

/// Adds the specs under `folder`. `above` holds the folders that led here, to stop at a loop.
fn walk(
    folder: &Path,
    above: &mut Vec<PathBuf>,
    files: &mut Vec<PathBuf>,
) -> Result<(), SpecError> {
    let unreadable = |error| SpecError::new(format!("can't read {}: {error}", shown(folder)));
    let real = folder.canonicalize().map_err(unreadable)?;
    if above.contains(&real) {
        return Ok(());
    }
    above.push(real);
    let names = folder.read_dir().map_err(unreadable)?.map(|entry| Ok(entry?.file_name()));
    let mut names = names.collect::<std::io::Result<Vec<_>>>().map_err(unreadable)?;
    names.sort();
    for name in names {
        let (path, name) = (folder.join(&name), name.to_string_lossy());
        if name.starts_with('.') {
            continue;
        }
        if !path.is_dir() {
            files.extend(name.ends_with(SUFFIX).then_some(path));
        } else if !path.join("CACHEDIR.TAG").exists() {
            walk(&path, above, files)?;
        }
    }
    above.pop();
    Ok(())
}

fn clash(first: &Entry, second: &Path) -> SpecError {
    let (name, first) = (&first.name, shown(&first.path));
    let error = SpecError::new(format!("`{name}` is also the name of a test in {first}"));
    let error = error.with_help("rename one, or give a PATH that holds them both");
    SpecError { place: Some(Place { file: second.into(), line: 1 }), ..error }
}
