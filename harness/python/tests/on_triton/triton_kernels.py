"""Kernels that several tests use, so that each is compiled once for a target."""

import inspect
from pathlib import Path

import triton
import triton.language as tl


@triton.jit(do_not_specialize=["rows", "cols", "x_stride", "y_stride"])
def double(x, y, rows, cols, x_stride, y_stride):
    row, col = tl.program_id(0), tl.arange(0, 64)
    mask = (col < cols) & (row < rows)
    values = tl.load(x + row * x_stride + col, mask, other=0)  # the load
    tl.store(y + row * y_stride + col, 2 * values, mask)  # the store


def line_of(comment: str, file: str = __file__) -> str:
    """`FILE:LINE` of the line that ends in this comment."""
    lines = Path(file).read_text().splitlines()
    [number] = [at for at, line in enumerate(lines, 1) if line.endswith(f"# {comment}")]
    return f"{Path(file).name}:{number}"


def here(comment: str) -> str:
    """The same, in the caller's file."""
    return line_of(comment, inspect.stack()[1].filename)
