//! Files as projects have them. Every kernel here doubles `x`, as the golden's plain one did.

use crate::project::{Project, SPEC, on_every_device};

on_every_device!(ordinary_files_run_unedited);

/// Each file, and its kernel's name.
const FILES: [(&str, &str, &str); 3] = [
    ("program", include_str!("sources/program.cu"), "demo::twice<float, 128>"),
    ("extension", include_str!("sources/extension.cu"), "double_kernel<float>"),
    ("hipified", include_str!("sources/hipified.hip"), "kernel"),
];

fn ordinary_files(backend: &str) -> Project {
    let project = Project::recorded(backend, &FILES.map(|(name, ..)| name));
    project.write("kernels/some headers/util.h", include_str!("sources/util.h"));
    for (name, text, kernel) in FILES {
        let spec = SPEC.replace("\"kernel\"", &format!("\"{kernel}\""));
        project.spec(name, &format!("include = [\"some headers\"]\n{spec}"));
        project.write(&format!("kernels/{name}.cu"), text);
    }
    project
}

fn ordinary_files_run_unedited(backend: &str) {
    let project = ordinary_files(backend);
    let ran = project.run(backend);
    ran.exits(0).says("compiled without `app_logging.h`");
    assert_eq!(ran.results().len(), FILES.len());
}

#[test]
fn ordinary_files_run_on_wide_waves_and_compile_for_both_vendors() {
    let project = ordinary_files("cpu");
    project.run("cpu:wave64").exits(0);
    if let Some(ran) = project.warpdiff(&["check", "--arch", "sm_90"]).unless_unavailable() {
        ran.exits(0);
    }
    if let Some(ran) = project.run("sim:gfx942").unless_unavailable() {
        ran.exits(0);
    }
}

#[test]
fn pytorchs_numbers_are_supplied_and_the_result_says_so() {
    let project = Project::recorded("cpu", &["k"]);
    project.write("kernels/k.cu", include_str!("sources/torch_numbers.cu"));
    for backend in ["cpu", "sim:sm_90", "sim:gfx942"] {
        let Some(ran) = project.run(backend).unless_unavailable() else { continue };
        ran.exits(0).says("`c10::Half` and `c10::BFloat16` came from warpdiff's own stand-in");
    }
}

#[test]
fn a_call_keeps_what_it_needs_of_a_file_whose_headers_are_absent() {
    let project = Project::recorded("cpu", &["k"]);
    let call = "[[call]]\nfunction = \"twice\"\nargs = [\"x\", \"y\", \"i32(n)\"]";
    project.spec("k", &format!("{}{call}", SPEC.split("[[launch]]").next().unwrap()));
    project.write("kernels/k.cu", include_str!("sources/without_headers.cu"));
    project.run("cpu").exits(0).says("was set aside: `handle`").says("`main`");
    // The overload that was set aside is now the better one, and the other must not take its place.
    project.edit("kernels/k.cu", "factor(gain)", "factor(2)");
    project.run("cpu").gives("k", "fail/compile").says("cublasGain");
}

/// A project whose kernel is on lines 4 to 7, between `before` and a `main`.
fn with_host_code(before: [&str; 3], body: &str) -> Project {
    let project = Project::recorded("cpu", &["k"]);
    let kernel = project.kernel("k", body).read("kernels/k.cu");
    let main = "int main() { kernel<<<1, 1>>>(0, 0, 0); }";
    project.write("kernels/k.cu", &format!("{}\n{kernel}{main}", before.join("\n")));
    project
}

#[test]
fn an_error_keeps_its_line_and_says_what_was_set_aside() {
    let before = ["#include <cublas_v2.h>", "float gain() {", "return cublasGain(); }"];
    let project = with_host_code(before, "if (i < n) y[i] = gain() * x[i];");
    let ran = project.run("cpu");
    ran.gives("k", "fail/compile").says("k.cu:6:").says("k.cu:2) was set aside as host code");
}

#[test]
fn a_missing_header_that_could_change_the_kernel_is_an_error() {
    let before = ["#include \"config.h\"", "#ifndef GAIN\n#define GAIN 2", "#endif"];
    let project = with_host_code(before, "if (i < n) y[i] = GAIN * x[i];");
    project.run("cpu").gives("k", "fail/compile").says("config.h").says("may define `GAIN`");
    project.warpdiff(&["run", "--backend", "cpu", "-D", "GAIN=2"]).exits(0);
    project.write("kernels/config.h", "#define GAIN 3");
    project.run("cpu").gives("k", "fail/mismatch");
}

#[test]
fn without_host_code_every_header_must_be_found() {
    let project = Project::recorded("cpu", &["k"]);
    project.edit("kernels/k.cu", "__global__", "#include \"gone.h\"\n__global__");
    project.run("cpu").gives("k", "fail/compile").says("gone.h");
}

