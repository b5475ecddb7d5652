//! How two sums differ: in their terms, in the bits that they keep, or only in order and fusion.

use super::side::{Side, key};
use super::terms::{Pairing, Sum, Term};
use super::{Found, Kind, Pair, Walk, is_close};
use crate::graph::{Edge, Op, least_normal};
use std::collections::{BTreeMap, HashSet};

type Partials = [BTreeMap<u64, u32>; 2];

impl Walk<'_> {
    /// Compares two sums. `None` if their terms can't be told apart from how they are made.
    pub(super) fn sums(&mut self, pair: Pair) -> Option<()> {
        let sides = self.sides;
        let pairing = |keeps_shared: bool| {
            let sum = |nth: usize| {
                let is_shared = |node| keeps_shared && sides[nth].is_shared(node, &sides[1 - nth]);
                Sum::of(&sides[nth], pair[nth], is_shared)
            };
            let pairing = Pairing::new(sides, [sum(0), sum(1)]);
            let inputs = pairing.pairs.iter().map(|&terms| operands(sides, pairing.terms(terms)));
            let inputs: Option<Vec<_>> = inputs.collect();
            (pairing, inputs.map(|inputs| inputs.concat()).filter(|inputs| !inputs.contains(&pair)))
        };
        let (pairing, inputs) = match pairing(true) {
            (first, Some(inputs)) if first.is_complete() => (first, inputs),
            first => match (pairing(false), first) {
                ((whole, Some(inputs)), _) if whole.is_complete() => (whole, inputs),
                ((whole, Some(inputs)), _) if has_terms_of_its_own(sides, &whole) => {
                    (whole, inputs)
                }
                (_, (first, inputs)) => (first, inputs?),
            },
        };
        self.spend(pairing.sums.iter().map(|sum| sum.nodes.len() + sum.terms.len()).sum());
        let found = Found { inputs_agree: inputs.is_empty(), ..Found::new(Kind::Order, pair) };
        let found = if pairing.is_complete() {
            judge(sides, &pairing, found)?
        } else if has_terms_of_its_own(sides, &pairing) {
            let blamed = usize::from(pairing.left[1].len() >= pairing.left[0].len());
            let user = |nth: usize| {
                let users = pairing.left[nth].iter().map(|&at| pairing.sums[nth].terms[at].user);
                vec![users.min_by_key(|&user| sides[nth].node(user).time).unwrap_or(pair[nth].node)]
            };
            Some(Found { kind: Kind::Terms, blamed, nodes: [user(0), user(1)], ..found })
        } else {
            return None;
        };
        self.found.extend(found.map(|found| (self.root, found)));
        // A leaf is best shown with the operation that takes it.
        for &terms in &pairing.pairs {
            let terms = pairing.terms(terms);
            for operands in operands(sides, terms).unwrap_or_default() {
                self.push(operands, terms.map(|term| term.user));
            }
        }
        Some(())
    }
}

/// Whether most terms are paired, and the others depend on inputs that the other side's do not.
fn has_terms_of_its_own(sides: &[Side; 2], pairing: &Pairing) -> bool {
    let [a, b] = [0, 1].map(|nth| {
        let terms = pairing.left[nth].iter().map(|&at| &pairing.sums[nth].terms[at]);
        HashSet::<_>::from_iter(terms.map(|term| term.support(&sides[nth])))
    });
    !pairing.pairs.is_empty() && a.is_disjoint(&b)
}

/// The values by which two terms differ, in pairs. `None` if they are not made alike.
fn operands(sides: &[Side; 2], terms: [&Term; 2]) -> Option<Vec<Pair>> {
    let [a, b] = terms;
    let [x, y] = [0, 1].map(|nth| terms[nth].number(&sides[nth]));
    if key(x) == key(y) {
        return Some(Vec::new());
    }
    let (Some(a2), Some(b2)) = (a.second, b.second) else {
        let whole = [a.whole(&sides[0])?, b.whole(&sides[1])?];
        let is_unscaled = |term: &Term| term.second.is_none() || term.scale.abs() == 1.0;
        let is_alike = a.scale.abs() == b.scale.abs() && is_unscaled(a) && is_unscaled(b);
        let agree = key(sides[0].number(whole[0])) == key(sides[1].number(whole[1]));
        return is_alike.then(|| if agree { Vec::new() } else { vec![whole] });
    };
    let number = |nth: usize, node: u32| sides[nth].numbers[node as usize];
    let likeness = |[a, b]: [u32; 2]| {
        let (x, y) = (number(0, a).abs(), number(1, b).abs());
        let [f, g] =
            [(0, a), (1, b)].map(|(nth, node)| sides[nth].formula(Edge::to(node)).unsigned());
        match sides[0].support(a) == sides[1].support(b) {
            _ if key(x) == key(y) || f == g => 4,
            true => 1 + u32::from(is_close(x, y)),
            false => 0,
        }
    };
    let ways = [[[a.first, b.first], [a2, b2]], [[a.first, b2], [a2, b.first]]];
    let best = ways.into_iter().max_by_key(|way| likeness(way[0]) + likeness(way[1]))?;
    let differing =
        best.into_iter().filter(|&[a, b]| key(number(0, a).abs()) != key(number(1, b).abs()));
    let oriented = |[a, b]: [u32; 2]| {
        [Edge::to(a), Edge::to(b).times((number(0, a) < 0.0) != (number(1, b) < 0.0))]
    };
    let differing = Vec::from_iter(differing.map(oriented));
    let is_alike = a.scale.abs() == b.scale.abs() && likeness(best[0]) + likeness(best[1]) >= 4;
    (is_alike && !differing.is_empty()).then_some(differing)
}

