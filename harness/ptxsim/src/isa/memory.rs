//! Loads, stores, and addresses in one state space or another.

use super::ordering::{Ordering, ordered, take_cache_hints, take_space};
use crate::decode::{Address, Decoded, Decoder, Flag, Unsupported, each, elements};
use crate::registers::{Row, Slot};
use crate::state::Transfer;
use crate::state::addresses::{PARAMETERS, space_of, to_generic, window};
use warpdiff_image::ptx::{Operand, Space, Type};
use warpdiff_simt::Strength;

pub fn decode(d: &mut Decoder) -> Decoded {
    match d.opcode() {
        "ld" | "ldu" | "st" => transfer(d),
        "cvta" => convert_address(d),
        "isspacep" => test_space(d),
        "prefetch" | "prefetchu" => {
            take_space(d);
            take_cache_hints(d);
            d.take_any(&["L1", "L2"]);
            Ok(())
        }
        // A policy only ever goes to an access as a hint.
        "createpolicy" => {
            take_cache_hints(d);
            while d.take_any(&["fractional", "range", "global", "b64"]).is_some() {}
            let policy = d.destination(d.operand(0)?)?;
            super::moves::copy(d, vec![policy], vec![Slot::ZERO])
        }
        _ => Err(Unsupported),
    }
}

fn transfer(d: &mut Decoder) -> Decoded {
    let (is_store, space, ty) = (d.opcode() == "st", take_space(d), d.take_type()?);
    let count = d
        .take_any(&["v2", "v4", "v8"])
        .map_or(1, |vector| usize::from(vector.as_bytes()[1] - b'0'));
    let (ordering, is_volatile) = (Ordering::take(d), d.take("volatile") | d.take("mmio"));
    let strength = match (ordering, d.take_any(&["ca", "cg", "cs", "lu", "cv", "wb", "wt"])) {
        (Some(ordering), _) => Strength::Atomic(ordering.scope),
        _ if is_volatile => Strength::Volatile,
        _ if d.take("nc") => Strength::Plain,
        (_, Some("cg" | "wt")) if is_store => Strength::Unmarked,
        (_, Some("cg" | "cv")) => Strength::Volatile,
        _ => Strength::Plain,
    };
    d.take("weak");
    let size = count * ty.bytes() as usize;
    let operands = d.operands().len().saturating_sub(take_cache_hints(d));
    let (values, address) = match &d.operands()[..operands] {
        [address, values] if is_store => (elements(values), d.address(address)?),
        [values, address] => (elements(values), d.address(address)?),
        _ => return Err(Unsupported),
    };
    if values.len() != count || size > 16 || ty == Type::Pred {
        return Err(Unsupported);
    }
    let transfer = Transfer { strength, ..Transfer::plain(space, size) };
    if is_store {
        let words = pack(d, values, ty)?;
        ordered(d, ordering, |d| d.store(transfer, address, &words));
        return Ok(());
    }
    unpack(d, values, ty, |d, words| {
        if address.space == Some(Space::Param) && address.base == Slot::ZERO {
            return load_parameter(d, transfer, address, words);
        }
        ordered(d, ordering, |d| d.load(transfer, address, words));
    })
}

/// A load from a fixed place among the kernel's parameters, which is the same for every lane.
fn load_parameter(d: &mut Decoder, transfer: Transfer, address: Address, to: &[Row]) {
    let (start, rows) = ((address.offset as usize).wrapping_sub(PARAMETERS as usize), to.to_vec());
    d.effect_on([&[], to], move |warp, block, mask| {
        let Some(bytes) = block.parameters.get(start..).and_then(|rest| rest.get(..transfer.size))
        else {
            return address
                .locate(warp, block, (transfer, warpdiff_simt::Op::Read), mask)
                .map(drop);
        };
        for (&row, bytes) in rows.iter().zip(bytes.chunks(4)) {
            let word = bytes.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte));
            warp.set_row(row, &[word; 32], None, mask);
        }
        Ok(())
    });
}

