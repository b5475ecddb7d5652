//! Building the user's files whole, host and device code, into a program or a shared library.
//!
//! Each [`file`] is compiled by itself, behind the same headers as a launch's kernel gets, so that
//! its device code means the same. [`twins`] renames the other vendor's host API, and [`link`]
//! joins the objects. What differs between nvcc, hipcc and clang is behind [`Driver`].

mod file;
mod link;
mod twins;

pub(crate) use file::{File, Language};
pub(crate) use twins::ABSENT_FOLDER;

use crate::compile::{self, log};
use crate::{cuda, hip};
use indexmap::IndexSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use warpdiff_cxx::headers::Header;
use warpdiff_cxx::{machine, strip};
use warpdiff_hal::{Build, Cache, Fault, Module, Side, Sources, Unit};

/// The GPU that a build is for.
#[derive(Clone, Copy, Debug)]
pub struct Target<'a> {
    /// Whose it is.
    pub side: Side,
    /// `sm_90`, `gfx942`.
    pub arch: &'a str,
    /// Whether a simulator runs it. NVIDIA's then gets PTX with line tables, beside the cubin.
    pub simulated: bool,
}

/// What to make.
#[derive(Clone, Copy, Debug)]
pub enum Output<'a> {
    /// A program, which starts at the sources' `main`.
    Program,
    /// A shared library. Code that its exports do not reach is dropped, and need not link.
    Library {
        /// C++ that follows the first file. Its `extern "C"` names that start with `warpdiff_` are
        /// the library's only exports.
        entry: &'a str,
    },
}

/// What to build.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// The macros, the flags (the linker's too) and `compat`. The rest of it is not read.
    pub build: &'a Build,
    /// A snapshot of each file. One that is compiled already goes to the linker.
    pub sources: &'a [Sources],
    /// What to make of them.
    pub output: Output<'a>,
    /// Libraries to link in place of the vendor's runtime. With none, it is the vendor's own.
    pub runtime: &'a [PathBuf],
    /// An empty folder, removed afterwards.
    pub scratch: &'a Path,
    /// For precompiled headers.
    pub cache: &'a Cache,
}

/// What one of nvcc, hipcc and clang does in its own way.
pub(crate) trait Driver: Send + Sync {
    /// The compiler and its version.
    fn title(&self) -> String;
    /// What tells this install from another.
    fn fingerprint(&self) -> String;
    /// The major version of the runtime that its headers are for.
    fn runtime_major(&self) -> u32;
    /// The folders of the vendor's headers.
    fn include(&self) -> Vec<PathBuf>;
    /// The installs that may have the vendor's libraries, the best first.
    fn prefixes(&self) -> Vec<PathBuf>;
    /// Our headers for a file, and those of them that it gets without asking.
    fn headers(&self, unit: &Unit, language: Language) -> (Vec<Header>, Vec<&'static str>);
    /// Compiles a file to its object. The module has only the warnings and `ptxas`.
    fn compile(&self, file: &File) -> Result<Module, Fault>;
    /// The command that links with the build's flags, and passes these options to the linker.
    fn linker(&self, build: &Build, options: &[String]) -> Command;
    /// Adds what the linked image shows of how it was built.
    fn describe(&self, _module: &mut Module) {}
}

/// A vendor's compiler of whole files, for one GPU.
pub struct Compiler {
    side: Side,
    arch: String,
    driver: Box<dyn Driver>,
}

impl Compiler {
    /// nvcc; or hipcc if it knows the architecture, and otherwise clang. `named` is a spec's
    /// `compiler`, which can choose between those two.
    pub fn find(target: Target, named: Option<&str>) -> Result<Self, Fault> {
        let arch = warpdiff_hal::Architecture::without_features(target.arch);
        let driver = match target.side {
            Side::Cuda => cuda::whole::driver(arch, target.simulated)?,
            Side::Hip => hip::whole::driver(arch, named)?,
        };
        Ok(Self { side: target.side, arch: arch.to_owned(), driver })
    }

    /// The compiler and its version, for reports.
    pub fn name(&self) -> String {
        self.driver.title()
    }

    /// Everything but the [`Request`] that decides what is built, for the cache's key.
    pub fn fingerprint(&self) -> String {
        let ours = compile::additions(&[twins::FOR_CUDA, twins::FOR_HIP, twins::ABSENT]);
        format!("{} {} {ours}", self.arch, self.driver.fingerprint())
    }

