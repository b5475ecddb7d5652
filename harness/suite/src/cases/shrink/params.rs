//! Shrinking parameters. Each moves toward its origin, the value that is nearest to zero.

use super::{Shrinker, Step, edges, rounded};
use crate::data::stream::word;
use crate::params::Domain;
use crate::{Number, Recipe};
use std::collections::BTreeSet;
use std::ops::ControlFlow::{self, Continue};

/// Values beside the origin that count as edges.
const FIRST_VALUES: u64 = 9;
/// Multiples of each block's and wave's size that have edges.
const MULTIPLES: u64 = 8;
/// A parameter that ends up this near its origin has every smaller value tried.
const EXHAUSTIVE: u64 = 130;
/// Other seeds to try, and how many of the next smaller values and edges with each.
const SEEDS: u64 = 6;
const NEIGHBOURS: usize = 3;

/// Where a parameter is, in steps from its origin.
#[derive(Clone, Copy)]
struct Axis<'a> {
    param: usize,
    domain: &'a Domain,
    origin: u64,
    index: u64,
    /// One more than the domain has, for a `[[case]]` that lies outside it.
    distance: u64,
}

impl Axis<'_> {
    fn at(self, distance: u64) -> u64 {
        if self.index < self.origin { self.origin - distance } else { self.origin + distance }
    }

    fn is_continuous(self) -> bool {
        matches!(self.domain, Domain::Floats { step: None, .. })
    }
}

impl<'a> Shrinker<'a, '_> {
    /// Shrinks each parameter in turn, until none moves.
    pub(super) fn params(&mut self) -> ControlFlow<()> {
        let count = self.search.space.params.len();
        loop {
            let before = self.best.params.clone();
            (0..count).try_for_each(|param| self.param(param))?;
            if self.best.params == before {
                let near = self.stepped().filter(|axis| axis.distance <= EXHAUSTIVE);
                let cases = near.flat_map(|axis| self.moves(axis, 0..axis.distance));
                if !self.attempt(cases.collect::<Vec<_>>())? {
                    return Continue(());
                }
            }
        }
    }

    /// Whether a smaller size fails may hang on one element's value, so tries those with other data.
    pub(super) fn other_data(&mut self) -> Step {
        if !self.test.buffers.values().any(|buffer| buffer.is_random()) {
            return Continue(false);
        }
        let mut smaller = Vec::new();
        for axis in self.stepped() {
            let mut distances = BTreeSet::from_iter((0..axis.distance).rev().take(NEIGHBOURS));
            distances.extend(self.edges(axis).into_iter().rev().take(NEIGHBOURS));
            smaller.extend(self.moves(axis, distances));
        }
        let reseeded = |case: &Recipe, turn| Recipe {
            seed: word(case.seed, turn) & Recipe::MAX_SEED,
            ..case.clone()
        };
        self.attempt((0..SEEDS).flat_map(|turn| smaller.iter().map(move |c| reseeded(c, turn))))
    }

    fn param(&mut self, param: usize) -> ControlFlow<()> {
        let axis = self.axis(param);
        if axis.is_continuous() {
            return self.float(axis);
        }
        // A failure need not be monotonic in a size, so the smaller edges go first, in order.
        let edges = self.edges(axis);
        self.attempt(self.moves(axis, edges))?;
        // One that needs a certain remainder keeps it in steps of a wave or a block.
        for stride in self.units.clone().into_iter().rev().chain([1]) {
            let axis = self.axis(param);
            let (count, rest) = (axis.distance / stride, axis.distance % stride);
            self.bisect(count, |this, count| match count * stride + rest {
                distance if distance < axis.distance => this.moved(axis, distance),
                _ => None,
            })?;
        }
        Continue(())
    }

    /// A float is simpler for having fewer digits.
    fn float(&mut self, axis: Axis) -> ControlFlow<()> {
        let Some(Number::Float(x)) = self.value(axis.param) else { return Continue(()) };
        let origin = axis.domain.at(axis.origin);
        let mut simpler: Vec<_> = rounded(x).map(Number::Float).collect();
        if !axis.domain.contains(Number::Float(0.0)) {
            simpler.insert(0, origin);
        }
        let simpler = simpler.into_iter().take_while(|&value| value != Number::Float(x));
        let cases: Vec<_> = simpler.map(|value| self.with(axis.param, value)).collect();
        self.attempt(cases)?;
        Continue(())
    }

    fn value(&self, param: usize) -> Option<Number> {
        self.best.params.get(self.search.space.params.get_index(param)?.0).copied()
    }

    fn axis(&self, param: usize) -> Axis<'a> {
        let domain = &self.search.space.params[param];
        let value = self.value(param).unwrap_or(domain.at(0));
        let (origin, index) = (domain.nearest(Number::Int(0)), domain.nearest(value));
        let distance = index.abs_diff(origin).saturating_add((!domain.contains(value)).into());
        Axis { param, domain, origin, index, distance }
    }

    fn stepped(&self) -> impl Iterator<Item = Axis<'a>> {
        let axes = (0..self.search.space.params.len()).map(|param| self.axis(param));
        axes.filter(|axis| !axis.is_continuous())
    }

    /// The distances of the edges between the origin and the parameter's value.
    fn edges(&self, axis: Axis) -> BTreeSet<u64> {
        let multiples = |&unit: &u64| (1..=MULTIPLES).map(move |n| unit.saturating_mul(n));
        let sizes = self.units.iter().flat_map(multiples).chain((0..64).map(|bit| 1 << bit));
        let indices = sizes.flat_map(|size| edges::around(axis.domain, size));
        let distances = indices.filter_map(|(index, _)| index.checked_sub(axis.origin));
        distances.chain(0..FIRST_VALUES).filter(|&distance| distance < axis.distance).collect()
    }

    fn with(&self, param: usize, value: Number) -> Recipe {
        let mut case = self.best.clone();
        let name = self.search.space.params.get_index(param).map(|(name, _)| name.clone());
        case.params.extend(name.map(|name| (name, value)));
        self.fitted(case)
    }

    fn moves(&self, axis: Axis, distances: impl IntoIterator<Item = u64>) -> Vec<Recipe> {
        distances.into_iter().filter_map(|distance| self.moved(axis, distance)).collect()
    }

    /// The case with one parameter moved. Where `where` ties others to it, they shrink too.
    fn moved(&self, axis: Axis, distance: u64) -> Option<Recipe> {
        let index = axis.at(distance);
        let case = self.with(axis.param, axis.domain.at(index));
        if self.test.admits(&case) {
            return Some(case);
        }
        let axes = (0..self.search.space.params.len()).map(|param| self.axis(param));
        let (mut point, mut region): (Vec<_>, Vec<_>) =
            axes.map(|a| (a.index, a.origin.min(a.index)..=a.origin.max(a.index))).unzip();
        (point[axis.param], region[axis.param]) = (index, index..=index);
        let point = self.search.repair(point, &region).ok()??;
        Some(self.fitted(Recipe { params: self.search.params(&point), ..self.best.clone() }))
    }
}
