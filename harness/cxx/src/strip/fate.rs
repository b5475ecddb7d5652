//! What becomes of one declaration, given the code that stays so far.
//!
//! Whether a function is the host's is a guess, so it decides only what a compiler would notice:
//! a body, or a variable's value. A declaration goes altogether only where no code could find it.

use super::headers::{self, Known};
use super::heads::Names;
use super::parse::Sort;
use super::reach::Reach;
use super::read::{Declaration, LAUNCHES, Part, Role, parameter_lists};
use super::tokens::{self, Token, mentions, text};
use std::collections::{HashMap, HashSet};

/// The names that the language and its libraries look up, where the source need not spell them.
const CUSTOMISED: &[&str] = &["begin", "end", "get", "swap", "tuple_element", "tuple_size"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fate {
    Gone,
    /// Its names become empty namespaces: they hide what they hid, and any use is an error.
    Reserved,
    /// It loses its body, so that a use is an error of the compiler's or the linker's.
    Declared,
    Whole,
}

/// Why a declaration stays. Each stage takes in those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    /// It is device code whose name is used.
    Named,
    /// It is host code whose name is used, or it needs no name, as an operator does.
    Implicit,
    /// Only a library could find it, through the types of its arguments.
    Spare,
}

/// The declarations that a compiler has complained of.
#[derive(Default)]
pub(super) struct Refusals {
    counts: HashMap<usize, u8>,
    /// Those that had an error on a line of their own.
    certain: HashSet<usize>,
    /// Whether it lacks the device libraries, so that their classes are absent as the host's are.
    pub lacks_libraries: bool,
}

impl Refusals {
    /// No count beyond this changes a fate.
    const MOST: u8 = 2;

    pub fn is_empty(&self) -> bool {
        self.counts.is_empty()
    }

    pub fn count(&self, id: usize) -> u8 {
        self.counts.get(&id).copied().unwrap_or(0)
    }

    fn certain_count(&self, id: usize) -> u8 {
        if self.certain.contains(&id) { self.count(id) } else { 0 }
    }

    /// Says whether that was news.
    pub fn add(&mut self, id: usize, is_certain: bool) -> bool {
        let count = self.counts.entry(id).or_default();
        let is_news = *count < Self::MOST;
        *count += u8::from(is_news);
        (is_certain && self.certain.insert(id)) || is_news
    }
}

pub(super) struct Judge<'j, 'o, 'a> {
    pub reach: &'j Reach<'o, 'a>,
    pub names: &'j Names<'j, 'j>,
    pub id: usize,
    pub declaration: &'j Declaration<'a>,
}

impl<'a> Judge<'_, '_, 'a> {
    pub fn fate(&self) -> Fate {
        let declaration = self.declaration;
        if declaration.is_opaque() || self.reach.outline.whole.contains(&declaration.file) {
            return Fate::Whole;
        }
        let of = if self.reach.request.entry.is_some() { Self::with_host_code } else { Self::of };
        match declaration.readings().map(|part| of(self, part)).max() {
            Some(Fate::Declared) if declaration.halves.is_none() => Fate::Whole,
            fate => fate.unwrap_or(Fate::Whole),
        }
    }

    fn has(&self, word: &str) -> bool {
        self.reach.words.has(word)
    }

    pub fn is_member(&self) -> bool {
        self.declaration.class.is_some()
    }

    pub fn refusals(&self) -> u8 {
        self.reach.request.refusals.count(self.id)
    }

    fn certain_refusals(&self) -> u8 {
        self.reach.request.refusals.certain_count(self.id)
    }

    fn is_past(&self, stage: Stage) -> bool {
        self.reach.stage > stage
    }

    pub fn of(&self, part: &Part<'a>) -> Fate {
        let whole_if = |stays| if stays { Fate::Whole } else { Fate::Gone };
        let mut words = part.head.iter().filter(|it| it.is_word()).map(|it| &*it.text);
        match part.role {
            Role::Unknown => Fate::Whole,
            Role::Instantiation => Fate::Gone,
            Role::Assertion => whole_if(words.all(|word| {
                self.has(word) || tokens::is_keyword(word) || ["size_t", "warpSize"].contains(&word)
            })),
            Role::Directive => whole_if(self.is_past(Stage::Named) && self.directs(part)),
            Role::AbsentMacro => whole_if(self.may_change_device_code(part)),
            Role::Variable if self.is_member() => whole_if(self.keeps_static(part)),
            Role::Variable => self.variable(part),
            Role::Host if self.is_variable_in_disguise(part) => {
                match mentions(&part.head, &["const"]) {
                    true => self.named(part),
                    false => self.variable(part),
                }
            }
            Role::Named => self.named(part),
            Role::Kernel | Role::Device | Role::Host => self.function(part),
        }
    }

