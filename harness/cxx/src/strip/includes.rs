//! Leaving out the headers that a device build can't have.

use super::conditions::{self, Question};
use super::fate::Fate;
use super::headers::{self, Header};
use super::reach::Reach;
use indexmap::{IndexMap, IndexSet};
use std::collections::HashSet;
use std::ops::Range;
use warpdiff_hal::Place;

/// The headers from outside the snapshot that the compiler must still find.
#[derive(Clone, Default)]
pub(super) struct Keep {
    /// Those that are not known to be for the host.
    pub unknown: bool,
    /// Those of libraries that the kernels seem to use.
    pub libraries: bool,
    /// Those that an `#if` turned out to depend on.
    pub needed: HashSet<Header>,
}

/// An `#if` that fails if one of its macros is undefined and a header was left out before it.
pub(super) struct Guard {
    pub place: Place,
    /// The line that it ends on.
    pub last_line: u32,
    pub macros: IndexSet<String>,
    /// The headers that could define them.
    pub headers: IndexMap<String, Header>,
}

#[derive(Default)]
pub(super) struct Includes {
    /// Each directive's file and bytes, and what takes its place.
    pub edits: Vec<(usize, Range<usize>, String)>,
    /// The names and texts of the headers that those include.
    pub stand_ins: IndexMap<String, String>,
    /// The headers that were left out, though the kernels might need them.
    pub absent: IndexSet<String>,
    pub guards: Vec<Guard>,
    /// Whether PyTorch's headers gave way to our definitions of its numbers.
    has_torch_numbers: bool,
}

impl Includes {
    pub fn of(reach: &Reach, keep: &Keep) -> Self {
        let outline = reach.outline;
        let used = used_libraries(reach);
        let (mut found, mut left_out) =
            (Self::default(), IndexMap::<Header, IndexSet<&str>>::new());
        for (file, include, name, header) in outline.foreign_includes() {
            let for_host = reach.request.entry.is_some();
            let (may_matter, stays) = match header {
                Header::Core => continue,
                Header::System | Header::Ambiguous if for_host => continue,
                _ if for_host && !name.contains(['.', '/']) => continue,
                Header::Library(_) => {
                    (used.contains(&header), keep.libraries && used.contains(&header))
                }
                Header::Unknown => (true, keep.unknown || outline.whole.contains(&file)),
                Header::Host(_) | Header::System | Header::Ambiguous => (false, false),
            };
            // The system's header of that name would answer for the project's.
            let is_needed = keep.needed.contains(&header) && header != Header::Ambiguous;
            let around = outline.overlapping(file, &include.bytes).next();
            let is_code = around.is_some_and(|id| is_kept(reach, id, include.bytes.start));
            if is_code || (around.is_none() && (stays || is_needed)) {
                continue;
            }
            found.absent.extend(may_matter.then(|| name.to_owned()));
            let entry = left_out.entry(header);
            let (index, mark) = (entry.index(), format!("#define {}", mark(entry.index())));
            entry.or_default().insert(name);
            let instead =
                if around.is_some() || matches!(header, Header::System | Header::Ambiguous) {
                    mark
                } else {
                    let mut text = format!("{mark}\n#include <warpdiff-host.h>\n");
                    let mut stand_in = format!("warpdiff-host-{index}.h");
                    // Host code gets whichever of the host's headers the compiler has.
                    if for_host && (may_matter || matches!(header, Header::Host(_))) {
                        text = format!(
                            "#if __has_include(<{name}>)\n#include <{name}>\n#else\n{text}#endif\n"
                        );
                        stand_in = format!("warpdiff-if-present-{}.h", found.edits.len());
                    }
                    found.stand_ins.insert(stand_in.clone(), text);
                    format!("#include <{stand_in}>")
                };
            found.edits.push((file, include.bytes.clone(), instead));
        }
        let mut host = host_header(reach);
        found.has_torch_numbers =
            reach.request.host_types.has_torch_numbers && uses_torch_numbers(reach);
        if found.has_torch_numbers {
            host += include_str!("../../include/torch.h");
        }
        found.stand_ins.insert("warpdiff-host.h".to_owned(), host);
        for question in conditions::questions(reach) {
            found.guard(reach, &question, &left_out);
        }
        found
    }

    /// The warning for a module that has our definitions of PyTorch's numbers, if it does.
    pub fn supplied_numbers(&self) -> Option<String> {
        self.has_torch_numbers.then(|| {
            "`c10::Half` and `c10::BFloat16` came from warpdiff's own stand-in header, since no \
             `include` folder has PyTorch's"
                .to_owned()
        })
    }

