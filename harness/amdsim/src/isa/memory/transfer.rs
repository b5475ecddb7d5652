//! Moving data between lanes and flat addresses, with the sanitizers' checks.

use super::window;
use crate::apertures::{PRIVATE, SHARED, aperture};
use crate::isa::trace;
use crate::lanes::{BitField, Lanes, ZERO, blend, set_bits};
use crate::state::Stop;
use crate::state::Workgroup;
use crate::state::wave::{TaintOrigin, Wave};
use std::ops::Range;
use warpdiff_simt::{Op, Use};

/// Up to 16 bytes for each lane.
type LaneData = [Lanes; 4];

/// One access by a wave.
#[repr(align(64))]
pub struct Transfer {
    /// Each lane's address before the instruction's offset.
    pub bases: [u64; 64],
    pub addresses: [u64; 64],
    pub data: LaneData,
    /// The undefined bits of the data, where an [`TaintOrigin`] says that there are any.
    pub undefined: LaneData,
    /// Set by a read of the word that a buffer ends in: how many of its bytes the buffer has.
    pub last_word: Option<u64>,
}

/// Which loads the compiler may have widened past the end of what the source reads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overrun {
    /// A vector load: only one from LDS or scratch, which must start in bounds.
    Vector,
    /// A scalar load, where each "lane" is one word. The first must be in bounds.
    Scalar,
}

/// The first of the lanes with a bit set in its `size` bytes, and which byte that is.
fn first_set(data: &LaneData, lanes: u64, size: usize) -> Option<(usize, u64)> {
    data[..size.div_ceil(4)].iter().zip(0..).filter(|(word, _)| **word != ZERO).find_map(
        |(word, at)| {
            let lane = set_bits(lanes).find(|&lane| word[lane] != 0)?;
            Some((lane, 4 * at + u64::from(word[lane].trailing_zeros() / 8)))
        },
    )
}

impl Transfer {
    pub const NEW: Self = Self {
        bases: [0; 64],
        addresses: [0; 64],
        data: [ZERO; 4],
        undefined: [ZERO; 4],
        last_word: None,
    };

    /// Makes these lanes' first words a defined 0.
    pub fn clear(&mut self, lanes: u64) {
        blend(&mut self.data[0], &ZERO, lanes);
        blend(&mut self.undefined[0], &ZERO, lanes);
    }

    /// Takes the data from registers, and says where any undefined bits of it came from.
    pub fn fetch(&mut self, wave: &Wave, registers: Range<usize>) -> Option<TaintOrigin> {
        self.data[..registers.len()].copy_from_slice(&wave.vectors[registers.clone()]);
        let (_, origin) = wave.first_undefined(registers.clone(), wave.exec())?;
        for (bits, index) in self.undefined.iter_mut().zip(registers) {
            *bits = wave.undefined_vector(index).map_or(ZERO, |undefined| undefined.bits);
        }
        Some(origin)
    }

    /// Reads `size` bytes for each of the lanes, and says where any undefined bits came from.
    pub fn read(
        &mut self,
        wave: &mut Wave,
        group: &mut Workgroup,
        size: usize,
        lanes: u64,
        overrun: Overrun,
    ) -> Result<Option<TaintOrigin>, Stop> {
        let sanitize = group.context.launch.options.sanitize;
        if sanitize {
            self.undefined[..size.div_ceil(4)].fill(ZERO);
        }
        let (mut left, mut stray) = (lanes, None);
        while let Some(first) = set_bits(left).next() {
            let window = window::near(self.addresses[first], wave, group);
            let inside =
                window.as_ref().map_or(0, |window| window.holds(&self.addresses, size)) & left;
            let Some(window) = window.filter(|_| inside >> first & 1 == 1) else {
                stray = stray.or(self.read_stray(wave, group, size, first, overrun)?);
                left &= left - 1;
                continue;
            };
            window.read(window.bytes, &self.addresses, inside, size, &mut self.data);
            if let Some(undefined) = window.undefined.filter(|_| sanitize) {
                window.read(undefined, &self.addresses, inside, size, &mut self.undefined);
            }
            left &= !inside;
        }
        if let Some(recorder) = &mut group.block.recorder {
            let address = |lane| trace::address(wave, lane, self.addresses[lane]);
            recorder.load((lanes, size), address, &self.data);
        }
        let found = if sanitize { first_set(&self.undefined, lanes, size) } else { None };
        Ok(found.map(|(lane, byte)| {
            let address = self.addresses[lane].wrapping_add(byte);
            TaintOrigin {
                at: wave.at,
                address,
                outside: stray.is_some_and(|stray| stray == address),
            }
        }))
    }

