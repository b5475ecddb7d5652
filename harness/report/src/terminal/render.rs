//! What the terminal shows, as pure functions of the results.

use crate::failure::{self, Detail};
use crate::page::{BAD, BOLD, DIM, GOOD, Line, NOTICE, Page, widest};
use crate::text::{Folder, Limit};
use crate::{Exit, Report, Status, TestResult, investigation, words};
use indexmap::IndexMap;
use warpdiff_suite::Kind;

/// Where a result's figures start. Lines are printed before the longest name is known.
const FIGURES_COLUMN: usize = 50;
/// Where a result's name starts, and the notes below it.
const NAME_COLUMN: usize = 6;
/// The most results that a shared warning names, unless verbose.
const NAMED_RESULTS: usize = 3;

/// The settings that rendering depends on.
#[derive(Debug)]
pub(crate) struct View {
    pub(crate) verbose: bool,
    pub(crate) folder: Folder,
}

impl View {
    /// A result as it comes in. Failures are told in full later, by [`Self::findings`].
    pub(crate) fn result(&self, result: &TestResult) -> Page {
        let mut page = Page::default();
        page.push(result_line(result));
        if is_red(result) {
            return page;
        }
        let margin = Line::indented(NAME_COLUMN);
        if let Some(message) = result.message.as_deref().filter(|text| !text.trim().is_empty()) {
            let limit = if result.status == Status::Pass { Limit::LONG } else { Limit::SHORT };
            page.hang(margin.clone(), &self.limit(limit).cut(&self.folder.relative(message)));
        }
        page.append(investigation::page(result, NAME_COLUMN));
        if self.verbose {
            for buffer in &result.buffers {
                let verdict = failure::verdict(buffer);
                page.push(margin.clone().text(format!("{}: {verdict}", buffer.name)));
            }
            for (name, value) in [
                ("against: ", result.reference.clone().unwrap_or_default()),
                ("compiler: ", result.compiler.clone()),
                ("renames: ", result.renames.join(", ")),
                ("output: ", result.output.clone().unwrap_or_default()),
            ] {
                if !value.is_empty() {
                    page.hang(margin.clone().styled(DIM, name), &value);
                }
            }
        }
        page
    }

    /// Every failure and error in full, then the warnings.
    pub(crate) fn findings(&self, report: &Report) -> Page {
        let (message, output) = (self.limit(Limit::LONG), self.limit(Limit::SHORT));
        let mut page = Page::default();
        for result in report.results.iter().filter(|result| is_red(result)) {
            page.blank();
            page.append(failure::full(result, Detail { folder: &self.folder, message, output }));
        }

        let mut warnings = IndexMap::<&str, Vec<&TestResult>>::new();
        for result in &report.results {
            for warning in &result.warnings {
                let sharers = warnings.entry(warning).or_default();
                if !sharers.last().is_some_and(|&last| std::ptr::eq(last, result)) {
                    sharers.push(result);
                }
            }
        }
        for warning in &report.warnings {
            warnings.entry(warning).or_default();
        }
        if !warnings.is_empty() {
            page.blank();
        }
        for (warning, sharers) in warnings {
            let head = Line::default().styled(NOTICE, "warning:").text(" ");
            page.hang_with(head, &Line::indented(2), &message.cut(&self.folder.relative(warning)));
            if !sharers.is_empty() {
                page.push(Line::indented(2).styled(DIM, format!("in {}", self.names(&sharers))));
            }
        }
        page
    }

    /// What went wrong outside any one test.
    pub(crate) fn problems(&self, report: &Report) -> Page {
        let mut page = Page::default();
        if !report.problems.is_empty() && !report.results.is_empty() {
            page.blank();
        }
        for problem in &report.problems {
            let message = self.folder.relative(&problem.message);
            page.append(error(&match &problem.backend {
                _ if message.trim().is_empty() => words::problem(problem),
                Some(backend) if !mentions(&message, backend) => format!("{backend}: {message}"),
                _ => message,
            }));
        }
        page
    }

    fn limit(&self, limit: Limit) -> Limit {
        if self.verbose { Limit::NONE } else { limit }
    }

    fn names(&self, results: &[&TestResult]) -> String {
        let shown = if self.verbose { results.len() } else { results.len().min(NAMED_RESULTS) };
        let names = words::distinct(results[..shown].iter().map(|r| words::title(r).plain()));
        match results.len() - shown {
            0 => names,
            more => format!("{names} and {} more", words::grouped(more as u64)),
        }
    }
}

