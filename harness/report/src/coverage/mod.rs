//! Coverage: its line in the terminal, its part of the web page, and its LCOV file.

pub(crate) mod html;
pub(crate) mod lcov;
#[cfg(test)]
mod tests;

use crate::words;
use warpdiff_results::{Coverage, CoveredLine};

/// The most places that the summary names.
const NAMED: usize = 3;

/// How much of a line ran, on all backends together.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    Never,
    /// As in `if (rare) x = 0;`.
    InPart,
    Whole,
}

impl Reach {
    fn of(line: &CoveredLine) -> Self {
        match line.statements_run() {
            0 => Self::Never,
            some if some < line.0.len() => Self::InPart,
            _ => Self::Whole,
        }
    }
}

/// `3 of 40 lines of device code never ran, and 1 ran only in part`.
fn tally<'a>(lines: impl Iterator<Item = &'a CoveredLine> + Clone) -> String {
    let count = |reach| lines.clone().filter(|line| Reach::of(line) == reach).count() as u64;
    let all = words::count(lines.clone().count() as u64, "line");
    let tally = match count(Reach::Never) {
        0 => {
            format!("{0} of {all} of device code ran", words::grouped(lines.clone().count() as u64))
        }
        never => format!("{} of {all} of device code never ran", words::grouped(never)),
    };
    match count(Reach::InPart) {
        0 => tally,
        some => format!("{tally}; {} ran only in part", words::grouped(some)),
    }
}

/// The tally, and the first places that never ran: `k.cu:12-14`.
pub(crate) fn summary(coverage: &Coverage) -> String {
    let mut places = Vec::new();
    for (path, file) in &coverage.files {
        let lines =
            Vec::from_iter(file.lines.iter().map(|(number, line)| (number, Reach::of(line))));
        let runs =
            lines.chunk_by(|one, next| one.1 == next.1).filter(|run| run[0].1 == Reach::Never);
        places.extend(runs.map(|run| match (run[0].0, run[run.len() - 1].0) {
            (first, last) if first == last => format!("{path}:{first}"),
            (first, last) => format!("{path}:{first}-{last}"),
        }));
    }
    let tally = tally(coverage.files.values().flat_map(|file| file.lines.values()));
    match places.len() {
        0 => tally,
        1..=NAMED => format!("{tally} (not run: {})", places.join(", ")),
        all => {
            format!("{tally} (not run: {} and {} more)", places[..NAMED].join(", "), all - NAMED)
        }
    }
}
