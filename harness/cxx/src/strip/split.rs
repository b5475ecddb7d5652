//! Cutting tokens into declarations.
//!
//! A parser that is handed a whole file loses its way at the first macro that it can't make out.
//! So the cuts are found from brackets alone, and each piece is parsed by itself.

use super::macros::{Macros, Position};
use super::tokens::{self, Gap, Token, skip, text};
use std::ops::Range;

/// The words whose brackets hold an attribute.
pub(crate) const ATTRIBUTES: &[&str] = &[
    "_Pragma",
    "__align__",
    "__attribute",
    "__attribute__",
    "__builtin_align__",
    "__cluster_dims__",
    "__declspec",
    "__launch_bounds__",
    "__maxnreg__",
    "alignas",
];

/// The other words whose brackets are not a function's parameters.
pub(crate) const UNEVALUATED: &[&str] = &[
    "__decltype",
    "__typeof",
    "__typeof__",
    "alignof",
    "decltype",
    "noexcept",
    "requires",
    "sizeof",
    "typeof",
];

/// The pragmas that belong to the declaration after them.
pub(crate) const ATTACHED: &[&str] = &["nv_exec_check_disable", "hd_warning_disable"];

/// What a declaration's braces hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Body {
    None,
    /// Statements. The range has the braces too.
    Function(Range<usize>),
    /// Members.
    Class(Range<usize>),
}

/// One declaration, or one use of a macro that stands for some.
pub(crate) struct Piece {
    pub tokens: Range<usize>,
    pub body: Body,
    /// The named namespaces around it, outermost first.
    pub scope: Vec<String>,
}

/// A run of declarations, cut up.
#[derive(Default)]
pub(crate) struct Pieces {
    pub pieces: Vec<Piece>,
    /// The names of the namespaces that were opened.
    pub namespaces: Vec<String>,
    /// Whether a macro opens a bracket that is not seen to close, so that statements could pass
    /// for declarations.
    pub is_unsure: bool,
}

/// Cuts up the tokens of a file or of a class's body. `file` is where they are from.
pub(crate) fn split<'a>(tokens: &[Token<'a>], macros: &Macros<'a>, file: usize) -> Pieces {
    let (mut found, mut at) = (Pieces::default(), 0);
    let mut scopes: Vec<Vec<String>> = Vec::new();
    while at < tokens.len() {
        let position = (file, tokens[at].bytes.start);
        if let Some((names, end)) = block(tokens, at) {
            found.namespaces.extend(names.iter().cloned());
            scopes.push(names);
            at = end;
        } else if matches!(text(tokens, at), "public" | "protected" | "private") {
            at += 2;
        } else if matches!(text(tokens, at), ";" | "}") {
            scopes.pop_if(|_| text(tokens, at) == "}");
            at += 1;
        } else {
            let (end, body) = match statement(tokens, at, macros, position) {
                Some((end, expanded)) if depth(&expanded) != 0 => {
                    let inner = split(&expanded, &Macros::default(), file);
                    if inner.pieces.is_empty() {
                        scopes.pop_if(|_| depth(&expanded) < 0);
                        scopes.extend((depth(&expanded) > 0).then(|| inner.namespaces.clone()));
                        found.namespaces.extend(inner.namespaces);
                        at = end;
                        continue;
                    }
                    let closed = closing(tokens, at, macros, position);
                    found.is_unsure |= closed.is_none();
                    (closed.unwrap_or(end), Body::None)
                }
                Some((end, _)) => (end, Body::None),
                None => extent(tokens, at),
            };
            found.pieces.push(Piece { tokens: at..end, body, scope: scopes.concat() });
            at = end;
        }
    }
    found
}

/// The names of the namespace or `extern "C"` block that opens here, and the index inside it.
fn block(tokens: &[Token], at: usize) -> Option<(Vec<String>, usize)> {
    match [0, 1, 2].map(|step| text(tokens, at + step)) {
        ["extern", language, "{"] if language.starts_with('"') => Some((Vec::new(), at + 3)),
        ["inline", "namespace", _] => Some((Vec::new(), block(tokens, at + 1)?.1)),
        ["namespace", ..] => {
            let end = (at..tokens.len()).find(|&at| matches!(text(tokens, at), "{" | "=" | ";"))?;
            let name = tokens[at + 1..end].iter().take_while(|it| it.is_word() || it.text == "::");
            let names = name.filter(|it| it.is_word()).map(|it| it.text.to_string());
            (text(tokens, end) == "{").then(|| (names.collect(), end + 1))
        }
        _ => None,
    }
}

