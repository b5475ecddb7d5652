//! nvcc as a toolchain.

use super::{Product, flags, nvrtc, ptxas};
use crate::compile::offline::{OfflineProgram, Vendor};
use crate::compile::{self, Compilation, Frontend, Listing};
use warpdiff_cxx::headers::{HIP_NAMES, Header};
use warpdiff_hal::{Fault, Module, Sources, Unit};

pub(super) const NVCC: Vendor = Vendor {
    name: "nvcc",
    variable: "WARPDIFF_NVCC",
    how_to_get: "run `warpdiff setup`",
    search: &nvrtc::SEARCH,
    version_after: "release ",
    helpers: &[
        "gcc",
        "nvcc.profile",
        "cudafe++",
        "ptxas",
        "../nvvm/bin/cicc",
        "../nvvm/libdevice/libdevice.10.bc",
    ],
    compile: |program, unit, arch| compile(Product::Cubin, program, unit, arch),
};

pub(super) const NVCC_FOR_PTX: Vendor =
    Vendor { compile: |program, unit, arch| compile(Product::Ptx, program, unit, arch), ..NVCC };

/// Flags that would give something other than one linked cubin.
pub(super) const LEFT_OUT: [&str; 10] = [
    "-c",
    "--compile",
    "-dc",
    "--device-c",
    "-rdc=true",
    "--relocatable-device-code=true",
    "-dlto",
    "--dlink-time-opt",
    "-shared",
    "--shared",
];

/// HIP's headers in terms of CUDA's. NVRTC's others are for what it lacks.
pub(super) fn hip_headers() -> Vec<Header> {
    let all = nvrtc::HEADERS.iter().chain(HIP_NAMES).copied();
    all.filter(|(name, _)| name.starts_with("hip")).collect()
}

/// The macro that HIP's header needs for a source that calls `__any` or `__all`, which nvcc would
/// take for its own built-ins from before `__any_sync`.
pub(crate) fn vote_macro(sources: &Sources) -> Option<&'static str> {
    let votes = ["__any", "__all"].into_iter().any(|word| compile::has_word(sources, word));
    votes.then_some("WARPDIFF_VOTES")
}

fn compile(
    product: Product,
    program: &OfflineProgram,
    unit: &Unit,
    arch: &str,
) -> Result<Module, Fault> {
    let (mut options, warnings) = flags::for_architecture(arch, &unit.build.flags);
    options.retain(|flag| !LEFT_OUT.contains(&flag.as_str()));
    options.extend(["-cubin", ptxas::REPORT_SPILLS].map(String::from));
    options.extend(vote_macro(unit.sources).map(|name| format!("-D{name}")));
    if product == Product::Ptx {
        flags::keep_in_place(&mut options);
    }
    let compilation = Compilation {
        frontend: Frontend::Program(program),
        title: format!("{} for {arch}", program.title),
        headers: &[&hip_headers()],
        preludes: &[],
        include: &[],
        options,
        listing: Listing::Driver,
    };
    let mut module = product.make(compilation, unit)?;
    module.warnings.extend(warnings);
    Ok(module)
}
