"""`pytest --warpdiff-backend B`: a suite's Triton launches run on B, and its specs are tests.

Without that flag nothing is changed, and only a spec that is named on the command line is collected.
"""

import ast
from pathlib import Path

import pytest

from .. import _client
from .._errors import Error
from ._launches import Launches
from ._results import Results
from ._specs import SpecFile

_BACKENDS = pytest.StashKey[list[str]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("warpdiff").addoption
    add(
        "--warpdiff-backend",
        action="append",
        default=[],
        metavar="BACKEND",
        help="run Triton's launches and *.kernel.toml files on this backend (repeatable)",
    )
    add("--warpdiff-reference", metavar="BACKEND", help="compare each launch with this backend's")
    add(
        "--warpdiff-option",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="a keyword of warpdiff.triton.on, such as configs=all or ulp=16 (repeatable)",
    )
    add("--warpdiff-json", metavar="FILE", help="write a report that `warpdiff report` merges")
    add("--warpdiff-label", metavar="LABEL", help="this runner's column in the merged report")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A `conftest.py` may import kernels, or ask about the device."""
    _start(early_config)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "warpdiff(**keywords): those of warpdiff.triton.on")
    _start(config)


def _start(config: pytest.Config) -> None:
    if _BACKENDS in config.stash:
        return
    flags = config.known_args_namespace
    given = [name for names in flags.warpdiff_backend for name in names.split(",")]
    config.stash[_BACKENDS] = []
    if not given:
        if flags.warpdiff_reference or flags.warpdiff_option or flags.warpdiff_json:
            raise pytest.UsageError("the --warpdiff flags need --warpdiff-backend")
        return
    keywords = dict(map(_keyword, flags.warpdiff_option))
    if flags.warpdiff_reference:
        keywords["reference"] = flags.warpdiff_reference
    results = Results(config, flags.warpdiff_json, flags.warpdiff_label)
    try:
        results.begin()
        names = [each for name in given for each in _client.ask("triton", names=name)["names"]]
        config.stash[_BACKENDS] = backends = list(dict.fromkeys(names))
        config.pluginmanager.register(Launches(config, backends, keywords))
    except Error as error:
        raise pytest.UsageError(str(error)) from None
    config.pluginmanager.register(results)


def _keyword(text: str) -> tuple[str, object]:
    key, equals, value = text.partition("=")
    if not equals:
        raise pytest.UsageError(f"--warpdiff-option takes KEY=VALUE, and got {text!r}")
    try:
        return key, ast.literal_eval(value)
    except (SyntaxError, ValueError):
        return key, value


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    backends = parent.config.stash[_BACKENDS]
    if file_path.name.endswith(".kernel.toml") and (
        backends or parent.session.isinitpath(file_path)
    ):
        return SpecFile.from_parent(parent, path=file_path, backends=backends or ["auto"])
    return None
