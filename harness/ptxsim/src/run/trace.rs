//! Running an op of a traced run, and logging it.

use crate::meaning::{Arithmetic, Meaning};
use crate::op::{Action, Op};
use crate::registers::{Row, Slot, each_lane};
use crate::state::{Block, Stop, Warp};
use warpdiff_hal::trace::{Operand, Operation, RowId, Written};
use warpdiff_simt::{Recorder, tag};

/// A step, with a row that it writes.
type Begun = Vec<(u32, Row, Written)>;

fn read(warp: &Warp, recorder: &mut Recorder, row: Row, lanes: u32) -> RowId {
    match row.is_constant() {
        true => recorder.constant(&warp.registers[row]),
        false => recorder.read((warp.index, row.index()), &warp.registers[row], lanes.into()),
    }
}

fn begin_arithmetic(
    arithmetic: &Arithmetic,
    result: Slot,
    (warp, mask): (&Warp, u32),
    recorder: &mut Recorder,
) -> Begun {
    let &Arithmetic { operation, ref sources, subtracts, from, to } = arithmetic;
    let operands = sources.iter().enumerate().map(|(at, slot)| {
        let high = if from.0.size() == 8 { read(warp, recorder, slot.high, mask) } else { 0 };
        let rows = [read(warp, recorder, slot.low, mask), high];
        Operand { is_negated: subtracts && at == 1, ..Operand::new(rows, from.0) }
    });
    let (operands, mut begun) = (Vec::from_iter(operands), Begun::new());
    for part in 0..=u8::from(to.1) {
        let operands = match (from.1, to.1) {
            (true, _) => {
                let shift = part * 8 * from.0.size() as u8;
                operands.iter().map(|&operand| Operand { shift, ..operand }).collect()
            }
            (false, true) => Vec::from_iter(operands.get(1 - usize::from(part)).copied()),
            (false, false) => operands.clone(),
        };
        let step = recorder.step(operation, &operands);
        let written = Written::value(mask.into(), part * 8 * to.0.size() as u8, to.0);
        begun.push((step, result.low, written));
        if to.0.size() == 8 {
            begun.push((step, result.high, Written { is_high: true, ..written }));
        }
    }
    begun
}

fn begin(op: &Op, meaning: &Meaning, (warp, mask): (&Warp, u32), recorder: &mut Recorder) -> Begun {
    let (mut reads, mut writes) = (&op.reads[..], &op.writes[..]);
    let mut written = Written::bits(mask.into());
    let operation = match (meaning, &op.action) {
        (Meaning::Arithmetic(arithmetic), Action::Lanewise(lanewise)) => {
            let [low, high, _] = lanewise.results;
            return begin_arithmetic(arithmetic, Slot { low, high }, (warp, mask), recorder);
        }
        (Meaning::Matrix(product, rows), _) => {
            recorder.describe_product(product);
            (reads, writes, written.dtype) = (&rows.sources, &rows.results, rows.dtype);
            let accumulates = rows.accumulates.is_none_or(|row| warp.registers[row][0] != 0);
            Operation::Matrix { accumulates }
        }
        (&Meaning::AtomicAdd(dtype), _) => Operation::AtomicAdd(dtype),
        _ => Operation::Other,
    };
    let operands = reads.iter().map(|&row| Operand::bits(read(warp, recorder, row, mask)));
    let operands = Vec::from_iter(operands);
    let step = recorder.step(operation, &operands);
    let is_high = |nth: usize| written.dtype.size() == 8 && nth % 2 == 1;
    let rows = writes.iter().enumerate();
    rows.map(|(nth, &row)| (step, row, Written { is_high: is_high(nth), ..written })).collect()
}

/// Has `run` run the op, between the logging of its operands and that of its results.
#[cold]
#[inline(never)]
pub fn execute(
    (op, mask): (&Op, u32),
    warp: &mut Warp,
    block: &mut Block,
    run: &mut dyn FnMut(&mut Warp, &mut Block) -> Result<(), Stop>,
) -> Result<(), Stop> {
    let (Some(described), Some(recorder)) = (&op.described, &mut block.common.recorder) else {
        return run(warp, block);
    };
    if !recorder.reach(described.key, op.site, || described.mnemonic.to_string()) {
        return run(warp, block);
    }
    let begun = begin(op, &described.meaning, (warp, mask), recorder);

    let mut tags = Vec::new();
    if let (Meaning::Shuffle, _) | (Meaning::Other, Action::Compute(_)) =
        (&described.meaning, &op.action)
    {
        let rows = op.reads.iter().chain(&op.writes);
        let before = Vec::from_iter(rows.map(|&row| (row, warp.registers[row])));
        for (operand, &row) in op.reads.iter().enumerate().filter(|(_, row)| **row != Row::MEMBERS)
        {
            *warp.registers.row_mut(row) = each_lane(|lane| tag(operand, lane));
        }
        if !op.writes.is_empty() {
            run(warp, block)?;
        }
        tags.extend(op.writes.iter().map(|&row| warp.registers[row]));
        before.into_iter().for_each(|(row, words)| *warp.registers.row_mut(row) = words);
    }
    run(warp, block)?;

    let Some(recorder) = block.common.recorder() else { return Ok(()) };
    for (at, (step, row, written)) in begun.into_iter().enumerate() {
        recorder.write(step, (warp.index, row.index()), &warp.registers[row], written);
        tags.get(at).inspect(|tags| recorder.route(&tags[..]));
    }
    Ok(())
}
