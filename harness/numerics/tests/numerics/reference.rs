//! The vectorised, parallel comparison, held against one that takes an element at a time.

use crate::support::*;
use proptest::prelude::*;
use proptest::{option, sample::select};
use warpdiff_numerics::{Comparison, Dtype, Outliers, Scale, Tensor, Tolerance, compare};

/// An element's value, and its place in the order of its dtype's values.
fn read(dtype: Dtype, bits: u64) -> (f64, i128) {
    let (bits_wide, half) = (i128::from(bits), 1i128 << (8 * dtype.size() - 1));
    let negative = bits_wide >= half;
    if dtype.is_float() {
        return (value_of(dtype, bits), if negative { half - bits_wide } else { bits_wide });
    }
    let signed = dtype.name().starts_with('i');
    let value = if signed && negative { bits_wide - 2 * half } else { bits_wide };
    (value as f64, value)
}

/// The gap above a magnitude.
fn gap_at(dtype: Dtype, magnitude: f64) -> f64 {
    let nearest = dtype.encode(magnitude);
    let below = nearest - u64::from(value_of(dtype, nearest) > magnitude);
    value_of(dtype, below + 1) - value_of(dtype, below)
}

struct Verdict {
    /// `None` with a NaN or an infinity.
    error: Option<f64>,
    nan: bool,
    infinity: bool,
    over: bool,
    outlier: bool,
}

fn judge(dtype: Dtype, want: u64, got: u64, tolerance: &Tolerance, unit: Option<f64>) -> Verdict {
    let ((a, from), (b, to)) = (read(dtype, want), read(dtype, got));
    let bits_differ = tolerance.bitwise && want != got;
    if !a.is_finite() || !b.is_finite() {
        let nan = a.is_nan() != b.is_nan();
        let infinity = !a.is_nan() && !b.is_nan() && a != b;
        let over = nan || infinity || bits_differ;
        return Verdict { error: None, nan, infinity, over, outlier: false };
    }
    let mut error = (to - from).abs() as f64;
    if let Some(unit) = unit.filter(|_| a != b) {
        error = error.min(((b - a).abs() / unit).max(f64::MIN_POSITIVE));
    }
    if tolerance.may_flush && dtype.is_float() && (a == 0.0 || b == 0.0) {
        // Subnormals, and the first normal binade, have the least gap.
        let magnitude = (a + b).abs();
        if magnitude < 1.0 && gap_at(dtype, 2.0 * magnitude) == value_of(dtype, 1) {
            error = 0.0;
        }
    }
    let difference = if dtype.is_float() { (b - a).abs() } else { error };
    let close =
        difference <= tolerance.atol.unwrap_or(0.0) + tolerance.rtol.unwrap_or(0.0) * a.abs();
    let over = bits_differ || !(close || error <= tolerance.ulp.unwrap_or(0.0));
    let outlier = over && tolerance.outliers.is_some_and(|outliers| error <= outliers.ulp);
    let error = Some(if to < from { -error } else { error });
    Verdict { error, nan: false, infinity: false, over, outlier }
}

/// Two tensors as bits, in rows. No expected value is large enough to be a mask.
#[derive(Debug)]
struct Case {
    dtype: Dtype,
    columns: usize,
    want: Vec<u64>,
    got: Vec<u64>,
    tolerance: Tolerance,
}

impl Case {
    fn compare(&self) -> Comparison {
        let shape = vec![self.want.len() / self.columns, self.columns];
        let [want, got] = [&self.want, &self.got]
            .map(|bits| Tensor { shape: shape.clone(), ..of_bits(self.dtype, bits) });
        compare(want.view(), got.view(), &self.tolerance).unwrap()
    }

    fn verdicts(&self) -> Vec<Verdict> {
        let Self { dtype, tolerance, .. } = self;
        let run = if tolerance.scale == Some(Scale::Row) { self.columns } else { self.want.len() };
        let runs = self.want.chunks(run).zip(self.got.chunks(run));
        runs.flat_map(|(want, got)| {
            let unit = tolerance.scale.filter(|_| dtype.is_float()).map(|scale| {
                let magnitudes = want.iter().map(|&bits| value_of(*dtype, bits).abs());
                let largest = magnitudes.filter(|value| value.is_finite()).fold(0.0, f64::max);
                gap_at(*dtype, if let Scale::Value(value) = scale { value } else { largest })
            });
            want.iter().zip(got).map(move |(&want, &got)| judge(*dtype, want, got, tolerance, unit))
        })
        .collect()
    }

