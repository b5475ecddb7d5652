//! Which lines of device code ran.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use warpdiff_hal::Side;

/// The device code of some tests, and how often their cases reached it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Coverage {
    /// The emulators that it was measured on.
    pub backends: BTreeMap<String, Side>,
    /// By path, which is from the current folder for a file in there.
    pub files: BTreeMap<String, CoveredFile>,
}

/// One of the user's files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CoveredFile {
    /// As it was compiled.
    pub text: String,
    /// The lines on which a statement of device code starts, by their numbers.
    pub lines: BTreeMap<u32, CoveredLine>,
}

/// For each statement of a line, how many cases reached it on each backend where any did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CoveredLine(pub Vec<BTreeMap<String, u64>>);

impl CoveredLine {
    /// How many cases reached each of its statements on a backend.
    pub fn statements(&self, backend: &str) -> impl Iterator<Item = u64> {
        self.0.iter().map(move |counts| counts.get(backend).copied().unwrap_or(0))
    }

    /// How many reached the line there.
    pub fn cases(&self, backend: &str) -> u64 {
        self.statements(backend).max().unwrap_or(0)
    }

    /// How many of its statements ran on any backend.
    pub fn statements_run(&self) -> usize {
        self.0.iter().filter(|counts| counts.values().any(|&cases| cases > 0)).count()
    }

    fn add(&mut self, other: Self) {
        self.0.resize_with(self.0.len().max(other.0.len()), BTreeMap::new);
        for (ours, theirs) in self.0.iter_mut().zip(other.0) {
            for (backend, cases) in theirs {
                let sum = ours.entry(backend).or_default();
                *sum = sum.saturating_add(cases);
            }
        }
    }
}

impl Coverage {
    /// Adds other cases' counts. A file whose text differs there is not added, since its lines are
    /// other lines, and gives a warning.
    pub fn add(&mut self, other: Self) -> Vec<String> {
        self.backends.extend(other.backends);
        let mut warnings = Vec::new();
        for (path, CoveredFile { text, lines }) in other.files {
            let first = || CoveredFile { text: text.clone(), lines: BTreeMap::new() };
            let ours = self.files.entry(path.clone()).or_insert_with(first);
            if ours.text != text {
                warnings.push(format!(
                    "{path} was tested in several versions, and the coverage has the first alone"
                ));
                continue;
            }
            lines
                .into_iter()
                .for_each(|(number, line)| ours.lines.entry(number).or_default().add(line));
        }
        warnings
    }
}
