"""Promotion, Python scalars and refusals."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
import torch
from kernels import oracles
from kernels.oracles import FLOATS, INTEGERS, assert_same

import spec_impl
from spec_impl.kernels.runtime.launch import run


def result_dtype(x, y):
    operands = (operand.to("meta") if isinstance(operand, torch.Tensor) else operand for operand in (x, y))
    return spec_impl.floor_divide(*operands).dtype


def promoted(x, dtype):
    return run("test", _identity, dtype, [x])


def _identity(x):
    return x


def test_tensors_and_scalars_promote_as_in_torch():
    tensors = [torch.ones(2, dtype=dtype) for dtype in INTEGERS + FLOATS]
    for x, y in itertools.product(tensors, [*tensors, torch.ones(2, dtype=torch.bool), True, 2, 2.5]):
        assert result_dtype(x, y) == result_dtype(y, x) == torch.result_type(x, y), (x, y)


def test_a_0d_tensor_counts_in_full_where_the_array_api_has_a_rule():
    assert result_dtype(torch.ones(2), torch.tensor(1.0).double()) == torch.float64
    assert result_dtype(torch.ones(2, dtype=torch.int8), torch.tensor(1)) == torch.int64
    assert result_dtype(torch.ones(2).half(), torch.tensor(1.0).double()) == torch.float16
    assert result_dtype(torch.ones(2, dtype=torch.int64), torch.tensor(1.0).half()) == torch.float16


def test_scalars_alone_take_the_default_dtypes():
    assert [spec_impl.sgn(x).dtype for x in (-2, 2.5, 1j)] == [torch.int64, torch.float32, torch.complex64]
    assert spec_impl.remainder(np.int32(-7), np.float32(2)).item() == 1


@pytest.mark.parametrize("dtype", FLOATS[:2], ids=str)
def test_every_16_bit_float_widens_exactly(dtype, device):
    x = oracles.every_pattern(dtype)
    assert_same(promoted(x.to(device), torch.float32), x.float())


@pytest.mark.parametrize("dtype", FLOATS[:2], ids=str)
@pytest.mark.parametrize("source", [torch.float32, torch.float64, torch.int32, torch.int64], ids=str)
def test_narrowing_rounds_once_on_both_sides_of_a_tie(source, dtype, device):
    values = oracles.every_pattern(dtype).double()
    values = torch.cat([values[values.isfinite() & (values >= 0)], torch.tensor([2.0**128]).double()])
    ties = ((values[:-1] + values[1:]) / 2)[::37]
    ties = torch.cat([ties, torch.tensor([65520.0]).double()])
    if source.is_floating_point:
        bits = ties.to(source).view(oracles.SIGNED[source.itemsize])
        x = torch.cat([bits - 1, bits, bits + 1]).view(source)
    else:
        whole = ties[(ties >= 2) & (ties < torch.iinfo(source).max)].to(source)
        x = torch.cat([whole - 1, whole, whole + 1])
    x = torch.cat([x, -x])
    assert_same(promoted(x.to(device), dtype), [oracles.rounded(Fraction(v), dtype) for v in x.tolist()], x)


@pytest.mark.parametrize(
    ("scalar", "dtype"),
    [
        (1 + 2**-11 + 2**-40, torch.float16),
        (1 + 2**-8 + 2**-40, torch.bfloat16),
        (2**60 + 2**52 + 1, torch.bfloat16),
        (2**60 + 2**36 + 1, torch.float32),
        (2**80 + 2**56 + 1, torch.float32),
        (2**80 + 2**27 + 1, torch.float64),
        (1e300, torch.float32),
        (70000, torch.float16),
    ],
)
def test_a_python_scalar_is_rounded_once(scalar, dtype, device):
    result = spec_impl.copysign(scalar, torch.tensor([-1], dtype=dtype, device=device))
    assert result.dtype == dtype
    assert result.item() == -oracles.rounded(Fraction(scalar), dtype)


def test_mixed_operands_are_promoted_before_the_division(device):
    x, y = torch.tensor([200, 7], dtype=torch.uint8, device=device), torch.tensor([-3, -128], device=device).char()
    assert spec_impl.floor_divide(x, y).tolist() == [-67, -1]
    assert spec_impl.tensordot(x, y, 1).item() == -1496
    assert spec_impl.remainder(x > 7, -math.inf).tolist() == [-math.inf, 0]


@pytest.mark.parametrize(
    ("name", "operands", "exception", "message"),
    [
        ("sgn", [torch.tensor(True)], NotImplementedError, "not implemented for bool, only for int8"),
        ("sgn", [torch.ones(0, dtype=torch.float8_e5m2fnuz)], NotImplementedError, "for float8_e5m2fnuz"),
        ("copysign", [torch.tensor(1), 1], NotImplementedError, "for int64"),
        ("remainder", [torch.ones(1), 1j], NotImplementedError, "for complex64"),
        ("remainder", [torch.ones(1), torch.ones(1).to(torch.float8_e5m2)], NotImplementedError, "for float8_e5m2"),
        ("tensordot", [torch.tensor(True)] * 2, NotImplementedError, "for bool"),
        ("isnan", [torch.ones(2).to_sparse()], NotImplementedError, "sparse"),
        ("isnan", [[1.0]], TypeError, "expected a tensor or a Python number, but got list"),
        ("isnan", [np.ones(1)], TypeError, "but got ndarray"),
        ("copysign", [1.0], TypeError, "missing a required argument: 'y'"),
        ("copysign", [torch.ones(2, 3), torch.ones(2)], RuntimeError, r"\(2, 3\) and \(2,\) do not broadcast"),
        ("copysign", [torch.ones(2), torch.ones(2, device="meta")], RuntimeError, "same device, but got cpu and meta"),
        ("floor_divide", [torch.ones(1, dtype=torch.uint8), -1], OverflowError, "-1 does not fit in uint8"),
        ("floor_divide", [torch.ones(1), 10**400], OverflowError, "does not fit in float64"),
    ],
)
def test_a_refusal_names_the_operator_and_the_cause(name, operands, exception, message):
    with pytest.raises(exception, match=f"^{name}: .*{message}"):
        getattr(spec_impl, name)(*operands)
