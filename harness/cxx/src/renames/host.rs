//! The renames of host code: the runtime, the driver, run-time compilation and the math libraries.
//!
//! The vendors' names differ by rule, with a few exceptions. A name is renamed only to one that the
//! other vendor's headers declare, so a project's own `cudaCheck` stays, and a call that the other
//! vendor lacks is a compile error under the name that the user wrote.

use super::Rename;
use crate::lexer::{self, TokenKind};
use indexmap::IndexSet;
use std::fmt::Write;
use warpdiff_hal::Side;

/// CUDA's names and HIP's, where no rule gives one from the other. The first match serves.
const EXCEPTIONS: &[(&str, &str)] = &[
    ("cudaDeviceProp", "hipDeviceProp_t"),
    ("cudaDeviceAttr", "hipDeviceAttribute_t"),
    ("cudaError", "hipError_t"),
    ("cudaLimit", "hipLimit_t"),
    ("cudaFuncCache", "hipFuncCache_t"),
    ("cudaPointerAttributes", "hipPointerAttribute_t"),
    ("cudaDataType_t", "hipDataType"),
    ("cudaErrorMemoryAllocation", "hipErrorOutOfMemory"),
    ("cudaThreadSynchronize", "hipDeviceSynchronize"),
    ("cudaThreadExit", "hipDeviceReset"),
    ("cudaMallocHost", "hipHostMalloc"),
    ("cudaHostAlloc", "hipHostMalloc"),
    ("cudaFreeHost", "hipHostFree"),
    ("cudaHostAllocDefault", "hipHostMallocDefault"),
    ("cudaHostAllocPortable", "hipHostMallocPortable"),
    ("cudaHostAllocMapped", "hipHostMallocMapped"),
    ("cudaHostAllocWriteCombined", "hipHostMallocWriteCombined"),
    ("cudaDevAttrMultiProcessorCount", "hipDeviceAttributeMultiprocessorCount"),
    ("cudaDevAttrGlobalMemoryBusWidth", "hipDeviceAttributeMemoryBusWidth"),
    ("cudaDevAttrGpuOverlap", "hipDeviceAttributeDeviceOverlap"),
    ("cudaDevAttrMaxSharedMemoryPerBlockOptin", "hipDeviceAttributeSharedMemPerBlockOptin"),
    ("cudaDevAttrReservedSharedMemoryPerBlock", "hipDeviceAttributeReservedSharedMemPerBlock"),
    ("CUresult", "hipError_t"),
    ("CUcontext", "hipCtx_t"),
    ("CUdevice_attribute", "hipDeviceAttribute_t"),
    ("CUfunction_attribute", "hipFunction_attribute"),
    ("CUjit_option", "hipJitOption"),
    ("CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT", "hipDeviceAttributeMultiprocessorCount"),
    ("cuGetErrorName", "hipDrvGetErrorName"),
    ("cuGetErrorString", "hipDrvGetErrorString"),
    ("cuLaunchKernel", "hipModuleLaunchKernel"),
    ("cuLaunchCooperativeKernel", "hipModuleLaunchCooperativeKernel"),
    ("cuOccupancyMaxPotentialBlockSize", "hipModuleOccupancyMaxPotentialBlockSize"),
    (
        "cuOccupancyMaxActiveBlocksPerMultiprocessor",
        "hipModuleOccupancyMaxActiveBlocksPerMultiprocessor",
    ),
    ("cuMemAlloc", "hipMalloc"),
    ("cuMemAllocManaged", "hipMallocManaged"),
    ("cuMemFree", "hipFree"),
    ("cuMemFreeHost", "hipHostFree"),
    ("cuMemHostAlloc", "hipHostMalloc"),
    ("cuMemcpy2D", "hipMemcpyParam2D"),
    ("cuMemcpy2DAsync", "hipMemcpyParam2DAsync"),
    ("cuMemcpy3D", "hipDrvMemcpy3D"),
    ("cuStreamCreate", "hipStreamCreateWithFlags"),
    ("cuEventCreate", "hipEventCreateWithFlags"),
    // AMD has no intermediate language: what a program loads is the machine code.
    ("nvrtcGetCUBIN", "hiprtcGetCode"),
    ("nvrtcGetCUBINSize", "hiprtcGetCodeSize"),
    ("nvrtcGetPTX", "hiprtcGetCode"),
    ("nvrtcGetPTXSize", "hiprtcGetCodeSize"),
    ("cublasGetStatusString", "hipblasStatusToString"),
    ("CUBLAS_GEMM_DEFAULT_TENSOR_OP", "HIPBLAS_GEMM_DEFAULT"),
];

