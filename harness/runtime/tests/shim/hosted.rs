//! A library in this process. There can be only one host thread, and so only one test.

use crate::support::{BUILT, SHIM, Toy, assert_at};
use std::ffi::{CStr, c_char};
use warpdiff_hal::Kind;
use warpdiff_runtime::{Host, Hosted};

#[test]
fn a_function_runs_many_times_and_a_crash_in_it_is_a_fault() {
    let (mut hosted, mut toy) = (Hosted::start(&SHIM).unwrap(), Toy::default());
    // SAFETY: the library is the tests' own, `run` has this type, and it is never unloaded.
    let load = || unsafe {
        let library =
            Box::leak(Box::new(libloading::Library::new(BUILT.join("library.so")).unwrap()));
        *library.get::<extern "C" fn(*const c_char, usize) -> i32>("run").unwrap()
    };
    let function = hosted.run(&mut toy, load).unwrap();
    let mut run = |mode: &'static CStr| hosted.run(&mut toy, move || function(mode.as_ptr(), 0));
    for mode in [c"threads", c"fork", c"threads", c"fork"] {
        assert_eq!(run(mode), Ok(0));
    }
    assert_eq!(toy.calls.len(), 804);
    assert_eq!(hosted.c_string(c"between runs".as_ptr() as u64).unwrap(), b"between runs");

    // SAFETY: the child makes only system calls, and `status` outlives the wait.
    let left_the_group = hosted.run(&mut toy, || unsafe {
        let (group, child, mut status) = (libc::getpgrp(), libc::fork(), -1);
        if child == 0 {
            libc::setsid();
            libc::_exit((libc::getpgrp() != group).into());
        }
        libc::waitpid(child, &mut status, 0);
        status
    });
    assert_eq!(left_the_group, Ok(0));

    let fault = hosted.run(&mut toy, move || function(c"crash".as_ptr(), 0)).unwrap_err();
    assert!(fault.kind == Kind::Crash && fault.fatal, "{fault}");
    assert_at(&fault, "crash");
    assert!(hosted.run(&mut toy, || ()).is_err());
}
