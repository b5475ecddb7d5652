//! What each declaration is.

use super::directives::Lines;
use super::halves::{Halves, halves};
use super::macros::{DEVICE, Macros};
use super::parse::{self, Parser, Reading, Sort};
use super::split::{ATTRIBUTES, Body, Piece, UNEVALUATED, split};
use super::tokens::{self, Token, mentions, text};
use std::collections::HashSet;
use std::ops::Range;

/// The words that only a launch has.
pub(super) const LAUNCHES: &[&str] = &["<<<", "hipLaunchKernelGGL"];

/// What a declaration seems to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Kernel,
    /// A function that kernels can call: `__device__`, or `constexpr`.
    Device,
    /// Any other function.
    Host,
    /// A type, a constant, a variable on the device, or a `using` of one name.
    Named,
    /// A variable of the host's.
    Variable,
    Assertion,
    /// A `using namespace`.
    Directive,
    /// An explicit instantiation, which the spec's name makes again.
    Instantiation,
    /// The use of a macro that nothing in the snapshot defines.
    AbsentMacro,
    Unknown,
}

/// One thing that a [`Declaration`] declares.
pub(super) struct Part<'a> {
    pub role: Role,
    /// `None` where it could not be parsed.
    pub sort: Option<Sort>,
    /// A member that is defined outside its class has its scopes first.
    pub names: Vec<String>,
    pub scope: Vec<String>,
    /// Its tokens, with macros expanded and any function's or class's body emptied.
    pub head: Vec<Token<'a>>,
    pub is_qualified: bool,
    /// Whether it only adds to a template: a specialisation, or a deduction guide.
    pub is_specialisation: bool,
    /// Whether it is a constructor or a destructor, or may be one.
    pub is_structor: bool,
}

impl Part<'_> {
    pub fn name(&self) -> &str {
        self.names.last().map_or("", String::as_str)
    }

    pub fn is_function(&self) -> bool {
        matches!(self.role, Role::Kernel | Role::Device | Role::Host)
    }

    pub fn is_operator(&self) -> bool {
        self.names.iter().any(|name| name == "operator")
    }

    /// Whether code can call it without naming it.
    pub fn is_implicit(&self) -> bool {
        self.is_operator() || self.is_structor
    }
}

/// What is kept or set aside as one. It has several parts where a macro makes them.
pub(super) struct Declaration<'a> {
    pub file: usize,
    pub bytes: Range<usize>,
    pub parts: Vec<Part<'a>>,
    /// What else it could declare, under other definitions of its macros or in other branches.
    pub others: Vec<Part<'a>>,
    /// Whether it could declare still more.
    pub is_unsure: bool,
    pub halves: Option<Halves<'a>>,
    /// The indices of its functions and static variables, and of those of the classes in it.
    pub members: Range<usize>,
    /// For a member, the index of its outermost class.
    pub class: Option<usize>,
}

impl<'a> Declaration<'a> {
    pub fn readings(&self) -> impl Iterator<Item = &Part<'a>> {
        self.parts.iter().chain(&self.others)
    }

    /// Whether there is no telling what it declares.
    pub fn is_opaque(&self) -> bool {
        self.is_unsure || self.parts.is_empty()
    }
}

pub(super) struct Reader<'m, 'a> {
    parser: Parser,
    macros: &'m Macros<'a>,
}

impl<'m, 'a> Reader<'m, 'a> {
    pub fn new(macros: &'m Macros<'a>) -> Self {
        Self { parser: Parser::new(), macros }
    }