/// How CUDA's names and HIP's begin. What follows starts with no small letter.
const PREFIXES: &[(&str, &str)] = &[
    ("cudaDevAttr", "hipDeviceAttribute"),
    ("cuda", "hip"),
    ("cu", "hip"),
    ("make_cuda", "make_hip"),
    ("make_cu", "make_hip"),
    ("nvrtc", "hiprtc"),
    ("cublas", "hipblas"),
    ("cufft", "hipfft"),
    ("curand", "hiprand"),
    ("cusparse", "hipsparse"),
    ("NVRTC_", "HIPRTC_"),
    ("CUBLAS_", "HIPBLAS_"),
    ("CUBLASLT_", "HIPBLASLT_"),
    ("CUFFT_", "HIPFFT_"),
    ("CURAND_", "HIPRAND_"),
    ("CUSPARSE_", "HIPSPARSE_"),
    ("CUDA_R_", "HIP_R_"),
    ("CUDA_C_", "HIP_C_"),
    ("CU_", "HIP_"),
];

/// One of CUDA's libraries, and HIP's twin of it.
#[derive(Clone, Copy, Debug)]
pub struct Library {
    /// Its headers on each side, as `#include` names them.
    pub headers: (&'static [&'static str], &'static [&'static str]),
    /// What follows `-l` on each side.
    pub names: (&'static str, &'static str),
}

