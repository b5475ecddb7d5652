//! `--dump`, and `diff` of two dumps.
//!
//! A run is two files. `NAME.safetensors` has the data that reached the host, with a tensor for each
//! allocation, and any program can read it. `NAME.run` has the rest of the record.

use super::judgement::Judgement;
use super::observed::{Observed, Runs};
use super::outcome::{Held, Run};
use super::values::Rules;
use super::{arrivals, culprit, elements::Elements};
use crate::Diff;
use crate::verdict::Verdict;
use indexmap::{IndexMap, IndexSet};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use warpdiff_hal::{Fault, Kind};
use warpdiff_numerics::{Dtype, TensorView, files};
use warpdiff_results::{Problem, Progress, Report, TestResult};
use warpdiff_runtime::record::Contents;
use warpdiff_suite::walk::{files_below, has_extension};

/// How a `.run` file starts. The number changes whenever the record does.
const MAGIC: &[u8] = b"warpdiff run 1\n";
const RUN: &str = "run";

/// For each allocation that any came from, its distinct data in order, and its first arrival.
fn tensors(run: &Observed) -> IndexMap<String, (IndexSet<&Contents>, usize)> {
    let mut tensors = IndexMap::<_, (IndexSet<_>, _)>::new();
    for (at, arrival) in run.record.arrivals.iter().enumerate() {
        let name = format!("allocation{}", arrival.allocation + 1);
        tensors.entry(name).or_insert((IndexSet::new(), at)).0.insert(&arrival.contents);
    }
    tensors
}

fn paths(folder: &Path, name: &str) -> [PathBuf; 2] {
    [RUN, "safetensors"].map(|extension| folder.join(format!("{name}.{extension}")))
}

/// Removes an earlier dump, so that it can't be taken for this run's.
pub fn remove(folder: &Path, name: &str) {
    paths(folder, name).iter().for_each(|path| _ = fs::remove_file(path));
}

pub fn write(folder: &Path, name: &str, run: &Run) -> Result<(), Problem> {
    let write = || -> Result<(), Box<dyn Error>> {
        let (observed, mut all) = (&run.observed, Vec::new());
        let record = &observed.record;
        for (name, (distinct, first)) in tensors(observed) {
            let bytes = distinct.iter().map(|contents| record.store.bytes(contents));
            let bytes = bytes
                .collect::<Option<Vec<_>>>()
                .ok_or("more data reached the host than the 1 GiB that is kept of a run")?;
            let (first, bytes, mut elements) =
                (&record.arrivals[first], bytes.concat(), Elements::default());
            elements.extend(
                observed,
                first.allocation,
                &first.views,
                first.offset..first.offset + first.contents.len,
            );
            let dtype = elements.dtype(None).filter(|dtype| bytes.len() % dtype.size() == 0);
            let dtype = dtype.unwrap_or(Dtype::U8);
            all.push((name, dtype, [bytes.len() / dtype.size()], bytes));
        }
        let views = all.iter().map(|(name, dtype, shape, bytes)| {
            (&**name, TensorView { dtype: *dtype, shape, bytes })
        });
        let mut rest = run.clone();
        rest.observed.record.store.keep_only(record.traced());
        rest.observed.record.images.iter_mut().for_each(|image| image.clear());
        let [record, data] = paths(folder, name);
        fs::create_dir_all(folder)?;
        fs::write(data, files::write_safetensors(&Vec::from_iter(views))?)?;
        Ok(fs::write(record, encode(&rest)?)?)
    };
    write().map_err(|why| {
        Problem::usage(format!("can't write the dump in {}: {why}", folder.display()))
    })
}

/// The bytes of a `.run` file.
pub fn encode(run: &Run) -> Result<Vec<u8>, rmp_serde::encode::Error> {
    Ok([MAGIC, &rmp_serde::to_vec_named(run)?].concat())
}

/// Whether some bytes are a `.run` file, which is then compared with itself. For the fuzz target.
pub fn is_run(bytes: &[u8]) -> bool {
    parse(bytes).map(|run| compare(&Rules::default(), TestResult::default(), &run, &run)).is_ok()
}

fn parse(bytes: &[u8]) -> Result<Run, &'static str> {
    let bytes = bytes
        .strip_prefix(MAGIC)
        .ok_or("it is not from `exec --dump` of this version of warpdiff")?;
    let damaged = "it is truncated or damaged";
    let mut run: Run = rmp_serde::from_slice(bytes).map_err(|_| damaged)?;
    let record = std::mem::take(&mut run.observed.record).checked();
    run.observed.record = record.filter(|_| run.observed.types.is_sound()).ok_or(damaged)?;
    Ok(run)
}

