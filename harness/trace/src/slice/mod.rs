//! From a simulator's log to the graph of what made some outputs.

mod arithmetic;
mod spot;

use crate::graph::{Edge, Graph, Node, Op, Value};
use arithmetic::{Draft, Input};
use serde::{Deserialize, Serialize};
use spot::Spot;
use std::collections::{BTreeSet, HashMap};
use warpdiff_hal::trace::{BlockId, Log, Operation, RowId, RowKind, Source};
use warpdiff_numerics::Dtype;

/// The most nodes in a graph. Whatever lies behind them is lost.
const MOST_NODES: usize = 1 << 20;

/// An element of an output.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Element {
    /// The buffer's name.
    pub buffer: String,
    /// Its index, if the buffer were flat.
    pub index: usize,
}

/// What a log has of some outputs.
pub struct Slice {
    /// The arithmetic that made them.
    pub graph: Graph,
    /// The blocks that took part.
    pub blocks: BTreeSet<BlockId>,
    /// Those of them that the log lacks.
    pub missing: BTreeSet<BlockId>,
}

/// Follows each element back from the value that the run left in it.
pub fn slice(log: &Log, elements: &[(Element, Value)]) -> Slice {
    let lines = log.sites.iter().filter_map(|site| site.place.clone()).collect();
    let slice =
        Slice { graph: Graph { lines, ..Graph::default() }, blocks: [].into(), missing: [].into() };
    let (nodes, sites, pending) = Default::default();
    let mut slicer = Slicer { log, slice, nodes, sites, pending };
    for (element, value) in elements {
        let root = slicer.output(element, *value);
        slicer.slice.graph.roots.push(root);
        while let Some((node, step, inputs)) = slicer.pending.pop() {
            let operands = inputs.into_iter().map(|input| slicer.input(input, step)).collect();
            slicer.slice.graph.nodes[node as usize].operands = operands;
        }
    }
    slicer.slice.graph.sort();
    slicer.slice
}

struct Slicer<'a> {
    log: &'a Log,
    slice: Slice,
    /// The node of each value that has one, by where its step left it, and whether it was cut.
    nodes: HashMap<(RowId, usize, u8, Dtype, bool), u32>,
    /// The graph's number for each of the log's sites.
    sites: HashMap<u32, u32>,
    /// The nodes whose operands have yet to be followed, with their steps.
    pending: Vec<(u32, Option<u32>, Vec<Input>)>,
}

/// One hop of a value's way back.
enum Hop {
    /// It was copied from there, and perhaps negated.
    From(Spot, bool),
    /// It was taken out of a wider word.
    Extracted(Spot),
    /// It was made here, by its row's step.
    Made(Spot, Draft),
    /// It is the upper half of this `f32`.
    Truncated(Spot),
}

