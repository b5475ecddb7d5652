//! `torch.record` and `torch.replay`.

use super::memory::{Memory, Region, SharedArray};
use super::reports::Files;
use super::{Reply, reply};
use serde::Deserialize;
use serde_json::json;
use std::path::PathBuf;
use warpdiff_engine::operators::{self, Allowance, Replayed, Trial};
use warpdiff_numerics::Dtype;
use warpdiff_results::{Exit, Problem, ProblemKind, Report};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StoreTensors {
    folder: PathBuf,
    arrays: Vec<SharedArray>,
    room: u64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LoadTensor {
    folder: PathBuf,
    name: String,
    dtype: Dtype,
    to: Region,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReportOperators {
    files: Files,
    allow: Vec<Allowance>,
    /// None before the replay starts, when the files get a failing report.
    replay: Option<Replayed>,
}

impl StoreTensors {
    pub fn answer(&self, memory: &Memory) -> Reply {
        let tensors: Result<Vec<_>, _> = self.arrays.iter().map(|it| memory.tensor(it)).collect();
        reply(operators::store_tensors(&self.folder, &tensors?, self.room)?)
    }
}

impl LoadTensor {
    pub fn answer(&self, memory: &mut Memory) -> Reply {
        operators::load_tensor(&self.folder, &self.name, self.dtype, memory.bytes_mut(self.to)?)?;
        Ok(json!({}))
    }
}

pub fn judge(trial: &Trial<SharedArray>, memory: &Memory) -> Reply {
    Ok(json!({ "result": reply(operators::judge(trial, |array| memory.tensor(array))?)? }))
}

impl ReportOperators {
    pub fn answer(self) -> Reply {
        let unfinished = Problem::new(ProblemKind::Interrupted, "the replay did not finish");
        let report = match self.replay {
            Some(replayed) => operators::report(replayed, &self.allow),
            None => Report::stopped_by(operators::COMMAND, unfinished),
        };
        if let Err(error) = self.files.write(&report) {
            // The files that could be written must not be green either.
            let _ = self.files.write(&Report::stopped_by(&report.command, Problem::usage(&error)));
            return Err(error);
        }
        Ok(json!({
            "passed": report.exit() == Exit::Passed,
            "text": warpdiff_report::operators_text(&report),
            "results": reply(&report.results)?,
        }))
    }
}
