"""`replay`."""

import contextlib
import dataclasses
import os
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import torch
from torch.utils._python_dispatch import _disable_current_modes

from .. import _client
from .._client import Json
from .._errors import Error
from . import _operators, _recording, _tensors
from ._call import Call
from ._recording import Filter, Operator
from ._trial import Devices, Trial

File = str | os.PathLike[str] | None
Allowance = Literal["tf32", "bf16-products", "low-precision-accumulation", "skips"]


@dataclass(frozen=True)
class Replay:
    """What a replay found."""

    passed: bool
    text: str = dataclasses.field(repr=False)
    """The report, as it was printed."""
    results: list[Json] = dataclasses.field(repr=False)
    """One for each operator, the most suspect first, as in the JSON report."""

    def __str__(self) -> str:
        return self.text


def replay(
    folder: str | os.PathLike[str],
    device: str | torch.device = "cuda",
    *,
    truth_device: str | torch.device = "cpu",
    filter: Filter = None,
    allow: Collection[Allowance] = ("tf32", "bf16-products", "skips"),
    check: bool = True,
    json: File = None,
    junit: File = None,
    markdown: File = None,
    html: File = None,
) -> Replay:
    """Runs each recorded operator alone on its recorded inputs, and prints the report.

    Args:
        folder: What `record` wrote.
        device: The device under test. ROCm's PyTorch calls its GPUs `cuda` too.
        truth_device: Where operators run in f64. A custom one, or one that can't run there,
            runs on `device`.
        filter: As for `record`.
        allow: What is reported without failing the replay. `skips` are the operators that could
            not be compared.
        check: Raise `AssertionError`, with the report, unless the replay passes.
        json: A file for the report in this format. `junit`, `markdown` and `html` are the same.
    """
    __tracebackhide__ = True
    started = time.monotonic()
    allowed = [allow] if isinstance(allow, str) else list(allow)
    files = {"json": json, "junit": junit, "markdown": markdown, "html": html}
    # No earlier green report may outlive a replay that crashes.
    _client.ask("report-operators", files=files, allow=allowed, replay=None)
    recording = _recording.read(folder)
    devices = Devices(_usable(device), _usable(truth_device), recording["device_type"])
    results, filtered = [], recording["filtered"]
    with _as_recorded(recording, devices):
        for entry in recording["operators"]:
            with _damage_in(folder):
                operator = _operator(entry)
            if _recording.is_taken(operator, filter):
                results.append(_judge(folder, operator, entry, devices))
            else:
                filtered += 1
    summary = {
        "backend": f"torch:{devices.replay}",
        "device": _recording.device_name(devices.replay),
        "library": f"PyTorch {torch.__version__}",
        "recorded_on": f"{recording['device']}, PyTorch {recording['torch']}",
        "without_values": recording["without_values"],
        "filtered": filtered,
        "seconds": time.monotonic() - started,
        "results": results,
    }
    found = Replay(**_client.ask("report-operators", files=files, allow=allowed, replay=summary))
    if check and not found.passed:
        raise AssertionError(found.text)
    print(found.text)
    return found


def _usable(name: str | torch.device) -> torch.device:
    try:
        with _disable_current_modes():
            probe = torch.zeros(1, device=name)
            probe.item()
    except Exception as error:  # noqa: BLE001 (the type depends on the device)
        why = str(error).partition("\n")[0]
        raise Error(f"PyTorch can't use the device {name} here: {why}") from None
    return probe.device


@contextlib.contextmanager
def _as_recorded(recording: Json, devices: Devices) -> Iterator[None]:
    """Operators were recorded below autograd and autocast. The caller's state is left as it was."""
    default, device = torch.get_default_dtype(), devices.replay
    gpus = [] if device.type == "cpu" else [device]
    with (
        torch.no_grad(),
        torch.autocast(device.type, enabled=False),
        torch.autocast("cpu", enabled=False),
        torch.random.fork_rng(gpus, device_type=device.type),
    ):
        torch.set_default_dtype(_tensors.DTYPES[recording["default_dtype"]])
        try:
            yield
        finally:
            torch.set_default_dtype(default)


@contextlib.contextmanager
def _damage_in(folder: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, RuntimeError) as error:
        why = str(error) if isinstance(error, Error) else repr(error).partition("\\n")[0]
        raise Error(f"can't replay {folder}: {why}") from None


def _operator(entry: Json) -> Operator:
    for field in dataclasses.fields(Operator):
        if type(entry[field.name]) is not field.type:
            raise ValueError(f"an operator's {field.name} is {entry[field.name]!r}")
    return Operator(**{field.name: entry[field.name] for field in dataclasses.fields(Operator)})


def _judge(
    folder: str | os.PathLike[str], operator: Operator, entry: Json, devices: Devices
) -> Json:
    about: Json = {"operator": dataclasses.asdict(operator)}
    with _damage_in(folder):
        try:
            if "missing" in entry:
                raise LookupError(f"it was not recorded: {entry['missing']}")
            overload = _operators.find(operator.name)
        except LookupError as why:
            answer = _client.ask("judge-operator", **about, not_run={"unsupported": str(why)})
            return dict(answer["result"])
        with _disable_current_modes():
            call = Call(overload, entry, Path(folder, _recording.TENSORS), devices.recorded_type)
        return Trial(call, devices).judge(about)