impl Slicer<'_> {
    fn output(&mut self, element: &Element, value: Value) -> Edge {
        let log = self.log;
        let buffer = log.buffers.iter().find(|(buffer, _)| buffer.name == element.buffer);
        let first = element.index * value.dtype.size() + 4 * usize::from(value.dtype == Dtype::F64);
        let source = buffer.map(|(_, address)| log.source(address + first as u64));
        let op = match source.filter(|_| !log.global.has_overflowed) {
            Some(Source::Logged(byte)) if let Some(spot) = Spot::at_byte(log, byte, value) => {
                return self.follow(spot);
            }
            Some(Source::Foreign(block)) => self.miss(block),
            _ => Op::Lost,
        };
        Edge::to(self.add(Draft::new(op, value, []), None))
    }

    fn miss(&mut self, block: u32) -> Op {
        let block = self.log.blocks[block as usize];
        self.slice.blocks.insert(block);
        self.slice.missing.insert(block);
        Op::Lost
    }

    fn input(&mut self, input: Input, step: Option<u32>) -> Edge {
        match input {
            Input::At(spot, is_negated) => self.follow(spot).times(is_negated),
            Input::Cut(spot, is_negated, mantissa) => {
                let bits = spot.value.bits & u64::MAX << (spot.value.mantissa() - mantissa);
                if bits == spot.value.bits {
                    return self.input(Input::At(spot, is_negated), step);
                }
                let draft =
                    Draft::new(Op::Round, Value { bits, ..spot.value }, [Input::At(spot, false)]);
                self.once(spot, true, Draft { mantissa, ..draft }, step).times(is_negated)
            }
            Input::Literal(number) => {
                let value = Value { dtype: Dtype::F32, bits: Dtype::F32.encode(number) };
                Edge::to(self.add(Draft::new(Op::Constant, value, []), None))
            }
        }
    }

    fn add(&mut self, mut draft: Draft, step: Option<u32>) -> u32 {
        let Graph { nodes, sites, .. } = &mut self.slice.graph;
        if nodes.len() >= MOST_NODES && !draft.op.is_leaf() {
            draft = Draft::new(Op::Lost, draft.value, []);
        }
        let site = step.map(|step| self.log.steps[step as usize].site).map(|site| {
            *self.sites.entry(site).or_insert_with(|| {
                let site = &self.log.sites[site as usize];
                sites.push((site.instruction.clone(), site.place.clone()));
                sites.len() as u32 - 1
            })
        });
        let Draft { op, value, mantissa, inputs } = draft;
        nodes.push(Node {
            op,
            value,
            mantissa,
            site,
            time: step.unwrap_or(0),
            operands: Vec::new(),
        });
        self.pending.push((nodes.len() as u32 - 1, step, inputs));
        nodes.len() as u32 - 1
    }

    /// The node of the value at a spot, which is added unless it is there already.
    fn once(&mut self, spot: Spot, is_cut: bool, draft: Draft, step: Option<u32>) -> Edge {
        let lane = spot.lane % usize::from(spot.row(self.log).width);
        let key = (spot.row, lane, spot.shift, draft.value.dtype, is_cut);
        let known = self.nodes.get(&key).copied();
        // Two `f64`s may share their high words.
        let known = known.filter(|&node| self.slice.graph.node(node).value == draft.value);
        let node = known.unwrap_or_else(|| self.add(draft, step));
        self.nodes.insert(key, node);
        Edge::to(node)
    }

    /// The node that made a value, however it was moved since.
    fn follow(&mut self, mut spot: Spot) -> Edge {
        let (log, mut is_negated, mut extraction) = (self.log, false, None);
        loop {
            let row = spot.row(log);
            let step = (row.kind != RowKind::Constant).then_some(row.step);
            self.slice
                .blocks
                .extend(step.map(|at| log.blocks[log.steps[at as usize].block as usize]));
            match self.hop(spot, extraction.is_some()) {
                Hop::From(from, negates) => (spot, is_negated) = (from, is_negated ^ negates),
                Hop::Extracted(from) => (spot, extraction) = (from, step),
                Hop::Made(at, draft) => return self.once(at, false, draft, step).times(is_negated),
                Hop::Truncated(whole) => {
                    let draft = Draft::new(Op::Round, spot.value, [Input::At(whole, false)]);
                    return self.once(spot, true, draft, extraction.or(step)).times(is_negated);
                }
            }
        }
    }

    fn hop(&mut self, spot: Spot, is_extracted: bool) -> Hop {
        let (log, row) = (self.log, spot.row(self.log));
        let leaf = |op| Hop::Made(spot, Draft::new(op, spot.value, []));
        let (written, end) = (row.written, spot.shift + spot.width());
        if row.kind == RowKind::Constant {
            return leaf(Op::Constant);
        }
        let is_active = row.width == 1 || written.lanes >> spot.lane & 1 == 1;
        if !is_active || end <= written.shift || written.shift + written.bits <= spot.shift {
            let before = Spot { row: row.earlier, ..spot };
            let is_kept = row.earlier != 0 && before.bits(log) == spot.bits(log);
            return if is_kept { Hop::From(before, false) } else { leaf(Op::Constant) };
        }
        let operation = log.steps[row.step as usize].operation;
        let made_as = match (row.kind, operation) {
            (RowKind::Stored, Operation::AtomicAdd(dtype)) => Some(dtype),
            (_, Operation::Other | Operation::AtomicAdd(_)) => None,
            _ => Some(written.dtype),
        };
        let widest = made_as.map_or(32, |dtype| 8 * dtype.size().min(4) as u8);
        if spot.shift < written.shift || written.shift + written.bits < end || spot.width() > widest
        {
            return split(log, spot);
        }
        if row.kind == RowKind::Loaded {
            return match spot.source(log).unwrap_or(Source::Unknown) {
                Source::Logged(byte) if let Some(stored) = Spot::at_byte(log, byte, spot.value) => {
                    Hop::From(stored, false)
                }
                Source::Logged(_) if spot.width() > 16 => split(log, spot),
                Source::Single if let Some(whole) = single_around(log, spot) => {
                    Hop::Truncated(whole)
                }
                Source::Argument => leaf(Op::Constant),
                Source::Foreign(block) => leaf(self.miss(block)),
                _ => leaf(Op::Input),
            };
        }
        let Some(dtype) = made_as else { return undescribed(log, spot, is_extracted) };
        if dtype == Dtype::F32
            && let Some(whole) = single_around(log, spot)
        {
            return Hop::Truncated(whole);
        }
        if row.kind == RowKind::Stored {
            let sum = arithmetic::atomic_sum(log, spot, dtype);
            return sum.map_or(leaf(Op::Lost), |sum| Hop::Made(spot, sum));
        }
        let whole = arithmetic::whole(log, spot, dtype, written.is_high);
        if spot.value.dtype.is_float() && spot.value != whole.value {
            // These bits were made as another type.
            let draft = Draft::new(Op::Other, spot.value, [Input::At(whole, false)]);
            return Hop::Made(Spot { shift: u8::MAX, ..spot }, draft);
        }
        match arithmetic::widened(log, whole) {
            Some((from, is_negated)) => Hop::From(from, is_negated),
            None => Hop::Made(whole, arithmetic::describe(log, whole)),
        }
    }
}

