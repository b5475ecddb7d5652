"""`assert_close`."""

import warnings
from collections.abc import Mapping
from typing import Literal

from . import _client


def assert_close(
    got: object,
    want: object,
    *,
    ulp: float | None = None,
    scale: Literal["row", "buffer"] | float | None = None,
    outliers: Mapping[str, float] | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    subnormals: Literal["may-flush"] | None = None,
    bitwise: bool = False,
    truth: bool = False,
    name: str = "assert_close",
) -> None:
    """Raises `AssertionError` unless two arrays of one shape and dtype agree.

    Each may be NumPy's, PyTorch's, CuPy's or JAX's, on any device. The keywords down to
    `subnormals` are those of a spec's `tolerance`.

    Args:
        got: The array under test.
        want: The expected one.
        ulp: Representable values apart: by default 4 for f32 and f64, 1 for 16 bits, else 0.
        scale: One ULP is at least that of the row's or buffer's largest value, or of a number.
        outliers: `{"fraction": F, "ulp": N}`: this share of the elements may reach N ULP.
        atol: NumPy's absolute bound.
        rtol: NumPy's relative bound.
        subnormals: `"may-flush"` lets a zero match a subnormal.
        bitwise: Compare bits.
        truth: `want` is the exact result, and may have a wider dtype than `got`.
        name: What the failure calls the array.
    """
    __tracebackhide__ = True
    tolerance = {
        "ulp": ulp,
        "scale": scale,
        "outliers": dict(outliers) if isinstance(outliers, Mapping) else outliers,
        "atol": atol,
        "rtol": rtol,
        "subnormals": subnormals,
        "bitwise": bitwise,
    }
    with _client.exchange() as exchange:
        arrays = {"got": exchange.share(got), "want": exchange.share(want)}
        verdict = exchange.ask("compare", name=name, tolerance=tolerance, truth=truth, **arrays)
    for warning in verdict["result"]["warnings"]:
        warnings.warn(warning, stacklevel=2)
    if not verdict["passed"]:
        raise AssertionError(verdict["text"])