    /// The `N` of the `libcudart.so.N` or `libamdhip64.so.N` that its headers are for.
    pub fn runtime_major(&self) -> u32 {
        self.driver.runtime_major()
    }

    /// Builds the files. The module's `image` is the program's or the library's file.
    ///
    /// If the first file of a library is refused, what its entry does not need is set aside. A
    /// program of one file gets that only for want of a header, since all of it is under test.
    pub fn build(&self, request: &Request) -> Result<Module, Fault> {
        let (first, others) = request.sources.split_first().ok_or_else(link::nothing_to_build)?;
        let build = Build { kernels: Vec::new(), symbols: Vec::new(), ..request.build.clone() };
        let (scratch, cache) = (request.scratch, request.cache);
        let unit = Unit { build: &build, sources: first, scratch, cache };
        let attempt = |unit: &Unit| self.attempt(request, unit, others);
        match request.output {
            Output::Library { entry } => strip::for_call(&unit, entry, &attempt),
            Output::Program => attempt(&unit).or_else(|fault| {
                let lacks_header = fault.errors().any(|error| error.missing_header.is_some());
                match lacks_header && others.is_empty() {
                    true => strip::needed_by(&unit, "main();", fault, &attempt),
                    false => Err(fault),
                }
            }),
        }
    }

    /// Builds the unit's file and the others as they are.
    fn attempt(&self, request: &Request, unit: &Unit, others: &[Sources]) -> Result<Module, Fault> {
        let (flags, libraries) = link::split(&unit.build.flags, self.side, unit.build.compat);
        let build = Build { flags, ..unit.build.clone() };
        let all = [unit.sources].into_iter().chain(others);
        let (compiled, sources): (Vec<_>, Vec<_>) =
            all.partition(|it| link::takes(&it.main().path));
        let compile = |(index, &sources): (usize, &&Sources)| {
            let scratch = &unit.scratch.join(index.to_string());
            fs::create_dir_all(scratch)
                .map_err(|error| machine::fault("make a folder to compile in", error))?;
            let entry = match request.output {
                Output::Library { entry } if index == 0 => Some(entry),
                _ => None,
            };
            self.compile(&Unit { build: &build, sources, scratch, cache: unit.cache }, entry)
        };
        let numbered = Vec::from_iter(sources.iter().enumerate());
        let mut parts = Vec::new();
        for batch in numbered.chunks(std::thread::available_parallelism().map_or(1, usize::from)) {
            let results = std::thread::scope(|scope| {
                let threads =
                    Vec::from_iter(batch.iter().map(|&it| scope.spawn(move || compile(it))));
                Vec::from_iter(threads.into_iter().map(|thread| thread.join()))
            });
            for result in results {
                parts.push(result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
            }
        }

        let objects =
            (0..parts.len()).map(|index| Path::new(&index.to_string()).join(File::OBJECT));
        let objects = objects.chain(compiled.iter().map(|it| it.main().path.clone()));
        let unit = Unit { build: &build, ..*unit };
        let mut module = self.link(request, &unit, &Vec::from_iter(objects), &libraries)?;
        for part in parts {
            module.ptxas = part.ptxas;
            module.warnings.extend(part.warnings);
            module.renames.extend(part.renames);
            module.reads.folders.extend(part.reads.folders);
            // Without a file's list the cache follows the headers itself.
            module.reads.files =
                module.reads.files.zip(part.reads.files).map(|it| [it.0, it.1].concat());
        }
        self.driver.describe(&mut module);
        module.reads.files.iter_mut().for_each(dedup);
        dedup(&mut module.reads.folders);
        dedup(&mut module.warnings);
        dedup(&mut module.renames);
        Ok(Module { compiler: Some(self.name()), ..module })
    }

    /// The fault for a log of the compiler's.
    fn refusal(&self, unit: &Unit, said: &str) -> Fault {
        let title = format!("{} for {}", self.name(), self.arch);
        machine::blame(log::explain(&title, unit, said), said, unit.scratch)
    }
}

fn dedup<T: std::hash::Hash + Eq>(all: &mut Vec<T>) {
    *all = Vec::from_iter(IndexSet::<T>::from_iter(all.drain(..)));
}
