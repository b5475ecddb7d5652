//! Running a program as a child, with the shim in it.

mod keeper;

use crate::serve::{self, Crash, Fork, Listener, Process, Ready, Step, broken};
use crate::shim::{self, Shim};
use crate::{Handler, linkage};
use keeper::Keeper;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::Duration;
use warpdiff_hal::{Fault, Kind, Side};

/// A command to run.
#[derive(Clone, Debug)]
pub struct Program {
    /// The program, which is looked for as a shell would, and its arguments.
    pub argv: Vec<OsString>,
    /// Where it runs.
    pub folder: PathBuf,
    /// Variables to add to this process's.
    pub env: Vec<(OsString, OsString)>,
    /// What it reads.
    pub stdin: Vec<u8>,
    /// When it is killed. A handler that is busy then is not interrupted.
    pub timeout: Duration,
}

/// What a program's calls go to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gpu {
    /// The handler alone. The vendor's runtime is never loaded.
    Emulated(Side),
    /// The handler, which is to [forward](crate::Host::forward) them to the vendor's own runtime.
    Real(Side),
}

/// How a program ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// With this status.
    Exited(i32),
    /// Of this signal.
    Signalled(i32),
    /// It was killed when its time was up.
    TimedOut,
    /// It was killed because of a fault.
    Stopped,
}

/// A program that has gone, with every process that it started.
#[derive(Debug)]
pub struct Ran<H> {
    /// How it ended.
    pub ending: Ending,
    /// The start and the end of its stdout and stderr, together.
    pub output: String,
    /// The fault that stopped it, or what is known of its crash.
    pub fault: Option<Fault>,
    /// One for each process that used the runtime, in order. Their [`Host`](crate::Host) is now
    /// [`Departed`](crate::Departed).
    pub handlers: Vec<H>,
    /// The file that each of those processes ran.
    pub files: Vec<PathBuf>,
}

/// Runs a program to its end. `handler` is called for each of its processes that uses the runtime.
pub fn run<H: Handler>(
    shim: &Shim,
    program: &Program,
    gpu: Gpu,
    handler: &mut dyn FnMut() -> Result<H, Fault>,
) -> Result<Ran<H>, Fault> {
    let name =
        program.argv.first().ok_or_else(|| Fault::new(Kind::Spec, "there is no program to run"))?;
    if let Ok(bytes) = std::fs::read(program.folder.join(name)) {
        linkage::check_file(name.as_ref(), &bytes)?;
    }
    let listener = Listener::new().map_err(broken)?;
    let env = environment(shim, program, gpu, &listener)?;
    let cannot_run =
        |error| Fault::new(Kind::Spec, format!("can't run {}: {error}", name.display()));
    let keeper = Keeper::start(shim, program, env).map_err(cannot_run)?;
    let mut family =
        Family { living: Vec::new(), handlers: Vec::new(), files: Vec::new(), crashes: Vec::new() };
    let fault = family.serve(&listener, &keeper, gpu, handler).err();
    let (ending, output) = keeper.finish().map_err(cannot_run)?;
    let Family { living, handlers, files, mut crashes } = family;
    crashes.extend(living.into_iter().filter_map(|(process, _)| process.crash));
    // A shell gives the signal that ended its command in its own status.
    let ended_it = |crash: &&Crash| {
        [Ending::Signalled(crash.signal), Ending::Exited(128 + crash.signal)].contains(&ending)
    };
    let fault = fault.or_else(|| crashes.iter().rfind(ended_it).map(Crash::fault));
    Ok(Ran { ending, output, fault, handlers, files })
}

/// A program's processes.
struct Family<H> {
    /// Each with the index of its handler, unless it is a fork.
    living: Vec<(Process, Option<usize>)>,
    handlers: Vec<H>,
    files: Vec<PathBuf>,
    crashes: Vec<Crash>,
}

impl<H: Handler> Family<H> {
    fn serve(
        &mut self,
        listener: &Listener,
        keeper: &Keeper,
        gpu: Gpu,
        handler: &mut dyn FnMut() -> Result<H, Fault>,
    ) -> Result<(), Fault> {
        let mut turn = 0;
        loop {
            let processes = self.living.iter().map(|(process, _)| process);
            match serve::wait(listener, processes, Some(keeper.socket()), &mut turn)? {
                Ready::Other => return Ok(()),
                Ready::Listener => {
                    let side = if let Gpu::Emulated(side) = gpu { Some(side) } else { None };
                    let Some(process) = listener.accept(side).map_err(broken)? else { continue };
                    let index = (!process.is_fork).then_some(self.handlers.len());
                    self.handlers.extend(index.map(|_| handler()).transpose()?);
                    let file = || std::fs::read_link(format!("/proc/{}/exe", process.id));
                    self.files.extend(index.map(|_| file().unwrap_or_default()));
                    self.living.push((process, index));
                }
                Ready::Process { process: at, socket } => {
                    let (process, index) = &mut self.living[at];
                    let step = match *index {
                        Some(index) => process.step(socket, &mut self.handlers[index])?,
                        None => process.step(socket, &mut Fork)?,
                    };
                    if step == Step::Ended {
                        self.crashes.extend(self.living.remove(at).0.crash);
                    }
                }
            }
        }
    }
}

/// The variables that put the shim into each of the program's processes.
fn environment(
    shim: &Shim,
    program: &Program,
    gpu: Gpu,
    listener: &Listener,
) -> Result<Vec<(&'static str, OsString)>, Fault> {
    if shim.folder.as_os_str().as_encoded_bytes().iter().any(|byte| b":;$".contains(byte)) {
        let what = format!("the loader can't be given the folder {}", shim.folder.display());
        return Err(Fault::new(Kind::Resource, what)
            .help("set WARPDIFF_CACHE to one without `:`, `;` or `$`"));
    }
    let before = |name: &'static str, ours: &OsStr| {
        let given =
            program.env.iter().rfind(|(given, _)| given == name).map(|(_, value)| value.clone());
        let theirs = given.or_else(|| std::env::var_os(name)).filter(|value| !value.is_empty());
        (name, Vec::from_iter([ours].into_iter().chain(theirs.as_deref())).join(":".as_ref()))
    };
    // LD_PRELOAD would split a path at its spaces, so these libraries are named bare.
    let mut env = vec![
        (serve::VARIABLE, listener.name().into()),
        before("LD_LIBRARY_PATH", shim.folder.as_ref()),
        before("ASAN_OPTIONS", "verify_asan_link_order=0".as_ref()),
    ];
    match gpu {
        Gpu::Emulated(_) => env.extend([
            before("LD_PRELOAD", shim::CORE.as_ref()),
            before("LD_AUDIT", shim.folder.join(shim::AUDIT).as_ref()),
            ("WARPDIFF_SHIM", shim.folder.join(shim::EMULATED).into()),
        ]),
        Gpu::Real(side) => {
            env.push(before(
                "LD_PRELOAD",
                format!("{}:{}", shim::watcher(side), shim::CORE).as_ref(),
            ));
        }
    }
    Ok(env)
}
