//! `ds_gws_barrier`, with which CDNA 2 waits for the whole of a cooperative launch.
//!
//! The hardware's counter is a word of the barrier's memory here, so that the race detector sees it.

use crate::isa::assembly::Assembly;
use crate::isa::{Decoder, Op, op};
use crate::lanes::set_bits;
use crate::state::Stop;
use warpdiff_hal::Kind;
use warpdiff_simt as simt;

/// Where the counter is, after all that the device library uses.
const COUNTER: u64 = 56;

pub fn decode(text: &mut Assembly, decoder: &mut Decoder) -> Option<Op> {
    // It holds one less than the number of waves that are to arrive.
    let last = text.operands.first()?.vector()?;
    (text.flag("gds") && text.number("offset", 0)? == 0).then_some(())?;
    let marks = decoder.marks("global", "atomic", true, text);
    op(move |wave, group, temporaries| {
        let (memory, transfer) = (group.context.memory, &mut temporaries.transfer);
        let Some((barrier, _)) = memory.grid_barrier.and_then(|at| memory.nearest(at)) else {
            let why = "the grid-wide barrier is not implemented outside a cooperative launch";
            return Err(group.fail(wave, Kind::Unsupported, why));
        };
        let Some(lane) = set_bits(wave.exec()).next() else { return Ok(()) };
        group.take_turn(true)?;
        let counter = barrier.window().bytes;
        let mut arrived = counter.get(COUNTER as usize, 8);
        let access = if wave.grid_wait.is_none() { simt::Op::Update } else { simt::Op::Read };
        transfer.addresses[0] = barrier.address + COUNTER;
        transfer.watch(wave, group, (access, marks, 8), 1);
        if wave.grid_wait.is_none() {
            arrived += 1;
            counter.set(COUNTER as usize, 8, arrived);
            wave.grid_wait =
                Some(arrived.next_multiple_of(u64::from(wave.vectors[last][lane]) + 1));
        }
        if wave.grid_wait.take_if(|awaited| arrived >= *awaited).is_some() {
            return Ok(());
        }
        wave.next = wave.at;
        Err(Stop::Yield)
    })
}
