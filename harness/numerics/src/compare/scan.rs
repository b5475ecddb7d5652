//! Running a metric over whole tensors.

use super::metric::Metric;
use super::scale::Units;
use super::shortcut::Shortcut;
use super::survey::Tiny;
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

/// What a scan needs besides the elements.
pub(super) struct Scan<'a> {
    /// Needs both sides' elements to have one size.
    pub shortcut: Option<Shortcut>,
    pub units: &'a Units,
    /// The flat index of the first element.
    pub first: usize,
    /// The shape of the whole tensors, if they are surveyed.
    pub survey: Option<&'a [usize]>,
    pub tiny: Option<[Tiny; 2]>,
}

impl Scan<'_> {
    /// Judges every pair of elements, and adds them to the tally.
    pub fn run<const W: usize, const G: usize, M: Metric>(
        &self,
        metric: M,
        want: &[[u8; W]],
        got: &[[u8; G]],
        tally: &mut Tally,
    ) {
        let scan_task = |task: usize| {
            let mut tally = Tally::new(self.survey);
            for start in (task * TASK..want.len()).step_by(BLOCK).take(TASK / BLOCK) {
                let block = start..want.len().min(start + BLOCK);
                self.block(metric, &mut tally, start, &want[block.clone()], &got[block]);
            }
            tally
        };
        let tasks = 0..want.len().div_ceil(TASK);
        if want.len() < PARALLEL_FROM {
            return tasks.for_each(|task| tally.append(scan_task(task)));
        }
        let tallies: Vec<Tally> = tasks.into_par_iter().map(scan_task).collect();
        tallies.into_iter().for_each(|later| tally.append(later));
    }

    fn block<const W: usize, const G: usize, M: Metric>(
        &self,
        metric: M,
        tally: &mut Tally,
        start: usize,
        want: &[[u8; W]],
        got: &[[u8; G]],
    ) {
        let (index, differing) = (self.first + start, tally.differing());
        let same_size = got.as_flattened().as_chunks().0;
        if !self.shortcut.is_some_and(|shortcut| shortcut.add(tally, index, want, same_size)) {
            judge_block(metric, tally, start, want, got, self);
        }
        if tally.differing() > differing
            && let Some((surveyor, tiny)) = tally.surveyor.as_mut().zip(self.tiny)
        {
            surveyor.add_subnormals(tiny, want, got);
        }
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
fn judge_block<const W: usize, const G: usize, M: Metric>(
    metric: M,
    tally: &mut Tally,
    start: usize,
    want: &[[u8; W]],
    got: &[[u8; G]],
    scan: &Scan,
) {
    let (mut errors, mut flags) = ([0.0; BLOCK], [0; BLOCK]);
    let (errors, flags) = (&mut errors[..want.len()], &mut flags[..want.len()]);
    // Each element's unit waits in the place of its error.
    scan.units.fill(start, errors);
    for (((want, got), error), flags) in want.iter().zip(got).zip(&mut *errors).zip(&mut *flags) {
        let judgement = metric.judge(load(want), load(got), *error);
        (*error, *flags) = (judgement.error, judgement.flags);
    }
    tally.add(scan.first + start, errors, flags);
}
