//! What an op stands for, in the terms of a traced run's log.

use crate::registers::{Row, Slot};
use warpdiff_hal::trace::{Function, MatrixProduct, Operation};
use warpdiff_image::ptx::{Instruction, Type};
use warpdiff_numerics::Dtype;

/// What an op does.
#[derive(Default)]
pub enum Meaning {
    /// It moves or computes bits, from the rows that it reads.
    #[default]
    Other,
    /// The same, between lanes. It is an effect, but changes nothing except registers.
    Shuffle,
    /// It ends an instruction of float arithmetic.
    Arithmetic(Arithmetic),
    /// It adds the first rows that it reads to floats in memory.
    AtomicAdd(Dtype),
    /// It multiplies matrices.
    Matrix(Box<dyn Fn() -> MatrixProduct + Send + Sync>, MatrixRows),
}

/// The rows of a product of matrices.
pub struct MatrixRows {
    /// Those of A, B and C.
    pub sources: Vec<Row>,
    pub results: Vec<Row>,
    pub dtype: Dtype,
    /// A predicate, without which C is taken as zero.
    pub accumulates: Option<Row>,
}

/// An instruction of float arithmetic.
pub struct Arithmetic {
    pub operation: Operation,
    pub sources: Vec<Slot>,
    pub subtracts: bool,
    /// The type of the sources, and whether each holds a pair.
    pub from: (Dtype, bool),
    /// The same for the result. A pair that is made of two sources has the first in its high part.
    pub to: (Dtype, bool),
}

/// The type of a value or of each of a pair, and whether it is a pair.
pub fn element(ty: Type) -> Option<(Dtype, bool)> {
    let name = ty.name().trim_end_matches("x2");
    let dtype = match name {
        "tf32" => Dtype::F32,
        "e4m3" => Dtype::F8E4M3,
        "e5m2" => Dtype::F8E5M2,
        _ => Dtype::from_name(&name.replace('s', "i"))?,
    };
    Some((dtype, name != ty.name()))
}

impl Arithmetic {
    /// What an instruction does, if it is float arithmetic. `sources` are those of its first op.
    pub fn of(instruction: &Instruction, sources: &[Slot]) -> Option<Self> {
        let mut types = instruction.modifiers.iter().filter_map(|name| Type::named(name));
        let to = element(types.next()?)?;
        let from = types.next().map_or(Some(to), element)?;
        let has = |names: &[&str]| names.iter().any(|name| instruction.has(name));
        let operation = match &*instruction.opcode {
            _ if !from.0.is_float() && !to.0.is_float() || has(&["dividend", "pack"]) => {
                return None;
            }
            "add" | "sub" => Operation::Add,
            "mul" => Operation::Multiply,
            "fma" | "mad" => Operation::MultiplyAdd,
            "div" | "rcp" => Operation::Divide,
            "sqrt" => Operation::Function(Function::Sqrt),
            "rsqrt" => Operation::Function(Function::Rsqrt),
            "ex2" => Operation::Function(Function::Exp2),
            "lg2" => Operation::Function(Function::Log2),
            "cvt" if has(&["rni", "rzi", "rmi", "rpi"]) && to.0.is_float() => {
                Operation::Function(Function::Integral)
            }
            "cvt" if from != to || has(&["tf32"]) => Operation::Convert,
            _ => return None,
        };
        let sources = sources.get(..instruction.operands.len().checked_sub(1)?)?.to_vec();
        Some(Self { operation, sources, subtracts: instruction.opcode == "sub", from, to })
    }
}
