//! hipcc and clang as compilers of whole files.

use super::clang::Clang;
use super::hipcc::{self, HIPCC, PRELUDE};
use super::hiprtc::{self, COMPAT, HEADERS};
use super::precompiled::Precompiled;
use super::{SEARCH, cub, llvm};
use crate::compile::offline::{Offline, OfflineProgram, run};
use crate::compile::{self, DEPFILE, Listing};
use crate::search::numbers;
use crate::whole::{Driver, File, Language};
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use warpdiff_cxx::headers::{Header, MINIFLOAT};
use warpdiff_cxx::machine;
use warpdiff_hal::{Build, Fault, Kind, Module, Unit};
use warpdiff_numerics::Digest;

/// The device pass's product, and then the bundle of it that the host's pass embeds.
const DEVICE_CODE: &str = "unit.hipfb";

/// clang refuses these unless told otherwise, and nvcc only warns.
const LENIENT: [&str; 4] =
    ["-w", "-Wno-c++11-narrowing", "-Wno-register", "-Wno-reserved-user-defined-literal"];

enum Frontend {
    Hipcc { fingerprint: String },
    Clang(Clang),
}

struct Hip {
    frontend: Frontend,
    program: OfflineProgram,
    title: String,
    arch: String,
}

/// The compiler that is named. Otherwise a hipcc of ROCm 6 or later that knows the architecture,
/// else clang, else an older hipcc.
pub(crate) fn driver(arch: &str, named: Option<&str>) -> Result<Box<dyn Driver>, Fault> {
    let hip = match named {
        Some("hipcc") => Hip::hipcc(arch)?,
        Some("clang") => Hip::clang(arch)?,
        _ => {
            let hipcc = || Hip::hipcc(arch).ok().filter(Hip::knows_architecture);
            // An old one is slow even to say its version, so its headers are asked.
            let path =
                SEARCH.program(HIPCC.variable, HIPCC.name).into_iter().flat_map(fs::canonicalize);
            let is_recent =
                path.into_iter().any(|it| llvm::hip_version(&it.with_file_name("..")).is_some());
            match is_recent.then(hipcc).flatten() {
                Some(hipcc) => hipcc,
                None => Hip::clang(arch).or_else(|why| hipcc().ok_or(why))?,
            }
        }
    };
    Ok(Box::new(hip))
}

impl Hip {
    fn hipcc(arch: &str) -> Result<Self, Fault> {
        let offline = Offline::new(&HIPCC);
        let program = offline.program()?.clone();
        let ours = compile::additions(&[HEADERS, MINIFLOAT, COMPAT, PRELUDE, cub::HEADERS]);
        let frontend = Frontend::Hipcc { fingerprint: format!("{} {ours}", offline.fingerprint()) };
        Ok(Self { frontend, title: program.title.clone(), program, arch: arch.to_owned() })
    }

    fn clang(arch: &str) -> Result<Self, Fault> {
        let open = |clang: Clang| {
            let (program, title) = (clang.program()?.clone(), clang.title()?);
            Ok(Self { frontend: Frontend::Clang(clang), program, title, arch: arch.to_owned() })
        };
        Clang::find(arch).and_then(open).map_err(|why| Fault::new(Kind::Unavailable, why))
    }

    /// A dry run fails for a name that the compiler, or its device libraries, do not have.
    fn knows_architecture(&self) -> bool {
        let mut command = self.program.command();
        command.args([
            "-###",
            "-c",
            "-x",
            "hip",
            "/dev/null",
            &format!("--offload-arch={}", self.arch),
        ]);
        let log = run(&mut command).ok().and_then(Result::ok);
        log.is_some_and(|log| {
            !warpdiff_cxx::diagnostics::parse(log.lines()).iter().any(|it| it.is_error())
        })
    }

