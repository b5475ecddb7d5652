//! The figures of a whole tensor's error, and comparison across dtypes.

use approx::assert_relative_eq;
use proptest::prelude::*;
use std::convert::Infallible;
use warpdiff_numerics::statistics::{Deviation, DeviationSums, Likeness, Profile};
use warpdiff_numerics::{Comparison, Dtype, Piecewise, Tensor, Tolerance};

fn vector(dtype: Dtype, values: &[f64]) -> Tensor {
    Tensor::from_f64(dtype, vec![values.len()], values)
}

fn likeness(want: &[f64], got: &[f64]) -> [Option<f64>; 3] {
    let mut sums = Likeness::default();
    let (want, got) = (vector(Dtype::F32, want), vector(Dtype::F64, got));
    sums.add([want.dtype, got.dtype], &want.bytes, &got.bytes);
    [sums.relative_l2(), sums.cosine(), sums.slope()]
}

#[test]
fn a_likeness_is_of_the_finite_pairs_and_never_divides_by_zero() {
    let [l2, cosine, slope] =
        likeness(&[3.0, f64::NAN, 4.0, 1.0], &[-6.0, 1.0, 0.0, f64::INFINITY]);
    assert_relative_eq!(l2.unwrap(), 97f64.sqrt() / 5.0);
    assert_relative_eq!(cosine.unwrap(), -0.6);
    assert_relative_eq!(slope.unwrap(), -18.0 / 25.0);
    assert_eq!(likeness(&[0.1, 7.0], &[0.1f32.into(), 7.0]), [Some(0.0), Some(1.0), Some(1.0)]);
    assert_eq!(likeness(&[0.0], &[1.0]), [None; 3]);
    assert_eq!(likeness(&[1.0], &[0.0]), [Some(1.0), None, Some(0.0)]);
    assert_eq!(likeness(&[1.0], &[1e200])[..2], [None; 2]);
}

#[test]
fn a_profile_passes_over_masks_and_knows_narrow_values_in_a_wide_dtype() {
    let profile = |values: &[f64]| {
        let mut profile = Profile::default();
        profile.add(Dtype::F32, &vector(Dtype::F32, values).bytes);
        profile
    };
    assert_eq!(profile(&[1.0, -3.0, 0.0, -1e9, f64::NEG_INFINITY]).typical(), Some(2.0));
    assert_eq!(profile(&[-1e9, 0.0]).typical(), Some(1e9));
    assert_eq!(profile(&[0.0]).typical(), None);
    for (values, precision) in [
        ([half::bf16::from_f64(0.3).to_f64(), 1.0], Dtype::Bf16),
        ([half::f16::from_f64(0.3).to_f64(), 1.0], Dtype::F16),
        ([0.3, 1.0], Dtype::F32),
        ([255.0, 1.0], Dtype::F32),
        ([0.5, 1.0], Dtype::F32),
    ] {
        assert_eq!(Profile::precision(Dtype::F32, [&profile(&values)]), precision, "{values:?}");
    }
}

fn deviation(shape: &[usize], want: &[f64], got: &[f64], piece: usize) -> Deviation {
    let mut sums = DeviationSums::new([Dtype::F64; 2], shape, 4.0);
    for (want, got) in want.chunks(piece).zip(got.chunks(piece)) {
        sums.add(&vector(Dtype::F64, want).bytes, &vector(Dtype::F64, got).bytes);
    }
    sums.finish()
}

#[test]
fn a_deviation_finds_the_row_the_column_and_the_element() {
    let found = deviation(&[2, 3, 1], &[3.0; 6], &[3.0, 3.0, 3.0, 3.0, 3.0, 2.0], 4);
    assert_eq!((found.rows.spread.at, found.columns.shift.at, found.peak.at), (1, 2, 5));
    assert_relative_eq!(found.peak.value, -0.2);
    assert_relative_eq!(found.columns.shift.value, -0.1);
    assert_relative_eq!(found.whole.spread.value, 0.2 / 6f64.sqrt());
    assert_eq!((found.counted, found.differing, found.stray), (6, 1, 0));
}

proptest! {
    #[test]
    fn a_deviation_does_not_depend_on_the_pieces(
        pairs in prop::collection::vec((any::<f64>(), -9.0..9.0), 12),
        piece in 1..12usize,
    ) {
        let (got, want): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        let [whole, pieces] = [12, piece].map(|it| deviation(&[3, 4], &want, &got, it));
        prop_assert_eq!(format!("{whole:?}"), format!("{pieces:?}"));
        prop_assert!(whole.whole.gain.score >= 0.0 && whole.peak.score >= 0.0);
    }
}

fn across(want: (Dtype, f64), got: (Dtype, f64)) -> Comparison {
    let exact = Tolerance { ulp: Some(0.0), ..Tolerance::default() };
    let Ok(mut pieces) = Piecewise::new([want.0, got.0], &[1], &exact, |_| Ok::<_, Infallible>(()));
    pieces.add(&vector(want.0, &[want.1]).bytes, &vector(got.0, &[got.1]).bytes).unwrap();
    pieces.finish()
}

#[test]
fn floats_of_two_dtypes_are_compared_in_the_steps_of_the_coarser() {
    use Dtype::{Bf16, F8E4M3, F16, F32, F64};
    for (fine, coarse, steps) in [
        ((F32, 1.003), (Bf16, 1.0), Some(0.0)),
        ((F32, 1.005), (Bf16, 1.0), Some(1.0)),
        ((F16, -1.0), (Bf16, -1.0 - 3.0 / 128.0), Some(3.0)),
        ((F64, 0.1), (F32, 0.1), Some(0.0)),
        ((F64, 1.0), (F32, 1.0 + 5.0 * f64::from(f32::EPSILON)), Some(5.0)),
        ((F32, 1024.0), (F8E4M3, 448.0), Some(10.0)),
        ((F32, 1e6), (F16, f64::INFINITY), None),
        ((F32, f64::NAN), (F16, 1.0), None),
    ] {
        for found in [across(fine, coarse), across(coarse, fine)] {
            assert_eq!(found.passed(), steps == Some(0.0), "{fine:?} {coarse:?}");
            assert_eq!(found.max_ulp, steps.unwrap_or(0.0), "{fine:?} {coarse:?}");
        }
    }
}
