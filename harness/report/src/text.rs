//! Making other programs' text safe and short enough to show.

use std::borrow::Cow;
use std::fmt::Write as _;
use std::path::Path;

/// Whether a character would drive a terminal, break or reorder a line, or make XML invalid.
pub(crate) fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// The text on one line, with each unprintable character spelled out, as `\x1b`.
pub(crate) fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        // Writing to a `String` can't fail.
        let _ = match c {
            '\n' | '\r' | '\t' => write!(escaped, "{}", c.escape_default()),
            _ if !is_unprintable(c) => escaped.write_char(c),
            _ if c.is_ascii() => write!(escaped, "\\x{:02x}", u32::from(c)),
            _ => write!(escaped, "{}", c.escape_unicode()),
        };
    }
    escaped
}

/// The lines of a log, without its colours and the blank lines around it, and with tabs expanded.
pub(crate) fn log_lines(log: &str) -> Vec<String> {
    let log = without_colours(log);
    let lines = log.trim_end().lines().skip_while(|line| line.trim().is_empty());
    lines.map(expand_tabs).collect()
}

/// Drops `ESC [ … m`. Any other sequence is left for [`escape`] to show.
fn without_colours(log: &str) -> String {
    let mut pieces = log.split("\x1b[");
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let end = piece.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';');
        // GCC follows each colour with "erase to the end of the line".
        match end.strip_prefix(['m', 'K']) {
            Some(rest) => plain.push_str(rest),
            None => plain.extend(["\x1b[", piece]),
        }
    }
    plain
}

fn expand_tabs(line: &str) -> String {
    let mut expanded = String::with_capacity(line.len());
    let mut column = 0;
    for c in line.chars() {
        let (c, count) = if c == '\t' { (' ', 8 - column % 8) } else { (c, 1) };
        expanded.extend(std::iter::repeat_n(c, count));
        column += count;
    }
    expanded
}

/// How much of a log is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Limit {
    lines: usize,
    bytes: usize,
}

impl Limit {
    pub(crate) const SHORT: Self = Self { lines: 40, bytes: 8 << 10 };
    pub(crate) const LONG: Self = Self { lines: 400, bytes: 64 << 10 };
    pub(crate) const NONE: Self = Self { lines: usize::MAX, bytes: usize::MAX };

    /// Cuts the middle out of a long log: its start has the first error, and its end the last words.
    pub(crate) fn cut(self, log: &str) -> Cow<'_, str> {
        let log = log.trim_end();
        let (lines, bytes) = (self.lines / 2, self.bytes / 2);
        let head = log.match_indices('\n').nth(lines - 1).map_or(log.len(), |(at, _)| at);
        let tail = log.rmatch_indices('\n').nth(lines - 1).map_or(0, |(at, _)| at + 1);
        let head = log.floor_char_boundary(head.min(bytes));
        let tail = log.ceil_char_boundary(tail.max(log.len().saturating_sub(bytes)));
        let middle = log.get(head..tail).unwrap_or_default().trim_matches('\n');
        let amount = match middle.lines().count() {
            0 => return log.into(),
            1 => crate::words::count(middle.len() as u64, "byte"),
            lines => crate::words::count(lines as u64, "line"),
        };
        format!("{}\n[… {amount} left out …]\n{}", &log[..head], &log[tail..]).into()
    }
}

/// The folder that paths are shown relative to.
#[derive(Clone, Debug, Default)]
pub(crate) struct Folder {
    /// With its final slash. `None` for the root, below which every path would lose its slash.
    prefix: Option<String>,
}

impl Folder {
    pub(crate) fn new(path: &Path) -> Self {
        let path = path.to_string_lossy();
        let path = path.trim_end_matches('/');
        Self { prefix: (!path.is_empty()).then(|| format!("{path}/")) }
    }

    pub(crate) fn current() -> Self {
        std::env::current_dir().map(|path| Self::new(&path)).unwrap_or_default()
    }

    /// The text, with each path in it that is below this folder made relative.
    pub(crate) fn relative(&self, text: &str) -> String {
        let Some(prefix) = &self.prefix else { return text.to_owned() };
        let opens = |c: char| c.is_whitespace() || "'\"`([<‘“".contains(c);
        let mut shown = String::with_capacity(text.len());
        let mut copied = 0;
        for (at, _) in text.match_indices(prefix.as_str()) {
            let end = at + prefix.len();
            let starts_path = text[..at].chars().next_back().is_none_or(opens);
            let goes_on =
                text[end..].starts_with(|c: char| c.is_alphanumeric() || "._".contains(c));
            if starts_path && goes_on {
                shown.push_str(&text[copied..at]);
                copied = end;
            }
        }
        shown + &text[copied..]
    }

    pub(crate) fn path(&self, path: &Path) -> String {
        self.relative(&path.to_string_lossy())
    }
}
