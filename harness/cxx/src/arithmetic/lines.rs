//! Changes to single lines of a source, by which an experiment shows that a line is at fault.

use super::Rewrite;
use crate::lexer::{self, LineCounter, Token, TokenKind};
use crate::sources::line_directive;
use std::collections::HashSet;
use std::ops::{Range, RangeInclusive};
use warpdiff_hal::{Place, SourceFile, Sources};

const UNFUSED: &str = include_str!("../../include/unfused.h");
/// A `*` after one of these makes a pointer or follows one.
const NO_OPERANDS: &str = "auto bool char const double float half int long return short unsigned \
    void volatile";

fn file<'s>(sources: &'s Sources, place: &Place) -> Option<&'s SourceFile> {
    sources.files.iter().find(|file| file.path == place.file)
}

/// The tokens that start on a line.
fn tokens<'s>(sources: &'s Sources, place: &Place) -> Vec<Token<'s>> {
    let text = file(sources, place).map_or("", |file| &file.text);
    let mut lines = LineCounter::new(text);
    lexer::flat(text).filter(|token| lines.line(token.bytes.start) == place.line).collect()
}

/// The names on a line.
pub fn words(sources: &Sources, place: &Place) -> HashSet<String> {
    let words = tokens(sources, place).into_iter().filter(Token::is_word);
    words.map(|word| word.text.into_owned()).collect()
}

/// Has each product on these lines rounded by itself. Empty if they have none.
pub fn unfuse(sources: &Sources, places: &[Place]) -> Vec<Rewrite> {
    let mut rewrites = Vec::new();
    for place in places {
        for [before, star] in tokens(sources, place).array_windows() {
            let is_operand = match before.kind {
                TokenKind::Word => !NO_OPERANDS.split_whitespace().any(|word| word == before.text),
                kind => kind == TokenKind::Number || [")", "]"].contains(&&*before.text),
            };
            if star.text == "*" && is_operand {
                let (file, bytes) = (place.file.clone(), star.bytes.clone());
                rewrites.push(Rewrite::Text { file, bytes, text: "* warpdiff_unfused() *".into() });
            }
        }
    }
    if !rewrites.is_empty() {
        let file = sources.main().path.clone();
        let text = format!("{UNFUSED}{}", line_directive(1, &file));
        rewrites.push(Rewrite::Text { file, bytes: 0..0, text });
    }
    rewrites
}

/// Puts the code of one line in place of another's.
pub fn replace(
    sources: &Sources,
    place: &Place,
    (theirs, other): (&Sources, &Place),
) -> Option<Rewrite> {
    let (old, text) = (tokens(sources, place), lexer::join(&tokens(theirs, other)));
    let bytes = old.first()?.bytes.start..old.last()?.bytes.end;
    (text != lexer::join(&old)).then(|| Rewrite::Text { file: place.file.clone(), bytes, text })
}

/// An `#if`, an `#ifdef`, an `#ifndef` or an `#elif`.
#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    /// Where it is.
    pub place: Place,
    bytes: Range<usize>,
    is_first: bool,
    /// How many lines it is continued over.
    continued: usize,
    /// From it to its `#endif`.
    governs: RangeInclusive<u32>,
    /// The first line of code where it fails, and where it holds.
    first_lines: [Option<u32>; 2],
    /// Whether what follows is still its own branch.
    is_open: bool,
    /// The names that those lines have.
    names: HashSet<String>,
}

impl Condition {
    /// The first line of the code that is compiled where it holds, or fails.
    pub fn first_line(&self, holds: bool) -> Option<Place> {
        Some(Place { line: self.first_lines[usize::from(holds)]?, ..self.place.clone() })
    }

    /// Makes it hold, or fail, whatever the vendor.
    pub fn force(&self, holds: bool) -> Rewrite {
        let directive = if self.is_first { "if" } else { "elif" };
        let text = format!("#{directive} {}{}", u8::from(holds), "\n".repeat(self.continued));
        Rewrite::Text { file: self.place.file.clone(), bytes: self.bytes.clone(), text }
    }
}

