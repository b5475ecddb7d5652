//! Running a case with its values logged, to follow some of its outputs back.

use super::case::Case;
use crate::protocol::Stage;
use std::collections::BTreeSet;
use warpdiff_hal::arena::Arena;
use warpdiff_hal::trace::{BlockId, Trace};
use warpdiff_hal::{Fault, PackedLaunch, RunOptions};
use warpdiff_trace::{Element, Graph, Slice, Value, slice};

/// Words of values in a log of all blocks. A small case fits, and then needs no second run.
const FIRST_BUDGET: usize = 4 << 20;
/// The same in a log of just the blocks that matter.
const BUDGET: usize = 64 << 20;
/// The most runs. Each finds the blocks that wrote what those of the run before have read.
const RUNS: usize = 8;

impl Case<'_> {
    /// What made the first of these elements, and as many of the others as fit a log.
    pub(super) fn follow(
        &mut self,
        (arena, launches): (&mut Arena, &[PackedLaunch]),
        options: &RunOptions,
        mut elements: &[Element],
    ) -> Result<Graph, Fault> {
        let (mut focus, mut runs) = (None::<BTreeSet<BlockId>>, 0);
        loop {
            let budget = if focus.is_none() { FIRST_BUDGET } else { BUDGET };
            let trace = Trace::new(focus.clone(), budget);
            let data: Vec<_> =
                self.inputs.iter().map(|input| Some(&*input.as_ref()?.bytes)).collect();
            arena.reset(&data, options.poison);
            (self.enter)(Stage::Kernel);
            let options = RunOptions { trace: Some(trace.clone()), ..options.clone() };
            self.loaded.program.run(arena, launches, &options)?;
            (self.enter)(Stage::Harness);
            runs += 1;

            let with_value = |element: &Element| {
                let buffer =
                    self.buffers.iter().position(|buffer| buffer.name == element.buffer)?;
                let view = Some(arena.view(buffer)).filter(|view| element.index < view.len())?;
                Some((element.clone(), Value { dtype: view.dtype, bits: view.bits(element.index) }))
            };
            let (log, values) =
                (trace.log(), Vec::from_iter(elements.iter().map_while(with_value)));
            let Slice { graph, mut blocks, missing } = slice(&log, &values);
            let is_full = focus.is_some_and(|focus| !focus.is_disjoint(&missing));
            if missing.is_empty() || runs == RUNS || is_full && values.len() == 1 {
                return Ok(graph);
            } else if is_full {
                (elements, blocks) = (&elements[..1], slice(&log, &values[..1]).blocks);
            }
            focus = Some(blocks);
        }
    }
}
