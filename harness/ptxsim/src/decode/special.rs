//! The registers that the GPU provides, such as `%tid.x`.

use super::{Decoder, Unsupported};
use crate::registers::{Row, Slot};
use warpdiff_hal::Kind;

/// Cooperative groups keep the state of tiles larger than a warp in the system's part of shared
/// memory. This register says where.
pub const RESERVED_REGISTER: &str = "%reserved_smem_offset_1";
pub const RESERVED_SHARED: std::ops::Range<u32> = 512..1024;

/// One whose value is known when a warp starts. An index is an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Special {
    Thread(usize),
    BlockSize(usize),
    Block(usize),
    GridSize(usize),
    Lane,
    Warp,
    DynamicShared,
    TotalShared,
    /// Counts the turns that the warp has had, so that a loop which waits for some time ends.
    Clock,
    /// The address of a cooperative launch's barrier, from this bit up.
    GridBarrier(u32),
}

impl Decoder<'_> {
    pub fn provided(&mut self, special: Special) -> Slot {
        Slot { low: self.rows.special(special), high: Row::ZERO }
    }

    pub(super) fn special(&mut self, name: &str) -> Result<Slot, Unsupported> {
        let (stem, axis) = name.split_once('.').unwrap_or((name, ""));
        let axis = ["x", "y", "z"].iter().position(|&found| found == axis);
        let special = match (stem, axis) {
            ("%tid", Some(axis)) => Special::Thread(axis),
            ("%ntid", Some(axis)) => Special::BlockSize(axis),
            // A launch without clusters has each block as its own.
            ("%ctaid" | "%clusterid", Some(axis)) => Special::Block(axis),
            ("%nctaid" | "%nclusterid", Some(axis)) => Special::GridSize(axis),
            ("%cluster_ctaid", Some(_)) => return Ok(Slot::ZERO),
            ("%cluster_nctaid", Some(_)) => return Ok(self.constant(1)),
            _ => return self.scalar_special(name),
        };
        Ok(self.provided(special))
    }

    fn scalar_special(&mut self, name: &str) -> Result<Slot, Unsupported> {
        if let Some(relation) = name.strip_prefix("%lanemask_") {
            let lane = [self.provided(Special::Lane)];
            return Ok(match relation {
                "eq" => self.derive(&lane, |lane: u32| 1u32.wrapping_shl(lane)),
                "lt" => self.derive(&lane, |lane: u32| !u32::MAX.wrapping_shl(lane)),
                "le" => self.derive(&lane, |lane: u32| !(u32::MAX - 1).wrapping_shl(lane)),
                "ge" => self.derive(&lane, |lane: u32| u32::MAX.wrapping_shl(lane)),
                "gt" => self.derive(&lane, |lane: u32| (u32::MAX - 1).wrapping_shl(lane)),
                _ => return Err(Unsupported),
            });
        }
        // These depend on where and when a warp runs, and so differ between runs on a GPU too.
        // So do the clocks, but those mostly serve to wait, as in every `cuda::barrier`.
        if matches!(name, "%warpid" | "%smid" | "%nsmid") {
            self.approximate(name);
        }
        Ok(match name {
            "%laneid" => self.provided(Special::Lane),
            "%warpid" => self.provided(Special::Warp),
            "%dynamic_smem_size" => self.provided(Special::DynamicShared),
            "%total_smem_size" => self.provided(Special::TotalShared),
            RESERVED_REGISTER => self.constant(RESERVED_SHARED.start.into()),
            "%nwarpid" => self.constant(64),
            "%nsmid" | "%cluster_nctarank" => self.constant(1),
            "%smid" | "%cluster_ctarank" | "%is_explicit_cluster" => Slot::ZERO,
            "%clock" | "%clock64" | "%globaltimer" | "%globaltimer_lo" => {
                let turns = self.provided(Special::Clock);
                self.derive(&[turns], |turns: u32| u64::from(turns) << 10)
            }
            "%clock_hi" | "%globaltimer_hi" => {
                let turns = self.provided(Special::Clock);
                self.derive(&[turns], |turns: u32| turns >> 22)
            }
            "%envreg1" => self.grid_barrier(32),
            "%envreg2" => self.grid_barrier(0),
            _ => return Err(Unsupported),
        })
    }

    fn grid_barrier(&mut self, shift: u32) -> Slot {
        self.effect(|warp, block, mask| {
            let what = "needs the grid-wide barrier, and the launch is not cooperative";
            let absent = block.memory.grid_barrier.is_none();
            if absent { Err(block.fail(warp, mask, Kind::Unsupported, what)) } else { Ok(()) }
        });
        self.provided(Special::GridBarrier(shift))
    }
}
