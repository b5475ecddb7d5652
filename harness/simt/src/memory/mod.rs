//! Global memory: allocations that last until they are freed, and what the sanitizers know of them.
//!
//! Nothing lies between allocations, so an access there is out of bounds and changes no other.

mod bytes;
mod host;
mod segment;
mod window;

pub use bytes::{AtomicBytes, MemoryView};
pub use host::SharedWords;
pub use segment::Segment;
pub use window::{Window, within};

use crate::{History, Location};
use host::Words;
use std::sync::atomic::AtomicU32;
use warpdiff_hal::arena::{ALIGNMENT, Parts};
use warpdiff_hal::{Fault, Kind};
use zerocopy::IntoBytes;

/// Where [`Memory::allocate`] starts. It is above 4 GiB, as on a GPU, so that a pointer which was
/// cut to 32 bits points to nothing. A host process has nothing here either, even under ASan.
const HEAP: u64 = 0x1100_0000_0000;
/// The addresses from here up are left to [`Memory::allocate_at`].
pub const HEAP_END: u64 = 0x4000_0000_0000;
/// Where a module's variables are, if it is the only module.
pub const MODULE_BASE: u64 = 0x7e00_0000_0000;
/// An access this far from every allocation would be a page fault on a GPU.
const WILD: u64 = 2 << 20;

/// What to allocate.
#[derive(Clone, Copy, Debug)]
pub struct Buffer<'a> {
    /// What a message calls it.
    pub name: &'a str,
    /// In bytes.
    pub size: usize,
    /// The size of an element, so that a message can give an index in place of a byte offset.
    pub element: usize,
    /// Whether the caller reports any change to it, so that races need not be looked for.
    pub read_only: bool,
    /// Whether its bytes are undefined until the host or a kernel writes them.
    pub tracked: bool,
}

/// A run of global memory that blocks on any host thread can use.
pub struct Allocation {
    /// What a message calls it.
    pub name: String,
    /// Where kernels see it.
    pub address: u64,
    /// 0 once it is freed.
    size: usize,
    is_freed: bool,
    element: usize,
    words: Words,
    undefined: Option<Box<[AtomicU32]>>,
    history: Option<History>,
    parts: Option<Parts>,
}

impl Allocation {
    /// Its bytes.
    #[inline]
    pub fn window(&self) -> Window<'_> {
        let view = |words| MemoryView::Concurrent(AtomicBytes(words));
        let undefined = self.undefined.as_deref().map(view);
        Window {
            start: self.address,
            size: self.size,
            stride: 0,
            bytes: view(self.words.as_slice()),
            undefined,
            parts: self.parts.as_deref(),
        }
    }

    /// Who has accessed it. `None` if it is read-only.
    #[inline]
    pub fn history(&self) -> Option<&History> {
        self.history.as_ref()
    }
}

/// A device's global memory.
#[derive(Default)]
pub struct Memory {
    /// Sorted by address. One that is freed stays, so that a later access can name it.
    allocations: Vec<Allocation>,
    /// How much of the heap's addresses have been given out. None is given twice.
    heap: u64,
    /// During a cooperative launch, the address of the runtime's memory for the grid-wide barrier.
    pub grid_barrier: Option<u64>,
    /// Whether a kernel may copy a struct's unwritten padding. See [`Memory::copies_padding`].
    pub allows_padding: bool,
    /// Where launches log each value, if they are to. Their blocks then run on one thread.
    pub trace: Option<warpdiff_hal::trace::Trace>,
}

impl Memory {
    /// Adds an allocation of zeros, well apart from the others, and gives its address.
    pub fn allocate(&mut self, buffer: Buffer) -> Result<u64, Fault> {
        let address = HEAP + self.heap;
        let end = (buffer.size as u64).saturating_add(address + 2 * WILD);
        if end > HEAP_END {
            return Err(too_large(buffer));
        }
        self.allocate_at(address, buffer)?;
        self.heap = end.next_multiple_of(ALIGNMENT as u64) - HEAP;
        Ok(address)
    }

    /// The same, at an address of the caller's, where it must overlap no other.
    pub fn allocate_at(&mut self, address: u64, buffer: Buffer) -> Result<(), Fault> {
        self.insert(address, buffer, None)
    }

