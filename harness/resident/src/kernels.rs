//! The kernels' source, and running them.

use crate::batch::{Batch, SUBTREE, Table};
use crate::case::Input;
use crate::findings::Readings;
use crate::tables;
use std::path::Path;
use std::rc::Rc;
use warpdiff_hal::arena::Poison;
use warpdiff_hal::{
    Build, Device, DeviceMemory, Fault, Kind, Module, PackedArg, PackedLaunch, Program, Side,
    SourceFile, Sources,
};
use warpdiff_numerics::memory::Storage;
use warpdiff_numerics::{Digest, Tensor};

macro_rules! embed {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../kernels/", $name)))),*] };
}

const FILES: [(&str, &str); 8] = embed![
    "resident.cu",
    "common.cuh",
    "generator.cuh",
    "prepare.cuh",
    "verify.cuh",
    "measure.cuh",
    "compare.cuh",
    "hash.cuh"
];

/// In the order of [`NAMES`].
#[derive(Clone, Copy)]
enum Kernel {
    Prepare,
    Verify,
    MeasurePeaks,
    MeasureUnderMasks,
    Compare,
    Hash,
}

const NAMES: [&str; 6] =
    ["prepare", "verify", "measure_peaks", "measure_under_masks", "compare", "hash"];

/// What a side's run-time compiler must compile, for [`Resident::open`].
pub fn unit(side: Side) -> (Build, Sources) {
    let file = |(name, text): (&str, &str)| SourceFile {
        path: Path::new("/warpdiff").join(name),
        text: text.to_owned(),
    };
    let header = tables::header();
    let files: Vec<_> = FILES.into_iter().chain([("tables.h", &*header)]).map(file).collect();
    let flags: &[&str] = match side {
        Side::Cuda => &["--fmad=false"],
        Side::Hip => &["-ffp-contract=off", "-fno-strict-aliasing"],
    };
    let build = Build {
        source: files[0].path.clone(),
        include: Vec::new(),
        defines: Default::default(),
        flags: flags.iter().map(|&flag| flag.to_owned()).collect(),
        compiler: None,
        compat: true,
        kernels: NAMES.map(str::to_owned).into(),
        ..Build::default()
    };
    (build, Sources { files, include: Vec::new() })
}

/// The kernels, loaded on a GPU.
pub struct Resident {
    program: Box<dyn Program>,
    memory: Rc<dyn DeviceMemory>,
}

impl Resident {
    /// Loads the compiled [`unit()`]. Only [`Resident::open`] gives one out, once it has been tried.
    pub(crate) fn load(device: &dyn Device, module: &Module) -> Result<Self, Fault> {
        let memory = device.memory().ok_or_else(unsupported)?;
        Ok(Self { program: device.load(module)?, memory })
    }

    /// Prepares a batch's arenas, calls `launch` with the address that their offsets count from, and
    /// looks at what the launches have left. `launch` need not wait for them.
    pub fn run(
        &mut self,
        batch: &Batch,
        launch: impl FnOnce(u64) -> Result<(), Fault>,
    ) -> Result<Readings, Fault> {
        let base = self.memory.reserve(batch.results.end + batch.tables.len())?;
        self.memory.write(base + batch.results.end as u64, &batch.tables)?;
        for (case, placed) in batch.cases.iter().zip(&batch.placed) {
            for (input, buffer) in case.inputs.iter().zip(&placed.buffers) {
                if let Input::Made(tensor, _) = input {
                    self.memory.write(base + buffer.pristine as u64, &tensor.bytes)?;
                }
            }
        }
        self.launch(Kernel::Prepare, batch.prepare, batch, base)?;
        launch(base)?;
        for (kernel, table) in [
            (Kernel::Verify, batch.verify),
            (Kernel::MeasurePeaks, batch.measure),
            (Kernel::MeasureUnderMasks, batch.measure),
            (Kernel::Compare, batch.compare),
            (Kernel::Hash, batch.hash),
        ] {
            self.launch(kernel, table, batch, base)?;
        }
        let mut results = vec![0; batch.results.len()];
        self.memory.read(base + batch.results.start as u64, &mut results)?;
        Ok(Readings { base, results })
    }

