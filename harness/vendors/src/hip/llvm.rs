//! Finding clang, AMD's headers and device libraries for it, and LLVM's own library.
//!
//! Each part comes from the first install that has it, so a user's ROCm gives all that it can.

use super::SEARCH;
use crate::search::{entries, in_wheels, numbers, path_folders, variable};
use std::fs;
use std::path::{Path, PathBuf};

/// The oldest LLVM that is taken, unless it is a ROCm's own.
pub(crate) const OLDEST: u32 = 22;

/// The variable that gives the path of a clang.
const CLANG: &str = "WARPDIFF_CLANG";

/// Where a ROCm keeps its own LLVM.
const WITHIN_ROCM: [&str; 2] = ["lib/llvm", "llvm"];

/// What compiles HIP for one architecture.
#[derive(Debug, PartialEq)]
pub(super) struct Parts {
    pub clang: PathBuf,
    /// The install whose `include/hip` is used.
    pub hip: PathBuf,
    /// The major, minor and patch numbers of those headers.
    pub hip_version: [u32; 3],
    /// The folder of `ocml.bc` and its kin.
    pub bitcode: PathBuf,
}

impl Parts {
    pub fn find(arch: &str) -> Result<Self, String> {
        let named = variable(CLANG).map(|_| SEARCH.program(CLANG, "clang")).transpose()?;
        Self::among(named, &prefixes(), arch)
    }

    fn among(named: Option<PathBuf>, prefixes: &[PathBuf], arch: &str) -> Result<Self, String> {
        // The device libraries of a ROCm show which architectures its clang knows.
        let of_rocm = || {
            prefixes.iter().find_map(|prefix| {
                bitcode(prefix, arch).and(hip_version(prefix))?;
                let clangs = WITHIN_ROCM.map(|llvm| prefix.join(llvm).join("bin/clang"));
                Some((clangs.into_iter().find(|file| file.is_file())?, Some(prefix)))
            })
        };
        let upstream = || Some((prefixes.iter().find_map(|prefix| upstream_clang(prefix))?, None));
        let (clang, own) = (named.map(|clang| (clang, None)).or_else(of_rocm).or_else(upstream))
            .ok_or_else(|| {
                format!("there is no clang {OLDEST} or later, nor a ROCm with a clang for {arch}")
            })?;
        let installs = || own.into_iter().chain(prefixes);
        let (hip, hip_version) =
            installs().find_map(|prefix| Some((prefix.clone(), hip_version(prefix)?))).ok_or_else(
                || format!("{} has no headers of HIP 6 or later to use", clang.display()),
            )?;
        let bitcode = installs()
            .find_map(|prefix| bitcode(prefix, arch))
            .ok_or_else(|| format!("{} has no device libraries for {arch}", clang.display()))?;
        Ok(Self { clang, hip, hip_version, bitcode })
    }
}

/// The files that may be LLVM's shared library, the best first.
pub(crate) fn libraries() -> Vec<PathBuf> {
    let within = |prefix: PathBuf| {
        let llvms = WITHIN_ROCM.into_iter().chain([""]).map(move |llvm| prefix.join(llvm));
        // Within a folder the oldest goes first: amdsim is tested on its spelling.
        llvms.flat_map(|llvm| entries(&llvm.join("lib"), "libLLVM").into_iter().rev())
    };
    let is_fit = |file: &PathBuf| name_of(file).contains(".so") && is_recent(file);
    let installed = prefixes().into_iter().flat_map(within).filter(is_fit);
    // AMD's wheel `rocm-llvm-python`, which the Python package's extra `amd` brings.
    installed.chain(in_wheels("rocm/llvm/librocmllvm.so")).collect()
}

/// The installs that may have a part: that of the clang which is named, ROCm's, and those of the
/// recent clangs on `PATH`.
fn prefixes() -> Vec<PathBuf> {
    let on_path = path_folders().into_iter().filter_map(|folder| upstream_clang(folder.parent()?));
    let named = variable(CLANG).into_iter().flat_map(installs_of);
    let all = named.chain(SEARCH.prefixes()).chain(on_path.flat_map(installs_of));
    all.filter_map(|prefix| std::path::absolute(prefix).ok()).collect()
}

