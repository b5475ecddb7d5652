//! Walking two graphs side by side, from outputs that differ back to where they part.
//!
//! Each step has two values that should be equal and are not. If both are made alike, the walk goes
//! on to those of their operands that differ. It goes on past a difference too, so that a harmless
//! one can't hide a harmful one, whichever comes first.

mod divergence;
mod library;
mod side;
mod sums;
mod terms;
#[cfg(test)]
mod tests;
mod unlike;

pub use divergence::{Account, Divergence, Executed, Kind};

use crate::graph::{Edge, Graph, Op, Value, least_normal};
use side::{Side, Support, key};
use std::collections::{HashMap, HashSet};
use warpdiff_hal::trace::Function;
use warpdiff_numerics::Dtype;

/// The most nodes that a walk looks at.
const MOST_WORK: usize = 1 << 23;
/// Two approximations of a function are no further apart than this, in ULP.
const APPROXIMATION_ULP: f64 = 16.0;

/// What a walk has found.
pub struct Comparison {
    /// In the order of the outputs.
    pub divergences: Vec<Divergence>,
    /// Whether every difference was followed to its end.
    pub is_complete: bool,
}

/// Finds where two graphs of the same outputs part.
pub fn compare(graphs: [&Graph; 2]) -> Comparison {
    let first = Side::new(graphs[0], None);
    let second = Side::new(graphs[1], Some(&first));
    let (sides, (open, seen, found, calls, root, work)) = (&[first, second], Default::default());
    let mut walk = Walk { sides, open, seen, found, calls, root, work, is_complete: true };
    for (root, (&a, &b)) in graphs[0].roots.iter().zip(&graphs[1].roots).enumerate() {
        walk.root = root;
        // Zeros of different signs are equal as numbers, and nothing here tells why they differ.
        walk.is_complete &= key(sides[0].number(a)) != key(sides[1].number(b));
        walk.push([a, b], [a.node, b.node]);
        while let Some((pair, users)) = walk.open.pop() {
            walk.step(pair, users);
        }
    }
    let found = std::mem::take(&mut walk.found).into_iter();
    let found = found.map(|(root, found)| Divergence::new(sides, root, walk.of_call(found)));
    Comparison { divergences: found.collect(), is_complete: walk.is_complete }
}

/// A value of each side.
type Pair = [Edge; 2];

/// A [`Divergence`], by its nodes.
#[derive(Clone)]
struct Found {
    kind: Kind,
    pair: Pair,
    nodes: [Vec<u32>; 2],
    blamed: usize,
    inputs_agree: bool,
}

impl Found {
    fn new(kind: Kind, pair: Pair) -> Self {
        Self { kind, pair, nodes: pair.map(|edge| vec![edge.node]), blamed: 1, inputs_agree: true }
    }

    /// With the results of its last nodes as its values, if those differ already.
    fn narrowed(self, sides: &[Side; 2]) -> Self {
        let [a, b] = self.nodes.each_ref().map(|nodes| Edge::to(nodes[nodes.len() - 1]));
        let (x, y) = (sides[0].number(a), sides[1].number(b));
        let pair = [a, b.times((x < 0.0) != (y < 0.0))];
        if key(x.abs()) == key(y.abs()) { self } else { Self { pair, ..self } }
    }
}

/// Whether two numbers may be one, as two builds have rounded it.
fn is_close(x: f64, y: f64) -> bool {
    (x - y).abs() <= x.abs().max(y.abs()) / 64.0
}

struct Walk<'a> {
    sides: &'a [Side<'a>; 2],
    /// The pairs to look at, each with the nodes that take it.
    open: Vec<(Pair, [u32; 2])>,
    seen: HashSet<[u32; 2]>,
    /// Each with its output.
    found: Vec<(usize, Found)>,
    /// The outermost pair of each call of a library.
    calls: HashMap<library::Call<'a>, Pair>,
    root: usize,
    work: usize,
    is_complete: bool,
}

