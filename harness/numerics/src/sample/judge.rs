//! Comparing two tensors of which only samples are left.

use super::{NonFinite, Sample};
use crate::tensor::coordinates;
use crate::{
    Comparison, Dtype, Histogram, Incomparable, Outliers, PatternKind, Piecewise, Scale,
    TensorView, Tolerance, compare_and_survey,
};
use std::convert::Infallible;

/// By how many standard deviations a sample's outliers may exceed their share, by chance.
const CHANCE: f64 = 3.0;

/// A sample with its elements.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct SampleView<'a> {
    pub sample: &'a Sample,
    pub kept: TensorView<'a>,
}

/// What comparing two samples found.
#[derive(Clone, Debug, PartialEq)]
pub struct SampleComparison {
    /// Of the sampled elements, with their coordinates in the whole; or of the whole, if it has the
    /// same bits.
    pub comparison: Comparison,
    /// What the digests show.
    pub rest: Rest,
    /// Whether the sample passed with more outliers than their share, as chance allows.
    pub has_many_outliers: bool,
}

/// What the digests of two samples show of the whole tensors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rest {
    /// Every element agrees.
    Agrees,
    /// Some element differs, perhaps within the tolerance.
    Unknown,
    /// Some element differs, and the tolerance allows no difference.
    Differs,
    /// The NaNs and infinities are not the same, which no tolerance allows.
    #[allow(missing_docs)]
    NonFinite { want: Option<NonFinite>, got: Option<NonFinite> },
}

impl SampleComparison {
    /// The result for a tensor that is known to have the dtype and the digest of the sample's.
    pub fn of_same_bits(sample: &Sample) -> Self {
        let elements = sample.whole_len() as u64;
        let finite = elements.saturating_sub(sample.non_finite.map_or(0, |found| found.count));
        let histogram = Histogram(Vec::from_iter((finite > 0).then_some(finite)));
        let comparison =
            Comparison { elements, identical: elements, histogram, ..Comparison::default() };
        Self { comparison, rest: Rest::Agrees, has_many_outliers: false }
    }

    /// Whether nothing was found to be over tolerance.
    pub fn passed(&self) -> bool {
        self.comparison.passed() && matches!(self.rest, Rest::Agrees | Rest::Unknown)
    }
}

/// Compares two samples that kept the same elements. Each of those is judged as [`compare`] would
/// judge it in the whole.
///
/// [`compare`]: crate::compare()
pub fn compare_samples(
    want: SampleView,
    got: SampleView,
    tolerance: &Tolerance,
) -> Result<SampleComparison, Incomparable> {
    let sample = want.sample;
    if sample.shape != got.sample.shape {
        return Err(Incomparable::Shape {
            want: sample.shape.clone(),
            got: got.sample.shape.clone(),
        });
    }
    for side in [want, got] {
        side.kept.check()?;
        if side.sample.check(side.kept.shape).is_err() || !side.sample.is_like(sample) {
            return Err(Incomparable::Samples);
        }
    }
    if sample.digest == got.sample.digest && want.kept == got.kept {
        return Ok(SampleComparison::of_same_bits(sample));
    }
    let strict = Tolerance { outliers: tolerance.outliers, ..sample.tolerance(tolerance) };
    let by_run = sample.is_scaled_by_run(tolerance.scale) && !tolerance.bitwise;
    let compare = |tolerance: &Tolerance| match by_run {
        true => compare_runs(want, got.kept, tolerance),
        false => compare_and_survey(want.kept, got.kept, tolerance),
    };
    let mut comparison = compare(&strict)?;
    let is_strict_pass = comparison.passed();
    if !is_strict_pass && tolerance.outliers.is_some() {
        comparison = compare(&sample.tolerance(tolerance))?;
    }
    sample.relocate(&mut comparison);
    Ok(SampleComparison {
        has_many_outliers: comparison.passed() && !is_strict_pass,
        comparison,
        rest: rest(want, got, tolerance),
    })
}

/// Compares parts of rows, each under the magnitude of its whole row.
fn compare_runs(
    SampleView { sample, kept: want }: SampleView,
    got: TensorView,
    tolerance: &Tolerance,
) -> Result<Comparison, Incomparable> {
    let dtypes = [want.dtype, got.dtype];
    if want.dtype != got.dtype && !(want.dtype.is_fp8() && got.dtype.is_fp8()) {
        return Err(Incomparable::Dtype { want: want.dtype, got: got.dtype });
    }
    let Ok(mut pieces) = Piecewise::new(dtypes, want.shape, tolerance, |_| Ok::<_, Infallible>(()));
    let mut start = 0;
    for (run, &magnitude) in sample.runs().zip(&sample.row_magnitudes) {
        let bytes = start..start + run.len() * want.dtype.size();
        start = bytes.end;
        pieces.rescale(magnitude);
        pieces.add(&want.bytes[bytes.clone()], &got.bytes[bytes])?;
    }
    Ok(pieces.finish())
}

