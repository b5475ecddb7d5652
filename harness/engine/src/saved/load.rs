//! Reading a saved case.

use super::{CaseReference, SavedCase};
use crate::Context;
use crate::comparator::Expected;
use serde::Deserialize;
use std::path::{Path, PathBuf};
use tempfile::TempDir;
use warpdiff_hal::{Kind, Side};
use warpdiff_results::{Problem, TestResult};
use warpdiff_suite::golden::Provenance;
use warpdiff_suite::{Recipe, Target, Test};
use warpdiff_worker::BackendName;

/// A saved case, ready to run. The test's files last as long as this does.
pub struct LoadedCase {
    /// The test as it was saved, with the macros that `-D` gave it then.
    pub test: Test,
    /// The case.
    pub recipe: Recipe,
    /// Where it failed.
    pub backend: BackendName,
    /// What it was compared with.
    pub reference: CaseReference,
    /// Whether bits were compared, whatever the tolerances.
    pub bitwise: bool,
    /// What the reference gave, if it ran the case without a fault.
    pub(crate) expected: Option<(Provenance, Expected)>,
    saved: SavedCase,
    root: PathBuf,
    _files: TempDir,
}

/// Reads the case at `path`, and unpacks its files into a temporary folder.
pub fn load_case(path: &Path) -> Result<LoadedCase, Problem> {
    let bytes = std::fs::read(path)
        .map_err(|error| Problem::usage(format!("can't read {}: {error}", path.display())))?;
    parse(&bytes)
        .and_then(unpack)
        .map_err(|why| Problem::usage(format!("{} {why}", path.display())))
}

/// An error is worded to follow the file's name.
fn parse(bytes: &[u8]) -> Result<SavedCase, String> {
    #[derive(Deserialize)]
    struct Header {
        format: u64,
    }
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let malformed = |error: serde_json::Error| match error.is_eof() {
        true => "is truncated".to_owned(),
        false => format!("is not a saved case: {error}\nhelp: `fuzz` and `run` save each failure"),
    };
    match serde_json::from_slice::<Header>(bytes).map_err(malformed)?.format {
        1..=Recipe::NEWEST_FORMAT => serde_json::from_slice(bytes).map_err(malformed),
        other => Err(format!(
            "has format {other}, and this warpdiff reads formats 1 to {}\nhelp: upgrade warpdiff",
            Recipe::NEWEST_FORMAT
        )),
    }
}

fn unpack(mut saved: SavedCase) -> Result<LoadedCase, String> {
    let damaged = |why: &dyn std::fmt::Display| format!("is damaged: {why}");
    let unwritable = |error| format!("can't be unpacked: {error}");
    let files = tempfile::Builder::new().prefix("warpdiff-case-").tempdir().map_err(unwritable)?;
    let root = files.path().canonicalize().map_err(unwritable)?;
    let mut test = saved.bundle.unpack(&saved.test, &root).map_err(|error| damaged(&error))?;
    saved.defines.iter().for_each(|(name, value)| test.define(name, value));
    if !test.admits(&saved.recipe) {
        return Err(damaged(&"its own spec does not allow its recipe"));
    }
    let expected =
        saved.expected.take().map(|saved| saved.read().map(|outputs| (saved.recorded, outputs)));
    let expected = expected.transpose().map_err(|error| damaged(&error))?;
    // `replay --out` names files after these outputs, so accept only the spec's own buffers.
    let buffers = test.buffers(&Target::cpu(Side::Cuda), &saved.recipe).unwrap_or_default();
    let mut names = expected.iter().flat_map(|(_, expected)| expected.outputs.keys());
    if let Some(name) = names.find(|&name| buffers.iter().all(|buffer| buffer.name != *name)) {
        return Err(damaged(&format!(
            "it has an output {name:?}, and its spec has no such buffer"
        )));
    }
    // No backend differs from itself: the first release named the one that recorded the golden.
    let reference = match saved.kind == Kind::Mismatch && saved.reference == saved.backend {
        true => CaseReference::Golden,
        false => saved.reference.parse().map_err(|error| damaged(&error))?,
    };
    Ok(LoadedCase {
        test,
        recipe: saved.recipe.clone(),
        backend: saved.backend.parse().map_err(|error| damaged(&error))?,
        reference,
        bitwise: saved.bitwise,
        expected,
        saved,
        root,
        _files: files,
    })
}

