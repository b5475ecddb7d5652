//! The log of a simulated run: each instruction, with where its operands came from.
//!
//! A [`Step`] is one operation of a whole warp. It reads [`Row`]s and writes new ones, and a row is
//! never changed. Only float arithmetic is described. Any other step just lists what it read, and
//! whoever follows a value back finds it among those by its bits.

mod operation;
mod shadow;

pub use operation::{Field, Function, MatrixProduct, Operation};
pub use shadow::{Shadow, Source};

use crate::{Buffer, Place};
use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};
use warpdiff_numerics::Dtype;

/// A log that a device writes and its caller then reads.
#[derive(Clone)]
pub struct Trace(Arc<Mutex<Log>>);

impl Trace {
    /// Follows the blocks of `focus`, or else all, until their values fill `budget` words.
    pub fn new(focus: Option<BTreeSet<BlockId>>, budget: usize) -> Self {
        // Row 0 and word 0 stand for none.
        let (rows, words) = (vec![Row::NONE], vec![0]);
        Self(Arc::new(Mutex::new(Log { focus, budget, rows, words, ..Log::default() })))
    }

    /// The log so far.
    pub fn log(&self) -> MutexGuard<'_, Log> {
        self.0.lock().expect("no panic holds the lock")
    }
}

impl fmt::Debug for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Trace")
    }
}

/// A launch's number in the run, and a block's rank in that launch.
pub type BlockId = (u32, u64);

/// An index into [`Log::rows`].
pub type RowId = u32;

/// What the blocks that were followed have done.
#[derive(Default)]
pub struct Log {
    /// The blocks to follow, if not all. Of the others, only the stores to global memory are noted.
    pub focus: Option<BTreeSet<BlockId>>,
    /// No block is followed once there are this many `words`.
    pub budget: usize,
    /// How many launches have begun.
    pub launches: u32,
    /// Every block that has run.
    pub blocks: Vec<BlockId>,
    /// The instructions that have run.
    pub sites: Vec<Site>,
    /// Where in `sites` those of the current launch are, by a number of the simulator's.
    pub current_sites: HashMap<u32, u32>,
    /// In the order in which they ran.
    pub steps: Vec<Step>,
    /// Those of each step in turn.
    pub operands: Vec<Operand>,
    /// In the order of their words.
    pub rows: Vec<Row>,
    /// The rows' values, and their [`Source`]s.
    pub words: Vec<u32>,
    /// Where each byte of global memory came from.
    pub global: Shadow,
    /// The case's buffers, with their addresses.
    pub buffers: Vec<(Buffer, u64)>,
}

impl Log {
    /// What a step read.
    pub fn operands_of(&self, step: u32) -> &[Operand] {
        let first = |step: &Step| step.first_operand as usize;
        let end = self.steps.get(step as usize + 1).map_or(self.operands.len(), first);
        &self.operands[first(&self.steps[step as usize])..end]
    }

    /// Where a byte of global memory came from.
    pub fn source(&self, address: u64) -> Source {
        let is_single = |(buffer, start): &(Buffer, u64)| {
            buffer.dtype == Dtype::F32 && address.wrapping_sub(*start) < buffer.bytes() as u64
        };
        match self.global.get(address) {
            Source::Unknown if self.buffers.iter().any(is_single) => Source::Single,
            source => source,
        }
    }

    /// A row's word in a lane.
    pub fn word(&self, row: RowId, lane: usize) -> u32 {
        let row = &self.rows[row as usize];
        self.words[row.first_word as usize + lane % usize::from(row.width)]
    }
}

/// An instruction.
pub struct Site {
    /// Its text.
    pub instruction: String,
    /// The number by which its simulator gives its lines.
    pub code: u32,
    /// The user's line that it came from.
    pub place: Option<Place>,
    /// What it multiplies, if it is a matrix instruction.
    pub product: Option<MatrixProduct>,
}

/// One operation of a warp.
pub struct Step {
    /// An index into [`Log::sites`].
    pub site: u32,
    /// An index into [`Log::blocks`].
    pub block: u32,
    /// What it does.
    pub operation: Operation,
    /// Where its operands start in [`Log::operands`].
    pub first_operand: u32,
}

/// A value in each lane that a step read.
#[derive(Clone, Copy)]
pub struct Operand {
    /// Its low words and, if it has 64 bits, its high words.
    pub rows: [RowId; 2],
    /// Where in its word it starts.
    pub shift: u8,
    /// How the step takes its bits.
    pub dtype: Dtype,
    /// Whether its sign is cleared.
    pub is_absolute: bool,
    /// Whether its sign is then flipped.
    pub is_negated: bool,
    /// Whether it is only what the destination held before, of which the step may keep some.
    pub is_replaced: bool,
}

impl Operand {
    /// A value of this type that starts a word.
    pub fn new(rows: [RowId; 2], dtype: Dtype) -> Self {
        Self { rows, shift: 0, dtype, is_absolute: false, is_negated: false, is_replaced: false }
    }

    /// Whole words, as bits.
    pub fn bits(row: RowId) -> Self {
        Self::new([row, 0], Dtype::U32)
    }
}

/// A word in each lane: a register after a step, or what a step loaded or stored.
#[derive(Clone, Copy)]
pub struct Row {
    /// Where its values came from.
    pub kind: RowKind,
    /// The step that made it.
    pub step: u32,
    /// Where it starts in [`Log::words`].
    pub first_word: u32,
    /// How many words it has: 1 if all lanes share one.
    pub width: u8,
    /// What the step put in it.
    pub written: Written,
    /// The register before, which has whatever was not written.
    pub earlier: RowId,
    /// Whether its words are followed by two [`Source`]s for each: its low half's and its high half's.
    pub has_sources: bool,
}

impl Row {
    /// The row that stands for none.
    pub const NONE: Self = Self {
        kind: RowKind::Constant,
        step: 0,
        first_word: 0,
        width: 1,
        written: Written::bits(u64::MAX),
        earlier: 0,
        has_sources: false,
    };
}

/// Where a row's values came from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RowKind {
    /// From no step: a literal, an argument, or a thread's index.
    Constant,
    /// From memory.
    Loaded,
    /// From its step's operands.
    Result,
    /// The same, on their way to memory.
    Stored,
}

/// The part of a register that a step writes.
#[derive(Clone, Copy)]
pub struct Written {
    /// The mask of lanes.
    pub lanes: u64,
    /// The first bit.
    pub shift: u8,
    /// How many bits.
    pub bits: u8,
    /// The type of the values in those bits.
    pub dtype: Dtype,
    /// Whether these are the high words of 64-bit values, whose low words are the row before.
    pub is_high: bool,
}

impl Written {
    /// Whole words, as bits.
    pub const fn bits(lanes: u64) -> Self {
        Self { lanes, shift: 0, bits: 32, dtype: Dtype::U32, is_high: false }
    }

    /// One value of this type in each lane, or the low word of one.
    pub fn value(lanes: u64, shift: u8, dtype: Dtype) -> Self {
        Self { shift, bits: 8 * dtype.size().min(4) as u8, dtype, ..Self::bits(lanes) }
    }
}
