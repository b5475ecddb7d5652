//! The causes of a gap that no flag removes, as the values show them.

use super::confirm::Confirmation;
use super::suspect::{Suspect, suspects};
use super::{LINES, Lines, origin};
use crate::explain::cause::{Cause, Findings};
use crate::explain::changes::Changes;
use std::collections::BTreeSet;
use warpdiff_trace::Kind;

/// The most lines that experiments are made on in vain.
const TRIED: usize = 3;
/// Two formulas that are further apart than this, in ULP, differ by more than their roundings.
const ROUNDING_ULP: f64 = 64.0;

/// What the values show of the gap that no flag removes.
#[derive(Default)]
pub struct Remainder {
    /// Whether they account for it, so that no statistics need to.
    pub is_explained: bool,
    /// The likeliest line, for a cause that is found by other means.
    first: Option<Suspect>,
}

/// Each suspect with its cause, or with none if that is in doubt.
#[derive(Default)]
struct Verdicts<'s> {
    known: Vec<(Cause, &'s Suspect, Option<Confirmation>)>,
    doubtful: Vec<&'s Suspect>,
}

impl Verdicts<'_> {
    fn has_room_for(&self, cause: Cause) -> bool {
        let count = self.known.iter().filter(|(known, ..)| *known == cause).count();
        count < if cause.is_harmless() { 1 } else { LINES }
    }
}

