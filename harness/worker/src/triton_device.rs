//! What Python code may ask about the device that it launches on.

use crate::{Backend, Platform, TritonStage};
use serde::Serialize;
use warpdiff_hal::{Architecture, Limits, Side};

/// A device, as Triton's driver and `torch.cuda` describe one.
#[derive(Debug, Serialize)]
pub struct TritonDevice {
    /// The name that selects this backend and no other.
    backend: String,
    name: String,
    arch: String,
    emulated: bool,
    remote: bool,
    /// Which of Triton's outputs it runs.
    stage: TritonStage,
    lanes: u32,
    threads: u64,
    shared: u64,
    multiprocessors: u32,
    multiprocessor_threads: u64,
    multiprocessor_registers: u64,
    multiprocessor_shared: u64,
    memory: u64,
    l2: u32,
    clock_mhz: u32,
    memory_clock_mhz: u32,
    bus: u32,
}

impl TritonDevice {
    /// From the table alone. What that lacks is taken from the side's usual architecture.
    pub(crate) fn new(platform: &Platform, arch: &str) -> Self {
        let side = Side::of_arch(arch).unwrap_or(Side::Cuda);
        let usual = Architecture::default_for(side);
        let row = Architecture::named(arch).unwrap_or(usual);
        let board = row.board.or(usual.board).expect("the usual architectures are simulated");
        let capacity = row.capacity();
        Self {
            backend: platform.to_string(),
            name: board.name.into(),
            arch: Architecture::without_features(arch).into(),
            emulated: true,
            remote: false,
            stage: match side {
                Side::Hip => TritonStage::Hsaco,
                Side::Cuda if platform.is_emulator() => TritonStage::Ptx,
                Side::Cuda => TritonStage::Cubin,
            },
            lanes: row.lanes,
            threads: Limits::of(row).threads,
            shared: row.shared_limit,
            multiprocessors: board.multiprocessors,
            multiprocessor_threads: capacity.threads,
            // What one block may have, which is what both vendors' drivers tell Triton.
            multiprocessor_registers: capacity.registers.min(1 << 16),
            multiprocessor_shared: capacity.shared,
            memory: board.memory,
            l2: board.l2,
            clock_mhz: board.clock,
            memory_clock_mhz: board.memory_clock,
            bus: board.bus,
        }
    }

    /// With what an open device says of itself.
    pub fn of(backend: &Backend) -> Self {
        let (device, platform) = (backend.device(), backend.platform());
        let known = Self::new(platform, &device.arch);
        Self {
            backend: backend.name(),
            name: if platform.is_emulator() { known.name.clone() } else { device.name.clone() },
            emulated: device.emulated,
            remote: backend.launcher().host().is_some(),
            lanes: device.warp_size,
            threads: device.limits.threads,
            shared: device.limits.shared,
            ..known
        }
    }
}
