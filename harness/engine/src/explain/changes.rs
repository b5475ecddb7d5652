//! The changes that align two builds' arithmetic, and the least set of them that will do.

use super::cause::Cause;
use crate::experiment::{Experiments, Gap, RunConfig};
use std::collections::BTreeSet;
use warpdiff_hal::Fault;

/// Pairs of configurations whose outputs should agree. Normally there is one pair, of the two
/// backends. Where their wave widths differ, each is paired with an emulator of its own width.
pub type Links<'a> = [[RunConfig<'a>; 2]];

/// Some changes, made to both sides.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Changes {
    pub contraction: bool,
    pub flush: bool,
    pub fast: bool,
    /// The functions that come from the shared library.
    pub math: BTreeSet<String>,
}

impl Changes {
    pub fn all(math: BTreeSet<String>) -> Self {
        Self { contraction: true, flush: true, fast: true, math }
    }

    /// The changes of flags that remove these causes.
    pub fn removing(causes: &[Cause]) -> Self {
        let [contraction, flush, fast] =
            [Cause::FmaContraction, Cause::FlushToZero, Cause::FastMath]
                .map(|it| causes.contains(&it));
        Self { contraction, flush, fast, math: BTreeSet::new() }
    }

    pub fn apply<'a>(&self, config: &RunConfig<'a>) -> RunConfig<'a> {
        config.overriding(|floats| {
            floats.contraction = if self.contraction { Some(false) } else { floats.contraction };
            floats.flush = if self.flush { Some(false) } else { floats.flush };
            floats.strict |= self.fast;
            floats.math = self.math.clone();
        })
    }

    /// The gap that is left with these changes.
    pub fn gap(&self, experiments: &Experiments, links: &Links) -> Result<Gap, Fault> {
        links.iter().try_fold(Gap::default(), |sum, [a, b]| {
            Ok(sum.plus(experiments.gap(&self.apply(a), &self.apply(b))?))
        })
    }

    /// `contraction off, no flushing`.
    pub fn describe(&self) -> String {
        let parts = [
            (self.contraction, "contraction off"),
            (self.flush, "no flushing"),
            (self.fast, "no fast math"),
            (!self.math.is_empty(), "one math library"),
        ];
        Vec::from_iter(parts.into_iter().filter_map(|(on, text)| on.then_some(text))).join(", ")
    }

    /// Takes away each change that makes no difference to `gap`, the gap with them all.
    ///
    /// Where two changes overlap the broader goes first, so that the narrower is named: NVIDIA's
    /// fast math also flushes, and AMD's also fuses.
    pub fn least(self, experiments: &Experiments, links: &Links, gap: Gap) -> Self {
        let mut search = Search { experiments, links, changes: self, gap };
        let functions = Vec::from_iter(search.changes.math.iter().cloned());
        search.bisect(&functions);
        search.without("fast math as it was".into(), |changes| changes.fast = false);
        search.without("flushing as it was".into(), |changes| changes.flush = false);
        search.without("contraction as it was".into(), |changes| changes.contraction = false);
        search.changes
    }

    /// The same, but for the change that removes this cause.
    pub fn without(&self, cause: Cause) -> Self {
        Self {
            contraction: self.contraction && cause != Cause::FmaContraction,
            flush: self.flush && cause != Cause::FlushToZero,
            fast: self.fast && cause != Cause::FastMath,
            math: if cause == Cause::MathLibrary { BTreeSet::new() } else { self.math.clone() },
        }
    }

    pub fn causes(&self) -> Vec<Cause> {
        let causes = [
            (self.contraction, Cause::FmaContraction),
            (self.flush, Cause::FlushToZero),
            (self.fast, Cause::FastMath),
            (!self.math.is_empty(), Cause::MathLibrary),
        ];
        causes.into_iter().filter_map(|(needed, cause)| needed.then_some(cause)).collect()
    }
}

struct Search<'a> {
    experiments: &'a Experiments<'a>,
    links: &'a Links<'a>,
    changes: Changes,
    gap: Gap,
}

impl Search<'_> {
    /// Takes a change away for good, unless the gap then grows. Says whether it went.
    fn without(&mut self, what: String, undo: impl Fn(&mut Changes)) -> bool {
        let mut fewer = self.changes.clone();
        undo(&mut fewer);
        let same =
            |config| self.experiments.same(&self.changes.apply(config), &fewer.apply(config));
        if !self.links.iter().flatten().all(same) {
            match self
                .experiments
                .note(format!("  but {what}"), fewer.gap(self.experiments, self.links))
            {
                Some(gap) if !gap.exceeds(&self.gap) => self.gap = gap,
                _ => return false,
            }
        }
        self.changes = fewer;
        true
    }

    fn bisect(&mut self, functions: &[String]) {
        let what = match functions {
            [] => return,
            [_, _, _, _, ..] => format!("each side's own {} functions", functions.len()),
            few => format!("each side's own {}", few.join(", ")),
        };
        let gone =
            self.without(what, |changes| changes.math.retain(|name| !functions.contains(name)));
        if !gone && functions.len() > 1 {
            let (first, second) = functions.split_at(functions.len() / 2);
            self.bisect(first);
            self.bisect(second);
        }
    }
}