    fn insert(
        &mut self,
        address: u64,
        buffer: Buffer,
        shared: Option<SharedWords>,
    ) -> Result<(), Fault> {
        let Buffer { name, size, element, read_only, tracked } = buffer;
        let filled = |word: u32| {
            let mut words = Vec::new();
            words.try_reserve_exact(size.div_ceil(4)).map_err(|_| too_large(buffer))?;
            words.resize_with(size.div_ceil(4), || AtomicU32::new(word));
            Ok::<_, Fault>(words.into_boxed_slice())
        };
        let allocation = Allocation {
            name: name.to_owned(),
            address,
            size,
            is_freed: false,
            parts: None,
            element: element.max(1),
            words: match shared {
                Some(words) => Words::Shared(words),
                None => Words::Own(filled(0)?),
            },
            undefined: tracked.then(|| filled(!0)).transpose()?,
            history: (!read_only).then(|| History::new(address, size, !tracked)),
        };
        // The host can use its addresses again, so there may be freed allocations here.
        let [first, last] = [address, address + size.max(1) as u64]
            .map(|at| self.allocations.partition_point(|other| other.address < at));
        let kept = Vec::from_iter(self.allocations.drain(first..last).filter(|old| !old.is_freed));
        self.allocations.splice(first..first, [allocation].into_iter().chain(kept));
        Ok(())
    }

    /// Leaves only these parts in bounds, of the allocation that starts at this address.
    pub fn restrict(&mut self, address: u64, parts: Option<Parts>) {
        if let Ok(at) = self.allocations.binary_search_by_key(&address, |found| found.address) {
            self.allocations[at].parts = parts;
        }
    }

    /// Frees the allocation that starts at this address.
    pub fn free(&mut self, address: u64) -> Result<(), Fault> {
        let index = self.allocations.partition_point(|other| other.address < address);
        let starts_here = |live: &&mut Allocation| live.address == address && !live.is_freed;
        let Some(freed) = self.allocations.get_mut(index).filter(starts_here) else {
            let what = format!("{} is freed, but is no allocation", self.describe(address).text);
            return Err(Fault::new(Kind::UndefinedBehavior, what));
        };
        (freed.size, freed.is_freed) = (0, true);
        (freed.words, freed.undefined, freed.history) = Default::default();
        Ok(())
    }

    /// Copies bytes from the host, which makes them defined.
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        let (allocation, at) = self.holding(address, bytes.len())?;
        allocation.words.write(at, bytes);
        if let Some(undefined) = &mut allocation.undefined {
            undefined.as_mut_bytes()[at..][..bytes.len()].fill(0);
        }
        allocation.history.iter_mut().for_each(History::initialize);
        Ok(())
    }

    /// Some bytes of one allocation, for the host. Changing them does not make them defined.
    pub fn bytes_mut(&mut self, address: u64, size: usize) -> Result<&mut [u8], Fault> {
        let (allocation, at) = self.holding(address, size)?;
        match &mut allocation.words {
            Words::Own(words) => Ok(&mut words.as_mut_bytes()[at..][..size]),
            Words::Shared(_) => {
                Err(Fault::new(Kind::Unsupported, "the host's memory can't be lent"))
            }
        }
    }

    /// Copies bytes to the host.
    pub fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        let (allocation, at) = self.holding(address, bytes.len())?;
        allocation.words.read(at, bytes);
        Ok(())
    }

    /// The allocation that has all these bytes, and where in it they start.
    fn holding(&mut self, address: u64, size: usize) -> Result<(&mut Allocation, usize), Fault> {
        let after = self.allocations.partition_point(|other| other.address <= address);
        let found = self.allocations[..after].last().and_then(|allocation| {
            let at = (address - allocation.address) as usize;
            (at.checked_add(size)? <= allocation.size).then_some(at)
        });
        let Some(at) = found else {
            let Location { text, buffer } = self.describe(address);
            let what = format!("a copy of {size} bytes at {text} is out of bounds");
            return Err(Fault { buffer, ..Fault::new(Kind::OutOfBounds, what) });
        };
        Ok((&mut self.allocations[after - 1], at))
    }

    /// The allocation that has this address, or else the nearest one, and its distance in bytes.
    #[inline]
    pub fn nearest(&self, address: u64) -> Option<(&Allocation, u64)> {
        let after = self.allocations.partition_point(|other| other.address <= address);
        let below = self.allocations[..after].last().map(|below| {
            (below, (address - below.address).saturating_add(1).saturating_sub(below.size as u64))
        });
        let above = self.allocations.get(after).map(|above| (above, above.address - address));
        below.into_iter().chain(above).min_by_key(|&(_, distance)| distance)
    }

    /// Whether a GPU might let an access here pass. One that it would not must end the launch.
    pub fn is_near(&self, address: u64) -> bool {
        self.nearest(address).is_some_and(|(_, distance)| distance < WILD)
    }

    /// An address, in words.
    pub fn describe(&self, address: u64) -> Location {
        let Some((near, ..WILD)) = self.nearest(address) else {
            return Location { text: format!("address {address:#x}"), buffer: None };
        };
        let Allocation { name, element, .. } = near;
        let whole = 0..near.size;
        let parts = near.parts.as_deref().unwrap_or_default();
        let first = parts.first().unwrap_or(&whole);
        let start = near.address + first.start as u64;
        let index = (address.wrapping_sub(start) as i64).div_euclid(*element as i64);
        let unit = if *element == 1 { "byte" } else { "element" };
        let text = match near.is_freed {
            true => format!("{unit} {index} of the freed `{name}`"),
            false if parts.len() > 1 => format!("offset {index} in the strided view `{name}`"),
            false => format!("{unit} {index} of {} in `{name}`", first.len() / element),
        };
        Location { text, buffer: Some(name.clone()) }
    }
}