/// The LLVM that a clang is part of, and then any ROCm that this may be part of.
fn installs_of(clang: PathBuf) -> Vec<PathBuf> {
    let real = fs::canonicalize(clang).unwrap_or_default();
    let Some(llvm) = real.ancestors().nth(2) else { return Vec::new() };
    let holds_it = |outer: &&Path| {
        *outer == llvm || WITHIN_ROCM.iter().any(|within| outer.join(within) == llvm)
    };
    llvm.ancestors().filter(holds_it).map(Path::to_owned).collect()
}

fn name_of(file: &Path) -> String {
    file.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn is_recent(file: &Path) -> bool {
    numbers(&name_of(file)).first().is_some_and(|&major| major >= OLDEST)
}

/// The newest `clang-N` of an install. LLVM's own builds, conda's and Debian's all have that name.
fn upstream_clang(prefix: &Path) -> Option<PathBuf> {
    let is_compiler = |file: &PathBuf| name_of(file)["clang-".len()..].parse::<u32>().is_ok();
    let mut clangs = entries(&prefix.join("bin"), "clang-").into_iter().filter(is_compiler);
    clangs.find(|file| is_recent(file))
}

/// The version of an install's headers, if they are whole and no older than HIP 6.
pub(super) fn hip_version(prefix: &Path) -> Option<[u32; 3]> {
    let folder = Some(prefix.join("include/hip")).filter(|hip| hip.join("hip_fp16.h").is_file())?;
    let text = fs::read_to_string(folder.join("hip_version.h")).ok()?;
    let number = |part: &str| {
        let (_, rest) = text.split_once(&format!("#define HIP_VERSION_{part} "))?;
        rest.split_whitespace().next()?.parse().ok()
    };
    Some([number("MAJOR").filter(|&major| major >= 6)?, number("MINOR")?, number("PATCH")?])
}

/// An install's folder of device libraries, if they serve this architecture.
fn bitcode(prefix: &Path, arch: &str) -> Option<PathBuf> {
    let library = format!("oclc_isa_version_{}.bc", arch.strip_prefix("gfx")?);
    let resources = entries(&prefix.join("lib/llvm/lib/clang"), "").into_iter();
    let roots = ["", "lib", "lib/llvm"].map(|root| prefix.join(root)).into_iter();
    let roots = roots.chain(resources.map(|folder| folder.join("lib")));
    roots.map(|root| root.join("amdgcn/bitcode")).find(|folder| folder.join(&library).is_file())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An install with these files, and with HIP's headers of this major version.
    fn install(prefix: PathBuf, major: u32, files: &[&str]) -> PathBuf {
        let version = format!(
            "#define HIP_VERSION_MAJOR {major}\n#define HIP_VERSION_MINOR 2\n#define HIP_VERSION_PATCH 9\n"
        );
        for name in files.iter().chain(&["include/hip/hip_version.h", "include/hip/hip_fp16.h"]) {
            fs::create_dir_all(prefix.join(name).parent().unwrap()).unwrap();
            fs::write(prefix.join(name), &version).unwrap();
        }
        prefix
    }

    #[test]
    fn a_users_rocm_gives_every_part_that_it_has_for_the_architecture() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().join(name);
        let (gfx942, gfx950) = (
            "amdgcn/bitcode/oclc_isa_version_942.bc",
            "lib/amdgcn/bitcode/oclc_isa_version_950.bc",
        );
        let prefixes = [
            install(at("debian"), 5, &["bin/clang-21", "bin/clang-format-22"]),
            install(at("rocm"), 6, &["llvm/bin/clang", gfx942]),
            install(at("ours"), 7, &["bin/clang-22", gfx950]),
        ];
        let parts = |clang: &str, bitcode: &str| Parts {
            clang: at(clang),
            hip: at("rocm"),
            hip_version: [6, 2, 9],
            bitcode: at(bitcode).join("amdgcn/bitcode"),
        };
        let find = |arch| Parts::among(None, &prefixes, arch);
        assert_eq!(find("gfx942"), Ok(parts("rocm/llvm/bin/clang", "rocm")));
        assert_eq!(find("gfx950"), Ok(parts("ours/bin/clang-22", "ours/lib")));
        assert!(find("gfx999").unwrap_err().ends_with("has no device libraries for gfx999"));
        assert!(Parts::among(None, &prefixes[..2], "gfx950").unwrap_err().contains("no clang 22"));
    }
}
