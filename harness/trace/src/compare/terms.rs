//! A sum as the list of its terms, whatever the order of its additions, and pairing two such lists.

use super::side::{Formula, Side, Support, hash, key};
use crate::graph::{Edge, Op};
use std::collections::{BTreeMap, HashMap};

/// One value, or the product of two, in a sum.
#[derive(Clone, Copy)]
pub struct Term {
    /// A sign, with any power of two, since scaling by one is exact.
    pub scale: f64,
    pub first: u32,
    pub second: Option<u32>,
    /// The node that multiplies the two, or that adds the one.
    pub user: u32,
}

impl Term {
    pub fn factors(&self) -> impl Iterator<Item = u32> {
        [self.first].into_iter().chain(self.second)
    }

    pub fn number(&self, side: &Side) -> f64 {
        self.factors().fold(self.scale, |product, node| product * side.numbers[node as usize])
    }

    pub fn support(&self, side: &Side) -> Support {
        self.factors().fold(Support::NONE, |all, node| all.and(side.support(node)))
    }

    fn formula(&self, side: &Side) -> Formula {
        let factors = self.factors().map(|node| side.formulas[node as usize]);
        factors.fold(Formula::exactly(self.scale), Formula::times)
    }

    /// The node that has the whole term but for its scale, and the sign of that.
    pub fn whole(&self, side: &Side) -> Option<Edge> {
        let node = match self.second {
            None => self.first,
            Some(_) => Some(self.user).filter(|&user| side.node(user).op == Op::Multiply)?,
        };
        Some(Edge::to(node).times((self.number(side) < 0.0) != (side.numbers[node as usize] < 0.0)))
    }
}

/// A part of a node of a sum.
#[derive(Clone, Copy)]
pub enum Part {
    /// Another node, or a term that is one value.
    Node(u32),
    /// An index into [`Sum::terms`].
    Product(usize),
}

#[derive(Default)]
pub struct Sum {
    pub terms: Vec<Term>,
    /// The nodes that add, multiply or round on the way, operands first, each with its parts.
    pub nodes: BTreeMap<u32, Vec<Part>>,
    /// A partial sum that cancels out, as in Kahan's summation.
    pub cancelled: Option<u32>,
}

/// Whether a node is a sum, or the rounding of one.
pub fn is_sum(side: &Side, mut node: u32) -> bool {
    while side.node(node).op == Op::Round {
        node = side.node(node).operands[0].node;
    }
    side.node(node).op.is_sum()
}

fn power_of_two(side: &Side, edge: Edge) -> Option<f64> {
    let number = side.number(edge);
    let is_exact = number == 0.0 || number.is_normal() && number.to_bits() << 12 == 0;
    (is_exact && side.support(edge.node) == Support::NONE).then_some(number)
}

/// A factor without the powers of two that it has been scaled by, and those with its sign.
fn unscaled(side: &Side, mut edge: Edge) -> (u32, f64) {
    let mut scale = edge.sign();
    while let (Op::Multiply, &[a, b]) =
        (side.node(edge.node).op, &side.node(edge.node).operands[..])
        && side.unrounded(edge.node) == side.numbers[edge.node as usize]
        && let Some((rest, by)) = [(a, b), (b, a)]
            .into_iter()
            .find_map(|(rest, by)| Some((rest, power_of_two(side, by)?)))
    {
        (edge, scale) = (rest, scale * by * rest.sign());
    }
    (edge.node, scale)
}

impl Sum {
    /// Takes a sum apart, but for the partial sums that `keeps_whole`.
    pub fn of(side: &Side, root: Edge, keeps_whole: impl Fn(u32) -> bool) -> Self {
        let mut sum = Self::default();
        // Each node's scale and a user. The last node has all its users behind it.
        let mut open = BTreeMap::from([(root.node, (root.sign(), root.node))]);
        while let Some((at, (scale, user))) = open.pop_last() {
            let node = side.node(at);
            let is_whole = at != root.node && keeps_whole(at);
            if scale == 0.0 {
                sum.cancelled = sum.cancelled.or(node.op.is_sum().then_some(user));
                continue;
            } else if !is_sum(side, at) || is_whole {
                if power_of_two(side, Edge::to(at)) != Some(0.0) {
                    sum.terms.push(Term { scale, first: at, second: None, user });
                }
                continue;
            }
            let products =
                if matches!(node.op, Op::Add | Op::Round) { 0 } else { node.operands.len() / 2 };
            let (factors, singles) = node.operands.split_at(2 * products);
            let mut singles = Vec::from_iter(singles.iter().map(|&edge| (edge, 1.0)));
            let mut parts = Vec::new();
            for &[a, b] in factors.as_chunks().0 {
                match (power_of_two(side, a), power_of_two(side, b)) {
                    (_, Some(by)) => singles.push((a, by)),
                    (Some(by), _) => singles.push((b, by)),
                    _ => parts.push(sum.product(side, at, [a, b], scale)),
                }
            }
            for (edge, by) in singles.into_iter().filter(|&(_, by)| by != 0.0) {
                let scale = scale * by * edge.sign();
                // A product stays a term where it is also subtracted, since fusing it would not cancel.
                if let (Op::Multiply, &[a, b]) =
                    (side.node(edge.node).op, &side.node(edge.node).operands[..])
                    && power_of_two(side, a).or(power_of_two(side, b)).is_none()
                {
                    let product = sum.product(side, edge.node, [a, b], scale);
                    sum.nodes.insert(edge.node, vec![product]);
                    parts.push(product);
                    continue;
                }
                let entry = open.entry(edge.node).or_insert((0.0, at));
                *entry = (entry.0 + scale, at);
                parts.push(Part::Node(edge.node));
            }
            sum.nodes.insert(at, parts);
        }
        sum
    }

