//! What is known of a GPU architecture without having one: its limits, and how many threads of a
//! kernel it keeps resident.

use crate::arena::Region;
use crate::worker::pack;
use crate::{DeviceInfo, Fault, Limits, Module, Platform, Usage};
use std::fmt;
use std::str::FromStr;
use warpdiff_suite::{Buffer, Kind, Launch, Side, Target};

/// `sm_90` or `gfx942`, with an optional `+VARIANT`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Architecture {
    name: String,
    side: Side,
    variant: Option<String>,
}

/// What the blocks on one multiprocessor (AMD: compute unit, or RDNA's pair of them) share.
struct Multiprocessor {
    /// Warps on each of its four schedulers.
    warps: u64,
    blocks: u64,
    /// Registers for one lane of one scheduler, and the step in which a warp gets them.
    registers: (u64, u64),
    /// Bytes of shared memory, and the step in which a block gets them.
    shared: (u64, u64),
    /// What the system takes from those for each block.
    reserved: u64,
    /// The most that one block may have.
    shared_limit: u64,
}

const SCHEDULERS: u64 = 4;

impl Multiprocessor {
    /// From the CUDA programming guide's table of compute capabilities.
    fn nvidia(sm: u32) -> Option<Self> {
        let (warps, blocks, kib, block_kib) = match sm {
            50 | 53 | 60 | 62 => (16, 32, 64, 48),
            52 | 61 => (16, 32, 96, 48),
            70 | 72 => (16, 32, 96, 96),
            75 => (8, 16, 64, 64),
            80 => (16, 32, 164, 163),
            86 => (12, 16, 100, 99),
            87 => (12, 16, 164, 163),
            89 | 120 | 121 => (12, 24, 100, 99),
            90 | 100 | 103 => (16, 32, 228, 227),
            101 | 110 => (12, 24, 228, 227),
            _ => return None,
        };
        let (step, reserved) = if sm >= 80 { (128, 1024) } else { (256, 0) };
        let (shared, shared_limit) = ((kib << 10, step), block_kib << 10);
        Some(Self { warps, blocks, registers: (512, 8), shared, reserved, shared_limit })
    }

    /// As LLVM's AMDGPU back end has them. `number` is in hexadecimal, like the names.
    fn amd(number: u32, lanes: u64) -> Option<Self> {
        let (warps, registers, step, kib, block_kib) = match number {
            0x900..=0x909 | 0x90c => (10, 256, 4, 64, 64),
            0x90a | 0x940..=0x942 => (8, 512, 8, 64, 64),
            0x950 => (8, 512, 8, 160, 160),
            0x1010..=0x1013 => (20, 1024, 8, 128, 64),
            0x1100 | 0x1101 | 0x1151 | 0x1200 | 0x1201 => (16, 1536, 24, 128, 64),
            0x1030..=0x1036 | 0x1102 | 0x1103 | 0x1150 | 0x1152 | 0x1153 => (16, 1024, 16, 128, 64),
            _ => return None,
        };
        let rdna = number >= 0x1000;
        // RDNA's figures are for 32 lanes, and a wave of 64 takes two of each register.
        let halves = if rdna { lanes / 32 } else { 1 }.max(1);
        Some(Self {
            warps,
            blocks: if rdna { 32 } else { 16 },
            registers: (registers / halves, step / halves),
            shared: (kib << 10, 512),
            reserved: 0,
            shared_limit: block_kib << 10,
        })
    }
}

impl Architecture {
    /// The name without the variant.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The platform whose toolchain compiles for it.
    pub fn platform(&self) -> Platform {
        match self.side {
            Side::Cuda => Platform::Cuda(None),
            Side::Hip => Platform::Hip(None),
        }
    }

