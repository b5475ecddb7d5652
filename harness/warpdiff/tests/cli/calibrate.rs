//! `calibrate` proposes tolerances that harmless changes pass, and faults do not.

use crate::explain::{on_the_host, row_sum, thread_sum, untraced};
use crate::project::{Project, SPEC, TWICE};

/// Calibrates the one test, puts the proposal in its spec, and gives it.
fn adopt(project: &Project, test: &str, old: &str) -> String {
    let ran = untraced(project, &["calibrate", "--backend", "cpu"]);
    let proposed = ran.exits(0).result(test)["proposals"][0]["tolerance"].as_str().unwrap();
    project.edit(&format!("kernels/{test}.kernel.toml"), old, proposed);
    proposed.to_owned()
}

fn fuzz(project: &Project, exit: i32) {
    let args = ["fuzz", "--backend", "cpu:wave64", "--seed", "1", "--shrink-time", "0"];
    project.warpdiff(&args).exits(exit);
}

#[test]
fn a_sum_that_cancels_gets_a_scale_that_holds_on_fresh_cases() {
    let project = Project::new();
    row_sum(&project, "sum", "", ["warpSize", "warpSize / 2", ""]);
    assert!(adopt(&project, "sum", "{ atol = 1e6 }").contains("scale = \"buffer\""));
    fuzz(&project, 0);
}

/// The ROCm branch adds backwards, and then runs `after`.
fn backwards(project: &Project, after: &str) {
    let sum = "float s = 0; for (int c = 0; c < n; ++c) s += x[ON_ONE(c, n - 1 - c)];";
    thread_sum(project, "sum", ["f32", "float"], &format!("{sum} {after} *y = s;"));
}

#[test]
fn the_command_that_explain_prints_allows_for_another_order_in_a_branch() {
    let project = Project::new();
    backwards(&project, "");
    let explained = on_the_host(&project);
    let remedy = explained.result("sum")["findings"][0]["remedy"].as_str().unwrap();
    let words = Vec::from_iter(remedy.split('`').nth(1).unwrap().split(' ').skip(1));
    let ran = project.warpdiff(&words);
    let proposed = ran.exits(0).result("sum")["proposals"][0]["tolerance"].as_str().unwrap();
    project.edit("kernels/sum.kernel.toml", "{ atol = 1e6 }", proposed);
    fuzz(&project, 0);
}

#[test]
fn a_fault_beside_another_order_is_not_absorbed() {
    let project = Project::new();
    backwards(&project, "s *= ON_ONE(1.0f, 1.001f);");
    assert!(!on_the_host(&project).text.contains("calibrate"));
    assert_eq!(adopt(&project, "sum", "{ atol = 1e6 }"), "{ ulp = 0 }");
}

#[test]
fn a_fault_that_only_fresh_cases_reach_is_not_absorbed_with_another_order() {
    let project = Project::new();
    // Only `fuzz` makes rows of equal elements.
    let equal = "int same = 0; for (int c = 0; c < n; ++c) same += x[c] == x[0];";
    backwards(&project, &format!("{equal} if (same == n) s *= ON_ONE(1.0f, 1.001f);"));
    assert_ne!(adopt(&project, "sum", "{ atol = 1e6 }"), "{ ulp = 0 }");
    fuzz(&project, 1);
}

#[test]
fn a_fault_at_the_other_width_is_not_absorbed() {
    let project = Project::new();
    row_sum(&project, "sum", "", ["warpSize", "16", ""]);
    assert_eq!(adopt(&project, "sum", "{ atol = 1e6 }"), "{ ulp = 0 }");
    fuzz(&project, 1);
}

#[test]
fn an_oracle_that_disagrees_is_not_absorbed() {
    let project = Project::new();
    let host = "[host]\nsource = \"truth.cpp\"\n\
                oracle = { function = \"truth\", args = [\"x\", \"y\", \"i32(n)\"] }\n";
    let truth =
        "void truth(const double* x, double* y, int n) { while (n--) y[n] = 2.0001 * x[n]; }";
    project.spec("a", &[SPEC, host].concat()).kernel("a", TWICE).write("kernels/truth.cpp", truth);
    let ran = project.warpdiff(&["calibrate", "--backend", "cpu"]);
    ran.exits(0).says("further from its oracle").says("y: tolerance = { ulp = 0 }");
}

#[test]
fn no_tolerance_is_proposed_from_experiments_that_failed() {
    let project = Project::new();
    let cuda_only = "#ifdef __HIP_PLATFORM_AMD__\n#error CUDA only\n#endif";
    row_sum(&project, "sum", cuda_only, ["warpSize", "warpSize / 2", ""]);
    let ran = project.warpdiff(&["calibrate", "--backend", "cpu"]);
    ran.exits(2).says("these experiments failed: the order of another wave width");
    assert!(!ran.text.contains("ulp = 0"), "{}", ran.text);

    row_sum(&project, "sum", cuda_only, ["warpSize", "warpSize / 2", "expf"]);
    let ran = project.warpdiff(&["calibrate", "--backend", "cpu"]);
    ran.exits(0).says("y: tolerance").says("may be too tight");
}
