//! The known answers are from a program in Python, written from docs/reference/files.md.

use crate::support::*;
use warpdiff_numerics::{Digest, Dtype, Tensor, files};
use warpdiff_suite::{Change, Edit, Level, Recipe, Test};

const UNIFORM: &str = "uniform = [-1.0, 1.0]";

fn with_data(dtype: &str, data: &str) -> Test {
    test(&[("f32", dtype), (UNIFORM, data)])
}

fn values(test: &Test, recipe: &Recipe) -> Vec<f64> {
    input(test, recipe).view().to_f64()
}

#[test]
fn exact_distributions_give_the_known_answers() {
    let first = |dtype, data| values(&with_data(dtype, data), &recipe(2, 2));
    assert_eq!(first("u16", "bits = true"), [0xbea6, 0x34ea, 0x2a13, 0x2489].map(f64::from));
    for dtype in ["i8", "i64", "f16"] {
        assert_eq!(first(dtype, "int = [-5, 9]"), [-4.0, 8.0, -3.0, 6.0]);
    }
    let uniform = [-1.0434373063713815, 5.310423825715026, -0.40115189822850095, 4.033088007274732];
    assert_eq!(first("f64", "uniform = [-2, 6]"), uniform);
    assert_eq!(first("f32", "uniform = [-2, 6]"), uniform.map(|x| f64::from(x as f32)));
}

#[test]
fn approximated_distributions_are_near_the_known_answers() {
    for (data, want) in [
        ("normal = [1, 3]", [-2.53141217103, 5.09365463014, -1.52640696549, 3.06268907988]),
        ("log_uniform = [1e-3, 100]", [0.00396142724, 37.0693431886, 0.00998343658, 5.8976637029]),
    ] {
        let got = values(&with_data("f64", data), &recipe(2, 2));
        assert!(got.iter().zip(want).all(|(got, want)| (got / want - 1.0).abs() < 1e-8), "{got:?}");
    }
}

/// This digest is of the generator's own output. If it changes, every golden is stale.
#[test]
fn the_generator_is_frozen() {
    let mut bytes = Vec::new();
    for dtype in Dtype::ALL {
        let laws = ["normal = [1, 9]", "uniform = [0, 1]", "log_uniform = [0.01, 50]"];
        for data in laws.into_iter().chain(["int = [0, 1]", "bits = true", "fill = 1"]) {
            bytes.extend_from_slice(&input(&with_data(dtype.name(), data), &recipe(3, 300)).bytes);
        }
    }
    let frozen = "6607f336329b92688f32fe7fbcdffe457f3ab8da5d90efe94a9e189a85f2b52e";
    assert_eq!(Digest::of(&bytes).to_string(), frozen);
}

/// A digest of the digests of what these changes make of each kind of data, in these dtypes.
fn edited_digest(dtypes: &[Dtype], rows: i64, cols: i64) -> String {
    let runs = |of, axis| Some(Change::Runs { of, axis });
    let changes = [
        None,
        Some(Change::EqualRows(vec![1])),
        Some(Change::NegativeRows(vec![])),
        Some(Change::Simplify(3..usize::MAX)),
        Some(Change::SimplifyExcept(vec![vec![1, 2]])),
        Some(Change::Round(5..900_000)),
        Some(Change::Sparse(8)),
        Some(Change::Sparse(3)),
        runs(Level::Least, None),
        runs(Level::Zero, Some(1)),
    ];
    let mut digests = String::new();
    for dtype in dtypes {
        let is_signed = dtype.int_range().is_none_or(|(least, _)| least < 0);
        let mut laws = vec!["normal = [0, 3]", "log_uniform = [1e-9, 90]", "bits = true"];
        laws.extend(is_signed.then_some(["uniform = [-0.4, 7]", "int = [-4, 8]"]).iter().flatten());
        let wide = ["int = [0, 4294967294]", "int = [0, 4294967295]", "int = [-1, 9000000000]"];
        laws.extend(wide.iter().filter(|_| *dtype == Dtype::I64));
        for test in laws.into_iter().map(|data| with_data(dtype.name(), data)) {
            for change in changes.clone() {
                let edits =
                    Vec::from_iter(change.map(|change| Edit { buffer: "x".into(), change }));
                let tensor = input(&test, &Recipe { edits, ..recipe(rows, cols) });
                digests += &Digest::of(&tensor.bytes).to_string();
            }
        }
    }
    Digest::of(digests.as_bytes()).to_string()
}

