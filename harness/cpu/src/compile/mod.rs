//! The toolchain: preprocess, rewrite, compile, link, and read back what the kernels need.
//!
//! The rewriting sees preprocessed text, so macros are already expanded and dead `#if` branches
//! are gone. The user's macros are no longer defined then, so they can't clash with our headers.

mod absent;
mod describe;
mod diagnostics;
mod elf;
mod entries;
mod flags;
mod gaps;
mod headers;
mod instrument;
mod library;
mod lines;
mod patches;
mod rewrite;

use crate::host_compiler::HostCompiler;
use describe::Built;
use flags::Flags;
use headers::HeaderFolder;
pub(crate) use library::Called;
pub use library::runtime_major;
pub(crate) use rewrite::keeps_lines;
use rewrite::{Foreign, Rewritten, Source, Space, launches};
use std::fmt::Display;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use warpdiff_cxx::sources::{self, Staged};
use warpdiff_cxx::{depfile, machine, renames};
use warpdiff_hal::{Architecture, Fault, Kind, Module, Side, Toolchain, Unit};
use warpdiff_numerics::Digest;

/// The file that includes the user's.
const UNIT: &str = "warpdiff-unit.cpp";

/// The host's compiler, set up for one side.
pub(super) struct HostToolchain {
    compiler: HostCompiler,
    side: Side,
    lanes: u32,
}

impl HostToolchain {
    pub fn new(compiler: HostCompiler, side: Side) -> Self {
        Self { compiler, side, lanes: Architecture::default_for(side).lanes }
    }

    pub fn with_lanes(self, lanes: u32) -> Self {
        Self { lanes, ..self }
    }

    fn prepare<'a>(
        &'a self,
        unit: &'a Unit,
        called: Option<Called<'a>>,
    ) -> Result<HostBuild<'a>, Fault> {
        if unit.build.is_prebuilt() {
            let help = format!("run it on {}", diagnostics::backends_for_gpu_code(self.side));
            return Err(unit.build.needs_source("the cpu backends need").help(help));
        }
        let flags = Flags::of(unit.build, self.side);
        let mut options = flags.options(self.compiler.family());
        options.push(format!("-DWARPDIFF_LANES={}", self.lanes));
        let functions = unit.build.calls.iter().map(|call| call.function.clone());
        Ok(HostBuild {
            compiler: &self.compiler,
            side: self.side,
            lanes: self.lanes,
            unit,
            called,
            roots: unit.build.kernels.iter().cloned().chain(functions).collect(),
            options,
            staged: sources::stage(unit.sources, unit.scratch, |file| file.text.clone())?,
            flags,
        })
    }
}

impl Toolchain for HostToolchain {
    fn name(&self) -> String {
        self.compiler.name()
    }

    fn fingerprint(&self) -> String {
        // The worker adds a digest of this crate to the key, which covers the headers and the rewriting.
        let compiler = self.compiler.fingerprint();
        format!("cpu {:?} {} {compiler} fma={}", self.side, self.lanes, flags::host_fuses())
    }

    fn compile(&self, unit: &Unit) -> Result<Module, Fault> {
        let build = self.prepare(unit, None)?;
        build.finish(build.run()?)
    }
}

/// One unit on its way through the compiler.
struct HostBuild<'a> {
    compiler: &'a HostCompiler,
    side: Side,
    lanes: u32,
    unit: &'a Unit<'a>,
    called: Option<Called<'a>>,
    /// The kernels or functions that the spec names.
    roots: Vec<String>,
    flags: Flags,
    options: Vec<String>,
    staged: Staged,
}

