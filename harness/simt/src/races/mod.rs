//! Finding races by happens-before, in shared and in global memory.
//!
//! Two accesses to a byte race if one writes, nothing orders them, and they are not both strong
//! (see [`Strength`]). These order accesses:
//!
//! - the end of a launch, a barrier of the block, and a barrier of some lanes of a warp;
//! - a [`Handoff`] through a named barrier or an mbarrier;
//! - a release, then a strong store or an atomic whose value another thread's strong read gets. Between
//!   blocks, both must hold for the device, and a plain read needs an acquire as well.
//!
//! Stores of one value don't race with each other, nor does a swap with the plain read that guards it.
//!
//! Each running block has a [`Races`]. Blocks on different host threads meet only in the
//! [`History`] of an allocation, which has a lock for each page.

mod access;
mod footprint;
mod history;
mod judge;
mod knowledge;
mod order;
mod page;
mod report;
mod shared;
mod stamp;
#[cfg(test)]
mod tests;
mod view;

pub use access::{Access, Fence, Moment, Op, Rules, Scope, Space, Strength};
pub use footprint::{Footprint, Usage};
pub use history::History;
pub use knowledge::Handoff;
pub use report::{Flaw, Party, Race, RaceLog};

use crate::set_bits;
use judge::{Judge, Visit};
use page::PAGE;
use shared::SharedHistory;
use stamp::{Effect, Mark, Stamp};

/// Watches one block at a time. Every access that it is told of must be in bounds.
///
/// A warp's access has an address for each lane, and a mask of the lanes that make it. The `data` of
/// an [`Op::Write`] has a row for each word, as registers do; for other accesses it is not read.
pub struct Races {
    judge: Judge,
    shared: SharedHistory,
    shared_size: usize,
}

/// A lane's data from this byte to the end of its word.
#[inline(always)]
fn from_rows<const N: usize>(data: &[[u32; N]], lane: usize, byte: usize) -> u32 {
    data[byte / 4][lane] >> (byte % 4 * 8)
}

/// Up to four bytes from this one.
#[inline(always)]
fn from_bytes(bytes: &[u8], byte: usize) -> u32 {
    match bytes[byte..].first_chunk() {
        Some(word) => u32::from_le_bytes(*word),
        None => bytes[byte..].iter().rfold(0, |word, &byte| word << 8 | u32::from(byte)),
    }
}

impl Races {
    /// For blocks with so many bytes of shared memory.
    pub fn new(rules: Rules, shared_size: usize) -> Self {
        Self { judge: Judge::new(rules), shared: SharedHistory::new(shared_size), shared_size }
    }

    /// The same, in the memory of one from an earlier launch.
    pub fn reuse(&mut self, rules: Rules, shared_size: usize) {
        self.judge.rules = rules;
        if std::mem::replace(&mut self.shared_size, shared_size) != shared_size {
            self.shared = SharedHistory::new(shared_size);
        }
    }

    /// The block of this rank is about to start.
    pub fn begin_block(&mut self, rank: u64) {
        if self.judge.order.now > u32::MAX / 2 {
            (self.judge.order, self.shared) =
                (Default::default(), SharedHistory::new(self.shared_size));
        }
        self.judge.begin_block(rank as u32);
        self.shared.begin_block();
    }

    /// What has been found since the last [`take_log`](Self::take_log).
    pub fn log(&self) -> &RaceLog {
        &self.judge.log
    }

    /// The same, to be merged with what the launch's other blocks have found.
    pub fn take_log(&mut self) -> RaceLog {
        std::mem::take(&mut self.judge.log)
    }

    /// The whole block has met. Threads that have ended count as arrived.
    pub fn barrier(&mut self) {
        self.judge.order.pass_barrier();
        self.shared.pass_barrier();
    }

    /// These lanes of a warp have met.
    #[inline]
    pub fn sync_warp(&mut self, warp: usize, lanes: u64) {
        self.judge.order.meet(warp, lanes);
    }