    fn assert_agrees_with_the_reference(&self) {
        let (found, verdicts) = (self.compare(), self.verdicts());
        let count = |test: fn(&Verdict) -> bool| verdicts.iter().filter(|v| test(v)).count() as u64;
        let share = self.tolerance.outliers.map_or(0.0, |outliers| outliers.fraction);
        let excused = count(|v| v.outlier) as f64 <= share * verdicts.len() as f64;
        let mut failed: Vec<_> = (0..verdicts.len()).collect();
        failed.retain(|&at| verdicts[at].over && !(excused && verdicts[at].outlier));
        let size = |at: usize| verdicts[at].error.unwrap_or(0.0).abs();
        let mut suspects = failed.clone();
        if suspects.is_empty() {
            suspects.extend((0..verdicts.len()).filter(|&at| size(at) > 0.0));
        }
        let badness = |&at: &usize| (verdicts[at].nan, verdicts[at].infinity, size(at).to_bits());
        let worst = suspects.into_iter().rev().max_by_key(badness);

        let errors: Vec<_> = verdicts.iter().filter_map(|verdict| verdict.error).collect();
        let mut histogram = Vec::new();
        for error in &errors {
            let bounds =
                std::iter::successors(Some(0.0), |bound: &f64| Some((2.0 * bound).max(1.0)));
            let bucket = bounds.take_while(|&bound| bound < error.abs()).count();
            histogram.resize(histogram.len().max(bucket + 1), 0);
            histogram[bucket] += 1;
        }
        let max = errors.iter().fold(0.0, |max, error| error.abs().max(max));
        let mean = errors.iter().sum::<f64>() / errors.len().max(1) as f64;
        let identical = self.want.iter().zip(&self.got).filter(|(want, got)| want == got).count();

        let flat = |index: &[usize]| index[0] * self.columns + index[1];
        assert_eq!(found.elements, verdicts.len() as u64);
        assert_eq!(found.mismatches, failed.len() as u64);
        assert_eq!(found.identical, identical as u64);
        assert_eq!(found.nan_mismatches, count(|v| v.nan));
        assert_eq!(found.infinity_mismatches, count(|v| v.infinity));
        assert_eq!(found.histogram.0, histogram);
        assert_eq!(found.max_ulp, max);
        approx::assert_abs_diff_eq!(found.mean_signed_ulp, mean, epsilon = max * 1e-12);
        assert_eq!(found.first.map(|first| flat(&first.index)), failed.first().copied());
        let worst = worst.map(|at| (at, verdicts[at].error.map(f64::abs)));
        assert_eq!(found.worst.map(|worst| (flat(&worst.index), worst.ulp)), worst);
    }
}

/// Fills a case from a seed, with one element in `rarity` nudged, and far fewer made strange.
fn case(dtype: Dtype, shape: [usize; 2], seed: u64, rarity: u64, tolerance: Tolerance) -> Case {
    let mut state = seed;
    let mut draw = |below: u64| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 32) % below
    };
    let mask = u64::MAX >> (64 - 8 * dtype.size());
    let tiny = dtype.least_positive();
    let infinity = if dtype.is_fp8() { f64::NAN } else { f64::INFINITY };
    let strange = [f64::NAN, infinity, -infinity, 0.0, -0.0, tiny, -2.0 * tiny, 100.0];
    let pairs = (0..shape[0] * shape[1]).map(|_| {
        let mut want = dtype.encode((draw(2001) as f64 - 1000.0) / 37.0);
        let mut got = want;
        if draw(rarity) == 0 && dtype.decode(want) != 0.0 {
            let reach = 1 << draw(2 * dtype.size() as u64);
            got = want.wrapping_add(draw(2 * reach + 1)).wrapping_sub(reach) & mask;
        }
        if draw(rarity + 700) == 0 {
            [want, got] = [draw(8), draw(8)].map(|at| dtype.encode(strange[at as usize]));
        }
        (want, got)
    });
    let (want, got) = pairs.unzip();
    Case { dtype, columns: shape[1], want, got, tolerance }
}

fn tolerances() -> impl Strategy<Value = Tolerance> {
    let bound = || select(&[0.0, 0.5, 1.0, 3.0, 40.0, 1e4]);
    let scale = select(&[Scale::Row, Scale::Buffer, Scale::Value(3.0)]);
    let outliers = (select(&[0.0, 0.03125, 1.0]), bound());
    let rare = |values: &'static [f64]| option::weighted(0.15, select(values));
    let keys = (
        option::weighted(0.3, scale),
        option::of(outliers),
        rare(&[1e-5, 1.0]),
        rare(&[1e-6, 0.1]),
    );
    let by_keys = (bound(), keys, prop::bool::weighted(0.2)).prop_map(
        |(bound, (scale, outliers, atol, rtol), may_flush)| {
            let outliers = outliers.map(|(fraction, ulp)| Outliers { fraction, ulp });
            Tolerance { scale, outliers, atol, rtol, may_flush, ..ulp(bound) }
        },
    );
    prop_oneof![9 => by_keys, 1 => Just(Tolerance { bitwise: true, ..Tolerance::default() })]
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(2000))]

    #[test]
    fn every_figure_is_the_references(
        dtype in prop_oneof![select(&Dtype::ALL), select(&Dtype::ALL[..4])],
        shape in prop_oneof![[1..40usize, 1..130usize], [1..3usize, 1000..2100usize]],
        seed: u64,
        rarity in select(&[1, 20, 1500]),
        tolerance in tolerances(),
    ) {
        case(dtype, shape, seed, rarity, tolerance).assert_agrees_with_the_reference();
    }
}

#[test]
fn a_large_tensor_gives_the_same_figures_on_any_number_of_threads() {
    for tolerance in [ulp(3.0), scaled(3.0, Scale::Row), scaled(3.0, Scale::Buffer)] {
        let case = case(Dtype::F32, [401, 1001], 1, 900, tolerance);
        case.assert_agrees_with_the_reference();
        let on = |threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| case.compare())
        };
        assert_eq!(on(1), on(5));
    }
}
