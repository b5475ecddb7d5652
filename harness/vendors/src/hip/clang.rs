//! clang as a toolchain, with AMD's headers and device libraries.

use super::hipcc::{self, PRELUDE};
use super::hiprtc::{self, COMPAT, HEADERS, ROCM_7};
use super::llvm::Parts;
use super::precompiled::Precompiled;
use super::{SEARCH, cub};
use crate::compile::offline::OfflineProgram;
use crate::compile::{self, Compilation, Frontend, Listing};
use crate::search::{entries, stamp};
use std::path::Path;
use std::sync::OnceLock;
use warpdiff_cxx::headers::MINIFLOAT;
use warpdiff_hal::{Architecture, Build, Fault, Fp8Flavour, Kind, Module, Unit};

/// A clang that has been found. It is not started until it is needed.
pub(super) struct Clang {
    pub parts: Parts,
    arch: String,
    program: OnceLock<Result<OfflineProgram, String>>,
}

fn unavailable(why: String) -> String {
    format!(
        "clang is not available: {why}\nhelp: run `warpdiff setup`, or set WARPDIFF_CLANG to its path"
    )
}

impl Clang {
    pub fn find(arch: &str) -> Result<Self, String> {
        let parts = Parts::find(arch).map_err(unavailable)?;
        Ok(Self { parts, arch: arch.to_owned(), program: OnceLock::new() })
    }

    pub fn program(&self) -> Result<&OfflineProgram, String> {
        // It would prefer what these name to the parts that it is given.
        let hidden = SEARCH.variables.to_vec();
        let open =
            || OfflineProgram::open("clang", self.parts.clang.clone(), "clang version ", hidden);
        self.program.get_or_init(open).as_ref().map_err(|why| unavailable(why.clone()))
    }

    /// `clang 22.1.0 with HIP 6.2`.
    pub fn title(&self) -> Result<String, String> {
        let [major, minor, _] = self.parts.hip_version;
        Ok(format!("{} with HIP {major}.{minor}", self.program()?.title))
    }

    /// The headers are not in it: clang lists those that it reads, and the cache watches them.
    pub fn fingerprint(&self) -> String {
        let Parts { clang, bitcode, .. } = &self.parts;
        let real = std::fs::canonicalize(clang).unwrap_or_else(|_| clang.clone());
        let programs = [real.with_file_name("lld"), real.clone()];
        // Most of the compiler may be in shared libraries.
        let libraries = ["libLLVM.so", "libclang-cpp.so"]
            .map(|stem| entries(&real.with_file_name("../lib"), stem));
        let settings = entries(&real.with_file_name(""), "").into_iter();
        let settings = settings.filter(|file| file.extension().is_some_and(|kind| kind == "cfg"));
        let files = programs.into_iter().chain(libraries.concat()).chain(settings);
        let stamps: String = files.chain(entries(bitcode, "")).map(|file| stamp(&file)).collect();
        let ours = compile::additions(&[HEADERS, MINIFLOAT, COMPAT, PRELUDE, cub::HEADERS]);
        format!("{} {:?} {stamps} {ours}", self.arch, self.parts)
    }

    pub fn compile(&self, unit: &Unit) -> Result<Module, Fault> {
        let unavailable = |why| Fault::new(Kind::Unavailable, why);
        let (program, title) =
            (self.program().map_err(unavailable)?, self.title().map_err(unavailable)?);
        let (flags, warnings) = hipcc::options(&self.arch, unit.build);
        let options = [self.options(unit.build), flags].concat();
        let (ours, compat) = (hipcc::wrappers(), unit.build.compat);
        let compile = |more: &[String]| {
            let compilation = Compilation {
                frontend: Frontend::Program(program),
                title: format!("{title} for {}", self.arch),
                headers: if compat {
                    &[&ours, MINIFLOAT, PRELUDE, ROCM_7, COMPAT, cub::HEADERS]
                } else {
                    &[&ours, MINIFLOAT, PRELUDE, ROCM_7]
                },
                // It may serve in hiprtc's place, so it starts with all that hiprtc has built in.
                preludes: if compat {
                    &[PRELUDE[0].0, "warpdiff/compat.h", ROCM_7[0].0]
                } else {
                    &[PRELUDE[0].0, ROCM_7[0].0]
                },
                include: &[self.parts.hip.join("include")],
                options: [&options, more].concat(),
                listing: Listing::ClangFrontend,
            };
            let module = hiprtc::finish(compilation, unit, warnings.clone())?;
            Ok(Module { compiler: Some(title.clone()), ..module })
        };
        let precompiled = Precompiled::get(program, &self.fingerprint(), &options, unit);
        Precompiled::or_without(precompiled, unit, compile)
    }

