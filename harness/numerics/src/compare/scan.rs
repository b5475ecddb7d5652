//! Running a metric over whole tensors.

use super::metric::Metric;
use super::scale::Units;
use super::shortcut::Shortcut;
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

/// Judges and tallies every pair of elements. A shortcut needs `W` and `G` to be the same.
pub(super) fn scan<const W: usize, const G: usize, M: Metric>(
    metric: M,
    shortcut: Option<Shortcut>,
    want: &[[u8; W]],
    got: &[[u8; G]],
    units: &Units,
) -> Tally {
    let scan_task = |task: usize| {
        let mut tally = Tally::new();
        for start in (task * TASK..want.len()).step_by(BLOCK).take(TASK / BLOCK) {
            let block = start..want.len().min(start + BLOCK);
            let (want, got) = (&want[block.clone()], &got[block]);
            let same_size = got.as_flattened().as_chunks().0;
            if !shortcut.is_some_and(|shortcut| shortcut.add(&mut tally, start, want, same_size)) {
                judge_block(metric, &mut tally, start, want, got, units);
            }
        }
        tally
    };
    let tasks = 0..want.len().div_ceil(TASK);
    if want.len() < PARALLEL_FROM {
        return tasks.map(scan_task).fold(Tally::new(), Tally::followed_by);
    }
    let tallies: Vec<Tally> = tasks.into_par_iter().map(scan_task).collect();
    tallies.into_iter().fold(Tally::new(), Tally::followed_by)
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
fn judge_block<const W: usize, const G: usize, M: Metric>(
    metric: M,
    tally: &mut Tally,
    start: usize,
    want: &[[u8; W]],
    got: &[[u8; G]],
    units: &Units,
) {
    let (mut errors, mut flags) = ([0.0; BLOCK], [0; BLOCK]);
    let (errors, flags) = (&mut errors[..want.len()], &mut flags[..want.len()]);
    // Each element's unit waits in the place of its error.
    units.fill(start, errors);
    for (((want, got), error), flags) in want.iter().zip(got).zip(&mut *errors).zip(&mut *flags) {
        let judgement = metric.judge(load(want), load(got), *error);
        (*error, *flags) = (judgement.error, judgement.flags);
    }
    tally.add(start, errors, flags);
}
