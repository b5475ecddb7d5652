"""The way to the program: `warpdiff serve`, which lives as long as this interpreter.

A request and its reply are each a line of JSON. Tensors lie in memory that both processes map, and
a request gives only their places. Each exchange has a program to itself, so threads don't wait for
each other, and one that is interrupted is ended without harm to the rest. A program therefore
keeps nothing between requests but caches.
"""

import atexit
import contextlib
import ctypes
import importlib.metadata
import json
import mmap
import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _arrays
from ._errors import Error

Json = dict[str, Any]

# An exchange that used more shared memory than this gives its pages back to the system.
_KEPT_BYTES = 256 << 20
# How long a program gets to end its workers.
_GRACE_SECONDS = 15
_MFD_CLOEXEC = 1


def program() -> str:
    """The path of the program: the one that is named, this wheel's, or the one on PATH."""
    if named := os.environ.get("WARPDIFF_PROGRAM"):
        return named
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        for file in importlib.metadata.files("warpdiff") or []:
            if file.parts[-2:] == ("bin", "warpdiff") and os.path.isfile(file.locate()):
                return os.path.normpath(file.locate())
    if found := shutil.which("warpdiff"):
        return found
    raise Error("the warpdiff program is missing: install the wheel again, or set WARPDIFF_PROGRAM")


class _Server:
    """One running program, and the memory that is shared with it."""

    def __init__(self) -> None:
        path = program()
        # Conda's Python has no `os.memfd_create`, and a container's /dev/shm is often tiny.
        self.memory: int = ctypes.CDLL(None).memfd_create(b"warpdiff", _MFD_CLOEXEC)
        self.socket, theirs = socket.socketpair()
        # A kernel may run for longer than a default that the user's code has set.
        self.socket.settimeout(None)
        theirs.settimeout(None)
        try:
            with theirs:
                self.process = subprocess.Popen(
                    [path, "serve", f"/proc/self/fd/{self.memory}"],
                    stdin=theirs.fileno(),
                    stdout=theirs.fileno(),
                    pass_fds=[self.memory],
                    # A spec's Triton source is compiled by this interpreter's packages.
                    env={"WARPDIFF_PYTHON": sys.executable, **os.environ},
                    # Ctrl-C is for the interpreter, which may catch it and go on.
                    start_new_session=True,
                )
        except OSError as error:
            self.let_go()
            raise Error(f"can't start {path}: {error.strerror}") from None

    def ask(self, line: bytes) -> Json:
        reply = bytearray()
        with contextlib.suppress(ConnectionError):
            self.socket.sendall(line, socket.MSG_NOSIGNAL)
            while not reply.endswith(b"\n") and (piece := self.socket.recv(1 << 16)):
                reply += piece
        if not reply.endswith(b"\n"):
            raise Error(f"the warpdiff program ended with status {self.process.wait()}")
        answer: Json = json.loads(reply)
        return answer

    def let_go(self) -> None:
        """Closes this process's ends. The program stops once no process holds them."""
        self.socket.close()
        memory, self.memory = self.memory, -1
        if memory >= 0:
            os.close(memory)

    def stop(self) -> None:
        _running.discard(self)
        self.let_go()
        try:
            self.process.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()


_running: set[_Server] = set()
_idle: list[_Server] = []


class Exchange:
    """Requests to one program, and the shared memory that they refer to."""

    def __init__(self, server: _Server) -> None:
        self._server = server
        self._maps: list[mmap.mmap] = []
        self._used = 0
        self._awaits_reply = False

    def reserve(self, length: int) -> tuple[Json, NDArray[np.uint8]]:
        """Shared bytes that hold anything: their place, for a request, and the bytes themselves.

        The program may write them too. They are valid until the exchange ends.
        """
        offset = self._used
        place = {"offset": offset, "len": length}
        if length == 0:
            return place, np.empty(0, np.uint8)
        self._used += length + -length % mmap.ALLOCATIONGRANULARITY
        try:
            # The file never shrinks, so a view that outlives its exchange can't raise SIGBUS.
            if os.fstat(self._server.memory).st_size < self._used:
                os.ftruncate(self._server.memory, self._used)
            self._maps.append(mmap.mmap(self._server.memory, length, offset=offset))
        except (OSError, OverflowError) as error:
            raise Error(f"can't share {length:,} bytes with the program: {error}") from None
        return place, np.frombuffer(self._maps[-1], np.uint8)

    def share(self, value: object) -> Json:
        """Copies an array of any library to shared memory, and describes it for a request."""
        array = _arrays.adopt(value)
        place, shared = self.reserve(array.nbytes)
        if array.nbytes:
            array.copy_to(shared)
        return {"dtype": array.dtype, "complex": array.complex, "shape": array.shape, "at": place}

    def ask(self, request: str, /, **fields: object) -> Json:
        """The program's reply. Relative paths start at this process's current folder."""
        message = {"folder": os.getcwd(), "request": {request: fields}}
        try:
            line = json.dumps(message, allow_nan=False, default=_plain).encode() + b"\n"
        except (TypeError, ValueError) as error:
            raise Error(f"an argument is not finite, or not of a plain type: {error}") from None
        self._awaits_reply = True
        reply = self._server.ask(line)
        self._awaits_reply = False
        if "error" in reply:
            raise Error(reply["error"])
        answer: Json = reply["answer"]
        return answer

    def _end(self) -> None:
        if self._awaits_reply or self._server not in _running:
            self._server.stop()
            return
        if self._used > _KEPT_BYTES:
            for pages in self._maps:
                pages.madvise(mmap.MADV_REMOVE)
        _idle.append(self._server)


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"it is a {type(value).__name__}")


def _idle_or_new_server() -> _Server:
    with contextlib.suppress(IndexError):
        while (server := _idle.pop()).process.poll() is not None:
            server.stop()
        return server
    server = _Server()
    _running.add(server)
    return server


@contextlib.contextmanager
def exchange() -> Iterator[Exchange]:
    """A program that no one else is using, until the block ends."""
    current = Exchange(_idle_or_new_server())
    try:
        yield current
    finally:
        current._end()


def ask(request: str, /, **fields: object) -> Json:
    """One request that has no tensors."""
    with exchange() as current:
        return current.ask(request, **fields)


@atexit.register
def stop() -> None:
    """Ends the idle programs. The next one starts with the environment as it is then."""
    with contextlib.suppress(IndexError):
        while True:
            _idle.pop().stop()


def _forget_the_parents() -> None:
    for server in _running:
        server.let_go()
        # It is no child of ours, and this marks it as ended.
        server.process.poll()
    _running.clear()
    _idle.clear()


os.register_at_fork(after_in_child=_forget_the_parents)