    /// What comes before the spec's flags in the device's pass. They may override it.
    pub fn options(&self, build: &Build) -> Vec<String> {
        self.for_pass(&["--cuda-device-only", "--no-gpu-bundle-output"], self.lanes(build))
    }

    /// The same for the host's pass. There ROCm 6 says 64 lanes, whatever the GPU has.
    pub fn host_options(&self) -> Vec<String> {
        self.for_pass(&["--cuda-host-only"], 64)
    }

    /// The option that finds HIP's headers. clang would search their folder after /usr/include,
    /// where a distribution may have an older HIP.
    pub fn hip_headers(&self) -> Option<String> {
        let hip = &self.parts.hip;
        (hip != Path::new("/usr")).then(|| format!("-isystem{}", hip.join("include").display()))
    }

    fn for_pass(&self, pass: &[&str], lanes: u32) -> Vec<String> {
        let Parts { hip, hip_version: [major, minor, patch], bitcode, .. } = &self.parts;
        let mut options =
            Vec::from_iter(["-xhip", "-O3"].iter().chain(pass).map(|&it| it.to_owned()));
        options.extend([
            format!("--rocm-path={}", hip.display()),
            format!("--hip-version={major}.{minor}.{patch}"),
            format!("--rocm-device-lib-path={}", bitcode.display()),
        ]);
        options.extend(self.hip_headers());
        if *major < 7 {
            // ROCm 6's headers need what clang 22 no longer defines, and its runtime this format.
            options.extend(["", "__"].map(|end| format!("-D__AMDGCN_WAVEFRONT_SIZE{end}={lanes}")));
            options.push("-mcode-object-version=5".to_owned());
        }
        if [*major, *minor] < [6, 3] {
            // HIP 6.2's bf16 header gets `__low2bfloat16`, `__hgt2` and the bit casts wrong. Those
            // faults belong in a result only if the user builds with that ROCm.
            let has_headers_alone = entries(&hip.join("lib"), "libamdhip64").is_empty();
            options.extend(has_headers_alone.then(|| "-DWARPDIFF_STAND_IN_BF16".to_owned()));
            // Its FP8 header includes that one, and has no OCP types.
            let native = Architecture::named(&self.arch).and_then(|row| row.fp8);
            if has_headers_alone || native != Some(Fp8Flavour::Fnuz) {
                options.push("-DWARPDIFF_STAND_IN_FP8".to_owned());
            }
        }
        options
    }

    fn lanes(&self, build: &Build) -> u32 {
        let last = build.flags.iter().rfind(|flag| flag.ends_with("wavefrontsize64"));
        match last.map(String::as_str) {
            Some("-mwavefrontsize64") => 64,
            _ => Architecture::lanes_of(&self.arch),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fingerprint_follows_the_compiler_its_libraries_and_the_device_libraries() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().join(name);
        for name in ["bin", "lib", "bitcode"] {
            std::fs::create_dir(at(name)).unwrap();
        }
        let parts = Parts {
            clang: at("bin/clang"),
            hip: at(""),
            hip_version: [7, 0, 0],
            bitcode: at("bitcode"),
        };
        let clang = Clang { parts, arch: "gfx950".to_owned(), program: OnceLock::new() };
        for name in
            ["bin/clang", "bin/lld", "bin/clang.cfg", "lib/libLLVM.so.22.1", "bitcode/ocml.bc"]
        {
            std::fs::write(at(name), "old").unwrap();
            let before = clang.fingerprint();
            std::fs::write(at(name), "newer").unwrap();
            assert_ne!(clang.fingerprint(), before, "{name}");
        }
    }
}