    /// Compiles for the device and then for the host. One command would need clang's bundler, which
    /// is a package of its own, and could not use precompiled headers.
    fn in_two_passes(&self, clang: &Clang, file: &File, flags: &[String]) -> Result<(), Fault> {
        let unit = file.unit;
        // Both passes must give a `static` variable the same name, and no other file may.
        let id = Digest::of(unit.sources.main().path.as_os_str().as_encoded_bytes());
        let pass = |options: Vec<String>, more: &[&str], product: &str| {
            let options = [&options, flags].concat();
            let more = more.iter().chain(&LENIENT).map(|&option| option.to_owned());
            let more = Vec::from_iter(more.chain([format!("-cuid={id}")]));
            let compile = |headers: &[String]| {
                file.run(self.program.command(), &[&options, headers, &more].concat(), product)
            };
            // The precompiled headers are what `compat` starts with.
            let headers = || Precompiled::get(&self.program, &clang.fingerprint(), &options, unit);
            Precompiled::or_without(unit.build.compat.then(headers).flatten(), unit, compile)
        };
        let listing = Listing::ClangFrontend.options(DEPFILE);
        pass(clang.options(unit.build), &[&["-c"], &listing[..]].concat(), DEVICE_CODE)?;
        let (code, list) = (unit.scratch.join(DEVICE_CODE), unit.scratch.join(DEPFILE));
        let device_list = fs::read(&code)
            .and_then(|image| fs::write(&code, bundle(&self.arch, &image)))
            .and_then(|()| fs::read_to_string(&list))
            .map_err(|error| machine::fault("bundle the device code", error))?;

        let mut options = clang.host_options();
        options.extend(file.host_options().map(str::to_owned));
        let embed = ["-c", "-Xclang", "-fcuda-include-gpubinary", "-Xclang", DEVICE_CODE];
        // The device's line tables are among the flags, and would override the host's debug level.
        pass(options, &[&embed[..], &listing, &file.host_options()].concat(), File::OBJECT)?;
        let (_, device_files) = device_list.split_once(':').unwrap_or_default();
        fs::read_to_string(&list)
            .and_then(|host_list| fs::write(&list, host_list + device_files))
            .map_err(|error| machine::fault("list the files that were read", error))
    }
}

impl Driver for Hip {
    fn title(&self) -> String {
        self.title.clone()
    }

    fn fingerprint(&self) -> String {
        match &self.frontend {
            Frontend::Hipcc { fingerprint } => fingerprint.clone(),
            Frontend::Clang(clang) => clang.fingerprint(),
        }
    }

    fn runtime_major(&self) -> u32 {
        match &self.frontend {
            Frontend::Hipcc { .. } => numbers(&self.title).first().copied().unwrap_or_default(),
            Frontend::Clang(clang) => clang.parts.hip_version[0],
        }
    }

    fn include(&self) -> Vec<PathBuf> {
        vec![match &self.frontend {
            Frontend::Hipcc { .. } => self.program.include(),
            Frontend::Clang(clang) => clang.parts.hip.join("include"),
        }]
    }

    fn prefixes(&self) -> Vec<PathBuf> {
        let own = self.include().into_iter().map(|folder| folder.with_file_name(""));
        own.chain(SEARCH.prefixes()).collect()
    }

    fn headers(&self, unit: &Unit, language: Language) -> (Vec<Header>, Vec<&'static str>) {
        let is_clang = matches!(self.frontend, Frontend::Clang(_));
        let mut headers = [&hipcc::wrappers(), MINIFLOAT, PRELUDE].concat();
        let mut preludes = vec![PRELUDE[0].0, "warpdiff/compat.h"];
        if !unit.build.compat {
            // Only clang may have borrowed headers, whose faults our wrappers keep out.
            headers.retain(|_| is_clang && language == Language::Gpu);
            return (
                headers,
                Vec::from_iter((language == Language::Gpu).then_some("hip/hip_runtime.h")),
            );
        }
        if language != Language::Gpu {
            headers.clear();
            preludes.clear();
        } else if cub::needs_namespace(unit.sources) {
            headers.push(cub::NAMESPACE);
            preludes.push(cub::NAMESPACE.0);
        }
        ([&headers, COMPAT].concat(), preludes)
    }

