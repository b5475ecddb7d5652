//! Running a case once under altered conditions, with no checks.

use super::case::{Case, Contents};
use crate::protocol::{CaseRequest, Stage, Trial};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use warpdiff_hal::arena::Arena;
use warpdiff_hal::{Fault, Role, RunOptions};
use warpdiff_numerics::Tensor;

impl Case<'_> {
    pub(super) fn trial(mut self, trial: &Trial, request: &CaseRequest) -> Result<(), Fault> {
        for input in self.inputs.iter_mut().flatten().filter(|input| input.dtype.is_float()) {
            trial.input_bits.into_iter().for_each(|bits| coarsen(input, bits));
            if trial.shuffled {
                shuffle_columns(input);
            }
        }
        let mut arena = Arena::new(&self.buffers)?;
        let (launches, mut packed) = self.launches(&arena)?;
        self.outcome.launches =
            launches.into_iter().map(|launch| (launch.kernel, launch.place)).collect();
        packed.truncate(trial.launches.unwrap_or(usize::MAX));

        let Trial { schedule, rounding, nudge, .. } = *trial;
        let options =
            RunOptions { schedule, rounding, nudge, timed: trial.timed > 0, ..Default::default() };
        if !request.follow.is_empty() {
            self.outcome.graph =
                Some(self.follow((&mut arena, &packed), &options, &request.follow)?);
            return Ok(());
        }
        let data: Vec<_> = self.inputs.iter().map(|input| Some(&*input.as_ref()?.bytes)).collect();
        for _ in 0..trial.timed.max(1) {
            arena.reset(&data, options.poison);
            (self.enter)(Stage::Kernel);
            self.loaded.program.run(&mut arena, &packed, &options)?;
            (self.enter)(Stage::Harness);
            self.outcome.seconds.extend(self.loaded.program.seconds());
        }
        if trial.timed > 0 {
            return Ok(());
        }

        if request.oracle {
            self.oracle()?;
        }

        // Midway, what the launches have worked out is mostly in the scratch buffers.
        let midway = trial.launches.is_some();
        let wanted = |role: Role| role.is_output() || (midway && role == Role::Scratch);
        let contents: Contents = (self.buffers.iter().enumerate())
            .map(|(index, buffer)| wanted(buffer.role).then(|| arena.view(index).to_tensor()))
            .collect();
        let contents = if midway { contents } else { self.normalize(contents)? };
        let named = self.buffers.iter().zip(contents).filter(|(_, tensor)| tensor.is_some());
        self.outcome.outputs =
            named.map(|(buffer, tensor)| (buffer.name.clone(), tensor)).collect();
        Ok(())
    }
}

/// Makes each float a whole multiple of one power of two, up to `2^bits` of them. Values keep their
/// sign and about their size, and none vanishes.
fn coarsen(tensor: &mut Tensor, bits: u8) {
    let (dtype, values) = (tensor.dtype, tensor.view().to_f64());
    let mut sizes: Vec<_> = values.iter().filter(|x| x.is_normal()).map(|x| x.abs()).collect();
    if sizes.is_empty() {
        return;
    }
    let middle = sizes.len() / 2;
    let median = *sizes.select_nth_unstable_by(middle, f64::total_cmp).1;
    let steps = 2f64.powi(bits.into());
    let step = f64::from_bits(median.to_bits() & f64::INFINITY.to_bits()) * (8.0 / steps);
    let coarse = |x: f64| ((x.abs() / step).ceil().min(steps) * step).copysign(x);
    let elements = tensor.bytes.chunks_exact_mut(dtype.size()).zip(values);
    for (bytes, x) in elements.filter(|(_, x)| x.is_normal()) {
        bytes.copy_from_slice(&dtype.encode(coarse(x)).to_le_bytes()[..dtype.size()]);
    }
}

/// Puts each row in an order that depends on its length alone.
fn shuffle_columns(tensor: &mut Tensor) {
    let (size, columns) = (tensor.dtype.size(), tensor.shape.last().map_or(1, |&last| last.max(1)));
    let mut order = Vec::from_iter(0..columns);
    order.sort_by_cached_key(|column| BuildHasherDefault::<DefaultHasher>::new().hash_one(column));
    for row in tensor.bytes.chunks_exact_mut(columns * size) {
        let shuffled = order.iter().flat_map(|column| &row[column * size..][..size]);
        let shuffled = Vec::from_iter(shuffled.copied());
        row.copy_from_slice(&shuffled);
    }
}
