"""Where a kernel's tensors are, and copying their elements out and in."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from triton.runtime.jit import TensorWrapper

from .._client import Json
from .._errors import Error
from ._session import Device

Bytes = NDArray[np.uint8]


class _Array(np.ndarray[Any, Any]):
    """A NumPy array with the methods that Triton calls on a tensor."""

    def data_ptr(self) -> int:
        return self.ctypes.data

    def ptr_range(self) -> int:
        """On AMD, Triton gives a tensor of under 2 GiB offsets that can't be negative."""
        reaches = [n * step for n, step in zip(self.shape, self.strides, strict=True)]
        return sum(reaches) if min(reaches, default=0) >= 0 else 1 << 32

    def stride(self, axis: int | None = None) -> Any:
        strides = tuple(stride // self.itemsize for stride in self.strides)
        return strides if axis is None else strides[axis]

    def numel(self) -> int:
        return self.size

    def element_size(self) -> int:
        return self.itemsize

    def zero_(self) -> None:
        self.fill(0)


def as_tensor(array: NDArray[Any]) -> Any:
    """The same memory, with `data_ptr()` and `stride()`, as `TensorDescriptor` needs.

    A launch takes plain NumPy arrays without this.
    """
    if not array.dtype.isnative:
        raise Error("a kernel can't use an array whose bytes are in another machine's order")
    return array.view(_Array)


def with_tensors(value: Any) -> Any:
    """An argument with each NumPy array in it made a tensor."""
    if isinstance(value, np.ndarray):
        return as_tensor(value)
    if isinstance(value, tuple):
        members = [with_tensors(member) for member in value]
        if any(new is not old for new, old in zip(members, value, strict=True)):
            return type(value)(*members) if hasattr(value, "_fields") else tuple(members)
    return value


@dataclass
class Tensor:
    """Elements in this process's memory, or in a GPU's."""

    name: str
    address: int
    shape: list[int]
    # In bytes.
    strides: list[int]
    itemsize: int
    # Keeps the memory alive.
    owner: Any
    is_on_gpu: bool = False
    # The program's name for it. Without one, the elements are unsigned integers.
    dtype: str | None = None

    @property
    def nbytes(self) -> int:
        return int(np.prod(self.shape)) * self.itemsize

    def describe(self) -> Json:
        return {
            "name": self.name,
            "dtype": self.dtype or f"u{8 * self.itemsize}",
            "shape": self.shape,
            "strides": self.strides,
            "address": self.address,
        }

    def read(self, out: Bytes | None = None) -> Bytes:
        """Its elements in row-major order."""
        out = np.empty(self.nbytes, np.uint8) if out is None else out
        if self.nbytes and self.is_on_gpu:
            sys.modules["torch"].from_numpy(self._shaped(out)).copy_(self._on_gpu())
        elif self.nbytes:
            np.copyto(self._shaped(out), self._on_host())
        return out

    def write(self, elements: Bytes) -> None:
        if isinstance(self.owner, np.ndarray) and not self.owner.flags.writeable:
            raise AssertionError(f"input-modified: the kernel wrote the read-only `{self.name}`")
        if self.is_on_gpu:
            self._on_gpu().copy_(sys.modules["torch"].from_numpy(self._shaped(elements)))
        else:
            np.copyto(self._on_host(), self._shaped(elements))

    def storage(self) -> "Tensor":
        """All of the memory that it is a view of."""
        owner, size = self.owner, self.itemsize
        if hasattr(owner, "untyped_storage"):
            count = owner.untyped_storage().nbytes() // size
            owner = owner.data.as_strided([count], [1], 0)
        while isinstance(owner, np.ndarray) and isinstance(owner.base, np.ndarray):
            owner = owner.base
        if isinstance(owner, np.ndarray) and owner.flags.forc and owner.nbytes % size == 0:
            owner = as_tensor(owner.ravel("K").view(f"u{size}"))
        whole = _described(f"{self.name}_storage", with_tensors(owner), self.is_on_gpu)
        whole.dtype = self.dtype if whole.itemsize == size else None
        return whole

    def _shaped(self, elements: Bytes) -> NDArray[Any]:
        return elements.view(f"i{self.itemsize}").reshape(self.shape)

    def _on_host(self) -> NDArray[Any]:
        interface = {
            "version": 3,
            "typestr": np.dtype(f"i{self.itemsize}").str,
            "data": (self.address, False),
            "shape": tuple(self.shape),
            "strides": tuple(self.strides),
        }
        return np.asarray(SimpleNamespace(__array_interface__=interface))

    def _on_gpu(self) -> Any:
        # Through `data`, since autograd does not hear of a kernel's writes.
        words = self.owner.data.view(getattr(sys.modules["torch"], f"int{8 * self.itemsize}"))
        return words.as_strided(self.shape, [stride // self.itemsize for stride in self.strides])


def adopt(name: str, value: Any, device: Device) -> Tensor:
    """Describes an argument that Triton takes as a pointer."""
    value = with_tensors(value)
    while isinstance(value, TensorWrapper):
        value = value.base
    place = str(getattr(value, "device", "cpu"))
    is_on_gpu = place.startswith("cuda") and hasattr(value, "untyped_storage")
    if place != "cpu" and (device.emulated or not is_on_gpu):
        raise Error(f"`{name}` is on {place}, and {device.backend} takes tensors on the CPU")
    if not hasattr(value, "data_ptr") or not hasattr(value, "shape"):
        kind = type(value).__name__
        raise Error(
            f"`{name}` is a {kind}, and a tensor needs `data_ptr()` and `shape` for its bounds"
        )
    return _described(name, value, is_on_gpu)


def _described(name: str, value: Any, is_on_gpu: bool) -> Tensor:
    dtype = value.dtype
    size = getattr(dtype, "itemsize", None) or np.dtype(str(dtype).split(".")[-1]).itemsize
    shape = [int(length) for length in value.shape]
    if isinstance(value, np.ndarray):
        strides = list(value.strides)
    elif hasattr(value, "stride"):
        strides = [size * stride for stride in value.stride()]
    else:
        strides = [size * int(np.prod(shape[axis + 1 :])) for axis in range(len(shape))]
    # A broadcast axis has one element of its own.
    shape = [n if stride else min(n, 1) for n, stride in zip(shape, strides, strict=True)]
    return Tensor(name, value.data_ptr(), shape, strides, size, value, is_on_gpu)


def tensors_in(name: str, value: Any, device: Device) -> Iterator[Tensor]:
    """Those of an argument whose type Triton has not yet worked out."""
    if isinstance(value, tuple):
        for member in value:
            yield from tensors_in(name, member, device)
    elif hasattr(value, "block_shape"):
        yield adopt(name, value.base, device)
    elif hasattr(value, "data_ptr"):
        yield adopt(name, value, device)
