//! Backend names, as `--backend` takes them.

use crate::{Device, Toolchain, Unavailable, cpu, cuda, hip, sim};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;
use warpdiff_amdsim::Arch;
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
    /// amdsim, running the code that is built for an AMD GPU.
    Sim(Arch),
}

impl Platform {
    /// Each vendor's first GPU.
    pub const GPUS: [Self; 2] = [Self::Cuda(None), Self::Hip(None)];

    /// The simulated GPUs.
    pub fn simulated() -> [Self; 3] {
        Arch::ALL.map(Self::Sim)
    }

    /// What can serve a side, the best first.
    pub fn candidates(side: Side) -> Vec<Self> {
        match side {
            Side::Cuda => vec![Self::Cuda(None), Self::Cpu(side)],
            Side::Hip => vec![Self::Hip(None), Self::Sim(Arch::Gfx942), Self::Cpu(side)],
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
        }
    }

    pub(crate) fn toolchain(&self, arch: &str) -> Result<Box<dyn Toolchain>, Unavailable> {
        match self {
            Self::Cuda(_) => cuda::toolchain(arch),
            Self::Hip(_) | Self::Sim(_) => hip::toolchain(arch),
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
            Self::Sim(arch) => write!(f, "sim:{arch}"),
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
    /// Whether all of the vendor's GPUs share the work: `cuda:all`.
    pub all: bool,
    /// Which of the project's `[hosts]` it is on.
    pub host: Option<String>,
}

/// Takes the part that starts with `mark` out of a name. It may come before or after the other.
fn take_suffix(
    text: &str,
    mark: char,
    what: &str,
    example: &str,
) -> Result<(String, Option<String>), String> {
    let Some((base, rest)) = text.split_once(mark) else { return Ok((text.to_owned(), None)) };
    let (suffix, other) = rest.split_at(rest.find(['+', '@']).unwrap_or(rest.len()));
    if suffix.is_empty() {
        return Err(format!("a {what}'s name must follow the {mark}, as in {base}{mark}{example}"));
    }
    Ok((format!("{base}{other}"), Some(suffix.to_owned())))
}

impl FromStr for BackendName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (text, host) = take_suffix(text, '@', "host", "amd-box")?;
        let (text, variant) = take_suffix(&text, '+', "variant", "fast")?;
        let family = text.strip_suffix(":all").filter(|name| ["gpu", "cuda", "hip"].contains(name));
        let (base, all) = (family.unwrap_or(&text), family.is_some());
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
            ("sim", arch) => Choice::Platform(Platform::Sim(arch.and_then(Arch::from_name).ok_or("the simulated GPUs are sim:gfx942, sim:gfx90a and sim:gfx1100")?)),
            _ => return Err("the backends are auto, gpu, cuda[:N], hip[:N], cpu, cpu:wave64 and sim:ARCH, each with an optional +VARIANT and @HOST".into()),
        };
        Ok(Self { choice, variant, all, host })
    }
}

impl fmt::Display for BackendName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.choice {
            Choice::Auto => write!(f, "auto")?,
            Choice::Gpu => write!(f, "gpu")?,
            Choice::Platform(platform) => write!(f, "{platform}")?,
        }
        if self.all {
            write!(f, ":all")?;
        }
        self.variant.iter().try_for_each(|variant| write!(f, "+{variant}"))?;
        self.host.iter().try_for_each(|host| write!(f, "@{host}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_print_as_they_were_given() {
        for name in
            ["auto", "gpu+fast", "cuda", "cuda:0", "hip:1+fast", "cpu", "cpu:wave64", "sim:gfx90a"]
        {
            assert_eq!(name.parse::<BackendName>().unwrap().to_string(), name);
        }
    }

    #[test]
    fn a_host_may_come_before_the_variant_and_prints_after_it() {
        for name in ["hip:all+fast@amd-box", "hip:all@amd-box+fast"] {
            assert_eq!(name.parse::<BackendName>().unwrap().to_string(), "hip:all+fast@amd-box");
        }
    }

    #[test]
    fn wrong_names_say_what_would_be_right() {
        for (name, advice) in [
            ("rocm", "hip[:N]"),
            ("cuda:x", "cuda:1"),
            ("sim:gfx950", "sim:gfx942"),
            ("cpu:wave16", "cpu:wave64"),
            ("cuda+", "cuda+fast"),
            ("hip@", "hip@amd-box"),
            ("hip@a@b", "@HOST"),
            ("cpu:all", "cpu:wave64"),
            ("", "auto"),
        ] {
            assert!(name.parse::<BackendName>().unwrap_err().contains(advice), "{name}");
        }
    }
}
