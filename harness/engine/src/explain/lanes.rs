//! A HIP source that takes a number of lanes for granted, and the line where it does.

use super::cause::{Cause, Findings};
use super::changes::Changes;
use crate::experiment::{Experiments, Gap, Margin, RunConfig, Widths};
use warpdiff_cxx::port::{self, LaneEdit, PortScan};
use warpdiff_cxx::sources;
use warpdiff_hal::{Build, Fault, Place, Side};
use warpdiff_worker::{BackendName, BackendSelector};

/// The most lines that are changed one at a time. Each takes a build.
const LINES_TRIED: usize = 10;
/// Missing or repeated lanes move an output by more than this share of its largest value. Lost bits
/// and near constants do not.
const GROSS: f64 = 1.0 / 32.0;
/// A gap is as good as closed once it has shrunk to this share.
const CLOSED: f64 = 1.0 / 64.0;

pub fn lanes(config: &RunConfig) -> u32 {
    config.backend.device().warp_size
}

fn is_hip(config: &RunConfig) -> bool {
    config.backend.target().side == Side::Hip
}

/// Whether it is one of AMD's GPUs with 32 lanes, or stands for one.
pub fn is_narrow_hip(config: &RunConfig) -> bool {
    is_hip(config) && lanes(config) == 32
}

/// What the text of one side's source says of lanes.
#[derive(Default)]
struct Scan {
    uses_lanes: bool,
    names_architecture: bool,
    edits: Vec<LaneEdit>,
    misfit: Option<Place>,
}

fn build(experiments: &Experiments, config: &RunConfig) -> Option<Build> {
    experiments.test.build(config.backend.target()).ok().filter(|build| !build.is_prebuilt())
}

impl Scan {
    fn of(experiments: &Experiments, config: &RunConfig) -> Option<Self> {
        let build = build(experiments, config)?;
        let sources = sources::gather(&build.source, &build.include, &build.defines).ok()?;
        let scan = PortScan::of(&sources, &build);
        Some(Self {
            uses_lanes: scan.uses_lanes(),
            names_architecture: port::names_architecture(&sources),
            edits: scan.lane_edits(&build, lanes(config)),
            misfit: scan.lane_misfit(lanes(config)),
        })
    }
}

fn beyond(
    experiments: &Experiments,
    [a, b]: [&RunConfig; 2],
    margin: &Margin,
) -> Result<Gap, Fault> {
    let (a, b) = (experiments.run(a)?, experiments.run(b)?);
    Ok(Gap::between(&a, &b, &Margin::last_digits(&a).or(&experiments.noise).or(margin)))
}

/// Whether two configs differ in their last digits at most.
fn are_close(experiments: &Experiments, pair: [&RunConfig; 2]) -> bool {
    beyond(experiments, pair, &Margin::default()).is_ok_and(|gap| gap.is_none())
}

/// Whether two configs are as far apart as a fault of width leaves them, on coarse inputs too.
pub fn are_far(experiments: &Experiments, [a, b]: [&RunConfig; 2]) -> bool {
    let Ok(outputs) = experiments.run(a) else { return false };
    let margin = Margin::for_floats(&outputs, |dtype| GROSS / dtype.ulp_at(1.0));
    let is_far = |pair| !beyond(experiments, pair, &margin).is_ok_and(|gap| gap.is_none());
    is_far([a, b]) && is_far([&a.summable(), &b.summable()])
}

/// What is left of the gap between `right` and `wrong` with `tried` in place of `wrong`, apart from
/// a small part that another cause may have made.
fn left_by(
    experiments: &Experiments,
    [right, wrong]: [&RunConfig; 2],
    tried: &RunConfig,
) -> Result<Gap, Fault> {
    let outputs = experiments.run(right)?;
    let before = experiments.run(wrong).map(|wrong| Margin::between(&outputs, &wrong));
    let floats = Margin::for_floats(&outputs, |dtype| GROSS / dtype.ulp_at(1.0));
    let small = before.unwrap_or_default().finite().times(CLOSED).and(&floats);
    beyond(experiments, [right, tried], &small)
}

fn with_edits<'a>(config: &RunConfig<'a>, edits: &[LaneEdit]) -> RunConfig<'a> {
    let rewrites = edits.iter().flat_map(|edit| edit.rewrites.iter().cloned());
    config.overriding(|floats| floats.rewrites.extend(rewrites))
}

/// The edits that give `wrong` the results of `right`: one line's, or else those that are needed of
/// all together.
fn mend(experiments: &Experiments, pair @ [_, wrong]: [&RunConfig; 2]) -> Option<Vec<LaneEdit>> {
    // An edit that misses may store anywhere, which only an emulator survives.
    let mut edits = Scan::of(experiments, wrong).filter(|_| wrong.backend.device().emulated)?.edits;
    edits.truncate(LINES_TRIED);
    let mends = |edits: &[LaneEdit]| {
        left_by(experiments, pair, &with_edits(wrong, edits)).is_ok_and(|gap| gap.is_none())
    };
    if let Some(one) = edits.chunks(1).find(|one| mends(one)) {
        return Some(one.to_vec());
    }
    if edits.len() < 2 || !mends(&edits) {
        return None;
    }
    for at in (0..edits.len()).rev() {
        let edit = edits.remove(at);
        if !mends(&edits) {
            edits.insert(at, edit);
        }
    }
    Some(edits)
}

