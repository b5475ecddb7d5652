"""What the package's tests share."""

import json
from pathlib import Path

import jsonschema
import pytest

SCHEMA = Path(__file__).parents[3] / "docs/report.schema.json"


@pytest.fixture(scope="session")
def check_report():
    """A function that reads a JSON report, and holds it to the published schema.

    The schema lets a later release add fields and kinds. Here it must know every one.
    """

    def closed(node):
        if "properties" in node:
            return node | {"additionalProperties": False}
        return node | {"enum": [*node["examples"], None]} if "examples" in node else node

    schema = json.loads(SCHEMA.read_text(), object_hook=closed)
    jsonschema.Draft202012Validator.check_schema(schema)

    def check(path):
        report = json.loads(Path(path).read_text())
        jsonschema.Draft202012Validator(schema).validate(report)
        return report

    return check
