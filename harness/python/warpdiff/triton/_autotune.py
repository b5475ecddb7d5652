"""Autotuning without a clock: the first configuration that fits, or all of them."""

from typing import Any

from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.errors import OutOfResources, PTXASError

from . import _launch, _session
from ._launch import Expected, Trial
from ._tensors import Bytes, Tensor, tensors_in, with_tensors

# For these Triton's own autotuner passes over a configuration.
_UNFIT = (OutOfResources, CompileTimeAssertionFailure, PTXASError)


def run(tuner: Any, *args: Any, **kwargs: Any) -> Any:
    """Takes the place of `Autotuner.run`. The tensors are left as the first configuration left them."""
    __tracebackhide__ = True
    session, args = _session.current(), with_tensors(args)
    kwargs = {name: with_tensors(value) for name, value in kwargs.items()}
    tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
    given = {**tuner.nargs, **kwargs}
    configs = list(tuner.prune_configs(kwargs) if len(tuner.configs) > 1 else tuner.configs)
    tuner.nargs = None
    tensors = []
    if len(configs) > 1 and not kwargs.get("warmup"):
        _reset_if_untuned(tuner, {**given, **configs[0].all_kwargs()})
        tensors = [t for name in given for t in tensors_in(name, given[name], session.device)]
    tensors += [tensor.storage() for tensor in tensors if session.bounds_storage]
    before = [tensor.read() for tensor in tensors]

    first: tuple[Any, Any, Expected, list[Bytes]] | None = None
    unfit: Exception = ValueError("the autotuner has no configuration left after pruning")
    for config in configs:
        _restore(tensors, before)
        outputs = dict[str, Bytes]()
        tried = Trial(_title(config), first and first[2], outputs)
        if len(configs) > 1 and not session.checks_all_configs:
            tried.note = (
                f"one of the {len(configs)} configurations of `{tuner.base_fn.__name__}` ran"
            )
        token = _launch.trial.set(tried)
        try:
            if config.pre_hook is not None:
                config.pre_hook({**given, **config.all_kwargs()})
            kernel = tuner.fn.run(*args, **kwargs, **config.all_kwargs())
        except _UNFIT as why:
            unfit = why
            continue
        finally:
            _launch.trial.reset(token)
        if first is None:
            expected = Expected(f"with {tried.title}", outputs)
            first = (config, kernel, expected, [tensor.read() for tensor in tensors])
        if not session.checks_all_configs:
            break
    if first is None:
        raise unfit
    _restore(tensors, first[3])
    tuner.best_config = first[0]
    return first[1]


def _reset_if_untuned(tuner: Any, arguments: dict[str, Any]) -> None:
    """On a GPU, `reset_to_zero` acts on the launch that tunes for a key, and on no later one."""
    values = [repr(arguments.get(name)) for name in tuner.keys]
    dtypes = [str(value.dtype) for value in arguments.values() if hasattr(value, "dtype")]
    key, seen = (tuner, *values, *dtypes), _session.current().seen
    if key not in seen:
        seen.add(key)
        tuner.pre_hook(arguments, reset_only=True)


def _restore(tensors: list[Tensor], contents: list[Bytes]) -> None:
    for tensor, elements in zip(tensors, contents, strict=True):
        if (tensor.read() != elements).any():
            tensor.write(elements)


def _title(config: Any) -> str:
    shown = {**config.kwargs, "num_warps": config.num_warps, "num_stages": config.num_stages}
    return " ".join(f"{name}={value}" for name, value in shown.items())
