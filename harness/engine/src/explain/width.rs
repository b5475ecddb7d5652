//! What the wave width does to a result.

use super::cause::{Cause, Findings};
use super::changes::Changes;
use super::lanes::{self, is_narrow_hip, lanes};
use super::order;
use crate::experiment::{Experiments, Gap, RunConfig, Widths};

const WIDTH: &str = "the HIP source at 32 lanes against 64, on the host";

fn by_width<'s, 'a>([a, b]: &'s [RunConfig<'a>; 2]) -> [&'s RunConfig<'a>; 2] {
    if lanes(a) <= lanes(b) { [a, b] } else { [b, a] }
}

/// The hosts that stand in for the two sides, if the width could be what sets them apart.
pub fn hosts(experiments: &Experiments, sides: &[RunConfig; 2]) -> Option<Widths> {
    let [narrow, wide] = by_width(sides);
    (lanes(narrow) != lanes(wide) || sides.iter().any(is_narrow_hip))
        .then(|| Widths::open(experiments, narrow, wide))
        .and_then(|opened| opened.map_err(|why| experiments.note(WIDTH, Err(why))).ok())
}

/// Each backend paired with an emulator of its own wave width. What differs within a pair can't be
/// due to the width.
pub struct Bridge<'a> {
    pub links: Vec<[RunConfig<'a>; 2]>,
    pub gap: Gap,
    /// Whether the result is wrong at one width.
    pub wrong: bool,
}

/// Finds what the width does, if anything.
pub fn bridge<'a>(
    experiments: &Experiments,
    widths: &'a Widths,
    sides: &[RunConfig<'a>; 2],
    changes: &Changes,
    findings: &mut Findings,
) -> Option<Bridge<'a>> {
    let [narrow, wide] = by_width(sides);
    let at_32 = RunConfig { backend: &widths.narrow, ..wide.clone() };
    let at_64 = RunConfig { backend: &widths.wide, ..wide.clone() };
    let [a, b] = sides.each_ref().map(|side| changes.apply(side));
    // Where the host has both widths, what follows finds a fault at 64 lanes, and more.
    let is_suspect = |side: &RunConfig| {
        is_narrow_hip(side)
            || lanes(narrow) != lanes(wide) && experiments.run(&changes.apply(&at_64)).is_err()
    };
    let mut suspects = [[&a, &b], [&b, &a]].into_iter().filter(|[_, side]| is_suspect(side));
    if suspects.any(|pair| lanes::convict(experiments, widths, pair, findings)) {
        return Some(Bridge { links: Vec::new(), gap: Gap::default(), wrong: true });
    } else if lanes(narrow) == lanes(wide) {
        return None;
    }
    // The links keep the sides' order, so that a bias keeps its direction.
    let links = |stand_in: &RunConfig<'a>| {
        let mut links = [[narrow.clone(), stand_in.clone()], [at_64.clone(), wide.clone()]];
        if lanes(&sides[0]) > lanes(&sides[1]) {
            links.iter_mut().for_each(|link| link.reverse());
        }
        links
    };
    let right = |stand_in: &RunConfig| {
        experiments.only_rounding(&changes.apply(stand_in), &changes.apply(&at_64)).ok()
    };

    let width =
        experiments.note(WIDTH, changes.gap(experiments, &[[at_32.clone(), at_64.clone()]]));
    if width.is_some_and(|gap| gap.is_none()) {
        return None;
    }
    let (mut stand_in, mut verdict) = (at_32.clone(), width.and_then(|_| right(&at_32)));
    let faithful = changes.gap(experiments, &links(&at_32)[..1]);
    let faithful = faithful.is_ok_and(|gap| gap.is_none() || gap.bias().is_some());
    // A HIP branch may rightly take 64 lanes for granted.
    let needs_64 = verdict != Some(true) && !faithful;
    let narrowed = needs_64.then(|| lanes::narrowed(experiments, [&at_32, &at_64], changes));
    if let Some(narrowed) = narrowed.flatten() {
        let gap = changes.gap(experiments, &[[narrowed.clone(), at_64.clone()]]);
        experiments
            .note("the same, with its constants fitted to 32", gap)
            .filter(|gap| !gap.is_none())?;
        (verdict, stand_in) = (right(&narrowed).filter(|&right| right), narrowed);
    } else if needs_64 {
        // The CUDA branch then stands in, with the other side's arithmetic, so that a difference
        // of flags stays in the links.
        let mode = experiments.mode(wide);
        stand_in = RunConfig::of(&widths.cuda).overriding(|floats| {
            (floats.contraction, floats.flush) = (Some(mode.contracts), Some(mode.flushes));
            floats.strict = mode.fast.is_empty();
        });
        let gap = changes.gap(experiments, &[[stand_in.clone(), at_64.clone()]]);
        let gap = experiments.note("cpu against cpu:wave64", gap).filter(|gap| !gap.is_none())?;
        // These two differ in all that the branches do. Only a gap that is as wide as lost lanes
        // make it, or one that leans neither way, can be put down to the width.
        let pair = [&stand_in, &at_64].map(|config| changes.apply(config));
        verdict = right(&stand_in).filter(|&right| match right {
            true => gap.lean().is_none() || order::agree_on_summable(experiments, &pair),
            false => lanes::are_far(experiments, pair.each_ref()),
        });
    }
    let wrong = !verdict?;
    let pair = [&stand_in, &at_64].map(|config| changes.apply(config));
    if wrong {
        lanes::report(experiments, [&a, &b], None, findings);
    } else if order::accounts_for(experiments, &pair) || order::err_alike(experiments, &pair) {
        let text = "a wave of 64 adds the same values in another order than a warp of 32; both \
                    results are right";
        findings.cause(Cause::SummationOrder, text);
    } else {
        let text = "the results at 64 lanes and at 32 are close, but nothing shows that they differ \
                    only in order. Look for a value that one width keeps in fewer bits";
        findings.cause(Cause::Unknown, text);
    }
    let links = links(&stand_in);
    let gap = experiments
        .note("each side against the host at its width", changes.gap(experiments, &links))?;
    Some(Bridge { links: links.into(), gap, wrong })
}
