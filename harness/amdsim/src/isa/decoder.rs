//! Decoding a whole code section, and stepping a wave through the result.

use super::assembly::Assembly;
use super::disassembly::{Disassembled, Disassembler, Reader};
use super::indexing::{self, Indexed};
use super::{
    Op, Temporaries, barrier, control, cross_lane, matrix, memory, op, scalar, trace, vector,
};

use crate::state::wave::Wave;
use crate::state::{CodeSummary, Stop, Workgroup};
use std::cell::RefCell;
use warpdiff_hal::{Architecture, Family, Kind};
use warpdiff_simt::{Approximation, Approximations};

struct Instruction {
    op: Op,
    words: u8,
    is_vector: bool,
    traffic: memory::Traffic,
    text: Box<str>,
    /// Whether its op logs what it does in a traced run.
    describes_itself: bool,
}

/// A code object's instructions, ready to run.
pub struct DecodedCode {
    pub summary: CodeSummary,
    /// The text of each instruction that would end a launch as unsupported.
    pub unsupported: Vec<String>,
    /// Each at the index of its first word.
    instructions: Vec<Option<Instruction>>,
    /// The instructions whose bits may differ from the hardware's.
    pub approximations: Approximations,
}

/// What the families of instructions need, and add to, while a code section is decoded.
pub struct Decoder {
    pub arch: Architecture,
    pub summary: CodeSummary,
    /// Which operands are indexed, between `s_set_gpr_idx_on` and `s_set_gpr_idx_off`.
    pub indexing: Option<Indexed>,
    /// Whether the instruction at hand is a load in a loop that only waits.
    pub polls: bool,
    /// Whether it signals a barrier, and no access to memory can come before the wait.
    pub is_brief_signal: bool,
    approximations: RefCell<Approximations>,
}

/// Whether a line of assembly is an instruction that is implemented. For the fuzz target.
pub fn decodes(line: &str, arch: Architecture) -> bool {
    struct Always<'a>(&'a str);

    impl Disassembler for Always<'_> {
        fn instruction(&self, code: &[u8]) -> Option<(String, usize)> {
            Some((self.0.to_owned(), code.len()))
        }
    }
    DecodedCode::new(&[0; 8], 0, arch, &Always(line)).unsupported.is_empty()
}

impl DecodedCode {
    /// Decodes machine code that kernels see at `address`.
    pub fn new(bytes: &[u8], address: u64, arch: Architecture, source: &dyn Disassembler) -> Self {
        let (mut rest, mut reader) = (bytes, Reader::new(arch, source));
        let lines = std::iter::from_fn(|| {
            let line = (rest.len() >= 4).then(|| reader.read(rest))?;
            rest = rest.get(4 * line.words..).unwrap_or_default();
            Some(line)
        });
        Self::decode(lines, address, arch)
    }

    /// Decodes lines of assembly, as if each instruction took one word.
    #[cfg(test)]
    pub fn from_lines(lines: &[&str], address: u64, arch: Architecture) -> Self {
        let line = |&text: &&str| Disassembled {
            text: text.to_owned(),
            words: 1,
            unprinted: Default::default(),
        };
        Self::decode(lines.iter().map(line), address, arch)
    }

    fn decode(lines: impl Iterator<Item = Disassembled>, address: u64, arch: Architecture) -> Self {
        let summary = CodeSummary { address, vector_registers: 1, ..CodeSummary::default() };
        let approximations = RefCell::default();
        let mut decoder = Decoder {
            arch,
            summary,
            indexing: None,
            polls: false,
            is_brief_signal: false,
            approximations,
        };
        let (lines, mut instructions, mut unsupported) =
            (Vec::from_iter(lines), Vec::new(), Vec::new());
        let polls = memory::polls::find(&lines);
        for (at, &Disassembled { ref text, words, unprinted }) in lines.iter().enumerate() {
            // RDNA 3 can issue two vector instructions as one, which is written `first :: second`.
            let mut texts: Vec<_> = text.split(" :: ").map(Assembly::parse).collect();
            texts[0].complete(unprinted);
            let traffic = memory::Traffic::of(&texts, decoder.is_rdna());
            decoder.polls = polls[at];
            decoder.is_brief_signal = barrier::is_brief_signal(&lines[at..]);
            let name = texts[0].name;
            let describes_itself = vector::has_parts(name) || matrix::has(name);
            let op = decoder.instruction(text, texts).unwrap_or_else(|why| {
                unsupported.push(text.clone());
                Box::new(move |wave, group, _| Err(group.fail(wave, Kind::Unsupported, &why)))
            });
            let is_vector = !text.starts_with("s_");
            let (words, text) = (words as u8, text.as_str().into());
            instructions.push(Some(Instruction {
                op,
                words,
                is_vector,
                traffic,
                text,
                describes_itself,
            }));
            instructions.extend((1..words).map(|_| None));
        }
        let summary = CodeSummary { words: instructions.len(), ..decoder.summary };
        Self { summary, unsupported, instructions, approximations: decoder.approximations.take() }
    }

