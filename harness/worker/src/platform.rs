//! The list of backends: which toolchain and which device each one has.

use crate::oracle;
use serde::{Deserialize, Serialize};
use std::fmt;

use warpdiff_cpu as cpu;
use warpdiff_hal::{Architecture, Device, Side, Toolchain, Unavailable};
use warpdiff_suite::Target;
use warpdiff_vendors::{cuda, hip, sim};

/// A toolchain and a device that belong together.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Platform {
    /// An NVIDIA GPU: the first, unless an ordinal is given.
    Cuda(Option<u32>),
    /// An AMD GPU, likewise.
    Hip(Option<u32>),
    /// The host, standing in for one side.
    Cpu(Side),
    /// `cpu:wave64` in all but its width of 32 lanes. It is for experiments, and has no name.
    NarrowCpu,
    /// ptxsim or amdsim, running the code that is built for this GPU.
    Sim(Architecture),
    /// The spec's oracle, which can only be a reference.
    Oracle,
}

impl Platform {
    /// Each vendor's first GPU.
    pub const GPUS: [Self; 2] = [Self::Cuda(None), Self::Hip(None)];

    /// The simulator that stands for a side where no architecture is named.
    pub fn simulator_of(side: Side) -> Self {
        Self::Sim(Architecture::default_for(side))
    }

    /// What `auto` takes for a side, the best first. Without a GPU that is `cpu` on the CUDA side, as
    /// in the first release.
    pub fn candidates(side: Side) -> Vec<Self> {
        match side {
            Side::Cuda => vec![Self::Cuda(None), Self::Cpu(side)],
            Side::Hip => vec![Self::Hip(None), Self::simulator_of(side), Self::Cpu(side)],
        }
    }

    /// What may give the expected values of a case that no golden has, the best first.
    pub fn stand_ins() -> [Self; 2] {
        [Self::simulator_of(Side::Cuda), Self::Cpu(Side::Cuda)]
    }

    /// The name with nothing left implied, which `[[expect]]` matches.
    pub(crate) fn full_name(&self) -> String {
        match self {
            Self::Cuda(None) | Self::Hip(None) => format!("{self}:0"),
            Self::Cpu(Side::Cuda) => format!("{self}:wave32"),
            _ => self.to_string(),
        }
    }

    /// Whether it is one of warpdiff's own, and not a vendor's driver.
    pub(crate) fn is_emulator(&self) -> bool {
        !matches!(self, Self::Cuda(_) | Self::Hip(_))
    }

    /// Whether it is ptxsim or amdsim.
    pub fn is_simulator(&self) -> bool {
        matches!(self, Self::Sim(_))
    }

    /// Whether the user has put another library in place of its vendor's driver.
    pub(crate) fn is_substituted(&self) -> bool {
        match self {
            Self::Cuda(_) => cuda::is_substituted(),
            Self::Hip(_) => hip::is_substituted(),
            _ => false,
        }
    }

    /// Whether kernels run as the worker's own code, where a wild store can outlive its test.
    pub fn runs_natively(&self) -> bool {
        matches!(self, Self::Cpu(_) | Self::NarrowCpu | Self::Oracle)
    }

    /// Each GPU of this one's vendor, once one of them is open. An emulator is its only one.
    pub(crate) fn siblings(&self) -> Vec<Self> {
        match self {
            Self::Cuda(_) => (0..cuda::count()).map(|at| Self::Cuda(Some(at))).collect(),
            Self::Hip(_) => (0..hip::count()).map(|at| Self::Hip(Some(at))).collect(),
            _ => vec![self.clone()],
        }
    }

    pub(crate) fn device(&self) -> Result<Box<dyn Device>, Unavailable> {
        match self {
            Self::Cuda(ordinal) => cuda::device(ordinal.unwrap_or(0)),
            Self::Hip(ordinal) => hip::device(ordinal.unwrap_or(0)),
            Self::Cpu(side) => cpu::device(*side),
            Self::NarrowCpu => cpu::narrow_device(),
            Self::Sim(arch) => sim::device(*arch),
            Self::Oracle => Ok(oracle::device()),
        }
    }

    pub(crate) fn toolchain(&self, arch: &str) -> Result<Box<dyn Toolchain>, Unavailable> {
        match self {
            Self::Cuda(_) => cuda::toolchain(arch),
            Self::Hip(_) => hip::toolchain(arch),
            Self::Sim(gpu) => sim::toolchain(*gpu),
            Self::Cpu(side) => cpu::toolchain(*side),
            Self::NarrowCpu => cpu::narrow_toolchain(),
            // Only its name is used: it is the host's compiler.
            Self::Oracle => cpu::toolchain(Side::Cuda),
        }
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cuda(None) => write!(f, "cuda"),
            Self::Cuda(Some(ordinal)) => write!(f, "cuda:{ordinal}"),
            Self::Hip(None) => write!(f, "hip"),
            Self::Hip(Some(ordinal)) => write!(f, "hip:{ordinal}"),
            Self::Cpu(Side::Cuda) => write!(f, "cpu"),
            Self::Cpu(Side::Hip) => write!(f, "cpu:wave64"),
            Self::NarrowCpu => write!(f, "cpu:wave64 at 32 lanes"),
            Self::Sim(arch) => write!(f, "sim:{arch}"),
            Self::Oracle => f.write_str(Target::ORACLE),
        }
    }
}
