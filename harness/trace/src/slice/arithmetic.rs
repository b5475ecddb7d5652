//! The operands of a step that the log describes.

use super::spot::Spot;
use crate::graph::{Op, Value};
use warpdiff_hal::trace::{Field, Function, Log, MatrixProduct, Operand, Operation, RowKind};
use warpdiff_numerics::Dtype;

/// The bits of mantissa in TF32 and in xf32.
const CUT_MANTISSA: u8 = 10;

/// An operand that has yet to be followed.
#[derive(Clone, Copy)]
pub enum Input {
    /// With whether it is negated.
    At(Spot, bool),
    /// The same, which the step cuts to so many bits of mantissa before it uses it.
    Cut(Spot, bool, u8),
    Literal(f64),
}

/// A node whose operands have yet to be followed.
pub struct Draft {
    pub op: Op,
    pub value: Value,
    pub mantissa: u8,
    pub inputs: Vec<Input>,
}

impl Draft {
    pub fn new(op: Op, value: Value, inputs: impl IntoIterator<Item = Input>) -> Self {
        Self { op, value, mantissa: value.mantissa(), inputs: inputs.into_iter().collect() }
    }
}

fn input(log: &Log, operand: &Operand, lane: usize) -> Input {
    let (spot, is_negated) = Spot::of_operand(log, operand, lane);
    Input::At(spot, is_negated)
}

/// The whole value of this type that some bits of a step's result are part of.
pub fn whole(log: &Log, part: Spot, dtype: Dtype, is_high: bool) -> Spot {
    if dtype.size() < 8 {
        let bits = 8 * dtype.size() as u8;
        return Spot::at(log, part.row, part.lane, part.shift / bits * bits, dtype);
    }
    let low = part.row - u32::from(is_high);
    Spot::of_operand(log, &Operand::new([low, low + 1], dtype), part.lane).0
}

/// What made a value that a step of float arithmetic has written.
pub fn describe(log: &Log, result: Spot) -> Draft {
    let (step, value) = (result.row(log).step, result.value);
    let operands = log.operands_of(step);
    let inputs = operands.iter().map(|operand| input(log, operand, result.lane));
    let op = match log.steps[step as usize].operation {
        Operation::Add => Op::Add,
        Operation::Multiply => Op::Multiply,
        Operation::MultiplyAdd => Op::MultiplyAdd,
        Operation::Divide if operands.len() == 1 => {
            return Draft::new(Op::Divide, value, [Input::Literal(1.0)].into_iter().chain(inputs));
        }
        Operation::Divide => Op::Divide,
        Operation::Convert if !value.dtype.is_float() => Op::Function(Function::Integral),
        Operation::Convert if operands[0].dtype == value.dtype => {
            return Draft { mantissa: CUT_MANTISSA, ..Draft::new(Op::Round, value, inputs) };
        }
        Operation::Convert => Op::Round,
        Operation::Function(function) => Op::Function(function),
        Operation::Matrix { accumulates } => {
            let product = log.sites[log.steps[step as usize].site as usize].product.as_ref();
            let draft = product.and_then(|product| matrix(log, result, product, accumulates));
            return draft.unwrap_or(Draft::new(Op::Lost, value, []));
        }
        Operation::Other | Operation::AtomicAdd(_) => Op::Other,
    };
    Draft::new(op, value, inputs)
}

/// The operand of a conversion that loses nothing, whatever the value or for this one, and whether
/// it is negated.
pub fn widened(log: &Log, result: Spot) -> Option<(Spot, bool)> {
    let step = result.row(log).step;
    (log.steps[step as usize].operation == Operation::Convert).then_some(())?;
    let (from, is_negated) = Spot::of_operand(log, log.operands_of(step).first()?, result.lane);
    let (before, after) = (from.value.times(is_negated), result.value);
    let is_same =
        before.number() == after.number() || before.number().is_nan() && after.number().is_nan();
    let narrows = before.dtype.is_float() && after.mantissa() <= before.mantissa();
    (is_same && !narrows).then_some((from, is_negated))
}

fn matrix(log: &Log, result: Spot, product: &MatrixProduct, accumulates: bool) -> Option<Draft> {
    let MatrixProduct { rows, columns, depth, ref fields, dtypes, .. } = *product;
    let step = result.row(log).step;
    let earlier = log.rows[..result.row as usize].iter().rev();
    let nth = earlier.take_while(|row| row.step == step && row.kind == RowKind::Result).count();
    let row = nth.checked_sub((result.value.dtype == Dtype::F64).into())? as u16;
    let own = Field { row, lane: result.lane as u8, shift: result.shift, is_negated: false };
    let at = fields[3].iter().position(|field| *field == own)?;

    let operands = log.operands_of(step);
    let element = |matrix: usize, at: usize| {
        let Field { row, lane, shift, is_negated } = *fields[matrix].get(at)?;
        let word = |nth: usize| operands.get(usize::from(row) + nth).map_or(0, |it| it.rows[0]);
        let operand = Operand { shift, ..Operand::new([word(0), word(1)], dtypes[matrix]) };
        let (spot, _) = Spot::of_operand(log, &operand, lane.into());
        Some(match product.cuts_factors && matrix < 2 {
            true => Input::Cut(spot, is_negated, CUT_MANTISSA),
            false => Input::At(spot, is_negated),
        })
    };
    let (line, block) = (at / columns, at / (rows * columns));
    let factors = (0..depth).flat_map(|k| {
        [element(0, line * depth + k), element(1, (block * depth + k) * columns + at % columns)]
    });
    let addend = if accumulates { element(2, at) } else { Some(Input::Literal(0.0)) };
    let inputs: Vec<_> = factors.chain([addend]).collect::<Option<_>>()?;
    let draft = Draft::new(Op::Matrix, result.value, inputs);
    Some(Draft { mantissa: product.sum_mantissa.unwrap_or(draft.mantissa), ..draft })
}

/// The sum that an atomic has stored.
pub fn atomic_sum(log: &Log, stored: Spot, dtype: Dtype) -> Option<Draft> {
    let row = stored.row(log);
    let earlier = log.rows[..stored.row as usize].iter().rev();
    let nth = earlier.take_while(|it| it.step == row.step && it.kind == RowKind::Stored).count();
    let is_wide = dtype.size() == 8;
    let (sum, first) =
        (whole(log, stored, dtype, nth % 2 == 1), nth - usize::from(is_wide && nth % 2 == 1));
    let inputs = stored.inputs(log);
    let loaded = inputs.partition_point(|it| log.rows[it.rows[0] as usize].kind == RowKind::Loaded);
    let term = |at: usize| {
        let rows = [inputs.get(at)?.rows[0], inputs.get(at + usize::from(is_wide))?.rows[0]];
        Some(input(log, &Operand { shift: sum.shift, ..Operand::new(rows, dtype) }, sum.lane))
    };
    Some(Draft::new(Op::Add, sum.value, [term(first)?, term(loaded + first)?]))
}

/// AMD's compiler rounds a square root correctly by trying the neighbours of the hardware's.
pub fn adjusted_root(log: &Log, result: Spot) -> Option<Draft> {
    let spots = result.inputs(log).into_iter();
    let mut spots = spots.map(|it| Spot::at(log, it.rows[0], result.lane, 0, Dtype::F32));
    let root = spots.find(|spot| {
        let operation = || log.steps[spot.row(log).step as usize].operation;
        spot.row(log).kind == RowKind::Result
            && operation() == Operation::Function(Function::Sqrt)
            && spot.value.bits.abs_diff(result.value.bits) == 1
    })?;
    Some(Draft { value: result.value, ..describe(log, root) })
}
