//! Tolerances for the tensors whose names fit a pattern.

use regex::Regex;
use warpdiff_numerics::Tolerance;

/// One `--tolerance`.
#[derive(Clone, Debug)]
pub struct NamedTolerance {
    pub(super) pattern: String,
    names: Regex,
    pub(super) tolerance: Tolerance,
}

impl NamedTolerance {
    /// The pattern is for a whole name. In it, `*` is any text and `?` is one character.
    pub fn new(pattern: &str, tolerance: Tolerance) -> Result<Self, String> {
        let names = regex::escape(pattern).replace(r"\*", ".*").replace(r"\?", ".");
        let names = Regex::new(&format!("(?s)^{names}$")).map_err(|error| error.to_string())?;
        Ok(Self { pattern: pattern.to_owned(), names, tolerance })
    }

    /// Whether it is for a tensor, by its name with or without the step.
    pub(super) fn covers(&self, entry: &super::Entry) -> bool {
        self.names.is_match(&entry.name) || self.names.is_match(&entry.stamp.series)
    }
}
