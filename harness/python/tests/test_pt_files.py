"""`diff` on the files of `torch.save`, held to what `torch.load` gives."""

import collections
import json
import os
import pickle
import random
import subprocess
import zipfile

import numpy as np
import pytest
from warpdiff import _client

torch = pytest.importorskip("torch")

# Those that NumPy lacks, and warpdiff's names for them.
NARROW = {
    torch.bfloat16: "bf16",
    torch.float8_e4m3fn: "f8e4m3",
    torch.float8_e5m2: "f8e5m2",
    torch.float8_e4m3fnuz: "f8e4m3fnuz",
    torch.float8_e5m2fnuz: "f8e5m2fnuz",
}
DTYPES = [torch.float64, torch.float32, torch.float16, torch.complex64, torch.complex128]
DTYPES += [getattr(torch, f"{sign}int{bits}") for sign in ["", "u"] for bits in [8, 16, 32, 64]]
DTYPES += [torch.bool, *NARROW]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def diff(*arguments):
    """The report, and all that was printed."""
    command = [_client.program(), "diff", *arguments, "--json", "report.json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    with open("report.json") as report:
        return json.load(report), done.stdout + done.stderr


def leaves(value, keys=()):
    if isinstance(value, dict | list | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*keys, str(key)))
    elif isinstance(value, torch.Tensor | int | float | complex):
        yield ".".join(keys), value


def array(value):
    if not isinstance(value, torch.Tensor):
        return np.array(value)
    if value.dtype not in NARROW:
        return value.numpy(force=True)
    bits = {1: torch.uint8, 2: torch.uint16}[value.itemsize]
    return value.resolve_neg().view(bits).numpy(force=True).view(f"V{value.itemsize}")


def assert_read_as_pytorch_does(path):
    loaded = dict(leaves(torch.load(path, map_location="cpu", weights_only=False)))
    np.savez("want.npz", **{name: array(value) for name, value in loaded.items()})
    report, printed = diff("want.npz", path, "--bitwise")
    assert report["exit"] == 0, printed
    results = {result["test"]: result for result in report["results"]}
    assert results.keys() == loaded.keys()
    for name, value in loaded.items():
        if wanted := NARROW.get(getattr(value, "dtype", None)):
            assert results[name]["buffers"][0]["dtype"] == wanted
    return printed


def noise(dtype, *shape):
    return (torch.rand(shape, dtype=dtype if dtype.is_complex else None) * 100 - 20).to(dtype)


def random_view(base, draw):
    """Some of PyTorch's own views, one of another."""
    view = base
    for _ in range(draw.randrange(5)):
        if view.dim() == 0 or view.numel() == 0:
            break
        axis = draw.randrange(view.dim())
        start = draw.randrange(view.shape[axis])
        view = draw.choice(
            [
                view.permute(draw.sample(range(view.dim()), view.dim())),
                view[(slice(None),) * axis + (slice(start, None, draw.randint(1, 3)),)],
                view.narrow(axis, 0, start + draw.randrange(2)),
                view.select(axis, start),
                view.unsqueeze(axis).expand(*view.shape[:axis], 2, *view.shape[axis:]),
                view.unfold(axis, start + 1, 1),
                view.diagonal() if view.dim() > 1 else view,
                view.conj(),
            ]
        )
    return view


def checkpoint():
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.BatchNorm1d(4))
    optimizer = torch.optim.AdamW(model.parameters())
    loss = model(torch.randn(5, 3)).square().mean()
    loss.backward()
    optimizer.step()
    draw, waves = random.Random(0), noise(torch.complex64, 3, 2)
    bases = {str(dtype): noise(dtype, 4, 5, 6) for dtype in DTYPES}
    views = {name: [random_view(base, draw) for _ in range(8)] for name, base in bases.items()}
    return {
        "model": model.state_dict(),
        "parameters": dict(model.named_parameters()),
        "optimizer": optimizer.state_dict(),
        "loss": loss.item(),
        "nested": [(torch.tensor(2.5), [torch.ones(0, 3)]), {-1: {(2, 3): torch.Size([7, 8])}}],
        "numbers": [True, 255, 65535, -(2**31), 2**40, -(2**63), 2**64 - 1, float("inf"), 1 - 2j],
        "lists": collections.defaultdict(list, {"größe": [torch.ones(2)]}),
        "counts": collections.Counter([3, 3, 5]),
        "signs": [waves.conj().T, waves.clone().conj().imag, torch._neg_view(waves.conj())],
        "negated": [torch._neg_view(bases[f"torch.{name}"]) for name in ["int32", "bfloat16"]],
        "others": ["text", None, b"bytes", {1}, torch.float16, torch.device("cpu")],
        "version": torch.__version__,
        "views": views,
    }


def with_older_dtypes(saved):
    """Less the dtypes whose storage is plain bytes, which `torch.load` takes only as it wrote."""
    newer = ("torch.float8", "torch.uint16", "torch.uint32", "torch.uint64")
    views = {name: views for name, views in saved["views"].items() if not name.startswith(newer)}
    return saved | {"views": views}


