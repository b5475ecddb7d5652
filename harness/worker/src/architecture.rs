//! Architectures as `--arch` names them, and checking launches for one without having such a GPU.

use crate::name::NameError;
use crate::{Platform, pack};
use std::fmt;
use std::str::FromStr;
use warpdiff_hal::arena::Region;
use warpdiff_hal::{Architecture, Buffer, DeviceInfo, Fault, Limits, Module, Side};
use warpdiff_suite::{Launch, Target};

/// `sm_90` or `gfx942`, with an optional `+VARIANT`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ArchitectureName {
    name: String,
    side: Side,
    variant: Option<String>,
}

impl ArchitectureName {
    /// The name without the variant.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The platform whose toolchain compiles for it.
    pub fn platform(&self) -> Platform {
        match self.side {
            Side::Cuda => Platform::Cuda(None),
            Side::Hip => Platform::Hip(None),
        }
    }

    /// What a spec needs to know of a GPU of this architecture.
    pub fn target(&self) -> Target {
        Target {
            side: self.side,
            arch: self.name.clone(),
            warp_size: Architecture::lanes_of(&self.name),
            backend: self.platform().full_name(),
            variant: self.variant.clone(),
        }
    }

    /// Its row of the table, if it has one.
    pub fn architecture(&self) -> Option<Architecture> {
        Architecture::named(&self.name)
    }

    /// Checks a case's launches against the module and the limits, as a run would.
    pub fn admit(
        &self,
        module: &Module,
        buffers: &[Buffer],
        launches: &[Launch],
    ) -> Result<(), Fault> {
        let region = |buffer: &Buffer| {
            let axes = buffer.shape.iter();
            let size = axes.fold(buffer.dtype.size(), |size, &axis| size.saturating_mul(axis));
            Region {
                buffer: buffer.clone(),
                bytes: 0..size,
                span: 0..size,
                initialized: false,
                parts: None,
            }
        };
        let regions: Vec<_> = buffers.iter().map(region).collect();
        pack::launches(launches, module, &regions, &self.device())?;
        for launch in launches {
            let kernel = module.kernels.iter().find(|kernel| kernel.name == launch.kernel);
            kernel.map_or(Ok(()), |kernel| pack::within_registers(launch, kernel, &self.name))?;
        }
        Ok(())
    }

    fn device(&self) -> DeviceInfo {
        let shared = self.architecture().map_or(u32::MAX.into(), |row| row.shared_limit);
        DeviceInfo {
            name: self.name.clone(),
            side: self.side,
            arch: self.name.clone(),
            driver: String::new(),
            warp_size: self.target().warp_size,
            emulated: false,
            limits: Limits { shared, ..Limits::of(Architecture::default_for(self.side)) },
        }
    }
}

impl FromStr for ArchitectureName {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        let (name, variant) = text.split_once('+').unwrap_or((text, ""));
        // ROCm's tools print features, as in gfx942:sramecc+:xnack-, whose + starts no variant.
        let (name, variant) = name.split_once(':').map_or((name, variant), |(name, _)| (name, ""));
        let side = Side::of_arch(name).ok_or_else(|| {
            NameError(format!("`{text}` is not an architecture: write one like sm_90 or gfx942"))
        })?;
        let variant = (!variant.is_empty()).then(|| variant.to_owned());
        Ok(Self { name: name.to_owned(), side, variant })
    }
}

impl fmt::Display for ArchitectureName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.variant.iter().try_for_each(|variant| write!(f, "+{variant}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_keep_their_variant_and_lose_their_features() {
        let shown = |text: &str| text.parse::<ArchitectureName>().map(|arch| arch.to_string());
        assert_eq!(shown("sm_90+fast").unwrap(), "sm_90+fast");
        assert_eq!(shown("gfx942:sramecc+:xnack-").unwrap(), "gfx942");
        assert!(shown("h100").unwrap_err().to_string().contains("sm_90 or gfx942"));
    }
}
