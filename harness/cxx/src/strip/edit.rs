//! A snapshot with each declaration's fate carried out. No line moves.

use super::fate::Fate;
use super::halves::Halves;
use super::heads::{Replacement, StandIn};
use super::includes::Includes;
use super::reach::Reach;
use super::read::Declaration;
use super::split::ATTACHED;
use super::tokens::{self, Token, text};
use indexmap::{IndexMap, IndexSet};
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use warpdiff_hal::{SourceFile, Sources};

/// The folder, in no file system, of the headers that are added to a snapshot.
pub(crate) const STAND_INS: &str = "/<warpdiff>";

/// What comes before the source's first line.
const PROLOGUE: &str = "#include <warpdiff-aside.h>\n#line 1\n";

/// The pragmas that belong to a statement, or that end with their block.
const LOCAL_PRAGMAS: &[&str] = &[
    "STDC",
    "acc",
    "float_control",
    "fp",
    "ivdep",
    "loop",
    "nounroll",
    "nv_abi",
    "omp",
    "simd",
    "unroll",
    "vector",
];

/// For each offset, where the edit ends and what it puts there. What it replaces becomes spaces.
type Edits = BTreeMap<usize, (usize, String)>;

pub(super) fn strip(reach: &Reach, includes: &Includes) -> Sources {
    let outline = reach.outline;
    let mut editor = Editor {
        reach,
        edits: vec![Edits::new(); outline.files.len()],
        types: IndexSet::new(),
        fragments: IndexSet::new(),
    };
    for (id, declaration) in outline.declarations.iter().enumerate() {
        let is_in_gone = declaration.class.is_some_and(|class| reach.fate(class) != Fate::Whole);
        if !is_in_gone && !outline.whole.contains(&declaration.file) {
            editor.carry_out(id, declaration);
        }
    }
    for launcher in &reach.launchers {
        editor.declare(launcher.file, &launcher.halves, &launcher.body, &launcher.replacements);
    }
    for (file, bytes, instead) in &includes.edits {
        editor.edits[*file].insert(bytes.start, (bytes.end, instead.clone()));
    }

    let mut added = includes.stand_ins.clone();
    added.insert("warpdiff-aside.h".to_owned(), include_str!("../../include/aside.h").to_owned());
    editor.add_fragments(&mut added);
    let mut sources = outline.sources.clone();
    for (file, edits) in sources.files.iter_mut().zip(&editor.edits) {
        file.text = apply(&file.text, edits);
    }
    sources.files[0].text.insert_str(0, PROLOGUE);
    let file = |(name, text)| SourceFile { path: Path::new(STAND_INS).join::<String>(name), text };
    sources.files.extend(added.into_iter().map(file));
    sources.include.push(STAND_INS.into());
    sources
}

struct Editor<'r, 'o, 'a> {
    reach: &'r Reach<'o, 'a>,
    edits: Vec<Edits>,
    /// The spellings of the types that were replaced. Each has a stand-in of its own.
    types: IndexSet<String>,
    /// The files that were included in code that has gone.
    fragments: IndexSet<usize>,
}

impl<'a> Editor<'_, '_, 'a> {
    fn carry_out(&mut self, id: usize, declaration: &Declaration<'a>) {
        let (reach, file) = (self.reach, declaration.file);
        let lines = &reach.outline.files[file];
        let all = lines.within(&declaration.bytes);
        match (reach.fate(id), &declaration.halves) {
            (fate @ (Fate::Gone | Fate::Reserved), _) => {
                let before = lines.within(&(0..declaration.bytes.start)).last();
                let attached = before.filter(|it| {
                    it.is_directive() && ATTACHED.iter().any(|name| it.text.ends_with(name))
                });
                attached.into_iter().for_each(|it| self.replace(file, it, ""));
                self.remove(file, all);
                let names = declaration.readings().flat_map(|part| &part.names);
                let names: IndexSet<_> =
                    names.filter(|name| fate == Fate::Reserved && reach.words.has(name)).collect();
                for name in names {
                    self.append(file, &all[0], &format!("namespace {name} {{}} "));
                }
            }
            (Fate::Declared, Some(halves)) => {
                let replacements = reach.replacements.get(&id).map_or(&[][..], Vec::as_slice);
                self.declare(file, halves, lines.within(&halves.body), replacements);
            }
            (Fate::Declared | Fate::Whole, _) if reach.request.entry.is_some() => {}
            (Fate::Declared | Fate::Whole, _) => {
                lambda_specifiers(all).flatten().for_each(|it| self.replace(file, it, ""));
            }
        }
    }

    fn replace(&mut self, file: usize, token: &Token, instead: &str) {
        self.edits[file].insert(token.bytes.start, (token.bytes.end, instead.to_owned()));
    }

    /// Adds to what has replaced a token.
    fn append(&mut self, file: usize, token: &Token, more: &str) {
        let edit =
            self.edits[file].entry(token.bytes.start).or_insert((token.bytes.end, String::new()));
        edit.1 += more;
    }

