//! The keeper, `shim/keeper.cpp`, which runs a program and leaves none of its processes behind.

use super::{Ending, Program};
use crate::shim::{KEEPER, Shim};
use std::collections::VecDeque;
use std::ffi::OsString;
use std::io::{self, Read, Seek, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

/// How many bytes are kept of the start of a program's output, and of its end.
const KEPT: usize = 32 << 10;
/// How long the output may stay open once the program has gone. Only a stranger can hold it then.
const CLOSING: Duration = Duration::from_secs(5);

/// Dropping it ends the program.
pub struct Keeper {
    child: Child,
    socket: UnixStream,
    output: Receiver<String>,
}

impl Keeper {
    pub fn start(shim: &Shim, program: &Program, env: Vec<(&str, OsString)>) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        let (reader, writer) = io::pipe()?;
        let mut stdin = tempfile::tempfile()?;
        stdin.write_all(&program.stdin)?;
        stdin.rewind()?;
        let (number, limit) = (theirs.as_raw_fd(), program.timeout.as_millis().clamp(1, 1 << 40));
        let mut command = Command::new(shim.folder.join(KEEPER));
        command.args([number.to_string(), limit.to_string()]).args(&program.argv);
        command.current_dir(&program.folder).envs(program.env.iter().cloned()).envs(env);
        // In a group of its own it outlives a worker that is killed, and can clear up.
        command.stdin(stdin).stdout(writer.try_clone()?).stderr(writer).process_group(0);
        // SAFETY: `fcntl` may be called between `fork` and `exec`, and the socket is open.
        unsafe { command.pre_exec(move || Ok(_ = libc::fcntl(number, libc::F_SETFD, 0))) };
        tracing::debug!("running {command:?}");
        let (sender, output) = mpsc::channel();
        std::thread::Builder::new().spawn(move || sender.send(start_and_end(reader)))?;
        Ok(Self { child: command.spawn()?, socket, output })
    }

    /// Can be read once the program has gone.
    pub fn socket(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }

    /// Ends the program if it has not ended, and gives how it did and what it printed.
    pub fn finish(mut self) -> io::Result<(Ending, String)> {
        _ = self.socket.shutdown(Shutdown::Write);
        let mut report = [[0; 4]; 2];
        let said = self.socket.read_exact(report.as_flattened_mut());
        let ending = match said.map(|()| report.map(i32::from_le_bytes)) {
            Ok([0, status]) => Ending::Exited(status),
            Ok([1, signal]) => Ending::Signalled(signal),
            Ok([2, _]) => Ending::TimedOut,
            Ok([3, _]) => Ending::Stopped,
            Ok([_, error]) => return Err(io::Error::from_raw_os_error(error)),
            // The keeper was killed, and the program with it.
            Err(_) => Ending::Signalled(libc::SIGKILL),
        };
        Ok((ending, self.output.recv_timeout(CLOSING).unwrap_or_default()))
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        _ = self.socket.shutdown(Shutdown::Write);
        _ = self.child.wait();
    }
}

fn start_and_end(mut output: impl Read) -> String {
    let (mut start, mut end, mut left_out) = (Vec::new(), VecDeque::new(), 0);
    _ = output.by_ref().take(KEPT as u64).read_to_end(&mut start);
    while io::copy(&mut output.by_ref().take(KEPT as u64), &mut end).is_ok_and(|count| count > 0) {
        left_out += end.drain(..end.len().saturating_sub(KEPT)).len();
    }
    if left_out > 0 {
        start.extend(format!("\n[{left_out} bytes are left out]\n").bytes());
    }
    start.extend(end);
    String::from_utf8_lossy(&start).into_owned()
}
