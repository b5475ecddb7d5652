//! The distance between two elements.

use crate::support::*;
use proptest::prelude::*;
use warpdiff_numerics::{Dtype, Tolerance, compare};

/// Checks that a pair is so many steps apart, and passes at that bound but not under it.
fn assert_steps(dtype: Dtype, want: u64, got: u64, steps: i64) {
    let size = steps.unsigned_abs();
    let place = (dtype, want, got);
    assert_eq!(dtype.ulp_distance(want, got), Some(size), "{place:x?}");
    // Flushing takes the comparison off its shortcut, and changes nothing away from zero.
    let no_zero = value_of(dtype, want) != 0.0 && value_of(dtype, got) != 0.0;
    for may_flush in [false, no_zero] {
        let at =
            |bound| compare_bits(dtype, &[want], &[got], &Tolerance { may_flush, ..ulp(bound) });
        let found = at(size as f64);
        assert_eq!(
            (found.max_ulp, found.mean_signed_ulp),
            (size as f64, steps as f64),
            "{place:x?}"
        );
        assert!(found.passed(), "{place:x?}");
        assert!(size == 0 || !at(size as f64 - 1.0).passed(), "{place:x?}");
    }
}

fn place_in(table: &[(f64, u64)], value: f64) -> i64 {
    table.partition_point(|entry| entry.0 < value) as i64
}

#[test]
fn all_pairs_of_fp8_values_are_as_far_apart_as_in_a_sorted_table() {
    for dtype in FP8 {
        let table = sorted_values(dtype);
        for (want, got) in all_bits(dtype).flat_map(|a| all_bits(dtype).map(move |b| (a, b))) {
            let (a, b) = (value_of(dtype, want), value_of(dtype, got));
            if a.is_finite() && b.is_finite() {
                assert_steps(dtype, want, got, place_in(&table, b) - place_in(&table, a));
                continue;
            }
            let found = compare_bits(dtype, &[want], &[got], &ulp(f64::MAX));
            assert_eq!(found.passed(), a == b || (a.is_nan() && b.is_nan()), "{dtype} {a} {b}");
            assert_eq!(found.nan_mismatches == 1, a.is_nan() != b.is_nan(), "{dtype} {a} {b}");
            assert_eq!(found.nan_mismatches + found.infinity_mismatches, found.mismatches);
            assert_eq!(dtype.ulp_distance(want, got), None);
        }
    }
}

#[test]
fn all_f16_and_bf16_values_are_as_far_apart_as_in_a_sorted_table() {
    for dtype in HALVES {
        let table = sorted_values(dtype);
        let negative_zero = (table.len() / 2, 0x8000);
        for (place, bits) in table.iter().map(|entry| entry.1).enumerate().chain([negative_zero]) {
            // Its neighbour, its negation, zero and one from anywhere.
            for other in [place + 1, table.len() - 1 - place, table.len() / 2, place * 7919] {
                let other = other % table.len();
                assert_steps(dtype, bits, table[other].1, other as i64 - place as i64);
            }
        }
    }
}

#[test]
fn every_f16_and_bf16_nan_or_infinity_matches_only_its_kind() {
    for dtype in HALVES {
        let bits: Vec<_> = all_bits(dtype).collect();
        let nans = bits.iter().filter(|&&bits| value_of(dtype, bits).is_nan()).count() as u64;
        let against = |value| {
            let found = compare_bits(dtype, &vec![dtype.encode(value); 65536], &bits, &ulp(1e30));
            (found.mismatches, found.nan_mismatches, found.infinity_mismatches)
        };
        assert_eq!(against(f64::NAN), (65536 - nans, 65536 - nans, 0));
        assert_eq!(against(f64::INFINITY), (65535, nans, 65535 - nans));
        assert_eq!(against(dtype.max_value()), (nans + 2, nans, 2));
    }
}

/// Tests of a wide float, whose neighbours come from the standard library.
macro_rules! wide_float {
    ($module:ident, $float:ident, $dtype:expr) => {
        mod $module {
            use super::*;

            fn finite() -> impl Strategy<Value = $float> {
                use proptest::num::$float::{NEGATIVE, NORMAL, POSITIVE, SUBNORMAL, ZERO};
                let near_zero = (-50i8..50).prop_map(|n| $float::from(n) * $float::from_bits(1));
                let near_a_power = (-20..20).prop_map(|n| (2.0 as $float).powi(n).next_down());
                prop_oneof![POSITIVE | NEGATIVE | NORMAL | SUBNORMAL | ZERO, near_zero, near_a_power]
            }

            proptest! {
                #[test]
                fn distance_counts_next_up(start in finite(), steps in 0..200i64) {
                    let end = (0..steps).fold(start, |value, _| value.next_up());
                    prop_assume!(end.is_finite());
                    assert_steps($dtype, start.to_bits().into(), end.to_bits().into(), steps);
                    assert_steps($dtype, end.to_bits().into(), start.to_bits().into(), -steps);
                }

                #[test]
                fn distances_add_up_along_the_line(mut values in [finite(), finite(), finite()]) {
                    values.sort_by($float::total_cmp);
                    let [a, b, c] = values.map(|value| u64::from(value.to_bits()));
                    let distance = |a, b| $dtype.ulp_distance(a, b).unwrap();
                    prop_assert_eq!(distance(a, b) + distance(b, c), distance(c, a));
                }

                #[test]
                fn one_sign_agrees_with_approx(a in finite(), steps in 0..12, bound in 0..12u32) {
                    let a = a.abs();
                    let b = (0..steps).fold(a, |value, _| value.next_up());
                    prop_assume!(b.is_finite());
                    let found = compare_values($dtype, &[a.into()], &[b.into()], &ulp(bound.into()));
                    let want = approx::ulps_eq!(a, b, epsilon = 0.0, max_ulps = bound);
                    prop_assert_eq!(found.passed(), want);
                }
            }
        }
    };
}

