//! A summary of many tensors: a map of series by steps, and a table of those that have no step.

use super::table::columns;
use crate::matrix::{self, Numbered};
use crate::page::{BAD, BOLD, DIM, Line, NOTICE, Page, widest};
use crate::tensors::{self, Grid};
use crate::words;
use warpdiff_results::{Report, Status};

const COLUMNS: usize = 50;
const ROWS: usize = 30;
/// The most rows of the table.
const LISTED: usize = 15;
/// Columns from one number on the axis to the next, at least.
const TICK: usize = 5;

pub(crate) fn summary(report: &Report) -> Page {
    let mut tensors = tensors::of(report);
    let mut page = Page::default();
    if let Some(grid) = Grid::new(report, &tensors, COLUMNS) {
        page.append(map(&grid));
        tensors.retain(|(_, result)| result.diff.step.is_none());
        if !tensors.is_empty() {
            page.blank();
        }
    }
    page.append(table(tensors));
    page
}

fn map(grid: &Grid) -> Page {
    // The rows that go wrong first are kept, in their own order.
    let mut rows = Vec::from_iter(grid.rows.iter().enumerate());
    rows.sort_by_key(|(_, (_, cells))| {
        let notable = cells.iter().flatten().filter(|(_, it)| it.is_red() || it.diff.jumps);
        let first = notable.map(|&(number, _)| (!grid.is_focus(number), number)).min();
        (first.is_none(), first)
    });
    rows.truncate(ROWS);
    rows.sort_by_key(|&(at, _)| at);

    let start = widest(rows.iter().map(|(_, (name, _))| name)).max(4) + 2;
    let cell_width = if 2 * grid.columns.len() <= COLUMNS { 2 } else { 1 };
    let end = start + cell_width * grid.columns.len() + 2;
    let mut axis = Line::default().styled(DIM, "step");
    for (at, steps) in grid.columns.iter().enumerate().step_by(TICK) {
        let (column, label) = (start + cell_width * at, steps.start().to_string());
        if axis.width() < column && column + label.len() < end {
            axis = axis.pad_to(column).styled(DIM, label);
        }
    }
    let mut page = Page::default();
    page.push(Line::default().styled(BOLD, grid.title()));
    page.push(axis.pad_to(end).styled(DIM, "last L2   first fails"));
    for (_, (name, cells)) in &rows {
        let mut line = Line::default().text(name);
        for (at, cell) in cells.iter().enumerate() {
            line = line
                .pad_to(start + cell_width * at)
                .then(cell.map(|it| mark(grid, it)).unwrap_or_default());
        }
        let mut results = cells.iter().flatten().map(|&(_, result)| result);
        let last = results.clone().next_back().and_then(|result| result.diff.relative_l2);
        let fails = results.find(|result| result.status == Status::Fail);
        let fails = fails.and_then(|result| result.diff.step).map(|step| {
            let steps = &grid.columns[grid.columns.partition_point(|steps| *steps.end() < step)];
            match steps.start() == steps.end() {
                true => step.to_string(),
                false => format!("{} to {}", steps.start(), steps.end()),
            }
        });
        let line = line.pad_to(end).text(last.map(tensors::share).unwrap_or_default());
        page.push(line.pad_to(end + 10).styled(BAD, fails.unwrap_or_default()));
    }
    if grid.rows.len() > rows.len() {
        let more = words::count((grid.rows.len() - rows.len()) as u64, "more row");
        page.push(Line::default().styled(DIM, format!("and {more}, which --html shows")));
    }
    let legend = match grid.has_noise {
        true => "= same bits   . within the noise   x beyond it   @ first suspect   ? not judged",
        false => "= same bits   3 relative L2 under 1e-3   ! it jumps   @ first jump   ? no figure",
    };
    page.push(Line::default().styled(DIM, legend));
    page
}

fn mark(grid: &Grid, (number, result): Numbered) -> Line {
    let style = if result.is_red() { BAD } else { DIM };
    let (style, mark) = match (result.status, result.diff.relative_l2) {
        _ if grid.is_focus(number) => (NOTICE, '@'),
        _ if result.diff.jumps => (NOTICE, '!'),
        (Status::Error | Status::Skip, _) => (style, '?'),
        (Status::Pass, _) if !tensors::differs(result) => (style, '='),
        (Status::Fail, _) if grid.has_noise => (style, 'x'),
        _ if grid.has_noise => (style, '.'),
        (_, Some(error)) if !tensors::has_strays(result) => (style, digits(error)),
        _ => (style, '?'),
    };
    Line::default().styled(style, mark.to_string())
}

/// How many digits agree, up to 9.
fn digits(error: f64) -> char {
    char::from(b'0' + (-error.log10()).clamp(0.0, 9.0) as u8)
}

/// The first tensors that are red; if none is, those that are furthest out.
fn table(mut tensors: Vec<Numbered>) -> Page {
    if tensors.is_empty() {
        return Page::default();
    }
    let all = tensors.len();
    let is_red = tensors.iter().any(|(_, result)| result.is_red());
    tensors.retain(|(_, it)| if is_red { it.is_red() } else { tensors::differs(it) });
    if !is_red {
        tensors.sort_by(|a, b| tensors::rank(b.1).1.total_cmp(&tensors::rank(a.1).1));
    }
    let rows = tensors.iter().take(LISTED).map(|(_, result)| {
        let figures = Line::default().text(matrix::figures(result));
        vec![words::status(result.status), words::title(result), figures]
    });
    let rows = Vec::from_iter(rows);
    let (shown, all) = (rows.len(), words::count(all as u64, "tensor"));
    let title = match shown {
        0 => format!("{all} with the same bits"),
        _ if is_red => format!("{all}; the first {shown} that did not pass"),
        _ => format!("{all}; the {shown} that are furthest out"),
    };
    let mut page = Page::default();
    page.push(Line::default().styled(BOLD, title));
    if shown > 0 {
        page.append(columns(rows));
    }
    page
}
