//! `tensormap`: making a tensor map on the device, and the fences that go with it.

use super::ordering::{fence, take_scope, take_space};
use crate::decode::{Decoded, Decoder, Unsupported};
use crate::registers::{each_lane, lanes_of};
use crate::state::undefined::{Cause, Origin};
use crate::state::{Block, Payload, Stop, Transfer, Use, Warp};
use crate::tensor_map::{AXES, Field, TensorMap};
use warpdiff_hal::Kind;
use warpdiff_image::ptx::Space;
use warpdiff_simt::{Fence, Op};

/// The pieces of 16 bytes that hold a map's fields.
const PIECES: usize = 4;

pub fn decode(d: &mut Decoder) -> Decoded {
    match d.opcode() {
        "tensormap" if d.take("replace") => replace(d),
        "tensormap" if d.take("cp_fenceproxy") => publish(d),
        // These concern the unit's cache of maps, and here it has none.
        "prefetch" if d.take("tensormap") => {
            take_space(d);
            Ok(())
        }
        "fence" if d.take("proxy") && d.take("tensormap::generic") => {
            d.take_any(&["acquire", "release"]).and(take_scope(d)).map(drop).ok_or(Unsupported)
        }
        _ => Err(Unsupported),
    }
}

/// One lane's read of `size` bytes that must all have values.
pub fn read_defined(
    warp: &Warp,
    block: &mut Block,
    (transfer, address): (Transfer, u64),
    lane: usize,
    effect: Use,
) -> Result<Payload, Stop> {
    let target = block.locate(warp, (transfer, Op::Read), &[address; 32], 1 << lane)?;
    let mut payload = Payload::filled(0);
    block.observe(warp, &target, &[]);
    block.read(warp, &target, 1 << lane, &mut payload);
    if payload.undefined.take().is_some() {
        let cause = Cause::Unwritten(target.addresses[lane]);
        block.undefined(warp, lane, Origin { site: warp.site, cause }, effect);
    }
    Ok(payload)
}

pub fn read_map(
    warp: &Warp,
    block: &mut Block,
    (space, address): (Option<Space>, u64),
    lane: usize,
) -> Result<TensorMap, Stop> {
    let mut map = TensorMap::default();
    for (piece, words) in map.0.chunks_mut(4).take(PIECES).enumerate() {
        let place = (Transfer::plain(space, 16), address.wrapping_add(16 * piece as u64));
        let payload = read_defined(warp, block, place, lane, Use::Address)?;
        words.copy_from_slice(&payload.words.map(|row| row[lane]));
    }
    Ok(map)
}

fn replace(d: &mut Decoder) -> Decoded {
    d.require("tile")?;
    d.require("b1024")?;
    let (space, bits) = (take_space(d), d.take_type()?.bits());
    let axis = d.immediate(1, 32).map(|axis| axis as usize).filter(|&axis| axis < AXES);
    let (field, address, value) = match (d.take_with(Some).ok_or(Unsupported)?, d.operands(), axis)
    {
        ("global_address", [address, value], _) => (Field::Address, address, value),
        ("rank", [address, value], _) => (Field::Rank, address, value),
        ("elemtype", [address, value], _) => (Field::Element, address, value),
        ("interleave_layout", [address, value], _) => (Field::Interleave, address, value),
        ("swizzle_mode", [address, value], _) => (Field::Swizzle, address, value),
        ("fill_mode", [address, value], _) => (Field::FillsNan, address, value),
        ("box_dim", [address, _, value], Some(axis)) => (Field::Tile(axis), address, value),
        ("global_dim", [address, _, value], Some(axis)) => (Field::Length(axis), address, value),
        ("element_stride", [address, _, value], Some(axis)) => (Field::Step(axis), address, value),
        ("global_stride", [address, _, value], Some(axis @ ..4)) => {
            (Field::Stride(axis), address, value)
        }
        _ => return Err(Unsupported),
    };
    let (address, value) = (d.address(address)?, d.source(value, bits)?);
    d.effect(move |warp, block, mask| {
        block.require_defined(warp, &[value.low, value.high], mask, Use::Store);
        let (addresses, values) =
            (address.evaluate(warp, block, mask), warp.registers.read_wide(value));
        for lane in lanes_of(mask) {
            let mut map = read_map(warp, block, (space, addresses[lane]), lane)?;
            if !map.set(field, values[lane]) {
                let what = format!("sets a tensor map's {field:?} to {}", values[lane]);
                return Err(block.fail(warp, 1 << lane, Kind::UndefinedBehavior, &what));
            }
            for (piece, words) in map.0.as_chunks::<4>().0.iter().take(PIECES).enumerate() {
                let payload = Payload { words: words.map(|word| [word; 32]), undefined: None };
                let to = [addresses[lane].wrapping_add(16 * piece as u64); 32];
                let access = (Transfer::plain(space, 16), Op::Write);
                let target = block.locate(warp, access, &to, 1 << lane)?;
                block.observe(warp, &target, &payload.words);
                block.write(warp, &target, 1 << lane, &payload);
            }
        }
        Ok(())
    });
    Ok(())
}

/// A warp copies a map from shared to global memory, a word for each lane.
fn publish(d: &mut Decoder) -> Decoded {
    let [to, from, _] = d.exactly()?;
    let spaces = [take_space(d), take_space(d)];
    if spaces != [Some(Space::Global), Some(Space::Shared)] || d.immediate(2, 32) != Some(128) {
        return Err(Unsupported);
    }
    ["tensormap::generic", "release", "sync", "aligned"].iter().try_for_each(|it| d.require(it))?;
    let (scope, to, from) = (take_scope(d).ok_or(Unsupported)?, d.address(to)?, d.address(from)?);
    d.whole_warp();
    d.effect(move |warp, block, mask| {
        let [to, from] = [to, from].map(|address| address.evaluate(warp, block, mask));
        let mut payload = Payload::filled(0);
        for lane in lanes_of(mask) {
            let place = (Transfer::plain(spaces[1], 4), from[lane].wrapping_add(4 * lane as u64));
            payload.words[0][lane] =
                read_defined(warp, block, place, lane, Use::Store)?.words[0][lane];
        }
        let to = each_lane(|lane| to[lane].wrapping_add(4 * lane as u64));
        let target = block.locate(warp, (Transfer::plain(spaces[0], 4), Op::Write), &to, mask)?;
        block.observe(warp, &target, &payload.words);
        block.write(warp, &target, mask, &payload);
        Ok(())
    });
    fence(d, Fence::Release, scope);
    Ok(())
}