    fn launch(
        &mut self,
        kernel: Kernel,
        table: Table,
        batch: &Batch,
        base: u64,
    ) -> Result<(), Fault> {
        if table.tiles == 0 {
            return Ok(());
        }
        let (results, tables) =
            (base + batch.results.start as u64, base + batch.results.end as u64);
        let arguments = [base, tables, results, tables + table.offset, table.tasks];
        let threads = if matches!(kernel, Kernel::Compare) {
            tables::COMPARE_THREADS
        } else {
            tables::THREADS
        };
        let launch = PackedLaunch {
            kernel: kernel as usize,
            grid: [u32::try_from(table.tiles).map_err(|_| unsupported())?, 1, 1],
            block: [threads as u32, 1, 1],
            shared: 0,
            args: arguments
                .map(|word| PackedArg { bytes: word.to_le_bytes().into(), pointers: Vec::new() })
                .into(),
        };
        self.program.queue().ok_or_else(unsupported)?.push(&launch, base)
    }

    /// The digest of a buffer's input, in a batch that was asked for digests.
    pub fn input_digest(
        &self,
        batch: &Batch,
        readings: &Readings,
        [case, buffer]: [usize; 2],
    ) -> Result<Digest, Fault> {
        if let Input::Made(_, digest) = batch.cases[case].inputs[buffer] {
            return Ok(digest);
        }
        let placed = &batch.placed[case].buffers[buffer];
        let length = batch.cases[case].regions[buffer].bytes.len();
        self.digest(readings, placed.pristine as u64, length, placed.hashes[0])
    }

    /// The same of the first build's output.
    pub fn output_digest(
        &self,
        batch: &Batch,
        readings: &Readings,
        [case, buffer]: [usize; 2],
    ) -> Result<Digest, Fault> {
        let bytes = &batch.cases[case].regions[buffer].bytes;
        let offset = batch.arena(case, 0, Poison::Nan) + bytes.start as u64;
        self.digest(readings, offset, bytes.len(), batch.placed[case].buffers[buffer].hashes[1])
    }

    fn digest(
        &self,
        readings: &Readings,
        offset: u64,
        length: usize,
        subtrees: Option<usize>,
    ) -> Result<Digest, Fault> {
        let count = length.saturating_sub(1) / SUBTREE;
        let subtrees = &readings.results[subtrees.ok_or_else(unsupported)?..][..32 * count];
        let mut rest = vec![0; length - count * SUBTREE];
        self.memory.read(readings.base + offset + (count * SUBTREE) as u64, &mut rest)?;
        Ok(Digest::of_subtrees(subtrees.as_chunks().0, SUBTREE, &rest))
    }

    /// What the first build left in a buffer.
    pub fn output(
        &self,
        batch: &Batch,
        readings: &Readings,
        [case, buffer]: [usize; 2],
    ) -> Result<Tensor, Fault> {
        let region = &batch.cases[case].regions[buffer];
        let mut bytes = Storage::for_overwriting(region.bytes.len())
            .map_err(|error| Fault::new(Kind::Resource, error.to_string()))?;
        self.memory.read(
            readings.base + batch.arena(case, 0, Poison::Nan) + region.bytes.start as u64,
            &mut bytes,
        )?;
        Ok(Tensor { dtype: region.buffer.dtype, shape: region.buffer.shape.clone(), bytes })
    }

    pub(crate) fn memory(&self) -> Rc<dyn DeviceMemory> {
        self.memory.clone()
    }
}

fn unsupported() -> Fault {
    Fault::new(Kind::Unsupported, "this device can't keep the case in its own memory")
}
