//! Comparing two tensors.
//!
//! A `metric` judges one pair of elements, with no branches, and defines every figure. `scan` takes
//! the tensors in blocks, on several threads. Most blocks go through a `shortcut`, which gives the
//! same figures more quickly; the metric judges the rest, in vector registers. A `tally` sums both
//! up. Blocks and their order of merging are fixed, so no figure depends on the threads or the
//! processor. A `survey` of where the errors lie can ride along.

mod bounds;
mod figures;
mod lane;
mod largest;
mod measured;
mod metric;
mod outcome;
mod pieces;
mod scale;
mod scan;
mod shortcut;
mod survey;
mod tally;

pub use figures::ToleranceFigures;
pub use outcome::{Comparison, Element, Histogram, Incomparable};
pub use pieces::Piecewise;
pub(crate) use pieces::magnitude_of;
pub use survey::{HeatMap, Pattern, PatternKind, Survey};

use crate::tensor::coordinates;
use crate::{Dtype, TensorView, Tolerance};
use bounds::Bounds;
use metric::{Flavours, Floats, Integers, Metric, Truth};
use scale::Units;
use scan::Scan;
use shortcut::Shortcut;
use std::collections::BTreeMap;
use survey::Tiny;
use tally::Tally;

/// Compares tensors of one shape and dtype. Two FP8 flavours are compared by value.
pub fn compare(
    want: TensorView,
    got: TensorView,
    tolerance: &Tolerance,
) -> Result<Comparison, Incomparable> {
    compare_alike(want, got, tolerance, false)
}

/// As [`compare`], but surveys differences that are within tolerance too.
pub fn compare_and_survey(
    want: TensorView,
    got: TensorView,
    tolerance: &Tolerance,
) -> Result<Comparison, Incomparable> {
    compare_alike(want, got, tolerance, true)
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
    let units = Units::new(tolerance.scale, truth, [layout; 2]);
    let pair = Pair { want: truth, got, tolerance, units, shortcut: None };
    let metric = Truth { layout, bounds: Bounds::new(tolerance, got.dtype) };
    let mut progress = Progress::new(got.shape, false);
    match got.dtype.size() {
        1 => pair.run::<8, 1, _>(metric, &mut progress),
        2 => pair.run::<8, 2, _>(metric, &mut progress),
        4 => pair.run::<8, 4, _>(metric, &mut progress),
        _ => pair.run::<8, 8, _>(metric, &mut progress),
    }
    Ok(progress.finish(got.shape, [truth.dtype, got.dtype, got.dtype], tolerance))
}

fn compare_alike(
    want: TensorView,
    got: TensorView,
    tolerance: &Tolerance,
    survey: bool,
) -> Result<Comparison, Incomparable> {
    let tolerance = &in_effect(tolerance);
    got.check()?;
    let mut progress = Progress::new(got.shape, survey);
    add_alike(&mut progress, want, got, tolerance)?;
    Ok(progress.finish(got.shape, [want.dtype, want.dtype, got.dtype], tolerance))
}

/// Compares the next elements, under a tolerance that is [`in_effect`].
fn add_alike(
    progress: &mut Progress,
    want: TensorView,
    got: TensorView,
    tolerance: &Tolerance,
) -> Result<(), Incomparable> {
    if want.dtype != got.dtype && !(want.dtype.is_fp8() && got.dtype.is_fp8()) {
        return Err(Incomparable::Dtype { want: want.dtype, got: got.dtype });
    }
    check_shapes(want, got)?;
    let bounds = Bounds::new(tolerance, got.dtype);
    let shortcut = (want.dtype == got.dtype).then(|| Shortcut::new(got.dtype, tolerance));
    let mut pair = Pair { want, got, tolerance, units: Units::none(), shortcut };

    let (Some(&wanted), Some(&found)) = (want.dtype.layout(), got.dtype.layout()) else {
        pair.of_one_size(Integers { sign: got.dtype.int_sign(), bounds }, progress);
        return Ok(());
    };
    // An output that is known by its digest is compared with itself, and has no error to scale.
    if !std::ptr::eq(want.bytes, got.bytes) || want.dtype != got.dtype {
        pair.units = Units::new(tolerance.scale, want, [wanted, found]);
    }
    if want.dtype == got.dtype {
        pair.of_one_size(Floats { layout: found, bounds }, progress);
    } else {
        pair.run::<1, 1, _>(Flavours::new(wanted, found, bounds), progress);
    }
    Ok(())
}

