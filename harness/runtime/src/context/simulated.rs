//! A context over either simulator.

use super::{Buffer, Completion, Contents, Context, Launch, ModuleId, SharedWords};
use std::collections::BTreeSet;
use std::ops::Range;
use warpdiff_hal::{
    Architecture, Device, DeviceInfo, Fault, Kernel, Kind, Module, Place, RunOptions, Unavailable,
};
use warpdiff_image::embedded;
use warpdiff_numerics::Dtype;
use warpdiff_simt::{HEAP_END, Incident, Memory, Options};
use warpdiff_vendors::sim::{SimulatedGpu, Simulator};

/// The addresses that each module has to itself, from [`HEAP_END`] up.
const MODULE_SPAN: u64 = 32 << 30;
/// How many modules can be loaded at once. After them come the addresses that a host process uses.
const MOST_MODULES: usize = 512;

/// The size of a grid-wide barrier's memory. NVIDIA's starts as zeros.
const BARRIER: usize = 64;
/// Where AMD's, the device library's `mg_info`, has the number of grids, of threads and of blocks.
const GRIDS: u64 = 12;
const THREADS: u64 = 24;
const BLOCKS: u64 = 40;

/// A context on the simulator of an architecture.
pub fn simulated(architecture: Architecture) -> Result<Box<dyn Context>, Unavailable> {
    let mut memory = Memory::default();
    memory.allows_padding = true;
    Ok(Box::new(Simulated {
        gpu: SimulatedGpu::open(architecture)?,
        architecture,
        memory,
        modules: Vec::new(),
        options: RunOptions::default(),
        approximations: BTreeSet::new(),
    }))
}

struct Simulated {
    gpu: SimulatedGpu,
    architecture: Architecture,
    memory: Memory,
    /// `None` where one has been unloaded.
    modules: Vec<Option<Loaded>>,
    options: RunOptions,
    /// Those of the modules that have been unloaded.
    approximations: BTreeSet<String>,
}

struct Loaded {
    module: Module,
    code: Box<dyn Simulator>,
}

fn addresses(ModuleId(index): ModuleId) -> Range<u64> {
    let start = HEAP_END + index as u64 * MODULE_SPAN;
    start..start + MODULE_SPAN
}

impl Simulated {
    fn loaded(&self, ModuleId(index): ModuleId) -> Option<&Loaded> {
        self.modules.get(index)?.as_ref()
    }

    fn poison(&self) -> u32 {
        self.options.poison.bits(Dtype::F32) as u32
    }

    fn make_barrier(&mut self, launch: &warpdiff_simt::Launch) -> Result<u64, Fault> {
        let name = "the grid-wide barrier";
        let buffer = Buffer { name, size: BARRIER, element: 1, read_only: false, tracked: false };
        let address = self.memory.allocate(buffer)?;
        let threads = launch.blocks() * launch.threads() as u64;
        for (at, value) in [(GRIDS, 1), (THREADS, threads), (BLOCKS, launch.blocks())] {
            self.memory.write(address + at, &value.to_le_bytes())?;
        }
        Ok(address)
    }

    fn run(&mut self, launch: &Launch, footprint: bool) -> Result<Completion, Fault> {
        let Launch { grid, block, shared, ref kernel, .. } = *launch;
        let RunOptions { sanitize, schedule, nudge, .. } = self.options;
        let options = Options { sanitize, schedule, poison: self.poison(), footprint };
        let shape = warpdiff_simt::Launch { grid, block, shared, options };
        self.memory.grid_barrier =
            launch.is_cooperative.then(|| self.make_barrier(&shape)).transpose()?;

        let missing = || Fault::new(Kind::Compile, format!("there is no kernel `{}`", kernel.name));
        let Loaded { module, code } = self.loaded(launch.module).ok_or_else(missing)?;
        code.nudge(nudge);
        let ended = code.launch(&kernel.lowered, &shape, &launch.arguments, &self.memory);
        let ended = ended.ok_or_else(missing)?;
        let locate = |found: Incident| found.into_fault(&kernel.name, &|site| code.places(site));
        let doubts = module.warnings.iter().map(|doubt| Fault::new(Kind::Unsupported, doubt));
        let completion = Completion {
            exception: ended.failure.as_ref().and_then(|failure| failure.exception),
            failure: ended.failure.map(locate),
            findings: ended.findings.into_iter().map(locate).collect(),
            warnings: ended.warnings.into_iter().map(locate).chain(doubts).collect(),
            printed: ended.printed,
            footprint: ended.footprint,
            lane_instructions: ended.lane_instructions,
        };
        if let Some(barrier) = self.memory.grid_barrier.take() {
            self.memory.free(barrier)?;
        }
        Ok(completion)
    }
}

