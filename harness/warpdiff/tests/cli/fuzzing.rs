//! `fuzz`, shrinking in `run`, and tests that could not fail.

use crate::project::{Project, Ran, SPEC, TWICE, on_every_device};
use serde_json::{Value, json};

on_every_device!(
    a_variant_is_held_to_every_case_however_they_are_batched,
    a_rare_memory_fault_is_found_among_many_cases_and_shrunk,
    a_hang_is_not_tried_again_and_the_other_side_goes_on,
    a_crash_is_shrunk,
    no_case_sees_what_another_left_in_a_variable,
);

/// Wrong with 64 lanes, from the 38th element on.
pub const WRONG_AT_64: &str = "if (i < n) y[i] = x[i] * (warpSize == 64 && i >= 37 ? 3 : 2);";

pub fn project(body: &str) -> Project {
    let project = Project::new();
    project.spec("k", &format!("{SPEC}[variant.bad]\ndefines = {{ BAD = \"1\" }}\n"));
    project.kernel("k", body);
    project
}

pub fn fuzz(project: &Project, flags: &[&str]) -> Ran {
    project.warpdiff(&[&["fuzz", "--reference", "cpu", "--backend", "cpu:wave64"], flags].concat())
}

/// Fuzzes a backend against a build of its own that does `flaw` after its work.
fn against_itself(backend: &str, flaw: &str, edit: (&str, &str)) -> (Value, Value) {
    let project = project(&format!("{TWICE}\n#ifdef BAD\n{flaw}\n#endif"));
    project.edit("kernels/k.kernel.toml", edit.0, edit.1);
    let variant = format!("{backend}+bad");
    let flags = ["--cases", "1500", "--seed", "5", "--jobs", "3"];
    let ran = project.warpdiff(&[&["fuzz", "-r", backend, "-b", &variant], &flags[..]].concat());
    let [bad, reference] = ran.exits(1).results() else { panic!("{}", ran.text) };
    assert_eq!((&reference["status"], &reference["cases"]), (&json!("pass"), &json!(1500)));
    (bad.clone(), json!([bad["kind"], bad["params"]["n"]]))
}

const AS_IT_IS: (&str, &str) = ("", "");

fn a_variant_is_held_to_every_case_however_they_are_batched(backend: &str) {
    let (result, found) = against_itself(backend, "if (n == 257 && i == 7) y[i] = 0;", AS_IT_IS);
    assert_eq!((found, &result["cases"]), (json!(["mismatch", 257]), &json!(1500)));
    let project = project("");
    let spec = project.path("kernels/k.kernel.toml");
    let test =
        warpdiff_suite::Project::find(&project.path("")).unwrap().test_at(&spec, "k").unwrap();
    let is_257 = |case: &warpdiff_suite::Recipe| json!(case.params)["n"] == 257;
    let count = test.fresh_cases(5).take(1500).map(Result::unwrap).filter(is_257).count();
    assert_eq!(result["failed_cases"], count);
}

fn a_rare_memory_fault_is_found_among_many_cases_and_shrunk(backend: &str) {
    for (flaw, kind) in [
        ("if (n % 64 == 63 && i == n) y[i] = 0;", "out-of-bounds"),
        ("if (n % 64 == 63 && i == 0) *const_cast<float*>(x) = 0;", "input-modified"),
    ] {
        assert_eq!(against_itself(backend, flaw, AS_IT_IS).1, json!([kind, 63]));
    }
}

fn a_hang_is_not_tried_again_and_the_other_side_goes_on(backend: &str) {
    let flaw = "while (n % 64 == 63 && *(const volatile float*)x > 0) {}";
    let (result, found) = against_itself(backend, flaw, ("cases = 4", "timeout = 2"));
    assert_eq!((&found[0], &result["failed_cases"]), (&json!("timeout"), &json!(1)));
    assert_eq!(found[1].as_i64().unwrap() % 64, 63);
}

fn a_crash_is_shrunk(backend: &str) {
    let (result, found) = against_itself(backend, "if (n > 2) *(volatile float*)8 = 0;", AS_IT_IS);
    assert!(matches!(found[0].as_str(), Some("crash" | "out-of-bounds")), "{result}");
    assert_eq!(found[1], 3);
}

fn no_case_sees_what_another_left_in_a_variable(backend: &str) {
    let project = project(&format!("{TWICE} if (i == 0 && n == 257) y[0] = calls++;"));
    project
        .write("kernels/k.cu", &format!("__device__ int calls;\n{}", project.read("kernels/k.cu")));
    project.warpdiff(&["fuzz", "-r", "cpu:wave64", "-b", backend, "--cases", "600"]).exits(0);
}

