//! How the findings of `explain`, `calibrate` and `bench` are shown.

use crate::page::{BOLD, DIM, Line, Page, widest};
use crate::text::Folder;
use crate::{origin, words};
use warpdiff_results::{Experiment, Proposal, TestResult, Timing};

/// `312 of 4,000 differ, by up to 2 ULP`.
pub(crate) fn effect(experiment: &Experiment) -> String {
    if let Some(why) = &experiment.failed {
        return format!("failed: {}", why.lines().next().unwrap_or_default());
    }
    let counts = [experiment.differing, experiment.elements].map(words::grouped).join(" of ");
    match experiment.differing {
        0 => "no difference".to_owned(),
        _ if experiment.max_ulp == 0.0 => format!("{counts} differ"),
        _ => format!("{counts} differ, by up to {} ULP", words::ulp(experiment.max_ulp)),
    }
}

/// What a result's timing is called.
pub(crate) fn time_name(result: &TestResult) -> &'static str {
    let by_host = result.bench.timing.as_ref().is_some_and(|timing| timing.by_host);
    if by_host { "host time" } else { "device time" }
}

/// `12.3 µs, 80% of 50 runs from 12.1 µs to 12.9 µs`.
pub(crate) fn time_with_spread(timing: &Timing) -> String {
    let [median, low, high] = [timing.median, timing.low, timing.high].map(short_time);
    match timing.samples {
        ..=1 => median,
        runs => format!("{median}, 80% of {runs} runs from {low} to {high}"),
    }
}

pub(crate) fn short_time(seconds: f64) -> String {
    match seconds {
        ..1e-3 => format!("{:.1} µs", seconds * 1e6),
        ..1.0 => format!("{:.2} ms", seconds * 1e3),
        _ => format!("{seconds:.2} s"),
    }
}

/// The kernels, experiments, findings, proposals and timing of a result, `indent` columns in.
pub(crate) fn page(result: &TestResult, folder: &Folder, indent: usize) -> Page {
    let mut page = crate::check::kernels(result, indent);
    let margin = || Line::indented(indent);
    let effects = indent
        + widest(result.investigation.experiments.iter().map(|experiment| &experiment.change))
        + 3;
    for experiment in &result.investigation.experiments {
        let line = margin().styled(DIM, &experiment.change).pad_to(effects);
        page.push(line.text(effect(experiment)));
    }
    let below = || Line::indented(indent + 2);
    for finding in &result.investigation.findings {
        let head = margin().styled(BOLD, format!("{}: ", finding.subject));
        page.hang_with(head, &below(), &finding.text);
        page.append(origin::page(finding, folder, indent + 2));
        if let Some(remedy) = &finding.remedy {
            page.hang(below().styled(DIM, "fix: "), remedy);
        }
    }
    for Proposal { buffer, tolerance, current, reason } in &result.investigation.proposals {
        let line = margin().styled(BOLD, format!("{buffer}: tolerance = {tolerance}"));
        page.push(line.styled(DIM, format!("   now {current}")));
        page.hang(below(), reason);
    }
    if let Some(timing) = &result.bench.timing {
        let case = words::params(&result.params);
        let line =
            margin().styled(DIM, format!("{}: ", time_name(result))).text(time_with_spread(timing));
        page.push(line.text("   ").styled(DIM, case));
    }
    page
}
