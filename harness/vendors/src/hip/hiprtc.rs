//! hiprtc as a toolchain.

use super::{SEARCH, cub};
use crate::compile::{self, Api, Compilation, CompilerOutput, Frontend, Listing};
use crate::dlopen::{Library, c_text, file_of, function_table};
use crate::search::{entries, numbers, stamp};
use std::ffi::{c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use warpdiff_cxx::headers::stand_in_warning;
use warpdiff_cxx::headers::{Headers, MINIFLOAT};
use warpdiff_cxx::{embed_headers, renames};
use warpdiff_hal::Architecture;
use warpdiff_hal::{Build, Fault, Kernel, Kind, Module, Toolchain, Unit};
use warpdiff_hal::{Fp8Flavour, Side};
use warpdiff_image::elf;
use warpdiff_image::{Unreadable, code_object};

/// HIP's own headers. The empty ones are built into hiprtc.
pub(super) const HEADERS: Headers = embed_headers!("hip":
    "hip/hip_bf16.h", "hip/hip_fp8.h",
    "warpdiff/bf16.h", "warpdiff/fp8.h", "warpdiff/hip_fp8.h", "warpdiff/vendor.h";
    empty: "hip/device_functions.h", "hip/hip_bfloat16.h", "hip/hip_common.h", "hip/hip_complex.h",
    "hip/hip_cooperative_groups.h", "hip/hip_fp16.h", "hip/hip_math_constants.h",
    "hip/hip_runtime.h", "hip/hip_runtime_api.h", "hip/hip_vector_types.h", "hip/math_functions.h",
    // rocPRIM includes it. hiprtc would take the host's, which clashes with our <type_traits>.
    "tuple"
);

/// CUDA's headers and names, in terms of HIP's.
pub(super) const COMPAT: Headers = embed_headers!("hip/cuda":
    "cooperative_groups/reduce.h", "cooperative_groups/scan.h", "cuda_bf16.h", "cuda_fp8.h",
    "cooperative_groups.h", "math_constants.h",
    "warpdiff/compat.h", "warpdiff/groups.h", "warpdiff/half.h", "warpdiff/rounding.h",
    "warpdiff/warp.h";
    empty: "cuda.h", "cuda_fp16.h", "cuda_runtime.h", "cuda_runtime_api.h",
    "device_functions.h", "device_launch_parameters.h", "vector_functions.h", "vector_types.h"
);

/// What `check` uses to try a source as ROCm 7 would. It is empty unless a macro asks for it.
pub(super) const ROCM_7: Headers = embed_headers!("hip": "warpdiff/rocm7.h"; empty:);

/// hiprtc, and its real file.
fn load() -> Result<(Api, PathBuf), String> {
    let names = ["libhiprtc.so.7", "libhiprtc.so.6", "libhiprtc.so"];
    let api = SEARCH.load(&names, |library| Api::resolve(library, "hiprtc", "hiprtcGetCode"))?;
    Ok((api, std::fs::canonicalize(api.file()).unwrap_or_else(|_| api.file())))
}

/// What `accept` makes of comgr. The one beside hiprtc comes first, since hiprtc takes whichever
/// is loaded already.
pub(crate) fn load_comgr<T>(accept: impl Fn(&Library) -> Result<T, String>) -> Result<T, String> {
    let names = ["libamd_comgr.so.3", "libamd_comgr.so.2", "libamd_comgr.so"];
    let mut beside =
        load().into_iter().flat_map(|(_, file)| names.map(|name| file.with_file_name(name)));
    match beside.find(|file| file.is_file()) {
        Some(file) => accept(&Library::open(&file)?),
        None => SEARCH.load(&names, accept),
    }
}

function_table! {
    /// The list of targets in comgr, the library that compiles for hiprtc.
    struct Targets {
        fn get_isa_count(*mut usize) -> c_int;
        fn get_isa_name(usize, *mut *const c_char) -> c_int;
    }
}

impl Targets {
    /// The file of the comgr that hiprtc uses, and its targets.
    fn list() -> Result<(PathBuf, Vec<String>), String> {
        let targets = load_comgr(|library| Self::resolve(library, "amd_comgr_"))?;
        let mut count = 0;
        // SAFETY: it writes one size.
        unsafe { (targets.get_isa_count)(&mut count) };
        let names = (0..count).filter_map(|index| {
            let mut name = std::ptr::null();
            // SAFETY: it writes a pointer to a static string, or nothing.
            let name = unsafe {
                (targets.get_isa_name)(index, &mut name);
                c_text(name)?
            };
            Some(name.strip_prefix("amdgcn-amd-amdhsa--")?.to_owned())
        });
        Ok((file_of(targets.get_isa_count as *const c_void).unwrap_or_default(), names.collect()))
    }
}

pub(super) struct Hiprtc {
    api: Api,
    /// The library that holds the compiler itself.
    comgr: PathBuf,
    version: String,
    arch: String,
    /// The install's headers. Empty where only the libraries are installed.
    include: Vec<PathBuf>,
}

impl Hiprtc {
    pub fn open(arch: &str) -> Result<Self, String> {
        let unavailable = |why| {
            format!(
                "hiprtc is not available: {why}\nhelp: set ROCM_PATH to ROCm 6 or 7, or run \
                 `warpdiff setup`"
            )
        };
        let (api, file) = load().map_err(unavailable)?;
        let version = version(&file);
        // hiprtc crashes on an architecture that it does not know.
        let (comgr, known) = Targets::list().map_err(unavailable)?;
        if !known.iter().any(|name| name == arch) {
            return Err(format!(
                "hiprtc {version} ({}) does not know {arch}; it compiles for {}\nhelp: set \
                 ROCM_PATH to a ROCm that supports this GPU",
                file.display(),
                known.join(", ")
            ));
        }
        // The libraries are in `lib`, or one folder further down on Debian.
        let include = file.ancestors().skip(2).take(2).map(|prefix| prefix.join("include"));
        let include = include.filter(|folder| folder.join("hip/hip_bf16.h").is_file()).take(1);
        Ok(Self { include: include.collect(), api, comgr, version, arch: arch.to_owned() })
    }
}

impl Toolchain for Hiprtc {
    fn name(&self) -> String {
        format!("hiprtc {}", self.version)
    }

    fn fingerprint(&self) -> String {
        let (library, ours) = (
            stamp(&self.api.file()) + &stamp(&self.comgr),
            compile::additions(&[HEADERS, MINIFLOAT, COMPAT]),
        );
        format!("{} {} {library} {:?} {ours}", self.name(), self.arch, self.include)
    }

    fn compile(&self, unit: &Unit) -> Result<Module, Fault> {
        let compat = unit.build.compat;
        let (mut options, warnings) = options(&self.arch, unit.build);
        options.extend(old_names().chain(fp8_flavours(&self.arch)));
        let compilation = Compilation {
            frontend: Frontend::Library(&self.api),
            title: format!("{} for {}", self.name(), self.arch),
            headers: if compat {
                &[HEADERS, MINIFLOAT, ROCM_7, COMPAT]
            } else {
                &[HEADERS, MINIFLOAT, ROCM_7]
            },
            preludes: if compat { &["warpdiff/compat.h", ROCM_7[0].0] } else { &[ROCM_7[0].0] },
            include: &self.include,
            options,
            listing: Listing::ClangFrontend,
        };
        finish(compilation, unit, warnings)
    }
}

/// Runs any compiler of HIP, and adds what is the same for all.
pub(super) fn finish(
    compilation: Compilation,
    unit: &Unit,
    mut warnings: Vec<String>,
) -> Result<Module, Fault> {
    let (mut headers, mut preludes) = (compilation.headers.to_vec(), compilation.preludes.to_vec());
    if unit.build.compat && cub::is_given(unit.sources) {
        headers.push(cub::HEADERS);
    }
    if unit.build.compat && cub::needs_namespace(unit.sources) {
        headers.push(&[cub::NAMESPACE]);
        preludes.push(cub::NAMESPACE.0);
    }
    let compilation = Compilation { headers: &headers, preludes: &preludes, ..compilation };
    let module = compilation.run(unit, find_kernel)?;
    let renames = if unit.build.compat {
        renames::used(unit.sources).iter().map(ToString::to_string).collect()
    } else {
        Vec::new()
    };
    check_parameters(&module)?;
    let elf = elf::parse(&module.image)?;
    let (warning, lacks_ocp_fp8) = stand_ins(|name| elf::variable_size(&elf, name).is_some());
    warnings.extend(warning);
    Ok(Module { warnings, renames, lacks_ocp_fp8, ..module })
}

/// The warning for the stand-ins that were included, and whether CUDA's FP8 types were among them.
/// Each defines a variable, and `defines` says whether the module has one.
pub(super) fn stand_ins(defines: impl Fn(&str) -> bool) -> (Option<String>, bool) {
    let all = [("warpdiff_stand_in_bf16", "bf16"), ("warpdiff_stand_in_fp8", "FP8")];
    let used = all.into_iter().filter(|(name, _)| defines(name)).map(|(_, header)| header);
    (stand_in_warning(Side::Hip, used), defines("warpdiff_software_ocp_fp8"))
}

/// The macros that tell the FP8 stand-in which flavours AMD's own header has on an architecture.
pub(super) fn fp8_flavours(arch: &str) -> [String; 2] {
    let native = Architecture::named(arch).and_then(|row| row.fp8);
    [("OCP", Fp8Flavour::Ocp), ("FNUZ", Fp8Flavour::Fnuz)].map(|(name, flavour)| {
        format!("-DWARPDIFF_FP8_{name}={}", u8::from(native.is_none_or(|own| own == flavour)))
    })
}

/// `hipThreadIdx_x` and its kin, which hip_runtime.h has and hiprtc does not.
fn old_names() -> impl Iterator<Item = String> {
    ["threadIdx", "blockIdx", "blockDim", "gridDim"].into_iter().flat_map(|name| {
        let capital = name[..1].to_uppercase() + &name[1..];
        ['x', 'y', 'z'].map(|axis| format!("-Dhip{capital}_{axis}={name}.{axis}"))
    })
}

fn find_kernel(output: &CompilerOutput, lowered: &str) -> Result<Option<Kernel>, Unreadable> {
    let found =
        code_object::kernels(&output.image)?.into_iter().find(|kernel| kernel.name == lowered);
    Ok(found.map(|found| found.to_kernel()))
}

/// The runtime copies arguments by the metadata's sizes, so those must be the ones reported.
fn check_parameters(module: &Module) -> Result<(), Fault> {
    for described in code_object::kernels(&module.image)? {
        for kernel in module.kernels.iter().filter(|kernel| kernel.lowered == described.name) {
            let declared: Vec<_> =
                kernel.parameters.iter().map(|parameter| parameter.size).collect();
            let passed: Vec<_> = described.parameters().map(|parameter| parameter.size).collect();
            if declared != passed {
                let message = format!(
                    "`{}` declares parameters of {declared:?} bytes, but is passed {passed:?}",
                    kernel.name
                );
                return Err(Fault::new(Kind::Unsupported, message)
                    .help("an empty struct or a reference can't be a parameter here"));
            }
        }
    }
    Ok(())
}

/// The options for a build, and a warning for each flag that is left out.
pub(super) fn options(arch: &str, build: &Build) -> (Vec<String>, Vec<String>) {
    let mut options = vec![format!("--offload-arch={arch}"), "-gline-tables-only".to_owned()];
    if build.compat {
        // Before ROCm 7, `__activemask`, `__match_any` and a tile's votes are behind this.
        options.push("-DHIP_ENABLE_WARP_SYNC_BUILTINS".to_owned());
    }
    let (mut warnings, mut named) = (Vec::new(), false);
    for flag in &build.flags {
        let targets = ["--offload-arch=", "--gpu-architecture=", "--amdgpu-target=", "-mcpu="];
        match targets.iter().find_map(|name| flag.strip_prefix(name)) {
            Some(asked) if asked.split(',').any(|name| name == arch || name == "native") => {
                named = true
            }
            Some(asked) if Architecture::without_features(asked) == arch => {
                warnings.push(format!("{flag} is ignored: this build suits any such features"));
            }
            Some(_) => warnings.push(format!("{flag} is ignored: this build is for {arch}")),
            None => options.push(flag.clone()),
        }
    }
    // A project's build names every architecture that it ships for.
    (options, if named { Vec::new() } else { warnings })
}

/// ROCm's release. `hiprtcVersion` gives 9.0 in all of them, so it is read from names.
fn version(library: &Path) -> String {
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let prefix = library.ancestors().nth(2).unwrap_or(library);
    let conda = entries(&prefix.join("conda-meta"), "hip-runtime-amd-");
    match numbers(&name(conda.first().map_or(library, |package| package)))[..] {
        // AMD's builds end in the release as one number: 6.3.60303.
        [major, minor, build, ..] if build / 100 == major * 100 + minor => {
            format!("{major}.{minor}.{}", build % 100)
        }
        [major, minor, patch, ..] => format!("{major}.{minor}.{patch}"),
        [major, ..] => major.to_string(),
        [] => "(unversioned)".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_release_is_read_from_the_librarys_name() {
        for (name, release) in [
            ("libhiprtc.so.6.3.60303", "6.3.3"),
            ("libhiprtc.so.7.0.70002", "7.0.2"),
            ("libhiprtc.so.6.4.43484-123eb", "6.4.43484"),
            ("libhiprtc.so.7", "7"),
        ] {
            assert_eq!(version(&Path::new("/nowhere/lib").join(name)), release);
        }
    }

    #[test]
    fn a_flag_for_another_architecture_never_reaches_the_compiler() {
        let build = Build {
            flags: vec!["--offload-arch=gfx999".to_owned(), "-ffast-math".to_owned()],
            source: PathBuf::new(),
            include: Vec::new(),
            defines: Default::default(),
            compiler: None,
            compat: false,
            kernels: Vec::new(),
            ..Build::default()
        };
        let (options, warnings) = options("gfx942", &build);
        assert_eq!(options, ["--offload-arch=gfx942", "-gline-tables-only", "-ffast-math"]);
        assert_eq!(warnings, ["--offload-arch=gfx999 is ignored: this build is for gfx942"]);
    }
}
