//! Moving a warp's data to and from one run of memory.

use super::MemoryView;
use crate::set_bits;
use multiversion::multiversion;
use std::ops::Range;

/// An allocation, a block's shared memory, or a warp's local memory.
#[derive(Clone, Copy)]
pub struct Window<'a> {
    /// The address of its first byte.
    pub start: u64,
    /// In bytes, for each lane.
    pub size: usize,
    /// How far apart the lanes' own copies are; 0 where they share one.
    pub stride: usize,
    /// Its contents.
    pub bytes: MemoryView<'a>,
    /// A set bit for each bit that holds no defined value, if that is tracked.
    pub undefined: Option<MemoryView<'a>>,
    /// The only bytes that are in bounds, if it has gaps.
    pub parts: Option<&'a [Range<usize>]>,
}

impl Window<'_> {
    /// The lanes whose `size` bytes are all inside.
    pub fn holds<const N: usize>(&self, addresses: &[u64; N], size: usize) -> u64 {
        let last = self.size.checked_sub(size);
        let inside = last.map_or(0, |last| within(addresses, self.start, last as u64));
        if self.parts.is_none() {
            return inside;
        }
        let fitting = set_bits(inside).filter(|&lane| self.room(addresses[lane]) >= size as u64);
        fitting.fold(0, |lanes, lane| lanes | 1 << lane)
    }

    /// How many bytes from this address on are in bounds.
    pub fn room(&self, address: u64) -> u64 {
        let at = address.wrapping_sub(self.start);
        let end = self.parts.map_or(self.size, |parts| {
            let begun = &parts[..parts.partition_point(|part| part.start as u64 <= at)];
            begun.last().map_or(0, |part| part.end)
        });
        (end as u64).saturating_sub(at)
    }

    /// Where in the views a lane finds an address.
    #[inline(always)]
    pub fn offset(&self, address: u64, lane: usize) -> usize {
        (address - self.start) as usize + lane * self.stride
    }

    /// Reads 1, 2, 4, 8, 12 or 16 bytes for each of the lanes, a word to a row. `bytes` is either
    /// `self.bytes` or `self.undefined`.
    pub fn read<const N: usize>(
        &self,
        bytes: MemoryView,
        addresses: &[u64; N],
        lanes: u64,
        size: usize,
        to: &mut [[u32; N]; 4],
    ) {
        let read = match size {
            1 => Self::gather::<1, 1, N>,
            2 => Self::gather::<2, 1, N>,
            4 => Self::gather::<4, 1, N>,
            8 => Self::gather::<8, 2, N>,
            12 => Self::gather::<12, 3, N>,
            _ => Self::gather::<16, 4, N>,
        };
        read(self, bytes, addresses, lanes, to);
    }

    /// Writes `size` bytes for each of the lanes, the highest last.
    pub fn write<const N: usize>(
        &self,
        bytes: MemoryView,
        addresses: &[u64; N],
        lanes: u64,
        size: usize,
        from: &[[u32; N]; 4],
    ) {
        let write = match size {
            1 => Self::scatter::<1, 1, N>,
            2 => Self::scatter::<2, 1, N>,
            4 => Self::scatter::<4, 1, N>,
            8 => Self::scatter::<8, 2, N>,
            12 => Self::scatter::<12, 3, N>,
            _ => Self::scatter::<16, 4, N>,
        };
        write(self, bytes, addresses, lanes, from);
    }

    fn gather<const SIZE: usize, const WORDS: usize, const N: usize>(
        &self,
        bytes: MemoryView,
        addresses: &[u64; N],
        lanes: u64,
        to: &mut [[u32; N]; 4],
    ) {
        for lane in set_bits(lanes) {
            let at = self.offset(addresses[lane], lane);
            let words =
                if SIZE < 4 { [bytes.get(at, SIZE) as u32; WORDS] } else { bytes.words(at) };
            for word in 0..WORDS {
                to[word][lane] = words[word];
            }
        }
    }

    fn scatter<const SIZE: usize, const WORDS: usize, const N: usize>(
        &self,
        bytes: MemoryView,
        addresses: &[u64; N],
        lanes: u64,
        from: &[[u32; N]; 4],
    ) {
        let places = set_bits(lanes).map(|lane| (lane, self.offset(addresses[lane], lane)));
        if SIZE < 4 {
            return bytes.set_each(SIZE, places.map(|(lane, at)| (at, from[0][lane].into())));
        }
        for (lane, at) in places {
            let mut words = [0; WORDS];
            for word in 0..WORDS {
                words[word] = from[word][lane];
            }
            bytes.set_words(at, words);
        }
    }
}

/// The lanes whose addresses are from `start` to `last` bytes after it.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
pub fn within<const N: usize>(addresses: &[u64; N], start: u64, last: u64) -> u64 {
    let mut mask = 0;
    for (lane, address) in addresses.iter().enumerate() {
        mask |= u64::from(address.wrapping_sub(start) <= last) << lane;
    }
    mask
}
