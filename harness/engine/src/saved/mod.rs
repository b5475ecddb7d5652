//! Saved cases: one JSON file with all that it takes to run a failure again, anywhere.

mod load;
mod save;

pub use load::{LoadedCase, load_case};
pub(crate) use save::{explain_line, pack, save};

use crate::comparator::{Comparator, CompiledTest, Expected};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use warpdiff_hal::Kind;
use warpdiff_numerics::{Digest, Tensor, files};
use warpdiff_suite::golden::{Provenance, Samples};
use warpdiff_suite::{Bundle, Bytes, Recipe};
use warpdiff_worker::BackendName;

#[derive(Debug, Serialize, Deserialize)]
struct SavedCase {
    /// Its recipe's, which is expanded as in a golden of that format; or 2 if its spec asks for
    /// samples.
    format: u64,
    test: String,
    /// From the project's root, if it is below that.
    spec: PathBuf,
    /// Whether there is no such file, since `exec` wrote the spec for one of a program's launches.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_from_program: bool,
    kind: Kind,
    backend: String,
    reference: String,
    recipe: Recipe,
    defines: IndexMap<String, String>,
    bitwise: bool,
    sanitize: bool,
    repeat: u32,
    bundle: Bundle,
    expected: Option<SavedOutputs>,
}

/// What the reference gave, for a machine that lacks it.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct SavedOutputs {
    pub recorded: Provenance,
    inputs: IndexMap<String, Digest>,
    /// A `.safetensors` file.
    outputs: Bytes,
    /// Those of the outputs that are only samples. From format 2.
    #[serde(default, skip_serializing_if = "Samples::is_empty")]
    samples: Samples,
}

impl SavedOutputs {
    /// Outputs beyond this would make a file that nobody can attach to a bug report.
    const MAX_BYTES: usize = 64 << 20;

    pub fn new(
        recorded: Provenance,
        Expected { inputs, outputs, samples }: Expected,
    ) -> Option<Self> {
        if outputs.values().map(|tensor| tensor.bytes.len()).sum::<usize>() > Self::MAX_BYTES {
            return None;
        }
        let views: Vec<_> =
            outputs.iter().map(|(name, tensor)| (name.as_str(), tensor.view())).collect();
        let outputs = Bytes(files::write_safetensors(&views).ok()?);
        Some(Self { recorded, inputs, outputs, samples })
    }

    /// Runs the case on a reference, for its outputs.
    pub fn from_run(
        comparator: &Comparator,
        reference: &CompiledTest,
        case: &Recipe,
    ) -> Option<Self> {
        let mut outputs = comparator.test.buffers(reference.backend.target(), case).ok()?;
        outputs.retain(|buffer| buffer.role.is_output());
        if crate::verdict::size(&outputs) > Self::MAX_BYTES {
            return None;
        }
        let (_, mut expected) =
            comparator.run_reference(reference, std::slice::from_ref(case)).ok()?;
        Self::new(reference.provenance(), expected.pop()??)
    }

    fn read(&self) -> Result<Expected, files::FormatError> {
        let outputs = IndexMap::from_iter(files::read_safetensors(&self.outputs.0)?);
        for (name, sample) in &self.samples {
            let shape = outputs.get(name).map_or(&[][..], |kept: &Tensor| &kept.shape);
            sample
                .check(shape)
                .map_err(|why| files::FormatError(format!("for {name:?}, {why}")))?;
        }
        Ok(Expected { inputs: self.inputs.clone(), outputs, samples: self.samples.clone() })
    }
}

/// Where a saved case's expected values come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CaseReference {
    /// The outputs that were saved with it.
    Golden,
    /// A backend or the oracle, which runs the case afresh.
    Backend(BackendName),
}

impl fmt::Display for CaseReference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Golden => f.write_str("golden"),
            Self::Backend(name) => name.fmt(f),
        }
    }
}

impl FromStr for CaseReference {
    type Err = <BackendName as FromStr>::Err;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "golden" => Ok(Self::Golden),
            name => BackendName::reference(name).map(Self::Backend),
        }
    }
}
