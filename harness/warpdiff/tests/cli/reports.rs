//! Reports are written however a run ends.

use crate::project::{Project, program};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

/// The number of test cases, and of those that are red.
fn junit_counts(project: &Project) -> (usize, usize) {
    let text = project.read("out/junit.xml");
    let document = roxmltree::Document::parse(&text).unwrap();
    let count = |tags: &[&str]| {
        document.descendants().filter(|node| tags.contains(&node.tag_name().name())).count()
    };
    (count(&["testcase"]), count(&["failure", "error"]))
}

fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < Duration::from_secs(120), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Starts a command whose second test hangs in `setup`, and gives the process that hangs.
fn hanging(project: &Project, args: &[&str]) -> (Child, String) {
    let stall = format!(
        "#include <cstdio>\n#include <unistd.h>\nvoid stall(double*) {{ FILE* f = fopen({:?}, \"w\"); fprintf(f, \"%d\", getpid()); fclose(f); for (;;) pause(); }}",
        project.path("pid")
    );
    project.write("pid", "").write("kernels/stall.cpp", &stall);
    let host = "[host]\nsource = \"stall.cpp\"\nsetup = { function = \"stall\", args = [\"x\"] }\n";
    project.spec("b", &format!("{}{host}", crate::project::SPEC));
    let child = project
        .command(args)
        .args(["--backend", "cpu", "--jobs", "1", "--junit", "out/junit.xml"])
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the test hangs", || !project.read("pid").is_empty());
    (child, project.read("pid"))
}

#[test]
fn a_signal_leaves_reports_that_are_not_green_and_no_worker_and_the_goldens_whole() {
    let project = Project::recorded("cpu", &["a", "b", "c"]);
    let goldens = project.files("golden");
    for (signal, args) in [
        (libc::SIGINT, &["run"][..]),
        (libc::SIGTERM, &["record", "--force"]),
        (libc::SIGKILL, &["run"]),
    ] {
        let (mut child, worker) = hanging(&project, args);
        // SAFETY: no pointers, and the child has not been reaped.
        unsafe { libc::kill(child.id() as libc::pid_t, signal) };
        let graceful = signal != libc::SIGKILL;
        assert_eq!(child.wait().unwrap().code(), graceful.then_some(2));
        assert_eq!(junit_counts(&project), (1 + usize::from(graceful), 1));
        // Where nothing reaps orphans, a dead one stays as a zombie.
        wait_until("the worker has gone", || {
            std::fs::read_to_string(format!("/proc/{worker}/stat"))
                .map_or(true, |stat| stat.contains(") Z "))
        });
        assert_eq!(project.files("golden"), goldens);
    }
}

#[test]
fn a_failure_is_in_every_report_with_a_command_that_repeats_it() {
    let project = Project::recorded("cpu", &["it's", "narrow"]);
    project.kernel("it's", "if (i < n) y[i] = x[i] * (warpSize / LANES);");
    let ran = project.warpdiff(&[
        "run",
        "-b",
        "cpu",
        "-b",
        "cpu:wave64",
        "-D",
        "LANES=(8 + 8)",
        "--label",
        "desk",
        "--junit",
        "out/junit.xml",
    ]);
    ran.exits(1).says("(emulated)");
    assert_eq!(junit_counts(&project), (4, 1));
    let failure = ran.results().iter().find(|result| result["status"] == "fail").unwrap();
    for (key, value) in
        [("backend", "cpu:wave64"), ("arch", "gfx942"), ("label", "desk"), ("kind", "mismatch")]
    {
        assert_eq!(failure[key], value);
    }
    assert_eq!((&ran.json["format"], &failure["emulated"]), (&1.into(), &true.into()));

    let script = format!(
        "warpdiff() {{ \"$0\" \"$@\" --json report.json; }}; {}",
        failure["rerun"].as_str().unwrap()
    );
    let mut shell = Command::new("sh");
    shell.args(["-c", &script]).arg(program()).current_dir(project.path(""));
    shell.envs(
        project
            .command(&[])
            .get_envs()
            .filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned()))),
    );
    let again = project.finish(&mut shell);
    again.exits(1).gives("it's", "fail/mismatch");
    assert!(again.results().iter().all(|result| result["test"] == "it's"));
}

#[test]
fn a_run_that_cannot_start_still_writes_a_red_report() {
    let project = Project::new();
    project
        .warpdiff(&["run", "no/such/folder", "--junit", "out/junit.xml"])
        .exits(2)
        .says("no/such/folder");
    assert_eq!(junit_counts(&project), (1, 1));
    project
        .write("warpdiff.toml", "kernel = \"src\"")
        .warpdiff(&["run", "--junit", "out/junit.xml"])
        .exits(2)
        .says("warpdiff.toml:1");
    assert_eq!(junit_counts(&project), (1, 1));
}

#[test]
fn a_report_that_cannot_be_written_is_an_error() {
    Project::recorded("cpu", &["k"])
        .warpdiff(&["run", "-b", "cpu", "--junit", "warpdiff.toml/junit.xml"])
        .exits(2)
        .says("junit.xml");
}
