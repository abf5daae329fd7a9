"""Row operators and matrix products over the whole range of each dtype, against the exact reference.

No clause excuses a row here. Each result is held to its RFC's bound in a format that has the dtype's precision but no
limit on the exponent, so only the last rounding may overflow or underflow.
"""

import inspect
import math
import os
import random
from functools import partial
from itertools import product

import pytest
import torch
from kernels.oracles import FLOATS, assert_same, smallest_subnormal

import spec_impl
from spec_impl import reference
from spec_impl.exact.derivatives import gradient
from spec_impl.formats import DTYPES, ZERO, FloatFormat, Real
from spec_impl.kernels.dtypes import name_of
from spec_impl.kernels.runtime import cpu
from spec_impl.spec.catalog import Catalog
from spec_impl.spec.model import Kind

SEED = int(os.environ.get("OPSPEC_TEST_SEED", 0))
INF, NAN = math.inf, math.nan
F16, BF16, F32, F64 = FLOATS
DEVICES = ["cpu", "simulated-gpu", pytest.param("cuda", marks=pytest.mark.gpu)]

# The bound of the result, and of the gradient for x. Where there is none, the value is rounded once.
BOUNDS = {
    "sum": ("sum_bound", None),
    "cumulative_sum": ("running_bound", "gradient_bound"),
    "mean": ("mean_bound", None),
    "var": ("var_bound", "var_gradient_bound"),
    "std": ("std_bound", "std_gradient_bound"),
    "vector_norm": ("norm_bound", "norm_gradient_bound"),
    "prod": ("wide_product_bound", "gradient_bound"),
    "cumulative_prod": ("wide_running_bound", "running_gradient_bound"),
    "max": (None, None),
    "min": (None, None),
    "argmax": (None, None),
    "argmin": (None, None),
    "softmax": ("softmax_bound", "softmax_gradient_bound"),
    "log_softmax": ("log_softmax_bound", "log_softmax_gradient_bound"),
    "logsumexp": ("logsumexp_bound", "centred_gradient_bound"),
    "layer_norm": ("layer_bound", "layer_gradient_bound"),
    "rms_norm": ("rms_bound", "rms_gradient_bound"),
}


class Unlimited(FloatFormat):
    min_exponent = -10_000


def unlimited(dtype):
    fmt = DTYPES[name_of(dtype)]
    return Unlimited(fmt.name, fmt.bits, fmt.precision)


def extreme_rows(count, length, dtype, rng):
    """Rows at one scale, which is often an end of the range, or at two or at any. Some have zeros or opposites."""
    low, high = math.log2(smallest_subnormal(dtype)), math.log2(torch.finfo(dtype).max) - 1e-9

    def scale():
        return rng.choice([low + 2, high, high, 1, 1, low / 2, high / 2, rng.uniform(low, high)])

    def row():
        scales = [scale() for _ in range(rng.choice([1, 1, 2, length]))]
        numbers = [rng.choice([-1, 1]) * 2 ** (rng.choice(scales) - rng.uniform(0, 2)) for _ in range(length)]
        related = rng.choice([0.0, numbers[0], -numbers[0], 1 / max(abs(numbers[0]), 2**-high)])
        share = rng.choice([0, 0, 0.3, 1])
        return [related if rng.random() < share else number for number in numbers]

    largest = torch.finfo(dtype).max
    return torch.tensor([row() for _ in range(count)], dtype=F64).clamp(-largest, largest).to(dtype)


def exact(tensor):
    return Real.of(tensor.item()) if tensor.dim() == 0 else list(map(exact, tensor))


def listed(values):
    return values if isinstance(values, list) else [values]


def call(function, **arguments):
    return function(*(arguments[name] for name in inspect.signature(function).parameters))


