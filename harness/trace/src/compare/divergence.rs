//! Where two builds part, as it is told to the user.

use super::side::Side;
use super::{Found, Pair};
use crate::graph::{Edge, Op, Value};
use warpdiff_hal::Place;

/// The most instructions that are shown of one side, and the most operands of one.
const SHOWN: usize = 6;

/// How two builds come to different values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// One keeps fewer bits of the same value.
    Precision {
        /// Its bits of mantissa.
        kept: u8,
        /// The other's.
        wider: u8,
    },
    /// One carries a sum's rounding errors along, as Kahan's summation does.
    Compensation,
    /// Both round the same value to the same bits, but one not to the nearest.
    Rounding {
        /// The bits of mantissa.
        kept: u8,
    },
    /// One takes a subnormal for zero.
    Flush {
        /// Whether a matrix unit does.
        is_matrix: bool,
    },
    /// One fuses a product into a sum.
    Fusion,
    /// They add the same terms in different orders.
    Order,
    /// They add the same terms, and at least one does on a matrix unit.
    Matrix,
    /// They apply the same function, and an instruction only approximates it.
    Approximation,
    /// They do the same with different constants.
    Constant,
    /// They do the same with different elements of the inputs.
    Element,
    /// One has a constant where the other works a value out, as when a branch goes the other way.
    Choice,
    /// One adds terms that the other lacks.
    Terms,
    /// They do different things.
    Formula {
        /// Whether that looks like the inside of a function of a math library.
        calls_function: bool,
    },
}

/// An instruction as one thread ran it.
#[derive(Clone, Debug)]
pub struct Executed {
    /// Its text.
    pub instruction: String,
    /// Its line.
    pub place: Option<Place>,
    /// The first of its operands, as it took them.
    pub operands: Vec<Value>,
    /// How many more it has.
    pub more: usize,
    /// What it gave.
    pub result: Value,
}

/// What one side does where the two part.
#[derive(Clone, Debug)]
pub struct Account {
    /// The first of the instructions, and the last.
    pub steps: Vec<Executed>,
    /// How many are left out before the last.
    pub skipped: usize,
    /// The value that differs.
    pub result: Value,
}

impl Account {
    /// The line of the first instruction that has one.
    pub fn place(&self) -> Option<&Place> {
        self.steps.iter().find_map(|step| step.place.as_ref())
    }
}

/// One place behind one output where two builds part.
#[derive(Clone, Debug)]
pub struct Divergence {
    /// How.
    pub kind: Kind,
    /// Which of the graphs' outputs it was first found behind.
    pub output: usize,
    /// The side that does what `kind` says of one.
    pub blamed: usize,
    /// Whether both start from the same values there. If not, they have parted earlier too.
    pub inputs_agree: bool,
    /// How far apart their values are there, in ULP.
    pub ulp: f64,
    /// Whether either is at a line that the other never runs.
    pub has_own_line: bool,
    /// What each does.
    pub sides: [Account; 2],
}

impl Divergence {
    pub(super) fn new(sides: &[Side; 2], output: usize, found: Found) -> Self {
        let account = |nth: usize| {
            let (graph, mut nodes) = (sides[nth].graph, found.nodes[nth].clone());
            let skipped = nodes
                .drain(nodes.len().min(SHOWN).saturating_sub(1)..nodes.len().saturating_sub(1))
                .len();
            let steps = nodes.into_iter().filter_map(|at| {
                let (node, result) = (graph.node(at), graph.value(Edge::to(at)));
                let (instruction, place) = graph.sites[node.site? as usize].clone();
                let operands = node.operands.iter().take(SHOWN).map(|&edge| graph.value(edge));
                let more = node.operands.len().saturating_sub(SHOWN);
                Some(Executed { instruction, place, operands: operands.collect(), more, result })
            });
            Account { steps: steps.collect(), skipped, result: graph.value(found.pair[nth]) }
        };
        let Found { kind, blamed, inputs_agree, .. } = found;
        let (ulp, accounts) = (ulp(sides, found.pair), [account(0), account(1)]);
        let is_own = |nth: usize| {
            accounts[nth].place().is_some_and(|at| !sides[1 - nth].graph.lines.contains(at))
        };
        Self {
            kind,
            output,
            blamed,
            inputs_agree,
            ulp,
            has_own_line: is_own(0) || is_own(1),
            sides: accounts,
        }
    }

    /// The blamed side's line, or else the other's.
    pub fn place(&self) -> Option<&Place> {
        self.sides[self.blamed].place().or(self.sides[1 - self.blamed].place())
    }
}

/// How far apart two values are, in ULP of the coarser type. Those of a sum are its largest operand's.
pub(super) fn ulp(sides: &[Side; 2], pair: Pair) -> f64 {
    let [a, b] = [0, 1].map(|nth| sides[nth].graph.value(pair[nth]));
    let addends = (0..2).flat_map(|nth| {
        let node = sides[nth].node(pair[nth].node);
        let addends = match node.op {
            Op::Add => &node.operands[..],
            Op::MultiplyAdd | Op::Matrix => &node.operands[node.operands.len() - 1..],
            _ => &[],
        };
        addends.iter().map(move |&edge| sides[nth].number(edge))
    });
    let size = addends.chain([a.number(), b.number()]).map(f64::abs).fold(0.0, f64::max);
    let unit = |value: Value| if value.dtype.is_float() { value.dtype.ulp_at(size) } else { 0.0 };
    let ulp = (a.number() - b.number()).abs() / unit(a).max(unit(b));
    if ulp.is_nan() { f64::INFINITY } else { ulp }
}
