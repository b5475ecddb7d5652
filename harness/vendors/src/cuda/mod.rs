//! The `cuda` backend: NVRTC or nvcc, and NVIDIA's driver through cudarc.

mod driver;
mod flags;
mod nvcc;
mod nvrtc;
mod product;
mod ptxas;
pub(crate) mod whole;

use crate::compile::VendorToolchain;
use crate::compile::offline::Offline;
use crate::gpu::{Gpu, hidden_by, status};
use crate::search::entries;
pub use driver::redirect;
use driver::{Cuda, DRIVER};
pub(crate) use nvcc::vote_macro;
pub(crate) use product::Product;
use std::path::{Path, PathBuf};
use warpdiff_hal::{Device, Toolchain, Unavailable, Unit};
use warpdiff_image::prebuilt;

const VISIBLE: &str = "CUDA_VISIBLE_DEVICES";

/// Opens the GPU with this ordinal.
pub fn device(ordinal: u32) -> Result<Box<dyn Device>, Unavailable> {
    let absent = |message| Unavailable { message, hardware_present: false };
    if let Some(setting) = hidden_by(&[VISIBLE]) {
        return Err(absent(format!("no NVIDIA GPU: {setting} hides them all")));
    }
    let unusable = |why: String| match (driver::substitute(), has_device_node()) {
        (Some(_), _) => Unavailable {
            message: format!("the driver that {DRIVER} names can't be used: {why}"),
            hardware_present: true,
        },
        (None, true) => Unavailable {
            message: format!(
                "this machine's NVIDIA GPU can't be used: {why}\nhelp: check that nvidia-smi \
                 works here, or set {VISIBLE}= to do without the GPU"
            ),
            hardware_present: true,
        },
        (None, false) => absent(format!(
            "no NVIDIA GPU: there is no /dev/nvidia0 or the like, and {why}\nhelp: a container \
             needs `--gpus all` and NVIDIA's container toolkit"
        )),
    };
    driver::load().map_err(unusable)?;
    let count = driver::count().map_err(|error| match std::env::var(VISIBLE) {
        Ok(list) if error.code == status::NO_DEVICE => {
            unusable(format!("{VISIBLE}={list} matches no device"))
        }
        _ => unusable(format!("the driver did not start: {error}")),
    })?;
    if ordinal >= count {
        let message = format!("there is no cuda:{ordinal}: the driver sees {count}, from cuda:0");
        return Err(Unavailable { message, hardware_present: count > 0 });
    }
    let (cuda, info) = Cuda::open(ordinal).map_err(|error| Unavailable {
        message: format!("can't open cuda:{ordinal}: {error}"),
        hardware_present: true,
    })?;
    Ok(Box::new(Gpu::new(cuda, info)))
}

/// Whether the user has put another library in place of NVIDIA's driver.
pub fn is_substituted() -> bool {
    driver::substitute().is_some()
}

/// How many GPUs the driver sees.
pub fn count() -> u32 {
    driver::load().ok().and_then(|()| driver::count().ok()).unwrap_or(0)
}

/// Loads the compilers, to compile for `arch`.
pub fn toolchain(arch: &str) -> Result<Box<dyn Toolchain>, Unavailable> {
    toolchain_for(Product::Cubin, arch)
}

/// The same, for a GPU or for its simulator.
pub(crate) fn toolchain_for(
    product: Product,
    arch: &str,
) -> Result<Box<dyn Toolchain>, Unavailable> {
    let (nvcc, load): (_, fn(&Unit, &str) -> _) = match product {
        Product::Cubin => (&nvcc::NVCC, prebuilt::load),
        Product::Ptx => (&nvcc::NVCC_FOR_PTX, prebuilt::load_ptx),
    };
    match nvrtc::Nvrtc::open(arch, product) {
        Ok(run_time) => Ok(Box::new(VendorToolchain {
            arch: arch.to_owned(),
            run_time,
            offline: Offline::new(nvcc),
            load,
        })),
        Err(message) => {
            Err(Unavailable { message, hardware_present: driver::major_version().is_some() })
        }
    }
}

/// The nvcc that a build which names it gets.
pub fn nvcc_path() -> Result<PathBuf, String> {
    nvcc::NVCC.search.program(nvcc::NVCC.variable, nvcc::NVCC.name)
}

fn has_device_node() -> bool {
    let numbered =
        |node: &Path| node.to_string_lossy()["/dev/nvidia".len()..].parse::<u32>().is_ok();
    entries(Path::new("/dev"), "nvidia").iter().any(|node| numbered(node))
}
