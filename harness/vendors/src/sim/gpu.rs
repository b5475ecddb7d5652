//! A simulated GPU of either vendor, and the modules that it loads.

use super::{AmdDisassembler, nvidia};
use warpdiff_hal::{
    Architecture, DeviceInfo, Fault, Limits, Module, Nudge, Place, Side, Unavailable,
};
use warpdiff_simt::{Completion, Launch, Memory};

/// A module that a simulator has loaded. Names are the lowered ones.
pub trait Simulator: 'static {
    /// Adds the module's variables to `memory`, with their first values.
    fn map(&self, memory: &mut Memory) -> Result<(), Fault>;

    /// The address of one of them.
    fn variable(&self, lowered: &str) -> Option<u64>;

    /// Has kernels look for one at another address. Only PTX names a managed variable directly.
    fn relocate(&mut self, _lowered: &str, _address: u64) {}

    /// Runs a kernel to its end. `None` if there is no such kernel.
    fn launch(
        &self,
        lowered: &str,
        launch: &Launch,
        arguments: &[Vec<u8>],
        memory: &Memory,
    ) -> Option<Completion>;

    /// See [`warpdiff_simt::Incident::into_fault`].
    fn places(&self, site: u32) -> Vec<Place>;

    /// See [`warpdiff_hal::Program::approximations`].
    fn approximations(&self) -> Vec<String>;

    /// See [`warpdiff_hal::RunOptions::nudge`].
    fn nudge(&self, _nudge: Option<Nudge>) {}
}

/// A simulated GPU.
pub struct SimulatedGpu {
    pub(super) info: DeviceInfo,
    arch: Architecture,
    /// `None` for NVIDIA's.
    disassembler: Option<AmdDisassembler>,
}

impl SimulatedGpu {
    /// One of this architecture.
    pub fn open(arch: Architecture) -> Result<Self, Unavailable> {
        let info = DeviceInfo {
            name: format!("simulated {arch}"),
            side: arch.side(),
            arch: arch.to_string(),
            driver: String::new(),
            warp_size: arch.lanes,
            emulated: true,
            limits: Limits::of(arch),
        };
        let disassembler = (arch.side() == Side::Hip).then(|| AmdDisassembler::open(arch));
        Ok(Self { info, arch, disassembler: disassembler.transpose()? })
    }

    /// Loads a module, for kernels to see within the 16 GiB from `address`.
    pub fn load_at(&self, module: &Module, address: u64) -> Result<Box<dyn Simulator>, Fault> {
        match &self.disassembler {
            Some(disassembler) => Ok(Box::new(disassembler.load(&module.image, address)?)),
            None => nvidia::load(module, self.arch, address),
        }
    }
}
