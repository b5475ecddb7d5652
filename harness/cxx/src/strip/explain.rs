//! What a compiler's complaints mean for the code that was set aside.

use super::fate::{Fate, Refusals};
use super::headers::Header;
use super::includes::{self, Guard, Includes};
use super::reach::Reach;
use super::read::{Declaration, Role};
use indexmap::{IndexMap, IndexSet};
use warpdiff_hal::{Fault, Kind, Remark, Severity};

/// How many functions a linker's error is put down to.
const MOST_SUSPECTS: usize = 4;

/// The declarations with an error that the kernels may not need, and whether each error is surely
/// its own.
pub(super) fn refused(fault: &Fault, reach: &Reach) -> IndexMap<usize, bool> {
    let (outline, mut found) = (reach.outline, IndexMap::new());
    let said = fault.diagnostics.iter().filter(|it| it.severity != Severity::Warning);
    let places = said.filter_map(|it| Some((it.place.as_ref()?, it.is_error())));
    for (place, is_error) in places.chain(fault.places.iter().map(|place| (place, false))) {
        let Some((file, line)) = outline.line(place) else { continue };
        let on_line = outline.overlapping(file, &line);
        let is_certain = is_error && on_line.len() == 1;
        for id in on_line {
            let declaration = &outline.declarations[id];
            let is_there =
                |bytes: &std::ops::Range<usize>| bytes.start < line.end && line.start < bytes.end;
            let members =
                declaration.members.clone().filter(|&it| is_there(&outline.declarations[it].bytes));
            let mut ids: Vec<_> = members.collect();
            let is_own = |run| !outline.files[file].within(run).is_empty() && is_there(run);
            let is_whole = declaration.parts.iter().any(|part| part.is_specialisation);
            ids.extend(
                (ids.is_empty() || is_whole || outline.own_bytes(declaration).iter().any(is_own))
                    .then_some(id),
            );
            for id in
                ids.into_iter().filter(|&id| !reach.is_firm(id) && reach.fate(id) != Fate::Gone)
            {
                *found.entry(id).or_default() |= is_certain;
            }
        }
    }
    found
}

/// Counts the refusals, and says whether any was news.
pub(super) fn count(refusals: &mut Refusals, refused: &IndexMap<usize, bool>) -> bool {
    refused.iter().fold(false, |news, (&id, &is_certain)| refusals.add(id, is_certain) || news)
}

/// The `#if`s that stopped the compiler, since a header that was left out could change them.
pub(super) fn failed_guards<'i>(fault: &Fault, includes: &'i Includes) -> Vec<&'i Guard> {
    let has_failed = |guard: &&Guard| {
        fault.errors().filter_map(|error| error.place.as_ref()).any(|place| {
            place.file == guard.place.file
                && (guard.place.line..=guard.last_line).contains(&place.line)
        })
    };
    includes.guards.iter().filter(has_failed).collect()
}

pub(super) fn undecided(guard: &Guard, reach: &Reach) -> Fault {
    // The compiler does not say which was undefined. One that the sources never define surely was.
    let mut macros = guard.macros.clone();
    macros.retain(|name| reach.outline.macros.definitions(name).is_empty());
    let macros = if macros.is_empty() { &guard.macros } else { &macros };
    let headers = list(guard.headers.keys());
    let what = format!(
        "this condition decides the kernel, and {headers}, which no `include` folder has, \
         may define {}",
        list(macros)
    );
    Fault::located(Kind::Compile, vec![guard.place.clone()], what).help(format!(
        "add the header's folder to `include`, or settle each macro in `defines` or with a \
         flag like -U{}",
        macros[0]
    ))
}

/// Whether it is the linker's complaint, or the assembler's, and not about a line.
pub(super) fn is_unplaced(fault: &Fault) -> bool {
    !fault.diagnostics.is_empty() && fault.errors().all(|error| error.place.is_none())
}

