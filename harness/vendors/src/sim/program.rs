//! Any simulator as a device: running a case's launches on a copy of the arena.

use super::{SimulatedGpu, Simulator, triton};
use std::collections::HashMap;
use warpdiff_hal::arena::{Arena, Region};
use warpdiff_hal::{
    Device, DeviceInfo, Fault, Kernel, Kind, Marks, Module, PackedLaunch, Program, Role, RunOptions,
};
use warpdiff_image::Unreadable;
use warpdiff_numerics::Dtype;
use warpdiff_simt::{
    Buffer, Completion, Incident, Launch, MODULE_BASE, Memory, Options, Schedule, add_new,
};

/// Where kernels see the arena: above any module.
const ARENA: u64 = 0x7f00_0000_0000;

impl Device for SimulatedGpu {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn load(&self, module: &Module) -> Result<Box<dyn Program>, Fault> {
        let code = self.load_at(module, MODULE_BASE)?;
        let symbols = module.symbols.iter().map(|symbol| {
            let missing = || Unreadable(format!("it has no variable `{}`", symbol.name));
            Ok((symbol.name.clone(), code.variable(&symbol.lowered).ok_or_else(missing)?))
        });
        let (symbols, kernels) = (symbols.collect::<Result<_, Fault>>()?, module.kernels.clone());
        Ok(Box::new(Simulation {
            code,
            kernels,
            symbols,
            is_triton: triton::has_compiled(module),
            marks: None,
            warnings: Vec::new(),
            lane_instructions: 0,
        }))
    }
}

struct Simulation {
    code: Box<dyn Simulator>,
    kernels: Vec<Kernel>,
    /// The address of each of the spec's symbols.
    symbols: HashMap<String, u64>,
    is_triton: bool,
    marks: Option<Marks>,
    warnings: Vec<Fault>,
    lane_instructions: u64,
}

impl Simulation {
    /// Where a region's contents are: in its variable, if it stands for one.
    fn address(&self, region: &Region) -> u64 {
        let variable = region.buffer.symbol.as_ref().and_then(|name| self.symbols.get(name));
        variable.copied().unwrap_or(ARENA + region.bytes.start as u64)
    }

    fn upload(&self, arena: &Arena, sanitize: bool) -> Result<Memory, Fault> {
        let mut memory = Memory::default();
        self.code.map(&mut memory)?;
        memory.set_marks(self.marks.as_ref());
        for region @ Region { buffer, bytes, initialized, .. } in arena.regions() {
            let allocation = Buffer {
                name: &buffer.name,
                size: bytes.len(),
                element: buffer.dtype.size(),
                read_only: buffer.role == Role::In,
                tracked: sanitize && !initialized && buffer.symbol.is_none(),
            };
            memory.allocate_at(ARENA + bytes.start as u64, allocation)?;
            memory.restrict(ARENA + bytes.start as u64, region.parts.clone());
            let contents = &arena.bytes()[bytes.clone()];
            memory.bytes_mut(self.address(region), bytes.len())?.copy_from_slice(contents);
        }
        Ok(memory)
    }

    /// Runs one launch.
    fn complete(
        &self,
        packed: &PackedLaunch,
        memory: &Memory,
        options: Options,
    ) -> Result<Completion, Fault> {
        let Kernel { name, lowered, .. } = &self.kernels[packed.kernel];
        let arguments: Vec<_> = packed.args.iter().map(|arg| arg.relocated(ARENA)).collect();
        let PackedLaunch { grid, block, shared, .. } = *packed;
        let launch = Launch { grid, block, shared, options };
        let completion = self.code.launch(lowered, &launch, &arguments, memory);
        Ok(completion.ok_or_else(|| Unreadable(format!("it has no kernel `{name}`")))?)
    }

    /// Whether the launches leave what is in `first` when each block's warps run in reverse.
    fn ends_alike_in_reverse(
        &self,
        arena: &Arena,
        launches: &[PackedLaunch],
        options: Options,
        first: &mut Memory,
    ) -> Result<bool, Fault> {
        let options = Options { sanitize: false, schedule: Schedule::REVERSED_WARPS.0, ..options };
        let mut second = self.upload(arena, false)?;
        for launch in launches {
            if self.complete(launch, &second, options)?.failure.is_some() {
                return Ok(false);
            }
        }
        for region in arena.regions() {
            let (address, size) = (self.address(region), region.bytes.len());
            if first.bytes_mut(address, size)? != second.bytes_mut(address, size)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Runs one launch, and adds what the sanitizers find to `findings`, or to `doubts` if it
    /// [may be harmless](triton::may_be_a_spare_read).
    fn launch(
        &mut self,
        packed: &PackedLaunch,
        memory: &Memory,
        options: Options,
        [findings, doubts]: [&mut Vec<Fault>; 2],
    ) -> Result<(), Fault> {
        let mut completion = self.complete(packed, memory, options)?;
        let name = &self.kernels[packed.kernel].name;
        completion.print();
        self.lane_instructions += completion.lane_instructions;
        let locate = |incident: Incident| incident.into_fault(name, &|site| self.code.places(site));
        if self.is_triton {
            completion.findings.iter_mut().for_each(triton::reword);
            let spare = completion.findings.extract_if(.., |it| triton::may_be_a_spare_read(it));
            add_new(doubts, spare.map(locate));
        }
        add_new(findings, completion.findings.into_iter().map(locate));
        add_new(&mut self.warnings, completion.warnings.into_iter().map(locate));
        let Some(mut failure) = completion.failure.map(locate) else { return Ok(()) };
        if let Some(earlier) = findings.first().filter(|_| failure.kind != Kind::Unsupported) {
            failure.summary += &format!("\nbefore that, {earlier}");
        }
        Err(failure)
    }
}

impl Program for Simulation {
    fn run(
        &mut self,
        arena: &mut Arena,
        launches: &[PackedLaunch],
        options: &RunOptions,
    ) -> Result<Vec<Fault>, Fault> {
        let RunOptions { sanitize, schedule, poison, nudge, .. } = *options;
        self.code.nudge(nudge);
        self.marks.clone_from(&options.marks);
        let trace = options.trace.clone();
        let options = Options {
            sanitize,
            schedule,
            poison: poison.bits(Dtype::F32) as u32,
            footprint: false,
        };
        let (mut memory, mut findings) = (self.upload(arena, sanitize)?, Vec::new());
        if let Some(trace) = &trace {
            let named = |region: &Region| (region.buffer.clone(), self.address(region));
            trace.log().buffers.extend(arena.regions().iter().map(named));
        }
        memory.trace = trace;
        (self.warnings, self.lane_instructions) = Default::default();
        let mut doubts = Vec::new();
        for launch in launches {
            self.launch(launch, &memory, options, [&mut findings, &mut doubts])?;
        }
        if !doubts.is_empty()
            && !self.ends_alike_in_reverse(arena, launches, options, &mut memory)?
        {
            add_new(&mut findings, doubts.into_iter());
        }
        for region in arena.regions().to_vec() {
            memory.read(self.address(&region), &mut arena.bytes_mut()[region.bytes.clone()])?;
        }
        Ok(findings)
    }

    fn warnings(&mut self) -> Vec<Fault> {
        std::mem::take(&mut self.warnings)
    }

    fn lane_instructions(&self) -> Option<u64> {
        Some(self.lane_instructions)
    }

    fn approximations(&self) -> Vec<String> {
        self.code.approximations()
    }
}
