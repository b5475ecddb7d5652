"""Which module and which line of the user's an operator comes from."""

import bisect
import contextlib
import os
import sys
import threading
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, replace
from types import FrameType

import torch
from torch.nn.modules import module as modules

_LIBRARIES = tuple(
    os.path.dirname(file) + os.sep for file in (torch.__file__, os.path.dirname(__file__))
)


@dataclass(frozen=True)
class Origin:
    """For a backward operator, the module and line are those of its forward one."""

    module: str
    file: str
    line: int
    backward: bool = False


class Origins:
    """Follows the modules that one thread calls, and the autograd nodes that they make."""

    def __init__(self) -> None:
        self._thread = threading.get_ident()
        self._paths: weakref.WeakKeyDictionary[torch.nn.Module, str] = weakref.WeakKeyDictionary()
        self._stack: list[str] = []
        # Autograd numbers its nodes as it makes them. These are the numbers seen, in order, and
        # the origin of the first operator after each node was made, which is the node's own.
        self._first_node = torch.autograd._get_sequence_nr()
        self._nodes: list[int] = []
        self._of_nodes: list[Origin] = []

    @contextlib.contextmanager
    def following(self) -> Iterator[None]:
        with (
            modules.register_module_forward_pre_hook(self._enter),
            modules.register_module_forward_hook(self._leave, always_call=True),
            # Each thread numbers its nodes apart, and a device's thread has none of our frames.
            torch.autograd.set_multithreading_enabled(False),
        ):
            yield

    def _enter(self, module: torch.nn.Module, _args: object) -> None:
        if threading.get_ident() != self._thread:
            return
        if module not in self._paths:
            prefix = ".".join([*self._stack[-1:], type(module).__name__])
            for path, inner in module.named_modules(prefix=prefix):
                self._paths[inner] = path
        self._stack.append(self._paths[module])

    def _leave(self, _module: torch.nn.Module, _args: object, _output: object) -> None:
        if threading.get_ident() == self._thread and self._stack:
            self._stack.pop()

    def current(self) -> Origin:
        """That of the operator which is being dispatched."""
        origin = Origin(self._stack[-1] if self._stack else "", *_users_line())
        if (node := torch._C._current_autograd_node()) is not None:
            seen = bisect.bisect_right(self._nodes, node._sequence_nr())
            # A node that adds up a leaf's gradient is numbered past all others. With gradients
            # on, a checkpoint's forward pass is running again, and has its own lines.
            is_known = seen and node._sequence_nr() < torch.autograd._get_sequence_nr()
            if is_known and not (self._stack and torch.is_grad_enabled()):
                origin = self._of_nodes[seen - 1]
            origin = replace(origin, backward=True)
        newest = torch.autograd._get_sequence_nr() - 1
        if newest >= self._first_node and self._nodes[-1:] != [newest]:
            self._nodes.append(newest)
            self._of_nodes.append(origin)
        return origin


def _users_line() -> tuple[str, int]:
    """The innermost frame outside PyTorch and this package."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        code = frame.f_code
        if not code.co_filename.startswith(_LIBRARIES) and code.co_name != "__torch_dispatch__":
            return code.co_filename.removeprefix(os.getcwd() + os.sep), frame.f_lineno or 0
        frame = frame.f_back
    return "", 0