/// The `f32` whose upper half a `bf16` would be.
fn single_around(log: &Log, half: Spot) -> Option<Spot> {
    (half.value.dtype == Dtype::Bf16 && half.shift == 16 && half.row(log).written.bits == 32)
        .then(|| Spot::at(log, half.row, half.lane, 0, Dtype::F32))
}

/// A value whose halves were made apart.
fn split(log: &Log, spot: Spot) -> Hop {
    if let Some(upper) = spot.as_bf16(log) {
        return Hop::From(upper, false);
    }
    let halves = (spot.width() > 8).then(|| spot.halves(log)).into_iter().flatten();
    Hop::Made(spot, Draft::new(Op::Other, spot.value, halves.map(|half| Input::At(half, false))))
}

/// A value from a step that the log does not describe.
fn undescribed(log: &Log, spot: Spot, is_extracted: bool) -> Hop {
    match spot.copied(log) {
        Some((from, true)) => return Hop::From(from, false),
        Some((from, false)) => return Hop::Extracted(from),
        None => {}
    }
    if let Some(from) = spot.negated(log) {
        return Hop::From(from, true);
    }
    if let Some(upper) = spot.as_bf16(log) {
        return Hop::From(upper, false);
    }
    if let Some((from, is_negated, mantissa)) = spot.unrounded(log) {
        let draft = Draft::new(Op::Round, spot.value, [Input::At(from, is_negated)]);
        return Hop::Made(spot, Draft { mantissa, ..draft });
    }
    if let Some(whole) = single_around(log, spot)
        && is_extracted
        && whole.as_bf16(log).is_none()
    {
        return Hop::Truncated(whole);
    }
    if let Some(root) = arithmetic::adjusted_root(log, spot) {
        return Hop::Made(spot, root);
    }
    let inputs = spot.inputs(log).into_iter().filter(|operand| !operand.is_replaced);
    let inputs =
        Vec::from_iter(inputs.map(|it| Spot::at(log, it.rows[0], spot.lane, 0, Dtype::U32)));
    let op = if inputs.is_empty() { Op::Constant } else { Op::Other };
    Hop::Made(spot, Draft::new(op, spot.value, inputs.into_iter().map(|at| Input::At(at, false))))
}
