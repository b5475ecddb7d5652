//! Which of a process's pages have been given a protection.

use crate::Protection;
use std::collections::BTreeMap;
use std::ops::Range;

/// Disjoint runs of pages, by their starts.
#[derive(Default)]
pub struct Protections(BTreeMap<u64, (u64, Protection)>);

impl Protections {
    /// The parts of `range` that have one, the last first.
    pub fn within(&self, range: Range<u64>) -> impl Iterator<Item = (Range<u64>, Protection)> {
        let runs = self.0.range(..range.end).rev();
        let runs = runs.take_while(move |(_, (end, _))| *end > range.start);
        runs.map(move |(&start, &(end, how))| (start.max(range.start)..end.min(range.end), how))
    }

    pub fn set(&mut self, range: Range<u64>, protection: Option<Protection>) {
        for cut in [range.start, range.end] {
            if let Some((_, (end, how))) = self.0.range_mut(..cut).next_back()
                && *end > cut
            {
                let rest = (std::mem::replace(end, cut), *how);
                self.0.insert(cut, rest);
            }
        }
        self.0.extract_if(range.clone(), |_, _| true).for_each(drop);
        self.0.extend(protection.map(|protection| (range.start, (range.end, protection))));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn runs_agree_with_a_list_of_pages(steps in prop::collection::vec((0..24u64, 1..8u64, 0..3usize), 1..20)) {
            let (mut runs, mut pages) = (Protections::default(), [None; 32]);
            for (start, count, how) in steps {
                let how = [None, Some(Protection::NoAccess), Some(Protection::ReadOnly)][how];
                runs.set(start..start + count, how);
                pages[start as usize..][..count as usize].fill(how);
            }
            let mut found = [None; 32];
            for (run, how) in runs.within(3..29) {
                found[run.start as usize..run.end as usize].fill(Some(how));
            }
            prop_assert_eq!(&found[3..29], &pages[3..29]);
        }
    }
}
