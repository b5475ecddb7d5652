//! The step of training that a tensor's name gives.

use regex::Regex;
use std::sync::LazyLock;

/// `step12`, `iter_0012`, `global_step=12`, `steps/12`.
static NAMED: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?i)(?:step|iteration|iter|epoch)s?[-_=./ ]?([0-9]{1,18})"));
/// A folder or a file with keys that has one number: `12/`, `dump_12/`, `t12_grads/`.
static NUMBERED: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^([A-Za-z_=-]*)([0-9]{1,18})(?:[._-][A-Za-z._-]*)?$"));
/// What is numbered within one step.
static PLACES: LazyLock<Regex> = LazyLock::new(|| {
    regex("(?i)layer|block|stage|head|expert|rank|gpu|device|node|worker|shard|part|case|seed")
});

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// When a tensor was made, and what it is apart from that.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stamp {
    /// The step, after the epoch if there are both. Empty if the name gives neither.
    pub time: Vec<u64>,
    /// The name without the step.
    pub series: String,
}

impl Stamp {
    pub fn of(name: &str) -> Self {
        let number = |digits: &str| digits.parse().unwrap_or_default();
        let named = Vec::from_iter(NAMED.captures_iter(name));
        if let Some(last) = named.last() {
            let time = named.iter().map(|found| number(&found[1])).collect();
            return Self { time, series: without(name, last.get_match().range()) };
        }
        let mut start = 0;
        for part in name.rsplit_once('/').into_iter().flat_map(|(path, _)| path.split('/')) {
            let numbered = NUMBERED.captures(part).filter(|_| !PLACES.is_match(&name[..start]));
            if let Some(found) = numbered.filter(|found| !PLACES.is_match(&found[1])) {
                let series = without(name, start..start + found[1].len() + found[2].len());
                return Self { time: vec![number(&found[2])], series };
            }
            start += part.len() + 1;
        }
        Self { time: Vec::new(), series: name.to_owned() }
    }

    pub fn step(&self) -> Option<u64> {
        self.time.last().copied()
    }
}

/// Whether a tensor's name gives a step. For the fuzz target.
pub fn has_step(name: &str) -> bool {
    Stamp::of(name).step().is_some()
}

/// A name less a part and one separator.
fn without(name: &str, part: std::ops::Range<usize>) -> String {
    const SEPARATORS: [char; 4] = ['/', '.', '_', '-'];
    let (before, after) = (&name[..part.start], &name[part.end..]);
    match before.strip_suffix(SEPARATORS) {
        Some(before) => format!("{before}{after}"),
        None if before.is_empty() => after.strip_prefix(SEPARATORS).unwrap_or(after).to_owned(),
        None => format!("{before}{after}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn a_step_is_told_from_a_layer_and_a_rank() {
        for (name, time, series) in [
            ("step12/layers.3.out", &[12][..], "layers.3.out"),
            ("rank1/Iter_0012/fc2", &[12], "rank1/fc2"),
            ("grads_step=7/w", &[7], "grads/w"),
            ("steps.7.layers.3", &[7], "layers.3"),
            ("epoch2/step5/loss", &[2, 5], "epoch2/loss"),
            ("000012/layers.3.out", &[12], "layers.3.out"),
            ("acts/dump_12/y", &[12], "acts/y"),
            ("t12_grads/y", &[12], "grads/y"),
            ("layer3/out", &[], "layer3/out"),
            ("layers/3/out", &[], "layers/3/out"),
            ("rank0/y", &[], "rank0/y"),
            ("fc1", &[], "fc1"),
            ("state.0.step", &[], "state.0.step"),
        ] {
            assert_eq!(Stamp::of(name), Stamp { time: time.to_vec(), series: series.into() });
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]
        #[test]
        fn a_name_is_one_series_at_every_step(rest in "[a-dé0-9./_]{0,12}", step: u32) {
            let stamp = Stamp::of(&format!("step{step}/{rest}"));
            prop_assert_eq!(stamp, Stamp { time: vec![step.into()], series: rest.clone() });
            prop_assert!(Stamp::of(&rest).series.len() <= rest.len());
        }
    }
}
