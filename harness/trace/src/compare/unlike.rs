//! Two values that are not made alike: how far back that goes, and what comes before it.

use super::library::is_library;
use super::side::{Side, Support};
use super::{Found, Kind, Pair, Walk, is_close};
use crate::graph::{Edge, Op};
use std::collections::{BTreeMap, HashMap};

/// The most nodes that are looked at behind one value.
const MOST_IN_REGION: usize = 1 << 15;
/// A function may make its operand's relative error this many times greater, as `exp` does.
const GROWTH: f64 = 128.0;

/// The nodes behind a value that the other side has nothing like.
#[derive(Default)]
struct Region {
    /// Each with whether something of another line, or of other inputs, takes it.
    nodes: BTreeMap<u32, bool>,
    /// The differing values that it starts from, each with the other side's.
    inputs: BTreeMap<u32, Edge>,
}

fn region(sides: &[Side; 2], nth: usize, start: u32, guessed: &HashMap<u32, Edge>) -> Region {
    let (side, other, mut region) = (&sides[nth], &sides[1 - nth], Region::default());
    let formula = |node| side.formula(Edge::to(node)).unsigned();
    let mut open = vec![(start, false)];
    while let Some((node, is_exit)) = open.pop().filter(|_| region.nodes.len() < MOST_IN_REGION) {
        let twin = || side.twin(node, other).filter(|_| formula(node) != formula(start));
        if side.node(node).op.is_leaf() || node != start && side.is_shared(node, other) {
            continue;
        } else if let Some(twin) = guessed.get(&node).copied().or_else(twin) {
            region.inputs.insert(node, twin);
        } else if let Some(known) = region.nodes.get_mut(&node) {
            *known |= is_exit;
        } else {
            region.nodes.insert(node, is_exit);
            let mark = |node| (side.graph.place(node), side.support(node));
            let operands = side.node(node).operands.iter();
            open.extend(operands.map(|edge| (edge.node, mark(edge.node) != mark(node))));
        }
    }
    region
}

/// Pairs the results of lines, and of calls, that both regions have.
fn guess(sides: &[Side; 2], regions: &[Region; 2], pair: Pair) -> [HashMap<u32, Edge>; 2] {
    let mut groups = HashMap::<(Option<u32>, Support), [Vec<u32>; 2]>::new();
    let is_one_file = sides[0].graph.place(pair[0].node).map(|place| &place.file)
        == sides[1].graph.place(pair[1].node).map(|place| &place.file);
    let line = |nth: usize, node| Some(sides[nth].graph.place(node).filter(|_| is_one_file)?.line);
    for (nth, side) in sides.iter().enumerate() {
        for (&node, _) in regions[nth].nodes.iter().filter(|(_, is_exit)| **is_exit) {
            // Partial sums of nearly the same terms are too easily taken for each other.
            let is_partial = matches!(side.node(node).op, Op::Add | Op::MultiplyAdd | Op::Matrix)
                && side.joins(side.node(node))
                && line(nth, node) == line(nth, pair[nth].node);
            if !is_partial && side.node(node).value.dtype.is_float() {
                groups.entry((line(nth, node), side.support(node))).or_default()[nth].push(node);
            }
        }
    }
    let mut guessed: [HashMap<u32, Edge>; 2] = Default::default();
    let number = |nth: usize, node: u32| sides[nth].numbers[node as usize];
    for ((at, _), [ours, theirs]) in groups {
        let is_only = ours.len() == 1 && theirs.len() == 1 && at != line(0, pair[0].node);
        for &a in &ours {
            let distance = |&b: &u32| (number(0, a).abs() - number(1, b).abs()).abs();
            let nearest = theirs.iter().copied().min_by(|x, y| distance(x).total_cmp(&distance(y)));
            if let Some(b) =
                nearest.filter(|&b| is_only || is_close(number(0, a).abs(), number(1, b).abs()))
            {
                let is_opposite = (number(0, a) < 0.0) != (number(1, b) < 0.0);
                guessed[0].insert(a, Edge::to(b).times(is_opposite));
                guessed[1].insert(b, Edge::to(a).times(is_opposite));
            }
        }
    }
    guessed
}

