//! The tokens of the user's part of a preprocessed file, and edits to them.

use crate::compile::entries::{KERNELS, SYMBOLS};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::PathBuf;
use warpdiff_cxx::lexer::{self, LineCounter, TokenKind};
use warpdiff_hal::Place;

struct Token<'a> {
    kind: TokenKind,
    bytes: Range<usize>,
    file: &'a str,
    line: u32,
    /// The other bracket of a pair, else the token itself.
    partner: usize,
}

/// Where a function may run, or a pass builds for. `Device` is for `__host__ __device__` too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::compile) enum Space {
    Host,
    Device,
}

#[derive(Default)]
struct Edit {
    before: String,
    instead: Option<String>,
    after: String,
}

/// Tokens by index. An index past either end is an empty token, so callers can look around freely.
pub(super) struct Tokens<'a> {
    source: &'a str,
    tokens: Vec<Token<'a>>,
    /// `#pragma unroll` lines: clang wants a loop right after one, and a constant in it.
    hints: Vec<Range<usize>>,
    /// `__host__`, `__device__` and `__global__`, which are no tokens, by the token that follows.
    spaces: BTreeSet<(usize, Space)>,
    /// The tokens that follow `__global__`.
    kernels: BTreeSet<usize>,
    /// Whether a pragma sets how floating-point expressions are evaluated.
    pub has_float_pragma: bool,
    edits: BTreeMap<usize, Edit>,
}

impl<'a> Tokens<'a> {
    /// Scans all but the exported functions and the system headers, ours among them.
    pub fn scan(source: &'a str) -> Self {
        let mut all = Self {
            source,
            tokens: Vec::new(),
            hints: Vec::new(),
            spaces: BTreeSet::new(),
            kernels: BTreeSet::new(),
            has_float_pragma: false,
            edits: BTreeMap::new(),
        };
        // For each file being included, whether it is a system header.
        let mut system = vec![false];
        // The last line marker's file and number, and the line of the text that it speaks of.
        let (mut file, mut first_number, mut first_line) = ("", 1u32, 1);
        let mut lines = LineCounter::new(source);
        for token in lexer::scan(source) {
            if !token.is_directive() {
                if system.last() == Some(&true) || [KERNELS, SYMBOLS].contains(&file) {
                    continue;
                }
                if token.text == "__host__" {
                    all.spaces.insert((all.len(), Space::Host));
                } else if token.text == "__device__" || token.text == "__global__" {
                    all.spaces.insert((all.len(), Space::Device));
                    all.kernels.extend((token.text == "__global__").then_some(all.len()));
                } else {
                    let line =
                        first_number.saturating_add(lines.line(token.bytes.start) - first_line);
                    let partner = all.tokens.len();
                    all.tokens.push(Token {
                        kind: token.kind,
                        bytes: token.bytes,
                        file,
                        line,
                        partner,
                    });
                }
                continue;
            }
            let parts = lexer::directive(source, &token);
            let words: Vec<_> = parts.iter().map(|part| &*part.text).collect();
            match words[..] {
                ["pragma", "unroll" | "nounroll", ..]
                | ["pragma", "clang", "loop", ..]
                | ["pragma", "GCC", "unroll", ..] => all.hints.push(token.bytes),
                ["pragma", "clang", "fp", ..]
                | ["pragma", "STDC", "FP_CONTRACT", ..]
                | ["pragma", "float_control", ..] => {
                    all.has_float_pragma |= system.last() != Some(&true)
                }
                // A line marker: `# LINE "FILE" FLAGS`.
                [number, _, ref flags @ ..] if parts[1].kind == TokenKind::String => {
                    let Ok(number) = number.parse() else { continue };
                    file = &source[parts[1].bytes.start + 1..parts[1].bytes.end - 1];
                    (first_number, first_line) = (number, lines.line(token.bytes.end) + 1);
                    if flags.contains(&"1") {
                        system.push(flags.contains(&"3"));
                    } else if flags.contains(&"2") {
                        system.pop();
                    }
                }
                _ => {}
            }
        }
        all.pair_brackets();
        all
    }

    fn pair_brackets(&mut self) {
        let mut open = Vec::new();
        for at in 0..self.len() {
            match self.text(at) {
                "(" | "[" | "{" => open.push(at),
                ")" | "]" | "}" => {
                    if let Some(partner) = open.pop() {
                        (self.tokens[at].partner, self.tokens[partner].partner) = (partner, at);
                    }
                }
                _ => {}
            }
        }
    }

    pub fn len(&self) -> usize {
        self.tokens.len()
    }

