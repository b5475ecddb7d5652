//! What a runtime does to global memory for the host's code: sharing the host's own pages, and
//! copies that keep unwritten bytes unwritten.

use super::{AtomicBytes, Buffer, HEAP, Memory, MemoryView, WILD};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use warpdiff_hal::arena::ALIGNMENT;
use warpdiff_hal::{Fault, Marks};
use zerocopy::IntoBytes;

/// Pages that the host's code has mapped too.
pub type SharedWords = Arc<dyn AsRef<[AtomicU32]> + Send + Sync>;

/// An allocation's contents.
pub(super) enum Words {
    Own(Box<[AtomicU32]>),
    Shared(SharedWords),
}

impl Default for Words {
    fn default() -> Self {
        Self::Own(Box::default())
    }
}

impl Words {
    #[inline]
    pub fn as_slice(&self) -> &[AtomicU32] {
        match self {
            Self::Own(words) => words,
            Self::Shared(words) => (**words).as_ref(),
        }
    }

    pub fn read(&mut self, at: usize, bytes: &mut [u8]) {
        if let Self::Own(words) = self {
            return bytes.copy_from_slice(&words.as_mut_bytes()[at..][..bytes.len()]);
        }
        let view = MemoryView::Concurrent(AtomicBytes(self.as_slice()));
        for (at, piece) in (at..).step_by(4).zip(bytes.chunks_mut(4)) {
            piece.copy_from_slice(&view.get(at, piece.len()).to_le_bytes()[..piece.len()]);
        }
    }

    pub fn write(&mut self, at: usize, bytes: &[u8]) {
        if let Self::Own(words) = self {
            return words.as_mut_bytes()[at..][..bytes.len()].copy_from_slice(bytes);
        }
        let view = MemoryView::Concurrent(AtomicBytes(self.as_slice()));
        for (at, piece) in (at..).step_by(4).zip(bytes.chunks(4)) {
            view.set(
                at,
                piece.len(),
                piece.iter().rfold(0, |all, &byte| all << 8 | u64::from(byte)),
            );
        }
    }
}

impl Memory {
    /// Adds an allocation whose contents are the first of `words`, of which there must be enough.
    pub fn share(&mut self, address: u64, buffer: Buffer, words: SharedWords) -> Result<(), Fault> {
        self.insert(address, buffer, Some(words))
    }

    /// Lets a module's probes set these marks, and no earlier ones.
    pub fn set_marks(&mut self, marks: Option<&Marks>) {
        self.remove(Marks::ADDRESS..Marks::ADDRESS + 1);
        let Some(marks) = marks else { return };
        // Every thread stores to them, which is no race of the user's.
        let (name, size) = ("the marks of coverage", size_of_val(marks.as_ref()));
        let buffer = Buffer { name, size, element: 4, read_only: true, tracked: false };
        self.share(Marks::ADDRESS, buffer, Arc::new(marks.clone())).expect("nothing is allocated");
    }

    /// Sets each word of the allocation at this address, without making it defined.
    pub fn poison(&mut self, address: u64, word: u32) -> Result<(), Fault> {
        let words = self.holding(address, 0)?.0.words.as_slice();
        words.iter().for_each(|each| each.store(word.to_le(), Relaxed));
        Ok(())
    }

    /// For some bytes of one allocation, a set bit for each bit that has no value, if any has none.
    pub fn undefined(&mut self, address: u64, size: usize) -> Result<Option<Vec<u8>>, Fault> {
        let (allocation, at) = self.holding(address, size)?;
        let bits = allocation.undefined.as_mut().map(|bits| &bits.as_mut_bytes()[at..][..size]);
        Ok(bits.filter(|bits| bits.iter().any(|&byte| byte != 0)).map(<[u8]>::to_vec))
    }

