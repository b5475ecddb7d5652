//! What the preprocessor's lines mean for a file's structure.

use super::tokens::{self, Token, text};

/// A file's tokens, sorted by the part that they play.
#[derive(Default)]
pub(crate) struct Lines<'a> {
    /// Every token outside `#if 0`, directives included.
    pub all: Vec<Token<'a>>,
    /// The tokens that give the file its structure. Where the branches of an `#if` each open a
    /// bracket, only the first counts, and its last token's bytes stretch over the others.
    pub code: Vec<Token<'a>>,
    /// Each `#define`'s offset, and the tokens after that word.
    pub defines: Vec<(usize, Vec<Token<'a>>)>,
    /// Each `#undef`'s offset and name.
    pub undefines: Vec<(usize, String)>,
    pub includes: Vec<Include>,
    pub conditions: Vec<Condition<'a>>,
}

pub(crate) struct Include {
    pub bytes: std::ops::Range<usize>,
    /// `None` where a macro gives it.
    pub header: Option<String>,
    /// Whether it is in quotes, as a project's own headers are.
    pub is_quoted: bool,
    /// The files of the snapshot that it could mean.
    pub files: Vec<usize>,
}

/// An `#if` with all its branches.
pub(crate) struct Condition<'a> {
    pub bytes: std::ops::Range<usize>,
    pub tests: Vec<Test<'a>>,
    /// Whether a branch leaves a bracket open, or closes one that it did not open.
    pub is_unbalanced: bool,
}

/// The `#if` or an `#elif` of a [`Condition`].
pub(crate) struct Test<'a> {
    pub bytes: std::ops::Range<usize>,
    /// The tokens after the `#`.
    pub words: Vec<Token<'a>>,
}

/// A [`Condition`] whose end has not been seen.
struct Open<'a> {
    condition: Condition<'a>,
    /// The depth of brackets at its start.
    depth: isize,
    branch: Branch,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Branch {
    Counts,
    /// An earlier branch changed the depth of brackets.
    Repeats,
    Dead,
}

impl<'a> Lines<'a> {
    pub fn scan(source: &'a str) -> Self {
        let (mut lines, mut open, mut depth) = (Self::default(), Vec::<Open>::new(), 0);
        for token in tokens::scan(source) {
            let branch = open.iter().map(|it| it.branch).max().unwrap_or(Branch::Counts);
            if token.is_directive() {
                let words = tokens::directive(source, &token);
                lines.follow(&token, &words, &mut open, depth);
                if branch != Branch::Dead {
                    lines.note(&token, &words);
                }
            } else if branch == Branch::Counts {
                depth += tokens::depth(&token);
                lines.code.push(token.clone());
            } else if let Some(last) = lines.code.last_mut().filter(|_| branch == Branch::Repeats) {
                last.bytes.end = token.bytes.end;
            }
            lines.all.extend((branch != Branch::Dead).then_some(token));
        }
        lines
    }

    /// Follows a directive into or out of a condition.
    fn follow(
        &mut self,
        token: &Token,
        words: &[Token<'a>],
        open: &mut Vec<Open<'a>>,
        depth: isize,
    ) {
        let test = || Test { bytes: token.bytes.clone(), words: words.to_vec() };
        match (text(words, 0), open.last_mut()) {
            ("if" | "ifdef" | "ifndef", _) => open.push(Open {
                condition: Condition {
                    bytes: token.bytes.clone(),
                    tests: vec![test()],
                    is_unbalanced: false,
                },
                depth,
                branch: if tokens::join(words) == "if 0" { Branch::Dead } else { Branch::Counts },
            }),
            (name @ ("elif" | "elifdef" | "elifndef" | "else"), Some(last)) => {
                last.condition.tests.extend((name != "else").then(test));
                last.branch = if depth == last.depth { Branch::Counts } else { Branch::Repeats };
            }
            ("endif", Some(last)) => {
                last.condition.bytes.end = token.bytes.end;
                last.condition.is_unbalanced = depth != last.depth;
                self.conditions.extend(open.pop().map(|it| it.condition));
            }
            _ => {}
        }
    }

    fn note(&mut self, token: &Token, words: &[Token<'a>]) {
        match text(words, 0) {
            "define" => self.defines.push((token.bytes.start, words[1..].to_vec())),
            "undef" => self.undefines.push((token.bytes.start, text(words, 1).to_owned())),
            "include" | "include_next" => {
                let header = words.get(1).and_then(Token::contents).map(str::to_owned);
                self.includes.push(Include {
                    bytes: token.bytes.clone(),
                    header,
                    is_quoted: text(words, 1).starts_with('"'),
                    files: Vec::new(),
                });
            }
            _ => {}
        }
    }

    /// Whether every bracket is closed, and none too early.
    pub fn is_balanced(&self) -> bool {
        let step = |open: isize, token| Some(open + tokens::depth(token)).filter(|&it| it >= 0);
        self.code.iter().try_fold(0, step) == Some(0)
    }

    /// The tokens within these bytes that [`Self::code`] lacks, less directives.
    pub fn repeated(&self, bytes: &std::ops::Range<usize>) -> impl Iterator<Item = &Token<'a>> {
        let counts = |token: &Token| {
            self.code.binary_search_by_key(&token.bytes.start, |it| it.bytes.start).is_ok()
        };
        self.within(bytes).iter().filter(move |it| !it.is_directive() && !counts(it))
    }

    /// The tokens that start within these bytes.
    pub fn within(&self, bytes: &std::ops::Range<usize>) -> &[Token<'a>] {
        let index = |offset| self.all.partition_point(|token| token.bytes.start < offset);
        &self.all[index(bytes.start)..index(bytes.end.max(bytes.start))]
    }
}
