//! A copy of the sources in which each statement of device code marks that it was reached.
//!
//! A line table can't say that. An optimiser turns a small branch into a select, which runs its
//! instructions either way, and it moves, merges and deletes others. But it must keep a store, and
//! make it exactly where the source does. So each statement gets one: its *probe*.
//!
//! The text is read before preprocessing, so a branch that no compiler sees has its probes too, as
//! does a template that is never instantiated. [`walk`] finds the statements, [`state`] follows
//! them through `#if`s, and [`shapes`] tells what a brace or a macro is. No line moves.

mod shapes;
mod state;
#[cfg(test)]
mod tests;
mod walk;

use crate::lexer;
use crate::strip::directives::Lines;
use crate::strip::headers::Header;
use crate::strip::macros::Macros;
use crate::strip::{macros_of, tokens};
use indexmap::IndexMap;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use walk::{Found, Function, Space, Statement};
use warpdiff_hal::{Build, Marks, Place, SourceFile, Sources};

const MACROS: &str = include_str!("../../include/probes.h");

/// The probe of one statement.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Probe {
    /// Where the statement starts.
    pub place: Place,
    /// The number of its function, if that may be the host's or run only in the compiler. Such a
    /// function is known to be device code once any of its probes is reached.
    pub doubtful_function: Option<usize>,
}

/// Puts probes into the snapshots of a build, and gives them in the order of their marks.
pub fn insert(build: &mut Build, units: &mut [Sources]) -> Vec<Probe> {
    let (probes, texts) = rewrite(build, units);
    let probed: HashSet<_> = probes.iter().map(|probe| &probe.place.file).collect();
    for unit in
        units.iter_mut().filter(|it| it.files.iter().any(|file| probed.contains(&file.path)))
    {
        for file in &mut unit.files {
            texts.get(&file.path).inspect(|text| file.text.clone_from(text));
        }
        unit.files.insert(0, with_macros(unit.main()));
    }
    // A probe may cause a warning, as for an `else` that could be misread.
    if build.flags.iter().any(|flag| flag.contains("Werror")) {
        build.flags.push("-w".into());
    }
    probes
}

/// A file that defines the macros and includes `main`. At the start of `main` they would move its
/// lines, by which a compiler's errors are traced to its text.
fn with_macros(main: &SourceFile) -> SourceFile {
    let (name, marks) =
        (main.path.file_name().unwrap_or_default().to_string_lossy(), Marks::ADDRESS);
    // A `.cpp` file is compiled for the GPU only if its own text has device code.
    let has_device_code =
        lexer::flat(&main.text).any(|it| matches!(&*it.text, "__global__" | "__device__"));
    let extension = if has_device_code && !name.ends_with(".c") { ".cu" } else { "" };
    SourceFile {
        path: main.path.with_file_name(format!("warpdiff-probes-{name}{extension}")),
        text: format!("#define WARPDIFF_MARKS {marks:#x}ull\n{MACROS}#include \"{name}\"\n"),
    }
}

fn rewrite(build: &Build, units: &[Sources]) -> (Vec<Probe>, HashMap<PathBuf, String>) {
    let files = units.iter().flat_map(|unit| unit.files.iter().map(move |file| (unit, file)));
    let files: IndexMap<_, _> = files.map(|(unit, file)| (&file.path, (unit, file))).collect();
    let (defined, mut macros) = (macros_of(build).0, Macros::default());
    defined.iter().for_each(|define| macros.define(&tokens::scan(define), (usize::MAX, 0)));
    for (index, (_, file)) in files.values().enumerate() {
        let defines = Lines::scan(&file.text).defines;
        defines.iter().for_each(|(at, words)| macros.define(words, (index, *at)));
    }

    let mut found = Found::default();
    for (index, (unit, file)) in files.values().enumerate() {
        if !is_a_librarys(unit, &file.path) {
            found.add_file(&macros, unit, (index, file));
        }
    }
    let is_probed = reachable(&found, &macros);
    found.statements.retain(|statement| is_probed[statement.function]);
    found.statements.sort_by_key(|statement| (statement.file, statement.offset));

    let mut uses = HashMap::<_, u32>::new();
    for token in files.values().flat_map(|(_, file)| lexer::flat(&file.text)) {
        *uses.entry(token.text).or_default() += 1;
    }
    let is_doubtful = |Function { space, name, is_constexpr, .. }: &Function| {
        let is_used = name.as_deref().is_none_or(|name| uses.get(name) != Some(&1));
        *space == Space::Unstated || *is_constexpr && is_used
    };

    let (mut probes, mut edits) = (Vec::new(), vec![Vec::new(); files.len()]);
    let breaks =
        |file: &SourceFile| Vec::from_iter(file.text.match_indices('\n').map(|(at, _)| at));
    let breaks = Vec::from_iter(files.values().map(|(_, file)| breaks(file)));
    for &Statement { file, offset, shown_at, function, is_body } in &found.statements {
        edits[file].push(match is_body {
            true => (offset..offset, format!(" WARPDIFF_PROBE_BODY({}) ", probes.len())),
            false => (offset..offset, format!(" WARPDIFF_PROBE({}); ", probes.len())),
        });
        let line = breaks[file].partition_point(|&at| at < shown_at) as u32 + 1;
        probes.push(Probe {
            place: Place { file: files[file].1.path.clone(), line },
            doubtful_function: is_doubtful(&found.functions[function]).then_some(function),
        });
    }
    for (file, bytes) in found.loop_hints {
        let breaks = files[file].1.text[bytes.clone()].matches('\n').collect();
        edits[file].push((bytes, breaks));
    }
    let texts = files.values().zip(edits);
    let texts = texts.map(|((_, file), edits)| (file.path.clone(), edited(&file.text, edits)));
    (probes, texts.collect())
}

