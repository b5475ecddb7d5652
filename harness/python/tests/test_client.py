"""The way to the program, under threads, forks, interrupts and a program that dies."""

import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import warpdiff
from warpdiff import _client


def agrees(got, want):
    try:
        warpdiff.assert_close(np.full(5000, got), np.full(5000, want))
    except AssertionError:
        return False
    return True


def gets_its_own_verdicts(key):
    return all(agrees(key, key + odd % 2) != odd % 2 for odd in range(20))


def python(code):
    return subprocess.run(
        [sys.executable, "-c", code], check=False, capture_output=True, text=True, timeout=120
    )


def test_threads_get_their_own_verdicts():
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(gets_its_own_verdicts, range(8)))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_and_its_parent_get_their_own_verdicts():
    assert agrees(1, 1)
    child = os.fork()
    if child == 0:
        try:
            os._exit(0 if gets_its_own_verdicts(100) else 1)
        finally:
            os._exit(2)
    assert gets_its_own_verdicts(200)
    assert os.waitpid(child, 0)[1] == 0


def test_the_reply_to_an_interrupted_request_answers_no_other(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(socket.socket, "recv", interrupt)
        agrees(1, 1)
    assert not agrees(1, 2)


def test_a_program_that_died_is_replaced():
    with (
        pytest.raises(warpdiff.Error, match="ended with status -9"),
        _client.exchange() as exchange,
    ):
        exchange._server.process.send_signal(signal.SIGKILL)
        exchange.ask("compare")
    assert agrees(1, 1)


def test_a_region_outside_the_shared_memory_is_refused():
    with pytest.raises(warpdiff.Error, match="outside"), _client.exchange() as exchange:
        array = exchange.share(np.ones(1))
        array["at"]["offset"] = 2**64 - 1
        exchange.ask("compare", name="", want=array, got=array, tolerance={}, truth=False)


def test_a_missing_program_is_named(monkeypatch, tmp_path):
    _client.stop()
    monkeypatch.setenv("WARPDIFF_PROGRAM", str(tmp_path / "none"))
    with pytest.raises(warpdiff.Error, match="can't start .*none: No such file"):
        agrees(1, 1)


def test_numpy_is_all_that_it_needs():
    ran = python(
        "import sys; sys.modules.update(torch=None, triton=None, pytest=None, ml_dtypes=None)\n"
        "import warpdiff; warpdiff.assert_close([1.0], [1.0]); warpdiff.torch"
    )
    last = ran.stderr.splitlines()[-1]
    assert last.endswith("warpdiff.torch needs the package torch: pip install 'warpdiff[torch]'")