    /// A token as it was scanned, whatever has been done to it since.
    pub fn text(&self, at: usize) -> &'a str {
        self.tokens.get(at).map_or("", |token| &self.source[token.bytes.clone()])
    }

    pub fn previous(&self, at: usize) -> &'a str {
        self.text(at.wrapping_sub(1))
    }

    /// Whether a token is an identifier or a keyword.
    pub fn is_word(&self, at: usize) -> bool {
        self.tokens.get(at).is_some_and(|token| token.kind == TokenKind::Word)
    }

    /// Whether a token is one of the keywords that name arithmetic types.
    pub fn is_fundamental(&self, at: usize) -> bool {
        let words =
            ["bool", "char", "short", "int", "long", "signed", "unsigned", "float", "double"];
        words.contains(&self.text(at))
    }

    /// Where the specifiers before the tokens of a range, or its attributes, let a function run.
    pub fn space(&self, range: Range<usize>) -> Option<Space> {
        self.spaces(range).max()
    }

    /// Whether one of them names this space.
    pub fn specifies(&self, range: Range<usize>, space: Space) -> bool {
        self.spaces(range).any(|found| found == space)
    }

    /// Whether one of them is `__global__`.
    pub fn is_kernel(&self, range: Range<usize>) -> bool {
        self.kernels.range(range).next().is_some()
    }

    fn spaces(&self, range: Range<usize>) -> impl Iterator<Item = Space> {
        let specified = self.spaces.range((range.start, Space::Host)..(range.end, Space::Host));
        let attributes = range.filter(|&at| matches!(self.previous(at), "(" | ","));
        let attributes = attributes.filter_map(|at| match self.text(at) {
            "host" => Some(Space::Host),
            "device" | "global" => Some(Space::Device),
            _ => None,
        });
        specified.map(|&(_, space)| space).chain(attributes)
    }

    /// The `>` that would match this `<`, if they were a template's.
    pub fn closing_angle(&self, open: usize) -> Option<usize> {
        let mut depth = 0;
        for at in self.outermost(open..self.len()) {
            depth += i32::from(self.text(at) == "<") - i32::from(self.text(at) == ">");
            if self.text(at) == ";" || self.partner(at) < at || depth <= 0 {
                return (self.text(at) == ">" && at > open).then_some(at);
            }
        }
        None
    }

    /// The bracket that matches this one; for any other token, itself.
    pub fn partner(&self, at: usize) -> usize {
        self.tokens.get(at).map_or(at, |token| token.partner)
    }

    /// The token after this one, or after the group that it opens.
    pub fn skip(&self, at: usize) -> usize {
        self.partner(at).max(at) + 1
    }

    /// The tokens of a range that are in no group, and the groups' opening brackets.
    pub fn outermost(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(range.start), |&at| Some(self.skip(at)))
            .take_while(move |&at| at < range.end)
    }

    /// The first of `wanted` from `start` on, outside groups; or else the end of the enclosing group.
    pub fn find(&self, start: usize, wanted: &[&str]) -> usize {
        let ends = |&at: &usize| wanted.contains(&self.text(at)) || self.partner(at) < at;
        self.outermost(start..self.len()).find(ends).unwrap_or(self.len())
    }

    /// The first token of the declaration or simple statement that holds this one.
    pub fn start_of_statement(&self, mut at: usize) -> usize {
        while at > 0 && !matches!(self.previous(at), ";" | "{" | "}" | "(" | "[") {
            at = self.partner(at - 1).min(at - 1);
        }
        at
    }

    /// Whether any token of a range is one of these.
    pub fn any(&self, mut range: Range<usize>, words: &[&str]) -> bool {
        range.any(|at| words.contains(&self.text(at)))
    }

    /// A range's text, on one line.
    pub fn join(&self, range: Range<usize>) -> String {
        let mut text = String::new();
        for at in range {
            let apart = at > 0 && self.tokens[at - 1].bytes.end < self.tokens[at].bytes.start;
            text.extend([if apart { " " } else { "" }, self.text(at)]);
        }
        text
    }

    pub fn files(&self) -> Vec<PathBuf> {
        let files: BTreeSet<_> = self.tokens.iter().map(|token| token.file).collect();
        files.into_iter().map(|file| unescape(file).into()).collect()
    }

    pub fn line(&self, at: usize) -> u32 {
        self.tokens[at].line
    }

    pub fn place(&self, at: usize) -> Place {
        let Token { file, line, .. } = self.tokens[at];
        Place { file: unescape(file).into(), line }
    }

    /// The directive that gives the next line this token's file and number.
    pub fn line_marker(&self, at: usize) -> String {
        let Token { file, line, .. } = self.tokens[at];
        format!("# {line} \"{file}\"")
    }

    /// Puts text before a token, inside whatever was put there earlier.
    pub fn open(&mut self, at: usize, text: &str) {
        self.edits.entry(at).or_default().before += text;
    }

    /// Puts text after a token, outside whatever was put there earlier.
    pub fn close(&mut self, at: usize, text: &str) {
        self.edits.entry(at).or_default().after += text;
    }

    pub fn replace(&mut self, at: usize, text: &str) {
        self.edits.entry(at).or_default().instead = Some(text.to_owned());
    }

    /// Removes tokens, with what was put between them.
    pub fn remove(&mut self, range: Range<usize>) {
        for at in range.clone() {
            let edit = self.edits.entry(at).or_default();
            edit.instead = Some(String::new());
            if at > range.start {
                edit.before.clear();
            }
            if at + 1 < range.end {
                edit.after.clear();
            }
        }
    }

    /// The whole source, edited.
    pub fn render(&self) -> String {
        let mut changes: Vec<_> =
            self.hints.iter().map(|hint| (hint.clone(), String::new())).collect();
        for (&at, Edit { before, instead, after }) in self.edits.range(..self.len()) {
            let token = instead.as_deref().unwrap_or(self.text(at));
            changes.push((self.tokens[at].bytes.clone(), format!("{before}{token}{after}")));
        }
        changes.sort_by_key(|(bytes, _)| bytes.start);
        let (mut text, mut copied) = (String::new(), 0);
        for (bytes, new) in changes {
            text.extend([&self.source[copied..bytes.start], &new]);
            copied = bytes.end;
        }
        text + &self.source[copied..]
    }
}

/// A file's name from a line marker, where clang writes bytes outside ASCII in octal.
fn unescape(name: &str) -> String {
    let (mut bytes, mut rest) = (Vec::new(), name.as_bytes());
    while let Some((&first, tail)) = rest.split_first() {
        let octal = || u8::from_str_radix(str::from_utf8(tail.get(..3)?).ok()?, 8).ok();
        let (byte, length) = match (first, tail.first()) {
            (b'\\', Some(&escaped)) => octal().map_or((escaped, 2), |byte| (byte, 4)),
            _ => (first, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