/// Whether a file is a known library's, such as CUB's, in one of the `include` folders.
fn is_a_librarys(unit: &Sources, path: &Path) -> bool {
    let names = unit.include.iter().filter_map(|folder| path.strip_prefix(folder).ok()?.to_str());
    // A project may well have a `cuda/` or an `mma.h` of its own. libcu++ starts its files with `__`.
    let mut names = names.filter(|name| name.contains('/'));
    let is_known = |name: &str| {
        matches!(Header::of(name, false), Header::Core | Header::Library(_) | Header::Host(_))
            || ["cuda/std/", "cuda/__", "hip/amd_detail/"].iter().any(|it| name.starts_with(it))
    };
    let is_in_a_toolkit = |folder: &PathBuf| {
        let has = |name: &&str| folder.join(name).is_file();
        path.starts_with(folder) && ["cuda_fp16.hpp", "hip/hip_version.h"].iter().any(has)
    };
    path != unit.main().path && (names.any(is_known) || unit.include.iter().any(is_in_a_toolkit))
}

/// For each function, whether it is the device's or device code may come to it, going by names.
fn reachable(found: &Found, macros: &Macros) -> Vec<bool> {
    let mut by_name = HashMap::<&str, Vec<usize>>::new();
    let mut pending = Vec::new();
    for (index, function) in found.functions.iter().enumerate() {
        match &function.name {
            _ if function.space == Space::Device => pending.push(index),
            Some(name) => by_name.entry(name).or_default().push(index),
            None => pending.push(index),
        }
    }
    let (mut is_reached, mut seen) = (vec![false; found.functions.len()], HashSet::new());
    while let Some(index) = pending.pop() {
        is_reached[index] = true;
        let mut words = Vec::from_iter(found.functions[index].words.iter().map(String::as_str));
        while let Some(word) = words.pop() {
            if seen.insert(word) {
                pending.extend(by_name.remove(word).unwrap_or_default());
                let bodies = macros.definitions(word).iter().flat_map(|it| &it.body);
                words.extend(bodies.map(|token| &*token.text));
            }
        }
    }
    is_reached
}

fn edited(text: &str, mut edits: Vec<(Range<usize>, String)>) -> String {
    edits.sort_by_key(|(bytes, _)| bytes.start);
    let (mut result, mut copied) = (String::new(), 0);
    for (bytes, new) in edits {
        result.extend([&text[copied..bytes.start], &new]);
        copied = bytes.end;
    }
    result + &text[copied..]
}

/// For the fuzzer: puts probes into any text, and says whether its lines stayed where they were.
pub fn keeps_lines(text: &str) -> bool {
    let file = SourceFile { path: "/kernel.cu".into(), text: text.to_owned() };
    let unit = Sources { files: vec![file], include: Vec::new() };
    let (probes, texts) = rewrite(&Build::default(), &[unit]);
    let lines = |text: &str| text.matches('\n').count() + 1;
    texts.values().all(|probed| lines(probed) == lines(text))
        && probes.iter().all(|probe| probe.place.line as usize <= lines(text))
}
