//! `diff`: compare tensors that any program saved. It needs no project and no worker.

mod arrays;
mod goldens;
mod natural;
mod pair;
mod samples;
mod tensor_set;

pub use arrays::{Array, compare_arrays};

use goldens::Cases;
use natural::Natural;
use pair::Lookup;
use rayon::prelude::*;
use samples::Samples;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Instant;
use tensor_set::TensorSet;
pub(crate) use tensor_set::is_tensor_file;
use warpdiff_numerics::{Dtype, Tolerance};
use warpdiff_results::{Problem, ProblemKind, Progress, Report, Status, TestResult};

/// Tensors that are compared at once. Each holds a piece of either side in memory.
const AT_ONCE: usize = 8;
/// The most files that a warning names.
const NAMED_FILES: usize = 3;

/// Why `--dtype` takes no other.
pub const NAMED_DTYPES: &str =
    "files name every dtype but bf16, f8e4m3, f8e5m2, f8e4m3fnuz and f8e5m2fnuz";

/// A name, and what each side has under it.
type Pair = (String, Lookup, Lookup);

/// What to compare, and how.
#[derive(Clone, Debug, Default)]
pub struct Diff {
    /// The file or folder with the expected tensors.
    pub want: PathBuf,
    /// The one under test.
    pub got: PathBuf,
    /// For every tensor.
    pub tolerance: Tolerance,
    /// What raw bytes and unsigned integers of these sizes hold.
    pub dtypes: Vec<Dtype>,
    /// A tensor's name must contain one of these, if there are any.
    pub filters: Vec<String>,
    /// In dumps of `exec`: see [`crate::Rules::ignored`].
    pub ignored: Vec<String>,
    /// This comparison's column in a merged report.
    pub label: Option<String>,
}

/// Gives a result for each tensor of either side, in the natural order of the names.
pub fn diff(plan: &Diff, progress: &dyn Progress) -> Report {
    let start = Instant::now();
    if let Some(report) = crate::exec::diff_dumps(plan, progress) {
        return Report { seconds: start.elapsed().as_secs_f64(), ..report };
    }
    let mut report = Report { command: "diff".into(), ..Report::default() };
    let mut samples = Samples::default();
    match pairs(plan, &mut samples, &mut report.warnings) {
        Ok((pairs, cases)) => {
            report.results = judge_all(plan, &pairs, (&cases, &samples), progress)
        }
        Err(problem) => report.problems.push(problem),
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
    if !report.results.is_empty()
        && report.results.iter().all(|result| result.diff.elements == Some(0))
    {
        report.warnings.push("every tensor is empty, so only shapes and dtypes agree".into());
    }
    report.seconds = start.elapsed().as_secs_f64();
    report
}

fn judge_all(
    plan: &Diff,
    pairs: &[Pair],
    (cases, samples): (&Cases, &Samples),
    progress: &dyn Progress,
) -> Vec<TestResult> {
    let judge = |(name, want, got): &Pair| {
        let start = Instant::now();
        let result = pair::judge(plan, (name, samples), want.clone(), got.clone());
        let seconds = start.elapsed().as_secs_f64();
        let params = cases.params(name);
        TestResult { test: name.clone(), label: plan.label.clone(), params, seconds, ..result }
    };
    progress.begin(pairs.len());
    let groups = pairs.chunks(AT_ONCE);
    let results = groups.flat_map(|group| group.par_iter().map(judge).collect::<Vec<_>>());
    results.inspect(|result| progress.finished(result)).collect()
}

fn pairs(
    plan: &Diff,
    samples: &mut Samples,
    warnings: &mut Vec<String>,
) -> Result<(Vec<Pair>, Cases), Problem> {
    if plan.dtypes.iter().any(|dtype| *dtype != Dtype::Bf16 && !dtype.is_fp8()) {
        return Err(Problem::usage(format!("--dtype: {NAMED_DTYPES}")));
    }
    if !plan.ignored.is_empty() {
        return Err(Problem::usage(
            "--ignore is for two dumps of `exec`\nhelp: choose tensors with --filter",
        ));
    }
    let (want, got) = rayon::join(|| TensorSet::open(&plan.want), || TensorSet::open(&plan.got));
    let (mut want, mut got) = (want.map_err(Problem::usage)?, got.map_err(Problem::usage)?);
    let nothing = |message| Problem { kind: ProblemKind::NothingCompared, backend: None, message };
    for (side, path) in [(&want, &plan.want), (&got, &plan.got)] {
        if side.tensors.is_empty() {
            return Err(nothing(format!("there is no tensor in {}", path.display())));
        }
        samples.note(path, side);
    }
    let files = want.ignored.iter().chain(&got.ignored).map(|file| file.display().to_string());
    warnings.extend(passed_over(".npy, .npz, .safetensors and .pt files", files));
    let others = BTreeSet::from_iter(want.others.iter().chain(&got.others).cloned());
    warnings.extend(passed_over("tensors and numbers", others.into_iter()));
    let cases = goldens::pair(&mut want, &mut got, warnings);
    if got.nameless {
        name_after(&mut got, &want);
    } else if want.nameless {
        name_after(&mut want, &got);
    }

    let names: BTreeSet<Natural> = want.tensors.keys().chain(got.tensors.keys()).cloned().collect();
    let matches = |filter: &String, key: &Natural| key.name.contains(filter.as_str());
    let is_idle = |filter: &&String| !names.iter().any(|key| matches(filter, key));
    if let Some(idle) = plan.filters.iter().find(is_idle) {
        return Err(nothing(format!("--filter {idle} matches none of the tensors' names")));
    }
    let selected = names.into_iter().filter(|key| {
        plan.filters.is_empty() || plan.filters.iter().any(|filter| matches(filter, key))
    });
    let pair = |key: Natural| {
        let (want, got) = (want.tensors.remove(&key), got.tensors.remove(&key));
        (key.name, want, got)
    };
    Ok((selected.map(pair).collect(), cases))
}

/// A `.npy` file is compared with the other side's tensor, if that has just one.
fn name_after(nameless: &mut TensorSet, other: &TensorSet) {
    if let Some(name) = other.tensors.keys().next().filter(|_| other.tensors.len() == 1)
        && let Some((_, stored)) = nameless.tensors.pop_first()
    {
        nameless.tensors.insert(name.clone(), stored);
    }
}

/// A warning that names the first few of what was passed over.
fn passed_over(compared: &str, all: impl Iterator<Item = String>) -> Option<String> {
    let all = Vec::from_iter(all);
    let (names, rest) = all.split_at(all.len().min(NAMED_FILES));
    let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
    (!all.is_empty())
        .then(|| format!("only {compared} were compared, not {}{more}", names.join(", ")))
}
