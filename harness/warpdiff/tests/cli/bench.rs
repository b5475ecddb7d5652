//! `bench` times real GPUs, and nothing else.

use crate::project::{Project, SPEC, TWICE};

#[test]
fn an_emulator_is_not_timed() {
    let project = Project::new();
    project.spec("a", SPEC).kernel("a", TWICE);
    project.warpdiff(&["bench", "--backend", "cpu"]).exits(2).says("real GPUs only");
}

#[test]
#[ignore = "needs a GPU"]
fn the_pinned_case_is_timed_and_a_broken_kernel_is_not() {
    let project = Project::new();
    project.spec("a", &format!("{SPEC}[[case]]\nn = 7\n")).kernel("a", TWICE);
    project.spec("idle", SPEC).kernel("idle", "");
    let ran = project.warpdiff(&["bench", "--samples", "20"]);
    ran.exits(1).gives("a", "pass").gives("idle", "fail/unwritten");
    let (result, timing) = (ran.result("a"), &ran.result("a")["timing"]);
    assert_eq!((&result["params"]["n"], &timing["samples"]), (&7.into(), &20.into()));
    let [low, median, high] = ["low", "median", "high"].map(|key| timing[key].as_f64().unwrap());
    assert!(0.0 < low && low <= median && median <= high, "{timing}");
    assert!(ran.result("idle")["timing"].is_null());
}
