import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import spec_impl
from spec_impl.kernels import private
from spec_impl.kernels.dtypes import ALL
from spec_impl.kernels.runtime import cuda
from spec_impl.kernels.runtime.cuda import driver, grid
from spec_impl.kernels.runtime.cuda.matmul import matmul_module
from spec_impl.kernels.runtime.kernel import Kernel, Stored
from spec_impl.kernels.runtime.layout import View, lay_out
from spec_impl.kernels.trace.value import Complex

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def six_times_seven(program, index):
    result, left, right = torch.tensor([0, 6, 7])
    program.prepare(torch.device("cuda", index), 1)(1, 1, 1, 1, 1, result.data_ptr(), left.data_ptr(), right.data_ptr())
    return result.item()


def test_each_device_loads_once_and_launches_on_its_own_stream(fake_driver):
    program = driver.Program(matmul_module(torch.int64))
    assert [six_times_seven(program, index) for index in (1, 0, 1)] == [42] * 3
    assert [module.device for module in fake_driver.modules] == [1, 0]
    assert [(launch.device, launch.stream) for launch in fake_driver.launches] == [(1, 71), (0, 70), (1, 71)]
    assert fake_driver.contexts == []


def primary_context(fake_driver, index):
    return fake_driver.cuDevicePrimaryCtxRetain(index)[1]


def test_a_context_is_pushed_only_where_the_thread_has_another_or_none(fake_driver):
    def pushes():
        before = fake_driver.pushes
        assert spec_impl.sgn(torch.tensor([-3])).item() == -1
        return fake_driver.pushes - before

    pushes()  # loads the program
    fake_driver.contexts.append(primary_context(fake_driver, 0))
    assert pushes() == 0
    with ThreadPoolExecutor(1) as other:
        assert other.submit(pushes).result() == 1
    fake_driver.contexts.append(primary_context(fake_driver, 1))
    assert pushes() == 1


def test_a_repeated_call_takes_the_stream_that_is_current_then(fake_driver, monkeypatch):
    for stream in (5, 0, 6):
        monkeypatch.setattr(driver, "current_stream", lambda index, stream=stream: stream)
        spec_impl.sgn(torch.tensor([-3]))
    assert [launch.stream for launch in fake_driver.launches] == [5, 0, 6]


def test_a_launch_keeps_its_words_while_another_thread_launches(fake_driver, monkeypatch):
    launch, interruptions, results = fake_driver.cuLaunchKernel, [], []

    def interrupted(*arguments):
        if interruptions:
            with ThreadPoolExecutor(1) as other:
                results.append(other.submit(spec_impl.negative, interruptions.pop()).result())
        return launch(*arguments)

    monkeypatch.setattr(fake_driver, "cuLaunchKernel", interrupted)
    spec_impl.negative(torch.tensor([1]))
    interruptions.append(torch.tensor([20]))
    results.append(spec_impl.negative(torch.tensor([300])))
    assert [result.item() for result in results] == [-20, -300]


def test_the_quick_allocator_serves_only_the_current_device(monkeypatch):
    monkeypatch.setattr(private, "_empty_on_current_gpu", lambda *_: "current")
    monkeypatch.setattr(torch, "empty_strided", lambda *_, dtype, device: device)
    empty = private.cuda_allocator((2,), (1,), torch.int8, torch.device("cuda", 1))
    for current, expected in ((1, "current"), (0, torch.device("cuda", 1))):
        monkeypatch.setattr(private, "_current_gpu", lambda current=current: current)
        assert empty() == expected


def test_a_driver_error_is_raised_and_the_callers_context_is_restored(fake_driver, monkeypatch):
    failed = pytest.importorskip("cuda.bindings.driver").CUresult.CUDA_ERROR_LAUNCH_FAILED
    monkeypatch.setattr(fake_driver, "cuLaunchKernel", lambda *_: (failed,))
    fake_driver.contexts.append(callers := primary_context(fake_driver, 1))
    with pytest.raises(RuntimeError, match="cuLaunchKernel returned CUDA_ERROR_LAUNCH_FAILED"):
        spec_impl.sgn(torch.ones(3))
    assert fake_driver.contexts == [callers]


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


def test_scalars_and_tensors_keep_their_order_among_the_arguments(fake_driver):
    dtype, result = torch.complex64, torch.zeros(3, dtype=torch.complex64)
    operands = [
        torch.tensor(1 + 2j),
        torch.arange(6.0).to(dtype)[::2],
        torch.tensor(30 + 50j),
        torch.ones(3, dtype=dtype),
    ]
    kernel = Kernel(
        lambda a, b, c, d: Complex(a.imag + b.real, c.imag - d.real),
        dtype,
        tuple(Stored(dtype, immediate=x.ndim == 0) for x in operands),
    )
    layout = lay_out((3,), [View(x.shape, x.stride(), x.itemsize) for x in operands])
    cuda.prepare_elementwise(kernel, layout, result.device)(result.data_ptr(), [x.data_ptr() for x in operands])
    assert result.tolist() == [2 + 49j, 4 + 49j, 6 + 49j]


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
