"""linear, conv, max_pool and avg_pool, against torch in float64."""

import math
import random
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from kernels.composed import assert_compiles, assert_same, assert_works_with_torch, bits, normal, with_gradients
from kernels.oracles import FLOATS

import spec_impl
from spec_impl.kernels.frontend import composed, convolution, matmul, matmul_overflow, pooling

INF, NAN = math.inf, math.nan
POOLS = ["max_pool", "avg_pool"]


def small_integers(*shape, seed=0):
    """Their products and sums are exact in float32, in any order."""
    return (normal(*shape, seed=seed) * 4).round()


def scrambled(x, rng):
    """The same values, with the axes in another order in memory, and gaps between the elements."""
    order = rng.sample(range(x.dim()), x.dim())
    spaced = (
        x.permute(order).repeat_interleave(2, -1)[..., ::2] if rng.random() < 0.3 else x.permute(order).contiguous()
    )
    return spaced.permute([order.index(axis) for axis in range(x.dim())])


def assert_rounds_torchs(ours, theirs, operands, dtype):
    """The result and the gradients are torch's in float64, rounded once."""
    expected = [x.to(dtype) for x in with_gradients(theirs, *operands)]
    assert_same(with_gradients(ours, *(x.to(dtype) for x in operands)), expected)


@pytest.fixture(params=["cpu", "as on a GPU"])
def route(request, monkeypatch):
    """A GPU has no oneDNN, and is not asked whether a result is finite."""
    if request.param != "cpu":
        monkeypatch.setattr(convolution, "_library_is_direct", lambda operands: False)
        for module in (composed, matmul, matmul_overflow, pooling):
            monkeypatch.setattr(module, "is_known_finite", lambda x: False)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_linear_rounds_once(dtype):
    for shapes in [
        [(2, 3, 300), (4, 300), (4,)],
        [(5,), (4, 5)],
        [(3, 5), (5,), ()],
        [(3, 0), (4, 0), (4,)],
        [(0, 5), (4, 5), (4,)],
        [(3, 5), (0, 5), (0,)],
    ]:
        operands = [small_integers(*shape, seed=seed) for seed, shape in enumerate(shapes)]
        assert_rounds_torchs(spec_impl.linear, lambda x, w, b=0: F.linear(x, w) + b, operands, dtype)


@pytest.mark.usefixtures("route")
def test_conv_of_any_geometry_and_layout():
    rng = random.Random(0)
    for seed in range(48):
        rank, groups = 1 + seed % 3, rng.choice([1, 1, 2, 3])
        window, stride, dilation = ([rng.randint(1, 3) for _ in range(rank)] for _ in range(3))
        padding = [rng.randint(0, 3) for _ in range(rank)]
        spans = [(taps - 1) * gap + 1 for taps, gap in zip(window, dilation, strict=True)]
        sizes = [max(1, span - 2 * margin) + rng.randint(0, 4) for span, margin in zip(spans, padding, strict=True)]
        batch, inputs, outputs = rng.choice([[], [0], [1], [2], [3]]), rng.randint(1, 3), groups * rng.randint(1, 2)
        shapes = [(*batch, groups * inputs, *sizes), (outputs, inputs, *window), (outputs,)]
        operands = [scrambled(small_integers(*shape, seed=seed), rng) for shape in shapes[: rng.choice([2, 3])]]
        options = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
        theirs = partial(getattr(F, f"conv{rank}d"), **options)
        assert_rounds_torchs(partial(spec_impl.conv, **options), theirs, operands, FLOATS[seed % 4])


def test_conv_of_no_channels_is_its_bias():
    result, *gradients = with_gradients(spec_impl.conv, torch.ones(2, 0, 4), torch.ones(3, 0, 2), torch.arange(3.0))
    assert_same(result, torch.arange(3.0)[:, None].expand(2, 3, 3))
    assert [x.shape for x in gradients] == [(2, 0, 4), (3, 0, 2), (3,)]


