//! GitHub's Markdown, for a job summary or a comment.
//!
//! Foreign text appears only as code: in a span, or in a fence that it can't close.

use crate::failure::{self, Detail};
use crate::limit::Limit;
use crate::matrix::{self, Matrix, Numbered};
use crate::page::Page;
use crate::terminal::render::{self, View};
use crate::text::{Folder, escape};
use crate::{check, investigation, words};
use warpdiff_results::{Exit, Report, Status, TestResult};

/// GitHub drops a step's whole summary if it is over 1 MiB. Each of the three parts has this much.
const PART_BYTES: usize = 300 << 10;
/// A matrix with more rows than this shows only those that did not simply pass.
const ALL_ROWS: usize = 200;

pub(crate) fn render(report: &Report, folder: &Folder) -> String {
    let report = report.checked();
    let matrix = Matrix::new(&report);
    let sign = if report.exit() == Exit::Passed { "✅" } else { "❌" };
    let title = plain(&format!("warpdiff {} {}", report.command, render::outcome(&report)));
    let mut text = format!("### {sign} {title}\n\n{}\n\n", render::tally(&report));
    if let Some(commit) = &report.commit {
        text += &format!("Commit {}\n\n", code(commit));
    }
    for (what, name) in matrix::divergence(&report) {
        text += &format!("The {what}: {}\n\n", code(name));
    }
    if let Some(coverage) = &report.coverage {
        text += &format!("Coverage: {}\n\n", code(&crate::coverage::summary(coverage)));
    }
    let view = View { verbose: false, folder: folder.clone() };
    let notices = [view.problems(&report), view.warnings(&report), check::port(&report, folder)];
    text += &within_budget(notices.iter().map(fenced), "notice");
    text += &table(&matrix);

    let detail = Detail { folder, message: Limit::SHORT, output: Limit::SHORT };
    let told = report.results.iter().filter(|result| {
        result.is_red()
            || result.bench.timing.is_none() && !investigation::page(result, folder, 0).is_empty()
    });
    text + &within_budget(told.map(|result| details(result, detail)), "result")
}

fn table(matrix: &Matrix) -> String {
    if matrix.rows.is_empty() {
        return String::new();
    }
    let titles: Vec<_> = matrix.titles().iter().map(|title| code(title)).collect();
    let mut text =
        format!("| Test | {} |\n|---|{}\n", titles.join(" | "), "---|".repeat(titles.len()));
    let is_plain = |cell: &Option<Numbered>| {
        cell.is_some_and(|(_, result)| {
            result.status == Status::Pass && result.bench.timing.is_none()
        })
    };
    let rows = matrix.rows.iter();
    let rows =
        rows.filter(|(_, cells)| matrix.rows.len() <= ALL_ROWS || !cells.iter().all(is_plain));
    let left_out = matrix.rows.len() - rows.clone().count();
    let rows = rows.map(|(test, cells)| {
        let cells = cells.iter().map(|entry| entry.map_or("".into(), |(_, result)| cell(result)));
        format!("| {} | {} |\n", code(test), cells.collect::<Vec<_>>().join(" | "))
    });
    text += &within_budget(rows, "row");
    text += "\n";
    if left_out > 0 {
        text += &format!("Not shown: {} that passed.\n\n", words::count(left_out as u64, "test"));
    }
    for (title, results) in titles.iter().zip(matrix.columns.values()) {
        let machines = matrix::machines(results);
        if !machines.is_empty() {
            let counts = render::counts(results.iter().copied());
            text += &format!("- {title}: {counts}, on {}\n", code(&machines));
        }
    }
    text + "\n"
}

fn cell(result: &TestResult) -> String {
    let status = match result.status {
        Status::Pass => "✅",
        Status::Fail => "❌ **fail**",
        Status::Error => "⚠️ **error**",
        Status::Skip => "skip",
        Status::ExpectedFailure => "expected failure",
    };
    format!("{status} {}", plain(&matrix::figures(result)))
}

fn details(result: &TestResult, detail: Detail) -> String {
    let title = words::status(result.status).text(" ").then(words::title(result));
    let (title, body) = (entities(&title.plain()), fenced(&failure::full(result, detail)));
    format!("<details><summary><code>{title}</code></summary>\n\n{body}</details>\n\n")
}

/// As many of the parts as fit, and then how many did not.
fn within_budget(parts: impl Iterator<Item = String>, noun: &str) -> String {
    let (mut text, mut left_out) = (String::new(), 0);
    for part in parts {
        if text.len() + part.len() <= PART_BYTES {
            text += &part;
        } else {
            left_out += 1;
        }
    }
    if left_out > 0 {
        text += &format!("\nLeft out for want of room: {}.\n\n", words::count(left_out, noun));
    }
    text
}

fn fenced(page: &Page) -> String {
    let text = page.logged();
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    match text.trim_matches('\n') {
        "" => String::new(),
        text => format!("{fence}text\n{text}\n{fence}\n\n"),
    }
}

fn code(text: &str) -> String {
    let harmless = |c: char| c.is_alphanumeric() || " _-+./:@=,()[]".contains(c);
    if text.chars().all(harmless) && !text.trim().is_empty() {
        format!("`{text}`")
    } else {
        format!("<code>{}</code>", entities(text))
    }
}

/// Our own words as they are. With anything that could be markup, a link or a mention, as code.
fn plain(text: &str) -> String {
    let harmless = |c: char| c.is_alphanumeric() || " ,.-+()×".contains(c);
    if text.chars().all(harmless) && !text.contains("www.") { text.to_owned() } else { code(text) }
}

/// A numeric reference is text in Markdown and in HTML alike.
fn entities(text: &str) -> String {
    let reference = |c: char| match c.is_ascii_punctuation() && !"-,/()".contains(c) {
        true => format!("&#{};", u32::from(c)),
        false => c.to_string(),
    };
    escape(text).chars().map(reference).collect()
}
