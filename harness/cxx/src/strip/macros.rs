//! Seeing through macros, to learn what a declaration is.
//!
//! Conditions are not evaluated, so an expansion here is one of several that a compiler might
//! make. It never reaches one.

use super::tokens::{self, Gap, Token, text};
use crate::lexer::TokenKind;
use indexmap::IndexSet;
use std::collections::{HashMap, HashSet};

/// The words that put a declaration on the device.
pub(crate) const DEVICE: &[&str] =
    &["__global__", "__device__", "__constant__", "__shared__", "__managed__"];

/// Headers define these away for other compilers.
const KEYWORDS: &[&str] =
    &["__host__", "__launch_bounds__", "alignas", "const", "constexpr", "static_assert"];

/// How many macros one expansion may go through, since each level can double the work.
const MOST_STEPS: usize = 2000;

/// How many other expansions of one declaration are tried.
const MOST_VARIANTS: usize = 200;

/// A file's index in the snapshot, and an offset into its text.
pub(crate) type Position = (usize, usize);

pub(crate) struct Definition<'a> {
    /// `None` for a macro that takes no brackets. Only the last can be variadic.
    parameters: Option<Vec<String>>,
    pub body: Vec<Token<'a>>,
    pub position: Position,
}

impl Definition<'_> {
    pub fn has_parameters(&self) -> bool {
        self.parameters.is_some()
    }

    pub fn is_parameter(&self, word: &str) -> bool {
        self.parameters.iter().flatten().any(|name| name == word)
    }
}

/// The ways in which some tokens might expand.
pub(crate) struct Variants<'a> {
    pub likeliest: Vec<Token<'a>>,
    /// With each other definition of each macro in turn.
    pub others: Vec<Vec<Token<'a>>>,
    /// False where there were too many, or one was too long.
    pub is_complete: bool,
}

/// Every definition of every macro in a snapshot.
#[derive(Default)]
pub(crate) struct Macros<'a>(HashMap<String, Vec<Definition<'a>>>);

impl<'a> Macros<'a> {
    /// Adds a macro, given the tokens that follow `#define`.
    pub fn define(&mut self, tokens: &[Token<'a>], position: Position) {
        let Some(name) = tokens.first() else { return };
        let brackets = tokens.get(1).is_some_and(|it| it.text == "(" && it.gap == Gap::None);
        let body = if brackets { tokens::skip(tokens, 1) } else { 1 };
        let parameter = |item: &[Token]| text(item, 0).replace("...", "__VA_ARGS__");
        let parameters =
            brackets.then(|| arguments(&tokens[1..body]).into_iter().map(parameter).collect());
        let definition = Definition { parameters, body: tokens[body..].to_vec(), position };
        self.0.entry(name.text.to_string()).or_default().push(definition);
    }

    pub fn definitions(&self, name: &str) -> &[Definition<'a>] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// The tokens, and the body of every definition that they can lead to.
    pub fn closure<'t>(&'t self, tokens: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
        let (mut found, mut seen, mut next) = (vec![tokens], HashSet::new(), 0);
        while let Some(&tokens) = found.get(next) {
            for token in tokens {
                let definitions = self.definitions(&token.text);
                if !definitions.is_empty() && seen.insert(&token.text) {
                    found.extend(definitions.iter().map(|it| &*it.body));
                }
            }
            next += 1;
        }
        found
    }

    /// Whether the tokens could expand to one of these words.
    pub fn may_spell(&self, tokens: &[Token<'a>], words: &[&str]) -> bool {
        self.closure(tokens).iter().any(|it| tokens::mentions(it, words))
    }

    /// The definitions that could hold at a position.
    fn earlier(
        &self,
        name: &str,
        (file, offset): Position,
    ) -> impl DoubleEndedIterator<Item = &Definition<'a>> {
        let is_fixed = DEVICE.contains(&name) || KEYWORDS.contains(&name);
        let all = if is_fixed { &[] } else { self.definitions(name) };
        all.iter().filter(move |it| it.position.0 != file || it.position.1 < offset)
    }

    /// The definition most likely to hold in a device build.
    fn likeliest(&self, name: &str, position: Position) -> Option<&Definition<'a>> {
        let merit = |it: &&Definition| (tokens::mentions(&it.body, DEVICE), it.body.len());
        self.earlier(name, position).rev().max_by_key(merit)
    }

