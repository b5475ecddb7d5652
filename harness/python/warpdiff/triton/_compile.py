"""Compiling a kernel, as it was specialised for one target, for another."""

from typing import Any

import triton
from triton.compiler import ASTSource, make_backend

from .._client import Json

_WITHIN_2GB = ["tt.pointer_range", 32]
# These are always kept, so that a launch means the same under other defaults.
_KEPT = ("num_warps", "enable_fp_fusion")


def options_of(kernel: Any) -> dict[str, object]:
    """The options that the launch or its autotuner chose."""
    defaults = vars(make_backend(kernel.metadata.target).parse_options({}))
    chosen = {name: getattr(kernel.metadata, name, None) for name in defaults}
    return {
        name: value
        for name, value in chosen.items()
        if isinstance(value, int | float | str) and (value != defaults[name] or name in _KEPT)
    }


def compile_for(target: Any, source: Any, options: dict[str, object]) -> Any:
    """A backend passes over the options that are another's."""
    attrs = {path: [a for a in own if a != _WITHIN_2GB] for path, own in source.attrs.items()}
    # A launch on AMD promises this of each tensor that is small enough, as any here is.
    if target.backend == "hip" and triton.knobs.amd.use_buffer_ops:
        for at, kind in enumerate(source.signature.values()):
            if isinstance(kind, str) and kind.startswith("*"):
                attrs[at,] = [*attrs.get((at,), []), _WITHIN_2GB]
    twin = ASTSource.__new__(type(source))
    vars(twin).update(vars(source), attrs=attrs)
    return triton.compile(twin, target=target, options=options)


def image_of(kernel: Any, stage: str) -> tuple[Json, bytes]:
    """What the program must know of one stage of a kernel's code, and that code."""
    metadata, code = kernel.metadata, kernel.asm[stage]
    ptxas = [
        "" if metadata.enable_fp_fusion else "--fmad=false",
        "-O0" if triton.knobs.nvidia.disable_ptxas_opt else "",
        getattr(metadata, "ptx_options", None) or "",
    ]
    description = {
        "name": kernel.name,
        "stage": stage,
        "compiler": f"Triton {triton.__version__}",
        "ptxas": " ".join(ptxas),
        "shared": metadata.shared,
    }
    return description, code.encode() if isinstance(code, str) else code
