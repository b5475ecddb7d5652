//! `doctor`: what this machine has.

use crate::{Context, resolve, setup};
use rayon::prelude::*;
use std::sync::Arc;
use warpdiff_hal::{Architecture, Build, Side, SourceFile, Sources};
use warpdiff_results::{Diagnosis, Exit, Probe};
use warpdiff_worker::{Backend, BackendName, Compiler, Launcher, Platform, Stopped};

/// A compiler that needs no GPU.
struct Toolchain {
    name: &'static str,
    platform: Platform,
    /// An architecture that all its versions know.
    arch: &'static str,
    /// Whether a build may have to name it, in place of the platform's usual compiler.
    is_choice: bool,
}

/// The first three are quick to find. The others are programs, which must compile something.
const TOOLCHAINS: [Toolchain; 5] = [
    Toolchain { name: "NVRTC", platform: Platform::Cuda(None), arch: "sm_80", is_choice: false },
    Toolchain { name: "hiprtc", platform: Platform::Hip(None), arch: "gfx90a", is_choice: true },
    Toolchain { name: "C++", platform: Platform::Cpu(Side::Cuda), arch: "sm_90", is_choice: false },
    Toolchain { name: "nvcc", platform: Platform::Cuda(None), arch: "sm_80", is_choice: true },
    Toolchain { name: "clang", platform: Platform::Hip(None), arch: "gfx90a", is_choice: true },
];

/// Tries every backend, or those in `required`, which must then be available.
pub fn doctor(context: &Context, required: &[BackendName]) -> (Diagnosis, Exit) {
    let launcher = &context.launcher;
    let of_side = |(side, gpu): (Side, Platform)| {
        let simulated =
            Architecture::simulators().into_iter().filter(move |row| row.side() == side);
        [gpu].into_iter().chain(simulated.map(Platform::Sim)).chain([Platform::Cpu(side)])
    };
    let every = [Side::Cuda, Side::Hip].into_iter().zip(Platform::GPUS).flat_map(of_side);
    let every: Vec<_> = every.map(BackendName::from).collect();
    let (backends, problems) =
        resolve::backends(launcher, if required.is_empty() { &every } else { required });
    let exit =
        if required.is_empty() || problems.is_empty() { Exit::Passed } else { Exit::Unavailable };
    let missing = problems.into_iter().map(|problem| Probe {
        name: problem.backend.unwrap_or_default(),
        available: false,
        detail: problem.message,
    });
    let backends: Vec<_> =
        backends.into_iter().map(|backend| available(&backend)).chain(missing).collect();

    let toolchains = if required.is_empty() { &TOOLCHAINS } else { &TOOLCHAINS[..3] };
    let toolchains = toolchains.par_iter().map(|toolchain| {
        let title = toolchain.title(launcher);
        let (available, Ok(detail) | Err(detail)) = (title.is_ok(), title);
        Probe { name: toolchain.name.to_owned(), available, detail }
    });
    let (chosen, problems) = resolve::backends(launcher, &[]);
    let auto: Vec<_> = chosen
        .iter()
        .map(Backend::name)
        .chain(problems.into_iter().map(|problem| format!("an error ({})", problem.message)))
        .collect();
    let cache = launcher
        .lasting_cache()
        .map_or("none can be written: set WARPDIFF_CACHE to a folder".into(), |cache| {
            cache.display().to_string()
        });
    let facts = [
        ("auto", auto.join(" and ")),
        ("kernels", context.project.kernels.display().to_string()),
        ("golden", context.store.root.display().to_string()),
        ("cache", cache),
        ("setup", setup::describe()),
        ("warpdiff", env!("CARGO_PKG_VERSION").into()),
    ];
    let hosts = Vec::from_iter(launcher.hosts()).join(", ");
    let facts = (facts.into_iter().chain((!hosts.is_empty()).then_some(("hosts", hosts))))
        .chain(launcher.warnings().into_iter().map(|warning| ("warning", warning)))
        .map(|(name, value)| (name.to_owned(), value))
        .collect();
    (Diagnosis { backends, toolchains: toolchains.collect(), facts }, exit)
}

impl Toolchain {
    /// Its name and version, or why it can't be used and what to do.
    fn title(&self, launcher: &Arc<Launcher>) -> Result<String, String> {
        let usual =
            Compiler::open(launcher, &self.platform, self.arch).map_err(|why| why.message)?;
        if !self.is_choice || usual.name().starts_with(self.name) {
            return Ok(usual.name().to_owned());
        }
        let source = SourceFile {
            path: "/warpdiff/doctor.cu".into(),
            text: "__global__ void one(float* y) { *y = 1; }\n".to_owned(),
        };
        let build = Build {
            source: source.path.clone(),
            compiler: Some(self.name.to_owned()),
            compat: true,
            kernels: vec!["one".to_owned()],
            ..Build::default()
        };
        match usual.compile(&build, Sources { files: vec![source], include: Vec::new() }) {
            Ok(module) => Ok(module.compiler.unwrap_or_else(|| self.name.to_owned())),
            Err(Stopped::Fault(fault)) => Err(fault.to_string()),
            Err(Stopped::Interrupted) => Err("interrupted".to_owned()),
        }
    }
}

fn available(backend: &Backend) -> Probe {
    let device = backend.device();
    let driver = if device.emulated { "emulated" } else { &device.driver };
    let detail = format!(
        "{} ({driver}), {}\n{}, {} lanes, {} KiB of shared memory a block",
        match backend.devices() {
            1 => device.name.clone(),
            count => format!("{count} x {}", device.name),
        },
        backend.compiler().name(),
        device.arch,
        device.warp_size,
        device.limits.shared / 1024,
    );
    Probe { name: backend.name(), available: true, detail }
}
