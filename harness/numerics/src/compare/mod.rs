//! Comparing two tensors.
//!
//! A `metric` judges one pair of elements, with no branches. `scan` runs it over blocks, in
//! vector registers and on several threads, unless a `shortcut` applies, and a `tally` sums
//! the judgements up. Blocks and their order of merging are fixed, so no figure depends on the
//! threads or the processor.

mod bounds;
mod metric;
mod outcome;
mod scale;
mod scan;
mod shortcut;
mod tally;

pub use outcome::{Comparison, Element, Histogram, Incomparable};

use crate::{Dtype, TensorView, Tolerance};
use bounds::Bounds;
use metric::{Flavours, Floats, Integers, Metric, Truth};
use scale::Units;
use shortcut::Shortcut;

/// Compares tensors of one shape and dtype. Two FP8 flavours are compared by value.
pub fn compare(
    want: TensorView,
    got: TensorView,
    tolerance: &Tolerance,
) -> Result<Comparison, Incomparable> {
    if want.dtype != got.dtype && !(want.dtype.is_fp8() && got.dtype.is_fp8()) {
        return Err(Incomparable::Dtype { want: want.dtype, got: got.dtype });
    }
    check_shapes(want, got)?;
    let tolerance = &in_effect(tolerance);
    let bounds = Bounds::new(tolerance, got.dtype);
    let mut pair = Pair { want, got, tolerance, units: Units::none(), shown: want.dtype };

    let (Some(&wanted), Some(&found)) = (want.dtype.layout(), got.dtype.layout()) else {
        return Ok(pair.of_one_size(Integers { sign: got.dtype.int_sign(), bounds }));
    };
    pair.units = Units::new(tolerance.scale, want, wanted.max_value, |magnitude| {
        wanted.ulp_at(magnitude).max(found.ulp_at(magnitude))
    });
    Ok(if want.dtype == got.dtype {
        pair.of_one_size(Floats { layout: found, bounds })
    } else {
        pair.run::<1, 1, _>(Flavours::new(wanted, found, bounds))
    })
}

/// Compares floats with an `f64` truth, in fractions of an ULP of the true value. Rounding
/// costs half an ULP, which is added to the bound. Integers are compared as [`compare`] does.
///
/// A truth of another floating-point type is widened first. An element's `want` is the truth,
/// and its `want_bits` are those of the nearest value in `got`'s dtype.
pub fn compare_to_truth(
    truth: TensorView,
    got: TensorView,
    tolerance: &Tolerance,
) -> Result<Comparison, Incomparable> {
    let Some(&layout) = got.dtype.layout().filter(|_| truth.dtype.is_float()) else {
        return compare(truth, got, tolerance);
    };
    check_shapes(truth, got)?;
    if tolerance.bitwise {
        return compare(truth.convert(got.dtype).view(), got, tolerance);
    }
    if truth.dtype != Dtype::F64 {
        return compare_to_truth(truth.convert(Dtype::F64).view(), got, tolerance);
    }
    let units = Units::new(tolerance.scale, truth, layout.max_value, |value| layout.ulp_at(value));
    let pair = Pair { want: truth, got, tolerance, units, shown: got.dtype };
    let metric = Truth { layout, bounds: Bounds::new(tolerance, got.dtype) };
    Ok(match got.dtype.size() {
        1 => pair.run::<8, 1, _>(metric),
        2 => pair.run::<8, 2, _>(metric),
        4 => pair.run::<8, 4, _>(metric),
        _ => pair.run::<8, 8, _>(metric),
    })
}

fn check_shapes(want: TensorView, got: TensorView) -> Result<(), Incomparable> {
    if want.shape != got.shape {
        return Err(Incomparable::Shape { want: want.shape.to_vec(), got: got.shape.to_vec() });
    }
    want.check()?;
    Ok(got.check()?)
}

/// The tolerance without what `bitwise` overrides.
fn in_effect(tolerance: &Tolerance) -> Tolerance {
    if tolerance.bitwise {
        Tolerance { ulp: Some(0.0), bitwise: true, ..Tolerance::default() }
    } else {
        tolerance.clone()
    }
}

/// Two tensors that are known to be comparable.
struct Pair<'a> {
    want: TensorView<'a>,
    got: TensorView<'a>,
    tolerance: &'a Tolerance,
    units: Units,
    /// The dtype in which expected bits are shown.
    shown: Dtype,
}

impl Pair<'_> {
    fn of_one_size(&self, metric: impl Metric) -> Comparison {
        match self.got.dtype.size() {
            1 => self.run::<1, 1, _>(metric),
            2 => self.run::<2, 2, _>(metric),
            4 => self.run::<4, 4, _>(metric),
            _ => self.run::<8, 8, _>(metric),
        }
    }

    /// Compares elements of `W` bytes with elements of `G` bytes.
    fn run<const W: usize, const G: usize, M: Metric>(&self, metric: M) -> Comparison {
        let (want, got) = (self.want.bytes.as_chunks::<W>().0, self.got.bytes.as_chunks::<G>().0);
        let share = self.tolerance.outliers.map_or(0.0, |outliers| outliers.fraction);
        let shortcut = (self.want.dtype == self.got.dtype)
            .then(|| Shortcut::new(self.got.dtype, self.tolerance));
        scan::scan(metric, shortcut, want, got, &self.units)
            .finish(share, |at| self.element(&metric, at))
    }

    fn element(&self, metric: &impl Metric, index: usize) -> Element {
        let (want, got) = (self.want.bits(index), self.got.bits(index));
        let shown = self.shown.encode(self.want.dtype.decode(want));
        Element {
            index: self.got.coordinates(index),
            want: self.want.dtype.format(want),
            want_bits: self.shown.format_bits(if self.shown.is_float() { shown } else { want }),
            got: self.got.dtype.format(got),
            got_bits: self.got.dtype.format_bits(got),
            ulp: metric.judge(want, got, self.units.at(index)).measured(),
        }
    }
}
