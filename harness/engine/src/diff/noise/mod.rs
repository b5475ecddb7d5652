//! `--noise`: holding a run's errors to those of runs that are known to be harmless.
//!
//! Each tensor is `measure`d in every run. The noise runs' errors give it a `level`, and its
//! `verdict` is by the `figure` that is furthest over that. docs/diff.md has the method, and
//! bench/noise.py is the trial behind the constants.

mod figure;
mod level;
mod measure;
mod verdict;

use super::samples::Samples;
use super::{AT_ONCE, Diff, Entry, jumps};
use level::Tensor;
use measure::Measured;
use rayon::prelude::*;
use verdict::Verdict;
use warpdiff_hal::Kind;
use warpdiff_numerics::Tolerance;
use warpdiff_results::{Problem, ProblemKind, Report, Status, TestResult};

/// If over this share of the tensors are all noise, the noise run is another run altogether.
const ALL_NOISE: f64 = 0.25;
const ALL_NOISE_WARNING: &str = "this is all rounding noise, so only its size was compared";
const TOO_NOISY: &str = "the noise is so large here that few faults could show\n\
    help: the noise run must have the same seed, data and weights; compare fewer steps if the runs \
    drift apart, or give this tensor a --tolerance";

/// What the noise runs say of each tensor.
pub struct Judge {
    /// Nothing for a tensor that is not held to the noise; or why its noise is not known.
    verdicts: Vec<Option<Result<Verdict, String>>>,
    /// Why the noise runs can vouch for nothing.
    problems: Vec<Problem>,
    /// Why they can vouch for nothing that passes.
    no_noise: Vec<String>,
    is_quiet: bool,
    jump: Option<String>,
}

impl Judge {
    pub fn new(plan: &Diff, samples: &Samples, entries: &[Entry]) -> Self {
        let measure = |entry: &Entry| match plan.tolerance_for(entry) {
            Some(_) => None,
            None => measure::measure(plan, samples, entry),
        };
        let groups = entries.chunks(AT_ONCE);
        let all: Vec<_> =
            groups.flat_map(|group| group.par_iter().map(measure).collect::<Vec<_>>()).collect();
        let known = Vec::from_iter(all.iter().map(|found| found.as_ref()?.as_ref().ok()));
        let tensors = entries.iter().zip(&known).enumerate();
        let tensors = Vec::from_iter(tensors.filter_map(|(at, (entry, &measured))| {
            Some(Tensor { at, entry, measured: measured? })
        }));

        let mut levels = level::levels(&tensors);
        let noisy = levels.tensors.values().filter(|level| level.is_too_noisy).count();
        if noisy as f64 > ALL_NOISE * tensors.len() as f64 {
            levels.tensors.values_mut().for_each(|level| level.is_all_noise = false);
        }
        let judge = |(at, found): (usize, &Option<Result<Measured, String>>)| {
            let measured = found.as_ref()?.as_ref().map_err(String::clone);
            Some(measured.map(|measured| verdict::judge(measured, &levels.tensors[&at])))
        };
        let errors = Vec::from_iter(known.iter().map(|measured| measured.as_ref()?.noise_l2));
        let mut judge = Self {
            verdicts: all.iter().enumerate().map(judge).collect(),
            problems: Vec::new(),
            no_noise: Vec::new(),
            is_quiet: levels.is_quiet,
            jump: jumps::describe(entries, &jumps::find(entries, &errors)),
        };
        judge.check_runs(plan, &tensors);
        judge
    }

    /// Notes each noise run that is a copy of WANT or of GOT.
    fn check_runs(&mut self, plan: &Diff, tensors: &[Tensor]) {
        let measured = || tensors.iter().map(|tensor| tensor.measured);
        for (run, path) in plan.noise.iter().enumerate().filter(|_| !tensors.is_empty()) {
            let same = |other: &std::path::Path, so: &str| {
                format!(
                    "{} has the same values as {}, so {so}\nhelp: --noise takes a third run, which \
                     differs from the first only in its order of rounding",
                    path.display(),
                    other.display()
                )
            };
            if measured().all(|tensor| tensor.noise[run].differing == 0) {
                self.no_noise.push(same(&plan.want, "it shows no noise"));
            } else if measured().all(|tensor| tensor.noise[run] == tensor.got) {
                let why = same(&plan.got, "nothing could fail");
                self.problems.push(Problem::new(ProblemKind::NothingCompared, why));
            }
        }
    }

