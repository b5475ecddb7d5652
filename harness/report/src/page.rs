//! Styled lines. Text is escaped on its way in, so a page is safe to print whatever it was given.

use crate::text::{escape, log_lines};
use anstyle::{AnsiColor, Style};
use std::io::Write as _;
use std::sync::atomic::{AtomicBool, Ordering};
use unicode_width::UnicodeWidthStr;

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default().bold();
pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(crate) const NOTICE: Style = AnsiColor::Yellow.on_default().bold();

/// Whether stdout is kept for a report, so that all else goes to stderr.
pub(crate) static STDOUT_IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// Prints to stdout, if that is free. Errors are dropped: a reader that has gone, as `head` does,
/// must not stop the run, whose exit status and report files still count.
pub(crate) fn print(text: &str) {
    if STDOUT_IS_TAKEN.load(Ordering::Relaxed) {
        return eprint(text);
    }
    let mut stdout = anstream::stdout().lock();
    let _ = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush());
}

fn eprint(text: &str) {
    let _ = anstream::stderr().lock().write_all(text.as_bytes());
}

/// The columns that a text takes once it is on a line.
pub(crate) fn width(text: &str) -> usize {
    escape(text).width()
}

/// The width of a column that holds these texts.
pub(crate) fn widest(texts: impl IntoIterator<Item = impl AsRef<str>>) -> usize {
    texts.into_iter().map(|text| width(text.as_ref())).max().unwrap_or(0)
}

/// One line, as runs of one style.
#[derive(Clone, Debug, Default)]
pub(crate) struct Line(Vec<(Style, String)>);

impl Line {
    pub(crate) fn indented(columns: usize) -> Self {
        Self::default().pad_to(columns)
    }

    pub(crate) fn styled(mut self, style: Style, text: impl AsRef<str>) -> Self {
        let text = escape(text.as_ref());
        match self.0.last_mut() {
            _ if text.is_empty() => {}
            Some((last, run)) if *last == style => run.push_str(&text),
            _ => self.0.push((style, text)),
        }
        self
    }

    pub(crate) fn text(self, text: impl AsRef<str>) -> Self {
        self.styled(PLAIN, text)
    }

    pub(crate) fn then(self, rest: Self) -> Self {
        rest.0.into_iter().fold(self, |line, (style, text)| line.styled(style, text))
    }

    pub(crate) fn pad_to(self, column: usize) -> Self {
        let missing = column.saturating_sub(self.width());
        self.text(" ".repeat(missing))
    }

    pub(crate) fn width(&self) -> usize {
        self.0.iter().map(|(_, text)| text.width()).sum()
    }

    pub(crate) fn plain(&self) -> String {
        self.0.iter().map(|(_, text)| text.as_str()).collect()
    }

    /// With colours, and with no command to a CI runner. GitHub's obeys a line that starts with `::`,
    /// even after spaces, and `##[` anywhere; Azure's obeys `##vso[` anywhere.
    fn ansi(&self) -> String {
        let mut guard = self.plain().trim_start().starts_with("::");
        let mut line = String::new();
        for (style, text) in &self.0 {
            let mut text = text.replace("##[", "##\\[").replace("##vso[", "##vso\\[");
            if guard && let Some(at) = text.find(':') {
                text.insert(at, '\\');
                guard = false;
            }
            line += &format!("{style}{text}{style:#}");
        }
        line
    }
}

/// Lines, ready to print or to put in a file.
#[derive(Clone, Debug, Default)]
pub(crate) struct Page(Vec<Line>);

impl Page {
    pub(crate) fn push(&mut self, mut line: Line) {
        while let Some((_, text)) = line.0.last_mut() {
            text.truncate(text.trim_end_matches(' ').len());
            if !text.is_empty() {
                break;
            }
            line.0.pop();
        }
        self.0.push(line);
    }

    pub(crate) fn blank(&mut self) {
        self.push(Line::default());
    }

    pub(crate) fn append(&mut self, page: Self) {
        self.0.extend(page.0);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds a text of any number of lines: the first after `head`, and the others below the first.
    pub(crate) fn hang(&mut self, head: Line, text: &str) {
        let indent = Line::indented(head.width());
        self.hang_with(head, &indent, text);
    }

    /// Adds a text of any number of lines: the first after `head`, and each other after `margin`.
    pub(crate) fn hang_with(&mut self, head: Line, margin: &Line, text: &str) {
        let mut lines = log_lines(text).into_iter();
        self.push(head.text(lines.next().unwrap_or_default()));
        for line in lines {
            self.push(margin.clone().text(line));
        }
    }

    pub(crate) fn plain(&self) -> String {
        self.0.iter().map(|line| line.plain() + "\n").collect()
    }

    pub(crate) fn ansi(&self) -> String {
        self.0.iter().map(|line| line.ansi() + "\n").collect()
    }

    /// Without colours, and still with no command to a CI runner.
    pub(crate) fn logged(&self) -> String {
        self.0.iter().map(|line| Line(vec![(PLAIN, line.plain())]).ansi() + "\n").collect()
    }

    pub(crate) fn print(&self) {
        print(&self.ansi());
    }

    pub(crate) fn eprint(&self) {
        eprint(&self.ansi());
    }
}
