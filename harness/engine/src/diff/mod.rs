//! `diff`: compare tensors that any program saved. It needs no project and no worker.
//!
//! `pairing` lists the tensors in their order of execution, and `pair` compares each under its
//! tolerance. With `--noise`, `noise` gives the verdicts; without, `jumps` says where to look.

mod arrays;
mod goldens;
mod jumps;
mod natural;
mod noise;
mod pair;
mod pairing;
mod patterns;
mod reader;
mod rounding;
mod samples;
mod steps;
mod tensor_set;

pub use arrays::{Array, compare_arrays};
pub use patterns::NamedTolerance;
pub use steps::has_step;

use goldens::Cases;
use pairing::Entry;
use rayon::prelude::*;
use samples::Samples;
use std::path::PathBuf;
use std::time::Instant;
pub(crate) use tensor_set::is_tensor_file;
use warpdiff_numerics::{Dtype, Tolerance};
use warpdiff_results::{DiffPart, Progress, Report, Status, TestResult};

/// Tensors that are compared at once. Each holds a piece of either side in memory.
const AT_ONCE: usize = 8;

/// Why `--dtype` takes no other.
pub const NAMED_DTYPES: &str =
    "files name every dtype but bf16, f8e4m3, f8e5m2, f8e4m3fnuz and f8e5m2fnuz";

/// What to compare, and how.
#[derive(Clone, Debug, Default)]
pub struct Diff {
    /// The file or folder with the expected tensors.
    pub want: PathBuf,
    /// The one under test.
    pub got: PathBuf,
    /// Runs that differ from `want` only harmlessly.
    pub noise: Vec<PathBuf>,
    /// For every tensor that has no other.
    pub tolerance: Tolerance,
    /// The last that covers a tensor takes the place of `tolerance` and of the noise.
    pub tolerances: Vec<NamedTolerance>,
    /// What raw bytes and unsigned integers of these sizes hold.
    pub dtypes: Vec<Dtype>,
    /// A tensor's name must contain one of these, if there are any.
    pub filters: Vec<String>,
    /// In dumps of `exec`: see [`crate::Rules::ignored`].
    pub ignored: Vec<String>,
    /// This comparison's column in a merged report.
    pub label: Option<String>,
}

impl Diff {
    /// The tolerance that a tensor has by its name.
    fn tolerance_for(&self, entry: &Entry) -> Option<&Tolerance> {
        self.tolerances.iter().rfind(|named| named.covers(entry)).map(|named| &named.tolerance)
    }
}

/// Gives a result for each tensor of either side.
pub fn diff(plan: &Diff, progress: &dyn Progress) -> Report {
    let start = Instant::now();
    let report = crate::exec::diff_dumps(plan, progress).unwrap_or_else(|| tensors(plan, progress));
    Report { seconds: start.elapsed().as_secs_f64(), ..report }
}

fn tensors(plan: &Diff, progress: &dyn Progress) -> Report {
    let first_suspect = (!plan.noise.is_empty()).then_some(None);
    let mut report = Report { command: "diff".into(), first_suspect, ..Report::default() };
    let mut samples = Samples::default();
    let (entries, cases) = match pairing::entries(plan, &mut samples, &mut report.warnings) {
        Ok(found) => found,
        Err(problem) => return Report { problems: vec![problem], ..report },
    };
    progress.begin(entries.len());
    let noise = (!plan.noise.is_empty()).then(|| noise::Judge::new(plan, &samples, &entries));
    report.results = judge_all(plan, &entries, (&cases, &samples), noise.as_ref(), progress);
    match noise {
        Some(noise) => noise.finish(&entries, &mut report),
        None => note_jumps(&entries, &mut report),
    }

    let first = |wanted: fn(&TestResult) -> bool| {
        report.results.iter().find(|result| wanted(result)).map(|result| result.test.clone())
    };
    report.first_failing = first(|result| result.status == Status::Fail);
    report.first_differing = first(|result| {
        let mut found = result.buffers.iter().map(|buffer| &buffer.comparison);
        result.status == Status::Fail
            || found.any(|found| found.identical < found.elements)
            || result.sampled.is_some_and(|sampled| sampled.is_partial())
    });
    if report.results.iter().all(|result| result.diff.elements == Some(0)) {
        report.warnings.push("every tensor is empty, so only shapes and dtypes agree".into());
    }
    report
}

fn judge_all(
    plan: &Diff,
    entries: &[Entry],
    (cases, samples): (&Cases, &Samples),
    noise: Option<&noise::Judge>,
    progress: &dyn Progress,
) -> Vec<TestResult> {
    let is_stated = plan.tolerance != Tolerance::default();
    let compare = |&(at, entry): &(usize, &Entry)| {
        let start = Instant::now();
        let of_noise = noise.filter(|_| !is_stated).and_then(|noise| noise.tolerance(at));
        let tolerance = plan.tolerance_for(entry).or(of_noise).unwrap_or(&plan.tolerance);
        let result = pair::judge(plan, tolerance, entry, samples);
        let (series, step) = (Some(entry.stamp.series.clone()), entry.stamp.step());
        let result = TestResult {
            test: entry.name.clone(),
            label: plan.label.clone(),
            params: cases.params(&entry.name),
            diff: DiffPart { series, step, ..result.diff },
            seconds: start.elapsed().as_secs_f64(),
            ..result
        };
        (at, result)
    };
    let mut has_suspect = false;
    let decide = |(at, mut result): (usize, TestResult)| {
        if let Some(noise) = noise {
            let is_excused = is_stated && result.status == Status::Pass;
            noise.decide(at, &mut result, is_excused, has_suspect);
            has_suspect |= result.status == Status::Fail;
        }
        progress.finished(&result);
        result
    };
    let entries = Vec::from_iter(entries.iter().enumerate());
    let groups = entries.chunks(AT_ONCE);
    groups.flat_map(|group| group.par_iter().map(compare).collect::<Vec<_>>()).map(decide).collect()
}

fn note_jumps(entries: &[Entry], report: &mut Report) {
    let errors = Vec::from_iter(report.results.iter().map(|result| result.diff.relative_l2));
    let found = jumps::find(entries, &errors);
    found.iter().for_each(|jump| report.results[jump.at].diff.jumps = true);
    report.warnings.extend(jumps::describe(entries, &found).map(|jump| {
        format!("the relative L2 error {jump}\nhelp: --noise tells a fault from harmless drift")
    }));
}
