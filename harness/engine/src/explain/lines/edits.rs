//! The changes to a source that may remove one line's part of the drift.

use super::suspect::Suspect;
use crate::experiment::{Experiments, RunConfig};
use crate::explain::cause::Cause;
use std::collections::BTreeSet;
use warpdiff_cxx::arithmetic::{FloatOverrides, Rewrite, lines};
use warpdiff_cxx::sources;
use warpdiff_hal::{Build, Place, Sources};

/// The most `#if`s that are tried for one line.
const CONDITIONS: usize = 3;

/// Both sides' C++.
pub struct Source {
    builds: [Build; 2],
    files: [Sources; 2],
}

/// A change at a line, to both sides.
pub struct Edit<'a> {
    /// `no fusing at k.cu:7 alone`.
    pub what: String,
    pub sides: [RunConfig<'a>; 2],
    /// Whether it is meant to give one side the other's code, and so to leave the other as it is.
    pub keeps_one: bool,
    /// If it decides a condition: the first lines of the code that it keeps, and that it takes out.
    pub branches: [Option<Place>; 2],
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
            (!build.is_prebuilt()).then_some(())?;
            Some((sources::gather(&build.source, &build.include, &build.defines).ok()?, build))
        };
        let [(a, first), (b, second)] = [gather(&sides[0])?, gather(&sides[1])?];
        Some(Self { builds: [first, second], files: [a, b] })
    }

    /// The changes that would remove a cause at a suspect's line, from `sides` that have it.
    /// `functions` are those of the math library that are in question.
    pub fn edits<'a>(
        &self,
        sides: &[RunConfig<'a>; 2],
        (suspect, cause): (&Suspect, Option<Cause>),
        functions: &BTreeSet<String>,
    ) -> Vec<Edit<'a>> {
        let Some(at) = suspect.place().map(short) else { return Vec::new() };
        let mut places = [0, 1].map(|side| suspect.places_on(side)).concat();
        places.sort_by_key(|place| (place.file.clone(), place.line));
        places.dedup();
        match cause {
            Some(Cause::FmaContraction) => {
                let sides = edited(sides, |nth, floats| {
                    floats.rewrites.extend(lines::unfuse(&self.files[nth], &places))
                });
                vec![Edit {
                    what: format!("no fusing at {at} alone"),
                    sides,
                    keeps_one: false,
                    branches: [None, None],
                }]
            }
            Some(Cause::MathLibrary) => {
                let sides = edited(sides, |_, floats| {
                    (floats.math, floats.math_lines) = (functions.clone(), places.clone())
                });
                vec![Edit {
                    what: format!("one math library at {at} alone"),
                    sides,
                    keeps_one: false,
                    branches: [None, None],
                }]
            }
            Some(Cause::FlushToZero | Cause::FastMath | Cause::Nondeterminism) => Vec::new(),
            _ => self.same_code(sides, suspect, &places),
        }
    }

    /// The changes that may give both sides the same code at a line.
    fn same_code<'a>(
        &self,
        sides: &[RunConfig<'a>; 2],
        suspect: &Suspect,
        places: &[Place],
    ) -> Vec<Edit<'a>> {
        let mut edits = Vec::new();
        let mut add = |what: String, rewrites: [Option<Rewrite>; 2], branches| {
            let sides = edited(sides, |nth, floats| floats.rewrites.extend(rewrites[nth].clone()));
            edits.push(Edit { what, sides, keeps_one: true, branches });
        };
        for condition in lines::deciding(&self.files[1], places).into_iter().take(CONDITIONS) {
            for holds in [false, true] {
                let what =
                    format!("the condition at {} {holds} on both sides", short(&condition.place));
                add(
                    what,
                    [0, 1].map(|_| Some(condition.force(holds))),
                    [holds, !holds].map(|it| condition.first_line(it)),
                );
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
                add(format!("{name} as {value} on both sides"), only(rewrite), [None, None]);
            }
            if let [Some(theirs), Some(ours)] =
                [from, to].map(|nth| suspect.divergence().sides[nth].place())
                && let Some(rewrite) =
                    lines::replace(&self.files[to], ours, (&self.files[from], theirs))
            {
                add(
                    format!("{} in place of {}", short(theirs), short(ours)),
                    only(rewrite),
                    [None, None],
                );
            }
        }
        edits
    }
}

/// Triton compiles a function as it is on disk, so only its options can be changed.
pub fn of_triton<'a>(
    experiments: &Experiments,
    sides: &[RunConfig<'a>; 2],
    suspect: &Suspect,
) -> Vec<Edit<'a>> {
    let option = match suspect.cause() {
        Some(Cause::FmaContraction) => "enable_fp_fusion=False",
        // `tl.dot` takes TF32 wherever it is allowed, whatever `default_dot_input_precision` says.
        Some(Cause::Precision) if suspect.cuts_factors() => {
            "allowed_dot_input_precisions=('ieee',)"
        }
        _ => return Vec::new(),
    };
    let sides = edited(sides, |nth, floats| {
        let build = experiments.test.build(sides[nth].backend.target()).unwrap_or_default();
        floats.flags.get_or_insert(build.flags).push(option.into());
    });
    vec![Edit {
        what: format!("Triton's {option}"),
        sides,
        keeps_one: false,
        branches: [None, None],
    }]
}
