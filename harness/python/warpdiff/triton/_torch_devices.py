"""`device="cuda"` without a GPU: such a tensor is on the host, and its storage has a mark.

The mark keeps `.cuda()` and `.cpu()` copying where they would on a GPU. Without that, a test's
reference would share its memory with what the kernel writes, and always agree.
"""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.autograd.function import BackwardCFunction
from torch.overrides import TorchFunctionMode
from torch.utils._device import DeviceContext, _device_constructors

from ._patch import patched
from ._session import current
from ._torch_cuda import has_gpu, is_asked_by_user, is_real, with_attributes

_MARK = "_warpdiff_is_cuda"
_CPU = torch.device("cpu")
_ANSWERS = {
    torch.Tensor.device.__get__: torch.device("cuda", 0),
    torch.Tensor.is_cuda.__get__: True,
    torch.Tensor.is_cpu.__get__: False,
    torch.Tensor.get_device: 0,
}
_BACKWARD = (torch.Tensor.backward, torch.autograd.backward, torch.autograd.grad)


class _State(threading.local):
    is_redirected = False
    # Whether a backward pass is running, of a tensor that has the mark.
    is_in_backward = False


_state = _State()


def _storages(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple):
        for member in value:
            yield from _storages(member)
    elif isinstance(value, torch.Tensor) and value.is_cpu and torch._C._has_storage(value):
        # The wrappers of `torch.func` have a storage that can't be asked for.
        with contextlib.suppress(NotImplementedError):
            yield value.untyped_storage()


def _is_marked(value: Any) -> bool:
    return any(hasattr(storage, _MARK) for storage in _storages(value))


def _mark(result: Any, inputs: Any = ()) -> Any:
    old = list(_storages(inputs))
    for storage in _storages(result):
        if not any(storage is other for other in old):
            setattr(storage, _MARK, True)
    return result


def _kind(device: Any) -> str | None:
    if isinstance(device, torch.Tensor):
        return "cuda" if _is_marked(device) else device.device.type
    if isinstance(device, str | torch.device):
        return str(device).partition(":")[0]
    return "cuda" if type(device) is int else None


class _Redirect(TorchFunctionMode):  # type: ignore[misc, unused-ignore]
    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        __tracebackhide__ = True
        kwargs = dict(kwargs or {})
        if is_real() or func is torch.device or func is torch._C._nn._parse_to:
            return func(*args, **kwargs)
        if func in _ANSWERS:
            is_cuda = _is_marked(args) and is_asked_by_user(1)
            return _ANSWERS[func] if is_cuda else func(*args, **kwargs)
        if func in _BACKWARD:
            with patched(_state, "is_in_backward", _is_marked(args)):
                return func(*args, **kwargs)

        inputs, kind = [args, list(kwargs.values())], _kind(kwargs.get("device"))
        if func is torch.Tensor.cuda or func is torch.Tensor.cpu:
            kind, func, args, kwargs = func.__name__, torch.Tensor.to, args[:1], {}
        elif func in (torch.Tensor.to, torch.Tensor.type_as) and len(args) > 1 and _kind(args[1]):
            kind = _kind(args[1])
            if kind == "cuda" and not isinstance(args[1], torch.Tensor):
                args = (args[0], _CPU, *args[2:])
        if kind == "cuda" and "device" in kwargs:
            kwargs["device"] = _CPU
        result = func(*args, **kwargs)

        if kind in ("cuda", "cpu") and isinstance(result, torch.Tensor):
            is_shared = any(a is b for a in _storages(result) for b in _storages(args[:1]))
            if is_shared and _is_marked(result) != (kind == "cuda"):
                result = result.clone()
        is_cuda = _is_marked(inputs) if kind is None else kind == "cuda"
        return _mark(result, inputs) if is_cuda else result


class _MakesGenerators(type):
    def __call__(cls, device: Any = _CPU) -> Any:
        is_ours = _state.is_redirected and _kind(device) == "cuda"
        return torch.Generator(_CPU if is_ours else device)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, torch.Generator)


class _Generator(metaclass=_MakesGenerators):
    """What the user's code gets as `torch.Generator`."""


@contextlib.contextmanager
def redirected() -> Iterator[None]:
    """For this thread. Where PyTorch has a GPU, tensors go there unless the block says otherwise."""
    if _state.is_redirected or is_real() or (has_gpu() and not current().as_cuda):
        yield
    else:
        with patched(_state, "is_redirected", True), _Redirect():
            yield


def patch(patches: contextlib.ExitStack) -> None:
    """Covers the ways to a device that the mode does not see."""
    apply: Callable[..., Any] = BackwardCFunction.apply
    by_default: Callable[..., Any] = DeviceContext.__torch_function__

    def apply_redirected(self: Any, *gradients: Any) -> Any:
        # Autograd runs with the mode taken off, and makes gradients that have no mark.
        if _state.is_in_backward:
            with torch._C.DisableTorchFunction():
                _mark(gradients)
        with _Redirect() if _state.is_redirected else contextlib.nullcontext():
            return apply(self, *gradients)

    def by_default_redirected(self: Any, func: Any, *rest: Any, **named: Any) -> Any:
        # The default device is filled in below the mode.
        is_ours = _state.is_redirected and func in _device_constructors()
        with _Redirect() if is_ours else contextlib.nullcontext():
            return by_default(self, func, *rest, **named)

    for owner, name, value in [
        (BackwardCFunction, "apply", apply_redirected),
        (DeviceContext, "__torch_function__", by_default_redirected),
        (torch, "__class__", with_attributes(torch, {"Generator": lambda: _Generator})),
    ]:
        patches.enter_context(patched(owner, name, value))
