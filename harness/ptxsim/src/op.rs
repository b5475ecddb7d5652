//! An instruction as it is ready to run. One of PTX may become several of these.

use crate::meaning::Meaning;
use crate::registers::{Lanes, Registers, Row, Slot, ballot};
use crate::state::{Block, Stop, Warp};
use std::sync::Arc;
use warpdiff_simt::Approximation;

/// One step of a warp.
pub struct Op {
    pub action: Action,
    /// The predicate that decides which lanes take it, and whether that is negated.
    pub guard: Option<(Row, bool)>,
    /// The offset of its instruction in the PTX.
    pub site: u32,
    /// Whether it is the last of its instruction, and so counts as one.
    pub counts: bool,
    /// The rows that it reads, through which undefined bits may reach it.
    pub reads: Box<[Row]>,
    /// The rows that it writes.
    pub writes: Box<[Row]>,
    /// `None` where it stands for no instruction, or only decides where lanes go.
    pub described: Option<Box<Described>>,
}

/// What a traced run logs of an op.
pub struct Described {
    /// Its index among the program's ops.
    pub key: u32,
    pub mnemonic: Arc<str>,
    pub meaning: Meaning,
}

impl Op {
    /// One that stands for no instruction, and reads no register.
    pub fn bare(action: Action, site: u32) -> Self {
        let (reads, writes) = Default::default();
        Self { action, guard: None, site, counts: false, reads, writes, described: None }
    }

    /// Where it may send a lane.
    pub fn targets(&mut self) -> &mut [u32] {
        match &mut self.action {
            Action::Flow(Flow::Branch(target) | Flow::Repeat(target)) => {
                std::slice::from_mut(target)
            }
            Action::Flow(Flow::Table(_, targets)) => targets,
            _ => &mut [],
        }
    }
}

/// Sets registers from other registers in the lanes of a mask, and does nothing else.
pub type Compute = Box<dyn Fn(&mut Registers, u32) + Send + Sync>;

/// Does anything in the lanes of a mask. It must itself see to any undefined bits that it reads.
pub type Effect = Box<dyn Fn(&mut Warp, &mut Block, u32) -> Result<(), Stop> + Send + Sync>;

pub enum Action {
    Lanewise(Lanewise),
    Compute(Compute),
    Effect(Effect),
    /// Decides which op a lane takes next, or when.
    Flow(Flow),
}

/// Targets are labels while a function is decoded, and indices of ops once it is linked.
pub enum Flow {
    Branch(u32),
    /// To the target that a row selects.
    Table(Row, Box<[u32]>),
    /// Back to the start of a loop. Lanes that only wait for something give way here.
    Repeat(u32),
    Call(Box<Call>),
    /// From one of the program's functions.
    Return(u32),
    Exit,
    /// Waits for other lanes of the warp.
    Meet(Meeting),
    /// Waits for other warps of the block.
    Barrier(Barrier),
}

pub struct Call {
    /// The function's address.
    pub callee: Slot,
    pub arguments: Vec<Passed>,
    pub results: Vec<Passed>,
}

/// An argument or a result, as the caller or the callee has it.
#[derive(Clone, Copy)]
pub struct Passed {
    /// Its value or, if it is in memory, its address.
    pub slot: Slot,
    pub in_memory: bool,
}

pub struct Meeting {
    /// The mask of the lanes that each lane waits for.
    pub members: Row,
    /// What each leaves in [`Row::OFFERED`]. With one, the next op must be the only one to read it.
    pub offer: Option<Slot>,
    /// Lanes at two instructions meet if these are equal. None stands for `.sync.aligned`, where
    /// all 32 must be at the same one.
    pub kind: Option<String>,
}

pub struct Barrier {
    pub id: Row,
    /// How many threads take part, if not all.
    pub threads: Option<Row>,
    /// False for `bar.arrive`.
    pub waits: bool,
    /// For `__syncthreads`, where all threads must be at the same call: its file and line.
    pub line: Option<(u32, u32)>,
    /// The predicate of `bar.red`. Afterwards [`Row::OFFERED`] has the numbers of threads in which
    /// it was true and false.
    pub vote: Option<Row>,
}

/// The low and the high words of each source.
pub type Inputs<'a> = [[&'a Lanes; 2]; 4];

/// The result's low words, its high words, and the flags.
pub type Outputs = [Lanes; 3];

/// Works out the results of all 32 lanes.
pub type Apply = Box<dyn Fn(&Inputs, &mut Outputs) + Send + Sync>;

/// The same function in each lane: most instructions are one.
pub struct Lanewise {
    pub function: Apply,
    pub sources: [Slot; 4],
    /// Where each of the [`Outputs`] goes.
    pub results: [Row; 3],
    /// Listed if a lane's flag is set.
    pub doubt: Option<Approximation>,
}

impl Lanewise {
    /// Leaves the results in `outputs` alone.
    #[inline(always)]
    pub fn evaluate(&self, registers: &Registers, outputs: &mut Outputs) {
        let rows = |index: usize| {
            let Slot { low, high } = self.sources[index];
            [&registers[low], &registers[high]]
        };
        (self.function)(&[rows(0), rows(1), rows(2), rows(3)], outputs);
    }

    #[inline(always)]
    pub fn commit(&self, registers: &mut Registers, outputs: &Outputs, mask: u32) {
        for (&row, values) in self.results.iter().zip(outputs) {
            registers.write(row, values, mask);
        }
    }

    #[inline(always)]
    pub fn run(&self, registers: &mut Registers, outputs: &mut Outputs, mask: u32) {
        self.evaluate(registers, outputs);
        self.commit(registers, outputs, mask);
        if let Some(doubt) = &self.doubt
            && ballot(&outputs[2]) & mask != 0
        {
            doubt.mark();
        }
    }
}
