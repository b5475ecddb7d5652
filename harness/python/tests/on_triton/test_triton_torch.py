"""PyTorch's tensors, and code that is written for its GPU."""

import pytest
import warpdiff
from triton_kernels import double
from warpdiff.triton import on

torch = pytest.importorskip("torch")


class Double(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        assert x.is_cuda and x.device.type == "cuda"
        x, y = x.contiguous(), torch.empty(x.shape, device="cuda")
        with torch.cuda.device(x.device):
            double[(len(x),)](x, y, *x.shape, x.stride(0), y.stride(0))
        return y

    @staticmethod
    def backward(ctx, gradient):
        return Double.forward(ctx, gradient)


def test_code_for_a_gpu_runs_forward_and_backward(backend):
    with on(backend, as_cuda=True):
        layer = torch.nn.Linear(5, 3, bias=False).to("cuda")
        optimizer = torch.optim.SGD(layer.parameters(), lr=1)
        x, weight = torch.ones(4, 5).cuda(), layer.weight.detach().cpu()
        Double.apply(layer(x)).sum().backward()
        optimizer.step()
        torch.cuda.synchronize()
        torch.testing.assert_close(layer.weight.cpu(), weight - 8)


def test_moving_a_tensor_copies_it_only_where_a_gpu_would():
    with on("sim:sm_90", as_cuda=True):
        host = torch.ones(1, 8)
        x = host.cuda()
        back = x.to("cpu")
        assert x.cuda() is x and x.to(x.device) is x and not back.is_cuda
        double[(1,)](x, x, 1, 8, 8, 8)
    assert (host.sum(), back.sum(), x.sum()) == (8, 8, 16)


def test_a_default_device_and_a_generator_may_be_cuda():
    with on("sim:sm_90", as_cuda=True), torch.device("cuda"):
        generator = torch.Generator("cuda").manual_seed(0)
        assert isinstance(generator, torch.Generator)
        assert torch.rand(2, generator=generator).is_cuda
        assert not torch.rand(2, device="cpu").is_cuda


def test_torch_cuda_describes_the_backend_within_the_block_alone():
    outside = torch.cuda.is_available(), torch.version.hip, torch.cuda.Stream
    with on("sim:gfx942"):
        assert torch.cuda.is_available() and torch.version.hip and not torch.version.cuda
        assert torch.cuda.get_device_properties(0).gcnArchName == "gfx942"
        with on("sim:sm_90"):
            assert (torch.cuda.get_device_capability(), torch.version.hip) == ((9, 0), None)
    assert (torch.cuda.is_available(), torch.version.hip, torch.cuda.Stream) == outside


def test_a_broadcast_bf16_tensor_is_read_and_a_transposed_one_written(backend):
    x, y = torch.arange(8).bfloat16().expand(3, 8), torch.zeros(3, 8).bfloat16()
    with on(backend):
        double[(3,)](x, y.T, 3, 8, 0, 8)
    assert torch.equal(y, 2 * x)


def test_a_tensor_on_another_device_is_refused():
    for device in ["meta", *["cuda"] * torch.cuda.is_available()]:
        x = torch.empty(1, 8, device=device)
        with on("sim:sm_90"), pytest.raises(warpdiff.Error, match=f"`x` is on {device}"):
            double[(1,)](x, torch.empty(1, 8), 1, 8, 8, 8)