impl LoadedCase {
    /// Takes the temporary folder out of the paths that a result names.
    pub fn restore_paths(&self, result: &mut TestResult) {
        let root = format!("{}/", self.root.display());
        for text in result.message.iter_mut().chain(&mut result.warnings) {
            *text = text.replace(&root, "");
        }
        let found = result.investigation.findings.iter_mut().flat_map(|finding| {
            let sides = finding.origin.iter_mut().flat_map(|origin| &mut origin.sides);
            sides.map(|side| &mut side.place).chain([&mut finding.place])
        });
        for place in found.chain([&mut result.place]).flatten() {
            if let Ok(below) = place.file.strip_prefix(&self.root) {
                place.file = below.into();
            }
        }
    }

    /// Whether it failed by giving wrong values, which only a comparison can show again.
    pub(crate) fn is_mismatch(&self) -> bool {
        self.saved.kind == Kind::Mismatch
    }

    /// Gives a case that was too large to be saved with its outputs those of the project's golden,
    /// if that has the case.
    pub(crate) fn recall_outputs(&mut self, context: &Context) {
        let in_golden = || {
            let index = context.store.index(&self.saved.test).ok()?;
            let case = index.cases.into_iter().find(|case| case.recipe == self.recipe)?;
            let outputs = context.store.outputs(&self.saved.test, &case).ok()?;
            let samples = case.samples();
            let recorded = case.recorded.unwrap_or(index.recorded);
            Some((recorded, Expected { inputs: case.inputs, outputs, samples }))
        };
        let Some((recorded, expected)) = self.expected.is_none().then(in_golden).flatten() else {
            return;
        };
        // The golden's backend would run the saved source, which may be what is wrong.
        if self.is_mismatch() && self.saved.reference == recorded.backend {
            self.reference = CaseReference::Golden;
        }
        self.expected = Some((recorded, expected));
    }

    /// Whether the sanitizers were on, and the value of `--repeat`.
    pub(crate) fn checks(&self) -> (bool, u32) {
        (self.saved.sanitize, self.saved.repeat)
    }

    /// The macros that `-D` gave it.
    pub(crate) fn defines(&self) -> impl Iterator<Item = (&String, &String)> {
        self.saved.defines.iter()
    }

    /// The test as the project has it now, which must still allow the case.
    pub(crate) fn current(&self, context: &Context) -> Result<Test, Problem> {
        let (project, name) = (&context.project, &self.saved.test);
        let entries = project.discover(&[]).unwrap_or_default();
        let test = match entries.into_iter().find(|entry| entry.name == *name) {
            _ if self.saved.is_from_program => {
                let path = project.root.join(&self.saved.spec);
                project.test_from(&path, self.saved.bundle.spec(), name)
            }
            Some(entry) => entry.test,
            None => project.test_at(&project.root.join(&self.saved.spec), name),
        };
        let test =
            test.map_err(|error| Problem::usage(format!("can't load the test {name}: {error}")))?;
        if !test.admits(&self.recipe) {
            return Err(Problem::usage(format!(
                "the spec of {name} no longer allows this case: its parameters, `where`, `data` or \
                 `specials` have changed"
            )));
        }
        Ok(test)
    }

    /// Whether the project has this test, with other files than were saved.
    pub(crate) fn is_outdated(&self, context: &Context) -> bool {
        let now = self.current(context).ok().and_then(|test| super::pack(context, &test).ok());
        now.is_some_and(|now| !now.has_files_of(&self.saved.bundle))
    }
}