fn read(path: &Path) -> Result<Run, Fault> {
    let unreadable = |path: &Path, why: &dyn std::fmt::Display| {
        Fault::new(Kind::Golden, format!("can't read {}: {why}", path.display()))
    };
    let bytes = |path: &Path| fs::read(path).map_err(|error| unreadable(path, &error));
    let mut run = parse(&bytes(path)?).map_err(|why| unreadable(path, &why))?;
    let path = path.with_extension("safetensors");
    let saved = files::read_safetensors(&bytes(&path)?).map_err(|why| unreadable(&path, &why))?;
    let saved = HashMap::<_, _>::from_iter(saved);
    let (mut store, mut read) = (std::mem::take(&mut run.observed.record.store), HashMap::new());
    for (name, (distinct, first)) in tensors(&run.observed) {
        let unfit = || {
            unreadable(
                &path,
                &format!("`{name}` is missing, or has another size than its run says"),
            )
        };
        let mut rest = &saved.get(&name).ok_or_else(unfit)?.bytes[..];
        for contents in distinct {
            let bytes = rest.split_off(..contents.len as usize).ok_or_else(unfit)?;
            let found = store.add(bytes, contents.unwritten.clone(), &mut { u64::MAX });
            read.insert((run.observed.record.arrivals[first].allocation, contents.clone()), found);
        }
        rest.is_empty().then_some(()).ok_or_else(unfit)?;
    }
    for arrival in &mut run.observed.record.arrivals {
        arrival.contents = read[&(arrival.allocation, arrival.contents.clone())].clone();
    }
    run.observed.record.store = store;
    Ok(run)
}

/// The dumps at a path by their names, and the tensor files there that are no part of one.
fn find(path: &Path) -> (BTreeMap<String, PathBuf>, Vec<PathBuf>) {
    let (files, base) = match path.is_dir() {
        true => (files_below(path, |_| false).unwrap_or_default(), path),
        false => (vec![path.with_extension("safetensors")], path.parent().unwrap_or(path)),
    };
    let (dumps, others): (Vec<_>, _) =
        files.into_iter().filter(|file| crate::diff::is_tensor_file(file)).partition(|file| {
            has_extension(file, &["safetensors"]) && file.with_extension(RUN).is_file()
        });
    let named = |file: PathBuf| {
        let name = file.strip_prefix(base).unwrap_or(&file).with_extension("");
        (name.display().to_string(), file.with_extension(RUN))
    };
    (dumps.into_iter().map(named).collect(), others)
}

/// What `diff` gives, if both its paths hold dumps: a result for each program.
pub fn diff(plan: &Diff, progress: &dyn Progress) -> Option<Report> {
    let [(want, strays), (mut got, more)] = [&plan.want, &plan.got].map(|path| find(path));
    if want.is_empty() || got.is_empty() {
        return None;
    }
    if let Some(stray) = strays.iter().chain(&more).next() {
        let why = format!(
            "{} is no part of a dump of `exec`, and dumps are compared on their own\nhelp: give \
             --dump a folder of its own",
            stray.display()
        );
        return Some(Report::stopped_by("diff", Problem::usage(why)));
    }
    if !plan.noise.is_empty() || !plan.tolerances.is_empty() {
        let why = "--noise and --tolerance are for named tensors, and these are dumps of `exec`";
        return Some(Report::stopped_by("diff", Problem::usage(why)));
    }
    // A program and its port may have different names.
    if (want.len(), got.len()) == (1, 1) {
        got = want.keys().cloned().zip(got.into_values()).collect();
    }
    let rules = Rules {
        tolerance: plan.tolerance.clone(),
        dtype: plan.dtypes.first().copied(),
        ignored: plan.ignored.clone(),
    };
    let mut names = BTreeSet::from_iter(want.keys().chain(got.keys()));
    names.retain(|name| {
        plan.filters.is_empty() || plan.filters.iter().any(|text| name.contains(text))
    });
    progress.begin(names.len());
    let judge = |name: &String| {
        let start =
            TestResult { test: name.clone(), label: plan.label.clone(), ..TestResult::default() };
        let load = |dumps: &BTreeMap<String, PathBuf>, folder: &Path| match dumps.get(name) {
            Some(path) => read(path),
            None => {
                Err(Fault::new(Kind::Mismatch, format!("it is missing from {}", folder.display())))
            }
        };
        match load(&want, &plan.want).and_then(|want| Ok((want, load(&got, &plan.got)?))) {
            Ok((want, got)) => compare(&rules, start, &want, &got),
            Err(fault) => {
                let mut verdict = Verdict::of(start);
                verdict.stopped(fault);
                verdict.finish(None, false)
            }
        }
    };
    let results =
        Vec::from_iter(names.into_iter().map(judge).inspect(|result| progress.finished(result)));
    let first_failing =
        results.iter().find(|result| result.is_red()).map(|result| result.test.clone());
    let is_idle = results.is_empty() || results.iter().any(super::is_idle);
    let problems = Vec::from_iter(is_idle.then(super::nothing_compared));
    Some(Report { command: "diff".into(), results, first_failing, problems, ..Report::default() })
}

fn compare(rules: &Rules, start: TestResult, want: &Run, got: &Run) -> TestResult {
    let runs = Runs::new(&want.observed, &got.observed);
    let judge = || {
        let compared = arrivals::compare(&runs, rules);
        let first = compared.differences().next();
        let culprit = first
            .and_then(|first| culprit::behind(&runs, rules, first.arrivals, first.agreement.error));
        Judgement::new(&runs, &compared, culprit.map(|culprit| (&got.observed, culprit)), &[])
    };
    let held = match (want.has_failed(), got.faults.is_empty()) {
        (true, _) => Held::ToFailure(want.observed.backend.clone()),
        (false, true) => Held::To(judge()),
        (false, false) => Held::Alone,
    };
    let start = TestResult {
        launches: Some(got.observed.record.launch_count),
        backend: got.observed.backend.clone(),
        emulated: got.observed.emulated,
        reference: Some(format!("from {}", want.observed.backend)),
        ..start
    };
    got.result(Verdict::of(start), held)
}