    /// Whether a macro that nothing defines could specialise or overload what it is handed, or be
    /// an attribute of the declaration after it. It then stays, for the compiler to refuse.
    fn may_change_device_code(&self, part: &Part) -> bool {
        let (outline, head) = (self.reach.outline, &part.head);
        let is_device = |(_, it): (usize, &Part)| matches!(it.role, Role::Named | Role::Device);
        let is_used = |it: &Token| self.has(&it.text) && outline.declaring(&it.text).any(is_device);
        let next = outline.outer().get(self.id + 1).filter(|it| it.file == self.declaration.file);
        let is_attribute = head.last().is_some_and(|last| last.text == ")")
            && !text(head, 2).starts_with('"')
            && next.is_some()
            && self.reach.fate(self.id + 1) == Fate::Whole;
        !headers::is_registration(text(head, 0)) && (is_attribute || head.iter().any(is_used))
    }

    /// Whether a `using namespace` stays. It does unless device code has no such namespace.
    fn directs(&self, part: &Part) -> bool {
        let outline = self.reach.outline;
        let (path, _) = tokens::path(&part.head, 2);
        let is_ours = path.last().is_some_and(|last| outline.namespaces.contains(*last));
        match path[..] {
            _ if is_ours => true,
            ["std"] => true,
            ["std", ..] => false,
            ["nvcuda", ..] => self.has("wmma"),
            ["thrust", ..] => self.has("thrust"),
            [first, ..]
                if headers::is_host_namespace(first)
                    && outline.declaring(first).next().is_none() =>
            {
                false
            }
            _ => self.certain_refusals() == 0 && self.names.outside_angles(&part.head).is_none(),
        }
    }

    /// Whether the code that stays could find it.
    pub fn is_findable(&self, part: &Part) -> bool {
        let (outline, words) = (self.reach.outline, &self.reach.words);
        let owner = part.names.iter().rev().skip(1).rfind(|name| outline.is_class(name));
        match owner.filter(|_| part.is_qualified) {
            Some(class) => self.has(class),
            None if part.names.is_empty() => true,
            None if part.is_operator() => self.is_past(Stage::Named),
            None if part.is_qualified && (self.has(part.name()) || words.calls(part.name())) => {
                true
            }
            None if !part.is_qualified && part.names.iter().any(|name| self.has(name)) => true,
            None if !self.is_past(Stage::Named) => false,
            None if outline.specialises_library(part) => {
                self.has_library(part) && self.mentions_no_idle_class(part)
            }
            None => CUSTOMISED.contains(&part.name()) && self.mentions_no_idle_class(part),
        }
    }

    /// Whether device code has the library whose template this specialises.
    fn has_library(&self, part: &Part) -> bool {
        let mut paths = tokens::outermost(&part.head).map(|at| tokens::path(&part.head, at).0);
        let written = paths.find(|path| path.contains(&part.name())).unwrap_or_default();
        let path: Vec<_> = part.scope.iter().map(String::as_str).chain(written).collect();
        match path[..] {
            ["std", name, ..] => {
                headers::known(&format!("std::{name}")).is_none_or(|it| it == Known::Device)
            }
            [scope, _, ..] => !headers::is_host_namespace(scope) && self.has(scope),
            _ => true,
        }
    }

    fn mentions_no_idle_class(&self, part: &Part) -> bool {
        let mut words = part.head.iter().map(|it| &*it.text).filter(|&word| word != part.name());
        words.all(|word| self.has(word) || !self.reach.outline.is_class(word))
    }

    fn variable(&self, part: &Part) -> Fate {
        let is_on_device =
            |(_, other): (usize, &Part)| other.role == Role::Named && other.scope == part.scope;
        let redeclares = mentions(&part.head, &["extern"])
            && self.reach.outline.declaring(part.name()).any(is_on_device);
        if !self.is_findable(part) || redeclares {
            Fate::Gone
        } else if part.names.is_empty() {
            Fate::Whole
        } else if !part.is_qualified {
            Fate::Reserved
        } else if part.is_specialisation && !self.names.is_for_absent_class(part) {
            Fate::Whole
        } else {
            // Its class has declared it.
            Fate::Gone
        }
    }

