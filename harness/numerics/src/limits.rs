//! How much a spec or a file may ask for. Each limit is far above real use, and is checked before
//! anything is allocated for it.

use std::ffi::OsString;
use std::sync::OnceLock;

/// A limit, which an environment variable adjusts.
pub struct Limit {
    variable: &'static str,
    default: u64,
    /// What no setting may exceed.
    ceiling: u64,
    value: OnceLock<Result<u64, LimitError>>,
}

/// An amount is over its limit, or the limit's environment variable is wrong.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum LimitError {
    #[error("{what}, over the limit of {limit} that {variable} sets")]
    Exceeded { what: String, limit: u64, variable: &'static str },
    #[error("{variable} can be {ceiling} at most, and is {setting:?}")]
    SettingTooHigh { variable: &'static str, ceiling: u64, setting: OsString },
    #[error("{variable} must be a whole number, and is {setting:?}")]
    SettingNotANumber { variable: &'static str, setting: OsString },
}

/// Bytes in one buffer. Its inputs, outputs and golden are all in memory at once.
pub static BUFFER_BYTES: Limit = Limit::new("WARPDIFF_MAX_BUFFER_BYTES", 16 << 30, 1 << 47);
/// How deep an expression may nest. The ceiling keeps its recursion within a thread's stack.
pub static EXPRESSION_DEPTH: Limit = Limit::new("WARPDIFF_MAX_EXPRESSION_DEPTH", 64, 128);
/// Combinations in a spec's `[matrix]`.
pub static MATRIX_TESTS: Limit = Limit::new("WARPDIFF_MAX_MATRIX_TESTS", 4096, u64::MAX);
/// Bytes in a tensor file's header, which is held in memory. The largest checkpoints have a few MiB.
pub static HEADER_BYTES: Limit = Limit::new("WARPDIFF_MAX_HEADER_BYTES", 32 << 20, u64::MAX);
/// Bytes that one compressed array may grow to, or that the views in a `.pt` file may add.
pub static DECOMPRESSED_BYTES: Limit =
    Limit::new("WARPDIFF_MAX_DECOMPRESSED_BYTES", 16 << 30, u64::MAX);

impl Limit {
    const fn new(variable: &'static str, default: u64, ceiling: u64) -> Self {
        Self { variable, default, ceiling, value: OnceLock::new() }
    }

    /// Refuses an amount over the limit. `what` words it: `its header has 40 bytes`.
    pub fn check(&self, amount: u64, what: impl FnOnce() -> String) -> Result<(), LimitError> {
        match self.value.get_or_init(|| self.read()).clone()? {
            limit if amount <= limit => Ok(()),
            limit => Err(LimitError::Exceeded { what: what(), limit, variable: self.variable }),
        }
    }

    fn read(&self) -> Result<u64, LimitError> {
        let Self { variable, default, ceiling, .. } = *self;
        let Some(setting) = std::env::var_os(variable) else { return Ok(default) };
        match setting.to_str().and_then(|text| text.trim().parse().ok()) {
            Some(limit) if limit <= ceiling => Ok(limit),
            Some(_) => Err(LimitError::SettingTooHigh { variable, ceiling, setting }),
            None => Err(LimitError::SettingNotANumber { variable, setting }),
        }
    }
}
