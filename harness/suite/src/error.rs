//! Errors that point into a spec.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use warpdiff_hal::{Fault, Kind, Place, shown_path};

/// A fault in a spec. `Display` gives `file:line:column: cause`, the quoted line with a caret, and
/// `help: …`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub struct SpecError {
    /// Where the fault is, if it is in a file.
    pub place: Option<Place>,
    /// The cause.
    pub message: String,
    /// What to do about it.
    pub help: Option<String>,
    /// The text at `place`.
    pub excerpt: Option<Box<Excerpt>>,
}

/// A quoted line, and the part of it that is at fault.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Excerpt {
    /// The whole line.
    pub text: String,
    /// The first character at fault, from 1.
    pub column: usize,
    /// How many characters are at fault.
    pub width: usize,
}

impl SpecError {
    /// An error that is at no line of any file.
    pub fn new(message: impl Into<String>) -> Self {
        Self { place: None, message: message.into(), help: None, excerpt: None }
    }

    /// Adds a suggestion.
    #[must_use]
    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}

impl From<SpecError> for Fault {
    fn from(error: SpecError) -> Self {
        let (places, help) = (Vec::from_iter(error.place.clone()), error.help.clone());
        let fault = Self::new(Kind::Spec, SpecError { help: None, ..error }.to_string());
        let fault = Self { summary_has_place: !places.is_empty(), places, ..fault };
        help.into_iter().fold(fault, Self::help)
    }
}

impl fmt::Display for SpecError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.place, &self.excerpt) {
            (Some(place), Some(excerpt)) => {
                let (text, carets) = excerpt.underlined();
                let margin = " ".repeat(place.line.to_string().len());
                writeln!(f, "{place}:{}: {}", excerpt.column, self.message)?;
                write!(f, "  {} | {text}\n  {margin} | {carets}", place.line)?;
            }
            (Some(place), None) => write!(f, "{place}: {}", self.message)?,
            (None, _) => f.write_str(&self.message)?,
        }
        self.help.iter().try_for_each(|help| write!(f, "\nhelp: {help}"))
    }
}

impl Excerpt {
    /// The line, cut to the fault's surroundings if it is long, and the carets to go under it.
    fn underlined(&self) -> (String, String) {
        const CONTEXT: usize = 120;
        let start = self.column.saturating_sub(1);
        let skipped = start.saturating_sub(CONTEXT);
        let text = self.text.chars().skip(skipped).take(2 * CONTEXT);
        let carets = " ".repeat(start - skipped) + &"^".repeat(self.width.clamp(1, CONTEXT));
        (text.map(|c| if c.is_control() { ' ' } else { c }).collect(), carets)
    }
}

/// The first byte of something in a [`Source`], and the byte after it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Span(usize, usize);

impl From<Range<usize>> for Span {
    fn from(range: Range<usize>) -> Self {
        Self(range.start, range.end)
    }
}

impl Span {
    pub fn fault(self, message: impl Into<String>) -> SpanError {
        SpanError { span: self, message: message.into(), help: None }
    }

    /// The span of a part of `text`, the string at this span. Where escapes or the matrix make
    /// the string differ from what is in the file, that is the whole span.
    pub fn part(self, text: &str, part: Range<usize>) -> Self {
        let quotes = match self.1.checked_sub(self.0 + text.len()) {
            Some(0) => 0,
            Some(2) => 1,
            _ => return self,
        };
        Self(self.0 + quotes + part.start, self.0 + quotes + part.end)
    }
}

/// A [`SpecError`] that has yet to be joined to its file.
#[derive(Clone, Debug)]
pub(crate) struct SpanError {
    pub span: Span,
    pub message: String,
    pub help: Option<String>,
}

impl SpanError {
    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Suggests the option that `word` is a slip for, or else lists them all.
    pub fn suggest<'a>(self, word: &str, options: impl IntoIterator<Item = &'a str>) -> Self {
        let options: Vec<&str> = options.into_iter().collect();
        match nearest(word, options.iter().copied()) {
            Some(option) => self.help(format!("did you mean `{option}`?")),
            None if options.is_empty() => self,
            None => self.help(format!("the choices are {}", quoted(options))),
        }
    }
}

