//! nvcc and hipcc, a project's own flags, and libraries that stand in for a driver.

use crate::check::check;
use crate::project::{Project, SPEC, TWICE};
use serde_json::json;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

/// Gives each element the sum of its block: with CUB, with rocPRIM, or by a plain loop.
const BLOCK_SUM: &str = r#"#if LIBRARY && defined(__HIP__)
#include <rocprim/block/block_reduce.hpp>
#elif LIBRARY
#include <cub/block/block_reduce.cuh>
#endif
#include <cstdio>
static __constant__ float scale[1];
namespace {
template <int Size, class T>
__global__ void sums(const T* x, T* y, int n) {
    int first = blockIdx.x * Size, i = first + threadIdx.x;
    __shared__ T total;
    T sum = i < n ? x[i] : 0;
#if LIBRARY && defined(__HIP__)
    rocprim::block_reduce<T, Size>().reduce(sum, sum);
#elif LIBRARY
    sum = cub::BlockReduce<T, Size>().Sum(sum);
#else
    for (int k = i + 1; i == first && k < n && k < first + Size; ++k) sum += x[k];
#endif
    if (i == first) total = sum;
    __syncthreads();
    if (i < n) y[i] = total * scale[0];
}
}
int main() { std::puts("host code"); }
"#;

/// A project whose variant `library` takes the offline compilers, recorded from the plain loop.
fn block_sum() -> Project {
    let scale = "scale = { role = \"in\", dtype = \"f32\", shape = [1], data = { fill = 3 }, symbol = \"scale\" }";
    let spec = SPEC.replace("uniform = [1.0, 2.0]", "int = [1, 99]");
    let spec = spec
        .replace("\"kernel\"", "\"sums<128, float>\"")
        .replace("[[launch]]", &format!("{scale}\n[[launch]]"));
    let variant = "[variant.library]\ndefines = { LIBRARY = 1, PAIR = \"a, 'b'\" }\n\
                   cuda.compiler = \"nvcc\"\nhip.compiler = \"hipcc\"\n";
    let project = Project::new();
    project.spec("k", &(spec + variant)).write("kernels/k.cu", BLOCK_SUM);
    project.warpdiff(&["record", "--backend", "cpu"]).exits(0);
    project
}

#[test]
#[ignore = "needs a GPU"]
fn the_vendors_own_library_gives_the_plain_loops_sums() {
    let Some(ran) = block_sum().run("gpu+library").unless_unavailable() else { return };
    let compiler = ran.exits(0).result("k")["compiler"].as_str().unwrap();
    assert!(compiler.starts_with("nvcc ") || compiler.starts_with("hipcc "), "{compiler}");
}

#[test]
fn nvcc_builds_hips_votes_without_a_mask() {
    let project = Project::recorded("cpu", &["k"]);
    let source = "#include <hip/hip_runtime.h>\n\
                  __global__ void kernel(const float* x, float* y, int n) {\n\
                      int i = blockIdx.x * blockDim.x + threadIdx.x;\n\
                      int two = __any(i % 32 == 7) + __all(n > 0) + __all(i % 2);\n\
                      if (i < n) y[i] = two * x[i];\n\
                  }\n";
    project.spec("k", &format!("{SPEC}[cuda]\ncompiler = \"nvcc\"")).write("kernels/k.cu", source);
    let Some(ran) = project.run("sim:sm_90").unless_unavailable() else { return };
    ran.exits(0).gives("k", "pass");
}

#[test]
fn rocprim_through_hipcc_gives_the_plain_loops_sums() {
    let project = block_sum();
    let Some(ran) = check(&project, &["--arch", "gfx90a+library"]) else { return };
    project.run("sim:gfx90a+library").exits(0);
    assert!(ran.exits(0).result("k")["compiler"].as_str().unwrap().starts_with("hipcc "));
    assert_eq!(ran.result("k")["warnings"], json!([]));
}

#[test]
fn under_hipcc_cub_is_renamed_to_hipcub() {
    let project = Project::new();
    project.write("kernels/own/hipcub/hipcub.hpp", "namespace hipcub { constexpr int two = 2; }");
    project.spec("k", &format!("compiler = \"hipcc\"\ninclude = [\"own\"]\n{SPEC}"));
    project.kernel("k", "y[i] = cub::two * __shfl_sync(~0u, x[i], 0);");
    project.edit("kernels/k.cu", "__global__", "#include <cub/cub.cuh>\n__global__");
    let Some(ran) = check(&project, &["--arch", "gfx90a"]) else { return };
    ran.exits(0).says("cub/cub.cuh -> hipcub/hipcub.hpp").says("100%  need only renames");
}

#[test]
fn a_header_that_only_the_compiler_finds_is_watched_by_the_cache() {
    for compiler in ["hipcc", "hiprtc"] {
        let project = Project::new();
        let flags =
            format!("[hip]\ncompiler = \"{compiler}\"\nflags = [\"-include\", \"../forced.h\"]\n");
        project.spec("k", &format!("{SPEC}{flags}")).write("forced.h", "#include \"size.h\"");
        project.kernel("k", "__shared__ float s[SIZE]; s[i] = x[i]; __syncthreads(); y[i] = s[n];");
        for size in [200, 300, 200] {
            project.write("size.h", &format!("#define SIZE {size}"));
            let Some(ran) = check(&project, &["--arch", "gfx90a"]) else { return };
            assert_eq!(ran.exits(0).result("k")["kernels"][0]["static_shared"], 4 * size);
        }
    }
}

