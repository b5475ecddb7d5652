//! One result in full: what, where, how much, and what to do next.

use crate::comparison::{self, shown_elements, verdict};
use crate::limit::Limit;
use crate::page::{BOLD, DIM, Line, Page};
use crate::text::{Folder, log_lines};
use crate::{investigation, tensors, words};
use warpdiff_results::TestResult;

/// How many of a tensor's worst elements are shown bit by bit, where logs are cut.
const ELEMENTS: usize = 3;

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
    let kind = result.kind.filter(|&kind| kind != warpdiff_hal::Kind::Mismatch || !has_mismatch);
    if !message.trim().is_empty() {
        let kind = result.kind.map(|kind| format!("{kind}: ")).unwrap_or_default();
        let head = Line::indented(2).styled(BOLD, kind);
        page.hang_with(head, &Line::indented(4), &detail.message.cut(&message));
    } else if let Some(kind) = kind {
        page.push(Line::indented(2).styled(BOLD, kind.name()));
    }
    row(&mut page, "error", &tensors::likeness(result));
    row(&mut page, "noise", &tensors::noise(result));
    for buffer in result.buffers.iter().filter(|_| !tensors::is_within_noise(result)) {
        match result.diff.elements {
            Some(_) if detail.message == Limit::NONE => {
                comparison::tensor(&mut page, buffer, usize::MAX)
            }
            Some(_) => comparison::tensor(&mut page, buffer, ELEMENTS),
            None => comparison::buffer(&mut page, buffer, result.reference.as_deref()),
        }
    }

    if let Some(place) = result.place.as_ref().filter(|_| !result.message_has_place) {
        row(&mut page, "at", &format!("{}:{}", detail.folder.path(&place.file), place.line));
    }
    if !result.buffers.iter().any(|buffer| shown_elements(&buffer.comparison).next().is_some()) {
        row(&mut page, "against", result.reference.as_deref().unwrap_or_default());
    }
    row(&mut page, "sampled", &words::sampled(result));
    row(&mut page, "inputs", &result.repro.inputs.join("\n"));
    row(&mut page, "shrink", result.repro.shrinking.as_deref().unwrap_or_default());
    if result.failed_cases > 0 && result.cases > 1 {
        let (failed, all) = (words::grouped(result.failed_cases), words::grouped(result.cases));
        row(&mut page, "cases", &format!("{failed} of {all} failed"));
    }
    page.append(investigation::page(result, detail.folder, 2));
    row(&mut page, "causes", &result.causes.join(", "));
    row(&mut page, "compiler", &result.compiler);
    row(&mut page, "renames", &result.renames.join(", "));
    row(&mut page, "inexact", &result.approximations.join(", "));
    if let Some(output) = result.output.as_deref().filter(|output| !output.trim().is_empty()) {
        let margin = Line::indented(label("").width()).styled(DIM, "| ");
        page.hang_with(label("output").styled(DIM, "| "), &margin, &detail.output.cut(output));
    }
    row(&mut page, "rerun", result.rerun.as_deref().unwrap_or_default());
    row(&mut page, "why", result.repro.why.as_deref().unwrap_or_default());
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
