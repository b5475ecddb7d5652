//! `record --from`: a golden from inputs and outputs that another program saved.

use super::change::{Decision, GoldenChange};
use super::keep;
use crate::Context;
use crate::vacuity::Vacuity;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::Instant;
use warpdiff_hal::{Fault, Kind, Side};
use warpdiff_numerics::files::{self, Contents, Named};
use warpdiff_results::{Problem, Progress, Report, Status, TestResult};
use warpdiff_suite::golden::{Index, Provenance};
use warpdiff_suite::{Entry, Imported, Origin, Target, Test, walk};

/// Makes the one selected test's golden, with a case for each file. No kernel runs.
pub fn record_from(
    context: &Context,
    paths: &[PathBuf],
    force: bool,
    progress: &dyn Progress,
) -> Report {
    let start = Instant::now();
    let (entry, files) = match only_test(context).and_then(|entry| Ok((entry, case_files(paths)?)))
    {
        Ok(found) => found,
        Err(problem) => return Report::stopped_by("record", problem),
    };
    let label = context.options.label.clone();
    let mut result = TestResult { test: entry.name, label, ..TestResult::default() };
    let recorded = entry.test.map_err(Fault::from);
    match recorded.and_then(|test| write(context, &test, &files, force, &mut result.warnings)) {
        Ok(summary) => {
            (result.status, result.message) = (Status::Pass, Some(summary));
            result.cases = files.len() as u64;
        }
        Err(fault) => (result.kind, result.message) = (Some(fault.kind), Some(fault.to_string())),
    }
    result.seconds = start.elapsed().as_secs_f64();
    progress.begin(1);
    progress.finished(&result);
    let seconds = result.seconds;
    Report { command: "record".into(), results: vec![result], seconds, ..Report::default() }
}

fn only_test(context: &Context) -> Result<Entry, Problem> {
    let [entry] = <[Entry; 1]>::try_from(context.entries()?).map_err(|entries| {
        Problem::usage(format!(
            "--from records one test, and {} are selected\n\
             help: name its spec, or pass --filter NAME --exact",
            entries.len()
        ))
    })?;
    Ok(entry)
}

fn case_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Problem> {
    let mut all = Vec::new();
    for path in paths {
        let mut files = vec![path.clone()];
        if path.is_dir() {
            files = walk::files_below(path, |_| false).map_err(Problem::usage)?;
            // Beside files of the other kinds, one of PyTorch's may be a model's weights.
            let has =
                |kinds: &&[&str; 2]| files.iter().any(|file| walk::has_extension(file, *kinds));
            let kinds = Some(&["npz", "safetensors"]).filter(has).unwrap_or(&["pt", "pth"]);
            files.retain(|file| walk::has_extension(file, kinds));
        }
        if files.is_empty() {
            return Err(Problem::usage(format!(
                "there is no .npz, .safetensors or .pt file in {}",
                path.display()
            )));
        }
        all.extend(files);
    }
    Ok(all)
}

fn write(
    context: &Context,
    test: &Test,
    files: &[PathBuf],
    force: bool,
    warnings: &mut Vec<String>,
) -> Result<String, Fault> {
    if test.host.as_ref().is_some_and(|host| host.normalize.is_some()) {
        warnings.push("the saved outputs must already be as `normalize` leaves them".into());
    }
    let mut draft = context.store.draft(&test.name).map_err(fault)?;
    let mut change = GoldenChange::new(&context.store, test, context.store.index(&test.name));
    let vacuity = Vacuity::default();
    for file in files {
        let in_file = |why| format!("{}: {why}", file.display());
        let Imported { recipe, inputs, mut outputs, unused } =
            import(test, file).map_err(|why| fault(in_file(why)))?;
        if !unused.is_empty() {
            warnings.push(in_file(format!("the spec has no use for {}", unused.join(", "))));
        }
        if draft.cases().iter().any(|case| case.recipe == recipe) {
            return Err(fault(in_file("an earlier file has the same inputs".into())));
        }
        let (target, case) = (Target::cpu(Side::Cuda), (Origin::Given, &recipe));
        let buffers = test.buffers(&target, &recipe)?;
        change.add(&recipe, &inputs, &buffers, &outputs);
        let before = match keep::needs_inputs(test, case, &buffers) {
            true => test.inputs(&target, &recipe)?,
            false => Vec::new(),
        };
        let before = buffers.iter().zip(before);
        let before = before.filter_map(|(buffer, input)| Some((buffer.name.clone(), input?)));
        let samples = test.sample(case, &mut outputs, &before.collect());
        keep::observe(&vacuity, &buffers, &inputs, (&outputs, &samples));
        draft.add(Origin::Given, recipe, inputs, &outputs, &samples).map_err(fault)?;
    }
    warnings.extend(vacuity.check()?);

    let new = Index { recorded: Provenance::of_files(), cases: draft.cases().to_vec() };
    match change.decide(&new, force) {
        Decision::Keep(summary) => Ok(summary),
        Decision::Write(summary) => {
            warnings.extend(keep::size_warnings(test, &new));
            draft.commit(new.recorded).map(|()| summary).map_err(fault)
        }
        Decision::Refuse(summary) => Err(fault(summary).help("--force replaces it")),
    }
}

fn import(test: &Test, file: &Path) -> Result<Imported, String> {
    let Contents::Named(arrays) = files::open(file).map_err(|error| error.to_string())? else {
        return Err("it has one array, and a case has its inputs and its outputs\n\
                    help: save them all with numpy.savez"
            .into());
    };
    let Named { tensors, others, .. } = arrays;
    let arrays = tensors.into_iter().map(|(name, stored)| match stored {
        Ok(stored) => Ok((name, stored)),
        Err(error) => Err(format!("`{name}` can't be read: {error}")),
    });
    let arrays = arrays.collect::<Result<BTreeMap<_, _>, _>>()?;
    let mut imported = test.import(&arrays).map_err(|error| error.to_string())?;
    imported.unused.extend(others);
    Ok(imported)
}

fn fault(why: impl Display) -> Fault {
    Fault::new(Kind::Golden, why.to_string())
}
