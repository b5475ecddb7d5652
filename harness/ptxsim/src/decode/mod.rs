//! What each family of instructions uses to turn one of them into [`Op`]s.
//!
//! A family *takes* the modifiers that it understands. If any is left over, the instruction is
//! unsupported, so a modifier can't be ignored by oversight.

mod lanewise;
mod operands;
mod rows;
mod special;
mod transfers;

pub use lanewise::{Flag, Loop, each};
pub use operands::{Address, Names, elements, function_address};
pub use rows::Rows;
pub use special::{RESERVED_REGISTER, RESERVED_SHARED, Special};
pub use transfers::{offer, receive};

use crate::meaning::{Arithmetic, Meaning};
use crate::op::{Action, Described, Flow, Meeting, Op};
use crate::registers::{ALL, Registers, Row, Slot};
use crate::state::{Block, Stop, Warp};
use std::sync::Arc;
use warpdiff_hal::{Architecture, PtxasOptions};
use warpdiff_image::ptx::{Instruction, Module, Type};
use warpdiff_simt::{Approximation, Approximations};

/// An instruction is not of the family that was tried, or is a form that it lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unsupported;

pub type Decoded = Result<(), Unsupported>;

/// Decodes the instructions of some opcodes.
pub type Family = fn(&mut Decoder) -> Decoded;

/// What the instructions of one function are decoded with.
pub struct Context<'a> {
    pub module: &'a Module,
    pub architecture: Architecture,
    pub ptxas: PtxasOptions,
    /// Where each of the module's variables is, if it can be simulated.
    pub variables: &'a [Option<Address>],
    pub names: &'a Names,
    pub rows: &'a mut Rows,
    pub approximations: &'a mut Approximations,
}

impl Context<'_> {
    /// The ops of an instruction, from the first family that knows it.
    pub fn decode(&mut self, instruction: &Instruction, families: &[Family]) -> Option<Vec<Op>> {
        let mut decoder = Decoder {
            module: self.module,
            architecture: self.architecture,
            ptxas: self.ptxas,
            instruction,
            variables: self.variables,
            names: self.names,
            rows: self.rows,
            approximations: self.approximations,
            mnemonic: instruction.mnemonic().into(),
            left: Vec::new(),
            scratch_used: 0,
            ops: Vec::new(),
        };
        families.iter().find(|family| {
            decoder.ops.clear();
            decoder.scratch_used = 0;
            decoder.left.clear();
            decoder.left.extend(instruction.modifiers.iter().map(String::as_str));
            family(&mut decoder).is_ok() && decoder.left.is_empty()
        })?;
        let sources = decoder.ops.iter().find_map(|op| match &op.action {
            Action::Lanewise(lanewise) => Some(lanewise.sources),
            _ => None,
        });
        if let Some(arithmetic) = sources.and_then(|sources| Arithmetic::of(instruction, &sources))
        {
            decoder.mean(Meaning::Arithmetic(arithmetic));
        }
        if let Some(last) = decoder.ops.last_mut() {
            last.counts = true;
        }
        Some(decoder.ops)
    }
}

/// One instruction, and the ops that it has become so far.
pub struct Decoder<'a> {
    pub module: &'a Module,
    /// The GPU that is simulated.
    pub architecture: Architecture,
    /// How the GPU's machine code would be made.
    pub ptxas: PtxasOptions,
    pub instruction: &'a Instruction,
    pub names: &'a Names,
    variables: &'a [Option<Address>],
    rows: &'a mut Rows,
    approximations: &'a mut Approximations,
    mnemonic: Arc<str>,
    /// The modifiers that nobody has taken.
    left: Vec<&'a str>,
    scratch_used: usize,
    ops: Vec<Op>,
}

