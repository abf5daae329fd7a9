"""Where the true result of an elementwise operator or its gradient is representable, the kernel gives it.

The exact reference alone is the judge. No clause is read, so nothing that an RFC leaves open excuses a kernel.
"""

import math
import os
from contextlib import suppress
from fractions import Fraction

import gmpy2
import numpy as np
import pytest
import torch
from checking import catalog
from kernels import oracles

import spec_impl
from spec_impl.exact.enclosures import UnsettledError
from spec_impl.formats import ONE, Complex, FloatFormat, Real, encode, value_text
from spec_impl.oracle import ElementInputs, ranks_near
from spec_impl.spec.model import BY_ELEMENT, RESULT
from spec_impl.spec.signature import Signature

SEED = int(os.environ.get("OPSPEC_TEST_SEED", 0))
SIGNATURES = [
    signature
    for operator in catalog().operators.values()
    if operator.kind in BY_ELEMENT
    for fmt in operator.dtypes
    for signature in Signature.all_of(operator, fmt)
    if isinstance(fmt.part, FloatFormat) or signature.to
    if not (signature.to and fmt.parts > signature.to.parts and signature.to.name != "bool")  # which must raise
    if "float4" not in signature.name + fmt.name  # torch has it only in pairs, and each of its values is swept
]


def extreme_ranks(fmt, count, rng):
    """Finite values of every size, and more of them where a power or an exponential leaves the range."""
    if not isinstance(fmt, FloatFormat):
        ranks = rng.integers(fmt.min_rank, fmt.max_rank, count, endpoint=True)
        return np.where(rng.random(count) < 0.5, ranks, np.clip(ranks >> rng.integers(64, size=count), *fmt.ends))
    least, most = math.log2(fmt.smallest_subnormal), math.log2(fmt.largest)
    edges = rng.choice([least, fmt.min_exponent, most], count)
    logarithms = np.abs(edges) * rng.choice([1, math.log(2)], count) * rng.uniform(0.45, 2.1, count)
    kinds = [
        rng.uniform(least, most, count),
        edges / rng.choice([1, 1, -1, 1.5, 2, -2, 3], count) + rng.uniform(-3, 3, count),
        np.log2(logarithms) / rng.choice([1, 1, 2], count),
        rng.uniform(-4, 4, count),
    ]
    sizes = ranks_near(fmt, np.exp2(np.minimum(np.choose(rng.integers(len(kinds), size=count), kinds), most - 1e-9)))
    steps = rng.integers(2 ** rng.integers(fmt.precision, size=count)) * rng.choice([-1, 1], count)
    landmarks = rng.choice([0, fmt.normal_rank, fmt.round(ONE), fmt.max_rank], count) + steps
    ranks = np.clip(np.where(rng.random(count) < 0.25, landmarks, sizes), 0, fmt.max_rank)
    return np.where((rng.random(count) < 0.5) & (fmt.min_rank < 0), ~ranks, ranks)


def extreme_operands(signature, count, rng):
    """Some parts are about as large as the first, so that they cancel, or so that neither is negligible."""
    fmt, names = signature.fmt.part, signature.operator.operands
    table = np.stack([extreme_ranks(fmt, count, rng) for _ in range(len(names) * signature.fmt.parts)], axis=1)
    if isinstance(fmt, FloatFormat):
        steps = rng.integers(2 ** rng.integers(fmt.precision + 2, size=table.shape))
        near = np.maximum(fmt.magnitude(table[:, :1]) - steps, 0)
        table = np.where(rng.random(table.shape) < 0.25, np.where(table < 0, ~near, near), table)
    return dict(zip(names, np.split(table, len(names), axis=1), strict=True))


