//! The memory instructions: scalar, flat, global, scratch, buffer and LDS.
//!
//! Each works out a flat address for every lane ([`address`]), and from there they are all alike.

mod address;
mod atomic;
mod buffer;
mod copies;
mod counters;
mod grid_barrier;
mod moves;
mod ordering;
pub mod polls;
mod races;
pub mod scalar;
mod transfer;
mod transposed;
mod update;
mod window;

pub use counters::{Traffic, finish, wait};
pub use ordering::returns;
pub use transfer::Transfer;

use super::assembly::{Assembly, Operand};
use super::{Decoder, Op};
use address::Address;
use moves::{Move, Shape};
use ordering::Marks;
use transposed::Transpose;
use warpdiff_hal::Family;
use warpdiff_simt::Strength;

pub fn decode(text: &mut Assembly, decoder: &mut Decoder) -> Option<Op> {
    let words: Vec<_> = text.name.split('_').collect();
    decoder.summary.has_swaps |= words.iter().any(|word| word.starts_with("cmps"));
    match words[..] {
        ["buffer", word @ ("inv" | "wbl2" | "invl2" | "wbinvl1" | "gl0" | "gl1"), ..] => {
            ordering::cache(word, text)
        }
        ["global", word @ ("inv" | "wb" | "wbinv")] => ordering::scoped_cache(word, text),
        ["ds", "gws", "barrier"] => grid_barrier::decode(text, decoder),
        ["ds", "nop"] => super::op(|_, _, _| Ok(())),
        ["ds", verb @ ("append" | "consume")] => {
            let marks = decoder.marks("ds", "atomic", true, text);
            atomic::count_lanes(verb, text, marks)
        }
        ["ds", ref rest @ ..] => local(rest, text, decoder),
        [space @ ("flat" | "global" | "scratch" | "buffer"), verb, ref rest @ ..] => {
            vector(space, verb, rest, text, decoder)
        }
        _ => None,
    }
}

/// The flat, global, scratch and buffer instructions. `words` are the rest of the mnemonic.
fn vector(
    space: &str,
    verb: &str,
    words: &[&str],
    text: &mut Assembly,
    decoder: &mut Decoder,
) -> Option<Op> {
    let (returns, family) = (ordering::returns(verb, text), decoder.arch.family);
    let marks = decoder.marks(space, verb, returns, text);
    let (mut operands, offset) = (text.operands.clone(), text.number("offset", 0)?);
    // A flat offset has 12 bits, though the disassembler prints the 13 of the field.
    // RDNA 4's has 24, with a sign.
    let is_wide = matches!(family, Family::Rdna(4..));
    if space == "flat" && !is_wide && !(0..1 << 12).contains(&offset) {
        return None;
    }
    if verb == "load" && copies::is_copy(text) {
        text.flag("lds");
        let shape = Shape::parse(words.strip_prefix(&["lds"]).unwrap_or(words), family)?;
        let address = Address::decode(space, &operands, offset, text, family)?;
        return copies::decode(address, shape, marks, decoder.arch);
    }
    if let (["addtid", "b32"], [data, base]) = (words, &operands[..]) {
        let address = Address::by_lane(Some(base.scalar(true)?), offset);
        let shape = Shape::parse(&words[1..], family)?;
        return Move::new(address, shape, data.vector()?, marks).op(verb);
    }

    // The order is: a result, an address, data, and a scalar base. A buffer's data comes first.
    let first = operands.first()?.vector();
    if returns || space == "buffer" {
        operands.remove(0);
    }
    let data = match space == "buffer" || verb == "load" {
        true => first?,
        false => (operands.len() > 1).then(|| operands.remove(1))?.vector()?,
    };
    let address = Address::decode(space, &operands, offset, text, family)?;
    let (transposed_bits, shape) = match (verb, words) {
        ("atomic", _) => {
            let to = if returns { Some(first?) } else { None };
            return atomic::global(words, address, data, to, family == Family::Cdna(2), marks);
        }
        ("load", ["tr", "b64"]) => (Some(8), &words[1..]),
        ("load", ["tr", "b128"]) => (Some(16), &words[1..]),
        _ => (None, words),
    };
    let access = Move::new(address, Shape::parse(shape, family)?, data, marks);
    match transposed_bits {
        Some(bits) => Transpose { columns: 8, bits }.op(access, 1),
        None => access.op(verb),
    }
}

