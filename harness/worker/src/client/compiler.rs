//! A toolchain, run in workers that never open a device, so that compiling takes every core.

use super::pool::{Pool, PooledWorker};
use super::worker::{Lost, Worker};
use super::{Launcher, OPENING, PATIENCE, Stopped};
use crate::Platform;
use crate::protocol::{Reply, Request};
use serde_bytes::ByteBuf;
use std::sync::Arc;
use warpdiff_cxx::sources;
use warpdiff_hal::{Build, Fault, Kind, Module, Side, Sources, Unavailable};
use warpdiff_suite::Host;

/// A platform's toolchain for one architecture.
pub struct Compiler {
    launcher: Arc<Launcher>,
    opening: Request,
    name: String,
    workers: Pool,
}

impl Compiler {
    /// Loads the toolchain. This needs no GPU.
    pub fn open(
        launcher: &Arc<Launcher>,
        platform: &Platform,
        arch: &str,
    ) -> Result<Self, Unavailable> {
        let opening = Request::OpenToolchain {
            platform: platform.clone(),
            arch: arch.to_owned(),
            is_optional: launcher.are_compilers_optional,
        };
        let (worker, name) =
            start(launcher, &opening).map_err(|lost| lost.unavailable("the compiler"))??;
        Ok(Self { launcher: launcher.clone(), opening, name, workers: Pool::growing(worker) })
    }

    /// The compiler and its version.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The compiler that a build is for, where there is no module to give its version.
    pub fn name_for<'a>(&'a self, build: &'a Build) -> &'a str {
        let whole = match &self.opening {
            Request::OpenToolchain { platform, arch, .. } if !platform.runs_natively() => {
                Side::of_arch(arch).filter(|_| !build.calls.is_empty())
            }
            _ => None,
        };
        match build.compiler.as_deref() {
            _ if build.is_triton() => "Triton",
            _ if build.is_prebuilt() => warpdiff_image::prebuilt::COMPILER,
            // The run-time compilers build no host code.
            None | Some("nvrtc") if whole == Some(Side::Cuda) => "nvcc",
            None | Some("hiprtc") if whole == Some(Side::Hip) => "hipcc or clang",
            Some(named) if !self.name.to_lowercase().starts_with(named) => named,
            _ => &self.name,
        }
    }

    /// Compiles kernels, or takes them from the cache.
    pub fn compile(&self, build: &Build, sources: Sources) -> Result<Module, Stopped> {
        self.ask(&Request::Compile { build: build.clone(), sources }, |reply| match reply {
            Reply::Module(module) => Some(module),
            _ => None,
        })
    }

    pub(super) fn compile_host(&self, host: &Host) -> Result<ByteBuf, Stopped> {
        let sources = sources::gather(&host.source, &host.include, &host.defines)?;
        self.ask(&Request::CompileHost { host: host.clone(), sources }, |reply| match reply {
            Reply::HostLibrary(library) => Some(library),
            _ => None,
        })
    }

    pub(super) fn ask<T>(
        &self,
        request: &Request,
        expected: fn(Reply) -> Option<Result<T, Fault>>,
    ) -> Result<T, Stopped> {
        let answer = self.workers.lend(None, |_, pooled| {
            let pooled = match pooled {
                Some(pooled) => pooled,
                None => {
                    let (worker, _) = start(&self.launcher, &self.opening)?
                        .map_err(|why| Lost::silently(format!("is no longer available: {why}")))?;
                    pooled.insert(PooledWorker { worker, job: None })
                }
            };
            expected(pooled.worker.ask(request, PATIENCE)?).ok_or_else(Lost::confused)
        });
        let lost = match answer {
            Ok(answer) => return Ok(answer?),
            Err(lost) => lost,
        };
        let kind = if lost.ran_out_of_room() { Kind::Unavailable } else { Kind::Compile };
        Err(match lost.blame(&self.name) {
            Stopped::Fault(fault) if fault.kind != Kind::Unavailable => {
                Fault { kind, ..fault }.into()
            }
            stopped => stopped,
        })
    }
}

fn start(
    launcher: &Launcher,
    opening: &Request,
) -> Result<Result<(Worker, String), Unavailable>, Lost> {
    let mut worker = launcher.spawn()?;
    let Reply::Toolchain(name) = worker.ask(opening, OPENING)? else {
        return Err(Lost::confused());
    };
    Ok(name.map(|name| (worker, name)))
}
