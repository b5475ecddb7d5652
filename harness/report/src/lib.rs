//! One model of results, and a writer for each format. Only this crate prints.
//!
//! Rendering is pure: it turns the model into a `Page` of styled lines or into a string, and a thin
//! layer prints or writes that. Names and logs come from users' files and kernels, so all text enters
//! a page through one function that escapes it.
//!
//! Internal to warpdiff: this API may change in any release. The JSON that it writes does not.

mod check;
mod diagnosis;
mod failure;
mod figures;
mod file;
mod investigation;
mod json;
mod junit;
mod listing;
mod model;
mod page;
mod shell;
mod terminal;
mod text;
mod words;

#[cfg(test)]
mod tests;

pub use check::{Construct, HandWork, KernelFigures, Port, PortStatus, PortSummary, Rename};
pub use diagnosis::{Diagnosis, Probe};
pub use file::WriteError;
pub use investigation::{Experiment, Finding, Proposal, Timing};
pub use json::{ReadError, read_json};
pub use listing::{ListedTest, Listing};
pub use model::*;
pub use shell::shell_line;
pub use terminal::{Terminal, print_error};

use std::path::Path;

/// A format of report file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// The whole model, for scripts. [`read_json`] reads it back.
    Json,
    /// JUnit XML, for CI servers.
    Junit,
}

/// Writes a report, and the folders above it.
///
/// A file is replaced atomically. A device, a FIFO or a symbolic link is written through.
pub fn write(format: Format, report: &Report, path: &Path) -> Result<(), WriteError> {
    let contents = match format {
        Format::Json => json::render(report),
        Format::Junit => {
            junit::render(report, &text::Folder::current(), junit_report::OffsetDateTime::now_utc())
        }
    };
    file::save(path, contents)
}
