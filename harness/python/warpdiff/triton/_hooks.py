"""Where warpdiff takes over from Triton. Triton still specialises and compiles each kernel.

Everything is put back when the last block ends, and a compiled kernel is left with no handle of
ours, so the same process can go on to use a real GPU.
"""

import contextlib
import functools
import hashlib
import importlib.util
import threading
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from triton.backends.amd.compiler import HIPBackend
from triton.compiler import ASTSource, CompiledKernel
from triton.runtime import Autotuner, JITFunction, driver
from triton.runtime.interpreter import InterpretedFunction

from .._errors import Error
from . import _autotune, _launch
from ._driver import Driver
from ._patch import patched
from ._tensors import with_tensors

_lock = threading.Lock()
_patches = contextlib.ExitStack()
_blocks = 0


@contextlib.contextmanager
def installed() -> Iterator[None]:
    global _blocks, _patches
    patchers: list[Callable[[contextlib.ExitStack], None]] = [_patch_triton]
    if has_torch := importlib.util.find_spec("torch") is not None:
        from . import _torch_cuda, _torch_devices

        patchers += [_torch_cuda.patch, _torch_devices.patch]
    with _lock:
        if _blocks == 0:
            with contextlib.ExitStack() as patches:
                for patch in patchers:
                    patch(patches)
                _patches = patches.pop_all()
        _blocks += 1
    try:
        with _torch_devices.redirected() if has_torch else contextlib.nullcontext():
            yield
    finally:
        with _lock:
            _blocks -= 1
            if _blocks == 0:
                _patches.close()


def _patch_triton(patches: contextlib.ExitStack) -> None:
    run, source_hash, is_within_2gb = JITFunction.run, ASTSource.hash, HIPBackend.is_within_2gb

    def run_on_arrays(self: Any, *args: Any, grid: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        kwargs = {name: with_tensors(value) for name, value in kwargs.items()}
        try:
            return run(self, *with_tensors(args), grid=grid, **kwargs)
        except (AssertionError, Error) as failure:
            # Triton's frames say nothing of a launch's failure, and pytest would print them whole.
            if hasattr(failure, "result"):
                failure.__traceback__ = None
                raise failure from None
            raise

    def hash_with_file(self: Any) -> str:
        # Triton would reuse the code of the same kernel in another file, line table and all.
        key = f"{source_hash(self)}-{self.fn.fn.__code__.co_filename}"
        return hashlib.sha256(key.encode(errors="replace")).hexdigest()

    def is_small(tensor: Any) -> Any:
        # Older versions import PyTorch for this.
        if hasattr(tensor, "untyped_storage"):
            return is_within_2gb(tensor)
        return hasattr(tensor, "ptr_range") and tensor.ptr_range() < 1 << 31

    def refuse(self: Any, *args: object, **kwargs: object) -> NoReturn:
        raise Error(f"`{self.fn.__name__}` was defined under TRITON_INTERPRET, so it has no code")

    for owner, name, value in [
        (driver, "_active", Driver(driver._active)),
        (JITFunction, "run", run_on_arrays),
        (
            InterpretedFunction,
            "run" if hasattr(InterpretedFunction, "run") else "__getitem__",
            refuse,
        ),
        (HIPBackend, "is_within_2gb", staticmethod(is_small)),
        (ASTSource, "hash", hash_with_file),
        (Autotuner, "run", _autotune.run),
        (CompiledKernel, "_init_handles", _launch.prepare),
        (CompiledKernel, "run", property(lambda self: functools.partial(_launch.run, self))),
    ]:
        patches.enter_context(patched(owner, name, value))
