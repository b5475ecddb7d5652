//! The line at which each cause arises, and the causes that only the values can tell.
//!
//! A cause that lies in the flags is known from the experiments, and is traced with the other such
//! causes taken away. What no flag removes is traced with all of them taken away.

mod confirm;
mod edits;
mod elements;
mod origin;
mod remainder;
mod suspect;
mod tracer;

pub use remainder::Remainder;

use super::cause::{Arithmetic, Cause, Findings};
use super::changes::Changes;
use crate::experiment::{Experiments, RunConfig};
use confirm::Confirmation;
use edits::Source;
use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use suspect::{Suspect, suspects};
use tracer::Tracer;

/// The most lines that are named for one cause.
const LINES: usize = 3;

/// Two builds whose values can be followed.
pub struct Lines<'a> {
    tracer: Tracer<'a>,
    sides: &'a [RunConfig<'a>; 2],
    names: [&'a str; 2],
    source: Option<Source>,
    /// The changes at a line that the log has.
    logged: RefCell<HashSet<String>>,
}

impl<'a> Lines<'a> {
    /// `None`, with a note, if a side has no simulator here.
    pub fn open(
        experiments: &'a Experiments<'a>,
        sides: &'a [RunConfig<'a>; 2],
        names: [&'a str; 2],
        findings: &mut Findings,
    ) -> Option<Self> {
        let opened = Tracer::open(experiments, sides).inspect_err(|_| {
            let text =
                "naming the line takes both vendors' compilers, which `warpdiff setup` installs";
            findings.note("note", text);
        });
        Some(Self {
            tracer: opened.ok()?,
            sides,
            names,
            source: Source::of(experiments, sides),
            logged: RefCell::default(),
        })
    }

    /// The names that [`Self::open`] takes.
    pub fn names(arithmetics: &[Arithmetic; 2]) -> [&str; 2] {
        arithmetics.each_ref().map(|arithmetic| &*arithmetic.name)
    }

    fn with(&self, changes: &Changes) -> [RunConfig<'a>; 2] {
        self.sides.each_ref().map(|side| changes.apply(side))
    }

    fn confirm(
        &self,
        sides: &[RunConfig<'a>; 2],
        suspect: (&Suspect, Option<Cause>),
        functions: &BTreeSet<String>,
    ) -> Option<Confirmation> {
        let edits = match &self.source {
            Some(source) => source.edits(sides, suspect, functions),
            None if self.is_triton() => edits::of_triton(self.tracer.experiments, sides, suspect.0),
            None => Vec::new(),
        };
        edits.into_iter().find_map(|edit| self.try_edit(sides, edit, suspect.0))
    }

    /// Gives a cause this line.
    fn report(
        &self,
        cause: Cause,
        suspect: &Suspect,
        confirmed: Option<Confirmation>,
        findings: &mut Findings,
    ) {
        let simulators = [0, 1].map(|nth| self.tracer.name(nth, &self.sides[nth]));
        let (change, branches) = confirmed.map(|it| (it.change, it.branches)).unzip();
        let mut origin = origin::origin(suspect, simulators, change);
        let branch = branches.and_then(|branches| suspect.line_in(cause, branches));
        if let Some((nth, place)) = &branch {
            let side = &mut origin.sides[*nth];
            (side.place, side.source) = (Some(place.clone()), origin::source_line(place));
        }
        let place = branch.map(|(_, place)| place).or(suspect.place().cloned());
        findings.locate(cause, place, origin, suspect.text(cause, self.names));
        let remedy = match cause {
            Cause::Precision if suspect.cuts_factors() && self.is_triton() => {
                "give tl.dot the same input_precision on both sides: \"ieee\" keeps all of f32"
            }
            Cause::FmaContraction if self.is_triton() => {
                "launch with enable_fp_fusion=False, and write tl.fma() where fusing is meant"
            }
            _ => return,
        };
        findings.advise(cause, remedy);
    }

    fn is_triton(&self) -> bool {
        self.tracer.experiments.test.is_triton()
    }

    /// Finds the lines of the causes that the `needed` changes remove.
    pub fn of_changes(&self, needed: &Changes, findings: &mut Findings) {
        let aligned = self.with(needed);
        let floor = self.tracer.experiments.gap(&aligned[0], &aligned[1]).unwrap_or_default();
        let others =
            if floor.is_none() { Vec::new() } else { suspects(&self.tracer.trace(&aligned)) };
        for cause in needed.causes() {
            let sides = self.with(&needed.without(cause));
            let mut found = suspects(&self.tracer.trace(&sides));
            found.retain(|it| {
                let is_old = |other: &Suspect| other.overlaps(it) && other.cause() == it.cause();
                let fits = match cause {
                    Cause::MathLibrary => it.cause().is_none_or(|own| {
                        !matches!(own, Cause::SummationOrder | Cause::MatrixRounding)
                    }),
                    Cause::FastMath => true,
                    _ => it.cause() == Some(cause),
                };
                fits && !others.iter().any(is_old)
            });
            let mut named = Vec::<&Suspect>::new();
            for suspect in &found {
                let is_new = !named.iter().any(|it| it.overlaps(suspect));
                if !is_new
                    || named.len() == LINES
                    || !named.is_empty() && !suspect.divergence().inputs_agree
                {
                    continue;
                }
                let confirmed = self.confirm(&sides, (suspect, Some(cause)), &needed.math);
                let is_all =
                    confirmed.as_ref().is_some_and(|it| it.gap.differing <= floor.differing);
                self.report(cause, suspect, confirmed, findings);
                named.push(suspect);
                if is_all {
                    break;
                }
            }
        }
    }

    /// Finds the line at which a simulator's reruns part, if one is a simulator.
    pub fn of_reruns(experiments: &Experiments, config: &RunConfig, findings: &mut Findings) {
        if !findings.is_unplaced(Cause::Nondeterminism) {
            return;
        }
        let mut reruns = experiments.reruns(config).into_iter();
        let differs =
            |again: &RunConfig| experiments.run(again).ok() != experiments.run(config).ok();
        let Some(again) = reruns.find(differs).filter(|_| config.backend.device().emulated) else {
            return;
        };
        let (sides, name) = ([config.clone(), again], config.name());
        let Some(lines) =
            Lines::open(experiments, &sides, [&name, "its rerun"], &mut Findings::default())
        else {
            return;
        };
        if let Some(first) = suspects(&lines.tracer.trace(&sides)).first() {
            lines.report(Cause::Nondeterminism, first, None, findings);
        }
    }
}
