//! Reading a compiler's log. This is the one place that knows how g++, clang and NVRTC word theirs.

use regex::Regex;
use std::path::PathBuf;
use std::sync::LazyLock;
use warpdiff_hal::{Diagnostic, Place, Severity};

/// A cascade of errors rarely says more than its start.
pub const MOST_LINES: usize = 60;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a fixed pattern")
}

/// `FILE:LINE:COLUMN: error: …`, or NVRTC's `FILE(LINE): error #20-D: …`.
static MESSAGE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(?<file>\S.*?)(?:\((?<nvidia>[0-9]+)\)|:(?<line>[0-9]+)(?::(?<column>[0-9]+))?): ",
        r"(?:catastrophic |fatal )?(?<severity>error|warning|note|remark)[^:]*: (?<cause>.*)",
    ))
});

/// A line that leads to a message, through an `#include` or a template.
static TRAIL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(?:In file included from )?(?<file>\S.*?):(?<line>[0-9]+):(?:(?<column>[0-9]+):)?",
        r" *(?<cause>.*)",
    ))
});

/// An error of a linker, an assembler or a driver, which has no line to blame.
static UNPLACED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:^|[ :])(?<severity>error) *: (?<cause>.*)"));

/// As NVRTC, clang and g++ each say it.
static MISSING_HEADER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"open source file "([^"]+)"|^'([^']+)' file not found|^(.+): No such file"#)
});

static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(r#""([^"]+)"|'([^']+)'"#));

/// The C library's words for a lack of room, and the compilers' for a child that the kernel killed.
const EXHAUSTION: [&str; 11] = [
    "No space left on device",
    "Disk quota exceeded",
    "File too large",
    "File size limit exceeded",
    "Too many open files",
    "Resource temporarily unavailable",
    "Cannot allocate memory",
    "out of memory",
    "_ERROR_OUT_OF_MEMORY",
    "Killed signal terminated",
    "unable to execute command: Killed",
];

/// Whether a log says that the machine ran out of something. Quoted source does not count.
pub fn tells_of_exhaustion(log: &str) -> bool {
    let mut said = log.lines().filter(|line| !line.starts_with(' '));
    said.any(|line| EXHAUSTION.iter().any(|words| line.contains(words)))
}

/// The functions and variables that a linker says nothing defines, each once, as it spells them.
pub fn undefined(log: &str) -> Vec<String> {
    static UNDEFINED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?m)(?:undefined reference to [`']|undefined (?:hidden )?symbol: )(.+?)'?$")
    });
    let names = UNDEFINED.captures_iter(log).map(|found| found[1].to_owned());
    Vec::from_iter(indexmap::IndexSet::<_>::from_iter(names))
}

/// The folders that g++ or clang lists, under `-v`, as those that it searches for headers.
pub fn search_list(log: &str) -> Vec<PathBuf> {
    let list = log.lines().skip_while(|line| !line.ends_with("search starts here:"));
    let list = list.take_while(|&line| line != "End of search list.");
    list.filter_map(|line| line.strip_prefix(' ')).map(PathBuf::from).collect()
}

/// The diagnostics in these lines. Each line goes into one, so that nothing is lost.
pub fn parse<'a>(lines: impl IntoIterator<Item = &'a str>) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::<Diagnostic>::new();
    for line in lines {
        match diagnostics.last_mut() {
            Some(last) if line.starts_with(' ') => last.lines.push(line.to_owned()),
            _ => diagnostics.push(first_line(line)),
        }
    }
    diagnostics
}

fn first_line(line: &str) -> Diagnostic {
    let parts = [&MESSAGE, &TRAIL, &UNPLACED].into_iter().find_map(|form| form.captures(line));
    let part = |name| Some(parts.as_ref()?.name(name)?.as_str());
    let number = |name| part(name)?.parse().ok();
    let cause = part("cause").unwrap_or_default();
    let only_group =
        |found: regex::Captures| Some(found.iter().skip(1).flatten().next()?.as_str().to_owned());
    Diagnostic {
        severity: match part("severity") {
            Some("error") => Severity::Error,
            Some("warning") => Severity::Warning,
            Some("note") => Severity::Note,
            _ => Severity::Context,
        },
        place: (part("file").zip(number("line").or(number("nvidia"))))
            .map(|(file, line)| Place { file: file.into(), line }),
        column: number("column"),
        cause: cause.to_owned(),
        names: QUOTED.captures_iter(cause).filter_map(only_group).collect(),
        missing_header: part("file").and(MISSING_HEADER.captures(cause)).and_then(only_group),
        lines: vec![line.to_owned()],
    }
}

/// Keeps the first [`MOST_LINES`] lines, and gives how many went.
pub fn shorten(diagnostics: &mut Vec<Diagnostic>) -> usize {
    let (mut room, mut dropped) = (MOST_LINES, 0);
    diagnostics.retain_mut(|diagnostic| {
        dropped += diagnostic.lines.len().saturating_sub(room);
        diagnostic.lines.truncate(room);
        room -= diagnostic.lines.len();
        !diagnostic.lines.is_empty()
    });
    dropped
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn each_compilers_missing_header_is_the_same_data() {
        for line in [
            "/my dir/k.cu:3:10: fatal error: cub/cub.cuh: No such file or directory",
            "/my dir/k.cu:3:10: fatal error: 'cub/cub.cuh' file not found",
            "/my dir/k.cu(3): catastrophic error: cannot open source file \"cub/cub.cuh\"",
        ] {
            let [found] = &parse([line, "  #include <cub/cub.cuh>"])[..] else { panic!("{line}") };
            assert!(found.is_error(), "{line}");
            assert_eq!(found.place, Some(Place { file: "/my dir/k.cu".into(), line: 3 }));
            assert_eq!(found.missing_header.as_deref(), Some("cub/cub.cuh"));
        }
    }

    #[test]
    fn the_word_error_in_quoted_source_or_in_a_name_is_no_error() {
        let log = "/error/k.cu:4:1: warning: unused variable 'error'\n    4 | // error: here\n\
                   /error/k.cu:9:2:   required from here\nld.lld: error: undefined symbol: f";
        let found = parse(log.lines());
        let severities: Vec<_> = found.iter().map(|found| found.severity).collect();
        assert_eq!(severities, [Severity::Warning, Severity::Context, Severity::Error]);
        assert_eq!(found[0].names, ["error"]);
        assert_eq!(found[1].place.as_ref().map(|place| place.line), Some(9));
        assert_eq!((&found[2].place, &*found[2].cause), (&None, "undefined symbol: f"));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn no_line_is_lost_and_those_cut_are_counted(
            lines in prop::collection::vec("( |k.cu|:|[0-9]{1,12}|\\(|\\)|: error: |'|é){0,8}", 0..90),
        ) {
            let text = |found: &[Diagnostic]| Vec::from_iter(found.iter().flat_map(|one| one.lines.clone()));
            let mut found = parse(lines.iter().map(String::as_str));
            prop_assert_eq!(&text(&found), &lines);
            let kept = lines.len() - shorten(&mut found);
            prop_assert_eq!(kept, lines.len().min(MOST_LINES));
            prop_assert_eq!(&text(&found)[..], &lines[..kept]);
        }
    }
}
