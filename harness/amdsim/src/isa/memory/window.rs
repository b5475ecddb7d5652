//! From a flat address to the bytes behind it.

use crate::isa::lanes::{Lanes, set_bits};
use crate::memory::{Bytes, HOSTCALL, PRIVATE, SHARED, SYSTEM, aperture};
use crate::run::group::Group;
use crate::run::wave::{Store, Wave};
use multiversion::multiversion;

/// Up to 16 bytes for each lane.
pub type Data = [Lanes; 4];

/// A buffer, the LDS or the scratch.
pub struct Window<'a> {
    pub start: u64,
    pub size: usize,
    /// How far apart the lanes' own copies are; 0 where they share one.
    stride: usize,
    pub bytes: Bytes<'a>,
    pub undefined: Option<Bytes<'a>>,
}

impl<'a> Window<'a> {
    /// The one that has this address, if any does; if not, perhaps one that does not.
    pub fn near(address: u64, wave: &'a mut Wave, group: &'a mut Group) -> Option<Self> {
        let context = group.context;
        let whole = |start, bytes: Bytes<'a>, undefined| Self {
            start,
            size: bytes.len(),
            stride: 0,
            bytes,
            undefined,
        };
        let own = |start, Store { bytes, undefined }: &'a mut Store| {
            whole(start, Bytes::of(bytes), undefined.as_deref_mut().map(Bytes::of))
        };
        Some(match aperture(address) {
            SHARED => own(SHARED, &mut group.lds),
            PRIVATE => {
                let size = context.dispatch.private;
                Self { size, stride: size, ..own(PRIVATE, &mut wave.scratch) }
            }
            SYSTEM => whole(SYSTEM, context.system, None),
            HOSTCALL => whole(HOSTCALL, group.mailbox.bytes(), None),
            _ => {
                let (buffer, _) = context.memory.nearest(address)?;
                whole(buffer.address, buffer.bytes, buffer.undefined.as_deref().map(Bytes))
            }
        })
    }

    /// The lanes whose `size` bytes are all inside.
    pub fn holds(&self, addresses: &[u64; 64], size: usize) -> u64 {
        self.size.checked_sub(size).map_or(0, |last| within(addresses, self.start, last as u64))
    }

    #[inline(always)]
    pub fn offset(&self, address: u64, lane: usize) -> usize {
        (address - self.start) as usize + lane * self.stride
    }

    /// From `bytes`, which are its contents or their undefined bits.
    pub fn read(
        &self,
        bytes: Bytes,
        addresses: &[u64; 64],
        lanes: u64,
        size: usize,
        to: &mut Data,
    ) {
        let read = match size {
            1 => Self::gather::<1, 1>,
            2 => Self::gather::<2, 1>,
            4 => Self::gather::<4, 1>,
            8 => Self::gather::<8, 2>,
            12 => Self::gather::<12, 3>,
            _ => Self::gather::<16, 4>,
        };
        read(self, bytes, addresses, lanes, to);
    }

    pub fn write(&self, bytes: Bytes, addresses: &[u64; 64], lanes: u64, size: usize, from: &Data) {
        let write = match size {
            1 => Self::scatter::<1, 1>,
            2 => Self::scatter::<2, 1>,
            4 => Self::scatter::<4, 1>,
            8 => Self::scatter::<8, 2>,
            12 => Self::scatter::<12, 3>,
            _ => Self::scatter::<16, 4>,
        };
        write(self, bytes, addresses, lanes, from);
    }

    fn gather<const SIZE: usize, const WORDS: usize>(
        &self,
        bytes: Bytes,
        addresses: &[u64; 64],
        lanes: u64,
        to: &mut Data,
    ) {
        for lane in set_bits(lanes) {
            let at = self.offset(addresses[lane], lane);
            let words =
                if SIZE < 4 { [bytes.get(at, SIZE) as u32; WORDS] } else { bytes.words(at) };
            (0..WORDS).for_each(|word| to[word][lane] = words[word]);
        }
    }

    fn scatter<const SIZE: usize, const WORDS: usize>(
        &self,
        bytes: Bytes,
        addresses: &[u64; 64],
        lanes: u64,
        from: &Data,
    ) {
        for lane in set_bits(lanes) {
            let at = self.offset(addresses[lane], lane);
            match SIZE {
                ..4 => bytes.set(at, SIZE, from[0][lane].into()),
                _ => bytes.set_words::<WORDS>(at, std::array::from_fn(|word| from[word][lane])),
            }
        }
    }
}

/// The lanes whose addresses are from `start` to `last` bytes after it.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
pub fn within(addresses: &[u64; 64], start: u64, last: u64) -> u64 {
    let mut mask = 0;
    for (lane, address) in addresses.iter().enumerate() {
        mask |= u64::from(address.wrapping_sub(start) <= last) << lane;
    }
    mask
}