    /// Says which bits have no value, if the allocation is tracked.
    pub fn set_undefined(&mut self, address: u64, bits: &[u8]) -> Result<(), Fault> {
        let (allocation, at) = self.holding(address, bits.len())?;
        if let Some(undefined) = &mut allocation.undefined {
            undefined.as_mut_bytes()[at..][..bits.len()].copy_from_slice(bits);
        }
        Ok(())
    }

    /// The lanes of a store that only copy a struct with its padding: some bytes have values, and the
    /// others still hold `poison`. Those stay unwritten where they go, and so need no report yet.
    #[cold]
    pub fn copies_padding<const N: usize>(
        &self,
        (addresses, lanes, size): (&[u64; N], u64, usize),
        [data, undefined]: [&[[u32; N]; 4]; 2],
        poison: u32,
    ) -> u64 {
        let copies = |&lane: &usize| {
            let byte = |rows: &[[u32; N]; 4], at: usize| rows[at / 4][lane].to_le_bytes()[at % 4];
            let poison = |at: usize| poison.to_le_bytes()[(addresses[lane] as usize + at) % 4];
            (0..size).any(|at| byte(undefined, at) == 0)
                && (0..size).all(|at| (byte(data, at) ^ poison(at)) & byte(undefined, at) == 0)
                && self.nearest(addresses[lane]).is_some_and(|(to, _)| to.undefined.is_some())
        };
        let lanes = crate::set_bits(if self.allows_padding { lanes } else { 0 });
        lanes.filter(copies).fold(0, |all, lane| all | 1 << lane)
    }

    /// Removes the allocations that start in this range, as if they had never been made.
    pub fn remove(&mut self, range: Range<u64>) {
        self.allocations.retain(|allocation| !range.contains(&allocation.address));
    }

    /// Removes the freed allocations, and lets the addresses after the last live one be given again.
    pub fn forget_freed(&mut self) {
        self.allocations.retain(|allocation| !allocation.is_freed);
        let heap = HEAP..HEAP + self.heap;
        let last = self.allocations.iter().rfind(|allocation| heap.contains(&allocation.address));
        let end = last.map_or(HEAP, |last| last.address + last.size as u64 + 2 * WILD);
        self.heap = end.next_multiple_of(ALIGNMENT as u64) - HEAP;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn buffer(size: usize, tracked: bool) -> Buffer<'static> {
        Buffer { name: "x", size, element: 1, read_only: false, tracked }
    }

    #[test]
    fn the_host_sees_shared_words_change_and_can_use_their_address_again() {
        let (mut memory, words) = (Memory::default(), Arc::new([0; 3].map(AtomicU32::new)));
        memory.allocate_at(4100, buffer(4, false)).unwrap();
        memory.free(4100).unwrap();
        memory.share(4096, buffer(11, false), words.clone()).unwrap();
        memory.write(4099, &[1, 2, 3, 4, 5, 6]).unwrap();
        assert_eq!(words.each_ref().map(|word| word.load(Relaxed)), [1 << 24, 0x0504_0302, 6]);
        let mut bytes = [9; 5];
        memory.read(4102, &mut bytes).unwrap();
        assert_eq!(bytes, [4, 5, 6, 0, 0]);
    }

    #[test]
    fn poison_is_undefined_and_a_copy_can_keep_it_so() {
        let mut memory = Memory::default();
        let x = memory.allocate(buffer(6, true)).unwrap();
        memory.poison(x, 0x0403_0201).unwrap();
        memory.write(x, &[7; 3]).unwrap();
        memory.set_undefined(x + 1, &[0x0f]).unwrap();
        assert_eq!(memory.bytes_mut(x, 6).unwrap(), [7, 7, 7, 4, 1, 2]);
        assert_eq!(memory.undefined(x, 4).unwrap(), Some(vec![0, 0x0f, 0, 0xff]));
        assert_eq!(memory.undefined(x + 2, 1).unwrap(), None);
        memory.free(x).unwrap();
        memory.forget_freed();
        assert_eq!(memory.allocate(buffer(6, true)).unwrap(), x);
    }
}
