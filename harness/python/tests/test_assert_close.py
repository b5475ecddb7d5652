"""`assert_close`. Expected distances come from NumPy's `nextafter` and from bit patterns."""

import ml_dtypes
import numpy as np
import pytest
import warpdiff
from warpdiff import assert_close


def stepped(values, steps):
    """Positive floats, so many representable values higher."""
    bits = values.view(f"u{values.itemsize}")
    return (bits + bits.dtype.type(steps)).view(values.dtype)


@pytest.mark.parametrize(
    ("dtype", "default"),
    [
        (np.float64, 4),
        (np.float32, 4),
        (np.float16, 1),
        (ml_dtypes.bfloat16, 1),
        (ml_dtypes.float8_e4m3fn, 0),
        (ml_dtypes.float8_e5m2, 0),
        (ml_dtypes.float8_e4m3fnuz, 0),
        (ml_dtypes.float8_e5m2fnuz, 0),
        (np.int16, 0),
    ],
)
def test_each_dtype_has_its_default_bound(dtype, default):
    want = np.array([1, 2, 3], dtype)
    assert_close(stepped(want, default), want)
    with pytest.raises(AssertionError, match=f"3 of 3 elements over {default} ULP"):
        assert_close(stepped(want, default + 1), want)
    assert_close(stepped(want, default + 1), want, ulp=default + 1)


def test_a_failure_gives_the_place_and_the_bits():
    want = np.full((2, 33), 0.03125, np.float32)
    got = want.copy()
    got[1, 32] = 0.0625
    with pytest.raises(AssertionError) as failure:
        assert_close(got, want, ulp=16, name="softmax")
    text = str(failure.value)
    assert text.startswith(
        "FAIL softmax\n  f32[2, 33]: 1 of 66 elements over 16 ULP, worst at [1, 32]"
    )
    assert "8,388,608 ULP" in text


@pytest.mark.parametrize(
    ("got", "tolerance"),
    [
        ([1024, 1e-4], {"scale": "row"}),
        ([1024, 1e-4], {"scale": np.float32(1024)}),
        ([1024, 1e-4], {"atol": 2e-4}),
        ([1025, 0], {"rtol": 1e-3}),
        ([1025, 0], {"outliers": {"fraction": 0.5, "ulp": 8192}}),
        ([1024, 1e-40], {"subnormals": "may-flush"}),
    ],
)
def test_each_key_of_a_tolerance_loosens_it(got, tolerance):
    got, want = np.float32(got), np.float32([1024, 0])
    assert_close(got, want, **tolerance)
    with pytest.raises(AssertionError):
        assert_close(got, want)


def test_a_nan_or_a_sign_is_no_rounding():
    with pytest.raises(AssertionError, match="NaN on one side"):
        assert_close(np.float32([1, np.nan]), np.float32([1, 2]), atol=1e30)
    with pytest.raises(AssertionError):
        assert_close(np.float32(-0.0), np.float32(0.0), bitwise=True)
    with pytest.warns(match="no number was compared"):
        assert_close(np.float32([np.nan]), np.float32([np.nan]))
    with pytest.warns(match="empty"):
        assert_close(np.ones((0, 3)), np.ones((0, 3)))


def test_nothing_is_broadcast_or_converted():
    with pytest.raises(AssertionError, match=r"expected the shape \[1\], got \[3\]"):
        assert_close(np.ones(3), np.ones(1))
    with pytest.raises(AssertionError, match="expected the dtype f64, got f32"):
        assert_close(np.ones(3, np.float32), np.ones(3))
    with pytest.raises(AssertionError, match="expected the dtype complex64, got f32"):
        assert_close(np.ones(3, np.float32), np.ones(3, np.complex64))


def test_a_truth_may_be_wider():
    assert_close(np.float32([0.1]), np.float64([0.1]), ulp=0, truth=True)
    with pytest.raises(AssertionError):
        assert_close(np.nextafter(np.float32([0.1]), np.float32(1)), [0.1], ulp=0, truth=True)


def test_layout_and_byte_order_do_not_matter():
    want = np.arange(24, dtype=np.float32).reshape(4, 6)
    assert_close(np.asfortranarray(want), want.astype(">f4"), bitwise=True)
    assert_close(want[::-1, ::2], want[::-1, ::2].copy(), bitwise=True)
    with pytest.raises(AssertionError, match=r"worst at \[0, 1\]"):
        assert_close(np.complex64([1 + 2j]), np.complex64([1 - 2j]))


@pytest.mark.parametrize("name", ["float32", "bfloat16", "float8_e4m3fn", "float8_e5m2fnuz"])
def test_pytorchs_tensors_meet_numpys(name):
    torch = pytest.importorskip("torch")
    values = [[1, -2, 0.5], [4, 8, 0]]
    got = torch.tensor(values, requires_grad=True).to(getattr(torch, name)).T
    want = np.array(values, getattr(ml_dtypes, name, name)).T
    assert_close(got, want, bitwise=True)
    with pytest.raises(AssertionError, match="6 elements"):
        assert_close(got, want[::-1])


def test_pytorchs_lazy_views_are_read_by_value():
    torch = pytest.importorskip("torch")
    assert_close(torch.tensor([1 + 2j]).conj(), np.complex64([1 - 2j]))
    assert_close(torch.tensor(True), np.True_)
    assert_close(torch.tensor(2.0).expand(3), np.float32([2, 2, 2]))
    with pytest.raises(warpdiff.Error, match="meta device"):
        assert_close(torch.empty(1, device="meta"), np.ones(1))


@pytest.mark.parametrize(
    ("got", "keywords", "words"),
    [
        (np.ones(1), {"ulp": -1}, "`ulp` is -1"),
        (np.ones(1), {"ulp": "4"}, "must be a number"),
        (np.ones(1), {"atol": float("nan")}, "not finite"),
        (np.ones(1), {"scale": "column"}, '`scale` is "column"'),
        (np.ones(1), {"outliers": {"fraction": 2, "ulp": 1}}, "`fraction` up to 1"),
        (np.ones(1), {"subnormals": True}, "may-flush"),
        (np.ones(1), {"bitwise": True, "ulp": 1}, "no other tolerance"),
        (None, {}, "dtype object"),
        (np.array(["a"]), {}, "dtype str"),
        (np.ma.array([1.0], mask=[True]), {}, "masked"),
        ([[1.0], [1.0, 2.0]], {}, "not an array"),
    ],
)
def test_bad_input_is_an_error_and_no_failed_check(got, keywords, words):
    with pytest.raises(warpdiff.Error, match=words):
        assert_close(got, np.ones(1), **keywords)
