//! The device: loads a module, and schedules its threads.

mod abi;
mod block;
mod called;
mod dlopen;
mod fiber;
mod grid;
mod patches;
mod print;
mod rounding;
mod sanitize;
mod turns;
mod warp;

pub use called::{DeviceCode, Launched};
use dlopen::LoadedModule;
use grid::GridRun;
use sanitize::WatchedBuffers;
use warpdiff_hal::arena::{Arena, Region};
use warpdiff_hal::{
    Architecture, Device, DeviceInfo, Fault, Kind, Limits, Module, PackedLaunch, Program,
    RunOptions, Side,
};
use warpdiff_simt::add_new;

/// The least memory of a run that is worth changing the module's code for.
const LONG_RUN: usize = 20 << 10;

/// The host, standing in for one side's GPU.
pub(super) struct HostDevice {
    info: DeviceInfo,
}

impl HostDevice {
    pub fn new(side: Side) -> Self {
        let arch = Architecture::default_for(side);
        let info = DeviceInfo {
            name: format!("{} host as {arch}", std::env::consts::ARCH),
            side,
            arch: arch.to_string(),
            driver: String::new(),
            warp_size: arch.lanes,
            emulated: true,
            limits: Limits::of(arch),
        };
        Self { info }
    }

    pub fn with_lanes(self, warp_size: u32) -> Self {
        Self { info: DeviceInfo { warp_size, ..self.info } }
    }
}

impl Device for HostDevice {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn load(&self, module: &Module) -> Result<Box<dyn Program>, Fault> {
        Ok(Box::new(HostProgram {
            module: LoadedModule::load(&module.image, &module.symbols)?,
            side: self.info.side,
            warp_size: self.info.warp_size,
            findings: Vec::new(),
            warnings: Vec::new(),
        }))
    }
}

struct HostProgram {
    module: LoadedModule,
    side: Side,
    warp_size: u32,
    findings: Vec<Fault>,
    warnings: Vec<Fault>,
}

impl HostProgram {
    /// The part of a variable that a region stands for.
    fn variable(&mut self, region: &Region) -> Result<&mut [u8], Fault> {
        let (name, size) =
            (region.buffer.symbol.as_deref().unwrap_or_default(), region.bytes.len());
        self.module.variable(name).and_then(|bytes| bytes.get_mut(..size)).ok_or_else(|| {
            let buffer = &region.buffer.name;
            Fault::new(Kind::Spec, format!("the {size} bytes of `{buffer}` do not fit in `{name}`"))
                .in_buffer(buffer)
        })
    }
}

impl Program for HostProgram {
    fn run(
        &mut self,
        arena: &mut Arena,
        launches: &[PackedLaunch],
        options: &RunOptions,
    ) -> Result<Vec<Fault>, Fault> {
        self.module.reset();
        let symbols: Vec<_> = arena
            .regions()
            .iter()
            .filter(|region| region.buffer.symbol.is_some())
            .cloned()
            .collect();
        for region in &symbols {
            self.variable(region)?.copy_from_slice(&arena.bytes()[region.bytes.clone()]);
        }
        let base = arena.bytes_mut().as_mut_ptr() as u64;
        let watch = || WatchedBuffers::of_arena(&self.module, base as usize, arena.regions());
        let buffers = options.sanitize.then(watch).transpose()?;
        if options.sanitize {
            self.module.install_hooks()?;
        } else if arena.bytes().len() >= LONG_RUN {
            self.module.patch();
        }
        (self.findings, self.warnings) = Default::default();
        for launch in launches {
            let (module, device) = (&self.module, (self.side, self.warp_size));
            let grid =
                GridRun::new(module, launch, base, device, options, (buffers.as_ref(), false));
            // SAFETY: the caller has checked the arguments, and the arena is borrowed for the call.
            let (completion, failure) = unsafe { grid.run() };
            completion.print();
            let fault = |incident| {
                module.sites().fault(&module.kernels[launch.kernel].described.name, incident)
            };
            add_new(&mut self.findings, completion.findings.into_iter().map(fault));
            add_new(&mut self.warnings, completion.warnings.into_iter().map(fault));
            failure.map_or(Ok(()), Err)?;
        }
        for region in &symbols {
            arena.bytes_mut()[region.bytes.clone()].copy_from_slice(self.variable(region)?);
        }
        Ok(std::mem::take(&mut self.findings))
    }

    fn warnings(&mut self) -> Vec<Fault> {
        std::mem::take(&mut self.warnings)
    }

    fn findings_before_failure(&mut self) -> Vec<Fault> {
        std::mem::take(&mut self.findings)
    }
}
