//! A child process that is spoken to over its standard streams, and how it ended.

use serde::{Deserialize, Serialize};
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

/// How long a killed process gets to go. One that is stuck in a GPU driver may never.
const REAPING: Duration = Duration::from_secs(10);
/// How long a process gets to end of its own accord.
const GRACE: Duration = Duration::from_secs(1);

/// What kind of child it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ChildKind {
    /// In a group of its own: Ctrl-C reaches only us, and a kill reaches its compilers too.
    Worker,
    /// A host's command. It stays in our group, where it can ask for a password, and is asked to
    /// end before it is killed, so that `srun` gives up its allocation.
    Connection,
}

/// A child. Dropping it ends it.
pub(super) struct Process {
    child: Child,
    kind: ChildKind,
    status: Option<ExitStatus>,
    last_words: Receiver<String>,
}

/// How a process ended. It has neither a code nor a signal if it would not go.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Ending {
    pub code: Option<i32>,
    pub signal: Option<i32>,
    /// The end of its stderr.
    pub words: String,
}

impl Process {
    pub fn spawn(
        command: &mut Command,
        kind: ChildKind,
    ) -> io::Result<(Self, ChildStdin, ChildStdout)> {
        if kind == ChildKind::Worker {
            command.process_group(0);
        }
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        tracing::debug!(pid = child.id(), "started {command:?}");
        let streams = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (sender, last_words) = mpsc::channel();
        let process = Self { child, kind, status: None, last_words };
        let (Some(stdin), Some(stdout), Some(stderr)) = streams else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        std::thread::Builder::new()
            .spawn(move || sender.send(super::stderr::last_words(stderr, io::stderr())))?;
        Ok((process, stdin, stdout))
    }

    /// Ends a process that has stopped answering, if it has not ended already.
    pub fn ending(&mut self) -> Ending {
        // Its stderr closes as it exits. Killing it any sooner would hide how it was ending.
        let words = self.last_words.recv_timeout(GRACE);
        self.stop();
        Ending {
            code: self.status.and_then(|status| status.code()),
            signal: self.status.and_then(|status| status.signal()),
            words: words.or_else(|_| self.last_words.recv_timeout(GRACE)).unwrap_or_default(),
        }
    }

    /// Kills it, without waiting.
    pub fn kill(&self) {
        self.signal(libc::SIGKILL);
    }

    /// Waiting matters: a GPU is not free of a hung kernel until its process has gone.
    pub fn stop(&mut self) {
        if self.kind == ChildKind::Connection {
            self.wait(GRACE);
            self.signal(libc::SIGTERM);
            self.wait(GRACE);
        }
        self.kill();
        self.wait(REAPING);
    }

    fn signal(&self, signal: i32) {
        let id = self.child.id() as libc::pid_t;
        if self.status.is_none() {
            // SAFETY: no pointers. The child is not reaped, so its number is still its own.
            unsafe { libc::kill(if self.kind == ChildKind::Worker { -id } else { id }, signal) };
        }
    }

    fn wait(&mut self, limit: Duration) {
        let start = Instant::now();
        while self.status.is_none() && start.elapsed() < limit {
            let Ok(status) = self.child.try_wait() else { return };
            self.status = status;
            if status.is_none() {
                std::thread::sleep(Duration::from_micros(200).max(start.elapsed() / 16));
            }
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Ending {
    /// How, to follow a subject: `died of SIGSEGV`.
    pub fn how(&self) -> Option<String> {
        let signal = || Some(format!("died of {}", describe_signal(self.signal?)));
        self.code.map(|code| format!("ended its process with status {code}")).or_else(signal)
    }

    /// The sentence, and below it what the process last said.
    pub fn after(&self, sentence: &str) -> String {
        format!("{sentence}\n{}", self.words).trim_end().to_owned()
    }
}

pub(crate) fn describe_signal(signal: i32) -> String {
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
