//! `cp.async`: copies from global to shared memory that a thread waits for later.

use super::mbarrier::{locate_mbarrier, on_mbarrier};
use super::ordering::{take_cache_hints, take_space};
use crate::decode::{Decoded, Decoder, Unsupported};
use crate::registers::{Lanes, ballot, each_lane, lanes_of};
use crate::state::{Arrival, Block, Payload, Stop, Transfer, Use, Warp};
use warpdiff_hal::Kind;
use warpdiff_image::ptx::{Operand, Space};
use warpdiff_simt::Op;

pub fn decode(d: &mut Decoder) -> Decoded {
    if d.opcode() != "cp" || !d.take("async") {
        return Err(Unsupported);
    }
    match (
        d.take_any(&["commit_group", "wait_group", "wait_all", "mbarrier", "bulk", "ca", "cg"]),
        d.operands(),
    ) {
        (Some("commit_group"), []) => commit(d),
        (Some("wait_group"), [_]) => wait(d, d.immediate(0, 32).ok_or(Unsupported)? as u32),
        (Some("wait_all"), []) => {
            commit(d);
            wait(d, 0);
        }
        (Some("mbarrier"), [address]) => {
            d.require("arrive")?;
            let counts = d.take("noinc");
            on_mbarrier(d, address, [], None, move |warp, block, lane, at, []| {
                block.arrive_after_copies(warp, lane, at, counts).map(|()| 0)
            })?;
        }
        (Some("bulk"), _) => bulk_copy(d)?,
        (Some("ca" | "cg"), _) => copy(d)?,
        _ => return Err(Unsupported),
    }
    Ok(())
}

fn commit(d: &mut Decoder) {
    d.effect(|warp, _, mask| {
        lanes_of(mask).for_each(|lane| warp.committed[lane] += 1);
        Ok(())
    });
}

fn wait(d: &mut Decoder, pending: u32) {
    d.effect(move |warp, block, mask| {
        block.wait_for_groups(warp, mask, pending);
        Ok(())
    });
}

/// Takes `.shared.global`, and gives the operands less any cache policy.
fn to_shared<'a>(d: &mut Decoder<'a>) -> Result<&'a [Operand], Unsupported> {
    if (take_space(d), take_space(d)) != (Some(Space::Shared), Some(Space::Global)) {
        return Err(Unsupported);
    }
    Ok(&d.operands()[..d.operands().len().saturating_sub(take_cache_hints(d))])
}

fn copy(d: &mut Decoder) -> Decoded {
    let [to, from, _, rest @ ..] = to_shared(d)? else { return Err(Unsupported) };
    let size = d.immediate(2, 32).filter(|size| matches!(size, 4 | 8 | 16)).ok_or(Unsupported)?;
    let (to, from) = (d.address(to)?, d.address(from)?);
    // What is not read is filled with zeros.
    let read = match rest {
        [] => d.constant(size),
        [ignored] if d.is_predicate(ignored) => {
            let ignored = d.source(ignored, 1)?;
            d.derive(&[ignored], move |ignored: bool| if ignored { 0 } else { size as u32 })
        }
        [read] => d.source(read, 32)?,
        _ => return Err(Unsupported),
    };
    d.effect(move |warp, block, mask| {
        block.require_defined(warp, &[read.low], mask, Use::Address);
        let (size, read) = (size as usize, warp.registers[read.low]);
        let sources = from.evaluate(warp, block, mask & ballot(&read));
        let payload = fetch(warp, block, &sources, size, &read, mask)?;
        let target =
            to.locate(warp, block, (Transfer::plain(Some(Space::Shared), size), Op::Write), mask)?;
        block.begin_copy(warp, &target, None);
        block.write(warp, &target, mask, &payload);
        Ok(())
    });
    Ok(())
}

/// The first `read` of `size` bytes of global memory, and zeros after them.
pub fn fetch(
    warp: &Warp,
    block: &mut Block,
    sources: &[u64; 32],
    size: usize,
    read: &Lanes,
    mask: u32,
) -> Result<Payload, Stop> {
    let lanes_with = |holds: &dyn Fn(usize) -> bool| {
        mask & ballot(&each_lane(|lane| holds(read[lane] as usize).into()))
    };
    if let excess @ 1.. = lanes_with(&|read| read > size) {
        return Err(block.fail(
            warp,
            excess,
            Kind::UndefinedBehavior,
            "gives cp.async a source that is larger than its destination",
        ));
    }
    if let Some(lane) = lanes_of(lanes_with(&|read| read > 0))
        .find(|&lane| !sources[lane].is_multiple_of(size as u64))
    {
        return Err(block.misaligned(warp, lane, size, sources[lane]));
    }
    let mut load = |first: usize, size, lanes| {
        let (mut payload, transfer) =
            (Payload::filled(0), Transfer::plain(Some(Space::Global), size));
        let target = block.locate(
            warp,
            (transfer, Op::Read),
            &sources.map(|at| at.wrapping_add(first as u64)),
            lanes,
        )?;
        block.observe(warp, &target, &[]);
        block.read(warp, &target, lanes, &mut payload);
        Ok(payload)
    };
    let mut payload = load(0, size, lanes_with(&|read| read == size))?;
    for byte in 0..size {
        let lanes @ 1.. = lanes_with(&|read| byte < read && read < size) else { break };
        let (one, word, shift) = (load(byte, 1, lanes)?, byte / 4, byte % 4 * 8);
        for lane in lanes_of(lanes) {
            payload.words[word][lane] |= one.words[0][lane] << shift;
            if let Some(undefined) = &one.undefined {
                payload.undefined.get_or_insert_default()[word][lane] |=
                    undefined[0][lane] << shift;
            }
        }
    }
    Ok(payload)
}

/// The copy of a plain run of bytes, which `cuda::memcpy_async` uses from sm_90 on.
fn bulk_copy(d: &mut Decoder) -> Decoded {
    d.require("mbarrier::complete_tx::bytes")?;
    let [to, from, size, barrier] = to_shared(d)? else { return Err(Unsupported) };
    let ([to, from, barrier], size) =
        ([d.address(to)?, d.address(from)?, d.address(barrier)?], d.source(size, 32)?.low);
    d.effect(move |warp, block, mask| {
        block.require_defined(warp, &[size], mask, Use::Address);
        let barriers = locate_mbarrier(warp, block, barrier, Some(Space::Shared), mask)?;
        let [to, from] = [to, from].map(|address| address.evaluate(warp, block, mask));
        for lane in lanes_of(mask) {
            let (size, own) = (warp.registers[size][lane], 1 << lane);
            if !size.is_multiple_of(16) || size > 1 << 18 {
                let what = format!(
                    "starts a bulk copy of {size} bytes, which must be a multiple of 16 that fits"
                );
                return Err(block.fail(warp, own, Kind::UndefinedBehavior, &what));
            }
            for offset in (0..size.into()).step_by(16) {
                let payload =
                    fetch(warp, block, &[from[lane].wrapping_add(offset); 32], 16, &[16; 32], own)?;
                let transfer = (Transfer::plain(Some(Space::Shared), 16), Op::Write);
                let target =
                    block.locate(warp, transfer, &[to[lane].wrapping_add(offset); 32], own)?;
                let watcher = block.watcher(warp, lane, barriers[lane])?;
                block.begin_copy(warp, &target, watcher);
                block.write(warp, &target, own, &payload);
            }
            let arrival = Arrival { bytes: -i64::from(size), releases: true, ..Arrival::default() };
            block.arrive(warp, lane, barriers[lane], arrival)?;
        }
        Ok(())
    });
    Ok(())
}
