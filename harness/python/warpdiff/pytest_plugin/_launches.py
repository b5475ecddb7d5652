"""Putting each Python test's launches on the backend."""

import contextlib
import importlib.util
import re
from collections.abc import Generator, Iterator
from typing import Any, NoReturn

import pytest

from .. import _client
from .._client import Json
from .._errors import Error
from ._specs import SpecItem

_FIXTURE = "_warpdiff_backend"


class Launches:
    """Imports and wider fixtures run for the first backend, and each test for each."""

    def __init__(self, config: pytest.Config, backends: list[str], keywords: dict[str, Any]):
        self._backends, self._keywords = backends, {"as_cuda": True, **keywords}
        self._results: list[Json] = []
        self._outermost = contextlib.ExitStack()
        config.add_cleanup(self._outermost.close)
        self._has_triton = importlib.util.find_spec("triton") is not None
        if self._has_triton:
            from ..triton import _session

            _session.listeners.append(self._results.append)
            self._outermost.callback(_session.listeners.remove, self._results.append)
            self._outermost.enter_context(self._on(backends[0], {}))

    @contextlib.contextmanager
    def _on(self, backend: str, keywords: dict[str, Any]) -> Iterator[None]:
        from triton.runtime import JITFunction

        from ..triton import on
        from ..triton._patch import patched

        refusal = _client.ask("triton", names=backend)["refusal"]

        def refuse(*args: object, **kwargs: object) -> NoReturn:
            __tracebackhide__ = True
            raise Error(refusal)

        # Specs can run on `cpu`. A launch must not go to a real GPU instead, and pass.
        if refusal:
            with patched(JITFunction, "run", refuse):
                yield
        else:
            with on(backend, **{**self._keywords, **keywords}):
                yield

    def pytest_report_header(self) -> str:
        return f"warpdiff: {', '.join(self._backends)}"

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if len(self._backends) > 1:
            metafunc.parametrize(_FIXTURE, self._backends, indirect=True)

    @pytest.fixture(name=_FIXTURE, autouse=True)
    def _for_one_test(self, request: pytest.FixtureRequest) -> Iterator[None]:
        marks = reversed(list(request.node.iter_markers("warpdiff")))
        keywords = {key: value for mark in marks for key, value in mark.kwargs.items()}
        backend = getattr(request, "param", self._backends[0])
        with self._on(backend, keywords) if self._has_triton else contextlib.nullcontext():
            yield

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self) -> Generator[None, None, None]:
        self._results.clear()
        yield

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """What is put on a report reaches the controlling process under pytest-xdist too."""
        if not isinstance(item, pytest.Function):
            report = yield
            if isinstance(item, SpecItem) and call.when == "call":
                vars(report)["warpdiff_specs"] = item.reports
            return report
        name, backend = item.nodeid, self._backends[0]
        if hasattr(item, "callspec") and _FIXTURE in item.callspec.params:
            backend = str(item.callspec.params[_FIXTURE])
            own = re.escape(backend)
            name = re.sub(rf"\[{own}\]$|(?<=[\[-]){own}-|-{own}(?=\]$)", "", name, count=1)
        if call.when == "teardown" and self._results:
            item.user_properties += _properties(backend, self._results)
        report = yield
        launches = list(self._results) if call.when == "teardown" else []
        vars(report)["warpdiff_test"] = {"test": name, "backend": backend, "launches": launches}
        return report


def _properties(backend: str, launches: list[Json]) -> list[tuple[str, object]]:
    """For JUnit."""
    found = {"backend": backend, "emulated": launches[0]["emulated"], "launches": len(launches)}
    for launch in launches:
        if launch["kind"]:
            found["kind"] = launch["kind"]
    return [(f"warpdiff.{key}", value) for key, value in found.items()]
