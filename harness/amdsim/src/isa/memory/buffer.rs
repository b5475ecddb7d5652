//! A buffer resource: the four scalar registers that say where a buffer is, and how it is indexed.
//!
//! Out of a buffer's range, loads give 0 and stores do nothing, and programs rely on that. The
//! manuals leave `soffset` out of the range check, but the hardware counts it. So the rules here are
//! those that AMD's rocjitsu emulator has from gfx950, gfx1100 and gfx1201 (`addr_calc_buffer.h` in
//! ROCm/rocm-systems).

use crate::lanes::{BitField, set_bits};
use warpdiff_hal::Family;

const UNLIMITED: u64 = u64::MAX;
const ADDRESS_MASK: u64 = (1 << 48) - 1;
/// The size that Triton gives each buffer. It masks a lane off with the offset 2^31.
const TRITONS_SIZE: u32 = 0x7fff_fffe;

/// A resource as one instruction sees it.
pub struct Resource {
    /// With the instruction's `soffset`.
    start: u64,
    /// The bytes from one index to the next.
    stride: u64,
    /// Whether a lane's index is its own number.
    pub is_indexed_by_lane: bool,
    swizzle: Option<Swizzle>,
    /// An access is in range if its index is below this,
    indices: u64,
    /// and it ends within this many bytes of its record's start.
    bytes: u64,
    is_tritons: bool,
}

/// Records are cut into elements of `element` bytes, and `records` of them are interleaved.
#[derive(Clone, Copy)]
struct Swizzle {
    element: u64,
    records: u64,
}

fn field(word: u32, shift: u32, bits: u32) -> u64 {
    BitField { shift, bits }.extract(word, false).into()
}

/// The address of a resource's first byte, and its stride.
pub fn base_and_stride([low, high, ..]: [u32; 4]) -> (u64, u64) {
    (field(high, 0, 16) << 32 | u64::from(low), field(high, 16, 14))
}

impl Resource {
    /// `is_indexed` is the instruction's `idxen`. The error names what is not implemented.
    pub fn new(
        words: [u32; 4],
        soffset: u64,
        is_indexed: bool,
        family: Family,
    ) -> Result<Self, &'static str> {
        let ((base, stride), flags) = (base_and_stride(words), words[3]);
        if field(flags, 30, 2) != 0 {
            return Err("an image as a buffer resource");
        }
        let unchecked = Self {
            start: base + soffset,
            stride,
            is_indexed_by_lane: field(flags, 23, 1) == 1 && !is_indexed,
            swizzle: None,
            indices: UNLIMITED,
            bytes: UNLIMITED,
            is_tritons: words[2] == TRITONS_SIZE && !is_indexed,
        };
        match family {
            Family::Rdna(_) => unchecked.on_rdna(words, soffset, is_indexed),
            _ => unchecked.on_cdna(words, soffset, is_indexed),
        }
    }

    fn on_cdna(
        self,
        words: [u32; 4],
        soffset: u64,
        is_indexed: bool,
    ) -> Result<Self, &'static str> {
        let [_, high, records, flags] = words;
        let (format, is_swizzled) = (field(flags, 15, 4), field(high, 31, 1) == 1);
        Ok(match (field(flags, 23, 1) == 1, is_indexed, is_swizzled) {
            // On these two, the manuals and gfx950 disagree.
            (true, true, _) => return Err("`idxen` with a buffer resource that adds the lane"),
            (false, _, true) => {
                return Err("a swizzled buffer resource that does not add the lane");
            }
            (true, false, _) => Self {
                stride: format << 14 | self.stride,
                swizzle: is_swizzled.then_some(Swizzle::of(4, flags)),
                ..self
            },
            // With no format, a resource is unbound.
            _ if format == 0 => Self { indices: 0, ..self },
            (false, true, false) if self.stride != 0 => Self { indices: records.into(), ..self },
            _ => Self { bytes: u64::from(records).saturating_sub(soffset), ..self },
        })
    }

    fn on_rdna(
        self,
        words: [u32; 4],
        soffset: u64,
        is_indexed: bool,
    ) -> Result<Self, &'static str> {
        let ([_, high, _, flags], records) = (words, u64::from(words[2]));
        if self.stride != 0 && field(flags, 18, 2) != 0 {
            return Err("a buffer resource that scales its stride");
        }
        let swizzle = match field(high, 30, 2) {
            1 => Some(Swizzle::of(4, flags)),
            2 => return Err("a buffer resource with a reserved swizzle"),
            3 => Some(Swizzle::of(16, flags)),
            _ => None,
        };
        let swizzle = swizzle.filter(|_| is_indexed || self.is_indexed_by_lane);
        // By `OOB_SELECT`. With no format, a resource is unbound.
        let (indices, bytes) = match field(flags, 28, 2) {
            _ if field(flags, 12, 6) == 0 => (0, 0),
            0 => (records, self.stride),
            1 => (records, UNLIMITED),
            2 => (if records == 0 { 0 } else { UNLIMITED }, UNLIMITED),
            _ if swizzle.is_some() && self.stride != 0 => {
                (records.saturating_sub(soffset), self.stride)
            }
            _ => (UNLIMITED, records.saturating_sub(soffset)),
        };
        Ok(Self { swizzle, indices, bytes, ..self })
    }

    /// A lane of Triton's code whose offset is negative, and the address that was meant. The range
    /// check drops it as it does one that is masked off, which would hide a missing mask.
    pub fn stray(&self, places: &[u64; 64], lanes: u64) -> Option<(usize, u64)> {
        let offset = |lane: usize| i64::from(places[lane] as i32);
        let lanes = if self.is_tritons { lanes } else { 0 };
        let lane = set_bits(lanes).find(|&lane| (-1 << 30..0).contains(&offset(lane)))?;
        Some((lane, self.start.wrapping_add_signed(offset(lane))))
    }

    /// Sets the addresses of `size` bytes that are `further` on from each lane's place, and gives
    /// those of the lanes that are in range. A place has an index in its high word, and an offset.
    pub fn locate(
        &self,
        addresses: &mut [u64; 64],
        places: &[u64; 64],
        (further, size): (u64, usize),
        lanes: u64,
    ) -> u64 {
        let mut in_range = 0;
        for lane in set_bits(lanes) {
            let (index, offset) = (places[lane] >> 32, (places[lane] & 0xffff_ffff) + further);
            let from_start = match self.swizzle {
                None => index * self.stride + offset,
                Some(Swizzle { element, records }) => {
                    let row = index / records * self.stride + offset / element * element;
                    row * records + index % records * element + offset % element
                }
            };
            addresses[lane] = (self.start + from_start) & ADDRESS_MASK;
            in_range |=
                u64::from(index < self.indices && offset + size as u64 <= self.bytes) << lane;
        }
        in_range
    }
}

impl Swizzle {
    fn of(element: u64, flags: u32) -> Self {
        Self { element, records: 8 << field(flags, 21, 2) }
    }
}
