"""Row operators in every layout and on every device. The checker holds the host's results to the clauses."""

import ctypes
import math
import mmap
import random
import sys
from functools import partial
from itertools import product

import pytest
import torch
from kernels.oracles import assert_same, random_bits
from kernels.views import random_view
from torch.nn import functional

import spec_impl
from spec_impl.kernels.runtime.rows import job, launch

INF, NAN = math.inf, math.nan
EPS = 0.5  # large enough to matter, so that the gradient of a short row does not cancel


def over_last_axis(function):
    return lambda x, axis: function(x.movedim(axis, -1)).movedim(-1, axis)


def weights(x):
    return torch.linspace(-1, 2, x.shape[-1], dtype=x.dtype).to(x.device)


# Each operator, and torch's own, as functions of x and one axis.
ROWS = {
    name: (lambda x, axis, name=name: getattr(spec_impl, name)(x, axis=axis), theirs)
    for name, theirs in {
        "sum": torch.sum,
        "mean": torch.mean,
        "var": partial(torch.var, correction=0),
        "std": partial(torch.std, correction=0),
        "vector_norm": lambda x, axis: torch.linalg.vector_norm(x, dim=axis),
        "prod": torch.prod,
        "cumulative_sum": torch.cumsum,
        "cumulative_prod": torch.cumprod,
        "max": torch.amax,
        "min": torch.amin,
        "argmax": torch.argmax,
        "argmin": torch.argmin,
        "softmax": torch.softmax,
        "log_softmax": torch.log_softmax,
        "logsumexp": torch.logsumexp,
    }.items()
} | {
    "layer_norm": (
        over_last_axis(lambda x: spec_impl.layer_norm(x, weights(x), -weights(x), EPS)),
        over_last_axis(lambda x: functional.layer_norm(x, x.shape[-1:], weights(x), -weights(x), EPS)),
    ),
    "rms_norm": (
        over_last_axis(lambda x: spec_impl.rms_norm(x, weights(x), EPS)),
        over_last_axis(lambda x: functional.rms_norm(x, x.shape[-1:], weights(x), EPS)),
    ),
}


def near_one(*shape, seed=0):
    """Float32 values of both signs, whose products stay in range."""
    draws = torch.randn(shape, generator=torch.Generator().manual_seed(seed))
    return (draws / 16).exp() * draws.sin().roll(1).sign()


def with_gradient(function, x, axis):
    x = x.detach().requires_grad_(x.is_floating_point())
    result = function(x, axis)
    if not result.requires_grad:
        return [result]
    dout = near_one(*result.shape, 1, seed=1)[..., 0].to(x.device, x.dtype)
    return [result.detach(), *torch.autograd.grad(result, x, dout)]


def assert_as_torch_in_float64(name, x, axis, tolerance):
    ours, theirs = ROWS[name]
    for got, expected in zip(with_gradient(ours, x, axis), with_gradient(theirs, x.cpu().double(), axis), strict=True):
        scale = max(expected.abs().max().item(), 1e-2)
        torch.testing.assert_close(got.cpu().double(), expected.double(), rtol=0, atol=tolerance * scale)


@pytest.mark.parametrize("device", ["cpu", "simulated-gpu", pytest.param("cuda", marks=pytest.mark.gpu)], indirect=True)
@pytest.mark.parametrize("name", ROWS)
def test_results_and_gradients_along_rows_and_down_columns(name, device, short_segments):
    for shape in [(1, 1), (3, 2), (9, 33), (40, 65), (2, 700), (700, 2), (300, 35)]:
        for axis in (0, 1):
            assert_as_torch_in_float64(name, near_one(*shape).to(device), axis, 1e-6)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-13), (torch.bfloat16, 2e-2)], ids=str)
@pytest.mark.parametrize("name", ["var", "cumulative_prod", "max", "log_softmax", "layer_norm"])
def test_other_dtypes(name, dtype, tolerance, device):
    assert_as_torch_in_float64(name, near_one(3, 70).to(device, dtype), 1, tolerance)


