"""Proves that GPU code gives the same results on CUDA and ROCm.

This package is a thin client of the `warpdiff` program, which does all comparing, simulating and
reporting. `warpdiff.triton` and `warpdiff.torch` are loaded when they are first used, so NumPy is
all that the rest needs.
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from ._close import assert_close
from ._errors import Error

__all__ = ["Error", "assert_close"]

if TYPE_CHECKING:
    from . import torch as torch
    from . import triton as triton
else:

    def __getattr__(name: str) -> ModuleType:
        if name in ("torch", "triton"):
            return importlib.import_module(f".{name}", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
