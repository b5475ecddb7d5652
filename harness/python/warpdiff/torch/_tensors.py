"""A recording's tensors. The program keeps each once, in a safetensors file named by its digest.

The elements are stored in the order that they had in memory, and a broadcast axis only once. So a
weight, its transpose and its expansion are one file. The strides come back on replay, because a
library picks its kernel by them.
"""

import math
from pathlib import Path

import torch

from .. import _arrays, _client
from .._client import Json

# A view with wider gaps than this, as a multiple of its elements, is replayed without them.
_WIDEST_SPAN = 64
# Kernels pick their vector width by a pointer's alignment, up to this many elements.
_ALIGNMENT = 16

DTYPES = {
    str(dtype).removeprefix("torch."): dtype
    for dtype in vars(torch).values()
    if isinstance(dtype, torch.dtype)
}


class NotStored(Exception):
    """Why an operator can't be recorded."""


def _elements(tensor: torch.Tensor, strides: list[int]) -> torch.Tensor:
    """A view of each element once, in the order of a memory with these strides."""
    for axis, stride in enumerate(strides):
        if stride == 0 and tensor.shape[axis] > 1:
            tensor = tensor.narrow(axis, 0, 1)
    tensor = tensor.permute(sorted(range(len(strides)), key=lambda axis: -strides[axis]))
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def describe(tensor: torch.Tensor) -> Json:
    """All of a tensor but its values."""
    dtype = str(tensor.dtype).removeprefix("torch.")
    if tensor.layout != torch.strided or tensor.is_nested or tensor.is_meta:
        raise NotStored("a sparse, nested or meta tensor can't be recorded")
    if dtype not in _arrays.DTYPES | _arrays.COMPLEX_DTYPES:
        raise NotStored(f"a tensor of {dtype} can't be recorded")
    return {
        "dtype": dtype,
        "shape": list(tensor.shape),
        "strides": list(tensor.stride()),
        "offset": int(tensor.storage_offset()) % _ALIGNMENT,
        "device": tensor.device.type,
    }


def store(folder: Path, tensors: list[tuple[Json, torch.Tensor]], room: int) -> int:
    """Stores all of the tensors or none, and names each file in its tensor's description.

    Returns the bytes that they add.
    """
    views = [_elements(tensor.detach(), about["strides"]) for about, tensor in tensors]
    with _client.exchange() as exchange:
        arrays = [exchange.share(view) for view in views]
        stored = exchange.ask("store-tensors", folder=folder, arrays=arrays, room=room)
    if stored["names"] is None:
        raise NotStored("the recording had reached its `max_bytes`")
    for (about, _), name in zip(tensors, stored["names"], strict=True):
        about["values"] = name
    return int(stored["added"])


def _allocate(about: Json, dtype: torch.dtype, device: torch.device | str) -> torch.Tensor:
    """Zeros, laid out as the recorded tensor was."""
    shape, strides = about["shape"], about["strides"]
    span = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    if 0 in shape:
        return torch.zeros(shape, dtype=dtype, device=device)
    if span > _WIDEST_SPAN * math.prod(shape):
        once = [size if stride else 1 for size, stride in zip(shape, strides, strict=True)]
        return torch.zeros(once, dtype=dtype, device=device).expand(shape)
    memory = torch.zeros(about["offset"] + span, dtype=dtype, device=device)
    return memory.as_strided(shape, strides, about["offset"])


def copy(about: Json, values: torch.Tensor, device: torch.device | str) -> torch.Tensor:
    """A new tensor with these values and their dtype, laid out as the recorded one was."""
    tensor = _allocate(about, values.dtype, device)
    _elements(tensor, about["strides"]).copy_(_elements(values, about["strides"]))
    return tensor


def load(folder: Path, about: Json) -> torch.Tensor:
    """The recorded tensor, on the host. One whose values were not needed has zeros."""
    dtype, shape, strides = DTYPES[about["dtype"]], about["shape"], about["strides"]
    if "values" not in about:
        return _allocate(about, dtype, "cpu")
    count = math.prod(n if step else min(n, 1) for n, step in zip(shape, strides, strict=True))
    with _client.exchange() as exchange:
        # The file is held to the description before any memory is touched for it.
        place, shared = exchange.reserve(count * dtype.itemsize)
        part = (_arrays.DTYPES | _arrays.COMPLEX_DTYPES)[about["dtype"]]
        exchange.ask("load-tensor", folder=folder, name=about["values"], dtype=part, to=place)
        tensor = _allocate(about, dtype, "cpu")
        if count:
            elements = _elements(tensor, strides)
            elements.copy_(torch.from_numpy(shared).view(elements.dtype).view(elements.shape))
    return tensor
