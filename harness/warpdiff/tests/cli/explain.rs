//! `explain` names the causes of drift, and no others.

use crate::project::{Project, Ran, SPEC, TWICE, repository};

const DRIFT: [(&str, &str); 6] = [
    ("atomic_order", "nondeterminism"),
    ("contraction_flag", "fma-contraction"),
    ("flush_flag", "flush-to-zero"),
    ("tanh_library", "math-library"),
    ("two_causes", "fma-contraction math-library"),
    ("wave_order", "summation-order"),
];

const PORT_FAULTS: [(&str, &str); 7] = [
    ("bf16_truncation", "rounding-bias"),
    ("broadcast_lane", "warp-size"),
    ("fast_math_nan", "fast-math"),
    ("fused_rn", "fma-contraction"),
    ("half_wave_reduce", "warp-size"),
    ("narrow_ballot", "warp-size"),
    ("skipped_rows", "warp-size"),
];

/// A block of one wave sums a row of `x`, as `TERM` gives it, with `STEP` as its first step.
const ROW_SUM: &str = r#"__global__ void kernel(const float* x, float* y, int n) {
    float sum = 0.0f;
    for (int c = threadIdx.x; c < n; c += WIDTH) sum += TERM(x[blockIdx.x * n + c]);
    for (int step = STEP; step > 0; step /= 2) sum += __shfl_xor_sync(0xffffffff, sum, step);
    if (threadIdx.x == 0) y[blockIdx.x] = sum;
}
"#;

/// So loose that only experiments can tell a wrong sum from a right one.
pub const ROW_SPEC: &str = r#"source = "NAME.cu"
cases = 4
[params]
n = { min = 300, max = 310 }
[buffers]
x = { role = "in", dtype = "f32", shape = [12, "n"], data = { normal = [0.0, 1.0] } }
y = { role = "out", dtype = "f32", shape = [12], tolerance = { atol = 1e6 } }
[[launch]]
kernel = "kernel"
grid = [12]
block = ["warp_size"]
args = ["x", "y", "i32(n)"]
"#;

pub fn row_sum(project: &Project, name: &str, head: &str, [width, step, term]: [&str; 3]) {
    let body = ROW_SUM.replace("WIDTH", width).replace("STEP", step).replace("TERM", term);
    project.spec(name, ROW_SPEC).write(&format!("kernels/{name}.cu"), &format!("{head}\n{body}"));
}

#[track_caller]
pub fn has_causes(ran: &Ran, expected: &[(&str, &str)]) {
    for (test, causes) in expected {
        let found = ran.result(test)["causes"].as_array().unwrap().iter();
        let found = Vec::from_iter(found.map(|cause| cause.as_str().unwrap()));
        assert_eq!(found.join(" "), *causes, "{test}:\n{}", ran.text);
    }
}

/// With no NVRTC, so that no value is followed and the experiments alone must tell.
pub fn untraced(project: &Project, args: &[&str]) -> Ran {
    project.write(".cuda/lib/libnvrtc.so.13", "");
    project.finish(project.command(args).env("CUDA_PATH", project.path(".cuda")))
}

pub fn on_the_host(project: &Project) -> Ran {
    untraced(project, &["explain", "--reference", "cpu", "--backend", "cpu:wave64"])
}

pub fn in_example(name: &str, args: &[&str]) -> Ran {
    let project = Project::new();
    let mut command = project.command(&[&["explain"], args].concat());
    project.finish(command.current_dir(repository().join("examples").join(name)))
}

#[test]
fn each_kind_of_drift_is_named_against_a_backend_and_against_a_gpus_golden() {
    let ran = in_example("drift", &["--backend", "sim:gfx942"]);
    let Some(ran) = ran.unless_unavailable() else { return };
    has_causes(ran.exits(0).says("round tanhf differently"), &DRIFT);
    let ran = in_example("drift", &["-r", "cpu", "-b", "sim:gfx942", "--filter", "two_causes"]);
    has_causes(ran.exits(0), &[DRIFT[4]]);
}

