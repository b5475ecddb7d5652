//! Host code in this process: a library's function, called on a thread of its own.

use crate::serve::wire::EventKind;
use crate::serve::{self, Fork, Listener, Process, Ready, Step, broken};
use crate::shim::{CORE, Shim};
use crate::{BadAddress, Call, Handler, Host, Library, Protection};
use libloading::os::unix::{Library as Loaded, RTLD_LOCAL, RTLD_NOW};
use std::cell::Cell;
use std::ffi::{CString, c_char};
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::sync::{Once, mpsc};
use warpdiff_hal::{Fault, Kind};
use warpdiff_simt::SharedWords;

/// Host code keeps arrays on its stack, and expects at least a main thread's 8 MiB.
const STACK: usize = 64 << 20;

/// The shim in this process, and the thread on which host code runs. A process can have only one.
/// Between runs that thread waits for requests, so this is always a [`Host`].
pub struct Hosted {
    listener: Listener,
    /// This process, and then its forks.
    processes: Vec<Process>,
    serving: &'static AtomicI32,
    /// Whether the thread was left in the middle of a run.
    is_parked: bool,
}

type Work = Box<dyn FnOnce() + Send>;

impl Hosted {
    /// Loads the shim, so that a library which is loaded later finds it under the vendors' sonames.
    pub fn start(shim: &Shim) -> Result<Self, Fault> {
        static IS_STARTED: AtomicBool = AtomicBool::new(false);
        if IS_STARTED.swap(true, Ordering::SeqCst) {
            return Err(Fault::new(Kind::Resource, "this worker has run host code already").fatal());
        }
        let core = load(&shim.folder.join(CORE))?;
        for library in Library::all() {
            load(&shim.path(library))?;
        }
        // SAFETY: these are the types that link.cpp gives them, and it is never unloaded.
        let (host, serving) = unsafe {
            let host = core.get::<unsafe extern "C" fn(*const c_char)>("warpdiff_host");
            let serving = core.get::<*mut i32>("warpdiff_serving");
            (*host.map_err(not_loaded)?, AtomicI32::from_ptr(*serving.map_err(not_loaded)?))
        };
        let listener = Listener::new().map_err(broken)?;
        let name = CString::new(listener.name()).map_err(|error| broken(error.into()))?;
        let thread = std::thread::Builder::new().name("host code".into()).stack_size(STACK);
        let run = move || {
            keep_children_in_group();
            // SAFETY: the name is a C string.
            unsafe { host(name.as_ptr()) }
        };
        thread.spawn(run).map_err(broken)?;
        let mut hosted = Self { listener, processes: Vec::new(), serving, is_parked: false };
        hosted.serve_until(EventKind::Ready, &mut Unready)?;
        Ok(hosted)
    }

    /// Runs `work` on the host thread, and serves its calls and those of the threads that it starts.
    /// Host code can't be unwound, so after a fault the thread stays where it is, and the fault is fatal.
    pub fn run<T: Send + 'static>(
        &mut self,
        handler: &mut dyn Handler,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Fault> {
        extern "C" fn invoke(work: *mut Work) -> u64 {
            // SAFETY: it is the box that `run` gave up, and this is its only use.
            (unsafe { Box::from_raw(work) })();
            0
        }
        let gone = || Fault::new(Kind::Crash, "the thread that runs host code has gone").fatal();
        let (sender, result) = mpsc::channel();
        let work: Box<Work> = Box::new(Box::new(move || _ = sender.send(work())));
        if std::mem::replace(&mut self.is_parked, true) {
            return Err(gone());
        }
        self.serving.store(1, Ordering::SeqCst);
        let is_started =
            self.processes[0].start(invoke as *const () as u64, Box::into_raw(work) as u64);
        let served =
            if is_started { self.serve_until(EventKind::Answer, handler) } else { Err(gone()) };
        self.serving.store(0, Ordering::SeqCst);
        served.map_err(Fault::fatal)?;
        self.is_parked = false;
        result.try_recv().map_err(|_| gone())
    }

