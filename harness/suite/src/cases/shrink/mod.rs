//! Shrinking a failure: first its parameters, then its values.

mod params;
mod values;

use super::edges;
use super::search::Search;
use crate::{Change, Recipe, Test};
use proptest::num::u64::BinarySearch;
use proptest::strategy::ValueTree;
use std::collections::HashSet;
use std::ops::ControlFlow::{self, Continue};

/// Runs cases in order, and gives the position of the first that has the failure. `Break` ends
/// the shrinking.
pub type Judge<'a> = dyn FnMut(&[Recipe]) -> ControlFlow<(), Option<usize>> + 'a;

/// Whether a simpler failure was found, unless the judge has called a halt.
type Step = ControlFlow<(), bool>;

impl Test {
    /// The simplest case that is found to fail as `failure` does. Each case that `judge` gets is
    /// one that the spec admits. With `flatten` unset, a failure that does not depend on its data
    /// keeps random values, on which a real GPU is likelier to show it than on zeros.
    pub fn shrink(&self, failure: &Recipe, flatten: bool, judge: &mut Judge) -> Recipe {
        let search = Search::new(&self.space, failure.seed);
        let units = edges::units(self, &search);
        let best = failure.clone();
        let mut shrinker =
            Shrinker { test: self, search, units, judge, best, tried: HashSet::new() };
        let _ = shrinker.run(flatten);
        shrinker.best
    }
}

struct Shrinker<'a, 'j> {
    test: &'a Test,
    search: Search<'a>,
    units: Vec<u64>,
    judge: &'a mut Judge<'j>,
    /// The simplest failure so far.
    best: Recipe,
    /// The cases that are known to pass, or have been bettered.
    tried: HashSet<String>,
}

impl Shrinker<'_, '_> {
    fn run(&mut self, flatten: bool) -> ControlFlow<()> {
        self.drop_extras()?;
        self.params()?;
        while self.other_data()? {
            self.params()?;
        }
        self.drop_extras()?;
        if self.values(flatten)? {
            // Planted elements move with the shape's end, where random ones fall off it.
            self.params()?;
            self.round_plants()?;
        }
        Continue(())
    }

    /// Takes the first of the candidates that fails.
    fn attempt(&mut self, candidates: impl IntoIterator<Item = Recipe>) -> Step {
        let key = |recipe: &Recipe| format!("{recipe:?}");
        let mut seen = HashSet::from([key(&self.best)]);
        let mut open: Vec<_> = candidates.into_iter().collect();
        open.retain(|case| {
            !self.tried.contains(&key(case)) && self.test.admits(case) && seen.insert(key(case))
        });
        let found = if open.is_empty() { None } else { (self.judge)(&open)? };
        self.tried.extend(open.iter().take(found.unwrap_or(usize::MAX)).map(key));
        if let Some(at) = found {
            self.tried.insert(key(&std::mem::replace(&mut self.best, open.swap_remove(at))));
        }
        Continue(found.is_some())
    }

    /// proptest's steps from `count`, which fails, toward 0. `case` gives the case for a count.
    /// The result is the least count that was seen to fail.
    fn bisect(
        &mut self,
        mut count: u64,
        case: impl Fn(&Self, u64) -> Option<Recipe>,
    ) -> ControlFlow<(), u64> {
        let mut steps = BinarySearch::new(count);
        let mut more = steps.simplify();
        while more {
            let candidate = case(self, steps.current());
            let fails = candidate.as_ref() == Some(&self.best) || self.attempt(candidate)?;
            if fails {
                count = steps.current();
            }
            more = if fails { steps.simplify() } else { steps.complicate() };
        }
        Continue(count)
    }

    /// Removes each edit and planted value that the failure can do without.
    fn drop_extras(&mut self) -> ControlFlow<()> {
        self.attempt([Recipe::new(self.best.params.clone(), self.best.seed)])?;
        for at in (0..self.best.planted.len()).rev() {
            let mut case = self.best.clone();
            case.planted.remove(at);
            self.attempt([case])?;
        }
        for at in (0..self.best.edits.len()).rev() {
            let mut case = self.best.clone();
            case.edits.remove(at);
            self.attempt([case])?;
        }
        Continue(())
    }

    /// The case, with its planted elements and edited rows moved inside its shapes.
    fn fitted(&self, mut case: Recipe) -> Recipe {
        let model = Recipe::new(case.params.clone(), 0);
        let planted = case.planted.iter_mut().map(|plant| (&plant.buffer, &mut plant.at));
        let edited = case.edits.iter_mut().filter_map(|edit| match &mut edit.change {
            Change::EqualRows(at) | Change::NegativeRows(at) => Some((&edit.buffer, at)),
            _ => None,
        });
        for (name, at) in planted.chain(edited) {
            let shape = self.test.buffers.get(name).and_then(|b| self.test.shape(b, &model).ok());
            for (at, length) in at.iter_mut().zip(shape.unwrap_or_default()) {
                *at = length.saturating_sub(1).min(*at);
            }
        }
        case
    }
}

/// `x` with no decimals, then with one, two and three, as far as that is shorter than it is.
fn rounded(x: f64) -> impl Iterator<Item = f64> {
    // Adding zero turns -0 into +0.
    let coarser = [1.0, 10.0, 100.0, 1000.0].map(|scale| (x * scale).round() / scale + 0.0);
    [0.0, 1.0, -1.0].into_iter().chain(coarser).take_while(move |&y| y != x && y.is_finite())
}
