//! Showing by experiment that a change at one line removes that line's part of the drift.

use super::suspect::{Suspect, suspects};
use super::tracer::Tracer;
use crate::experiment::{Experiments, Gap, RunConfig};
use crate::explain::cause::Cause;
use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::mem::discriminant;
use warpdiff_cxx::arithmetic::{FloatOverrides, Rewrite, lines};
use warpdiff_cxx::sources;
use warpdiff_hal::{Build, Place, Sources, is_prebuilt};

/// The most `#if`s that are tried for one line.
const CONDITIONS: usize = 3;

/// Both sides' C++.
pub struct Source {
    builds: [Build; 2],
    files: [Sources; 2],
    /// The changes that the log has.
    logged: RefCell<HashSet<String>>,
}

/// A change that has removed a line's part of the drift.
pub struct Confirmation {
    /// `the #if at k.cu:2 true on both sides`.
    pub change: String,
    /// The gap that is left with it.
    pub gap: Gap,
}

/// A change at a line, to both sides.
struct Edit<'a> {
    what: String,
    sides: [RunConfig<'a>; 2],
    /// Whether it is meant to give one side the other's code, and so to leave the other as it is.
    keeps_one: bool,
}

fn short(place: &Place) -> String {
    format!("{}:{}", place.file.file_name().unwrap_or_default().display(), place.line)
}

fn edited<'a>(
    sides: &[RunConfig<'a>; 2],
    change: impl Fn(usize, &mut FloatOverrides),
) -> [RunConfig<'a>; 2] {
    [0, 1].map(|nth| sides[nth].overriding(|floats| change(nth, floats)))
}

impl Source {
    /// `None` if either side is a compiled module, or Triton's.
    pub fn of(experiments: &Experiments, sides: &[RunConfig; 2]) -> Option<Self> {
        let gather = |side: &RunConfig| {
            let build = experiments.test.build(side.backend.target()).ok()?;
            (!is_prebuilt(&build.source) && !build.is_triton()).then_some(())?;
            Some((sources::gather(&build.source, &build.include, &build.defines).ok()?, build))
        };
        let [(a, first), (b, second)] = [gather(&sides[0])?, gather(&sides[1])?];
        Some(Self { builds: [first, second], files: [a, b], logged: RefCell::default() })
    }

    /// Tries the changes that would remove a cause at a suspect's line, from `sides` that have it.
    /// `functions` are those of the math library that are in question.
    pub fn confirm<'a>(
        &self,
        tracer: &Tracer<'a>,
        sides: &[RunConfig<'a>; 2],
        (suspect, cause): (&Suspect, Option<Cause>),
        functions: &BTreeSet<String>,
    ) -> Option<Confirmation> {
        let (experiments, at) = (tracer.experiments, short(suspect.place()?));
        let mut places = [0, 1].map(|side| suspect.places_on(side)).concat();
        places.sort_by_key(|place| (place.file.clone(), place.line));
        places.dedup();
        let edits = match cause {
            Some(Cause::FmaContraction) => {
                let sides = edited(sides, |nth, floats| {
                    floats.rewrites.extend(lines::unfuse(&self.files[nth], &places))
                });
                vec![Edit { what: format!("no fusing at {at} alone"), sides, keeps_one: false }]
            }
            Some(Cause::MathLibrary) => {
                let sides = edited(sides, |_, floats| {
                    (floats.math, floats.math_lines) = (functions.clone(), places.clone())
                });
                vec![Edit {
                    what: format!("one math library at {at} alone"),
                    sides,
                    keeps_one: false,
                }]
            }
            Some(Cause::FlushToZero | Cause::FastMath | Cause::Nondeterminism) => Vec::new(),
            _ => self.same_code(sides, suspect, &places),
        };
        edits.into_iter().find_map(|Edit { what, sides: after, keeps_one }| {
            let moves = |nth: usize| {
                experiments.gap(&sides[nth], &after[nth]).ok().map(|gap| !gap.is_none())
            };
            let moved = usize::from(moves(0)?) + usize::from(moves(1)?);
            (moved == 1 || moved == 2 && !keeps_one).then_some(())?;
            let gap = experiments.gap(&after[0], &after[1]).ok()?;
            if self.logged.borrow_mut().insert(what.clone()) {
                experiments.note(format!("  with {what}"), Ok(gap));
            }
            let is_gone = || {
                let left = suspects(&tracer.trace(&after));
                let kind = |it: &Suspect| discriminant(&it.divergence().kind);
                !left.is_empty()
                    && !left.iter().any(|it| it.overlaps(suspect) && kind(it) == kind(suspect))
            };
            (gap.is_none() || is_gone()).then_some(Confirmation { change: what, gap })
        })
    }

    /// The changes that may give both sides the same code at a line.
    fn same_code<'a>(
        &self,
        sides: &[RunConfig<'a>; 2],
        suspect: &Suspect,
        places: &[Place],
    ) -> Vec<Edit<'a>> {
        let mut edits = Vec::new();
        let mut add = |what: String, rewrites: [Option<Rewrite>; 2]| {
            let sides = edited(sides, |nth, floats| floats.rewrites.extend(rewrites[nth].clone()));
            edits.push(Edit { what, sides, keeps_one: true });
        };
        for condition in lines::deciding(&self.files[1], places).into_iter().take(CONDITIONS) {
            for holds in [false, true] {
                let what =
                    format!("the condition at {} {holds} on both sides", short(&condition.place));
                add(what, [0, 1].map(|_| Some(condition.force(holds))));
            }
        }
        for (from, to) in [(0, 1), (1, 0)] {
            let only = |rewrite| [0, 1].map(|nth| Some(&rewrite).filter(|_| nth == to).cloned());
            let is_own =
                |(name, value): &(&String, &String)| match self.builds[to].defines.get(*name) {
                    Some(other) => other != *value && from == 0,
                    None => true,
                };
            for (name, value) in self.builds[from].defines.iter().filter(is_own).take(CONDITIONS) {
                let rewrite = Rewrite::Macro { name: name.clone(), value: value.clone() };
                add(format!("{name} as {value} on both sides"), only(rewrite));
            }
            if let [Some(theirs), Some(ours)] =
                [from, to].map(|nth| suspect.divergence().sides[nth].place())
                && let Some(rewrite) =
                    lines::replace(&self.files[to], ours, (&self.files[from], theirs))
            {
                add(format!("{} in place of {}", short(theirs), short(ours)), only(rewrite));
            }
        }
        edits
    }
}