@pytest.mark.parametrize("special", [NAN, INF])
def test_conv_keeps_a_special_value_in_its_windows(special):
    x = torch.ones(16, 2, 8, 8)  # from 16 images on, torch may choose NNPACK
    x[0, 0, 3, 3] = special
    expected = torch.full((16, 2, 6, 6), 18.0)
    expected[0, :, 1:4, 1:4] = special
    assert_same(spec_impl.conv(x, torch.ones(2, 2, 3, 3)), expected)


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_no_partial_sum_overflows(dtype):
    top = torch.finfo(dtype).max
    x, ones, bias = (torch.tensor(each, dtype=dtype) for each in ([top, top], [[1, 1]], [-top]))
    assert spec_impl.linear(x, ones, bias).item() == top
    assert spec_impl.conv(x[None], ones[None], bias).item() == top
    assert spec_impl.avg_pool(x[None], (2,)).item() == top
    dout, ones = torch.tensor([[top, top, -top]], dtype=dtype), torch.ones(1, 1, 3, dtype=dtype)
    for each in (dout, dout.flip(-1)):
        _, x_grad, _ = with_gradients(partial(spec_impl.conv, padding=1), ones[0], ones, dout=each)
        assert x_grad[0, 1] == top


@pytest.fixture
def reduced_precision():
    backends = torch.backends.mkldnn.conv, torch.backends.mkldnn.matmul
    before = [backend.fp32_precision for backend in backends]
    for backend in backends:
        backend.fp32_precision = "bf16"
    yield
    for backend, precision in zip(backends, before, strict=True):
        backend.fp32_precision = precision


