//! Moving a matrix between registers and a plain array.

use super::layout::Place;
use crate::isa::assembly::Operand;
use crate::lanes::{BitField, Lanes};
use crate::state::wave::Wave;
use std::ops::Range;
use warpdiff_hal::trace::Field;

/// The bits of one element: `u64` for f64, and otherwise `u32`.
pub trait Word: Copy + Default + PartialEq + From<u32> + Into<u64> {
    fn low_bits_of(bits: u64) -> Self;
}

impl Word for u32 {
    #[inline(always)]
    fn low_bits_of(bits: u64) -> Self {
        bits as u32
    }
}

impl Word for u64 {
    #[inline(always)]
    fn low_bits_of(bits: u64) -> Self {
        bits
    }
}

/// The same bits of a few neighbouring lanes.
#[derive(Clone, Copy)]
pub struct Strip {
    pub register: u16,
    pub lane: u8,
    shift: u8,
    is_negated: bool,
}

/// A matrix in registers. As an array, it has a row for each [`Place`] that it was made from.
#[derive(Clone)]
pub struct Fragment {
    /// No strip spans two groups of 16 lanes, since `blgp` moves those apart.
    pub strips: Vec<Strip>,
    /// Lanes in a strip.
    pub width: usize,
    pub registers: Range<usize>,
    bits: u32,
    pub is_signed: bool,
    /// Whether each sign is cleared, before any is negated.
    pub is_absolute: bool,
}

impl Fragment {
    /// Rows of `m` elements, which start at these places. `None` if they are not all in the operand.
    pub fn new(operand: &Operand, places: &[Place], m: usize, bits: u32) -> Option<Self> {
        let (first, width) = (operand.vector()?, m.min(16));
        let items = places.iter().map(|place| place.item + 1).max()?;
        let count = (items * bits as usize).div_ceil(32);
        let strips = places.iter().flat_map(|&Place { lane, item }| {
            let bit = item * bits as usize;
            let (register, shift) = ((first + bit / 32) as u16, (bit % 32) as u8);
            let strip = move |lane| Strip { register, lane: lane as u8, shift, is_negated: false };
            (lane..lane + m).step_by(width).map(strip)
        });
        let fits = count <= operand.count && places.iter().all(|place| place.lane + m <= 64);
        fits.then(|| Self {
            strips: strips.collect(),
            width,
            registers: first..first + count,
            bits,
            is_signed: false,
            is_absolute: false,
        })
    }

    pub fn bits(&self) -> u32 {
        self.bits
    }

    /// Elements in all.
    pub fn size(&self) -> usize {
        self.strips.len() * self.width
    }

    /// Where each element is, if the first register is the row of this number.
    pub fn fields(&self, first: usize) -> Vec<Field> {
        let fields = self.strips.iter().flat_map(|&Strip { register, lane, shift, is_negated }| {
            let row = (first + usize::from(register) - self.registers.start) as u16;
            (lane..lane + self.width as u8).map(move |lane| Field { row, lane, shift, is_negated })
        });
        fields.collect()
    }

    /// Reads each strip from the lanes that start at `route` of its first.
    pub fn reroute(&mut self, route: impl Fn(usize) -> usize) {
        self.strips.iter_mut().for_each(|strip| strip.lane = route(strip.lane.into()) as u8);
    }

    /// Negates the elements that start in the low half of a register, and those in the high.
    pub fn negate(&mut self, low: bool, high: bool) {
        for strip in &mut self.strips {
            strip.is_negated ^= if strip.shift < 16 { low } else { high };
        }
    }

    /// The registers that a strip has bits in: two for f64, and for some elements of 6 bits.
    pub fn registers_of(&self, strip: Strip) -> Range<usize> {
        let first = usize::from(strip.register);
        first..first + (u32::from(strip.shift) + self.bits).div_ceil(32) as usize
    }

    /// The bits of a strip's elements in one of those registers.
    pub fn mask(&self, strip: Strip, register: usize) -> u32 {
        let mask = u64::MAX >> (64 - self.bits) << strip.shift;
        (mask >> (32 * (register - usize::from(strip.register)))) as u32
    }

    pub fn read<W: Word>(&self, wave: &Wave, elements: &mut Vec<W>) {
        elements.resize(self.size(), W::default());
        match self.width {
            4 => self.unpack::<W, 4>(&wave.vectors, elements),
            _ => self.unpack::<W, 16>(&wave.vectors, elements),
        }
    }

    fn unpack<W: Word, const WIDTH: usize>(&self, registers: &[Lanes], elements: &mut [W]) {
        let (all, sign) = (u64::MAX >> (64 - self.bits), 1 << (self.bits - 1));
        let kept = if self.is_absolute { all ^ sign } else { all };
        let extension = if self.is_signed { sign as u32 } else { 0 };
        for (strip, row) in self.strips.iter().zip(elements.as_chunks_mut::<WIDTH>().0) {
            let lanes = |register: u16| -> [u32; WIDTH] {
                let lanes = &registers[usize::from(register)][strip.lane.into()..][..WIDTH];
                std::array::from_fn(|at| lanes[at])
            };
            let (low, flipped) = (lanes(strip.register), if strip.is_negated { sign } else { 0 });
            if u32::from(strip.shift) + self.bits <= 32 {
                let (kept, flipped) = (kept as u32, flipped as u32 ^ extension);
                for (element, word) in row.iter_mut().zip(low) {
                    *element =
                        (word >> strip.shift & kept ^ flipped).wrapping_sub(extension).into();
                }
            } else {
                for ((element, low), high) in row.iter_mut().zip(low).zip(lanes(strip.register + 1))
                {
                    let pair = u64::from(high) << 32 | u64::from(low);
                    *element = W::low_bits_of(pair >> strip.shift & kept ^ flipped);
                }
            }
        }
    }

    /// Writes the values alone, and leaves which bits are undefined as it was.
    pub fn write<W: Word>(&self, wave: &mut Wave, elements: &[W]) {
        match self.width {
            4 => self.pack::<W, 4>(&mut wave.vectors, elements),
            _ => self.pack::<W, 16>(&mut wave.vectors, elements),
        }
    }

    fn pack<W: Word, const WIDTH: usize>(&self, registers: &mut [Lanes], elements: &[W]) {
        for (&strip, row) in self.strips.iter().zip(elements.as_chunks::<WIDTH>().0) {
            let field = BitField { shift: strip.shift.into(), bits: self.bits.min(32) };
            for word in 0..size_of::<W>() / 4 {
                let register = &mut registers[usize::from(strip.register) + word];
                for (lane, &element) in register[strip.lane.into()..][..WIDTH].iter_mut().zip(row) {
                    *lane = field.insert(*lane, (element.into() >> (32 * word)) as u32);
                }
            }
        }
    }
}

/// An operand that may be an inline constant, which every element then equals.
pub enum Source {
    Registers(Fragment),
    Constant { bits: u64, size: usize },
}

impl Source {
    pub fn read<W: Word>(&self, wave: &Wave, elements: &mut Vec<W>) {
        match *self {
            Self::Registers(ref fragment) => fragment.read(wave, elements),
            Self::Constant { bits, size } => {
                elements.clear();
                elements.resize(size, W::low_bits_of(bits));
            }
        }
    }

    pub fn fragment(&self) -> Option<&Fragment> {
        if let Self::Registers(fragment) = self { Some(fragment) } else { None }
    }
}
