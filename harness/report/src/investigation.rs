//! What `explain`, `calibrate` and `bench` add to a result, and how the terminal shows it.

use crate::page::{BOLD, DIM, Line, Page, widest};
use crate::{TestResult, words};
use serde::{Deserialize, Serialize};

/// One change, and how far apart two results were with it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Experiment {
    /// What was compared, and under which changes.
    pub change: String,
    /// How many elements were compared.
    pub elements: u64,
    /// How many of them differ.
    pub differing: u64,
    /// The greatest distance between two finite values.
    pub max_ulp: f64,
    /// Why it could not be carried out, if it could not.
    pub failed: Option<String>,
}

/// Something that the experiments showed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Finding {
    /// One of the result's `causes`, or what else this is about: `launch`, `oracle`, `note`.
    pub subject: String,
    /// The finding, in words.
    pub text: String,
    /// The flag or edit that would remove the drift.
    pub remedy: Option<String>,
}

/// A tolerance for one output.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Proposal {
    /// The buffer's name.
    pub buffer: String,
    /// The tolerance, as a spec writes it: `{ ulp = 8, scale = "row" }`.
    pub tolerance: String,
    /// The spec's own tolerance, in words.
    pub current: String,
    /// What the proposal rests on.
    pub reason: String,
}

/// How long a case's launches took by the device's own clock, in seconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Timing {
    /// How many runs were timed, after the warm-up.
    pub samples: u64,
    /// The middle one.
    pub median: f64,
    /// The 10th percentile.
    pub low: f64,
    /// The 90th percentile.
    pub high: f64,
}

impl Experiment {
    /// `312 of 4,000 differ, by up to 2 ULP`.
    pub(crate) fn effect(&self) -> String {
        if let Some(why) = &self.failed {
            return format!("failed: {}", why.lines().next().unwrap_or_default());
        }
        let counts = [self.differing, self.elements].map(words::grouped).join(" of ");
        match self.differing {
            0 => "no difference".to_owned(),
            _ if self.max_ulp == 0.0 => format!("{counts} differ"),
            _ => format!("{counts} differ, by up to {} ULP", words::ulp(self.max_ulp)),
        }
    }
}

impl Timing {
    /// The figures of some runs, unless there are none.
    pub fn of(mut seconds: Vec<f64>) -> Option<Self> {
        seconds.sort_by(f64::total_cmp);
        let last = seconds.len().checked_sub(1)?;
        let quantile = |share: f64| {
            let at = share * last as f64;
            let (below, above) = (seconds[at.floor() as usize], seconds[at.ceil() as usize]);
            below + (above - below) * at.fract()
        };
        let [low, median, high] = [0.1, 0.5, 0.9].map(quantile);
        Some(Self { samples: seconds.len() as u64, median, low, high })
    }

    /// `12.3 µs, 80% of 50 runs from 12.1 µs to 12.9 µs`.
    pub(crate) fn describe(&self) -> String {
        let [median, low, high] = [self.median, self.low, self.high].map(short_time);
        match self.samples {
            ..=1 => median,
            runs => format!("{median}, 80% of {runs} runs from {low} to {high}"),
        }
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
pub(crate) fn page(result: &TestResult, indent: usize) -> Page {
    let mut page = crate::check::kernels(result, indent);
    let margin = || Line::indented(indent);
    let effects = indent + widest(result.experiments.iter().map(|it| &it.change)) + 3;
    for experiment in &result.experiments {
        let line = margin().styled(DIM, &experiment.change).pad_to(effects);
        page.push(line.text(experiment.effect()));
    }
    let below = || Line::indented(indent + 2);
    for finding in &result.findings {
        let head = margin().styled(BOLD, format!("{}: ", finding.subject));
        page.hang_with(head, &below(), &finding.text);
        if let Some(remedy) = &finding.remedy {
            page.hang(below().styled(DIM, "fix: "), remedy);
        }
    }
    for Proposal { buffer, tolerance, current, reason } in &result.proposals {
        let line = margin().styled(BOLD, format!("{buffer}: tolerance = {tolerance}"));
        page.push(line.styled(DIM, format!("   now {current}")));
        page.hang(below(), reason);
    }
    if let Some(timing) = &result.timing {
        let case = words::params(&result.params);
        let line = margin().styled(DIM, "device time: ").text(timing.describe());
        page.push(line.text("   ").styled(DIM, case));
    }
    page
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timing_has_numpys_percentiles() {
        let timing = Timing::of(vec![50.0, 10.0, 30.0, 20.0, 40.0, 1000.0]).unwrap();
        assert_eq!(timing, Timing { samples: 6, median: 35.0, low: 15.0, high: 525.0 });
        assert_eq!(Timing::of(Vec::new()), None);
    }
}
