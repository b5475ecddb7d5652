//! Graphs that are built by hand, with the host's own arithmetic.

use super::{Kind, compare};
use crate::graph::{Edge, Graph, Node, Op, Value};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use warpdiff_hal::Place;
use warpdiff_hal::trace::Function;
use warpdiff_numerics::Dtype;

/// A graph whose every node is on the line that was last set.
struct Builder {
    graph: Graph,
    line: u32,
}

impl Builder {
    fn node(&mut self, op: Op, dtype: Dtype, number: f64, operands: &[Edge]) -> Edge {
        let Graph { nodes, sites, lines, .. } = &mut self.graph;
        let (value, at) = (Value { dtype, bits: dtype.encode(number) }, nodes.len() as u32);
        let place = Place { file: "k.cu".into(), line: self.line };
        lines.insert(place.clone());
        sites.push((format!("{op:?}"), Some(place)));
        let (mantissa, operands) = (value.mantissa(), operands.into());
        nodes.push(Node { op, value, mantissa, site: Some(at), time: at, operands });
        Edge::to(at)
    }

    fn get(&self, edge: Edge) -> f32 {
        self.graph.value(edge).number() as f32
    }

    fn single(&mut self, op: Op, number: f32, operands: &[Edge]) -> Edge {
        self.node(op, Dtype::F32, number.into(), operands)
    }

    fn inputs(&mut self, numbers: &[f32]) -> Vec<Edge> {
        numbers.iter().map(|&number| self.single(Op::Input, number, &[])).collect()
    }

    fn add(&mut self, a: Edge, b: Edge) -> Edge {
        self.single(Op::Add, self.get(a) + self.get(b), &[a, b])
    }

    fn times(&mut self, a: Edge, by: f32) -> Edge {
        let b = self.single(Op::Constant, by, &[]);
        self.single(Op::Multiply, self.get(a) * by, &[a, b])
    }

    fn sum(&mut self, terms: &[Edge]) -> Edge {
        terms[1..].iter().fold(terms[0], |sum, &term| self.add(sum, term))
    }

    fn tree(&mut self, terms: &[Edge]) -> Edge {
        let [_, _, ..] = terms else { return terms[0] };
        let (left, right) = terms.split_at(terms.len() / 2);
        let (left, right) = (self.tree(left), self.tree(right));
        self.add(left, right)
    }

    fn root(&mut self, x: Edge) -> Edge {
        self.single(Op::Function(Function::Sqrt), self.get(x).sqrt(), &[x])
    }

    fn at(&mut self, line: u32) -> &mut Self {
        self.line = line;
        self
    }
}

/// The kinds and lines at which two builds part, or `None` if they agree. `build` is told which.
fn partings(build: impl Fn(&mut Builder, bool) -> Edge) -> Option<Vec<(Kind, u32)>> {
    let [a, b] = [false, true].map(|is_second| {
        let mut builder = Builder { graph: Graph::default(), line: 1 };
        builder.graph.roots = vec![build(&mut builder, is_second)];
        builder.graph
    });
    let found = compare([&a, &b]);
    let partings = found.divergences.iter().map(|it| (it.kind, it.place().unwrap().line));
    a.outputs().ne(b.outputs()).then(|| partings.collect())
}

