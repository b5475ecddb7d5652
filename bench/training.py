"""Small networks in training, and faults to put in them, for the trial of `diff --noise`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Dump = dict[str, NDArray[np.generic]]
Change = Callable[[Floats, np.random.Generator], Floats]
Hook = Callable[[int, str, Floats], Floats]


def truncated(x: Floats) -> Floats:
    return (np.ascontiguousarray(x, "f4").view("u4") & 0xFFFF0000).view("f4")


def bf16(x: Floats) -> Floats:
    bits = np.ascontiguousarray(x, "f4").view("u4")
    return truncated((bits + 0x7FFF + (bits >> 16 & 1)).view("f4"))


ROUNDINGS: dict[str, Callable[[Floats], Floats]] = {
    "bf16": bf16,
    "f16": lambda x: x.astype("f2").astype("f4"),
    "f32": lambda x: x,
}


@dataclass(frozen=True)
class Network:
    """Residual layers that learn to rotate their input."""

    precision: str = "bf16"
    batch: int = 64
    width: int = 128
    depth: int = 4
    steps: int = 12
    rate: float = 0.01
    relu: bool = False
    norm: bool = False


NETWORKS = {
    "bf16": Network(),
    "bf16, tiny": Network(batch=16, width=32, depth=3),
    "bf16, one step": Network(steps=1, depth=6),
    "bf16, ReLU and RMS norm": Network(relu=True, norm=True),
    "bf16, 60 fast steps": Network(batch=32, width=64, depth=3, steps=60, rate=0.05),
    "f16": Network("f16"),
    "f32": Network("f32"),
    "f32, ReLU and RMS norm": Network("f32", relu=True, norm=True),
}


def within(part: Callable[[int, int], tuple[slice | int, ...]], change: Change) -> Change:
    """A change to the part of a tensor that has a random row and column."""

    def apply(x: Floats, random: np.random.Generator) -> Floats:
        row, column = map(int, random.integers(x.shape))
        changed = x.copy()
        changed[part(row, column)] = change(x, random)[part(row, column)]
        return changed

    return apply


def scale(factor: float) -> Change:
    return lambda x, _: x * np.float32(factor)


def bias(share: float) -> Change:
    return lambda x, _: x + np.float32(share * x.std())


def noise(share: float) -> Change:
    return lambda x, random: x + np.float32(share * x.std()) * random.standard_normal(x.shape, "f4")


ALL = slice(None)
FAULTS: dict[str, Change] = {
    "scaled by 1.02": scale(1.02),
    "scaled by 0.99": scale(0.99),
    "scaled by 1.005": scale(1.005),
    "a bias of 1%": bias(0.01),
    "a bias of 0.3%": bias(0.003),
    "truncated to bf16": lambda x, _: truncated(x),
    "noise of 5%": noise(0.05),
    "noise of 1%": noise(0.01),
    "a row scaled by 1.05": within(lambda row, _: (row,), scale(1.05)),
    "a column scaled by 1.05": within(lambda _, column: (ALL, column), scale(1.05)),
    "a column with a bias of 5%": within(lambda _, column: (ALL, column), bias(0.05)),
    "an element with a bias of 100%": within(lambda row, column: (row, column), bias(1)),
    "the last 8 elements zeroed": within(lambda *_: (-1, slice(-8, None)), scale(0)),
    "a NaN": within(lambda row, column: (row, column), scale(np.nan)),
    "an infinity": within(lambda row, column: (row, column), bias(np.inf)),
    "transposed": lambda x, _: x.T.reshape(x.shape),
}


def train(net: Network, seed: int, split: int, hook: Hook = lambda _, __, x: x) -> list[Dump]:
    """A dump of each step, in the order of execution. Products add up in `split` parts, or in f64
    if that is 0. `hook` may change each layer's output and gradient before it is rounded."""

    def product(a: Floats, b: Floats) -> Floats:
        if split == 0:
            return np.asarray(a.astype("f8") @ b.astype("f8"), "f4")
        parts = zip(np.split(a, split, 1), np.split(b, split, 0), strict=True)
        return np.asarray(sum(p @ q for p, q in parts))

    random, rounded = np.random.default_rng(seed), ROUNDINGS[net.precision]
    shape = (net.width, net.width)
    weights = [random.standard_normal(shape, "f4") / net.width**0.5 for _ in range(net.depth)]
    biases = [np.zeros(net.width, "f4") for _ in weights]
    embedding = rounded(random.standard_normal((1000, net.width), "f4"))
    dumps = []
    for step in range(net.steps):
        tokens = random.integers(len(embedding), size=net.batch)
        x, kept = embedding[tokens], []
        target = np.roll(x, 1, 1)
        dump: Dump = {"tokens": tokens, "mask": np.zeros(net.batch, "f4")}
        for layer, weight in enumerate(weights):
            gain = rounded((x * x).mean(1, keepdims=True) ** -0.5) if net.norm else np.float32(1)
            normed = rounded(x * gain)
            inner = product(normed, rounded(weight)) + biases[layer]
            name = f"layers.{layer}.out"
            out = rounded(hook(step, name, np.maximum(inner, 0) if net.relu else np.tanh(inner)))
            dump[name] = out.astype("f2") if net.precision == "f16" else out
            kept.append((normed, gain, out))
            x = rounded(x + out)
        dump["loss"] = np.asarray(((x - target) ** 2).mean())
        dump["mean"] = np.asarray(x.mean())
        slope = rounded((x - target) / np.float32(net.batch))
        for layer, (normed, gain, out) in reversed(list(enumerate(kept))):
            inner = rounded(slope * (out > 0 if net.relu else 1 - out * out))
            name = f"layers.{layer}.grad"
            dump[name] = grad = hook(step, name, product(normed.T, inner))
            dump[f"layers.{layer}.bias_grad"] = bias_grad = inner.sum(0)
            slope = rounded(slope + gain * product(inner, rounded(weights[layer]).T))
            weights[layer] = weights[layer] - net.rate * grad
            biases[layer] = biases[layer] - net.rate * bias_grad
        dump["layers.0.weight"] = weights[0]
        dumps.append(dump)
    return dumps