def rewritten(path, change=lambda name, data: data, compression=zipfile.ZIP_STORED):
    """The same archive from Python's writer, with zip64's fields."""
    with zipfile.ZipFile(path) as old, zipfile.ZipFile("new.pt", "w", compression) as new:
        for name in old.namelist():
            with new.open(name, "w", force_zip64=True) as member:
                member.write(change(name.partition("/")[2], old.read(name)))
    return "new.pt"


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_a_checkpoint_is_read_in_each_protocol_and_format(protocol):
    saved = checkpoint()
    torch.save(saved, "a.pt", pickle_protocol=protocol)
    assert "were compared, not " in assert_read_as_pytorch_does("a.pt")
    older = with_older_dtypes(saved)
    torch.save(older, "b.pth", pickle_protocol=protocol, _use_new_zipfile_serialization=False)
    assert_read_as_pytorch_does("b.pth")


def test_an_archive_may_be_compressed_big_endian_from_a_gpu_or_without_checksums():
    def as_from_elsewhere(name, data):
        if name == "data.pkl":
            assert b"X\3\0\0\0cpu" in data
            return data.replace(b"X\3\0\0\0cpu", b"X\6\0\0\0cuda:1", 1)
        return b"big" if name == "byteorder" else data

    # Any bytes are numbers in the other order too. `torch.load` negates a NaN its own way.
    torch.save(with_older_dtypes(checkpoint()) | {"signs": None, "negated": None}, "a.pt")
    assert_read_as_pytorch_does(rewritten("a.pt", as_from_elsewhere))
    assert_read_as_pytorch_does(rewritten("a.pt", compression=zipfile.ZIP_DEFLATED))
    with torch.utils.serialization.config.patch({"save.compute_crc32": False}):
        torch.save(checkpoint(), "a.pt")
    assert_read_as_pytorch_does("a.pt")


def test_views_of_a_large_storage_are_read_in_pieces():
    large = torch.randn(1100, 1000)
    torch.save([large, large.T, large[1:], large[:, 7]], "a.pt")
    assert_read_as_pytorch_does("a.pt")


def test_a_folder_has_bare_tensors_and_files_of_any_name():
    weight = torch.nn.Parameter(torch.ones(3))
    weight.main_grad, weight.is_sharded = torch.ones(3), True
    for side in ["want", "got"]:
        os.mkdir(side)
        torch.save(torch.ones(2), f"{side}/bare.pt")
        torch.save({"w": weight}, f"{side}/model.bin")
        np.ones(4).tofile(f"{side}/raw.bin")
        weight.main_grad[1] = 2
    report, printed = diff("want", "got")
    statuses = {result["test"]: result["status"] for result in report["results"]}
    assert statuses == {"bare": "pass", "model/w": "pass", "model/w.main_grad": "fail"}
    assert "raw.bin" in printed


@pytest.mark.filterwarnings("ignore")
def test_what_is_not_read_is_an_error_and_the_rest_is_compared():
    dense = torch.eye(2)
    unread = {
        "sparse": dense.to_sparse(),
        "quantized": torch.quantize_per_tensor(dense, 0.1, 0, torch.qint8),
        "nested": torch.nested.nested_tensor([dense]),
        "meta": dense.to("meta"),
        "key": {dense: 1},
    }
    torch.save({"dense": dense, **unread}, "a.pt")
    report, _ = diff("a.pt", "a.pt")
    results = {result["test"]: result for result in report["results"]}
    assert (report["exit"], results.pop("dense")["status"]) == (2, "pass")
    assert results.keys() == unread.keys()
    assert all(name in result["message"] for name, result in results.items())


class RunsCode:
    def __reduce__(self):
        return os.system, ("touch ran",)


@pytest.mark.filterwarnings("ignore")
def test_a_file_that_would_run_code_is_refused_by_name():
    saved = {"x": torch.ones(1), "y": [RunsCode()]}
    torch.save(saved, "zip.pt")
    torch.save(saved, "four.pt", pickle_protocol=4)
    torch.save(saved, "older.pt", _use_new_zipfile_serialization=False)
    with open("plain.pt", "wb") as plain:
        pickle.dump(RunsCode(), plain)
    torch.save(torch.nn.Linear(1, 1), "module.pt")
    torch.jit.trace(torch.nn.Linear(1, 1), torch.ones(1)).save("script.pt")
    torch.save({"loss": np.float32(1)}, "numpy.pt")
    refusals = {f"{name}.pt": ["`posix.system`"] for name in ["zip", "four", "older", "plain"]}
    refusals["module.pt"] = ["`torch.nn.modules.linear.Linear`", "state_dict()"]
    refusals["script.pt"] = ["TorchScript", "state_dict()"]
    refusals["numpy.pt"] = ["multiarray.scalar`", "torch.as_tensor"]
    for name, words in refusals.items():
        report, printed = diff(name, name)
        assert report["exit"] == 2
        assert all(word in printed for word in [name, *words]), printed
    assert not os.path.exists("ran")
