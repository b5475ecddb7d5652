//! Tensors that a golden holds only a sample of.

use super::tensor_set::{TensorSet, at};
use crate::sampled::{self, Judged};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use warpdiff_hal::Kind;
use warpdiff_numerics::files::Stored;
use warpdiff_numerics::{
    Digest, Incomparable, Sample, SampleView, Tensor, Tolerance, compare_samples,
};
use warpdiff_results::{DiffPart, Status, TestResult};
use warpdiff_suite::golden::Index;
use warpdiff_suite::walk::has_extension;

/// For each file of a golden, what its sampled tensors are samples of, by their keys.
#[derive(Default)]
pub struct Samples(HashMap<PathBuf, HashMap<String, Sample>>);

impl Samples {
    /// Notes those of a side that was opened at `path`. A case's file does not say that it holds
    /// samples, so for a lone file the index beside it is read.
    pub fn note(&mut self, path: &Path, side: &TensorSet) {
        side.goldens.iter().for_each(|(folder, index)| self.add(&path.join(folder), index));
        if let Some(folder) = path.parent().filter(|_| has_extension(path, &["safetensors"]))
            && let Ok(index) = Index::in_folder(folder)
        {
            self.add(folder, &index);
        }
    }

    fn add(&mut self, folder: &Path, index: &Index) {
        for case in &index.cases {
            self.0.entry(folder.join(&case.file)).or_default().extend(case.samples());
        }
    }

    /// That of the tensor with this name, which ends in its key.
    pub fn get(&self, name: &str, stored: &Stored) -> Option<&Sample> {
        let key = name.rsplit('/').next().unwrap_or(name);
        self.0.get(stored.path())?.get(key)
    }

    pub fn is_golden(&self, stored: &Stored) -> bool {
        self.0.contains_key(stored.path())
    }
}

/// One of the two tensors, and what it is a sample of if it is one.
pub type Side<'a> = (&'a Stored, Option<&'a Sample>);

/// Compares two tensors, of which one at least is a sample like `sample`.
pub fn compare(
    name: &str,
    sample: &Sample,
    (want, got): (Side, Side),
    tolerance: &Tolerance,
) -> Result<TestResult, String> {
    let load = |(stored, _): Side| stored.load().map_err(|error| at(stored.path(), error));
    let (mut wanted, found) = (load(want)?, load(got)?);
    let taken = match want.1 {
        Some(own) => own.clone(),
        None => take(sample, &mut wanted).ok_or_else(|| Incomparable::Samples.to_string())?,
    };
    let wanted = SampleView { sample: &taken, kept: wanted.view() };
    let comparison = match got.1 {
        Some(sample) => {
            compare_samples(wanted, SampleView { sample, kept: found.view() }, tolerance)
        }
        None => sampled::against_whole(wanted, found.view(), tolerance),
    };
    let comparison = comparison.map_err(|why| match why {
        Incomparable::Samples => format!(
            "{why}\nhelp: record both goldens with one spec, or `run` one backend against the \
             other's golden"
        ),
        _ => why.to_string(),
    })?;
    let passed = comparison.passed();
    let Judged { buffer, sampled, fault, warning } =
        Judged::new((name, found.dtype), sample, tolerance, comparison);
    Ok(TestResult {
        status: if passed { Status::Pass } else { Status::Fail },
        kind: (!passed).then_some(Kind::Mismatch),
        max_ulp: buffer.comparison.max_ulp,
        diff: DiffPart {
            elements: Some(buffer.comparison.elements),
            mismatches: Some(buffer.comparison.mismatches),
            ..DiffPart::default()
        },
        message: fault.map(|fault| fault.to_string()),
        warnings: Vec::from_iter(warning),
        buffers: vec![buffer],
        sampled: Some(sampled),
        ..TestResult::default()
    })
}

/// Cuts a whole tensor down to the elements that `like` kept of another.
fn take(like: &Sample, tensor: &mut Tensor) -> Option<Sample> {
    let sample = like.retake(tensor.view(), Digest::of(&tensor.bytes))?;
    *tensor = sample.cut(tensor.view())?;
    Some(sample)
}
