#!/usr/bin/python3
"""Runs the action's own shell steps as a runner would, and checks the workflows' safety.

    ci/test-action.py --binary WARPDIFF
    ci/test-action.py --image IMAGE

It needs PyYAML, which Debian has as python3-yaml.
"""

import argparse
import glob
import hashlib
import json
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
import unittest
from dataclasses import dataclass, field
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parent.parent
ACTION = ROOT / "ci/action"
TEMPLATE = ROOT / "ci/templates/github.yml"
WORKFLOWS = [*ROOT.glob(".github/workflows/*.yml"), TEMPLATE]
MOCK_INSTALLER = ROOT / "harness/warpdiff/tests/fixtures/mock-installer.sh"
NOT_A_FORK = (
    "github.event_name != 'pull_request'"
    " || github.event.pull_request.head.repo.full_name == github.repository"
)
# The action's input that says which warpdiff to run.
PROGRAM: dict[str, str] = {}


@dataclass
class Job:
    """What a runner has seen by the end of the action."""

    context: dict[str, str]
    status: int = 0
    log: str = ""
    summary: str = ""
    uploaded: list[Path] = field(default_factory=list)

    def expand(self, text: str) -> str:
        return re.sub(r"\$\{\{ (\S+) \}\}", lambda name: self.context.get(name[1], ""), text)

    def holds(self, condition: str) -> bool:
        """Knows comparisons with a string, `always()` and `&&`, and fails on anything else."""
        terms = condition.split(" && ") if condition else []
        if "always()" not in terms and self.status != 0:
            return False
        comparisons = [term.split(" ") for term in terms if term != "always()"]
        return all(
            (self.context.get(name, "") == value.strip("'")) == {"==": True, "!=": False}[operator]
            for name, operator, value in comparisons
        )

    def output(self, name: str) -> str:
        return self.context[f"steps.test.outputs.{name}"]

    def results(self) -> list[dict]:
        return json.loads(Path(self.output("json")).read_text())["results"]


