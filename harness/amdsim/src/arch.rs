//! The architectures that can be run.

use serde::{Deserialize, Serialize};

/// An AMD GPU architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Arch {
    /// CDNA 3: the MI300 series.
    Gfx942,
    /// CDNA 2: the MI200 series.
    Gfx90a,
    /// RDNA 3: the Radeon RX 7900 series.
    Gfx1100,
}

impl Arch {
    /// Every one.
    pub const ALL: [Self; 3] = [Self::Gfx942, Self::Gfx90a, Self::Gfx1100];

    /// The name that compilers take.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Gfx942 => "gfx942",
            Self::Gfx90a => "gfx90a",
            Self::Gfx1100 => "gfx1100",
        }
    }

    /// The architecture of this name.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|arch| arch.name() == name)
    }

    /// Lanes in a wave.
    pub const fn lanes(self) -> usize {
        if self.is_rdna() { 32 } else { 64 }
    }

    pub(crate) const fn is_rdna(self) -> bool {
        matches!(self, Self::Gfx1100)
    }

    /// `EF_AMDGPU_MACH`, the low byte of a code object's flags.
    pub(crate) const fn machine(self) -> u8 {
        match self {
            Self::Gfx942 => 0x4c,
            Self::Gfx90a => 0x3f,
            Self::Gfx1100 => 0x41,
        }
    }
}

impl std::fmt::Display for Arch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.name())
    }
}
