"""What `replay` makes of a faulty device, which a dispatch mode plays here."""

import json
from pathlib import Path

import pytest
import warpdiff

torch = pytest.importorskip("torch")

from torch.utils._python_dispatch import TorchDispatchMode
from transformer import training_step

aten = torch.ops.aten


class Faulty(TorchDispatchMode):
    """A device on which `fault(operator, *args)` stands in for some operators."""

    def __init__(self, operators, fault):
        super().__init__()
        self.operators, self.fault = operators, fault

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func.overloadpacket in self.operators:
            return self.fault(lambda *args: func(*args, **(kwargs or {})), *args)
        return func(*args, **(kwargs or {}))


def one_percent_off(operator, *args):
    result = operator(*args)
    (result[0] if isinstance(result, tuple) else result).mul_(1.01)
    return result


def in_tf32(operator, *args):
    """Keeps 11 significant bits of each matrix, by way of `frexp`."""

    def rounded(matrix):
        fraction, exponent = torch.frexp(matrix)
        return torch.ldexp((fraction * 2048).round() / 2048, exponent)

    return operator(*args[:-2], rounded(args[-2]), rounded(args[-1]))


def replay(folder, **keywords):
    return warpdiff.torch.replay(folder, "cpu", check=False, **keywords)


def failures(found):
    return [result for result in found.results if result["status"] == "fail"]


def names(results):
    return {result["operator"]["name"].split(".")[1] for result in results}


def verdict_on(folder, step, operator, fault, **keywords):
    torch.manual_seed(1)
    with warpdiff.torch.record(folder, filter=f"{operator}."):
        step()
    with Faulty({operator}, fault):
        return replay(folder, **keywords).results[0]


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    folder, step = tmp_path_factory.mktemp("step"), training_step()
    with warpdiff.torch.record(folder):
        step()
    return folder


def test_a_sound_device_raises_no_alarm(recording, tmp_path, check_report):
    found = warpdiff.torch.replay(recording, "cpu", json=tmp_path / "report.json")
    assert {result["status"] for result in found.results} == {"pass"}
    assert not any(result["causes"] for result in found.results)
    assert {"addmm", "native_layer_norm_backward", "_foreach_add_"} <= names(found.results)
    assert check_report(tmp_path / "report.json")["exit"] == 0


def test_an_operator_that_is_wrong_here_comes_first_at_its_line(recording, tmp_path, check_report):
    with Faulty({aten.gelu}, one_percent_off), pytest.raises(AssertionError) as failure:
        warpdiff.torch.replay(recording, "cpu", json=tmp_path / "report.json")
    assert "this device gives 1.0100 times the f64 result" in str(failure.value)
    first, *rest = check_report(tmp_path / "report.json")["results"]
    assert first["operator"]["module"] == "Transformer.blocks.0.mlp.1"
    assert first["causes"] == ["wrong-result"] and first["operator"]["ratio"] > 1e4
    with open(first["place"]["file"]) as file:
        assert "self.mlp(" in file.readlines()[first["place"]["line"] - 1]
    assert {result["status"] for result in rest} == {"pass"}


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("native_layer_norm", None), ("_scaled_dot_product_flash_attention_for_cpu", torch.bfloat16)],
)
def test_nothing_after_a_wrong_operator_is_blamed(tmp_path, name, dtype):
    step = training_step(dtype=dtype)
    with Faulty({getattr(aten, name)}, one_percent_off), warpdiff.torch.record(tmp_path):
        step()
    found = replay(tmp_path)
    assert names(failures(found)) == names(found.results[:1]) == {name}
    assert "the recorded device gives 1.0" in found.results[0]["message"]


def test_tf32_is_named_and_may_be_refused(recording):
    with Faulty({aten.mm, aten.addmm}, in_tf32):
        allowed, refused = (replay(recording, filter="mm", allow=it) for it in (["tf32"], []))
    assert allowed.passed and not refused.passed
    assert all(result["causes"] == ["tf32"] for result in allowed.results + refused.results)


def test_a_recording_from_an_nvidia_gpu_is_judged_on_the_cpu():
    """An H200 multiplied two matrices with TF32 off and then on, and ran its fused attention."""
    found = replay(Path(__file__).parents[2] / "warpdiff/tests/fixtures/recording-1")
    in_order = sorted(found.results, key=lambda result: result["operator"]["index"])
    assert found.passed and [result["causes"] for result in in_order[:2]] == [[], ["tf32"]]
    attention = [result for result in in_order if "attention" in result["test"]]
    assert [result["status"] for result in attention] == ["skip", "skip"]
    assert all(0 < result["operator"]["recorded_error"] < 1e-5 for result in attention)


def test_an_error_of_tf32s_size_is_not_taken_for_it(tmp_path):
    def noisy(operator, *args):
        result = in_tf32(operator, *args)
        return result * (1 + 3e-4 * torch.randn_like(result))

    step = lambda: torch.randn(32, 64) @ torch.randn(64, 32)
    assert verdict_on(tmp_path, step, aten.mm, noisy)["causes"] == ["wrong-result"]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_low_precision_accumulation_is_told_from_a_wrong_result(tmp_path, dtype):
    def step():
        return torch.randn(16, 512, dtype=dtype) @ torch.randn(512, 16, dtype=dtype)

    def adding_in_bf16(_, left, right):
        total = torch.zeros(16, 16, dtype=torch.bfloat16)
        for column, row in zip(left.T.float(), right.float(), strict=True):
            total = (total + column.outer(row)).bfloat16()
        return total.to(dtype)

    named = verdict_on(tmp_path, step, aten.mm, adding_in_bf16)
    assert (named["status"], named["causes"]) == ("fail", ["low-precision-accumulation"])
    for fault in (one_percent_off, lambda mm, left, right: mm(left[:, :480], right[:480])):
        wrong = verdict_on(tmp_path, step, aten.mm, fault, allow=["low-precision-accumulation"])
        assert (wrong["status"], wrong["causes"]) == ("fail", ["wrong-result"])