/// These digests are from a generator that made and edited one element at a time, in fresh memory.
#[test]
fn vectors_threads_and_used_memory_change_no_byte() {
    let small = edited_digest(&Dtype::ALL, 3, 1111);
    let large = edited_digest(&[Dtype::F32], 2, 270_001);
    assert_eq!(
        [small, large],
        [
            "2ef2339881a1feb04bbf9811e7d2c25a313dc85e8a20db5a1857dfac9cdeb2f3",
            "2b28772a67ed80b117583555b3e1658da543700d0a6476a4ddfecdaaa9e80a0b"
        ]
    );
}

#[test]
fn an_element_survives_when_the_shape_shrinks() {
    let test = with_data("f32", "normal = [0, 1]");
    // The large one is made by several threads.
    let (large, small) = (values(&test, &recipe(9, 30_000)), values(&test, &recipe(4, 333)));
    for (large, small) in large.chunks(30_000).zip(small.chunks(333)) {
        assert_eq!(&large[..333], small);
    }
    assert_ne!(values(&test, &Recipe { seed: 8, ..recipe(4, 333) }), small);
}

#[test]
fn rounding_never_leaves_the_bounds() {
    for dtype in ["f8e4m3", "f8e5m2fnuz", "bf16", "f16"] {
        let got = values(&with_data(dtype, "uniform = [0.3, 0.99]"), &recipe(9, 3000));
        assert!(got.iter().all(|x| (0.3..=0.99).contains(x)), "{dtype}");
    }
}

fn changed(test: &Test, change: Change) -> Vec<f64> {
    values(test, &Recipe { edits: vec![Edit { buffer: "x".into(), change }], ..recipe(2, 50) })
}

#[test]
fn edits_do_what_they_say() {
    for (dtype, data) in [("f32", UNIFORM), ("f32", "int = [-3, 3]"), ("i8", "bits = true")] {
        let test = with_data(dtype, data);
        let plain = values(&test, &recipe(2, 50));
        let equal = changed(&test, Change::EqualRows(vec![1]));
        assert_eq!(equal, [&plain[..50], &[plain[50]; 50]].concat());
        assert!(changed(&test, Change::NegativeRows(vec![])).iter().all(|&x| x < 0.0), "{data}");
        let one = changed(&test, Change::SimplifyExcept(vec![vec![1, 0], vec![5, 5]]));
        assert_eq!(one, [&[0.0; 50][..], &[plain[50]], &[0.0; 49]].concat());
    }
}

/// Which elements an edit sets to 9, the greatest of its data, or to 1, the nearest zero.
fn set_by(change: Change, rows: i64, cols: i64) -> Vec<bool> {
    let test = with_data("f64", "uniform = [1.0, 9.0]");
    let case = Recipe { edits: vec![Edit { buffer: "x".into(), change }], ..recipe(rows, cols) };
    values(&test, &case).into_iter().map(|x| x == 1.0 || x == 9.0).collect()
}

