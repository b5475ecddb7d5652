//! Comparing with a truth in double.

use crate::support::*;
use proptest::prelude::*;
use warpdiff_numerics::{Comparison, Dtype, Scale, Tolerance, compare_to_truth};

fn against(truth: &[f64], dtype: Dtype, got: &[f64], tolerance: &Tolerance) -> Comparison {
    let (truth, got) = (of_values(Dtype::F64, truth), of_values(dtype, got));
    compare_to_truth(truth.view(), got.view(), tolerance).unwrap()
}

#[test]
fn the_error_is_a_fraction_of_the_true_values_ulp() {
    // From 1024 to 2048, f16 holds the whole numbers.
    let found =
        against(&[1500.25, 1500.5, 1500.25], Dtype::F16, &[1500.0, 1502.0, 1502.0], &ulp(1.0));
    assert_eq!((found.mismatches, found.identical, found.max_ulp), (1, 1, 1.75));
    assert_eq!(found.mean_signed_ulp, 1.0);
    let worst = found.worst.unwrap();
    assert_eq!((&*worst.want, &*worst.want_bits, worst.index[0]), ("1500.25", "0x65dc", 2));
}

#[test]
fn at_0_ulp_only_the_nearest_value_passes() {
    for dtype in FP8.into_iter().chain(HALVES) {
        let table: Vec<_> = sorted_values(dtype).into_iter().map(|entry| entry.0).collect();
        let (low, high) = (&table[..table.len() - 1], &table[1..]);
        for share in [0.0, 0.49, 0.51, 1.0] {
            let truth: Vec<_> = low.iter().zip(high).map(|(a, b)| a + (b - a) * share).collect();
            let (nearest, other) = if share < 0.5 { (low, high) } else { (high, low) };
            assert!(against(&truth, dtype, nearest, &ulp(0.0)).passed(), "{dtype} {share}");
            let found = against(&truth, dtype, other, &ulp(0.0));
            assert_eq!(found.mismatches, found.elements, "{dtype} {share}");
        }
    }
}

#[test]
fn a_truth_past_the_range_matches_what_it_rounds_to() {
    let infinity = f64::INFINITY;
    for (dtype, truth, got, passes) in [
        (Dtype::F16, 65520.0, infinity, true),
        (Dtype::F16, 65519.0, infinity, false),
        (Dtype::F16, -1e9, infinity, false),
        (Dtype::F16, 1e9, 65504.0, false),
        (Dtype::F16, infinity, 65504.0, false),
        (Dtype::F8E4M3, -1e9, -448.0, true),
        (Dtype::F8E4M3, infinity, 448.0, true),
        (Dtype::F8E4M3, 1e9, 416.0, false),
        (Dtype::F8E4M3, 1e9, f64::NAN, false),
        (Dtype::F8E4M3Fnuz, 300.0, 240.0, true),
        (Dtype::F32, f64::NAN, f64::NAN, true),
        (Dtype::F32, f64::NAN, 0.0, false),
    ] {
        let found = against(&[truth], dtype, &[got], &ulp(0.0));
        assert_eq!(found.passed(), passes, "{dtype} {got} for {truth}");
    }
    assert_eq!(against(&[1e9], Dtype::F8E4M3, &[416.0], &ulp(0.0)).max_ulp, 1.0);
}

#[test]
fn the_other_keys_apply_to_a_truth_too() {
    let by_row = against(
        &[-1e30, 1500.0, 0.1],
        Dtype::F32,
        &[-1e30, 1500.0, 0.35],
        &scaled(1.0, Scale::Row),
    );
    assert_eq!((by_row.mismatches, by_row.max_ulp.round()), (1, 2048.0));
    let atol = Tolerance { atol: Some(0.25), ..Tolerance::default() };
    assert!(against(&[1500.25], Dtype::F16, &[1501.0], &atol).passed());
    assert!(!against(&[1500.125], Dtype::F16, &[1501.0], &atol).passed());
    let flush = Tolerance { may_flush: true, ..ulp(0.0) };
    assert!(against(&[1e-40, 1e-60], Dtype::F32, &[0.0, 1e-40], &flush).passed());
    assert!(!against(&[2e-38], Dtype::F32, &[0.0], &flush).passed());
    let bitwise = Tolerance { bitwise: true, ..ulp(9.0) };
    assert_eq!(against(&[0.1, 0.0], Dtype::F32, &[0.1, -0.0], &bitwise).mismatches, 1);
}

#[test]
fn integers_get_no_allowance_for_rounding() {
    let (truth, got) = (of_bits(Dtype::I32, &[1]), of_bits(Dtype::I32, &[2]));
    assert!(!compare_to_truth(truth.view(), got.view(), &ulp(0.5)).unwrap().passed());
    let float = of_values(Dtype::F64, &[2.0]);
    assert!(compare_to_truth(float.view(), got.view(), &ulp(0.0)).is_err());
}

proptest! {
    #[test]
    fn the_rounded_truth_passes_and_no_figure_overflows(
        truth in proptest::num::f64::ANY,
        other in proptest::num::f64::ANY,
        dtype in proptest::sample::select(&Dtype::ALL[..8]),
    ) {
        prop_assert!(against(&[truth], dtype, &[truth], &ulp(0.0)).passed());
        let found = against(&[truth, other], dtype, &[other, truth], &ulp(0.0));
        prop_assert!(found.max_ulp.is_finite() && found.mean_signed_ulp.is_finite());
    }
}
