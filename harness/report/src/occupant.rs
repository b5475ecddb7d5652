//! What is at a path that a report is to be written to.

use crate::file::is_stream;
use serde_json::Value;
use std::fs::{self, File};
use std::io::Read as _;
use std::path::Path;
use warpdiff_results::{ReadError, read_json};
use warpdiff_suite::walk::has_extension;

/// Enough of a file to tell its kind.
const START_BYTES: u64 = 4096;
/// Specs, sources and PTX. Tensors and other modules are told by their bytes.
const INPUT_EXTENSIONS: [&str; 12] =
    ["toml", "cu", "cuh", "hip", "h", "hh", "hpp", "c", "cc", "cpp", "cxx", "ptx"];

/// What a report would take the place of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occupant {
    /// No file, or an empty one.
    Nothing,
    /// A device, a FIFO, or one of our own streams.
    Stream,
    /// An earlier report, of any format.
    Report,
    /// Something of the kinds that commands read: a spec, a source, a tensor, a golden or a case.
    Input,
    /// Anything else.
    Other,
}

impl Occupant {
    /// What is at `path`.
    pub fn of(path: &Path) -> Self {
        if is_stream(path) {
            return Self::Stream;
        }
        let mut start = Vec::new();
        if File::open(path).and_then(|file| file.take(START_BYTES).read_to_end(&mut start)).is_err()
        {
            return if path.exists() { Self::Other } else { Self::Nothing };
        }
        let text = String::from_utf8_lossy(&start);
        let text = text.trim_start_matches('\u{feff}').trim_start();
        let is_markup = text.starts_with('<')
            && (text.contains("<testsuites") || text.contains("<title>warpdiff"));
        let is_lcov = text.starts_with("TN:") && text.contains("\nSF:");
        if is_markup
            || is_lcov
            || text.starts_with("### ✅ warpdiff")
            || text.starts_with("### ❌ warpdiff")
        {
            Self::Report
        } else if text.starts_with('{') && !start.contains(&0) {
            Self::of_json(&fs::read_to_string(path).unwrap_or_default())
        } else if has_extension(path, &INPUT_EXTENSIONS) || path.ends_with("compile_commands.json")
        {
            Self::Input
        } else if start.iter().all(|&byte| byte == 0) {
            // A crash can leave a report as nothing but zeros.
            Self::Nothing
        } else if start.contains(&0) {
            Self::Input
        } else {
            Self::Other
        }
    }

    fn of_json(text: &str) -> Self {
        let Err(ReadError::Other(_) | ReadError::Syntax(_)) = read_json(text) else {
            return Self::Report;
        };
        let value: Value =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default();
        let has = |field| value.get("format").and(value.get(field)).is_some();
        if has("recipe") || has("recorded") {
            Self::Input
        } else if has("version") {
            Self::Report
        } else {
            Self::Other
        }
    }
}
