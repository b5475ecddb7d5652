"""`record`."""

import contextlib
import dataclasses
import os
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch._ops import OpOverload
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from .._client import Json
from .._errors import Error
from . import _arguments, _operators, _recording, _tensors
from ._origins import Origins
from ._recording import Filter, Operator
from ._tensors import NotStored


@contextlib.contextmanager
def record(
    folder: str | os.PathLike[str], *, filter: Filter = None, max_bytes: int = 8 << 30
) -> Iterator[None]:
    """Saves the inputs and outputs of each operator that this thread runs inside the block.

    Args:
        folder: Where the recording goes. An earlier recording there is replaced.
        filter: Take only the operators whose name or module contains this text, or for which this
            function is true.
        max_bytes: The most that the tensors may take. An operator that does not fit is listed
            without them, and the replay reports it.
    """
    if not isinstance(max_bytes, int | float) or not 0 <= max_bytes < 2**63:
        raise Error(f"`max_bytes` is {max_bytes!r}, and must be a number of bytes")
    path = Path(folder).absolute()
    _recording.clear(path)
    recorder = _Recorder(path / _recording.TENSORS, filter, int(max_bytes))
    # Dynamo would otherwise meet the recorder, and never compile those functions again.
    with torch.compiler.set_stance("force_eager"), recorder.origins.following(), recorder:
        yield
    _recording.write(path, recorder.index())
    reasons = Counter(entry["missing"] for entry in recorder.entries if "missing" in entry)
    for reason, count in reasons.items():
        warnings.warn(f"{count} of the operators were not recorded: {reason}", stacklevel=3)
    if not recorder.entries:
        warnings.warn(f"no operator was recorded in {folder}", stacklevel=3)


class _Recorder(TorchDispatchMode):  # type: ignore[misc, unused-ignore]
    """Sees each operator after autograd and autocast, as a device's kernel gets it."""

    supports_higher_order_operators = True

    def __init__(self, folder: Path, filter: Filter, room: int) -> None:
        super().__init__()
        self.origins = Origins()
        self.entries: list[Json] = []
        self._folder, self._filter, self._room = folder, filter, room
        self._device = torch.device("cpu")
        self._without_values = 0
        self._filtered = 0

    def index(self) -> Json:
        return {
            "device": _recording.device_name(self._device),
            "device_type": self._device.type,
            "torch": str(torch.__version__),
            "default_dtype": str(torch.get_default_dtype()).removeprefix("torch."),
            "without_values": self._without_values,
            "filtered": self._filtered,
            "operators": self.entries,
        }

    def __torch_dispatch__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Json | None = None
    ) -> Any:
        kwargs = kwargs or {}
        plain = torch.Tensor.__torch_dispatch__
        if any(kind.__torch_dispatch__ is not plain for kind in types):
            # A subclass such as DTensor goes first, and its operators on plain tensors come here.
            return NotImplemented
        origin = self.origins.current()
        if isinstance(func, OpOverload) and not _operators.has_values(func):
            self._without_values += 1
            return func(*args, **kwargs)
        index = len(self.entries) + self._filtered
        operator = Operator(index=index, name=str(func), **dataclasses.asdict(origin))
        if not _recording.is_taken(operator, self._filter):
            self._filtered += 1
            return func(*args, **kwargs)

        entry = dataclasses.asdict(operator)
        with self._capturing(entry):
            if not isinstance(func, OpOverload):
                raise NotStored("an operator that takes a function can't be recorded")
            arguments = _operators.bind(func, args, kwargs)
            entry["arguments"] = self._store(arguments, unread=_operators.unread(func))
        returned = func(*args, **kwargs)
        if "missing" not in entry:
            with self._capturing(entry):
                entry["outputs"] = self._store(_operators.outputs(func, arguments, returned), set())
        self.entries.append(entry)
        return returned

    @contextlib.contextmanager
    def _capturing(self, entry: Json) -> Iterator[None]:
        try:
            with _disable_current_modes():
                yield
        except NotStored as reason:
            entry.pop("arguments", None)
            entry["missing"] = str(reason)

    def _store(self, values: dict[str, Any], unread: set[str]) -> Json:
        tensors: list[tuple[Json, torch.Tensor]] = []

        def describe_and_keep(tensor: torch.Tensor) -> Json:
            tensors.append((_tensors.describe(tensor), tensor))
            if tensor.device.type != "cpu":
                self._device = tensor.device
            return tensors[-1][0]

        encoded = {
            key: _arguments.encode(value, _tensors.describe if key in unread else describe_and_keep)
            for key, value in values.items()
        }
        self._room -= _tensors.store(self._folder, tensors, self._room)
        return encoded
