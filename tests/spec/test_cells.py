"""What each kind of cell means, against NumPy's comparisons on every value of the small formats."""

from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from spec_impl.formats import DTYPES
from spec_impl.spec.cells import (
    CellError,
    Computed,
    Condition,
    OperandValue,
    Pair,
    Raises,
    Relation,
    parse_conditions,
    parse_inputs,
    parse_results,
)
from spec_impl.spec.classes import ANY, Class

OPERANDS = ["x", "y", "dout"]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float8_e4m3fn", "float8_e5m2", "int8", "uint8"])
@np.errstate(invalid="ignore")
def test_input_cells(dtype):
    fmt, is_float = DTYPES[dtype], "float" in dtype
    info = ml_dtypes.finfo(dtype) if is_float else np.iinfo(dtype)
    ranks = np.arange(fmt.ends[0], fmt.ends[1] + 1)
    x, minus = fmt.to_array(ranks[:, None]).view(dtype).astype(np.float64), ranks < 0
    tenth = float(np.array(0.1, dtype)) if is_float else 0.1
    cells = {
        "any": np.ones(len(x), bool),
        "NaN": np.isnan(x),
        "+NaN": np.isnan(x) & ~minus,
        "−NaN": np.isnan(x) & minus,
        "±∞": np.isinf(x),
        "inf": x == np.inf,
        "-Infinity": x == -np.inf,
        "+/-0": (x == 0) & is_float,
        "−0": (x == 0) & minus,
        "0": x == 0,
        "finite": np.isfinite(x),
        "subnormal": (x != 0) & (abs(x) < (float(info.tiny) if is_float else 0)),
        "sign −": minus,
        "sign +": ~minus,
        "0.1": x == tenth,
        "true": x == 1,
        "MIN, MAX": (x == float(info.min)) | (x == float(info.max)),
        "> 0": x > 0,
        "<= 0": x <= 0,
        "≥ −2.5": x >= -2.5,
        "< MAX": x < float(info.max),
        "!= 0": (x != 0) & ~np.isnan(x),
        "> 1e60": x > 1e60,
        "> −1e60": x > -1e60,
        "< 1e-60": x < 1e-60,
        "≥ −1e-60": x >= -1e-60,
        "finite < −1": np.isfinite(x) & (x < -1),
        "not finite > 0": ~(np.isfinite(x) & (x > 0)),
        "not NaN": ~np.isnan(x),
    }
    for cell, expected in cells.items():
        covered = np.zeros(len(ranks), bool)
        for low, high in (ends for (item,) in parse_inputs(cell) for ends in item.ranges(fmt)):
            assert fmt.ends[0] <= low <= high <= fmt.ends[1], cell
            covered |= (low <= ranks) & (ranks <= high)
        assert np.array_equal(covered, expected), cell


def test_complex_inputs():
    zero = Class("any", (("=", Fraction(0)),))
    assert parse_inputs("(NaN, any), (0,0), finite") == ((Class("nan"), ANY), (zero, zero), (Class("finite"),))


@pytest.mark.parametrize(
    ("cell", "terms"),
    [
        ("exact", [Computed()]),
        ("−abs(x) or dout", [OperandValue("x", absolute=True, negated=True), OperandValue("dout")]),
        ("within 4 ULP", [Computed(ulps=4)]),
        ("within 0.5", [Computed(distance=Fraction(1, 2))]),
        ("within `bound` of `inf_norm`", [Computed("inf_norm", distance="bound")]),
        ("within 1 ulp of `f` or `g`", [Computed("f", ulps=1), Computed("g")]),
        ("(x, any) or raises", [Pair(OperandValue("x"), ANY), Raises()]),
    ],
)
def test_results(cell, terms):
    assert list(parse_results(cell, OPERANDS)) == terms


def test_conditions():
    expected = Condition(Relation("x", "≤", "y"), False), Condition("divides", True)
    assert parse_conditions("x <= y and not `divides`", OPERANDS) == expected


@pytest.mark.parametrize("cell", ["z", "about 1", "within −1", "within 1.5 ULP", "x or", "(x)", "(0, 0, 0)", "1e9999"])
def test_anything_else_is_an_error(cell):
    for parse in (parse_results, parse_conditions, lambda cell, _: parse_inputs(cell)):
        with pytest.raises(CellError):
            parse(cell, OPERANDS)