def assert_within(got, expected, bounds, floor, about):
    """`floor` is an absolute error that is allowed besides."""
    info, expected = torch.finfo(got.dtype if got.is_floating_point() else F64), listed(expected)
    bounds = bounds if isinstance(bounds, list) else [bounds] * len(expected)
    for position, (number, true, bound) in enumerate(zip(got.flatten().tolist(), expected, bounds, strict=True)):
        true = Real.of(true)
        slack = bound + abs(true) * info.eps / 2 + floor
        if math.isinf(number):
            is_right = true * math.copysign(1, number) + slack > info.max
        else:
            is_right = true.is_nan if math.isnan(number) else abs(true - number) <= slack
        assert is_right, f"got {number} for {true} at {position}, with {about}"


def exact_gradient(module, name, operand, arguments):
    if written := getattr(module, f"{name}_grad_{operand}", None):
        return call(written, **arguments)
    return gradient(lambda x: listed(getattr(module, name)(x)), arguments["x"], listed(arguments["dout"]))


def module_of(name):
    return inspect.getmodule(reference.functions()[name])


def assert_exact_enough(name, x, rng, axis=1, eps=0.0):
    """x is a matrix of rows. With `axis=0` they lie along columns of memory."""
    dtype, device, (count, length), module = x.dtype, x.device, x.shape, module_of(name)
    operands = {"x": (x if axis else x.T.contiguous().T).requires_grad_()}
    for parameter in {"layer_norm": ["weight", "bias"], "rms_norm": ["weight"]}.get(name, []):
        operands[parameter] = extreme_rows(1, length, dtype, rng)[0].to(device).requires_grad_()
    result = getattr(spec_impl, name)(*operands.values(), **{"eps": eps} if "weight" in operands else {"axis": -1})
    dout = extreme_rows(count, result[0].numel(), dtype, rng).view(result.shape).to(device)
    gradients = torch.autograd.grad(result, list(operands.values()), dout) if result.requires_grad else []

    least, columns = smallest_subnormal(dtype), []
    for row in range(count):
        arguments = {key: exact(value[row] if key == "x" else value) for key, value in operands.items()}
        arguments |= {"dout": exact(dout[row]), "fmt": unlimited(dtype), "eps": Real.of(eps)}
        arguments |= {"correction": ZERO, "include_initial": False}
        about = [x[row].tolist(), dout[row].tolist(), *(value.tolist() for value in list(operands.values())[1:]), eps]
        expected = call(getattr(module, name), **arguments)
        if Real.of(listed(expected)[0]).is_nan:  # 0/0, for a constant row with no eps
            assert result[row].isnan().all(), about
            columns.append(None)
            continue
        of_result, of_gradient = (getattr(module, bound) if bound else lambda: ZERO for bound in BOUNDS[name])
        assert_within(result[row], expected, call(of_result, result=expected, **arguments), least, about)
        if not gradients or (name == "std" and not call(module.has_spread, **arguments)):
            continue
        expected = exact_gradient(module, name, "x", arguments)
        floor = gradient_floor(name, dtype, listed(arguments["dout"]))
        assert_within(gradients[0][row], expected, call(of_gradient, result=expected, **arguments), floor, about)
        if "weight" in operands:
            bound = getattr(module, name.replace("norm", "weight_bound"))
            terms = exact_gradient(module, name, "weight", arguments)
            columns.append([terms, call(bound, **arguments), arguments["dout"]])

    if columns and None not in columns:
        terms, bounds, douts = (
            [list(column) for column in zip(*rows, strict=True)] for rows in zip(*columns, strict=True)
        )
        assert_within(gradients[1], list(map(sum, terms)), list(map(sum, bounds)), count * least, "the weight")
        if "bias" in operands:
            bounds = [module_of("sum").sum_bound(column, unlimited(dtype)) for column in douts]
            assert_within(gradients[2], list(map(sum, douts)), bounds, least, "the bias")


