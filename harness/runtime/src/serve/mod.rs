//! warpdiff's end of the connection to the shim.
//!
//! A process greets the [`Listener`], and is given a number and a window of shared memory. Each of
//! its threads then connects to the listener's name with that number added. A thread sends an event,
//! and obeys requests until it is told to resume. One event is served at a time.

mod events;
mod protections;
mod requests;
mod window;
pub(crate) mod wire;

pub(crate) use events::Fork;

use crate::caller::Callers;
use crate::{Caller, Handler, Thread, Touch};
use protections::Protections;
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;
use std::time::Instant;
use warpdiff_hal::{Fault, Kind, Side};
use window::{Pages, Window};
use wire::EventKind;

/// The variable that gives a program the listener's name.
pub const VARIABLE: &str = "WARPDIFF_RUNTIME";

/// Where processes that have loaded the shim connect.
pub struct Listener {
    name: String,
    socket: UnixListener,
}

impl Listener {
    /// One with a new name.
    pub fn new() -> io::Result<Self> {
        let name = format!("warpdiff-{:016x}", random());
        Ok(Self { socket: wire::listen(&name)?, name })
    }

    /// What to put in [`VARIABLE`].
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Waits for a connection, which is for [`Process::greet`].
    pub fn connection(&self) -> io::Result<UnixStream> {
        Ok(self.socket.accept()?.0)
    }

    pub(crate) fn accept(&self, side: Option<Side>) -> io::Result<Option<Process>> {
        Process::greet(self.connection()?, &self.name, side)
    }
}

/// A process that has loaded the shim.
pub struct Process {
    pub(crate) id: u32,
    side: Option<Side>,
    pub(crate) is_fork: bool,
    /// Closes when the process ends.
    lifeline: UnixStream,
    threads: UnixListener,
    window: Window,
    links: Vec<Link>,
    /// The link whose thread waits for the event that is being served.
    current: usize,
    /// Whether that thread has gone.
    is_lost: bool,
    thread_count: u32,
    protections: Protections,
    /// Kept for as long as the process has them, by its address for them.
    mapped: HashMap<u64, Arc<Pages>>,
    constants: HashMap<String, u64>,
    callers: Callers,
    last_served: Instant,
    pub(crate) crash: Option<Crash>,
}

/// The connection to one thread.
struct Link {
    socket: UnixStream,
    thread: Option<Thread>,
    /// Where each `<<<>>>` is whose arguments are still being evaluated.
    pushed: Vec<Caller>,
    /// Where the one is whose launch comes next.
    popped: Option<Caller>,
}

/// The last signal that a process had for something that it did. It may yet have survived it.
pub(crate) struct Crash {
    pub signal: i32,
    pub touch: Touch,
    pub explanation: Option<Fault>,
}

/// What came of serving one socket.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Served,
    /// A thread has said this, which is not for a handler, and waits.
    Waits(EventKind),
    Ended,
}

impl Process {
    /// Answers a connection to the listener of this name. `None` if it is not from the shim, or its
    /// process has died already. A call of a vendor other than `side` will be a fault.
    pub fn greet(lifeline: UnixStream, name: &str, side: Option<Side>) -> io::Result<Option<Self>> {
        let Some(id) = wire::peer(&lifeline) else { return Ok(None) };
        let hello = wire::receive(&lifeline).filter(|event| event.kind == EventKind::Hello);
        let Some(hello) = hello else { return Ok(None) };
        let (number, window) = (random(), Window::new()?);
        let threads = wire::listen(&format!("{name}-{number}"))?;
        Ok(wire::send_file(&lifeline, number, window.file()).then(|| Self {
            id,
            side,
            is_fork: hello.values[0] != 0,
            lifeline,
            threads,
            window,
            links: Vec::new(),
            current: 0,
            is_lost: false,
            thread_count: 0,
            protections: Protections::default(),
            mapped: HashMap::new(),
            constants: HashMap::new(),
            callers: Callers::new(id),
            last_served: Instant::now(),
            crash: None,
        }))
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// Serves it until it ends, or until the handler gives a fault.
    pub fn serve(&mut self, handler: &mut dyn Handler) -> Result<(), Fault> {
        let mut ready = 0;
        loop {
            ready = wire::wait(&self.sockets(), ready + 1).map_err(broken)?;
            if self.step(ready, handler)? == Step::Ended {
                return Ok(());
            }
        }
    }

    /// All that it may speak on, in the order that [`Self::step`] numbers them.
    pub(crate) fn sockets(&self) -> Vec<BorrowedFd<'_>> {
        let links = self.links.iter().map(|link| link.socket.as_fd());
        links.chain([self.threads.as_fd(), self.lifeline.as_fd()]).collect()
    }

    /// Serves the socket that is ready.
    pub(crate) fn step(&mut self, ready: usize, handler: &mut dyn Handler) -> Result<Step, Fault> {
        if ready > self.links.len() {
            return Ok(Step::Ended);
        }
        if ready == self.links.len() {
            let (socket, _) = self.threads.accept().map_err(broken)?;
            if wire::peer(&socket).is_some() {
                self.links.push(Link { socket, thread: None, pushed: Vec::new(), popped: None });
            }
            return Ok(Step::Served);
        }
        (self.current, self.is_lost) = (ready, false);
        let is_alive = match wire::receive(&self.links[ready].socket) {
            Some(event) if matches!(event.kind, EventKind::Answer | EventKind::Ready) => {
                return Ok(Step::Waits(event.kind));
            }
            Some(event) => match self.handle(&event, handler) {
                // What the handler made of requests that failed is beside the point.
                Err(_) if self.is_lost => false,
                served => served?,
            },
            None => false,
        };
        if !is_alive {
            self.links.remove(ready);
            // Until the next event there is no thread to ask.
            self.is_lost = true;
        }
        Ok(Step::Served)
    }

    /// Has the waiting thread start a function, and does not wait for it.
    pub(crate) fn start(&mut self, function: u64, argument: u64) -> bool {
        self.last_served = Instant::now();
        !self.is_lost
            && wire::send(
                &self.links[self.current].socket,
                wire::Request::Invoke,
                &[function, argument],
            )
    }
}

/// Waits for a listener, for any of these processes, or for one more socket.
pub(crate) fn wait<'a>(
    listener: &Listener,
    processes: impl Iterator<Item = &'a Process>,
    other: Option<BorrowedFd>,
    turn: &mut usize,
) -> Result<Ready, Fault> {
    let mut all = vec![(listener.socket.as_fd(), Ready::Listener)];
    for (process, sockets) in processes.map(Process::sockets).enumerate() {
        let numbered = sockets.into_iter().enumerate();
        all.extend(numbered.map(|(socket, fd)| (fd, Ready::Process { process, socket })));
    }
    all.extend(other.map(|other| (other, Ready::Other)));
    let sockets = Vec::from_iter(all.iter().map(|&(socket, _)| socket));
    *turn = wire::wait(&sockets, *turn + 1).map_err(broken)?;
    Ok(all[*turn].1)
}

/// Which socket can be read.
#[derive(Clone, Copy)]
pub(crate) enum Ready {
    Listener,
    Process { process: usize, socket: usize },
    Other,
}

fn random() -> u64 {
    RandomState::new().hash_one(())
}

pub(crate) fn broken(error: io::Error) -> Fault {
    Fault::new(Kind::Resource, format!("can't serve the host code: {error}"))
}
