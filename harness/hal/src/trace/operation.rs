//! What a step does, in terms that both vendors' instructions share.

use serde::{Deserialize, Serialize};
use warpdiff_numerics::Dtype;

/// What a step does with its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// A move, a choice, integer arithmetic, or anything else that is not described.
    Other,
    /// The sum of two.
    Add,
    /// The product of two.
    Multiply,
    /// The last plus the products of the others in pairs, of which none is rounded by itself.
    MultiplyAdd,
    /// The first over the second, or 1 over the only one.
    Divide,
    /// The only one, in the result's type.
    Convert,
    /// A function of the only one.
    Function(Function),
    /// It stores the sum of what it loads and of its first operand.
    AtomicAdd(Dtype),
    /// Its site's [`MatrixProduct`].
    Matrix {
        /// Whether C is added.
        accumulates: bool,
    },
}

/// A function that GPUs have an instruction for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Function {
    Sqrt,
    Rsqrt,
    Exp2,
    Log2,
    /// A whole number near the operand.
    Integral,
}

/// D = A B + C, with each matrix row by row. There may be several such, one after the other.
#[derive(Clone)]
pub struct MatrixProduct {
    /// The rows of A and of D.
    pub rows: usize,
    /// The columns of B and of D.
    pub columns: usize,
    /// The products in each sum.
    pub depth: usize,
    /// Where the elements of A, B and C are among the operands, and those of D among the results.
    pub fields: [Vec<Field>; 4],
    /// The types of the same four.
    pub dtypes: [Dtype; 4],
    /// Whether the factors are cut to 10 bits of mantissa, as TF32 and xf32 are.
    pub cuts_factors: bool,
    /// The bits of mantissa that the sum keeps, if its type has more.
    pub sum_mantissa: Option<u8>,
}

/// Where an element of a matrix starts. The high word of an `f64` is in the next row.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Field {
    /// Which of the step's operands or results.
    pub row: u16,
    /// Its lane.
    pub lane: u8,
    /// Its first bit.
    pub shift: u8,
    /// Whether its sign is flipped.
    pub is_negated: bool,
}
