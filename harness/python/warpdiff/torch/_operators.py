"""What must be known of an operator beyond its schema, to record it and to judge it fairly."""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch._ops import OpOverload

Arguments = dict[str, Any]
Outputs = dict[str, torch.Tensor]

# They make a view or bare memory, though their schemas don't say so.
_WITHOUT_VALUES = {
    *("empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided"),
    *("_unsafe_view", "unsafe_split", "unsafe_split_with_sizes", "set_", "record_stream"),
    *("is_pinned", "_pin_memory", "is_same_size", "_fused_sdp_choice", "_use_cudnn_ctc_loss"),
    "_use_miopen_ctc_loss",
}
# They write all of `self` without reading it.
_OVERWRITING = {"copy_", "fill_", "zero_", "bernoulli_", "normal_", "uniform_", "random_"}
# They move, select or round once, so every device must give the same values.
_EXACT = {
    *("_to_copy", "copy_", "clone", "cat", "stack", "index", "index_select", "gather", "embedding"),
    *("where", "masked_fill", "masked_fill_", "fill_", "zero_", "zeros", "zeros_like", "ones"),
    *("ones_like", "full", "full_like", "tril", "triu", "flip", "roll", "repeat", "neg", "abs"),
    *("relu", "relu_", "constant_pad_nd", "slice_backward", "select_backward", "to"),
}
# The arguments that a matrix unit multiplies. The first's last axis is summed over in a GEMM.
_GEMM_OPERANDS = {
    "mm": ("self", "mat2"),
    "bmm": ("self", "mat2"),
    "matmul": ("self", "other"),
    "linear": ("input", "weight"),
    "mv": ("self", "vec"),
    "addmv": ("mat", "vec"),
    "addmm": ("mat1", "mat2"),
    "_addmm_activation": ("mat1", "mat2"),
    "baddbmm": ("batch1", "batch2"),
    "addbmm": ("batch1", "batch2"),
}
_CONVOLUTION_OPERANDS = ("input", "weight", "grad_output")
# The results that mean the same on every device. The rest are workspace for the backward pass,
# or are unique only up to a sign.
_PORTABLE_RESULTS = {
    "log_sigmoid_forward": (0,),
    "_ctc_loss": (0,),
    "_cudnn_ctc_loss": (0,),
    "_embedding_bag": (0,),
    "_embedding_bag_forward_only": (0,),
    "multilabel_margin_loss_forward": (0,),
    "cudnn_batch_norm": (0, 1, 2),
    "_batch_norm_with_update": (0, 1, 2),
    "_cudnn_rnn": (0, 1, 2),
    "miopen_rnn": (0, 1, 2),
    "mkldnn_rnn_layer": (0, 1, 2),
    "_flash_attention_forward": (0,),
    "_efficient_attention_forward": (0,),
    "_linalg_solve_ex": (0,),
    "_linalg_eigh": (0,),
    "_linalg_svd": (1,),
}
_VENDORS = ("cudnn", "miopen", "mkldnn", "cslt", "cufft")
# They reach files, other processes or the interpreter, so no recording may have them run.
_REFUSED = {"aten.from_file", "aten.save", "aten._print"}
_REFUSED_NAMESPACES = {
    *("c10d", "c10d_functional", "_c10d_functional", "_c10d_functional_autograd", "_dtensor"),
    *("symm_mem", "debugprims", "inductor", "profiler", "prim", "streams", "export"),
}


def name(operator: OpOverload) -> str:
    """`addmm` for PyTorch's own, and `library::name` for a custom one."""
    return str(operator._schema.name).removeprefix("aten::")


def find(full_name: str) -> OpOverload:
    """The registered operator of this name. Raises `LookupError` with the reason that there is none."""
    namespace, base, overload = full_name.split(".")
    if namespace in _REFUSED_NAMESPACES or f"{namespace}.{base}" in _REFUSED:
        raise LookupError("it reaches outside its tensors, so it is never replayed")
    try:
        # Only the dispatcher's operators: `torch.ops` also has TorchScript's built-in functions.
        schema = "" if overload == "default" else overload
        torch._C._dispatch_find_schema_or_throw(f"{namespace}::{base}", schema)
    except RuntimeError:
        if namespace == "aten":
            raise LookupError("this PyTorch does not have it") from None
        raise LookupError("it is not registered: import its library before the replay") from None
    return getattr(getattr(getattr(torch.ops, namespace), base), overload)


def has_values(operator: OpOverload) -> bool:
    """Whether it computes anything. A view gives the next operator its strides, and no more."""
    # Under `inference_mode` a cast arrives as `to`, whose schema says that it may be a view.
    is_view = operator.is_view and operator.namespace == "aten" and name(operator) != "to"
    return not (
        is_view
        or torch.Tag.inplace_view in operator.tags
        or operator.namespace in ("profiler", "prim")
        or name(operator) in _WITHOUT_VALUES
        or not (operator._schema.returns or operator._schema.is_mutable)
    )


def bind(operator: OpOverload, args: tuple[Any, ...], kwargs: Arguments) -> Arguments:
    """The arguments that were given, by name."""
    names = (argument.name for argument in operator._schema.arguments)
    return dict(zip(names, args, strict=False)) | kwargs


