//! What `warpdiff init` shows.

use crate::listing::lossy;
use crate::page::{BOLD, DIM, GOOD, Line, NOTICE, Page};
use crate::text::Folder;
use crate::{WriteError, file, json};
use serde::{Serialize, Serializer};
use std::path::{Path, PathBuf};

/// What `init` found and wrote.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Scaffold {
    /// Those of the file that it was given.
    pub kernels: Vec<FoundKernel>,
    /// In the order to show them.
    pub files: Vec<ScaffoldFile>,
    /// What to do before the next commands.
    #[serde(skip)]
    pub advice: Option<String>,
    /// The commands to run next.
    pub next: Vec<String>,
}

/// One kernel of a [`Scaffold`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct FoundKernel {
    /// As a spec names it.
    pub name: String,
    /// Its name and parameters, as they are declared.
    pub signature: String,
    /// The file that defines it.
    #[serde(serialize_with = "lossy")]
    pub file: PathBuf,
    /// The line where that starts.
    pub line: u32,
    /// Its spec, if it was chosen.
    #[serde(serialize_with = "lossy_if_any")]
    pub spec: Option<PathBuf>,
}

/// One file of a [`Scaffold`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ScaffoldFile {
    /// Where it is.
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    /// False if it was there already, and is unchanged.
    pub written: bool,
}

impl Scaffold {
    /// Prints the kernels and the files on stdout.
    pub fn print(&self) {
        let (folder, mut page) = (Folder::current(), Page::default());
        for kernel in &self.kernels {
            let place = format!("  {}:{}", folder.path(&kernel.file), kernel.line);
            page.push(Line::default().styled(BOLD, &kernel.name).styled(DIM, place));
            page.push(Line::indented(4).text(&kernel.signature));
        }
        if !page.is_empty() {
            page.blank();
        }
        for file in &self.files {
            let (style, verb) = if file.written { (GOOD, "wrote ") } else { (NOTICE, "kept  ") };
            page.push(Line::default().styled(style, verb).text(folder.path(&file.path)));
        }
        page.print();
    }

    /// Prints what to do next.
    pub fn print_next(&self) {
        let mut page = Page::default();
        let advice = self.advice.as_ref().map(|advice| format!("{advice} ")).unwrap_or_default();
        page.push(Line::default());
        page.push(Line::default().text(advice + "Next:"));
        for command in &self.next {
            page.push(Line::indented(4).styled(BOLD, command));
        }
        page.print();
    }

    /// Writes it as JSON, in the way of [`write`](crate::write).
    pub fn write_json(&self, path: impl AsRef<Path>) -> Result<(), WriteError> {
        file::save(path.as_ref(), json::document(None, self))
    }
}

fn lossy_if_any<S: Serializer>(path: &Option<PathBuf>, serializer: S) -> Result<S::Ok, S::Error> {
    path.as_deref().map(Path::to_string_lossy).serialize(serializer)
}