impl Lines<'_> {
    /// Explains the gap that is left with these changes. Only one side calls each of the `own`
    /// functions.
    pub fn of_remainder(
        &self,
        changes: &Changes,
        own: &BTreeSet<String>,
        findings: &mut Findings,
    ) -> Remainder {
        let traced = self.tracer.trace(&self.with(changes));
        let all = suspects(&traced);
        if findings.has(Cause::WarpSize) {
            return Remainder {
                is_explained: true,
                first: all.into_iter().find(|it| it.cause().is_none()),
            };
        }
        let Verdicts { known, doubtful } = self.judge(&all, changes, own);
        let is_harmful = known.iter().any(|(cause, ..)| !cause.is_harmless());
        let wrong = doubtful.iter().find(|it| {
            let reaches = it.reach > ROUNDING_ULP * f64::from(f32::EPSILON);
            it.ulp > ROUNDING_ULP && reaches && it.divergence().inputs_agree
        });
        let is_harmless = traced.is_complete && doubtful.is_empty() && !known.is_empty();
        if !is_harmful && wrong.is_none() && !is_harmless {
            let in_order = all.iter().find(|it| it.cause() == Some(Cause::SummationOrder));
            let first = in_order.or(doubtful.first().copied()).or(all.first()).cloned();
            return Remainder { is_explained: false, first };
        }
        // What the width experiment could only guess at is now known.
        findings.retract(Cause::Unknown);
        if !known.iter().any(|(cause, ..)| *cause == Cause::SummationOrder) {
            findings.retract(Cause::SummationOrder);
        }
        // A greater difference hides a lesser one in the same sum, until it is removed.
        let confirmations = known.iter().filter_map(|(.., confirmed)| confirmed.as_ref());
        let left = confirmations.flat_map(|it| &it.left);
        let is_elsewhere = |it: &&Suspect| !known.iter().any(|(_, suspect, _)| suspect.touches(it));
        let hidden = Vec::from_iter(left.filter(is_elsewhere).cloned());
        for (cause, suspect, confirmed) in known {
            if !cause.is_harmless()
                || suspect.divergence().inputs_agree
                || !is_harmful && wrong.is_none()
            {
                self.report(cause, suspect, confirmed, findings);
            }
        }
        for suspect in hidden.iter().filter(|it| it.divergence().inputs_agree) {
            if let Some(cause) = suspect.cause().filter(|&cause| !findings.has(cause)) {
                self.report(cause, suspect, None, findings);
            }
        }
        if let Some(suspect) = wrong.filter(|_| !is_harmful) {
            let advice = "Look for a branch, an index or a count of lanes that differs";
            // An experiment may have found two versions of one function, and this is their line.
            let is_known = findings.is_unplaced(Cause::DifferentCode);
            let cause = if is_known { Cause::DifferentCode } else { Cause::Unknown };
            findings.cause(cause, format!("{}. {advice}", suspect.text(cause, self.names)));
            self.report(cause, suspect, None, findings);
        }
        Remainder { is_explained: true, first: None }
    }

    fn judge<'s>(
        &self,
        all: &'s [Suspect],
        changes: &Changes,
        own: &BTreeSet<String>,
    ) -> Verdicts<'s> {
        let sides = self.with(changes);
        // Once both sides call the function that one of them did, they must also share it.
        let sharing = own.iter().map(|function| {
            let math = changes.math.iter().chain([function]).cloned().collect();
            self.with(&Changes { math, ..changes.clone() })
        });
        let starts = Vec::from_iter([sides.clone()].into_iter().chain(sharing));
        let has_harm = all.iter().filter_map(Suspect::cause).any(|cause| !cause.is_harmless());

        let mut verdicts = Verdicts::default();
        for suspect in all {
            let inputs_agree = suspect.divergence().inputs_agree;
            let same_code = || {
                starts
                    .iter()
                    .find_map(|sides| self.confirm(sides, (suspect, None), &BTreeSet::new()))
            };
            let (cause, confirmed) = match suspect.cause() {
                Some(cause) if !verdicts.has_room_for(cause) => continue,
                // Sums that start from different values end differently in any order.
                Some(cause)
                    if cause.is_harmless() && !inputs_agree && !verdicts.known.is_empty() =>
                {
                    continue;
                }
                Some(cause @ Cause::FmaContraction) => {
                    (cause, self.confirm(&sides, (suspect, Some(cause)), &BTreeSet::new()))
                }
                Some(cause @ Cause::MathLibrary) => match same_code() {
                    None if own.is_empty() => (cause, None),
                    confirmed => (Cause::DifferentCode, confirmed),
                },
                Some(cause) => (cause, same_code()),
                // Lost bits can turn a branch, as a conversion to zero does.
                None if suspect.divergence().kind == Kind::Choice && has_harm => continue,
                None if !verdicts.has_room_for(Cause::DifferentCode) => continue,
                None => {
                    let confirmed = (verdicts.doubtful.len() < TRIED).then(same_code).flatten();
                    match self.unlike(suspect, !own.is_empty()) {
                        _ if confirmed.is_some() => (Cause::DifferentCode, confirmed),
                        Some(cause) => (cause, None),
                        None => {
                            verdicts.doubtful.push(suspect);
                            continue;
                        }
                    }
                }
            };
            if verdicts.has_room_for(cause) {
                verdicts.known.push((cause, suspect, confirmed));
            }
        }
        verdicts
    }

    /// What to call two builds that do different things at a line, where no experiment has shown
    /// that their sources differ. The same source may do so too, once drift has turned a branch.
    fn unlike(&self, suspect: &Suspect, has_own_functions: bool) -> Option<Cause> {
        let divergence = suspect.divergence();
        let [a, b] = divergence.sides.each_ref().map(|side| side.place());
        let texts = [a, b].map(|place| place.and_then(origin::source_line));
        let is_same_text = !divergence.has_own_line || texts[0].is_some() && texts[0] == texts[1];
        match divergence.kind {
            Kind::Formula { calls_function: true } if has_own_functions => {
                Some(Cause::DifferentCode)
            }
            Kind::Formula { calls_function: true }
                if is_same_text && suspect.ulp <= ROUNDING_ULP =>
            {
                Some(Cause::MathLibrary)
            }
            Kind::Constant if suspect.is_steady && suspect.place().is_some() => {
                Some(Cause::DifferentCode)
            }
            _ if self.source.is_none() && !is_same_text && divergence.inputs_agree => {
                Some(Cause::DifferentCode)
            }
            _ => None,
        }
    }

    /// Gives a line to each cause that other experiments have found and that has none.
    pub fn of_the_rest(&self, remainder: Remainder, findings: &mut Findings) {
        use Cause::{DifferentCode, RoundingBias, SummationOrder, Unknown, WarpSize};
        let Some(suspect) = remainder.first else { return };
        for cause in [WarpSize, DifferentCode, SummationOrder, RoundingBias, Unknown] {
            if findings.is_unplaced(cause) {
                self.report(cause, &suspect, None, findings);
            }
        }
    }
}