/// The LDS instructions.
fn local(words: &[&str], text: &mut Assembly, decoder: &mut Decoder) -> Option<Op> {
    // One with two addresses has a stride, in elements, for its offsets.
    let (verb, stride, rest) = match *words {
        [verb, "2addr", "stride64", ref rest @ ..] => (verb, Some(64), rest),
        [verb, "2addr", ref rest @ ..] => (verb, Some(1), rest),
        [verb, ref rest @ ..] => match verb.split_once('2') {
            Some((verb, "st64")) => (verb, Some(64), rest),
            Some((verb, "")) => (verb, Some(1), rest),
            _ => (verb, None, rest),
        },
        [] => return None,
    };
    let verb = match verb {
        "read" | "load" => "load",
        "write" | "store" => "store",
        _ => {
            let marks = decoder.marks("ds", "atomic", rest.contains(&"rtn"), text);
            return atomic::local(&[&[verb], rest].concat(), stride, text, marks);
        }
    };
    let (marks, family) = (decoder.marks("ds", verb, verb == "load", text), decoder.arch.family);
    let registers: Vec<_> = text.operands.iter().map(Operand::vector).collect::<Option<_>>()?;
    let offset = text.number("offset", 0)?;
    match (verb, rest, &registers[..]) {
        (_, ["addtid", "b32"], &[data]) => {
            let shape = Shape::parse(&rest[1..], family)?;
            return Move::new(Address::by_lane(None, offset), shape, data, marks).op(verb);
        }
        ("load", &[size, "tr", element], &[to, address]) => {
            let (bits, alignment) = match (size, element) {
                ("b64", "b4") => (4, 8),
                ("b64", "b8") => (8, 8),
                ("b64", "b16") => (16, 8),
                ("b96", "b6") => (6, 4),
                _ => return None,
            };
            let (address, shape) =
                (Address::local(address, offset), Shape::parse(&[size], family)?);
            return Transpose { columns: 16, bits }
                .op(Move::new(address, shape, to, marks), alignment);
        }
        _ => {}
    }
    let shape = Shape::parse(rest, family)?;
    let (address, data) = match (verb, &registers[..]) {
        ("load", &[to, address]) => (address, [to, to + shape.words()]),
        ("store", &[address, data]) => (address, [data; 2]),
        ("store", &[address, first, second]) => (address, [first, second]),
        _ => return None,
    };
    let pieces = match stride {
        None => vec![(0, data[0])],
        Some(stride) => two_pieces(text, stride * shape.size as u64, data)?,
    };
    Move { address: Address::local(address, offset), shape, pieces, marks }.op(verb)
}

/// The offset in bytes and the register of each piece of an LDS instruction with two addresses.
fn two_pieces(text: &mut Assembly, unit: u64, registers: [usize; 2]) -> Option<Vec<(u64, usize)>> {
    let offset = |name| Some(u64::from(u8::try_from(text.number(name, 0)?).ok()?) * unit);
    let [first, second] = ["offset0", "offset1"].map(offset);
    Some(vec![(first?, registers[0]), (second?, registers[1])])
}

impl Decoder {
    /// Takes an instruction's cache bits, and notes whether it could read a flag.
    fn marks(&mut self, space: &str, verb: &str, returns: bool, text: &mut Assembly) -> Marks {
        let marks = Marks::decode(verb, text, self.arch.family, self.polls);
        if returns {
            let (global, lds) = (marks.global != Strength::Plain, marks.lds != Strength::Plain);
            self.summary.listens_to_global |= global && space != "ds";
            self.summary.listens_to_lds |= lds && matches!(space, "ds" | "flat");
        }
        marks
    }
}