    /// Each of these lanes runs a fence.
    pub fn fence(&mut self, warp: usize, lanes: u64, fence: Fence, scope: Scope) {
        self.judge.order.fence(warp, lanes, fence, scope);
    }

    /// These lanes arrive at a barrier that is not the whole block's.
    pub fn arrive(&mut self, handoff: &mut Handoff, warp: usize, lanes: u64) {
        self.judge.order.arrive(handoff, warp, lanes);
    }

    /// These lanes have waited for all that arrive at it.
    pub fn depart(&mut self, handoff: &Handoff, warp: usize, lanes: u64) {
        self.judge.order.absorb(warp, lanes, &handoff.0);
    }

    /// A warp in lockstep starts a store, which may be several accesses. Its lanes race if they
    /// store different values to one byte.
    pub fn begin_store(&mut self) {
        self.judge.order.tick();
    }

    /// The stamp of an instruction whose first thread is `leader`.
    #[inline(always)]
    fn stamp(&mut self, access: Access, leader: usize) -> Stamp {
        let judge = &mut self.judge;
        if access.op == Op::Read {
            if access.strength == Strength::Plain {
                judge.note_plain_read(leader, access.site);
            }
        } else if access.op != Op::Write {
            // An atomic announces the stores that came before it.
            judge.order.tick();
        }
        let (thread, order) = (leader as u16, &judge.order);
        let (effect, mark) = (access.op.into(), access.strength.into());
        Stamp { rank: order.rank, time: order.now, site: access.site, thread, effect, mark }
    }

    /// One lane's stamp.
    #[inline(always)]
    fn lane_stamp(&self, stamp: Stamp, lane: usize) -> Stamp {
        let thread = stamp.thread + lane as u16;
        let is_flag = (stamp.mark, stamp.effect) == (Mark::Volatile, Effect::Write)
            && self.judge.order.releasing(thread).is_some();
        Stamp { thread, mark: if is_flag { Mark::Flag } else { stamp.mark }, ..stamp }
    }

    /// A warp's access to shared memory.
    #[inline]
    pub fn shared<const N: usize>(
        &mut self,
        access: Access,
        warp: usize,
        lanes: u64,
        offsets: &[u32; N],
        data: &[[u32; N]],
    ) {
        if lanes == 0 {
            return;
        }
        let stamp = self.stamp(access, warp * self.judge.rules.lanes);
        if !(stamp.is_plain_read() && self.shared.defer(stamp, access.size, lanes, offsets)) {
            let value = |lane, byte| from_rows(data, lane, byte);
            self.visit_shared(stamp, access.size, lanes, offsets, value);
        }
    }

    /// One thread's access to shared memory. `bytes` are what an [`Op::Write`] stores.
    #[inline]
    pub fn shared_by(&mut self, access: Access, thread: usize, offset: usize, bytes: &[u8]) {
        if access.size == 0 {
            return;
        }
        let (stamp, offsets) = (self.stamp(access, thread), [offset as u32]);
        if !(stamp.is_plain_read() && self.shared.defer(stamp, access.size, 1, &offsets)) {
            self.visit_shared(stamp, access.size, 1, &offsets, |_, byte| from_bytes(bytes, byte));
        }
    }

    #[inline(never)]
    fn visit_shared(
        &mut self,
        stamp: Stamp,
        size: usize,
        lanes: u64,
        offsets: &[u32],
        value: impl Fn(usize, usize) -> u32,
    ) {
        if stamp.effect != Effect::Read {
            self.shared.prepare_write(&mut self.judge, size, lanes, offsets);
            self.shared.has_signals |= stamp.mark != Mark::Plain;
        }
        for lane in set_bits(lanes) {
            let (own, bytes) = (self.lane_stamp(stamp, lane), (offsets[lane] as usize, size));
            let leader = stamp.thread.into();
            self.shared.visit(&mut self.judge, own, leader, bytes, |byte| value(lane, byte));
        }
    }

