//! `[[expect]]` and `[[allow]]`: the failures that a spec knows of.

use crate::Target;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use warpdiff_hal::{Kind, Place, Side};

/// A known failure, or a skip.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Expect {
    /// Whether the test is skipped, rather than run and expected to fail.
    pub skip: bool,
    /// The only kind of failure that is expected, if the spec names one.
    pub kind: Option<Kind>,
    /// Why.
    pub reason: String,
    /// Empty for every backend.
    pub(crate) backends: Vec<BackendPattern>,
    /// Empty for every architecture.
    pub(crate) archs: Vec<String>,
}

impl Expect {
    pub(crate) fn applies(&self, target: &Target) -> bool {
        // What is wrong with a kernel everywhere is still not wrong with its oracle.
        let is_everywhere = self.backends.is_empty() && !target.is_oracle();
        (is_everywhere || self.backends.iter().any(|backend| backend.covers(target)))
            && (self.archs.is_empty() || self.archs.iter().any(|arch| target.has_arch(arch)))
    }
}

/// A backend's name, in which a missing `:device` or `+variant` stands for any.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct BackendPattern {
    pub name: String,
    pub variant: Option<String>,
}

impl BackendPattern {
    fn covers(&self, target: &Target) -> bool {
        let family = target.backend.split(':').next().unwrap_or_default();
        let named = match self.name.as_str() {
            "gpu" => matches!(family, "cuda" | "hip"),
            // Specs of the first release, whose simulators were all AMD's, use it for those.
            "sim" => family == "sim" && target.side == Side::Hip,
            name => [family, &target.backend].contains(&name),
        };
        named && (self.variant.is_none() || self.variant == target.variant)
    }
}

/// A sanitizer's finding that is silenced.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Allow {
    /// The kind of finding.
    pub kind: Kind,
    /// Why it is harmless.
    pub reason: String,
    pub(crate) at: Site,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Site {
    Buffer(String),
    /// `file` is the whole path, or its last components.
    Line {
        file: PathBuf,
        line: u32,
    },
}

impl Allow {
    /// The kinds that a sanitizer finds.
    pub(crate) const KINDS: [Kind; 6] = [
        Kind::Race,
        Kind::OutOfBounds,
        Kind::UninitializedRead,
        Kind::UndefinedBehavior,
        Kind::Unwritten,
        Kind::InputModified,
    ];

    /// One that is in no spec. `at` is `FILE:LINE`, or a buffer's name.
    pub fn new(kind: Kind, at: &str, reason: &str) -> Result<Self, String> {
        if !Self::KINDS.contains(&kind) {
            return Err(format!("`{kind}` is not a sanitizer's finding, so it can't be allowed"));
        }
        let at = match at.rsplit_once(':').map(|(file, line)| (file, line.parse())) {
            None => Site::Buffer(at.into()),
            Some((file, Ok(line @ 1..))) if !file.is_empty() => {
                Site::Line { file: file.into(), line }
            }
            Some(_) => return Err(format!("`{at}` is neither FILE:LINE nor an argument's name")),
        };
        Ok(Self { kind, reason: reason.into(), at })
    }

    /// Its `at`, as a spec has it.
    pub fn site(&self) -> String {
        match &self.at {
            Site::Buffer(name) => name.clone(),
            Site::Line { file, line } => format!("{}:{line}", file.display()),
        }
    }

    /// Whether this silences a finding of `kind` that involves these lines and this buffer.
    pub fn covers(&self, kind: Kind, places: &[Place], buffer: Option<&str>) -> bool {
        kind == self.kind
            && match &self.at {
                Site::Buffer(name) => buffer == Some(name),
                Site::Line { file, line } => places.iter().any(|place| {
                    // A compiler names a header as it found it: `kernels/../include/a.h`.
                    place.line == *line
                        && (place.file.ends_with(file) || crate::paths::tidy(&place.file) == *file)
                }),
            }
    }
}
