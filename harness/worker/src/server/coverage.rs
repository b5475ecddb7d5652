//! Running a case once on a build that has probes.

use super::case::Case;
use crate::protocol::Stage;
use warpdiff_hal::arena::Arena;
use warpdiff_hal::{Fault, Marks, RunOptions};

impl Case<'_> {
    /// Notes the probes that are reached, whether or not the launches finish.
    pub(super) fn cover(self, sanitize: bool) -> Result<(), Fault> {
        let marks = Marks::new(self.loaded.job.module.probes.len());
        let options = RunOptions { sanitize, marks: Some(marks.clone()), ..RunOptions::default() };
        let mut arena = Arena::new(&self.buffers)?;
        let (_, launches) = self.launches(&arena)?;
        let data: Vec<_> = self.inputs.iter().map(|input| Some(&*input.as_ref()?.bytes)).collect();
        arena.reset(&data, options.poison);
        (self.enter)(Stage::Kernel);
        let ended = self.loaded.program.run(&mut arena, &launches, &options);
        self.outcome.reached = Some(marks.reached());
        ended.map(drop)
    }
}
