//! The bytes of global memory that a launch has used, for finding races between launches.

use super::access::{Access, Op, Strength};
use crate::set_bits;
use std::collections::BTreeMap;
use std::ops::Range;

/// How bytes are used, as far as other launches are concerned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Usage {
    /// A plain load.
    Read,
    /// A plain store.
    Write,
    /// A volatile or atomic load.
    Poll,
    /// A volatile or atomic store.
    Signal,
    /// An atomic that reads and writes.
    Update,
}

impl Usage {
    /// Whether it can change the bytes.
    pub fn writes(self) -> bool {
        !matches!(self, Self::Read | Self::Poll)
    }

    /// Whether the two are a race, if nothing orders them.
    pub fn conflicts_with(self, other: Self) -> bool {
        let is_plain = |usage| matches!(usage, Self::Read | Self::Write);
        (self.writes() || other.writes()) && (is_plain(self) || is_plain(other))
    }
}

impl From<Access> for Usage {
    fn from(access: Access) -> Self {
        match (access.op, access.strength) {
            (Op::Read, Strength::Plain | Strength::Unmarked) => Self::Read,
            (Op::Write, Strength::Plain | Strength::Unmarked) => Self::Write,
            (Op::Read, _) => Self::Poll,
            (Op::Write, _) => Self::Signal,
            (Op::Update | Op::Reduce | Op::Swap, _) => Self::Update,
        }
    }
}

/// The addresses that each instruction has used. See [`Options::footprint`](crate::Options).
#[derive(Debug, Default)]
pub struct Footprint {
    trails: BTreeMap<(u32, Usage), Trail>,
    /// The address of the last poll.
    polled: u64,
    /// How many polls have repeated the one before, since the last access of another sort.
    pub(super) spins: u64,
}

impl Footprint {
    /// Each site and its usage, with ranges that are in order and apart.
    pub fn into_ranges(self) -> impl Iterator<Item = (u32, Usage, Vec<Range<u64>>)> {
        self.trails.into_iter().map(|((site, usage), mut trail)| {
            trail.compact();
            (site, usage, trail.ranges)
        })
    }

    #[inline(never)]
    pub(super) fn add(&mut self, access: Access, lanes: u64, addresses: &[u64]) {
        let Some(first) = set_bits(lanes).next().filter(|_| access.size > 0) else { return };
        let usage = Usage::from(access);
        if usage == Usage::Poll {
            let last = std::mem::replace(&mut self.polled, addresses[first]);
            self.spins += u64::from(last == self.polled);
        } else {
            self.spins = 0;
        }
        let trail = self.trails.entry((access.site, usage)).or_default();
        for lane in set_bits(lanes) {
            trail.add(addresses[lane]..addresses[lane] + access.size as u64);
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        for (key, mut more) in other.trails {
            more.compact();
            let trail = self.trails.entry(key).or_default();
            more.ranges.into_iter().for_each(|range| trail.add(range));
        }
    }
}

/// A set of addresses. Most additions continue the last one; the rest are merged now and then.
#[derive(Debug, Default)]
struct Trail {
    ranges: Vec<Range<u64>>,
    /// How many there were after the last merge.
    compacted: usize,
}

impl Trail {
    #[inline]
    fn add(&mut self, range: Range<u64>) {
        if !self.ranges.last_mut().is_some_and(|last| extend(last, &range)) {
            self.ranges.push(range);
            if self.ranges.len() > 2 * self.compacted + 1024 {
                self.compact();
            }
        }
    }

    fn compact(&mut self) {
        self.ranges.sort_by_key(|range| range.start);
        self.ranges.dedup_by(|later, earlier| extend(earlier, later));
        self.compacted = self.ranges.len();
    }
}

/// Makes `range` cover `more`, if that starts within it or at its end.
#[inline]
fn extend(range: &mut Range<u64>, more: &Range<u64>) -> bool {
    let joins = (range.start..=range.end).contains(&more.start);
    if joins {
        range.end = range.end.max(more.end);
    }
    joins
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use std::collections::BTreeSet;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 32, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn it_has_the_bytes_that_active_lanes_used_and_no_others(
            warps in prop::collection::vec((0..40_000u64, 0..24u64, 1..9usize, any::<u64>()), 0..150),
        ) {
            let (mut blocks, mut want) = (<[Footprint; 2]>::default(), BTreeSet::new());
            for (nth, &(start, stride, size, lanes)) in warps.iter().enumerate() {
                let addresses = Vec::from_iter((0..64).map(|lane| start + lane * stride));
                let access = Access { op: Op::Read, strength: Strength::Plain, size, site: 7 };
                blocks[nth % 2].add(access, lanes, &addresses);
                let active = (0..64).filter(|lane| lanes >> lane & 1 == 1);
                want.extend(active.flat_map(|lane| addresses[lane]..addresses[lane] + size as u64));
            }
            let [mut all, other] = blocks;
            all.merge(other);
            let ranges = Vec::from_iter(all.into_ranges().flat_map(|(_, _, ranges)| ranges));
            prop_assert!(ranges.windows(2).all(|pair| pair[0].end < pair[1].start));
            prop_assert!(ranges.into_iter().flatten().eq(want));
        }
    }
}