def unread(operator: OpOverload) -> set[str]:
    """The arguments whose values it does not read."""
    outs = {argument.name for argument in operator._schema.arguments if argument.is_out}
    if operator.namespace != "aten":
        return set()
    return outs | ({"self"} if name(operator) in _OVERWRITING else set())


def outputs(operator: OpOverload, arguments: Arguments, returned: Any) -> Outputs:
    """What a call returned and what it wrote in place, less what differs by design."""
    schema = operator._schema
    results = [returned] if len(schema.returns) == 1 else list(returned or ())
    found: dict[str, Any] = {}
    for index, (declared, result) in enumerate(zip(schema.returns, results, strict=False)):
        is_argument = declared.alias_info and declared.alias_info.is_write
        if not is_argument and _is_portable(operator, arguments, index):
            found[f"output {index}" if len(schema.returns) > 1 else "output"] = result
    for argument in schema.arguments:
        is_written = argument.alias_info and argument.alias_info.is_write
        # Batch norm's schema does not admit to this.
        if is_written or argument.name.startswith("running_") and arguments.get("training"):
            found[argument.name] = arguments.get(argument.name)
    return {key: tensor for label, value in found.items() for key, tensor in _flat(label, value)}


def _flat(label: str, value: Any) -> Iterator[tuple[str, torch.Tensor]]:
    if isinstance(value, torch.Tensor):
        yield label, value
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from _flat(f"{label}[{index}]", item)
    elif isinstance(value, int | float | complex):
        wide = {float: torch.float64, complex: torch.complex128}.get(type(value))
        yield label, torch.tensor(value, dtype=wide, device="cpu")


def _is_portable(operator: OpOverload, arguments: Arguments, index: int) -> bool:
    base = name(operator)
    if wanted := arguments.get("output_mask") or arguments.get("grad_input_mask"):
        return index >= len(wanted) or bool(wanted[index])
    is_evaluating = "batch_norm" in base and arguments.get("training") is False
    # Without a reduction, the loss's total weight is not computed.
    is_unreduced = base.startswith("nll_loss") and arguments.get("reduction") == 0
    if (is_attention(operator) or is_evaluating or is_unreduced) and "backward" not in base:
        return index == 0
    return index in _PORTABLE_RESULTS.get(base, [index])


def is_attention(operator: OpOverload) -> bool:
    return name(operator).startswith("_scaled_dot_product_") and "math" not in name(operator)


def takes_workspace(operator: OpOverload) -> bool:
    """Whether it reads what its forward operator left, in a form that is that device's own."""
    names = {argument.name for argument in operator._schema.arguments}
    is_backward = operator.namespace == "aten" and "backward" in name(operator)
    return is_backward and not names.isdisjoint({"buffer", "reserve", "workspace"})


def is_vendors(operator: OpOverload) -> bool:
    """Whether it is a way into one vendor's library, which may refuse what another's takes."""
    return is_attention(operator) or any(vendor in name(operator) for vendor in _VENDORS)


def nature(operator: OpOverload, arguments: Arguments) -> str:
    """How its outputs are judged: `exact`, `random` or `rounded`."""
    # Attention and RNNs have the tag for a dropout that is usually off.
    rates = [it.name for it in operator._schema.arguments if it.name in ("dropout", "dropout_p")]
    is_seeded = torch.Tag.nondeterministic_seeded in operator.tags
    is_evaluating = False in (arguments.get("train"), arguments.get("training"))
    if (arguments.get(rates[0]) if rates else is_seeded) and not is_evaluating:
        return "random"
    return "exact" if name(operator) in _EXACT else "rounded"


def multiplied(operator: OpOverload, arguments: Arguments) -> list[str]:
    """The arguments that a matrix unit may have rounded."""
    base = name(operator).removesuffix("_")
    if operator.namespace != "aten":
        return [key for key, it in arguments.items() if torch.is_tensor(it) and it.dim() > 1]
    return list(_CONVOLUTION_OPERANDS if "conv" in base else _GEMM_OPERANDS.get(base, ()))


def terms(operator: OpOverload, arguments: Arguments, output: torch.Tensor) -> int:
    """About how many terms are added up for each element of an output."""
    base = name(operator).removesuffix("_")
    if torch.Tag.pointwise in operator.tags or base.startswith("_foreach") and "norm" not in base:
        return 1
    if base in _GEMM_OPERANDS:
        return max(1, int(arguments[_GEMM_OPERANDS[base][0]].shape[-1]))
    inputs = [it for it in torch.utils._pytree.tree_leaves(arguments) if torch.is_tensor(it)]
    sizes = [size for tensor in inputs for size in tensor.shape]
    sizes += [tensor.numel() // max(1, output.numel()) for tensor in inputs]
    if "conv" in base:
        operands = [arguments[key] for key in _CONVOLUTION_OPERANDS if key in arguments]
        sizes += [math.prod(it.shape) // max(1, min(it.shape[:2])) for it in operands]
    return int(max([1, *sizes]))
