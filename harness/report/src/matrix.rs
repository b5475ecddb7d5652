//! A report as a table of tests and backends, which the terminal, Markdown and HTML all show.

use crate::{investigation, tensors, words};
use indexmap::{IndexMap, IndexSet};
use warpdiff_results::{Report, Status, TestResult};

/// A result, and its index in the report.
pub(crate) type Numbered<'a> = (usize, &'a TestResult);

pub(crate) struct Matrix<'a> {
    /// The results of each backend, by its name and label.
    pub(crate) columns: IndexMap<String, Vec<&'a TestResult>>,
    /// For each test, a cell for each column. Of several results, a cell has the worst.
    pub(crate) rows: IndexMap<&'a str, Vec<Option<Numbered<'a>>>>,
}

impl<'a> Matrix<'a> {
    pub(crate) fn new(report: &'a Report) -> Self {
        let mut columns = IndexMap::<String, Vec<_>>::new();
        for result in &report.results {
            columns.entry(words::runner(result)).or_default().push(result);
        }
        let mut rows = IndexMap::<&str, Vec<Option<Numbered>>>::new();
        for (number, result) in report.results.iter().enumerate() {
            let row = rows.entry(&result.test).or_insert_with(|| vec![None; columns.len()]);
            let cell = &mut row[columns.get_index_of(&words::runner(result)).unwrap_or_default()];
            if cell.is_none_or(|(_, known)| severity(known) < severity(result)) {
                *cell = Some((number, result));
            }
        }
        Self { columns, rows }
    }

    /// `cpu (emulated)`, for each column.
    pub(crate) fn titles(&self) -> Vec<String> {
        let title = |(name, results): (&String, &Vec<&TestResult>)| {
            let name = if name.is_empty() { "result" } else { name };
            format!("{name}{}", words::emulated(results.iter().any(|result| result.emulated)))
        };
        self.columns.iter().map(title).collect()
    }
}

fn severity(result: &TestResult) -> u8 {
    match result.status {
        Status::Skip => 0,
        Status::Pass => 1,
        Status::ExpectedFailure => 2,
        Status::Fail => 3,
        Status::Error => 4,
    }
}

/// What a cell says after the status: `mismatch, 16 ULP`, or `12.3 µs, 1.42× cuda`.
pub(crate) fn figures(result: &TestResult) -> String {
    let mut parts = Vec::from_iter(result.kind.map(|kind| kind.to_string()));
    match &result.bench.timing {
        Some(timing) => parts.push(investigation::short_time(timing.median)),
        None => {
            let ulp = words::max_ulp(result).map(|max| format!("{max} ULP"));
            parts.extend(tensors::excess(result).or(ulp));
        }
    }
    parts.extend(tensors::l2(result));
    parts.extend(is_partial(result).then(|| "sampled".to_owned()));
    parts.extend(relative_time(result));
    parts.extend(result.causes.iter().cloned());
    parts.join(", ")
}

/// Whether only a sample of some output was compared.
pub(crate) fn is_partial(result: &TestResult) -> bool {
    result.sampled.is_some_and(|sampled| sampled.is_partial())
}

/// `1.42× cuda`.
pub(crate) fn relative_time(result: &TestResult) -> Option<String> {
    result.bench.relative_time.as_ref().map(|time| format!("{:.2}× {}", time.ratio, time.against))
}

/// The devices and compilers of a column.
pub(crate) fn machines(results: &[&TestResult]) -> String {
    let devices = results.iter().map(|result| words::device(result));
    let compilers: IndexSet<_> = results.iter().map(|result| result.compiler.as_str()).collect();
    // A test that was skipped or did not compile may know its compiler by name alone.
    let has_version = |name: &str| {
        compilers.iter().any(|other| other.split_once(' ').is_some_and(|(first, _)| first == name))
    };
    let titles = compilers.iter().filter(|title| !has_version(title));
    words::distinct(devices.chain(titles.map(|&title| title.to_owned())))
}

/// Where `diff` first found a difference, in a line or two.
pub(crate) fn divergence(report: &Report) -> Vec<(&'static str, &str)> {
    match &report.first_suspect {
        Some(Some(suspect)) => return vec![("first suspect", suspect)],
        Some(None) => return Vec::new(),
        None => {}
    }
    if report.results.len() < 2 {
        return Vec::new();
    }
    let failing = report.first_failing.as_deref();
    let differing = report.first_differing.as_deref().filter(|&name| Some(name) != failing);
    let lines = [("first with other bits", differing), ("first to diverge", failing)];
    let jump = report.results.iter().find(|result| result.diff.jumps && report.command == "diff");
    let lines = lines.into_iter().chain([("first jump", jump.map(|result| &*result.test))]);
    lines.filter_map(|(what, name)| Some((what, name?))).collect()
}
