//! `cp.async.bulk.tensor` and `cp.reduce.async.bulk.tensor`: tiles that move between a tensor and
//! shared memory. To the sanitizers, the thread that starts a copy makes each of its accesses.

use super::asynchronous::fetch;
use super::atomic::combination;
use super::mbarrier::locate_mbarrier;
use super::ordering::{take_cache_hints, take_space};
use super::tensor_maps::{read_defined, read_map};
use crate::decode::{Address, Decoded, Decoder, Unsupported};
use crate::registers::{Row, lanes_of};
use crate::state::{Arrival, Block, Payload, Stop, Transfer, Use, Warp};
use crate::tensor_map::{AXES, Field, TensorMap};
use warpdiff_hal::Kind;
use warpdiff_image::ptx::{Operand, Space, Type};
use warpdiff_simt::{Op, Scope, Strength};

/// What fills each half word outside a tensor whose map asks for NaNs.
const NAN_FILL: u32 = 0x7ff7;

pub fn decode(d: &mut Decoder) -> Decoded {
    let reduces = d.take("reduce");
    if d.opcode() != "cp" || !d.take("async") || !d.take("bulk") {
        return Err(Unsupported);
    }
    // A store is complete at once.
    if d.take("commit_group") || d.take("wait_group") {
        d.take("read");
        return Ok(());
    }
    d.require("tensor")?;
    d.take("tile");
    let axes = d.take_with(|text| text.strip_suffix('d')?.parse::<usize>().ok());
    let operands = &d.operands()[..d.operands().len().saturating_sub(take_cache_hints(d))];
    match (take_space(d), take_space(d), operands) {
        (Some(Space::Shared), Some(Space::Global), [shared, place, barrier]) if !reduces => {
            d.require("mbarrier::complete_tx::bytes")?;
            let (copy, barrier) = (TileCopy::decode(d, shared, place, axes)?, d.address(barrier)?);
            d.effect(move |warp, block, mask| copy.load(warp, block, barrier, mask));
        }
        (Some(Space::Global), Some(Space::Shared), [place, shared]) => {
            d.require("bulk_group")?;
            let names = ["add", "min", "max", "inc", "dec", "and", "or", "xor"];
            let reduction = names.into_iter().find(|name| reduces && d.take(name));
            if reduces != reduction.is_some() {
                return Err(Unsupported);
            }
            let copy = TileCopy::decode(d, shared, place, axes)?;
            d.effect(move |warp, block, mask| copy.store(warp, block, reduction, mask));
        }
        _ => return Err(Unsupported),
    }
    Ok(())
}

struct TileCopy {
    shared: Address,
    map: Address,
    corner: Vec<Row>,
}

/// Sixteen bytes of a tile.
struct Piece {
    shared: u64,
    global: u64,
    /// How many of them, from the first, are within the tensor.
    inside: usize,
}

impl TileCopy {
    fn decode(
        d: &mut Decoder,
        shared: &Operand,
        place: &Operand,
        axes: Option<usize>,
    ) -> Result<Self, Unsupported> {
        let Operand::Coordinates(parts) = place else { return Err(Unsupported) };
        let [map @ Operand::Register(_), corner] = &parts[..] else { return Err(Unsupported) };
        let corner = Vec::from_iter(d.sources(corner, 32)?.iter().map(|slot| slot.low));
        if axes != Some(corner.len()) || corner.len() > AXES {
            return Err(Unsupported);
        }
        let map = Address { base: d.source(map, 64)?, offset: 0, space: None };
        Ok(Self { shared: d.address(shared)?, map, corner })
    }

    /// One lane's map, and the pieces of its tile.
    fn plan(
        &self,
        warp: &Warp,
        block: &mut Block,
        lane: usize,
        op: Op,
    ) -> Result<(TensorMap, Type, Vec<Piece>), Stop> {
        block.require_defined(warp, &self.corner, 1 << lane, Use::Address);
        let [shared, map] = [self.shared, self.map].map(|it| it.evaluate(warp, block, 1 << lane));
        let map = read_map(warp, block, (None, map[lane]), lane)?;
        let corner = self.corner.iter().map(|&row| i64::from(warp.registers[row][lane] as i32));
        let planned = pieces(&map, &Vec::from_iter(corner), shared[lane], op);
        let (ty, pieces) =
            planned.map_err(|(kind, what)| block.fail(warp, 1 << lane, kind, what))?;
        Ok((map, ty, pieces))
    }

    fn load(
        &self,
        warp: &mut Warp,
        block: &mut Block,
        barrier: Address,
        mask: u32,
    ) -> Result<(), Stop> {
        let barriers = locate_mbarrier(warp, block, barrier, Some(Space::Shared), mask)?;
        for lane in lanes_of(mask) {
            let ((map, _, pieces), own) = (self.plan(warp, block, lane, Op::Read)?, 1 << lane);
            let watcher = block.watcher(warp, lane, barriers[lane])?;
            for &Piece { shared, global, inside } in &pieces {
                let mut payload = fetch(warp, block, &[global; 32], 16, &[inside as u32; 32], own)?;
                for half in (inside / 2..8).filter(|_| map.get(Field::FillsNan) == 1) {
                    payload.words[half / 2][lane] |= NAN_FILL << (half % 2 * 16);
                }
                let transfer = (Transfer::plain(Some(Space::Shared), 16), Op::Write);
                let target = block.locate(warp, transfer, &[shared; 32], own)?;
                block.begin_copy(warp, &target, watcher);
                block.write(warp, &target, own, &payload);
            }
            let bytes = -16 * pieces.len() as i64;
            let arrival = Arrival { bytes, releases: true, ..Arrival::default() };
            block.arrive(warp, lane, barriers[lane], arrival)?;
        }
        Ok(())
    }

