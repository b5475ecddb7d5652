//! The declarations that the spec's kernels could depend on, found by going from name to name.
//!
//! It knows no scopes or types. So every overload and specialisation of a name stays declared, and
//! the compiler chooses among them as it would have.

use super::fate::{Fate, Judge, Refusals, Stage};
use super::halves::{Halves, divide};
use super::heads::{self, HostTypes, Names, Replacement, StandIn};
use super::macros::{DEVICE, Definition, Macros};
use super::outline::Outline;
use super::read::{self, LAUNCHES, Role};
use super::split::{Body, split};
use super::tokens::{self, Token, mentions};
use super::words::Words;
use indexmap::IndexSet;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

/// What a build asks for, and what is known of its source.
#[derive(Clone, Copy)]
pub(super) struct Request<'r> {
    pub kernels: &'r [String],
    pub symbols: &'r [String],
    /// Host code that the build adds. With it, host functions keep their bodies.
    pub entry: Option<&'r str>,
    /// The macros that the build says are not defined.
    pub undefined: &'r [String],
    /// Whether a function without `__device__` is sure to be the host's.
    pub is_program: bool,
    pub host_types: &'r HostTypes,
    pub refusals: &'r Refusals,
    /// How far to go.
    pub until: Stage,
}

/// A host function in a macro that defines a kernel along with what launches it.
pub(super) struct Launcher<'a> {
    pub file: usize,
    pub halves: Halves<'a>,
    pub body: Vec<Token<'a>>,
    pub replacements: Vec<Replacement>,
}

pub(super) struct Reach<'o, 'a> {
    pub outline: &'o Outline<'a>,
    pub request: Request<'o>,
    pub words: Words,
    /// The bare names of the spec's kernels. `None` if one of them was not found.
    pub kernels: Option<HashSet<String>>,
    pub stage: Stage,
    /// For each declaration that is not gone, with the stage that gave it that fate.
    pub fates: HashMap<usize, (Fate, Stage)>,
    /// For each function that is only declared.
    pub replacements: HashMap<usize, Vec<Replacement>>,
    pub launchers: Vec<Launcher<'a>>,
    followed: HashSet<String>,
    /// The declarations whose fate may yet change.
    open: IndexSet<usize>,
}

impl<'o, 'a> Reach<'o, 'a> {
    pub fn of(outline: &'o Outline<'a>, request: Request<'o>) -> Self {
        let mut reach = Self {
            outline,
            request,
            words: Words::default(),
            kernels: Some(HashSet::new()),
            stage: Stage::Named,
            fates: HashMap::new(),
            replacements: HashMap::new(),
            launchers: Vec::new(),
            followed: HashSet::new(),
            open: outline.unnamed.iter().copied().collect(),
        };
        request.kernels.iter().for_each(|name| reach.want(&tokens::scan(name)));
        request.symbols.iter().for_each(|name| reach.add(&tokens::scan(name), None));
        request.entry.iter().for_each(|entry| reach.add(&tokens::scan(entry), None));
        outline.whole.iter().for_each(|&file| reach.add(&outline.files[file].all, None));
        reach.add(&outline.stray, None);
        if reach.kernels.is_none() {
            reach.open.extend(0..outline.outer().len());
        }
        for stage in [Stage::Named, Stage::Implicit, Stage::Spare] {
            if stage <= request.until {
                reach.stage = stage;
                reach.settle();
            }
        }
        reach
    }

    pub fn fate(&self, id: usize) -> Fate {
        self.fates.get(&id).map_or(Fate::Gone, |&(fate, _)| fate)
    }

    /// Whether the kernels lead to a declaration by names alone, so that its errors are theirs.
    pub fn is_firm(&self, id: usize) -> bool {
        self.fates.get(&id) == Some(&(Fate::Whole, Stage::Named))
    }

    pub fn with_names<T>(&self, work: impl FnOnce(&Names) -> T) -> T {
        let (outline, host_types) = (self.outline, self.request.host_types);
        let is_kept = &|id| self.fate(id) == Fate::Whole;
        work(&Names { outline, words: &self.words, host_types, is_kept })
    }