    /// A warp starts to copy up to 16 aligned bytes a lane to shared memory. Until
    /// [`end_copy`](Self::end_copy), any access to them is a race.
    pub fn begin_copy(&mut self, site: u32, size: usize, warp: usize, lanes: u64, offsets: &[u32]) {
        if lanes == 0 {
            return;
        }
        let access = Access { op: Op::Write, strength: Strength::Plain, size, site };
        let stamp = self.stamp(access, warp * self.judge.rules.lanes);
        let stamp = Stamp { time: Stamp::IN_FLIGHT, effect: Effect::Copy, ..stamp };
        self.visit_shared(stamp, size, lanes, offsets, |_, _| 0);
        set_bits(lanes).for_each(|lane| self.shared.begin_copy(offsets[lane] as usize));
    }

    /// The copies have been waited for. Each counts as a store that its thread made at `when`.
    pub fn end_copy(
        &mut self,
        size: usize,
        warp: usize,
        lanes: u64,
        offsets: &[u32],
        when: Moment,
    ) {
        for lane in set_bits(lanes) {
            let thread = (warp * self.judge.rules.lanes + lane) as u16;
            self.shared.end_copy((offsets[lane] as usize, size), thread, when.0);
        }
    }

    /// The block's clock.
    pub fn now(&self) -> Moment {
        Moment(self.judge.order.now)
    }

    /// A warp's access to one allocation of global memory.
    pub fn global<const N: usize>(
        &mut self,
        history: &History,
        access: Access,
        warp: usize,
        lanes: u64,
        addresses: &[u64; N],
        data: &[[u32; N]],
    ) {
        self.trace(access, lanes, addresses);
        let stamp = self.stamp(access, warp * self.judge.rules.lanes);
        let value = |lane, byte| from_rows(data, lane, byte);
        self.visit_global(history, stamp, access.size, lanes, addresses, value);
    }

    /// One thread's access to global memory. `bytes` are what an [`Op::Write`] stores.
    pub fn global_by(
        &mut self,
        history: &History,
        access: Access,
        thread: usize,
        address: u64,
        bytes: &[u8],
    ) {
        self.trace(access, 1, &[address]);
        let (stamp, value) = (self.stamp(access, thread), |_, byte| from_bytes(bytes, byte));
        self.visit_global(history, stamp, access.size, 1, &[address], value);
    }

    /// Adds an access to the footprint alone. That is all there is to do for read-only memory, which
    /// other launches and copies may still write.
    #[inline(always)]
    pub fn trace(&mut self, access: Access, lanes: u64, addresses: &[u64]) {
        if self.judge.rules.launch.options.footprint {
            self.judge.log.footprint.add(access, lanes, addresses);
        }
    }

    /// How long the block has done nothing in global memory but poll. It is counted only while a
    /// footprint is recorded.
    pub(crate) fn spins(&self) -> u64 {
        self.judge.log.footprint.spins
    }

    #[inline(always)]
    fn visit_global(
        &mut self,
        history: &History,
        stamp: Stamp,
        size: usize,
        lanes: u64,
        addresses: &[u64],
        value: impl Fn(usize, usize) -> u32,
    ) {
        let (launch, leader, mut held) = (self.judge.rules.number, stamp.thread.into(), None);
        for lane in set_bits(lanes) {
            let stamp = self.lane_stamp(stamp, lane);
            let mut done = 0;
            while done < size && (stamp.is_strong() || history.watches(addresses[lane])) {
                let address = addresses[lane] + done as u64;
                let at = (address - history.address) as usize;
                let (index, part) = (at / PAGE, (size - done).min(PAGE - at % PAGE));
                // Only one lock is held at a time, so no two blocks can wait for each other.
                held.take_if(|(locked, _)| *locked != index);
                let (_, page) = held.get_or_insert_with(|| (index, history.lock(index, launch)));
                let visit = Visit { stamp, address, history: Some(history), leader };
                let page = page.1.get_or_insert_default();
                self.judge.visit(page, visit, (at % PAGE, part), |byte| value(lane, done + byte));
                done += part;
            }
        }
    }
}
