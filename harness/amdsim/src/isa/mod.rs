//! The instructions: from their text to closures, a file for each family.
//!
//! The semantics are those of AMD's ISA manuals for CDNA 2, CDNA 3 and RDNA 3. A family's `decode`
//! gives `None` for what it does not know, and must take every modifier that it honours.

mod control;
mod cross_lane;
pub mod lanes;
mod matrix;
mod memory;
mod scalar;
mod text;
mod vector;

use crate::run::group::Group;
use crate::run::wave::Wave;
use crate::{Arch, Disassembler, Fault, Kind};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use text::Text;

/// Why a wave does not go on to its next instruction.
pub enum Stop {
    End,
    Barrier,
    /// It has run for long, and may be waiting for another wave.
    Yield,
    /// The instruction must be run again, in the workgroup's first turn.
    NeedsTurn,
    /// The instruction must be run again, in a later turn.
    TurnOver,
    Fault(Box<Fault>),
}

/// Room for one instruction's intermediate values, so that none has to be cleared.
pub struct Pad {
    vector: vector::Pad,
    transfer: memory::Transfer,
}

impl Pad {
    pub fn new() -> Box<Self> {
        Box::new(Self { vector: vector::Pad::NEW, transfer: memory::Transfer::NEW })
    }
}

type Op = Box<dyn Fn(&mut Wave, &mut Group, &mut Pad) -> Result<(), Stop> + Send + Sync>;

/// Boxes an instruction's closure, and so gives its parameters their types.
fn op(
    run: impl Fn(&mut Wave, &mut Group, &mut Pad) -> Result<(), Stop> + Send + Sync + 'static,
) -> Option<Op> {
    Some(Box::new(run))
}

/// An instruction that ends the launch.
fn failing(kind: Kind, what: String) -> Op {
    Box::new(move |wave, group, _| Err(group.fail(wave, kind, &what)))
}

/// The text and the size of the instruction that `code` starts with, which has at least a word.
fn disassemble(code: &[u8], arch: Arch, source: &dyn Disassembler) -> (String, usize) {
    const LONGEST: usize = 20;
    const VOP3: u64 = 0x35;
    const INLINE_ZERO: u64 = 0x80;
    let mut bytes = code[..code.len().min(LONGEST)].to_vec();
    // Newer compilers put a constant 0 in the source fields that an RDNA instruction does not have,
    // and older disassemblers insist on their being clear.
    for field in [50, 41] {
        if let Some(found) = source.instruction(&bytes) {
            return found;
        }
        let Some(first) = bytes.first_chunk_mut().filter(|_| arch.is_rdna()) else { break };
        let bits = u64::from_le_bytes(*first);
        if bits >> 26 & 0x3f == VOP3 && bits >> field & 0x1ff == INLINE_ZERO {
            *first = (bits ^ INLINE_ZERO << field).to_le_bytes();
        }
    }
    let unknown = || (format!(".long {:#010x}", u32::from_le_bytes(code.as_chunks().0[0])), 4);
    source.instruction(&bytes).unwrap_or_else(unknown)
}

struct Instruction {
    op: Op,
    words: u8,
    is_vector: bool,
}

/// A module's decoded instructions.
pub struct Code {
    /// Where kernels see the first one.
    pub address: u64,
    /// At the word where each starts.
    instructions: Vec<Option<Instruction>>,
    /// One more than the highest vector register that is named.
    pub vector_registers: usize,
    /// Whether anything may access less than a word of LDS.
    pub has_narrow_accesses: bool,
    /// Whether there is a compare-and-swap, which is how an atomic on part of a word is done.
    pub has_swaps: bool,
    pub unsupported: Vec<String>,
    /// Whether each approximate instruction has been run.
    approximate: BTreeMap<String, Arc<AtomicBool>>,
    arch: Arch,
    /// While decoding: which operands `s_set_gpr_idx_on` has made relative.
    indexing: Option<cross_lane::Relative>,
}

/// Whether an instruction is implemented. For the fuzz target.
pub fn decodes(line: &str, arch: Arch) -> bool {
    struct Line<'a>(&'a str);

    impl Disassembler for Line<'_> {
        fn instruction(&self, _: &[u8]) -> Option<(String, usize)> {
            Some((self.0.to_owned(), 4))
        }
    }
    Code::decode(&[0; 4], 0, arch, &Line(line)).unsupported.is_empty()
}

