"""What a block of `on` was asked for, and which block is in force."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from triton.backends.compiler import GPUTarget

from .._client import Json
from .._errors import Error


@dataclass(frozen=True)
class Device:
    """A backend, as the program describes it."""

    backend: str
    name: str
    arch: str
    emulated: bool
    remote: bool
    stage: str
    lanes: int
    threads: int
    shared: int
    multiprocessors: int
    multiprocessor_threads: int
    multiprocessor_registers: int
    multiprocessor_shared: int
    memory: int
    l2: int
    clock_mhz: int
    memory_clock_mhz: int
    bus: int

    @property
    def target(self) -> Any:
        return target_of(self.arch, self.lanes)

    @property
    def is_amd(self) -> bool:
        return self.arch.startswith("gfx")

    @property
    def is_local_gpu(self) -> bool:
        return not self.emulated and not self.remote

    @property
    def capability(self) -> tuple[int, int]:
        """As PyTorch has it: (9, 0) for sm_90, (9, 4) for gfx942."""
        digits = self.arch[3:-1] if self.is_amd else self.arch[3:]
        return int(digits[:-1]), int(digits[-1])


def target_of(arch: str, lanes: int) -> Any:
    """Triton's name for an architecture."""
    if arch.startswith("gfx"):
        return GPUTarget("hip", arch, lanes)
    return GPUTarget("cuda", int(arch.removeprefix("sm_").rstrip("af")), lanes)


@dataclass(eq=False)
class Session:
    """One block of `on`.

    Attributes:
        results: That of each launch so far, as in a JSON report.
        saved: The spec of each launch that was saved.
    """

    device: Device
    reference: Device | None = None
    checks: Json = field(default_factory=dict)
    checks_all_configs: bool = False
    folder: Path | None = None
    bounds_storage: bool = False
    ignored: set[str] = field(default_factory=set)
    as_cuda: bool = False
    results: list[Json] = field(default_factory=list)
    saved: list[Path] = field(default_factory=list)
    # What has been autotuned, and what saved.
    seen: set[object] = field(default_factory=set)


# Each hears of every launch's result, in any block.
listeners: list[Callable[[Json], None]] = []

_entered: list[tuple[int, Session]] = []


def current() -> Session:
    """This thread's innermost block. A thread that has none, such as autograd's, takes the latest."""
    if not _entered:
        raise Error("this came from a block of warpdiff.triton.on that has ended")
    own = [session for thread, session in _entered if thread == threading.get_ident()]
    return own[-1] if own else _entered[-1][1]


@contextlib.contextmanager
def entered(session: Session) -> Iterator[None]:
    entry = (threading.get_ident(), session)
    _entered.append(entry)
    try:
        yield
    finally:
        _entered.remove(entry)
