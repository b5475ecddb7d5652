//! What a running block has whatever its instruction set: its shared memory, its turn, and a log.

use crate::{Incident, Launch, Location, Op, Races, Recorder, Rules, Segment, coordinates};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use warpdiff_hal::Kind;

/// Bytes of a launch's output that are kept.
pub const MOST_PRINTED: usize = 1 << 20;

/// How many times in one turn a block may read what others write. After that it is probably
/// spinning, and the others get a turn.
const POLLS: u32 = 128;

/// One block. When it has ended, its memory is reused for another.
pub struct Block {
    /// The launch that it is part of.
    pub launch: Launch,
    /// Its place in the order in which blocks start.
    pub rank: u64,
    /// Its place in the grid.
    pub index: [u32; 3],
    /// Its shared memory.
    pub shared: Segment,
    /// The variables in it, if the emulator knows them. The dynamic part has an empty name.
    pub shared_variables: Arc<[(Range<u32>, String)]>,
    /// `None` unless the sanitizers are on.
    pub races: Option<Races>,
    /// `None` unless the run is traced.
    pub recorder: Option<Box<Recorder>>,
    /// The sum of the active lanes over every instruction that it has run.
    pub lane_instructions: u64,
    /// The first for each kind and site.
    pub(crate) findings: BTreeMap<(u8, u32), Incident>,
    pub(crate) printed: Vec<u8>,
    /// How many of [`POLLS`] are left in this turn. `None` before the first turn.
    polls: Option<u32>,
}

/// Why a block must pause, and run its instruction again later.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// It has not had a turn yet.
    First,
    /// It has used up its turn. Another of its warps should go first in the next.
    Again,
}

/// The load that an undefined value came from.
pub struct Origin {
    /// The instruction.
    pub site: u32,
    /// A byte that it should not have read.
    pub location: Location,
    /// Whether that byte is out of bounds, rather than unwritten.
    pub outside: bool,
}

/// What an undefined value may not be used for.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Use {
    Store,
    Address,
    Branch,
}

/// A kind that often leads to another sorts before it, and is reported first.
pub(crate) fn precedence(kind: Kind) -> u8 {
    match kind {
        Kind::OutOfBounds => 0,
        Kind::Race => 1,
        _ => 2 + kind as u8,
    }
}

impl Block {
    /// One with `shared_size` bytes of shared memory, static and dynamic together.
    pub fn new(launch: &Launch, rules: Rules, shared_size: usize) -> Self {
        let sanitize = launch.options.sanitize;
        Self {
            launch: *launch,
            rank: 0,
            index: [0; 3],
            shared: Segment::new(shared_size, sanitize),
            shared_variables: Arc::default(),
            races: sanitize.then(|| Races::new(rules, shared_size)),
            recorder: None,
            lane_instructions: 0,
            findings: BTreeMap::new(),
            printed: Vec::new(),
            polls: None,
        }
    }

    /// Makes this the block of that rank, before its first instruction.
    pub fn reset(&mut self, rank: u64) {
        (self.rank, self.index, self.polls) = (rank, self.launch.block_at(rank), None);
        self.shared.reset(self.launch.options.poison);
        self.races.iter_mut().for_each(|races| races.begin_block(rank));
    }

    /// The recorder, if the instruction under way is to be logged.
    #[inline]
    pub fn recorder(&mut self) -> Option<&mut Recorder> {
        self.recorder.as_deref_mut().filter(|recorder| recorder.is_following())
    }

    /// Starts a turn. No other block may run until this one ends or pauses.
    pub fn give_turn(&mut self) {
        self.polls = Some(POLLS);
    }

    /// Must be called before an atomic or volatile access to global memory. Blocks make those one
    /// at a time and in a fixed order, so that results do not depend on the host's timing. `reads`
    /// is whether the access gives the warp a value.
    #[inline]
    pub fn take_turn(&mut self, reads: bool) -> Result<(), Wait> {
        match &mut self.polls {
            None => Err(Wait::First),
            Some(0) => Err(Wait::Again),
            Some(left) => {
                *left -= u32::from(reads);
                Ok(())
            }
        }
    }

    /// Adds to what the launch prints.
    pub fn print(&mut self, text: &[u8]) {
        if self.printed.len() < MOST_PRINTED {
            self.printed.extend(text);
        }
    }

    /// Records a finding, unless this site already has one of the same kind.
    pub fn note(&mut self, kind: Kind, site: u32, incident: impl FnOnce(&Self) -> Incident) {
        let key = (precedence(kind), site);
        if !self.findings.contains_key(&key) {
            self.findings.insert(key, incident(self));
        }
    }

    /// What has been noted so far.
    pub fn findings(&self) -> impl Iterator<Item = &Incident> {
        self.findings.values()
    }

    /// `thread [3, 0, 0] of block [1, 0, 0]`.
    pub fn who(&self, thread: usize) -> String {
        format!(
            "thread {:?} of block {:?}",
            coordinates(thread as u64, self.launch.block),
            self.index
        )
    }

    /// A byte of shared memory, as part of the nearest variable.
    pub fn describe_shared(&self, offset: i64) -> Location {
        let distance = |range: &Range<u32>| {
            (i64::from(range.start) - offset).max(offset + 1 - i64::from(range.end))
        };
        // An empty dynamic part starts well after the last variable, and so takes no overrun of it.
        let nearest = self.shared_variables.iter().min_by_key(|(range, _)| distance(range));
        let Some((range, name)) = nearest else {
            return Location::shared(offset, self.shared.bytes.len());
        };
        let (byte, size) = (offset - i64::from(range.start), range.len());
        let text = match name.is_empty() {
            true => format!("byte {byte} of {size} in dynamic shared memory"),
            false => format!("byte {byte} of {size} in the shared variable `{name}`"),
        };
        Location { text, buffer: None }
    }

    /// The words for an access out of bounds. `stack` is the site and the calls that led to it.
    pub fn out_of_bounds(&self, thread: usize, op: Op, at: Location, stack: Vec<u32>) -> Incident {
        let role = op.participle();
        let message = format!("{} is {role} by {}, out of bounds", at.text, self.who(thread));
        Incident { buffer: at.buffer, ..Incident::new(Kind::OutOfBounds, message) }.at(role, stack)
    }

    /// The words for an undefined value that has had an effect.
    pub fn undefined(
        &self,
        thread: usize,
        origin: Origin,
        effect: Use,
        stack: Vec<u32>,
    ) -> Incident {
        let (kind, wrong) = match origin.outside {
            true => (Kind::OutOfBounds, "out of bounds"),
            false => (Kind::UninitializedRead, "before it is given a value"),
        };
        let effect = match effect {
            Use::Store => "stores a result that depends on it",
            Use::Address => "uses it in an address",
            Use::Branch => "branches on it",
        };
        let Location { text, buffer } = origin.location;
        let message = format!("{text} is read {wrong}, and {} {effect}", self.who(thread));
        let incident = Incident { buffer, ..Incident::new(kind, message) };
        incident.at("read", vec![origin.site]).at("used", stack)
    }
}
