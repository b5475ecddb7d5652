//! Telling the race detector of a wave's accesses.

use super::Transfer;
use super::ordering::Marks;
use crate::apertures::SHARED;
use crate::state::Workgroup;
use crate::state::wave::Wave;
use warpdiff_simt::{Access, Fence, Op, Scope, set_bits, within};

impl Transfer {
    /// Records the access of those lanes that are in bounds, in LDS and in global memory.
    #[inline]
    pub fn watch(
        &self,
        wave: &Wave,
        group: &mut Workgroup,
        access: (Op, Marks, usize),
        lanes: u64,
    ) {
        if group.block.races.is_some() {
            self.watch_lds(wave, group, access, lanes);
            self.watch_global(wave, group, access, lanes);
        }
    }

    fn watch_lds(
        &self,
        wave: &Wave,
        group: &mut Workgroup,
        access: (Op, Marks, usize),
        lanes: u64,
    ) {
        let (op, marks, size) = access;
        // A lone wave needs no barriers, and can only race within one store or with a copy.
        if op != Op::Write && group.context.waves() == 1 && !wave.outstanding.has_copies() {
            return;
        }
        // The compiler widens a read of 12 bytes to 16, so the last word may not be a real read.
        let size = if op == Op::Read { size.min(12) } else { size };
        let Some(last) = group.context.lds_size.checked_sub(size) else { return };
        let lanes @ 1.. = lanes & within(&self.addresses, SHARED, last as u64) else { return };
        let marks = if op == Op::Read { marks } else { marks.release(wave, group, false) };
        let access = Access { op, strength: marks.lds, size, site: wave.at };
        let offsets = self.addresses.map(|address| address as u32);
        if let Some(races) = &mut group.block.races {
            races.shared(access, wave.index, lanes, &offsets, &self.data);
        }
    }

    fn watch_global(
        &self,
        wave: &Wave,
        group: &mut Workgroup,
        access: (Op, Marks, usize),
        lanes: u64,
    ) {
        let ((op, marks, size), memory) = (access, group.context.memory);
        let mut left = lanes & within(&self.addresses, 0, SHARED - 1);
        while let Some(first) = set_bits(left).next() {
            let Some((allocation, _)) = memory.nearest(self.addresses[first]) else { return };
            let inside = allocation.window().holds(&self.addresses, size) & left;
            left &= !(inside | 1 << first);
            let Some(history) = allocation.history().filter(|_| inside != 0) else {
                let access = Access { op, strength: marks.global, size, site: wave.at };
                if let Some(races) = &mut group.block.races {
                    races.trace(access, inside, &self.addresses);
                }
                continue;
            };
            let marks = if op == Op::Read { marks } else { marks.release(wave, group, true) };
            let access = Access { op, strength: marks.global, size, site: wave.at };
            if let Some(races) = &mut group.block.races {
                // The runtime's barrier orders all memory, though ROCm 6 has no acquire after it.
                let is_barrier = memory.grid_barrier == Some(allocation.address);
                if is_barrier && op != Op::Read {
                    races.fence(wave.index, inside, Fence::Release, Scope::Device);
                }
                races.global(history, access, wave.index, inside, &self.addresses, &self.data);
                if is_barrier {
                    races.fence(wave.index, inside, Fence::Acquire, Scope::Device);
                }
            }
        }
    }
}
