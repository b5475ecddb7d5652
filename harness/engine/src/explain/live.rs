//! Why two builds differ, where both can be rebuilt and run.

use super::cause::{Arithmetic, Cause, Findings};
use super::changes::{Changes, Links};
use super::lines::{Lines, Remainder};
use super::width::{self, Bridge};
use super::{functions, order};
use crate::experiment::{Experiments, Gap, Margin, RunConfig};

/// Finds the causes of the gap between two configurations. `arithmetics` describes the two builds
/// to the user, which matters where one of them is standing in for a golden.
pub fn explain(
    experiments: &Experiments,
    sides: &[RunConfig; 2],
    arithmetics: &[Arithmetic; 2],
    findings: &mut Findings,
) {
    let has_source = sides.iter().all(|side| experiments.has_source(side));
    let (changes, left) = align(experiments, sides, has_source);
    let widths =
        (!left.is_none() && has_source).then(|| width::hosts(experiments, sides)).flatten();
    let bridge = (widths.as_ref())
        .and_then(|widths| width::bridge(experiments, widths, sides, &changes, findings));
    let (links, left, wrong) = match bridge {
        Some(Bridge { links, gap, wrong }) => (links, gap, wrong),
        None => (vec![sides.clone()], left, false),
    };

    let mut needed = changes.clone().least(experiments, &links, left);
    let own = functions::set_apart(experiments, sides, arithmetics, &mut needed, findings);
    for cause in needed.causes() {
        findings.of_build(cause, arithmetics, &needed.math);
    }
    let lines = Lines::open(experiments, sides, Lines::names(arithmetics), findings);
    let mut remainder = Remainder::default();
    if let Some(lines) = &lines {
        lines.of_changes(&needed, findings);
        remainder = lines.of_remainder(&needed, &own, findings);
    }
    // Stop at a kernel that is wrong at one width: an emulator need not reproduce its wrong values,
    // so the remaining gap would mean nothing.
    if !left.is_none() && !wrong && !remainder.is_explained {
        by_statistics(experiments, (&links, &changes, left), arithmetics, findings);
    }
    lines.inspect(|lines| lines.of_the_rest(remainder, findings));
}

/// Judges the gap that is `left` with every change by its size and its spread.
fn by_statistics(
    experiments: &Experiments,
    (links, changes, left): (&Links, &Changes, Gap),
    arithmetics: &[Arithmetic; 2],
    findings: &mut Findings,
) {
    if let Some(way) = left.bias() {
        let [a, b] = arithmetics.each_ref().map(|arithmetic| &arithmetic.name);
        let text = format!("no change removes it, and {b} is about 1 ULP {way} than {a}");
        return findings.cause(Cause::RoundingBias, text);
    }
    let links =
        Vec::from_iter(links.iter().map(|link| link.each_ref().map(|side| changes.apply(side))));
    if left.lean().is_some() || !links.iter().all(|link| agree_when_exact(experiments, link)) {
        let text = "no experiment accounts for what is left. Compare the two sides' branches of \
                    the source, and their tables in the spec";
        findings.cause(Cause::Unknown, text);
    } else if links.iter().all(|link| order::accounts_for(experiments, link)) {
        let text = "the two builds add in different orders: they agree wherever sums are exact";
        findings.cause(Cause::SummationOrder, text);
    } else {
        let text = "the two builds agree on coarse inputs, but nothing shows that they differ only \
                    in order. Look for a value that one side keeps in fewer bits";
        findings.cause(Cause::Unknown, text);
    }
}

/// Every change that both sides can be built with, and the gap that is left.
fn align(experiments: &Experiments, sides: &[RunConfig; 2], has_source: bool) -> (Changes, Gap) {
    let functions = sides.iter().flat_map(|side| experiments.functions(side)).collect();
    let mut attempts = vec![Changes::all(functions), Changes::all([].into())];
    attempts.dedup();
    attempts.retain(|_| has_source);
    let links = std::slice::from_ref(sides);
    for changes in attempts {
        let what = format!("both with {}", changes.describe());
        if let Some(gap) = experiments.note(what, changes.gap(experiments, links)) {
            return (changes, gap);
        }
    }
    let none = Changes::default();
    let gap = none.gap(experiments, links).unwrap_or_default();
    (none, gap)
}

/// Whether two configs differ in the last digits alone, and not at all where sums are exact.
fn agree_when_exact(experiments: &Experiments, [a, b]: &[RunConfig; 2]) -> bool {
    let Some((left, right)) = experiments.run(a).ok().zip(experiments.run(b).ok()) else {
        return false;
    };
    if Gap::between(&left, &right, &experiments.noise).is_none() {
        return true;
    }
    let [a, b] = [a, b].map(RunConfig::summable);
    let what = format!("{} against {}, on exactly summable inputs", a.name(), b.name());
    Gap::between(&left, &right, &Margin::last_digits(&left).or(&experiments.noise)).is_none()
        && experiments.note(what, experiments.gap(&a, &b)).is_some_and(|gap| gap.is_none_in_value())
}