class Action(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        scratch = tempfile.TemporaryDirectory()
        cls.addClassCleanup(scratch.cleanup)
        cls.runner = Path(scratch.name).resolve()
        cls.workspace = cls.runner / "work space"
        (cls.workspace / ".git").mkdir(parents=True)
        cls.project = shutil.copytree(ROOT / "ci/fixture", cls.workspace / "project")
        cls.environment = {
            **{key: value for key, value in os.environ.items() if not key.startswith("GITHUB_")},
            "WARPDIFF_CACHE": "",
            "RUNNER_TOOL_CACHE": str(cls.runner / "tools"),
        }
        subprocess.run(
            [PROGRAM.get("binary", ROOT / "containers/run.sh"), "record", "--backend", "cpu"],
            cwd=cls.project,
            env={
                **cls.environment,
                "WARPDIFF_CACHE": str(cls.runner / "recording"),
                "WARPDIFF_IMAGE": PROGRAM.get("image", ""),
            },
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            check=True,
        )

    def use(self, status: int, **given: str) -> Job:
        """Carries out the action on a self-hosted runner, and checks how it ends."""
        action = yaml.safe_load((ACTION / "action.yml").read_text())
        inputs = {name: spec.get("default", "") for name, spec in action["inputs"].items()}
        inputs |= {"working-directory": "project", **PROGRAM, **given}
        job = Job({f"inputs.{name}": value for name, value in inputs.items()})
        job.context["runner.environment"] = "self-hosted"
        for step in action["runs"]["steps"]:
            if not job.holds(step.get("if", "")):
                continue
            if "run" in step:
                self.shell(job, step)
                continue
            self.assertRegex(step["uses"], "^actions/upload-artifact@")
            for pattern in job.expand(step["with"]["path"]).splitlines():
                for found in map(Path, glob.glob(pattern)):
                    job.uploaded += [path for path in (found, *found.rglob("*")) if path.is_file()]
        self.assertEqual(job.status, status, job.log)
        return job

    def shell(self, job: Job, step: dict) -> None:
        outputs, summary = self.runner / "outputs", self.runner / "summary"
        outputs.write_text("")
        summary.write_text("")
        environment = {
            **self.environment,
            **{name: job.expand(value) for name, value in step["env"].items()},
            "CI": "true",
            "GITHUB_ACTIONS": "true",
            "GITHUB_ACTION_PATH": str(ACTION),
            "GITHUB_JOB": "kernels",
            "GITHUB_OUTPUT": str(outputs),
            "GITHUB_STEP_SUMMARY": str(summary),
            "GITHUB_WORKSPACE": str(self.workspace),
        }
        done = subprocess.run(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", job.expand(step["run"])],
            cwd=self.workspace / job.expand(step["working-directory"]),
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        job.status, job.log = done.returncode, done.stdout + done.stderr
        job.summary = summary.read_text()
        for line in outputs.read_text().splitlines():
            name, value = line.split("=", 1)
            job.context[f"steps.{step['id']}.outputs.{name}"] = value

    def test_a_passing_suite_uploads_its_reports_and_keeps_its_cache(self) -> None:
        job = self.use(0, backend="cpu, cpu:wave64")
        self.assertEqual([result["status"] for result in job.results()], ["pass"] * 8)
        self.assertEqual(sorted(path.suffix for path in job.uploaded), [".html", ".json", ".xml"])
        self.assertEqual({path.stat().st_uid for path in job.uploaded}, {os.getuid()})
        self.assertIn("cpu:wave64", job.summary)
        self.assertTrue(any((self.runner / "tools/warpdiff-cache").iterdir()))

    def test_a_failing_suite_fails_the_step_and_still_uploads_its_cases(self) -> None:
        job = self.use(1, backend="cpu", args="-D OFFSET=2\n--filter shift.3")
        self.assertRegex(job.log, "(?m)^::error .*file=project/kernels/shift")
        self.assertIn("shift.3", job.summary)
        case = self.project / re.search(r"replay (\S+)", job.results()[0]["rerun"])[1]
        self.assertIn(case, job.uploaded)
        for path in job.uploaded:
            self.assertNotRegex(str(path), r'[":<>|*?]', "an artifact can't hold these")

    def test_shards_have_their_own_artifacts_and_cover_the_suite(self) -> None:
        jobs = [self.use(0, backend="cpu", shard=shard) for shard in ("1/2", "2/2")]
        self.assertNotEqual(jobs[0].output("artifact"), jobs[1].output("artifact"))
        tests = sorted(result["test"] for job in jobs for result in job.results())
        self.assertEqual(tests, ["shift.1", "shift.2", "shift.3", "shift.4"])

    def test_the_templates_merge_needs_every_shard_and_every_runner(self) -> None:
        if "image" in PROGRAM:
            self.skipTest("the merge job uses no image")
        has_compilers = os.getenv("CUDA_PATH") and os.getenv("ROCM_PATH")
        if not (has_compilers or os.getenv("WARPDIFF_REQUIRE_TOOLCHAINS") == "1"):
            self.skipTest("the simulators need NVRTC and hiprtc: set CUDA_PATH and ROCM_PATH")
        steps = yaml.safe_load(TEMPLATE.read_text())["jobs"]["merge"]["steps"]
        (script,) = [step["run"] for step in steps if "run" in step]
        (self.runner / "reports").mkdir()
        path = f"{Path(PROGRAM['binary']).parent}:{os.environ['PATH']}"

        def passes(gpu: str, failed: str = "false") -> bool:
            environment = {**self.environment, "PATH": path, "GPU": gpu, "FAILED": failed}
            command = ["bash", "-ec", script]
            done = subprocess.run(
                command, cwd=self.runner, env=environment, capture_output=True, check=False
            )
            return done.returncode == 0

        for shard, is_whole in (("1/2", False), ("2/2", True)):
            job = self.use(0, backend="cpu, sim:sm_90, sim:gfx942", shard=shard)
            shutil.copy(job.output("json"), self.runner / "reports")
            self.assertEqual(passes(gpu="skipped"), is_whole)
        self.assertFalse(passes(gpu="success"))
        self.assertFalse(passes(gpu="skipped", failed="true"))

        for report in (self.runner / "reports").iterdir():
            report.unlink()
        job = self.use(0, backend="cpu, sim", args="--filter shift.3")
        shutil.copy(job.output("json"), self.runner / "reports")
        self.assertFalse(passes(gpu="skipped"))

    def test_a_refusal_leaves_no_earlier_report(self) -> None:
        if "image" in PROGRAM:
            self.skipTest("an image needs no warpdiff on the runner")
        report = Path(self.use(0, backend="cpu").output("json"))
        self.use(2, backend="cpu", binary="no-such-warpdiff")
        self.assertFalse(report.exists())

    def test_fuzz_takes_its_arguments(self) -> None:
        job = self.use(0, command="fuzz", backend="cpu:wave64", args="--reference cpu --cases 7")
        self.assertEqual({result["cases"] for result in job.results()}, {7})

    def test_a_runner_never_falls_back_to_an_emulator(self) -> None:
        for backend in ("", " ", "auto", "cpu, auto+fast"):
            self.assertEqual(self.use(2, backend=backend).uploaded, [])
        self.assertIn(".xml", [path.suffix for path in self.use(3, backend="hip:99").uploaded])

    def test_inputs_stay_text(self) -> None:
        label = '-a "b" $(touch ran) `touch ran`; é'
        shutil.copytree(self.project / "kernels", self.project / "-my $(touch ran)")
        job = self.use(0, backend="cpu", label=label, paths="\n -my $(touch ran)\r\n\n")
        self.assertEqual({result["label"] for result in job.results()}, {label})
        self.assertRegex(job.output("artifact"), "^[a-zA-Z0-9-]+$")
        self.assertFalse((self.project / "ran").exists())


class Setup(unittest.TestCase):
    """The setup action, on a runner with no Rust or conda. Its server and installer are mocks."""

    def test_a_release_is_checked_and_nothing_is_compiled(self) -> None:
        runner = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="a runner ")))
        served = runner / "server/us/warpdiff/releases/download/v9.1.0"
        served.mkdir(parents=True)
        archive = served / f"warpdiff-9.1.0-{os.uname().machine}-linux.tar.gz"
        with tarfile.open(archive, "w:gz", dereference=True) as tar:
            tar.add("/bin/true", "warpdiff-9.1.0/bin/warpdiff")
        steps = yaml.safe_load((ROOT / "ci/setup/action.yml").read_text())["runs"]["steps"]
        job = Job({"inputs.release": "v9.1.0"})
        download, add_to_path = [step for step in steps if job.holds(step.get("if", ""))]
        self.assertIn("$RUNNER_TEMP/warpdiff/bin", add_to_path["run"])

        def installs(release: str, checksum: str) -> bool:
            Path(f"{archive}.sha256").write_text(f"{checksum}  {archive.name}\n")
            environment = {
                "PATH": "/usr/bin:/bin",
                "RUNNER_TEMP": str(runner),
                "GITHUB_ACTION_PATH": str(ROOT / "ci/setup"),
                "GITHUB_SERVER_URL": (runner / "server").as_uri(),
                "INPUT_RELEASE": release,
                "INPUT_REPOSITORY": "us/warpdiff",
            }
            command = ["/bin/bash", "-ec", download["run"]]
            done = subprocess.run(command, env=environment, capture_output=True, check=False)
            self.assertEqual((runner / "warpdiff/bin/warpdiff").exists(), done.returncode == 0)
            return done.returncode == 0

        checksum = hashlib.sha256(archive.read_bytes()).hexdigest()
        self.assertFalse(installs("v9.1.0", "0" * 64))
        self.assertFalse(installs("v9.2.0", checksum))
        self.assertFalse(installs("../v9.1.0", checksum))
        self.assertTrue(installs("v9.1.0", checksum))

    def test_toolchains_fetch_micromamba_and_install_every_part(self) -> None:
        if "image" in PROGRAM:
            self.skipTest("an image has its own compilers")
        runner = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="a runner ")))
        programs = runner / "warpdiff/bin"
        programs.mkdir(parents=True)
        (programs / "warpdiff").symlink_to(PROGRAM["binary"])
        environment = {
            "PATH": str(programs),
            "HOME": str(runner / "home"),
            "RUNNER_TEMP": str(runner),
            "RUNNER_TOOL_CACHE": str(runner / "tools"),
            "GITHUB_OUTPUT": str(runner / "outputs"),
            "GITHUB_ENV": str(runner / "variables"),
            "MOCK_LOG": os.devnull,
        }
        action = yaml.safe_load((ROOT / "ci/setup/action.yml").read_text())
        look, fetch, install = action["runs"]["steps"][-3:]

        subprocess.run(["/bin/bash", "-ec", look["run"]], env=environment, check=True)
        name, value = (runner / "outputs").read_text().strip().split("=")
        self.assertTrue(Job({f"steps.{look['id']}.outputs.{name}": value}).holds(fetch["if"]))
        self.assertRegex(fetch["uses"], "^mamba-org/setup-micromamba@")
        (programs / "micromamba").symlink_to(MOCK_INSTALLER)
        command = ["/bin/bash", "-ec", install["run"]]
        subprocess.run(command, env=environment, capture_output=True, check=True)

        self.assertFalse((runner / "home").exists())
        variables = (runner / "variables").read_text().splitlines()
        environment |= dict(line.split("=", 1) for line in variables)
        self.assertTrue((Path(environment["ROCM_PATH"]) / "lib/libhiprtc.so.6").exists())
        self.assertTrue((Path(environment["CUDA_PATH"]) / "lib/libnvrtc.so.13").exists())
        said = subprocess.check_output(["warpdiff", "doctor"], env=environment, text=True)
        self.assertEqual(re.findall(r"(\w+) is in /", said), ["cuda", "rocm", "nvcc", "clang"])


