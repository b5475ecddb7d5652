//! The arithmetic of D = A B + C, on plain row-major matrices with a word for each field.
//!
//! sm_90's was measured on an H200 with hardware/record_matrix.py. sm_80's sums are as Xie et al., *MMA-Sim*
//! (arXiv 2511.10909), describe them.

use super::element::Element;
use super::{ensure, is_hopper};
use crate::decode::{Decoder, Unsupported};
use crate::number::{Rounding, double};
use warpdiff_numerics::Dtype;
use warpdiff_numerics::matrix::{Accumulator, Factors, FusedSum};

/// The instruction that a product is for. They do not all add alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Mma,
    Wmma,
    Wgmma,
}

#[derive(Clone, Copy, Debug)]
pub struct Product {
    pub a: Element,
    pub b: Element,
    pub c: Element,
    pub d: Element,
    /// The products in each sum.
    pub depth: usize,
    method: Method,
}

#[derive(Clone, Copy, Debug)]
enum Method {
    Fused(FusedSum),
    /// sm_90's `mma` has no FP8. ptxas widens the factors to f16, sums the first two of every four
    /// products and then the others, and adds C last, with an ordinary addition.
    WidenedFp8(FusedSum),
    /// A chain of fused multiply-adds.
    Double(Rounding),
    /// Exact, and then wrapped or clamped.
    Integer {
        saturates: bool,
    },
    /// Counts the bits that differ.
    Xor,
}

impl Product {
    /// Takes the modifiers that say how to add. The types are those of D, A, B and C.
    pub fn take(
        decoder: &mut Decoder,
        origin: Origin,
        [d, a, b, c]: [Element; 4],
        depth: usize,
    ) -> Result<Self, Unsupported> {
        ensure(Element::go_together(a, b, c) && Element::go_together(a, b, d))?;
        ensure(c == d || origin == Origin::Wmma)?;
        ensure(is_hopper(decoder) || !a.is_fp8())?;
        let method = match a {
            Element::B1 => {
                decoder.require("popc")?;
                match decoder.take_any(&["and", "xor"]).ok_or(Unsupported)? {
                    "and" => Method::Integer { saturates: false },
                    _ => Method::Xor,
                }
            }
            Element::Integer { .. } => Method::Integer { saturates: decoder.take("satfinite") },
            Element::F64 => Method::Double(decoder.take_rounding().unwrap_or(Rounding::Nearest)),
            _ => {
                let unit = fused_sum(is_hopper(decoder), origin, a, [c, d] == [Element::F16; 2]);
                if a.is_fp8() && origin == Origin::Mma {
                    Method::WidenedFp8(FusedSum { products: depth / 2, ..unit })
                } else {
                    Method::Fused(unit)
                }
            }
        };
        if d != Element::S32 && !is_hopper(decoder) {
            let name = decoder.architecture.name;
            decoder.approximate(&format!("{name}'s tensor cores (not checked on a GPU)"));
        }
        Ok(Self { a, b, c, d, depth, method })
    }

    /// The bits of mantissa that a sum in f32 keeps, if they are not all.
    pub fn short_mantissa(&self) -> Option<u8> {
        match self.method {
            Method::Fused(FusedSum {
                accumulator: Accumulator::F32 { mantissa: kept @ ..23 },
                ..
            }) => Some(kept as u8),
            _ => None,
        }
    }

    /// Turns `sums` from C into D. The factors are used up.
    pub fn add_to(&self, sums: &mut [u32], a: &mut [u32], b: &mut [u32]) {
        match self.method {
            Method::Fused(unit) => self.fused(unit, sums, a, b),
            Method::WidenedFp8(unit) => self.widened_fp8(unit, sums, a, b),
            Method::Double(rounding) => self.doubles(rounding, sums, a, b),
            Method::Integer { saturates } => self.integers(saturates, sums, a, b, |a, b| a * b),
            Method::Xor => self.integers(false, sums, a, b, |a, b| a ^ b),
        }
    }

    fn fused(&self, unit: FusedSum, sums: &mut [u32], a: &mut [u32], b: &mut [u32]) {
        if self.a == Element::Tf32 {
            a.iter_mut().chain(&mut *b).for_each(|word| *word &= !0x1fff);
        }
        let factors = |element: Element, bits| Factors { dtype: float(element), bits };
        // Where only one of C and D is f16, the sum is in f32.
        if (self.c, self.d) == (Element::F16, Element::F32) {
            sums.iter_mut().for_each(|sum| *sum = convert(*sum, Dtype::F16, Dtype::F32));
        }
        unit.multiply_add(factors(self.a, &*a), factors(self.b, &*b), sums, self.depth);
        if (self.c, self.d) == (Element::F32, Element::F16) {
            sums.iter_mut().for_each(|sum| *sum = convert(*sum, Dtype::F32, Dtype::F16));
        }
    }