    /// What the noise allows of each element of a tensor.
    pub fn tolerance(&self, at: usize) -> Option<&Tolerance> {
        Some(&self.verdicts[at].as_ref()?.as_ref().ok()?.tolerance)
    }

    /// Gives the result of a tensor's comparison the noise's verdict. `is_excused` if it is within a
    /// tolerance that the user stated, and `is_moot` after a suspect.
    pub fn decide(&self, at: usize, result: &mut TestResult, is_excused: bool, is_moot: bool) {
        let Some(verdict) = self.verdicts[at].as_ref() else { return };
        result.diff.noise = verdict.as_ref().ok().map(|verdict| verdict.noise.clone());
        if is_excused || result.status == Status::Error {
            return;
        }
        let (status, message) = match verdict {
            Err(why) => (Status::Error, Some(why.clone())),
            Ok(verdict) if verdict.noise.excess > 1.0 => {
                (Status::Fail, Some(verdict.finding.clone()))
            }
            Ok(verdict) if !verdict.is_too_noisy => (Status::Pass, None),
            Ok(verdict) if verdict.is_all_noise => {
                result.warnings.push(ALL_NOISE_WARNING.into());
                (Status::Pass, None)
            }
            Ok(_) => (if is_moot { Status::Skip } else { Status::Error }, Some(TOO_NOISY.into())),
        };
        let kind = (status == Status::Fail).then_some(Kind::Mismatch);
        (result.status, result.kind, result.message) = (status, kind, message);
    }

    /// Names the first suspect, and adds what there is to say of the noise runs.
    pub fn finish(self, entries: &[Entry], report: &mut Report) {
        let suspect = report.results.iter().position(|result| result.status == Status::Fail);
        report.first_suspect = Some(suspect.map(|at| entries[at].name.clone()));
        report.problems.extend(self.problems);
        report.warnings.extend(self.jump.map(|jump| {
            format!("the noise itself {jump}\nhelp: if a noise run has a fault, that excuses it")
        }));
        let Some(suspect) = suspect else {
            let problem = |why| Problem::new(ProblemKind::NothingCompared, why);
            return report.problems.extend(self.no_noise.into_iter().map(problem));
        };
        let excess = |result: &TestResult| Some(result.diff.noise.as_ref()?.excess);
        let is_close = excess(&report.results[suspect]).is_some_and(|excess| excess < 10.0);
        if self.is_quiet && self.no_noise.is_empty() && is_close && entries[suspect].moment > 0 {
            report.warnings.push(
                "hardly a rounding flipped in the noise, so a harmless run may be further out\n\
                 help: add another run with --noise"
                    .into(),
            );
        }
        report.warnings.extend(self.no_noise);

        let peers = entries.iter().zip(&report.results).filter(|(entry, result)| {
            entry.moment == entries[suspect].moment && result.status == Status::Fail
        });
        let peers = Vec::from_iter(peers);
        let is_one_list = peers
            .iter()
            .all(|(entry, _)| entry.list.is_some() && entry.list == entries[suspect].list);
        let furthest = peers.iter().filter_map(|(entry, result)| Some((entry, excess(result)?)));
        if let Some((entry, _)) = furthest.max_by(|a, b| a.1.total_cmp(&b.1))
            && peers.len() > 1
            && !is_one_list
        {
            report.warnings.push(format!(
                "the files don't say which of the first step's {} suspects came first; {} is the \
                 furthest out\nhelp: one .npz or .pt file for each step keeps the order",
                peers.len(),
                entry.name
            ));
        }
    }
}
