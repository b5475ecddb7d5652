//! Making other programs' text safe to show.

use std::fmt::Write as _;
use std::path::Path;
use warpdiff_results::is_unprintable;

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

pub(crate) fn expand_tabs(line: &str) -> String {
    let mut expanded = String::with_capacity(line.len());
    let mut column = 0;
    for c in line.chars() {
        let (c, count) = if c == '\t' { (' ', 8 - column % 8) } else { (c, 1) };
        expanded.extend(std::iter::repeat_n(c, count));
        column += count;
    }
    expanded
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
