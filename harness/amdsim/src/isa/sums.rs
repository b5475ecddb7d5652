//! Which adder each architecture's matrix and dot-product instructions have, and how sure that is.

use super::Decoder;
use crate::state::mode::FP16_OVFL;
use crate::state::wave::Wave;
use warpdiff_hal::Family::{self, Cdna, Rdna};
use warpdiff_numerics::Dtype;
use warpdiff_numerics::matrix::amd::{self, Adder, Output};
use warpdiff_simt::Approximation;

pub use warpdiff_numerics::matrix::amd::{Format, Tile};

/// The bit of `MODE` that keeps f32 subnormals on the way in.
const F32_SUBNORMAL_SOURCES: u32 = 0x10;

/// The kinds of instruction that sum products of floats.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Dot,
    Dense,
    Sparse,
}

/// What shows that a model gives the hardware's bits.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Evidence {
    /// It gives the words that were recorded on a GPU of this generation. docs/internals/validation.md lists them.
    Recorded,
    /// It is a published model, or the nearest one. Such an instruction is an approximation.
    Unchecked,
}

/// The adder for factors of which A has this format.
fn model(family: Family, unit: Unit, name: &str, factor: Format) -> Option<(Adder, Evidence)> {
    use Evidence::{Recorded, Unchecked};
    let two_stage = match factor.bits() {
        32 => Adder::TwoStage { products: 4, interleaved: false },
        16 => Adder::TwoStage { products: 8, interleaved: false },
        _ => Adder::TwoStage { products: 16, interleaved: true },
    };
    Some(match (family, unit, factor.bits()) {
        (Cdna(_), ..) if factor == Format::Float(Dtype::F32) => (Adder::Fma, Unchecked),
        // The older bf16 instructions, whose names lack `_1k`, take two products at a time.
        (Cdna(2), Unit::Dense, 16) => {
            (Adder::Tree { products: if name.ends_with("bf16") { 2 } else { 4 } }, Unchecked)
        }
        // PyTorch's notes on numerical accuracy say that these flush as the matrix cores do.
        (Cdna(2), Unit::Dot, 16) => (Adder::Tree { products: 2 }, Unchecked),
        (Cdna(3 | 4), Unit::Dot, 16) => (Adder::Wide, Unchecked),
        (Cdna(3), Unit::Dense, _) => (two_stage, Recorded),
        (Cdna(3 | 4), Unit::Dense | Unit::Sparse, _) => (two_stage, Unchecked),
        (Rdna(3), Unit::Dot | Unit::Dense, 16) => (Adder::OnesComplement, Recorded),
        (Rdna(4), _, 16) => (Adder::Grouped { products: 4, group: 2 }, Recorded),
        (Rdna(4), _, 8) => (Adder::Grouped { products: 8, group: 4 }, Recorded),
        _ => return None,
    })
}

/// One instruction's arithmetic.
#[derive(Clone)]
pub struct Sum {
    sum: amd::Sum,
    /// Its entry among the approximations, unless its bits are known to be the hardware's.
    approximation: Option<Approximation>,
}

impl Sum {
    pub fn new(
        decoder: &Decoder,
        unit: Unit,
        name: &str,
        factors: [Format; 2],
        dtype: Dtype,
    ) -> Option<Self> {
        let (adder, evidence) = model(decoder.arch.family, unit, name, factors[0])?;
        if dtype != Dtype::F32 && !(decoder.is_rdna() && factors == [Format::Float(dtype); 2]) {
            return None;
        }
        let output = Output { dtype, saturates: false };
        let approximation = (evidence == Evidence::Unchecked).then(|| decoder.approximation(name));
        Some(Self { sum: amd::Sum { adder, factors, output, doubt: None }, approximation })
    }

    /// That of a matrix instruction.
    pub fn matrix(
        decoder: &Decoder,
        name: &str,
        factors: [Format; 2],
        dtype: Dtype,
        is_sparse: bool,
    ) -> Option<Self> {
        let unit = if is_sparse { Unit::Sparse } else { Unit::Dense };
        Self::new(decoder, unit, name, factors, dtype)
    }

    /// Whether its bits may differ from the hardware's.
    pub fn is_approximate(&self) -> bool {
        self.approximation.is_some()
    }

    /// Turns `sums` from C into D.
    pub fn multiply_add(&self, tile: Tile, sums: &mut [u32], wave: &Wave) {
        self.approximation.iter().for_each(Approximation::mark);
        let sum = self.as_set(wave.mode & FP16_OVFL != 0);
        // The mode flushes the factors of f32 instructions alone, and never C or D.
        if sum.adder == Adder::Fma && wave.mode & F32_SUBNORMAL_SOURCES == 0 {
            let flush = |&word: &u32| if word & 0x7f80_0000 == 0 { word & 1 << 31 } else { word };
            let [a, b] = [tile.a, tile.b].map(|words| Vec::from_iter(words.iter().map(flush)));
            return sum.multiply_add(Tile { a: &a, b: &b, ..tile }, sums);
        }
        sum.multiply_add(tile, sums);
    }

    /// Adds each lane's dot product to its sum. The vector ALU sees to the mode.
    pub fn dot_add(&self, a: &[u32], b: &[u32], sums: &mut [u32]) {
        self.as_set(false).dot_add(a, b, sums);
    }

    /// An unknown adder is taken to err both ways, so a nudge's direction only seeds which.
    fn as_set(&self, saturates: bool) -> amd::Sum {
        let nudge = self.approximation.as_ref().and_then(Approximation::nudge);
        let output = Output { saturates, ..self.sum.output };
        amd::Sum { output, doubt: nudge.map(|direction| direction as u64), ..self.sum }
    }
}
