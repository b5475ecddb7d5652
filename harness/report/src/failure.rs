//! One result in full: what, where, how much, and what to do next.

use crate::page::{BOLD, DIM, Line, Page, widest};
use crate::text::{Folder, Limit, log_lines};
use crate::{BufferResult, TestResult, investigation, words};
use warpdiff_numerics::{Comparison, Element, Histogram};

/// The most groups of inexact elements that a histogram shows.
const HISTOGRAM_GROUPS: usize = 5;

/// How much of a result is shown.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Detail<'a> {
    pub(crate) folder: &'a Folder,
    pub(crate) message: Limit,
    pub(crate) output: Limit,
}

/// The whole of a result, under a heading.
pub(crate) fn full(result: &TestResult, detail: Detail) -> Page {
    let mut page = Page::default();
    page.push(heading(result));

    let message = detail.folder.relative(result.message.as_deref().unwrap_or_default());
    let has_mismatch = result.buffers.iter().any(|buffer| !buffer.comparison.passed());
    let kind = result.kind.filter(|&kind| kind != warpdiff_suite::Kind::Mismatch || !has_mismatch);
    if !message.trim().is_empty() {
        let kind = result.kind.map(|kind| format!("{kind}: ")).unwrap_or_default();
        let head = Line::indented(2).styled(BOLD, kind);
        page.hang_with(head, &Line::indented(4), &detail.message.cut(&message));
    } else if let Some(kind) = kind {
        page.push(Line::indented(2).styled(BOLD, kind.name()));
    }
    for buffer in &result.buffers {
        self::buffer(&mut page, buffer, result.reference.as_deref());
    }

    if let Some(place) = &result.place {
        let place = format!("{}:{}", detail.folder.path(&place.file), place.line);
        // A spec's or a compiler's message often gives the place itself.
        if !message.contains(&format!("{place}:")) {
            row(&mut page, "at", &place);
        }
    }
    if !result.buffers.iter().any(|buffer| shown_elements(&buffer.comparison).next().is_some()) {
        row(&mut page, "against", result.reference.as_deref().unwrap_or_default());
    }
    row(&mut page, "inputs", &result.inputs.join("\n"));
    row(&mut page, "shrink", result.shrinking.as_deref().unwrap_or_default());
    if result.failed_cases > 0 && result.cases > 1 {
        let (failed, all) = (words::grouped(result.failed_cases), words::grouped(result.cases));
        row(&mut page, "cases", &format!("{failed} of {all} failed"));
    }
    page.append(investigation::page(result, 2));
    row(&mut page, "causes", &result.causes.join(", "));
    row(&mut page, "compiler", &result.compiler);
    row(&mut page, "renames", &result.renames.join(", "));
    if let Some(output) = result.output.as_deref().filter(|output| !output.trim().is_empty()) {
        let margin = Line::indented(label("").width()).styled(DIM, "| ");
        page.hang_with(label("output").styled(DIM, "| "), &margin, &detail.output.cut(output));
    }
    row(&mut page, "rerun", result.rerun.as_deref().unwrap_or_default());
    row(&mut page, "why", result.why.as_deref().unwrap_or_default());
    page
}

/// What went wrong, on one line.
pub(crate) fn headline(result: &TestResult, folder: &Folder) -> String {
    let message = folder.relative(result.message.as_deref().unwrap_or_default());
    let mismatch = result.buffers.iter().find(|buffer| !buffer.comparison.passed());
    log_lines(&message)
        .into_iter()
        .next()
        .or_else(|| mismatch.map(|buffer| format!("{}: {}", buffer.name, verdict(buffer))))
        .or_else(|| result.kind.map(|kind| kind.to_string()))
        .unwrap_or_default()
}

/// Adds `  name     value`, unless the value is empty.
pub(crate) fn row(page: &mut Page, name: &str, value: &str) {
    if !value.is_empty() {
        page.hang(label(name), value);
    }
}

fn label(name: &str) -> Line {
    Line::indented(2).styled(DIM, name).pad_to(11)
}

fn heading(result: &TestResult) -> Line {
    let mut line = words::status(result.status).text(" ").then(words::title(result));
    if !result.params.is_empty() {
        line = line.text("   ").text(words::params(&result.params));
    }
    match result.shrunk_from.as_ref().filter(|&from| *from != result.params) {
        Some(from) => line.styled(DIM, format!("   shrunk from {}", words::params(from))),
        None => line,
    }
}

