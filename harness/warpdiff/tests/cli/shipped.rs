//! The shipped suite, against the goldens from a real GPU.

use crate::project::{Project, on_every_device, repository};

on_every_device!(the_suite_passes_with_no_skip);

fn the_suite_passes_with_no_skip(backend: &str) {
    let project = Project::new();
    let ran =
        project.finish(project.command(&["run", "--backend", backend]).current_dir(repository()));
    assert!(ran.exits(0).results().len() >= 20);
    for result in ran.results() {
        assert_eq!(result["status"], "pass", "{result}");
        assert!(
            result["reference"].as_str().unwrap().starts_with("recorded on NVIDIA"),
            "{result}"
        );
    }
    assert_eq!(ran.json["warnings"], serde_json::json!([]));
}

#[test]
fn the_suite_passes_with_64_lanes() {
    the_suite_passes_with_no_skip("cpu:wave64");
}

#[test]
fn the_suite_passes_in_each_architectures_machine_code() {
    crate::sim::simulators().iter().for_each(|backend| the_suite_passes_with_no_skip(backend));
}

#[test]
#[ignore = "slow"]
fn the_suite_passes_under_clang_where_hiprtc_is_the_default() {
    if crate::sim::simulators().contains(&"sim:gfx950") {
        the_suite_passes_with_no_skip("sim:gfx942+clang");
    }
}

#[test]
fn the_goldens_stay_small_enough_to_commit() {
    let goldens = Project::new().files(repository().join("golden").to_str().unwrap());
    assert!((1..10_000_000).contains(&goldens.values().map(Vec::len).sum::<usize>()));
}
