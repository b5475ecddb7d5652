//! How many threads of a kernel an architecture keeps resident.

use crate::architecture::{Architecture, Family, Supply};
use crate::module::Usage;
use crate::side::Side;

const SCHEDULERS: u64 = 4;

/// The scalar registers that a scheduler's waves share, on AMD's GPUs before RDNA.
const SCALAR_REGISTERS: Supply = Supply { total: 800, step: 1 };

impl Supply {
    /// How many users fit that each need this much.
    fn fits(self, each: u64) -> u64 {
        let rounded = each.checked_next_multiple_of(self.step).unwrap_or(each);
        self.total.checked_div(rounded).unwrap_or(u64::MAX)
    }
}

/// What one multiprocessor holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capacity {
    /// Resident threads.
    pub threads: u64,
    /// Resident blocks.
    pub blocks: u64,
    /// Registers of 32 bits.
    pub registers: u64,
    /// Bytes of shared memory.
    pub shared: u64,
    /// What the system takes from those for each block.
    pub reserved: u64,
}

impl Architecture {
    /// That of each of its multiprocessors.
    pub fn capacity(self) -> Capacity {
        let (unit, lanes) = (self.multiprocessor, SCHEDULERS * u64::from(self.lanes));
        Capacity {
            threads: unit.warps * lanes,
            blocks: unit.blocks,
            registers: unit.registers.total * lanes,
            shared: unit.shared.total,
            reserved: unit.reserved,
        }
    }

    /// The share of a multiprocessor's warps that can be resident, with blocks of `threads` that
    /// each have `shared` bytes. It is 0 if not even one block fits.
    pub fn occupancy(self, usage: &Usage, threads: u64, shared: u64) -> f64 {
        let block = threads.div_ceil(u64::from(usage.lanes).max(1)).max(1);
        let warps = self.resident_blocks(usage, threads, shared) * block;
        warps as f64 / (SCHEDULERS * self.multiprocessor.warps) as f64
    }

    /// How many such blocks fit on a multiprocessor.
    pub fn resident_blocks(self, usage: &Usage, threads: u64, shared: u64) -> u64 {
        let (unit, lanes) = (self.multiprocessor, u64::from(usage.lanes).max(1));
        let (registers, scalars) = match self.family {
            Family::Nvidia => (unit.registers, None),
            Family::Gcn | Family::Cdna(_) => (unit.registers, usage.scalar_registers),
            // RDNA's figures are for 32 lanes, and a wave of 64 takes two of each register.
            Family::Rdna(_) => {
                let (Supply { total, step }, halves) = (unit.registers, (lanes / 32).max(1));
                (Supply { total: total / halves, step: step / halves }, None)
            }
        };
        let by_scalars = SCALAR_REGISTERS.fits(scalars.unwrap_or(0).into());
        let warps = unit.warps.min(registers.fits(usage.registers.into())).min(by_scalars);
        let block = threads.div_ceil(lanes).max(1);
        // AMD limits blocks by its number of barriers, and a block of one wave needs none.
        let most = if self.side() == Side::Hip && block == 1 { u64::MAX } else { unit.blocks };
        let by_shared =
            if shared > self.shared_limit { 0 } else { unit.shared.fits(shared + unit.reserved) };
        (SCHEDULERS * warps / block).min(most).min(by_shared)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resident(arch: &str, registers: u32, threads: u64, shared: u64) -> Option<f64> {
        let arch = Architecture::named(arch)?;
        let usage = Usage { registers, lanes: arch.lanes, ..Usage::default() };
        Some(arch.occupancy(&usage, threads, shared))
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

    /// Its manual has LDS given out 1,280 bytes at a time, so five blocks of 32 KiB do not fit.
    #[test]
    fn cdna_4_rounds_lds_up_to_its_own_step() {
        let blocks = [32000, 32768].map(|shared| resident("gfx950", 8, 256, shared));
        assert_eq!(blocks, [Some(5.0 / 8.0), Some(4.0 / 8.0)]);
    }

    #[test]
    fn a_block_over_the_limit_is_never_resident() {
        assert_eq!(resident("gfx1100", 8, 256, 65540), Some(0.0));
    }

    #[test]
    fn an_architecture_that_is_not_in_the_tables_gets_no_estimate() {
        assert_eq!(resident("sm_999", 32, 256, 0), None);
    }
}
