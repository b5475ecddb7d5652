//! nvcc as the compiler of whole files.

use super::nvcc::{self, NVCC};
use super::{flags, nvrtc};
use crate::compile::offline::{Offline, OfflineProgram};
use crate::compile::{self, DEPFILE, Listing};
use crate::search::numbers;
use crate::whole::{ABSENT_FOLDER, Driver, File, Language};
use std::path::{Path, PathBuf};
use std::process::Command;
use warpdiff_cxx::headers::{HIP_NAMES, Header};
use warpdiff_hal::{Build, Fault, Module, Unit};

struct Nvcc {
    program: OfflineProgram,
    fingerprint: String,
    arch: String,
    simulated: bool,
}

pub(crate) fn driver(arch: &str, simulated: bool) -> Result<Box<dyn Driver>, Fault> {
    let offline = Offline::new(&NVCC);
    let ours = compile::additions(&[nvrtc::HEADERS, HIP_NAMES]);
    let fingerprint = format!("{} {simulated} {ours}", offline.fingerprint());
    let program = offline.program()?.clone();
    Ok(Box::new(Nvcc { program, fingerprint, arch: arch.to_owned(), simulated }))
}

impl Nvcc {
    /// The toolkit's folder.
    fn prefix(&self) -> PathBuf {
        std::fs::canonicalize(self.program.include().with_file_name("")).unwrap_or_default()
    }

    /// The build's flags for this architecture, and a warning for each that is ignored.
    fn options(&self, build: &Build) -> (Vec<String>, Vec<String>) {
        let (mut options, warnings) = flags::for_architecture(&self.arch, &build.flags);
        // Only a GPU's driver can run device code that is linked from several files.
        let is_kept =
            |flag: &str| !self.simulated && (flag.contains("rdc") || flag.contains("relocatable"));
        options.retain(|flag| is_kept(flag) || !nvcc::LEFT_OUT.contains(&flag.as_str()));
        options.insert(0, "-forward-unknown-to-host-compiler".to_owned());
        (options, warnings)
    }
}

impl Driver for Nvcc {
    fn title(&self) -> String {
        self.program.title.clone()
    }

    fn fingerprint(&self) -> String {
        self.fingerprint.clone()
    }

    fn runtime_major(&self) -> u32 {
        numbers(&self.program.title).first().copied().unwrap_or_default()
    }

    fn include(&self) -> Vec<PathBuf> {
        let target = format!("targets/{}-linux/include", std::env::consts::ARCH);
        [Path::new(&target), Path::new("include")].map(|it| self.prefix().join(it)).into()
    }

    fn prefixes(&self) -> Vec<PathBuf> {
        [vec![self.prefix()], nvrtc::SEARCH.prefixes()].concat()
    }

    fn headers(&self, _: &Unit, _: Language) -> (Vec<Header>, Vec<&'static str>) {
        (nvcc::hip_headers(), Vec::new())
    }

    fn compile(&self, file: &File) -> Result<Module, Fault> {
        let (mut options, warnings) = self.options(file.unit.build);
        let ptxas = flags::for_ptxas(&flags::with_nvccs_variables(options.clone()));
        let has = |start: &str| options.iter().any(|flag| flag.starts_with(start));
        // nvcc's `-O` is the host's alone, and without one a program's own reference is slow.
        let speed = (!has("-O") && !has("--optimize")).then_some("-O2");
        let lines = (self.simulated && !has("-G") && !has("--device-debug")).then_some("-lineinfo");
        let language = match file.language {
            Language::Gpu => "-x=cu",
            Language::Cxx => "-x=c++",
            Language::C => "-x=c",
        };
        let host =
            format!("-Xcompiler={},-idirafter,{ABSENT_FOLDER}", file.host_options().join(","));
        let more = ["-c", language, &host].into_iter().chain(speed).chain(lines);
        options.extend(more.chain(Listing::Driver.options(DEPFILE)).map(str::to_owned));
        file.run(self.program.command(), &options, File::OBJECT)?;
        Ok(Module { warnings, ptxas, ..Module::default() })
    }

    fn linker(&self, build: &Build, options: &[String]) -> Command {
        let (flags, mut command) = (self.options(build).0, self.program.command());
        if !flags.iter().any(|flag| nvcc::LEFT_OUT.contains(&flag.as_str())) {
            command.arg("--no-device-link");
        }
        command.args(flags).args(["-cudart", "none"]);
        command.args(options.iter().flat_map(|option| ["-Xlinker", option]));
        command
    }
}