/// What two sums of the same terms do differently, if anything. The outer `None` is for a
/// difference that rounding can't make.
fn judge(sides: &[Side; 2], pairing: &Pairing, found: Found) -> Option<Option<Found>> {
    let (partials, pair) = (pairing.partials(sides), found.pair);
    if found.inputs_agree
        && let Some(flush) = flushing(sides, pairing, &found)
    {
        return Some(Some(flush));
    }
    if let Some(blamed) = (0..2).find(|&nth| pairing.sums[nth].cancelled.is_some())
        && pairing.sums[1 - blamed].cancelled.is_none()
    {
        let mut nodes = found.nodes.clone();
        nodes[blamed] = pairing.sums[blamed].cancelled.into_iter().collect();
        return Some(Some(Found { kind: Kind::Compensation, blamed, nodes, ..found }));
    }
    if let Some(narrower) = narrower(sides, &partials, &found) {
        return Some(Some(narrower));
    }

    // The first partial sum that a side has and the other does not.
    let own = |nth: usize| {
        let own = partials[nth]
            .iter()
            .filter(|(id, _)| *id & 1 == 0 && !partials[1 - nth].contains_key(id));
        own.map(|(_, &node)| node).min_by_key(|&node| sides[nth].node(node).time)
    };
    // The first product that a side rounds and the other fuses, with what fuses it.
    let rounded = |nth: usize| {
        let users = pairing.pairs.iter().map(|&at| pairing.terms(at).map(|term| term.user));
        let rounded = users.filter(|users| {
            let (own, side) = (users[nth], &sides[nth]);
            (side.node(own).op, sides[1 - nth].node(users[1 - nth]).op)
                == (Op::Multiply, Op::MultiplyAdd)
                && side.unrounded(own) != side.numbers[own as usize]
        });
        rounded.min_by_key(|users| sides[nth].node(users[nth]).time).map(|users| (nth, users))
    };
    let first_matrix = |nth: usize| {
        pairing.sums[nth].nodes.keys().copied().find(|&node| sides[nth].node(node).op == Op::Matrix)
    };
    let showing = |kind, nodes: [Option<u32>; 2]| {
        let blamed = usize::from(nodes[1].is_some());
        let nodes = [0, 1].map(|nth| vec![nodes[nth].unwrap_or(pair[nth].node)]);
        Found { kind, blamed, nodes, ..found.clone() }
    };
    let [matrices, orders] = [[0, 1].map(first_matrix), [0, 1].map(own)];
    let difference = if matrices != [None; 2] {
        Some(showing(Kind::Matrix, matrices))
    } else if orders != [None; 2] {
        Some(showing(Kind::Order, orders))
    } else if let Some((nth, users)) = rounded(0).or(rounded(1)) {
        let takes =
            |node: &u32| sides[nth].node(*node).operands.iter().any(|edge| edge.node == users[nth]);
        let mut nodes = users.map(|user| vec![user]);
        nodes[nth].extend(pairing.sums[nth].nodes.keys().copied().find(takes));
        Some(Found { kind: Kind::Fusion, blamed: 1 - nth, nodes, ..found }.narrowed(sides))
    } else if found.inputs_agree {
        return None;
    } else {
        None
    };
    is_within_rounding(sides, pairing, pair).then_some(difference)
}