    fn store(
        &self,
        warp: &mut Warp,
        block: &mut Block,
        reduction: Option<&str>,
        mask: u32,
    ) -> Result<(), Stop> {
        if reduction.is_some() {
            block.common.take_turn(false).map_err(|_| Stop::Wait)?;
        }
        for lane in lanes_of(mask) {
            let ((_, ty, pieces), own) = (self.plan(warp, block, lane, Op::Write)?, 1 << lane);
            let operation = reduction.map(|name| {
                let bits = if ty.bits() == 32 { Type::B32 } else { Type::B64 };
                let is_bitwise = matches!(name, "and" | "or" | "xor") && ty.bits() >= 32;
                combination(name, if is_bitwise { bits } else { ty }).ok_or_else(|| {
                    block.fail(warp, own, Kind::Unsupported, "this reduction of a tile's type")
                })
            });
            let operation = operation.transpose()?;
            // An H200 writes all of a piece that is partly within the tensor.
            for Piece { shared, global, .. } in pieces.into_iter().filter(|it| it.inside > 0) {
                let place = (Transfer::plain(Some(Space::Shared), 16), shared);
                let mut payload = read_defined(warp, block, place, lane, Use::Store)?;
                let transfer = (Transfer::plain(Some(Space::Global), 16), Op::Write);
                let mut target = block.locate(warp, transfer, &[global; 32], own)?;
                if let Some(operation) = operation {
                    target.access.op = Op::Reduce;
                    target.access.strength = Strength::Atomic(Scope::Device);
                    let mut old = Payload::filled(0);
                    block.read(warp, &target, own, &mut old);
                    let both = [&old, &payload].map(|it| {
                        it.words.iter().rfold(0, |all, row| all << 32 | u128::from(row[lane]))
                    });
                    let new = operation.apply(both, 0, true);
                    (0..4).for_each(|at| payload.words[at][lane] = (new >> (32 * at)) as u32);
                }
                let words = if operation.is_some() { &[][..] } else { &payload.words };
                block.observe(warp, &target, words);
                block.write(warp, &target, own, &payload);
            }
        }
        Ok(())
    }
}

/// The type of a map's elements, and the pieces of the tile at `corner`, which starts at `shared`.
fn pieces(
    map: &TensorMap,
    corner: &[i64],
    shared: u64,
    op: Op,
) -> Result<(Type, Vec<Piece>), (Kind, &'static str)> {
    use Type::{Bf16, F16, F32, F64, S32, S64, U8, U16, U32, U64};
    let unsupported = |what| Err((Kind::Unsupported, what));
    let undefined = |what| Err((Kind::UndefinedBehavior, what));
    let ty = match map.get(Field::Element) {
        code @ 0..=7 => [U8, U16, U32, S32, U64, S64, F16, F32][code as usize],
        9 => F64,
        10 => Bf16,
        _ => return unsupported("a tensor map whose elements are flushed, TF32 or packed"),
    };
    let (axes, size) = (corner.len(), ty.bytes());
    let (row, swizzle) = (map.get(Field::Tile(0)) * size, map.get(Field::Swizzle));
    let rows: u64 = (1..axes).map(|axis| map.get(Field::Tile(axis))).product();
    if map.get(Field::Interleave) + map.get(Field::RoundsToTf32) != 0
        || (0..axes).any(|axis| map.get(Field::Step(axis)) != 1)
        || swizzle != 0 && row != 16 << swizzle
    {
        return unsupported(
            "a tensor map with interleaving, steps, TF32 or rows short of a swizzle",
        );
    }
    if map.get(Field::Rank) + 1 != axes as u64 || !row.is_multiple_of(16) || row * rows > 1 << 18 {
        return undefined("copies a tile whose tensor map has another rank, or an impossible size");
    }
    let first = corner[0] * size as i64;
    if !shared.is_multiple_of(128) || first % 16 != 0 || !map.get(Field::Address).is_multiple_of(16)
    {
        return undefined(
            "copies a tile that is not aligned to 16 bytes in its tensor and to 128 in shared memory",
        );
    }
    if op == Op::Write && corner.iter().any(|&start| start < 0) {
        return undefined("stores a tile at a negative index");
    }

    let width = (map.get(Field::Length(0)) * size) as i64;
    let piece = |offset: u64| {
        let (column, mut index) = (first + (offset % row) as i64, offset / row);
        let mut global = map.get(Field::Address).wrapping_add_signed(column);
        let mut is_inside = column >= 0;
        for (axis, start) in corner.iter().enumerate().skip(1) {
            let extent = map.get(Field::Tile(axis));
            let at = (start + (index % extent) as i64) as u64;
            is_inside &= at < map.get(Field::Length(axis));
            global = global.wrapping_add(at.wrapping_mul(map.get(Field::Stride(axis - 1))));
            index /= extent;
        }
        let address = shared + offset;
        Piece {
            shared: address ^ (address >> 7 & ((1 << swizzle) - 1)) << 4,
            global,
            inside: if is_inside { (width - column).clamp(0, 16) as usize } else { 0 },
        }
    };
    Ok((ty, (0..row * rows).step_by(16).map(piece).collect()))
}
