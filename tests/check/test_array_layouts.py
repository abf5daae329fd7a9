"""The calls of row operators and contractions have every kind on every seed, and their quick oracles are right."""

from itertools import combinations

import numpy as np
import pytest
from checking import catalog, signature_of

from spec_impl.check import checks
from spec_impl.check.simpler_arrays import smaller_calls
from spec_impl.formats import DTYPES
from spec_impl.generate import draws, values
from spec_impl.oracle import (
    contraction_call,
    contraction_of,
    expected_of_rows,
    row_axes,
)
from spec_impl.spec.signature import Signature
from spec_impl.views import TRAITS

SEEDS = range(3)


def asked_by(check, signature, seed=0):
    return list(checks()[check].function(signature, np.random.default_rng(seed)))


def traits_of(calls, name):
    return {trait for call in calls if name in call.operands for trait in call.operands[name].view.traits}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_sum_gets_every_rank_set_of_axes_and_view(seed):
    signature = signature_of("sum", "complex64")
    calls = [asked.call for asked in asked_by("row_axes", signature, seed)]
    ranks = [len(call.operands["x"].shape) for call in calls]
    sent = {(rank, *row_axes(signature, call.keywords, rank)) for call, rank in zip(calls, ranks, strict=True)}
    assert sent >= {(rank, axis) for rank in range(7) for axis in range(rank)} | {(0,)}
    assert sent >= {(4, *axes) for count in (2, 3, 4) for axes in combinations(range(4), count)}
    assert traits_of(calls, "x") == set(TRAITS)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("operator", "check"),
    [
        ("cumulative_sum", "row_gradient_axes"),
        ("matmul", "contraction_gradient"),
        ("tensordot", "contraction_gradient"),
    ],
)
def test_a_gradient_gets_every_view_of_each_array(operator, check, seed):
    calls = [asked.call for asked in asked_by(check, signature_of(operator, "complex64"), seed)]
    assert all(traits_of(calls, name) == set(TRAITS) for name in calls[0].operands)
    assert any(set(call.operands["dout"].view.steps) == {0} for call in calls)


@pytest.mark.parametrize("dtype", ["int8", "uint64", "bfloat16", "float64", "complex64"])
@pytest.mark.parametrize(
    ("operator", "check"),
    [("sum", "unrounded_sums"), ("cumulative_sum", "unrounded_sums"), ("cumulative_sum", "unrounded_sum_gradients")],
)
def test_an_unrounded_sum_is_one_that_the_tables_accept(operator, check, dtype):
    for signature in Signature.all_of(catalog().operator(operator), DTYPES[dtype]):
        if "int" in dtype and "gradients" in check:
            continue
        for asked in (asked for asked in asked_by(check, signature) if asked.call.size <= 70):
            for output, accepted in asked.expected(asked.call, False).items():
                greatest = accepted.take(slice(None)).high[:, 0]
                assert expected_of_rows(signature, asked.call, False)[output].holds(greatest).all()


@pytest.mark.parametrize("dtype", ["int8", "int64", "uint64", "float16", "bfloat16", "float32", "float64", "complex64"])
def test_an_estimate_holds_the_reference_and_little_more(dtype):
    signature, rng = signature_of("matmul", dtype), np.random.default_rng(0)
    draw = draws.positive(values.moderate)
    x, y = (draws.operand(signature.fmt, shape, draw, rng, calls=2) for shape in [(2, 1, 3, 5), (3, 5, 2)])
    call = contraction_call(signature, x, y, {})
    for each in [call] if "int" in dtype else [call, draws.with_dout(call, draw, rng, "xy")]:
        for output in each.outputs:
            contraction = contraction_of(signature, each)
            estimate = contraction.estimated(each, output, False).take(slice(None))
            exact = contraction.accepted(each, output, False)
            assert (estimate.low <= exact.low).all() and (exact.high <= estimate.high).all()
            # Only in float64 is the estimate's own error as large as the bound.
            width = exact.high - exact.low
            most = width if "int" in dtype else 3 * width + 2 if dtype == "float64" else width + (dtype == "complex64")
            assert (estimate.high - estimate.low <= most).all()


@pytest.mark.parametrize(
    ("operator", "check"),
    [
        ("sum", "row_gradient_axes"),
        ("cumulative_sum", "row_gradient_axes"),
        ("sum", "into_out"),
        ("matmul", "into_out"),
        ("matmul", "contraction_gradient"),
        ("tensordot", "contraction_gradient"),
    ],
)
def test_a_smaller_call_is_still_a_call(operator, check):
    """Its `dout` has the result's shape, and each view holds the values that the operand is said to have."""
    for signature in Signature.all_of(catalog().operator(operator), DTYPES["float32"]):
        for asked in (asked for asked in asked_by(check, signature) if asked.call.size < 1000):
            for call in smaller_calls(signature, asked.call):
                assert call.operands.get("dout", call).shape == call.shape
                for item in (item for item in call.arrays.values() if item.view.traits):
                    assert (item.memory().ranks[:, item.view.place(item.shape).places()] == item.ranks).all()
