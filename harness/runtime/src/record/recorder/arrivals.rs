//! Taking down the data that reaches the host: by a copy, or in memory that the host can see.

use super::{ENTRY, Memory, Recorder, unwritten};
use crate::record::{Allocation, Arrival, Route, Space, View};
use std::collections::BTreeMap;
use warpdiff_hal::Place;

impl Recorder {
    /// To be called when a copy has moved `bytes`, or one row of a larger copy has. Any copy may be
    /// told.
    pub fn copied(
        &mut self,
        (to, from): (u64, u64),
        bytes: &[u8],
        place: Option<Place>,
        memory: &mut dyn Memory,
    ) {
        let (source, target) = (self.holder(from), self.holder(to));
        // The host has pinned memory already, and a copy of it is as good as a look at it.
        if source.is_some_and(|live| live.allocation.space == Space::Pinned) {
            if target.is_none_or(|live| live.allocation.space != Space::Device) {
                self.touched(from, place, memory);
            }
            return;
        }
        let Some(source) = source else { return };
        let base = source.allocation.address;
        match target.map(|live| live.allocation.space) {
            Some(Space::Device) => self.copied_on_device((to, from), bytes.len() as u64),
            _ if bytes.is_empty() => {}
            _ => self.arrive(base, from - base, bytes, (place, Route::Copy), memory),
        }
    }

    /// The same for a copy from device memory to device memory, whose bytes are not needed.
    pub fn copied_on_device(&mut self, (to, from): (u64, u64), len: u64) {
        let Some((source, base)) = self.holder(from).zip(self.base_of(to)) else { return };
        let start = from - source.allocation.address;
        let offsets = source.views.iter().map(|view| view.offset);
        let first = offsets.filter(|&offset| offset <= start).max().unwrap_or(start);
        let views = source.views.iter().filter(|view| (first..start + len).contains(&view.offset));
        let moved =
            |view: &View| View { offset: to - base + view.offset.saturating_sub(start), ..*view };
        for view in Vec::from_iter(views.map(moved)) {
            self.view(base, view);
        }
    }

    /// To be called when the host has waited for the device, in any call. What launches have changed
    /// in pinned and managed memory has then reached it.
    pub fn waited(&mut self, place: Option<Place>, memory: &mut dyn Memory) {
        for address in self.changed() {
            self.waited_for(address, place.clone(), memory);
        }
    }

    /// The same, for one allocation alone.
    pub fn waited_for(&mut self, address: u64, place: Option<Place>, memory: &mut dyn Memory) {
        self.reached_host(address, (place, Route::Wait), memory);
    }

    /// The allocations whose changes have not reached the host, in the order they were made.
    pub fn changed(&self) -> Vec<u64> {
        let changed = self.live.values().filter(|live| live.is_changed);
        let changed = changed.map(|live| (live.number, live.allocation.address));
        BTreeMap::from_iter(changed).into_values().collect()
    }

    /// In place of [`Self::waited`], for a runtime that sees the host's own accesses: to be called
    /// before the first of them to an allocation that a launch has written.
    pub fn touched(&mut self, address: u64, place: Option<Place>, memory: &mut dyn Memory) {
        self.reached_host(address, (place, Route::Touch), memory);
    }

    fn reached_host(
        &mut self,
        address: u64,
        (place, route): (Option<Place>, Route),
        memory: &mut dyn Memory,
    ) {
        let Some(live) = self.base_of(address).and_then(|base| self.live.get_mut(&base)) else {
            return;
        };
        let Allocation { address, size, .. } = live.allocation;
        if std::mem::take(&mut live.is_changed) {
            match memory.read(address, size) {
                Some(bytes) => self.arrive(address, 0, &bytes, (place, route), memory),
                None => self.record.unlisted_bytes += size,
            }
        }
    }

    fn arrive(
        &mut self,
        base: u64,
        offset: u64,
        bytes: &[u8],
        (place, route): (Option<Place>, Route),
        memory: &mut dyn Memory,
    ) {
        if self.arrived[1] == 0 {
            self.record.unlisted_bytes += bytes.len() as u64;
            return;
        }
        let unwritten = unwritten(memory, base + offset, bytes.len() as u64);
        let contents = self.record.store.add(bytes, unwritten, &mut self.arrived[0]);
        let views = self.live[&base].views.clone();
        let weight = ENTRY + contents.weight() + size_of_val(&views[..]) as u64;
        self.arrived[1] = self.arrived[1].saturating_sub(weight);
        let (allocation, launches_before) = (self.index(base), self.record.launch_count);
        let arrival =
            Arrival { allocation, offset, contents, place, route, launches_before, views };
        self.record.arrivals.push(arrival);
    }
}
