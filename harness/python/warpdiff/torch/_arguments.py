"""An operator's arguments as JSON, and back. Only data can be written, so only data is read."""

import math
from collections.abc import Callable
from typing import Any

import torch

from .._client import Json
from ._tensors import DTYPES, NotStored

_CONSTANTS: dict[str, object] = {
    **DTYPES,
    "strided": torch.strided,
    "contiguous_format": torch.contiguous_format,
    "preserve_format": torch.preserve_format,
    "channels_last": torch.channels_last,
    "channels_last_3d": torch.channels_last_3d,
}


def encode(value: object, tensor: Callable[[torch.Tensor], Json]) -> Any:
    """`tensor` describes each tensor."""
    match value:
        case torch.Tensor():
            return {"tensor": tensor(value)}
        case float() if not math.isfinite(value):
            return {"float": str(value)}
        case None | bool() | int() | float() | str():
            return value
        case complex():
            return {"complex": [str(value.real), str(value.imag)]}
        case list() | tuple():
            return [encode(item, tensor) for item in value]
        case torch.device():
            return {"device": value.type}
        case torch.Generator():
            return None
    name = str(value).removeprefix("torch.")
    if _CONSTANTS.get(name) is value:
        return {"constant": name}
    raise NotStored(f"an argument that is a {type(value).__name__} can't be recorded")


def decode(
    value: Any, tensor: Callable[[Json], torch.Tensor], device: Callable[[str], torch.device]
) -> Any:
    """`tensor` makes each tensor, and `device` gives the device that stands for a recorded one."""
    match value:
        case None | bool() | int() | float() | str():
            return value
        case list():
            return [decode(item, tensor, device) for item in value]
        case {"tensor": dict(about)}:
            return tensor(about)
        case {"float": str(text)}:
            return float(text)
        case {"complex": [str(real), str(imaginary)]}:
            return complex(float(real), float(imaginary))
        case {"device": str(kind)}:
            return device(kind)
        case {"constant": str(name)} if name in _CONSTANTS:
            return _CONSTANTS[name]
    raise ValueError(f"{value!r} is no argument")
