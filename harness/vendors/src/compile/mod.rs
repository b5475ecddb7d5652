//! What NVRTC and hiprtc have in common: their calls, the headers that they lack, how C++ names
//! become kernels and variables, and how their logs become faults. nvcc and hipcc share the last two.

pub(crate) mod headers;
pub(crate) mod log;
pub(crate) mod offline;
mod rtc;
mod toolchain;

pub(crate) use rtc::{Api, CompilerOutput};
pub(crate) use toolchain::VendorToolchain;

use offline::OfflineProgram;
use std::fmt::Write;
use std::io;
use std::path::{Path, PathBuf};
use warpdiff_cxx::headers::{Header, Headers};
use warpdiff_cxx::{depfile, lexer, machine, sources};
use warpdiff_hal::{CompilerReads, Fault, Kernel, Module, Sources, Symbol, Unit};
use warpdiff_image::{Unreadable, elf};
use warpdiff_numerics::Digest;

/// The file that the compiler is handed, which includes the user's.
pub(crate) const UNIT: &str = "warpdiff-unit.cu";

/// Where a compiler lists the files that it has read, in the scratch folder.
pub(crate) const DEPFILE: &str = "module.d";

/// Where every compiler but NVRTC looks for headers last.
pub(crate) const SYSTEM_FOLDERS: [&str; 2] = ["/usr/local/include", "/usr/include"];

/// The language, unless a flag names another.
pub(crate) const STANDARD_OPTION: &str = "-std=c++17";

/// Raise it when a change to the code would give another module for the same unit and headers.
const REVISION: u32 = 1;

/// How one vendor compiles one unit.
pub(crate) struct Compilation<'a> {
    pub frontend: Frontend<'a>,
    /// The compiler and the architecture, for messages.
    pub title: String,
    /// Our headers, besides the standard ones.
    pub headers: &'a [&'a [Header]],
    /// Those of them that every source gets without asking.
    pub preludes: &'a [&'a str],
    /// The vendor's headers, which are searched last.
    pub include: &'a [PathBuf],
    /// The vendor's options, and the spec's flags.
    pub options: Vec<String>,
    /// How the compiler is asked for the files that it reads.
    pub listing: Listing,
}

/// Whether the user's files have this token, outside comments and strings.
pub(crate) fn has_word(sources: &Sources, word: &str) -> bool {
    let mut files = sources.files.iter().filter(|file| file.text.contains(word));
    files.any(|file| lexer::flat(&file.text).any(|token| token.text == word))
}

/// The options by which a compiler writes the files that it reads to a depfile.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Listing {
    /// NVRTC has none.
    None,
    /// `-MD`.
    Driver,
    /// Past clang's driver, which drops `-MD` from a device build in recent versions.
    ClangFrontend,
}

impl Listing {
    pub fn options(self, depfile: &str) -> Vec<&str> {
        match self {
            Self::None => Vec::new(),
            Self::Driver => vec!["-MD", "-MF", depfile],
            Self::ClangFrontend => {
                let options = ["-dependency-file", depfile, "-MT", "module", "-sys-header-deps"];
                options.into_iter().flat_map(|option| ["-Xclang", option]).collect()
            }
        }
    }
}