fn conditions(file: &SourceFile) -> Vec<Condition> {
    let (mut lines, mut all, mut open) =
        (LineCounter::new(&file.text), Vec::new(), Vec::<Vec<Condition>>::new());
    for token in lexer::scan(&file.text) {
        let line = lines.line(token.bytes.start);
        let parts = if token.is_directive() {
            lexer::directive(&file.text, &token)
        } else {
            vec![token.clone()]
        };
        let name = parts.first().filter(|_| token.is_directive()).map_or("", |name| &name.text);
        if name.starts_with("if") {
            open.push(Vec::new());
        }
        if name.starts_with("el") {
            open.last_mut().into_iter().flatten().for_each(|condition| condition.is_open = false);
        }
        if name.starts_with("if") || name.starts_with("elif") {
            open.last_mut().into_iter().for_each(|chain| {
                chain.push(Condition {
                    place: Place { file: file.path.clone(), line },
                    bytes: token.bytes.clone(),
                    is_first: name.starts_with("if"),
                    continued: token.text.matches('\n').count(),
                    governs: line..=line,
                    first_lines: [None; 2],
                    is_open: true,
                    names: HashSet::new(),
                });
            });
        } else if name == "endif" {
            let chain = open.pop().into_iter().flatten();
            all.extend(chain.map(|it| Condition { governs: it.place.line..=line, ..it }));
        } else {
            let words = parts.iter().filter(|part| part.is_word());
            for condition in open.last_mut().into_iter().flatten() {
                if !token.is_directive() {
                    condition.first_lines[usize::from(condition.is_open)].get_or_insert(line);
                }
                condition.names.extend(words.clone().map(|word| word.text.to_string()));
            }
        }
    }
    all
}

/// The conditions that may decide what these lines do, the likeliest first: those that enclose one,
/// then the short ones that name something on one, and then the others.
pub fn deciding(sources: &Sources, places: &[Place]) -> Vec<Condition> {
    let names = HashSet::<_>::from_iter(places.iter().flat_map(|place| words(sources, place)));
    let mut all = Vec::from_iter(sources.files.iter().flat_map(conditions));
    all.sort_by_key(|it| {
        let length = it.governs.end() - it.governs.start();
        let encloses = |at: &Place| at.file == it.place.file && it.governs.contains(&at.line);
        let is_near = places.iter().any(|at| at.file == it.place.file);
        (!places.iter().any(encloses), it.names.is_disjoint(&names), !is_near, length)
    });
    all
}

#[cfg(test)]
mod tests {
    use super::*;
    use warpdiff_hal::Build;

    fn sources(text: &str) -> Sources {
        Sources {
            files: vec![SourceFile { path: "/k.cu".into(), text: text.into() }],
            include: vec![],
        }
    }

    fn at(line: u32) -> Place {
        Place { file: "/k.cu".into(), line }
    }

    fn rewritten(text: &str, rewrites: &[Rewrite]) -> String {
        let mut sources = sources(text);
        Rewrite::apply_all(rewrites, &mut Build::default(), &mut sources);
        sources.files.remove(0).text
    }

    #[test]
    fn only_the_products_of_one_line_are_unfused() {
        let text = "a * b;\nconst float *p = q; y = x[i] * *p + 2*z; // a * b\nc * d;";
        let after = rewritten(text, &unfuse(&sources(text), &[at(2)]));
        let line =
            "const float *p = q; y = x[i] * warpdiff_unfused() * *p + 2* warpdiff_unfused() *z;";
        assert!(after.ends_with(&format!("\na * b;\n{line} // a * b\nc * d;")), "{after}");
        assert_eq!(unfuse(&sources("y = *p + 1;"), &[at(1)]), []);
    }

    #[test]
    fn the_condition_around_a_line_comes_before_one_that_defines_its_name() {
        let text = "#if A\nint other;\n#endif\n#ifdef B\n#define U 4\n#endif\n#if C && \\\n D\nf(U);\n#elif E\n#endif\n";
        let found = deciding(&sources(text), &[at(9)]);
        assert_eq!(Vec::from_iter(found.iter().map(|it| it.place.line))[..2], [7, 4]);
        assert_eq!([true, false].map(|holds| found[0].first_line(holds)), [Some(at(9)), None]);
        let forced = rewritten(text, &[found[0].force(false)]);
        assert_eq!(
            forced.lines().skip(6).collect::<Vec<_>>(),
            ["#if 0", "", "f(U);", "#elif E", "#endif"]
        );
    }

    #[test]
    fn unbalanced_conditions_are_passed_over() {
        assert_eq!(deciding(&sources("#endif\n#elif A\n#\n#if B\nx;"), &[at(5)]), []);
    }
}
