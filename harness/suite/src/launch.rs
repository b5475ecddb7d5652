//! A launch or a call, as the spec gives it and with its expressions evaluated.

use crate::error::{Span, SpanError};
use crate::expr::{Expr, Scope, Value};
use serde::{Deserialize, Serialize};
use warpdiff_hal::{Place, Success};
use warpdiff_numerics::Dtype;

/// An argument with its expressions evaluated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Arg {
    /// A pointer into a buffer.
    Buffer {
        /// The buffer's index in the test's buffers.
        index: usize,
        /// The element that it points at.
        offset: usize,
    },
    /// A null pointer. In a call it also holds the place of a stream.
    Null,
    /// A number.
    Scalar {
        /// Its type.
        dtype: Dtype,
        /// Its bits, zero-extended.
        bits: u64,
    },
    /// A struct by value, in C layout. In a call it may be the elements of an array of pointers.
    Struct(Vec<Arg>),
}

/// One launch, with `when` and `repeat` applied.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    /// The kernel's C++ name, or the called function's.
    pub kernel: String,
    /// Blocks along each axis, at least 1.
    pub grid: [u64; 3],
    /// Threads along each axis of a block, at least 1.
    pub block: [u64; 3],
    /// Bytes of dynamic shared memory.
    pub shared: u64,
    /// The kernel's arguments.
    pub args: Vec<Arg>,
    /// Where the spec gives the launch.
    pub place: Place,
    /// If it is a call, its index in the build's `calls`. It then has no grid or block of its own.
    pub call: Option<usize>,
}

/// A launch as the spec gives it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LaunchSpec {
    pub kernel: String,
    pub grid: Vec<Expr>,
    pub block: Vec<Expr>,
    pub shared: Option<Expr>,
    pub args: Vec<ArgSpec>,
    pub when: Option<Expr>,
    pub repeat: Option<Expr>,
    pub span: Span,
    /// What it must return, if it is a `[[call]]`.
    pub call: Option<Success>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum ArgSpec {
    Buffer(usize, Option<Expr>),
    Null,
    Scalar(Dtype, Expr),
    Struct(Vec<ArgSpec>),
    Stream,
    /// A pointer to a buffer, a scalar or an array of pointers in the host's memory.
    Host(Box<ArgSpec>),
    /// A pointer that may have any type.
    Cast(Box<ArgSpec>),
    /// An array of these pointers.
    Pointers(Vec<ArgSpec>),
    /// An array with a pointer for each index of a buffer's first axis.
    Slices(usize),
}

impl ArgSpec {
    /// The index of each buffer that it leads to, and whether that is in the host's memory.
    pub fn buffers(&self) -> Vec<(usize, bool)> {
        match self {
            Self::Buffer(index, _) | Self::Slices(index) => vec![(*index, false)],
            Self::Struct(parts) | Self::Pointers(parts) => {
                parts.iter().flat_map(Self::buffers).collect()
            }
            Self::Host(inner) => match **inner {
                Self::Buffer(index, _) => vec![(index, true)],
                _ => inner.buffers(),
            },
            Self::Cast(inner) => inner.buffers(),
            Self::Null | Self::Scalar(..) | Self::Stream => Vec::new(),
        }
    }
}

impl LaunchSpec {
    pub fn is_wanted(&self, scope: &Scope) -> Result<bool, SpanError> {
        self.when.as_ref().map_or(Ok(true), |when| when.eval(scope).map(Value::is_true))
    }
}

/// A grid or a block, with 1 for the axes that are left out.
pub(crate) fn extent(axes: &[Expr], what: &str, scope: &Scope) -> Result<[u64; 3], SpanError> {
    let mut extent = [1; 3];
    for (length, expr) in extent.iter_mut().zip(axes) {
        *length = expr.count(scope, what, 1)?;
    }
    Ok(extent)
}