fn relative(x: f64, y: f64) -> f64 {
    Some((x - y).abs() / x.abs().max(y.abs())).filter(|ratio| !ratio.is_nan()).unwrap_or(1.0)
}

impl Walk<'_> {
    pub(super) fn unlike(&mut self, pair: Pair, users: [u32; 2]) {
        let sides = self.sides;
        let behind = |guessed: &[HashMap<u32, Edge>; 2]| {
            [0, 1].map(|nth| region(sides, nth, pair[nth].node, &guessed[nth]))
        };
        let mut regions = behind(&Default::default());
        self.spend(regions.iter().map(|region| region.nodes.len()).sum());
        // One side may do something more to what is the other's whole value.
        let extends = |nth: usize| {
            let (side, other, end) = (&sides[nth], &sides[1 - nth], pair[1 - nth].node);
            let mut operands =
                regions[nth].nodes.keys().flat_map(|&node| &side.node(node).operands);
            let formula = other.formula(Edge::to(end)).unsigned();
            formula != side.formula(pair[nth]).unsigned()
                && operands.any(|&edge| side.formula(edge).unsigned() == formula)
        };
        match (0..2).find(|&nth| extends(nth)) {
            Some(nth) => regions[1 - nth] = Region::default(),
            None => regions = behind(&guess(sides, &regions, pair)),
        }

        let mut moved: f64 = 0.0;
        for (nth, region) in regions.iter().enumerate() {
            for (&node, &twin) in &region.inputs {
                let inputs = if nth == 0 { [Edge::to(node), twin] } else { [twin, Edge::to(node)] };
                moved = moved.max(relative(sides[0].number(inputs[0]), sides[1].number(inputs[1])));
                self.push(inputs, pair.map(|edge| edge.node));
            }
        }
        let is_own = |nth: usize, node| {
            sides[nth].graph.place(node).is_some_and(|at| !sides[1 - nth].graph.lines.contains(at))
        };
        let approximates =
            |nth: usize, node| matches!(sides[nth].node(node).op, Op::Function(_) | Op::Divide);
        // The line that the other side lacks is the likeliest, then one with a function, and else the first.
        let nodes = [0, 1].map(|nth| {
            let mut nodes = Vec::from_iter(regions[nth].nodes.keys().copied());
            let side = &sides[nth];
            nodes.sort_by_key(|&node| (side.node(node).time, node));
            let likeliest = nodes.iter().copied().min_by_key(|&node| {
                (
                    side.graph.place(node).is_none(),
                    !is_own(nth, node),
                    !approximates(nth, node),
                    side.support(node) == Support::NONE,
                )
            });
            nodes.retain(|&node| {
                Some(side.graph.place(node)) == likeliest.map(|it| side.graph.place(it))
            });
            if nodes.is_empty() { vec![users[nth]] } else { nodes }
        });
        let rank = |nth: usize| {
            let has_function = nodes[nth].iter().any(|&node| approximates(nth, node));
            (!regions[nth].nodes.is_empty(), is_own(nth, nodes[nth][0]), has_function)
        };
        let blamed = usize::from(rank(1) >= rank(0));
        if (0..2).any(|nth| rank(nth).2) {
            self.note_call(pair);
        }
        let [x, y] = [0, 1].map(|nth| sides[nth].number(pair[nth]));
        let ulp = 0.5f64.powi(
            (0..2).map(|nth| sides[nth].node(pair[nth].node).mantissa).min().unwrap_or(0).into(),
        );
        let has_grown = relative(x, y) > GROWTH * moved + 4.0 * ulp;
        if moved == 0.0 || has_grown || (0..2).any(|nth| rank(nth).1) {
            let is_approximate = (0..2).any(|nth| rank(nth).2);
            let kind =
                Kind::Formula { calls_function: is_approximate || is_library(sides, pair, false) };
            let found =
                Found { blamed, nodes, inputs_agree: moved == 0.0, ..Found::new(kind, pair) };
            self.found.push((self.root, found));
        }
    }
}
