"""Handing one launch to the program, and its results back to the tensors."""

import contextvars
import dataclasses
import inspect
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from triton.runtime.errors import OutOfResources

from .. import _client
from .._client import Exchange, Json
from .._errors import Error
from . import _compile, _saving, _session
from ._arguments import Arguments
from ._session import Device, Session
from ._tensors import Bytes


@dataclasses.dataclass
class Expected:
    """Each tensor's elements after a launch, and what gave them."""

    title: str
    tensors: dict[str, Bytes]


@dataclasses.dataclass
class Trial:
    """An autotuner's launch of one configuration."""

    title: str
    expected: Expected | None
    # Filled in by the launch, if it is not None.
    outputs: dict[str, Bytes] | None = None
    note: str | None = None


trial: contextvars.ContextVar[Trial | None] = contextvars.ContextVar("trial", default=None)


def prepare(kernel: Any) -> None:
    """What Triton learns by loading a kernel: whether it fits, and its registers."""
    device, metadata = _session.current().device, kernel.metadata
    if metadata.target != device.target:
        raise Error(f"`{kernel.name}` is compiled for {metadata.target.arch}, not {device.arch}")
    if metadata.shared > device.shared:
        raise OutOfResources(metadata.shared, device.shared, "shared memory")
    if metadata.num_warps * device.lanes > device.threads:
        raise OutOfResources(metadata.num_warps * device.lanes, device.threads, "threads")
    if not hasattr(kernel, "n_regs"):
        description, image = _compile.image_of(kernel, "hsaco" if device.is_amd else "cubin")
        with _client.exchange() as exchange:
            request = {"kernel": description, "image": _share(exchange, image)}
            usage = exchange.ask("triton", usage=request)
        kernel.n_regs, kernel.n_spills = usage["registers"], usage["local_bytes"] // 4
        kernel.n_max_threads = device.threads


def run(kernel: Any, *call: Any) -> None:
    """Takes the place of Triton's launcher, whose arguments 3 to 8 are a stream, handles and hooks."""
    __tracebackhide__ = True
    session, grid, args = _session.current(), [int(n) for n in call[:3]], call[9:]
    prepare(kernel)
    if getattr(kernel.metadata, "num_ctas", 1) != 1:
        raise Error(f"`{kernel.name}` has `num_ctas` over 1, and warpdiff launches no clusters")
    if min(grid) < 0:
        raise Error(f"the grid of `{kernel.name}` is {grid}, and can't be negative")
    tried = trial.get() or Trial("", None)
    if tried.expected is None and session.reference is not None:
        tried = dataclasses.replace(tried, expected=_on_reference(session, kernel, grid, args))
    _launch(session, kernel, grid, args, tried, is_reference=False)


def _on_reference(session: Session, kernel: Any, grid: list[int], args: Sequence[Any]) -> Expected:
    __tracebackhide__ = True
    assert session.reference is not None
    other = dataclasses.replace(session, device=session.reference, folder=None)
    twins = vars(kernel).setdefault("_warpdiff_twins", {kernel.metadata.target: kernel})
    target, outputs = other.device.target, dict[str, Bytes]()
    with _session.entered(other):
        if target not in twins:
            twins[target] = _compile.compile_for(target, kernel.src, _compile.options_of(kernel))
        _launch(other, twins[target], grid, args, Trial("", None, outputs), is_reference=True)
    return Expected(f"on {other.device.backend}", outputs)


def _launch(
    session: Session,
    kernel: Any,
    grid: list[int],
    args: Sequence[Any],
    tried: Trial,
    is_reference: bool,
) -> None:
    __tracebackhide__ = True
    device: Device = session.device
    arguments = Arguments(kernel, grid, args, device)
    tensors = arguments.tensors
    if session.bounds_storage:
        storages = [tensor.storage() for tensor in tensors]
        tensors = tensors + list({whole.address: whole for whole in storages}.values())
    wanted = tried.expected.tensors if tried.expected else {}
    description, image = _compile.image_of(kernel, device.stage)
    place, depth = _caller()
    with _client.exchange() as exchange:
        requests, contents = [], []
        for tensor in tensors:
            at, elements = exchange.reserve(tensor.nbytes)
            contents.append(tensor.read(elements))
            want = None if tensor.name in session.ignored else wanted.get(tensor.name)
            shared = None if want is None else _share(exchange, want)
            requests.append({"view": tensor.describe(), "at": at, "want": shared})
        launch = {
            "kernel": description,
            "grid": grid,
            "warps": kernel.metadata.num_warps,
            "args": arguments.values,
            "place": place,
        }
        request = {
            "backend": device.backend,
            "launch": launch,
            "image": _share(exchange, image),
            "tensors": requests,
            "checks": session.checks,
            "reference": tried.expected and tried.expected.title,
            "variant": "the reference" if is_reference else tried.title or None,
            "save": _saving.request(session, kernel, grid, arguments),
        }
        answer = exchange.ask("triton", launch=request)
        for tensor, elements, is_changed in zip(tensors, contents, answer["changed"], strict=True):
            if tried.outputs is not None and tensor.name in arguments.names:
                tried.outputs[tensor.name] = elements.copy()
            if is_changed and not is_reference:
                tensor.write(elements)

    verdict = answer["verdict"]
    if is_reference and verdict["passed"]:
        return
    sys.stdout.write(answer["printed"])
    if answer["saved"]:
        session.saved.append(Path(answer["saved"]))
    result = verdict["result"]
    said = list(result["warnings"])
    result["warnings"] += filter(None, [tried.note])
    for listener in [session.results.append, *_session.listeners]:
        listener(result)
    if not verdict["passed"]:
        failure = (Error if result["status"] == "error" else AssertionError)(verdict["text"])
        vars(failure)["result"] = result
        raise failure
    for warning in said:
        warnings.warn(warning, stacklevel=depth)


def _share(exchange: Exchange, data: bytes | Bytes) -> Json:
    place, shared = exchange.reserve(len(data))
    shared[:] = np.frombuffer(data, np.uint8)
    return place


def _caller() -> tuple[Json, int]:
    """The line that made the launch, and how many frames up it is from this one's caller."""
    frame, depth = inspect.currentframe(), 0
    while frame and frame.f_back:
        if not frame.f_globals.get("__name__", "").startswith(("triton.", "warpdiff.")):
            break
        frame, depth = frame.f_back, depth + 1
    assert frame is not None
    return {"file": frame.f_code.co_filename, "line": frame.f_lineno}, depth