/// Whether the two totals are no further apart than their terms and their roundings can put them.
fn is_within_rounding(sides: &[Side; 2], pairing: &Pairing, pair: Pair) -> bool {
    let numbers = pairing
        .pairs
        .iter()
        .map(|&at| [0, 1].map(|nth| pairing.terms(at)[nth].number(&sides[nth])));
    let (size, moved) =
        numbers.fold((0.0, 0.0), |(size, moved), [x, y]| (size + x.abs(), moved + (x - y).abs()));
    let nodes = (0..2)
        .flat_map(|nth| pairing.sums[nth].nodes.keys().map(move |&node| sides[nth].node(node)));
    // A matrix unit may cut each of its products short.
    let error = nodes.map(|node| {
        let relative = size * 0.5f64.powi(node.mantissa.into());
        node.operands.len() as f64 * (relative + node.value.dtype.least_positive())
    });
    let distance = (sides[0].number(pair[0]) - sides[1].number(pair[1])).abs();
    !size.is_finite() || distance <= moved + error.sum::<f64>()
}

/// The first partial sum that one side keeps in fewer bits than the other, and loses some of.
fn narrower(sides: &[Side; 2], partials: &Partials, found: &Found) -> Option<Found> {
    [1, 0].into_iter().find_map(|blamed| {
        let (side, other) = (&sides[blamed], &sides[1 - blamed]);
        let mantissas =
            |nth: usize| partials[nth].values().map(move |&node| sides[nth].node(node).mantissa);
        let (least, most) = (mantissas(blamed).min()?, mantissas(1 - blamed).max()?);
        // In another order, both may still round a few partial sums to fewer bits.
        let count = |nth| mantissas(nth).filter(|&mantissa| mantissa <= least).count();
        let rounds_more = count(blamed) > 2 * count(1 - blamed);
        let losses = partials[blamed].iter().filter_map(|(id, &node)| {
            let (twin, kept) = (partials[1 - blamed].get(id).copied(), side.node(node).mantissa);
            let wider = twin
                .map(|twin| other.node(twin).mantissa)
                .or((rounds_more && kept == least).then_some(most))?;
            let loses = side.unrounded(node) != side.numbers[node as usize];
            (kept < wider && loses).then_some((node, twin, wider))
        });
        let (node, twin, wider) = losses.min_by_key(|&(node, ..)| side.node(node).time)?;
        let mut nodes = found.nodes.clone();
        nodes[blamed] = vec![node];
        let twin = twin.or(side.twin(node, other).map(|twin| twin.node));
        twin.inspect(|&twin| nodes[1 - blamed] = vec![twin]);
        let kind = Kind::Precision { kept: side.node(node).mantissa, wider };
        let found = Found { kind, blamed, nodes, ..found.clone() };
        Some(if twin.is_some() { found.narrowed(sides) } else { found })
    })
}

/// Whether the difference is that one side takes subnormal factors, products or sums for zero.
fn flushing(sides: &[Side; 2], pairing: &Pairing, found: &Found) -> Option<Found> {
    let totals = [0, 1].map(|nth| sides[nth].number(found.pair[nth]));
    [1, 0].into_iter().find_map(|blamed| {
        let (side, sum) = (&sides[blamed], &pairing.sums[blamed]);
        let is_tiny = |number: f64, node: u32| {
            number != 0.0 && number.abs() < least_normal(side.node(node).value.dtype)
        };
        let drops = |node: u32| {
            let (exact, got) = (side.unrounded(node), side.numbers[node as usize]);
            let least = side.node(node).value.dtype.least_positive();
            got == 0.0 && is_tiny(exact, node) && exact.abs() > least / 2.0
        };
        let tiny = sum.terms.iter().filter(|term| {
            term.factors().any(|node| side.node(node).value.is_subnormal())
                || is_tiny(term.number(side), term.user)
        });
        let (lost, user) =
            tiny.fold((0.0, None), |(lost, _), term| (lost + term.number(side), Some(term.user)));
        let gap = totals[1 - blamed] - totals[blamed];
        let accounts = (gap - lost).abs() < gap.abs() / 2.0;
        let node =
            sum.nodes.keys().copied().find(|&node| drops(node)).or(user.filter(|_| accounts))?;
        let mut nodes = found.nodes.clone();
        nodes[blamed] = vec![node];
        let twin = side.twin(node, &sides[1 - blamed]).map(|twin| twin.node);
        twin.filter(|twin| pairing.sums[1 - blamed].nodes.contains_key(twin))
            .inspect(|&twin| nodes[1 - blamed] = vec![twin]);
        let kind = Kind::Flush { is_matrix: side.node(node).op == Op::Matrix };
        Some(Found { kind, blamed, nodes, ..found.clone() })
    })
}
