#!/usr/bin/env python3
"""Tries `diff --noise` on harmless and on faulty training runs, and prints Markdown tables.

docs/diff.md has the figures. The thresholds were chosen on seeds under 100. It needs NumPy.
"""

import argparse
import json
import subprocess
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
from training import FAULTS, NETWORKS, Change, Dump, Floats, Hook, Network, train

# How the products are split. 0 adds in f64.
NOISE, HARMLESS = 2, (4, 8, 16, 0)


def save(folder: Path, dumps: list[Dump]) -> Path:
    folder.mkdir(exist_ok=True)
    for step, dump in enumerate(dumps):
        np.savez(folder / f"step{step}.npz", allow_pickle=False, **dump)
    return folder


def place(net: Network, change: Change, random: np.random.Generator) -> tuple[str, Hook]:
    """Puts a fault in an output or a gradient, for one step or from it on. Gives its first tensor.
    The first step and the last are as likely as all the others together."""
    first = int(random.choice([0, net.steps - 1, *random.integers(net.steps, size=2)]))
    last = first if random.integers(2) else net.steps
    faulty = f"layers.{random.integers(net.depth)}.{random.choice(['out', 'grad'])}"

    def hook(step: int, name: str, x: Floats) -> Floats:
        return change(x, random) if name == faulty and first <= step <= last else x

    return f"step{first}/{faulty}", hook


class Trial:
    """Counts the outcomes, by network and by fault."""

    def __init__(self, program: str, folder: Path) -> None:
        self.program, self.folder = program, folder
        self.networks: dict[str, Counter[str]] = defaultdict(Counter)
        self.faults: dict[str, Counter[str]] = defaultdict(Counter)

    def diff(self, got: list[Dump]) -> tuple[int, str | None]:
        save(self.folder / "got", got)
        command = [self.program, "diff", "want", "got", "--noise", "noise", "--json", "out.json"]
        subprocess.run(command, cwd=self.folder, capture_output=True, check=False)
        report = json.loads((self.folder / "out.json").read_text())
        return report["exit"], report["first_suspect"]

    def run(self, name: str, seed: int, log: Callable[[str], None]) -> None:
        net, random = NETWORKS[name], np.random.default_rng([seed, *name.encode()])
        for old in self.folder.glob("*/*.npz"):
            old.unlink()
        save(self.folder / "want", train(net, seed, 1))
        save(self.folder / "noise", train(net, seed, NOISE))
        for split in HARMLESS:
            status, suspect = self.diff(train(net, seed, split))
            outcome = ["passed", "false alarm", "harmless, refused"][status]
            self.networks[name][outcome] += 1
            if status:
                log(f"{name}, seed {seed}, split {split}: {outcome} {suspect}")
        for fault, change in FAULTS.items():
            first, hook = place(net, change, random)
            status, suspect = self.diff(train(net, seed, int(random.choice(HARMLESS)), hook))
            outcome = "named" if suspect == first else ["missed", "elsewhere", "refused"][status]
            self.networks[name][outcome] += 1
            self.faults[fault][outcome] += 1
            if outcome != "named":
                log(f"{name}, seed {seed}, {fault} at {first}: {outcome} {suspect}")


def table(title: str, rows: dict[str, Counter[str]], columns: list[str]) -> None:
    print(f"\n| {title} | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
    for name, counts in [*rows.items(), ("all", sum(rows.values(), Counter[str]()))]:
        print(f"| {name} | {' | '.join(str(counts[column]) for column in columns)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default="warpdiff")
    parser.add_argument("--seeds", type=int, nargs=2, default=[100, 104], metavar=("FROM", "TO"))
    parser.add_argument("--verbose", action="store_true", help="name each run that went wrong")
    options = parser.parse_args()
    np.seterr(all="ignore")
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(options.program, Path(folder))
        for name in NETWORKS:
            for seed in range(*options.seeds):
                trial.run(name, seed, print if options.verbose else lambda _: None)
    faulty = ["named", "elsewhere", "missed", "refused"]
    table("Network", trial.networks, ["passed", "false alarm", "harmless, refused", *faulty])
    table("Fault", trial.faults, faulty)


if __name__ == "__main__":
    main()