    /// What a spec needs to know of a GPU of this architecture.
    pub fn target(&self) -> Target {
        let wide = self.side == Side::Hip && self.number().is_some_and(|number| number < 0x1000);
        Target {
            side: self.side,
            arch: self.name.clone(),
            warp_size: if wide { 64 } else { 32 },
            backend: self.platform().full_name(),
            variant: self.variant.clone(),
        }
    }

    /// The most shared memory that a block may have, in bytes, if that is known.
    pub fn shared_limit(&self) -> Option<u64> {
        Some(self.multiprocessor(32)?.shared_limit)
    }

    /// The share of a multiprocessor's warps that can be resident, with blocks of `threads` that
    /// each have `shared` bytes. It is 0 if not even one block fits.
    pub fn occupancy(&self, usage: &Usage, threads: u64, shared: u64) -> Option<f64> {
        let lanes = u64::from(usage.lanes).max(1);
        let unit = self.multiprocessor(lanes)?;
        let fit = |(all, step): (u64, u64), each: u64| {
            all.checked_div(each.checked_next_multiple_of(step).unwrap_or(each)).unwrap_or(u64::MAX)
        };
        // Before RDNA, a scheduler's waves share 800 scalar registers too.
        let scalars = usage.scalar_registers.filter(|_| self.target().warp_size == 64);
        let by_scalars = fit((800, 1), scalars.unwrap_or(0).into());
        let warps = unit.warps.min(fit(unit.registers, usage.registers.into())).min(by_scalars);
        let block = threads.div_ceil(lanes).max(1);
        // AMD's count of blocks is one of barriers, which a single wave does without.
        let most = if self.side == Side::Hip && block == 1 { u64::MAX } else { unit.blocks };
        let by_shared =
            if shared > unit.shared_limit { 0 } else { fit(unit.shared, shared + unit.reserved) };
        let blocks = (SCHEDULERS * warps / block).min(most).min(by_shared);
        Some((blocks * block) as f64 / (SCHEDULERS * unit.warps) as f64)
    }

    /// Checks a case's launches against the module and the limits, as a run would.
    pub fn admit(
        &self,
        module: &Module,
        buffers: &[Buffer],
        launches: &[Launch],
    ) -> Result<(), Fault> {
        let region = |buffer: &Buffer| {
            let axes = buffer.shape.iter();
            let size = axes.fold(buffer.dtype.size(), |size, &axis| size.saturating_mul(axis));
            Region { buffer: buffer.clone(), bytes: 0..size, span: 0..size, initialized: false }
        };
        let regions: Vec<_> = buffers.iter().map(region).collect();
        pack::launches(launches, module, &regions, &self.device())?;
        for launch in launches {
            let kernel = module.kernels.iter().find(|kernel| kernel.name == launch.kernel);
            let threads = launch.block.iter().product();
            if let Some(usage) = kernel.and_then(|kernel| kernel.usage.as_ref())
                && self.occupancy(usage, threads, 0) == Some(0.0)
            {
                let message = format!(
                    "`{}` can't be launched on {}: {threads} threads of {} registers each do not \
                     fit\nhelp: give the kernel __launch_bounds__({threads}), or use smaller blocks",
                    launch.kernel, self.name, usage.registers
                );
                return Err(Fault::new(Kind::Resource, message).at(launch.place.clone()));
            }
        }
        Ok(())
    }

    fn device(&self) -> DeviceInfo {
        let shared = self.shared_limit().unwrap_or(u32::MAX.into());
        DeviceInfo {
            name: self.name.clone(),
            side: self.side,
            arch: self.name.clone(),
            driver: String::new(),
            warp_size: self.target().warp_size,
            emulated: false,
            limits: Limits { shared, ..Limits::of(self.side) },
        }
    }

    fn number(&self) -> Option<u32> {
        match self.side {
            Side::Cuda => crate::cuda::number(&self.name),
            Side::Hip => u32::from_str_radix(self.name.strip_prefix("gfx")?, 16).ok(),
        }
    }

