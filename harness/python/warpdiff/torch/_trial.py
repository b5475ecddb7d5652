"""Runs one operator again, and gives the program what it needs to judge the result.

That is each output as recorded, as replayed and in f64. If a device is further from f64 than
rounding explains, the program asks for experiments: the f64 operator again, on inputs that are
jittered, which shows how much noise the operator amplifies, and on inputs rounded as a matrix unit
rounds them.
"""

import contextlib
import ctypes
from collections.abc import Iterator
from dataclasses import dataclass, field

import torch
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves

from .. import _arrays, _client
from .._client import Json
from . import _operators
from ._call import Call, Change, widened
from ._operators import Outputs

_PROBES = 3
# The cause that each rounding shows, how many of an f32's bits it drops, and where it goes.
_ROUNDINGS = [("tf32", 13, "even"), ("tf32", 13, "away"), ("tf32", 13, "zero")]
_ROUNDINGS += [("bf16-products", 16, "even")]


@dataclass(frozen=True)
class Devices:
    """Where operators run."""

    replay: torch.device
    truth: torch.device
    recorded_type: str


@dataclass
class Trial:
    """One operator's runs."""

    call: Call
    devices: Devices
    recorded: Outputs = field(default_factory=dict)
    replayed: Outputs | None = None
    # Why it did not run here: `{"unsupported": why}` or `{"raised": why}`.
    not_run: Json | None = None
    truth: Outputs = field(default_factory=dict)
    truth_device: torch.device | None = None

    def judge(self, about: Json) -> Json:
        """The result. `about` has the request's fields that don't depend on any run."""
        operator = self.call.operator
        nature = (
            "exact" if self.call.selects() else _operators.nature(operator, self.call.arguments)
        )
        if nature == "random" and "backward" in _operators.name(operator):
            self.not_run = {"unsupported": "it draws its dropout again, as no other device would"}
        elif self._is_foreign() and _operators.takes_workspace(operator):
            self.not_run = {"unsupported": "it takes the workspace of another type of device"}
        else:
            self._replay()
        with _disable_current_modes():
            if nature == "rounded":
                self._find_truth()
            natures = dict.fromkeys(self.recorded, nature)
            if _operators.name(operator) == "native_dropout" and self.replayed:
                natures["output 0"] = "rounded"
                self._keep_common_survivors(self.replayed)
            return self._ask(about, natures)

    def _is_foreign(self) -> bool:
        """Another type of device has other kernels, which take other mixes of dtypes."""
        return bool(self.devices.replay.type != self.devices.recorded_type)

    def _replay(self) -> None:
        call, device = self.call, self.devices.replay
        with _disable_current_modes():
            self.recorded = call.comparable(call.recorded)
            arguments = call.placed(device)
        try:
            # The caller's dispatch modes see this call alone, as part of the device under test.
            returned = call.operator(**arguments)
            with _disable_current_modes():
                outputs = _operators.outputs(call.operator, arguments, returned)
                self.replayed = call.comparable(outputs)
        except Exception as error:  # noqa: BLE001 (a custom operator may raise anything)
            is_absent = isinstance(error, NotImplementedError)
            is_unsupported = is_absent or self._is_foreign() or _operators.is_vendors(call.operator)
            why = f"{type(error).__name__}: {error}".splitlines()[0]
            why = f"{device.type} has no kernel for it" if is_absent else why
            self.not_run = {"unsupported" if is_unsupported else "raised": why}

    def _find_truth(self) -> None:
        # A custom kernel may not check that its pointers are its device's.
        operator = self.call.operator
        is_portable = operator.namespace == "aten" and not _operators.takes_workspace(operator)
        elsewhere = [self.devices.truth] if is_portable else []
        for device in dict.fromkeys([*elsewhere, self.devices.replay]):
            # Without a truth the devices are compared with each other, and the result says so.
            with contextlib.suppress(Exception):
                self.truth, self.truth_device = self.call.in_f64(device), device
                return

    def _keep_common_survivors(self, replayed: Outputs) -> None:
        """Two dropouts draw other masks, but must agree where both kept or both dropped."""
        arguments, kept = self.call.arguments, self.recorded["output 1"]
        agree = kept == replayed["output 1"]
        rate = 0 if arguments.get("train") is False else arguments["p"]
        self.truth = {"output 0": arguments["input"].double() * kept / ((1 - rate) or 1)}
        for outputs in (self.recorded, replayed, self.truth):
            outputs["output 0"] = outputs["output 0"].masked_fill(~agree, 0)

    def _ask(self, about: Json, natures: dict[str, str]) -> Json:
        call = self.call
        floats = [it for it in tree_leaves(call.arguments) if torch.is_tensor(it)]
        dtypes = [it.dtype for it in floats if it.is_floating_point()]
        narrowest = str(min(dtypes, key=lambda it: it.itemsize, default=torch.float64))
        with _client.exchange() as exchange:

            def share(outputs: Outputs | None, key: str) -> Json | None:
                if outputs is None or key not in outputs:
                    return None
                tensor = outputs[key].resolve_conj()
                return exchange.share(torch.view_as_real(tensor) if tensor.is_complex() else tensor)

            outputs: list[Json] = [
                {
                    "name": key,
                    "nature": natures[key],
                    "terms": _operators.terms(call.operator, call.arguments, tensor),
                    "recorded": share(self.recorded, key),
                    "replayed": share(self.replayed, key),
                    "truth": share(self.truth, key),
                    "experiments": [],
                }
                for key, tensor in self.recorded.items()
            ]
            trial = about | {
                "precision": _arrays.DTYPES[narrowest.removeprefix("torch.")],
                "not_run": self.not_run,
                "outputs": outputs,
            }
            answer = exchange.ask("judge-operator", **trial, may_ask=self.truth_device is not None)
            if answer["result"] is None:
                for change, found in self._experiments():
                    for output in outputs:
                        if tensor := share(found, output["name"]):
                            output["experiments"].append([change, tensor])
                answer = exchange.ask("judge-operator", **trial, may_ask=False)
        return dict(answer["result"])

    def _experiments(self) -> Iterator[tuple[str, Outputs]]:
        call, device = self.call, self.truth_device or self.devices.truth
        changes = [("jitter", _jitter(seed)) for seed in range(_PROBES)]
        if operands := _operators.multiplied(call.operator, call.arguments):
            changes += [(cause, _rounding(operands, bits, to)) for cause, bits, to in _ROUNDINGS]
        for name, change in changes:
            # A changed input may be out of the operator's domain, and then shows nothing.
            with contextlib.suppress(Exception):
                yield name, call.in_f64(device, change)
        if any(isinstance(value, float) for value in call.arguments.values()):
            with contextlib.suppress(Exception):
                yield "f32-scalars", call.in_f64(device, scalar=lambda it: ctypes.c_float(it).value)


def _jitter(seed: int) -> Change:
    """Moves each value at random, by as much as rounding it to its dtype could."""
    generator = torch.Generator().manual_seed(seed)

    def change(_key: str, values: torch.Tensor) -> torch.Tensor:
        noise = torch.rand(values.shape, generator=generator, dtype=torch.float64, device="cpu")
        wide = values.to(widened(values.dtype))
        # In f64 itself, so small a move would be rounded away.
        gap = max(torch.finfo(values.dtype).eps, 4 * torch.finfo(torch.float64).eps)
        return wide + wide * ((noise - 0.5) * gap)

    return change


def _rounding(operands: list[str], dropped: int, towards: str) -> Change:
    def change(key: str, values: torch.Tensor) -> torch.Tensor:
        if key not in operands or values.dtype != torch.float32:
            return values
        bits, half = values.view(torch.int32), 1 << (dropped - 1)
        carry = {"zero": 0, "away": half, "even": half - 1 + ((bits >> dropped) & 1)}[towards]
        return ((bits + carry) & -(1 << dropped)).view(torch.float32)

    return change
