//! The vector ALU: an instruction's operands and modifiers, around an operation on each lane.
//!
//! An instruction is one or two [`Part`]s, which all read before any writes. A packed instruction
//! has a part for each half, and a dual-issued one has a part for each operation.

mod alu;
mod approximate;
mod cdna4;
mod compare;
mod convert;
mod divide;
mod dot;
mod dpp;
mod extremes;
mod float;
mod fp8;
mod halves;
mod integer;
mod operand;
mod output;
mod packed;
mod part;
mod pixel;
mod rounding;
mod saturating;
mod scaled;
mod trace;
mod undefined;
pub mod uniform;

pub use extremes::extreme_number;
pub use float::{Float, extreme};
pub use fp8::fp8_dtype;
pub use part::VectorTemporaries;

use super::assembly::{Assembly, Operand, OperandKind};
use super::{Decoder, Op, op};
use crate::lanes::BitField;
use crate::state::mode::{DX10_CLAMP, IEEE};
use crate::state::wave::{EXEC, Scalar, VCC};
use alu::{Alu, LaneType};
use half::f16;
use operand::{Destination, Input, Rest, VectorSource};
use output::OutputModifiers;
use part::{Part, Parts};
use warpdiff_hal::Family;

/// On CDNA, most 16-bit operations clear the other half of their destination. These keep it, as
/// all do on RDNA.
const KEEP_OTHER_HALF: [&str; 13] = [
    "ashr_pk_",
    "bitop3",
    "mad_",
    "fma_f16",
    "div_fixup_f16",
    "min3",
    "max3",
    "med3",
    "add_i",
    "sub_i",
    "cvt_pk_",
    "cvt_sr_",
    "fma_mix",
];

/// Whether an instruction is made of [`Part`]s.
pub fn has_parts(name: &str) -> bool {
    let others = [super::matrix::has, super::cross_lane::has, scaled::has, uniform::has];
    name.starts_with("v_") && !others.iter().any(|has| has(name))
}

pub fn decode(texts: &mut [Assembly], decoder: &mut Decoder) -> Option<Op> {
    if let [text] = texts
        && scaled::has(text.name)
    {
        return scaled::decode(text);
    }
    let (mut parts, mut approximate) = (Vec::new(), None);
    for text in texts {
        let name = text.name.strip_prefix("v_dual_").or(text.name.strip_prefix("v_"))?;
        let name = name.replace("_nc_", "_");
        if approximate::is_approximate(&name) || dot::is_approximate(&name, decoder) {
            approximate = Some(text.name);
        }
        match name.strip_prefix("pk_") {
            Some(name) => parts.extend(packed::decode(name, text, decoder)?),
            None if name == "swap_b16" => {
                parts.push(single("mov_b16", text, decoder)?);
                text.operands.reverse();
                parts.push(single("mov_b16", text, decoder)?);
            }
            None if name == "mqsad_u32_u8" => parts.extend(four_words(&name, text, decoder)?),
            None => parts.push(single(&name, text, decoder)?),
        }
    }
    for part in &parts {
        decoder.summary.vector_registers = decoder.summary.vector_registers.max(part.registers());
    }
    let parts = Parts::new(parts)?;
    let run = op(move |wave, group, temporaries| parts.run(wave, group, &mut temporaries.vector));
    match approximate {
        Some(name) => decoder.approximated(name, run?),
        None => run,
    }
}

