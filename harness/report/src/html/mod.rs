//! One page that needs no network and runs no script.
//!
//! This file chooses the words, `charts` the shapes, and the templates the markup. They escape
//! every value that they are given.

mod charts;
mod map;
mod origin;

use crate::limit::Limit;
use crate::matrix::{self, Matrix};
use crate::terminal::render::{self, View};
use crate::text::{Folder, escape, log_lines};
use crate::{comparison, investigation, tensors, words};
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde_json::{Value, json};
use std::io;
use warpdiff_results::{BufferResult, Exit, Report, Status, TestResult};

const TEMPLATES: [(&str, &str); 8] = [
    ("page.html", include_str!("page.html")),
    ("map.html", include_str!("map.html")),
    ("result.html", include_str!("result.html")),
    ("buffer.html", include_str!("buffer.html")),
    ("coverage.html", include_str!("../coverage/coverage.html")),
    ("coverage.css", include_str!("../coverage/coverage.css")),
    ("origin.html", include_str!("origin.html")),
    ("style.css", include_str!("style.css")),
];
/// The most results that get charts, the red ones first, so that a browser can open any page.
const CHARTED: usize = 500;
/// The same where a map stands for the list of them.
const CHARTED_BELOW_MAP: usize = 250;

pub(crate) fn render(report: &Report, folder: &Folder) -> io::Result<String> {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    for (name, source) in TEMPLATES {
        templates.add_template(name, source).map_err(io::Error::other)?;
    }
    let page = Serde(page(&report.checked(), folder));
    let html = templates.get_template(TEMPLATES[0].0).and_then(|template| template.render(page));
    html.map_err(io::Error::other)
}

fn page(report: &Report, folder: &Folder) -> Value {
    let matrix = Matrix::new(report);
    let columns =
        matrix.titles().into_iter().zip(matrix.columns.values()).map(|(title, results)| {
            let (counts, machines) =
                (render::counts(results.iter().copied()), matrix::machines(results));
            json!({ "title": escape(&title), "counts": counts, "machines": escape(&machines) })
        });
    let rows = matrix.rows.iter().map(|(test, cells)| {
        let cell = |(number, result): matrix::Numbered| {
            let figures = escape(&matrix::figures(result));
            json!({ "number": number, "status": status(result.status), "figures": figures })
        };
        json!({ "test": escape(test), "cells": Value::from_iter(cells.iter().map(|entry| entry.map(cell))) })
    });
    let mut results: Vec<_> = report.results.iter().enumerate().collect();
    results.sort_by_key(|(_, result)| !result.is_red());
    let maps = map::maps(report);
    let (charted, opened) =
        if maps.is_empty() { (CHARTED, usize::MAX) } else { (CHARTED_BELOW_MAP, 1) };
    if !maps.is_empty() {
        let focus = tensors::focus(report, &tensors::of(report)).map(|(number, _)| number);
        results.sort_by_key(|&(number, _)| Some(number) != focus);
    }
    let results = results.iter().enumerate().map(|(at, &(number, outcome))| {
        let mut shown = result(number, outcome, folder, at < charted);
        shown["open"] = (shown["open"] == true && at < opened).into();
        shown
    });
    let view = View { verbose: false, folder: folder.clone() };
    let divergence = matrix::divergence(report).into_iter();
    json!({
        "title": escape(&format!("warpdiff {} {}", report.command, render::outcome(report))),
        "passed": report.exit() == Exit::Passed,
        "tally": render::tally(report),
        "commit": report.commit.as_deref().map(escape),
        "divergence": Value::from_iter(divergence.map(|(what, name)| json!([what, escape(name)]))),
        "problems": view.problems(report).plain().trim(),
        "warnings": view.warnings(report).plain().trim(),
        "port": crate::check::port(report, folder).plain().trim(),
        "coverage": report.coverage.as_ref().map(crate::coverage::html::section),
        "columns": Value::from_iter(columns),
        "rows": Value::from_iter(rows),
        "maps": maps,
        "results": Value::from_iter(results),
        "version": env!("CARGO_PKG_VERSION"),
    })
}

fn status(status: Status) -> String {
    words::status(status).plain()
}

