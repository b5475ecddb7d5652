"""For coverage: each statement of the user's Triton functions marks that it was reached."""

import ast
import contextlib
import inspect
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import triton
import triton.language as tl
from triton.runtime import JITFunction

from .._client import Json
from ._patch import patched

_PROBE = "warpdiff_probe"


def _probe(address: tl.constexpr) -> None:
    tl.store(tl.full([], address, tl.int64).to(tl.pointer_type(tl.int32)), 1)


def _is_code(statement: ast.stmt) -> bool:
    return not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant))


class Probes:
    """Puts probes into functions as Triton parses them. `marks` is the address of the first mark."""

    def __init__(self, marks: int, source: Path) -> None:
        self._marks, self._source = marks, source
        self._parse, self._probe = JITFunction.parse, triton.jit(_probe)
        self._indices: dict[tuple[str, int, int], int] = {}

    def places(self) -> list[Json]:
        return [{"file": file, "line": line} for file, line, _ in self._indices]

    @contextlib.contextmanager
    def inserted(self, kernel: Any) -> Iterator[None]:
        def parse(function: Any) -> Any:
            return self._probed(function)

        # Triton's cache knows a function by its text, which this does not change.
        triton.knobs.cache.dir = str(Path("cache").absolute())
        self._add_neighbours(kernel)
        with patched(JITFunction, "parse", parse):
            yield

    def _add_neighbours(self, kernel: Any) -> None:
        """Lists the statements of the other functions in a kernel's file, which it may not call."""
        for value in list(kernel.fn.__globals__.values()):
            function = value
            while isinstance(function, triton.KernelInterface) and hasattr(function, "fn"):
                if isinstance(function, JITFunction):
                    self._probed(function)
                function = function.fn

    def _is_users(self, file: Path) -> bool:
        libraries = [Path(sysconfig.get_path(name)) for name in ("purelib", "platlib")]
        libraries += [Path(triton.__file__).parent, Path(__file__).parent]
        return file == self._source or not any(map(file.is_relative_to, libraries))

    def _probed(self, function: Any) -> Any:
        tree, file = self._parse(function), function.fn.__code__.co_filename
        if not self._is_users(Path(file)):
            return tree
        function.fn.__globals__[_PROBE] = self._probe
        # Triton's text starts at `def`, past any decorators.
        lines, first = inspect.getsourcelines(function.fn)
        above = first - 1 + next(n for n, it in enumerate(lines) if it.lstrip().startswith("def "))

        def probe(statement: ast.stmt) -> ast.stmt:
            place = (file, above + statement.lineno, statement.col_offset)
            address = self._marks + 4 * self._indices.setdefault(place, len(self._indices))
            call = ast.parse(f"{_PROBE}({address})").body[0]
            for node in ast.walk(call):
                ast.copy_location(node, statement)
            return call

        for node in list(ast.walk(tree.body[0])):
            for field in ("body", "orelse"):
                if isinstance(block := getattr(node, field, None), list):
                    block[:] = [
                        s for it in block for s in ([probe(it), it] if _is_code(it) else [it])
                    ]
        return tree
