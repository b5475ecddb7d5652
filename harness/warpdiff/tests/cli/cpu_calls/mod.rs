//! `[[call]]` on the `cpu` backends, which need only the host's compiler.

use crate::project::{Project, Ran};

const SPEC: &str = r#"source = "k.cu"
params = { n = { values = [70] }, mode = { values = MODES } }
[buffers]
x = { role = "in", dtype = "f32", shape = ["n"], data = { normal = [0.0, 1.0] } }
y = { role = "out", dtype = "f32", shape = ["n"] }
[[call]]
function = "twice"
args = ["y", "x", "i32(n)", "i32(mode)", "stream"]
[host]
source = "truth.cpp"
oracle = { function = "truth", args = ["y", "x", "i32(n)"] }
"#;

const TRUTH: &str =
    "void truth(double* y, const double* x, int n) { while (n--) y[n] = 2 * x[n]; }";

/// The same project each time, so that the source is built once for a backend.
fn fuzz(project: &Project, backend: &str, modes: &str) -> Ran {
    project.write("kernels/k.kernel.toml", &SPEC.replace("MODES", modes));
    project.warpdiff(&["fuzz", "--backend", backend, "--reference", "oracle", "--cases", "20"])
}

fn project() -> Project {
    let project = Project::new();
    project.write("kernels/k.cu", include_str!("launchers.cu")).write("kernels/truth.cpp", TRUTH);
    project
}

#[test]
fn launchers_work_and_their_faults_are_found() {
    let project = project();
    let right = fuzz(&project, "cpu", "[0, 1, 2, 3, 4, 100]");
    assert_eq!(right.exits(0).result_on("k", "cpu")["warnings"], serde_json::json!([]));
    for (mode, verdict, words) in [
        (101, "fail/resource", "its launch bounds allow 64"),
        (102, "fail/out-of-bounds", "k.cu:42"),
        (103, "fail/out-of-bounds", "which has been freed"),
        (104, "fail/uninitialized-read", "k.cu:40"),
        (105, "fail/crash", "k.cu:101: the host reads"),
        (106, "error/unsupported", "inline assembly"),
        (107, "fail/race", "k.cu:105"),
    ] {
        fuzz(&project, "cpu", &format!("[{mode}]")).gives("k", verdict).says(words);
    }
}

#[test]
fn the_hosts_pass_lacks_the_devices_macros() {
    let project = project();
    fuzz(&project, "cpu:wave64", "[0, 1, 2, 3, 4]").exits(0);
    fuzz(&project, "cpu:wave64", "[100]").gives("k", "fail/unwritten");
}
