//! Errors that jump from one step to the next. Noise grows slowly, and a fault starts at once.

use super::rounding::{self, FEW};
use super::{Entry, reader};
use std::collections::{HashMap, HashSet};
use warpdiff_numerics::statistics::Profile;

/// An error jumps if it is this many times the greatest that its series has had.
const JUMP: f64 = 2.0;
/// The same for a tensor of few elements, whose error varies more.
const JUMP_OF_FEW: f64 = 30.0;
/// The first flipped roundings spread through a run within a step or two, up to this many roundings.
const ERUPTION: f64 = 5.0;

/// A tensor whose error jumped.
pub struct Jump {
    /// Its index.
    pub at: usize,
    /// The greatest relative L2 error of its series before.
    before: f64,
    error: f64,
}

/// The jumps among these relative L2 errors, in order.
pub fn find(entries: &[Entry], errors: &[Option<f64>]) -> Vec<Jump> {
    let stepped = entries.iter().zip(errors).enumerate().filter_map(|(at, (entry, &error))| {
        let want = entry.want.as_ref()?.as_ref().ok()?;
        entry.stamp.step().filter(|_| want.description.dtype.is_float())?;
        Some((at, entry, want, error?))
    });
    let mut seen = HashSet::new();
    let differing = stepped.clone().filter(|&(.., error)| error > 0.0);
    let firsts = differing.filter(|(_, entry, ..)| seen.insert(&entry.stamp.series));
    let rounding = rounding::of_run(firsts.filter_map(|(_, _, want, _)| {
        let profile = reader::profile(want).ok()?;
        Some(rounding::of(Profile::precision(want.description.dtype, [&profile])))
    }));

    let mut jumps = Vec::new();
    let mut greatest = HashMap::<&str, f64>::new();
    // The greatest error of any large tensor: so far, and before this step.
    let (mut so_far, mut earlier, mut moment) = (0.0, 0.0, 0);
    for (at, entry, want, error) in stepped {
        if entry.moment != moment {
            (earlier, moment) = (so_far, entry.moment);
        }
        let is_small = (want.description.shape.iter().product::<usize>() as u64) < FEW;
        let floor = if earlier < 2.0 * rounding { ERUPTION * rounding } else { rounding };
        if let Some(&before) = greatest.get(&*entry.stamp.series) {
            let usual = floor.max(before * rounding::margin(before));
            if error > usual * if is_small { JUMP_OF_FEW } else { JUMP } {
                jumps.push(Jump { at, before, error });
            }
        }
        let greatest = greatest.entry(&entry.stamp.series).or_default();
        *greatest = greatest.max(error);
        so_far = if is_small { so_far } else { error.max(so_far) };
    }
    jumps
}

/// `jumps at step12/y, from 5.1e-3 at most to 2.1e-2`, for the first.
pub fn describe(entries: &[Entry], jumps: &[Jump]) -> Option<String> {
    let Jump { at, before, error } = jumps.first()?;
    let more = match jumps.len() - 1 {
        0 => String::new(),
        more => format!(", and then in {more} more"),
    };
    Some(format!("jumps at {}, from {before:.1e} at most to {error:.1e}{more}", entries[*at].name))
}
