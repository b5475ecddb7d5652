//! What can go wrong in a backend.

use crate::{Diagnostic, Kind, Place};
use serde::{Deserialize, Serialize};
use std::fmt;

/// Something that went wrong in building or running one test. Code decides by its fields, and
/// `Display` words it for the user: the summary, the diagnostics, and then the remarks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub struct Fault {
    /// Its class.
    pub kind: Kind,
    /// What happened. It is empty where the diagnostics say it all.
    pub summary: String,
    /// The lines involved, the chief one first.
    pub places: Vec<Place>,
    /// Whether the summary gives the chief line itself.
    pub summary_has_place: bool,
    /// What a compiler said.
    pub diagnostics: Vec<Diagnostic>,
    /// Notes and help, in the order in which they are shown.
    pub remarks: Vec<Remark>,
    /// The buffer or shared array involved.
    pub buffer: Option<String>,
    /// Whether the process must not run another kernel, as after a GPU fault.
    pub fatal: bool,
    /// Whether the spec's host functions are to blame, and not the kernel.
    pub in_host_function: bool,
}

/// A line that follows a fault's summary.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Remark {
    /// A fact that bears on it.
    Note(String),
    /// What to do about it.
    Help(String),
}

impl Fault {
    /// A fault after which the worker can go on.
    pub fn new(kind: Kind, summary: impl Into<String>) -> Self {
        Self {
            kind,
            summary: summary.into(),
            places: Vec::new(),
            summary_has_place: false,
            diagnostics: Vec::new(),
            remarks: Vec::new(),
            buffer: None,
            fatal: false,
            in_host_function: false,
        }
    }

    /// The same, with a summary that starts `FILE:LINE: ` for the first of `places`, if there is one.
    pub fn located(kind: Kind, places: Vec<Place>, what: impl fmt::Display) -> Self {
        let summary = match places.first() {
            Some(Place { file, line }) => format!("{}:{line}: {what}", file.display()),
            None => what.to_string(),
        };
        Self { summary_has_place: !places.is_empty(), places, ..Self::new(kind, summary) }
    }

    /// Adds a line that is involved.
    pub fn at(mut self, place: Place) -> Self {
        self.places.push(place);
        self
    }

    /// Names the buffer that is involved.
    pub fn in_buffer(mut self, name: &str) -> Self {
        self.buffer = Some(name.to_owned());
        self
    }

    /// Adds a fact that bears on it.
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.remarks.push(Remark::Note(note.into()));
        self
    }

    /// Adds what to do about it.
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.remarks.push(Remark::Help(help.into()));
        self
    }

    /// Says where it happened, before the summary: `on the reference, cpu: …`.
    pub fn within(mut self, context: impl fmt::Display) -> Self {
        self.summary = format!("{context}: {}", self.summary).trim_end().to_owned();
        self
    }

    /// Marks the worker as unfit to run another kernel.
    pub fn fatal(mut self) -> Self {
        self.fatal = true;
        self
    }

    /// The compiler's errors.
    pub fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.diagnostics.iter().filter(|diagnostic| diagnostic.is_error())
    }

    /// Whether its text gives the chief line as `FILE:LINE:`, so that a report need not repeat it.
    pub fn shows_place(&self) -> bool {
        // NVRTC, which gives no column, writes `FILE(LINE)`.
        let gives =
            |said: &Diagnostic| said.column.is_some() && said.place.as_ref() == self.places.first();
        self.summary_has_place || self.diagnostics.iter().any(gives)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let summary = Some(&*self.summary).filter(|summary| !summary.is_empty());
        let said = self.diagnostics.iter().flat_map(|diagnostic| &diagnostic.lines);
        f.write_str(
            &Vec::from_iter(summary.into_iter().chain(said.map(String::as_str))).join("\n"),
        )?;
        self.remarks.iter().try_for_each(|remark| match remark {
            Remark::Note(note) => write!(f, "\nnote: {note}"),
            Remark::Help(help) => write!(f, "\nhelp: {help}"),
        })
    }
}

/// Why a toolchain or a device can't be used here.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Unavailable {
    /// The cause, and what to do.
    pub message: String,
    /// Whether the machine has such a GPU all the same. `auto` must not fall back from it.
    pub hardware_present: bool,
}

impl From<Unavailable> for Fault {
    fn from(why: Unavailable) -> Self {
        Self::new(Kind::Unavailable, why.message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(line: u32) -> Place {
        Place { file: "/k.cu".into(), line }
    }

    #[test]
    fn the_text_has_the_place_the_summary_and_then_the_remarks_in_order() {
        let fault = Fault::located(Kind::Race, vec![line(7), line(3)], "two stores");
        let fault = fault.help("add a barrier").note("seen once").within("on cpu");
        assert_eq!(
            fault.to_string(),
            "on cpu: /k.cu:7: two stores\nhelp: add a barrier\nnote: seen once"
        );
        assert!(fault.shows_place());
    }

    #[test]
    fn text_that_only_looks_like_a_place_or_an_error_is_neither() {
        let fault = Fault::new(Kind::Crash, "it printed /k.cu:7: error: x").at(line(7));
        assert!(!fault.shows_place());
        assert_eq!(fault.errors().count(), 0);
    }
}
