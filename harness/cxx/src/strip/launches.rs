//! The launches in a snapshot's host code, and the functions that make them, for `init`.

use super::outline::Outline;
use super::parse::Sort;
use super::read::{Declaration, LAUNCHES, Role};
use super::tokens::{self, Gap, Token, join, text};
use crate::formula;
use warpdiff_hal::Place;

/// The tokens of an expression, with macros expanded.
pub type Words = Vec<String>;

/// One `<<<…>>>` or `hipLaunchKernelGGL`.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The kernel's bare name.
    pub kernel: String,
    /// Where it is.
    pub place: Place,
    /// All of it, on one line.
    pub text: String,
    /// The arguments of the kernel's template.
    pub template: Vec<Words>,
    /// The grid, the block, and any bytes of shared memory and stream.
    pub configuration: Vec<Words>,
    /// The kernel's arguments.
    pub arguments: Vec<Words>,
    /// The index of the declaration that it is in.
    pub(super) declaration: usize,
    /// How many of that declaration's tokens come before it.
    pub position: usize,
}

pub(super) fn words(tokens: &[Token]) -> Words {
    tokens.iter().map(|token| token.text.to_string()).collect()
}

/// Words on one line, with a space only between two names.
fn spelt(words: &[String]) -> String {
    let all = words.iter().flat_map(|word| tokens::scan(word));
    join(&Vec::from_iter(all.map(|token| Token { gap: Gap::None, ..token })))
}

/// A declaration's tokens, with macros expanded.
pub(super) fn expanded<'a>(outline: &Outline<'a>, declaration: &Declaration) -> Vec<Token<'a>> {
    let all = outline.files[declaration.file].within(&declaration.bytes);
    let code: Vec<_> = all.iter().filter(|it| !it.is_directive()).cloned().collect();
    outline.macros.expand(&code, (declaration.file, declaration.bytes.end))
}

/// Every launch of one of the snapshot's kernels, in the order of the source.
pub(super) fn all(outline: &Outline) -> Vec<Launch> {
    let mut found = Vec::new();
    for (id, declaration) in outline.outer().iter().enumerate() {
        let written = outline.files[declaration.file].within(&declaration.bytes);
        if outline.macros.may_spell(written, LAUNCHES) {
            let code = expanded(outline, declaration);
            found.extend((0..code.len()).filter_map(|at| launch(outline, id, &code, at)));
        }
    }
    found
}

/// The launch that starts at this token, if one does.
fn launch(outline: &Outline, id: usize, code: &[Token], at: usize) -> Option<Launch> {
    let is_kernel =
        |token: &Token| outline.declaring(&token.text).any(|(_, it)| it.role == Role::Kernel);
    let inside = |open: usize| {
        let end = (text(code, open) == "(").then(|| tokens::skip(code, open))?;
        Some((list(code.get(open + 1..end - 1)?), end))
    };
    let (named, configuration, arguments, end);
    if code[at].text == "hipLaunchKernelGGL" {
        let (items, after) = inside(at + 1)?;
        let (first, rest) = items.split_at_checked(5)?;
        named = &first[0][first[0].iter().position(is_kernel)?..];
        (configuration, arguments, end) = (first[1..].to_vec(), rest.to_vec(), after);
    } else {
        let open = tokens::skip_angles(code, at + 1).unwrap_or(at + 1);
        if text(code, open) != "<<<" {
            return None;
        }
        // After `auto kernel = scale<float>;` a launch may name the variable.
        let held = || {
            let sets = |&it: &usize| code[it].text == code[at].text && text(code, it + 1) == "=";
            let value = code[(0..at).rfind(sets)?..].split(|it| it.text == ";").next()?;
            Some(&value[value.iter().position(is_kernel)?..])
        };
        named = if is_kernel(&code[at]) { &code[at..open] } else { held()? };
        let closes =
            |&at: &usize| [0, 1, 2, 3].map(|step| text(code, at + step)) == [">", ">", ">", "("];
        let close = (open..code.len()).take_while(|&at| code[at].text != ";").find(closes)?;
        configuration = list(&code[open + 1..close]);
        (arguments, end) = inside(close + 3)?;
    }
    let declaration = &outline.declarations[id];
    // A token that a macro gave is somewhere else.
    let own =
        code[at..end].iter().map(|it| it.bytes.start).find(|it| declaration.bytes.contains(it));
    let all_words = |items: Vec<&[Token]>| items.into_iter().map(words).collect();
    Some(Launch {
        kernel: named[0].text.to_string(),
        place: outline.place((declaration.file, own.unwrap_or(declaration.bytes.start))),
        text: join(&code[at..end]),
        template: all_words(template_arguments(named)),
        configuration: all_words(configuration),
        arguments: all_words(arguments),
        declaration: id,
        position: at,
    })
}

fn list<'t, 'a>(inside: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    let items = tokens::items(inside, tokens::outermost(inside));
    items.into_iter().filter(|item| !item.is_empty()).collect()
}

/// The items between the angle brackets that follow the first token.
pub(super) fn template_arguments<'t, 'a>(tokens: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    list(tokens::skip_angles(tokens, 1).map_or(&[][..], |end| &tokens[2..end - 1]))
}

/// What a constant of a namespace's is set to.
pub(super) fn constant(outline: &Outline, name: &str) -> Option<Words> {
    let mut all = outline
        .declaring(name)
        .filter(|(_, part)| part.role == Role::Named && part.sort == Some(Sort::Variable));
    let code = expanded(outline, &outline.declarations[all.next()?.0]);
    let start = code.windows(2).position(|it| it[0].text == name && it[1].text == "=")? + 2;
    Some(words(list(&code[start..code.len() - 1]).first()?))
}

/// A launch's template arguments, each as a number where the host's constants make it one.
pub(super) fn settled_arguments(outline: &Outline, launch: &Launch) -> Vec<String> {
    if launch.template.is_empty() {
        return Vec::new();
    }
    let code = words(&expanded(outline, &outline.declarations[launch.declaration]));
    let constant = &|name: &str| constant(outline, name);
    let scope = formula::Scope::new(&code[..launch.position], constant);
    let settled = |argument: &Words| {
        let number = scope.number(argument).filter(|it| !it.contains(char::is_alphabetic));
        number.filter(|_| !matches!(&*argument[0], "true" | "false")).unwrap_or(spelt(argument))
    };
    launch.template.iter().map(settled).collect()
}
