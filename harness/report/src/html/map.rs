//! The map of a training run: a row for each series, and a column for each step.

use crate::matrix::{self, Numbered};
use crate::tensors::{self, Grid};
use crate::terminal::render;
use crate::text::escape;
use crate::words;
use indexmap::IndexMap;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use warpdiff_results::{Report, Status, TestResult};

const COLUMNS: usize = 100;
/// About how many steps are numbered.
const TICKS: usize = 10;
/// The greatest relative L2 error in each shade but the last.
const ERRORS: [f64; 4] = [1e-5, 1e-3, 1e-2, 1e-1];
/// The same for what fails, as multiples of what the noise allows.
const EXCESSES: [f64; 2] = [3.0, 10.0];

/// A map for each of the report's columns. None unless each has one, and all results are tensors.
pub(super) fn maps(report: &Report) -> Vec<Value> {
    let tensors = tensors::of(report);
    if tensors.len() < report.results.len() {
        return Vec::new();
    }
    let mut runners = IndexMap::<_, Vec<_>>::new();
    for tensor in tensors {
        runners.entry(words::runner(tensor.1)).or_default().push(tensor);
    }
    let maps = runners
        .iter()
        .map(|(runner, tensors)| Some(map(runner, tensors, &Grid::new(report, tensors, COLUMNS)?)));
    maps.collect::<Option<_>>().unwrap_or_default()
}

fn map(runner: &str, tensors: &[Numbered], grid: &Grid) -> Value {
    let mut legend = BTreeMap::new();
    let mut cell = |(number, result): Numbered| {
        let (order, class, name) = shade(result, grid.has_noise);
        legend.insert(order, json!([class, name]));
        let (status, figures) = (words::status(result.status).plain(), matrix::figures(result));
        json!({
            "number": number,
            "class": class,
            "mark": match () {
                _ if grid.is_focus(number) => "focus",
                _ if result.diff.jumps => "jump",
                _ if result.is_red() && !grid.has_noise => "over",
                _ => "",
            },
            "title": escape(&format!("{status} {}: {figures}", result.test)),
        })
    };
    let rows = Vec::from_iter(grid.rows.iter().map(|(name, cells)| {
        let cells = Value::from_iter(cells.iter().map(|entry| entry.map(&mut cell)));
        json!({ "name": escape(name), "cells": cells })
    }));
    let ticks = grid.columns.chunks(grid.columns.len().div_ceil(TICKS));
    let ticks = ticks.map(|columns| json!([columns[0].start(), columns.len()]));
    let results = || tensors.iter().map(|&(_, result)| result);
    let marks = [
        ("over", "over tolerance", !grid.has_noise && results().any(TestResult::is_red)),
        ("jump", "jumps", results().any(|result| result.diff.jumps)),
        ("focus", grid.focus_name(), grid.focus.is_some()),
    ];
    let marks =
        marks.into_iter().filter(|mark| mark.2).map(|(class, name, _)| json!([class, name]));
    let stepless = results().filter(|result| result.diff.step.is_none());
    json!({
        "title": escape(format!("{runner} {}", grid.title()).trim_start()),
        "ticks": Value::from_iter(ticks),
        "rows": rows,
        "legend": Value::from_iter(legend.into_values().chain(marks)),
        "stepless": stepless.clone().next().map(|_| render::counts(stepless.clone())),
    })
}

/// A cell's place in the legend, its class, and what that means.
fn shade(result: &TestResult, has_noise: bool) -> (usize, String, String) {
    let named = |order, class: &str, name: &str| (order, class.to_owned(), name.to_owned());
    let excess = result.diff.noise.as_ref().map(|noise| noise.excess);
    match (result.status, result.diff.relative_l2.filter(|_| !tensors::has_strays(result))) {
        (Status::Error | Status::Skip, _) => named(9, "unjudged", "not judged"),
        (Status::Pass, _) if !tensors::differs(result) => named(0, "shade0", "same bits"),
        (Status::Pass, _) if has_noise => named(1, "within", "within the noise"),
        (_, Some(_)) if has_noise && excess.is_some() => {
            let level = EXCESSES.partition_point(|&most| Some(most) < excess);
            let least =
                level.checked_sub(1).map_or(String::new(), |at| format!("{}× ", EXCESSES[at]));
            (3 + level, format!("shade{}", 3 + level), format!("over {least}the limit"))
        }
        (_, Some(error)) if !has_noise => {
            let level = ERRORS.partition_point(|&most| most < error);
            let name = match ERRORS.get(level) {
                Some(most) => format!("L2 ≤ {most:e}"),
                None => format!("L2 > {:e}", ERRORS[level - 1]),
            };
            (1 + level, format!("shade{}", 1 + level), name)
        }
        _ => named(8, "shade6", "NaN, missing or other"),
    }
}