def near_roots(signature, columns, output, rng):
    """The inputs, and more whose first operand is near a change of sign in the output, where a formula may cancel."""
    fmt, x = signature.fmt.part, columns["x"]

    def is_negative(ranks):
        return computed(signature, columns | {"x": np.c_[ranks, x[:, 1:]]}, output)[:, 0] < 0

    low, high = x[:, 0], np.roll(x[:, 0], 1)
    sign = is_negative(low)
    has_root = sign != is_negative(high)
    for _ in range(fmt.bits):
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        low, high = np.where(is_negative(middle) == sign, (middle, high), (low, middle))
    away = rng.integers(2 ** rng.integers(fmt.precision, size=len(x))) * rng.integers(2, size=len(x))
    moved = columns | {"x": np.c_[low - np.sign(low) * away, x[:, 1:]]}
    return {name: np.r_[column, moved[name][has_root]] for name, column in columns.items()}


def exact_values(signature, columns, output):
    inputs = ElementInputs(signature, columns)
    values = inputs.exact(output, np.ones(len(inputs), bool))
    return [Real.of(int(value)) if isinstance(value, bool) else value for value in values]


def aimed_douts(signature, operands, output, rng):
    """Half of them are extreme themselves. The rest bring the gradient to an extreme, or back into range."""
    fmt, count = signature.result, len(operands["x"])
    douts = np.stack([extreme_ranks(fmt.part, count, rng) for _ in range(fmt.parts)], axis=1)
    half = {name: column[: count // 2] for name, column in operands.items()}
    slopes = exact_values(signature, half | {"dout": np.tile(encode(fmt, ONE), (count // 2, 1))}, output)
    for dout, slope in zip(douts, slopes, strict=False):
        part = slope.parts[rng.integers(len(slope.parts))]
        with suppress(UnsettledError):  # the slope is far too small for any dout
            if part.is_finite and not part.is_zero:
                aimed = fmt.part.round(fmt.part.decode(int(dout[0])) / part)
                dout[0] = min(max(aimed, fmt.part.min_rank), fmt.part.max_rank)
    return douts


def torch_dtype(fmt):
    return getattr(torch, fmt.name)


def tensor_of(fmt, ranks):
    bits = np.ascontiguousarray(fmt.to_array(ranks)).view(np.uint8)
    return torch.from_numpy(bits).view(torch_dtype(fmt)).reshape(-1)


def computed(signature, columns, output):
    """The ranks that the kernel gives."""
    tensors = {name: tensor_of(signature.format_of(name), column) for name, column in columns.items()}
    dout, arguments = tensors.pop("dout", None), [torch_dtype(signature.to)] if signature.to else []
    if output != RESULT:
        tensors[output].requires_grad_()
    result = getattr(spec_impl, signature.operator.name)(*tensors.values(), *arguments, **signature.keywords)
    if output != RESULT:
        (result,) = torch.autograd.grad(result, tensors[output], dout)
    fmt = signature.format_of(output)
    return fmt.from_array(result.view(torch.uint8).numpy().view(fmt.carrier))


def is_close(fmt, got, exact, ulps):
    expected = fmt.round(exact)
    if not isinstance(fmt, FloatFormat):
        return got == expected
    if any(nans := fmt.is_nan(np.array([got, expected]))):
        return all(nans)
    return abs(got + (got < 0) - expected - (expected < 0)) <= ulps  # the two zeros are one


def cancellation(signature, line, output, exact):
    """For each part of a complex value, how far it moves when each part of an input moves by a few ULP.

    That is never taken to be more than a few ULP of the whole value.
    """
    fmt, moves = signature.fmt.part, []
    for name, column in line.items():
        for step, rank in zip(np.eye(column.shape[1], dtype=np.int64), column[0].tolist(), strict=True):
            (moved,) = exact_values(signature, line | {name: column - step * np.sign(column)}, output)
            moves.append((moved - exact) * Real.of(min(max(rank, ~rank) / fmt.normal_rank, 1)))  # a subnormal's is long
    limit = (abs(exact.real) + abs(exact.imag)) * fmt.unit_roundoff * 8
    return [min(4 * sum(abs(move.parts[at]) for move in moves), limit) for at in (0, 1)]


def faults(signature, columns, output):
    fmt = signature.format_of(output)
    ulps = 0 if signature.to else 4 if fmt.part.bits == 64 or fmt.parts == 2 else 1
    values = zip(computed(signature, columns, output).tolist(), exact_values(signature, columns, output), strict=True)
    for number, (got, exact) in enumerate(values):
        line = {name: column[number : number + 1] for name, column in columns.items()}
        exact = Complex.of(exact) if fmt.parts == 2 else exact.parts[0] if output != RESULT else exact
        if not all(part.is_finite for part in exact.parts):  # a pole, or outside the domain: there is no true value
            continue
        wrong = [at for at, part in enumerate(exact.parts) if not is_close(fmt.part, got[at], part, ulps)]
        if wrong and fmt.parts == 2 and not signature.to:
            allowed = cancellation(signature, line, output, exact)
            wrong = [at for at in wrong if abs(exact.parts[at]) <= fmt.part.largest]
            wrong = [at for at in wrong if not abs(fmt.part.decode(got[at]) - exact.parts[at]) <= allowed[at]]
        if wrong and all(part.is_finite for part in exact_values(signature, line, RESULT)[0].parts):
            place, right = ElementInputs(signature, line).describe(0), value_text(fmt, encode(fmt, exact))
            yield f"{output} at {place} is {value_text(fmt, got)}, and not {right}"


def outputs_of(signature):
    has_gradients = all(isinstance(fmt.part, FloatFormat) for fmt in (signature.fmt, signature.result))
    return [RESULT, *signature.operator.operands] if has_gradients else [RESULT]


@pytest.mark.parametrize("count", [400, pytest.param(4000, marks=pytest.mark.long)])
@pytest.mark.parametrize("name", dict.fromkeys(signature.operator.name for signature in SIGNATURES))
def test_a_representable_result_or_gradient_is_given(name, count):
    found, rng = [], np.random.default_rng([SEED, count])
    for signature in (signature for signature in SIGNATURES if signature.operator.name == name):
        for output in outputs_of(signature):
            columns = extreme_operands(signature, count // 10 if signature.to else count, rng)
            if output != RESULT:
                columns["dout"] = aimed_douts(signature, columns, output, rng)
            if not signature.to:
                columns = near_roots(signature, columns, output, rng)
            found += list(faults(signature, columns, output))[:3]
    assert not found, "\n".join(found)


@pytest.mark.parametrize(
    ("name", "x", "dout", "slope"),
    [
        ("reciprocal", 0.07, 1e-320, lambda x: -1 / x**2),
        ("reciprocal", 3e-3, 5e-324, lambda x: -1 / x**2),
        ("rsqrt", 2.0**-100, 5e-324, lambda x: -(2**49) / x),
    ],
)
def test_a_subnormal_dout_is_not_rounded_on_the_way(name, x, dout, slope, device):
    operand = torch.tensor(x, dtype=torch.float64, device=device, requires_grad=True)
    getattr(spec_impl, name)(operand).backward(torch.full_like(operand, dout))
    assert operand.grad.item() == float(Fraction(dout) * slope(Fraction(x)))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64], ids=str)
def test_logaddexp_keeps_its_digits_where_the_sum_is_nearly_1(dtype, device):
    """Every 16-bit x is tried, beside the two floats that come nearest to making the result 0."""
    x = oracles.every_pattern(dtype) if dtype.itemsize == 2 else -torch.logspace(-330, 0, 300, dtype=torch.float64)
    x = x.to(dtype)[(x.to(dtype) < 0) & (x > -0.7)]
    nearest = torch.log(-torch.expm1(x.double())).to(dtype).view(bits := oracles.SIGNED[dtype.itemsize])
    x, y = x.repeat(3), torch.cat([nearest - 1, nearest, nearest + 1]).view(dtype)
    with gmpy2.context(precision=200):
        exact = [gmpy2.log1p(gmpy2.expm1(a) + gmpy2.exp(b)) for a, b in zip(x.tolist(), y.tolist(), strict=True)]
    expected = spec_impl.astype(torch.tensor(list(map(float, exact)), dtype=torch.float64), dtype)
    got = spec_impl.logaddexp(x.to(device), y.to(device)).cpu()
    assert ((got.view(bits).long() - expected.view(bits).long())[got != expected].abs() <= 2).all()
