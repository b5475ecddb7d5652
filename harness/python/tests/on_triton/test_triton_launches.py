"""Launches on NumPy's arrays."""

import numpy as np
import pytest
import triton
import triton.language as tl
import warpdiff
from triton.runtime import driver
from triton.tools.tensor_descriptor import TensorDescriptor
from triton_kernels import double, here, line_of
from warpdiff.triton import as_tensor, on


def matrix(rows=4, cols=48):
    return np.arange(rows * cols, dtype=np.float32).reshape(rows, cols)


def test_a_view_is_read_and_written_where_it_lies(backend):
    x, y = matrix(), -matrix()
    want = y.copy()
    want[::-1, 8:28] = 2 * x[:, 4:24]
    with on(backend):
        double[(4,)](x[:, 4:24], y[::-1, 8:28], 4, 20, 48, -48)
    assert np.array_equal(y, want)
    assert np.array_equal(x, matrix())


def test_arguments_that_overlap_see_each_others_stores(backend):
    @triton.jit
    def relay(a, b, out):
        tl.store(a + 1, 7.0)
        tl.debug_barrier()
        tl.store(out, tl.load(b))

    x, out = np.zeros(4, np.float32), np.zeros(1, np.float32)
    with on(backend):
        relay[(1,)](x[:2], x[1:], out, num_warps=1)
    assert (x.tolist(), out.tolist()) == ([0, 7, 0, 0], [7])


def test_a_store_into_the_next_view_is_found_and_not_made(backend):
    x = matrix()
    with on(backend) as session, pytest.raises(AssertionError, match="out-of-bounds") as failure:
        double[(4,)](x[:, 20:], x[:, :16], 4, 17, 48, 48)
    assert np.array_equal(x[:, 16:], matrix()[:, 16:])
    assert line_of("the store") in str(failure.value) or not session.device.emulated


@pytest.mark.parametrize("backend", ["sim:sm_90", "sim:gfx942"])
@pytest.mark.parametrize(
    ("x", "cols", "stride", "where"),
    [
        (matrix()[:, :20], 21, 48, "offset 20 in the strided view `x`"),
        (matrix()[0, :3], 4, 0, "element 3 of 3 in `x`"),
        (matrix()[1, 4:], 1, -1, "element -1 of 44 in `x`"),
        (matrix()[0, :0], 1, 0, "element 0 of 0 in `x`"),
        (matrix(), 48, 100_000, "element 100000 of 192 in `x`"),
    ],
)
def test_a_load_outside_a_views_own_elements_is_found_at_its_line(backend, x, cols, stride, where):
    with on(backend), pytest.raises(AssertionError, match="out-of-bounds") as failure:
        double[(2,)](x, matrix(), 2, cols, stride, 48)
    assert line_of("the load") in str(failure.value)
    assert where in str(failure.value)


def test_a_kernel_may_be_given_a_views_whole_storage():
    x, y = matrix(), np.zeros((4, 48), np.float32)
    with on("sim:sm_90", bounds="storage"):
        double[(4,)](x[0], y[0], 4, 48, 48, 48)
        assert np.array_equal(y, 2 * x)
        with pytest.raises(AssertionError, match="out-of-bounds"):
            double[(5,)](x[0], y[0], 5, 48, 48, 48)


def test_a_race_between_programs_fails_unless_it_is_allowed():
    launch = lambda: double[(2,)](matrix(), matrix(), 2, 48, 48, 0)
    with on("sim:sm_90"), pytest.raises(AssertionError, match="race"):
        launch()
    with on("sim:sm_90", allow=[{"kind": "race", "at": line_of("the store"), "reason": "Any"}]):
        launch()


def test_a_race_within_a_program_fails_only_if_the_order_of_warps_changes_a_result(backend):
    @triton.jit
    def count(counter, out):
        seen = tl.load(counter)
        tl.store(counter, seen + 1)
        tl.store(out + tl.arange(0, 256), seen)

    x = matrix(1, 8)
    with on(backend) as session:
        double[(1,)](x, x, 1, 8, 8, 8)
        assert np.array_equal(x, 2 * matrix(1, 8))
        if session.device.emulated:
            with pytest.raises(AssertionError, match="tl.debug_barrier"):
                count[(1,)](np.zeros(1, np.int32), np.zeros(256, np.int32))
            # Zeros hide the order, but not a race between programs.
            x[:] = 0
            with pytest.raises(AssertionError, match="programs run in any order"):
                double[(2,)](x[0, 1:], x[0], 2, 4, 4, 4)


def test_scalars_of_each_type_and_tuples_arrive(backend):
    @triton.jit
    def echo(out, flag, small, large, single, half: tl.float16, pair, absent):
        values = (flag, small, large, single, half, pair[0], tl.load(pair[1]), absent is None)
        for at in tl.static_range(8):
            tl.store(out + at, tl.cast(values[at], tl.float64))

    out = np.zeros(8)
    with on(backend):
        echo[(1,)](out, True, -3, -(2**40), float("inf"), 1.5, (7, np.array([9], np.int8)), None)
    assert out.tolist() == [1, -3, -(2**40), float("inf"), 1.5, 7, 9, 1]