    fn multiprocessor(&self, lanes: u64) -> Option<Multiprocessor> {
        match self.side {
            Side::Cuda => Multiprocessor::nvidia(self.number()?),
            Side::Hip => Multiprocessor::amd(self.number()?, lanes),
        }
    }
}

impl FromStr for Architecture {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, variant) = text.split_once('+').unwrap_or((text, ""));
        // ROCm's tools print features, as in gfx942:sramecc+:xnack-, whose + starts no variant.
        let (name, variant) = name.split_once(':').map_or((name, variant), |(name, _)| (name, ""));
        let side = Side::of_arch(name).ok_or_else(|| {
            format!("`{text}` is not an architecture: write one like sm_90 or gfx942")
        })?;
        let variant = (!variant.is_empty()).then(|| variant.to_owned());
        Ok(Self { name: name.to_owned(), side, variant })
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.variant.iter().try_for_each(|variant| write!(f, "+{variant}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resident(arch: &str, registers: u32, threads: u64, shared: u64) -> Option<f64> {
        let arch: Architecture = arch.parse().unwrap();
        let usage = Usage { registers, lanes: arch.target().warp_size, ..Usage::default() };
        arch.occupancy(&usage, threads, shared)
    }

    /// The figures are those of `cudaOccMaxActiveBlocksPerMultiprocessor` in `cuda_occupancy.h`.
    #[test]
    fn nvidias_occupancy_is_that_of_its_own_calculator() {
        for (arch, registers, threads, shared, warps, of) in [
            ("sm_90", 32, 256, 0, 64, 64),
            ("sm_90", 33, 256, 0, 48, 64),
            ("sm_90a", 16, 32, 0, 32, 64),
            ("sm_90", 32, 256, 98304, 16, 64),
            ("sm_90", 65, 1024, 0, 0, 64),
            ("sm_80", 168, 96, 0, 12, 64),
            ("sm_86", 32, 1024, 0, 32, 48),
            ("sm_89", 24, 128, 20000, 16, 48),
        ] {
            let want = f64::from(warps) / f64::from(of);
            assert_eq!(
                resident(arch, registers, threads, shared),
                Some(want),
                "{arch} {registers}"
            );
        }
    }

    /// Waves on each SIMD, as clang's `-Rpass-analysis=kernel-resource-usage` gives them.
    #[test]
    fn amds_occupancy_is_that_of_its_compiler() {
        for (arch, registers, shared, waves, of) in [
            ("gfx942", 64, 0, 8, 8),
            ("gfx942", 65, 0, 7, 8),
            ("gfx90a", 129, 0, 3, 8),
            ("gfx90a", 8, 32768, 2, 8),
            ("gfx908", 65, 0, 3, 10),
            ("gfx1100", 97, 0, 12, 16),
            ("gfx1030", 97, 0, 9, 16),
        ] {
            let want = f64::from(waves) / f64::from(of);
            // One wave for each SIMD, since clang does not round down to whole blocks.
            let threads = if of == 16 { 128 } else { 256 };
            assert_eq!(
                resident(arch, registers, threads, shared),
                Some(want),
                "{arch} {registers}"
            );
        }
    }

    #[test]
    fn a_block_over_the_limit_is_never_resident() {
        assert_eq!(resident("gfx1100", 8, 256, 65540), Some(0.0));
    }

    #[test]
    fn an_architecture_that_is_not_in_the_tables_gets_no_estimate() {
        assert_eq!(resident("sm_999", 32, 256, 0), None);
    }

    #[test]
    fn names_keep_their_variant_and_lose_their_features() {
        let shown = |text: &str| text.parse::<Architecture>().map(|arch| arch.to_string());
        assert_eq!(shown("sm_90+fast").unwrap(), "sm_90+fast");
        assert_eq!(shown("gfx942:sramecc+:xnack-").unwrap(), "gfx942");
        assert!(shown("h100").unwrap_err().contains("sm_90 or gfx942"));
    }
}
