"""What the program needs in order to save a launch as a test."""

import os
from pathlib import Path
from typing import Any

from .._client import Json
from .._errors import Error
from . import _compile, _signature
from ._arguments import Arguments
from ._session import Session


def request(session: Session, kernel: Any, grid: list[int], arguments: Arguments) -> Json | None:
    """None unless the block saves its launches, and has saved none like this."""
    if session.folder is None:
        return None
    layouts = [(tensor.shape, tensor.strides) for tensor in arguments.tensors]
    key = repr((kernel.hash, grid, arguments.values, layouts))
    if key in session.seen:
        return None
    function = kernel.src.fn.fn
    try:
        if "." in function.__qualname__:
            raise ValueError("it is not defined at the top level of its file")
        if getattr(kernel.metadata, "global_scratch_size", 0):
            raise ValueError("it makes tensor descriptors")
        defines = _signature.write(kernel.src)
    except ValueError as why:
        raise Error(f"the launch of `{kernel.name}` can't be saved: {why}") from None
    session.seen.add(key)
    file = Path(function.__code__.co_filename).resolve()
    depth = function.__module__.count(".") + (file.stem == "__init__")
    return {
        "folder": session.folder,
        "recorder": (session.reference or session.device).backend,
        "function": function.__name__,
        "source": os.path.relpath(file, session.folder),
        "include": [os.path.relpath(file.parents[depth], session.folder)] if depth else [],
        "defines": defines,
        "flags": [f"{name}={value!r}" for name, value in _compile.options_of(kernel).items()],
        "has_atomics": "tt.atomic_" in kernel.asm.get("ttir", ""),
    }