/// Stands in for nvcc: it gives a version, or else lists its arguments and fails.
const NVCC: &str = "#!/bin/sh\n[ \"$1\" = --version ] && echo 'release 12.4, V12.4.131' && exit\n\
                    echo \"error: got $*\"; exit 1\n";

/// The project's database, as CMake writes one.
fn configure(project: &Project) {
    let (root, source) = (project.path(""), project.path("kernels/k.cu"));
    let line = format!(
        "ccache /usr/bin/nvcc -DFACTOR=2 -D \"NAME=\\\"a b\\\"\" -DOWN=1 --options-file includes.rsp \
         -isystem /usr/include --fmad=false -rdc=true -gencode=arch=compute_80,code=sm_80 \
         \"--generate-code=arch=compute_90a,code=[sm_90a]\" -MD -MT k.o -MF k.d -x cu -c \"{}\" -o k.o",
        source.display()
    );
    let commands = json!([
        { "directory": root, "file": "other/k.cu", "arguments": ["nvcc", "-DFACTOR=3"] },
        { "directory": root.join("build"), "file": "../kernels/k.cu", "command": line },
    ]);
    project.write("build/compile_commands.json", &commands.to_string());
    project
        .write("build/includes.rsp", "-I../headers\n")
        .write("headers/factor.h", "#define F FACTOR");
    project.write("warpdiff.toml", "[defaults.cuda]\ncompile_commands = \"build\"");
}

#[test]
fn nvcc_gets_the_flags_of_the_projects_own_build() {
    let project = Project::new();
    project.spec("k", &format!("defines = {{ OWN = 2 }}\n{SPEC}")).kernel("k", TWICE);
    configure(&project);
    let nvcc = project.write("nvcc", NVCC).path("nvcc");
    std::fs::set_permissions(&nvcc, PermissionsExt::from_mode(0o755)).unwrap();
    if check(&project, &["--arch", "gfx90a"]).is_none() {
        return;
    }
    let with = |nvcc| {
        project.finish(project.command(&["check", "-a", "sm_90"]).env("WARPDIFF_NVCC", nvcc))
    };
    let ran = with(nvcc);
    ran.exits(1).says("nvcc 12.4.131 for sm_90 can't compile").says("/headers -I");
    ran.says(" -DFACTOR=2 -DNAME=\"a b\" --fmad=false -arch=sm_90a -cubin ");
    assert_eq!(ran.result("k")["compiler"], "nvcc");
    assert!(!ran.text.contains("/usr/include"), "{}", ran.text);
    with(project.path("absent")).exits(3).says("nvcc is not available: WARPDIFF_NVCC is");
}

#[test]
fn the_cpu_backend_takes_the_builds_macros_and_folders_and_a_missing_build_is_an_error() {
    let project = Project::recorded("cpu", &["k"]);
    project.kernel("k", "\n#include <factor.h>\nif (i < n) y[i] = F * x[i];");
    configure(&project);
    project.run("cpu").exits(0);
    project.edit("kernels/k.cu", "#include <factor.h>", "");
    project.write("build/includes.rsp", "-include ../headers/factor.h").run("cpu").exits(0);
    project.write("headers/factor.h", "#define F 3").run("cpu").gives("k", "fail/mismatch");
    let saved = project.files("warpdiff-out/k").into_values().next().unwrap();
    std::fs::remove_dir_all(project.path("build")).unwrap();
    let elsewhere = Project::new();
    elsewhere.write("case.json", &String::from_utf8(saved).unwrap());
    elsewhere.warpdiff(&["replay", "case.json", "--backend", "cpu"]).gives("k", "fail/mismatch");
    project.write("build/compile_commands.json", "[]");
    project.run("cpu").exits(2).says("has no command for kernels/k.cu");
    project.kernel("k", TWICE).write("build/compile_commands.json", "[");
    project.run("cpu").exits(2).says("is not a list of commands");
    project.run("cpu:wave64").exits(0);
}

/// A driver that starts, and sees no GPU.
const DRIVER: &str = "extern \"C\" int cuInit(unsigned) { return 0; }\n\
                      extern \"C\" int cuDeviceGetCount(int* count) { return *count = 0; }";

#[test]
fn a_library_that_is_named_as_the_driver_is_the_one_called_and_never_fallen_back_from() {
    let project = Project::recorded("cpu", &["k"]);
    let mut build = Command::new("c++");
    build.args(["-shared", "-fPIC", "-o", "layer.so", "layer.cpp"]);
    assert!(
        build.current_dir(project.write("layer.cpp", DRIVER).path("")).status().unwrap().success()
    );
    let with = |variable, library, backend| {
        let mut command = project.command(&["run", "--backend", backend]);
        command.env_remove("CUDA_VISIBLE_DEVICES").env_remove("HIP_VISIBLE_DEVICES");
        project.finish(command.env(variable, library))
    };
    with("WARPDIFF_CUDA_DRIVER", "layer.so", "cuda").exits(3).says("the driver sees 0");
    with("WARPDIFF_CUDA_DRIVER", "absent.so", "auto").exits(3).says("WARPDIFF_CUDA_DRIVER names");
    with("WARPDIFF_HIP_RUNTIME", "layer.so", "auto").exits(3).says("layer.so: it has no hip");
}