/// `error: …`.
pub(crate) fn error(message: &str) -> Page {
    let mut page = Page::default();
    page.hang_with(Line::default().styled(BAD, "error:").text(" "), &Line::indented(2), message);
    page
}

/// A line for each backend, and the verdict.
pub(crate) fn totals(report: &Report) -> Page {
    let mut page = Page::default();
    let mut backends = IndexMap::<String, Vec<&TestResult>>::new();
    for result in report.results.iter().filter(|result| !result.backend.is_empty()) {
        backends.entry(words::runner(result)).or_default().push(result);
    }
    let rows = backends.iter().map(|(name, results)| {
        let emulated = words::emulated(results.iter().any(|result| result.emulated));
        let devices = results.iter().map(|result| words::device(result));
        let compilers = results.iter().map(|result| result.compiler.clone());
        let counts = counts(results.iter().copied());
        (name, emulated, counts, words::distinct(devices.chain(compilers)))
    });
    let rows: Vec<_> = rows.collect();
    let counts_column = widest(rows.iter().map(|row| format!("{}{}", row.0, row.1))) + 3;
    let device_column = counts_column + widest(rows.iter().map(|row| &row.2)) + 3;
    if !report.results.is_empty() {
        page.blank();
    }
    for (name, emulated, counts, device) in rows {
        let line = Line::default().styled(BOLD, name).styled(DIM, emulated).pad_to(counts_column);
        page.push(line.text(counts).pad_to(device_column).styled(DIM, device));
    }
    page.push(verdict(report));
    page
}

fn verdict(report: &Report) -> Line {
    let (style, outcome) = match report.exit() {
        Exit::Passed => (GOOD, "passed".to_owned()),
        exit => (BAD, format!("failed (exit {})", exit as u8)),
    };
    let emulated = match report.results.iter().filter(|result| result.emulated).count() {
        0 => String::new(),
        all if all == report.results.len() => " (all emulated)".to_owned(),
        some => format!(" ({} emulated)", words::grouped(some as u64)),
    };
    let line = Line::default()
        .styled(style, format!("{} {outcome}:", report.command).trim_start())
        .text(format!(" {}{emulated}", counts(report.results.iter())))
        .text(format!(" in {}", words::duration(report.seconds)))
        .text(report.seed.map(|seed| format!(", with --seed {seed}")).unwrap_or_default());
    // The problems themselves go to stderr, which a saved log may lack.
    match words::distinct(report.problems.iter().map(words::problem)).as_str() {
        "" => line,
        problems => line.text("; ").styled(BAD, problems),
    }
}

/// `18 passed, 1 failed, 1 skipped`.
fn counts<'a>(results: impl Iterator<Item = &'a TestResult> + Clone) -> String {
    let statuses =
        [Status::Pass, Status::Fail, Status::Error, Status::ExpectedFailure, Status::Skip];
    let counts = words::distinct(statuses.map(|status| {
        let n = results.clone().filter(|result| result.status == status).count() as u64;
        match status {
            _ if n == 0 => String::new(),
            Status::Pass => format!("{} passed", words::grouped(n)),
            Status::Fail => format!("{} failed", words::grouped(n)),
            Status::Error => words::count(n, "error"),
            Status::ExpectedFailure => words::count(n, "expected failure"),
            Status::Skip => format!("{} skipped", words::grouped(n)),
        }
    }));
    if counts.is_empty() { "no results".to_owned() } else { counts }
}

fn result_line(result: &TestResult) -> Line {
    let line = words::status(result.status).pad_to(NAME_COLUMN).then(words::title(result));
    if result.status == Status::Skip {
        return line;
    }
    let error = words::max_ulp(result).map(|max| format!("max {max} ULP")).unwrap_or_default();
    let cases = if result.cases > 0 { words::count(result.cases, "case") } else { "".into() };
    line.pad_to(FIGURES_COLUMN)
        .text(format!(" {cases:>9}   {error:<17}"))
        .styled(DIM, format!(" {:>8}", words::duration(result.seconds)))
        .text("   ")
        .text(result.kind.map(Kind::name).unwrap_or_default())
}

/// Whether a message names a backend: `libamdhip64` does not name `hip`.
fn mentions(message: &str, backend: &str) -> bool {
    let punctuation = |c: char| !c.is_alphanumeric();
    message.split_whitespace().any(|word| word.trim_matches(punctuation) == backend)
}

fn is_red(result: &TestResult) -> bool {
    matches!(result.status, Status::Fail | Status::Error)
}