    /// Runs a wave until it stops.
    pub fn run(
        &self,
        wave: &mut Wave,
        group: &mut Workgroup,
        temporaries: &mut Temporaries,
    ) -> Stop {
        let sanitize = group.context.launch.options.sanitize;
        loop {
            let instruction = match self.instructions.get(wave.next as usize) {
                Some(Some(instruction)) => instruction,
                // After a word that the disassembler refused, it may have lost step with the code.
                Some(None) => {
                    let why = "a jump into what was disassembled as the middle of an instruction \
                               is not implemented";
                    return group.fail(wave, Kind::Unsupported, why);
                }
                None => {
                    let what = "jumped to where there is no instruction";
                    return group.fail(wave, Kind::Crash, what);
                }
            };
            wave.at = wave.next;
            wave.next += u32::from(instruction.words);
            if wave.skips_vectors && instruction.is_vector {
                continue;
            }
            let lanes = if instruction.is_vector { wave.exec() } else { 0 };
            if sanitize && let Some(load) = wave.outstanding.load_of(&instruction.traffic.needs) {
                group.not_waited_for(wave, load);
            }
            let text = || instruction.text.to_string();
            let recorder = group.block.recorder.as_mut();
            let is_logged = recorder.is_some_and(|recorder| recorder.reach(wave.at, wave.at, text));
            let ran = match is_logged && !instruction.describes_itself {
                true => trace::run((&instruction.text, &instruction.op), wave, group, temporaries),
                false => (instruction.op)(wave, group, temporaries),
            };
            if let Err(stop) = ran {
                return stop;
            }
            if sanitize {
                instruction.traffic.issue(wave, &temporaries.transfer, lanes);
            }
            group.block.lane_instructions += u64::from(lanes.count_ones());
        }
    }
}

impl Decoder {
    pub fn is_rdna(&self) -> bool {
        matches!(self.arch.family, Family::Rdna(_))
    }

    /// Whether this is RDNA with waves of 64 lanes.
    pub fn is_wide_rdna(&self) -> bool {
        self.is_rdna() && self.arch.lanes == 64
    }

    /// Hands a line to its family. The error says what is not implemented.
    fn instruction(&mut self, line: &str, mut texts: Vec<Assembly>) -> Result<Op, String> {
        let operands = texts.iter().flat_map(|text| &text.operands);
        let ends = operands.filter_map(|operand| Some(operand.vector()? + operand.count));
        self.summary.vector_registers = ends.fold(self.summary.vector_registers, usize::max);

        let is_vector_alu =
            |name: &str| name.starts_with("v_") && !matrix::has(name) && !cross_lane::has(name);
        let op = match &mut texts[..] {
            // Only the vector ALU honours `-v0`, `|v0|`, `sext(v0)` and `v0.h`.
            [text] if text.has_modified_operand() && !is_vector_alu(text.name) => None,
            [text] if indexing::has(text.name, self) => indexing::decode(text, self),
            [text] if text.name.starts_with("s_barrier") => barrier::decode(text, self),
            [text] if vector::uniform::has(text.name) => vector::uniform::decode(text, self),
            [text] if text.name.starts_with("s_") => control::decode(text, self)
                .or_else(|| memory::scalar::decode(text, self))
                .or_else(|| scalar::decode(text)),
            // The disassembler reads RDNA as if it had 32 lanes, and so names too many registers.
            [text]
                if self.is_wide_rdna()
                    && (matrix::has(text.name) || text.name.contains("_tr_")) =>
            {
                None
            }
            [text] if matrix::has(text.name) => matrix::decode(text, self),
            [text] if cross_lane::has(text.name) => cross_lane::decode(text, self),
            [text] if !text.name.starts_with("v_") => memory::decode(text, self),
            texts => vector::decode(texts, self),
        };
        match (op, texts.iter().find_map(Assembly::left_over)) {
            (Some(op), None) => match texts[0].hidden_left_over() {
                None => Ok(op),
                Some(hidden) => Err(format!(
                    "`{line}` has {hidden} set, which the disassembler does not show and is not implemented"
                )),
            },
            (Some(_), Some(name)) => Err(format!("`{name}` is not implemented, in `{line}`")),
            (None, _) if line.starts_with(".long") => {
                Err(format!("the disassembler does not know `{line}`"))
            }
            (None, _) => Err(format!("the instruction `{line}` is not implemented")),
        }
    }

    /// The entry for an instruction whose bits may differ from the hardware's.
    pub fn approximation(&self, name: &str) -> Approximation {
        self.approximations.borrow_mut().register(name)
    }

    /// Wraps an instruction whose bits may differ from the hardware's, so that the result of a
    /// test can say that it ran.
    pub fn approximated(&mut self, name: &str, model: Op) -> Option<Op> {
        let used = self.approximation(name);
        op(move |wave, group, temporaries| {
            if wave.exec() != 0 {
                used.mark();
            }
            model(wave, group, temporaries)
        })
    }
}
