//! The tensors of `diff`: their figures in words, and their places in a grid of series by steps.

use crate::matrix::Numbered;
use crate::words;
use indexmap::IndexMap;
use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use warpdiff_results::{Report, Status, TestResult};

/// The results that are tensors.
pub(crate) fn of(report: &Report) -> Vec<Numbered<'_>> {
    report.results.iter().enumerate().filter(|(_, result)| result.diff.series.is_some()).collect()
}

pub(crate) fn differs(result: &TestResult) -> bool {
    result.buffers.iter().any(|buffer| buffer.comparison.identical < buffer.comparison.elements)
}

/// The relative L2 error leaves out NaNs and infinities.
pub(crate) fn has_strays(result: &TestResult) -> bool {
    let mut found = result.buffers.iter().map(|buffer| &buffer.comparison);
    found.any(|found| found.nan_mismatches > 0 || found.infinity_mismatches > 0)
}

/// Whether its single elements say nothing: it was held to noise, and each is within that.
pub(crate) fn is_within_noise(result: &TestResult) -> bool {
    result.diff.noise.is_some() && result.buffers.iter().all(|buffer| buffer.comparison.passed())
}

/// `2.1e-2`, or `0`.
pub(crate) fn share(error: f64) -> String {
    if error == 0.0 { "0".to_owned() } else { format!("{error:.1e}") }
}

/// `L2 2.1e-2`, for a tensor that has an error.
pub(crate) fn l2(result: &TestResult) -> Option<String> {
    result.diff.relative_l2.filter(|&error| error > 0.0).map(|error| format!("L2 {}", share(error)))
}

/// `3.20× the limit`, for a tensor that was held to noise.
pub(crate) fn excess(result: &TestResult) -> Option<String> {
    result.diff.noise.as_ref().map(|noise| match noise.excess {
        // Just over the limit must not read as at it.
        excess @ ..100.0 => format!("{:.2}× the limit", (excess * 100.0).ceil() / 100.0),
        excess @ ..1e4 => format!("{excess:.0}× the limit"),
        _ => "far over the limit".to_owned(),
    })
}

/// `relative L2 2.1e-2, cosine 0.999973, slope 1.019962`. Empty if nothing differs.
pub(crate) fn likeness(result: &TestResult) -> String {
    let Some(error) = result.diff.relative_l2.filter(|&error| error > 0.0) else {
        return String::new();
    };
    let figures = [("cosine", result.diff.cosine), ("slope", result.diff.slope)];
    let figures = figures.into_iter().filter_map(|(name, figure)| match figure? {
        figure @ -1e6..1e6 => Some(format!(", {name} {figure:.6}")),
        figure => Some(format!(", {name} {figure:.2e}")),
    });
    format!("relative L2 {}{}", share(error), String::from_iter(figures))
}

/// `relative L2 6.5e-3; gain is 12.10× the limit`. Empty with no noise run.
pub(crate) fn noise(result: &TestResult) -> String {
    let Some((noise, excess)) = result.diff.noise.as_ref().zip(excess(result)) else {
        return String::new();
    };
    let error = noise.relative_l2.map(|error| format!("relative L2 {}; ", share(error)));
    format!("{}{} is {excess}", error.unwrap_or_default(), noise.figure)
}

/// How bad a tensor is, to choose among several.
pub(crate) fn rank(result: &TestResult) -> (u8, f64) {
    let class = match result.status {
        _ if result.diff.jumps => 4,
        Status::Error => 3,
        Status::Fail => 2,
        Status::Skip => 1,
        Status::Pass | Status::ExpectedFailure => 0,
    };
    let size = result.diff.noise.as_ref().map(|noise| noise.excess).or(result.diff.relative_l2);
    (class, size.unwrap_or_default())
}

/// The tensor to look at first.
pub(crate) fn focus<'a>(report: &Report, tensors: &[Numbered<'a>]) -> Option<Numbered<'a>> {
    let suspect = report.first_suspect.as_ref().and_then(Option::as_ref);
    let named = tensors.iter().find(|(_, it)| Some(&it.test) == suspect && it.is_red());
    // A merged report is no longer in the order of execution.
    let jump = tensors.iter().find(|(_, result)| result.diff.jumps && report.command == "diff");
    named.or(jump).copied()
}

/// A row for each series, in the order of execution, and a column for each step.
pub(crate) struct Grid<'a> {
    /// Where the steps are many, a column has several, and a cell has the worst of them.
    pub(crate) columns: Vec<RangeInclusive<u64>>,
    pub(crate) rows: IndexMap<&'a str, Vec<Option<Numbered<'a>>>>,
    pub(crate) focus: Option<Numbered<'a>>,
    /// Whether the tensors were held to noise.
    pub(crate) has_noise: bool,
}

impl<'a> Grid<'a> {
    /// `None` unless the tensors are several steps of the same series.
    pub(crate) fn new(
        report: &Report,
        tensors: &[Numbered<'a>],
        most_columns: usize,
    ) -> Option<Self> {
        let stepped = tensors.iter().filter_map(|&(number, result)| {
            Some((result.diff.series.as_deref()?, result.diff.step?, (number, result)))
        });
        let steps = Vec::from_iter(BTreeSet::from_iter(stepped.clone().map(|(_, step, _)| step)));
        let groups = steps.chunks(steps.len().div_ceil(most_columns).max(1));
        let columns = Vec::from_iter(groups.map(|steps| steps[0]..=steps[steps.len() - 1]));
        let focus = focus(report, tensors);
        let is_focus = |number| focus.is_some_and(|(focus, _)| focus == number);
        let mut rows = IndexMap::<_, Vec<Option<Numbered>>>::new();
        for (series, step, (number, result)) in stepped.clone() {
            let row = rows.entry(series).or_insert_with(|| vec![None; columns.len()]);
            let cell = &mut row[columns.partition_point(|steps| *steps.end() < step)];
            if cell.is_none_or(|(known, it)| {
                (is_focus(known), rank(it)) < (is_focus(number), rank(result))
            }) {
                *cell = Some((number, result));
            }
        }
        let has_noise = tensors.iter().any(|(_, result)| result.diff.noise.is_some());
        (steps.len() > 1 && 2 * rows.len() <= stepped.count()).then_some(Self {
            columns,
            rows,
            focus,
            has_noise,
        })
    }

    pub(crate) fn is_focus(&self, number: usize) -> bool {
        self.focus.is_some_and(|(focus, _)| focus == number)
    }

    /// What the focus is called.
    pub(crate) fn focus_name(&self) -> &'static str {
        if self.has_noise { "first suspect" } else { "first jump" }
    }

    /// `12 tensors at steps 0 to 19`.
    pub(crate) fn title(&self) -> String {
        let ends = self.columns.first().zip(self.columns.last());
        let (first, last) = ends.map_or((0, 0), |(first, last)| (*first.start(), *last.end()));
        let is_grouped = self.columns.iter().any(|steps| steps.start() != steps.end());
        format!(
            "{} at steps {first} to {last}{}",
            words::count(self.rows.len() as u64, "tensor"),
            if is_grouped { ", the worst of several steps in each column" } else { "" }
        )
    }
}
