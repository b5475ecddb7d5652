//! Changes to the text of a build, for an experiment.

use std::cmp::Reverse;
use std::ops::Range;
use std::path::PathBuf;
use warpdiff_hal::{Build, Sources};

/// One change to what is compiled.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Rewrite {
    /// Other text in a file.
    Text {
        /// The file, as the snapshot names it.
        file: PathBuf,
        /// What is replaced. It overlaps no other rewrite's.
        bytes: Range<usize>,
        /// What takes its place.
        text: String,
    },
    /// Another value for one of the spec's macros.
    Macro {
        /// The macro.
        name: String,
        /// Its new value.
        value: String,
    },
}

impl Rewrite {
    pub(crate) fn apply_all(rewrites: &[Self], build: &mut Build, sources: &mut Sources) {
        // From the end of each file, so that the other ranges stay true.
        let mut rewrites = Vec::from_iter(rewrites);
        rewrites.sort_by_key(|rewrite| match rewrite {
            Self::Text { bytes, .. } => Reverse(bytes.start),
            Self::Macro { .. } => Reverse(0),
        });
        for rewrite in rewrites {
            match rewrite {
                Self::Macro { name, value } => {
                    _ = build.defines.insert(name.clone(), value.clone())
                }
                Self::Text { file, bytes, text } => {
                    // The file may have been edited since it was scanned.
                    let mut files = sources.files.iter_mut().filter(|source| source.path == *file);
                    if let Some(source) =
                        files.find(|source| source.text.get(bytes.clone()).is_some())
                    {
                        source.text.replace_range(bytes.clone(), text);
                    }
                }
            }
        }
    }
}
