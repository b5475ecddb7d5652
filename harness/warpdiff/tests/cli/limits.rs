//! What asks for too much is refused before it takes any memory, and each limit can be moved.

use crate::project::{Project, Ran, SPEC, TWICE};
use std::os::unix::process::CommandExt;

/// Runs with 512 MiB of data at most, on one thread so that a machine's size does not matter.
fn capped(project: &Project, args: &[&str], setting: Option<(&str, &str)>) -> Ran {
    let mut command = project.command(args);
    let cap = libc::rlimit { rlim_cur: 512 << 20, rlim_max: 512 << 20 };
    // SAFETY: `setrlimit` may be called between `fork` and `exec`, and reads one struct.
    unsafe {
        command.pre_exec(move || match libc::setrlimit(libc::RLIMIT_DATA, &cap) {
            0 => Ok(()),
            _ => Err(std::io::Error::last_os_error()),
        });
    }
    project.finish(command.env("RAYON_NUM_THREADS", "1").envs(setting))
}

#[test]
fn a_spec_over_a_limit_is_refused_and_names_the_setting() {
    let deep = |depth: usize| format!("{}n{}", "(".repeat(depth), ")".repeat(depth));
    let matrix = |axes: usize| {
        let axes = (0..axes).map(|axis| format!("A{axis} = [\"a\", \"b\"]\n"));
        format!("{SPEC}[matrix]\n{}", String::from_iter(axes))
    };
    let shaped = |shape: &str| SPEC.replace("[\"n\"]", &format!("[\"{shape}\"]"));
    for (variable, huge, modest) in [
        ("WARPDIFF_MAX_BUFFER_BYTES", shaped("n << 40"), shaped("n")),
        ("WARPDIFF_MAX_EXPRESSION_DEPTH", shaped(&deep(1_000_000)), shaped(&deep(5))),
        ("WARPDIFF_MAX_MATRIX_TESTS", matrix(60), matrix(2)),
    ] {
        let project = Project::new();
        project.spec("k", &huge).kernel("k", TWICE);
        capped(&project, &["record", "--backend", "cpu"], None).exits(2).says(variable);
        project.spec("k", &modest);
        capped(&project, &["list"], Some((variable, "100"))).exits(0);
        capped(&project, &["list"], Some((variable, "3"))).exits(2).says("over the limit of 3");
        capped(&project, &["list"], Some((variable, "lots"))).exits(2).says("whole number");
    }
}

#[test]
fn a_header_over_the_limit_is_not_read() {
    let project = Project::new();
    let length = 1u64 << 30;
    std::fs::write(project.path("a.safetensors"), [&length.to_le_bytes()[..], b"{"].concat())
        .unwrap();
    let file = std::fs::File::options().write(true).open(project.path("a.safetensors"));
    file.unwrap().set_len(length + 8).unwrap();
    let ran = capped(&project, &["diff", "a.safetensors", "a.safetensors"], None);
    ran.exits(2).says("WARPDIFF_MAX_HEADER_BYTES");
}

#[test]
fn a_case_that_the_memory_cannot_hold_costs_one_test() {
    let project = Project::recorded("cpu", &["small"]);
    project.spec("large", &SPEC.replace("[\"n\"]", "[\"n + (1 << 30)\"]")).kernel("large", TWICE);
    let ran = capped(&project, &["record", "--backend", "cpu", "--jobs", "1"], None);
    ran.exits(2).gives("small", "pass").gives("large", "error/spec").says("memory");
}
