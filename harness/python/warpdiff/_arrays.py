"""Arrays of NumPy, PyTorch, CuPy and JAX, as the program takes them: row-major bytes.

A library is looked for only among the modules that are loaded, since an array of one that is not
loaded can't exist.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import Error

# The program's name for each dtype. The four libraries all spell them as on the left.
DTYPES = {
    "float64": "f64",
    "float32": "f32",
    "float16": "f16",
    "bfloat16": "bf16",
    "float8_e4m3fn": "f8e4m3",
    "float8_e5m2": "f8e5m2",
    "float8_e4m3fnuz": "f8e4m3fnuz",
    "float8_e5m2fnuz": "f8e5m2fnuz",
    "bool": "bool",
    **{f"int{bits}": f"i{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"u{bits}" for bits in (8, 16, 32, 64)},
}
# The dtype of each part of a complex number.
COMPLEX_DTYPES = {"complex32": "f16", "complex64": "f32", "complex128": "f64"}


@dataclass(frozen=True)
class Array:
    """An array on any device, with any strides."""

    dtype: str
    complex: bool
    shape: list[int]
    nbytes: int
    # Fills `nbytes` bytes with the elements.
    copy_to: Callable[[NDArray[np.uint8]], None]


def adopt(value: Any) -> Array:
    """Describes an array. Nothing is copied until `copy_to`, but for what JAX holds on a GPU."""
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        return _of_torch(torch, value)
    if (cupy := sys.modules.get("cupy")) and isinstance(value, cupy.ndarray):
        return _array(value, value.nbytes, lambda out: value.get(out=_shaped(out, value)))
    if isinstance(value, np.ma.MaskedArray):
        raise Error("a masked array is ambiguous: pass its `.filled()` or its `.compressed()`")
    try:
        host = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise Error(f"a {type(value).__name__} is not an array with values: {error}") from None
    return _array(host, host.nbytes, lambda out: np.copyto(_shaped(out, host), host))


def _array(value: Any, nbytes: int, copy_to: Callable[[NDArray[np.uint8]], None]) -> Array:
    name = getattr(value.dtype, "name", None) or str(value.dtype).removeprefix("torch.")
    dtype = DTYPES.get(name) or COMPLEX_DTYPES.get(name)
    if dtype is None:
        raise Error(f"warpdiff does not know the values of the dtype {name}")
    return Array(dtype, name in COMPLEX_DTYPES, list(value.shape), nbytes, copy_to)


def _shaped(out: NDArray[np.uint8], like: Any) -> NDArray[Any]:
    return np.ndarray(like.shape, like.dtype.newbyteorder("<"), out.data)


def _of_torch(torch: Any, tensor: Any) -> Array:
    if tensor.is_meta:
        raise Error("a tensor on the meta device has no values")
    if tensor.layout != torch.strided or tensor.is_nested:
        raise Error("a sparse or nested tensor must be made dense first")

    def copy_to(out: NDArray[np.uint8]) -> None:
        # The copy is no part of the user's step, so a recording must not see it.
        with torch.no_grad(), torch.utils._python_dispatch._disable_current_modes():
            torch.from_numpy(out).view(tensor.dtype).view(tensor.shape).copy_(tensor)

    return _array(tensor, tensor.numel() * tensor.element_size(), copy_to)
