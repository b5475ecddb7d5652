//! What `warpdiff doctor` shows.

use crate::page::{BOLD, GOOD, Line, NOTICE, Page, widest};
use crate::text::Folder;
use crate::{WriteError, file, json};
use serde::{Serialize, Serializer};
use std::path::Path;

/// What this machine has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Diagnosis {
    /// Each backend that could be asked for.
    pub backends: Vec<Probe>,
    /// Each compiler that was looked for.
    pub toolchains: Vec<Probe>,
    /// Anything else, by name: an object in JSON, so each name is used once.
    #[serde(serialize_with = "as_object")]
    pub facts: Vec<(String, String)>,
}

/// The outcome of looking for one thing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Probe {
    /// What was looked for.
    pub name: String,
    /// Whether it can be used.
    pub available: bool,
    /// What was found, or why not and what to do. May be several lines.
    pub detail: String,
}

impl Diagnosis {
    /// Prints a table on stdout.
    pub fn print(&self) {
        self.page(&Folder::current()).print();
    }

    /// Writes the diagnosis as JSON, in the way of [`write`](crate::write).
    pub fn write_json(&self, path: impl AsRef<Path>) -> Result<(), WriteError> {
        file::save(path.as_ref(), json::document(None, self))
    }

    pub(crate) fn page(&self, folder: &Folder) -> Page {
        let mut page = Page::default();
        let names = widest(self.backends.iter().chain(&self.toolchains).map(|probe| &probe.name));
        for (title, probes) in [("Backends", &self.backends), ("Toolchains", &self.toolchains)] {
            section(&mut page, title, probes, |probe| {
                let (style, state) =
                    if probe.available { (GOOD, "available") } else { (NOTICE, "unavailable") };
                let head = Line::indented(2).text(&probe.name).pad_to(names + 4);
                (head.styled(style, state).pad_to(names + 17), folder.relative(&probe.detail))
            });
        }
        let names = widest(self.facts.iter().map(|(name, _)| name));
        section(&mut page, "Environment", &self.facts, |(name, value)| {
            (Line::indented(2).text(name).pad_to(names + 4), folder.relative(value))
        });
        page
    }
}

fn section<T>(page: &mut Page, title: &str, items: &[T], row: impl Fn(&T) -> (Line, String)) {
    if items.is_empty() {
        return;
    }
    if !page.is_empty() {
        page.blank();
    }
    page.push(Line::default().styled(BOLD, title));
    for (head, text) in items.iter().map(row) {
        page.hang(head, &text);
    }
}

fn as_object<S: Serializer>(facts: &[(String, String)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(facts.iter().map(|(name, value)| (name, value)))
}
