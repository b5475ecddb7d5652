//! What `exec` does with a program's processes, and with its calls on a real GPU.

use crate::project::Project;
use std::path::Path;
use std::time::Duration;

#[test]
fn a_daemon_does_not_outlive_a_worker_that_is_killed() {
    let project = Project::new();
    // The shell's parent is the keeper, and that one's is the worker.
    let script = "setsid sleep 600 & echo $! > daemon; read _ _ _ worker _ < /proc/$PPID/stat; \
                  kill -9 $worker; sleep 600";
    let ran = project.warpdiff(&["exec", "--backend", "sim:sm_90", "--", "sh", "-c", script]);
    let Some(ran) = ran.unless_unavailable() else { return };
    ran.exits(1).says("SIGKILL");
    let daemon = Path::new("/proc").join(project.read("daemon").trim());
    for _ in (0..6000).take_while(|_| daemon.exists()) {
        std::thread::sleep(Duration::from_millis(10));
    }
    assert!(!daemon.exists());
}

#[test]
#[ignore = "needs a GPU"]
fn a_real_gpu_is_watched_as_a_simulator_is() {
    let project = Project::new();
    project.write("watched.cu", include_str!("sources/watched.cu"));
    let exec = |flags: &[&str], mode| {
        project
            .warpdiff(&[&["exec", "watched.cu", "--backend", "gpu"], flags, &["--", mode]].concat())
    };
    for mode in ["copies", "managed", "read"] {
        exec(&["--reference", "sim:sm_90"], mode).exits(0);
    }
    exec(&[], "graph").exits(0);
    exec(&[], "refused").exits(1).gives("watched", "fail/resource").says("never read this error");
    exec(&[], "fault").exits(1).gives("watched", "fail/out-of-bounds").says("`add`");
}

#[test]
fn a_reference_that_is_the_backend_itself_gets_a_warning() {
    let both = ["exec", "--reference", "sim:sm_90", "--backend", "sim:sm_90", "--", "true"];
    let Some(ran) = Project::new().warpdiff(&both).unless_unavailable() else { return };
    ran.says("there is no other backend to compare with");
}