#[test]
fn each_port_fault_that_has_a_cause_is_given_it() {
    let mut args = vec![".", "--reference", "cpu", "--backend", "sim:gfx942"];
    args.extend(PORT_FAULTS.iter().flat_map(|(test, _)| ["--filter", test]));
    let Some(ran) = in_example("port-faults", &args).unless_unavailable() else { return };
    has_causes(ran.exits(1), &PORT_FAULTS);
}

#[test]
#[ignore = "needs a GPU"]
fn a_gpu_against_the_host_shows_its_math_library_and_its_atomics() {
    let filters = ["--filter", "tanh", "--filter", "atomic"];
    let ran = in_example("drift", &[&["-r", "gpu", "-b", "cpu:wave64"][..], &filters].concat());
    has_causes(ran.exits(0), &[DRIFT[0], DRIFT[3]]);
}

#[test]
fn a_wrong_sum_is_told_from_a_reordered_one_whatever_the_tolerance() {
    let project = Project::new();
    let per_side = "#ifdef __HIP_PLATFORM_AMD__\n#define LANES 64\n#else\n#define LANES 32\n#endif";
    row_sum(&project, "inexact_terms", "", ["warpSize", "warpSize / 2", "expf"]);
    row_sum(&project, "width_by_macro", per_side, ["LANES", "LANES / 2", ""]);
    row_sum(&project, "half_the_wave", "", ["warpSize", "16", "expf"]);
    has_causes(
        on_the_host(&project).exits(0),
        &[
            ("inexact_terms", "summation-order"),
            ("width_by_macro", "summation-order"),
            ("half_the_wave", "warp-size"),
        ],
    );
}

#[test]
fn what_no_experiment_accounts_for_is_unknown_and_the_same_bits_have_no_cause() {
    let project = Project::new();
    let branch = "\n#ifdef __HIP_PLATFORM_AMD__\nif (i < n) y[i] = expf(x[i]) + i % 2;\n#else\n\
                  if (i < n) y[i] = expf(x[i]);\n#endif";
    project.spec("branch", SPEC).kernel("branch", branch).spec("same", SPEC).kernel("same", TWICE);
    has_causes(on_the_host(&project).exits(1), &[("branch", "unknown"), ("same", "")]);
}

#[test]
fn the_first_launch_to_diverge_and_the_side_nearer_the_oracle_are_named() {
    let project = Project::new();
    let launch = |name: &str| {
        let launch = &SPEC[SPEC.find("[[launch]]").unwrap()..];
        launch.replace("\"kernel\"", &format!("\"{name}\""))
    };
    let host = "[host]\nsource = \"truth.cpp\"\n\
                oracle = { function = \"truth\", args = [\"x\", \"y\", \"i32(n)\"] }\n\
                [hip]\nflags = [\"-ffp-contract=off\"]\n";
    let kernel = |name: &str, value: &str| {
        format!(
            "__global__ void {name}(const float* x, float* y, int n) {{\n\
             int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) y[i] = {value}; }}\n"
        )
    };
    let kernels = [("kernel", "2 * x[i]"), ("square", "x[i] * x[i] + y[i]"), ("halve", "y[i] / 2")];
    project
        .spec("chain", &[SPEC, &launch("square"), &launch("halve"), host].concat())
        .write("kernels/chain.cu", &kernels.map(|(name, value)| kernel(name, value)).concat())
        .write(
            "kernels/truth.cpp",
            "void truth(const double* x, double* y, int n) {\n\
             for (int i = 0; i < n; ++i) y[i] = (x[i] * x[i] + 2 * x[i]) / 2; }",
        );
    let ran = on_the_host(&project);
    has_causes(ran.exits(0), &[("chain", "fma-contraction")]);
    ran.says("the first to diverge is 2 of 3, `square`").says("for `y`, cpu is nearer the truth");
}