    /// Starts from a kernel as the spec names it. That does not call its overloads on the host.
    fn want(&mut self, expression: &[Token]) {
        let outline = self.outline;
        let is_kernel =
            |word: &&str| outline.declaring(word).any(|(_, it)| it.role == Role::Kernel);
        let words = outline.macros.closure(expression).into_iter().flatten();
        let found: Vec<_> = words.map(|it| &*it.text).filter(is_kernel).collect();
        match &mut self.kernels {
            Some(kernels) if !found.is_empty() => {
                kernels.extend(found.iter().map(|&it| it.to_owned()))
            }
            kernels => *kernels = None,
        }
        found.iter().for_each(|name| self.words.insert(name, false));
        expression.split(|it| found.contains(&&*it.text)).for_each(|run| self.add(run, None));
    }

    fn add(&mut self, tokens: &[Token], within: Option<&Definition>) {
        let macros = &self.outline.macros;
        self.words.add(tokens, within, |word| !macros.definitions(word).is_empty());
    }

    /// Adds all but these ranges of tokens.
    fn add_except(
        &mut self,
        tokens: &[Token],
        mut gaps: Vec<Range<usize>>,
        within: Option<&Definition>,
    ) {
        gaps.sort_by_key(|gap| gap.start);
        let mut start = 0;
        for gap in gaps {
            self.add(&tokens[start..gap.start.max(start)], within);
            start = start.max(gap.end);
        }
        self.add(&tokens[start..], within);
    }

    /// Goes on until no word is added. A fate only ever rises, so that comes.
    fn settle(&mut self) {
        let outline = self.outline;
        if self.stage == Stage::Spare {
            self.open.extend(0..outline.outer().len());
        }
        loop {
            self.follow_fresh();
            let before = (self.words.changes, self.fates.len());
            self.words.add_pasted(outline.names().chain(outline.macros.names()));
            for id in std::mem::take(&mut self.open) {
                self.visit(id);
                self.follow_fresh();
            }
            if self.stage > Stage::Named {
                self.declare_launchers();
            }
            if before == (self.words.changes, self.fates.len()) {
                return;
            }
        }
    }

    fn follow_fresh(&mut self) {
        let outline = self.outline;
        while let Some(word) = self.words.take_fresh() {
            if self.words.has(&word) && self.followed.insert(word.clone()) {
                outline.macros.definitions(&word).iter().for_each(|it| self.follow_macro(it));
            }
            outline.named(&word).iter().for_each(|&id| self.visit(id));
        }
    }

    fn follow_macro(&mut self, definition: &Definition<'a>) {
        let ((file, _), body) = (definition.position, &definition.body);
        let mut gaps = Vec::new();
        let may_launch = self.request.entry.is_none()
            && file < self.outline.files.len()
            && mentions(body, LAUNCHES);
        let pieces = may_launch.then(|| split(body, &Macros::default(), 0).pieces);
        for piece in pieces.iter().flatten().filter(|it| matches!(it.body, Body::Function(_))) {
            let (all, halves) = (&body[piece.tokens.clone()], divide(body, piece));
            let statements = ["if", "else", "for", "while", "do", "switch", "case", "auto"];
            let is_typed = read::parameter_lists(&halves.head).any(|list| list.start > 1);
            if is_typed
                && mentions(all, LAUNCHES)
                && !mentions(all, DEVICE)
                && !mentions(&halves.head, &statements)
            {
                let body = all[halves.head.len()..].to_vec();
                self.launchers.push(Launcher { file, halves, body, replacements: Vec::new() });
                gaps.push(piece.tokens.clone());
            }
        }
        self.add_except(body, gaps, Some(definition));
    }