#[test]
fn another_kernel_that_does_not_compile_is_a_warning() {
    let project = Project::recorded("cpu", &["k"]);
    project.edit("kernels/k.cu", "__global__", "__global__ void other() { oops; }\n__global__");
    project.run("cpu").exits(0).says("code that this test does not use").says("k.cu:1");
}

#[test]
fn a_kernel_that_needs_a_device_library_is_unsupported() {
    let before = ["#include <torch/extension.h>", "#include <cub/cub.cuh>", ""];
    let project = with_host_code(before, "cub::WarpReduce<float> sum;");
    project.run("cpu").gives("k", "error/unsupported").says("cub/cub.cuh");
}

#[test]
fn outside_a_program_a_constructor_needs_no_specifier() {
    let project = Project::recorded("cpu", &["k"]);
    project.kernel("k", "if (i < n) y[i] = Gain().value * x[i];");
    let gain = "struct Gain { float value; Gain() : value(2) {} };";
    project.edit("kernels/k.cu", "__global__", &format!("{gain}\n__global__"));
    project.run("cpu").exits(0);
}

#[test]
fn one_buffer_can_be_passed_twice() {
    let project = Project::recorded("cpu", &["k"]);
    project.kernel("k", "if (i < n) y[i] = x[i] + again[i] + (x != again);");
    project.edit("kernels/k.cu", "float* y", "const float* again, float* y");
    project.edit("kernels/k.kernel.toml", r#""x", "y""#, r#""x", "x", "y""#);
    project.run("cpu").exits(0);
}

#[test]
fn files_saved_on_windows_give_the_same_results() {
    let project = Project::recorded("cpu", &["k"]);
    let source = project.read("kernels/k.cu").replace('\n', "\r\n");
    let latin_1 = [b"// \xa9 caf\xe9\r\n", source.as_bytes()].concat();
    std::fs::write(project.path("kernels/my kernel.cu"), latin_1).unwrap();
    let spec = SPEC.replace("NAME", "my kernel").replace("[1.0, 2.0]", "[1, 2]");
    let spec = spec.replacen("f32", "float32", 1).replacen("\"f32", "\"F32", 1);
    project.spec("k", &format!("\u{feff}{}", spec.replace("i32(", "int(").replace('\n', "\r\n")));
    project.run("cpu").exits(0);
}

#[test]
fn the_systems_header_does_not_answer_for_the_projects() {
    let test = "#if FAST\n#define GAIN 3\n#else\n#define GAIN 2";
    let before = ["#include \"memory.h\"", test, "#endif"];
    let project = with_host_code(before, "if (i < n) y[i] = GAIN * x[i];");
    project.run("cpu").gives("k", "fail/compile").says("k.cu:2:").says("may define `FAST`");
}

#[test]
fn a_header_that_is_only_asked_for_is_a_warning() {
    let test = "#if __has_include(\"tuning.h\")\n#define GAIN 3\n#else\n#define GAIN 2";
    let project = with_host_code([test, "#endif", ""], "if (i < n) y[i] = GAIN * x[i];");
    project.run("cpu").exits(0).says("depends on whether there is `tuning.h`");
}

#[test]
fn a_parameter_is_neither_constructed_nor_destroyed() {
    let class = "struct Size { int n; Size(const Size& other) : n(other.n + 1) {} ~Size() { cudaFree(0); } };";
    let project = with_host_code([class, "", ""], "if (i < size.n) y[i] = 2 * x[i];");
    project.edit("kernels/k.cu", "int n)", "Size size)");
    project.edit("kernels/k.kernel.toml", r#""i32(n)""#, r#"["i32(n)"]"#);
    project.run("cpu").exits(0);
}

#[test]
fn a_namesake_that_needs_a_missing_library_is_set_aside_unless_it_is_called() {
    let head = "#include <cuda/barrier>\n#include <cub/cub.cuh>
        namespace plain { __device__ float twice(float x) { return 2 * x; } }
        namespace staged {
        __device__ float twice(float x, cuda::barrier<cuda::thread_scope_block>& b) { b.arrive_and_wait(); return x; }
        __device__ float twice(double x) { return cub::Sum()(x, 1); }
        }
        __global__";
    let project = Project::recorded("cpu", &["k"]);
    for (call, verdict) in
        [("plain::twice(x[i])", "pass"), ("staged::twice(x[i])", "error/unsupported")]
    {
        project.kernel("k", &format!("if (i < n) y[i] = {call};")).edit(
            "kernels/k.cu",
            "__global__",
            head,
        );
        project.write("kernels/k.cu", &(project.read("kernels/k.cu") + "int main() {}"));
        project.run("cpu").gives("k", verdict);
    }
}
