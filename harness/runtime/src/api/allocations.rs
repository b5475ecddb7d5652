//! The memory that the runtime knows of, and how messages speak of it.

use crate::record;
use crate::{Call, Caller, Runtime, Touch};
use std::collections::BTreeMap;
use std::ops::Range;
use warpdiff_hal::{Fault, Kind};

/// An address this near an allocation is described as an offset from it.
const NEAR: u64 = 1 << 20;

/// Where an allocation lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Device,
    Managed,
    /// Host memory that the runtime allocated.
    Pinned,
    /// Host memory that the program already had.
    Registered,
}

/// A block of memory that kernels can reach.
#[derive(Clone, Debug)]
pub(super) struct Allocation {
    pub range: Range<u64>,
    pub space: Space,
    /// What messages call it.
    pub name: String,
    /// Those that it was allocated or registered with.
    pub flags: u64,
    pub owner: Owner,
    /// The call that freed it, which for a stream may not have run yet.
    pub freed: Option<(&'static str, Caller)>,
}

/// Who may free an allocation.
#[derive(Clone, Debug)]
pub(super) enum Owner {
    /// The host code, which made it in this call.
    Program(&'static str, Caller),
    /// The test, whose buffer it is.
    Test,
    /// The module with this handle, whose variable it is.
    Module(u64),
}

impl Allocation {
    pub fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// ``byte 16 of 64 in `x` ``.
    pub fn describe(&self, address: u64) -> String {
        let (offset, name) = (address.wrapping_sub(self.range.start) as i64, &self.name);
        match self.freed {
            Some(_) => format!("byte {offset} of the freed `{name}`"),
            None => format!("byte {offset} of {} in `{name}`", self.size()),
        }
    }

    /// Says in a fault where this came from, and where it went.
    pub fn annotate(&self, fault: Fault) -> Fault {
        let made = match &self.owner {
            Owner::Program(call, caller) => Some(("made", call, caller)),
            _ => None,
        };
        let freed = self.freed.as_ref().map(|(call, caller)| ("freed", call, caller));
        made.into_iter().chain(freed).fold(
            fault.in_buffer(&self.name),
            |fault, (verb, call, caller)| {
                let place = caller.place().map(|place| format!(" at {place}")).unwrap_or_default();
                fault.note(format!("`{}` was {verb} by {call}{place}", self.name))
            },
        )
    }
}

/// Every allocation. One that is freed stays, so that a later use can name it.
#[derive(Default)]
pub(crate) struct Allocations {
    by_address: BTreeMap<u64, Allocation>,
    /// How many the program has made.
    made: u64,
    /// The bytes of those that are live.
    pub(super) used: u64,
}

impl Allocations {
    /// The name for the program's next allocation.
    pub(super) fn next_name(&mut self) -> String {
        self.made += 1;
        format!("allocation {}", self.made)
    }

    pub(crate) fn forget_freed(&mut self) {
        self.by_address.retain(|_, allocation| allocation.freed.is_none());
        let is_the_programs =
            |allocation: &Allocation| matches!(allocation.owner, Owner::Program(..));
        if !self.by_address.values().any(is_the_programs) {
            self.made = 0;
        }
    }

    pub(super) fn live(&self) -> impl Iterator<Item = &Allocation> {
        self.by_address.values().filter(|allocation| allocation.freed.is_none())
    }

    /// The one that has this address, live or not.
    pub(super) fn holding(&self, address: u64) -> Option<&Allocation> {
        let (_, below) = self.by_address.range(..=address).next_back()?;
        (below.range.contains(&address) || below.range.start == address).then_some(below)
    }

    pub(super) fn live_at(&self, address: u64) -> Option<&Allocation> {
        self.holding(address).filter(|allocation| allocation.freed.is_none())
    }

    /// The one that has this address, or else one that is near.
    pub(super) fn near(&self, address: u64) -> Option<&Allocation> {
        let below = self.by_address.range(..=address).next_back().map(|(_, below)| below);
        let above = self.by_address.range(address..).next().map(|(_, above)| above);
        let distance = |Allocation { range, .. }: &&Allocation| {
            range.start.saturating_sub(address).max(address.saturating_sub(range.end))
        };
        let nearest = below.into_iter().chain(above).min_by_key(distance);
        nearest.filter(|nearest| distance(nearest) < NEAR)
    }

    pub(super) fn named(&self, name: &str) -> Option<&Allocation> {
        self.by_address.values().find(|allocation| allocation.name == name)
    }

    pub(super) fn mark_freed(&mut self, address: u64, call: Option<&Call>) {
        let Some(allocation) = self.by_address.get_mut(&address) else { return };
        if allocation.freed.is_none() {
            self.used -= allocation.size();
        }
        match call.filter(|_| allocation.space != Space::Registered) {
            Some(call) => allocation.freed = Some((call.name, call.caller.clone())),
            None => drop(self.by_address.remove(&address)),
        }
    }
}

impl Runtime {
    /// Notes memory that the context has, for a call or else for the test.
    pub(crate) fn add_allocation(
        &mut self,
        address: u64,
        size: u64,
        space: Space,
        name: &str,
        call: Option<&Call>,
    ) {
        let owner = call.map_or(Owner::Test, |call| Owner::Program(call.name, call.caller.clone()));
        let (range, name) = (address..address + size, name.to_owned());
        self.note_allocation(Allocation { range, space, name, flags: 0, owner, freed: None }, None);
    }

    /// The same in full. `symbol` is a variable's lowered name.
    pub(super) fn note_allocation(&mut self, allocation: Allocation, symbol: Option<&str>) {
        let (address, size) = (allocation.range.start, allocation.size());
        if let Some(recorder) = &mut self.recorder {
            let space = match allocation.space {
                Space::Device => record::Space::Device,
                Space::Managed => record::Space::Managed,
                Space::Pinned | Space::Registered => record::Space::Pinned,
            };
            let place = match &allocation.owner {
                Owner::Program(_, caller) => caller.place(),
                _ => None,
            };
            let symbol = symbol.map(str::to_owned);
            recorder.allocated(record::Allocation { address, size, space, symbol, place });
        }
        // A context can give out the addresses of freed memory again.
        let Allocations { by_address, used, .. } = &mut self.allocations;
        by_address
            .extract_if(allocation.range.clone(), |_, old| old.freed.is_some())
            .for_each(drop);
        *used += size;
        by_address.insert(address, allocation);
    }

    /// An address, as part of the allocation that has it.
    pub(crate) fn describe_byte(&self, address: u64) -> String {
        let found = self.allocations.holding(address);
        found.map_or_else(|| format!("address {address:#x}"), |found| found.describe(address))
    }

    /// Says in a fault which allocation has this address.
    pub(crate) fn in_allocation(&self, address: u64, fault: Fault) -> Fault {
        self.allocations.holding(address).iter().fold(fault, |fault, found| found.annotate(fault))
    }

    /// Explains a crash of the host's own on device memory, or on memory that has been freed.
    pub(super) fn explain_host_access(&self, touch: &Touch) -> Option<Fault> {
        let allocation = self.allocations.near(touch.address)?;
        let verb = if touch.is_write { "writes" } else { "reads" };
        let what = format!("the host {verb} {}", allocation.describe(touch.address));
        let fault = match allocation.space {
            Space::Device => touch.caller.fault(Kind::Crash, what + ", which is device memory"),
            _ if allocation.freed.is_none() && allocation.range.contains(&touch.address) => {
                return None;
            }
            _ => touch.caller.fault(Kind::OutOfBounds, what),
        };
        Some(allocation.annotate(fault))
    }
}
