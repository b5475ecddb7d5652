//! `[host]`: the oracle, `setup` and `normalize`.

use crate::project::{Project, SPEC, TWICE};

const RECORD: [&str; 3] = ["record", "--backend", "cpu"];

fn with_host(functions: &str, source: &str) -> Project {
    let project = Project::new();
    project
        .spec("k", &format!("{SPEC}[host]\nsource = \"host.cpp\"\n{functions}\n"))
        .kernel("k", TWICE)
        .write("kernels/host.cpp", source);
    project
}

fn with_oracle(body: &str) -> Project {
    let call = r#"oracle = { function = "truth", args = ["x", "y", "i32(n)"] }"#;
    with_host(call, &format!("void truth(const double* x, double* y, int n) {{ {body} }}"))
}

#[test]
fn record_refuses_a_result_that_the_oracle_disagrees_with() {
    let project = with_oracle("for (int i = 0; i < n; ++i) y[i] = x[i] * 2.00001;");
    project.warpdiff(&RECORD).exits(1).gives("k", "fail/mismatch").says("oracle");
    assert!(project.files("golden").is_empty());
    project.edit("kernels/host.cpp", "2.00001", "2").warpdiff(&RECORD).exits(0);
}

#[test]
fn a_broken_oracle_is_blamed_and_the_kernel_is_not() {
    with_oracle("for (int i = 1; i < n; ++i) y[i] = 2 * x[i];")
        .warpdiff(&RECORD)
        .gives("k", "error/spec")
        .says("the oracle left 1 of");
    with_oracle("for (int i = 0; i <= n; ++i) y[i] = 2;")
        .warpdiff(&RECORD)
        .gives("k", "error/spec")
        .says("past the end of `y`");
    with_oracle("__builtin_abort();")
        .warpdiff(&RECORD)
        .gives("k", "fail/crash")
        .says("the `oracle` function died of SIGABRT");
    let project = with_oracle("");
    project
        .edit("kernels/host.cpp", "double* y", "float* y")
        .warpdiff(&RECORD)
        .gives("k", "fail/compile")
        .says("k.kernel.toml:");
}

#[test]
fn setup_makes_the_inputs_and_scalars_and_a_change_to_it_makes_the_golden_stale() {
    let project = with_host(
        r#"setup = { function = "ramp", args = ["x", "i32(n)", "&count"], scalars = { count = "i64" } }
        oracle = { function = "truth", args = ["y", "i32(count)"] }"#,
        "void ramp(double* x, int n, int64_t* count) { for (*count = 0; *count < n; ++*count) x[*count] = *count + 0.5; }
        void truth(double* y, int n) { for (int i = 0; i < n; ++i) y[i] = 2 * i + 1; }",
    );
    project.edit("kernels/k.kernel.toml", r#""x", "y", "i32(n)""#, r#""x", "y", "i32(count)""#);
    project.warpdiff(&RECORD).exits(0);
    project.run("cpu:wave64").exits(0);
    project
        .edit("kernels/host.cpp", "0.5", "0.25")
        .run("cpu")
        .gives("k", "error/golden")
        .says("stale");
}

#[test]
fn normalize_forgives_order_and_extent_but_not_a_hole() {
    let project = with_host(
        r#"normalize = { function = "tidy", args = ["y", "i32(n)"] }"#,
        "#include <algorithm>\nvoid tidy(double* y, int n) { y[n - 1] = 0; if (n > 2 && y[0] > y[1]) std::swap(y[0], y[1]); }",
    );
    project.warpdiff(&RECORD).exits(0);
    project
        .kernel("k", "if (i < n - 1) y[i] = 2 * x[n > 2 && i < 2 ? 1 - i : i];")
        .run("cpu")
        .exits(0);
    project
        .kernel("k", "if (i < n && i != 7) y[i] = 2 * x[i];")
        .run("cpu")
        .gives("k", "fail/unwritten");
}