    /// The tokens, with the macros that are defined by this position expanded.
    pub fn expand(&self, tokens: &[Token<'a>], position: Position) -> Vec<Token<'a>> {
        self.expansion(position).of(tokens)
    }

    pub fn variants(&self, tokens: &[Token<'a>], position: Position) -> Variants<'a> {
        let mut first = self.expansion(position);
        let likeliest = first.of(tokens);
        let (mut others, mut is_complete) = (Vec::new(), first.steps <= MOST_STEPS);
        let (mut used, mut next) = (first.used, 0);
        while let Some(name) = used.get_index(next).cloned().filter(|_| is_complete) {
            let usual = self.likeliest(&name, position).map(std::ptr::from_ref);
            let rest = self.earlier(&name, position);
            for definition in rest.filter(|&it| usual != Some(std::ptr::from_ref(it))) {
                let chosen = Some((name.clone(), definition));
                let mut other = Expansion { chosen, ..self.expansion(position) };
                others.push(other.of(tokens));
                used.extend(other.used);
                is_complete &= other.steps <= MOST_STEPS && others.len() < MOST_VARIANTS;
                if !is_complete {
                    break;
                }
            }
            next += 1;
        }
        Variants { likeliest, others, is_complete }
    }

    fn expansion(&self, position: Position) -> Expansion<'_, 'a> {
        let (active, used) = Default::default();
        Expansion { macros: self, position, chosen: None, active, used, steps: 0 }
    }
}

struct Expansion<'m, 'a> {
    macros: &'m Macros<'a>,
    position: Position,
    /// A macro that has this definition, and not its likeliest.
    chosen: Option<(String, &'m Definition<'a>)>,
    /// The macros being expanded, none of which expands again.
    active: Vec<String>,
    used: IndexSet<String>,
    steps: usize,
}

impl<'a> Expansion<'_, 'a> {
    fn of(&mut self, tokens: &[Token<'a>]) -> Vec<Token<'a>> {
        let (mut expanded, mut at) = (Vec::new(), 0);
        while at < tokens.len() {
            let first = expanded.len();
            let (body, end) = self.call(tokens, at).unwrap_or((vec![tokens[at].clone()], at + 1));
            expanded.extend(body);
            if let Some(first) = expanded.get_mut(first) {
                first.gap = tokens[at].gap;
            }
            at = end;
        }
        expanded
    }

    /// The expansion of the macro that is used here, and the index after its use.
    fn call(&mut self, tokens: &[Token<'a>], at: usize) -> Option<(Vec<Token<'a>>, usize)> {
        let name = text(tokens, at);
        let definition = match &self.chosen {
            Some((chosen, definition)) if chosen == name => *definition,
            _ => self.macros.likeliest(name, self.position)?,
        };
        self.used.insert(name.to_owned());
        let too_deep = self.steps > MOST_STEPS || self.active.len() > 64;
        if too_deep || self.active.iter().any(|active| active == name) {
            return None;
        }
        self.steps += 1;
        let (body, end) = match &definition.parameters {
            None => (definition.body.clone(), at + 1),
            Some(parameters) if text(tokens, at + 1) == "(" => {
                let end = tokens::skip(tokens, at + 1);
                (self.substitute(&definition.body, parameters, &tokens[at + 1..end]), end)
            }
            Some(_) => return None,
        };
        self.active.push(name.to_owned());
        let body = self.of(&body);
        self.active.pop();
        Some((body, end))
    }

    fn substitute(
        &mut self,
        body: &[Token<'a>],
        parameters: &[String],
        call: &[Token<'a>],
    ) -> Vec<Token<'a>> {
        let given = arguments(call);
        let mut result: Vec<Token> = Vec::new();
        for (at, token) in body.iter().enumerate().filter(|(_, it)| !it.text.starts_with('#')) {
            let before = text(body, at.wrapping_sub(1));
            let mut piece = match parameters.iter().position(|name| *name == token.text) {
                None => vec![token.clone()],
                Some(_) if before == "#" => {
                    vec![Token { kind: TokenKind::String, text: "\"\"".into(), ..token.clone() }]
                }
                Some(index) => {
                    let last = if index + 1 == parameters.len() { usize::MAX } else { 1 };
                    let parts: Vec<_> = given.iter().skip(index).take(last).copied().collect();
                    let argument = parts.join(&Token {
                        kind: TokenKind::Punctuator,
                        text: ",".into(),
                        ..token.clone()
                    });
                    let pasted = before == "##" || text(body, at + 1) == "##";
                    if pasted { argument } else { self.of(&argument) }
                }
            };
            if let Some(first) = piece.first_mut() {
                first.gap = token.gap;
                if let Some(left) = result.pop_if(|left| before == "##" && left.is_word()) {
                    *first = Token { text: format!("{}{}", left.text, first.text).into(), ..left };
                }
            }
            result.extend(piece);
        }
        result
    }
}

/// The items between a pair of round brackets. Angle brackets hide no comma from a macro.
fn arguments<'t, 'a>(group: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    let inside = group.get(1..group.len() - 1).unwrap_or_default();
    let next = |&at: &usize| (at < inside.len()).then(|| tokens::skip(inside, at));
    tokens::items(inside, std::iter::successors(Some(0), next).take_while(|&at| at < inside.len()))
}