fn too_large(Buffer { name, size, .. }: Buffer) -> Fault {
    Fault::new(Kind::Resource, format!("the {size} bytes of `{name}` do not fit in memory"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn buffer(name: &str, size: usize) -> Buffer<'_> {
        Buffer { name, size, element: 2, read_only: false, tracked: true }
    }

    #[test]
    fn only_what_the_host_writes_is_defined() {
        let mut memory = Memory::default();
        let x = memory.allocate(buffer("x", 6)).unwrap();
        memory.bytes_mut(x, 6).unwrap().fill(9);
        memory.write(x + 1, &[1, 2]).unwrap();
        let mut bytes = [0; 6];
        memory.read(x, &mut bytes).unwrap();
        assert_eq!(bytes, [9, 1, 2, 9, 9, 9]);
        let window = memory.nearest(x).unwrap().0.window();
        assert_eq!(window.undefined.unwrap().get(0, 6), 0xffff_ff00_00ff);
    }

    #[test]
    fn the_gaps_of_a_view_are_out_of_bounds() {
        let mut memory = Memory::default();
        let x = memory.allocate(buffer("x", 16)).unwrap();
        memory.restrict(x, Some([2..6, 10..16].into()));
        let window = memory.nearest(x).unwrap().0.window();
        let addresses = [0, 2, 4, 6, 8, 10, 12, 14].map(|offset| x + offset);
        assert_eq!([2, 4].map(|size| window.holds(&addresses, size)), [0b1110_0110, 0b0110_0010]);
        assert_eq!([x - 1, x + 3, x + 6, x + 16].map(|at| window.room(at)), [0, 3, 0, 0]);
        assert_eq!(memory.describe(x + 6).text, "offset 2 in the strided view `x`");
    }

    #[test]
    fn a_copy_out_of_bounds_and_a_second_free_are_faults() {
        let mut memory = Memory::default();
        let [x, y] = ["x", "y"].map(|name| memory.allocate(buffer(name, 6)).unwrap());
        let fault = memory.write(x + 4, &[0; 3]).unwrap_err();
        assert_eq!(fault.summary, "a copy of 3 bytes at element 2 of 3 in `x` is out of bounds");
        assert_eq!(memory.describe(y - 1).text, "element -1 of 3 in `y`");
        assert!(memory.free(x + 2).is_err() && memory.free(x).is_ok() && memory.free(x).is_err());
        assert_eq!(memory.describe(x + 2).text, "element 1 of the freed `x`");
        assert!(memory.read(x, &mut [0]).is_err() && memory.read(u64::MAX, &mut [0]).is_err());
        assert!(memory.allocate(buffer("z", 6)).unwrap() > y);
        assert_eq!(memory.allocate(buffer("z", usize::MAX)).unwrap_err().kind, Kind::Resource);
    }
}
