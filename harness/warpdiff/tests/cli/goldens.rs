//! Recording goldens, and what becomes of them.

use crate::project::{Project, SPEC, TWICE};
use std::fs;

const RECORD: [&str; 3] = ["record", "--backend", "cpu"];
const FORCE: [&str; 4] = ["record", "--backend", "cpu", "--force"];

#[test]
fn recording_twice_changes_no_byte() {
    let project = Project::recorded("cpu", &["k"]);
    let before = project.files("golden");
    project.warpdiff(&RECORD).exits(0).says("unchanged");
    project.warpdiff(&FORCE).exits(0);
    assert_eq!(project.files("golden"), before);
    fs::remove_dir_all(project.path("golden")).unwrap();
    project.warpdiff(&RECORD).exits(0);
    assert_eq!(project.files("golden"), before);
}

#[test]
fn a_golden_is_replaced_only_with_force() {
    let project = Project::recorded("cpu", &["k"]);
    let before = project.files("golden");
    project.kernel("k", "if (i < n) y[i] = 4 * x[i];");
    project.run("cpu").exits(1);
    // Doubling a float adds one to its exponent, which is 2^23 ULP.
    project
        .warpdiff(&RECORD)
        .exits(2)
        .gives("k", "error/golden")
        .says("up to 8388608 ULP")
        .says("--force");
    assert_eq!(project.files("golden"), before);
    project.warpdiff(&FORCE).exits(0).says("replaced");
    project.run("cpu").exits(0);
    assert_eq!(project.files("golden").len(), before.len(), "the old files go");
}

#[test]
fn a_nondeterministic_golden_that_still_passes_is_kept() {
    let project = Project::recorded("cpu", &["k"]);
    let before = project.files("golden");
    project.edit("kernels/k.kernel.toml", "cases = 4", "cases = 4\ndeterministic = false");
    project.kernel("k", "if (i < n) y[i] = __int_as_float(__float_as_int(2 * x[i]) + 1);");
    project.warpdiff(&RECORD).exits(0).says("still passes");
    assert_eq!(project.files("golden"), before);
}

#[test]
fn a_failed_recording_leaves_the_old_golden() {
    let project = Project::recorded("cpu", &["k"]);
    let before = project.files("golden");
    project.kernel("k", "if (i < n && i < 299) y[i] = x[i];");
    project.warpdiff(&FORCE).exits(1).gives("k", "fail/unwritten");
    assert_eq!(project.files("golden"), before);
}

#[test]
fn a_golden_is_stale_once_its_inputs_or_shapes_change_and_not_before() {
    let project = Project::recorded("cpu", &["k"]);
    project.spec(
        "k",
        &SPEC.replace("max = 300", "max = 900").replace("128", "64").replace("ulp = 2", "ulp = 0"),
    );
    project.run("cpu").exits(0);
    for (old, new) in [
        ("[1.0, 2.0]", "[1.0, 3.0]"),
        (r#"["n"], tolerance"#, r#"["n", 1], tolerance"#),
        ("[params]", "[params]\nm = { values = [1] }"),
    ] {
        project.spec("k", &SPEC.replace(old, new));
        project
            .run("cpu")
            .exits(2)
            .gives("k", "error/golden")
            .says("stale")
            .says("warpdiff record --filter k --exact --backend cpu --force");
    }
}

#[test]
fn a_missing_or_damaged_golden_says_how_to_mend_it() {
    let project = Project::recorded("cpu", &["damaged", "whole"]);
    project.spec("missing", SPEC).kernel("missing", TWICE);
    let (path, mut bytes) = project
        .files("golden/damaged")
        .into_iter()
        .find(|(path, _)| path.extension().is_some_and(|e| e == "safetensors"))
        .unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(path, bytes).unwrap();
    let ran = project.run("cpu");
    ran.exits(2)
        .gives("whole", "pass")
        .gives("damaged", "error/golden")
        .gives("missing", "error/golden");
    ran.says("restore it from version control").says("warpdiff record --filter missing");
    project.warpdiff(&RECORD).exits(2).gives("missing", "pass").gives("damaged", "error/golden");
    project.warpdiff(&FORCE).exits(0);
    project.run("cpu").exits(0);
}

#[test]
fn goldens_that_no_spec_owns_are_named() {
    let project = Project::recorded("cpu", &["kept", "other", "removed"]);
    fs::remove_file(project.path("kernels/removed.kernel.toml")).unwrap();
    for args in [
        &["run", "-b", "cpu"][..],
        &["run", "-b", "cpu", "kernels/kept.kernel.toml"],
        &["run", "-b", "cpu", "--filter", "kept"],
    ] {
        project.warpdiff(args).exits(0).says("nothing tests them: removed\n");
    }
}
