//! Finding one's way among the tokens of source that has not been preprocessed.

use crate::lexer;
pub(crate) use crate::lexer::{Gap, Token, directive, join};
use std::collections::HashSet;
use std::sync::LazyLock;

/// The tokens of a file, with each directive as one.
pub(crate) fn scan(text: &str) -> Vec<Token<'_>> {
    lexer::scan(text).collect()
}

/// A token's text. Past either end it is empty, so callers can look around freely.
pub(crate) fn text<'a>(tokens: &'a [Token], at: usize) -> &'a str {
    tokens.get(at).map_or("", |token| &token.text)
}

/// Whether any of the tokens is one of these.
pub(crate) fn mentions(tokens: &[Token], words: &[&str]) -> bool {
    tokens.iter().any(|token| words.contains(&&*token.text))
}

/// How a token changes the depth of brackets.
pub(crate) fn depth(token: &Token) -> isize {
    match &*token.text {
        "(" | "[" | "{" => 1,
        ")" | "]" | "}" => -1,
        _ => 0,
    }
}

/// The index after this token, or after the group that it opens.
pub(crate) fn skip(tokens: &[Token], at: usize) -> usize {
    let mut open = 0;
    let closes = |token| {
        open += depth(token);
        open <= 0
    };
    tokens[at..].iter().position(closes).map_or(tokens.len(), |length| at + length + 1)
}

/// The index after the template arguments that start here, if they do.
pub(crate) fn skip_angles(tokens: &[Token], start: usize) -> Option<usize> {
    let opens = |at: usize| {
        let spaced = |at| tokens.get(at).is_some_and(|it: &Token| it.gap == Gap::Space);
        let before = tokens.get(at.wrapping_sub(1));
        let names = |it: &Token| it.text == "template" || !(spaced(at) && spaced(at + 1));
        let takes_arguments = |it: &Token| it.is_word() && it.text != "operator" && names(it);
        text(tokens, at) == "<" && before.is_some_and(takes_arguments)
    };
    let (mut at, mut open) = (start + 1, usize::from(opens(start)));
    if open == 0 {
        return None;
    }
    while open > 0 {
        match text(tokens, at) {
            "" | ";" => return None,
            ">" => open -= 1,
            _ => open += usize::from(opens(at)),
        }
        at = skip(tokens, at);
    }
    Some(at)
}

/// The indices of the tokens that are inside no brackets, with each group's opening bracket.
pub(crate) fn outermost(tokens: &[Token]) -> impl Iterator<Item = usize> {
    let next = |&at: &usize| {
        (at < tokens.len()).then(|| skip_angles(tokens, at).unwrap_or_else(|| skip(tokens, at)))
    };
    std::iter::successors(Some(0), next).take_while(|&at| at < tokens.len())
}

/// The items of a list, given the indices at which a comma counts.
pub(crate) fn items<'a, 'b>(
    tokens: &'a [Token<'b>],
    places: impl Iterator<Item = usize>,
) -> Vec<&'a [Token<'b>]> {
    let mut start = 0;
    let ends = places.filter(|&at| tokens[at].text == ",").chain([tokens.len()]);
    ends.map(|end| &tokens[std::mem::replace(&mut start, end + 1)..end]).collect()
}

/// The words of the name that starts here, such as `::a<int>::b`, and the index after it.
pub(crate) fn path<'t>(tokens: &'t [Token], start: usize) -> (Vec<&'t str>, usize) {
    let (mut words, mut end) = (Vec::new(), start);
    let mut at = start + usize::from(text(tokens, start) == "::");
    while tokens.get(at).is_some_and(|it| it.is_word() && it.text != "operator") {
        words.push(text(tokens, at));
        end = skip_angles(tokens, at + 1).unwrap_or(at + 1);
        if text(tokens, end) != "::" || is_keyword(text(tokens, at)) {
            break;
        }
        at = end + 1 + usize::from(text(tokens, end + 1) == "template");
    }
    (words, end)
}

/// Whether a word is the language's own, or a vendor's specifier.
pub(crate) fn is_keyword(word: &str) -> bool {
    const KEYWORDS: &str = "alignas alignof asm auto bool char char16_t char32_t char8_t class \
        const consteval constexpr constinit decltype default delete double enum explicit extern \
        false final float friend inline int long mutable new noexcept nullptr operator override \
        register requires return short signed sizeof static static_assert struct template this \
        thread_local throw true typedef typename union unsigned using virtual void volatile \
        wchar_t";
    static WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| KEYWORDS.split(' ').collect());
    WORDS.contains(word) || word.starts_with("__")
}
