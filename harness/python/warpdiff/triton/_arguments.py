"""From the arguments of `kernel[grid](…)` to those of the compiled kernel."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._errors import Error
from ._session import Device
from ._tensors import Tensor, adopt

# The program's name and the size of each of Triton's types.
_TYPES = {
    "fp64": ("f64", 8),
    "fp32": ("f32", 4),
    "f32": ("f32", 4),
    "fp16": ("f16", 2),
    "bf16": ("bf16", 2),
    "fp8e4nv": ("f8e4m3", 1),
    "fp8e5": ("f8e5m2", 1),
    "fp8e4b8": ("f8e4m3fnuz", 1),
    "fp8e5b16": ("f8e5m2fnuz", 1),
    "i1": ("bool", 1),
    "u1": ("bool", 1),
    **{f"{sign}{8 * n}": (f"{sign}{8 * n}", n) for sign in "iu" for n in (1, 2, 4, 8)},
}


class Arguments:
    """Each of the kernel's parameters as the program takes it, and the tensors that they name."""

    def __init__(self, kernel: Any, grid: Sequence[int], given: Sequence[Any], device: Device):
        self.values: list[object] = []
        self.tensors: list[Tensor] = []
        self._device = device
        metadata, signature = kernel.metadata, kernel.src.signature
        self._maps = iter(getattr(metadata, "tensordesc_meta", None) or [])
        if len(given) != len(signature):
            raise TypeError(f"{kernel.name} takes {len(signature)} arguments, and got {len(given)}")
        for (name, kind), value in zip(signature.items(), given, strict=True):
            self._add(str(name), kind, value)
        # What follows is Triton's own, and so is never compared.
        self.names = [tensor.name for tensor in self.tensors]
        for scratch in ("global_scratch", "profile_scratch"):
            size = getattr(metadata, f"{scratch}_size", 0) * math.prod(grid)
            self._pointer(scratch, "u8", np.zeros(size, np.uint8) if size > 0 else None)

    def _add(self, name: str, kind: Any, value: Any) -> None:
        if isinstance(kind, tuple):
            for at, (inner, member) in enumerate(zip(kind, value, strict=True)):
                self._add(f"{name}_{at}", inner, member)
        elif kind.startswith("*"):
            self._pointer(name, kind.lstrip("*k"), value)
        elif found := re.match(r"tensordesc<(\w+)", kind):
            self._descriptor(name, found[1], value)
        elif kind in _TYPES:
            self._scalars(kind, [value])
        elif kind != "constexpr":
            raise Error(f"`{name}` has the type {kind}, which warpdiff can't pass to a kernel")

    def _tensor(self, name: str, kind: str, value: Any) -> int:
        tensor = adopt(name, value, self._device)
        dtype, size = _TYPES.get(kind, (None, 0))
        tensor.dtype = dtype if size == tensor.itemsize else None
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def _pointer(self, name: str, kind: str, value: Any) -> None:
        self.values.append("null" if value is None else {"tensor": self._tensor(name, kind, value)})

    def _scalars(self, kind: str, values: Sequence[Any]) -> None:
        dtype, size = _TYPES[kind]
        for value in values:
            if dtype == "bf16":
                # Triton's launcher cuts off the low half.
                bits = _float_bits(value, 4) >> 16
            elif dtype.startswith("f"):
                bits = _float_bits(value, size)
            else:
                bits = int(value) % (1 << 8 * size)
            self.values.append({"scalar": {"dtype": dtype, "bits": bits}})

    def _descriptor(self, name: str, kind: str, descriptor: Any) -> None:
        shape, strides = [*map(int, descriptor.shape)], [*map(int, descriptor.strides)]
        fills_nan = descriptor.padding == "nan"
        # Older versions have no such flag, and pass none.
        rounds = [descriptor.round_f32_to_tf32] if hasattr(descriptor, "round_f32_to_tf32") else []
        if (layout := next(self._maps, None)) is None:
            self._pointer(name, kind, descriptor.base)
            self._scalars("i64", shape + strides)
            self._scalars("i1", [fills_nan, *rounds])
        elif self._device.arch != "sm_90" or any(rounds) or layout["fp4_padded"]:
            raise Error(
                f"warpdiff can't make the hardware's map of `{name}` for {self._device.arch}"
            )
        else:
            tensor_map = {
                "tensor": self._tensor(name, kind, descriptor.base),
                "element": layout["elem_type"],
                "lengths": shape[::-1],
                "strides": [stride * layout["elem_size"] for stride in strides[-2::-1]],
                "tile": layout["block_size"][::-1],
                "swizzle": layout["swizzle"],
                "fills_nan": fills_nan,
            }
            self.values.append({"tensor-map": tensor_map})
        self._scalars("i32", shape)
        self._scalars("i64", strides)


def _float_bits(value: Any, size: int) -> int:
    with np.errstate(over="ignore"):
        return int(np.array(float(value), f"f{size}").view(f"u{size}"))