/// The compiler itself.
#[derive(Clone, Copy)]
pub(crate) enum Frontend<'a> {
    /// NVRTC or hiprtc.
    Library(&'a Api),
    /// nvcc, hipcc or clang.
    Program(&'a OfflineProgram),
}

/// A digest of what we add to a compilation, for a toolchain's fingerprint.
pub(crate) fn additions(headers: &[Headers]) -> Digest {
    let all = headers.iter().copied().chain([headers::STANDARD]).flatten();
    let mut text = format!("{} {REVISION}", env!("CARGO_PKG_VERSION"));
    text.extend(all.flat_map(|&(name, text)| ["\0", name, "\0", text]));
    Digest::of(text.as_bytes())
}

/// Looks a kernel up in the image by its lowered name, and gives `None` for a name that is not a
/// kernel's.
type FindKernel = fn(&CompilerOutput, &str) -> Result<Option<Kernel>, Unreadable>;

/// What the compiler is handed, once the files that it reads are in place.
pub(crate) struct Invocation {
    staged: sources::Staged,
    source: String,
    pub options: Vec<String>,
}

impl Compilation<'_> {
    /// Compiles the unit.
    pub fn run(self, unit: &Unit, find_kernel: FindKernel) -> Result<Module, Fault> {
        let output = self.compile(unit, &self.prepare(unit)?)?;
        self.describe(unit, output, find_kernel)
    }

    /// Writes the user's files and our headers to the scratch folder.
    pub fn prepare(&self, unit: &Unit) -> Result<Invocation, Fault> {
        let build = unit.build;
        let staged = sources::stage(unit.sources, unit.scratch, |file| file.text.clone())?;
        let (standard, in_place) = match self.frontend {
            Frontend::Library(_) => (headers::STANDARD, false),
            Frontend::Program(_) => {
                (headers::OFFLINE, sources::is_on_disk(unit.sources, &build.defines))
            }
        };
        let (main, include) = match in_place {
            true => (&build.source, &build.include),
            false => (&staged.main, &staged.include),
        };
        let ours = unit.scratch.join("include");
        headers::write(&ours, &[&[standard], self.headers].concat())
            .map_err(|error| machine::fault(format!("write to {}", ours.display()), error))?;

        let folders = include.iter().chain([&ours]).chain(self.include);
        let mut options: Vec<_> = folders.map(|folder| format!("-I{}", folder.display())).collect();
        if !self.options.iter().any(|flag| flag.trim_start_matches('-').starts_with("std")) {
            options.push(STANDARD_OPTION.to_owned());
        }
        options.extend_from_slice(&self.options);
        // A program runs in the scratch folder, and hipcc hands its options to a shell.
        let depfile = match self.frontend {
            Frontend::Library(_) => unit.scratch.join(DEPFILE),
            Frontend::Program(_) => DEPFILE.into(),
        };
        options.extend(
            self.listing.options(&depfile.to_string_lossy()).into_iter().map(str::to_owned),
        );
        Ok(Invocation { source: self.source(unit, main), staged, options })
    }

    /// Runs the compiler once.
    pub fn compile(&self, unit: &Unit, invocation: &Invocation) -> Result<CompilerOutput, Fault> {
        let Invocation { staged, source, options } = invocation;
        (self.invoke(unit, source, options.clone()))
            .map_err(|error| machine::fault(format!("run {}", self.title), error))?
            .map_err(|log| {
                let fault = log::explain(&self.title, unit, &staged.restore_paths(&log));
                machine::blame(fault, &log, unit.scratch)
            })
    }

    /// The module for what the compiler made.
    pub fn describe(
        &self,
        unit: &Unit,
        output: CompilerOutput,
        find_kernel: FindKernel,
    ) -> Result<Module, Fault> {
        let (build, elf) = (unit.build, elf::parse(&output.image)?);
        let lowered = |index: usize| {
            output.lowered.get(index).cloned().flatten().or_else(|| elf::pointee(&elf, index))
        };
        let kernels = build.kernels.iter().enumerate().map(|(index, name)| {
            let not_one = || log::bad_name(unit, index, "it is not a __global__ function");
            let lowered = lowered(index).ok_or_else(not_one)?;
            let found = find_kernel(&output, &lowered)?.ok_or_else(not_one)?;
            let parameters = elf::signature(&elf, index)
                .ok_or_else(|| Unreadable(format!("it has no signature for `{name}`")))?;
            Ok(Kernel { name: name.clone(), parameters, ..found })
        });
        let symbols = (build.kernels.len()..).zip(&build.symbols).map(|(index, name)| {
            let not_one = || log::bad_name(unit, index, "it is not in the compiled module");
            let lowered = lowered(index).ok_or_else(not_one)?;
            let size = elf::variable_size(&elf, &lowered).ok_or_else(not_one)?;
            Ok(Symbol { name: name.clone(), lowered, size })
        });
        Ok(Module {
            kernels: kernels.collect::<Result<_, Fault>>()?,
            symbols: symbols.collect::<Result<_, Fault>>()?,
            image: output.image,
            reads: self.reads(unit),
            ..Module::default()
        })
    }

    /// Without a list of files the cache follows the headers itself, so none is no error.
    fn reads(&self, unit: &Unit) -> CompilerReads {
        let mut folders = self.include.to_vec();
        if let Frontend::Program(program) = self.frontend {
            folders.push(program.include());
        }
        if self.listing != Listing::None {
            folders.extend(SYSTEM_FOLDERS.map(PathBuf::from));
        }
        let files = depfile::read(&unit.scratch.join(DEPFILE), unit.scratch).ok();
        CompilerReads { files: files.filter(|files| !files.is_empty()), folders }
    }

    /// The inner error is the compiler's log.
    fn invoke(
        &self,
        unit: &Unit,
        source: &str,
        options: Vec<String>,
    ) -> io::Result<Result<CompilerOutput, String>> {
        let build = unit.build;
        match self.frontend {
            Frontend::Library(api) => {
                let defines = build.defines.iter().map(|(name, value)| format!("-D{name}={value}"));
                let addresses = build.symbols.iter().map(|name| format!("&{name}"));
                let names: Vec<_> = build.kernels.iter().cloned().chain(addresses).collect();
                let options = Vec::from_iter(defines.chain(options));
                tracing::debug!(source = %build.source.display(), ?options, "running {}", self.title);
                Ok(api.compile(UNIT, source, &options, &names))
            }
            Frontend::Program(program) => program.compile(unit.scratch, UNIT, source, &options),
        }
    }

    /// The preludes, the user's file, and a line for each name that the spec uses.
    fn source(&self, unit: &Unit, main: &Path) -> String {
        let mut source = String::new();
        let (own, kernel, symbol): (_, &[_], &[_]) = match self.frontend {
            Frontend::Library(_) => ("warpdiff/prelude.h", &["KERNEL"], &["SYMBOL"]),
            Frontend::Program(_) => {
                // Not as options: nvcc splits those at commas, and hipcc hands them to a shell.
                for (name, value) in &unit.build.defines {
                    _ = writeln!(source, "#define {name} {value}");
                }
                ("warpdiff/address.h", &["KERNEL", "ADDRESS"], &["ADDRESS"])
            }
        };
        for header in [own, "warpdiff/signature.h"].iter().chain(self.preludes) {
            _ = writeln!(source, "#include <{header}>");
        }
        _ = writeln!(source, "#include \"{}\"", main.display());
        let kernels = unit.build.kernels.iter().map(|name| (kernel, name));
        let symbols = unit.build.symbols.iter().map(|name| (symbol, name));
        for (index, (macros, name)) in kernels.chain(symbols).enumerate() {
            for declare in macros {
                let marker = name_marker(index);
                _ = writeln!(source, "#line 1 \"{marker}\"\nWARPDIFF_{declare}({index}, {name})");
            }
        }
        _ = writeln!(source, "#line 1 \"{UNIT}\"");
        source
    }
}

/// The file that a log blames for an error in this name of the spec.
fn name_marker(index: usize) -> String {
    format!("<name {index}>")
}
