"""One recorded call of an operator, and the ways to run it again."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch._ops import OpOverload

from .._client import Json
from . import _arguments, _formulas, _operators, _tensors
from ._operators import Arguments, Outputs

# Changes an argument's values, given its name, before they are widened.
Change = Callable[[str, torch.Tensor], torch.Tensor]

# Counters and flags of the fused optimisers, whose kernels read them as f32 whatever they are.
_KEPT_NARROW = {"state_steps", "grad_scale", "found_inf"}
# They return positions in `self`, and either of two equal elements is as right as the other.
_SELECTING = {"sort", "topk", "max", "min", "argmax", "argmin", "kthvalue", "median", "mode"}
_SELECTING |= {"nanmedian", "cummax", "cummin"}
_POOLED_AXES = {"max_pool2d_with_indices": 2, "adaptive_max_pool2d": 2}
_POOLED_AXES |= {"max_pool3d_with_indices": 3, "adaptive_max_pool3d": 3}


def widened(dtype: torch.dtype) -> torch.dtype:
    if dtype.is_complex:
        return torch.complex128
    return torch.float64 if dtype.is_floating_point else dtype


class Call:
    """Each run gets new tensors, so that what an operator writes in place reaches no other."""

    def __init__(self, operator: OpOverload, entry: Json, tensors: Path, home: str) -> None:
        self.operator = operator
        self._encoded: Json = entry["arguments"]
        self._home = home
        self._loaded: dict[int, torch.Tensor] = {}

        def load(about: Json) -> torch.Tensor:
            return self._loaded.setdefault(id(about), _tensors.load(tensors, about))

        def on_host(values: Json) -> Arguments:
            host = torch.device("cpu")
            return {key: _arguments.decode(it, load, lambda _: host) for key, it in values.items()}

        self.arguments = on_host(self._encoded)
        self.recorded: Outputs = on_host(entry["outputs"])
        if not all(map(torch.is_tensor, self.recorded.values())):
            raise ValueError("an output is no tensor")

    def placed(self, device: torch.device, change: Change | None = None) -> Arguments:
        """The arguments on a device. What a GPU's step kept on the host stays there."""

        def place(recorded: str) -> torch.device:
            return torch.device("cpu") if recorded == "cpu" != self._home else device

        def argument(key: str) -> Any:
            def tensor(about: Json) -> torch.Tensor:
                values = self._loaded[id(about)]
                if change and key not in _KEPT_NARROW and _is_inexact(values):
                    values = change(key, values)
                return _tensors.copy(about, values, place(about["device"]))

            return _arguments.decode(self._encoded[key], tensor, place)

        arguments = {key: argument(key) for key in self._encoded}
        if any(argument.name == "device" for argument in self.operator._schema.arguments):
            is_factory = not any(map(torch.is_tensor, arguments.values()))
            if is_factory and arguments.get("device") is None:
                arguments["device"] = place("cpu")
        if arguments.get("pin_memory"):
            arguments["pin_memory"] = False
        return arguments

    def in_f64(
        self,
        device: torch.device,
        change: Change = lambda _, values: values,
        scalar: Callable[[float], float] = float,
    ) -> Outputs:
        """The outputs with every floating-point tensor and dtype widened."""
        arguments = self.placed(device, lambda key, it: change(key, it).to(widened(it.dtype)))
        for key, value in arguments.items():
            if isinstance(value, torch.dtype):
                arguments[key] = widened(value)
            elif isinstance(value, float):
                arguments[key] = scalar(value)
        default = torch.get_default_dtype()
        torch.set_default_dtype(torch.float64)
        try:
            returned = _formulas.in_f64(self.operator, arguments)
        finally:
            torch.set_default_dtype(default)
        return self.comparable(_operators.outputs(self.operator, arguments, returned))

    def selects(self) -> bool:
        """Whether its outputs are elements of its input, or their positions."""
        return _operators.name(self.operator) in _SELECTING | _POOLED_AXES.keys()

    def comparable(self, outputs: Outputs) -> Outputs:
        """The outputs on the host, with each position replaced by the element that it selects."""
        outputs = {key: tensor.cpu() for key, tensor in outputs.items()}
        name = _operators.name(self.operator)
        last = next(reversed(outputs), None)
        gives_positions = len(outputs) == 2 or name.startswith("arg")
        if last and gives_positions and self.selects() and not self.arguments.get("stable"):
            outputs[last] = self._selected(outputs[last])
        if name == "topk" and self.arguments.get("sorted") is False:
            axis = self.arguments.get("dim", -1)
            outputs = {key: tensor.sort(axis).values for key, tensor in outputs.items()}
        return outputs

    def _selected(self, positions: torch.Tensor) -> torch.Tensor:
        name = _operators.name(self.operator)
        source: torch.Tensor = self.arguments["self"]
        axis = self.arguments.get("dim", None if name.startswith("arg") else -1)
        index = positions
        if pooled := _POOLED_AXES.get(name):
            source, index, axis = source.flatten(-pooled), positions.flatten(-pooled), -1
        elif axis is None:
            source, index, axis = source.flatten(), positions.flatten(), 0
        elif positions.dim() < source.dim():
            index = positions.unsqueeze(axis)
        return source.gather(axis, index).reshape(positions.shape)


def _is_inexact(tensor: torch.Tensor) -> bool:
    return bool(tensor.is_floating_point() or tensor.is_complex())
