//! A matrix instruction's operands, and the modifiers that move or negate their elements.

use super::fragment::{Fragment, Source};
use super::layout::{Place, Shape, Unit};
use super::mnemonic::{Element, Mnemonic};
use super::product::Product;
use super::trace::Types;
use crate::isa::assembly::{Assembly, Operand, OperandKind};
use crate::isa::sums::Format;
use warpdiff_numerics::Dtype;

/// For A, B and C, whether the elements in the low and the high halves of registers are negated.
/// For C, `low` negates all of them, and `high` takes their absolute values first.
#[derive(Default)]
struct Signs {
    low: [bool; 4],
    high: [bool; 4],
}

pub fn decode(text: &mut Assembly, mnemonic: &Mnemonic) -> Option<Product> {
    let &Mnemonic { shape, factors, result, is_scaled } = mnemonic;
    let (d, a, b, third, scales) = match (&text.operands[..], is_scaled) {
        (&[d, a, b, third], false) => (d, a, b, third, None),
        (&[d, a, b, c, of_a, of_b], true) => (d, a, b, c, Some([of_a, of_b])),
        _ => return None,
    };
    let factor = |operand, places: Vec<Place>, element: Element| {
        let mut fragment = Fragment::new(operand, &places, shape.m, element.bits())?;
        fragment.is_signed = matches!(element, Element::Integer { is_signed: true, .. });
        Some(fragment)
    };
    let mut a = factor(&a, shape.a(factors[0].bits()), factors[0])?;
    let mut b = factor(&b, shape.b(factors[1].bits()), factors[1])?;
    if !shape.unit.is_rdna() && !shape.is_sparse && result.bits() == 32 {
        broadcast_a(text, shape, &mut a)?;
        permute_b(text, mnemonic, &mut b)?;
    }

    let signs = Signs::take(text, mnemonic);
    a.negate(signs.low[0], signs.high[0]);
    // A sparse instruction negates B's elements after it has picked them, so by their partner's half.
    if shape.is_sparse { &mut a } else { &mut b }.negate(signs.low[1], signs.high[1]);

    let has_halves = shape.unit == Unit::Rdna3 && result.bits() == 16;
    let places = shape.sums(result.bits(), has_halves && text.known_bits("op_sel", &[2])[2]);
    let c = addend(if shape.is_sparse { &d } else { &third }, &places, mnemonic, &signs)?;
    let d = Fragment::new(&d, &places, shape.m, result.bits())?;
    let indices = if shape.is_sparse { Some(indices(text, &third, mnemonic)?) } else { None };
    let scales = match scales {
        Some(operands) => Some(decode_scales(text, operands, shape)?),
        None => None,
    };
    let is_integer = matches!(result, Element::Integer { .. });
    let types = Types::of(mnemonic);
    Some(Product { shape, factors: [a, b], c, d, indices, scales, is_integer, types })
}

impl Signs {
    fn take(text: &mut Assembly, mnemonic: &Mnemonic) -> Self {
        match (mnemonic.shape.unit, mnemonic.factors[0]) {
            (Unit::Cdna3, Element::Double) => {
                Self { low: text.known_bits("neg", &[0, 1, 2]), ..Self::default() }
            }
            (
                Unit::Rdna3 | Unit::Rdna4,
                Element::Float(Format::Float(Dtype::F16 | Dtype::Bf16)),
            ) => {
                let [low, high] = ["neg_lo", "neg_hi"].map(|it| text.known_bits(it, &[0, 1, 2]));
                Self { low, high }
            }
            _ => Self::default(),
        }
    }
}

/// Takes a field that is below `limit`, or 0 if it is absent.
fn field(text: &mut Assembly, name: &str, limit: usize) -> Option<usize> {
    usize::try_from(text.number(name, 0)?).ok().filter(|&value| value < limit)
}

/// In each group of 2^`cbsz` neighbouring blocks, all use the A of block number `abid`. The
/// manuals' formula differs where there are several groups, but AMD's calculator and its
/// recordings of an MI300X agree on this.
fn broadcast_a(text: &mut Assembly, shape: Shape, a: &mut Fragment) -> Option<()> {
    let group = 1 << field(text, "cbsz", shape.blocks.ilog2() as usize + 1)?;
    let (chosen, m) = (field(text, "abid", group)?, shape.m);
    a.reroute(|lane| lane - lane % (group * m) + chosen * m + lane % m);
    Some(())
}

