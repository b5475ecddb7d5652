//! The worker's standard streams, arranged so that the user's code can't touch the protocol.

use std::fs::File;
use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::sync::OnceLock;

/// The pipe behind [`Printed`], and the worker's process.
static PRINTED: OnceLock<(RawFd, u32)> = OnceLock::new();

/// The streams that the worker was started with, and what has replaced its stdout.
pub struct Streams {
    pub requests: File,
    pub replies: File,
    pub printed: Printed,
}

/// What kernels and host functions print.
pub struct Printed(PipeReader);

impl Printed {
    /// Everything since the last call, up to the size of a pipe.
    pub fn take(&mut self) -> String {
        // SAFETY: a null stream asks for all of C's streams to be flushed.
        unsafe { libc::fflush(std::ptr::null_mut()) };
        let mut bytes = Vec::new();
        // This ends in `WouldBlock`, with all that there was read.
        let _ = self.0.read_to_end(&mut bytes);
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

/// Moves the protocol to private descriptors. Stdin then reads nothing, and stdout is a pipe that
/// drops what does not fit, so a kernel that prints without end neither blocks nor fills a disk.
pub fn take_over() -> io::Result<Streams> {
    let requests = io::stdin().as_fd().try_clone_to_owned()?.into();
    let replies = io::stdout().as_fd().try_clone_to_owned()?.into();
    let nothing = File::open("/dev/null")?;
    let (reader, writer) = io::pipe()?;
    let no_core = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the descriptors are open for the whole block, and `no_core` is a valid limit.
    let statuses = unsafe {
        [
            libc::fcntl(reader.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK),
            libc::fcntl(writer.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK),
            libc::dup2(nothing.as_raw_fd(), libc::STDIN_FILENO),
            libc::dup2(writer.as_raw_fd(), libc::STDOUT_FILENO),
            // A crashing kernel is a test result, and should leave no core file in the user's tree.
            libc::setrlimit(libc::RLIMIT_CORE, &no_core),
        ]
    };
    if statuses.contains(&-1) {
        return Err(io::Error::last_os_error());
    }
    _ = PRINTED.set((reader.as_raw_fd(), std::process::id()));
    Ok(Streams { requests, replies, printed: Printed(reader) })
}

/// Sends C's `stderr` to [`Printed`] too, and has what is there become the worker's last words if
/// it exits or crashes. Host code often prints why it stops, and then stops.
pub fn keep_host_output() {
    unsafe extern "C" {
        static mut stdout: *mut libc::FILE;
        static mut stderr: *mut libc::FILE;
    }
    extern "C" fn pass_on() {
        // A forked child has the same handlers, and the text is not its own.
        let Some(&(pipe, _)) = PRINTED.get().filter(|it| it.1 == std::process::id()) else {
            return;
        };
        let mut bytes = [0u8; 1 << 10];
        // A thread that prints without end must not keep the worker alive.
        for _ in 0..64 {
            // SAFETY: both calls stay within `bytes`, and are allowed in a signal's handler.
            unsafe {
                let count = libc::read(pipe, bytes.as_mut_ptr().cast(), bytes.len());
                libc::write(libc::STDERR_FILENO, bytes.as_ptr().cast(), count.max(0) as usize);
            }
        }
    }
    extern "C" fn at_exit() {
        // SAFETY: a null stream stands for every open one.
        unsafe { libc::fflush(std::ptr::null_mut()) };
        pass_on();
    }
    extern "C" fn at_signal(signal: libc::c_int) {
        pass_on();
        // SAFETY: no pointers. The shim's handler may have called this one, and must not run again.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
    // SAFETY: glibc lets a program assign its streams, and no other thread is printing. Zeros are a
    // valid `sigaction`, and the handlers last as long as the process.
    unsafe {
        libc::setvbuf(stdout, std::ptr::null_mut(), libc::_IONBF, 0);
        stderr = stdout;
        libc::atexit(at_exit);
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = at_signal as *const () as usize;
        action.sa_flags = libc::SA_ONSTACK;
        for signal in [libc::SIGABRT, libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL] {
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

/// Ends the process and any compiler that it started. No exit handler runs, since a vendor's
/// would wait for a kernel that hangs.
pub fn exit_with_children() -> ! {
    // SAFETY: these calls take no pointers. The group is signalled only if it is this worker's own.
    unsafe {
        if libc::getpgrp() == libc::getpid() {
            libc::kill(0, libc::SIGKILL);
        }
        libc::_exit(0)
    }
}
