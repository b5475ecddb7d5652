"""Saved launches and the pytest plug-in, each in a project and a process of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from warpdiff import _client

# A script: importing it would launch, and save again. The output holds the right values already.
SCRIPT = """
import sys, numpy as np, triton, triton.language as tl, warpdiff

@triton.jit
def scale(x, y, n, factor, BLOCK: tl.constexpr, T: tl.constexpr):
    at = tl.arange(0, BLOCK)
    values = tl.load(x + at, at < n).to(T)
    tl.store(y + at, (values - tl.min(values + (at >= n) * 99, 0)) * factor, at < n)

x = np.arange(101, dtype=np.float32)[1:]
with warpdiff.triton.on(sys.argv[1], save="kernels", ulp=1):
    scale[(1,)](x, (x - 1) * -0.5, 100, -0.5, BLOCK=128, T=tl.float32)
"""

MATMUL = """
import numpy as np, triton, triton.language as tl, warpdiff

@triton.jit
def matmul(a, b, c, N: tl.constexpr):
    at = tl.arange(0, N)[:, None] * N + tl.arange(0, N)[None, :]
    x, y = tl.load(a + at), tl.load(b + at)
    product = tl.dot(x, y)
    tl.store(c + at, product)

a, b = np.random.default_rng(0).standard_normal((2, 32, 32), np.float32)
with warpdiff.triton.on("sim:sm_90", save="kernels", ulp=4):
    matmul[(1,)](a, b, np.zeros_like(a), N=32)
"""

BRANCHES = """
import triton, triton.language as tl

@triton.jit
def uncalled(x):
    return x

@triton.jit
def fill(y, n,
         BLOCK: tl.constexpr):
    "Line 11."
    value = 1.0
    if n > 100000:
        value = 2.0
    if BLOCK == 7:
        value = 3.0
    tl.store(y + tl.arange(0, BLOCK), value)
"""

BRANCHES_SPEC = """
source = "branches.py"
defines = { y = "*fp32", n = "i32", BLOCK = "32" }
buffers = { y = { role = "out", dtype = "f32", shape = [32] } }
launch = [{ kernel = "fill", grid = [1], block = [128], args = ["y", "i32(5)", "null", "null"] }]
"""

TESTS = """
import numpy as np, pytest, triton, triton.language as tl

@triton.jit
def ones(out):
    tl.store(out + tl.arange(0, 32), 1.0)

@pytest.mark.parametrize("n", [32, 31])
def test_ones(n):
    out = np.zeros(n, np.float32)
    ones[(1,)](out)
    assert out.sum() == n

def test_no_launch():
    pass