/// The operation of this name, and whether its float result is clamped to [0, 1].
fn operation(
    name: &str,
    clamp: bool,
    text: &mut Assembly,
    decoder: &Decoder,
) -> Option<(Alu, bool)> {
    if let Some(alu) = dot::find(name, clamp, text, decoder) {
        return Some((alu, clamp && name.contains("_f")));
    }
    if let Some(alu) = clamp.then(|| saturating::find(name)).flatten() {
        return Some((alu, false));
    }
    let families =
        [integer::find, float::find, compare::find, convert::find, divide::find, pixel::find];
    let alu = families.iter().find_map(|find| find(name));
    let alu = alu.or_else(|| extremes::find(name)).or_else(|| cdna4::find(name, text));
    let alu = alu.or_else(|| approximate::find(name, text.name, decoder));
    let alu = alu.or_else(|| float::find_mixed(name, decoder.is_rdna()));
    let alu = alu.or_else(|| fp8::find(name, decoder.arch))?;
    let converts_two = name.starts_with("cvt_pk") && alu.sources.len() == 2;
    let alu = if converts_two { alu.side_by_side() } else { alu };
    let clamp = clamp && !saturating::only_signals(name, &alu);
    (!clamp || alu.value.is_some_and(LaneType::is_one_float)).then_some((alu, clamp))
}

/// Whether `MODE` lacks the bits `IEEE` and `DX10_CLAMP`.
fn has_fixed_ieee_mode(decoder: &Decoder) -> bool {
    matches!(decoder.arch.family, Family::Rdna(4..))
}

/// The operation with its operands, before any modifier but `clamp`.
fn plain(name: &str, clamp: bool, text: &mut Assembly, decoder: &Decoder) -> Option<Part> {
    let (alu, clamp) = operation(name, clamp, text, decoder)?;
    let alu = if has_fixed_ieee_mode(decoder) { alu.taking_as_set(IEEE | DX10_CLAMP) } else { alu };
    let mut operands = text.operands.iter().copied();
    let value = if alu.value.is_some() { Some(operands.next()?) } else { None };
    let writes_exec = name.starts_with("cmpx_");
    let names_flag = alu.flag && !(writes_exec && decoder.is_rdna());
    let flag = if names_flag { Some(operands.next()?.destination()?) } else { None };

    let mut operands: Vec<_> = operands.collect();
    if accumulates(name) {
        operands.push(value?);
    } else if operands.len() + 1 == alu.sources.len() && alu.sources.last() == Some(&LaneType::Mask)
    {
        operands.push(Operand::of(OperandKind::Scalar(VCC), 1));
    }
    let sources =
        operands.iter().zip(alu.sources).map(|(operand, &kind)| source(operand, kind, decoder));
    let mut sources: Vec<_> = sources.collect::<Option<_>>()?;
    if let Some(table) = integer::lanes_below(name) {
        sources.push(VectorSource::new(Input::Table(table), LaneType::B32));
    }
    if sources.len() != alu.sources.len() || operands.len() > sources.len() {
        return None;
    }
    let to = match (value, alu.value) {
        (Some(operand), Some(kind)) if kind.is_narrow() => {
            let listed = KEEP_OTHER_HALF.iter().any(|stem| name.starts_with(stem))
                && !name.contains("legacy");
            let rest = if decoder.is_rdna() || listed { Rest::Kept } else { Rest::Zero };
            Some(Destination {
                register: operand.vector()?,
                field: BitField::half(operand.high),
                rest,
            })
        }
        (Some(operand), _) => Some(Destination::whole(operand.vector()?)),
        (None, _) => None,
    };
    let (flags, output) = ([flag, writes_exec.then_some(EXEC)], OutputModifiers::clamping(clamp));
    let meaning = trace::Meaning::of(name, decoder.arch);
    Some(Part { alu, sources, to, flags, output, dpp: None, meaning })
}

