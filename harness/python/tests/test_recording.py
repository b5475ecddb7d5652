"""What `record` keeps, and what `replay` makes of a recording that is damaged."""

import json
import random

import pytest
import warpdiff

torch = pytest.importorskip("torch")

from transformer import training_step


def index_of(folder):
    return json.loads((folder / "recording.json").read_text())


def tensor_files(folder):
    return sorted((folder / "tensors").iterdir())


def test_recording_changes_no_result(tmp_path):
    want = training_step()()
    step = training_step()
    with warpdiff.torch.record(tmp_path):
        got = step()
        warpdiff.assert_close(got, want, bitwise=True)
    operators = index_of(tmp_path)["operators"]
    forward, backward = (
        next(it for it in operators if it["name"] == f"aten.{name}.default")
        for name in ("gelu", "gelu_backward")
    )
    assert backward["backward"] and not forward["backward"]
    assert backward["module"] == forward["module"] == "Transformer.blocks.0.mlp.1"
    assert (backward["file"], backward["line"]) == (forward["file"], forward["line"])


def test_a_tensor_is_stored_once_whatever_its_view(tmp_path):
    x = torch.rand(8, 8)
    with warpdiff.torch.record(tmp_path):
        x.clone(), x.T.clone(), x.view(64).clone(), x.expand(100, 8, 8).amax(0)
    [file] = tensor_files(tmp_path)
    assert file.read_bytes().endswith(x.numpy().tobytes())


def test_views_come_back_with_their_values_and_strides(tmp_path):
    x, seen = torch.rand(6, 600), []

    @torch.library.custom_op("warpdiff_test::look", mutates_args=[])
    def look(x: torch.Tensor) -> torch.Tensor:
        seen.append(x)
        return x.clone()

    strided = [x.T, x[1:, 3::2], x[0].expand(3, -1), x[0].unfold(0, 4, 2), x[0, 0], x.cfloat().T]
    views = [*strided, x[:, 5], x[:0]]
    with warpdiff.torch.record(tmp_path):
        [look(view) for view in views]
    seen.clear()
    warpdiff.torch.replay(tmp_path, "cpu")
    replayed = [it for it in seen if it.dtype in (torch.float32, torch.complex64)]
    assert all(torch.equal(got, want) for got, want in zip(replayed, views, strict=True))
    assert [it.stride() for it in replayed[: len(strided)]] == [it.stride() for it in strided]


def test_what_is_over_the_limit_is_reported(tmp_path):
    with pytest.warns(match="1 of the operators"), warpdiff.torch.record(tmp_path, max_bytes=1000):
        torch.ones(1000), torch.ones(10)
    assert sum(file.stat().st_size for file in tensor_files(tmp_path)) <= 1000
    assert "reached its `max_bytes`\n  1 aten.ones" in warpdiff.torch.replay(tmp_path, "cpu").text


def test_only_a_recording_is_replaced(tmp_path):
    for value in (1.0, 2.0):
        with warpdiff.torch.record(tmp_path / "step"):
            torch.full((2,), value)
    assert len(tensor_files(tmp_path / "step")) == 1
    with pytest.raises(warpdiff.Error, match="not a recording"), warpdiff.torch.record(tmp_path):
        pass


def test_a_step_that_raised_leaves_nothing_green(tmp_path):
    step, report = tmp_path / "step", tmp_path / "report.json"
    with warpdiff.torch.record(step):
        torch.ones(2)
    warpdiff.torch.replay(step, "cpu", json=report)
    with pytest.raises(KeyError), warpdiff.torch.record(step):
        raise KeyError
    with pytest.raises(warpdiff.Error, match="never finished"):
        warpdiff.torch.replay(step, "cpu", json=report)
    assert json.loads(report.read_text())["exit"] == 2


def test_bad_input_gets_a_sentence(tmp_path):
    with pytest.raises(warpdiff.Error, match="is not a recording"):
        warpdiff.torch.replay(tmp_path, "cpu")
    with warpdiff.torch.record(tmp_path):
        torch.ones(2)
    with pytest.raises(warpdiff.Error, match="can't use the device cuda:99"):
        warpdiff.torch.replay(tmp_path, "cuda:99")
    with pytest.raises(warpdiff.Error, match="expected one of `tf32`"):
        warpdiff.torch.replay(tmp_path, "cpu", allow=["anything"])
    [file] = tensor_files(tmp_path)
    file.write_bytes(file.read_bytes()[:-1] + b"\0")
    with pytest.raises(warpdiff.Error, match="not the tensor that was recorded"):
        warpdiff.torch.replay(tmp_path, "cpu")


def test_no_recording_reaches_a_file(tmp_path):
    step, target = tmp_path / "step", tmp_path / "target"
    with warpdiff.torch.record(step):
        torch.ones(2)
    index = index_of(step)
    arguments = {"filename": str(target), "shared": True, "size": 2}
    index["operators"][0] |= {"name": "aten.from_file.default", "arguments": arguments}
    (step / "recording.json").write_text(json.dumps(index))
    assert "never replayed" in warpdiff.torch.replay(step, "cpu", check=False).text
    assert not target.exists()


def test_any_damage_gives_a_report_or_an_error(tmp_path):
    x = torch.rand(3, 2)
    with warpdiff.torch.record(tmp_path):
        (x.T * 2).sum(0, dtype=torch.float64)
    text, dice = json.dumps(index_of(tmp_path)), random.Random(0)
    junk = [None, -1, 0, 2**40, 2**70, 0.5, "", "../x", [], [2**40], {}, {"tensor": {}}, True]
    errors = 0
    for _ in range(200):
        index = parent = json.loads(text)
        while True:
            key = dice.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
            key = "operators" if parent is index and dice.random() < 0.9 else key
            if not (parent[key] and isinstance(parent[key], dict | list)) or dice.random() < 0.1:
                break
            parent = parent[key]
        parent[key] = dice.choice(junk)
        (tmp_path / "recording.json").write_text(json.dumps(index))
        try:
            warpdiff.torch.replay(tmp_path, "cpu", check=False)
        except warpdiff.Error:
            errors += 1
    assert errors > 50


def test_statistics_that_are_updated_in_place_are_outputs(tmp_path):
    norm = torch.nn.BatchNorm1d(3)
    with warpdiff.torch.record(tmp_path, filter="batch_norm"):
        norm(torch.randn(8, 3))
    [entry] = index_of(tmp_path)["operators"]
    assert entry["outputs"]["running_mean"] != entry["arguments"]["running_mean"]
    warpdiff.torch.replay(tmp_path, "cpu")


def test_inference_mode_hides_no_cast_and_draws_nothing(tmp_path):
    x = torch.randn(4)
    with torch.inference_mode(), warpdiff.torch.record(tmp_path):
        torch.nn.functional.dropout(x.to(torch.bfloat16), training=False)
    assert "2 passed in" in warpdiff.torch.replay(tmp_path, "cpu", allow=[]).text


def test_a_sparse_tensor_is_reported(tmp_path):
    x = torch.eye(2).to_sparse()
    with pytest.warns(match="sparse"), warpdiff.torch.record(tmp_path):
        (x * 2).to_dense().exp()
    assert (
        "not compared: it was not recorded: a sparse" in warpdiff.torch.replay(tmp_path, "cpu").text
    )
