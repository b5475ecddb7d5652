"""Runs a Triton kernel on a simulated MI300X and H100. It needs no GPU. Usage: python add.py"""

import numpy as np
import triton
import triton.language as tl
import warpdiff


@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = at < n
    tl.store(out + at, tl.load(x + at, mask) + tl.load(y + at, mask), mask)


x, y = np.random.default_rng(0).random((2, 1000), np.float32)
out = np.empty_like(x)
with warpdiff.triton.on("sim:gfx942", reference="sim:sm_90"):
    add[(4,)](x, y, out, 1000, BLOCK=256)
warpdiff.assert_close(out, x + y, ulp=0)