#[test]
fn the_printed_seed_gives_the_same_run_whatever_the_threads() {
    let project = project(WRONG_AT_64);
    let timeless = |ran: &Ran| {
        let mut results = ran.exits(1).results().to_vec();
        results.iter_mut().for_each(|result| result["seconds"] = Value::Null);
        results
    };
    let first = fuzz(&project, &["--cases", "300", "--jobs", "1"]);
    let seed = first.json["seed"].to_string();
    first.says(&format!("--seed {seed}")).says("why      warpdiff explain warpdiff-out/k/");
    assert_eq!(first.result("k")["params"]["n"], 38);
    let again = fuzz(&project, &["--cases", "300", "--jobs", "5", "--seed", &seed]);
    assert_eq!(timeless(&again), timeless(&first));
}

#[test]
fn a_fault_of_the_reference_is_its_own_and_leaves_nothing_to_compare() {
    let project = project("if (i < n && warpSize == 64) y[i] = x[i];");
    let ran = fuzz(&project, &["--cases", "9"]);
    assert_eq!(ran.exits(1).result_on("k", "cpu")["kind"], "unwritten");
    let other = ran.result_on("k", "cpu:wave64");
    assert_eq!((&other["status"], &other["cases"]), (&json!("skip"), &json!(9)));
}

#[test]
fn shrinking_keeps_the_kind_and_can_be_turned_off() {
    // The smaller cases mismatch, which must not take the place of the fault.
    let project = project("if (i < n && (warpSize == 32 || i < 99)) y[i] = x[i] * warpSize;");
    let least = |flags: &[&str]| {
        let ran = fuzz(&project, &[&["--cases", "2"], flags].concat());
        ran.exits(1).gives("k", "fail/unwritten").result("k")["params"]["n"].clone()
    };
    assert_eq!([least(&[]), least(&["--shrink-time", "0"])], [100, 300]);
}

#[test]
fn a_time_alone_bounds_the_run_and_no_time_is_too_short_for_the_two_ends() {
    let project = project(TWICE);
    assert_eq!(fuzz(&project, &["--time", "0"]).exits(0).result("k")["cases"], 2);
    assert_eq!(fuzz(&project, &["--time", "1e9", "--cases", "7"]).result("k")["cases"], 7);
    fuzz(&project, &["--time", "nan"]).exits(2).says("a number of seconds");
    fuzz(&project, &["--cases", "0"]).exits(2);
    project.warpdiff(&["fuzz", "--reference", "golden"]).exits(2).says("`warpdiff run`");
    project.warpdiff(&["fuzz", "--reference", "auto"]).exits(2).says("one backend");
}

#[test]
fn what_the_spec_expects_holds_in_fuzz_too() {
    let project = project(WRONG_AT_64);
    let expecting = |outcome| {
        let table = format!("[[expect]]\narch = 'gfx942'\nreason = 'Known'\noutcome = '{outcome}'");
        project.spec("k", &format!("{SPEC}{table}"));
    };
    expecting("fail");
    fuzz(&project, &["--cases", "2"]).exits(0).gives("k", "expected-failure/mismatch");
    project.warpdiff(&["fuzz", "-r", "cpu:wave64", "-b", "cpu", "--cases", "2"]).exits(0);
    expecting("skip");
    fuzz(&project, &["--cases", "2"]).exits(2).says("nothing was compared");
}

#[test]
fn run_shrinks_against_cpu_only_once_that_agrees_with_the_golden() {
    let project = Project::recorded("cpu", &["k"]);
    let ran = project.kernel("k", WRONG_AT_64).run("cpu:wave64");
    let result = ran.exits(1).says("which agreed with the golden").result("k");
    assert_eq!([&result["params"]["n"], &result["shrunk_from"]["n"]], [38, 63]);

    let ran =
        project.kernel("k", "if (i < n) y[i] = x[i] * (i >= 37 ? warpSize : 2);").run("cpu:wave64");
    let result = ran.exits(1).says("fails this case too").says("recorded on").result("k");
    assert_eq!([&result["params"]["n"], &result["shrunk_from"]], [&json!(63), &Value::Null]);
}

#[test]
fn a_test_that_could_not_fail_is_an_error() {
    let project = Project::recorded("cpu", &["k"]);
    let is_vacuous = |ran: Ran| _ = ran.exits(2).gives("k", "error/spec").says("could not fail");
    // The outputs lie between 2 and 4.
    project.edit("kernels/k.kernel.toml", "ulp = 2", "atol = 4.0");
    is_vacuous(project.run("cpu"));
    is_vacuous(fuzz(&project, &["--cases", "9"]));
    project.warpdiff(&["run", "--backend", "cpu", "--bitwise"]).exits(0);
    project.edit("kernels/k.kernel.toml", "atol = 4.0", "atol = 3.9").run("cpu").exits(0);

    let record = || project.warpdiff(&["record", "--backend", "cpu", "--force"]);
    project.spec("k", SPEC).kernel("k", "if (i < n) y[i] = n % 2 ? 0.0f : sqrtf(-x[i]);");
    is_vacuous(record());
    project.kernel("k", "if (i < n) y[i] = i == 299 ? 1.0f : 0.0f;");
    record().exits(0);
}
