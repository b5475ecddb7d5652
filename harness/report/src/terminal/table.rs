//! The matrix of a merged report, in columns of text.

use crate::matrix::{self, Matrix};
use crate::page::{BOLD, DIM, Line, Page};
use crate::words;
use warpdiff_results::Report;

const GAP: usize = 3;

pub(crate) fn page(report: &Report) -> Page {
    let matrix = Matrix::new(report);
    let titles = matrix.titles().into_iter().map(|title| Line::default().styled(BOLD, title));
    let mut rows = vec![Vec::from_iter([Line::default()].into_iter().chain(titles))];
    for (test, cells) in &matrix.rows {
        let cells = cells.iter().map(|cell| match cell {
            Some((_, result)) => {
                words::status(result.status).text(" ").text(matrix::figures(result))
            }
            None => Line::default().styled(DIM, "not run"),
        });
        rows.push([Line::default().text(test)].into_iter().chain(cells).collect());
    }
    if matrix.rows.is_empty() { Page::default() } else { columns(rows) }
}

/// Rows of one length, with their cells lined up.
pub(crate) fn columns(rows: Vec<Vec<Line>>) -> Page {
    let width = |column: usize| rows.iter().map(|row| row[column].width()).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows[0].len()).map(width).collect();
    let mut page = Page::default();
    for row in rows {
        let cells = row.into_iter().zip(&widths).map(|(cell, width)| cell.pad_to(width + GAP));
        page.push(cells.fold(Line::default(), Line::then));
    }
    page
}
