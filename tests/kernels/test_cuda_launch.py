import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import spec_impl
from spec_impl.kernels.dtypes import ALL
from spec_impl.kernels.runtime import cuda
from spec_impl.kernels.runtime.cuda import driver, grid
from spec_impl.kernels.runtime.cuda.matmul import matmul_module
from spec_impl.kernels.runtime.kernel import Kernel, Stored
from spec_impl.kernels.runtime.layout import View, lay_out

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def six_times_seven(program, index):
    result, left, right = torch.tensor([0, 6, 7])
    program.launch(
        torch.device("cuda", index), 1, (1, 1, 1, 1, 1, result.data_ptr(), left.data_ptr(), right.data_ptr())
    )
    return result.item()


def test_each_device_loads_once_and_launches_on_its_own_stream(fake_driver):
    program = driver.Program(matmul_module(torch.int64))
    assert [six_times_seven(program, index) for index in (1, 0, 1)] == [42] * 3
    assert [module.device for module in fake_driver.modules] == [1, 0]
    assert [(launch.device, launch.stream) for launch in fake_driver.launches] == [(1, 71), (0, 70), (1, 71)]
    assert fake_driver.contexts == []


def test_a_thread_without_a_context_can_launch(fake_driver):
    program = driver.Program(matmul_module(torch.int64))
    six_times_seven(program, 0)
    with ThreadPoolExecutor(1) as other:
        assert other.submit(six_times_seven, program, 0).result() == 42


def test_a_driver_error_is_raised_and_the_callers_context_is_restored(fake_driver, monkeypatch):
    monkeypatch.setattr(fake_driver, "cuLaunchKernel", lambda *_: (fake_driver.CUresult.CUDA_ERROR_LAUNCH_FAILED,))
    fake_driver.contexts.append("the caller's")
    with pytest.raises(RuntimeError, match="cuLaunchKernel returned CUDA_ERROR_LAUNCH_FAILED"):
        spec_impl.sgn(torch.ones(3))
    assert fake_driver.contexts == ["the caller's"]


def test_a_grid_smaller_than_the_tensor_covers_it(fake_driver, monkeypatch):
    monkeypatch.setattr(grid, "_MAX_BLOCKS", 2)
    assert spec_impl.floor_divide(torch.arange(2001), -3).tolist() == [n // -3 for n in range(2001)]
    assert fake_driver.launches[-1].blocks == 2


@pytest.mark.parametrize(
    ("x_view", "y_view", "is_wide"),
    [
        (lambda x: x.flatten()[:-3], lambda y: y.flatten()[4:-3][0], True),
        (lambda x: x, lambda y: y[0], True),
        (lambda x: x, lambda y: y[:, 1:2], True),
        (lambda x: x[:, :60], lambda y: y[:, 4:], True),
        (lambda x: x[:, :60], lambda y: y[:, 1:61], False),
        (lambda x: x[:, :62], lambda y: y[:, :62], False),
        (lambda x: x, lambda y: y.T, False),
        (lambda x: x, lambda y: y.as_strided((64, 64), (62, 1)), False),
    ],
    ids=["tail", "row", "column", "slices", "unaligned", "ragged-rows", "transposed", "unaligned-rows"],
)
def test_loads_are_wide_exactly_where_they_are_aligned(x_view, y_view, is_wide, fake_driver):
    numbers = torch.arange(1, 4097, dtype=torch.int32).view(64, 64)
    x, y = x_view(numbers * -37), y_view(numbers)
    assert torch.equal(spec_impl.floor_divide(x, y), x // y)
    assert bool(re.search(r"ld\.global\.v[24]", fake_driver.modules[-1].ptx)) == is_wide


@pytest.mark.parametrize("dtype", ALL, ids=str)
def test_a_scalar_on_the_host_travels_as_an_argument(dtype, fake_driver):
    scalar = torch.tensor(-3 + 5j if dtype.is_complex else -3).to(dtype)
    kernel = Kernel(lambda x: x, dtype, (Stored(dtype, immediate=True),))
    result = torch.zeros(19, dtype=dtype)
    launch = cuda.prepare_elementwise(kernel, lay_out((19,), [View((), (), dtype.itemsize)]), result.device)
    launch(result.data_ptr(), [scalar.data_ptr()])
    assert result.tolist() == [scalar.item()] * 19


def test_an_empty_tensor_launches_nothing(fake_driver):
    assert spec_impl.sgn(torch.ones(0, 3)).shape == (0, 3)
    assert fake_driver.launches == []


@pytest.mark.gpu
@needs_gpu
def test_a_kernel_waits_for_earlier_work_on_the_current_stream():
    spec_impl.sgn(torch.ones(8, device="cuda"))
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.ones(8, device="cuda")
        torch.cuda._sleep(10**8)
        assert spec_impl.sgn(x.neg_()).tolist() == [-1] * 8


@pytest.mark.gpu
@needs_gpu
def test_the_last_device_works_while_the_first_is_current():
    x = torch.tensor([-7.0], device=f"cuda:{torch.cuda.device_count() - 1}", requires_grad=True)
    result = spec_impl.copysign(x, torch.tensor(2.0))
    assert (result.device, result.item(), torch.autograd.grad(result, x)[0].item()) == (x.device, 7, -1)
    assert torch.cuda.current_device() == 0


@pytest.mark.gpu
@needs_gpu
def test_more_than_two_to_the_31_elements():
    x = torch.ones(2**31 + 5, dtype=torch.int8, device="cuda")
    x[-1] = -9
    assert spec_impl.sgn(x)[-2:].tolist() == [1, -1]