    /// Whether a static member stays. It does unless no code asks for it and its type is lacking.
    fn keeps_static(&self, part: &Part) -> bool {
        let is_lacking = |tokens: &[Token]| {
            let distrusts = self.refusals() > 0 || !self.is_past(Stage::Named);
            self.names.outside_angles(tokens).is_some()
                || (distrusts && !self.names.replacements(tokens, true, false).is_empty())
        };
        // A kernel can use a number whose value is made with the host's types.
        let declarator = part.head.split(|it| it.text == "=" || it.text == "{").next();
        let tested = declarator.filter(|_| self.has(part.name())).unwrap_or(&part.head);
        self.reach.words.calls(part.name()) || !is_lacking(tested)
    }

    /// `Type name(value);` reads as a function unless one knows that `value` is no type.
    pub fn is_variable_in_disguise(&self, part: &Part) -> bool {
        let is_value = |word| {
            self.reach.outline.declaring(word).any(|(_, it)| it.sort == Some(Sort::Variable))
        };
        let head = &part.head;
        !self.is_member()
            && !mentions(head, &["{"])
            && parameter_lists(head).any(|list| {
                matches!(text(head, list.start + 2), "," | ")")
                    && is_value(text(head, list.start + 1))
            })
    }

    fn named(&self, part: &Part) -> Fate {
        if !self.is_findable(part) {
            return Fate::Gone;
        }
        if part.is_specialisation {
            let is_doubtful = self.names.is_for_torch_number(part)
                || self.reach.outline.specialises_library(part);
            return match self.certain_refusals() {
                _ if self.names.is_for_absent_class(part) => Fate::Gone,
                _ if !is_doubtful => Fate::Whole,
                _ if !self.is_past(Stage::Named) => Fate::Gone,
                0 => Fate::Whole,
                // The compiler refuses even to declare it, so there is no such template.
                2.. if self.reach.outline.specialises_library(part) => Fate::Gone,
                _ => Fate::Declared,
            };
        }
        let is_alias_of_number =
            part.sort == Some(Sort::Alias) && self.names.is_for_torch_number(part);
        let is_hosts = part.sort.is_some_and(|sort| sort != Sort::Class)
            && text(&part.head, 0) != "enum"
            && !is_alias_of_number
            && self.names.outside_angles(&part.head).is_some();
        match (is_hosts, part.is_qualified && part.sort != Some(Sort::Alias)) {
            (false, _) => Fate::Whole,
            (true, false) if !part.is_operator() => Fate::Reserved,
            (true, _) => Fate::Gone,
        }
    }