#[test]
fn runs_start_and_end_at_multiples_of_32_along_their_axis() {
    let runs = |axis, rows, cols| set_by(Change::Runs { of: Level::Greatest, axis }, rows, cols);
    let is_aligned = |line: &[bool], unit: usize| {
        line.chunks(unit).all(|part| part.iter().all(|&set| set == part[0]))
    };
    let (flat, across, down) = (runs(None, 9, 300), runs(Some(1), 9, 300), runs(Some(0), 900, 3));
    assert!(is_aligned(&flat, 32) && is_aligned(&down, 32 * 3));
    assert!(across.chunks(300).all(|row| is_aligned(row, 32)) && !is_aligned(&across, 32));
    assert!([&flat, &across, &down].iter().all(|set| set.contains(&true) && set.contains(&false)));
    assert_eq!(runs(Some(1), 2, 70), [&across[..70], &across[300..370]].concat());
    assert!(!runs(Some(2), 9, 300).contains(&true));
}

/// The known answers are from a program in Python, written from docs/reference/files.md.
#[test]
fn runs_and_sparse_rows_give_the_known_answers() {
    let runs = set_by(Change::Runs { of: Level::Least, axis: Some(1) }, 2, 640);
    let units = String::from_iter(runs.iter().step_by(32).map(|&set| if set { '#' } else { '.' }));
    assert_eq!(units, "########.####..###.#..............#####.");
    let sparse = set_by(Change::Sparse(64), 2, 200);
    assert_eq!(Vec::from_iter((0..400).filter(|&at| !sparse[at])), [25, 81, 135, 197, 257, 307]);
}

#[test]
fn edits_stay_inside_the_declared_data() {
    for (data, low, high, is_whole) in [
        ("uniform = [0.25, 0.75]", 0.25, 0.75, false),
        ("uniform = [-0.5, 8]", -0.5, 8.0, false),
        ("int = [-2, 9]", -2.0, 9.0, true),
        ("log_uniform = [2, 3]", 2.0, 3.0, false),
        ("normal = [100, 1]", 96.0, 104.0, false),
    ] {
        let (equal, negative) = (Change::EqualRows(vec![]), Change::NegativeRows(vec![]));
        let runs =
            [Level::Least, Level::Greatest, Level::Zero].map(|of| Change::Runs { of, axis: None });
        let others =
            [equal, negative, Change::Simplify(0..99), Change::Round(0..999), Change::Sparse(4)];
        for change in others.into_iter().chain(runs) {
            let got = changed(&with_data("f32", data), change.clone());
            let fits = |x: &f64| (low..=high).contains(x) && (!is_whole || x.fract() == 0.0);
            assert!(got.iter().all(fits), "{data}, {change:?}: {got:?}");
        }
    }
}

#[test]
fn data_comes_from_a_file_that_fits_the_buffer() {
    let folder = Folder::new();
    let load = |dtype: &str, bytes: Vec<u8>| {
        folder.write("kernels/x.npy", bytes);
        let test = folder.read(edited(&[("f32", dtype), (UNIFORM, "file = 'x.npy'")])).unwrap();
        test.inputs(&cuda(), &recipe(1, 2)).map(|mut all| all.remove(0).unwrap().view().to_f64())
    };
    let npy = |dtype, shape: &[usize], values: [f64; 2]| {
        files::write_npy(Tensor::from_f64(dtype, shape.to_vec(), &values).view())
    };
    for dtype in [Dtype::F32, Dtype::Bf16, Dtype::F8E4M3] {
        assert_eq!(load(dtype.name(), npy(dtype, &[1, 2], [1.0, -2.0])), Ok(vec![1.0, -2.0]));
    }
    let bits = [0x3f80, 0xc000].map(f64::from);
    assert_eq!(load("bf16", npy(Dtype::U16, &[1, 2], bits)), Ok(vec![1.0, -2.0]));
    for (bytes, cause) in [
        (npy(Dtype::F64, &[1, 2], bits), "holds f64, and the buffer is f32"),
        (npy(Dtype::F32, &[2], bits), "has the shape [2]"),
        (b"1,2".to_vec(), "not a .npy, "),
    ] {
        let error = load("f32", bytes).unwrap_err();
        assert!(error.message.contains(cause), "{error}");
    }
}
