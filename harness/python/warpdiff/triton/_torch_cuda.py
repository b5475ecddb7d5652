"""What `torch.cuda` and `torch.version` tell the user's code of the backend.

PyTorch's own modules get the true answers, or they would go on to call a driver that is not there.
"""

import contextlib
import functools
import sys
from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import Any

import torch

from ._patch import patched
from ._session import current

_is_available = torch.cuda.is_available
# The versions that the simulators' code is closest to.
_CUDA, _HIP = "13.0", "7.0.0"


def has_gpu() -> bool:
    return bool(_is_available())


def is_real() -> bool:
    """Whether the backend is a GPU that PyTorch can use itself, so that nothing need be replaced."""
    return current().device.is_local_gpu and has_gpu()


def is_asked_by_user(depth: int) -> bool:
    """Whether the function that is `depth` frames above the caller is the user's."""
    frame = sys._getframe(depth + 1)
    # Another mode only passes the question on.
    while frame.f_back and frame.f_code.co_name in ("__torch_function__", "by_default_redirected"):
        frame = frame.f_back
    package = frame.f_globals.get("__name__", "").partition(".")[0]
    return package not in ("torch", "warpdiff") and not is_real()


class _Idle(contextlib.nullcontext[None]):
    """A stream or an event. Each launch has ended by the time that it returns."""

    cuda_stream = 0

    def __init__(self, *args: object, **kwargs: object) -> None:
        super().__init__()

    def query(self) -> bool:
        return True

    def synchronize(self, *args: object) -> None:
        pass

    wait_stream = wait_event = wait = record = synchronize


def _properties() -> SimpleNamespace:
    device = current().device
    return SimpleNamespace(
        name=device.name,
        major=device.capability[0],
        minor=device.capability[1],
        gcnArchName=device.arch if device.is_amd else device.name,
        warp_size=device.lanes,
        total_memory=device.memory,
        L2_cache_size=device.l2,
        multi_processor_count=device.multiprocessors,
        max_threads_per_block=device.threads,
        max_threads_per_multi_processor=device.multiprocessor_threads,
        regs_per_multiprocessor=device.multiprocessor_registers,
        shared_memory_per_block=device.shared if device.is_amd else 48 << 10,
        shared_memory_per_block_optin=device.shared,
        shared_memory_per_multiprocessor=device.multiprocessor_shared,
    )


_ANSWERS: dict[str, Callable[[], object]] = {
    "is_available": lambda: True,
    "is_bf16_supported": lambda: True,
    "is_current_stream_capturing": lambda: False,
    "device_count": lambda: 1,
    "current_device": lambda: 0,
    "get_device_name": lambda: current().device.name,
    "get_device_capability": lambda: current().device.capability,
    "get_device_properties": _properties,
    "mem_get_info": lambda: (current().device.memory,) * 2,
    **dict.fromkeys(["synchronize", "empty_cache", "set_device", "set_stream"], lambda: None),
    **dict.fromkeys(["current_stream", "default_stream", "stream"], _Idle),
    **dict.fromkeys(["device", "device_of", "Stream", "Event"], _Idle),
}


def _function(original: Any, answer: Callable[[], object]) -> Any:
    """It decides at each call, so it may be imported by name and outlive the block."""

    @functools.wraps(original)
    def either(*args: object, **kwargs: object) -> object:
        is_in_force = vars(torch.cuda)["is_available"] is not _is_available
        return answer() if is_in_force and is_asked_by_user(1) else original(*args, **kwargs)

    return either


def with_attributes(module: ModuleType, answers: dict[str, Callable[[], object]]) -> type:
    """A class for a module, with which these attributes depend on who reads them."""

    def attribute(name: str) -> property:
        return property(
            lambda _: answers[name]() if is_asked_by_user(1) else vars(module)[name],
            lambda _, value: vars(module).update({name: value}),
        )

    return type("Module", (type(module),), {name: attribute(name) for name in answers})


def patch(patches: contextlib.ExitStack) -> None:
    classes: dict[str, Callable[[], object]] = {}
    for name, answer in _ANSWERS.items():
        if isinstance(original := getattr(torch.cuda, name), type):
            classes[name] = lambda: _Idle
        else:
            patches.enter_context(patched(torch.cuda, name, _function(original, answer)))
    versions: dict[str, Callable[[], object]] = {
        "cuda": lambda: None if current().device.is_amd else _CUDA,
        "hip": lambda: _HIP if current().device.is_amd else None,
    }
    for module, answers in ((torch.cuda, classes), (torch.version, versions)):
        patches.enter_context(patched(module, "__class__", with_attributes(module, answers)))
