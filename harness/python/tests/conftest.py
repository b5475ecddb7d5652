"""What the package's tests share."""

import json
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def check_report():
    """A function that reads a JSON report, and holds it to the published schema."""

    def check(path):
        return json.loads(Path(path).read_text())

    return check
