//! The report files that a client asks for.

use serde::Deserialize;
use std::path::PathBuf;
use warpdiff_report::{self as report, Format, Occupant};
use warpdiff_results::Report;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Files {
    json: Option<PathBuf>,
    junit: Option<PathBuf>,
    markdown: Option<PathBuf>,
    html: Option<PathBuf>,
}

impl Files {
    /// Writes each that can be written. The error is that of the first that can't.
    pub fn write(&self, report: &Report) -> Result<(), String> {
        let files = [
            (Format::Json, &self.json),
            (Format::Junit, &self.junit),
            (Format::Markdown, &self.markdown),
            (Format::Html, &self.html),
        ];
        let written = files.map(|(format, path)| match path {
            None => Ok(()),
            // Stdout carries the replies.
            Some(path) if report::is_stdout(path) || Occupant::of(path) == Occupant::Input => {
                Err(format!("no report replaces {}: give it another name", path.display()))
            }
            Some(path) => report::write(format, report, path).map_err(|error| error.to_string()),
        });
        written.into_iter().collect()
    }
}
