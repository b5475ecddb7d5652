"""A recording's folder: `recording.json`, which lists the operators, and `tensors/`."""

import json
import os
import platform
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch

from .._client import Json
from .._errors import Error

FORMAT = 1
INDEX = "recording.json"
TENSORS = "tensors"
_TENSOR_FILE = re.compile(r"\w+-[0-9a-f]{32}\.(safetensors|part)")


@dataclass(frozen=True)
class Operator:
    """One call of an operator, as a filter sees it."""

    index: int
    """Its place among the step's operators, from 0."""
    name: str
    """As in `aten.addmm.default`."""
    module: str
    """As in `GPT.blocks.0.mlp`, or empty outside any module."""
    file: str
    line: int
    backward: bool


Filter = str | Callable[[Operator], bool] | None


def is_taken(operator: Operator, filter: Filter) -> bool:
    if isinstance(filter, str):
        return filter in operator.name or filter in operator.module
    return filter is None or filter(operator)


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return str(torch.cuda.get_device_name(device))
    return f"{platform.machine()} CPU" if device.type == "cpu" else str(device)


def clear(folder: Path) -> None:
    """Makes an empty recording's folder. Only what a recording puts there is ever deleted."""
    index, tensors = folder / INDEX, folder / TENSORS
    try:
        files = list(tensors.iterdir()) if tensors.exists() else []
        others = [file for file in files if not _TENSOR_FILE.fullmatch(file.name)]
        if folder.exists() and not index.exists():
            others += [entry for entry in folder.iterdir() if entry != tensors]
        if others:
            raise Error(f"{folder} is not a recording, since it has {others[0].name}: name another")
        for file in files:
            file.unlink()
        tensors.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Error(f"can't record in {folder}: {error.strerror}") from None
    write(folder, {"finished": False})


def write(folder: Path, recording: Json) -> None:
    try:
        with open(folder / INDEX, "w", encoding="utf-8") as file:
            json.dump({"format": FORMAT, **recording}, file, allow_nan=False)
    except OSError as error:
        raise Error(f"can't write {folder / INDEX}: {error.strerror}") from None


def read(folder: str | os.PathLike[str]) -> Json:
    """The index. An operator's entry is checked when it is replayed."""
    path = Path(folder, INDEX)
    try:
        recording = json.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise Error(f"{folder} is not a recording: can't read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise Error(f"{path} is damaged: {error}") from None
    match recording:
        case {"format": int(newer)} if newer > FORMAT:
            raise Error(f"{path} has format {newer}, and this warpdiff reads {FORMAT}: upgrade it")
        case {"finished": False}:
            raise Error(f"{folder} was never finished: its step raised, or its process was ended")
        case {
            "format": 1,
            "device": str(),
            "device_type": str(),
            "torch": str(),
            "default_dtype": "float32" | "float64" | "float16" | "bfloat16",
            "without_values": int(),
            "filtered": int(),
            "operators": list(),
        }:
            return dict(recording)
    raise Error(f"{path} is damaged, or is not warpdiff's")
