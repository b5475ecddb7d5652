//! The types in a declaration that a device build lacks, and what takes their place.

use super::headers::{self, Known};
use super::outline::Outline;
use super::parse::Sort;
use super::read::{Part, Role, parameter_lists};
use super::split::{ATTRIBUTES, UNEVALUATED};
use super::tokens::{self, Token, is_keyword, text};
use super::words::Words;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

/// What is known of a name that a device build lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Absent {
    /// A class that no value of a kernel's converts to.
    Closed,
    /// Another class.
    Class,
    /// It may be another name for a type that kernels have.
    Anything,
}

/// What takes the place of some tokens of a function's head.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum StandIn {
    /// An incomplete class.
    Type,
    /// The same, in the function's result.
    Result,
    /// A class that anything converts to, but only with a compile error.
    Parameter,
    /// `{}`, for a default argument.
    Default,
}

pub(super) type Replacement = (Range<usize>, StandIn);

/// The snapshot's own types that are made of the host's.
#[derive(Default)]
pub(super) struct HostTypes {
    own: HashMap<String, Absent>,
    /// Whether the device libraries' classes count as the host's.
    pub lacks_libraries: bool,
    /// Whether `c10::Half` and `c10::BFloat16` are defined, and not only named.
    pub has_torch_numbers: bool,
}

impl HostTypes {
    /// `refused` are the declarations that the compiler would not take.
    pub fn of(outline: &Outline, refused: impl Fn(usize) -> bool) -> Self {
        let (mut found, words) = (Self::default(), Words::default());
        let (mut marked, mut grew) = (HashMap::new(), true);
        while std::mem::take(&mut grew) {
            for (id, declaration) in outline.outer().iter().enumerate() {
                let [part] = &declaration.parts[..] else { continue };
                if !is_type(part) || marked.contains_key(&id) {
                    continue;
                }
                let names =
                    Names { outline, words: &words, host_types: &found, is_kept: &|_| false };
                let lines = &outline.files[declaration.file];
                let runs = outline.own_bytes(declaration).into_iter();
                let mentioned =
                    runs.filter_map(|run| names.outside_angles(lines.within(&run))).max();
                let Some(mentioned) = mentioned.or(refused(id).then_some(Absent::Anything)) else {
                    continue;
                };
                let absent = match part.sort {
                    Some(Sort::Class) => Absent::Class,
                    _ if tokens::mentions(&part.head, &["*", "&", "("]) => Absent::Anything,
                    _ => mentioned,
                };
                marked.insert(id, absent);
                for name in &part.names {
                    // Another branch or namespace may have a sound type of the same name.
                    let defines = |(_, it): &(usize, &Part)| {
                        !it.is_specialisation
                            && (it.sort != Some(Sort::Class) || tokens::mentions(&it.head, &["{"]))
                    };
                    let all = outline.declaring(name).filter(defines);
                    let all: Option<Vec<_>> = all.map(|(id, _)| marked.get(&id).copied()).collect();
                    found.own.extend(all.into_iter().flatten().max().map(|it| (name.clone(), it)));
                }
                grew = true;
            }
        }
        found
    }
}

fn is_type(part: &Part) -> bool {
    matches!(part.sort, Some(Sort::Class | Sort::Alias)) && !part.is_specialisation
}

/// Tells which names a device build lacks. One that its code uses is never among them.
pub(super) struct Names<'r, 'a> {
    pub outline: &'r Outline<'a>,
    pub words: &'r Words,
    pub host_types: &'r HostTypes,
    /// Whether a declaration stays as it is.
    pub is_kept: &'r dyn Fn(usize) -> bool,
}

impl Names<'_, '_> {
    fn is_declared(&self, word: &str) -> bool {
        self.outline.declaring(word).any(|(_, part)| !part.is_specialisation)
            || !self.outline.macros.definitions(word).is_empty()
    }

