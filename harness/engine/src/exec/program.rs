//! A program that is ready to run on one backend.

use super::observed::Observed;
use super::outcome::Run;
use super::{Exec, spec};
use crate::Context;
use std::sync::Arc;
use warpdiff_cxx::sources;
use warpdiff_hal::{Build, Fault, Kind, Module, Sources};
use warpdiff_numerics::Digest;
use warpdiff_worker::{Backend, ProgramRun, Stopped};

pub struct Program<'a> {
    pub backend: &'a Backend,
    request: ProgramRun,
    sources: Option<Digest>,
}

/// How a program's files are compiled on a backend, and their snapshots.
pub fn sources(
    (context, plan): (&Context, &Exec),
    backend: &Backend,
) -> Result<Option<(Build, Vec<Sources>)>, Fault> {
    let Some(first) = plan.sources.first() else { return Ok(None) };
    let test = spec::read(context, &plan.name(), &spec::here(), &spec::for_building(plan, first))?;
    let build = Build { kernels: Vec::new(), ..test.build(backend.target())? };
    let gather = |file: &std::path::PathBuf| {
        let path = spec::here().join(file);
        match warpdiff_hal::is_prebuilt(&path) {
            true => Err(Fault::new(Kind::Spec, format!("{} is no source file", file.display()))
                .help("a program that is built already goes after `--`, and a library in --flag")),
            false => sources::gather(&path, &build.include, &build.defines),
        }
    };
    let sources = plan.sources.iter().map(gather).collect::<Result<_, _>>()?;
    Ok(Some((build, sources)))
}

impl<'a> Program<'a> {
    pub fn build(
        (context, plan): (&Context, &Exec),
        backend: &'a Backend,
        stdin: &[u8],
    ) -> Result<Self, Stopped> {
        let (mut built, mut digest) = (None, None);
        if let Some((build, sources)) = sources((context, plan), backend)? {
            let digests = String::from_iter(sources.iter().map(|file| file.digest().to_string()));
            digest = Some(Digest::of(digests.as_bytes()));
            built = Some(backend.build_program(build, sources)?);
        }
        Ok(Self {
            backend,
            request: Self::request((context, plan), backend, built, stdin),
            sources: digest,
        })
    }

    /// How to run what was `built`, or else the program that the command names.
    pub fn request(
        (context, plan): (&Context, &Exec),
        backend: &Backend,
        built: Option<Module>,
        stdin: &[u8],
    ) -> ProgramRun {
        let name = built.is_some().then(|| plan.name().into());
        ProgramRun {
            built: built.map(Arc::new),
            command: name.into_iter().chain(plan.command.clone()).collect(),
            stdin: stdin.to_vec().into(),
            timeout: plan.timeout,
            sanitize: !context.options.no_sanitize,
            schedule: 0,
            // Tracing makes a real GPU wait for each launch, which would hide a missing wait.
            traces: backend.platform().is_simulator() || plan.dump.is_some(),
        }
    }

    /// What the compiler made, unless the program was built already.
    pub fn module(&self) -> Option<&Module> {
        self.request.built.as_deref()
    }

    /// Whether [`Self::run`] traces its launches.
    pub fn traces(&self) -> bool {
        self.request.traces
    }

    pub fn run(&self) -> Result<Run, Stopped> {
        self.run_as(self.request.clone())
    }

    /// Runs it with its launches traced; on a simulator, with its blocks in another order.
    pub fn run_again(&self) -> Result<Run, Stopped> {
        self.run_as(ProgramRun {
            traces: true,
            schedule: 1,
            sanitize: false,
            ..self.request.clone()
        })
    }

    fn run_as(&self, request: ProgramRun) -> Result<Run, Stopped> {
        let observed = Observed {
            backend: self.backend.name(),
            emulated: self.backend.platform().is_simulator(),
            sources: self.sources,
            ..Observed::default()
        };
        Ok(Run::new(observed, self.backend.run_program(request)?))
    }
}
