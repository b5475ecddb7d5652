//! The instructions, in families.

/// The loop over a closure. The closure is inlined, so it has the loop's vector instructions.
macro_rules! lanewise {
    ($($closure:tt)*) => { crate::decode::each(#[inline(always)] move $($closure)*) };
}

mod approximate;
mod asynchronous;
mod atomic;
mod barrier;
mod collective;
mod control;
mod exact;
mod matrix;
mod mbarrier;
mod memory;
mod moves;
mod ordering;
mod system_calls;
mod tensor_maps;
mod tiles;

use crate::decode::Family;
use warpdiff_image::ptx::{Instruction, Module, Operand};

/// An instruction is tried on each in turn.
#[rustfmt::skip]
pub const FAMILIES: &[Family] = &[
    moves::decode,
    memory::decode,
    exact::decode,
    approximate::decode,
    control::decode,
    collective::decode,
    barrier::decode,
    atomic::decode,
    asynchronous::decode,
    mbarrier::decode,
    tiles::decode,
    tensor_maps::decode,
    matrix::decode,
    crate::ptxas::decode,
];

/// What to call an instruction that no family knows, with the name in it that is the likely cause.
pub fn unsupported_name(module: &Module, instruction: &Instruction) -> String {
    let mut name = format!("`{}`", instruction.mnemonic());
    for operand in &instruction.operands {
        match operand {
            Operand::Special(special) => name += &format!(" of `{special}`"),
            &Operand::Function(index) => {
                name = format!("a call of `{}`", module.functions[index as usize].name);
            }
            _ => {}
        }
    }
    name
}
