//! How much a file may ask of its reader.

use super::FormatError;

/// A limit in bytes, which an environment variable adjusts.
pub(super) struct Limit {
    what: &'static str,
    variable: &'static str,
    default: u64,
}

/// A header is held in memory. The largest checkpoints have a few MiB.
pub(super) const HEADER: Limit =
    Limit { what: "its header has", variable: "WARPDIFF_MAX_HEADER_BYTES", default: 32 << 20 };

/// For each compressed array.
pub(super) const DECOMPRESSED: Limit = Limit {
    what: "it decompresses to",
    variable: "WARPDIFF_MAX_DECOMPRESSED_BYTES",
    default: 16 << 30,
};

impl Limit {
    pub fn check(&self, bytes: u64) -> Result<(), FormatError> {
        let Self { what, variable, default } = *self;
        let limit = match std::env::var_os(variable) {
            None => default,
            Some(text) => text.to_str().and_then(|text| text.parse().ok()).ok_or_else(|| {
                FormatError(format!("{variable} must be a number of bytes, and is {text:?}"))
            })?,
        };
        if bytes <= limit {
            return Ok(());
        }
        Err(FormatError(format!(
            "{what} {bytes} bytes, over the limit of {limit}\nhelp: {variable} raises the limit"
        )))
    }
}
