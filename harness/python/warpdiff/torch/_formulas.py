"""The truth for fused operators that no device has in f64."""

from typing import Any

import torch
from torch._ops import OpOverload

from . import _operators
from ._operators import Arguments


def in_f64(operator: OpOverload, arguments: Arguments) -> Any:
    """What the operator returns, for arguments that are f64 already."""
    name = _operators.name(operator)
    if _operators.is_attention(operator):
        return (_attention_backward if name.endswith("backward") else _attention)(arguments)
    if name == "_scaled_mm":
        left = arguments["self"] * arguments["scale_a"]
        product = left @ (arguments["mat2"] * arguments["scale_b"])
        return product if arguments.get("bias") is None else product + arguments["bias"]
    if arguments.get("half_to_float"):
        arguments = arguments | {"half_to_float": False}
    return operator(**arguments)


def _for_each_head(arguments: Arguments, name: str) -> torch.Tensor:
    """The keys or the values, which groups of heads may share."""
    tensor: torch.Tensor = arguments[name]
    return tensor.repeat_interleave(arguments["query"].shape[-3] // tensor.shape[-3], -3)


def _scale(arguments: Arguments) -> float:
    scale = arguments.get("scale")
    return float(arguments["query"].shape[-1] ** -0.5 if scale is None else scale)


def _weights(arguments: Arguments) -> torch.Tensor:
    scores: torch.Tensor = arguments["query"] @ _for_each_head(arguments, "key").mT
    scores = scores * _scale(arguments)
    for bias in (arguments.get("attn_bias"), arguments.get("attn_mask")):
        if bias is not None:
            scores = scores + bias
    if arguments.get("is_causal"):
        scores = scores.masked_fill(torch.ones_like(scores, dtype=torch.bool).triu(1), -torch.inf)
    # A query that may see no key gives zeros.
    return scores.softmax(-1).masked_fill(scores.isneginf().all(-1, keepdim=True), 0)


def _attention(arguments: Arguments) -> tuple[torch.Tensor]:
    return (_weights(arguments) @ _for_each_head(arguments, "value"),)


def _attention_backward(arguments: Arguments) -> tuple[torch.Tensor, ...]:
    """As the kernels do, this takes the forward result as given, so a fault there stays there."""
    grad = arguments["grad_out" if "grad_out" in arguments else "grad_out_"]
    weights, scale = _weights(arguments), _scale(arguments)
    of_weights = grad @ _for_each_head(arguments, "value").mT
    of_scores = weights * (of_weights - (grad * arguments["out"]).sum(-1, keepdim=True))
    groups = (arguments["key"].shape[-3], -1)
    return (
        of_scores @ _for_each_head(arguments, "key") * scale,
        (of_scores.mT @ arguments["query"] * scale).unflatten(-3, groups).sum(-3),
        (weights.mT @ grad).unflatten(-3, groups).sum(-3),
        of_scores,
    )
