//! Showing by experiment that a change at one line removes that line's part of the drift.

use super::Lines;
use super::edits::Edit;
use super::suspect::{Suspect, suspects};
use crate::experiment::{Gap, RunConfig};
use std::mem::discriminant;
use warpdiff_hal::Place;

/// A change that has removed a line's part of the drift.
pub struct Confirmation {
    /// `the condition at k.cu:2 true on both sides`.
    pub change: String,
    /// The gap that is left with it.
    pub gap: Gap,
    /// If it decided a condition, the first line of the branch that each side had taken.
    pub branches: [Option<Place>; 2],
    /// Where the sides still part.
    pub left: Vec<Suspect>,
}

impl<'a> Lines<'a> {
    /// Whether, with an edit, `sides` no longer part as they do at the suspect.
    pub(super) fn try_edit(
        &self,
        sides: &[RunConfig<'a>; 2],
        edit: Edit<'a>,
        suspect: &Suspect,
    ) -> Option<Confirmation> {
        let (Edit { what, sides: after, keeps_one, branches }, experiments) =
            (edit, self.tracer.experiments);
        let moves =
            |nth: usize| experiments.gap(&sides[nth], &after[nth]).ok().map(|gap| !gap.is_none());
        let moved = usize::from(moves(0)?) + usize::from(moves(1)?);
        (moved == 1 || moved == 2 && !keeps_one).then_some(())?;
        let gap = experiments.gap(&after[0], &after[1]).ok()?;
        if self.logged.borrow_mut().insert(what.clone()) {
            experiments.note(format!("  with {what}"), Ok(gap));
        }
        let left = if gap.is_none() { Vec::new() } else { suspects(&self.tracer.trace(&after)) };
        let branches = [0, 1].map(|nth| branches[usize::from(moves(nth) == Some(true))].clone());
        let kind = |it: &Suspect| discriminant(&it.divergence().kind);
        let stays = left.iter().any(|it| it.overlaps(suspect) && kind(it) == kind(suspect));
        (gap.is_none() || !left.is_empty() && !stays).then_some(Confirmation {
            change: what,
            gap,
            branches,
            left,
        })
    }
}
