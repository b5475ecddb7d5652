//! Host and device code, built whole.

use crate::support::{ok, skip, strings};
use object::{Object, ObjectSection, ObjectSymbol};
use std::path::Path;
use warpdiff_cxx::sources;
use warpdiff_hal::{Build, Cache, Fault, Kind, Module, Side};
use warpdiff_vendors::whole::{Compiler, Output, Request, Target};

const C: &str =
    "#include <cuda_runtime.h>\nint from_c(void) { void* new; return cudaMalloc(&new, 4); }";

/// A program of these files. `None` if the test is skipped for want of the compiler.
fn program(arch: &str, build: &Build, files: &[(&str, &str)]) -> Option<Result<Module, Fault>> {
    let side = if arch.starts_with("sm_") { Side::Cuda } else { Side::Hip };
    let compiler = Compiler::find(Target { side, arch, simulated: true }, None);
    let compiler = compiler.inspect_err(|why| skip(&why.summary)).ok()?;
    let folder = tempfile::Builder::new().prefix("with space").tempdir().unwrap();
    let snapshot = |&(name, text): &(&str, &str)| {
        std::fs::write(folder.path().join(name), text).unwrap();
        ok(sources::gather(&folder.path().join(name), &[], &build.defines))
    };
    let sources = &Vec::from_iter(files.iter().map(snapshot));
    let scratch = tempfile::tempdir().unwrap();
    let cache = &Cache::new(Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
    let (output, scratch) = (Output::Program, scratch.path());
    Some(compiler.build(&Request { build, sources, output, runtime: &[], scratch, cache }))
}

fn with_renames() -> Build {
    Build { compat: true, ..Build::default() }
}

fn imports(module: &Module) -> Vec<String> {
    let file = object::File::parse(&*module.image).unwrap();
    assert!(file.section_by_name(".debug_line").is_some_and(|lines| lines.size() > 0));
    let names = file.dynamic_symbols().filter_map(|symbol| symbol.name().ok());
    names.map(str::to_owned).collect()
}

#[test]
fn cudas_host_api_builds_on_the_hip_side_under_hipifys_names() {
    let files = [("main.cu", include_str!("sources/host_api.cu")), ("c.c", C)];
    let Some(module) = program("gfx942", &with_renames(), &files).map(ok) else { return };
    let imports = imports(&module);
    for (cuda, hip) in [
        ("cudaMalloc", "hipMalloc"),
        ("cudaHostAlloc", "hipHostMalloc"),
        ("cuLaunchKernel", "hipModuleLaunchKernel"),
        ("nvrtcCreateProgram", "hiprtcCreateProgram"),
    ] {
        assert!(module.renames.contains(&format!("{cuda} -> {hip}")), "{:?}", module.renames);
        assert!(imports.iter().any(|name| name == hip), "{imports:?}");
    }
    assert!(!module.renames.iter().any(|rename| rename.starts_with("cudaCheck")));
}

#[test]
fn hips_host_api_builds_on_the_cuda_side_with_a_shared_runtime() {
    let text = "#include <hip/hip_runtime.h>\n#include <hip/hip_fp16.h>
        #if defined(__HIP_DEVICE_COMPILE__) != defined(__CUDA_ARCH__)\n#error\n#endif
        __global__ void k(float* y) { y[0] = __shfl_xor(y[0], 1) + __any(1); }
        int main() { float* y; hipHostMalloc(&y, SIZE); hipLaunchKernelGGL(k, 1, 2, 0, 0, y); }";
    let build = Build { defines: [("SIZE".into(), "min(4, 8)".into())].into(), ..with_renames() };
    let Some(module) = program("sm_90", &build, &[("main.cpp", text)]).map(ok) else { return };
    assert!(imports(&module).iter().any(|name| name == "cudaHostAlloc"));
}

#[test]
fn a_link_error_names_the_function_and_its_types() {
    let files = [
        ("main.cpp", "void scale(float*, long); int main() { scale(0, 1); }"),
        ("scale.cpp", "void scale(float*, int) {}"),
    ];
    for result in
        ["sm_90", "gfx942"].iter().filter_map(|arch| program(arch, &with_renames(), &files))
    {
        let fault = result.unwrap_err();
        assert_eq!(fault.kind, Kind::Compile);
        assert!(fault.summary.ends_with("nothing defines `scale(float*, long)`"), "{fault}");
    }
}

#[test]
fn without_compat_nothing_is_renamed() {
    let text = "#include <hip/hip_runtime_api.h>\nint main() { return cudaFree(0); }";
    let Some(result) = program("gfx942", &Build::default(), &[("main.c", text)]) else { return };
    assert!(result.unwrap_err().to_string().contains("cudaFree"));
}

#[test]
fn openmp_has_its_threads() {
    let text = "#include <omp.h>\nint main() { int count = 0;
        #pragma omp parallel num_threads(3) reduction(+ : count)
        count += omp_get_thread_num() + 1;
        return count; }";
    let build = Build { flags: strings(&["-fopenmp"]), ..with_renames() };
    for result in
        ["sm_90", "gfx942"].iter().filter_map(|arch| program(arch, &build, &[("main.c", text)]))
    {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("image"), ok(result).image).unwrap();
        // A copy, since a thread that forks meanwhile would hold the written file open.
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", "install image program && ./program"]).current_dir(&folder);
        assert_eq!(shell.status().unwrap().code(), Some(1 + 2 + 3));
    }
}