    fn function(&self, part: &Part<'a>) -> Fate {
        let (reach, name) = (self.reach, part.name());
        let is_named_by_spec =
            |name: &String| reach.kernels.as_ref().is_some_and(|all| all.contains(name));
        let has_kernels_name = !self.is_member() && part.names.iter().any(is_named_by_spec);
        let is_kernel = part.role == Role::Kernel || (has_kernels_name && part.is_specialisation);
        if is_kernel && (has_kernels_name || reach.kernels.is_none()) {
            let is_absent = part.is_specialisation && self.names.is_for_absent_class(part);
            return if is_absent { Fate::Gone } else { Fate::Whole };
        }
        let inherits = part.role == Role::Host
            && (part.is_specialisation || part.is_qualified)
            && self.namesakes(part).any(|other| other.role == Role::Device);
        let is_device = part.role == Role::Device || (inherits && part.is_specialisation);
        if !is_device && !self.is_past(Stage::Named) {
            return Fate::Gone;
        }
        let is_virtual = self.is_member()
            && self.namesakes(part).any(|it| mentions(&it.head, &["virtual", "override", "final"]));
        let is_called = reach.words.calls(name) || part.is_implicit();
        let is_findable = match self.is_member() {
            true => {
                is_device || is_virtual || is_called || self.has(name) || CUSTOMISED.contains(&name)
            }
            // The spec's name means the kernel, whatever else has it.
            false => self.is_findable(part) && (is_called || !has_kernels_name),
        };
        if !is_findable {
            return if self.is_spare(part) { Fate::Declared } else { Fate::Gone };
        }

        let is_declared_elsewhere =
            part.is_qualified && !part.is_specialisation && !self.is_member();
        let declared = if is_declared_elsewhere { Fate::Gone } else { Fate::Declared };
        let head = self.declaration.halves.as_ref().map_or(&part.head, |it| &it.head);
        // A constant expression or a deduced type that fails may only choose another template.
        let is_constant = reach.outline.macros.may_spell(head, &["constexpr", "consteval", "weak"]);
        let is_deduced = deduces_result(&part.head)
            && (is_device || part.is_implicit() || reach.words.probes(name));
        let adds_defaults = is_declared_elsewhere
            && parameter_lists(head).any(|list| mentions(&head[list], &["="]));
        let is_library = reach.outline.specialises_library(part);
        if self.names.is_for_absent_class(part) {
            return if part.is_specialisation { Fate::Gone } else { declared };
        } else if is_library && self.certain_refusals() >= 2 {
            return Fate::Gone;
        } else if is_constant || is_deduced || adds_defaults {
            return Fate::Whole;
        } else if self.names.is_for_torch_number(part) {
            return declared;
        } else if is_device {
            return if self.refusals() == 0 { Fate::Whole } else { declared };
        }

        let has_stand_ins = !self.names.replacements(&part.head, true, false).is_empty();
        if part.is_specialisation && has_stand_ins {
            return Fate::Gone;
        }
        let is_free = !self.is_member() && !part.is_qualified && !part.is_specialisation;
        if self.refusals() >= 2 && is_free && !is_called {
            return Fate::Reserved;
        }
        // An empty constructor lets a variable be `__shared__` or `__constant__`.
        let body = self.body();
        let is_empty = body.is_some_and(|body| body.len() <= 2) && part.is_structor;
        let may_run = is_virtual
            || inherits
            || (!reach.request.is_program && is_called && part.role == Role::Host);
        let may_compile =
            |body| !self.names.needs_host(body) && !reach.outline.macros.may_spell(body, LAUNCHES);
        match !has_stand_ins
            && self.refusals() == 0
            && (is_empty || (may_run && body.is_some_and(may_compile)))
        {
            true => Fate::Whole,
            false => declared,
        }
    }

    fn body(&self) -> Option<&[Token<'a>]> {
        let lines = &self.reach.outline.files[self.declaration.file];
        self.declaration.halves.as_ref().map(|halves| lines.within(&halves.body))
    }

    /// The functions with its name, in any class or namespace.
    fn namesakes(&self, part: &Part) -> impl Iterator<Item = &Part<'a>> {
        let outline = self.reach.outline;
        let is_own_class =
            |id: &&usize| !part.is_implicit() || !self.is_member() || **id == self.id;
        let ids = outline.named(part.name()).iter().filter(is_own_class);
        ids.flat_map(|&id| &outline.declarations[id].parts)
            .filter(|it| it.is_function() && it.name() == part.name())
    }

    /// Whether to declare a function that nothing names, in case a library's template calls it.
    pub fn is_spare(&self, part: &Part) -> bool {
        let is_used_type = |token: &Token| {
            let is_type = |it: &Part| matches!(it.sort, Some(Sort::Class | Sort::Alias));
            self.reach.outline.declaring(&token.text).any(|(_, it)| is_type(it))
        };
        self.is_past(Stage::Implicit)
            && self.refusals() == 0
            && self.declaration.halves.is_some()
            && part.sort == Some(Sort::Function)
            && part.role != Role::Kernel
            && !part.is_specialisation
            && (self.is_member()
                || (!part.is_qualified && !part.is_structor && !self.has(part.name())))
            && (self.is_member()
                || text(&part.head, 0) == "template"
                || part.head.iter().any(is_used_type))
            && self.names.is_self_contained(&part.head, 0)
    }
}

/// Whether a function's result is `auto`, with nothing after `->` to say what that is.
pub(super) fn deduces_result(head: &[Token]) -> bool {
    let is_auto = |at| {
        text(head, at) == "auto"
            || (text(head, at) == "("
                && text(head, at + 1) == "auto"
                && text(head, at.wrapping_sub(1)) == "decltype")
    };
    let marks = tokens::outermost(head).filter(|&at| {
        is_auto(at) || (text(head, at) == "->" && text(head, at.wrapping_sub(1)) != "operator")
    });
    marks.last().is_some_and(is_auto)
}
