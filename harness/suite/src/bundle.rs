//! A test with every file that it needs, to be run where its project is not.

use crate::data::Data;
use crate::error::Source;
use crate::read::{self, Defaults};
use crate::{Bytes, Project, SpecError, Test};
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Component, Path, PathBuf};
use warpdiff_hal::shown_path;

/// The texts that a test was read from, and its files. Paths start from a folder above them all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bundle {
    spec: Document,
    project: Option<Document>,
    /// Where headers are sought.
    folders: BTreeSet<PathBuf>,
    files: BTreeMap<PathBuf, Bytes>,
}

/// A spec or a `warpdiff.toml`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Document {
    path: PathBuf,
    text: String,
    /// Where each path in the text led, so that links and absolute paths need not be there.
    paths: BTreeMap<String, PathBuf>,
}

impl Bundle {
    /// Packs a test for every target. `headers` gives the files that a source can reach, given the
    /// folders to search and the macros.
    pub fn pack(
        project: &Project,
        test: &Test,
        headers: impl Fn(&Path, &[PathBuf], &IndexMap<String, String>) -> Vec<PathBuf>,
    ) -> Result<Self, SpecError> {
        let folders: IndexSet<_> = test.layers.iter().flat_map(|l| l.include.clone()).collect();
        let folders = Vec::from_iter(folders);
        // Numbered, since one macro may name a header on each side.
        let values = test.layers.iter().flat_map(|layer| layer.defines.values().cloned());
        let defines = values.enumerate().map(|(n, value)| (n.to_string(), value)).collect();
        let mut files = BTreeSet::new();
        let sources = test.layers.iter().flat_map(|layer| layer.source.iter().chain(&layer.forced));
        // Another side's module need not have been built here.
        let sources = sources.filter(|source| source.is_file());
        files.extend(test.layers.iter().flat_map(|layer| layer.read.clone()));
        // A library that is named by a relative path is the project's own.
        let libraries = test.layers.iter().flat_map(|layer| &layer.libraries);
        let is_own = |library: &&PathBuf| {
            let mut documents = project.source.iter().chain([&test.source]);
            library.is_file() && documents.any(|document| document.has_relative(library))
        };
        files.extend(libraries.filter(is_own).cloned());
        for source in sources.chain(test.host.as_ref().map(|host| &host.source)) {
            files.insert(source.clone());
            files.extend(headers(source, &folders, &defines));
        }
        files.extend(test.buffers.values().filter_map(|buffer| match &buffer.data {
            Some(Data::File(path, _)) => Some(path.clone()),
            _ => None,
        }));

        let folders: Vec<_> = folders.into_iter().filter(|folder| folder.is_dir()).collect();
        let documents = project.source.iter().map(|source| &source.path);
        let all = || files.iter().chain(&folders).chain(documents.clone());
        let mut above = test.path.ancestors().skip(1);
        let base = above.find(|base| all().all(|path| path.starts_with(base)));
        let below = |path: &Path| Some(path.strip_prefix(base?).ok()?.to_owned());
        let document = |source: &Source| Document {
            path: below(&source.path).unwrap_or_default(),
            text: source.text.to_string(),
            paths: (source.paths().iter().filter(|(_, path)| path.exists()))
                .filter_map(|(written, path)| Some((written.clone(), below(path)?)))
                .collect(),
        };
        let read = |path: &PathBuf| match fs::read(path) {
            Ok(bytes) => Ok((below(path).unwrap_or_default(), Bytes(bytes))),
            Err(error) => Err(SpecError::new(format!("can't read {}: {error}", shown_path(path)))),
        };
        Ok(Self {
            spec: document(&test.source),
            project: project.source.as_ref().map(document),
            folders: folders.iter().filter_map(|folder| below(folder)).collect(),
            files: files.iter().map(read).collect::<Result<_, _>>()?,
        })
    }

    /// Writes the files into an empty folder, and reads the test called `name` from there.
    pub fn unpack(&self, name: &str, root: &Path) -> Result<Test, SpecError> {
        let place = |path: &PathBuf| {
            let is_inside = path.components().all(|part| matches!(part, Component::Normal(_)));
            is_inside.then(|| root.join(path)).ok_or_else(|| {
                SpecError::new(format!("it names {}, which is outside it", path.display()))
            })
        };
        let unwritable = |error| SpecError::new(format!("can't unpack its files: {error}"));
        for folder in &self.folders {
            fs::create_dir_all(place(folder)?).map_err(unwritable)?;
        }
        for (path, Bytes(bytes)) in &self.files {
            let path = place(path)?;
            let folder = fs::create_dir_all(path.parent().unwrap_or(root));
            folder.and_then(|()| fs::write(&path, bytes)).map_err(unwritable)?;
        }
        let source = |Document { path, text, paths }: &Document| {
            let paths = paths.iter().map(|(written, path)| Ok((written.clone(), place(path)?)));
            Ok(Source::sealed(&place(path)?, text, paths.collect::<Result<_, SpecError>>()?))
        };
        let defaults = match &self.project {
            Some(project) => Project::from_source(&source(project)?)?.defaults,
            None => Defaults::default(),
        };
        read::named(name, &source(&self.spec)?, &defaults)
    }

    /// The spec's text.
    pub fn spec(&self) -> &str {
        &self.spec.text
    }

    /// Whether the two have the same spec, sources and data.
    pub fn has_files_of(&self, other: &Self) -> bool {
        self.spec.text == other.spec.text && self.files.values().eq(other.files.values())
    }
}