impl Context for Simulated {
    fn info(&self) -> &DeviceInfo {
        self.gpu.info()
    }

    fn architecture(&self) -> Architecture {
        self.architecture
    }

    fn configure(&mut self, options: &RunOptions) {
        self.memory.forget_freed();
        self.memory.set_marks(options.marks.as_ref());
        self.memory.trace.clone_from(&options.trace);
        self.options = options.clone();
    }

    fn allocate(&mut self, buffer: Buffer) -> Result<u64, Fault> {
        let tracked = buffer.tracked && self.options.sanitize;
        let address = self.memory.allocate(Buffer { tracked, ..buffer })?;
        if buffer.tracked {
            self.memory.poison(address, self.poison())?;
        }
        Ok(address)
    }

    fn share(
        &mut self,
        address: u64,
        buffer: Buffer,
        words: Option<SharedWords>,
    ) -> Result<(), Fault> {
        match words {
            Some(words) => self.memory.share(address, buffer, words),
            None => self.memory.allocate_at(address, buffer),
        }
    }

    fn free(&mut self, address: u64) -> Result<(), Fault> {
        self.memory.free(address)
    }

    fn read(&mut self, address: u64, size: usize) -> Result<Contents, Fault> {
        let (undefined, mut bytes) = (self.memory.undefined(address, size)?, vec![0; size]);
        self.memory.read(address, &mut bytes)?;
        Ok(Contents { bytes, undefined })
    }

    fn write(&mut self, address: u64, contents: &Contents) -> Result<(), Fault> {
        self.memory.write(address, &contents.bytes)?;
        contents.undefined.iter().try_for_each(|bits| self.memory.set_undefined(address, bits))
    }

    fn load(&mut self, image: &[u8]) -> Result<ModuleId, Fault> {
        let index = self.modules.iter().position(Option::is_none).unwrap_or(self.modules.len());
        if index == MOST_MODULES {
            let why = format!("a simulator holds at most {MOST_MODULES} modules at once");
            return Err(Fault::new(Kind::Unsupported, why));
        }
        let module = embedded::simulated(image, self.architecture.name)?;
        let code = self.gpu.load_at(&module, addresses(ModuleId(index)).start)?;
        code.map(&mut self.memory)?;
        self.modules.resize_with(self.modules.len().max(index + 1), || None);
        self.modules[index] = Some(Loaded { module, code });
        Ok(ModuleId(index))
    }

    fn unload(&mut self, module: ModuleId) {
        let unloaded = self.modules.get_mut(module.0).and_then(Option::take);
        self.approximations.extend(unloaded.iter().flat_map(|gone| gone.code.approximations()));
        self.memory.remove(addresses(module));
    }

    fn image(&self, module: ModuleId) -> Option<&[u8]> {
        Some(&self.loaded(module)?.module.image)
    }

    fn kernel(&mut self, module: ModuleId, lowered: &str) -> Result<Option<Kernel>, Fault> {
        let mut kernels = self.loaded(module).into_iter().flat_map(|loaded| &loaded.module.kernels);
        Ok(kernels.find(|kernel| kernel.lowered == lowered).cloned())
    }

    fn variable(&mut self, module: ModuleId, lowered: &str) -> Option<Range<u64>> {
        let Loaded { module, code } = self.loaded(module)?;
        let size = module.symbols.iter().find(|symbol| symbol.lowered == lowered)?.size;
        code.variable(lowered).map(|start| start..start + size as u64)
    }

    fn relocate(&mut self, module: ModuleId, lowered: &str, address: u64) {
        if let Some(Some(loaded)) = self.modules.get_mut(module.0) {
            loaded.code.relocate(lowered, address);
        }
    }

    fn launch(&mut self, launch: &Launch, footprint: bool) -> Completion {
        self.run(launch, footprint).unwrap_or_else(Completion::from)
    }

    fn place(&self, module: ModuleId, site: u32) -> Option<Place> {
        let code = &self.loaded(module)?.code;
        let incident = Incident::new(Kind::Race, "").at("used", vec![site]);
        incident.into_fault("", &|site| code.places(site)).places.pop()
    }

    fn approximations(&self) -> Vec<String> {
        let loaded = self.modules.iter().flatten().flat_map(|loaded| loaded.code.approximations());
        Vec::from_iter(BTreeSet::from_iter(loaded.chain(self.approximations.iter().cloned())))
    }
}