    fn product(&mut self, side: &Side, user: u32, factors: [Edge; 2], scale: f64) -> Part {
        let [(first, of_a), (second, of_b)] = factors.map(|edge| unscaled(side, edge));
        self.terms.push(Term { scale: scale * of_a * of_b, first, second: Some(second), user });
        Part::Product(self.terms.len() - 1)
    }
}

/// The terms of two sums, paired.
pub struct Pairing {
    pub sums: [Sum; 2],
    /// Indices of terms.
    pub pairs: Vec<[usize; 2]>,
    /// Those that have no partner.
    pub left: [Vec<usize>; 2],
}

impl Pairing {
    pub fn new(sides: &[Side; 2], sums: [Sum; 2]) -> Self {
        let left = sums.each_ref().map(|sum| Vec::from_iter(0..sum.terms.len()));
        let mut pairing = Self { sums, pairs: Vec::new(), left };
        let rounded = |term: &Term, side: &Side| {
            let whole = term.whole(side).filter(|_| term.scale.abs() == 1.0);
            key(whole.map_or(term.number(side), |whole| side.number(whole)))
        };
        // From the surest sign that two terms are the same to the weakest.
        pairing.by(sides, true, |term, side| hash((key(term.number(side)), term.support(side))));
        pairing.by(sides, true, |term, side| hash(term.formula(side)));
        pairing.by(sides, true, |term, side| hash((rounded(term, side), term.support(side))));
        pairing.by(sides, false, |term, side| hash((term.second.is_some(), term.support(side))));
        pairing.by(sides, true, |term, side| key(term.number(side)));
        pairing.by(sides, true, rounded);
        if pairing.left.each_ref().map(Vec::len) != [1, 1] {
            for ((left, sum), side) in pairing.left.iter_mut().zip(&pairing.sums).zip(sides) {
                left.retain(|&at| sum.terms[at].number(side) != 0.0);
            }
        }
        pairing.by(sides, false, |_, _| 0);
        pairing
    }

    /// Pairs the terms that have the same mark. Unless that `is_sure`, there must be as many on each
    /// side, and if there are several they must be close.
    fn by(&mut self, sides: &[Side; 2], is_sure: bool, mark: impl Fn(&Term, &Side) -> u64) {
        let mut groups = HashMap::<u64, usize>::new();
        let mut members = Vec::<[Vec<(f64, usize)>; 2]>::new();
        for (nth, side) in sides.iter().enumerate() {
            for at in std::mem::take(&mut self.left[nth]) {
                let term = &self.sums[nth].terms[at];
                let group = *groups.entry(mark(term, side)).or_insert(members.len());
                members.resize_with(members.len().max(group + 1), Default::default);
                members[group][nth].push((term.number(side), at));
            }
        }
        for mut group in members {
            group.iter_mut().for_each(|terms| terms.sort_by(|a, b| a.0.total_cmp(&b.0)));
            let [a, b] = &group;
            let are_close = || a.iter().zip(b).all(|(a, b)| super::is_close(a.0, b.0));
            let is_paired = is_sure || a.len() == b.len() && (a.len() == 1 || are_close());
            let count = if is_paired { a.len().min(b.len()) } else { 0 };
            self.pairs.extend((0..count).map(|at| [a[at].1, b[at].1]));
            for (left, terms) in self.left.iter_mut().zip(&group) {
                left.extend(terms[count..].iter().map(|term| term.1));
            }
        }
    }

    pub fn is_complete(&self) -> bool {
        self.left.iter().all(Vec::is_empty)
    }

    pub fn terms(&self, pair: [usize; 2]) -> [&Term; 2] {
        [0, 1].map(|side| &self.sums[side].terms[pair[side]])
    }

    /// For each side, the node that holds each partial sum in the fewest bits. A partial sum is known
    /// by a number that depends on its terms alone, and is odd unless it has several.
    pub fn partials(&self, sides: &[Side; 2]) -> [BTreeMap<u64, u32>; 2] {
        [0, 1].map(|nth| {
            let (side, sum) = (&sides[nth], &self.sums[nth]);
            let mut of_terms = vec![(0, 0); sum.terms.len()];
            for &pair in &self.pairs {
                let first = self.terms(pair)[0];
                let number = first.number(&sides[0]);
                if self.terms(pair)[nth].number(side) != 0.0 {
                    of_terms[pair[nth]] = (hash((key(number), first.support(&sides[0]))), 1);
                }
            }
            let singles = sum.terms.iter().zip(&of_terms).filter(|(term, _)| term.second.is_none());
            let mut of_nodes: HashMap<u32, (u64, u64)> =
                singles.map(|(term, &id)| (term.first, id)).collect();
            let mut partials = BTreeMap::<u64, u32>::new();
            for (&node, parts) in &sum.nodes {
                let parts = parts.iter().map(|part| match *part {
                    Part::Node(node) => of_nodes.get(&node).copied().unwrap_or_default(),
                    Part::Product(at) => of_terms[at],
                });
                let (id, count) = parts.fold((0u64, 0u64), |all, part| {
                    (all.0.wrapping_add(part.0), all.1.saturating_add(part.1))
                });
                of_nodes.insert(node, (id, count));
                if count > 0 {
                    let known = partials.entry(id << 1 | u64::from(count == 1)).or_insert(node);
                    *known = if side.node(node).mantissa < side.node(*known).mantissa {
                        node
                    } else {
                        *known
                    };
                }
            }
            partials
        })
    }
}