impl Walk<'_> {
    fn push(&mut self, pair: Pair, users: [u32; 2]) {
        if !self.agree(pair) && self.seen.insert(pair.map(|edge| edge.node)) {
            self.open.push((pair, users));
        }
    }

    fn agree(&self, [a, b]: Pair) -> bool {
        key(self.sides[0].number(a)) == key(self.sides[1].number(b))
    }

    fn spend(&mut self, nodes: usize) {
        self.work += nodes;
    }

    fn report(&mut self, found: Found) {
        self.found.push((self.root, found));
    }

    fn step(&mut self, pair: Pair, users: [u32; 2]) {
        let sides = self.sides;
        let [a, b] = [0, 1].map(|nth| sides[nth].node(pair[nth].node));
        self.spend(1);
        if a.op == Op::Lost || b.op == Op::Lost || self.work > MOST_WORK {
            self.is_complete = false;
            return;
        }
        let are_sums = (0..2).all(|nth| terms::is_sum(&sides[nth], pair[nth].node));
        match (a.op, b.op) {
            (Op::Input, Op::Input) | (Op::Constant, Op::Constant) => self.leaves(pair, users),
            (Op::Constant, _) | (_, Op::Constant) if self.is_choice(pair) => {
                let blamed = usize::from(a.op == Op::Constant);
                let mut nodes = users.map(|user| vec![user]);
                nodes[blamed] = vec![pair[blamed].node];
                self.report(Found { blamed, nodes, ..Found::new(Kind::Choice, pair) });
            }
            (Op::Round, Op::Round) => self.roundings(pair),
            (Op::Round, _) | (_, Op::Round) if !are_sums => self.one_rounding(pair),
            _ if library::is_library(sides, pair, false) => self.unlike(pair, users),
            (Op::Divide | Op::Function(_), _) if a.op == b.op => self.functions(pair),
            _ if are_sums && self.sums(pair).is_some() => {}
            (Op::Round, _) | (_, Op::Round) => self.one_rounding(pair),
            _ => self.unlike(pair, users),
        }
    }

    /// Whether either value depends on the inputs.
    fn is_choice(&self, pair: Pair) -> bool {
        (0..2).any(|nth| self.sides[nth].support(pair[nth].node) != Support::NONE)
    }

    /// What a rounding's edge was before it.
    fn unrounded(&self, nth: usize, edge: Edge) -> Edge {
        self.sides[nth].node(edge.node).operands[0].times(edge.is_negated)
    }

    fn mantissas(&self, pair: Pair) -> [u8; 2] {
        [0, 1].map(|nth| self.sides[nth].node(pair[nth].node).mantissa)
    }

    /// That one of two results has fewer bits, if it has.
    fn precision(&self, pair: Pair) -> Option<Found> {
        let [a, b] = self.mantissas(pair);
        let kind = Kind::Precision { kept: a.min(b), wider: a.max(b) };
        (a != b).then(|| Found { blamed: usize::from(b < a), ..Found::new(kind, pair) })
    }

    /// That one of two results is zero where the other is subnormal, or has such an operand.
    fn flush(&self, pair: Pair) -> Option<Found> {
        let value = |nth: usize, edge| self.sides[nth].graph.value(edge);
        let flushes = |&nth: &usize| {
            let (own, other) =
                (value(nth, pair[nth]), value(1 - nth, pair[1 - nth]).number().abs());
            let mut operands = self.sides[nth].node(pair[nth].node).operands.iter();
            let is_extreme = own.number() == 0.0 || !own.number().is_finite();
            own.number() == 0.0
                && own.dtype.is_float()
                && other >= own.dtype.least_positive()
                && other < least_normal(own.dtype)
                || is_extreme && operands.any(|&edge| value(nth, edge).is_subnormal())
        };
        let kind = Kind::Flush { is_matrix: false };
        (0..2).find(flushes).map(|blamed| Found { blamed, ..Found::new(kind, pair) })
    }

    fn leaves(&mut self, pair: Pair, users: [u32; 2]) {
        let [a, b] = [0, 1].map(|nth| self.sides[nth].graph.value(pair[nth]));
        let is_constant = self.sides[0].node(pair[0].node).op == Op::Constant;
        let shortens = |wide: Value, narrow: Value| match is_constant {
            true => narrow.dtype.encode(wide.number()) == narrow.bits,
            false => {
                (wide.dtype, narrow.dtype) == (Dtype::F32, Dtype::Bf16)
                    && wide.bits >> 16 == narrow.bits
            }
        };
        let kind = match is_constant {
            true => Kind::Constant,
            false if a == b.times(true) => Kind::Formula { calls_function: false },
            false => Kind::Element,
        };
        let other = Found::new(kind, pair);
        let found =
            self.precision(pair).filter(|_| shortens(a, b) || shortens(b, a)).unwrap_or(other);
        // The loads are at fault, unless only what takes them is on lines of its own.
        let differ =
            |[a, b]: [u32; 2]| self.sides[0].graph.place(a) != self.sides[1].graph.place(b);
        let shows_loads = !is_constant && (differ(pair.map(|edge| edge.node)) || !differ(users));
        let loads = |nth: usize| shows_loads.then_some(pair[nth].node);
        let nodes = [0, 1].map(|nth| {
            let mut nodes = Vec::from_iter(loads(nth).into_iter().chain([users[nth]]));
            nodes.dedup();
            nodes
        });
        self.report(Found { nodes, ..found });
    }

    fn roundings(&mut self, pair: Pair) {
        let before = [0, 1].map(|nth| self.unrounded(nth, pair[nth]));
        let inputs_agree = self.agree(before);
        let is_nearest = |nth: usize| {
            let (side, node) = (&self.sides[nth], self.sides[nth].node(pair[nth].node));
            let (exact, got) = (side.number(before[nth]), side.number(pair[nth]));
            let unit = node.value.dtype.ulp_at(exact)
                * 2f64.powi((node.value.mantissa() - node.mantissa).into());
            (exact - got).abs() <= unit / 2.0
        };
        let [a, b] = self.mantissas(pair);
        // A value that integer instructions have cut short may end in more zeros by chance.
        let is_same_format = a == b
            || a.max(b) <= 10 && a.abs_diff(b) <= 3 && {
                let dtype = |nth: usize| self.sides[nth].node(pair[nth].node).value.dtype;
                dtype(0) == Dtype::F32 || dtype(1) == Dtype::F32
            };
        let skews = inputs_agree || is_nearest(0) != is_nearest(1);
        let rounding = Found {
            blamed: usize::from(is_nearest(0)),
            ..Found::new(Kind::Rounding { kept: a.max(b) }, pair)
        };
        let found = match self.flush(pair).filter(|_| inputs_agree) {
            None if is_same_format => skews.then_some(rounding),
            None => self.precision(pair),
            flush => flush,
        };
        found.into_iter().for_each(|found| self.report(Found { inputs_agree, ..found }));
        self.push(before, pair.map(|edge| edge.node));
    }

    /// One side rounds a value that the other does not, or makes in so few bits at once.
    fn one_rounding(&mut self, pair: Pair) {
        let blamed = usize::from(self.sides[1].node(pair[1].node).op == Op::Round);
        let mut before = pair;
        before[blamed] = self.unrounded(blamed, pair[blamed]);
        let side = &self.sides[blamed];
        let loses = side.number(before[blamed]) != side.number(pair[blamed]);
        if let Some(found) = self.precision(pair).filter(|found| loses && found.blamed == blamed) {
            self.report(Found { inputs_agree: self.agree(before), ..found });
        } else if self.agree(before) {
            let kind = Kind::Rounding { kept: self.mantissas(pair)[blamed] };
            self.report(Found { blamed, ..Found::new(kind, pair) });
        }
        self.push(before, pair.map(|edge| edge.node));
    }

    /// The same function, or a quotient, on both sides.
    fn functions(&mut self, pair: Pair) {
        let sides = self.sides;
        let [a, b] = [0, 1].map(|nth| sides[nth].node(pair[nth].node));
        self.note_call(pair);
        // A compiler may move a sign from a quotient to either of its operands.
        let operands = Vec::from_iter(a.operands.iter().zip(&b.operands).map(|(&x, &y)| {
            let is_opposite = (sides[0].number(x) < 0.0) != (sides[1].number(y) < 0.0);
            [x, y.times(a.op == Op::Divide && is_opposite)]
        }));
        let inputs_agree = operands.iter().all(|&pair| self.agree(pair));
        let is_near = divergence::ulp(sides, pair) <= APPROXIMATION_ULP;
        let kind = match a.op != Op::Function(Function::Integral) && is_near {
            true => Kind::Approximation,
            false => Kind::Formula { calls_function: false },
        };
        let own = inputs_agree.then(|| self.flush(pair).unwrap_or(Found::new(kind, pair)));
        let precision =
            self.precision(pair).filter(|_| a.value.dtype.is_float() && b.value.dtype.is_float());
        precision
            .or(own)
            .into_iter()
            .for_each(|found| self.report(Found { inputs_agree, ..found }));
        operands.into_iter().for_each(|operands| self.push(operands, pair.map(|edge| edge.node)));
    }
}
