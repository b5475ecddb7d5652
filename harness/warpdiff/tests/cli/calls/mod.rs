//! `[[call]]`: the user's own host functions under test.

mod libraries;
mod signatures;

use crate::project::{Project, Ran, on_every_device, repository};
use crate::sim::simulators;
use std::path::Path;

on_every_device!(each_form_of_argument_arrives, whatever_a_function_does_costs_its_test_alone);

/// A project with these files of this folder among its kernels.
fn project_with(files: &[&str]) -> Project {
    let project = Project::new();
    for file in files.iter().chain(&["twice.host.cpp"]) {
        let path = repository().join("harness/warpdiff/tests/cli/calls").join(file);
        project.write(&format!("kernels/{file}"), &std::fs::read_to_string(path).unwrap());
    }
    project
}

fn against_the_oracle(project: &Project, backend: &str, more: &[&str]) -> Ran {
    let fuzz = ["fuzz", "--reference", "oracle", "--backend", backend, "--cases", "3"];
    project.warpdiff(&[&fuzz, more].concat())
}

fn each_form_of_argument_arrives(backend: &str) {
    let project = project_with(&["arguments.cu", "arguments.host.cpp", "arguments.kernel.toml"]);
    against_the_oracle(&project, backend, &[]).exits(0).gives("arguments", "pass");
}

fn whatever_a_function_does_costs_its_test_alone(backend: &str) {
    let project = project_with(&["conduct.cu", "conduct.kernel.toml"]);
    project.edit("kernels/conduct.kernel.toml", "\"hangs\", ", "");
    let ran = against_the_oracle(&project, backend, &[]);
    ran.exits(1);
    for (conduct, verdict, words) in [
        ("sound", "pass", ""),
        ("cached", "pass", ""),
        ("forks", "pass", ""),
        ("unread", "fail/resource", "`twice` left the error"),
        ("fails", "fail/crash", "`twice` returned 801, and success is 0"),
        ("throws", "fail/crash", "`twice` threw an exception: bad shape"),
        ("exits", "fail/crash", "`twice`"),
        ("aborts", "fail/crash", "`twice`"),
        ("crashes", "fail/crash", "invalid address"),
        ("overruns", "fail/out-of-bounds", "`y`"),
    ] {
        let test = format!("conduct.{conduct}");
        let words = if conduct == "unread" && backend != "gpu" { "2048" } else { words };
        let result = ran.gives(&test, verdict).result(&test).to_string();
        assert!(result.contains(words), "no {words:?} in {result}");
    }
    ran.says("no <b>luck</b>").says("giving up").says("out of range");
    if backend != "gpu" {
        ran.gives("conduct.checked", "fail/out-of-bounds").gives("conduct.astray", "fail/race");
    }

    let children = project.read("children");
    let is_alive = |child: &&str| {
        let state = std::fs::read_to_string(Path::new("/proc").join(child).join("stat"));
        state.is_ok_and(|state| state.contains(") S "))
    };
    assert!(!children.is_empty());
    assert_eq!(children.lines().find(is_alive), None);

    project.edit("kernels/conduct.kernel.toml", "timeout = 60", "timeout = 1");
    project.edit("kernels/conduct.kernel.toml", "\"forks\"", "\"hangs\"");
    let ran = against_the_oracle(&project, backend, &["--filter", "conduct.hangs"]);
    ran.exits(1).gives("conduct.hangs", "fail/timeout").says("`twice` did not finish");
}

#[test]
fn a_side_stream_or_a_staging_buffer_must_be_ordered_with_the_given_stream() {
    let project = project_with(&["side_streams.cu", "side_streams.kernel.toml"]);
    let ran = against_the_oracle(&project, "cpu", &[]);
    for (way, verdict, words) in [
        ("joined", "pass", ""),
        ("unforked", "fail/race", "the work before the call"),
        ("unjoined", "fail/race", "the work after the call"),
        ("staged", "pass", ""),
        ("restaged", "fail/race", "the launch of `scale`"),
        ("peeked", "fail/race", "`cudaMemcpyAsync`"),
    ] {
        let test = format!("side_streams.{way}");
        let result = ran.gives(&test, verdict).result_on(&test, "cpu").to_string();
        assert!(result.contains(words), "no {words:?} in {result}");
    }
}

#[test]
fn each_form_of_argument_arrives_on_a_simulator() {
    if simulators().contains(&"sim:gfx950") {
        each_form_of_argument_arrives("sim:gfx942");
    }
}

#[test]
fn a_golden_of_a_retyped_launch_shows_the_rows_that_the_launcher_skips() {
    let project = project_with(&["eight_rows.cu", "eight_rows.kernel.toml"]);
    let spec = project.read("kernels/eight_rows.kernel.toml");
    let launch = r#"[[launch]]
kernel = "first_column"
grid = ["rows"]
block = [256]
args = ["y", "x", "i32(rows)", "i32(cols)"]"#;
    project.spec("eight_rows", &format!("{}{launch}", spec.split("[[call]]").next().unwrap()));
    project.warpdiff(&["record", "--backend", "cpu"]).exits(0);

    project.spec("eight_rows", &spec).run("cpu").exits(0);
    project.run("cpu:wave64").exits(1).gives("eight_rows", "fail/unwritten");
    project.warpdiff(&["run", "--backend", "cpu:wave64", "-D", "FIXED"]).exits(0);

    // Four waves take the first four rows.
    let ran = project.warpdiff(&["fuzz", "--reference", "cpu", "--backend", "cpu:wave64"]);
    let result = ran.exits(1).result("eight_rows");
    assert_eq!(result["params"], serde_json::json!({ "rows": 5, "cols": 1 }));
    let replayed = project.warpdiff(&["replay", result["case"].as_str().unwrap()]);
    replayed.exits(1).gives("eight_rows", "fail/unwritten");
}