/// `33 of 33 elements over 16 ULP, worst at [0, 32]`.
pub(crate) fn verdict(buffer: &BufferResult) -> String {
    let found = &buffer.comparison;
    let elements = words::count(found.elements, "element");
    let tolerance = match buffer.tolerance.chars().next() {
        None => "tolerance".to_owned(),
        Some('0'..='9') => buffer.tolerance.clone(),
        Some(_) => format!("tolerance ({})", buffer.tolerance),
    };
    if !found.passed() {
        let worst = found.worst.as_ref().map(|worst| format!(", worst at {:?}", worst.index));
        let mismatches = words::grouped(found.mismatches);
        format!("{mismatches} of {elements} over {tolerance}{}", worst.unwrap_or_default())
    } else if found.identical == found.elements {
        format!("{elements} with the same bits")
    } else {
        format!("{elements} within {tolerance}, max {} ULP", words::ulp(found.max_ulp))
    }
}

/// The worst element of a failed comparison, and the first if that is another.
fn shown_elements(found: &Comparison) -> impl Iterator<Item = &Element> {
    let worst = found.worst.as_ref();
    let first = found.first.as_ref().filter(|first| worst.is_none_or(|w| w.index != first.index));
    worst.into_iter().chain(first).filter(|_| !found.passed())
}

fn buffer(page: &mut Page, buffer: &BufferResult, mut reference: Option<&str>) {
    let found = &buffer.comparison;
    page.push(Line::indented(2).styled(BOLD, &buffer.name).text(": ").text(verdict(buffer)));
    if found.passed() {
        return;
    }
    let note = |text: String| Line::indented(5).text(text);

    let values = widest(shown_elements(found).flat_map(|e| [&e.want, &e.got]));
    let bits = widest(shown_elements(found).flat_map(|e| [&e.want_bits, &e.got_bits]));
    let side = |name: &str, value: &str, value_bits: &str| {
        let line = Line::indented(7).styled(DIM, name).pad_to(13).text(value);
        line.pad_to(13 + values + 2).text(value_bits).pad_to(13 + values + 2 + bits + 3)
    };
    for element in shown_elements(found) {
        if found.worst.as_ref().is_none_or(|worst| worst.index != element.index) {
            page.push(note(format!("first at {:?}", element.index)));
        }
        let error = element.ulp.map(|error| format!("{} ULP", words::ulp(error)));
        let source = reference.take().unwrap_or_default();
        page.push(side("want", &element.want, &element.want_bits).styled(DIM, source));
        page.push(side("got", &element.got, &element.got_bits).text(error.unwrap_or_default()));
    }

    for (count, what) in [
        (found.nan_mismatches, "a NaN on one side only"),
        (found.infinity_mismatches, "an infinity against another value"),
    ] {
        if count > 0 {
            page.push(note(format!("{} with {what}", words::count(count, "element"))));
        }
    }
    if let Some(histogram) = histogram(&found.histogram) {
        page.push(note(format!("elements by ULP   {histogram}")));
    }
    // The mean of one error says nothing that the element has not.
    let inexact = found.histogram.0.iter().skip(1).fold(0, |sum: u64, &n| sum.saturating_add(n));
    if inexact > 1 && found.mean_signed_ulp != 0.0 {
        let sign = if found.mean_signed_ulp < 0.0 { '-' } else { '+' };
        let mean = words::ulp(found.mean_signed_ulp.abs());
        page.push(note(format!("mean signed error {sign}{mean} ULP")));
    }
}

/// `0: 12   ≤1: 3   ≤2^23: 18`, where each group starts above the last. `None` for a single group.
fn histogram(Histogram(counts): &Histogram) -> Option<String> {
    let used: Vec<_> = counts.iter().copied().enumerate().filter(|&(_, n)| n > 0).collect();
    if used.len() < 2 {
        return None;
    }
    let (exact, inexact) = used.split_at(usize::from(used[0].0 == 0));
    let groups = exact.chunks(1).chain(inexact.chunks(inexact.len().div_ceil(HISTOGRAM_GROUPS)));
    let groups = groups.map(|group| {
        let count = words::grouped(group.iter().fold(0, |sum, &(_, n)| sum.saturating_add(n)));
        match group[group.len() - 1].0 {
            0 => format!("0: {count}"),
            bucket @ ..=10 => format!("≤{}: {count}", 1 << (bucket - 1)),
            bucket => format!("≤2^{}: {count}", bucket - 1),
        }
    });
    Some(groups.collect::<Vec<_>>().join("   "))
}
