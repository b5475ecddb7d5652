//! One model of results, and a writer for each format. Only this crate prints.
//!
//! Rendering is pure: it turns the model into a `Page` of styled lines or into a string, and a thin
//! layer prints or writes that. Names and logs come from users' files and kernels, so all text enters
//! a page through one function that escapes it.
//!
//! Internal to warpdiff: this API may change in any release. The JSON that it writes does not.

mod bits;
mod check;
mod comparison;
mod diagnosis;
mod failure;
mod figures;
mod file;
mod github;
mod html;
mod investigation;
mod json;
mod junit;
mod listing;
mod markdown;
mod matrix;
mod model;
mod page;
mod runs;
mod scaffold;
mod shell;
mod terminal;
mod text;
mod words;

#[cfg(test)]
mod tests;

pub use check::{Construct, HandWork, KernelFigures, Port, PortStatus, PortSummary, Rename};
pub use diagnosis::{Diagnosis, Probe};
pub use file::{WriteError, is_stdout, make_way_for};
pub use github::tell_github;
pub use investigation::{Experiment, Finding, Proposal, Timing};
pub use json::{ReadError, read_json};
pub use listing::{ListedTest, Listing};
pub use model::*;
pub use runs::{RelativeTime, Run, Share};
pub use scaffold::{FoundKernel, Scaffold, ScaffoldFile};
pub use shell::shell_line;
pub use terminal::{Terminal, print_error, print_warning};

use std::path::Path;

/// A format of report file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// The whole model, for scripts. [`read_json`] reads it back.
    Json,
    /// JUnit XML, for CI servers.
    Junit,
    /// GitHub's Markdown, for a job summary or a comment.
    Markdown,
    /// One self-contained page.
    Html,
}

/// Writes a report, and the folders above it.
///
/// A file is replaced atomically. A device, a FIFO or a symbolic link is written through.
pub fn write(format: Format, report: &Report, path: &Path) -> Result<(), WriteError> {
    let contents = match format {
        Format::Json => json::render(report),
        Format::Markdown => Ok(markdown::render(report, &text::Folder::current())),
        Format::Html => html::render(report, &text::Folder::current()),
        Format::Junit => {
            junit::render(report, &text::Folder::current(), junit_report::OffsetDateTime::now_utc())
        }
    };
    file::save(path, contents)
}
