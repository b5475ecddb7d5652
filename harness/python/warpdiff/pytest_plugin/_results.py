"""Gathering pytest's verdicts, of which the program makes a report."""

import os
import shlex
import time
from typing import Any

import pytest

from .. import _client
from .._client import Json
from .._errors import Error

# Of a test's three phases, the one that comes last here decides.
_STATUSES = ["pass", "skip", "expected-failure", "fail"]


class Results:
    def __init__(self, config: pytest.Config, json: str | None, label: str | None) -> None:
        self._config, self._label, self._start = config, label, time.monotonic()
        # Each of pytest-xdist's workers has the same flags, and only their controller reports.
        self._json = None if json is None or _is_worker() else os.path.abspath(json)
        self._tests: dict[str, Json] = {}
        self._specs: list[Json] = []
        self._problems: list[str] = []
        self._launches = 0

    def begin(self) -> None:
        """No green report of an earlier run outlives a crash."""
        self._report("pytest did not finish")

    def _report(self, incomplete: str | None) -> list[Json]:
        session = {
            "tests": list(self._tests.values()),
            "specs": self._specs,
            "incomplete": incomplete,
            "label": self._label,
            "seconds": time.monotonic() - self._start,
        }
        answer = _client.ask("triton", report={"session": session, "files": {"json": self._json}})
        return list(answer["problems"])

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._specs += vars(report).get("warpdiff_specs", [])
        if (told := vars(report).get("warpdiff_test")) is None:
            return
        rerun = shlex.join(["pytest", told["test"], "--warpdiff-backend", told["backend"]])
        fresh = {"test": told["test"], "backend": told["backend"], "status": "pass", "seconds": 0}
        test = self._tests.setdefault(report.nodeid, {"ended": {**fresh, "rerun": rerun}})
        test["launches"], ended = told["launches"], test["ended"]
        self._launches += len(told["launches"])
        ended["seconds"] += report.duration
        outcome = _outcome(report)
        if _STATUSES.index(outcome["status"]) > _STATUSES.index(ended["status"]):
            ended.update(outcome)

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        options = self._config.option
        if _is_worker() or options.collectonly or getattr(options, "setuponly", False):
            return
        is_whole = exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
        statuses = [test["ended"]["status"] for test in self._tests.values()]
        statuses += [result["status"] for spec in self._specs for result in spec["results"]]
        # A red result explains a failure, but not why pytest stopped early.
        is_explained = exitstatus == 1 and "fail" in statuses and not session.shouldfail
        why = None if is_whole or is_explained else f"pytest ended with status {int(exitstatus)}"
        try:
            problems = [found["message"] for found in self._report(why) if found["message"] != why]
        except Error as error:
            problems = [str(error)]
        if problems and exitstatus == pytest.ExitCode.OK:
            session.exitstatus, self._problems = pytest.ExitCode.TESTS_FAILED, problems

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        tests = sum(bool(test["launches"]) for test in self._tests.values())
        counts = f"launches: {self._launches}, in tests: {tests}, runs of specs: {len(self._specs)}"
        terminalreporter.line(f"warpdiff: {counts}")
        for problem in self._problems:
            terminalreporter.line(f"warpdiff: error: {problem}", red=True)


def _is_worker() -> bool:
    return "PYTEST_XDIST_WORKER" in os.environ


def _outcome(report: pytest.TestReport) -> Json:
    if hasattr(report, "wasxfail") and report.skipped:
        return {"status": "expected-failure", "message": report.wasxfail}
    if report.skipped:
        reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else ""
        return {"status": "skip", "message": reason.removeprefix("Skipped: ")}
    if report.passed:
        return {"status": "pass"}
    if crash := getattr(report.longrepr, "reprcrash", None):
        place = {"file": crash.path, "line": crash.lineno}
        return {"status": "fail", "message": crash.message, "place": place}
    return {"status": "fail", "message": report.longreprtext}
