//! What the terminal shows, as pure functions of the results.

use crate::failure::{self, Detail};
use crate::limit::Limit;
use crate::page::{BAD, BOLD, DIM, GOOD, Line, NOTICE, Page, widest};
use crate::text::Folder;
use crate::{comparison, investigation, matrix, tensors, words};
use indexmap::IndexMap;
use warpdiff_hal::Kind;
use warpdiff_results::{Exit, Report, Status, TestResult};

/// Where a result's figures start. Lines are printed before the longest name is known.
const FIGURES_COLUMN: usize = 50;
/// Where a result's name starts, and the notes below it.
const NAME_COLUMN: usize = 6;
/// The most results that a shared warning names, unless verbose.
const NAMED_RESULTS: usize = 3;

/// The most tensors of `diff` that are told in full, unless verbose; and the most below a summary.
const TOLD_TENSORS: usize = 10;
const TOLD_BELOW_SUMMARY: usize = 2;
/// More tensors than this get a summary in place of a line each, unless verbose.
const LISTED_TENSORS: usize = 40;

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
        if result.is_red() {
            return page;
        }
        let margin = Line::indented(NAME_COLUMN);
        if let Some(message) = result.message.as_deref().filter(|text| !text.trim().is_empty()) {
            let limit = if result.status == Status::Pass { Limit::LONG } else { Limit::SHORT };
            page.hang(margin.clone(), &self.limit(limit).cut(&self.folder.relative(message)));
        }
        if let Some(sampled) = result.sampled {
            let style = if sampled.is_partial() { NOTICE } else { DIM };
            page.push(margin.clone().styled(style, "sampled: ").text(words::sampled(result)));
        }
        page.append(investigation::page(result, &self.folder, NAME_COLUMN));
        if self.verbose {
            for buffer in &result.buffers {
                let verdict = comparison::verdict(buffer);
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

    /// Whether so many tensors get a summary in place of a line each.
    pub(crate) fn sums_up(&self, tensors: usize) -> bool {
        !self.verbose && tensors > LISTED_TENSORS
    }

    /// Every failure and error in full, and the tensors that differ; then the warnings.
    pub(crate) fn findings(&self, report: &Report) -> Page {
        let (message, output) = (self.limit(Limit::LONG), self.limit(Limit::SHORT));
        let mut page = Page::default();
        let tensors = tensors::of(report);
        let is_summed_up = self.sums_up(tensors.len()) && report.command == "diff";
        if is_summed_up {
            page.append(super::tensors::summary(report));
        }
        let is_tensor = |result: &&TestResult| {
            let has_other_bits = result.diff.elements.is_some() && tensors::differs(result);
            // Nearly all that passes for noise has other bits.
            has_other_bits && (result.is_red() || result.diff.noise.is_none())
                || is_summed_up && result.is_red()
        };
        let mut told: Vec<_> = report.results.iter().filter(is_tensor).collect();
        let focus = tensors::focus(report, &tensors).map(|(_, result)| result);
        told.sort_by_key(|&it| (!focus.is_some_and(|focus| std::ptr::eq(focus, it)), !it.is_red()));
        let most = if is_summed_up { TOLD_BELOW_SUMMARY } else { TOLD_TENSORS };
        let mut untold =
            told.split_off(if self.verbose { told.len() } else { told.len().min(most) });
        // An error decides the exit status, so one is always told.
        let is_error = |result: &&TestResult| result.status == Status::Error;
        if let Some(at) = untold.iter().position(is_error).filter(|_| !told.iter().any(is_error)) {
            told.push(untold.remove(at));
        }
        let others = report.results.iter().filter(|result| result.is_red() && !is_tensor(result));
        for result in told.into_iter().chain(others) {
            page.blank();
            page.append(failure::full(result, Detail { folder: &self.folder, message, output }));
        }
        if !untold.is_empty() {
            let note = format!("--verbose shows {} more", words::grouped(untold.len() as u64));
            let what = if !is_summed_up { " with other bits" } else { "" };
            page.blank();
            page.push(Line::default().styled(DIM, note + what));
        }
        page.append(self.warnings(report));
        page
    }

    /// Each warning once, with the results that share it.
    pub(crate) fn warnings(&self, report: &Report) -> Page {
        let mut page = Page::default();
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
            page.append(self::warning(
                &self.limit(Limit::LONG).cut(&self.folder.relative(warning)),
            ));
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

/// `warning: …`.
pub(crate) fn warning(message: &str) -> Page {
    let mut page = Page::default();
    page.hang_with(
        Line::default().styled(NOTICE, "warning:").text(" "),
        &Line::indented(2),
        message,
    );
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
        let counts = counts(results.iter().copied());
        (name, emulated, counts, matrix::machines(results))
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
    for (what, name) in matrix::divergence(report) {
        page.push(Line::default().text(format!("{what}: ")).styled(BOLD, name));
    }
    if let Some(coverage) = &report.coverage {
        page.push(
            Line::default().styled(BOLD, "coverage: ").text(crate::coverage::summary(coverage)),
        );
    }
    page.push(verdict(report));
    page
}

/// `passed`, `failed (exit 1)`.
pub(crate) fn outcome(report: &Report) -> String {
    match report.exit() {
        Exit::Passed => "passed".to_owned(),
        exit => format!("failed (exit {})", exit as u8),
    }
}

/// `18 passed, 1 failed (9 emulated) in 1.20 s`.
pub(crate) fn tally(report: &Report) -> String {
    let emulated = match report.results.iter().filter(|result| result.emulated).count() {
        0 => String::new(),
        all if all == report.results.len() => " (all emulated)".to_owned(),
        some => format!(" ({} emulated)", words::grouped(some as u64)),
    };
    let (counts, time) = (counts(report.results.iter()), words::duration(report.seconds));
    let seed = report.seed.map(|seed| format!(", with --seed {seed}")).unwrap_or_default();
    let sampled = match report.results.iter().filter(|result| matrix::is_partial(result)).count() {
        0 => String::new(),
        some => format!("; {} compared only a sample", words::grouped(some as u64)),
    };
    format!("{counts}{emulated} in {time}{seed}{sampled}")
}

fn verdict(report: &Report) -> Line {
    let style = if report.exit() == Exit::Passed { GOOD } else { BAD };
    let line = Line::default()
        .styled(style, format!("{} {}:", report.command, outcome(report)).trim_start())
        .text(format!(" {}", tally(report)));
    // The problems themselves go to stderr, which a saved log may lack.
    match words::distinct(report.problems.iter().map(words::problem)).as_str() {
        "" => line,
        problems => line.text("; ").styled(BAD, problems),
    }
}

/// `18 passed, 1 failed, 1 skipped`.
pub(crate) fn counts<'a>(results: impl Iterator<Item = &'a TestResult> + Clone) -> String {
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
    let ulp = words::max_ulp(result).map(|max| format!("max {max} ULP"));
    let error = tensors::excess(result).or(ulp).unwrap_or_default();
    let l2 = result
        .diff
        .series
        .as_ref()
        .map(|_| format!(" {:<10}", tensors::l2(result).unwrap_or_default()));
    let found = result.diff.elements.and(result.buffers.first()).map(|buffer| &buffer.comparison);
    let cases = match found {
        Some(found) => format!("{:>15}", words::percent(found.identical, found.elements) + " same"),
        None if result.cases > 0 => words::count(result.cases, "case"),
        None if result.backend.is_empty() => " ".repeat(15),
        None => String::new(),
    };
    line.pad_to(FIGURES_COLUMN)
        .text(format!(" {cases:>9}   {error:<17}"))
        .text(l2.unwrap_or_default())
        .styled(DIM, format!(" {:>8}", words::duration(result.seconds)))
        .text("   ")
        .text(result.kind.map(Kind::name).unwrap_or_default())
}

/// Whether a message names a backend: `libamdhip64` does not name `hip`.
fn mentions(message: &str, backend: &str) -> bool {
    let punctuation = |c: char| !c.is_alphanumeric();
    message.split_whitespace().any(|word| word.trim_matches(punctuation) == backend)
}
