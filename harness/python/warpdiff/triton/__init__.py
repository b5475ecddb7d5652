"""Runs unedited Triton kernels on a simulator or a GPU, with warpdiff's checks.

with warpdiff.triton.on("sim:gfx942"):
    kernel[grid](x, y, n, BLOCK=1024)
"""

from .._errors import require

require("triton")

from ._on import on
from ._tensors import as_tensor

__all__ = ["as_tensor", "on"]
