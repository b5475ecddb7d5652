//! The host functions that launch a snapshot's kernels, for `init`.

use super::heads::{HostTypes, Names};
use super::launches::{self, Launch, Words};
use super::read::{Role, parameter_lists};
use super::signature::{Heading, Kernels, Variable};
use super::tokens::{self, mentions, text};
use super::{headers, words};
use std::collections::HashSet;

/// A declaration that has launches in it.
#[derive(Clone, Debug)]
pub struct Launcher {
    /// Its name and parameters, if it is a function that can be built and called.
    pub function: Option<(Heading, Vec<Variable>)>,
    /// All its tokens, with macros and a template's parameters replaced.
    pub code: Words,
    /// In order.
    pub launches: Vec<Launch>,
}

impl Kernels<'_> {
    /// The declarations that launch a kernel of this bare name, in the order of the source.
    pub fn launchers_of(&self, kernel: &str) -> Vec<Launcher> {
        let launches = self.launches.iter().filter(|launch| launch.kernel == kernel);
        let mut ids = Vec::from_iter(launches.map(|launch| launch.declaration));
        ids.dedup();
        ids.into_iter().map(|id| self.launcher(id)).collect()
    }

    /// The bare names of the kernels that a function of this name launches.
    pub fn launched_by(&self, function: &str) -> Vec<&str> {
        let ids = self.outline.named(function);
        let launches = self.launches.iter().filter(|launch| ids.contains(&launch.declaration));
        launches.map(|launch| &*launch.kernel).collect()
    }

    /// What a constant outside any function is set to.
    pub fn constant(&self, name: &str) -> Option<Words> {
        launches::constant(&self.outline, name)
    }

    fn launcher(&self, id: usize) -> Launcher {
        let (outline, declaration) = (&self.outline, &self.outline.declarations[id]);
        let code = launches::expanded(outline, declaration);
        let found = match &declaration.parts[..] {
            _ if self.needs_framework(&code) => None,
            [part] if part.name() != "main" && !part.is_implicit() => {
                let is_member = part.names.iter().rev().skip(1).any(|name| outline.is_class(name));
                self.find((id, 0), Role::Host).filter(|_| !is_member)
            }
            _ => None,
        };
        let given = |word: String| {
            found.as_ref().and_then(|it| it.given.get(&word).cloned()).unwrap_or(word)
        };
        let substituted = |words: Words| Vec::from_iter(words.into_iter().map(given));
        let all = |lists: &[Words]| lists.iter().cloned().map(substituted).collect();
        let launches = self.launches.iter().filter(|launch| launch.declaration == id);
        let launch = |launch: &Launch| Launch {
            configuration: all(&launch.configuration),
            arguments: all(&launch.arguments),
            ..launch.clone()
        };
        Launcher {
            code: substituted(launches::words(&code)),
            launches: launches.map(launch).collect(),
            function: found
                .as_ref()
                .and_then(|it| Some((it.heading.clone(), self.parameters(it)?))),
        }
    }

    /// Whether code uses a name or a macro of PyTorch's, say, that the snapshot does not have.
    fn needs_framework(&self, code: &[tokens::Token]) -> bool {
        let mut host_types = HostTypes::default();
        host_types.has_torch_numbers = true;
        let (outline, words) = (&self.outline, &words::Words::default());
        let names = Names { outline, words, host_types: &host_types, is_kept: &|_| true };
        let is_macro =
            |it: &[tokens::Token]| headers::is_registration(&it[0].text) && it[1].text == "(";
        names.needs_framework(code) || code.windows(2).any(is_macro)
    }

    /// The template arguments of the first call of a host function that spells them out.
    pub(super) fn called_with(&self, name: &str) -> Vec<String> {
        let calls = self.outline.files.iter().flat_map(|lines| {
            let is_call =
                |&at: &usize| lines.code[at].text == name && text(&lines.code, at + 1) == "<";
            (0..lines.code.len()).filter(is_call).map(|at| &lines.code[at..])
        });
        let arguments = calls.map(launches::template_arguments).next().unwrap_or_default();
        arguments.into_iter().map(tokens::join).collect()
    }

    /// Each function that these words name, with the position of each pointer to `const` it takes.
    pub(super) fn readers(&self, words: &[String]) -> HashSet<(String, usize)> {
        let mut found = HashSet::new();
        for (_, part) in words.iter().flat_map(|word| self.outline.declaring(word)) {
            for list in parameter_lists(&part.head).filter(|_| part.is_function()) {
                let inside = part.head.get(list.start + 1..list.end - 1).unwrap_or_default();
                let items =
                    tokens::items(inside, tokens::outermost(inside)).into_iter().enumerate();
                let is_const = |item: &[tokens::Token]| {
                    item.split(|it| it.text == "*")
                        .next()
                        .is_some_and(|ty| mentions(ty, &["const"]))
                };
                let reading = items.filter(|(_, item)| is_const(item));
                found.extend(reading.map(|(index, _)| (part.name().to_owned(), index)));
            }
        }
        found
    }
}