    fn declare_launchers(&mut self) {
        for index in 0..self.launchers.len() {
            let head = self.launchers[index].halves.head.clone();
            let mut replacements = self.with_names(|names| names.replacements(&head, true, false));
            // The macro's own parameters look unknown, and may be anything.
            let (file, at) = (self.launchers[index].file, head[0].bytes.start);
            let defines = &self.outline.files[file].defines;
            let (start, words) = &defines[defines.partition_point(|&(start, _)| start < at) - 1];
            let mut definitions = self.outline.macros.definitions(&words[0].text).iter();
            let definition = definitions.find(|it| it.position == (file, *start));
            replacements.retain(|(range, _)| {
                let around = &head[range.start.saturating_sub(1)..head.len().min(range.end + 1)];
                let is_parameter =
                    definition.is_some_and(|it| it.is_parameter(&head[range.start].text));
                !is_parameter && !mentions(around, &["##", "#"])
            });
            let name =
                read::parameter_lists(&head).map(|list| list.start.saturating_sub(1)..list.start);
            self.add_except(&head, gaps(&head, &replacements).chain(name).collect(), definition);
            self.launchers[index].replacements = replacements;
        }
    }

    fn visit(&mut self, id: usize) {
        let outline = self.outline;
        let (declaration, known) = (&outline.declarations[id], self.fate(id));
        if known == Fate::Whole || declaration.class.is_some_and(|it| self.fate(it) != Fate::Whole)
        {
            return;
        }
        let fate = self
            .with_names(|names| Judge { reach: self, names, id, declaration }.fate())
            .max(known);
        if fate > known {
            self.fates.insert(id, (fate, self.stage));
        }
        match fate {
            Fate::Whole => return self.keep(id),
            Fate::Declared => self.declare(id),
            Fate::Gone | Fate::Reserved => {}
        }
        self.open.insert(id);
    }

    fn keep(&mut self, id: usize) {
        let outline = self.outline;
        let declaration = &outline.declarations[id];
        let is_own_name = |token: &Token| match &declaration.parts[..] {
            [part] => part.role == Role::Kernel && part.name() == token.text,
            _ => false,
        };
        for bytes in outline.own_bytes(declaration) {
            let tokens = outline.files[declaration.file].within(&bytes);
            let name =
                declaration.halves.as_ref().and_then(|_| tokens.iter().position(is_own_name));
            self.add_except(tokens, Vec::from_iter(name.map(|at| at..at + 1)), None);
        }
        declaration.members.clone().for_each(|member| self.visit(member));
    }

    fn declare(&mut self, id: usize) {
        let outline = self.outline;
        let declaration = &outline.declarations[id];
        let (Some(Halves { head, .. }), Some(part)) =
            (&declaration.halves, declaration.parts.first())
        else {
            return;
        };
        let is_host = declaration.readings().all(|it| matches!(it.role, Role::Host | Role::Kernel));
        let distrusts_std = self.request.refusals.count(id) > 0;
        let mut replacements = Vec::new();
        let is_sound = self.request.entry.is_some()
            && self.request.refusals.count(id) < 2
            && !self.with_names(|names| names.needs_framework(head));
        if part.is_function() && !part.is_specialisation && !is_sound {
            replacements =
                self.with_names(|names| names.replacements(head, is_host, distrusts_std));
        }
        // What `decltype` makes of the call would depend on the stand-in.
        if self.words.probes(part.name()) && !part.is_implicit() {
            replacements.retain(|(_, stand_in)| *stand_in != StandIn::Result);
        }
        // An override depends on a virtual function's name, and a friend on its declaration.
        let is_use = outline.macros.may_spell(head, &["virtual", "friend"]);
        let name = (0..head.len()).filter(|&at| !is_use && head[at].text == part.name());
        let name = name.filter(|&at| tokens::text(head, at + 1) == "(").map(|at| at..at + 1);
        self.add_except(head, gaps(head, &replacements).chain(name).collect(), None);
        self.replacements.insert(id, replacements);
    }
}

/// The tokens of a head that refer to nothing: what is replaced, and the parameters' names.
fn gaps(head: &[Token], replacements: &[Replacement]) -> impl Iterator<Item = Range<usize>> {
    let names = heads::parameter_names(head).into_iter().map(|at| at..at + 1);
    replacements.iter().map(|(range, _)| range.clone()).chain(names)
}