    fn widened_fp8(&self, unit: FusedSum, sums: &mut [u32], a: &[u32], b: &[u32]) {
        let (depth, columns) = (self.depth, b.len() / self.depth);
        let order = |k: usize| k % (depth / 2) / 2 * 4 + k / (depth / 2) * 2 + k % 2;
        let widen = |word, element| convert(word, float(element), Dtype::F16);
        let a = Vec::from_iter(
            (0..a.len()).map(|at| widen(a[at - at % depth + order(at % depth)], self.a)),
        );
        let b = Vec::from_iter(
            (0..b.len()).map(|at| widen(b[order(at / columns) * columns + at % columns], self.b)),
        );
        let mut products = vec![0; sums.len()];
        let halves = |bits| Factors { dtype: Dtype::F16, bits };
        unit.multiply_add(halves(&a), halves(&b), &mut products, depth);
        let dtype = float(self.d);
        for (sum, product) in sums.iter_mut().zip(products) {
            *sum = encode(dtype, dtype.decode((*sum).into()) + dtype.decode(product.into()));
        }
    }

    fn doubles(&self, rounding: Rounding, sums: &mut [u32], a: &[u32], b: &[u32]) {
        let value = |[low, high]: [u32; 2]| f64::from_bits(u64::from(high) << 32 | u64::from(low));
        let (a, b, sums) = (a.as_chunks().0, b.as_chunks().0, sums.as_chunks_mut().0);
        let columns = b.len() / self.depth;
        for (a, sums) in a.chunks(self.depth).zip(sums.chunks_mut(columns)) {
            for (&a, b) in a.iter().zip(b.chunks(columns)) {
                for (sum, &b) in sums.iter_mut().zip(b) {
                    let bits = fma(value(a), value(b), value(*sum), rounding).to_bits();
                    *sum = [bits as u32, (bits >> 32) as u32];
                }
            }
        }
    }

    fn integers(
        &self,
        saturates: bool,
        sums: &mut [u32],
        a: &[u32],
        b: &[u32],
        term: impl Fn(i32, i32) -> i32,
    ) {
        let b = Vec::from_iter(b.iter().map(|&word| self.b.integer(word)));
        let columns = b.len() / self.depth;
        let mut totals = vec![0; columns];
        for (a, sums) in a.chunks(self.depth).zip(sums.chunks_mut(columns)) {
            totals.fill(0);
            for (&a, b) in a.iter().zip(b.chunks(columns)) {
                let a = self.a.integer(a);
                totals.iter_mut().zip(b).for_each(|(total, &b)| *total += term(a, b));
            }
            let add = if saturates { i32::saturating_add } else { i32::wrapping_add };
            sums.iter_mut().zip(&totals).for_each(|(c, &total)| *c = add(*c as i32, total) as u32);
        }
    }
}

fn fused_sum(is_hopper: bool, origin: Origin, factor: Element, in_f16: bool) -> FusedSum {
    let is_fp8 = factor.is_fp8() && origin == Origin::Wgmma;
    // A step takes 32 bytes of a row on sm_90, and 16 on sm_80. `wmma` is made of 16-byte steps for
    // TF32 on both.
    let is_long = is_hopper && (origin, factor) != (Origin::Wmma, Element::Tf32);
    let mantissa = if is_fp8 { 13 } else { 23 };
    FusedSum {
        products: if is_long { 256 } else { 128 } / factor.bits(),
        fraction_bits: if is_fp8 { 13 } else { 24 + u32::from(is_hopper) },
        least_exponent: if in_f16 { -20 } else { -132 } - i32::from(is_hopper),
        accumulator: if in_f16 { Accumulator::F16 } else { Accumulator::F32 { mantissa } },
    }
}

fn fma(a: f64, b: f64, c: f64, rounding: Rounding) -> f64 {
    let result = match rounding {
        Rounding::Nearest => a.mul_add(b, c),
        _ => double::fma(a, b, c, rounding),
    };
    double::with_nan(result, [b, c, a])
}

fn float(element: Element) -> Dtype {
    element.dtype().expect("integers have methods of their own")
}

fn convert(word: u32, from: Dtype, to: Dtype) -> u32 {
    encode(to, from.decode(word.into()))
}

/// Rounds to nearest. A NaN is all ones but for its sign.
pub fn encode(dtype: Dtype, value: f64) -> u32 {
    if value.is_nan() { u32::MAX >> (33 - 8 * dtype.size()) } else { dtype.encode(value) as u32 }
}
