//! `assert_close`.

use super::Verdict;
use super::memory::{Memory, SharedArray};
use super::tolerance::GivenTolerance;
use serde::Deserialize;
use warpdiff_engine as engine;
use warpdiff_results::TestResult;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Compare {
    name: String,
    want: SharedArray,
    got: SharedArray,
    tolerance: GivenTolerance,
    /// Whether `want` is exact, and may be wider than `got`.
    truth: bool,
}

impl Compare {
    pub fn answer(self, memory: &Memory) -> Result<Verdict, String> {
        let (want, got) = (memory.array(&self.want)?, memory.array(&self.got)?);
        let result = engine::compare_arrays(want, got, &self.tolerance.0, self.truth)?;
        Ok(TestResult { test: self.name, ..result }.into())
    }
}