    /// What a library's name is, unless the snapshot has a meaning of its own for it.
    fn library(&self, path: &[&str]) -> Option<Known> {
        match *path {
            [word] if !self.is_declared(word) => headers::known(word),
            [scope, name, ..] => {
                let is_ours = match self.outline.namespaces.contains(scope) {
                    true => {
                        scope != "std"
                            && (self.is_declared(name) || self.outline.namespaces.contains(name))
                    }
                    false => self.is_declared(scope) && !self.host_types.own.contains_key(scope),
                };
                let known = headers::known(&format!("{scope}::{name}")).filter(|_| !is_ours)?;
                Some(if path.len() > 2 && known != Known::Device { Known::Host } else { known })
            }
            _ => None,
        }
    }

    fn absent(&self, path: &[&str]) -> Option<Absent> {
        let is_used = || self.words.has(&path[..path.len().min(2)].join("::"));
        if self.host_types.lacks_libraries && headers::is_library_class(&path.join("::")) {
            return Some(Absent::Class);
        }
        match self.library(path) {
            Some(Known::TorchNumber) if self.words.has(path[1]) => None,
            Some(Known::Device) => None,
            Some(_) if is_used() => None,
            Some(Known::ClosedClass) => Some(Absent::Closed),
            Some(Known::TorchNumber | Known::OpenClass) => Some(Absent::Class),
            Some(Known::Host) => Some(Absent::Anything),
            None => path.iter().enumerate().find_map(|(index, word)| {
                let absent = *self.host_types.own.get(*word)?;
                let is_kept = self.outline.declaring(word).any(|(id, _)| (self.is_kept)(id));
                (!is_kept).then_some(if index + 1 < path.len() { Absent::Anything } else { absent })
            }),
        }
    }

    /// Whether nothing is known to declare it, as when its header is missing.
    fn is_unknown(&self, path: &[&str]) -> bool {
        let is_known =
            |word: &str| is_keyword(word) || self.words.has(word) || self.is_declared(word);
        let inner =
            path.iter().position(|it| *it != "std" && !self.outline.namespaces.contains(*it));
        match (self.library(path), path) {
            (Some(Known::Device), _) => false,
            (_, ["std", name, ..]) => !self.words.has(&format!("std::{name}")),
            _ => inner.is_some_and(|at| !is_known(path[at])),
        }
    }

    /// The least certain of the absent names that are no template's arguments.
    pub fn outside_angles(&self, all: &[Token]) -> Option<Absent> {
        let is_namespace = |path: &[&str]| {
            text(all, 0) == "namespace" && path.len() == 1 && headers::is_host_namespace(path[0])
        };
        let found = paths(all, false).into_iter().filter_map(|(path, _)| {
            self.absent(&path).or(is_namespace(&path).then_some(Absent::Anything))
        });
        found.max()
    }

    /// Whether code, or a macro that it uses, needs the host's libraries.
    pub fn needs_host(&self, all: &[Token]) -> bool {
        let runs = self.outline.macros.closure(all).into_iter();
        runs.flat_map(|run| paths(run, true)).any(|(path, _)| self.absent(&path).is_some())
    }

