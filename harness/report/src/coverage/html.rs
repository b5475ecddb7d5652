//! What `coverage.html` shows: each line that some backend did not run whole, among its neighbours.

use super::{Reach, tally};
use crate::text::{escape, expand_tabs};
use crate::words;
use serde_json::{Value, json};
use warpdiff_results::{Coverage, CoveredFile, CoveredLine};

/// The lines that are shown before one that did not run, and after it.
const BEFORE: u32 = 3;
const AFTER: u32 = 1;
/// The most lines on a page, so that a browser can open it.
const MOST_LINES: usize = 10_000;

pub(crate) fn section(coverage: &Coverage) -> Value {
    let (backends, mut room) =
        (Vec::from_iter(coverage.backends.keys().map(String::as_str)), MOST_LINES);
    let mut files = Vec::from_iter(&coverage.files);
    files.sort_by_key(|(_, file)| is_whole(file));
    let files = files.into_iter().map(|(path, file)| {
        let mut rows = rows(file, &backends);
        let left_out = rows.len().saturating_sub(room);
        rows.truncate(room);
        room -= rows.len();
        json!({
            "path": escape(path),
            "tally": tally(file.lines.values()),
            "is_whole": is_whole(file),
            "rows": rows,
            "left_out": left_out,
        })
    });
    let backends = coverage.backends.iter();
    let backends = backends.map(|(name, side)| json!([escape(name), side.name().to_uppercase()]));
    json!({
        "tally": tally(coverage.files.values().flat_map(|file| file.lines.values())),
        "backends": Value::from_iter(backends),
        "files": Value::from_iter(files),
    })
}

fn is_whole(file: &CoveredFile) -> bool {
    file.lines.values().all(|line| Reach::of(line) == Reach::Whole)
}

/// What a line lacks, as a class and in words.
fn lack(line: &CoveredLine, backends: &[&str]) -> Option<[&'static str; 2]> {
    let is_short = |backend: &&str| line.statements(backend).any(|cases| cases == 0);
    match Reach::of(line) {
        Reach::Never => Some(["never", "not run"]),
        Reach::InPart => Some(["partly", "in part"]),
        Reach::Whole => backends.iter().any(is_short).then_some(["unevenly", "on some"]),
    }
}

fn rows(file: &CoveredFile, backends: &[&str]) -> Vec<Value> {
    let (mut rows, mut last) = (Vec::new(), None);
    for (number, text) in (1u32..).zip(file.text.lines()) {
        let mut near = file.lines.range(number.saturating_sub(AFTER)..=number + BEFORE);
        if !near.any(|(_, line)| lack(line, backends).is_some()) {
            continue;
        }
        let line = file.lines.get(&number);
        let [class, note] = line.and_then(|line| lack(line, backends)).unwrap_or_default();
        let cases = |backend: &&str| {
            line.map(|line| words::grouped(line.cases(backend))).unwrap_or_default()
        };
        rows.push(json!({
            "number": number,
            "follows_gap": last.replace(number).is_some_and(|last| last + 1 < number),
            "class": class,
            "note": note,
            "cases": Value::from_iter(backends.iter().map(cases)),
            "text": escape(&expand_tabs(text)),
        }));
    }
    rows
}