    fn declare(
        &mut self,
        file: usize,
        halves: &Halves<'a>,
        body: &[Token<'a>],
        replacements: &[Replacement],
    ) {
        self.remove(file, body);
        if let Some(last) = body.last() {
            self.append(file, last, ";");
        }
        // A friend may have attributes only where it is defined.
        if let Some(friend) = halves.head.iter().position(|it| it.text == "friend") {
            let mut end = 0;
            while end < friend && text(&halves.head, end) == "[" {
                end = tokens::skip(&halves.head, end);
            }
            self.remove(file, &halves.head[..end]);
        }
        for (range, stand_in) in replacements {
            let replaced = &halves.head[range.clone()];
            let spelling = replaced.iter().map(|it| &*it.text).collect();
            let number = || self.types.insert_full(spelling).0;
            let instead = match stand_in {
                StandIn::Type | StandIn::Result => {
                    format!(" ::warpdiff_aside::HostType<{}> ", number())
                }
                StandIn::Parameter => format!(" ::warpdiff_aside::HostParameter<{}> ", number()),
                StandIn::Default => "{}".to_owned(),
            };
            self.remove(file, replaced);
            self.append(file, &replaced[0], &instead);
        }
    }

    /// Blanks code, but not what it does to the preprocessor.
    fn remove(&mut self, file: usize, all: &[Token<'a>]) {
        let outline = self.reach.outline;
        for token in all {
            let words =
                if token.is_directive() { tokens::scan(&token.text[1..]) } else { Vec::new() };
            let is_local = |at| {
                LOCAL_PRAGMAS.contains(&text(&words, at)) || ATTACHED.contains(&text(&words, at))
            };
            match text(&words, 0) {
                "include" | "include_next" => {
                    let instead = self.include_directives(file, token);
                    self.replace(file, token, &instead);
                }
                "pragma" if is_local(1) || is_local(2) => self.replace(file, token, ""),
                _ if token.is_directive() => {}
                _ => self.replace(file, token, ""),
            }
        }
        let mut at = if self.reach.words.has("__COUNTER__") { 0 } else { all.len() };
        while let Some(first) = all.get(at) {
            let mut end = at + 1;
            while text(all, end) == "(" && !outline.macros.definitions(&first.text).is_empty() {
                end = tokens::skip(all, end);
            }
            let used: Vec<_> =
                all[at..end].iter().filter(|it| !it.is_directive()).cloned().collect();
            if outline.macros.may_spell(&used, &["__COUNTER__", "##"]) && first.is_word() {
                self.append(file, first, &format!("WARPDIFF_COUNT({}) ", tokens::join(&used)));
            }
            at = end;
        }
    }

    /// An `#include` of only the directives of what this one includes, if the snapshot has that.
    fn include_directives(&mut self, file: usize, directive: &Token) -> String {
        let includes = &self.reach.outline.files[file].includes;
        let found = includes.binary_search_by_key(&directive.bytes.start, |it| it.bytes.start);
        let Some(&included) = found.ok().and_then(|index| includes[index].files.first()) else {
            return String::new();
        };
        self.fragments.insert(included);
        format!("#include <warpdiff-directives-{included}.h>")
    }

    fn add_fragments(&mut self, added: &mut IndexMap<String, String>) {
        let (outline, mut next) = (self.reach.outline, 0);
        while let Some(&file) = self.fragments.get_index(next) {
            let own = std::mem::take(&mut self.edits[file]);
            self.remove(file, &outline.files[file].all);
            let mut edits = std::mem::replace(&mut self.edits[file], own);
            let is_directive = |at: usize| outline.sources.files[file].text[at..].starts_with("#");
            let guards = self.edits[file].iter().filter(|&(&at, (_, instead))| {
                is_directive(at) && !instead.starts_with("#include")
            });
            edits.extend(guards.map(|(&at, edit)| (at, edit.clone())));
            added.insert(
                format!("warpdiff-directives-{file}.h"),
                apply(&outline.sources.files[file].text, &edits),
            );
            next += 1;
        }
    }
}

/// The `__device__` of each `[=] __device__ (…)`. NVRTC refuses it, and device code implies it.
fn lambda_specifiers<'t, 'a>(all: &'t [Token<'a>]) -> impl Iterator<Item = &'t [Token<'a>]> {
    (1..all.len()).filter(|&at| all[at - 1].text == "]").filter_map(move |start| {
        let is_specifier = |it: &&Token| matches!(&*it.text, "__host__" | "__device__");
        let end = start + all[start..].iter().take_while(is_specifier).count();
        matches!(text(all, end), "(" | "{").then(|| &all[start..end])
    })
}

fn apply(text: &str, edits: &Edits) -> String {
    let (mut result, mut copied) = (String::with_capacity(text.len()), 0);
    for (&start, (end, instead)) in edits {
        let bytes: Range<usize> = start.max(copied)..copied.max(*end);
        result.extend([&text[copied..bytes.start], instead]);
        let blank = |it| if it == '\n' { it } else { ' ' };
        result.extend(text[bytes.clone()].chars().map(blank));
        copied = bytes.end;
    }
    result + &text[copied..]
}