fn result(number: usize, result: &TestResult, folder: &Folder, charted: bool) -> Value {
    let log = |text: &str| {
        let lines = log_lines(&Limit::LONG.cut(&folder.relative(text)));
        lines.iter().map(|line| escape(line)).collect::<Vec<_>>().join("\n")
    };
    let text = |text: &Option<String>| text.clone().unwrap_or_default();
    let place = result.place.as_ref().map(|at| crate::origin::place(at, folder));
    let cases = match (result.failed_cases, result.cases) {
        (_, 0) => String::new(),
        (0, all) => words::grouped(all),
        (failed, all) => format!("{} of {} failed", words::grouped(failed), words::grouped(all)),
    };
    let facts = [
        ("error", tensors::likeness(result)),
        ("noise", tensors::noise(result)),
        ("causes", result.causes.join(", ")),
        (
            investigation::time_name(result),
            text(&result.bench.timing.as_ref().map(investigation::time_with_spread)),
        ),
        ("relative time", text(&matrix::relative_time(result))),
        ("worst input", text(&result.sweep.at)),
        ("shrunk from", text(&result.shrunk_from.as_ref().map(words::params))),
        ("inputs", result.repro.inputs.join("\n")),
        ("at", text(&place)),
        ("cases", cases),
        ("sampled", words::sampled(result)),
        ("against", text(&result.reference)),
        ("ran on", matrix::machines(&[result])),
        ("kernels", crate::check::kernels(result, 0).plain()),
        ("renames", result.renames.join(", ")),
        ("output", text(&result.output)),
        ("rerun", text(&result.rerun)),
        ("why", text(&result.repro.why)),
    ];
    let facts = facts.iter().filter(|(_, value)| !value.is_empty());
    let experiments = result.investigation.experiments.iter().map(|experiment| {
        let agrees = experiment.failed.is_none() && experiment.differing == 0;
        let share = charts::percent(experiment.differing, experiment.elements);
        json!({ "change": log(&experiment.change), "effect": log(&investigation::effect(experiment)), "agrees": agrees, "share": share })
    });
    let findings = result.investigation.findings.iter().map(|finding| {
        json!({
            "subject": log(&finding.subject),
            "text": log(&finding.text),
            "remedy": log(&text(&finding.remedy)),
            "place": finding.place.as_ref().map(|at| escape(&crate::origin::place(at, folder))),
            "origin": finding.origin.as_ref().map(|found| origin::origin(found, folder)),
        })
    });
    let proposals = result.investigation.proposals.iter().map(|proposal| {
        let subject = format!("{}: tolerance = {}", proposal.buffer, proposal.tolerance);
        let text = format!("now {}\n{}", proposal.current, proposal.reason);
        json!({ "subject": log(&subject), "text": log(&text), "remedy": "", "place": null, "origin": null })
    });
    let buffers = result.buffers.iter().filter(|_| !tensors::is_within_noise(result));
    json!({
        "number": number,
        "status": status(result.status),
        "open": result.is_red() || !result.investigation.experiments.is_empty(),
        "title": words::title(result).plain(),
        "params": escape(&words::params(&result.params)),
        "figures": escape(&matrix::figures(result)),
        "message": log(&text(&result.message)),
        "buffers": Value::from_iter(buffers.map(|output| buffer(output, charted))),
        "experiments": Value::from_iter(experiments),
        "findings": Value::from_iter(findings.chain(proposals)),
        "facts": Value::from_iter(facts.map(|(name, value)| json!([name, log(value)]))),
    })
}

fn buffer(buffer: &BufferResult, charted: bool) -> Value {
    let found = &buffer.comparison;
    let differs = found.identical < found.elements;
    let notes = comparison::patterns(buffer).chain(comparison::specials(found));
    let notes = notes.chain(differs.then(|| comparison::identical(found)));
    let charts = (charted && differs).then(|| {
        let elements = comparison::worst_elements(found).iter();
        json!({
            "histogram": charts::histogram(&found.histogram),
            "heat_map": found.survey.as_ref().map(|survey| charts::heat_map(&survey.heat_map)),
            "elements": Value::from_iter(elements.map(|element| charts::element(buffer.dtype, element))),
        })
    });
    json!({
        "name": escape(&buffer.name),
        "verdict": escape(&comparison::verdict(buffer)),
        "notes": Value::from_iter(notes.chain(comparison::bias(found)).map(|note| escape(&note))),
        "sampled": buffer.sampled_from.is_some(),
        "charts": charts,
    })
}
