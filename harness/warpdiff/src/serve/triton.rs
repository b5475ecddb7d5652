//! `warpdiff.triton`, and the pytest plug-in's report.

use super::Verdict;
use super::memory::{Memory, Region};
use super::reports::Files;
use super::tolerance::GivenTolerance;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::path::PathBuf;
use std::time::Duration;
use warpdiff_engine::triton::{Backends, Checks, PytestSession, Saving, TritonLaunch, View};
use warpdiff_hal::Kind;
use warpdiff_results::{Problem, TestResult};
use warpdiff_suite::Allow;
use warpdiff_worker::{TritonDevice, TritonKernel};

/// A week, as for a spec.
const LONGEST: f64 = 604_800.0;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Request {
    /// The name of each backend that a name stands for, and why it can run no launch, if so.
    Names(String),
    /// Opens a backend and describes it, and refuses bad checks before any launch has them.
    Open {
        backend: String,
        checks: GivenChecks,
    },
    /// The registers that a kernel's machine code takes.
    Usage {
        kernel: TritonKernel,
        image: Region,
    },
    Launch(Box<Launch>),
    Report {
        session: Box<PytestSession>,
        files: Files,
    },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GivenChecks {
    timeout: f64,
    sanitize: bool,
    allow: Vec<GivenAllow>,
    tolerance: GivenTolerance,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GivenAllow {
    kind: Kind,
    at: String,
    reason: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Launch {
    backend: String,
    launch: TritonLaunch,
    image: Region,
    tensors: Vec<Tensor>,
    checks: GivenChecks,
    /// What gave the expected elements.
    reference: Option<String>,
    /// What tells this launch from others of its kernel: an autotuner's configuration.
    variant: Option<String>,
    save: Option<Saving>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Tensor {
    view: View,
    /// Its elements in row-major order, which the kernel's replace.
    at: Region,
    want: Option<Region>,
}

#[derive(Serialize)]
struct Launched {
    verdict: Verdict,
    changed: Vec<bool>,
    printed: String,
    saved: Option<PathBuf>,
}

impl Request {
    pub fn answer(self, backends: &mut Backends, memory: &mut Memory) -> super::Reply {
        let answer = || match self {
            Self::Names(name) => {
                let name = Backends::parse(&name)?;
                let (names, refusal) = (name.spelled_out(), Backends::refusal(&name));
                let names = Vec::from_iter(names.iter().map(ToString::to_string));
                Ok(json!({ "names": names, "refusal": refusal }))
            }
            Self::Open { backend, checks } => {
                checks.checked().map_err(Problem::usage)?;
                Ok(json!(TritonDevice::of(backends.open(&backend)?)))
            }
            Self::Usage { kernel, image } => {
                let image = memory.bytes(image).map_err(Problem::usage)?;
                let mut module = kernel.module(image).map_err(Problem::usage)?;
                Ok(json!(module.kernels.pop().and_then(|kernel| kernel.usage).unwrap_or_default()))
            }
            Self::Launch(launch) => Ok(json!(launch.answer(backends, memory)?)),
            Self::Report { session, files } => {
                let report = session.report();
                files.write(&report).map_err(Problem::usage)?;
                Ok(json!({ "problems": report.problems }))
            }
        };
        answer().map_err(|problem: Problem| problem.message)
    }
}

impl GivenChecks {
    fn checked(&self) -> Result<Checks, String> {
        let Self { timeout, sanitize, ref allow, ref tolerance } = *self;
        if !(1e-3..=LONGEST).contains(&timeout) {
            return Err(format!("`timeout` is {timeout}, and must be from 0.001 to {LONGEST} s"));
        }
        let allows = allow.iter().map(|it| Allow::new(it.kind, &it.at, &it.reason));
        Ok(Checks {
            timeout: Duration::from_secs_f64(timeout),
            sanitize,
            allows: allows.collect::<Result<_, _>>()?,
            tolerance: tolerance.0.clone(),
        })
    }
}

impl Launch {
    fn answer(self, backends: &mut Backends, memory: &mut Memory) -> Result<Launched, Problem> {
        let bytes = |region| memory.bytes(region).map_err(Problem::usage);
        let checks = self.checks.checked().map_err(Problem::usage)?;
        let tensors = self.tensors.iter().map(|tensor| Ok((&tensor.view, bytes(tensor.at)?)));
        let tensors = tensors.collect::<Result<Vec<_>, _>>()?;
        let wanted = self.tensors.iter().map(|tensor| tensor.want.map(bytes).transpose());
        let wanted = wanted.collect::<Result<Vec<_>, _>>()?;

        let backend = backends.open(&self.backend)?;
        let launched = self.launch.run(backend, bytes(self.image)?, &tensors, &checks)?;
        let draft =
            self.save.as_ref().map(|saving| saving.draft(backend, &launched)).transpose()?;
        let (changes, printed) = (launched.changes(), launched.printed().to_owned());
        let mut result =
            TestResult { reference: self.reference, ..launched.judge(&changes, &wanted) };
        if let Some(variant) = self.variant {
            result.test = format!("{} ({variant})", result.test);
        }

        let mut saved = None;
        if let Some((saving, draft)) = self.save.zip(draft.flatten()) {
            let (path, recorded) = saving.write(backends, &draft)?;
            saved = Some(path);
            result = recorded.filter(|it| it.is_red() && !result.is_red()).unwrap_or(result);
        }
        for (tensor, change) in self.tensors.iter().zip(&changes) {
            if let Some(change) = change {
                memory.bytes_mut(tensor.at).map_err(Problem::usage)?.copy_from_slice(change);
            }
        }
        let changed = changes.iter().map(Option::is_some).collect();
        Ok(Launched { verdict: result.into(), changed, printed, saved })
    }
}