/// The rows that hold these values as they would lie in memory.
pub fn pack(d: &mut Decoder, values: &[Operand], ty: Type) -> Result<Vec<Row>, Unsupported> {
    if let ([value], Type::B128) = (values, ty) {
        return d
            .rows_of(value)
            .and_then(|rows| if rows.len() == 4 { Ok(rows.to_vec()) } else { Err(Unsupported) });
    }
    let slots =
        values.iter().map(|value| d.source(value, ty.bits())).collect::<Result<Vec<_>, _>>()?;
    let bytes = |a: u8, b: u8, c: u8, e: u8| u32::from_le_bytes([a, b, c, e]);
    Ok(match ty.bits() {
        64 => slots.iter().flat_map(|slot| [slot.low, slot.high]).collect(),
        bits if bits == 32 || slots.len() == 1 => slots.iter().map(|slot| slot.low).collect(),
        16 => (slots.chunks(2))
            .map(|pair| {
                d.derive(pair, |low: u16, high: u16| u32::from(high) << 16 | u32::from(low)).low
            })
            .collect(),
        _ => (slots.chunks(4))
            .map(|some| d.derive(&[some, &[Slot::ZERO; 2]].concat()[..4], bytes).low)
            .collect(),
    })
}

/// Has `fill` put words into rows, and from those gives these destinations their values.
pub fn unpack(
    d: &mut Decoder,
    values: &[Operand],
    ty: Type,
    fill: impl FnOnce(&mut Decoder, &[Row]),
) -> Decoded {
    if let ([value], Type::B128) = (values, ty) {
        let words @ [_, _, _, _] = d.rows_of(value)? else { return Err(Unsupported) };
        fill(d, words);
        return Ok(());
    }
    let slots = values.iter().map(|value| d.destination(value)).collect::<Result<Vec<_>, _>>()?;
    let (bits, is_narrow) = (ty.bits(), slots.iter().all(|slot| slot.high == Row::SINK));
    if bits == 64 {
        fill(d, &Vec::from_iter(slots.iter().flat_map(|slot| [slot.low, slot.high])));
        return Ok(());
    }
    if is_narrow && (bits == 32 || slots.len() == 1 && !ty.is_signed()) {
        fill(d, &Vec::from_iter(slots.iter().map(|slot| slot.low)));
        return Ok(());
    }
    let words =
        Vec::from_iter((0..(slots.len() as u32 * bits).div_ceil(32)).map(|_| d.scratch().low));
    fill(d, &words);
    for (slot, first) in slots.into_iter().zip((0..).step_by(bits as usize)) {
        let word = Slot { low: words[first as usize / 32], high: Row::ZERO };
        let (up, down) = (32 - bits - first % 32, 32 - bits);
        let field = match ty.is_signed() {
            true => each(move |word: i32| word << up >> down),
            false => each(move |word: u32| word << up >> down),
        };
        d.emit_loop(field, &[word], slot, Flag::Ignored);
    }
    Ok(())
}

fn convert_address(d: &mut Decoder) -> Decoded {
    let (is_to, space) = (d.take("to"), take_space(d).ok_or(Unsupported)?);
    d.require("u64")?;
    let start = window(space);
    match is_to {
        true => d.map(move |address: u64| address.wrapping_sub(start)),
        false if start == 0 => d.map(|address: u64| address),
        false => d.map(move |address: u64| to_generic(space, address)),
    }
}

fn test_space(d: &mut Decoder) -> Decoded {
    let space = take_space(d).ok_or(Unsupported)?;
    let constants = d.constant_ranges();
    let [result, address] = d.exactly()?;
    let (result, address) = (d.destination(result)?, d.source(address, 64)?);
    d.compute(&[address], &[result], move |registers, mask| {
        let holds = registers.read_wide(address).map(|address| match space_of(address) {
            Space::Local if address as u32 >= PARAMETERS => {
                matches!(space, Space::Param | Space::Global)
            }
            Space::Global if constants.iter().any(|range| range.contains(&address)) => {
                space == Space::Const
            }
            found => found == space,
        });
        registers.write(result.low, &holds.map(u32::from), mask);
    });
    Ok(())
}
