//! One worker process, seen from outside.

use crate::cache::Cache;
use crate::protocol::{self, GREETING, Reply, Request};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

/// How often a wait looks up to see whether the user has interrupted it.
const POLL: Duration = Duration::from_millis(50);
/// How long a killed worker gets to go. One that is stuck in a GPU driver may never.
const REAPING: Duration = Duration::from_secs(10);
/// How much of the end of a worker's stderr is kept, to explain its death.
const LAST_WORDS: usize = 4096;

/// Starts workers, and holds what they share.
pub struct Launcher {
    program: PathBuf,
    cache: PathBuf,
    /// The workers' `TMPDIR`, so that a killed one leaves no litter.
    scratch: tempfile::TempDir,
    interrupted: Arc<AtomicBool>,
}

impl Launcher {
    /// Workers will be `program worker`. Once `interrupted` is set, every wait for one ends.
    pub fn new(program: PathBuf, interrupted: Arc<AtomicBool>) -> io::Result<Self> {
        let scratch = tempfile::Builder::new().prefix("warpdiff-").tempdir()?;
        let writable = |root: &PathBuf| {
            std::fs::create_dir_all(root).and_then(|()| tempfile::tempfile_in(root)).is_ok()
        };
        let cache =
            Cache::default_root().and_then(|root| std::path::absolute(root).ok()).filter(writable);
        let cache = cache.unwrap_or_else(|| scratch.path().join("cache"));
        Ok(Self { program, cache, scratch, interrupted })
    }

    /// The compile cache's folder, unless none can be written and it lasts only for this run.
    pub fn lasting_cache(&self) -> Option<&Path> {
        (!self.cache.starts_with(self.scratch.path())).then_some(&self.cache)
    }

    /// Whether the user has asked to stop.
    pub fn interrupted(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }

    pub(super) fn spawn(&self) -> Result<Worker, Lost> {
        let failed = |error: io::Error| {
            Lost::Died(format!("could not start ({}: {error})", self.program.display()))
        };
        let mut child = Command::new(&self.program)
            .arg("worker")
            .env("WARPDIFF_CACHE", &self.cache)
            .env("TMPDIR", self.scratch.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            // Its own group: Ctrl-C reaches only us, and a kill reaches its compilers too.
            .process_group(0)
            .spawn()
            .map_err(failed)?;
        let (Some(requests), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(failed(io::ErrorKind::BrokenPipe.into()));
        };
        // Bounded, so that a fast worker can't pile its outputs up in our memory.
        let (sender, replies) = mpsc::sync_channel(8);
        let (last_sender, last_words) = mpsc::channel();
        let worker = Worker {
            child,
            status: None,
            requests,
            replies,
            last_words,
            interrupted: self.interrupted.clone(),
        };
        std::thread::Builder::new()
            .spawn(move || forward_replies(stdout, &sender))
            .map_err(failed)?;
        std::thread::Builder::new()
            .spawn(move || last_sender.send(tail(stderr)))
            .map_err(failed)?;
        Ok(worker)
    }
}

fn forward_replies(stdout: impl Read, sender: &mpsc::SyncSender<io::Result<Reply>>) {
    let mut stdout = BufReader::with_capacity(1 << 16, stdout);
    let mut greeting = Vec::new();
    let _ = (&mut stdout).take(200).read_until(b'\n', &mut greeting);
    if !greeting.is_empty() && greeting != GREETING.as_bytes() {
        let why =
            format!("expected {GREETING:?}, and read {:?}", String::from_utf8_lossy(&greeting));
        let _ = sender.send(Err(io::Error::new(io::ErrorKind::InvalidData, why)));
        return;
    }
    loop {
        let reply = protocol::receive(&mut stdout);
        let ended = reply.is_err();
        if sender.send(reply).is_err() || ended {
            return;
        }
    }
}

fn tail(mut stream: impl Read) -> String {
    let (mut kept, mut chunk) = (Vec::new(), [0; LAST_WORDS]);
    while let Ok(count @ 1..) = stream.read(&mut chunk) {
        kept.extend(&chunk[..count]);
        kept.drain(..kept.len().saturating_sub(LAST_WORDS));
    }
    String::from_utf8_lossy(&kept).trim().to_owned()
}

/// Why a worker gave no answer. It is of no more use.
#[derive(Debug)]
pub(super) enum Lost {
    /// How, to follow a subject: `died of SIGSEGV`.
    Died(String),
    TimedOut(Duration),
    Interrupted,
}

impl Lost {
    pub fn confused() -> Self {
        Self::Died("gave an answer that does not fit the question".into())
    }
}

/// A worker. Dropping it kills it.
pub(super) struct Worker {
    child: Child,
    status: Option<ExitStatus>,
    requests: ChildStdin,
    replies: Receiver<io::Result<Reply>>,
    last_words: Receiver<String>,
    interrupted: Arc<AtomicBool>,
}

impl Worker {
    pub fn send(&mut self, request: &Request) -> Result<(), Lost> {
        protocol::send(&mut self.requests, request).map_err(|error| self.died(&error))
    }

