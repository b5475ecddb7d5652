//! Running one launch on another program's tensors.

use crate::pack;
use crate::protocol::{Storage, TritonKernel, TritonOutcome, TritonRun};
use crate::server::checks;
use crate::server::stdio::Printed;
use std::collections::VecDeque;
use warpdiff_hal::arena::{Arena, Poison};
use warpdiff_hal::{Device, Fault, Kind, Module, Program, RunOptions};

/// How many kernels stay loaded. Decoding one can take longer than running it.
const KEPT: usize = 64;

struct Loaded {
    kernel: TritonKernel,
    module: Module,
    program: Box<dyn Program>,
}

/// What is kept from one launch to the next.
#[derive(Default)]
pub struct TritonRunner {
    /// The latest last.
    loaded: VecDeque<Loaded>,
    arena: Option<Arena>,
}

impl TritonRunner {
    pub fn run(
        &mut self,
        device: &dyn Device,
        run: &TritonRun,
        printed: &mut Printed,
    ) -> TritonOutcome {
        let outcome = self.load(device, run).and_then(|mut loaded| {
            let outcome = self.launch(device, &mut loaded, run);
            self.loaded.push_back(loaded);
            outcome
        });
        TritonOutcome { printed: printed.take(), ..outcome.unwrap_or_else(TritonOutcome::from) }
    }

    fn load(&mut self, device: &dyn Device, run: &TritonRun) -> Result<Loaded, Fault> {
        let is_same = |old: &Loaded| old.kernel == run.kernel && old.module.image == run.image;
        let known = self.loaded.iter().position(is_same);
        if let Some(loaded) = known.and_then(|at| self.loaded.remove(at)) {
            return Ok(loaded);
        }
        if self.loaded.len() >= KEPT {
            self.loaded.pop_front();
        }
        let module = run.kernel.module(&run.image)?;
        Ok(Loaded { kernel: run.kernel.clone(), program: device.load(&module)?, module })
    }

    fn launch(
        &mut self,
        device: &dyn Device,
        Loaded { module, program, .. }: &mut Loaded,
        TritonRun { launch, storages, sanitize, .. }: &TritonRun,
    ) -> Result<TritonOutcome, Fault> {
        let buffers = Vec::from_iter(storages.iter().map(Storage::buffer));
        let parts = storages.iter().map(|it| it.gaps().next().map(|_| it.parts[..].into()));
        let arena = Arena::of_views(self.arena.take(), &buffers, parts)?;
        let arena = self.arena.insert(arena);
        let contents = Vec::from_iter(storages.iter().map(|storage| Some(&*storage.bytes)));
        arena.reset(&contents, Poison::Nan);
        let launches = std::slice::from_ref(launch);
        let launches = pack::launches(launches, module, arena.regions(), device.info())?;

        let options = RunOptions { sanitize: *sanitize, ..RunOptions::default() };
        let mut faults = program.run(arena, &launches, &options)?;
        // A simulator lets no store stray, and has named the line of each that tried.
        if !device.info().emulated {
            faults.extend(checks::guard_bands(arena, Poison::Nan));
            let gaps = storages.iter().enumerate();
            faults.extend(gaps.filter_map(|(at, storage)| gap_written(storage, arena.buffer(at))));
        }
        let changed = storages.iter().enumerate().map(|(at, storage)| {
            (storage.bytes != arena.buffer(at)).then(|| arena.buffer(at).to_vec().into())
        });
        Ok(TritonOutcome {
            changed: Some(changed.collect()),
            faults,
            warnings: program.warnings(),
            approximations: program.approximations(),
            printed: String::new(),
        })
    }
}

/// The fault, if a byte between a view's elements has changed.
fn gap_written(storage: &Storage, after: &[u8]) -> Option<Fault> {
    let byte = storage.gaps().flatten().find(|&at| storage.bytes[at] != after[at])?;
    let first = storage.parts.first()?.start;
    let offset = (byte as i64 - first as i64).div_euclid(storage.dtype.size() as i64);
    let name = &storage.name;
    let what = format!("a write at offset {offset} in the view `{name}`, which is not its element");
    Some(Fault::new(Kind::OutOfBounds, what).in_buffer(name))
}