def test_descriptors_pad_what_they_load_and_clip_what_they_store(backend):
    @triton.jit
    def tiles(source, padded, out, total):
        tl.store(padded + tl.arange(0, 512).reshape(8, 64), source.load([-2, 8]))
        made = tl.make_tensor_descriptor(out, [5, 40], [48, 1], [8, 64])
        made.store([1, 8], source.load([0, 0]))
        total.atomic_add([0, 0], source.load([0, 0]))

    x, padded = matrix().astype(np.float16), np.zeros((8, 64), np.float16)
    out, total = np.full((5, 48), -1, np.float16), np.ones((3, 16), np.float16)
    with on(backend):
        source = TensorDescriptor.from_tensor(as_tensor(x[:, :45]), [8, 64])
        source.padding = "nan"
        tiles[(1,)](source, padded, out, TensorDescriptor.from_tensor(as_tensor(total), [8, 64]))
    want = np.full((8, 64), np.nan, np.float16)
    want[2:6, :37] = x[:, 8:45]
    assert np.array_equal(padded, want, equal_nan=True)
    want = np.full((5, 48), -1, np.float16)
    want[1:, 8:40] = x[:, :32]
    assert np.array_equal(out, want)
    assert np.array_equal(total, 1 + x[:3, :16])


def test_a_hang_or_a_wild_access_raises_and_the_next_launch_runs(backend):
    @triton.jit
    def wait(flag):
        while tl.load(flag, volatile=True) == 0:
            pass

    y = matrix()
    with on(backend):
        with on(backend, timeout=0.5), pytest.raises(AssertionError, match="timeout"):
            wait[(1,)](np.zeros(1, np.int32))
        with pytest.raises(AssertionError, match="out-of-bounds"):
            double[(2,)](matrix(), y, 2, 48, 2**28, 48)
        double[(4,)](matrix(), y, 4, 48, 48, 48)
    assert np.array_equal(y, 2 * matrix())


def test_a_reference_finds_what_only_one_vendor_gets_wrong():
    @triton.jit
    def fill(out, lanes):
        tl.store(lanes, 64 if tl.target_info.is_hip() else 32)
        tl.store(out, 1.0)

    out, lanes = np.zeros(1, np.float32), np.zeros(1, np.float32)
    with on("sim:gfx942", reference="sim:sm_90"), pytest.raises(AssertionError) as failure:
        fill[(1,)](out, lanes)  # the launch
    assert "lanes: 1 of 1 element over" in str(failure.value)
    assert here("the launch") in str(failure.value)
    for leniency in ({"ignore": ["lanes"]}, {"atol": 32}):
        with on("sim:gfx942", reference="sim:sm_90", **leniency):
            fill[(1,)](out, lanes)
    assert (out[0], lanes[0]) == (1, 64)


CONFIGS = [{"BLOCK": 4, "FITS": False}, {"BLOCK": 8, "FITS": True}, {"BLOCK": 16, "FITS": True}]


@triton.autotune([triton.Config(it) for it in CONFIGS], key=[], reset_to_zero=["total"])
@triton.heuristics({"STEPS": lambda args: args["n"] // args["BLOCK"]})
@triton.jit(do_not_specialize=["n"])
def add_up(x, total, n, BLOCK: tl.constexpr, FITS: tl.constexpr, STEPS: tl.constexpr):
    """Drops the tail."""
    tl.static_assert(FITS)
    for step in range(STEPS):
        tl.atomic_add(total, tl.sum(tl.load(x + step * BLOCK + tl.arange(0, BLOCK))))


def test_each_configuration_starts_from_the_same_tensors_and_must_agree():
    x, total = np.ones(24, np.float32), np.full(1, 5, np.float32)
    with on("sim:sm_90") as session:
        add_up[(1,)](x, total, 24)
    assert (total[0], add_up.best_config.kwargs["BLOCK"]) == (24, 8)
    assert session.results[0]["warnings"] == ["one of the 3 configurations of `add_up` ran"]
    with on("sim:sm_90", configs="all"):
        add_up[(1,)](x, total, 16)
        add_up[(1,)](x, total, 16)
        assert total[0] == 32
        with pytest.raises(AssertionError, match="BLOCK=16"):
            add_up[(1,)](x, total, 24)


def test_the_driver_describes_the_innermost_backend_and_is_put_back():
    before = driver._active
    with on("sim:sm_90"):
        with on("sim:gfx1100"):
            assert vars(driver.active.get_current_target())["arch"] == "gfx1100"
            assert driver.active.utils.get_device_properties(0)["max_shared_mem"] == 64 << 10
        assert driver.active.utils.get_device_properties(0)["multiprocessor_count"] == 132
        kernel = double.warmup(matrix(), matrix(), 4, 48, 48, 48, grid=(1,))
        y = matrix()
        kernel[(4, 1, 1)](matrix(), y, 4, 48, 48, 48)
    assert driver._active is before
    assert kernel.n_regs > 0 and np.array_equal(y, 2 * matrix())


@pytest.mark.parametrize(
    ("backend", "keywords", "words"),
    [
        ("rocm", {}, "`rocm` is not a backend"),
        ("cpu", {}, "one simulator or GPU"),
        ("sim", {}, "one simulator or GPU"),
        (None, {}, "a backend is a name"),
        ("sim:sm_90", {"ulps": 1}, "unknown field `ulps`"),
        ("sim:sm_90", {"timeout": 0}, "`timeout` is 0"),
        ("sim:sm_90", {"configs": "best"}, "'first' or 'all'"),
        ("sim:sm_90", {"allow": [{"kind": "crash", "at": "x", "reason": ""}]}, "can't be allowed"),
    ],
)
def test_bad_input_gets_one_sentence(backend, keywords, words):
    with pytest.raises(warpdiff.Error, match=words) as refusal, on(backend, **keywords):
        pass
    assert "\n" not in str(refusal.value)
