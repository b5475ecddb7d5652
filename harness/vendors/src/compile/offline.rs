//! The compilers that run as programs: nvcc, hipcc and clang.

use crate::compile::CompilerOutput;
use crate::search::{SearchPath, numbers, on_path, stamp};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::{env, fs, io};
use warpdiff_hal::{Fault, Kind, Module, Unit};
use warpdiff_image::prebuilt;

/// What tells nvcc from hipcc.
pub(crate) struct Vendor {
    /// The program's name, which is also the spec's.
    pub name: &'static str,
    /// The variable that gives its path.
    pub variable: &'static str,
    /// The advice for a user who lacks it.
    pub how_to_get: &'static str,
    /// The installs whose `bin` may have it.
    pub search: &'static SearchPath,
    /// What comes just before the version in the answer to `--version`.
    pub version_after: &'static str,
    /// The programs and settings that it uses, by their paths from its own folder or from `PATH`.
    pub helpers: &'static [&'static str],
    /// Compiles a unit with the program, for an architecture.
    pub compile: fn(&OfflineProgram, &Unit, &str) -> Result<Module, Fault>,
}

/// A vendor's offline compiler, which is not started until a build asks for it.
pub(crate) struct Offline {
    vendor: &'static Vendor,
    path: Result<PathBuf, String>,
    program: OnceLock<Result<OfflineProgram, String>>,
}

/// A compiler that has answered.
#[derive(Clone)]
pub(crate) struct OfflineProgram {
    path: PathBuf,
    /// The variables that it must not see.
    hidden: Vec<&'static str>,
    /// `nvcc 13.0.88`.
    pub title: String,
}

impl Offline {
    pub fn new(vendor: &'static Vendor) -> Self {
        let path = vendor.search.program(vendor.variable, vendor.name);
        Self { vendor, path, program: OnceLock::new() }
    }

    pub fn name(&self) -> &'static str {
        self.vendor.name
    }

    pub fn fingerprint(&self) -> String {
        let Ok(path) = &self.path else { return String::new() };
        let real = fs::canonicalize(path).unwrap_or_else(|_| path.clone());
        let helpers = self.vendor.helpers.iter();
        let helpers =
            helpers.flat_map(|name| on_path(name).into_iter().chain([real.with_file_name(name)]));
        helpers.chain([path.clone()]).map(|file| stamp(&file)).collect()
    }

    /// The program, which is started the first time.
    pub fn program(&self) -> Result<&OfflineProgram, Fault> {
        let Vendor { name, variable, .. } = self.vendor;
        let program = self.program.get_or_init(|| {
            // hipcc looks for its parts under these, and they may name an install of libraries alone.
            let lacks_it = |prefix| !Path::new(&prefix).join("bin").join(name).is_file();
            let variables = self.vendor.search.variables.iter().copied();
            let hidden = variables.filter(|variable| env::var_os(variable).is_some_and(lacks_it));
            OfflineProgram::open(
                name,
                self.path.clone()?,
                self.vendor.version_after,
                hidden.collect(),
            )
        });
        program.as_ref().map_err(|why| {
            Fault::new(Kind::Unavailable, format!("{name} is not available: {why}"))
                .help(format!("{}, or set {variable} to its path", self.vendor.how_to_get))
        })
    }

    pub fn compile(&self, unit: &Unit, arch: &str) -> Result<Module, Fault> {
        let program = self.program()?;
        let module = (self.vendor.compile)(program, unit, arch)?;
        Ok(Module { compiler: Some(program.title.clone()), ..module })
    }
}

impl OfflineProgram {
    /// Asks the program for its version, which follows `version_after` in the answer.
    pub fn open(
        name: &str,
        path: PathBuf,
        version_after: &str,
        hidden: Vec<&'static str>,
    ) -> Result<Self, String> {
        let mut program = Self { path, hidden, title: String::new() };
        let said = run(program.command().arg("--version"));
        let said =
            said.map_err(|error| format!("{} can't be started: {error}", program.path.display()))?;
        let said = said.unwrap_or_else(|log| log);
        let version =
            said.split_once(version_after).and_then(|(_, rest)| rest.split(['\n', '(']).next());
        // nvcc says `release 13.0, V13.0.88`, and clang has its origin in brackets.
        let version = version.and_then(|line| line.split_whitespace().last()).map(numbers);
        let version: Vec<_> = version.iter().flatten().take(3).map(u32::to_string).collect();
        if version.is_empty() {
            let said = said.lines().last().unwrap_or("nothing");
            return Err(format!("{} gave no version, and said: {said}", program.path.display()));
        }
        program.title = format!("{name} {}", version.join("."));
        Ok(program)
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.env("LC_ALL", "C").stdin(Stdio::null());
        for variable in &self.hidden {
            command.env_remove(variable);
        }
        command
    }

    /// The folder of its install's headers.
    pub fn include(&self) -> PathBuf {
        fs::canonicalize(&self.path).unwrap_or_default().with_file_name("../include")
    }

    /// Compiles `source` as the file `name` in `scratch`. The inner error is the compiler's log.
    pub fn compile(
        &self,
        scratch: &Path,
        name: &str,
        source: &str,
        options: &[String],
    ) -> io::Result<Result<CompilerOutput, String>> {
        let product = "module";
        fs::write(scratch.join(name), source)?;
        let mut command = self.command();
        let log = match run(command.current_dir(scratch).args(options).args(["-o", product, name]))?
        {
            Ok(log) => log,
            Err(log) => return Ok(Err(log)),
        };
        let image = match fs::read(scratch.join(product)) {
            Ok(image) if image.starts_with(b"\x7fELF") => Ok(image),
            // hipcc wraps even one code object in a bundle.
            Ok(bundle) => prebuilt::unbundle(&bundle).map_err(|why| why.to_string()),
            Err(error) => Err(error.to_string()),
        };
        let image = image.map_err(|why| format!("error: can't use what it wrote: {why}"));
        // nvcc leaves this under `--keep`.
        let ptx = fs::read(scratch.join(name).with_extension("ptx")).unwrap_or_default();
        let ptx = String::from_utf8_lossy(&ptx).into_owned();
        Ok(image.map(|image| CompilerOutput { image, ptx, lowered: Vec::new(), log }))
    }
}

/// What a command printed, as an error if it failed.
pub(crate) fn run(command: &mut Command) -> io::Result<Result<String, String>> {
    let output = warpdiff_cxx::command::output(command)?;
    let log = String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into_owned();
    Ok(match output.status.success() {
        true => Ok(log),
        false if log.trim().is_empty() => Err(format!("error: it ended with {}", output.status)),
        false => Err(log),
    })
}
