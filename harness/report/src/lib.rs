//! A writer for each format: the terminal, JSON, JUnit, Markdown, HTML, LCOV and GitHub's annotations.
//! Only this crate prints.
//!
//! Rendering is pure: it turns the model of results into a `Page` of styled lines or into a string,
//! and a thin layer prints or writes that. Names and logs come from users' files and kernels, so all
//! text enters a page through one function that escapes it.
//!
//! It uses `results`, and the types that results are made of. It knows nothing of `engine` or of any
//! backend. Internal to warpdiff: this API may change in any release.

#![forbid(unsafe_code)]

mod bits;
mod check;
mod comparison;
mod coverage;
mod diagnosis;
mod failure;
mod file;
mod github;
mod html;
mod installation;
mod investigation;
mod json;
mod junit;
mod limit;
mod listing;
mod markdown;
mod matrix;
mod occupant;
mod operators;
mod origin;
mod page;
mod qualification;
mod scaffold;
mod tensors;
mod terminal;
mod text;
mod words;

#[cfg(test)]
mod tests;

pub use diagnosis::print_diagnosis;
pub use file::{WriteError, is_stdout, is_stream, make_way_for};
pub use github::tell_github;
pub use installation::{SetupTerminal, print_installation};
pub use listing::print_listing;
pub use occupant::Occupant;
pub use operators::operators_text;
pub use qualification::print_qualification;
pub use scaffold::{print_next_steps, print_scaffold};
pub use terminal::{Terminal, print_error, print_warning, result_text};

use std::path::Path;
use warpdiff_results::Report;

/// A format of report file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// The whole model, for scripts. [`warpdiff_results::read_json`] reads it back.
    Json,
    /// JUnit XML, for CI servers.
    Junit,
    /// GitHub's Markdown, for a job summary or a comment.
    Markdown,
    /// One self-contained page.
    Html,
    /// The coverage alone, as LCOV. A report that has none leaves no file.
    Lcov,
}

/// Writes a report, and the folders above it.
///
/// A file is replaced atomically. A device, a FIFO or a symbolic link is written through.
pub fn write(format: Format, report: &Report, path: &Path) -> Result<(), WriteError> {
    file::save(path, render(format, report))?;
    if format == Format::Lcov && report.coverage.is_none() {
        file::remove(path);
    }
    Ok(())
}

/// Gets rid of what is in a file that [`write()`] failed on, in a way that needs no free space.
/// The file then holds `report` if that fits, and else is empty or gone.
pub fn retract(format: Format, report: &Report, path: &Path) {
    file::overwrite(path, render(format, report).unwrap_or_default().as_bytes());
}

fn render(format: Format, report: &Report) -> std::io::Result<String> {
    match format {
        Format::Json => json::render(report),
        Format::Markdown => Ok(markdown::render(report, &text::Folder::current())),
        Format::Html => html::render(report, &text::Folder::current()),
        Format::Lcov => report.coverage.as_ref().map_or(Ok(String::new()), coverage::lcov::render),
        Format::Junit => {
            junit::render(report, &text::Folder::current(), junit_report::OffsetDateTime::now_utc())
        }
    }
}

/// Writes a listing, a diagnosis or a scaffold as JSON, in the way of [`write()`].
pub fn write_json(document: &impl serde::Serialize, path: &Path) -> Result<(), WriteError> {
    file::save(path, json::document(None, document))
}
