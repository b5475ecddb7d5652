//! A warp's loads and stores in any state space, with all that the sanitizers check of them.

use super::addresses::{PARAMETERS, space_of, to_generic};
use super::gather::{any_set, gather, inside, scatter};
use super::{Block, Stop, Warp};
use crate::registers::{ALL, Lanes, ballot, each_lane, lanes_of};
use warpdiff_image::ptx::Space;
use warpdiff_simt::{Access, Address, Allocation, Op, Strength};

/// What kind of access an instruction makes.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    /// `None` for a generic address.
    pub space: Option<Space>,
    /// For each lane: 1, 2, 4, 8 or 16 bytes.
    pub size: usize,
    pub strength: Strength,
    /// The lanes that take part, of those that are active.
    pub lanes: u32,
}

impl Transfer {
    pub fn plain(space: Option<Space>, size: usize) -> Self {
        Self { space, size, strength: Strength::Plain, lanes: ALL }
    }
}

/// Where an access goes. A lane that is out of bounds is in none of the masks.
#[repr(C, align(64))]
pub struct Target<'a> {
    /// They are generic. In shared and in local memory, the low word is the offset.
    pub addresses: [u64; 32],
    pub access: Access,
    pub shared: u32,
    pub local: u32,
    /// The first allocation with its lanes, and any others.
    global: Option<(&'a Allocation, u32)>,
    more: Vec<(&'a Allocation, u32)>,
}

impl<'a> Target<'a> {
    #[inline(always)]
    pub fn allocations(&self) -> impl Iterator<Item = (&'a Allocation, u32)> {
        self.global.into_iter().chain(self.more.iter().copied())
    }

    /// The lanes that go to global memory.
    pub fn global(&self) -> u32 {
        self.allocations().fold(0, |all, (_, lanes)| all | lanes)
    }

    fn address(&self, warp: &Warp, lane: usize) -> Address {
        match self.addresses[lane] as u32 {
            offset if self.shared >> lane & 1 == 1 => Address::Shared(offset),
            _ if self.local >> lane & 1 == 0 => Address::Global(self.addresses[lane]),
            PARAMETERS.. => Address::Argument,
            offset => Address::Local(warp.thread(lane), offset),
        }
    }

    #[inline(always)]
    pub fn offsets(&self) -> Lanes {
        each_lane(|lane| self.addresses[lane] as u32)
    }
}

/// Up to 16 bytes for each lane, a word to a row.
#[repr(C, align(64))]
pub struct Payload {
    pub words: [Lanes; 4],
    /// The bits of those that have no value, if any.
    pub undefined: Option<Box<[Lanes; 4]>>,
}

impl Payload {
    #[inline(always)]
    pub fn filled(word: u32) -> Self {
        Self { words: [[word; 32]; 4], undefined: None }
    }
}

impl<'a> Block<'a> {
    /// Checks the addresses of an access, and waits for the block's turn if it needs one.
    #[inline(always)]
    pub fn locate(
        &mut self,
        warp: &Warp,
        (transfer, op): (Transfer, Op),
        addresses: &[u64; 32],
        mask: u32,
    ) -> Result<Target<'a>, Stop> {
        let (Transfer { size, strength, .. }, mask) = (transfer, mask & transfer.lanes);
        let lanes_in = |addresses: &[u64; 32], space| {
            mask & ballot(&each_lane(|lane| (space_of(addresses[lane]) == space).into()))
        };
        let within = |space| each_lane(|lane| to_generic(space, addresses[lane]));
        let (addresses, shared, local) = match transfer.space {
            Some(Space::Shared) => (within(Space::Shared), mask, 0),
            Some(Space::Local | Space::Param) => (within(Space::Local), 0, mask),
            Some(_) => (*addresses, 0, 0),
            None => {
                (*addresses, lanes_in(addresses, Space::Shared), lanes_in(addresses, Space::Local))
            }
        };
        let mut global = mask & !shared & !local;
        if global != 0 && strength != Strength::Plain {
            self.common.take_turn(op != Op::Write).map_err(|_| Stop::Wait)?;
        }
        let access = Access { op, strength, size, site: warp.site };
        let mut target =
            Target { access, addresses, shared: 0, local: 0, global: None, more: Vec::new() };
        let (offsets, mut outside) = (target.offsets(), 0);
        if let Some(lane) = lanes_of(mask & askew(&offsets, size)).next() {
            return Err(self.misaligned(warp, lane, size, addresses[lane]));
        }
        if shared != 0 {
            for (range, _) in self.common.shared_variables.iter() {
                target.shared |= shared & inside(&offsets, range, size);
                if target.shared == shared {
                    break;
                }
            }
        }
        for lane in lanes_of(local) {
            let (start, own) = (offsets[lane] as usize, warp.stacks[lane].bytes.len());
            let fits = match start.checked_sub(PARAMETERS as usize) {
                Some(start) => op == Op::Read && start + size <= self.parameters.len(),
                None => start + size <= own,
            };
            target.local |= u32::from(fits) << lane;
        }
        while let Some(lane) = lanes_of(global).next() {
            let near = self.memory.nearest(addresses[lane]).map(|(allocation, _)| allocation);
            let held = near.map_or(0, |near| global & near.window().holds(&addresses, size) as u32);
            match (near.filter(|_| held != 0), target.global) {
                (None, _) => {}
                (Some(near), None) => target.global = Some((near, held)),
                (Some(near), Some(_)) => target.more.push((near, held)),
            }
            outside |= !held & 1 << lane;
            global &= !held & !(1 << lane);
        }
        outside |= shared & !target.shared | local & !target.local;
        for lane in lanes_of(outside) {
            self.out_of_bounds(warp, lane, op, addresses[lane])?;
        }
        Ok(target)
    }

    /// A plain load from one shared variable, with nothing to report: most of a tiled kernel's
    /// accesses. For any other it does nothing, and says so.
    #[inline(always)]
    pub fn read_shared(
        &mut self,
        warp: &Warp,
        size: usize,
        offsets: &Lanes,
        mask: u32,
        into: &mut Payload,
    ) -> bool {
        let warpdiff_simt::Block { shared, shared_variables, races, .. } = &mut self.common;
        if mask & askew(offsets, size) != 0
            || !shared_variables.iter().any(|(range, _)| mask & !inside(offsets, range, size) == 0)
            || shared.undefined.as_ref().is_some_and(|bits| any_set(size, bits, offsets, mask))
        {
            return false;
        }
        gather(size, &shared.bytes, offsets, mask, &mut into.words);
        if let Some(races) = races {
            let access = Access { op: Op::Read, strength: Strength::Plain, size, site: warp.site };
            races.shared(access, warp.index, mask.into(), offsets, &[]);
        }
        true
    }

    /// Shows an access to the race detector. `words` are what a store writes.
    #[inline(always)]
    pub fn observe(&mut self, warp: &Warp, target: &Target, words: &[Lanes]) {
        let Some(races) = &mut self.common.races else { return };
        if target.shared != 0 {
            races.shared(target.access, warp.index, target.shared.into(), &target.offsets(), words);
        }
        for (allocation, lanes) in target.allocations() {
            if let Some(history) = allocation.history() {
                races.global(
                    history,
                    target.access,
                    warp.index,
                    lanes.into(),
                    &target.addresses,
                    words,
                );
            } else {
                races.trace(target.access, lanes.into(), &target.addresses);
            }
        }
    }

    /// Reads the lanes of `mask`.
    #[inline(always)]
    pub fn read(&mut self, warp: &Warp, target: &Target, mask: u32, into: &mut Payload) {
        let (size, offsets, addresses) = (target.access.size, target.offsets(), &target.addresses);
        let Payload { words, undefined } = into;
        if let shared @ 1.. = target.shared & mask {
            gather(size, &self.common.shared.bytes, &offsets, shared, words);
            if let Some(bits) = &self.common.shared.undefined
                && any_set(size, bits, &offsets, shared)
            {
                gather(size, bits, &offsets, shared, undefined.get_or_insert_default());
            }
        }
        for lane in lanes_of(target.local & mask) {
            let (stack, own) = (&warp.stacks[lane], 1 << lane);
            if offsets[lane] >= PARAMETERS {
                gather(size, self.parameters, &[offsets[lane] - PARAMETERS; 32], own, words);
                continue;
            }
            gather(size, &stack.bytes, &offsets, own, words);
            if self.sanitizes() && any_set(size, &stack.undefined, &offsets, own) {
                gather(size, &stack.undefined, &offsets, own, undefined.get_or_insert_default());
            }
        }
        for (allocation, lanes) in target.allocations() {
            let (window, lanes) = (allocation.window(), u64::from(lanes & mask));
            window.read(window.bytes, addresses, lanes, size, words);
            if let Some(view) = window.undefined.filter(|_| self.sanitizes()) {
                let mut bits = undefined.as_deref().copied().unwrap_or_default();
                window.read(view, addresses, lanes, size, &mut bits);
                if bits.as_flattened().iter().fold(0, |any, &word| any | word) != 0 {
                    *undefined = Some(Box::new(bits));
                }
            }
        }
        if let Some(recorder) = &mut self.common.recorder {
            recorder.load((mask.into(), size), |lane| target.address(warp, lane), words);
        }
    }

    /// Writes the lanes of `mask`. Undefined bits stay so, but for those that go to global memory
    /// that allows no padding. The caller reports those that go there.
    #[inline(always)]
    pub fn write(&mut self, warp: &mut Warp, target: &Target, mask: u32, from: &Payload) {
        const DEFINED: &[Lanes; 4] = &[[0; 32]; 4];
        let (size, offsets, addresses) = (target.access.size, target.offsets(), &target.addresses);
        let (words, undefined) = (&from.words, from.undefined.as_deref().unwrap_or(DEFINED));
        if let Some(recorder) = &mut self.common.recorder {
            recorder.store((mask.into(), size), |lane| target.address(warp, lane), words);
        }
        if let shared @ 1.. = target.shared & mask {
            scatter(size, &mut self.common.shared.bytes, &offsets, shared, words);
            if let Some(bits) = &mut self.common.shared.undefined {
                scatter(size, bits, &offsets, shared, undefined);
            }
        }
        for lane in lanes_of(target.local & mask) {
            let stack = &mut warp.stacks[lane];
            scatter(size, &mut stack.bytes, &offsets, 1 << lane, words);
            scatter(size, &mut stack.undefined, &offsets, 1 << lane, undefined);
        }
        for (allocation, lanes) in target.allocations() {
            let (window, lanes) = (allocation.window(), u64::from(lanes & mask));
            window.write(window.bytes, addresses, lanes, size, words);
            if let Some(view) = window.undefined {
                let bits = if self.memory.allows_padding { undefined } else { DEFINED };
                window.write(view, addresses, lanes, size, bits);
            }
        }
    }
}

/// The lanes whose addresses are no multiple of the size.
#[inline(always)]
fn askew(offsets: &Lanes, size: usize) -> u32 {
    ballot(&each_lane(|lane| offsets[lane] & (size as u32 - 1)))
}