/// The end and the expansion of a macro that is used here and needs no `;` after it.
fn statement<'a>(
    tokens: &[Token<'a>],
    at: usize,
    macros: &Macros<'a>,
    position: Position,
) -> Option<(usize, Vec<Token<'a>>)> {
    let name = text(tokens, at);
    let end = if text(tokens, at + 1) == "(" { skip(tokens, at + 1) } else { at + 1 };
    if macros.definitions(name).is_empty() {
        // From a header that is absent: capitals with arguments, on a line of their own.
        let alone = tokens.get(end).is_none_or(|next| next.gap == Gap::Line && next.is_word());
        let capitals = tokens[at].is_word() && !name.contains(char::is_lowercase);
        return (alone && end > at + 1 && (capitals || name == "_Pragma")).then(|| (end, vec![]));
    }
    let expanded = macros.expand(&tokens[at..end], position);
    let open = depth(&expanded) != 0;
    let whole = match expanded.last().map(|last| &*last.text) {
        Some("}") => open || split(&expanded, &Macros::default(), 0).ends_in_function(),
        Some(";") => true,
        Some(")") if expanded[0].text == "_Pragma" => {
            let is_attached = |it: &Token| ATTACHED.iter().any(|name| it.text.contains(name));
            expanded.chunks(4).all(|it| it[0].text == "_Pragma")
                && !expanded.iter().any(is_attached)
        }
        _ => open,
    };
    whole.then_some((end, expanded))
}

fn depth(tokens: &[Token]) -> isize {
    tokens.iter().map(tokens::depth).sum()
}

/// The index after the macro that closes what the macro here opens.
fn closing<'a>(
    tokens: &[Token<'a>],
    mut at: usize,
    macros: &Macros<'a>,
    position: Position,
) -> Option<usize> {
    let mut open = 0;
    while at < tokens.len() {
        let end = if text(tokens, at + 1) == "(" { skip(tokens, at + 1) } else { at + 1 };
        open += depth(&macros.expand(&tokens[at..end], position));
        at = end;
        if open <= 0 {
            return (open == 0).then_some(at);
        }
    }
    None
}

impl Pieces {
    fn ends_in_function(&self) -> bool {
        let last = self.pieces.last();
        last.is_none_or(|it| matches!(it.body, Body::Function(_)) || !it.scope.is_empty())
    }
}

/// The end of the declaration that starts here, and its body.
fn extent(tokens: &[Token], start: usize) -> (usize, Body) {
    let (mut at, mut body) = (start, Body::None);
    // Where `struct` or its kin stood, and what else has been seen.
    let (mut class, mut parameters, mut assigned, mut colon) = (None, false, false, false);
    while at < tokens.len() {
        let before = text(tokens, at.wrapping_sub(1));
        let mut next = tokens::skip_angles(tokens, at).unwrap_or_else(|| skip(tokens, at));
        match text(tokens, at) {
            ";" => return (next, body),
            "}" => return (at, body),
            "struct" | "class" | "union" if before != "enum" && !parameters => class = Some(at),
            "=" => assigned = true,
            ":" => colon = true,
            "operator" => {
                let opens = |&at: &usize| matches!(text(tokens, at), "(" | ";");
                next = (at + 2..tokens.len()).find(opens).unwrap_or(next);
            }
            "(" if !assigned && !colon => {
                let marks_class = class.is_some_and(|class| class + 2 == at);
                let other = ATTRIBUTES.contains(&before) || UNEVALUATED.contains(&before);
                parameters |= !marks_class && !other;
            }
            "{" => {
                let is_word = at > start && tokens[at - 1].is_word();
                let initialises = colon && (is_word || before == ">");
                let follows = tokens.get(next).is_none_or(Token::is_word);
                let misread = before == ")" && follows && class.is_none();
                if (parameters && !assigned && !initialises) || misread {
                    while text(tokens, next) == "catch" && text(tokens, next + 1) == "(" {
                        next = skip(tokens, skip(tokens, next + 1));
                    }
                    return (next, Body::Function(at..next));
                } else if class.is_some() && !assigned && !parameters && body == Body::None {
                    body = Body::Class(at..next);
                }
            }
            _ => {}
        }
        at = next;
    }
    (at, body)
}
