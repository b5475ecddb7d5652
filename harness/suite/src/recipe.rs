//! What a case is stored as. This is part of the golden format.

use crate::expr::Value;
use crate::{Bytes, Params};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use warpdiff_numerics::{TensorView, files};

/// All that it takes to make a case's inputs again: parameters, seed and planted values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    /// A value for each of the spec's parameters.
    pub params: Params,
    /// Decides the random data. At most [`Recipe::MAX_SEED`].
    pub seed: u64,
    /// Changes to the random data, made in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edits: Vec<Edit>,
    /// Single elements, set after the edits.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub planted: Vec<Plant>,
    /// Inputs that another program made, which take the place of the generator's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub given: Option<Given>,
}

/// A `.safetensors` file with inputs, by their buffers' names.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Given(Arc<Bytes>);

impl Given {
    pub(crate) fn new(file: Vec<u8>) -> Self {
        Self(Arc::new(Bytes(file)))
    }

    pub(crate) fn file(&self) -> &[u8] {
        &self.0.0
    }
}

impl std::fmt::Debug for Given {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Given({})", warpdiff_numerics::Digest::of(self.file()))
    }
}

impl Recipe {
    /// The greatest seed that survives a JSON reader whose numbers are doubles.
    pub const MAX_SEED: u64 = (1 << 53) - 1;

    /// The newest format of goldens and saved cases. Each has all that the one before it has.
    pub const NEWEST_FORMAT: u64 = 2;

    /// The oldest format that can hold it. A file takes no newer one than it needs, so that older
    /// releases go on reading it.
    pub fn format(&self) -> u64 {
        let is_new = |edit: &Edit| matches!(edit.change, Change::Sparse(_) | Change::Runs { .. });
        if self.edits.iter().any(is_new) { 2 } else { 1 }
    }

    /// A recipe with these inputs, for a spec that has no parameters.
    pub fn of_inputs(inputs: &[(&str, TensorView)]) -> Result<Self, files::FormatError> {
        let given = Some(Given::new(files::write_safetensors(inputs)?));
        Ok(Self { given, ..Self::new(Params::new(), 0) })
    }

    /// A recipe for plain random data. Only the low 53 bits of `seed` are kept.
    pub fn new(params: Params, seed: u64) -> Self {
        let seed = seed & Self::MAX_SEED;
        Self { params, seed, edits: Vec::new(), planted: Vec::new(), given: None }
    }
}

/// Why a case is in a golden.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    /// It has a parameter at an end of its range, or beside a wave's or a block's size.
    Edge,
    /// It was drawn at random.
    Drawn,
    /// The spec has it as a `[[case]]`.
    Pinned,
    /// It failed once.
    Regression,
    /// Another program saved its inputs and outputs.
    Given,
}

/// A change to one buffer's random data. It has no effect on `fill` or `file` data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    /// The buffer's name.
    pub buffer: String,
    /// What is done to it.
    pub change: Change,
}

/// What an [`Edit`] does. New values stay within the bounds of the buffer's `data` (for `normal`,
/// four deviations), and whatever lies outside its shape is ignored.
///
/// The simplest value is the first of 0, 1 and -1 that is within the bounds, or else the bound
/// that is nearer to 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    /// Each row whose coordinates start with these takes the value of its first element.
    EqualRows(Vec<usize>),
    /// Each row whose coordinates start with these turns negative, if the bounds allow it.
    NegativeRows(Vec<usize>),
    /// A range of flat indices takes the simplest value.
    Simplify(std::ops::Range<usize>),
    /// Every element takes the simplest value, but for those at these coordinates.
    SimplifyExcept(Vec<Vec<usize>>),
    /// A range of flat indices is rounded to whole numbers, where the bounds allow it.
    Round(std::ops::Range<usize>),
    /// About one element in this many keeps its value, and the rest take [`Level::Zero`]. The seed
    /// and the coordinates choose them, alike in every buffer. From format 2.
    Sparse(u64),
    /// Runs of one value alternate with runs of the random data. Each starts and ends at a multiple
    /// of 32. The seed and the coordinates place them, alike in every buffer. From format 2.
    Runs {
        /// The value.
        of: Level,
        /// The axis along which they lie; without one, the flat index.
        axis: Option<usize>,
    },
}

/// A value that the bounds of a buffer's `data` give.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// The lower bound.
    Least,
    /// The upper bound.
    Greatest,
    /// 0, or the bound that is nearer to it.
    Zero,
}

/// One element with a chosen value. It is ignored while it lies outside the buffer's shape.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plant {
    /// The buffer's name.
    pub buffer: String,
    /// The element's coordinates.
    pub at: Vec<usize>,
    /// Its value.
    pub value: Planted,
}

/// A planted value. It is stored as a string, such as `"-inf"`, `"7"` or `"0.5"`, since JSON's
/// numbers hold neither NaN nor every 64-bit integer.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Planted {
    /// One of the buffer's `specials`.
    Special {
        /// Which.
        special: Special,
        /// Whether its sign is minus.
        negative: bool,
    },
    /// A whole number, which saturates.
    Int(i128),
    /// A finite float, rounded to the buffer's dtype.
    Float(f64),
}

/// A value that `specials` can ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Special {
    /// The quiet NaN without a payload.
    Nan,
    /// Infinity, or the largest value of an FP8 flavour that has none.
    Inf,
    /// Zero.
    Zero,
    /// Half of the least normal number.
    Subnormal,
    /// The largest finite value. Negative, it is the least.
    Max,
}

impl Special {
    pub(crate) const NAMES: [(&str, Self); 5] = [
        ("nan", Self::Nan),
        ("inf", Self::Inf),
        ("zero", Self::Zero),
        ("subnormal", Self::Subnormal),
        ("max", Self::Max),
    ];

    /// The name in specs and goldens.
    pub const fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }
}

impl std::fmt::Display for Planted {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Self::Special { special, negative } => {
                write!(f, "{}{}", if negative { "-" } else { "" }, special.name())
            }
            Self::Int(n) => Value::Int(n).fmt(f),
            Self::Float(x) => Value::Float(x).fmt(f),
        }
    }
}

impl From<Planted> for String {
    fn from(value: Planted) -> Self {
        value.to_string()
    }
}

/// A text that names no value of a [`Planted`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a value that can be planted")]
pub struct Unplantable(String);

impl TryFrom<String> for Planted {
    type Error = Unplantable;
    fn try_from(text: String) -> Result<Self, Unplantable> {
        let unsigned = text.strip_prefix('-');
        let special = Special::NAMES.iter().find(|(name, _)| *name == unsigned.unwrap_or(&text));
        special
            .map(|&(_, special)| Self::Special { special, negative: unsigned.is_some() })
            .or_else(|| text.parse().ok().map(Self::Int))
            .or_else(|| text.parse().ok().filter(|x: &f64| x.is_finite()).map(Self::Float))
            .ok_or(Unplantable(text))
    }
}
