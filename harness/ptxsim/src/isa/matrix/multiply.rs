//! The op that `mma`, `wmma.mma` and `wgmma.mma_async` come to.

use super::element::Element;
use super::fragment::{Fragment, Order};
use super::gather::{Gather, RowList};
use super::product::Product;
use super::sparse::Metadata;
use crate::decode::{Decoder, Unsupported};
use crate::meaning::{MatrixRows, Meaning};
use crate::registers::{Registers, Row, Slot};
use warpdiff_hal::trace::{Field, MatrixProduct};
use warpdiff_image::ptx::Operand;

/// Rows, and the table between them and a plain matrix.
pub struct Matrix {
    pub rows: RowList,
    pub table: Gather,
    /// For a matrix to write: the table that would read it back.
    pub inverse: Option<Gather>,
}

impl Matrix {
    /// A matrix to read, whose fields are at these places.
    pub fn source(
        d: &mut Decoder,
        operand: &Operand,
        bits: usize,
        places: Vec<usize>,
    ) -> Result<Self, Unsupported> {
        let rows = RowList::sources(d, operand, bits, rows_for(bits, &places))?;
        Ok(Self { rows, table: Gather::spread(bits, places), inverse: None })
    }

    /// A matrix to write, likewise.
    pub fn destination(
        d: &mut Decoder,
        operand: &Operand,
        bits: usize,
        places: Vec<usize>,
    ) -> Result<Self, Unsupported> {
        let rows = RowList::destinations(d, operand, bits, rows_for(bits, &places))?;
        Ok(Self {
            rows,
            table: Gather::packed(bits, &places),
            inverse: Some(Gather::spread(bits, places)),
        })
    }

    pub fn from_fragment(
        d: &mut Decoder,
        operand: &Operand,
        fragment: Fragment,
        order: Order,
    ) -> Result<Self, Unsupported> {
        Self::source(d, operand, fragment.bits, fragment.places(order))
    }

    pub fn to_fragment(
        d: &mut Decoder,
        operand: &Operand,
        fragment: Fragment,
        order: Order,
    ) -> Result<Self, Unsupported> {
        Self::destination(d, operand, fragment.bits, fragment.places(order))
    }

    pub fn read(&self, registers: &Registers) -> Vec<u32> {
        self.table.apply(&self.rows.read(registers))
    }

    pub fn write(&self, registers: &mut Registers, fields: &[u32], mask: u32) {
        self.rows.write(registers, &self.table.apply(fields), mask);
    }
}

fn rows_for(bits: usize, places: &[usize]) -> usize {
    places.len() * bits.min(32) / (32 * 32)
}

/// D = A B + C in one warp.
pub struct Multiply {
    pub product: Product,
    /// A, B and C.
    pub sources: [Matrix; 3],
    pub result: Matrix,
    /// Present if A holds only half of its columns.
    pub metadata: Option<Metadata>,
    /// What is XORed into A's elements and B's: 0, or the sign to negate them.
    pub signs: [u32; 2],
    /// A predicate, without which C is taken as zero.
    pub accumulates: Option<Row>,
}

impl Multiply {
    pub fn new(product: Product, sources: [Matrix; 3], result: Matrix) -> Self {
        Self { product, sources, result, metadata: None, signs: [0; 2], accumulates: None }
    }

    pub fn add_op(self, d: &mut Decoder) {
        let mut reads = Vec::from_iter(self.sources.iter().flat_map(|matrix| matrix.rows.slots()));
        let controls = self.accumulates.into_iter().chain(self.metadata.map(|it| it.row));
        reads.extend(controls.map(|low| Slot { low, high: Row::ZERO }));
        let (meaning, writes) = (self.meaning(), self.result.rows.slots());
        d.compute(&reads, &writes, move |registers, mask| self.run(registers, mask));
        d.mean(meaning.unwrap_or_default());
    }

    /// What it is to a traced run, if it is a dense product of floats.
    fn meaning(&self) -> Option<Meaning> {
        let (product, signs) = (self.product, self.signs);
        let [a, b, c, d] = [product.a, product.b, product.c, product.d].map(Element::dtype);
        let (dtypes, None) = ([a?, b?, c?, d?], self.metadata) else { return None };
        let [a, b, c] = self.sources.each_ref();
        let firsts = [0, a.rows.0.len(), a.rows.0.len() + b.rows.0.len(), 0];
        let tables =
            [&a.table, &b.table, &c.table, self.result.inverse.as_ref()?].map(Gather::clone);
        let describe = move || {
            let fields = [0, 1, 2, 3].map(|at| {
                let is_negated = signs.get(at).is_some_and(|&sign| sign != 0);
                let fields = tables[at].fields(firsts[at]).step_by(dtypes[at].size().div_ceil(4));
                Vec::from_iter(fields.map(|field| Field { is_negated, ..field }))
            });
            let depth = product.depth;
            MatrixProduct {
                rows: fields[0].len() / depth,
                columns: fields[1].len() / depth,
                depth,
                fields,
                dtypes,
                cuts_factors: product.a == Element::Tf32,
                sum_mantissa: product.short_mantissa(),
            }
        };
        let rows = MatrixRows {
            sources: [a, b, c].iter().flat_map(|matrix| matrix.rows.0.clone()).collect(),
            results: self.result.rows.0.clone(),
            dtype: dtypes[3],
            accumulates: self.accumulates,
        };
        Some(Meaning::Matrix(Box::new(describe), rows))
    }

    fn run(&self, registers: &mut Registers, mask: u32) {
        let [mut a, mut b, mut sums] = self.sources.each_ref().map(|it| it.read(registers));
        for (factors, sign) in [&mut a, &mut b].into_iter().zip(self.signs) {
            if sign != 0 {
                factors.iter_mut().for_each(|factor| *factor ^= sign);
            }
        }
        if self.accumulates.is_some_and(|row| registers[row][0] == 0) {
            sums.fill(0);
        }
        match self.metadata {
            None => self.product.add_to(&mut sums, &mut a, &mut b),
            Some(metadata) => metadata.multiply(registers, &self.product, &mut sums, &mut a, &b),
        }
        self.result.write(registers, &sums, mask);
    }
}
