//! How fast two tensors of 256 MiB are compared, beside `memcmp` in the same run.
//!
//! `cargo bench -p warpdiff-numerics`; `RAYON_NUM_THREADS` sets the threads.

use std::hint::black_box;
use std::time::Instant;
use warpdiff_numerics::{Dtype, Scale, Tensor, Tolerance, compare, compare_to_truth};

const BYTES: usize = 256 << 20;
const COLUMNS: usize = 4096;
const RUNS: usize = 7;

/// Values of both signs over a few binades, moved away from zero by so many steps.
fn tensor(dtype: Dtype, elements: usize, steps: u64) -> Tensor {
    let value = |index: usize| (index.wrapping_mul(2_654_435_761) % 65_537) as f64 / 8191.0 - 4.0;
    let bits = (0..elements).map(|index| dtype.encode(value(index)) + steps);
    Tensor::from_bits(dtype, vec![elements / COLUMNS, COLUMNS], bits)
}

/// Gigabytes of both tensors a second, in the best run.
fn speed<T>(want: &Tensor, got: &Tensor, work: impl Fn() -> T) -> f64 {
    let seconds = (0..RUNS).map(|_| {
        let start = Instant::now();
        black_box(work());
        start.elapsed().as_secs_f64()
    });
    (want.bytes.len() + got.bytes.len()) as f64 / seconds.fold(f64::MAX, f64::min) / 1e9
}

fn main() {
    let default = Tolerance::default;
    let tolerances = [
        ("default", default()),
        ("ulp = 0", Tolerance { ulp: Some(0.0), ..default() }),
        ("atol and rtol", Tolerance { atol: Some(1e-5), rtol: Some(1.3e-6), ..default() }),
        ("scale = row", Tolerance { scale: Some(Scale::Row), ..default() }),
    ];
    println!("{} threads; memcmp has one", rayon::current_num_threads());
    for dtype in [Dtype::F32, Dtype::Bf16, Dtype::F64] {
        let elements = BYTES / dtype.size();
        let (want, got) = (tensor(dtype, elements, 0), tensor(dtype, elements, 1));
        let copy = want.clone();
        let memcmp = speed(&want, &copy, || black_box(&want.bytes) == black_box(&copy.bytes));
        let show = |case: &str, speed: f64| {
            println!("{dtype:5}{case:28}{speed:6.1} GB/s {:5.2} x memcmp", speed / memcmp);
        };
        show("identical", speed(&want, &copy, || compare(want.view(), copy.view(), &default())));
        for (name, tolerance) in &tolerances {
            let work = || compare(want.view(), got.view(), tolerance);
            show(&format!("1 ULP apart, {name}"), speed(&want, &got, work));
        }
        if dtype == Dtype::F32 {
            let truth = tensor(Dtype::F64, elements, 0);
            let work = || compare_to_truth(truth.view(), got.view(), &default());
            show("against a truth", speed(&truth, &got, work));
        }
    }
}