    pub fn receive(&mut self, patience: Duration) -> Result<Reply, Lost> {
        let start = Instant::now();
        loop {
            if self.interrupted.load(Ordering::Relaxed) {
                return Err(Lost::Interrupted);
            }
            match self.replies.recv_timeout(POLL.min(patience)) {
                Ok(reply) => return reply.map_err(|error| self.died(&error)),
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(self.died(&io::ErrorKind::UnexpectedEof.into()));
                }
                Err(RecvTimeoutError::Timeout) if start.elapsed() >= patience => {
                    return Err(Lost::TimedOut(patience));
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
    }

    pub fn ask(&mut self, request: &Request, patience: Duration) -> Result<Reply, Lost> {
        self.send(request)?;
        self.receive(patience)
    }

    fn died(&mut self, error: &io::Error) -> Lost {
        // Its stderr closes as it exits. Killing it any sooner would hide how it was ending.
        let words = self.last_words.recv_timeout(Duration::from_secs(1));
        let status = self.stop();
        let how = match (error.kind(), status.map(|status| (status.code(), status.signal()))) {
            (io::ErrorKind::UnexpectedEof | io::ErrorKind::BrokenPipe, Some((Some(code), _))) => {
                format!("ended its process with status {code}")
            }
            (io::ErrorKind::UnexpectedEof | io::ErrorKind::BrokenPipe, Some((_, Some(signal)))) => {
                format!("died of {}", describe_signal(signal))
            }
            _ => format!("broke the worker's protocol: {error}"),
        };
        match words.or_else(|_| self.last_words.recv_timeout(Duration::from_secs(1))) {
            Ok(words) if !words.is_empty() => Lost::Died(format!("{how}\n{words}")),
            _ => Lost::Died(how),
        }
    }

    /// Kills the worker and its children, without waiting.
    pub fn kill(&self) {
        if self.status.is_none() {
            // SAFETY: no pointers. The child is not reaped, so its number still names its own group.
            unsafe { libc::kill(-(self.child.id() as libc::pid_t), libc::SIGKILL) };
        }
    }

    /// Waiting matters: a GPU is not free of a hung kernel until its process has gone.
    fn stop(&mut self) -> Option<ExitStatus> {
        self.kill();
        let start = Instant::now();
        while self.status.is_none() && start.elapsed() < REAPING {
            self.status = self.child.try_wait().ok()?;
            if self.status.is_none() {
                std::thread::sleep(Duration::from_micros(200).max(start.elapsed() / 16));
            }
        }
        self.status
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.stop();
    }
}

fn describe_signal(signal: i32) -> String {
    match signal {
        libc::SIGSEGV => "SIGSEGV (an invalid address, or a stack overflow)".into(),
        libc::SIGBUS => "SIGBUS (an invalid address)".into(),
        libc::SIGFPE => "SIGFPE (an integer division by zero or overflow)".into(),
        libc::SIGILL | libc::SIGTRAP => "a trap or an illegal instruction".into(),
        libc::SIGABRT => "SIGABRT".into(),
        libc::SIGKILL => "SIGKILL (perhaps for want of memory)".into(),
        other => format!("signal {other}"),
    }
}
