//! The `hip` backend: hiprtc, hipcc or clang, and the HIP runtime of ROCm 6 or 7.

mod choice;
mod clang;
pub(crate) mod cub;
mod hipcc;
mod hiprtc;
pub(crate) mod llvm;
mod precompiled;
mod result;
mod runtime;
mod sys;
pub(crate) mod whole;

use crate::compile::VendorToolchain;
use crate::compile::offline::Offline;
use crate::dlopen::Library;
use crate::gpu::{Gpu, hidden_by, status, through};
use crate::installed::Part;
use crate::search::{SearchPath, entries, variable};
pub(crate) use hiprtc::load_comgr;
use result::Runtime;
use runtime::Hip;
use std::path::Path;
use warpdiff_hal::{Architecture, Device, Toolchain, Unavailable};

pub(crate) const SEARCH: SearchPath = SearchPath {
    variables: &["ROCM_PATH", "HIP_PATH"],
    installs: &["/opt/rocm", "/opt/rocm-*"],
    wheels: &["_rocm_sdk_core/lib", "torch/lib"],
    parts: &[Part::Rocm, Part::Clang],
};

const RUNTIME: [&str; 3] = ["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so"];

/// The variable that gives the path of a library to use in place of ROCm's runtime.
const SUBSTITUTE: &str = "WARPDIFF_HIP_RUNTIME";

/// Opens the GPU with this ordinal.
pub fn device(ordinal: u32) -> Result<Box<dyn Device>, Unavailable> {
    let absent = |message| Unavailable { message, hardware_present: false };
    if let Some(setting) = hidden_by(&["HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"]) {
        return Err(absent(format!("no AMD GPU: {setting} hides them all")));
    }
    let present =
        variable(SUBSTITUTE).is_some() || Path::new("/dev/kfd").exists() && topology_has_gpu();
    // Loading the runtime is slow. WSL has one node for every vendor's GPU, so there it must be asked.
    if !present && !Path::new("/dev/dxg").exists() {
        return Err(absent(
            "no AMD GPU: there is none behind /dev/kfd\nhelp: the amdgpu driver must be loaded, \
             and a container needs `--device /dev/kfd --device /dev/dri`"
                .to_owned(),
        ));
    }
    open(ordinal, present)
}

/// Whether the user has put another library in place of ROCm's runtime.
pub fn is_substituted() -> bool {
    variable(SUBSTITUTE).is_some()
}

/// How many GPUs the runtime sees.
pub fn count() -> u32 {
    load().ok().and_then(|runtime| runtime.count().ok()).unwrap_or(0)
}

/// Loads the compilers, to compile for `arch`. Feature suffixes (`gfx942:xnack-`) are
/// dropped: code for the bare name runs under any setting of them.
pub fn toolchain(arch: &str) -> Result<Box<dyn Toolchain>, Unavailable> {
    match choice::HiprtcOrClang::open(Architecture::without_features(arch)) {
        Ok(run_time) => Ok(Box::new(VendorToolchain {
            arch: Architecture::without_features(arch).to_owned(),
            run_time,
            offline: Offline::new(&hipcc::HIPCC),
            load: warpdiff_image::prebuilt::load,
        })),
        Err(message) => Err(Unavailable { message, hardware_present: runtime::has_opened() }),
    }
}

/// Whether a dead worker's last words are those with which ROCm 6 aborts, where CUDA and ROCm 7
/// return their error for an illegal address.
pub fn tells_of_a_bad_access(last_words: &str) -> bool {
    ["Memory access fault by GPU", "MEMORY_APERTURE_VIOLATION", "HSA_STATUS_ERROR_MEMORY_FAULT"]
        .iter()
        .any(|words| last_words.contains(words))
}

fn load() -> Result<Runtime, String> {
    let Some(file) = variable(SUBSTITUTE) else { return SEARCH.load(&RUNTIME, Runtime::resolve) };
    (Library::open(&std::path::absolute(&file).unwrap_or_default()))
        .map_err(String::from)
        .and_then(|library| Runtime::resolve(&library))
        .map_err(|why| format!("{SUBSTITUTE} names {}: {why}", file.display()))
}

fn open(ordinal: u32, present: bool) -> Result<Box<dyn Device>, Unavailable> {
    let unusable = |why: String, help: &str| Unavailable {
        message: match present {
            true => format!(
                "this machine's AMD GPU can't be used: {why}\nhelp: {help}, or set \
                 HIP_VISIBLE_DEVICES= to do without the GPU"
            ),
            false => format!("no AMD GPU: {why}"),
        },
        hardware_present: present,
    };
    let runtime = load().map_err(|why| unusable(why, "set ROCM_PATH to ROCm 6 or 7"))?;
    let count = runtime.count().map_err(|error| {
        // HIP obeys CUDA's variable too.
        match hidden_by(&["CUDA_VISIBLE_DEVICES"]).filter(|_| error.code == status::NO_DEVICE) {
            Some(setting) => Unavailable {
                message: format!("no AMD GPU: {setting} hides them all"),
                hardware_present: false,
            },
            None => unusable(
                format!("the HIP runtime says: {error}"),
                "check that rocminfo works here (opening /dev/kfd takes the `render` group)",
            ),
        }
    })?;
    if ordinal >= count {
        let message = format!("there is no hip:{ordinal}: the runtime sees {count}, from hip:0");
        return Err(Unavailable { message, hardware_present: present });
    }
    let (hip, mut info) = Hip::open(runtime, ordinal).map_err(|error| Unavailable {
        message: format!("can't open hip:{ordinal}: {error}"),
        hardware_present: true,
    })?;
    info.name = through(info.name, variable(SUBSTITUTE));
    Ok(Box::new(Gpu::new(hip, info)))
}

/// Whether the kernel driver has more than processors in its topology. If it can't be read, as in
/// some containers, a GPU is assumed.
fn topology_has_gpu() -> bool {
    let nodes = entries(Path::new("/sys/class/kfd/kfd/topology/nodes"), "");
    let is_processor =
        |node: &Path| std::fs::read_to_string(node.join("gpu_id")).is_ok_and(|id| id.trim() == "0");
    nodes.is_empty() || !nodes.iter().all(|node| is_processor(node))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;

    /// Straight at the real library, past the shortcut for a machine without a GPU.
    #[test]
    fn every_runtime_function_resolves_and_no_device_is_said_plainly() {
        if let Err(why) = SEARCH.load(&RUNTIME, Runtime::resolve) {
            assert!(std::env::var("WARPDIFF_REQUIRE_TOOLCHAINS").as_deref() != Ok("1"), "{why}");
            // The test harness captures `eprintln!`, but not the stream itself.
            return writeln!(std::io::stderr(), "skipped the HIP runtime's test: {why}").unwrap();
        }
        if Path::new("/dev/kfd").exists() {
            return;
        }
        let absent = open(0, false).err().expect("there is no GPU");
        assert!(absent.message.starts_with("no AMD GPU: ") && !absent.hardware_present, "{absent}");
        if hidden_by(&["CUDA_VISIBLE_DEVICES"]).is_none() {
            let unusable = open(0, true).err().expect("there is no GPU");
            assert!(unusable.message.contains("(hipErrorNoDevice)"), "{unusable}");
            assert!(unusable.hardware_present);
        }
    }
}
