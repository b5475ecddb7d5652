//! One worker, seen from outside.

use super::greeting;
use super::process::Process;
use super::remote::{Incoming, Outgoing, Stream};
use crate::protocol::{self, GREETING, Reply, Request};
use std::io::{self, BufReader, Read, Write};
use std::process::{ChildStdin, ChildStdout};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

/// How often a wait looks up to see whether the user has interrupted it.
pub(super) const POLL: Duration = Duration::from_millis(50);

/// Why a worker gave no answer. It is of no more use.
#[derive(Debug)]
pub(super) enum Lost {
    Died {
        /// Words that follow a subject: `died of SIGSEGV`.
        how: String,
        /// The end of its stderr.
        last_words: String,
        /// The signal that ended it, if one did.
        signal: Option<i32>,
    },
    TimedOut(Duration),
    /// Its host can't be reached, which is no fault of the test's. The whole message.
    CutOff(String),
    Interrupted,
}

impl Lost {
    /// A death of which the worker itself said nothing.
    pub fn silently(how: impl Into<String>) -> Self {
        Self::Died { how: how.into(), last_words: String::new(), signal: None }
    }

    /// Whether the machine ended it, for want of memory or disk.
    pub fn ran_out_of_room(&self) -> bool {
        let Self::Died { last_words, signal, .. } = self else { return false };
        matches!(*signal, Some(libc::SIGKILL | libc::SIGXFSZ))
            || warpdiff_cxx::diagnostics::tells_of_exhaustion(last_words)
    }

    pub fn confused() -> Self {
        Self::silently("gave an answer that does not fit the question")
    }
}

/// A worker. Dropping it kills it.
pub(super) struct Worker {
    /// Whether it has the kernels that keep cases on its GPU.
    pub has_resident: bool,
    /// Whether it has loaded a spec's called functions, which can't be unloaded.
    pub has_calls: bool,
    /// The jobs that it has loaded beside its own.
    pub rivals: Vec<u64>,
    transport: Transport,
    requests: Box<dyn Write + Send>,
    replies: Receiver<Heard>,
    interrupted: Arc<AtomicBool>,
}

enum Transport {
    Local(Process),
    Remote(Stream),
}

impl Worker {
    pub fn local(
        (process, requests, replies): (Process, ChildStdin, ChildStdout),
        interrupted: Arc<AtomicBool>,
    ) -> io::Result<Self> {
        Self::new(Transport::Local(process), Box::new(requests), replies, interrupted)
    }

    pub fn remote(
        (stream, requests, replies): (Stream, Outgoing, Incoming),
        interrupted: Arc<AtomicBool>,
    ) -> io::Result<Self> {
        Self::new(Transport::Remote(stream), Box::new(requests), replies, interrupted)
    }

    fn new(
        transport: Transport,
        requests: Box<dyn Write + Send>,
        replies: impl Read + Send + 'static,
        interrupted: Arc<AtomicBool>,
    ) -> io::Result<Self> {
        Ok(Self {
            has_resident: false,
            has_calls: false,
            rivals: Vec::new(),
            transport,
            requests,
            replies: listen(replies)?,
            interrupted,
        })
    }

    pub fn send(&mut self, request: &Request) -> Result<(), Lost> {
        protocol::send(&mut self.requests, request).map_err(|error| self.died(&error))
    }

    pub fn receive(&mut self, patience: Duration) -> Result<Reply, Lost> {
        let (start, mut doubt) = (Instant::now(), None);
        loop {
            if self.interrupted.load(Ordering::Relaxed) {
                return Err(Lost::Interrupted);
            }
            match self.replies.recv_timeout(POLL.min(patience)) {
                Ok(Heard::Reply(reply)) => return reply.map_err(|error| self.died(&error)),
                Ok(Heard::Pause(go_on)) => drop(go_on),
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(self.died(&io::ErrorKind::UnexpectedEof.into()));
                }
                Err(RecvTimeoutError::Timeout) if start.elapsed() < patience => {}
                Err(RecvTimeoutError::Timeout) => match &self.transport {
                    Transport::Remote(stream) if !stream.is_silent(&mut doubt) => {}
                    _ => return Err(Lost::TimedOut(patience)),
                },
            }
        }
    }

    pub fn ask(&mut self, request: &Request, patience: Duration) -> Result<Reply, Lost> {
        self.send(request)?;
        self.receive(patience)
    }

    fn died(&mut self, error: &io::Error) -> Lost {
        let ending = match &mut self.transport {
            Transport::Local(process) => process.ending(),
            Transport::Remote(stream) => match stream.ending() {
                Ok(ending) => ending,
                Err(_) if self.interrupted.load(Ordering::Relaxed) => return Lost::Interrupted,
                Err(why) => return Lost::CutOff(why),
            },
        };
        let closed =
            matches!(error.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::BrokenPipe);
        let how = ending.how().filter(|_| closed);
        let how = how.unwrap_or(format!("broke the worker's protocol: {error}"));
        tracing::debug!("a worker {how}");
        Lost::Died { how, last_words: ending.words, signal: ending.signal }
    }

    /// Whether it went with a connection that has dropped.
    pub fn is_cut_off(&self) -> bool {
        matches!(&self.transport, Transport::Remote(stream) if stream.is_cut_off())
    }

    /// Kills the worker and its children, without waiting.
    pub fn kill(&self) {
        match &self.transport {
            Transport::Local(process) => process.kill(),
            Transport::Remote(stream) => stream.kill(),
        }
    }
}

/// What the thread that listens to a worker passes on.
enum Heard {
    Reply(Box<io::Result<Reply>>),
    /// Follows a large reply. Nothing more is read until the next reply is asked for.
    Pause(mpsc::Sender<()>),
}

fn listen(output: impl Read + Send + 'static) -> io::Result<Receiver<Heard>> {
    // Bounded, so that a fast worker can't pile its outputs up in our memory.
    let (sender, replies) = mpsc::sync_channel(8);
    std::thread::Builder::new().spawn(move || forward_replies(output, &sender))?;
    Ok(replies)
}

fn forward_replies(output: impl Read, sender: &mpsc::SyncSender<Heard>) {
    let pass_on = |reply| sender.send(Heard::Reply(Box::new(reply)));
    let mut output = BufReader::with_capacity(1 << 16, output);
    // A preloaded emulator may announce itself before the worker has taken its stdout over.
    match greeting::find(&mut output, "warpdiff worker ").1 {
        Some(line) if line == GREETING => {}
        Some(line) => {
            let why = format!("expected {GREETING:?}, and read {line:?}");
            return drop(pass_on(Err(io::Error::new(io::ErrorKind::InvalidData, why))));
        }
        None => return,
    }
    loop {
        let reply = protocol::receive_sized(&mut output);
        let length = reply.as_ref().ok().map(|&(_, length)| length);
        if pass_on(reply.map(|(reply, _)| reply)).is_err() || length.is_none() {
            return;
        }
        if length > Some(protocol::LARGE) {
            let (go_on, paused) = mpsc::channel();
            drop(sender.send(Heard::Pause(go_on)));
            _ = paused.recv();
        }
    }
}