@pytest.mark.parametrize("dtype", [torch.int8, torch.int64], ids=str)
def test_sums_over_any_axes_of_any_view(dtype, device, short_segments):
    rng = random.Random(0)
    for _ in range(60):
        shape = [rng.choice([1, 2, 3, 9, 20]) for _ in range(rng.randrange(1, 5))]
        storage, *geometry = random_view(rng.choice([shape, shape, [2] * 7, [0, *shape]]), dtype, rng)
        x = storage.to(device).as_strided(*geometry)
        axes = tuple(axis for axis in range(x.dim()) if rng.random() < 0.5)
        assert spec_impl.sum(x, axis=axes).tolist() == x.cpu().numpy().sum(axes).tolist(), (x.shape, x.stride(), axes)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64], ids=str)
def test_short_rows_of_every_length(dtype):
    for length, count in product(range(1, 35), [7, 40, 77]):
        whole = torch.randint(-3, 4, (count, length + 1), generator=torch.Generator().manual_seed(0)).to(dtype)
        for x in (whole[:, 1:], whole[:, 1:].contiguous(), whole[:, ::2]):
            assert torch.equal(spec_impl.cumulative_sum(x, axis=1), x.cumsum(1)), (x.shape, x.stride())
            assert torch.equal(spec_impl.cumulative_sum(x, axis=1, include_initial=True)[:, 1:], x.cumsum(1))


@pytest.mark.parametrize("device", ["cpu", "simulated-gpu", pytest.param("cuda", marks=pytest.mark.gpu)], indirect=True)
def test_a_program_that_knows_its_layout_gives_the_same_bits(device, monkeypatch, fresh_plans):
    matrices = [near_one(*shape).to(device) for shape in [(5, 70), (1, 200)]]
    shared = [ROWS["rms_norm"][0](x, 1) for x in matrices]
    monkeypatch.setattr(job, "_WORTH_KNOWING", 0)
    launch.plan.cache_clear()
    assert all(torch.equal(ROWS["rms_norm"][0](x, 1), expected) for x, expected in zip(matrices, shared, strict=True))


@pytest.mark.parametrize("first", [1e6, 1e15])
def test_one_pass_of_layer_norm_loses_nothing_to_a_large_mean_or_a_first_outlier(first):
    x = 1e6 + torch.arange(2**18) % 7 / 8
    x[0] = first
    expected = functional.layer_norm(x.double() - 1e6, x.shape, eps=0)
    torch.testing.assert_close(spec_impl.layer_norm(x, eps=0).double(), expected, rtol=3e-7, atol=1e-14)


def test_a_weight_brings_back_a_normalised_value_that_underflows():
    x = torch.tensor([2.0**-100, -(2.0**-100), 2.0**100, -(2.0**100)])
    assert spec_impl.layer_norm(x, x.new_full((4,), 2.0**100))[0].item() == pytest.approx(2**-99.5, rel=1e-6, abs=0)