fn source(operand: &Operand, kind: LaneType, decoder: &Decoder) -> Option<VectorSource> {
    let constant = |bits| Input::Scalar(Scalar::Constant(bits));
    let input = match (operand.value, kind) {
        (OperandKind::Vector(_), LaneType::Mask) => return None,
        (OperandKind::Vector(index), _) => Input::Vector(index),
        (OperandKind::Scalar(index), LaneType::Mask) => {
            Input::Scalar(Scalar::Register { index, wide: decoder.arch.lanes == 64 })
        }
        (OperandKind::Float(value), LaneType::F16 | LaneType::F16x2) => {
            constant(f16::from_f64(value).to_bits().into())
        }
        // A literal is an f64's high word, unless the disassembler has put it there already.
        (OperandKind::Literal(bits @ ..=0xffff_ffff), LaneType::F64) => constant(bits << 32),
        (OperandKind::Literal(bits @ ..=0xffff_ffff), LaneType::I64) => {
            constant(bits as i32 as u64)
        }
        _ => Input::Scalar(operand.scalar(kind.is_wide() || kind == LaneType::Mask)?),
    };
    Some(VectorSource {
        field: if operand.high { BitField::half(true) } else { BitField::WORD },
        signed: operand.sext,
        abs: operand.abs,
        neg: operand.neg,
        ..VectorSource::new(input, kind)
    })
}

/// An operation that is not packed, with all its modifiers.
fn single(name: &str, text: &mut Assembly, decoder: &Decoder) -> Option<Part> {
    let clamp = text.flag("clamp");
    let mut part = plain(name, clamp, text, decoder)?;
    part.output.take_scale(text, part.alu.value, decoder);
    fp8::choose_byte(name, &mut part, text);
    let high = text.bits("op_sel", false);
    if name.starts_with("fma_mix") {
        // A source is an f32, or else the half that `op_sel` chooses.
        let is_half = text.bits("op_sel_hi", false);
        for (at, operand) in text.operands[1..].iter().enumerate().filter(|(at, _)| is_half[*at]) {
            let field = BitField::half(high[at]);
            part.sources[at] =
                VectorSource { field, widened: true, ..source(operand, LaneType::F16, decoder)? };
        }
        if let Some(to) = part.to.as_mut().filter(|_| name.starts_with("fma_mixhi")) {
            to.field = BitField::half(true);
        }
    } else {
        halves::choose(&mut part, high, text, accumulates(name))?;
    }
    for (source, name) in part.sources.iter_mut().zip(["src0_sel", "src1_sel"]) {
        source.field = text.take(name).map_or(Some(source.field), sub_word)?;
    }
    if let (Some(field), Some(to)) = (text.take("dst_sel"), &mut part.to) {
        to.field = sub_word(field)?;
        to.rest = match text.take("dst_unused") {
            Some("UNUSED_PAD") | None => Rest::Zero,
            Some("UNUSED_SEXT") => Rest::Sign,
            Some("UNUSED_PRESERVE") => Rest::Kept,
            Some(_) => return None,
        };
    }
    part.dpp = dpp::decode(text).map(Box::new);
    Some(part)
}

/// Whether an operation's destination is also its last source.
fn accumulates(name: &str) -> bool {
    let stem = name.split('_').next().unwrap_or_default();
    matches!(stem, "mac" | "fmac" | "dot2c" | "dot4c" | "dot8c" | "dot2acc")
        || name == "cvt_pkaccum_u8_f32"
}

/// The one operation whose last source and result take four registers, as a part for each two.
fn four_words(name: &str, text: &mut Assembly, decoder: &Decoder) -> Option<[Part; 2]> {
    let (first, mut last) =
        (plain(name, false, text, decoder)?, plain(name, false, text, decoder)?);
    last.alu = pixel::four_distances(true);
    last.to.as_mut()?.register += 2;
    last.sources[2].input = Input::Vector(text.operands[3].vector()? + 2);
    Some([first, last])
}

/// An SDWA selector.
fn sub_word(name: &str) -> Option<BitField> {
    match name.split_once('_').map(|(unit, index)| (unit, index.parse::<u32>())) {
        Some(("BYTE", Ok(index @ ..4))) => Some(BitField { shift: 8 * index, bits: 8 }),
        Some(("WORD", Ok(index @ ..2))) => Some(BitField::half(index == 1)),
        _ => (name == "DWORD").then_some(BitField::WORD),
    }
}
