"""A failure's reach follows the manual's rule, and its counterexample has the widest that fails."""

import math
from dataclasses import replace

import numpy as np
import pytest

from spec_impl.calls import Call, Destination, Operand
from spec_impl.check.reach import reach_of
from spec_impl.formats import DTYPES, Accepted
from spec_impl.testing import check
from spec_impl.views import View


def ranks(values, dtype):
    return DTYPES[dtype].from_array(np.array(values, dtype))


def call_of(values, dtype="float32", **fields):
    x = Operand(DTYPES[dtype], ranks([values], dtype))
    return Call("f", {"x": x}, x.fmt, x.shape, **fields)


@pytest.mark.parametrize(
    ("value", "dtype", "reach"),
    [
        *((value, "float32", "everyday") for value in (0.0, -1.5, 2**14, 2**-14)),
        *((value, "float32", "edge") for value in (-0.0, 2**15, 2**-15, math.inf, math.nan)),
        *((value, "int8", "everyday") for value in (0, -100)),
        (-128, "int8", "edge"),
        (255, "uint8", "edge"),
        (2**24 + 1, "int32", "edge"),
        (True, "bool", "everyday"),
        (1, "uint32", "rare"),
        (1j, "complex64", "rare"),
    ],
)
def test_the_reach_of_one_element(value, dtype, reach):
    assert reach_of(call_of([0, value], dtype), position=1) == reach


def test_of_an_array_only_the_largest_value_counts():
    reaches = [reach_of(call_of(row, is_elementwise=False)) for row in ([1e-30, 2], [1e-30, 0], [2, -math.inf], [])]
    assert reaches == ["everyday", "edge", "edge", "rare"]


def test_an_extreme_result_and_an_unusual_call():
    call = call_of([89.0])
    results = (Accepted.exactly(call.result, ranks([[value]], "float32")) for value in (1e5, 2e38, math.nan))
    assert [reach_of(call, 0, result) for result in results] == ["everyday", "edge", "edge"]
    integers = (Accepted.exactly(DTYPES["int8"], ranks([[value]], "int8")) for value in (0, -127, 127, -128))
    assert [reach_of(call, 0, result) for result in integers] == ["everyday", "everyday", "edge", "edge"]
    assert reach_of(replace(call, destination=Destination("x")), 0) == "everyday"
    assert reach_of(replace(call, destination=Destination("x", View(offset=1))), 0) == "rare"
    assert reach_of(replace(call, keywords={"axis": ()}, is_elementwise=False)) == "rare"


def test_an_ordinary_input_is_shown_though_an_extreme_one_is_shorter_and_farther_out():
    def floor(x):
        return np.where(x > 1e30, 1, np.where((x > 100) & (x < 1000), np.floor(x) + 1, np.floor(x))).astype(x.dtype)

    report = check("floor.value", impl=floor, target="numpy", dtype="float32", quick=True)
    (result,) = report.results
    assert result.reach == "everyday"
    assert 100 < float(result.counterexample.inputs["x"]["text"]) < 1000


def test_a_script_for_a_fault_of_whole_vectors_fails_at_any_width():
    def negative(x, width=8):
        return np.where(x.size >= width, x, -x).astype(x.dtype)

    (result,) = check("negative.value", impl=negative, target="numpy", dtype="float32").results
    assert result.counterexample.where == "in an array of 8"
    assert "256" in result.counterexample.repro