#[test]
fn the_command_that_a_failure_prints_explains_it() {
    let project = Project::new();
    row_sum(&project, "sum", "", ["warpSize", "16", ""]);
    project.edit("kernels/sum.kernel.toml", "atol = 1e6", "atol = 1e-3");
    let ran = project.warpdiff(&["fuzz", "--backend", "cpu:wave64", "--cases", "4"]);
    let why = ran.exits(1).result("sum")["why"].as_str().unwrap();
    let words = Vec::from_iter(why.split(' ').skip(1));
    has_causes(project.warpdiff(&words).exits(1), &[("sum", "warp-size")]);
}

/// The same on both sides, but for `ON_ONE(a, b)`, which is `b` on the HIP side.
const SIDED: &str = "#ifdef __HIP_PLATFORM_AMD__
#define ON_ONE(a, b) b
#else
#define ON_ONE(a, b) a
#endif
__device__ float cut(float x) { return __uint_as_float(__float_as_uint(x) & ~15u); }
";

/// A thread sums a row of `x` into `y`, by the statements in `body`.
pub fn thread_sum(project: &Project, name: &str, [dtype, ctype]: [&str; 2], body: &str) {
    let spec = ROW_SPEC.replace("f32", dtype).replace("12", "40").replace("[\"warp_size\"]", "[1]");
    // `explain` then has fewer builds to make.
    let spec = spec + "[cuda]\nflags = ['--fmad=false']\n[hip]\nflags = ['-ffp-contract=off']";
    let header = match dtype {
        "bf16" => "#include <cuda_bf16.h>",
        "f16" => "#include <cuda_fp16.h>",
        _ => "",
    };
    let source = format!(
        "{header}\n{SIDED}__global__ void kernel(const {ctype}* x, {ctype}* y, int n) {{\n\
         x += blockIdx.x * n; y += blockIdx.x;\n{body}\n}}"
    );
    project.spec(name, &spec.replace("min = 300, max = 310", "min = 24, max = 30"));
    project.write(&format!("kernels/{name}.cu"), &source);
}

#[test]
fn lost_bits_are_not_taken_for_another_order() {
    let project = Project::new();
    let sum = |of: &str, term: &str| {
        format!("{of} s = 0; for (int c = 0; c < n; ++c) s += {term}; *y = s;")
    };
    let (float, bf16) = (["f32", "float"], ["bf16", "__nv_bfloat16"]);
    let rounded = "float t = float(x[0]) + float(x[1]);\n\
                   *y = ON_ONE(t, float(__float2bfloat16(t))) + float(x[2]);";
    thread_sum(&project, "rounded", bf16, rounded);
    thread_sum(&project, "accumulator", float, &sum("ON_ONE(double, float)", "x[c]"));
    thread_sum(&project, "cut", float, "*y = ON_ONE(x[0] + x[1], cut(x[0] + x[1])) + x[2];");
    thread_sum(&project, "backwards", float, &sum("float", "x[ON_ONE(c, n - 1 - c)]"));
    let halves = "__half s = 0.0f; for (int c = 0; c < n; ++c) s = __hadd(s, x[ON_ONE(c, n - 1 - c)]); *y = s;";
    thread_sum(&project, "backwards_in_half", ["f16", "__half"], halves);
    has_causes(
        on_the_host(&project).exits(0),
        &[
            ("rounded", "unknown"),
            ("accumulator", "unknown"),
            ("cut", "unknown"),
            ("backwards", "summation-order"),
            ("backwards_in_half", "summation-order"),
        ],
    );
}

#[test]
fn a_row_that_is_divided_by_a_reordered_sum_needs_no_oracle() {
    let project = Project::new();
    row_sum(&project, "norm", "#define SQUARE(x) x * x", ["warpSize", "warpSize / 2", "SQUARE"]);
    let scaled = "for (int c = threadIdx.x; c < n; c += warpSize)\n\
                  y[blockIdx.x * n + c] = x[blockIdx.x * n + c] * rsqrtf(sum / n);";
    project.edit("kernels/norm.cu", "if (threadIdx.x == 0) y[blockIdx.x] = sum;", scaled);
    project.edit("kernels/norm.kernel.toml", "shape = [12],", "shape = [12, 'n'],");
    has_causes(on_the_host(&project).exits(0), &[("norm", "summation-order")]);
}