def with_element(value):
    def fault(operator, *args):
        result = operator(*args)
        result.view(-1)[1234] = value
        return result

    return fault


def masked():
    return torch.randn(64, 64) + torch.full((64, 64), -1e9).triu(1)


@pytest.mark.parametrize(
    ("step", "operator", "fault"),
    [
        (lambda: torch.randn(1 << 18).bfloat16().exp(), aten.exp, with_element(0)),
        (lambda: torch.randn(2048).exp(), aten.exp, with_element(torch.nan)),
        (lambda: torch.randn(2048).exp(), aten.exp, lambda exp, x: exp(x).half().float()),
        (lambda: torch.randn(2048).exp(), aten.exp, lambda exp, x: exp(x).double()),
        (lambda: torch.randn(2048).exp(), aten.exp, lambda exp, x: exp(x)[1:]),
        (lambda: torch.randn(2048).exp(), aten.exp, lambda exp, x: 1 / 0),
        (lambda: torch.randn(2048).double().exp(), aten.exp, lambda exp, x: exp(x) * (1 + 1e-10)),
        (lambda: (torch.randn(64) * 1e-30).sin(), aten.sin, one_percent_off),
        (lambda: (torch.rand(64).double() * 1e300).sqrt(), aten.sqrt, one_percent_off),
        (lambda: torch.rand(999).sum(), aten.sum, one_percent_off),
        (lambda: torch.randn(128, 64).bfloat16().sum(0), aten.sum, one_percent_off),
        (lambda: torch.zeros(8).sum(), aten.sum, lambda sum, x: sum(x) + 1e-9),
        (masked, aten.add, lambda add, x, mask: add(x * 1.01, mask)),
        (lambda: torch.randn(64).mul_(3), aten.mul_, lambda mul_, x, by: x),
        (lambda: torch.randn(64).argmax(), aten.argmax, lambda argmax, x: argmax(-x)),
        (lambda: torch.arange(9).cumsum(0), aten.cumsum, lambda *call: call[0](*call[1:]) + 1),
        (lambda: torch.randn(4096), aten.randn, lambda randn, shape: randn(shape) * 1.2),
        (
            lambda: torch.native_dropout(torch.randn(4096), 0.1, True),
            aten.native_dropout,
            one_percent_off,
        ),
        (
            lambda: torch.randn(64).bfloat16(),
            aten._to_copy,
            lambda to, x: to((x.view(torch.int32) & -65536).view(torch.float32)),
        ),
    ],
)
def test_a_fault_that_averages_could_hide_fails(tmp_path, step, operator, fault):
    assert verdict_on(tmp_path, step, operator, fault)["status"] == "fail"


def in_order(_, x, *rest):
    return torch.tensor(x.numpy().cumsum(dtype="float32")[-1])


@pytest.mark.parametrize(
    ("step", "operator", "variant"),
    [
        (lambda: torch.rand(100_000).sum(), aten.sum, in_order),
        (lambda: torch.full((4000,), 0.1).sum(), aten.sum, in_order),
        (
            lambda: torch.ones(64).lerp(torch.zeros(64), 0.999),
            aten.lerp,
            lambda lerp, start, end, weight: lerp(start.double(), end.double(), weight).float(),
        ),
        (lambda: torch.cat([x := torch.randn(999), -x]).sum(), aten.sum, in_order),
        (
            lambda: torch.nn.functional.gelu(torch.randn(4096) * 10),
            aten.gelu,
            lambda gelu, x: gelu(x.double()).float(),
        ),
        (
            lambda: torch.randint(4, (64,)).float().argmax(),
            aten.argmax,
            lambda argmax, x: 63 - argmax(x.flip(0)),
        ),
        (lambda: torch.full((8,), 100.0).exp(), aten.exp, lambda exp, x: exp(x.double()).float()),
    ],
)
def test_another_right_way_to_compute_passes(tmp_path, step, operator, variant):
    result = verdict_on(tmp_path, step, operator, variant)
    assert (result["status"], result["causes"]) == ("pass", [])


def test_a_custom_operator_without_f64_is_compared_directly(tmp_path):
    factor = [2.0]

    @torch.library.custom_op("warpdiff_test::scale_", mutates_args=["x"])
    def scale_(x: torch.Tensor) -> None:
        assert x.dtype == torch.float32
        x.mul_(factor[0])

    with warpdiff.torch.record(tmp_path, filter="scale_"):
        scale_(torch.randn(64))
    assert "only compared with each other" in warpdiff.torch.replay(tmp_path, "cpu").text
    factor[0] *= 1.01
    assert names(failures(replay(tmp_path))) == {"scale_"}


def test_an_operator_that_this_device_lacks_is_reported(tmp_path):
    with warpdiff.torch.record(tmp_path):
        torch.ones(2).exp().log()
    index = json.loads((tmp_path / "recording.json").read_text())
    index["operators"][1]["name"] = "aten.cudnn_of_tomorrow.default"
    index["operators"][2]["name"] = "elsewhere.log.default"
    (tmp_path / "recording.json").write_text(json.dumps(index))
    found = replay(tmp_path)
    assert found.passed and "1 passed, 2 skipped" in found.text
    assert "not compared: this PyTorch does not have it\n  1 aten.cudnn_of_tomorrow" in found.text
    assert "import its library" in found.text
    assert not replay(tmp_path, allow=[]).passed
    assert not replay(tmp_path, filter="log").passed