/// The same for floats of two dtypes, by value. Their bits are kept in the common dtype.
fn add_unlike(
    progress: &mut Progress,
    want: TensorView,
    got: TensorView,
    tolerance: &Tolerance,
) -> Result<(), Incomparable> {
    let common = want.dtype.common(got.dtype);
    let [Some(&wanted), Some(&found), Some(&wide)] =
        [want.dtype, got.dtype, common].map(Dtype::layout)
    else {
        return Err(Incomparable::Dtype { want: want.dtype, got: got.dtype });
    };
    check_shapes(want, got)?;
    let bounds = Bounds::new(tolerance, want.dtype.coarser(got.dtype));
    let metric = Flavours::new(wanted, found, bounds).widened(wide);
    // `atol` and `rtol` alone are NumPy's test, which allows nothing for rounding.
    let metric = if tolerance.ulp_bound(common).is_none() { metric.strict() } else { metric };
    let (want, got) = (want.convert(common), got.convert(common));
    let units = Units::new(tolerance.scale, want.view(), [wanted, found]);
    let pair = Pair { want: want.view(), got: got.view(), tolerance, units, shortcut: None };
    match common.size() {
        4 => pair.run::<4, 4, _>(metric, progress),
        _ => pair.run::<8, 8, _>(metric, progress),
    }
    Ok(())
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

fn share_of_outliers(tolerance: &Tolerance) -> f64 {
    tolerance.outliers.map_or(0.0, |outliers| outliers.fraction)
}

/// What has been found in the elements so far.
struct Progress {
    /// The shape of the whole tensors, if they are surveyed even when they pass.
    survey: Option<Vec<usize>>,
    elements: usize,
    tally: Tally,
    /// The bits and the error of each element that the result may show, by its flat index.
    suspects: BTreeMap<usize, (u64, u64, Option<f64>)>,
}

impl Progress {
    fn new(shape: &[usize], survey: bool) -> Self {
        let survey = (survey && !shape.contains(&0)).then(|| shape.to_vec());
        Self {
            tally: Tally::new(survey.as_deref()),
            survey,
            elements: 0,
            suspects: BTreeMap::new(),
        }
    }

    /// The dtypes are `want`'s, the one in which its bits are shown, and `got`'s.
    fn finish(mut self, shape: &[usize], dtypes: [Dtype; 3], tolerance: &Tolerance) -> Comparison {
        let [wanted, shown, found] = dtypes;
        let share = share_of_outliers(tolerance);
        if self.survey.is_none() && self.tally.passes(share) {
            // A part may have had more than its share of outliers, and started a survey.
            self.tally.surveyor = None;
        }
        self.tally.finish(shape, share, |index| {
            let (want, got, ulp) = self.suspects[&index];
            let shown_bits = if shown == wanted { want } else { shown.encode(wanted.decode(want)) };
            Element {
                index: coordinates(shape, index),
                want: wanted.format(want),
                want_bits: shown.format_bits(shown_bits),
                got: found.format(got),
                got_bits: found.format_bits(got),
                ulp,
            }
        })
    }
}

/// Two tensors, or pieces of them, that are known to be comparable.
struct Pair<'a> {
    want: TensorView<'a>,
    got: TensorView<'a>,
    tolerance: &'a Tolerance,
    units: Units<'a>,
    shortcut: Option<Shortcut>,
}

impl Pair<'_> {
    fn of_one_size(&self, metric: impl Metric, progress: &mut Progress) {
        match self.got.dtype.size() {
            1 => self.run::<1, 1, _>(metric, progress),
            2 => self.run::<2, 2, _>(metric, progress),
            4 => self.run::<4, 4, _>(metric, progress),
            _ => self.run::<8, 8, _>(metric, progress),
        }
    }

    /// Compares elements of `W` bytes with elements of `G` bytes.
    fn run<const W: usize, const G: usize, M: Metric>(&self, metric: M, progress: &mut Progress) {
        let (want, got) = (self.want.bytes.as_chunks::<W>().0, self.got.bytes.as_chunks::<G>().0);
        let scan = Scan {
            shortcut: self.shortcut,
            units: &self.units,
            first: progress.elements,
            shape: progress.survey.as_deref().unwrap_or(self.got.shape),
            always_surveys: progress.survey.is_some(),
            share: share_of_outliers(self.tolerance),
            tiny: Tiny::of(self.want.dtype, self.got.dtype),
        };
        scan.run(metric, want, got, &mut progress.tally);
        let suspects = progress.tally.suspects().map(|index| {
            let Some(at) = index.checked_sub(scan.first) else {
                return (index, progress.suspects[&index]);
            };
            let (want, got) = (self.want.bits(at), self.got.bits(at));
            (index, (want, got, metric.judge(want, got, self.units.at(at)).measured()))
        });
        progress.suspects = suspects.collect();
        progress.elements += want.len();
    }
}