fn terms() -> impl Strategy<Value = Vec<f32>> {
    prop::collection::vec(0.1f32..10.0, 4..40)
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(18), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_sum_in_another_order_is_only_that_whatever_follows(numbers in terms()) {
        let found = partings(|graph, is_second| {
            let terms = graph.inputs(&numbers);
            let sum = if is_second { graph.at(2).tree(&terms) } else { graph.at(2).sum(&terms) };
            let root = graph.at(3).root(sum);
            graph.times(root, 0.3)
        });
        prop_assert!(found.as_ref().is_none_or(|found| *found == [(Kind::Order, 2)]), "{found:?}");
    }

    #[test]
    fn a_dropped_term_is_never_an_order_however_small(numbers in terms(), last in 1e-5f32..1e-3) {
        let found = partings(|graph, is_second| {
            let terms = graph.inputs(&[&numbers[..], &[last]].concat());
            if is_second { graph.tree(&terms[..numbers.len()]) } else { graph.sum(&terms) }
        });
        prop_assert!(found.as_ref().is_none_or(|found| *found == [(Kind::Terms, 1)]), "{found:?}");
    }

    #[test]
    fn another_order_hides_no_loss_of_bits_or_other_constant_after_it(numbers in terms(), rounds: bool) {
        let found = partings(|graph, is_second| {
            let terms = graph.inputs(&numbers);
            let sum = if is_second { graph.tree(&terms) } else { graph.sum(&terms) };
            let root = graph.root(sum);
            match (rounds, is_second) {
                (true, true) => {
                    let number = graph.get(root).into();
                    graph.at(5).node(Op::Round, Dtype::Bf16, number, &[root])
                }
                (true, false) => root,
                (false, _) => graph.at(5).times(root, if is_second { 0.3 } else { 0.300_001 }),
            }
        });
        let harm = if rounds { Kind::Precision { kept: 7, wider: 23 } } else { Kind::Constant };
        prop_assert!(found.as_ref().is_some_and(|found| found.contains(&(harm, 5))), "{found:?}");
    }
}

#[test]
fn a_sign_that_differs_is_another_formula() {
    let found = partings(|graph, is_second| {
        let terms = graph.inputs(&[1.1, 2.3, 1e-6]);
        graph.sum(&[terms[0], terms[1], terms[2].times(is_second)])
    });
    assert!(matches!(found.unwrap()[..], [(Kind::Formula { .. }, 1)]));
}

#[test]
fn adding_and_subtracting_a_large_number_is_no_mere_order() {
    let found = partings(|graph, is_second| {
        let terms = graph.inputs(&[1.3, 2.4]);
        let sum = graph.sum(&terms);
        let large = graph.single(Op::Constant, 12_582_912.0, &[]);
        if is_second { graph.at(2).sum(&[sum, large, large.times(true)]) } else { sum }
    });
    assert!(matches!(found.unwrap()[..], [(Kind::Formula { .. }, 2)]));
}

#[test]
fn a_product_that_is_subtracted_from_itself_differs_by_its_fusion() {
    let found = partings(|graph, is_second| {
        let (x, by) = (graph.inputs(&[23.386_028])[0], graph.single(Op::Constant, 0.18, &[]));
        let product = graph.single(Op::Multiply, 23.386_028 * 0.18, &[x, by]);
        let fused = 23.386_028f32.mul_add(0.18, -graph.get(product));
        match is_second {
            true => graph.at(2).single(Op::MultiplyAdd, fused, &[x, by, product.times(true)]),
            false => graph.at(2).add(product, product.times(true)),
        }
    });
    assert_eq!(found.unwrap(), [(Kind::Fusion, 2)]);
}

#[test]
fn a_function_that_is_far_out_is_no_approximation() {
    let kinds = [2, 2000].map(|ulp| {
        let found = partings(|graph, is_second| {
            let x = graph.inputs(&[2.0])[0];
            let root = f32::from_bits(2f32.sqrt().to_bits() + if is_second { ulp } else { 0 });
            graph.single(Op::Function(Function::Sqrt), root, &[x])
        });
        found.unwrap()[0].0
    });
    assert_eq!(kinds, [Kind::Approximation, Kind::Formula { calls_function: false }]);
}

#[test]
fn a_value_that_was_lost_leaves_the_comparison_incomplete() {
    let [a, b] = [1.0, 1.5].map(|number| {
        let mut builder = Builder { graph: Graph::default(), line: 1 };
        let lost = builder.single(Op::Lost, number, &[]);
        builder.graph.roots = vec![builder.root(lost)];
        builder.graph
    });
    assert!(!compare([&a, &b]).is_complete);
}