impl<'a> Decoder<'a> {
    pub fn opcode(&self) -> &'a str {
        &self.instruction.opcode
    }

    /// Takes the first modifier that `parse` accepts.
    pub fn take_with<T>(&mut self, parse: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (index, value) =
            self.left.iter().enumerate().find_map(|(index, &text)| Some((index, parse(text)?)))?;
        self.left.remove(index);
        Some(value)
    }

    /// Takes a modifier, and says whether it was there.
    pub fn take(&mut self, modifier: &str) -> bool {
        self.take_any(&[modifier]).is_some()
    }

    /// Takes a modifier that must be there.
    pub fn require(&mut self, modifier: &str) -> Decoded {
        if self.take(modifier) { Ok(()) } else { Err(Unsupported) }
    }

    /// Takes the first modifier that is one of these.
    pub fn take_any(&mut self, modifiers: &[&str]) -> Option<&'a str> {
        self.take_with(|text| modifiers.contains(&text).then_some(text))
    }

    /// Takes the first type that is left.
    pub fn take_type(&mut self) -> Result<Type, Unsupported> {
        self.take_with(Type::named).ok_or(Unsupported)
    }

    /// An entry of `approximations`, for an op to note when it can't be sure of the GPU's bits.
    pub fn approximation(&mut self, name: &str) -> Approximation {
        self.approximations.register(name)
    }

    /// Lists `name` in `approximations` whenever this instruction runs.
    pub fn approximate(&mut self, name: &str) {
        let approximation = self.approximation(name);
        self.compute(&[], &[], move |_, _| approximation.mark());
    }

    /// Adds an op that sets `writes` from `reads` in the lanes of its mask, and does nothing else.
    /// It may read any lane. To learn what undefined bits affect, it is run again on other values.
    pub fn compute(
        &mut self,
        reads: &[Slot],
        writes: &[Slot],
        compute: impl Fn(&mut Registers, u32) + Send + Sync + 'static,
    ) {
        self.push(Action::Compute(Box::new(compute)), rows(reads), rows(writes));
    }

    /// Adds an op that may use memory, or end the launch.
    pub fn effect(
        &mut self,
        effect: impl Fn(&mut Warp, &mut Block, u32) -> Result<(), Stop> + Send + Sync + 'static,
    ) {
        self.push(Action::Effect(Box::new(effect)), Vec::new(), Vec::new());
    }

    /// The same for one that moves values between these rows and memory, or between lanes.
    pub fn effect_on(
        &mut self,
        [reads, writes]: [&[Row]; 2],
        effect: impl Fn(&mut Warp, &mut Block, u32) -> Result<(), Stop> + Send + Sync + 'static,
    ) {
        self.push(Action::Effect(Box::new(effect)), reads.to_vec(), writes.to_vec());
    }

    /// Says what the op just added does.
    pub fn mean(&mut self, meaning: Meaning) {
        if let Some(described) = self.ops.last_mut().and_then(|op| op.described.as_mut()) {
            described.meaning = meaning;
        }
    }

    /// Adds an op that decides where lanes go on, from the values in `reads`.
    pub fn flow(&mut self, flow: Flow, reads: &[Row]) {
        self.push(Action::Flow(flow), reads.to_vec(), Vec::new());
    }

    /// For `.sync.aligned`: the ops that follow wait for all 32 lanes, and run on them together.
    pub fn whole_warp(&mut self) {
        let members = self.constant(ALL.into()).low;
        self.flow(Flow::Meet(Meeting { members, offer: None, kind: None }), &[]);
    }

    /// Every op has its instruction's guard, so only the last may change that predicate.
    fn push(&mut self, action: Action, mut reads: Vec<Row>, mut writes: Vec<Row>) {
        reads.retain(|&row| !row.is_constant() && row != Row::SINK);
        writes.retain(|&row| !row.is_constant() && row != Row::SINK);
        let described = (!matches!(action, Action::Flow(_))).then(|| {
            Box::new(Described { key: 0, mnemonic: self.mnemonic.clone(), meaning: Meaning::Other })
        });
        self.ops.push(Op {
            action,
            described,
            guard: self.names.guard(self.instruction),
            site: self.instruction.offset,
            counts: false,
            reads: reads.into(),
            writes: writes.into(),
        });
    }
}

fn rows(slots: &[Slot]) -> Vec<Row> {
    slots.iter().flat_map(|slot| [slot.low, slot.high]).collect()
}
