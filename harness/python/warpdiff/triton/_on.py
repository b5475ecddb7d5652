"""`on`."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Literal

import triton

from .. import _client
from .._errors import Error
from . import _hooks, _session
from ._session import Device, Session

_OLDEST = (3, 5)


@contextlib.contextmanager
def on(
    backend: str,
    *,
    reference: str | None = None,
    configs: Literal["first", "all"] = "first",
    save: str | os.PathLike[str] | None = None,
    bounds: Literal["view", "storage"] = "view",
    ignore: Iterable[str] = (),
    allow: Iterable[Mapping[str, str]] = (),
    sanitize: bool = True,
    timeout: float = 60,
    as_cuda: bool = False,
    **tolerance: object,
) -> Iterator[Session]:
    """Within the block, Triton compiles for `backend`, and each launch runs there.

    A finding, a mismatch, a hang or a crash raises `AssertionError` from the launch. What could not
    be judged raises `warpdiff.Error`.

    Args:
        backend: A simulator or a GPU: `sim:gfx942`, `sim:sm_90`, `cuda`, `hip@amd-box`.
        reference: A backend that makes each launch too, and gives the expected values.
        configs: Whether an autotuned kernel runs its first configuration that fits, or all.
        save: A folder in which each distinct launch becomes a test, with a golden.
        bounds: Whether a kernel may touch a view's own elements, or all of its storage.
        ignore: Arguments that are not compared, such as workspaces.
        allow: Findings to silence, each with the keys of a spec's `[[allow]]`.
        sanitize: Whether a simulator's sanitizers look on.
        timeout: Seconds for one launch.
        as_cuda: Make `device="cuda"` give host tensors even where PyTorch has a GPU, and have
            Triton's driver name that device. The pytest plug-in does so.
        tolerance: `assert_close`'s keywords, for `reference`, `configs="all"` and `save`.
    """
    __tracebackhide__ = True
    if tuple(map(int, triton.__version__.split(".")[:2])) < _OLDEST:
        raise Error(f"warpdiff needs Triton 3.5 or later, and this is {triton.__version__}")
    if triton.knobs.runtime.interpret:
        raise Error("TRITON_INTERPRET is set, so no kernel would be compiled: unset it")
    _choose("configs", configs, "first", "all")
    _choose("bounds", bounds, "view", "storage")
    checks = {"timeout": timeout, "sanitize": sanitize, "allow": [*allow], "tolerance": tolerance}
    session = Session(
        device=_open(backend, checks),
        reference=None if reference is None else _open(reference, checks),
        checks=checks,
        checks_all_configs=configs == "all",
        folder=None if save is None else Path(save).resolve(),
        bounds_storage=bounds == "storage",
        ignored={ignore} if isinstance(ignore, str) else set(ignore),
        as_cuda=as_cuda,
    )
    with _session.entered(session), _hooks.installed():
        yield session


def _choose(name: str, value: object, *choices: str) -> None:
    if value not in choices:
        raise Error(f"`{name}` is {value!r}, and must be {' or '.join(map(repr, choices))}")


def _open(backend: object, checks: _client.Json) -> Device:
    if not isinstance(backend, str):
        raise Error(f"a backend is a name such as 'sim:gfx942', and this is {backend!r}")
    return Device(**_client.ask("triton", open={"backend": backend, "checks": checks}))