impl HostBuild<'_> {
    /// Builds with the cached headers and every rewrite. If that fails, finds out whether the
    /// source, the cache or the rewriting is to blame.
    fn run(&self) -> Result<Module, Fault> {
        let cuda_names = self.cuda_names();
        let options = (&self.options, instrument::options(self.compiler));
        let key = format!("{} {options:?} {}", self.compiler.fingerprint(), headers::digest());
        // A precompiled header remembers where its sources were, and a cache can be moved.
        let key = Digest::of(format!("{key} {:?}", self.unit.cache.root()).as_bytes());
        let cached = self.unit.cache.folder(key, |folder| {
            let folder = std::path::absolute(folder)?;
            let headers = HeaderFolder::write(&folder, self.side, cuda_names)?;
            headers.compile_runtime(self.compiler, &self.options)?;
            headers.precompile(self.compiler, &self.options)
        });
        let cached = cached.and_then(std::path::absolute).map(HeaderFolder);
        if let Some(headers) = cached.ok().filter(HeaderFolder::is_current) {
            let source = self.preprocess(&headers, Space::Device);
            match source.and_then(|source| self.build_fully(&headers, self.source(&source))) {
                // Damaged headers may fail in any way.
                Err(fault) if matches!(fault.kind, Kind::Compile | Kind::Unavailable) => {}
                result => return result,
            }
        }
        let headers = HeaderFolder::write(&self.path("include"), self.side, cuda_names)
            .map_err(machine_fault)?;
        headers.compile_runtime(self.compiler, &self.options).map_err(machine_fault)?;
        let source = self.preprocess(&headers, Space::Device)?;
        let source = self.source(&source);
        let mut plain = self.build(&headers, &source.least())?.module;
        match self.build_fully(&headers, source) {
            Ok(module) => {
                self.unit.cache.discard_folder(key);
                Ok(module)
            }
            Err(fault) if fault.kind == Kind::Unavailable => Err(fault),
            Err(fault) if source.all(&[]).tracks_lanes => {
                let why = "the cpu backends can't follow this source's control flow";
                let help = format!("run it on {}", diagnostics::backends_for_gpu_code(self.side));
                let fault = Fault { kind: Kind::Unsupported, ..fault }.help(help);
                Err(fault.within(format!("{why}, which its collectives depend on")))
            }
            Err(_) => {
                let warning = "the cpu backends could not rewrite this source: a cast that \
                               overflows is unsupported, and its polling loops may hang";
                plain.warnings.push(warning.to_owned());
                Ok(plain)
            }
        }
    }

    /// Adds what the build has read, renamed and ignored.
    fn finish(&self, mut module: Module) -> Result<Module, Fault> {
        let Unit { build, sources, scratch, cache } = self.unit;
        let mut files =
            depfile::read(&self.depfile(Space::Device), scratch).map_err(machine_fault)?;
        if self.called.is_some() {
            let more = depfile::read(&self.depfile(Space::Host), scratch);
            files.extend(more.map_err(machine_fault)?);
        }
        let is_ours = |file: &PathBuf| {
            std::path::absolute(cache.root()).is_ok_and(|root| file.starts_with(root))
        };
        module.reads =
            self.compiler.reads(files.into_iter().filter(|file| !is_ours(file)).collect());
        module.warnings.extend(self.flags.warnings.iter().cloned());
        if self.flags.contracts() && !flags::host_fuses() {
            module.warnings.push("this processor has no FMA, so nothing is fused".to_owned());
        }
        if self.side == Side::Hip && build.compat {
            module.renames = renames::used(sources).iter().map(ToString::to_string).collect();
        }
        Ok(module)
    }

    fn cuda_names(&self) -> bool {
        self.side == Side::Cuda || self.unit.build.compat
    }

    fn source<'a>(&'a self, text: &'a str) -> Source<'a> {
        let entries = [&self.roots[..], &self.unit.build.symbols];
        Source { text, side: self.side, compiler: self.compiler.family(), entries }
    }

    /// Builds with every rewrite, and once more if that shows where conversions are left.
    fn build_fully(&self, headers: &HeaderFolder, source: Source) -> Result<Module, Fault> {
        let first = self.build(headers, &source.all(&[]))?;
        if first.conversions.is_empty() {
            return Ok(first.module);
        }
        match self.build(headers, &source.all(&first.conversions)) {
            Err(fault) if fault.kind == Kind::Unavailable => Err(fault),
            second => Ok(second.unwrap_or(first).module),
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.unit.scratch.join(name)
    }

    /// Where a pass's preprocessor lists the files that it has read.
    fn depfile(&self, pass: Space) -> PathBuf {
        self.path(if pass == Space::Host { "host.d" } else { "module.d" })
    }

    fn command(&self, headers: &HeaderFolder, pass: Space) -> Command {
        let mut command = self.compiler.command();
        match pass {
            Space::Device => command.args(&self.options),
            Space::Host => (command.args(self.flags.host_pass_options(self.compiler.family())))
                .arg(format!("-DWARPDIFF_LANES={}", self.lanes)),
        };
        command.arg("-isystem").arg(&headers.0);
        command
    }

    /// Runs one step, and gives what it printed.
    fn step(&self, command: &mut Command, foreign: &[Foreign]) -> Result<Vec<u8>, Fault> {
        let output = warpdiff_cxx::command::output(command.env("TMPDIR", self.unit.scratch))
            .map_err(machine_fault)?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let mut log = self.staged.restore_paths(&String::from_utf8_lossy(&output.stderr));
        if log.trim().is_empty() {
            log = format!("{} failed: {}", self.compiler.name(), output.status);
        }
        let fault = diagnostics::explain(&log, self.unit, self.side, foreign);
        Err(machine::blame(fault, &log, self.unit.scratch))
    }

    /// The user's text with macros expanded and headers included, less those of the prelude.
    fn preprocess(&self, headers: &HeaderFolder, pass: Space) -> Result<String, Fault> {
        let main = std::path::absolute(&self.staged.main).map_err(machine_fault)?;
        let (main, mut command) = (main.to_string_lossy(), self.command(headers, pass));
        let text = match self.called {
            Some(_) => self.library_unit(&main, pass),
            None => entries::unit(&main, self.unit.build),
        };
        fs::write(self.path(UNIT), text).map_err(machine_fault)?;
        command.arg("-isystem").arg(self.path(library::GENERATED));
        command
            .args(["-E", "-DWARPDIFF_PREPROCESSING", "-MD", "-MT", "module", "-MF"])
            .arg(self.depfile(pass))
            .args(&self.flags.macros);
        command.arg("-imacros").arg(headers.0.join("warpdiff/prelude.h"));
        for folder in &self.staged.include {
            command.arg("-I").arg(folder);
        }
        let text = self.step(command.arg(self.path(UNIT)), &[])?;
        let text = self.staged.restore_paths(&String::from_utf8_lossy(&text));
        Ok(match self.called {
            Some(_) => launches::rewrite(&text, pass, self.compiler.family()),
            None => text,
        })
    }

    fn build(&self, headers: &HeaderFolder, source: &Rewritten) -> Result<Built, Fault> {
        if !source.ignored.is_empty() {
            return Err(diagnostics::unsupported(self.side, &Vec::from_iter(&source.ignored)));
        }
        let [text, object, shared_object] =
            ["module.cpp", "module.o", "module.so"].map(|name| self.path(name));
        let preamble = self.flags.preamble(self.compiler.family());
        fs::write(&text, format!("{preamble}{}", source.text)).map_err(machine_fault)?;
        let mut compile = self.command(headers, Space::Device);
        compile.args(instrument::options(self.compiler));
        compile.arg("-include").arg(headers.prelude()).arg("-c").arg(&text).arg("-o").arg(&object);
        self.step(&mut compile, &source.foreign)?;
        let compiled = fs::read(&object).map_err(machine_fault)?;
        let mut padded = gaps::insert(&compiled).map_err(machine_fault)?;
        // No -ffast-math here: it would link in code that changes the process's mode at load.
        let mut link = self.compiler.command();
        link.args(["-shared", "-Wl,--gc-sections,-z,defs,-z,now,-Bsymbolic,--as-needed"]);
        if self.called.is_some() {
            self.hide_host_code(&mut padded, &mut link)?;
        }
        fs::write(&object, padded).map_err(machine_fault)?;
        link.arg(instrument::WRAPS).arg(&object).arg(headers.runtime());
        self.step(link.arg("-o").arg(&shared_object), &source.foreign)?;
        self.describe(&compiled, &fs::read(shared_object).map_err(machine_fault)?, source)
    }
}

/// A failure of the machine rather than of the source.
fn machine_fault(error: impl Display) -> Fault {
    machine::fault("build for the host", error)
}
