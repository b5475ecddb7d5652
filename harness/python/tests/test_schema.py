"""The published JSON Schema, held to the reports that the program writes."""

import json
import re
import subprocess
from pathlib import Path

import jsonschema
import pytest
from warpdiff import _client

HARNESS = Path(__file__).parents[2]
SCHEMA = HARNESS.parent / "docs/report.schema.json"
FIXTURES = HARNESS / "warpdiff/tests/fixtures"


def test_each_commands_report_fits(tmp_path, check_report):
    def run(*arguments):
        command = [_client.program(), *arguments, "--json", "report.json"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
        report = check_report(tmp_path / "report.json")
        assert report["exit"] == done.returncode
        return report

    subprocess.run([_client.program(), "init"], cwd=tmp_path, capture_output=True, check=True)
    assert run("run", "--backend", "cpu", "--shard", "1/1")["runs"][0]["shard"]
    (tmp_path / "report.json").rename(tmp_path / "run.json")
    assert run("report", "run.json")["merged_command"] == "run"
    assert run("run", "--backend", "hip:99")["problems"]
    assert "seed" in run("fuzz", "--reference", "cpu", "--backend", "cpu:wave64", "--cases", "2")
    assert run("run", "--backend", "cpu", "--coverage", "lcov.info")["coverage"]["files"]
    assert run("calibrate", "--backend", "cpu")["results"][0]["proposals"]
    assert run("diff", FIXTURES / "tensors/want", FIXTURES / "tensors/got")["first_failing"]


def test_the_first_releases_report_fits(check_report):
    assert check_report(FIXTURES / "format-1/report.json")["results"]


@pytest.mark.parametrize("change", [{"status": "fine"}, {"max_ulp": None}, {"cases": -1}])
def test_a_damaged_report_does_not(change):
    report = json.loads((FIXTURES / "format-1/report.json").read_text())
    report["results"][0] |= change
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(report, json.loads(SCHEMA.read_text()))


def test_it_names_each_field_of_the_model():
    """Some commands need a GPU or a vendor's compiler, so their fields are read from the source."""
    source = HARNESS / "results/src"
    files = [source / f"{name}.rs" for name in ("report", "test_result", "checkout", "invocation")]
    text = "".join(file.read_text() for file in [*files, *source.glob("parts/*.rs")])
    fields = set(re.findall(r"(?<!flatten\)\])\n    pub (\w+):", text))
    assert len(fields) > 100
    assert fields <= set(re.findall(r'"(\w+)": \{', SCHEMA.read_text()))