class Workflows(unittest.TestCase):
    def test_no_expression_is_pasted_into_a_shell(self) -> None:
        for path in [*WORKFLOWS, *ROOT.glob("ci/*/action.yml")]:
            document = yaml.safe_load(path.read_text())
            for job in document.get("jobs", {"": document.get("runs")}).values():
                for step in job["steps"]:
                    self.assertNotIn("${{", step.get("run", ""), path)

    def test_every_merge_requires_every_test(self) -> None:
        paths = [*WORKFLOWS, *ROOT.glob("ci/templates/[gs]*")]
        merges = {path: re.findall("warpdiff report .*", path.read_text()) for path in paths}
        self.assertEqual(sum(map(len, merges.values())), 4)
        for path, lines in merges.items():
            for line in lines:
                self.assertIn("--complete", line, path)

    def test_forks_reach_no_self_hosted_runner_and_tokens_only_read(self) -> None:
        for path in WORKFLOWS:
            workflow = yaml.safe_load(path.read_text())
            self.assertEqual(workflow["permissions"], {"contents": "read"}, path)
            # YAML reads the key `on` as true.
            self.assertLessEqual(set(workflow[True]), {"push", "pull_request", "schedule"}, path)
            for name, job in workflow["jobs"].items():
                self.assertEqual("permissions" in job, name == "release", path)
                if "self-hosted" in job["runs-on"]:
                    guard = job["if"].removeprefix("vars.GPU_RUNNERS && ").strip("()")
                    self.assertIn(guard, [NOT_A_FORK, "github.event_name == 'schedule'"], path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    choice = parser.add_mutually_exclusive_group(required=True)
    choice.add_argument("--binary", type=os.path.abspath)
    choice.add_argument("--image")
    known, rest = parser.parse_known_args()
    PROGRAM.update({name: value for name, value in vars(known).items() if value})
    unittest.main(argv=[parser.prog, *rest])