    fn serve_until(&mut self, awaited: EventKind, handler: &mut dyn Handler) -> Result<(), Fault> {
        let mut turn = 0;
        loop {
            match serve::wait(&self.listener, self.processes.iter(), None, &mut turn)? {
                Ready::Process { process: 0, socket } => {
                    match self.processes[0].step(socket, handler)? {
                        Step::Waits(said) if said == awaited => return Ok(()),
                        Step::Ended => {
                            return Err(Fault::new(
                                Kind::Crash,
                                "the host code closed warpdiff's files",
                            ));
                        }
                        _ => {}
                    }
                }
                Ready::Process { process, socket } => {
                    if self.processes[process].step(socket, &mut Fork)? == Step::Ended {
                        self.processes.remove(process);
                    }
                }
                _ => self.processes.extend(self.listener.accept(None).map_err(broken)?),
            }
        }
    }
}

/// The handler before any host code has been loaded.
struct Unready;

impl Handler for Unready {
    fn call(&mut self, call: &Call, _: &mut dyn Host) -> Result<u64, Fault> {
        Err(call.unsupported())
    }
}

fn load(path: &Path) -> Result<&'static Loaded, Fault> {
    // SAFETY: the shim's initialiser asks nothing of its caller.
    let library = unsafe { Loaded::open(Some(path), RTLD_NOW | RTLD_LOCAL) };
    Ok(Box::leak(Box::new(library.map_err(not_loaded)?)))
}

fn not_loaded(error: libloading::Error) -> Fault {
    let why = std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
    Fault::new(Kind::Resource, format!("can't load the runtime's shim: {why}"))
}

impl Host for Hosted {
    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), BadAddress> {
        self.processes[0].read(address, into)
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), BadAddress> {
        self.processes[0].write(address, bytes)
    }

    fn map(&mut self, size: u64) -> Option<(u64, SharedWords)> {
        self.processes[0].map(size)
    }

    fn unmap(&mut self, address: u64, size: u64) {
        self.processes[0].unmap(address, size);
    }

    fn protect(&mut self, range: Range<u64>, protection: Protection) -> Result<(), BadAddress> {
        self.processes[0].protect(range, protection)
    }

    fn call_back(
        &mut self,
        function: u64,
        args: &[u64],
        nested: &mut dyn Handler,
    ) -> Result<u64, Fault> {
        let result = self.processes[0].call_back(function, args, nested);
        self.is_parked |= result.is_err();
        result.map_err(Fault::fatal)
    }

    fn constant(&mut self, text: &str) -> u64 {
        self.processes[0].constant(text)
    }

    fn print(&mut self, bytes: &[u8]) {
        self.processes[0].print(bytes);
    }
}

/// Has every process that this thread starts from now on stay in the worker's process group, which
/// is killed with the worker: `setsid` and `setpgid` seem to succeed, and do nothing. A child of
/// `fork` also dies with this thread, since it holds the worker's pipes open.
pub fn keep_children_in_group() {
    thread_local!(static IS_KEPT: Cell<bool> = const { Cell::new(false) });
    extern "C" fn in_child() {
        if IS_KEPT.get() {
            // SAFETY: no pointers.
            unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
        }
    }
    if IS_KEPT.replace(true) {
        return;
    }
    static AT_FORK: Once = Once::new();
    // SAFETY: the handler makes one system call.
    AT_FORK.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
    let step = |code: u32, jt, k| libc::sock_filter { code: code as u16, jt, jf: 0, k };
    let mut filter = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ, 2, libc::SYS_setsid as u32),
        step(libc::BPF_JMP | libc::BPF_JEQ, 1, libc::SYS_setpgid as u32),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ERRNO),
    ];
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    // SAFETY: the kernel copies the filter. Both calls change this thread alone, and what it starts.
    let status = unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &raw const program)
    };
    if status != 0 {
        tracing::debug!("no seccomp filter: {}", std::io::Error::last_os_error());
    }
}
