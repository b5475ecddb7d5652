//! The GPU language itself, against what an NVIDIA GPU made of it.

use crate::project::{Project, on_every_device, repository};

on_every_device!(the_language_behaves_as_recorded);

fn conforms(backend: &str, compiler: Option<&str>, passes: usize) {
    let project = Project::new();
    let mut command = project.command(&["run", "--backend", backend]);
    command.current_dir(repository().join("conformance"));
    command.envs(compiler.map(|compiler| ("WARPDIFF_CXX", compiler)));
    let Some(ran) = project.finish(&mut command).unless_unavailable() else { return };
    let passed = ran.exits(0).results().iter().filter(|result| result["status"] == "pass");
    let recorded = |result: &&serde_json::Value| {
        result["reference"].as_str().unwrap().starts_with("recorded on NVIDIA")
    };
    assert!(passed.filter(recorded).count() >= passes, "{}", ran.text);
}

fn the_language_behaves_as_recorded(backend: &str) {
    conforms(backend, None, if backend == "cpu" { 20 } else { 12 });
}

#[test]
#[ignore = "slow"]
fn what_does_not_depend_on_the_vendor_holds_with_64_lanes_and_clang() {
    conforms("cpu:wave64", Some("clang++"), 15);
}
