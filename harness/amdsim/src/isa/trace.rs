//! Logging an instruction of a traced run. The vector ALU and the matrix cores describe their own.

use super::assembly::{Assembly, OperandKind};
use super::{Op, Temporaries, cross_lane};
use crate::apertures::{PRIVATE, SHARED, SYSTEM, aperture};
use crate::state::wave::Wave;
use crate::state::{Stop, Workgroup};
use warpdiff_hal::trace::{Operand, Operation, RowId, Written};
use warpdiff_numerics::Dtype;
use warpdiff_simt::{Address, Recorder, tag};

/// A register of either file.
#[derive(Clone, Copy)]
pub enum Register {
    Vector(usize),
    Scalar(usize),
}

impl Register {
    fn key(self, wave: &Wave) -> (usize, usize) {
        match self {
            Self::Scalar(index) => (wave.index, index),
            Self::Vector(index) => (wave.index, wave.scalars.len() + index),
        }
    }

    fn words(self, wave: &Wave) -> &[u32] {
        match self {
            Self::Scalar(index) => wave.scalars.get(index..=index),
            Self::Vector(index) => wave.vectors.get(index).map(|lanes| &lanes[..wave.lanes]),
        }
        .unwrap_or(&[0])
    }

    /// The row that it holds. Every lane counts, since some instructions read inactive ones.
    pub fn read(self, wave: &Wave, recorder: &mut Recorder) -> RowId {
        recorder.read(self.key(wave), self.words(wave), u64::MAX)
    }

    /// Logs what it holds after a step.
    pub fn write(self, wave: &Wave, recorder: &mut Recorder, step: u32, written: Written) {
        recorder.write(step, self.key(wave), self.words(wave), written);
    }
}

/// Where a flat address is.
pub fn address(wave: &Wave, lane: usize, address: u64) -> Address {
    match aperture(address) {
        SHARED => Address::Shared(address as u32),
        PRIVATE => Address::Local(wave.thread(lane), address as u32),
        _ if address >> 32 == SYSTEM >> 32 => Address::Argument,
        _ => Address::Global(address),
    }
}

fn registers(text: &Assembly, operand: usize) -> Vec<Register> {
    match text.operands.get(operand).map(|operand| (operand.value, 0..operand.count)) {
        Some((OperandKind::Vector(at), all)) => all.map(|nth| Register::Vector(at + nth)).collect(),
        Some((OperandKind::Scalar(at), all)) => all.map(|nth| Register::Scalar(at + nth)).collect(),
        _ => Vec::new(),
    }
}

/// The type that an atomic adds in and the operand that it adds, if it adds floats.
fn float_sum(text: &Assembly, is_returning: bool) -> Option<(Dtype, usize)> {
    let dtype = Dtype::from_name(text.name.rsplit('_').next()?).filter(|it| it.is_float())?;
    let (space, verb) = text.name.split_once('_')?;
    let adds = verb.contains("add") && (space == "ds" || verb.starts_with("atomic"));
    adds.then_some((dtype, if space == "buffer" { 0 } else { 1 + usize::from(is_returning) }))
}

/// Runs an instruction that does not describe itself, and logs the registers that it names.
pub fn run(
    (line, op): (&str, &Op),
    wave: &mut Wave,
    group: &mut Workgroup,
    temporaries: &mut Temporaries,
) -> Result<(), Stop> {
    let text = Assembly::parse(line);
    let words = Vec::from_iter(text.name.split('_'));
    let is_returning = words.contains(&"rtn") || super::memory::returns("atomic", &text);
    let sum = float_sum(&text, is_returning);
    let stores = words[1..]
        .iter()
        .any(|word| word.starts_with("store") || word.starts_with("write") && *word != "writelane");
    let has_result = if stores || sum.is_some() || words.contains(&"atomic") {
        is_returning && !stores
    } else {
        !words.contains(&"cmp")
    };
    let swaps = words.contains(&"swap") && text.name.starts_with("v_");
    let results = (0..usize::from(has_result) + usize::from(swaps)).map(|at| registers(&text, at));
    let results = Vec::from_iter(results.flatten());

    let mut order = Vec::from_iter((0..text.operands.len()).rev());
    order.sort_by_key(|&at| sum.is_none_or(|(_, added)| at != added));
    let sources = order.into_iter().flat_map(|at| {
        registers(&text, at).into_iter().map(move |register| (register, at == 0 && has_result))
    });
    let sources = Vec::from_iter(sources);
    let Some(recorder) = group.block.recorder() else { return op(wave, group, temporaries) };
    let operands = Vec::from_iter(sources.iter().map(|&(register, is_replaced)| Operand {
        is_replaced,
        ..Operand::bits(register.read(wave, recorder))
    }));
    let operation = sum.map_or(Operation::Other, |(dtype, _)| Operation::AtomicAdd(dtype));
    let step = recorder.step(operation, &operands);

    let (exec, mut tags) = (wave.exec(), Vec::new());
    let permutes = ["perm", "swizzle"].iter().any(|stem| text.name.contains(stem));
    if permutes && cross_lane::has(text.name) {
        // The data is the last operand of an LDS instruction, and otherwise the second.
        let data = if words[0] == "ds" { text.operands.len() - 1 } else { 1 };
        let before = wave.vectors.to_vec();
        for moved in [data].into_iter().chain(swaps.then_some(0)) {
            let Some(index) = text.operands[moved].vector() else { continue };
            let is_it = |source: &(Register, bool)| matches!(source.0, Register::Vector(other) if other == index);
            let operand = sources.iter().position(is_it).unwrap_or_default();
            wave.vectors[index] = std::array::from_fn(|lane| tag(operand, lane));
        }
        op(wave, group, temporaries)?;
        tags.extend(results.iter().map(|register| register.words(wave).to_vec()));
        wave.vectors.copy_from_slice(&before);
    }
    op(wave, group, temporaries)?;

    let Some(recorder) = group.block.recorder() else { return Ok(()) };
    for (at, &register) in results.iter().enumerate() {
        let ignores_exec = matches!(register, Register::Scalar(_)) || words[1] == "writelane";
        let lanes = if ignores_exec { u64::MAX } else { exec };
        register.write(wave, recorder, step, Written::bits(lanes));
        tags.get(at).inspect(|tags| recorder.route(tags));
    }
    Ok(())
}