    fn guard(
        &mut self,
        reach: &Reach,
        question: &Question,
        left_out: &IndexMap<Header, IndexSet<&str>>,
    ) {
        let bytes = &question.test.bytes;
        let mut guard = Guard {
            place: reach.outline.place((question.file, bytes.start)),
            last_line: reach.outline.place((question.file, bytes.end)).line,
            macros: IndexSet::new(),
            headers: IndexMap::new(),
        };
        let mut doubts = Vec::new();
        for (index, (header, names)) in left_out.iter().enumerate() {
            let is_open =
                |name: &&String| header.may_define(name) && !reach.request.undefined.contains(name);
            for name in question.macros.iter().filter(is_open) {
                doubts.push(format!("(defined({}) && !defined({name}))", mark(index)));
                guard.macros.insert(name.clone());
                guard.headers.extend(names.iter().map(|&name| (name.to_owned(), *header)));
            }
        }
        if !doubts.is_empty() {
            self.edits.push((question.file, bytes.clone(), question.guarded(&doubts.join(" || "))));
            self.guards.push(guard);
        }
    }
}

/// The headers of the project's that an `#if` looks for, and that the snapshot does not have.
pub(super) fn unanswered(reach: &Reach, question: &Question) -> Vec<String> {
    let sources = reach.outline.sources;
    let is_found = |name: &str| {
        let places = crate::sources::places(sources, &sources.files[question.file], name);
        sources.files.iter().any(|file| places.contains(&file.path))
    };
    let is_missing = |name: &&String| Header::of(name, false) == Header::Unknown && !is_found(name);
    question.headers.iter().filter(is_missing).cloned().collect()
}

fn used_libraries(reach: &Reach) -> HashSet<Header> {
    let words = &reach.words;
    let may_be_std = |word: &&str| words.has("namespace") && words.has("std") && words.calls(word);
    let unqualified = words.iter().filter(may_be_std).map(|word| format!("std::{word}"));
    let unqualified: Vec<_> =
        unqualified.flat_map(|name| Vec::from_iter(Header::declaring(&name))).collect();
    words.iter().flat_map(Header::declaring).chain(unqualified).collect()
}

/// The macro that says that a header of some sort has been left out.
fn mark(index: usize) -> String {
    format!("WARPDIFF_LEFT_OUT_{index}")
}

/// Whether an offset into a declaration is in a part that stays.
fn is_kept(reach: &Reach, id: usize, offset: usize) -> bool {
    let declarations = &reach.outline.declarations;
    let member =
        declarations[id].members.clone().find(|&it| declarations[it].bytes.contains(&offset));
    reach.outline.whole.contains(&declarations[id].file)
        || [id, member.unwrap_or(id)].iter().all(|&it| reach.fate(it) == Fate::Whole)
}

/// Whether the device code names something of PyTorch's.
pub(super) fn uses_torch(reach: &Reach) -> bool {
    reach.words.iter().filter_map(|word| word.split_once("::")).any(|(scope, name)| {
        let outline = reach.outline;
        let is_ours = outline.declaring(scope).next().is_some()
            || outline.declaring(name).next().is_some()
            || outline.namespaces.contains(name);
        ["at", "c10", "torch"].contains(&scope) && !is_ours
    })
}

/// Whether it names one of PyTorch's numbers that we can supply.
pub(super) fn uses_torch_numbers(reach: &Reach) -> bool {
    let mut scoped = reach.words.iter().filter_map(|word| word.split_once("::"));
    scoped.any(|(scope, name)| {
        ["at", "c10"].contains(&scope)
            && headers::is_supplied_number(name)
            && !reach.outline.namespaces.contains("c10")
    })
}

/// What the headers that were left out would have brought in, as far as the kernels use it.
fn host_header(reach: &Reach) -> String {
    let is_declared = |word: &str| reach.outline.declaring(word).next().is_some();
    let uses = |part| {
        reach
            .words
            .iter()
            .any(|word| word.contains(part) && !word.contains("::") && !is_declared(word))
    };
    let wants = [
        ("STD", reach.words.has("std")),
        ("HOST", reach.request.entry.is_some() && reach.words.has("std")),
        ("FP16", uses("half")),
        ("BF16", uses("bfloat16")),
        ("FP8", uses("_fp8")),
        ("HIP_ERROR", uses("hipError_t")),
        ("TORCH", uses_torch(reach)),
    ];
    let defines =
        wants.map(|(name, on)| format!("#define WARPDIFF_USES_{name} {}\n", u8::from(on)));
    // For `using namespace cub`, where nothing of it is used.
    let libraries =
        reach.words.iter().filter(|word| headers::is_library_namespace(word) && !is_declared(word));
    let mut lines: Vec<_> = libraries.map(|name| format!("namespace {name} {{}}\n")).collect();
    lines.sort();
    lines.concat() + &defines.concat() + include_str!("../../include/host.h")
}
