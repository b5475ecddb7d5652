//! Running a metric over whole tensors.

use super::metric::Metric;
use super::scale::Units;
use super::tally::Tally;
use crate::tensor::load;
use multiversion::multiversion;
use rayon::prelude::*;

/// Elements that are judged and then tallied together, while they are in the first-level cache.
pub(super) const BLOCK: usize = 1024;
/// Elements that one thread takes at a time.
pub(super) const TASK: usize = 64 * BLOCK;
/// Fewer elements than this are done before a pool of threads would wake.
pub(super) const PARALLEL_FROM: usize = 4 * TASK;

/// Judges and tallies every pair of elements.
pub(super) fn scan<const W: usize, const G: usize, M: Metric>(
    metric: M,
    want: &[[u8; W]],
    got: &[[u8; G]],
    units: &Units,
) -> Tally {
    if want.len() < PARALLEL_FROM {
        return scan_part(metric, want, got, units, 0);
    }
    let parts = want.par_chunks(TASK).zip(got.par_chunks(TASK)).enumerate();
    let tallies: Vec<Tally> =
        parts.map(|(part, (want, got))| scan_part(metric, want, got, units, part * TASK)).collect();
    tallies.iter().fold(Tally::new(), Tally::followed_by)
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
fn scan_part<const W: usize, const G: usize, M: Metric>(
    metric: M,
    want: &[[u8; W]],
    got: &[[u8; G]],
    units: &Units,
    first: usize,
) -> Tally {
    let mut tally = Tally::new();
    let (mut errors, mut flags) = ([0.0; BLOCK], [0; BLOCK]);
    for (block, (want, got)) in want.chunks(BLOCK).zip(got.chunks(BLOCK)).enumerate() {
        let start = first + block * BLOCK;
        let (errors, flags) = (&mut errors[..want.len()], &mut flags[..want.len()]);
        // Each element's unit waits in the place of its error.
        units.fill(start, errors);
        for (((want, got), error), flags) in want.iter().zip(got).zip(&mut *errors).zip(&mut *flags)
        {
            let judgement = metric.judge(load(want), load(got), *error);
            (*error, *flags) = (judgement.error, judgement.flags);
        }
        tally.add(start, errors, flags);
    }
    tally
}
