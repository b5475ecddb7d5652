//! The positions of the marked elements: those over the bound, or all that differ while none is.

use super::{LANES, OVER, by_row};

/// The most rows that are told apart.
pub(super) const FEW_ROWS: usize = 4;

/// The least and the greatest of some indices.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Span {
    pub first: usize,
    pub last: usize,
}

impl Span {
    const EMPTY: Self = Self { first: usize::MAX, last: 0 };

    pub fn len(self) -> usize {
        self.last - self.first + 1
    }

    #[inline(always)]
    fn cover(&mut self, first: usize, last: usize) {
        *self = Self { first: self.first.min(first), last: self.last.max(last) };
    }
}

/// What is kept of the positions.
#[derive(Clone)]
pub(super) struct Spread {
    /// With one axis at least.
    pub shape: Vec<usize>,
    over: bool,
    pub count: u64,
    pub flat: Span,
    /// For each axis.
    pub spans: Vec<Span>,
    /// The first rows with a mark, up to one more than [`FEW_ROWS`].
    pub rows: Vec<usize>,
    /// Not 0 where the column of some mark has this remainder.
    pub column_lanes: [u8; LANES],
    /// The same for flat indices.
    pub flat_lanes: [u8; LANES],
}

impl Spread {
    pub fn new(shape: &[usize]) -> Self {
        let shape = if shape.is_empty() { vec![1] } else { shape.to_vec() };
        Self {
            spans: vec![Span::EMPTY; shape.len()],
            shape,
            over: false,
            count: 0,
            flat: Span::EMPTY,
            rows: Vec::new(),
            column_lanes: [0; LANES],
            flat_lanes: [0; LANES],
        }
    }

    pub fn columns(&self) -> usize {
        self.shape[self.shape.len() - 1]
    }

    /// Adds a block, which has an element over the bound if `over` says so.
    #[inline(always)]
    pub fn add(&mut self, start: usize, levels: &[u8], over: bool) {
        if over && !self.over {
            *self = Self { over, ..Self::new(&self.shape) };
        } else if over != self.over {
            return;
        }
        let mask = if over { OVER } else { u8::MAX };
        let marked = |level: &u8| level & mask != 0;
        self.count += u64::from(levels.iter().fold(0u16, |n, level| n + u16::from(marked(level))));
        mark_lanes(&mut self.flat_lanes, start, levels, mask);

        let columns = self.columns();
        for (row, column, levels) in by_row(start, levels, columns) {
            let Some(first) = levels.iter().position(marked) else { continue };
            let last = levels.iter().rposition(marked).unwrap_or(first);
            let (first, last) = (column + first, column + last);
            self.flat.cover(row * columns + first, row * columns + last);
            if columns >= LANES {
                mark_lanes(&mut self.column_lanes, column, levels, mask);
            }
            self.add_row(row);
            let (across, down) = self.spans.split_last_mut().expect("there is an axis");
            across.cover(first, last);
            let mut rest = row;
            for (span, &axis) in down.iter_mut().zip(&self.shape).rev() {
                span.cover(rest % axis, rest % axis);
                rest /= axis;
            }
        }
    }

    #[inline(always)]
    fn add_row(&mut self, row: usize) {
        if self.rows.len() <= FEW_ROWS && self.rows.last() != Some(&row) {
            self.rows.push(row);
        }
    }

    pub fn append(&mut self, later: Self) {
        if later.over != self.over {
            if later.over {
                *self = later;
            }
            return;
        }
        self.count += later.count;
        self.flat.cover(later.flat.first, later.flat.last);
        for (span, later) in self.spans.iter_mut().zip(&later.spans) {
            span.cover(later.first, later.last);
        }
        later.rows.iter().for_each(|&row| self.add_row(row));
        mark_lanes(&mut self.column_lanes, 0, &later.column_lanes, u8::MAX);
        mark_lanes(&mut self.flat_lanes, 0, &later.flat_lanes, u8::MAX);
    }
}

#[inline(always)]
fn mark_lanes(lanes: &mut [u8; LANES], start: usize, levels: &[u8], mask: u8) {
    for (_, lane, levels) in by_row(start, levels, LANES) {
        lanes[lane..].iter_mut().zip(levels).for_each(|(lane, level)| *lane |= level & mask);
    }
}
