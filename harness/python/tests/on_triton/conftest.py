"""Tests of `warpdiff.triton` and the pytest plug-in.

With WARPDIFF_TEST_GPU set to a backend, such as `cuda`, those that take `backend` run there.
"""

import os

import pytest

pytest.importorskip("triton")


@pytest.fixture(params=os.environ.get("WARPDIFF_TEST_GPU", "sim:sm_90 sim:gfx942").split())
def backend(request):
    return request.param
