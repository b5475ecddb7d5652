//! Turning a run-time compiler's log into a fault that points at the user's files.

use super::{UNIT, name_marker};
use indexmap::IndexSet;
use regex::Regex;
use std::path::Path;
use std::sync::LazyLock;
use warpdiff_cxx::{diagnostics, strip};
use warpdiff_hal::{Diagnostic, Fault, Kind, Place, Severity, Unit};

/// What NVRTC puts before a name expression that it refuses.
const QUOTES_NAME: &str = ". Input name expression was:";

/// How NVRTC names the line that instantiated a template.
static INSTANTIATED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m) at line (\d+) of (.+)$").expect("a fixed pattern"));

/// How ptxas and LLVM refuse a kernel that has too much static shared memory.
static OVER_LIMIT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"uses too much shared data|local memory \(\d+\) exceeds limit")
        .expect("a fixed pattern")
});

fn file_of(diagnostic: &Diagnostic) -> &Path {
    diagnostic.place.as_ref().map_or(Path::new(""), |place| &place.file)
}

/// Whether a diagnostic is about this one of the spec's names.
fn is_about(diagnostic: &Diagnostic, index: usize, name: &str) -> bool {
    let bare = |text: &str| text.replace([' ', '"', '&'], "");
    file_of(diagnostic) == Path::new(&name_marker(index))
        || diagnostic
            .cause
            .split_once(QUOTES_NAME)
            .is_some_and(|(_, said)| bare(said) == bare(name))
}

/// Whether it is about the lines that ask for the spec's names, and not about any source.
fn is_generated(diagnostic: &Diagnostic) -> bool {
    let file = file_of(diagnostic).to_string_lossy();
    file.ends_with(UNIT) || file.starts_with("<name ") || file == "__nv_name_map"
}

/// Whether a line of a log tells the user nothing.
fn is_noise(line: &str) -> bool {
    line.trim().is_empty()
        || line.starts_with("Remark: ")
        || line.starts_with("ptxas info")
        || line.ends_with(" bytes spill loads")
        || line.starts_with("Compilation terminated")
        || line.contains(" detected in the compilation of ")
        || line.contains(" generated when compiling for ")
        || (line.starts_with("In file included from ") && line.contains(UNIT))
}

/// The fault for a failed compilation. `log` already has the user's paths.
pub(crate) fn explain(compiler: &str, unit: &Unit, log: &str) -> Fault {
    let mut said = diagnostics::parse(log.lines().filter(|line| !is_noise(line)));
    let errors = || said.iter().filter(|one| one.is_error() && one.place.is_some());
    if let Some(error) = errors().next() {
        let mut names = unit.build.kernels.iter().chain(&unit.build.symbols).enumerate();
        if let Some((index, _)) = names.find(|(index, name)| is_about(error, *index, name)) {
            // clang goes on to guess among every name that its headers declare.
            let ends = ["; did you mean", QUOTES_NAME].map(|end| error.cause.find(end));
            let end = ends.into_iter().flatten().min().unwrap_or(error.cause.len());
            return bad_name(unit, index, &error.cause[..end]);
        }
    }
    // Warnings would bury the error, and a broken kernel also breaks the line that names it.
    let has_error_in_source = errors().any(|error| !is_generated(error));
    let mut in_warning = false;
    said.retain(|one| {
        in_warning =
            one.severity == Severity::Warning || (in_warning && one.severity == Severity::Note);
        !(in_warning || (has_error_in_source && is_generated(one)))
    });

    let messages = said.iter().filter(|one| one.severity != Severity::Context);
    let instantiated = said.iter().flat_map(|one| &one.lines).filter_map(|line| {
        let parts = INSTANTIATED.captures(line)?;
        Some(Place { file: parts[2].trim().into(), line: parts[1].parse().ok()? })
    });
    let mut places = messages.filter_map(|one| one.place.clone()).chain(instantiated);
    let place = places.find(|place| unit.sources.files.iter().any(|file| file.path == place.file));
    if let more @ 1.. = diagnostics::shorten(&mut said) {
        said.push(Diagnostic {
            lines: vec![format!("… and {more} more lines")],
            ..Diagnostic::default()
        });
    }
    let summary = format!("{compiler} can't compile {}:", unit.sources.main().path.display());
    let kind = if OVER_LIMIT.is_match(log) { Kind::Resource } else { Kind::Compile };
    Fault { places: Vec::from_iter(place), diagnostics: said, ..Fault::new(kind, summary) }
}

/// The fault for a name that is not what the spec takes it for. Kernels count first, then symbols.
pub(super) fn bad_name(unit: &Unit, index: usize, cause: &str) -> Fault {
    let (build, file) = (unit.build, unit.sources.main().path.display());
    let Some(name) = build.kernels.get(index) else {
        let name = &build.symbols[index - build.kernels.len()];
        let summary = format!("no __constant__ or __device__ variable `{name}` in {file}: {cause}");
        return Fault::new(Kind::Compile, summary);
    };
    let fault = Fault::new(Kind::Compile, format!("no kernel `{name}` in {file}: {cause}"));
    match &*kernels_in(unit) {
        [] => fault,
        names => fault.help(format!(
            "it defines {}; a template needs its arguments, and a name its namespace",
            names.join(", ")
        )),
    }
}

fn kernels_in(unit: &Unit) -> Vec<String> {
    let found = strip::Kernels::of(unit.sources, &unit.build.defines);
    let names: IndexSet<_> = found.headings().map(|kernel| format!("`{}`", kernel.name)).collect();
    names.into_iter().collect()
}
