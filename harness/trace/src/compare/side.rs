//! One side's graph, with the marks by which its values are recognised on the other side.

use crate::graph::{Edge, Graph, Node, Op};
use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

/// The greatest prime of 64 bits.
const PRIME: u64 = u64::MAX - 58;

pub fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

/// A formula's value modulo a prime, with a random number for each input. There nothing rounds, so
/// two formulas have the same one if they are equal in real arithmetic, and hardly ever otherwise.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Formula(u64);

impl Formula {
    fn symbol(name: impl Hash) -> Self {
        Self(hash(name) % PRIME)
    }

    /// A float is a whole number times a power of two.
    pub fn exactly(number: f64) -> Self {
        if !number.is_normal() {
            return if number == 0.0 { Self(0) } else { Self::symbol(key(number)) };
        }
        let (bits, half) = (number.to_bits(), Self(PRIME / 2 + 1));
        let (digits, exponent) =
            (bits & ((1 << 52) - 1) | 1 << 52, (bits >> 52 & 0x7ff) as i64 - 1075);
        let scale = if exponent < 0 { half } else { Self(2) }.power(exponent.unsigned_abs());
        Self(digits).times(scale).signed(number < 0.0)
    }

    fn plus(self, other: Self) -> Self {
        Self(((u128::from(self.0) + u128::from(other.0)) % u128::from(PRIME)) as u64)
    }

    pub fn times(self, other: Self) -> Self {
        Self((u128::from(self.0) * u128::from(other.0) % u128::from(PRIME)) as u64)
    }

    fn power(self, exponent: u64) -> Self {
        (0..64 - exponent.leading_zeros()).rev().fold(Self(1), |power, bit| {
            power.times(power).times(if exponent >> bit & 1 == 1 { self } else { Self(1) })
        })
    }

    pub fn signed(self, negates: bool) -> Self {
        if negates { Self((PRIME - self.0) % PRIME) } else { self }
    }

    /// The same for a formula and for minus it.
    pub fn unsigned(self) -> Self {
        Self(self.0.min(self.signed(true).0))
    }
}

/// A sketch of the set of inputs that a value depends on: the least of each of four hashes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Support([u32; 4]);

impl Support {
    pub const NONE: Self = Self([u32::MAX; 4]);

    pub fn and(self, other: Self) -> Self {
        Self([0, 1, 2, 3].map(|at| self.0[at].min(other.0[at])))
    }
}

/// Equal for equal numbers, and for any two NaNs.
pub fn key(number: f64) -> u64 {
    if number.is_nan() { f64::NAN } else { number + 0.0 }.to_bits()
}

pub struct Side<'a> {
    pub graph: &'a Graph,
    /// These three have an item for each node.
    pub numbers: Vec<f64>,
    pub supports: Vec<Support>,
    pub formulas: Vec<Formula>,
    /// The last node of each magnitude and support.
    by_value: HashMap<(u64, Support), u32>,
    /// The last node of each formula, whatever its sign.
    by_formula: HashMap<Formula, u32>,
}

impl<'a> Side<'a> {
    /// Where the `other` side has got the same value by other means, as a library may, its formula
    /// is taken over, so that what is made from the value is still recognised.
    pub fn new(graph: &'a Graph, other: Option<&Side>) -> Self {
        let (numbers, supports, formulas, by_value, by_formula) = Default::default();
        let mut side = Self { graph, numbers, supports, formulas, by_value, by_formula };
        for (at, node) in (0..).zip(&graph.nodes) {
            let number = node.value.number();
            let support = match node.op {
                // By its bits, which one side may take for a float and the other for an integer.
                Op::Input => Support([0, 1, 2, 3].map(|nth| hash((nth, node.value.bits)) as u32)),
                _ => (node.operands.iter())
                    .fold(Support::NONE, |all, edge| all.and(side.support(edge.node))),
            };
            let mut formula = side.formula_of(node);
            if let Some(other) = other.filter(|it| !it.by_formula.contains_key(&formula.unsigned()))
                && let Some(&twin) = other.by_value.get(&(key(number.abs()), support))
                && !(node.op.is_sum() && other.node(twin).op.is_sum() && side.joins(node))
            {
                let is_opposite = (number < 0.0) != (other.numbers[twin as usize] < 0.0);
                formula = other.formulas[twin as usize].signed(is_opposite);
            }
            side.numbers.push(number);
            side.supports.push(support);
            side.formulas.push(formula);
            side.by_value.insert((key(number.abs()), support), at);
            side.by_formula.insert(formula.unsigned(), at);
        }
        side
    }

