//! The arithmetic behind some outputs.

use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use warpdiff_hal::Place;
use warpdiff_hal::trace::Function;
use warpdiff_numerics::Dtype;

/// The operations that led to some outputs. Moves of all kinds are left out.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Graph {
    /// Each instruction's text and line.
    pub(crate) sites: Vec<(String, Option<Place>)>,
    /// Every line that ran, whether or not these outputs needed it.
    pub(crate) lines: HashSet<Place>,
    /// Each comes after its operands.
    pub(crate) nodes: Vec<Node>,
    /// One for each output that was asked for.
    pub(crate) roots: Vec<Edge>,
}

/// One operation in one thread.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Node {
    pub op: Op,
    pub value: Value,
    /// The bits of mantissa that it keeps, which may be fewer than its type has.
    pub mantissa: u8,
    /// An index into [`Graph::sites`].
    pub site: Option<u32>,
    /// Its step's number in the log, which says what ran first.
    pub time: u32,
    pub operands: Vec<Edge>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Op {
    /// It was in memory before the launches.
    Input,
    /// A literal, an argument, or a thread's index.
    Constant,
    /// It could not be followed.
    Lost,
    Add,
    Multiply,
    /// The last operand plus the products of the others in pairs.
    MultiplyAdd,
    /// The same, on a matrix unit.
    Matrix,
    Divide,
    /// Its operand in fewer bits.
    Round,
    Function(Function),
    /// Integer arithmetic, or anything else.
    Other,
}

impl Op {
    pub fn is_leaf(self) -> bool {
        matches!(self, Self::Input | Self::Constant | Self::Lost)
    }

    /// Whether it is a sum of products, if only of one.
    pub fn is_sum(self) -> bool {
        matches!(self, Self::Add | Self::Multiply | Self::MultiplyAdd | Self::Matrix)
    }
}

/// A node's value, or minus that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Edge {
    pub node: u32,
    pub is_negated: bool,
}

impl Edge {
    pub fn to(node: u32) -> Self {
        Self { node, is_negated: false }
    }

    /// Negated once more, if `negates`.
    pub fn times(self, negates: bool) -> Self {
        Self { is_negated: self.is_negated ^ negates, ..self }
    }

    pub fn sign(self) -> f64 {
        if self.is_negated { -1.0 } else { 1.0 }
    }
}

/// A number as a register has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Value {
    /// Its type.
    pub dtype: Dtype,
    /// Its bits.
    pub bits: u64,
}

impl Value {
    /// The number.
    pub fn number(self) -> f64 {
        self.dtype.decode(self.bits)
    }

    /// The bits of mantissa that its type has. An integer is exact.
    pub(crate) fn mantissa(self) -> u8 {
        self.dtype.exponent_and_mantissa().map_or(u8::MAX, |(_, mantissa)| mantissa as u8)
    }

    pub(crate) fn sign_bit(self) -> u64 {
        1 << (8 * self.dtype.size() - 1)
    }

    /// With its sign flipped, if `negates`.
    pub(crate) fn times(self, negates: bool) -> Self {
        match negates {
            false => self,
            true if self.dtype.is_float() => Self { bits: self.bits ^ self.sign_bit(), ..self },
            true => Self { bits: self.dtype.encode(-self.number()), ..self },
        }
    }

    pub(crate) fn is_subnormal(self) -> bool {
        let size = self.number().abs();
        self.dtype.is_float() && size > 0.0 && size < least_normal(self.dtype)
    }
}

pub(crate) fn least_normal(dtype: Dtype) -> f64 {
    dtype.least_positive() / dtype.ulp_at(1.0)
}

impl Graph {
    /// The value of each output that it has.
    pub fn outputs(&self) -> impl Iterator<Item = Value> {
        self.roots.iter().map(|&root| self.value(root))
    }

    pub(crate) fn node(&self, node: u32) -> &Node {
        &self.nodes[node as usize]
    }

    pub(crate) fn value(&self, edge: Edge) -> Value {
        self.node(edge.node).value.times(edge.is_negated)
    }

    pub(crate) fn place(&self, node: u32) -> Option<&Place> {
        self.sites[self.node(node).site? as usize].1.as_ref()
    }

    /// Keeps the nodes that the roots need, and puts each after its operands.
    pub(crate) fn sort(&mut self) {
        const UNSEEN: u32 = u32::MAX;
        let (mut numbers, mut sorted) = (vec![UNSEEN; self.nodes.len()], Vec::new());
        let mut stack = Vec::from_iter(self.roots.iter().map(|root| (root.node as usize, 0)));
        while let Some((at, next)) = stack.pop() {
            if numbers[at] != UNSEEN {
                continue;
            }
            if let Some(operand) = self.nodes[at].operands.get(next) {
                stack.extend([(at, next + 1), (operand.node as usize, 0)]);
                continue;
            }
            let mut operands = std::mem::take(&mut self.nodes[at].operands);
            operands.iter_mut().for_each(|edge| edge.node = numbers[edge.node as usize]);
            numbers[at] = sorted.len() as u32;
            sorted.push(Node { operands, ..self.nodes[at].clone() });
        }
        self.roots.iter_mut().for_each(|root| root.node = numbers[root.node as usize]);
        self.nodes = sorted;
    }
}
