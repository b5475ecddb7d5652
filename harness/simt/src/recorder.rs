//! Writing one block's steps into the log of a traced run.

use crate::set_bits;
use warpdiff_hal::trace::{
    Log, MatrixProduct, Operand, Operation, Row, RowId, RowKind, Shadow, Site, Source, Step, Trace,
    Written,
};

/// Where a lane loads or stores.
#[derive(Clone, Copy)]
pub enum Address {
    /// In global memory.
    Global(u64),
    /// In the block's shared memory.
    Shared(u32),
    /// In the local memory of the thread of this rank.
    Local(usize, u32),
    /// Among the kernel's arguments.
    Argument,
}

impl Address {
    /// Its key in the block's own shadow.
    fn within_block(self) -> Option<u64> {
        match self {
            Self::Shared(offset) => Some(offset.into()),
            Self::Local(thread, offset) => Some((thread as u64 + 1) << 32 | u64::from(offset)),
            Self::Global(_) | Self::Argument => None,
        }
    }
}

/// A warp's register, by the warp's place in its block and a number of the simulator's.
pub type Register = (usize, usize);

/// What a simulator tells of each instruction that a block runs.
pub struct Recorder {
    trace: Trace,
    /// An index into [`Log::blocks`].
    block: u32,
    is_following: bool,
    /// The instruction under way, as an index into [`Log::sites`].
    site: u32,
    /// The row that each register of each warp was last given.
    registers: Vec<Vec<RowId>>,
    /// That of its shared and local memory.
    shadow: Shadow,
}

/// A word that says which lane of which of a step's operands each of its halves is. Where a move
/// between lanes is run on these, its results show where their halves came from.
pub fn tag(operand: usize, lane: usize) -> u32 {
    let low = 2 * (64 * (operand as u32 + 1) + lane as u32);
    (low + 1) << 16 | low & 0xffff
}

fn push(log: &mut Log, row: Row, words: &[u32]) -> RowId {
    let (first_word, width) = (log.words.len() as u32, words.len() as u8);
    log.words.extend(words);
    log.rows.push(Row { first_word, width, ..row });
    log.rows.len() as RowId - 1
}

/// Whether a row has these words in the lanes of the mask.
fn holds(log: &Log, row: RowId, words: &[u32], lanes: u64) -> bool {
    let agrees = |lane: usize| words.get(lane).is_none_or(|&word| word == log.word(row, lane));
    row != 0 && set_bits(lanes).all(agrees)
}

fn source_of(log: &Log, row: RowId, lane: usize, byte: u32) -> Source {
    let row = &log.rows[row as usize];
    Source::Logged(4 * (row.first_word + (lane % usize::from(row.width)) as u32) + byte)
}

impl Recorder {
    /// Starts the log of another launch.
    pub(crate) fn begin_launch(trace: &Trace) {
        let mut log = trace.log();
        log.launches += 1;
        log.current_sites.clear();
    }

    /// For the block of this rank in the current launch.
    pub(crate) fn new(trace: &Trace, rank: u64) -> Self {
        let mut log = trace.log();
        let id = (log.launches - 1, rank);
        log.blocks.push(id);
        Self {
            trace: trace.clone(),
            block: log.blocks.len() as u32 - 1,
            is_following: log.focus.as_ref().is_none_or(|focus| focus.contains(&id)),
            site: 0,
            registers: Vec::new(),
            shadow: Shadow::default(),
        }
    }

    /// Whether the instruction under way is to be logged.
    pub fn is_following(&self) -> bool {
        self.is_following
    }

    /// An instruction is about to run. `key` tells it from the others of the launch, and `code`
    /// gives its lines. Says whether it is to be logged.
    pub fn reach(&mut self, key: u32, code: u32, text: impl FnOnce() -> String) -> bool {
        if self.is_following {
            let Log { sites, current_sites, words, budget, .. } = &mut *self.trace.log();
            self.is_following = words.len() < *budget;
            self.site = *current_sites.entry(key).or_insert_with(|| {
                sites.push(Site { instruction: text(), code, place: None, product: None });
                sites.len() as u32 - 1
            });
        }
        self.is_following
    }

    /// Says what the instruction under way multiplies.
    pub fn describe_product(&mut self, product: impl FnOnce() -> MatrixProduct) {
        self.trace.log().sites[self.site as usize].product.get_or_insert_with(product);
    }

    fn slot(&mut self, (warp, register): Register) -> &mut RowId {
        self.registers.resize(self.registers.len().max(warp + 1), Vec::new());
        let rows = &mut self.registers[warp];
        rows.resize(rows.len().max(register + 1), 0);
        &mut rows[register]
    }

    /// The row of a register that holds these words, of which those in `lanes` matter.
    ///
    /// A register may have been set without a step, as a call's arguments are. It is then taken as
    /// a copy of another that has the same words, or else as a constant.
    pub fn read(&mut self, register: Register, words: &[u32], lanes: u64) -> RowId {
        let (known, lanes) = (*self.slot(register), if words.len() == 1 { 1 } else { lanes });
        let mut log = self.trace.log();
        if holds(&log, known, words, lanes) {
            return known;
        }
        let copies = self.registers[register.0].iter().copied().filter(|&row| {
            usize::from(log.rows[row as usize].width) == words.len()
                && holds(&log, row, words, lanes)
        });
        let row = copies.max().unwrap_or_else(|| push(&mut log, Row::NONE, words));
        drop(log);
        *self.slot(register) = row;
        row
    }