@pytest.mark.skipif(sys.platform != "linux", reason="needs mprotect")
def test_nothing_is_read_beyond_the_last_element():
    memory = torch.frombuffer(mmap.mmap(-1, 2 * mmap.PAGESIZE), dtype=torch.float32)
    readable = memory[: mmap.PAGESIZE // 4].fill_(1)
    protect = partial(ctypes.CDLL(None).mprotect, ctypes.c_void_p(memory.data_ptr() + mmap.PAGESIZE), mmap.PAGESIZE)
    assert protect(0) == 0
    x = readable[-9 * 35 :].view(9, 35)
    assert (spec_impl.sum(x, axis=0).tolist(), spec_impl.sum(x, axis=1).tolist()) == ([9] * 35, [35] * 9)
    assert spec_impl.negative(readable[-127::2]).tolist() == [-1] * 64
    protect(mmap.PROT_READ | mmap.PROT_WRITE)


def test_a_gradient_over_axes_that_lie_apart():
    x = near_one(2, 3, 2, 3, 2, 3).double().permute(1, 0, 2, 3, 5, 4)
    for axes in [(0, 2), (1, 3, 4)]:
        assert_as_torch_in_float64("var", x, axes, 1e-13)
    assert torch.autograd.gradcheck(partial(spec_impl.prod, axis=(0, 3)), x[..., 0, 0].requires_grad_())


@pytest.mark.parametrize("dtype", [torch.int8, torch.int64], ids=str)
@pytest.mark.parametrize("name", ["prod", "cumulative_prod", "cumulative_sum", "max", "argmin"])
def test_integers_are_exact_until_they_wrap(name, dtype, device, short_segments):
    x = (random_bits(900, dtype) | 1).view(3, 300)
    ours, theirs = ROWS[name]
    assert torch.equal(ours(x.to(device), 1).cpu(), theirs(x, 1))


def test_complex_sums_resolve_a_lazy_conjugate(device):
    z = torch.complex(*torch.arange(-100.0, 100).view(2, 2, 50)).to(device).conj()
    assert torch.equal(spec_impl.sum(z, axis=1), z.sum(1))
    assert torch.equal(spec_impl.cumulative_sum(z, axis=1), z.cumsum(1))


@pytest.mark.parametrize(("shape", "axis"), [((300_000,), 0), ((64, 3000), 1), ((9000, 40), 0)], ids=str)
@pytest.mark.parametrize("name", ["var", "cumulative_sum", "log_softmax"])
def test_the_number_of_threads_changes_no_bit(name, shape, axis):
    x, before, results = near_one(*shape).double() / 3, torch.get_num_threads(), []
    for threads in (1, 3, before):
        torch.set_num_threads(threads)
        results.append(with_gradient(ROWS[name][0], x, axis))
    for other in results[1:]:
        assert all(map(torch.equal, results[0], other))
    assert_as_torch_in_float64(name, x, axis, 1e-11)


@pytest.mark.parametrize("axis", [0, 1])
def test_a_long_float64_sum_does_not_stall(axis):
    x = torch.ones(2**16, 40, dtype=torch.float64)
    x[0] = 2.0**53  # beside which one accumulator would lose every 1
    lost = 2**16 - (spec_impl.sum(x if axis == 0 else x.T.contiguous(), axis=axis) - 2.0**53)
    assert lost.abs().max() <= 4 * 2**8


@pytest.mark.parametrize("name", ROWS)
def test_a_forward_call_allocates_little_but_its_result(name):
    for x in (near_one(256, 512), near_one(8, 32, 512)[:, 1:], near_one(1, 2**18)):
        function = getattr(spec_impl, name)
        keywords = {} if name.endswith("_norm") else {"axis": -1}
        keywords |= {"include_initial": True} if name.startswith("cumulative") else {}
        with torch.profiler.profile(profile_memory=True) as profile:
            result = function(x, **keywords)
        allocated = sum(max(event.self_cpu_memory_usage, 0) for event in profile.events())
        assert allocated < result.nbytes + x.nbytes / 100


@pytest.mark.parametrize(
    ("name", "row", "result", "gradient"),
    [
        ("mean", [], NAN, []),
        ("var", [], NAN, []),
        ("vector_norm", [], 0.0, []),
        ("prod", [], 1.0, []),
        ("logsumexp", [], -INF, []),
        ("var", [1, INF], NAN, None),
        ("std", [1e30, -1e30], 1e30, [0.5, -0.5]),
        ("std", [0.1] * 3, 0.0, [0.0] * 3),
        ("vector_norm", [0, 0], 0.0, [0.0, 0.0]),
        ("prod", [2, 0, 3], 0.0, [0.0, 6.0, 0.0]),
        ("cumulative_prod", [2, 0, 3, 0], [2.0, 0.0, 0.0, 0.0], [1.0, 8.0, 0.0, 0.0]),
        ("max", [-0.0, -1, 0.0], 0.0, [0.5, 0.0, 0.5]),
        ("min", [1, -NAN, -INF], NAN, [0.0, 1.0, 0.0]),
        ("argmax", [-1, -0.0, 0.0], 1, None),
        ("argmin", [-INF, NAN, -NAN], 1, None),
        ("softmax", [-INF, 3e38, -3e38], [0.0, 1.0, 0.0], [0.0, 0.0, 0.0]),
        ("softmax", [1, INF], [NAN, NAN], [NAN, NAN]),
        ("log_softmax", [-INF, -INF], [NAN, NAN], [NAN, NAN]),
        ("log_softmax", [-INF, 7], [-INF, 0.0], [1.0, -1.0]),
        ("logsumexp", [1e30, -INF, 1e30], 1e30, [0.5, 0.0, 0.5]),
        ("logsumexp", [-INF, -INF], -INF, [NAN, NAN]),
        ("logsumexp", [INF, NAN], NAN, [NAN, NAN]),
    ],
)
@pytest.mark.parametrize("device", ["cpu", "simulated-gpu", pytest.param("cuda", marks=pytest.mark.gpu)], indirect=True)
def test_special_rows(name, row, result, gradient, device):
    x = torch.tensor(row, dtype=torch.float32, device=device, requires_grad=True)
    got = ROWS[name][0](x, 0)
    assert_same(got.detach(), torch.tensor(result))
    if gradient is not None:
        assert_same(torch.autograd.grad(got.sum(), x)[0], torch.tensor(gradient))


def test_a_constant_float64_row_has_no_spread():
    x = torch.full((7,), 0.1, dtype=torch.float64)
    assert spec_impl.std(x).item() == 0
    assert spec_impl.layer_norm(x, eps=1e-300).tolist() == [0] * 7


@pytest.mark.parametrize(("function", "count"), [(spec_impl.layer_norm, 3), (spec_impl.rms_norm, 2)])
def test_weights_and_biases_have_gradients_inside_and_outside_vmap(function, count):
    shapes = [(2, 3, 5), (5,), (5,)][:count]
    x, weight, *bias = (near_one(*shape, seed=seed).double().requires_grad_() for seed, shape in enumerate(shapes))
    assert torch.autograd.gradcheck(function, (x, weight, *bias), check_batched_grad=True, fast_mode=True)
    batched = torch.vmap(lambda weight: function(x, weight, *bias))
    assert torch.autograd.gradcheck(batched, near_one(4, 5).double().requires_grad_(), fast_mode=True)


@pytest.mark.parametrize(
    ("name", "shapes", "keywords", "exception", "message"),
    [
        ("softmax", [(2, 3)], {"axis": 2}, IndexError, "axis 2 is out of range"),
        ("softmax", [(2, 3)], {"axis": (0, 1)}, TypeError, "must be an integer"),
        ("var", [(2, 3)], {"axis": (0, -2)}, RuntimeError, "twice"),
        ("std", [(2, 3)], {"correction": "1"}, TypeError, "correction must be a real number"),
        ("max", [(2, 0)], {"axis": 1}, IndexError, "axis 1 of x is empty"),
        ("min", [(2, 0)], {}, RuntimeError, "axis 1 of x is empty"),
        ("argmax", [(0,)], {}, IndexError, "axis 0 of x is empty"),
        ("prod", [(2,)], {"dtype": torch.complex64}, TypeError, "dtype must be one of"),
        ("layer_norm", [(2, 3), (2,)], {}, RuntimeError, r"expected weight of shape \(3,\)"),
        ("layer_norm", [(2, 3), (3,), (1, 3)], {}, RuntimeError, r"expected bias of shape \(3,\)"),
        ("rms_norm", [(2, 3), (1,)], {}, RuntimeError, r"but got \(1,\)"),
        ("rms_norm", [(2, 3)], {"eps": None}, TypeError, "eps must be a real number"),
    ],
)
def test_wrong_arguments(name, shapes, keywords, exception, message):
    with pytest.raises(exception, match=f"^{name}: .*{message}"):
        getattr(spec_impl, name)(*map(torch.ones, shapes), **keywords)