const fn library(
    cuda: (&'static str, &'static [&'static str]),
    hip: (&'static str, &'static [&'static str]),
) -> Library {
    Library { headers: (cuda.1, hip.1), names: (cuda.0, hip.0) }
}

/// Those that have twins. The first header of each side stands for all of the other's.
pub const LIBRARIES: &[Library] = &[
    library(("nvrtc", &["nvrtc.h"]), ("hiprtc", &["hip/hiprtc.h"])),
    library(("cublas", &["cublas_v2.h"]), ("hipblas", &["hipblas/hipblas.h", "hipblas.h"])),
    library(("cublasLt", &["cublasLt.h"]), ("hipblaslt", &["hipblaslt/hipblaslt.h"])),
    library(("cufft", &["cufft.h"]), ("hipfft", &["hipfft/hipfft.h"])),
    library(("curand", &["curand.h"]), ("hiprand", &["hiprand/hiprand.h"])),
    library(("curand", &["curand_kernel.h"]), ("hiprand", &["hiprand/hiprand_kernel.h"])),
    library(("cusparse", &["cusparse.h"]), ("hipsparse", &["hipsparse/hipsparse.h"])),
    library(("cudart", &["cuComplex.h"]), ("amdhip64", &["hip/hip_complex.h"])),
];

/// A pair of CUDA's and HIP's, as what a build for `side` renames and what it renames that to.
pub fn towards<T>(side: Side, (cuda, hip): (T, T)) -> (T, T) {
    match side {
        Side::Hip => (cuda, hip),
        Side::Cuda => (hip, cuda),
    }
}

/// The names in these texts that a build for `side` renames, in order of appearance, and the macros
/// that do it. `declares` says whether that side's headers have a name.
pub fn macros<'t>(
    texts: impl IntoIterator<Item = &'t str>,
    side: Side,
    declares: &dyn Fn(&str) -> bool,
) -> (Vec<Rename>, String) {
    let tokens = texts.into_iter().flat_map(lexer::flat);
    let words = tokens.filter(|token| token.kind == TokenKind::Word).map(|token| token.text);
    let (mut renames, mut text) = (Vec::new(), String::new());
    for from in IndexSet::<_>::from_iter(words) {
        let Some(to) = candidates(&from, side).into_iter().find(|name| declares(name)) else {
            continue;
        };
        // The driver's calls have a type of status of their own, and HIP's do not.
        _ = match is_driver_call(&to) {
            true => writeln!(text, "#define {from}(...) ((cudaError_t){to}(__VA_ARGS__))"),
            false => writeln!(text, "#define {from} {to}"),
        };
        renames.push(Rename { from: from.into_owned(), to });
    }
    (renames, text)
}

/// `cuCtxCreate` is one, and `cuCadd` and `cuFloatComplex` are cuComplex.h's.
fn is_driver_call(name: &str) -> bool {
    let is_complex = |name: &str| {
        name.ends_with("Complex") || (name.starts_with('C') && !name.starts_with("Ctx"))
    };
    rest(name, "cu").is_some_and(|name| !is_complex(name))
}

fn rest<'n>(name: &'n str, prefix: &str) -> Option<&'n str> {
    let is_next_word = |rest: &&str| {
        let first = rest.chars().next();
        // cuRAND's device functions are `curand_init` and the like.
        first.is_some_and(|first| first.is_ascii_uppercase() || first.is_ascii_digit())
            || (prefix.ends_with("rand") && first.is_none_or(|first| first == '_'))
    };
    name.strip_prefix(prefix).filter(is_next_word)
}

/// What a name may be called on `side`, the likeliest first.
fn candidates(name: &str, side: Side) -> Vec<String> {
    let exceptions = EXCEPTIONS.iter().map(|&pair| towards(side, pair));
    let exceptions = exceptions.filter(|&(from, _)| from == name).map(|(_, to)| to.to_owned());
    let prefixes = PREFIXES.iter().map(|&pair| towards(side, pair));
    let by_prefix = prefixes.filter_map(|(from, to)| Some(format!("{to}{}", rest(name, from)?)));
    let mut found = match side {
        Side::Hip => Vec::from_iter(exceptions.chain(by_prefix)),
        // Many of CUDA's names have one of HIP's, and the runtime's is the one that is meant.
        Side::Cuda => {
            let (runtime, others): (Vec<_>, Vec<_>) =
                by_prefix.partition(|it| it.starts_with("cuda"));
            Vec::from_iter(runtime.into_iter().chain(exceptions).chain(others))
        }
    };
    found.extend(match side {
        Side::Hip => drivers_name_on_hip(name),
        Side::Cuda => (rest(name, "hip").and_then(|name| name.strip_suffix("_t")))
            .map(|name| format!("CU{}", name.to_lowercase())),
    });
    found
}

/// `CUmodule` is `hipModule_t`, and `CU_STREAM_DEFAULT` is `hipStreamDefault`.
fn drivers_name_on_hip(name: &str) -> Option<String> {
    let capital = |word: &str| {
        let (first, others) = word.split_at_checked(1).unwrap_or_default();
        first.to_uppercase() + &others.to_lowercase()
    };
    let is_status = name == "CUDA_SUCCESS" || name.starts_with("CUDA_ERROR_");
    match name.split_once('_') {
        Some((start, words)) if start == "CU" || is_status => {
            Some(format!("hip{}", String::from_iter(words.split('_').map(capital))))
        }
        Some(_) => None,
        None => (name.strip_prefix("CU").filter(|name| name.starts_with(char::is_lowercase)))
            .map(|name| format!("hip{}_t", capital(name))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As in the tables of AMD's HIPIFY.
    const PAIRS: [(&str, &str); 12] = [
        ("cudaMalloc", "hipMalloc"),
        ("cudaError_t", "hipError_t"),
        ("cudaDeviceProp", "hipDeviceProp_t"),
        ("cudaDevAttrWarpSize", "hipDeviceAttributeWarpSize"),
        ("cudaMallocHost", "hipHostMalloc"),
        ("CUmodule", "hipModule_t"),
        ("cuLaunchKernel", "hipModuleLaunchKernel"),
        ("CU_LAUNCH_PARAM_END", "HIP_LAUNCH_PARAM_END"),
        ("nvrtcCompileProgram", "hiprtcCompileProgram"),
        ("cublasSgemm", "hipblasSgemm"),
        ("CUBLAS_OP_N", "HIPBLAS_OP_N"),
        ("make_cuFloatComplex", "make_hipFloatComplex"),
    ];

    #[test]
    fn each_name_becomes_its_twin_in_both_directions() {
        for side in [Side::Cuda, Side::Hip] {
            let pairs = PAIRS.map(|pair| towards(side, pair));
            let declares = |name: &str| pairs.iter().any(|&(_, to)| to == name);
            let (renames, _) = macros(pairs.map(|(from, _)| from), side, &declares);
            assert_eq!(Vec::from_iter(renames.iter().map(|it| (&*it.from, &*it.to))), pairs);
        }
    }

    #[test]
    fn a_projects_own_names_and_its_strings_stay() {
        let declares = |name: &str| ["hipFree", "hipError_t", "hipSuccess"].contains(&name);
        let text = "cudaCheck(cuda_free(cuda_error), \"cudaFree\", CUDA_SUCCESS); // cudaFree";
        assert_eq!(macros([text], Side::Hip, &declares).1, "#define CUDA_SUCCESS hipSuccess\n");
    }
}