impl Code {
    pub fn decode(bytes: &[u8], address: u64, arch: Arch, source: &dyn Disassembler) -> Self {
        let mut code = Self {
            address,
            instructions: Vec::with_capacity(bytes.len() / 4),
            vector_registers: 1,
            has_narrow_accesses: false,
            has_swaps: false,
            unsupported: Vec::new(),
            approximate: BTreeMap::new(),
            arch,
            indexing: None,
        };
        while let Some(rest) = bytes.get(4 * code.instructions.len()..).filter(|it| it.len() >= 4) {
            let (line, size) = disassemble(rest, arch, source);
            let (line, words) =
                (line.split("//").next().unwrap_or_default().trim(), size.div_ceil(4).max(1));
            let op = code.instruction(line).unwrap_or_else(|why| {
                code.unsupported.push(line.to_owned());
                failing(Kind::Unsupported, why)
            });
            let is_vector = !line.starts_with("s_");
            code.instructions.push(Some(Instruction { op, words: words as u8, is_vector }));
            code.instructions.extend((1..words).map(|_| None));
        }
        code
    }

    /// The error says what is not implemented.
    fn instruction(&mut self, line: &str) -> Result<Op, String> {
        // RDNA 3 issues two vector instructions as one.
        let mut texts: Vec<_> = line.split(" :: ").map(Text::parse).collect();
        let operands = texts.iter().flat_map(|text| &text.operands);
        let ends = operands.filter_map(|operand| Some(operand.vector()? + operand.count));
        self.vector_registers = ends.fold(self.vector_registers, usize::max);

        let op = match &mut texts[..] {
            [text] if text.name.starts_with("s_") => control::decode(text, self)
                .or_else(|| memory::scalar_load(text))
                .or_else(|| scalar::decode(text)),
            [text] if self.indexing.is_some() && text.name.starts_with("v_") => {
                self.indexing.and_then(|relative| cross_lane::indexed_move(text, relative))
            }
            [text] if matrix::is_one(text.name) => matrix::decode(text, self),
            [text] if cross_lane::is_one(text.name) => cross_lane::decode(text),
            [text] if !text.name.starts_with("v_") => memory::decode(text, self),
            texts => vector::decode(texts, self),
        };
        match (op, texts.iter().find_map(Text::left_over)) {
            (Some(op), None) => Ok(op),
            (Some(_), Some(name)) => Err(format!("`{name}` is not implemented, in `{line}`")),
            (None, _) if line.starts_with(".long") => {
                Err(format!("the disassembler does not know `{line}`"))
            }
            (None, _) => Err(format!("the instruction `{line}` is not implemented")),
        }
    }

    /// Makes an instruction record that it was run, as one whose bits may not be the hardware's.
    fn approximated(&mut self, name: &str, exact: Op) -> Option<Op> {
        let used = self.approximate.entry(name.to_owned()).or_default().clone();
        op(move |wave, group, pad| {
            if !used.load(Relaxed) && wave.exec() != 0 {
                used.store(true, Relaxed);
            }
            exact(wave, group, pad)
        })
    }

    pub fn approximations(&self) -> Vec<String> {
        let used = self.approximate.iter().filter(|(_, used)| used.load(Relaxed));
        used.map(|(name, _)| name.clone()).collect()
    }

    /// The word that has this address.
    pub fn word_at(&self, address: u64) -> Option<u32> {
        let offset = address.checked_sub(self.address).filter(|offset| offset % 4 == 0)?;
        (offset / 4 < self.instructions.len() as u64).then_some((offset / 4) as u32)
    }

    /// Runs a wave until it stops.
    pub fn run(&self, wave: &mut Wave, group: &mut Group, pad: &mut Pad) -> Stop {
        loop {
            let Some(Some(instruction)) = self.instructions.get(wave.next as usize) else {
                return group.fail(wave, Kind::Crash, "jumped to where there is no instruction");
            };
            wave.at = wave.next;
            wave.next += u32::from(instruction.words);
            let lanes = if instruction.is_vector { wave.exec().count_ones() } else { 0 };
            if let Err(stop) = (instruction.op)(wave, group, pad) {
                return stop;
            }
            group.log.lane_instructions += u64::from(lanes);
        }
    }
}