/// `blgp` moves B's groups of 16 lanes. By AMD's calculator, CDNA 3 does not have it for a single
/// block of anything but f32, and what it then does is not known.
fn permute_b(text: &mut Assembly, mnemonic: &Mnemonic, b: &mut Fragment) -> Option<()> {
    let is_f32 = matches!(mnemonic.factors[1], Element::Float(Format::Float(Dtype::F32)));
    if mnemonic.shape.unit == Unit::Cdna2 || mnemonic.shape.blocks > 1 || is_f32 {
        let pattern = field(text, "blgp", 8)?;
        b.reroute(|lane| match pattern {
            0 => lane,
            1 | 2 => lane % 32 + 32 * (pattern - 1),
            3 => (lane + 16) % 64,
            _ => lane % 16 + 16 * (pattern - 4),
        });
    }
    Some(())
}

/// C, which may be a constant.
fn addend(c: &Operand, places: &[Place], mnemonic: &Mnemonic, signs: &Signs) -> Option<Source> {
    let (m, width) = (mnemonic.shape.m, mnemonic.result.bits());
    let (is_negated, is_absolute) = (signs.low[2], signs.high[2]);
    if c.vector().is_some() {
        let mut fragment = Fragment::new(c, places, m, width)?;
        fragment.negate(is_negated, is_negated);
        fragment.is_absolute = is_absolute;
        return Some(Source::Registers(fragment));
    }
    let kept = u64::MAX >> (64 - width + u32::from(is_absolute));
    let bits = constant(c, mnemonic.result)? & kept ^ u64::from(is_negated) << (width - 1);
    Some(Source::Constant { bits, size: places.len() * m })
}

/// An inline constant as an element. An integer gives its own bits, even to a float.
fn constant(operand: &Operand, element: Element) -> Option<u64> {
    let single = |value: f64| u64::from((value as f32).to_bits());
    Some(match (operand.value, element) {
        (OperandKind::Integer(value), _) => value as u64,
        (OperandKind::Float(value), Element::Double) => value.to_bits(),
        (OperandKind::Float(value), Element::Float(Format::Float(Dtype::F16))) => {
            Dtype::F16.encode(value)
        }
        (OperandKind::Float(value), Element::Float(Format::Float(Dtype::Bf16))) => {
            single(value) >> 16
        }
        (OperandKind::Float(value), _) => single(value),
        _ => return None,
    })
}

/// Two bits for each stored element of a sparse A, in the same lane and the same order. Where a
/// register has room for several sets of those, a modifier chooses one.
fn indices(text: &mut Assembly, operand: &Operand, mnemonic: &Mnemonic) -> Option<Fragment> {
    let shape = mnemonic.shape;
    let sets = (16 / shape.held()).max(1);
    let set = match shape.unit {
        Unit::Rdna4 => field(text, "index_key", sets)?,
        _ => match (field(text, "cbsz", 4)?, field(text, "abid", 16)?) {
            (0, abid) => abid % sets,
            _ => 0,
        },
    };
    let mut places = shape.a(mnemonic.factors[0].bits());
    places.iter_mut().for_each(|place| place.item += set * shape.held());
    Fragment::new(operand, &places, shape.m, 2)
}

/// `op_sel` and `op_sel_hi` choose a byte of each lane. A constant gives its exponent instead.
fn decode_scales(text: &mut Assembly, operands: [Operand; 2], shape: Shape) -> Option<[Source; 2]> {
    let [low, high] = ["op_sel", "op_sel_hi"].map(|name| text.known_bits(name, &[0, 1]));
    let scales = |at: usize| {
        let (operand, mut places) = (&operands[at], shape.scales());
        if operand.vector().is_none() {
            let bits = constant(operand, Element::Float(Format::Float(Dtype::F32)))? >> 23 & 0xff;
            return Some(Source::Constant { bits, size: places.len() * shape.m });
        }
        let byte = usize::from(low[at]) + 2 * usize::from(high[at]);
        places.iter_mut().for_each(|place| place.item = byte);
        Fragment::new(operand, &places, shape.m, 8).map(Source::Registers)
    };
    let is_one_to_a_lane = shape.blocks == 1 && shape.held() == 32;
    is_one_to_a_lane.then_some([scales(0)?, scales(1)?])
}
