//! What `warpdiff list` shows.

use crate::page::{BAD, BOLD, DIM, Line, NOTICE, PLAIN, Page, widest};
use crate::text::Folder;
use crate::{WriteError, file, json, words};
use serde::{Serialize, Serializer};
use std::path::{Path, PathBuf};

/// The tests of a suite.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Listing {
    /// In the order to show them.
    pub tests: Vec<ListedTest>,
}

/// One test of a [`Listing`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct ListedTest {
    /// The test's name.
    pub name: String,
    /// Its spec file.
    #[serde(serialize_with = "lossy")]
    pub spec: PathBuf,
    /// What the spec says of it.
    pub description: Option<String>,
    /// How many cases it has, if that is known.
    pub cases: Option<u64>,
    /// The state of its golden: `recorded on …`, `missing` or `stale: …`.
    pub golden: String,
    /// Why the spec can't be used.
    pub error: Option<String>,
}

impl Listing {
    /// Prints a table on stdout. Only a test's own line starts with its name.
    pub fn print(&self) {
        self.page(&Folder::current()).print();
    }

    /// Writes the listing as JSON, in the way of [`write`](crate::write).
    pub fn write_json(&self, path: impl AsRef<Path>) -> Result<(), WriteError> {
        file::save(path.as_ref(), json::document(None, self))
    }

    pub(crate) fn page(&self, folder: &Folder) -> Page {
        let cases = |test: &ListedTest| test.cases.map_or("".into(), |n| words::count(n, "case"));
        let names = widest(self.tests.iter().map(|test| &test.name));
        let counts = widest(self.tests.iter().map(cases));
        let specs = widest(self.tests.iter().map(|test| folder.path(&test.spec)));
        let mut page = Page::default();
        for test in &self.tests {
            let golden = folder.relative(&test.golden);
            let (golden, more) = golden.split_once('\n').unwrap_or((&golden, ""));
            let line = Line::default().styled(BOLD, &test.name).pad_to(names);
            let line = line.text(format!("  {:>counts$}  ", cases(test)));
            let line = line.styled(DIM, folder.path(&test.spec)).pad_to(names + counts + specs + 6);
            page.push(
                line.styled(if golden.starts_with("recorded") { PLAIN } else { NOTICE }, golden),
            );
            for note in [more, test.description.as_deref().unwrap_or_default()] {
                if !note.trim().is_empty() {
                    page.hang(Line::indented(4), note);
                }
            }
            if let Some(error) = &test.error {
                let head = Line::indented(4).styled(BAD, "error:").text(" ");
                page.hang_with(head, &Line::indented(6), &folder.relative(error));
            }
        }
        page
    }
}

/// serde refuses a path that is not UTF-8, which would cost the whole listing.
pub(crate) fn lossy<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&path.to_string_lossy())
}