@pytest.mark.usefixtures("reduced_precision")
def test_products_ignore_autocast_and_reduced_precision():
    calls = [
        (spec_impl.linear, normal(64, 64), normal(64, 64, seed=1), normal(64)),
        (spec_impl.conv, normal(2, 16, 9, 9), normal(16, 16, 3, 3, seed=1), normal(16)),
    ]
    assert not convolution._library_is_direct([torch.ones(1)])  # most CPUs ignore the setting, and would hide a fault
    for function, *operands in calls:
        with torch.autocast("cpu"):
            actual = with_gradients(function, *(x.float() for x in operands))
        torch.testing.assert_close(actual, [x.float() for x in with_gradients(function, *operands)], rtol=0, atol=1e-4)


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("name", POOLS)
def test_pools_of_any_geometry_and_layout(name):
    rng = random.Random(1)
    for seed in range(48):
        rank, dtype = 1 + seed % 3, FLOATS[seed % 4]
        window, stride = ([rng.randint(1, 4) for _ in range(rank)] for _ in range(2))
        padding = [rng.randint(0, length // 2) for length in window]
        shape = *rng.choice([[], [0], [1], [2]]), rng.choice([1, 3]), *(length + rng.randint(0, 4) for length in window)
        x = scrambled(small_integers(*shape, seed=seed), rng)  # with many ties
        options = {"stride": stride, "padding": padding, "ceil_mode": rng.random() < 0.5}
        expected = with_gradients(partial(getattr(F, f"{name}{rank}d"), kernel_size=window, **options), x.contiguous())
        actual = with_gradients(partial(getattr(spec_impl, name), window=window, **options), x.to(dtype))
        torch.testing.assert_close(actual, [each.to(dtype) for each in expected], rtol=0, atol=1e-14)


def test_a_volume_may_be_smaller_than_the_window():
    pool = partial(spec_impl.avg_pool, window=(2, 2, 2), padding=1)
    assert [x.item() for x in with_gradients(pool, torch.ones(1, 1, 1, 1), dout=torch.ones(1, 1, 1, 1))] == [1 / 8] * 2


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_max_pool_takes_the_first_nan_or_maximum_and_never_padding(dtype):
    x = torch.tensor([[-INF, -INF, 1, NAN, -NAN, -0.0, 0.0, -1, -INF]], dtype=dtype)
    dout = torch.tensor([[1, 2, 3, 4]], dtype=dtype)
    result, gradient = with_gradients(partial(spec_impl.max_pool, window=(3,), padding=1, ceil_mode=True), x, dout=dout)
    assert_same(bits(result), bits(x[:, [0, 3, 5, 8]]))
    assert gradient.tolist() == [[1, 0, 0, 2, 0, 3, 0, 0, 4]]


@pytest.mark.parametrize(("name", "expected"), [("max_pool", 512), ("avg_pool", 1)])
def test_overlapping_windows_add_their_gradients_widely(name, expected):
    x = torch.zeros(1, 1023, dtype=torch.bfloat16)  # in which 256 + 1 is 256
    x[0, 511] = 1
    pool = partial(getattr(spec_impl, name), window=(512,), stride=1)
    assert with_gradients(pool, x, dout=torch.ones(1, 512, dtype=x.dtype))[1][0, 511] == expected


IMAGE, FILTERS = torch.ones(1, 4, 5), torch.ones(2, 4, 3)


@pytest.mark.parametrize(
    ("name", "operands", "options", "error", "message"),
    [
        ("linear", (IMAGE, torch.ones(2, 4)), {}, RuntimeError, "expected x of shape"),
        ("linear", (IMAGE, torch.ones(2, 5), torch.ones(3)), {}, RuntimeError, "bias of shape"),
        ("linear", (IMAGE.long(), torch.ones(2, 5).long()), {}, NotImplementedError, "int64"),
        ("conv", (IMAGE, torch.ones(2, 4)), {}, RuntimeError, "1 to 3 spatial axes"),
        ("conv", (IMAGE, torch.ones(2, 4, 0)), {}, RuntimeError, "none of them empty"),
        ("conv", (IMAGE[None], FILTERS), {}, RuntimeError, "expected x with"),
        ("conv", (IMAGE, FILTERS, torch.ones(4)), {}, RuntimeError, "bias of shape"),
        ("conv", (IMAGE, FILTERS), {"groups": 2}, RuntimeError, "needs 8 channels"),
        ("conv", (IMAGE, FILTERS[:, :1]), {"groups": 4}, RuntimeError, "cannot be divided"),
        ("conv", (IMAGE, FILTERS), {"dilation": 3}, RuntimeError, "does not fit"),
        ("conv", (IMAGE, FILTERS), {"stride": 0}, RuntimeError, "at least 1"),
        ("conv", (IMAGE, FILTERS), {"stride": (1, 1)}, RuntimeError, "one entry for each"),
        ("conv", (IMAGE, FILTERS), {"padding": -1}, RuntimeError, "at least 0"),
        ("conv", (IMAGE, FILTERS), {"padding": "same"}, TypeError, "must be an integer"),
        ("max_pool", (IMAGE, 2), {}, TypeError, "must be a tuple"),
        ("max_pool", (IMAGE, ()), {}, RuntimeError, "1 to 3 entries"),
        ("max_pool", (IMAGE, (6,)), {}, RuntimeError, "does not fit"),
        ("avg_pool", (IMAGE, (3,)), {"padding": 2}, RuntimeError, "at most half"),
        ("avg_pool", (IMAGE[..., :0], (2,)), {"padding": 1}, RuntimeError, "may be empty"),
    ],
)
def test_a_bad_call_raises(name, operands, options, error, message):
    with pytest.raises(error, match=f"^{name}: .*{message}"):
        getattr(spec_impl, name)(*operands, **options)


def test_with_the_rest_of_torch():
    x = normal(2, 4, 5, 4)
    assert_works_with_torch(spec_impl.linear, x, normal(3, 4), normal(3))
    assert_works_with_torch(
        partial(spec_impl.conv, stride=(2, 1), padding=1, groups=2), x, normal(2, 2, 3, 2), normal(2)
    )
    for name in POOLS:
        assert_works_with_torch(
            partial(getattr(spec_impl, name), window=(3, 2), stride=2, padding=1, ceil_mode=True), x
        )


def test_a_compiled_model_gives_the_eager_results_at_any_size():
    def model(x, weight, matrix):
        features = spec_impl.max_pool(spec_impl.conv(x, weight, padding=1), (2,))
        return spec_impl.linear(spec_impl.avg_pool(features, (3,), stride=2, ceil_mode=True).mT, matrix, matrix[:, 0])

    assert_compiles(model, *[(normal(2, 3, size), normal(4, 3, 3), normal(5, 4)) for size in (12, 17)])


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_a_gpu_gives_the_same_results(dtype):
    def model(x, weight):
        features = spec_impl.max_pool(spec_impl.conv(x, weight, padding=1), (3, 3), stride=2)
        return spec_impl.linear(spec_impl.avg_pool(features, (2, 2), stride=1), weight[0, 0], weight[0, 0, 0])

    operands = [(small_integers(*shape) / 4).to(dtype) for shape in [(2, 3, 9, 9), (4, 3, 3, 3)]]
    assert_same(with_gradients(model, *(x.cuda() for x in operands)), with_gradients(model, *operands))
