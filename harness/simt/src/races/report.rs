//! The races of a launch, and their wording.

use super::access::{Op, Rules, Space};
use super::footprint::Footprint;
use super::stamp::Stamp;
use crate::{Incident, Location, coordinates};
use std::collections::{BTreeMap, BTreeSet};
use warpdiff_hal::{Kind, Side};

/// What is missing between two accesses. Where two lines have several, the first says most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    /// One is an asynchronous copy that has not been waited for.
    InFlight,
    /// They are in two warps of one block.
    NoBarrier,
    /// They are in two blocks, and no release that the later one has seen covers the earlier.
    NoRelease,
    /// They are atomics in two blocks, but one holds for its own block alone.
    NarrowScope,
    /// They are in one warp, whose threads are independent.
    Lockstep,
    /// Two lanes of a warp in lockstep store different values at once.
    OneInstruction,
    /// A plain read of what another block has released, with no acquire before it.
    NoAcquire,
}

/// One of a race's two accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Party {
    /// Its block's place in the order in which blocks start.
    pub rank: u64,
    /// Its thread's number in that block.
    pub thread: usize,
    /// Its instruction.
    pub site: u32,
    /// What it does.
    pub op: Op,
    is_atomic: bool,
}

/// Two accesses that should be ordered and are not.
#[derive(Clone, Copy, Debug)]
pub struct Race {
    /// Which memory they are in.
    pub space: Space,
    /// A byte that both access.
    pub address: u64,
    /// What is missing.
    pub flaw: Flaw,
    /// The one that ran first, or of two in unordered blocks, the one in the block that started first.
    pub earlier: Party,
    /// The other.
    pub later: Party,
    rules: Rules,
}

/// A space, an allocation, two sites, and whether they are in one block.
type Key = (Space, u64, [u32; 2], bool);

/// The races that have been found, one for each pair of sites in each allocation.
#[derive(Default)]
pub struct RaceLog {
    races: BTreeMap<Key, Race>,
    /// The plain reads whose value a swap goes on to check. They may be stale.
    pub(super) guards: BTreeSet<u32>,
    pub(crate) footprint: Footprint,
}

impl RaceLog {
    pub(super) fn add(
        &mut self,
        rules: &Rules,
        (space, allocation, address): (Space, u64, u64),
        flaw: Flaw,
        stamps: [Stamp; 2],
    ) {
        let mut parties = stamps.map(|stamp| Party {
            rank: stamp.rank.into(),
            thread: stamp.thread.into(),
            site: stamp.site,
            op: stamp.op(),
            is_atomic: stamp.is_atomic(),
        });
        // Which of two blocks gets there first depends on the host's timing.
        if flaw != Flaw::NoAcquire {
            parties.sort_by_key(|party| party.rank);
        }
        let [earlier, later] = parties;
        let sites = [earlier.site.min(later.site), earlier.site.max(later.site)];
        let race = Race { space, address, flaw, earlier, later, rules: *rules };
        self.keep((space, allocation, sites, earlier.rank == later.rank), race);
    }

    fn keep(&mut self, key: Key, race: Race) {
        let order = |race: &Race| (race.flaw, race.later.rank, race.earlier.rank);
        let known = self.races.entry(key).or_insert(race);
        if order(&race) < order(known) {
            *known = race;
        }
    }

    /// Adds what other blocks of the launch have found.
    pub fn merge(&mut self, other: Self) {
        other.races.into_iter().for_each(|(key, race)| self.keep(key, race));
        self.guards.extend(other.guards);
        self.footprint.merge(other.footprint);
    }

    /// The races so far, and some pairs that [`into_races`](Self::into_races) will excuse.
    pub fn iter(&self) -> impl Iterator<Item = &Race> {
        self.races.values()
    }

    /// Those among the blocks up to the rank `last`.
    pub fn into_races(self, last: u64) -> Vec<Race> {
        let guards = |read: Party, atomic: Party| {
            read.op == Op::Read && atomic.op != Op::Write && self.guards.contains(&read.site)
        };
        let is_real = |&Race { earlier, later, .. }: &Race| {
            earlier.rank.max(later.rank) <= last
                && !guards(earlier, later)
                && !guards(later, earlier)
        };
        let mut races: Vec<_> = self.races.into_values().filter(is_real).collect();
        races.sort_by_key(|race| (race.flaw, race.later.rank));
        races
    }
}

impl Race {
    /// Whether it does not fail a test. NVIDIA's own samples leave out the acquire, whereas on AMD
    /// GPUs stale caches have broken real code.
    pub fn is_warning(&self) -> bool {
        self.flaw == Flaw::NoAcquire && self.rules.side == Side::Cuda
    }

    /// In words, given those for its address.
    pub fn incident(&self, location: Location) -> Incident {
        let (launch, Self { earlier, later, .. }) = (&self.rules.launch, self);
        let who = |party: &Party, with_block: bool| {
            let thread = format!("thread {:?}", coordinates(party.thread as u64, launch.block));
            match with_block {
                true => format!("{thread} of block {:?}", launch.block_at(party.rank)),
                false => thread,
            }
        };
        let (missing, help) = self.flaw.words();
        let message = match &location.buffer {
            // A test shows a warning once, so its words must be the same in each case.
            Some(name) if self.is_warning() => {
                format!("a block reads `{name}` after another has written it, {missing}")
            }
            _ => format!(
                "{} {} {}, and {} {} it, {missing}",
                who(later, true),
                later.verb(),
                location.text,
                who(earlier, earlier.rank != later.rank),
                earlier.verb(),
            ),
        };
        let incident = Incident::new(Kind::Race, message);
        let incident = Incident {
            buffer: location.buffer,
            help: Some(help),
            is_race_within_block: earlier.rank == later.rank,
            ..incident
        };
        let at = |incident: Incident, party: &Party| {
            incident.at(party.op.participle(), vec![party.site])
        };
        [later, earlier].into_iter().fold(incident, at)
    }
}

impl Party {
    fn verb(&self) -> &'static str {
        match (self.op, self.is_atomic) {
            (Op::Read, false) => "reads",
            (Op::Read, true) => "atomically reads",
            (Op::Write, false) => "writes",
            (Op::Write, true) => "atomically writes",
            (Op::Update | Op::Reduce | Op::Swap, _) => "atomically updates",
        }
    }
}

impl Flaw {
    /// The end of a message, and the advice.
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::InFlight => (
                "with an asynchronous copy that has not been waited for",
                "wait for the copy first. Other threads than the one that waits need a barrier too",
            ),
            Self::NoBarrier => (
                "with no barrier between them",
                "put __syncthreads() between the accesses, or make both atomic",
            ),
            Self::NoRelease => (
                "with nothing to order the two blocks",
                "blocks run in any order. If a flag or a counter is meant to order these, put \
                 __threadfence() between the first access and that flag. Otherwise use atomics, or \
                 two launches",
            ),
            Self::NarrowScope => (
                "with an atomic that holds for its own block alone",
                "use an atomic over the device, such as atomicAdd in place of atomicAdd_block",
            ),
            Self::Lockstep => (
                "with no barrier between them",
                "both threads are in one warp, so this code relies on the warp running in lockstep. \
                 NVIDIA GPUs have not promised that since Volta: put __syncwarp() between the accesses",
            ),
            Self::OneInstruction => (
                "with a different value in the same instruction",
                "let only one thread store there, or use an atomic",
            ),
            Self::NoAcquire => (
                "with no acquire before the read",
                "the read may get an old value from a cache. Put __threadfence() between the flag or \
                 counter and the read, or make the read volatile",
            ),
        }
    }
}