def gradient_floor(name, dtype, dout):
    """The gradient of softmax starts from its rounded result, where a probability has underflowed for good."""
    least = Real.of(smallest_subnormal(dtype))
    if name == "softmax":
        return least * (len(dout) + 2 * sum(map(abs, dout)))
    return Real.of(torch.finfo(dtype).smallest_normal) if name in ("log_softmax", "logsumexp") else 2 * least


def test_every_row_operator_is_here():
    assert BOUNDS.keys() == {name for name, operator in Catalog.load().operators.items() if operator.kind is Kind.ROW}


@pytest.mark.parametrize("dtype", FLOATS, ids=name_of)
@pytest.mark.parametrize("name", BOUNDS)
def test_extreme_rows(name, dtype):
    rng = random.Random(SEED)
    for length, eps in product([2, 3, 19], [0.0, 1e-5, 1e300]):
        assert_exact_enough(name, extreme_rows(40 // length, length, dtype, rng), rng, eps=eps)


@pytest.mark.parametrize("device", DEVICES, indirect=True)
@pytest.mark.parametrize("name", ["sum", "std", "prod", "cumulative_prod", "logsumexp", "rms_norm"])
def test_extreme_rows_in_segments_and_down_columns(name, device, short_segments):
    rng = random.Random(SEED)
    assert_exact_enough(name, extreme_rows(2, 150, F64, rng).to(device), rng)
    assert_exact_enough(name, extreme_rows(35, 9, F64, rng).to(device), rng, axis=0)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("dtype", [F16, F32, F64], ids=name_of)
@pytest.mark.parametrize("name", ["prod", "cumulative_prod"])
def test_products_that_leave_the_range_and_come_back(name, dtype, axis, short_segments):
    rng, greatest = random.Random(SEED), int(-math.log2(torch.finfo(dtype).smallest_normal))

    def row():
        top = min(rng.choice([12, 26, 100, greatest]), greatest)
        powers = [rng.randint(top // 2, top) for _ in range(70)]
        powers = sorted(powers + [-power for power in powers])
        start = rng.randrange(len(powers))
        orders = [powers, powers[::-1], powers[start:] + powers[:start], rng.sample(powers, len(powers))]
        return [rng.choice([-1, 1]) * 2.0**power for power in rng.choice(orders)]

    assert_exact_enough(name, torch.tensor([row() for _ in range(8)], dtype=dtype), rng, axis)


@pytest.mark.parametrize("dtype", [BF16, F32, F64, torch.complex64, torch.complex128], ids=name_of)
@pytest.mark.parametrize("device", DEVICES, indirect=True)
def test_extreme_matrix_products(dtype, device):
    rng, part = random.Random(SEED), dtype.to_real()

    def matrices(*shape):
        parts = [extreme_rows(math.prod(shape[:-1]), shape[-1], part, rng).view(shape) for _ in range(2)]
        return (torch.complex(*parts) if dtype.is_complex else parts[0]).to(device)

    def assert_product(got, left, right):
        """With `left` as [a, −b] and `right` as [[c, d], [d, −c]], a real product gives the parts of a complex one."""
        got, left, right = (x.detach().cpu().resolve_conj() for x in (got, left, right))
        if dtype.is_complex:
            got, left = torch.cat([got.real, got.imag], 1), torch.cat([left.real, left.imag], 1)
            right = torch.cat([torch.cat([right.real, right.imag], 1), torch.cat([-right.imag, right.real], 1)])
        for row, column in product(*map(range, got.shape)):
            terms = [x * y for x, y in zip(exact(left[row]), exact(right[:, column]), strict=True)]
            bound = module_of("sum").sum_bound(terms + terms, unlimited(part))
            assert_within(got[row, column], sum(terms), bound, len(terms) * smallest_subnormal(part), terms)

    x, y, dout = matrices(9, 3).requires_grad_(), matrices(2, 3, 8), matrices(2, 9, 8)
    (result := spec_impl.matmul(x, y)).backward(dout)
    assert_product(result[1], x, y[1])
    assert_product(x.grad, torch.cat(list(dout), 1), torch.cat(list(y), 1).mH)
    assert_product(spec_impl.tensordot(x, y[0], axes=1), x, y[0])


@pytest.mark.parametrize(
    ("name", "dtype", "row", "keywords", "expected"),
    [
        ("cumulative_prod", F32, range(100_000), {}, [0.0] * 100_000),
        ("cumulative_prod", F64, [1e300, 1e-200, 1e-200, 1e100], {}, [1e300, 1e100, 1e-100, 1]),
        (
            "cumulative_prod",
            F32,
            [2.0**-20] * 60 + [2.0**20] * 60,
            {},
            [2.0 ** (20 * abs(n) - 1200) for n in range(-59, 61)],
        ),
        ("prod", F64, range(302), {}, 0),
        ("prod", F64, [1e200, 1e-200, 1e200, 1e-200], {}, 1),
        ("prod", F64, [1e-200, 1e-200, -INF], {}, -INF),
        ("prod", F64, [1e200, 0, 1e200, INF], {}, NAN),
        ("sum", BF16, [3e38, -3e38, 3e38], {}, 3e38),
        ("sum", F64, [-1e308, INF, -1e308], {}, INF),
        ("sum", torch.complex128, [1e308j, -1e308j, 1 + 1e308j], {}, 1 + 1e308j),
        ("cumulative_sum", F64, [-1e308, 0, 1e308, 1e308], {}, [-1e308, -1e308, 0, 1e308]),
        ("vector_norm", F64, [3e200, 4e200], {}, 5e200),
        ("std", F64, [3e-200, 4e-200], {}, 5e-201),
        ("std", F64, [1e-144, -1e-144], {"correction": -2e40}, 1e-164),
        ("mean", F64, [1e308, 1e308], {}, 1e308),
        ("var", F64, [1e308, 1e308], {}, 0),
        ("layer_norm", F64, [1e308, 1e308], {}, [0, 0]),
        ("layer_norm", F32, [3e38, -3e38, 3e38], {}, [0.5**0.5, -(2**0.5), 0.5**0.5]),
        ("layer_norm", F16, [1, 1], {"eps": 1e-100}, [0, 0]),
        ("rms_norm", F64, [1e160, 2e160], {}, [0.4**0.5, 1.6**0.5]),
        ("rms_norm", F32, [2.0**-130, 2.0**-129], {"eps": 0}, [0.4**0.5, 1.6**0.5]),
    ],
)
@pytest.mark.parametrize("device", ["cpu", DEVICES[-1]], indirect=True)
def test_rows_whose_steps_leave_the_range(name, dtype, row, keywords, expected, device):
    got = getattr(spec_impl, name)(torch.tensor(row, dtype=dtype, device=device), **keywords).cpu()
    expected = torch.tensor(expected, dtype=dtype)
    torch.testing.assert_close(got, expected, rtol=4 * torch.finfo(dtype).eps, atol=0, equal_nan=True)


@pytest.mark.parametrize(
    ("name", "row", "expected"),
    [
        ("cumulative_prod", range(200), [INF] + [0] * 199),
        ("cumulative_prod", [2, 3, INF], [INF, INF, 6]),
        ("cumulative_prod", [1, 1, -INF, 1], [-INF, -INF, 2, -INF]),
        ("prod", [2, INF, -3], [-INF, -6, INF]),
        ("prod", [2, NAN, -3], [NAN, -6, NAN]),
        ("prod", [0, INF, 5], [INF, 0, NAN]),
    ],
)
def test_gradients_of_products_whose_steps_leave_the_range(name, row, expected):
    x = torch.tensor(row, dtype=F32, requires_grad=True)
    getattr(spec_impl, name)(x).sum().backward()
    assert_same(x.grad, torch.tensor(expected, dtype=F32))


def test_an_infinite_factor_adds_nothing_through_a_product_that_is_not_used():
    x = torch.tensor([1, 1, INF, 1, 5], requires_grad=True)
    spec_impl.cumulative_prod(x)[3].backward()
    assert x.grad.tolist() == [INF, INF, 1, INF, 0]


def test_the_terms_of_a_weights_gradient_do_not_underflow():
    weight, dout = torch.ones(2, dtype=F64, requires_grad=True), torch.full((1000, 2), 5e-324, dtype=F64)
    spec_impl.rms_norm(torch.tensor([[1.0, 7.0]] * 1000, dtype=F64), weight, eps=0).backward(dout)
    assert weight.grad.tolist() == [200 * 5e-324, 1400 * 5e-324]


@pytest.mark.parametrize("dtype", [F16, BF16], ids=name_of)
def test_integers_are_not_rounded_to_the_dtype_of_their_weight(dtype):
    weight = torch.ones(2, dtype=dtype, requires_grad=True)
    (result := spec_impl.layer_norm(torch.tensor([100_000, 100_001]), weight)).sum().backward()
    assert (result.dtype, result.tolist(), weight.grad.tolist()) == (dtype, [-1, 1], [-1, 1])


def test_a_matrix_product_whose_terms_overflow():
    x, y = torch.tensor([[1e30, 1e30, 2.0]]), torch.tensor([1e30, -1e30, 0.0])
    assert spec_impl.matmul(x, y).tolist() == [0]


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(("name", "dtype"), [("sum", BF16), ("layer_norm", F32)])
def test_an_extreme_row_changes_no_bit_of_its_neighbours(name, dtype, axis):
    x = torch.randn(40, 300, generator=torch.Generator().manual_seed(0)).to(dtype)
    x = x if axis else x.T.contiguous().T
    function = partial(spec_impl.sum, axis=1) if name == "sum" else spec_impl.layer_norm
    before = function(x)
    x[0] = NAN
    assert torch.equal(function(x)[1:], before[1:])


@pytest.mark.parametrize("dtype", [F32, F64], ids=name_of)
@pytest.mark.parametrize("name", ["std", "vector_norm", "prod", "cumulative_prod", "layer_norm", "rms_norm"])
def test_ordinary_rows_need_no_second_attempt(name, dtype, monkeypatch, fresh_plans):
    loaded, load = [], cpu.rows._worker
    monkeypatch.setattr(cpu.rows, "_worker", lambda machine, program: loaded.append(program) or load(machine, program))
    x = torch.randn(5, 3000, dtype=dtype, generator=torch.Generator().manual_seed(0))
    x[0], x[1], x[2, ::2], x[3] = 0, 1, 0, x[3].sigmoid()
    result = getattr(spec_impl, name)(x.requires_grad_(), **{} if name in ("layer_norm", "rms_norm") else {"axis": 1})
    result.backward(torch.ones_like(result))
    assert loaded
    assert not any(program.retries for program in loaded)


@pytest.mark.parametrize(("dtype", "wider"), [(BF16, F32), (F16, F32), (F32, F64)], ids=name_of)
@pytest.mark.parametrize(("function", "count"), [(spec_impl.layer_norm, 2), (spec_impl.rms_norm, 1)])
def test_a_wider_weight_keeps_its_precision_and_leaves_the_dtype_of_x(function, count, dtype, wider):
    draws = torch.randn(602, 8, dtype=F64, generator=torch.Generator().manual_seed(0))
    x, dout, parameters = draws[:300].to(dtype), draws[300:600].to(dtype), draws[600:].to(wider)[:count]
    operands = [x, *parameters]
    narrow, wide = ([each.to(to or each.dtype).requires_grad_() for each in operands] for to in (None, F64))
    got, expected = function(*narrow), function(*wide)
    torch.testing.assert_close(got, expected.to(dtype))
    pairs = zip(torch.autograd.grad(got, narrow, dout), torch.autograd.grad(expected, wide, dout.double()), strict=True)
    for (ours, right), operand in zip(pairs, operands, strict=True):
        torch.testing.assert_close(ours, right.to(operand.dtype))
