//! Choosing tests and backends.

use crate::project::{Project, Ran, SPEC};
use std::collections::BTreeSet;

/// Runs with every GPU hidden, so that the result is the same on any machine.
fn without_gpus(project: &Project, args: &[&str]) -> Ran {
    project.finish(
        project.command(args).env("CUDA_VISIBLE_DEVICES", "").env("HIP_VISIBLE_DEVICES", "-1"),
    )
}

#[test]
fn a_backend_that_is_not_there_is_exit_3_and_the_others_still_run() {
    let project = Project::recorded("cpu", &["k"]);
    for missing in ["cuda", "hip", "gpu"] {
        without_gpus(&project, &["run", "--backend", missing, "--backend", "cpu"])
            .exits(3)
            .gives("k", "pass");
        without_gpus(&project, &["doctor", "--backend", missing]).exits(3);
    }
    without_gpus(&project, &["doctor"]).exits(0).says("cpu:wave64");
}

#[test]
fn without_a_gpu_the_default_emulates_both_sides() {
    let ran = without_gpus(&Project::recorded("cpu", &["k"]), &["run"]);
    let sides: Vec<_> = ran
        .exits(0)
        .results()
        .iter()
        .map(|result| (result["arch"].as_str().unwrap(), result["emulated"] == true))
        .collect();
    assert_eq!(sides, [("sm_90", true), ("gfx942", true)]);
}

#[test]
fn one_bad_spec_is_that_tests_error() {
    let project = Project::recorded("cpu", &["bad", "good"]);
    project.spec("bad", &SPEC.replace("tolerance", "tolerence"));
    project
        .run("cpu")
        .exits(2)
        .gives("good", "pass")
        .gives("bad", "error/spec")
        .says("bad.kernel.toml:7")
        .says("`tolerance`");
    project.warpdiff(&["list"]).exits(2).says("good").says("recorded on");
}

#[test]
fn bad_usage_is_exit_2() {
    let project = Project::recorded("cpu", &["k"]);
    for (args, cause) in [
        (&["record"][..], "must be named"),
        (&["record", "-b", "auto"], "must be named"),
        (&["record", "-b", "cpu", "-b", "cpu:wave64"], "one backend"),
        (&["run", "-b", "rocm"], "the backends are"),
        (&["run", "-b", "cpu+nope"], "nope"),
        (&["run", "--filter", "k", "--filter", "typo"], "typo matches none"),
        (&["run", "--shard", "0/2"], "from 1 to N"),
        (&["run", "-D", "=1"], "not a macro"),
    ] {
        project.warpdiff(args).exits(2).says(cause);
    }
    Project::new().write("kernels/notes.txt", "").run("cpu").exits(2).says("no NAME.kernel.toml");
}

#[test]
fn shards_cover_each_test_once_and_an_empty_one_passes() {
    let project = Project::recorded("cpu", &["a", "b"]);
    let mut seen = BTreeSet::new();
    for shard in ["1/3", "2/3", "3/3"] {
        for result in project.warpdiff(&["run", "-b", "cpu", "--shard", shard]).exits(0).results() {
            assert!(seen.insert(result["test"].to_string()));
        }
    }
    assert_eq!(seen.len(), 2);
}

#[test]
fn a_test_has_one_name_from_any_folder() {
    let project = Project::recorded("cpu", &["k"]);
    let mut command = project.command(&["run", "k.kernel.toml", "-b", "cpu"]);
    project.finish(command.current_dir(project.path("kernels"))).exits(0).gives("k", "pass");
}