    /// A row of words that come from no step.
    pub fn constant(&mut self, words: &[u32]) -> RowId {
        let is_uniform = words.iter().all(|&word| word == words[0]);
        push(&mut self.trace.log(), Row::NONE, if is_uniform { &words[..1] } else { words })
    }

    /// Logs a step of the instruction under way, and gives its number.
    pub fn step(&mut self, operation: Operation, operands: &[Operand]) -> u32 {
        let mut log = self.trace.log();
        let first_operand = log.operands.len() as u32;
        log.operands.extend(operands);
        log.steps.push(Step { site: self.site, block: self.block, operation, first_operand });
        log.steps.len() as u32 - 1
    }

    /// Logs what a register holds after a step.
    pub fn write(&mut self, step: u32, register: Register, words: &[u32], written: Written) {
        let earlier = *self.slot(register);
        let row = Row { kind: RowKind::Result, step, written, earlier, ..Row::NONE };
        let row = push(&mut self.trace.log(), row, words);
        *self.slot(register) = row;
    }

    /// Says where the halves of the row just written came from. `tags` are what the step left in
    /// that register when it was run on [`tag`]s.
    pub fn route(&mut self, tags: &[u32]) {
        let log = &mut *self.trace.log();
        let last = log.rows.len() - 1;
        let operands = log.operands_of(log.rows[last].step);
        let source = |tag: u32| {
            let operand = operands.get((tag as usize / 128).checked_sub(1)?)?;
            Some(source_of(log, operand.rows[0], tag as usize / 2 % 64, tag % 2 * 2))
        };
        let halves = tags.iter().flat_map(|tag| [tag & 0xffff, tag >> 16]);
        let sources = Vec::from_iter(halves.map(|tag| source(tag).map_or(0, u32::from)));
        log.words.extend(sources);
        log.rows[last].has_sources = true;
    }

    /// Logs a row's words as they are after a move between lanes, which gives these `tags`.
    pub fn moved(&mut self, row: RowId, words: &[u32], tags: &[u32]) -> RowId {
        let step = self.step(Operation::Other, &[Operand::bits(row)]);
        let row =
            push(&mut self.trace.log(), Row { kind: RowKind::Result, step, ..Row::NONE }, words);
        self.route(tags);
        row
    }

    /// The last step has loaded `size` bytes in each of the lanes. `words` has a row for each four.
    pub fn load<const LANES: usize>(
        &mut self,
        (lanes, size): (u64, usize),
        address: impl Fn(usize) -> Address,
        words: &[[u32; LANES]],
    ) {
        if !self.is_following || lanes == 0 {
            return;
        }
        let log = &mut *self.trace.log();
        let Some(step) = (log.steps.len() as u32).checked_sub(1) else { return };
        for (words, offset) in words.iter().zip((0..size as u64).step_by(4)) {
            let written = Written { bits: 8 * size.min(4) as u8, ..Written::bits(lanes) };
            let row = Row { kind: RowKind::Loaded, step, written, has_sources: true, ..Row::NONE };
            let row = push(log, row, words);
            log.operands.push(Operand::bits(row));
            for (lane, half) in (0..LANES).flat_map(|lane| [(lane, offset), (lane, offset + 2)]) {
                let source = match (lanes >> lane & 1 == 1).then(|| address(lane)) {
                    None => Source::Unknown,
                    Some(Address::Global(address)) => log.source(address.wrapping_add(half)),
                    Some(address) => (address.within_block())
                        .map_or(Source::Argument, |key| self.shadow.get(key + half)),
                };
                log.words.push(source.into());
            }
        }
    }

    /// The last step has stored them.
    pub fn store<const LANES: usize>(
        &mut self,
        (lanes, size): (u64, usize),
        address: impl Fn(usize) -> Address,
        words: &[[u32; LANES]],
    ) {
        let log = &mut *self.trace.log();
        let step = (log.steps.len() as u32).checked_sub(1).filter(|_| self.is_following);
        let Some(step) = step else {
            for address in set_bits(lanes).map(address) {
                if let Address::Global(address) = address {
                    log.global.set(address, size, Source::Foreign(self.block));
                }
            }
            return;
        };
        for (words, offset) in words.iter().zip((0..size as u64).step_by(4)) {
            let size = size.min(4);
            let written = Written { bits: 8 * size as u8, ..Written::bits(lanes) };
            let row = push(log, Row { kind: RowKind::Stored, step, written, ..Row::NONE }, words);
            for lane in set_bits(lanes) {
                let (source, address) = (source_of(log, row, lane, 0), address(lane));
                if let Address::Global(address) = address {
                    log.global.set(address.wrapping_add(offset), size, source);
                } else if let Some(key) = address.within_block() {
                    self.shadow.set(key + offset, size, source);
                }
            }
        }
    }
}