    /// The names that a specialisation or a function is for: those in its parameters, its result
    /// and its own template arguments, but not in other templates' arguments.
    fn subjects<'t>(&self, part: &'t Part) -> Vec<Vec<&'t str>> {
        let head = &part.head;
        let mut found =
            if part.sort == Some(Sort::Class) { Vec::new() } else { paths(head, false) };
        let own = |&at: &usize| part.names.iter().any(|name| head[at].text == *name);
        for at in tokens::outermost(head).filter(own) {
            if let Some(end) = tokens::skip_angles(head, at + 1) {
                found.extend(paths(&head[at + 2..end - 1], false));
                break;
            }
        }
        found.into_iter().map(|(path, _)| path).collect()
    }

    /// Whether it is for a class that device code does not have.
    pub fn is_for_absent_class(&self, part: &Part) -> bool {
        self.subjects(part)
            .iter()
            .any(|path| self.absent(path).is_some_and(|it| it != Absent::Anything))
    }

    /// Whether it is for one of PyTorch's numbers, of which device code has only the name.
    pub fn is_for_torch_number(&self, part: &Part) -> bool {
        self.subjects(part).iter().any(|path| self.is_only_named(path))
    }

    fn is_only_named(&self, path: &[&str]) -> bool {
        self.library(path) == Some(Known::TorchNumber)
            && !(self.host_types.has_torch_numbers && headers::is_supplied_number(path[1]))
    }

    /// Whether these tokens name something of a framework's that nothing stands in for.
    pub fn needs_framework(&self, all: &[Token]) -> bool {
        paths(all, true).iter().any(|(path, _)| {
            let is_number = self.library(path) == Some(Known::TorchNumber);
            headers::is_host_namespace(path[0])
                && self.library(path).is_some()
                && (!is_number || self.is_only_named(path))
        })
    }

    /// Whether a head can be declared without any class that the device code does not have yet.
    pub fn is_self_contained(&self, head: &[Token], depth: usize) -> bool {
        let declared = declared_names(head);
        let is_present = |word: &&str| {
            self.words.has(word)
                || self.outline.declaring(word).all(|(_, part)| match part.sort {
                    _ if part.role != Role::Named || depth > 8 => false,
                    Some(Sort::Alias) if text(&part.head, 0) == "enum" => true,
                    Some(Sort::Alias) => {
                        let own: Vec<_> =
                            part.head.iter().filter(|it| it.text != *word).cloned().collect();
                        self.is_self_contained(&own, depth + 1)
                    }
                    _ => false,
                })
        };
        paths(head, true).iter().all(|(path, _)| {
            declared.contains(path[0])
                || (self.absent(path).is_none()
                    && !self.is_unknown(path)
                    && path.iter().all(is_present))
        })
    }

    /// What must be replaced for a function's head to compile. Only for a function of the host's is
    /// that anything but a class, since a kernel may pass the very type that a name stands for.
    pub fn replacements(
        &self,
        head: &[Token],
        is_host: bool,
        distrusts_std: bool,
    ) -> Vec<Replacement> {
        let declared = declared_names(head);
        let absent = |path: &[&str]| match self.absent(path) {
            _ if declared.contains(path[0]) && path.len() == 1 => None,
            Some(Absent::Anything) if !is_host => None,
            None if is_host && !declared.contains(path[0]) => (self.is_unknown(path)
                || (distrusts_std && path[0] == "std"))
                .then_some(Absent::Anything),
            absent => absent,
        };
        let is_variable = |path: &[&str]| {
            path.iter()
                .any(|word| self.outline.declaring(word).any(|(_, it)| it.role == Role::Variable))
        };
        let lists: Vec<_> = parameter_lists(head).collect();
        let mut found = Vec::new();
        let parameters: Vec<_> = lists.iter().flat_map(|list| items(head, list)).collect();
        for (_, default) in parameters.iter().filter(|(_, default)| !default.is_empty()) {
            let mut used = paths(&head[default.clone()], true).into_iter();
            if used.any(|(path, _)| absent(&path).is_some() || is_variable(&path)) {
                found.push((default.clone(), StandIn::Default));
            }
        }
        for (path, mut range) in paths(head, true) {
            let is_name = lists.iter().any(|list| list.start == range.end)
                && text(head, range.start.wrapping_sub(1)) != "operator";
            let is_inside = found.iter().any(|(outer, _)| outer.contains(&range.start));
            let Some(absent) = absent(&path).filter(|_| !is_name && !is_inside) else { continue };
            let parameter = parameters.iter().find(|(all, _)| all.contains(&range.start));
            if let Some((_, default)) = parameter.filter(|(_, default)| !default.is_empty()) {
                let is_new = found.iter().all(|(known, _)| known != default);
                found.extend(is_new.then(|| (default.clone(), StandIn::Default)));
            }
            let keywords = ["struct", "class", "union", "enum", "typename"];
            range.start -= usize::from(keywords.contains(&text(head, range.start.wrapping_sub(1))));
            found.push(match parameter {
                None => (range, StandIn::Result),
                Some((_, default)) if absent == Absent::Closed && default.is_empty() => {
                    (range, StandIn::Type)
                }
                Some(_) => (range, StandIn::Parameter),
            });
        }
        found
    }
}