    pub fn declaration(
        &mut self,
        file: usize,
        lines: &Lines<'a>,
        piece: &Piece,
    ) -> Declaration<'a> {
        let code = &lines.code;
        let (bytes, written) = (bytes(code, piece), emptied(code, piece));
        let variants = self.macros.variants(&written, (file, bytes.start));
        let mut parts = self.parts(&variants.likeliest, piece);
        // A macro with the name of a function, from a branch that is not taken, garbles it.
        if parts.iter().any(|part| part.sort.is_none()) && !mentions(&variants.likeliest, DEVICE) {
            let part = Part { scope: piece.scope.clone(), ..self.part(written, &piece.body) };
            if part.sort == Some(Sort::Function) && part.is_function() && !part.is_structor {
                parts = vec![part];
            }
        }
        let spelling = |tokens: &[Token]| tokens::join(&parse::plain(tokens));
        let (mut others, mut seen) = (Vec::new(), HashSet::from([spelling(&variants.likeliest)]));
        for variant in variants.others.iter().filter(|it| seen.insert(spelling(it))) {
            let is_new = |other: &Part| {
                !other.names.is_empty() && parts.iter().all(|part| part.names != other.names)
            };
            others.extend(self.parts(variant, piece).into_iter().filter(is_new));
        }
        let repeated = repeated_heads(lines, code, piece);
        if !repeated.is_empty() {
            others.extend(self.part_per_name(&repeated, parts.first()));
        }
        let is_for_device = |part: &Part| matches!(part.role, Role::Device | Role::Named);
        let is_unsure = !variants.is_complete && parts.iter().any(is_for_device);
        let halves = match &parts[..] {
            [part] if repeated.is_empty() => halves(code, piece, part),
            _ => None,
        };
        Declaration { file, bytes, parts, others, is_unsure, halves, members: 0..0, class: None }
    }

    fn parts(&mut self, expanded: &[Token<'a>], outer: &Piece) -> Vec<Part<'a>> {
        let part = |inner: &Piece| {
            let scope = [&*outer.scope, &inner.scope].concat();
            Part { scope, ..self.part(emptied(expanded, inner), &inner.body) }
        };
        split(expanded, &Macros::default(), 0).pieces.iter().map(part).collect()
    }

    /// What a later branch of an `#if` may declare in the place of `first`.
    fn part_per_name(&self, tokens: &[Token<'a>], first: Option<&Part>) -> Vec<Part<'a>> {
        let head = self.macros.expand(tokens, (usize::MAX - 1, 0));
        let role = match first.map(|it| it.role) {
            Some(Role::Host) if is_on_device(&head) => Role::Device,
            Some(role @ (Role::Kernel | Role::Device | Role::Host)) => role,
            _ => Role::Named,
        };
        let part = |name| Part {
            role,
            sort: None,
            names: vec![name],
            scope: Vec::new(),
            head: head.clone(),
            is_qualified: false,
            is_specialisation: false,
            is_structor: false,
        };
        guess_names(&head, role != Role::Named).into_iter().map(part).collect()
    }

    fn part(&mut self, head: Vec<Token<'a>>, body: &Body) -> Part<'a> {
        let reading = self.parser.read(&head, false);
        let role = self.role(&head, body, reading.as_ref());
        describe(head, role, reading)
    }

    fn role(&self, head: &[Token], body: &Body, reading: Option<&Reading>) -> Role {
        let outer: Vec<_> = tokens::outermost(head).map(|at| head[at].clone()).collect();
        let has = |words: &[&str]| mentions(&outer, words);
        let is_function = match reading {
            Some(reading) => reading.sort == Sort::Function,
            None => matches!(body, Body::Function(_)) || parameter_lists(head).next().is_some(),
        };
        let is_type = reading.map_or_else(
            || matches!(body, Body::Class(_)) || has(&["typedef", "using", "enum"]),
            |it| matches!(it.sort, Sort::Class | Sort::Alias),
        );
        let is_call = |name| {
            let is_alone = matches!(text(head, tokens::skip(head, 1)), "" | ";" | "{");
            is_alone && !tokens::is_keyword(name) && self.macros.definitions(name).is_empty()
        };
        match [0, 1, 2].map(|at| text(head, at)) {
            ["static_assert" | "_Static_assert", ..] => Role::Assertion,
            ["using", "namespace", _] => Role::Directive,
            ["extern", "template", _] => Role::Instantiation,
            ["template", next, _] if next != "<" => Role::Instantiation,
            ["HIP_DYNAMIC_SHARED", ..] => Role::Unknown,
            ["_Pragma", ..] if !matches!(body, Body::Function(_)) => Role::Unknown,
            [name, "(", _] if is_call(name) => Role::AbsentMacro,
            _ if has(&["__global__"]) || has_attribute(head, &["global"]) => Role::Kernel,
            _ if is_type || is_guide(head) => Role::Named,
            _ if is_on_device(head) && is_function => Role::Device,
            _ if is_on_device(head) => Role::Named,
            _ if is_function => Role::Host,
            _ if has(&["const"]) => Role::Named,
            _ if reading.is_some() || has(&["extern", "static"]) => Role::Variable,
            _ => Role::Unknown,
        }
    }

    /// The functions and static variables of a class, and of the classes within it. What might be
    /// a field is not among them, so it always stays.
    pub fn members(
        &mut self,
        file: usize,
        lines: &Lines<'a>,
        code: &[Token<'a>],
        class: &Piece,
    ) -> Vec<Declaration<'a>> {
        let Body::Class(braces) = &class.body else { return Vec::new() };
        let title = &code[class.tokens.start..braces.start];
        let inside = code.get(braces.start + 1..braces.end - 1).unwrap_or_default();
        let mut found = Vec::new();
        for member in split(inside, self.macros, file).pieces {
            if matches!(member.body, Body::Class(_)) {
                found.extend(self.members(file, lines, inside, &member));
                continue;
            }
            let bytes = bytes(inside, &member);
            let variants = self.macros.variants(&emptied(inside, &member), (file, bytes.start));
            let head = variants.likeliest;
            let is_static = text(&head, 0) == "static";
            let is_single = split(&head, &Macros::default(), file).pieces.len() == 1;
            if !is_single || (!is_static && !mentions(&head, &["("])) {
                continue;
            }
            let reading = self.parser.read(&head, true);
            let role = match &reading {
                Some(it) if it.sort == Sort::Variable && is_static => Role::Variable,
                Some(it) if it.sort != Sort::Function => continue,
                Some(it) if !it.has_type && !is_named_in(title, it) => continue,
                None if !matches!(member.body, Body::Function(_)) => continue,
                _ if is_on_device(&head) => Role::Device,
                _ => Role::Host,
            };
            let part = describe(head, role, reading);
            let halves = halves(inside, &member, &part)
                .filter(|_| repeated_heads(lines, inside, &member).is_empty());
            let is_other = |other: &Vec<Token>| !mentions(other, &[part.name()]);
            let is_unsure = !variants.is_complete || variants.others.iter().any(is_other);
            let (parts, others) = (vec![part], Vec::new());
            found.push(Declaration {
                file,
                bytes,
                parts,
                others,
                is_unsure,
                halves,
                members: 0..0,
                class: None,
            });
        }
        found
    }
}

/// Whether a member with no type is a constructor, a destructor or a conversion, and no macro.
fn is_named_in(title: &[Token], member: &Reading) -> bool {
    member.names.iter().any(|name| name == "operator" || mentions(title, &[name]))
}

fn describe(head: Vec<Token<'_>>, role: Role, reading: Option<Reading>) -> Part<'_> {
    let is_function = matches!(role, Role::Kernel | Role::Device | Role::Host);
    let (sort, is_qualified) = reading.as_ref().map(|it| (it.sort, it.is_qualified)).unzip();
    let is_structor = is_function && reading.as_ref().is_none_or(|it| !it.has_type);
    let names = match role {
        Role::Assertion | Role::Directive | Role::Instantiation | Role::AbsentMacro => Vec::new(),
        _ => reading.map_or_else(|| guess_names(&head, is_function), |it| it.names),
    };
    let has_arguments = tokens::outermost(&head).any(|at| {
        names.last().is_some_and(|name| head[at].text == *name) && text(&head, at + 1) == "<"
    });
    let is_explicit = text(&head, 1) == "<" && text(&head, 2) == ">";
    let is_partial = has_arguments && !is_function && sort != Some(Sort::Alias);
    let is_specialisation = (text(&head, 0) == "template" && (is_explicit || is_partial))
        || (role == Role::Named && is_guide(&head));
    let is_qualified = is_qualified.unwrap_or_else(|| {
        parameter_lists(&head).any(|list| text(&head, list.start.wrapping_sub(2)) == "::")
    });
    Part {
        role,
        sort,
        names,
        scope: Vec::new(),
        head,
        is_qualified,
        is_specialisation,
        is_structor,
    }
}

/// Whether it is a deduction guide: `Name(…) -> Name<…>;`.
fn is_guide(head: &[Token]) -> bool {
    parameter_lists(head).any(|list| {
        let name = text(head, list.start.wrapping_sub(1));
        text(head, list.end) == "->" && text(head, list.end + 1) == name
    })
}

/// The outermost round brackets that are no attribute's or operator's.
pub(crate) fn parameter_lists(head: &[Token]) -> impl Iterator<Item = Range<usize>> {
    let is_list = |&at: &usize| {
        let before = text(head, at.wrapping_sub(1));
        text(head, at) == "(" && !ATTRIBUTES.contains(&before) && !UNEVALUATED.contains(&before)
    };
    let declarator =
        |&at: &usize| text(head, at) != "=" || text(head, at.wrapping_sub(1)) == "operator";
    tokens::outermost(head)
        .take_while(declarator)
        .filter(is_list)
        .map(|at| at..tokens::skip(head, at))
}

fn has_attribute(head: &[Token], names: &[&str]) -> bool {
    let is_attribute = |&at: &usize| match text(head, at) {
        "(" => ATTRIBUTES.contains(&text(head, at.wrapping_sub(1))),
        word => word == "[" && text(head, at + 1) == "[",
    };
    let mut groups = tokens::outermost(head).filter(is_attribute);
    groups.any(|at| {
        head[at..tokens::skip(head, at)].iter().any(|it| names.contains(&it.text.trim_matches('_')))
    })
}

/// A macro from a header that is absent, such as `C10_HOST_DEVICE`, is judged by its name.
fn is_on_device(head: &[Token]) -> bool {
    let suggests =
        |it: &Token| it.text.contains("_DEVICE") && !it.text.contains(char::is_lowercase);
    let outer: Vec<_> = tokens::outermost(head).map(|at| head[at].clone()).collect();
    let mut specifiers = outer.iter().take_while(|it| !matches!(&*it.text, "(" | "=" | "["));
    mentions(&outer, DEVICE)
        || mentions(&outer, &["constexpr", "consteval"])
        || has_attribute(head, &["device", "global", "shared", "constant", "managed"])
        || specifiers.any(suggests)
}

fn bytes(code: &[Token], piece: &Piece) -> Range<usize> {
    code[piece.tokens.start].bytes.start..code[piece.tokens.end - 1].bytes.end
}

/// The tokens that later branches of an `#if` have in place of a declaration's start or end.
fn repeated_heads<'a>(lines: &Lines<'a>, code: &[Token], piece: &Piece) -> Vec<Token<'a>> {
    let all = bytes(code, piece);
    let (Body::Function(braces) | Body::Class(braces)) = &piece.body else {
        return lines.repeated(&all).cloned().collect();
    };
    let (start, end) =
        (all.start..code[braces.start].bytes.end, code[braces.end - 1].bytes.start..all.end);
    let end = end.start.max(start.end)..end.end;
    lines.repeated(&start).chain(lines.repeated(&end)).cloned().collect()
}

/// A piece's tokens, with nothing between its outermost braces but an enumeration's names.
fn emptied<'a>(code: &[Token<'a>], piece: &Piece) -> Vec<Token<'a>> {
    let all = &code[piece.tokens.clone()];
    let (mut kept, mut at) = (Vec::new(), 0);
    while at < all.len() {
        let end = tokens::skip(all, at);
        if all[at].text == "{" && !(piece.body == Body::None && mentions(&kept, &["enum"])) {
            kept.extend([all[at].clone(), all[end - 1].clone()]);
        } else {
            kept.extend_from_slice(&all[at..end]);
        }
        at = end;
    }
    kept
}

/// Every word that may be a name. One too many only keeps what could have gone.
fn guess_names(head: &[Token], is_function: bool) -> Vec<String> {
    let head = parse::plain(head);
    let is_name = |&at: &usize| {
        let before = text(&head, at.wrapping_sub(1));
        let after = text(&head, tokens::skip_angles(&head, at + 1).unwrap_or(at + 1));
        let is_placed = match is_function {
            true => matches!(after, "(" | "," | "="),
            false => {
                matches!(before, "struct" | "class" | "union" | "enum")
                    || matches!(after, "(" | "{" | "[" | "=" | ";" | ":" | "," | "}" | ")")
            }
        };
        let word = &*head[at].text;
        let is_language = tokens::is_keyword(word) && !word.starts_with("__");
        word == "operator" || (head[at].is_word() && !is_language && is_placed)
    };
    let places: Vec<_> = if mentions(&head, &["enum", "typedef"]) {
        (0..head.len()).collect()
    } else {
        tokens::outermost(&head).collect()
    };
    places.into_iter().filter(is_name).map(|at| head[at].text.to_string()).collect()
}
