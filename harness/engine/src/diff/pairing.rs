//! Which tensors are compared, and in what order.

use super::goldens::{self, Cases};
use super::natural::Natural;
use super::pair::Lookup;
use super::samples::Samples;
use super::steps::Stamp;
use super::tensor_set::TensorSet;
use super::{Diff, NAMED_DTYPES};
use rayon::prelude::*;
use std::collections::BTreeSet;
use warpdiff_numerics::Dtype;
use warpdiff_results::{Problem, ProblemKind};

/// The most files or values that a warning names.
const NAMED: usize = 3;

/// A name, and what each run has under it.
pub struct Entry {
    pub name: String,
    pub stamp: Stamp,
    /// How many other steps come before its own.
    pub moment: usize,
    /// The file that gave it its place, if that keeps the order of execution.
    pub list: Option<String>,
    pub want: Lookup,
    pub got: Lookup,
    pub noise: Vec<Lookup>,
}

/// The tensors of WANT and GOT that the filters select, in the order of execution as far as known.
pub fn entries(
    plan: &Diff,
    samples: &mut Samples,
    warnings: &mut Vec<String>,
) -> Result<(Vec<Entry>, Cases), Problem> {
    if plan.dtypes.iter().any(|dtype| *dtype != Dtype::Bf16 && !dtype.is_fp8()) {
        return Err(Problem::usage(format!("--dtype: {NAMED_DTYPES}")));
    }
    if !plan.ignored.is_empty() {
        return Err(Problem::usage(
            "--ignore is for two dumps of `exec`\nhelp: choose tensors with --filter",
        ));
    }
    let paths = Vec::from_iter([&plan.want, &plan.got].into_iter().chain(&plan.noise));
    let sides: Vec<_> = paths.par_iter().map(|path| TensorSet::open(path)).collect();
    let mut sides = sides.into_iter().collect::<Result<Vec<_>, _>>().map_err(Problem::usage)?;
    for (side, path) in sides.iter().zip(paths) {
        if side.tensors.is_empty() {
            return Err(nothing(format!("there is no tensor in {}", path.display())));
        }
        samples.note(path, side);
    }
    warnings.extend(left_out(&sides[..2]));
    let [want, got, noise @ ..] = &mut sides[..] else {
        unreachable!("there are two paths or more")
    };
    let cases = goldens::pair(want, got, warnings);
    if got.nameless {
        name_after(got, want);
    } else if want.nameless {
        name_after(want, got);
    }
    for other in &mut *noise {
        goldens::pair(want, other, warnings);
        if other.nameless || want.nameless {
            name_after(other, want);
        }
    }

    let names: BTreeSet<Natural> = want.tensors.keys().chain(got.tensors.keys()).cloned().collect();
    let matches = |filter: &String, key: &Natural| key.name.contains(filter.as_str());
    let is_idle = |filter: &&String| !names.iter().any(|key| matches(filter, key));
    if let Some(idle) = plan.filters.iter().find(is_idle) {
        return Err(nothing(format!("--filter {idle} matches none of the tensors' names")));
    }
    let is_selected = |name: &str| {
        plan.filters.is_empty() || plan.filters.iter().any(|filter| name.contains(filter))
    };
    let entry = |key: Natural| {
        let place =
            [&*want, &*got].into_iter().find_map(|side| side.places.get(&key.name)).cloned();
        let entry = Entry {
            stamp: Stamp::of(&key.name),
            moment: 0,
            list: place.as_ref().map(|place| place.file.clone()),
            want: want.tensors.remove(&key),
            got: got.tensors.remove(&key),
            noise: noise.iter_mut().map(|other| other.tensors.remove(&key)).collect(),
            name: key.name.clone(),
        };
        (place.map_or((key, 0), |place| (Natural::new(place.file), place.index)), entry)
    };
    let mut entries = Vec::from_iter(names.into_iter().map(entry));
    entries.sort_by(|a, b| a.0.cmp(&b.0));
    let mut entries = Vec::from_iter(entries.into_iter().map(|(_, entry)| entry));
    if let Some(idle) =
        plan.tolerances.iter().find(|named| !entries.iter().any(|it| named.covers(it)))
    {
        let why = format!("--tolerance {} matches none of the tensors' names", idle.pattern);
        return Err(Problem::usage(why + "\nhelp: a pattern is for a whole name; `*` is any text"));
    }
    entries.retain(|entry| is_selected(&entry.name));
    if !plan.noise.is_empty() {
        put_gradients_last(&mut entries);
    }
    put_in_time(&mut entries);
    Ok((entries, cases))
}

/// Where the files keep no order, the likely one: the backward pass comes after the forward pass,
/// and takes the layers in reverse.
fn put_gradients_last(entries: &mut [Entry]) {
    let is_backward = |entry: &Entry| entry.list.is_none() && entry.name.contains("grad");
    entries.sort_by_key(is_backward);
    let forward = entries.partition_point(|entry| !is_backward(entry));
    entries[forward..].reverse();
}

/// Sorts by step, with what has none last, unless a single file gives the order of all.
fn put_in_time(entries: &mut [Entry]) {
    let time = |entry: &Entry| (entry.stamp.time.is_empty(), entry.stamp.time.clone());
    if entries.iter().any(|entry| entry.list.is_none() || entry.list != entries[0].list) {
        entries.sort_by_cached_key(time);
    }
    let times = Vec::from_iter(BTreeSet::from_iter(entries.iter().map(time)));
    for entry in entries {
        let own = time(entry);
        entry.moment = times.partition_point(|other| *other < own);
    }
}

fn nothing(message: String) -> Problem {
    Problem::new(ProblemKind::NothingCompared, message)
}

/// A `.npy` file is compared with the other side's tensor, if each has just one.
fn name_after(nameless: &mut TensorSet, other: &TensorSet) {
    if let Some(name) = other.tensors.keys().next()
        && (nameless.tensors.len(), other.tensors.len()) == (1, 1)
        && let Some((_, stored)) = nameless.tensors.pop_first()
    {
        nameless.tensors.insert(name.clone(), stored);
    }
}

/// Warnings of the files and the values that are not compared.
fn left_out(sides: &[TensorSet]) -> impl Iterator<Item = String> {
    let files = sides.iter().flat_map(|side| &side.ignored).map(|file| file.display().to_string());
    let files = some_of(files.collect()).map(|files| {
        format!("only .npy, .npz, .safetensors and .pt files were compared, not {files}")
    });
    let values = BTreeSet::from_iter(sides.iter().flat_map(|side| &side.others));
    let values = some_of(values.into_iter().cloned().collect())
        .map(|values| format!("only tensors and numbers were compared, not {values}"));
    files.into_iter().chain(values)
}

fn some_of(names: Vec<String>) -> Option<String> {
    match names.split_at_checked(NAMED) {
        Some((named, more @ [_, ..])) => {
            Some(format!("{} and {} more", named.join(", "), more.len()))
        }
        _ => (!names.is_empty()).then(|| names.join(", ")),
    }
}
