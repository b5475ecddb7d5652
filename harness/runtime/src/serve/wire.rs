//! The messages and the sockets. `shim/shim.h` has their other end.

use crate::table::REGISTERS;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};

/// How many words of its caller's stack come with a call.
pub const STACK_WORDS: usize = 16;
const FRAMES: usize = 32;

/// What a thread of the host code says.
#[derive(Debug)]
pub struct Event {
    pub kind: EventKind,
    pub values: [u64; 3],
    pub registers: [u64; REGISTERS],
    pub stack: [u64; STACK_WORDS],
    pub frames: [u64; FRAMES],
}

/// Each has these `values`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    /// Whether the process is a fork of one that had used the runtime.
    Hello,
    /// A request's result, and for `Forward` whether there was a function to call.
    Answer,
    /// The API, its major version, and the row of the table.
    Call,
    /// The address, the size, and the bits of `Manner` in pages.cpp.
    Touch,
    TouchEnded,
    /// The address, the signal, and those bits.
    Crash,
    Idle,
    /// The status.
    Exiting,
    /// The host thread waits for work.
    Ready,
}

/// What a waiting thread is told. Bytes are at the start of the window.
#[derive(Clone, Copy, Debug)]
pub enum Request {
    /// The value to go on with.
    Resume,
    /// The address and the size.
    Read,
    /// The address and the size.
    Write,
    /// The offset in the window, and the size.
    Map,
    /// The address and the size.
    Unmap,
    /// The address, the size and `mprotect`'s flags.
    Protect,
    /// The function and its arguments.
    Invoke,
    /// The size.
    Print,
    /// The size of its name.
    Symbol,
    Forward,
}

/// The next event, or `None` once the thread has gone or talks nonsense.
pub fn receive(mut socket: &UnixStream) -> Option<Event> {
    use EventKind::*;
    let mut bytes = [0; 8 * (4 + REGISTERS + STACK_WORDS + FRAMES)];
    socket.read_exact(&mut bytes).ok()?;
    let words = &mut bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
    fn take<const N: usize>(words: &mut impl Iterator<Item = u64>) -> [u64; N] {
        std::array::from_fn(|_| words.next().unwrap_or_default())
    }
    let kinds = [Hello, Answer, Call, Touch, TouchEnded, Crash, Idle, Exiting, Ready];
    let kind = *kinds.get(words.next()? as usize)?;
    let (values, registers, stack) = (take(words), take(words), take(words));
    Some(Event { kind, values, registers, stack, frames: take(words) })
}

/// Whether it could be sent.
pub fn send(socket: &UnixStream, request: Request, values: &[u64]) -> bool {
    let mut words = [0; 2 + REGISTERS];
    words[0] = request as u64;
    words[1..][..values.len()].copy_from_slice(values);
    let size = size_of_val(&words);
    // SAFETY: `words` has that size. The socket is empty, so this neither waits nor falls short.
    let sent =
        unsafe { libc::send(socket.as_raw_fd(), words.as_ptr().cast(), size, libc::MSG_NOSIGNAL) };
    sent == size as isize
}

/// Sends a word, and with it an open file.
pub fn send_file(socket: &UnixStream, mut word: u64, file: BorrowedFd) -> bool {
    let mut data = libc::iovec { iov_base: (&raw mut word).cast(), iov_len: 8 };
    let mut rights = [0u64; 3];
    // SAFETY: zeros are a valid header. `rights` is aligned, and is the room for one descriptor.
    unsafe {
        let mut message: libc::msghdr = std::mem::zeroed();
        (message.msg_iov, message.msg_iovlen) = (&raw mut data, 1);
        message.msg_control = rights.as_mut_ptr().cast();
        message.msg_controllen = size_of_val(&rights) as _;
        let header = libc::CMSG_FIRSTHDR(&message);
        ((*header).cmsg_level, (*header).cmsg_type) = (libc::SOL_SOCKET, libc::SCM_RIGHTS);
        (*header).cmsg_len = libc::CMSG_LEN(4) as _;
        libc::CMSG_DATA(header).cast::<i32>().write(file.as_raw_fd());
        libc::sendmsg(socket.as_raw_fd(), &message, libc::MSG_NOSIGNAL) == 8
    }
}

/// Listens at a name that is no file, and so needs no removing.
pub fn listen(name: &str) -> io::Result<UnixListener> {
    UnixListener::bind_addr(&SocketAddr::from_abstract_name(name)?)
}

/// The process at the other end. Anyone can see a listener's name, so another user's gives `None`.
pub fn peer(socket: &UnixStream) -> Option<u32> {
    let mut peer = libc::ucred { pid: 0, uid: u32::MAX, gid: 0 };
    let mut size = size_of_val(&peer) as libc::socklen_t;
    // SAFETY: `peer` has that size.
    let user = unsafe {
        let (level, name) = (libc::SOL_SOCKET, libc::SO_PEERCRED);
        libc::getsockopt(socket.as_raw_fd(), level, name, (&raw mut peer).cast(), &mut size);
        libc::geteuid()
    };
    (peer.uid == user).then_some(peer.pid as u32)
}

/// Waits until one of these can be read, and gives the first such from `turn` on, going round.
pub fn wait(sockets: &[BorrowedFd], turn: usize) -> io::Result<usize> {
    let poll = |socket: &BorrowedFd| libc::pollfd {
        fd: socket.as_raw_fd(),
        events: libc::POLLIN,
        revents: 0,
    };
    let mut polls = Vec::from_iter(sockets.iter().map(poll));
    loop {
        // SAFETY: the list has that length.
        if unsafe { libc::poll(polls.as_mut_ptr(), polls.len() as _, -1) } < 0 {
            let error = io::Error::last_os_error();
            if error.kind() != io::ErrorKind::Interrupted {
                return Err(error);
            }
        }
        let mut round = (0..polls.len()).map(|step| (turn + step) % polls.len());
        if let Some(ready) = round.find(|&index| polls[index].revents != 0) {
            return Ok(ready);
        }
    }
}