    fn compile(&self, file: &File) -> Result<Module, Fault> {
        let (flags, warnings) = hipcc::options(&self.arch, file.unit.build);
        let language = match (file.language, &self.frontend) {
            (Language::Gpu, Frontend::Clang(clang)) => {
                self.in_two_passes(clang, file, &flags)?;
                return Ok(Module { warnings, ..Module::default() });
            }
            (Language::Gpu, Frontend::Hipcc { .. }) => "hip",
            (Language::Cxx, _) => "c++",
            (Language::C, _) => "c",
        };
        let mut options = vec!["-c", "-x", language, "-O3", "-D__HIP_PLATFORM_AMD__"];
        options.extend(Listing::ClangFrontend.options(DEPFILE));
        options.extend(LENIENT);
        let mut options = Vec::from_iter(options.into_iter().map(str::to_owned));
        if let Frontend::Clang(clang) = &self.frontend {
            options.extend(clang.hip_headers());
        }
        options.extend(if file.language == Language::Gpu { flags } else { for_host(flags) });
        for option in file.host_options() {
            options.extend((file.language == Language::Gpu).then(|| "-Xarch_host".to_owned()));
            options.push(option.to_owned());
        }
        file.run(self.program.command(), &options, File::OBJECT)?;
        Ok(Module { warnings, ..Module::default() })
    }

    fn linker(&self, build: &Build, options: &[String]) -> Command {
        let mut command = self.program.command();
        let flags = hipcc::options(&self.arch, build).0;
        match self.frontend {
            Frontend::Clang(_) => command.arg("--driver-mode=g++").args(for_host(flags)),
            // Without an architecture it would ask this machine's GPUs for theirs.
            Frontend::Hipcc { .. } => command.args(flags),
        };
        command.arg("-Qunused-arguments");
        // The OpenMP runtime is in the compiler's own install.
        if build.flags.iter().any(|flag| flag == "-fopenmp") {
            let folder = self.program.include().with_file_name("lib");
            command.arg(format!("-L{}", folder.display()));
            command.args(["-Xlinker", &format!("-rpath={}", folder.display())]);
        }
        command.args(options.iter().flat_map(|option| ["-Xlinker", option]));
        command
    }

    fn describe(&self, module: &mut Module) {
        let image = &module.image;
        let has = |name: &str| image.windows(name.len()).any(|bytes| bytes == name.as_bytes());
        let (warning, lacks_ocp_fp8) = hiprtc::stand_ins(has);
        module.warnings.extend(warning);
        module.lacks_ocp_fp8 = lacks_ocp_fp8;
    }
}

/// The flags without the GPU's name, which beside `-fopenmp` would ask for OpenMP's offloading.
fn for_host(mut flags: Vec<String>) -> Vec<String> {
    flags.retain(|flag| !flag.starts_with("--offload-arch="));
    flags
}

/// An offload bundle of one code object, after the empty entry for the host that HIP expects.
fn bundle(arch: &str, code: &[u8]) -> Vec<u8> {
    const START: usize = 4096;
    let word = |number: usize| (number as u64).to_le_bytes();
    let host = format!("host-{}-unknown-linux-gnu-", std::env::consts::ARCH);
    let mut bytes = [&b"__CLANG_OFFLOAD_BUNDLE__"[..], &word(2)].concat();
    for (name, size) in [(host, 0), (format!("hipv4-amdgcn-amd-amdhsa--{arch}"), code.len())] {
        bytes.extend([word(START), word(size), word(name.len())].as_flattened());
        bytes.extend(name.as_bytes());
    }
    bytes.resize(START, 0);
    [&bytes, code].concat()
}
