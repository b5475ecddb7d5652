"""A kernel's specialisation, as the text of a spec's `defines`.

A parameter is a type, as `*fp32` or `i32`, with `:16` if it is a multiple of 16. Anything else is
a constant: a Python literal, `tl.float32`, or a name in the kernel's module.
"""

import ast
import functools
import re
from collections.abc import Mapping
from typing import Any

import triton.language as tl
from triton.compiler import ASTSource

_TYPE = re.compile(r"(\*?k?(?:fp|bf|i|u)\d\w*)(:16)?")
_MULTIPLE = ["tt.divisibility", 16]


def write(source: Any) -> dict[str, str]:
    """Raises `ValueError` for a parameter that has no such text."""
    defines, names = {}, _names(source.fn)
    for at, (name, kind) in enumerate(source.signature.items()):
        if kind == "constexpr":
            defines[name] = _constant_text(name, source.constants[at,], names)
        elif isinstance(kind, str) and _TYPE.fullmatch(kind):
            defines[name] = kind + (":16" if _MULTIPLE in source.attrs.get((at,), []) else "")
        else:
            raise ValueError(f"`{name}` is a tuple or a tensor descriptor")
    return defines


def read(function: Any, defines: Mapping[str, str]) -> Any:
    """What Triton compiles. Raises `ValueError` for a parameter that is missing or wrong."""
    signature, constants, attrs = {}, {}, {}
    for at, parameter in enumerate(function.params):
        name, text = parameter.name, defines.get(parameter.name)
        if text is not None and (found := _TYPE.fullmatch(text)):
            signature[name], attrs[at,] = found[1], [_MULTIPLE] if found[2] else []
        elif text is not None:
            signature[name], constants[at,] = "constexpr", _constant(name, text, _names(function))
        elif parameter.is_constexpr and parameter.has_default:
            signature[name], constants[at,] = "constexpr", parameter.default
        else:
            raise ValueError(f"`defines` gives no type or value for the parameter `{name}`")
    return ASTSource(function, signature, constants, attrs)


def _names(function: Any) -> dict[str, Any]:
    return {**function.fn.__globals__, "tl": tl}


def _constant_text(name: str, value: Any, names: dict[str, Any]) -> str:
    value = value.value if isinstance(value, tl.constexpr) else value
    if isinstance(value, tl.dtype):
        return "tl." + next(str(key) for key, known in vars(tl).items() if _is_same(known, value))
    for text in (repr(value), getattr(value, "__name__", "")):
        try:
            if _is_same(_constant(name, text, names), value):
                return text
        except ValueError:
            continue
    raise ValueError(f"`{name}` is {value!r}, which is no literal and no name in its module")


def _is_same(one: object, other: object) -> bool:
    return type(one) is type(other) and (one is other or repr(one) == repr(other))


def _constant(name: str, text: str, names: dict[str, Any]) -> Any:
    try:
        if text in ("inf", "-inf", "nan"):
            return float(text)
        if re.fullmatch(r"[^\W\d][\w.]*", text) and text not in ("True", "False", "None"):
            first, *rest = text.split(".")
            return functools.reduce(getattr, rest, names[first])
        return ast.literal_eval(text)
    except (KeyError, AttributeError, SyntaxError, ValueError, TypeError, RecursionError):
        raise ValueError(f"`{name}` is {text!r}, which is no type, literal or name") from None