    /// Reads for a lane that is not wholly in bounds. If the compiler may have widened the load, the
    /// excess is undefined and its address is returned. Otherwise the read is reported.
    #[cold]
    fn read_stray(
        &mut self,
        wave: &mut Wave,
        group: &mut Workgroup,
        size: usize,
        lane: usize,
        overrun: Overrun,
    ) -> Result<Option<u64>, Stop> {
        let (address, poison) =
            (self.addresses[lane], group.context.launch.options.poison.to_le_bytes());
        let has_swaps = group.context.code.has_swaps;
        let window = window::near(address, wave, group);
        let room = window.as_ref().map_or(0, |window| window.room(address));
        // An atomic on the last byte or half of a buffer reads and swaps the whole word.
        let is_last_word = has_swaps && size == 4 && address.is_multiple_of(4) && room > 0;
        self.last_word = is_last_word.then_some(room);
        let widened = match overrun {
            Overrun::Vector if is_last_word => false,
            Overrun::Vector => room > 0 && matches!(aperture(address), SHARED | PRIVATE),
            Overrun::Scalar => room > 0 || lane > 0,
        };
        for byte in 0..size.next_multiple_of(4) {
            let (value, undefined) = match &window {
                _ if byte >= size => (0, 0),
                Some(window) if (byte as u64) < room => {
                    let at = window.offset(address, lane) + byte;
                    (window.bytes.get(at, 1), window.undefined.map_or(0, |bits| bits.get(at, 1)))
                }
                _ => (poison[byte % 4].into(), if widened { 0xff } else { 0 }),
            };
            let field = BitField { shift: byte as u32 % 4 * 8, bits: 8 };
            for (data, value) in [(&mut self.data, value), (&mut self.undefined, undefined)] {
                data[byte / 4][lane] = field.insert(data[byte / 4][lane], value as u32);
            }
        }
        if widened {
            return Ok(Some(address + room));
        }
        if is_last_word {
            return Ok(None);
        }
        group.out_of_bounds(wave, lane, Op::Read, address.wrapping_add(room)).map(|()| None)
    }

    /// Writes `size` bytes for each of the lanes, the highest last. LDS and scratch keep undefined
    /// bits as they are, since the compiler spills whole registers and copies padding. In a buffer
    /// they are a fault.
    pub fn write(
        &mut self,
        wave: &mut Wave,
        group: &mut Workgroup,
        size: usize,
        lanes: u64,
        origin: Option<TaintOrigin>,
    ) -> Result<(), Stop> {
        static DEFINED: LaneData = [ZERO; 4];
        let (memory, poison) = (group.context.memory, group.context.launch.options.poison);
        if let Some(recorder) = &mut group.block.recorder {
            let address = |lane| trace::address(wave, lane, self.addresses[lane]);
            recorder.store((lanes, size), address, &self.data);
        }
        let mut left = lanes;
        while let Some(first) = set_bits(left).next() {
            let address = self.addresses[first];
            let window = window::near(address, wave, group);
            let inside =
                window.as_ref().map_or(0, |window| window.holds(&self.addresses, size)) & left;
            let room = window.as_ref().map_or(0, |window| window.room(address));
            let Some(window) = window.filter(|_| inside >> first & 1 == 1) else {
                group.out_of_bounds(wave, first, Op::Write, address.wrapping_add(room))?;
                left &= left - 1;
                continue;
            };
            let keeps = aperture(address) != 0;
            window.write(window.bytes, &self.addresses, inside, size, &self.data);
            if let Some(undefined) = window.undefined {
                let is_kept = origin.is_some() && (keeps || memory.allows_padding);
                let bits = if is_kept { &self.undefined } else { &DEFINED };
                window.write(undefined, &self.addresses, inside, size, bits);
            }
            if let Some(origin) = origin.filter(|_| !keeps)
                && let store = (&self.addresses, inside, size)
                && let copied = memory.copies_padding(store, [&self.data, &self.undefined], poison)
                && let Some((lane, _)) = first_set(&self.undefined, inside & !copied, size)
            {
                group.undefined(wave, lane, origin, Use::Store);
            }
            left &= !inside;
        }
        Ok(())
    }

    /// Writes the first `count` bytes of one lane's word.
    #[cold]
    pub fn write_bytes(
        &mut self,
        wave: &mut Wave,
        group: &mut Workgroup,
        lane: usize,
        count: u64,
    ) -> Result<(), Stop> {
        for _ in 0..count {
            self.write(wave, group, 1, 1 << lane, None)?;
            self.addresses[lane] += 1;
            self.data[0][lane] >>= 8;
        }
        Ok(())
    }

    /// Makes stores that differ only in their undefined bits, such as a struct's padding, the same.
    pub fn zero_undefined_bits(&mut self) {
        let pairs = self.data.as_flattened_mut().iter_mut().zip(self.undefined.as_flattened());
        pairs.for_each(|(word, undefined)| *word &= !undefined);
    }
}
