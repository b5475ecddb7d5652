//! The matrix cores: CDNA's MFMA and RDNA's WMMA, which compute D = A B + C across a whole wave, and
//! their sparse forms.
//!
//! The mnemonic gives a [`Shape`], which says where each element is. With the operands and the
//! modifiers that makes a [`Product`], which unpacks the registers into plain matrices and packs the
//! result. The sums of floats of up to 32 bits are in [`super::sums`].

mod arithmetic;
mod fragment;
mod layout;
mod mnemonic;
mod operands;
mod product;
mod trace;
mod undefined;

pub use product::Matrices;

use super::assembly::Assembly;
use super::sums::{Format, Sum, Tile};
use super::{Decoder, Op, op};
use crate::state::mode;
use layout::{Shape, Unit};
use mnemonic::{Element, Mnemonic};
use product::Product;
use warpdiff_simt::Approximation;

/// Whether a mnemonic is of this family.
pub fn has(name: &str) -> bool {
    Mnemonic::PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

pub fn decode(text: &mut Assembly, decoder: &mut Decoder) -> Option<Op> {
    let mnemonic = Mnemonic::parse(text, decoder.arch)?;
    let product = operands::decode(text, &mnemonic)?;
    match (mnemonic.factors, mnemonic.result) {
        ([Element::Float(a), Element::Float(b)], Element::Float(Format::Float(result))) => {
            let sum = Sum::matrix(decoder, text.name, [a, b], result, product.shape.is_sparse)?;
            floats(product, sum)
        }
        ([Element::Integer { .. }, Element::Integer { .. }], Element::Integer { bits: 32, .. }) => {
            let clamps = product.shape.unit.is_rdna() && text.flag("clamp");
            integers(product, clamps)
        }
        ([Element::Double, Element::Double], Element::Double) => {
            doubles(product, decoder.approximation(text.name))
        }
        _ => None,
    }
}

fn floats(product: Product, sum: Sum) -> Option<Op> {
    let Shape { m: rows, k: depth, .. } = product.shape;
    op(move |wave, group, temporaries| {
        product.run(wave, group, &mut temporaries.matrices, |block, sums, wave| {
            let product::Block { a, b, picks, scales } = block;
            sum.multiply_add(Tile { a, b, rows, depth, picks, scales }, sums, wave);
        })
    })
}

/// Sums wrap, unless RDNA has `clamp` or CDNA has `FP16_OVFL` in its mode. RDNA then saturates
/// part of the way too, as AMD's rocjitsu records.
fn integers(product: Product, clamps: bool) -> Option<Op> {
    let Shape { unit, m, .. } = product.shape;
    let stored = product.shape.stored();
    let step = match unit {
        Unit::Rdna3 if clamps => 16 / product.factors[0].bits() as usize,
        Unit::Rdna4 if clamps => stored / 2,
        _ => stored,
    };
    op(move |wave, group, temporaries| {
        let saturates = if unit.is_rdna() { clamps } else { wave.mode & mode::FP16_OVFL != 0 };
        product.run(wave, group, &mut temporaries.matrices, |block, sums, _| {
            arithmetic::integers(block, sums, m, step, saturates);
        })
    })
}

/// The manuals leave only the order of the sum open, so a nudge reverses it.
fn doubles(product: Product, approximation: Approximation) -> Option<Op> {
    op(move |wave, group, _| {
        approximation.mark();
        product.run(wave, group, &mut Matrices::default(), |block, sums, _| {
            arithmetic::doubles(block, sums, product.shape.m, approximation.nudge().is_some());
        })
    })
}