/// The option that is close enough to `word` to have been meant.
pub(crate) fn nearest<'a>(
    word: &str,
    options: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let word = word.to_lowercase();
    let distances = options.into_iter().map(|option| {
        let lower = option.to_lowercase();
        (strsim::osa_distance(&word, &lower), lower, option)
    });
    let close = distances.filter(|(distance, lower, _)| {
        let shorter = word.len().min(lower.len());
        let stem = shorter >= 3 && (word.starts_with(lower) || lower.starts_with(&word));
        stem || distance * 3 <= word.len().max(lower.len())
    });
    close.min_by_key(|(distance, ..)| *distance).map(|(.., option)| option)
}

/// The words in backticks, with commas between them.
pub(crate) fn quoted<T: fmt::Display>(words: impl IntoIterator<Item = T>) -> String {
    words.into_iter().map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", ")
}

/// A TOML file's text. A test carries its own, to quote it wherever an expression fails.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Source {
    pub path: PathBuf,
    pub text: Arc<str>,
    /// Where each path in the text led. Clones share it.
    #[serde(skip)]
    paths: Arc<Mutex<BTreeMap<String, PathBuf>>>,
    /// Whether a path that `paths` lacks is kept inside the file's folder.
    #[serde(skip)]
    sealed: bool,
}

impl Source {
    /// Whether it names this file or folder by a relative path.
    pub fn has_relative(&self, path: &Path) -> bool {
        self.paths()
            .iter()
            .any(|(written, found)| found == path && Path::new(written).is_relative())
    }

    /// A file from a bundle. Its paths lead where `paths` says, and else never out of its folder.
    pub fn sealed(path: &Path, text: &str, paths: BTreeMap<String, PathBuf>) -> Self {
        Self { path: path.into(), text: text.into(), paths: Mutex::new(paths).into(), sealed: true }
    }

    pub fn new(path: &Path, text: &str) -> Self {
        Self { path: path.into(), text: text.into(), paths: Arc::default(), sealed: false }
    }

    pub fn read(path: &Path) -> Result<Self, SpecError> {
        let bytes = std::fs::read(path)
            .map_err(|error| SpecError::new(format!("can't read {}: {error}", shown_path(path))))?;
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let source = Self::new(path, &String::from_utf8_lossy(bytes));
        match std::str::from_utf8(bytes) {
            Ok(_) => Ok(source),
            Err(error) => {
                let span = Span(error.valid_up_to(), error.valid_up_to());
                Err(source.error(span.fault("this is not UTF-8").help("save the file as UTF-8")))
            }
        }
    }

    /// The folder that the file's paths start from.
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Where a path in the text leads.
    pub fn resolve(&self, written: &str) -> PathBuf {
        let is_kept = |part: &Component| !self.sealed || matches!(part, Component::Normal(_));
        let parts = Path::new(written).components().filter(is_kept);
        let find = || crate::paths::tidy(&self.folder().join(PathBuf::from_iter(parts)));
        self.paths().entry(written.into()).or_insert_with(find).clone()
    }

    pub fn paths(&self) -> MutexGuard<'_, BTreeMap<String, PathBuf>> {
        self.paths.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn place(&self, span: Span) -> Place {
        let breaks = self.text.bytes().take(span.0).filter(|&byte| byte == b'\n').count();
        Place { file: self.path.clone(), line: breaks as u32 + 1 }
    }

    /// The numbers of the lines that a span touches.
    pub fn lines(&self, span: Span) -> std::ops::RangeInclusive<u32> {
        self.place(span).line..=self.place(Span(span.1, span.1)).line
    }

    pub fn error(&self, fault: SpanError) -> SpecError {
        let Span(start, end) = fault.span;
        let start = self.text.floor_char_boundary(start);
        let line_start = self.text[..start].rfind('\n').map_or(0, |at| at + 1);
        let text = self.text[line_start..].lines().next().unwrap_or_default();
        let before = |at: usize| text.char_indices().filter(|(i, _)| line_start + i < at).count();
        let excerpt = Excerpt {
            text: text.into(),
            column: before(start) + 1,
            width: before(end).saturating_sub(before(start)),
        };
        SpecError {
            place: Some(self.place(fault.span)),
            message: fault.message,
            help: fault.help,
            excerpt: Some(Box::new(excerpt)),
        }
    }
}
