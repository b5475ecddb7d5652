//! A stand-in for a machine with AMD GPUs, so that the tests can drive the real `hip` backend.
//!
//! Workers load the shim in place of `libamdhip64`. Each is served by the emulated runtime, in a copy
//! of the test program that ends with it, and that reads these of the worker's variables:
//!
//! | Variable | Gives | Default |
//! |---|---|---|
//! | `HIP_STANDIN_GPUS` | each GPU's architecture. One that has no simulator runs in its family's | `gfx942,gfx942` |
//! | `HIP_STANDIN_MIB` | the largest allocation | 1024 |
//! | `HIP_STANDIN_ROCM` | 6, where a fault aborts the process, or 7, where it fails every later call | 7 |
//! | `HIP_STANDIN_DEFECT` | a way in which the GPUs go wrong: see [`defect::Defect`] | none |
//! | `HIP_STANDIN_JOURNAL` | a folder in which each process lists its calls, as `GPU CALL STATUS` | none |
//!
//! Workers are killed and run no exit handler, so it is from the journal that the tests learn of
//! leaks, and of errors that the backend ignored.

mod defect;
mod machine;

use std::io::Read;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;
use warpdiff_hal::{Cache, Side};
use warpdiff_runtime::Shim;
use warpdiff_runtime::serve::{self, Listener, Process};

/// Set in a copy of the test program that is to serve the connection on its stdin.
const SERVES: &str = "HIP_STANDIN_SERVES";

/// Makes the stand-in's GPUs the only ones that a command sees.
pub fn use_stand_in(command: &mut Command) -> &mut Command {
    static SHIM: LazyLock<Shim> = LazyLock::new(|| {
        Shim::build(&Cache::new(Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"))).unwrap()
    });
    static NAME: LazyLock<String> = LazyLock::new(listen);
    command
        .env("WARPDIFF_HIP_RUNTIME", &SHIM.libraries(Side::Hip, 7)[0])
        .env(serve::VARIABLE, &*NAME);
    command
        .env("CUDA_VISIBLE_DEVICES", "")
        .env_remove("HIP_VISIBLE_DEVICES")
        .env_remove("ROCR_VISIBLE_DEVICES")
}

/// A kernel that hangs can't be stopped, so no worker is served in this process.
fn listen() -> String {
    let listener = Listener::new().unwrap();
    let name = listener.name().to_owned();
    std::thread::spawn(move || {
        loop {
            let mut server = Command::new(std::env::current_exe().unwrap());
            server
                .env(SERVES, listener.name())
                .stdin(OwnedFd::from(listener.connection().unwrap()));
            std::thread::spawn(move || server.status());
        }
    });
    name
}

/// Runs before the test harness's `main`.
#[used]
#[unsafe(link_section = ".init_array")]
static SERVE_IF_ASKED: extern "C" fn() = serve_if_asked;

extern "C" fn serve_if_asked() {
    let Ok(name) = std::env::var(SERVES) else { return };
    let connection = || UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned().unwrap());
    if let Some(mut worker) = Process::greet(connection(), &name, None).unwrap() {
        std::thread::spawn(move || {
            _ = connection().read(&mut [0]);
            end()
        });
        let mut machine = machine::Machine::of(worker.id());
        if let Err(fault) = worker.serve(&mut machine) {
            eprintln!("the stand-in can't go on: {fault}");
        }
    }
    end()
}

fn end() -> ! {
    // SAFETY: no pointers. No exit handler runs, since a kernel may still be running.
    unsafe { libc::_exit(0) }
}
