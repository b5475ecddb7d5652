//! Backend names, as `--backend` takes them.

use crate::{Device, Toolchain, Unavailable, cpu, cuda, hip};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;
use warpdiff_suite::Side;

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
}

impl Platform {
    /// Each vendor's first GPU.
    pub const GPUS: [Self; 2] = [Self::Cuda(None), Self::Hip(None)];

    /// What can serve a side, the best first.
    pub fn candidates(side: Side) -> Vec<Self> {
        match side {
            Side::Cuda => vec![Self::Cuda(None), Self::Cpu(side)],
            Side::Hip => vec![Self::Hip(None), Self::Cpu(side)],
        }
    }

    /// The name with nothing left implied, which `[[expect]]` matches.
    pub(crate) fn full_name(&self) -> String {
        match self {
            Self::Cuda(None) | Self::Hip(None) => format!("{self}:0"),
            Self::Cpu(Side::Cuda) => format!("{self}:wave32"),
            _ => self.to_string(),
        }
    }

    /// Whether kernels run as the worker's own code, where a wild store can outlive its test.
    pub(crate) fn runs_natively(&self) -> bool {
        matches!(self, Self::Cpu(_) | Self::NarrowCpu)
    }

    pub(crate) fn device(&self) -> Result<Box<dyn Device>, Unavailable> {
        match self {
            Self::Cuda(ordinal) => cuda::device(ordinal.unwrap_or(0)),
            Self::Hip(ordinal) => hip::device(ordinal.unwrap_or(0)),
            Self::Cpu(side) => cpu::device(*side),
            Self::NarrowCpu => cpu::narrow_device(),
        }
    }

    pub(crate) fn toolchain(&self, arch: &str) -> Result<Box<dyn Toolchain>, Unavailable> {
        match self {
            Self::Cuda(_) => cuda::toolchain(arch),
            Self::Hip(_) => hip::toolchain(arch),
            Self::Cpu(side) => cpu::toolchain(*side),
            Self::NarrowCpu => cpu::narrow_toolchain(),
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
        }
    }
}

/// A platform, or a rule for choosing some.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Choice {
    /// The best of each side.
    #[default]
    Auto,
    /// Whichever real GPU the machine has.
    Gpu,
    /// This one.
    Platform(Platform),
}

/// What `--backend` asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BackendName {
    /// Where to run.
    pub choice: Choice,
    /// The `[variant.NAME]` to apply.
    pub variant: Option<String>,
}

impl FromStr for BackendName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (base, variant) =
            text.split_once('+').map_or((text, None), |(base, variant)| (base, Some(variant)));
        if variant == Some("") {
            return Err(format!("a variant's name must follow the +, as in {base}+fast"));
        }
        let ordinal = |text: &str| {
            text.parse()
                .map(Some)
                .map_err(|_| format!("`{text}` is not a GPU's number, as in cuda:1"))
        };
        let choice = match base.split_once(':').map_or((base, None), |(family, detail)| (family, Some(detail))) {
            ("auto", None) => Choice::Auto,
            ("gpu", None) => Choice::Gpu,
            ("cuda", number) => Choice::Platform(Platform::Cuda(number.map_or(Ok(None), ordinal)?)),
            ("hip", number) => Choice::Platform(Platform::Hip(number.map_or(Ok(None), ordinal)?)),
            ("cpu", None | Some("wave32")) => Choice::Platform(Platform::Cpu(Side::Cuda)),
            ("cpu", Some("wave64")) => Choice::Platform(Platform::Cpu(Side::Hip)),
            _ => return Err("the backends are auto, gpu, cuda[:N], hip[:N], cpu and cpu:wave64, each with an optional +VARIANT".into()),
        };
        Ok(Self { choice, variant: variant.map(str::to_owned) })
    }
}

impl fmt::Display for BackendName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.choice {
            Choice::Auto => write!(f, "auto")?,
            Choice::Gpu => write!(f, "gpu")?,
            Choice::Platform(platform) => write!(f, "{platform}")?,
        }
        self.variant.iter().try_for_each(|variant| write!(f, "+{variant}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_print_as_they_were_given() {
        for name in ["auto", "gpu+fast", "cuda", "cuda:0", "hip:1+fast", "cpu", "cpu:wave64"] {
            assert_eq!(name.parse::<BackendName>().unwrap().to_string(), name);
        }
    }

    #[test]
    fn wrong_names_say_what_would_be_right() {
        for (name, advice) in [
            ("rocm", "hip[:N]"),
            ("cuda:x", "cuda:1"),
            ("cpu:wave16", "cpu:wave64"),
            ("cuda+", "cuda+fast"),
            ("", "auto"),
        ] {
            assert!(name.parse::<BackendName>().unwrap_err().contains(advice), "{name}");
        }
    }
}
