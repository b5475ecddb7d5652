//! Compiling a spec's `.py` source, by way of the Python package.
//!
//! Nothing is cached here: only Triton knows which functions and constants a kernel uses, and it
//! keeps a cache by those.

use crate::protocol::TritonKernel;
use crate::{Platform, TritonDevice};
use serde::Deserialize;
use serde_json::json;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use warpdiff_cxx::machine;
use warpdiff_hal::{Fault, Kind, Module, Place, Toolchain, Unavailable, Unit};

/// A platform's toolchain, and Triton for the same architecture.
pub struct WithTriton {
    vendor: Result<Box<dyn Toolchain>, Unavailable>,
    platform: Platform,
    arch: String,
}

/// What `warpdiff.triton._build` leaves beside the image.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Answer {
    Built { kernel: TritonKernel, probes: Vec<Place> },
    Error { kind: Kind, summary: String, place: Option<Place> },
}

impl WithTriton {
    /// Fails if the platform's own compiler is missing, unless that `is_optional`.
    pub fn open(platform: Platform, arch: String, is_optional: bool) -> Result<Self, Unavailable> {
        match platform.toolchain(&arch) {
            Err(why) if !is_optional || platform.runs_natively() => Err(why),
            vendor => Ok(Self { vendor, platform, arch }),
        }
    }

    fn compile_python(&self, Unit { build, scratch, .. }: &Unit) -> Result<Module, Fault> {
        let [name] = &build.kernels[..] else {
            let why = "a spec with a Triton source launches one kernel";
            return Err(Fault::new(Kind::Spec, why).help("write a spec for each"));
        };
        let device = TritonDevice::new(&self.platform, &self.arch);
        let request = json!({ "build": build, "device": device });
        let unusable = |error| machine::fault("exchange files with Python", error);
        std::fs::write(scratch.join("request.json"), request.to_string()).map_err(unusable)?;

        let python = python();
        let no_triton = |why: &str| {
            let (python, file) = (python.display(), build.source.display());
            Fault::new(Kind::Unavailable, format!("{python} can't compile {file}: {why}"))
                .help("pip install 'warpdiff[triton]', or set WARPDIFF_PYTHON to a Python with it")
        };
        let mut command = Command::new(&python);
        command.args(["-m", "warpdiff.triton._build"]).current_dir(scratch).stdin(Stdio::null());
        let ended = command.output().map_err(|error| no_triton(&error.to_string()))?;
        let Ok(answer) = std::fs::read(scratch.join("answer.json")) else {
            let log = String::from_utf8_lossy(&ended.stderr);
            let last = log.lines().last().unwrap_or_default();
            return Err(match ended.status.code() {
                Some(_) => no_triton(last),
                None => Fault::new(Kind::Compile, format!("Triton ended with {}", ended.status))
                    .note(last),
            });
        };
        match serde_json::from_slice(&answer).map_err(|error| no_triton(&error.to_string()))? {
            Answer::Error { kind, summary, place } => {
                Err(Fault::located(kind, Vec::from_iter(place), summary))
            }
            Answer::Built { kernel, probes } => {
                let image = std::fs::read(scratch.join("image")).map_err(unusable)?;
                let mut module = kernel.module(&image)?;
                module.kernels.iter_mut().for_each(|kernel| kernel.name.clone_from(name));
                Ok(Module { probes, ..module })
            }
        }
    }
}

/// The one that is named, or that of the environment which the program is installed in.
fn python() -> PathBuf {
    let beside = || Some(std::env::current_exe().ok()?.with_file_name("python3"));
    let named = std::env::var_os("WARPDIFF_PYTHON").map(PathBuf::from);
    named.or_else(|| beside().filter(|path| path.exists())).unwrap_or_else(|| "python3".into())
}

impl Toolchain for WithTriton {
    fn name(&self) -> String {
        self.vendor.as_ref().map_or("Triton".into(), |vendor| vendor.name())
    }

    fn fingerprint(&self) -> String {
        self.vendor.as_ref().map_or(String::new(), |vendor| vendor.fingerprint())
    }

    fn compile(&self, unit: &Unit) -> Result<Module, Fault> {
        match &self.vendor {
            _ if unit.build.is_triton() && !self.platform.runs_natively() => {
                self.compile_python(unit)
            }
            Ok(vendor) => vendor.compile(unit),
            Err(why) => Err(Fault::new(Kind::Unavailable, why.message.clone())),
        }
    }
}
