//! A replay of PyTorch's operators: the ranking, each failure, and what was not compared.

use crate::failure::{self, Detail};
use crate::limit::Limit;
use crate::page::{BOLD, DIM, Line, Page};
use crate::terminal::render::{self, View};
use crate::terminal::table::columns;
use crate::text::Folder;
use crate::words;
use indexmap::IndexMap;
use warpdiff_results::{Report, Status, TestResult};

/// The rows of the ranking, unless more operators than this fail.
const RANKED: usize = 10;
/// The most rows, however many fail.
const MOST_RANKED: usize = 50;
/// The most failures that are told in full.
const TOLD: usize = 5;

/// The whole of a replay's report, for the Python package to print.
pub fn operators_text(report: &Report) -> String {
    let view = View { verbose: false, folder: Folder::current() };
    let report = report.checked();
    let mut page = ranking(&report, &view.folder);
    let detail = Detail { folder: &view.folder, message: Limit::SHORT, output: Limit::SHORT };
    for result in report.results.iter().filter(|it| it.status == Status::Fail).take(TOLD) {
        page.blank();
        page.append(failure::full(result, detail));
    }
    page.append(tally(&report, "named", |result| result.causes.clone()));
    page.append(tally(&report, "not compared", |result| {
        let why = result.message.as_deref().and_then(|message| message.lines().last());
        why.filter(|_| result.cases == 0).map(str::to_owned).into_iter().collect()
    }));
    page.append(view.warnings(&report));
    page.append(view.problems(&report));
    if let Some(first) = report.results.first() {
        page.blank();
        let views = words::grouped(report.operators_without_values.unwrap_or(0));
        let reference = first.reference.as_deref().unwrap_or_default();
        let note = format!("{reference}; {views} views and allocations had nothing to compare");
        page.push(Line::default().styled(DIM, note));
    }
    format!("{}\n{}", page.logged().trim_matches('\n'), render::totals(&report).logged().trim())
}

fn ranking(report: &Report, folder: &Folder) -> Page {
    let heads = ["", "operator", "here", "recorded", "ratio", "cause", "at"];
    let mut rows = vec![Vec::from(heads.map(|head| Line::default().styled(BOLD, head)))];
    let failures = report.results.iter().filter(|result| result.status == Status::Fail).count();
    let ranked = report.results.iter().filter(|it| it.cases > 0 || it.status == Status::Fail);
    for result in ranked.take(failures.clamp(RANKED, MOST_RANKED)) {
        let call = result.operator.clone().unwrap_or_default();
        let error = |error: Option<f64>| error.map_or("-".into(), |error| format!("{error:.1e}"));
        let ratio = call.ratio.map_or("-".into(), |ratio| match ratio {
            ..0.5 => format!("1/{}", times(ratio.recip())),
            _ => times(ratio),
        });
        let place =
            result.place.as_ref().map(|it| format!("{}:{}", folder.path(&it.file), it.line));
        let cells = [
            result.test.clone(),
            error(call.error),
            error(call.recorded_error),
            ratio,
            result.causes.join(", "),
            place.unwrap_or_default(),
        ];
        let cells = cells.map(|cell| Line::default().text(cell));
        rows.push([words::status(result.status)].into_iter().chain(cells).collect());
    }
    if rows.len() > 1 { columns(rows) } else { Page::default() }
}

/// `1.3`, `2,400`, `1.2e9`.
fn times(ratio: f64) -> String {
    match ratio {
        ..100.0 => format!("{ratio:.1}"),
        ..1e7 => words::grouped(ratio as u64),
        _ => format!("{ratio:.1e}"),
    }
}

/// A line for each label that any result has, with the operators that have it.
fn tally(report: &Report, title: &str, labels: impl Fn(&TestResult) -> Vec<String>) -> Page {
    let mut groups = IndexMap::<String, IndexMap<&str, u64>>::new();
    for result in &report.results {
        let name =
            result.operator.as_ref().map_or("", |call| call.name.trim_end_matches(".default"));
        for label in labels(result) {
            *groups.entry(label).or_default().entry(name).or_default() += 1;
        }
    }
    let mut page = Page::default();
    if !groups.is_empty() {
        page.blank();
    }
    for (label, operators) in groups {
        let operators = operators.iter().map(|(name, &n)| format!("{} {name}", words::grouped(n)));
        page.push(Line::default().styled(BOLD, title).text(format!(": {label}")));
        page.push(Line::indented(2).text(words::distinct(operators)));
    }
    page
}
