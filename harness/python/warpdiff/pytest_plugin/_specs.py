"""A `*.kernel.toml` file as tests, each of which is one `warpdiff run`."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from .. import _client
from .._client import Json


def _program(spec: Path, config: pytest.Config, *words: str) -> tuple[int, str, Json]:
    """The exit status, text and JSON of a command on a spec, from the root of its project."""
    projects = (folder for folder in spec.parents if (folder / "warpdiff.toml").is_file())
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.json")
        ended = subprocess.run(
            [_client.program(), words[0], spec, *words[1:], "--json", report],
            cwd=next(projects, config.invocation_params.dir),
            env={"WARPDIFF_PYTHON": sys.executable, **os.environ, "NO_COLOR": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
        document = json.loads(report.read_bytes()) if report.exists() else {}
    return ended.returncode, ended.stdout, document


class SpecFile(pytest.File):
    def __init__(self, *, backends: list[str], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._backends = backends

    def collect(self) -> Iterator[pytest.Item]:
        _, text, listing = _program(self.path, self.config, "list")
        if not listing.get("tests"):
            raise self.CollectError(text)
        for test in listing["tests"]:
            for backend in self._backends:
                name = test["name"] + (f"[{backend}]" if len(self._backends) > 1 else "")
                yield SpecItem.from_parent(self, name=name, test=test["name"], backend=backend)


class SpecItem(pytest.Item):
    def __init__(self, *, test: str, backend: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._test, self._backend = test, backend
        self.reports: list[Json] = []

    def runtest(self) -> None:
        flags = [f"--filter={self._test}", "--exact", f"--backend={self._backend}"]
        status, text, report = _program(self.path, self.config, "run", *flags)
        self.reports = [report]
        self.user_properties.append(("warpdiff.backend", self._backend))
        results = report.get("results", [])
        self.user_properties += [("warpdiff.kind", it["kind"]) for it in results if it["kind"]]
        statuses = {result["status"] for result in results}
        # With one test, a declared skip is all that there is, and the program calls that an error.
        problems = {problem["kind"] for problem in report.get("problems", [])}
        if problems <= {"nothing-compared"} and statuses == {"skip"}:
            pytest.skip(results[0]["message"] or "")
        if problems <= {"nothing-compared"} and statuses - {"skip"} == {"expected-failure"}:
            pytest.xfail(results[0]["message"] or "")
        if status != 0:
            pytest.fail(text.strip(), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
