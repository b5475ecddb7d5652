//! Merging the logs of a launch's blocks, to a result that does not depend on the order they end in.

use crate::block::precedence;
use crate::{Block, Footprint, Incident, Location, MOST_PRINTED, RaceLog, Space};
use std::collections::BTreeMap;
use std::mem::take;
use warpdiff_hal::Kind;

/// How a launch ended.
#[derive(Debug, Default)]
pub struct Completion {
    /// What ended it early.
    pub failure: Option<Incident>,
    /// What the sanitizers found, once for each kind and site. Likely causes come first.
    pub findings: Vec<Incident>,
    /// What they found that does not fail a test.
    pub warnings: Vec<Incident>,
    /// The first mebibyte of what it printed, block by block.
    pub printed: Vec<u8>,
    /// The sum of [`Block::lane_instructions`].
    pub lane_instructions: u64,
    /// The bytes that it used, if they were asked for.
    pub footprint: Footprint,
}

impl From<Incident> for Completion {
    /// A launch that was refused.
    fn from(refusal: Incident) -> Self {
        Self { failure: Some(refusal), ..Self::default() }
    }
}

impl Completion {
    /// Writes what was printed to the standard output. That bypasses Rust's buffer: if a worker's
    /// pipe is full, the rest must be dropped, and not kept to appear in the next case's output.
    #[expect(unsafe_code, reason = "the standard library has no unbuffered standard output")]
    pub fn print(&self) {
        if !self.printed.is_empty() {
            // SAFETY: the pointer and the length are those of one slice.
            unsafe {
                libc::write(libc::STDOUT_FILENO, self.printed.as_ptr().cast(), self.printed.len())
            };
        }
    }
}

/// What the blocks have logged.
#[derive(Default)]
pub struct Tally {
    /// What each block printed, by rank.
    printed: BTreeMap<u64, Vec<u8>>,
    /// For each kind and site, the finding of the lowest-ranked block, with that rank.
    findings: BTreeMap<(u8, u32), (u64, Incident)>,
    races: RaceLog,
    lane_instructions: u64,
}

impl Tally {
    /// Takes the log of a block that has ended.
    pub fn add(&mut self, block: &mut Block) {
        let rank = block.rank;
        for (key, incident) in take(&mut block.findings) {
            if self.findings.get(&key).is_none_or(|(first, _)| rank < *first) {
                self.findings.insert(key, (rank, incident));
            }
        }
        if let Some(races) = &mut block.races {
            self.races.merge(races.take_log());
        }
        self.print(rank, take(&mut block.printed));
        self.lane_instructions += take(&mut block.lane_instructions);
    }

    /// Takes all that the block of this rank has printed.
    pub fn print(&mut self, rank: u64, text: Vec<u8>) {
        let before = self.printed.range(..rank).map(|(_, text)| text.len());
        if !text.is_empty() && before.sum::<usize>() < MOST_PRINTED {
            self.printed.insert(rank, text);
        }
    }

    /// Leaves out the blocks after `last`, which failed: how far they got depends on timing.
    pub fn completion(
        mut self,
        last: u64,
        describe: &dyn Fn(Space, u64) -> Location,
    ) -> Completion {
        let (mut findings, mut warnings) = (Vec::new(), Vec::new());
        let footprint = take(&mut self.races.footprint);
        for race in self.races.into_races(last) {
            let incident = race.incident(describe(race.space, race.address));
            if race.is_warning() { &mut warnings } else { &mut findings }.push(incident);
        }
        // A read that is part of a race came too early, and that is why its bytes were unwritten.
        let racing = findings.iter().flat_map(|race| &race.sites);
        let racing: Vec<_> = racing.map(|site| site.stack[0]).collect();
        findings.extend(self.findings.into_iter().filter_map(|((_, site), (rank, incident))| {
            let early = incident.kind == Kind::UninitializedRead && racing.contains(&site);
            (rank <= last && !early).then_some(incident)
        }));
        findings.sort_by_key(|incident| precedence(incident.kind));
        let printed = self.printed.range(..=last).flat_map(|(_, text)| text);
        Completion {
            failure: None,
            findings,
            warnings,
            printed: printed.copied().take(MOST_PRINTED).collect(),
            lane_instructions: if last == u64::MAX { self.lane_instructions } else { 0 },
            footprint,
        }
    }
}