    fn formula_of(&self, node: &Node) -> Formula {
        let (number, operands) = (node.value.number(), &node.operands);
        let operand = |at: usize| self.formula(operands[at]);
        match node.op {
            Op::Constant => Formula::exactly(number),
            Op::Input | Op::Lost | Op::Other if number == 0.0 => Formula(0),
            Op::Other if operands.iter().all(|edge| self.support(edge.node) == Support::NONE) => {
                Formula::exactly(number)
            }
            Op::Input | Op::Lost | Op::Other => {
                Formula::symbol(key(number.abs())).signed(number < 0.0)
            }
            Op::Add => operand(0).plus(operand(1)),
            Op::Multiply => operand(0).times(operand(1)),
            Op::MultiplyAdd | Op::Matrix => (0..operands.len() / 2)
                .map(|pair| operand(2 * pair).times(operand(2 * pair + 1)))
                .fold(operand(operands.len() - 1), Formula::plus),
            Op::Divide => operand(0).times(operand(1).power(PRIME - 2)),
            Op::Round => operand(0),
            Op::Function(function) => Formula::symbol((function, operand(0))),
        }
    }

    /// Whether a node brings together values that depend on different inputs.
    pub fn joins(&self, node: &Node) -> bool {
        let supports = node.operands.iter().map(|edge| self.support(edge.node));
        let mut supports = supports.filter(|&support| support != Support::NONE);
        supports.next().is_some_and(|first| supports.any(|other| other != first))
    }

    pub fn node(&self, node: u32) -> &'a Node {
        self.graph.node(node)
    }

    pub fn number(&self, edge: Edge) -> f64 {
        edge.sign() * self.numbers[edge.node as usize]
    }

    pub fn support(&self, node: u32) -> Support {
        self.supports[node as usize]
    }

    pub fn formula(&self, edge: Edge) -> Formula {
        self.formulas[edge.node as usize].signed(edge.is_negated)
    }

    /// Whether the other side has a node's value too, made from the same inputs.
    pub fn is_shared(&self, node: u32, other: &Side) -> bool {
        other.by_value.contains_key(&(key(self.numbers[node as usize].abs()), self.support(node)))
    }

    /// The other side's value of the same formula.
    pub fn twin(&self, node: u32, other: &Side) -> Option<Edge> {
        let formula = self.formulas[node as usize];
        let twin = *other.by_formula.get(&formula.unsigned())?;
        Some(Edge::to(twin).times(other.formulas[twin as usize] != formula))
    }

    /// A node's result if it had not been rounded, as near as `f64` comes.
    pub fn unrounded(&self, node: u32) -> f64 {
        let Node { op, operands, .. } = self.node(node);
        let operand = |at: usize| self.number(operands[at]);
        match op {
            Op::Add => operand(0) + operand(1),
            Op::Multiply => operand(0) * operand(1),
            Op::MultiplyAdd | Op::Matrix => (0..operands.len() / 2)
                .fold(operand(operands.len() - 1), |sum, at| {
                    operand(2 * at).mul_add(operand(2 * at + 1), sum)
                }),
            Op::Divide => operand(0) / operand(1),
            Op::Round => operand(0),
            _ => self.numbers[node as usize],
        }
    }
}