wide_float!(single, f32, Dtype::F32);
wide_float!(double, f64, Dtype::F64);

#[test]
fn one_step_decides_also_where_an_f64_cannot_count_it() {
    let bound = 1u64 << 60;
    let atol = Tolerance { atol: Some(bound as f64), ..Tolerance::default() };
    for (dtype, tolerance) in
        [(Dtype::F64, ulp(bound as f64)), (Dtype::I64, ulp(bound as f64)), (Dtype::U64, atol)]
    {
        assert!(compare_bits(dtype, &[0], &[bound], &tolerance).passed(), "{dtype}");
        assert!(!compare_bits(dtype, &[0], &[bound + 1], &tolerance).passed(), "{dtype}");
    }
    let found = compare_bits(Dtype::U64, &[u64::MAX], &[u64::MAX - 1], &Tolerance::default());
    assert_eq!((found.mismatches, found.mean_signed_ulp), (1, -1.0));
}

#[test]
fn integers_count_units_and_do_not_wrap() {
    for (dtype, want, got, units) in [
        (Dtype::I8, 0xff, 0x01, 2.0),
        (Dtype::I8, 0x7f, 0x80, -255.0),
        (Dtype::U8, 0xff, 0x00, -255.0),
        (Dtype::U32, 0, 0xffff_ffff, 4_294_967_295.0),
        (Dtype::I64, 1 << 63, (1 << 63) - 1, u64::MAX as f64),
        (Dtype::Bool, 1, 0xa5, 164.0),
    ] {
        let found = compare_bits(dtype, &[want], &[got], &Tolerance::default());
        assert_eq!((found.mismatches, found.mean_signed_ulp), (1, units), "{dtype}");
    }
}

/// Two flavours agree if some number rounds to both values, and not if they are further apart
/// than that allows.
#[test]
fn all_pairs_across_fp8_flavours_are_compared_by_value() {
    for (ours, theirs) in FP8.into_iter().flat_map(|a| FP8.map(|b| (a, b))).filter(|(a, b)| a != b)
    {
        let tables = [sorted_values(ours), sorted_values(theirs)];
        // The wider of the two flavours' gaps, just under a magnitude that both reach.
        let gap = |magnitude: f64| {
            let gaps = tables.iter().map(|table| {
                let place = (place_in(table, magnitude) as usize).min(table.len() - 1);
                table[place].0 - table[place - 1].0
            });
            gaps.fold(0.0, f64::max)
        };
        for (&(a, want), &(b, got)) in
            tables[0].iter().flat_map(|a| tables[1].iter().map(move |b| (a, b)))
        {
            let (want, got) = (of_bits(ours, &[want]), of_bits(theirs, &[got]));
            let found = compare(want.view(), got.view(), &Tolerance::default()).unwrap();
            let agree = (a - b).abs() <= gap(a.abs().max(b.abs())) / 2.0;
            assert_eq!(found.passed(), agree, "{ours} {a} against {theirs} {b}");
            assert_eq!(found.identical == 1, a == b);
        }
    }
}

#[test]
fn a_right_kernel_in_another_flavour_passes_until_it_saturates() {
    let mut values: Vec<_> = (-1400..=780).map(|n| 2f64.powf(f64::from(n) / 100.0)).collect();
    values.extend([f64::NAN, -0.0]);
    let mismatches = |values: &[f64], got: Dtype| {
        let (want, got) = (of_values(Dtype::F8E4M3, values), of_values(got, values));
        let found = compare(want.view(), got.view(), &Tolerance::default()).unwrap();
        (found.mismatches, found.max_ulp)
    };
    for other in FP8 {
        assert_eq!(mismatches(&values, other), (0, 0.0), "{other}");
    }
    // 240, 256, 288, 320, 352, 384, 416, 448.
    assert_eq!(mismatches(&[448.0], Dtype::F8E4M3Fnuz), (1, 7.0));
}
