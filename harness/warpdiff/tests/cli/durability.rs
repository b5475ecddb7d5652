//! `record` leaves the old golden or the new, whole, wherever it is stopped.

use crate::project::{Project, SPEC, TWICE, repository};
use std::fs;
use std::process::Command;

const FORCE: [&str; 4] = ["record", "--backend", "cpu", "--force"];

fn at_every_point(kills: bool) {
    let project = Project::new();
    let spec =
        SPEC.replace("min = 1, max = 300", "values = [100]").replace("cases = 4", "cases = 2");
    let [new, old] = ["if (i < n) y[i] = 4 * x[i];", TWICE].map(|body| {
        project.spec("k", &spec).kernel("k", body).warpdiff(&FORCE).exits(0);
        project.files("golden")
    });
    project.kernel("k", "if (i < n) y[i] = 4 * x[i];");
    // The loader splits LD_PRELOAD at spaces, which a project's folder has.
    let shim = tempfile::tempdir().unwrap();
    let (library, mark) = (shim.path().join("fault.so"), shim.path().join("struck"));
    let source = repository().join("harness/warpdiff/tests/fixtures/disk_fault.c");
    let built =
        Command::new("cc").args(["-shared", "-fPIC", "-o"]).args([&library, &source]).status();
    assert!(built.unwrap().success());

    let mut left = [0, 0];
    for point in 1.. {
        fs::remove_dir_all(project.path("golden/k")).unwrap();
        fs::create_dir(project.path("golden/k")).unwrap();
        old.iter().for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
        let mut command = project.command(&FORCE);
        command.env("LD_PRELOAD", &library).env("FAULT_AT", point.to_string());
        let ran = project
            .finish(command.env("FAULT_MARK", &mark).envs(kills.then_some(("FAULT_KILLS", "1"))));
        let now = project.files("golden");
        if fs::remove_dir(&mark).is_err() {
            assert_eq!(now, new, "a whole run clears up after those that were stopped");
            break;
        }
        let whole =
            [&old, &new].map(|files| files.iter().all(|(path, it)| now.get(path) == Some(it)));
        assert!(whole[0] || whole[1], "point {point} left {:?}", now.keys());
        left[usize::from(whole[1])] += 1;
        assert!(whole[1] || ran.json["exit"] != 0, "point {point} is green:\n{}", ran.text);
        if whole[0] && !kills {
            ran.exits(2).says("No space left");
        }
    }
    assert!(left[0] >= 10 && left[1] >= 2, "too few points were tried: {left:?}");
}

#[test]
fn sigkill_at_any_point_leaves_a_whole_golden() {
    at_every_point(true);
}

#[test]
fn a_full_disk_at_any_point_leaves_a_whole_golden() {
    at_every_point(false);
}
