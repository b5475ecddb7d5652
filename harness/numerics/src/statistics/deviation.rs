//! The size and the shape of a tensor's error.
//!
//! An element's error is `(got − want) / hypot(want, unit)`: relative for large values and absolute
//! for small ones, as rounding errors are. So neither a few huge values nor a mask hides the rest.

use super::{BLOCK, widen};
use crate::Dtype;

/// A last axis that is longer than this gets no figures for its columns, which would take memory.
const MOST_COLUMNS: usize = 1 << 18;

/// The greatest of some scores, and which row, column or element has it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Extreme {
    /// Never negative. For errors that are independent, it is about their size.
    pub score: f64,
    /// The figure behind the score, with its sign.
    pub value: f64,
    /// The index. That of a row or an element is flat.
    pub at: usize,
}

impl Extreme {
    fn consider(&mut self, score: f64, value: f64, at: usize) {
        // Only an overflow gives NaN, and that must not pass for a small error.
        let score = if score.is_nan() { f64::INFINITY } else { score.abs() };
        if score > self.score {
            *self = Self { score, value, at };
        }
    }
}

/// The worst of a tensor's rows or of its columns; or the whole tensor, as one line.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Lines {
    /// The root mean square of the errors.
    pub spread: Extreme,
    /// The share by which the line is too large.
    pub gain: Extreme,
    /// The mean error.
    pub shift: Extreme,
    lines: f64,
    elements: f64,
    size_squared: f64,
}

impl Lines {
    /// The score of a gain of 1 in an average line.
    pub fn gain_weight(&self) -> f64 {
        (self.size_squared / self.lines.max(1.0)).sqrt()
    }

    /// The score of a shift of 1 in an average line.
    pub fn shift_weight(&self) -> f64 {
        (self.elements / self.lines.max(1.0)).sqrt()
    }

    fn consider(&mut self, line: Sums, at: usize) {
        if line.elements == 0.0 {
            return;
        }
        let spread = (line.error_squared / line.elements).sqrt();
        self.spread.consider(spread, spread, at);
        let size_squared = line.size_squared.max(f64::MIN_POSITIVE);
        self.gain.consider(line.product / size_squared.sqrt(), line.product / size_squared, at);
        self.shift.consider(line.error / line.elements.sqrt(), line.error / line.elements, at);
        self.lines += 1.0;
        self.elements += line.elements;
        self.size_squared += line.size_squared;
    }
}

/// How one tensor differs from the expected one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Deviation {
    /// Of all the elements.
    pub whole: Lines,
    /// Along the last axis. Empty for a vector.
    pub rows: Lines,
    /// Across it. Empty for a vector.
    pub columns: Lines,
    /// The worst element.
    pub peak: Extreme,
    /// The elements that are finite on both sides, and not zero on both.
    pub counted: u64,
    /// The elements with other values.
    pub differing: u64,
    /// Those of them that are NaN or infinite on a side.
    pub stray: u64,
}

#[derive(Clone, Copy, Debug, Default)]
struct Sums {
    elements: f64,
    error: f64,
    error_squared: f64,
    size_squared: f64,
    product: f64,
}

impl Sums {
    #[inline(always)]
    fn add(&mut self, other: Self) {
        self.elements += other.elements;
        self.error += other.error;
        self.error_squared += other.error_squared;
        self.size_squared += other.size_squared;
        self.product += other.product;
    }
}

/// A [`Deviation`] in the making.
#[derive(Debug)]
pub struct DeviationSums {
    dtypes: [Dtype; 2],
    unit: f64,
    /// Endless for a vector.
    row_length: usize,
    /// The flat index of the next element, and its column.
    next: (usize, usize),
    row: Sums,
    whole: Sums,
    columns: Vec<Sums>,
    found: Deviation,
}

impl DeviationSums {
    /// For `want` and `got` of these dtypes. Errors are relative above the positive `unit`.
    pub fn new(dtypes: [Dtype; 2], shape: &[usize], unit: f64) -> Self {
        let mut axes = shape.iter().copied().filter(|&axis| axis > 1);
        let row_length = axes.next_back().filter(|_| axes.next().is_some()).unwrap_or(usize::MAX);
        let columns = if row_length <= MOST_COLUMNS { row_length } else { 0 };
        Self {
            dtypes,
            unit,
            row_length,
            next: (0, 0),
            row: Sums::default(),
            whole: Sums::default(),
            columns: vec![Sums::default(); columns],
            found: Deviation::default(),
        }
    }

    /// Adds the next piece of each side.
    pub fn add(&mut self, want: &[u8], got: &[u8]) {
        let [wanted, found] = self.dtypes;
        if !wanted.is_float() {
            // An f64 can't tell all 64-bit integers apart.
            let pairs = want.chunks(wanted.size()).zip(got.chunks(found.size()));
            self.found.differing += pairs.filter(|(want, got)| want != got).count() as u64;
        }
        for (want, got) in want.chunks(BLOCK * wanted.size()).zip(got.chunks(BLOCK * found.size()))
        {
            for (want, got) in widen(wanted, want).into_iter().zip(widen(found, got)) {
                self.add_element(want, got);
            }
        }
    }

    #[inline(always)]
    fn add_element(&mut self, want: f64, got: f64) {
        let (index, column) = self.next;
        let differs = want != got && !(want.is_nan() && got.is_nan());
        self.found.differing += u64::from(differs && self.dtypes[0].is_float());
        if !want.is_finite() || !got.is_finite() {
            self.found.stray += u64::from(differs);
        } else if want != 0.0 || got != 0.0 {
            // Dividing first keeps the squares in range.
            let larger = want.abs().max(self.unit);
            let (want, got, unit) = (want / larger, got / larger, self.unit / larger);
            let weight = (want * want + unit * unit).sqrt().recip();
            let error = (got - want) * weight;
            // Against `want` alone, two runs that drift apart would each seem smaller than the other.
            let size = want * weight + error / 2.0;
            let sums = Sums {
                elements: 1.0,
                error,
                error_squared: error * error,
                size_squared: size * size,
                product: error * size,
            };
            self.row.add(sums);
            if let Some(column) = self.columns.get_mut(column) {
                column.add(sums);
            }
            self.found.peak.consider(error, error, index);
        }
        self.next = (index + 1, column + 1);
        if column + 1 == self.row_length {
            self.found.rows.consider(self.row, index / self.row_length);
            self.whole.add(std::mem::take(&mut self.row));
            self.next.1 = 0;
        }
    }

    /// The result.
    pub fn finish(mut self) -> Deviation {
        self.whole.add(self.row);
        self.found.whole.consider(self.whole, 0);
        for (at, &column) in self.columns.iter().enumerate() {
            self.found.columns.consider(column, at);
        }
        Deviation { counted: self.whole.elements as u64, ..self.found }
    }
}
