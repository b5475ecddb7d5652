//! Permutations, sorted values and offsets. The known answers are from a program in Python, written
//! from docs/reference/files.md.

use crate::support::*;
use warpdiff_suite::{Change, Edit, Recipe};

const UNIFORM: &str = "uniform = [-1.0, 1.0]";

fn values(dtype: &str, data: &str, recipe: &Recipe) -> Vec<f64> {
    input(&test(&[("f32", dtype), (UNIFORM, data)]), recipe).view().to_f64()
}

#[test]
fn structures_give_the_known_answers() {
    for dtype in ["u8", "i64", "f16"] {
        let known = |data| values(dtype, data, &recipe(2, 5));
        assert_eq!(known("permutation = true"), [0, 3, 2, 4, 1, 0, 2, 4, 1, 3].map(f64::from));
        assert_eq!(
            known("offsets = \"20 * cols\""),
            [0, 14, 66, 92, 100, 0, 33, 76, 80, 100].map(f64::from)
        );
    }
}

#[test]
fn each_row_of_a_permutation_has_each_index_once() {
    let all = values("u8", "permutation = true", &recipe(9, 256));
    for row in all.chunks(256) {
        assert!((0..256).all(|index| row.contains(&f64::from(index))));
    }
    assert_ne!(all[..256], all[256..512]);
}

#[test]
fn offsets_rise_from_zero_to_the_total_whatever_the_edits() {
    let edits = vec![Edit { buffer: "x".into(), change: Change::Simplify(0..900) }];
    for (cols, total) in [(2, 0), (2, 7), (300, 40), (300, 1 << 30)] {
        let case = Recipe { edits: edits.clone(), ..recipe(3, cols) };
        for row in values("i32", &format!("offsets = {total}"), &case).chunks(cols as usize) {
            assert!(row.is_sorted() && row[0] == 0.0 && row[row.len() - 1] == f64::from(total));
        }
    }
    assert_eq!(values("i32", "offsets = 5", &recipe(1, 1)), [0.0]);
}

#[test]
fn sorted_rows_have_the_values_that_unsorted_ones_would() {
    for (dtype, data) in
        [("f32", UNIFORM), ("bf16", "bits = true"), ("i16", "bits = true"), ("u8", "bits = true")]
    {
        let with = |order: &str| values(dtype, &format!("{data}{order}"), &recipe(1, 300));
        let text = |values: &[f64]| format!("{values:?}");
        let mut want = with("");
        want.sort_by(|a, b| a.is_nan().cmp(&b.is_nan()).then(a.total_cmp(b)));
        assert_eq!(text(&with(", sorted = true")), text(&want));
        want.reverse();
        assert_eq!(text(&with(", sorted = \"descending\"")), text(&want));
    }
}

#[test]
fn a_structure_that_cannot_be_had_is_refused() {
    for (dtype, data, words) in [
        ("u8", "permutation = true", "u8 does not hold every whole number up to 299"),
        ("bf16", "offsets = 512", "bf16 does not hold every whole number up to 512"),
        ("i32", "offsets = -1", "`offsets`"),
        ("i32", "permutation = false", "gives no values"),
        ("i32", "offsets = 9, specials = [\"zero\"]", "`specials` would undo `offsets`"),
        ("i32", "sorted = true", "gives no values"),
    ] {
        let test = Folder::new().read(edited(&[("f32", dtype), (UNIFORM, data)]));
        let error = test.and_then(|test| test.inputs(&cuda(), &recipe(1, 300))).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}
