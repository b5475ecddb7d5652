//! Relative L2 error, cosine and slope.

use super::{BLOCK, widen};
use crate::Dtype;
use multiversion::multiversion;
use rayon::prelude::*;

/// Elements that one thread takes at a time.
const TASK: usize = 64 * BLOCK;
/// Sums that are kept side by side, in vector registers.
const LANES: usize = 8;

/// Sums over the elements that are finite on both sides. A figure is `None` where it would divide
/// by zero, or where the squares of f64 values overflow.
#[derive(Clone, Copy, Debug, Default)]
pub struct Likeness {
    want_squared: f64,
    got_squared: f64,
    error_squared: f64,
    product: f64,
}

impl Likeness {
    /// Adds the next piece of each side.
    pub fn add(&mut self, dtypes: [Dtype; 2], want: &[u8], got: &[u8]) {
        let sizes = dtypes.map(Dtype::size);
        let tasks = want.par_chunks(TASK * sizes[0]).zip(got.par_chunks(TASK * sizes[1]));
        // They are added in order, so that no figure depends on the threads.
        let sums: Vec<_> = tasks.map(|(want, got)| add_up(dtypes, want, got)).collect();
        for [want_squared, got_squared, error_squared, product] in sums {
            self.want_squared += want_squared;
            self.got_squared += got_squared;
            self.error_squared += error_squared;
            self.product += product;
        }
    }

    /// `‖got − want‖ / ‖want‖`.
    pub fn relative_l2(&self) -> Option<f64> {
        quotient(self.error_squared.sqrt(), self.want_squared.sqrt())
    }

    /// The cosine of the angle between the two.
    pub fn cosine(&self) -> Option<f64> {
        let slope_back = quotient(self.product, self.got_squared)?;
        Some((self.slope()? * slope_back).sqrt().min(1.0).copysign(self.product))
    }

    /// The factor that brings `want` nearest to `got`, by least squares.
    pub fn slope(&self) -> Option<f64> {
        quotient(self.product, self.want_squared)
    }
}

fn quotient(above: f64, below: f64) -> Option<f64> {
    Some(above / below).filter(|quotient| quotient.is_finite() && below.is_finite())
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
fn add_up(dtypes: [Dtype; 2], want: &[u8], got: &[u8]) -> [f64; 4] {
    let mut sums = [[0.0; LANES]; 4];
    let blocks = want.chunks(BLOCK * dtypes[0].size()).zip(got.chunks(BLOCK * dtypes[1].size()));
    for (want, got) in blocks {
        let (mut want, mut got) = (widen(dtypes[0], want), widen(dtypes[1], got));
        let length = want.len().next_multiple_of(LANES);
        want.resize(length, 0.0);
        got.resize(length, 0.0);
        for (want, got) in want.as_chunks::<LANES>().0.iter().zip(got.as_chunks::<LANES>().0) {
            for lane in 0..LANES {
                let counts = (want[lane].abs() < f64::INFINITY) & (got[lane].abs() < f64::INFINITY);
                let want = if counts { want[lane] } else { 0.0 };
                let got = if counts { got[lane] } else { 0.0 };
                sums[0][lane] += want * want;
                sums[1][lane] += got * got;
                sums[2][lane] += (got - want) * (got - want);
                sums[3][lane] += want * got;
            }
        }
    }
    sums.map(|lanes| lanes.iter().sum())
}