fn rest(want: SampleView, got: SampleView, tolerance: &Tolerance) -> Rest {
    let (dtype, is_one_dtype) = (got.kept.dtype, want.kept.dtype == got.kept.dtype);
    let (want, got) = (want.sample, got.sample);
    if want.non_finite != got.non_finite {
        Rest::NonFinite { want: want.non_finite, got: got.non_finite }
    } else if tolerance.bitwise && is_one_dtype {
        if want.digest == got.digest { Rest::Agrees } else { Rest::Differs }
    } else if want.values == got.values {
        Rest::Agrees
    } else if tolerance.bitwise || is_one_dtype && is_exact(tolerance, dtype) {
        // Two flavours of FP8 may be half a step apart under any other tolerance.
        Rest::Differs
    } else {
        Rest::Unknown
    }
}

/// Whether any two unequal values of this dtype are over the tolerance.
fn is_exact(tolerance: &Tolerance, dtype: Dtype) -> bool {
    let is_float = dtype.is_float();
    // With a scale, an error can be any fraction of an ULP.
    let least = if is_float && tolerance.scale.is_some() { f64::MIN_POSITIVE } else { 1.0 };
    let outliers = tolerance.outliers.filter(|outliers| outliers.fraction > 0.0);
    let mut bounds = tolerance.ulp_bound(dtype).into_iter().chain(outliers.map(|found| found.ulp));
    bounds.all(|ulp| ulp < least)
        && tolerance.atol.is_none_or(|atol| atol <= 0.0 || !is_float && atol < 1.0)
        && tolerance.rtol.is_none_or(|rtol| rtol <= 0.0)
        && !(is_float && tolerance.may_flush)
}

impl Sample {
    /// A tolerance for the kept elements on their own, which passes all that `whole` lets them be.
    pub fn tolerance(&self, whole: &Tolerance) -> Tolerance {
        let scale = match whole.scale {
            Some(Scale::Buffer) => Some(Scale::Value(self.magnitude)),
            by_run if self.is_scaled_by_run(by_run) => {
                Some(Scale::Value(self.row_magnitudes.iter().copied().fold(0.0, f64::max)))
            }
            other => other,
        };
        let kept = self.runs().map(|run| run.len() as f64).sum::<f64>();
        let outliers = whole.outliers.map(|Outliers { fraction, ulp }| {
            let by_chance = (fraction * kept + CHANCE * (fraction * kept).sqrt()).ceil();
            let in_whole = fraction * self.whole_len() as f64;
            Outliers { fraction: (by_chance.min(in_whole) / kept).max(fraction), ulp }
        });
        Tolerance { scale, outliers, ..whole.clone() }
    }

    /// The coordinates in the whole of a flat index in the whole.
    pub fn coordinates(&self, index: usize) -> Vec<usize> {
        coordinates(&self.shape, index)
    }

    /// Gives each element its coordinates in the whole, and drops the patterns that hold only of
    /// the kept elements laid side by side.
    fn relocate(&self, comparison: &mut Comparison) {
        let (columns, has_whole_rows) = (self.columns(), self.has_whole_rows());
        let starts_in_first_row =
            comparison.first.as_ref().is_some_and(|first| first.index[0] == 0);
        let mut elements = Vec::from_iter(comparison.worst.iter_mut().chain(&mut comparison.first));
        if let Some(survey) = &mut comparison.survey {
            survey.patterns.retain(|pattern| match pattern.kind {
                PatternKind::Lanes => has_whole_rows && columns.is_multiple_of(64),
                PatternKind::Columns => has_whole_rows,
                // Then it is the tail of each row, and not that of the tensor.
                PatternKind::Tail => has_whole_rows && starts_in_first_row,
                _ => false,
            });
            elements.extend(&mut survey.worst);
        }
        for element in elements {
            let kept = element.index.iter().fold(0, |flat, &at| flat * columns + at);
            let index = self.runs().flatten().nth(kept).unwrap_or_default();
            element.index = self.coordinates(index);
        }
    }
}
