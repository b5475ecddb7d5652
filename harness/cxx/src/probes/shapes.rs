//! What a brace opens, and what part of a statement a macro stands for.

use super::state::Next;
use crate::strip::macros::{Macros, Position};
use crate::strip::read::parameter_lists;
use crate::strip::split::{Body, split};
use crate::strip::tokens::{self, Token, mentions, text};

/// The words that have a condition in parentheses, and then a body.
pub(super) const CONDITIONS: &[&str] = &["if", "for", "while", "switch", "catch"];

/// The words that have a body at once.
pub(super) const BODIES: &[&str] = &["else", "do", "try"];

/// What can't have a statement before it, or is not reached from one.
const CONTINUATIONS: &[&str] = &["else", "catch", "case", "default", "}"];

/// What a brace opens.
#[derive(PartialEq, Eq)]
pub(super) enum Braces {
    /// A namespace or a class.
    Scope,
    /// The body of a function or a lambda, or a block after a macro.
    Code,
    /// An initialiser or an enumeration.
    Values,
}

/// `head` is what its declaration or statement has before the brace, with macros expanded.
pub(super) fn braces(head: &[Token], inside: &[Token], is_declaration: bool) -> Braces {
    let whole = [head, &tokens::scan("{}")].concat();
    let pieces = split(&whole, &Macros::default(), 0).pieces;
    let body = pieces.last().filter(|piece| piece.tokens.end == whole.len()).map(|it| &it.body);
    let is_enumeration =
        head.iter().rev().take_while(|it| it.text != ")").any(|it| it.text == "enum");
    match body {
        None if is_declaration => Braces::Scope,
        Some(Body::Class(_)) => Braces::Scope,
        _ if is_enumeration => Braces::Values,
        Some(Body::Function(_)) if is_declaration => Braces::Code,
        _ if has_statements(inside) => Braces::Code,
        _ => Braces::Values,
    }
}

/// Whether the tokens after a brace, up to its partner, are statements.
pub(super) fn has_statements(inside: &[Token]) -> bool {
    let mut depth = 0;
    for token in inside {
        depth += tokens::depth(token);
        if depth < 0 {
            break;
        } else if depth == 0 && (token.text == ";" || CONDITIONS.contains(&&*token.text)) {
            return true;
        }
    }
    false
}

/// The name by which a function is called. `None` for an operator or a lambda.
pub(super) fn function_name(head: &[Token]) -> Option<String> {
    let before = &head[..parameter_lists(head).next()?.start];
    let name =
        tokens::outermost(before).map(|at| &before[at]).filter(|it| it.text != "<").last()?;
    (name.is_word() && !mentions(head, &["operator"])).then(|| name.text.to_string())
}

/// Whether a pragma needs a loop right after it. `words` come after `pragma`.
pub(super) fn is_loop_hint(words: &str) -> bool {
    let hints = ["unroll", "nounroll", "clang loop", "GCC unroll", "GCC ivdep", "ivdep"];
    hints.iter().any(|hint| words.trim_start().starts_with(hint))
}

/// The use of a macro at the start of a statement.
pub(super) struct MacroUse {
    /// Whether a probe may come before it.
    pub takes_probe: bool,
    /// What comes after it.
    pub next: Next,
}

impl MacroUse {
    /// Under every definition that the macro has. `before` is what was to come in its place.
    pub fn of<'a>(used: &[Token<'a>], macros: &Macros<'a>, at: Position, before: Next) -> Self {
        let variants = macros.variants(used, at);
        let all = Vec::from_iter([variants.likeliest].into_iter().chain(variants.others));
        let is_blank = |it: &[Token]| it.chunks(4).all(|part| part[0].text == "_Pragma");
        let next = |it: &[Token]| match text(it, it.len().wrapping_sub(1)) {
            _ if it.is_empty() => before,
            _ if is_blank(it) => Next::Unprobed,
            ";" | "{" | "}" | ":" => Next::Statement,
            last if BODIES.contains(&last) => Next::Body,
            last if CONDITIONS.contains(&last) => Next::Condition,
            "constexpr" if mentions(it, &["if"]) => Next::Condition,
            ")" if ends_with_condition(it) => Next::Body,
            _ => Next::Rest,
        };
        Self {
            takes_probe: !all.iter().any(|it| CONTINUATIONS.contains(&text(it, 0))),
            next: match all.iter().all(|it| is_blank(it)) {
                true => Next::Unprobed,
                false => all.iter().map(|it| next(it)).max().unwrap_or(Next::Rest),
            },
        }
    }
}

/// Whether the last parentheses are those of a branch or a loop, whose body is still to come.
fn ends_with_condition(all: &[Token]) -> bool {
    let mut depth = 0;
    let opens = |token: &Token| {
        depth += tokens::depth(token);
        depth == 0
    };
    let Some(opening) = all.iter().rposition(opens) else { return false };
    match [2, 1].map(|back| text(all, opening.wrapping_sub(back))) {
        ["}" | ";", "while"] => !mentions(all, &["do"]),
        [_, word] => word == "constexpr" || CONDITIONS.contains(&word),
    }
}
