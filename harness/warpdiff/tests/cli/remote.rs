//! `[hosts]`, through wrappers on this machine. `ci/test-ssh.sh` goes through a real sshd.

use crate::project::{Project, SPEC, TWICE, program};

/// Makes `box` a host whose command is this script, in which `"$0"` is warpdiff.
fn with_host<'a>(project: &'a Project, script: &str) -> &'a Project {
    let command = ["sh", "-c", script, program().to_str().unwrap()].map(toml::Value::from);
    project
        .write("warpdiff.toml", &format!("[hosts]\nbox = {}", toml::Value::from(command.to_vec())))
}

const PLAIN: &str = r#"echo >> connections; exec "$0" "$@""#;

/// Has the test's worker run a shell command, in which `$relay` is the relay's process, given `-D ACT`.
fn disturb(project: &Project, test: &str, settings: &str, command: &str) {
    let host = r#"[host]
source = "act.cpp"
setup = { function = "act", args = ["x"] }"#;
    project.spec(test, &format!("{}{host}\n", SPEC.replace("cases = 4", settings)));
    let source = format!(
        r#"#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
void act(double*) {{
#ifdef ACT
    char line[200];
    snprintf(line, sizeof line, "relay=%d; {command}", getppid());
    if (system(line)) abort();
#endif
}}"#
    );
    project.write("kernels/act.cpp", &source).kernel(test, TWICE);
    project.warpdiff(&["record", "--backend", "cpu"]).exits(0);
}

#[test]
fn a_host_gives_the_verdicts_of_this_machine_over_one_connection() {
    let project = Project::recorded("cpu", &["a", "b_fault", "c_hang", "d_wrong", "e"]);
    project.kernel("b_fault", "__builtin_trap();").kernel("d_wrong", "if (i < n) y[i] = x[i];");
    project.kernel("c_hang", "while (*(const volatile float*)x > 0) {}");
    project.edit("kernels/c_hang.kernel.toml", "cases = 4", "timeout = 1");
    let (here, there) = (project.run("cpu"), with_host(&project, PLAIN).run("cpu@box"));
    there
        .exits(1)
        .gives("b_fault", "fail/crash")
        .gives("c_hang", "fail/timeout")
        .gives("e", "pass");
    for (here, there) in here.results().iter().zip(there.results()) {
        assert_eq!(there["backend"], "cpu@box");
        for key in ["test", "status", "kind", "message", "params", "buffers"] {
            assert_eq!(here[key], there[key], "{key}");
        }
    }
    assert_eq!(project.read("connections"), "\n");
}

#[test]
fn outputs_far_larger_than_what_may_be_in_flight_arrive_whole() {
    let project = Project::new();
    let spec = SPEC.replace("min = 1, max = 300", "values = [5000000]").replace("= 4", "= 1");
    project.spec("k", &spec.replace("ceil_div(n, 128)", "1").replace("[128]", "[1]"));
    project.kernel("k", "for (i = 0; i < n; ++i) y[i] = 2 * x[i];");
    with_host(&project, PLAIN).warpdiff(&["record", "--backend", "cpu@box"]).exits(0);
    project.warpdiff(&["run", "--backend", "cpu", "--bitwise"]).exits(0);
}

#[test]
fn a_dropped_connection_is_not_the_kernels_failure_and_the_run_goes_on() {
    let project = Project::recorded("cpu", &["a", "c"]);
    disturb(&project, "b", "cases = 2", "kill -KILL $relay; sleep 9");
    let expect =
        "[[expect]]\nbackend = \"cpu\"\noutcome = \"fail\"\nreason = \"any failure\"\n[host]";
    with_host(&project, PLAIN).edit("kernels/b.kernel.toml", "[host]", expect);
    let run = || project.warpdiff(&["run", "--backend", "cpu@box", "--jobs", "1", "-D", "ACT"]);
    let ran = run();
    ran.exits(3).gives("a", "pass").gives("b", "error/unavailable").gives("c", "pass");
    ran.says("the connection to box was lost");

    with_host(&project, r#"mkdir once && exec "$0" "$@""#);
    run().exits(3).gives("c", "error/unavailable").says("can't reach box again");
}

#[test]
fn a_stalled_connection_is_not_a_timeout() {
    let project = Project::new();
    let stall = "kill -STOP $relay; (sleep 3; kill -CONT $relay) &";
    disturb(&project, "k", "cases = 1\ntimeout = 1", &format!("sleep 0.2; {stall}"));
    with_host(&project, PLAIN).warpdiff(&["run", "--backend", "cpu@box", "-D", "ACT"]).exits(0);
}

#[test]
fn a_banner_is_ignored_with_a_warning() {
    let project = Project::recorded("cpu", &["k"]);
    with_host(&project, r#"printf 'Welcome to box\nLast login: never'; exec "$0" "$@""#);
    project.run("cpu@box").exits(0).says("printed a banner").says("Welcome to box");
}

#[test]
fn a_host_that_cannot_serve_says_why() {
    let project = Project::recorded("cpu", &["k"]);
    for (script, words) in [
        ("echo 'Permission denied (publickey).' >&2; exit 255", "Permission denied (publickey)."),
        ("echo 'This account is closed.'", "printed \"This account is closed.\""),
        ("echo 'warpdiff relay 0.0.1 (build 0)'; cat", "it has warpdiff 0.0.1"),
        (r"printf 'warpdiff relay 0.1.0\r\n'; cat", "in a terminal"),
        (r#""$0" "$@" | { head -n 1; echo You have new mail.; cat; }"#, "printed into it"),
    ] {
        with_host(&project, script).run("auto@box").exits(3).says(words);
    }
    project.write("warpdiff.toml", r#"hosts.box = ["ssh box warpdiff"]"#);
    project.run("cpu@box").exits(3).says("one word in each string");
    project.run("cpu@bix").exits(2).says("no host `bix`").says("use one of: box");
}
