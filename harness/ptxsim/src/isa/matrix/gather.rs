//! Rearranging elements by a table.
//!
//! Rows of registers are seen as one run of words, row after row, and that as a run of *fields*: an
//! element, or half of an `f64`. A field's *place* is its index in the run.

use super::ensure;
use crate::decode::{Decoder, Unsupported};
use crate::registers::{Registers, Row, Slot};
use warpdiff_hal::trace::Field;
use warpdiff_image::ptx::Operand;

/// Makes words from the fields of other words.
#[derive(Clone)]
pub struct Gather {
    /// The width of a field.
    bits: usize,
    /// How many fields go into each word that is made.
    per_word: usize,
    /// Where each comes from.
    places: Box<[u16]>,
}

impl Gather {
    /// Gives each of these fields a word of its own.
    pub fn spread(bits: usize, places: impl IntoIterator<Item = usize>) -> Self {
        let places = places.into_iter().map(|place| place as u16).collect();
        Self { bits: bits.min(32), per_word: 1, places }
    }

    /// The reverse: puts the field in each word at its place.
    pub fn packed(bits: usize, places: &[usize]) -> Self {
        let per_word = 32 / bits.min(32);
        Self::moving(bits, places.iter().copied(), (0..places.len()).map(|word| word * per_word))
    }

    /// Moves each field of `from` to its place in `to`. It makes whole rows, whose other fields are
    /// of no use.
    pub fn moving(
        bits: usize,
        to: impl IntoIterator<Item = usize>,
        from: impl IntoIterator<Item = usize>,
    ) -> Self {
        let per_word = 32 / bits.min(32);
        let mut places = Vec::new();
        for (to, from) in to.into_iter().zip(from) {
            places.resize(places.len().max((to + 1).next_multiple_of(32 * per_word)), 0);
            places[to] = from;
        }
        let is_word =
            |word: &[usize]| (0..per_word).all(|i| word[i] == word[0] / per_word * per_word + i);
        if places.chunks(per_word).all(is_word) {
            return Self::spread(32, places.iter().step_by(per_word).map(|place| place / per_word));
        }
        Self { per_word, ..Self::spread(bits, places) }
    }

    /// Where the fields of a [`Self::spread`] are, if its first row has this number.
    pub fn fields(&self, first: usize) -> impl Iterator<Item = Field> {
        self.places.iter().map(move |&place| {
            let bit = usize::from(place) * self.bits;
            let (row, lane) = ((first + bit / 1024) as u16, (bit / 32 % 32) as u8);
            Field { row, lane, shift: (bit % 32) as u8, is_negated: false }
        })
    }

    pub fn apply(&self, words: &[u32]) -> Vec<u32> {
        match self.bits {
            32 => self.apply_as::<32>(words),
            16 => self.apply_as::<16>(words),
            8 => self.apply_as::<8>(words),
            4 => self.apply_as::<4>(words),
            _ => self.apply_as::<1>(words),
        }
    }

    fn apply_as<const BITS: usize>(&self, words: &[u32]) -> Vec<u32> {
        let field = |&place: &u16| {
            let bit = usize::from(place) * BITS;
            words[bit / 32] >> (bit % 32) & u32::MAX >> (32 - BITS)
        };
        if self.per_word == 1 {
            return self.places.iter().map(field).collect();
        }
        let word = |places: &[u16]| {
            places.iter().enumerate().fold(0, |word, (i, place)| word | field(place) << (i * BITS))
        };
        self.places.chunks_exact(32 / BITS).map(word).collect()
    }

    /// Adds an op that sets some rows from others. If there are more to set than the table makes,
    /// they repeat the first.
    pub fn add_op(self, d: &mut Decoder, from: RowList, to: RowList) {
        d.compute(&from.slots(), &to.slots(), move |registers, mask| {
            to.write(registers, &self.apply(&from.read(registers)), mask);
        });
    }
}

/// The rows of an operand such as `{a, b}`. A 64-bit register is two.
#[derive(Clone)]
pub struct RowList(pub Vec<Row>);

impl RowList {
    /// There must be `count` rows, in registers for elements of so many bits.
    pub fn sources(
        d: &mut Decoder,
        operand: &Operand,
        bits: usize,
        count: usize,
    ) -> Result<Self, Unsupported> {
        Self::of(&d.sources(operand, bits.max(32) as u32)?, bits, count)
    }

    pub fn destinations(
        d: &mut Decoder,
        operand: &Operand,
        bits: usize,
        count: usize,
    ) -> Result<Self, Unsupported> {
        Self::of(&d.destinations(operand)?, bits, count)
    }

    fn of(slots: &[Slot], bits: usize, count: usize) -> Result<Self, Unsupported> {
        let rows = |slot: &Slot| [slot.low, slot.high].into_iter().take(bits.div_ceil(32));
        let rows = Vec::from_iter(slots.iter().flat_map(rows));
        ensure(rows.len() == count)?;
        Ok(Self(rows))
    }

    pub fn slots(&self) -> Vec<Slot> {
        self.0.iter().map(|&low| Slot { low, high: Row::ZERO }).collect()
    }

    pub fn read(&self, registers: &Registers) -> Vec<u32> {
        Vec::from_iter(self.0.iter().map(|&row| registers[row])).into_flattened()
    }

    pub fn write(&self, registers: &mut Registers, words: &[u32], mask: u32) {
        for (&row, values) in self.0.iter().zip(words.as_chunks().0.iter().cycle()) {
            registers.write(row, values, mask);
        }
    }
}
