//! Comparing tensors that arrive a piece at a time.

use super::scale::{self, Keep};
use super::{Comparison, Incomparable, Progress, add_alike, add_unlike, in_effect};
use crate::{Dtype, Scale, TensorView, Tolerance};

/// Elements in a piece: enough to share among threads, and few enough to stay in a cache.
const PIECE: usize = 1 << 20;

/// The magnitude that a scale takes from these elements; 0 for integers.
pub(crate) fn magnitude_of(dtype: Dtype, bytes: &[u8]) -> f64 {
    scale::magnitude_under(dtype.max_value(), dtype, bytes)
}

/// A comparison of two tensors that are never whole in memory. It gives what [`compare`] would,
/// and a survey of any difference. It also takes floats of any two dtypes, and compares them by
/// value, in the steps of the coarser.
///
/// [`compare`]: super::compare
pub struct Piecewise {
    dtypes: [Dtype; 2],
    shape: Vec<usize>,
    tolerance: Tolerance,
    progress: Progress,
}

impl Piecewise {
    /// Starts a comparison of `want` and `got` tensors of these dtypes. A scale that spans the whole
    /// tensor calls `read_want` up to three times, which must hand over all of `want`'s bytes.
    pub fn new<E>(
        dtypes: [Dtype; 2],
        shape: &[usize],
        tolerance: &Tolerance,
        mut read_want: impl FnMut(&mut dyn FnMut(&[u8])) -> Result<(), E>,
    ) -> Result<Self, E> {
        let mut tolerance = in_effect(tolerance);
        let one_row = shape.iter().rev().skip(1).all(|&axis| axis == 1);
        let spans_all = tolerance.scale == Some(Scale::Buffer)
            || tolerance.scale == Some(Scale::Row) && one_row;
        if let Some(layout) = dtypes[0].layout().filter(|_| spans_all) {
            let magnitude = scale::magnitude(layout.max_value, |keep: Keep| {
                let mut largest = None;
                read_want(&mut |bytes| {
                    let found = scale::largest(dtypes[0], bytes, keep);
                    largest = if found > largest { found } else { largest };
                })?;
                Ok(largest)
            })?;
            tolerance.scale = Some(Scale::Value(magnitude));
        }
        Ok(Self { dtypes, shape: shape.to_vec(), tolerance, progress: Progress::new(shape, true) })
    }

    /// How many elements each piece but the last must have.
    pub fn piece_len(&self) -> usize {
        match self.row_len() {
            Some(row) => (PIECE / row).max(1) * row,
            None => PIECE,
        }
    }

    fn row_len(&self) -> Option<usize> {
        let by_row = self.tolerance.scale == Some(Scale::Row) && self.dtypes[0].is_float();
        self.shape.last().copied().filter(|&row| by_row && row > 0)
    }

    /// Makes this the scale of the pieces that follow.
    pub(crate) fn rescale(&mut self, magnitude: f64) {
        self.tolerance.scale = Some(Scale::Value(magnitude));
    }

    /// Compares the next piece.
    pub fn add(&mut self, want: &[u8], got: &[u8]) -> Result<(), Incomparable> {
        let elements = want.len() / self.dtypes[0].size();
        let row = self.row_len().unwrap_or(1);
        let shape = &[elements / row, row];
        let want = TensorView { dtype: self.dtypes[0], shape, bytes: want };
        let got = TensorView { dtype: self.dtypes[1], shape, bytes: got };
        let add = if self.widened().is_some() { add_unlike } else { add_alike };
        add(&mut self.progress, want, got, &self.tolerance)
    }

    /// The dtype that both sides are widened to, if they are.
    fn widened(&self) -> Option<Dtype> {
        let [want, got] = self.dtypes;
        Some(want.common(got)).filter(|common| want != got && !common.is_fp8())
    }

    /// The result.
    pub fn finish(self) -> Comparison {
        let [want, got] = self.widened().map_or(self.dtypes, |common| [common; 2]);
        self.progress.finish(&self.shape, [want, want, got], &self.tolerance)
    }
}