/// The HIP source at 32 lanes, with whichever constants for 64 must be halved to give its results
/// at 64.
pub fn narrowed<'a>(
    experiments: &Experiments,
    [at_32, at_64]: [&RunConfig<'a>; 2],
    changes: &Changes,
) -> Option<RunConfig<'a>> {
    let edits = mend(experiments, [&changes.apply(at_64), &changes.apply(at_32)])?;
    Some(with_edits(at_32, &edits))
}

/// Reports `warp-size` where the source of `suspect` gives the results of `other` at the width that
/// `suspect` does not have, and only there.
pub fn convict(
    experiments: &Experiments,
    widths: &Widths,
    pair @ [other, suspect]: [&RunConfig; 2],
    findings: &mut Findings,
) -> bool {
    if !is_hip(suspect) || are_close(experiments, pair) {
        return false;
    }
    let Some(scan) = Scan::of(experiments, suspect) else { return false };
    let mut hosts =
        [&widths.narrow, &widths.wide].map(|backend| RunConfig { backend, ..suspect.clone() });
    if lanes(suspect) == 64 {
        hosts.reverse();
    }
    let [own, twin] = &hosts;
    let is_right = |twin: &RunConfig| {
        let what = format!(
            "{} against the HIP source at {} lanes, beyond rounding",
            other.name(),
            lanes(twin)
        );
        experiments.note(what, left_by(experiments, pair, twin)).is_some_and(|gap| gap.is_none())
    };
    let is_same_code = |twin: &RunConfig| {
        !scan.names_architecture && build(experiments, twin) == build(experiments, suspect)
    };
    let is_shown = if experiments.run(twin).is_ok() {
        // At 32 lanes the host may refuse what a GPU would get wrong, such as a width of 64.
        let width_matters = || match experiments.run(own) {
            Ok(_) => {
                !are_close(experiments, [twin, own])
                    && !experiments.only_rounding(own, twin).unwrap_or(false)
            }
            Err(_) => true,
        };
        is_right(twin)
            && width_matters()
            && (is_same_code(own)
                || are_close(experiments, [own, suspect])
                || mend(experiments, pair).is_some())
    } else {
        // A simulator runs the builtins and the assembly that the host can't.
        let name = if lanes(suspect) == 64 { "sim:gfx1100" } else { "sim:gfx942" };
        let Ok(BackendName { selector: BackendSelector::Platform(platform), .. }) = name.parse()
        else {
            return false;
        };
        let simulator = experiments.open(&platform, suspect.backend.target().variant.as_deref());
        simulator.is_ok_and(|backend| {
            let twin = RunConfig { backend: &backend, ..suspect.clone() };
            scan.uses_lanes && is_same_code(&twin) && are_far(experiments, pair) && is_right(&twin)
        })
    };
    if is_shown && lanes(other) == lanes(twin) && is_hip(other) {
        report(experiments, pair, None, findings);
    } else if is_shown {
        let text = format!(
            "the HIP source takes {} lanes for granted: it gives the results of {} there, and {} has {}",
            lanes(twin),
            other.name(),
            suspect.name(),
            lanes(suspect)
        );
        report(experiments, pair, Some(text), findings);
    }
    is_shown
}

/// Reports `warp-size`, with its line if an edit or the scan finds one on either side.
pub fn report(
    experiments: &Experiments,
    [a, b]: [&RunConfig; 2],
    text: Option<String>,
    findings: &mut Findings,
) {
    let neutral = "the result at 64 lanes is not the one at 32, by more than rounding can explain";
    findings.cause(Cause::WarpSize, text.unwrap_or(neutral.into()));
    let suspects = || [[a, b], [b, a]].into_iter().filter(|[_, wrong]| is_hip(wrong));
    let mended = suspects().find_map(|pair @ [_, wrong]| {
        let edits = mend(experiments, pair)?;
        let places = Vec::from_iter(edits.iter().map(|edit| match &edit.place {
            Some(place) => place.to_string(),
            None => "the spec's `defines`".into(),
        }));
        let what = format!(
            "{} with {} fitted to {} lanes, beyond rounding",
            wrong.name(),
            places.join(", "),
            lanes(wrong)
        );
        experiments.note(what, left_by(experiments, pair, &with_edits(wrong, &edits)));
        edits.into_iter().find_map(|edit| edit.place)
    });
    // Where both sides are AMD's, the scan can't say for which width a shuffle is wrong.
    let scanned = || match Vec::from_iter(suspects())[..] {
        [[_, wrong]] => Scan::of(experiments, wrong)?.misfit,
        _ => None,
    };
    if let Some(place) = mended.or_else(scanned) {
        findings.place(Cause::WarpSize, place);
    }
}