"""

WITHOUT_TORCH = """
from importlib.machinery import PathFinder
find = PathFinder.find_spec
PathFinder.find_spec = classmethod(lambda _, name, *a: None if name == "torch" else find(name, *a))
"""


@pytest.fixture
def run(tmp_path, tmp_path_factory):
    """Runs a command as a user who has no PyTorch, which also takes seconds to import."""
    site = tmp_path_factory.mktemp("site")
    (site / "sitecustomize.py").write_text(WITHOUT_TORCH)
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")])),
        "WARPDIFF_PYTHON": sys.executable,
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    return lambda *command: subprocess.run(
        command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
    )


def test_the_readmes_example_passes(run):
    ended = run(sys.executable, Path(__file__).parents[4] / "examples/triton/add.py")
    assert ended.returncode == 0, ended.stderr


def pytest_with(*flags):
    return [sys.executable, "-m", "pytest", "-p", "warpdiff.pytest_plugin", *flags]


def test_a_saved_launch_has_a_golden_and_follows_its_source(run, tmp_path):
    recorder = os.environ.get("WARPDIFF_TEST_GPU", "sim:sm_90")
    (tmp_path / "script.py").write_text(SCRIPT)
    saved = run(sys.executable, "script.py", recorder)
    assert saved.returncode == 0, saved.stderr
    [index] = tmp_path.glob("golden/scale-*/index.json")
    assert json.loads(index.read_text())["recorded"]["backend"] == recorder
    assert [file.name.split(".")[1] for file in tmp_path.glob("kernels/*.npy")] == ["x"]

    passed = run(_client.program(), "run", "--backend", "sim:gfx942")
    assert passed.returncode == 0, passed.stdout + passed.stderr
    (tmp_path / "script.py").write_text(SCRIPT.replace("* factor", "* factor + 1"))
    failed = run(_client.program(), "run", "--backend", "sim:gfx942")
    assert failed.returncode == 1
    assert "y: 100 of 100 elements over 1 ULP" in failed.stdout and "script.py:5" in failed.stdout


def test_explain_names_tf32_at_the_dot_of_a_matmul_in_f32(run, tmp_path):
    (tmp_path / "matmul.py").write_text(MATMUL)
    assert run(sys.executable, "matmul.py").returncode == 0
    flags = ["--backend", "sim:gfx90a,sim:gfx942", "--json", "report.json"]
    ran = run(_client.program(), "explain", *flags)
    without, with_xf32 = json.loads((tmp_path / "report.json").read_text())["results"]
    assert without["causes"] == ["precision"], ran.stdout
    assert without["findings"][0]["origin"]["confirmed_by"]
    for result in without, with_xf32:
        finding = result["findings"][0]
        assert "TF32" in finding["text"] and finding["place"]["line"] == 8, ran.stdout
        assert finding["origin"]["sides"][0]["source"] == "product = tl.dot(x, y)"


def test_coverage_shows_the_branches_that_no_case_takes(run, tmp_path):
    (tmp_path / "branches.py").write_text(BRANCHES)
    (tmp_path / "fill.kernel.toml").write_text(BRANCHES_SPEC)
    flags = ["--reference", "sim:sm_90", "--backend", "sim:sm_90", "--cases", "1"]
    ended = run(_client.program(), "fuzz", "fill.kernel.toml", *flags, "--coverage", "lcov.info")
    assert ended.returncode == 0, ended.stdout + ended.stderr
    counts = [it for it in (tmp_path / "lcov.info").read_text().split() if it.startswith("DA:")]
    assert counts == ["DA:6,0", "DA:12,1", "DA:13,1", "DA:14,0", "DA:15,1", "DA:16,0", "DA:17,1"]


def test_a_suites_results_reach_junit_and_the_matrix(run, tmp_path, check_report):
    assert run(_client.program(), "init").returncode == 0
    (tmp_path / "test_ones.py").write_text(TESTS)
    flags = ["--warpdiff-json", "out.json", "--junitxml", "out.xml"]
    ended = run(*pytest_with("--warpdiff-backend", "sim:sm_90,cpu", *flags))
    assert ended.returncode == 1, ended.stdout + ended.stderr
    check_report(tmp_path / "out.json")

    assert run(_client.program(), "report", "out.json", "--json", "all.json").returncode >= 1
    results = json.loads((tmp_path / "all.json").read_text())["results"]
    found = {(it["test"], it["backend"]): (it["status"], it["kind"]) for it in results}
    assert found["test_ones.py::test_ones[32]", "sim:sm_90"] == ("pass", None)
    assert found["test_ones.py::test_ones[31]", "sim:sm_90"] == ("fail", "out-of-bounds")
    assert found["test_ones.py::test_ones[32]", "cpu"] == ("fail", None)
    assert found["dot", "cpu"] == ("pass", None)
    assert not any("test_no_launch" in test for test, _ in found)

    cases = {it.get("name"): it for it in ElementTree.parse(tmp_path / "out.xml").iter("testcase")}
    failure = cases["test_ones[sim:sm_90-31]"]
    assert "test_ones.py:6" in failure.find("failure").get("message")
    assert failure.find(".//property[@name='warpdiff.kind']").get("value") == "out-of-bounds"
    assert cases["dot[cpu]"].find("failure") is None


def test_a_session_that_launches_nothing_is_not_green(run, tmp_path):
    (tmp_path / "test_none.py").write_text("def test_none(): pass")
    ended = run(*pytest_with("--warpdiff-backend", "cpu"))
    assert (ended.returncode, "no test launched a kernel" in ended.stdout) == (1, True)
    ended = run(*pytest_with("--warpdiff-backend", "sim:gfx1"))
    assert (ended.returncode, "`sim:gfx1` is not a backend" in ended.stderr) == (4, True)
