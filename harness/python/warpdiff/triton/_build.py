"""Compiles a spec's Triton source. The program runs this in a folder that has `request.json`.

It leaves `answer.json` there, and with success the code in `image`.
"""

import ast
import contextlib
import importlib
import importlib.util
import json
import sys
import traceback
from pathlib import Path
from typing import Any, NoReturn

import triton
from triton.compiler.errors import CompilationError
from triton.runtime import Autotuner, JITFunction

from .. import _client
from .._client import Json
from . import _compile, _hooks, _session, _signature
from ._patch import patched
from ._probes import Probes
from ._session import Device, Session


class _Refused(Exception):
    """The kind of fault, and why."""


class _Launches(BaseException):
    """The file is a script, and has come to its first launch."""


def _stop(*args: object, **kwargs: object) -> NoReturn:
    raise _Launches


def _is_definition(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        return "constexpr" in ast.unparse(statement)
    return isinstance(statement, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef)


def _load(file: Path, include: list[Path], kernel: str) -> Any:
    """Imports a file. Of a script, only the definitions are run after its first launch."""
    packages = [folder for folder in file.parents if (folder / "__init__.py").is_file()]
    roots = [folder for folder in include if file.is_relative_to(folder)]
    root = roots[0] if roots else next(f for f in file.parents if f not in packages)
    sys.path[:0] = map(str, [root, *include])
    parts = file.relative_to(root).with_suffix("").parts
    name = ".".join(parts).removesuffix(".__init__")
    if len(parts) > 1:
        return importlib.import_module(name)
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    statements = ast.parse(file.read_bytes(), file).body
    futures = [s for s in statements if isinstance(s, ast.ImportFrom) and s.module == "__future__"]
    is_script = False
    for statement in statements:
        if is_script and not _is_definition(statement):
            continue
        try:
            code = compile(ast.Module([*futures, statement], []), file, "exec")
            exec(code, vars(module))  # noqa: S102
        except _Launches:
            is_script = True
        except (Exception, SystemExit):
            # A script may want its command line, and a benchmark's decorator what was left out.
            if not is_script and (_is_definition(statement) or not hasattr(module, kernel)):
                raise
            is_script = True
    return module


def _options(flags: list[str]) -> dict[str, object]:
    """Flags that start with a dash are those of the project's C++ compilers."""
    options = {}
    for flag in flags:
        name, _, value = flag.partition("=")
        try:
            options.update({} if flag.startswith("-") else {name: ast.literal_eval(value)})
        except (SyntaxError, ValueError):
            raise _Refused("spec", f"the flag {flag!r} is not like 'num_warps=4'") from None
    return options


def _build(request: Json) -> Json:
    build, device = request["build"], _session.current().device
    file, [name] = Path(build["source"]), build["kernels"]
    with patched(JITFunction, "run", _stop), patched(Autotuner, "run", _stop):
        function: Any = getattr(
            _load(file, [Path(it) for it in build["include"]], name), name, None
        )
    while not isinstance(function, JITFunction) and hasattr(function, "fn"):
        function = function.fn
    if not isinstance(function, JITFunction):
        raise _Refused("spec", f"{file} has no Triton kernel `{name}`")
    try:
        source = _signature.read(function, build["defines"])
    except ValueError as why:
        raise _Refused("spec", str(why)) from None
    probes = Probes(build["marks"], file) if build["marks"] else None
    with probes.inserted(function) if probes else contextlib.nullcontext():
        kernel = _compile.compile_for(device.target, source, _options(build["flags"]))
    if getattr(kernel.metadata, "global_scratch_size", 0) or kernel.metadata.num_ctas != 1:
        raise _Refused("unsupported", f"`{name}` needs scratch memory or clusters on {device.arch}")
    description, image = _compile.image_of(kernel, device.stage)
    Path("image").write_bytes(image)
    return {"kernel": description, "probes": probes.places() if probes else []}


def _fault(error: BaseException, file: str) -> Json:
    if isinstance(error, _Refused):
        return {"kind": error.args[0], "summary": error.args[1], "place": None}
    lines = [at.lineno for at in traceback.extract_tb(error.__traceback__) if at.filename == file]
    if isinstance(error, SyntaxError) and error.filename == file:
        lines.append(error.lineno)
    said = [f"{type(error).__name__}: {error}"]
    while isinstance(error, CompilationError) and error.__cause__:
        error = error.__cause__
        said.append(str(error))
    place = {"file": file, "line": lines[-1]} if lines and lines[-1] else None
    return {"kind": "compile", "summary": "\n".join(said), "place": place}


def main() -> None:
    here = Path.cwd()
    request = json.loads(Path("request.json").read_text("utf-8"))
    triton.knobs.runtime.interpret = False
    session = Session(Device(**request["device"]))
    # A script's own `on` and `assert_close` must start no program, and save nothing.
    with _session.entered(session), _hooks.installed(), patched(_client, "exchange", _stop):
        try:
            answer = {"built": _build(request)}
        except (Exception, SystemExit, _Launches) as error:  # noqa: BLE001
            answer = {"error": _fault(error, request["build"]["source"])}
    (here / "answer.json").write_text(json.dumps(answer))


if __name__ == "__main__":
    with contextlib.redirect_stdout(sys.stderr):
        main()
