//! Kernel times.

use serde::{Deserialize, Serialize};

/// What `bench` adds to a result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BenchPart {
    /// The time of the case in the result's `params`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timing: Option<Timing>,
    /// That time over another backend's, in a merged report.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relative_time: Option<RelativeTime>,
}

/// How long a case's launches or calls took, in seconds.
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
    /// Whether the host's clock gave it, as for a call, and not the device's own.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub by_host: bool,
}

/// A kernel's time beside its time on another backend.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RelativeTime {
    /// The other backend, with its label.
    pub against: String,
    /// This median over that one.
    pub ratio: f64,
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
        Some(Self { samples: seconds.len() as u64, median, low, high, by_host: false })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timing_has_numpys_percentiles() {
        let timing = Timing::of(vec![50.0, 10.0, 30.0, 20.0, 40.0, 1000.0]).unwrap();
        assert_eq!(
            timing,
            Timing { samples: 6, median: 35.0, low: 15.0, high: 525.0, by_host: false }
        );
        assert_eq!(Timing::of(Vec::new()), None);
    }
}