/// Each name with its scopes, and where it is. Attributes and members' names are left out.
fn paths<'t>(all: &'t [Token], in_angles: bool) -> Vec<(Vec<&'t str>, Range<usize>)> {
    let (mut found, mut at) = (Vec::new(), 0);
    while at < all.len() {
        let (word, before, after) =
            (text(all, at), text(all, at.wrapping_sub(1)), text(all, at + 1));
        let is_skipped = ATTRIBUTES.contains(&word) || UNEVALUATED.contains(&word);
        let previous = at.checked_sub(2).map(|at| &all[at]);
        let follows_scope = before == "::"
            && previous.is_some_and(|it| it.text == ">" || (it.is_word() && !is_keyword(&it.text)));
        if is_skipped && after == "(" {
            at = tokens::skip(all, at + 1);
        } else if word == "template" && !in_angles {
            at = tokens::skip_angles(all, at + 1).unwrap_or(at + 1);
        } else if word == "[" && after == "[" {
            at = tokens::skip(all, at);
        } else if !all[at].is_word() || follows_scope || before == "." || is_keyword(word) {
            at += 1;
        } else {
            let (path, end) = tokens::path(all, at);
            found.push((path, at - usize::from(before == "::")..end));
            at = if in_angles { at + 1 } else { end };
        }
    }
    found
}

/// Each item of a list in brackets, and its default value.
fn items(head: &[Token], list: &Range<usize>) -> Vec<(Range<usize>, Range<usize>)> {
    let mut start = list.start + 1;
    let inside = head.get(start..list.end - 1).unwrap_or_default();
    let item = |item: &[Token]| {
        let all = start..start + item.len();
        start = all.end + 1;
        let equals = tokens::outermost(item).find(|&at| item[at].text == "=");
        (all.clone(), equals.map_or(all.end, |at| all.start + at + 1)..all.end)
    };
    tokens::items(inside, tokens::outermost(inside)).into_iter().map(item).collect()
}

/// The indices of the names that a head gives to its parameters, and to its template's.
pub(super) fn parameter_names(head: &[Token]) -> Vec<usize> {
    let templates = tokens::outermost(head).filter(|&at| head[at].text == "template");
    let templates = templates.filter_map(|at| Some(at + 1..tokens::skip_angles(head, at + 1)?));
    let lists = templates.chain(parameter_lists(head));
    let name = |(all, default): (Range<usize>, Range<usize>)| {
        let item = &head[all.start..default.start - usize::from(!default.is_empty())];
        let last = tokens::outermost(item).take_while(|&at| item[at].text != "[").last()?;
        let is_typed = item[..last]
            .iter()
            .any(|it| it.is_word() && !["const", "volatile", "struct"].contains(&&*it.text));
        let is_name = item[last].is_word()
            && !is_keyword(&item[last].text)
            && text(item, last.wrapping_sub(1)) != "::";
        (is_typed && is_name).then_some(all.start + last)
    };
    lists.flat_map(|list| items(head, &list)).filter_map(name).collect()
}

/// The names that a head declares: the function's own, and its parameters'.
fn declared_names<'t>(head: &'t [Token]) -> HashSet<&'t str> {
    let own = parameter_lists(head).map(|list| list.start.wrapping_sub(1));
    let own = own.filter(|at| text(head, at.wrapping_sub(1)) != "operator");
    parameter_names(head).into_iter().chain(own).map(|at| text(head, at)).collect()
}
