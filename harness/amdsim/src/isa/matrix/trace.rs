//! Describing a matrix instruction for the log of a traced run.

use super::fragment::Source;
use super::mnemonic::{Element, Mnemonic};
use super::product::Product;
use crate::isa::sums::Format;
use crate::isa::trace::Register;
use crate::state::wave::Wave;
use warpdiff_hal::trace::{Field, MatrixProduct, Operand, Operation, Written};
use warpdiff_numerics::Dtype;
use warpdiff_simt::Recorder;

/// The types of a dense product of floats that warpdiff has types for.
#[derive(Clone, Copy)]
pub struct Types {
    factors: [Dtype; 2],
    result: Dtype,
    is_xf32: bool,
}

impl Types {
    pub fn of(mnemonic: &Mnemonic) -> Option<Self> {
        let dtype = |element| match element {
            Element::Float(Format::Float(dtype)) => Some(dtype),
            Element::Float(Format::Xf32) => Some(Dtype::F32),
            Element::Double => Some(Dtype::F64),
            _ => None,
        };
        let [a, b] = mnemonic.factors;
        let is_xf32 = matches!(a, Element::Float(Format::Xf32));
        let types =
            Self { factors: [dtype(a)?, dtype(b)?], result: dtype(mnemonic.result)?, is_xf32 };
        (!mnemonic.shape.is_sparse && !mnemonic.is_scaled).then_some(types)
    }
}

impl Product {
    /// Logs the step that it is about to take.
    pub fn begin(&self, wave: &Wave, recorder: &mut Recorder) -> u32 {
        let [a, b] = &self.factors;
        let fragments = [a, b].into_iter().chain(self.c.fragment());
        let registers = fragments.flat_map(|fragment| fragment.registers.clone());
        let mut rows =
            Vec::from_iter(registers.map(|at| Register::Vector(at).read(wave, recorder)));
        if let Source::Constant { bits, .. } = self.c {
            rows.extend([bits, bits >> 32].map(|word| recorder.constant(&[word as u32])));
        }
        let operands = Vec::from_iter(rows.into_iter().map(Operand::bits));
        let Some(types) = self.types else { return recorder.step(Operation::Other, &operands) };
        recorder.describe_product(|| self.description(types));
        recorder.step(Operation::Matrix { accumulates: true }, &operands)
    }

    /// Logs the results of that step.
    pub fn finish(&self, step: u32, wave: &Wave, recorder: &mut Recorder) {
        let dtype = self.types.map_or(Dtype::U32, |types| types.result);
        for (nth, register) in self.d.registers.clone().enumerate() {
            let is_high = dtype == Dtype::F64 && nth % 2 == 1;
            let written = Written { dtype, is_high, ..Written::bits(u64::MAX) };
            Register::Vector(register).write(wave, recorder, step, written);
        }
    }

    fn description(&self, types: Types) -> MatrixProduct {
        let ([a, b], m, depth) = (&self.factors, self.shape.m, self.shape.k);
        let of_c = a.registers.len() + b.registers.len();
        let transposed = a.fields(0);
        let in_a = |at: usize| (at / (m * depth) * depth + at % depth) * m + at / depth % m;
        let c = match &self.c {
            Source::Registers(fragment) => fragment.fields(of_c),
            &Source::Constant { size, .. } => {
                vec![Field { row: of_c as u16, lane: 0, shift: 0, is_negated: false }; size]
            }
        };
        MatrixProduct {
            rows: m,
            columns: m,
            depth,
            fields: [
                (0..transposed.len()).map(|at| transposed[in_a(at)]).collect(),
                b.fields(a.registers.len()),
                c,
                self.d.fields(0),
            ],
            dtypes: [types.factors[0], types.factors[1], types.result, types.result],
            cuts_factors: types.is_xf32,
            sum_mantissa: None,
        }
    }
}