/// Notes on the host's functions and variables that the fault may be about.
pub(super) fn suspects(fault: &Fault, reach: &Reach) -> Vec<Remark> {
    let outline = reach.outline;
    let is_blamed =
        |name: &str| fault.errors().any(|error| error.names.iter().any(|quoted| quoted == name));
    let is_device = |name: &str| {
        let mut namesakes =
            outline.named(name).iter().flat_map(|&id| &outline.declarations[id].parts);
        namesakes.any(|part| part.role == Role::Device)
    };
    let note = |(id, declaration): (usize, &Declaration)| {
        let part = declaration.parts.first()?;
        let name = part.name();
        let is_suspect = match reach.fate(id) {
            Fate::Reserved => {
                is_blamed(name) || (reach.words.has(name) && is_on_faulty_line(fault, reach, name))
            }
            Fate::Declared if part.role != Role::Host || part.is_implicit() => false,
            Fate::Declared => {
                is_blamed(name)
                    || (is_unplaced(fault) && reach.words.calls(name) && !is_device(name))
            }
            Fate::Gone | Fate::Whole => false,
        };
        let place =
            is_suspect.then(|| outline.place((declaration.file, declaration.bytes.start)))?;
        let (file, line) = (place.file.display(), place.line);
        Some(Remark::Note(format!("`{name}` ({file}:{line}) was set aside as host code")))
    };
    outline.declarations.iter().enumerate().filter_map(note).take(MOST_SUSPECTS).collect()
}

fn is_on_faulty_line(fault: &Fault, reach: &Reach, name: &str) -> bool {
    let mut lines = fault.errors().filter_map(|error| reach.outline.line(error.place.as_ref()?));
    lines.any(|(file, line)| {
        reach.outline.files[file].within(&line).iter().any(|it| it.text == name)
    })
}

/// Adds to a compiler's complaint whatever was set aside that may be its cause.
pub(super) fn annotate(mut fault: Fault, reach: &Reach, includes: &Includes) -> Fault {
    let mut remarks = suspects(&fault, reach);
    if remarks.is_empty() && is_unplaced(&fault) && fault.kind == Kind::Compile {
        let note = "functions, constructors and operators without `__device__` were set aside \
                    as host code";
        remarks.push(Remark::Note(note.to_owned()));
    }
    // A header of warpdiff's may stand in for the library's first, and lack what that includes.
    let is_lacking = |name: &str| {
        fault.errors().any(|error| {
            let is_inside = error.place.as_ref().is_some_and(|place| place.file.ends_with(name));
            error.missing_header.as_ref().is_some_and(|header| header == name || is_inside)
        })
    };
    let mut lacking = reach.outline.foreign_includes().filter(|(_, _, name, _)| is_lacking(name));
    if lacking.any(|(.., header)| matches!(header, Header::Library(_))) {
        fault.kind = Kind::Unsupported;
        let help = "this backend lacks that library. On a GPU, `sim:sm_90` or `sim:gfx942`, name \
                    its folder in `include`, or set compiler = \"nvcc\", \"hipcc\" or \"clang\"; else \
                    declare a skip";
        remarks.push(Remark::Help(help.to_owned()));
    } else if !includes.absent.is_empty() {
        let absent = list(&includes.absent);
        remarks.push(Remark::Help(format!(
            "if the kernel needs {absent}, add the folder to `include`"
        )));
    }
    if includes::uses_torch(reach) {
        let help = "a kernel that uses PyTorch's own types, other than Half and BFloat16, needs \
                    compiler = \"nvcc\" or \"hipcc\", and PyTorch's headers in `include`";
        remarks.push(Remark::Help(help.to_owned()));
    }
    fault.remarks.extend(IndexSet::<Remark>::from_iter(remarks));
    fault
}

pub(super) fn list<'n>(names: impl IntoIterator<Item = &'n String>) -> String {
    names.into_iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}
