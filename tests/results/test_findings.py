"""A finding says how wrong a value is and what the failure needs. The worst comes first, and one cause makes one."""

from dataclasses import replace

import numpy as np
import pytest

from spec_impl.check.distances import error_of
from spec_impl.formats import DTYPES, Accepted
from spec_impl.results import Counterexample, Result
from spec_impl.results.summary import findings, unchecked


def broken(clause, error=1, needs=(), verdict="fail", reach="everyday"):
    values = {"got": {"text": "1"}, "expected": {"text": "2"}}
    example = Counterexample(**values, call=clause, needs=list(needs), error=error, reach=reach)
    return Result(clause, "sgn", "float32", verdict, 2, 1, counterexample=example)


@pytest.mark.parametrize(
    ("dtype", "low", "high", "got", "words", "fraction"),
    [
        ("float32", 1.0, 1.0, 1 + 2**-22, "2 steps of float32 from the true result, 1.0", 2.4e-7),
        (
            "float16",
            1.5 - 2**-8,
            1.5 + 2**-8,
            1.5 + 5 * 2**-10,
            "5 steps of float16 from the true result, about 1.5",
            0.0033,
        ),
        ("float32", 9.0, 11.0, 12.0, "20.0% from the true result, about 10.0", 0.2),
        ("float32", -1.0, 1.0, 1.5, "above every accepted value", 1),
        ("float32", 0.0, 0.0, -0.0, "a zero of the wrong sign", 0),
        ("float32", np.inf, np.inf, -np.inf, "an infinity of the wrong sign", 1),
        ("float32", 1.0, 1.0, np.nan, "NaN, where the result is a number", 1),
        ("float32", np.nan, np.nan, 0.0, "a number, where the result is NaN", 1),
        ("int8", 100, 100, -100, "200 too low", 1),
    ],
)
def test_an_error_is_measured_from_the_true_result(dtype, low, high, got, words, fraction):
    fmt = DTYPES[dtype]
    low, high, got = fmt.from_array(np.array([low, high, got], dtype))
    assert error_of(Accepted(fmt, low[None, None], high[None, None]), got) == (words, fraction)


def test_the_widest_reach_is_first_and_then_the_worst():
    results = [
        broken("sgn.rare", reach="rare", verdict="crash"),
        broken("sgn.inexact", 1e-6, verdict="warn"),
        broken("sgn.edge", 1, reach="edge"),
        broken("sgn.loud", verdict="crash"),
        broken("sgn.advised", 0.5, verdict="warn"),
        broken("sgn.small", 1e-6),
        broken("sgn.large", 0.2),
    ]
    assert [(item.subject.removeprefix("sgn."), item.shown.reach) for item in findings(results)] == [
        ("large", "everyday"),
        ("advised", "everyday"),
        ("small", "everyday"),
        ("loud", "edge"),
        ("edge", "edge"),
        ("inexact", "edge"),
        ("rare", "rare"),
    ]


def test_one_unusual_call_that_fails_in_several_operators_is_one_finding():
    results = [
        replace(broken("conventions.shape", reach=reach), op=op)
        for op, reach in zip("abcd", ["rare"] * 2 + ["everyday"] * 2, strict=True)
    ]
    assert [(item.shown.op, item.elsewhere) for item in findings(results)] == [("c", ()), ("d", ()), ("a", ("b",))]


def test_operators_that_give_one_wrong_dtype_for_another_are_one_finding():
    results = [
        replace(broken("conventions.dtype"), op=op, dtype=dtype)
        for op, dtype in [("a", "int8"), ("b", "int8"), ("c", "bfloat16")]
    ]
    assert [(item.shown.op, item.elsewhere) for item in findings(results)] == [("a", ("b",)), ("c", ())]


def test_wrong_sums_of_right_gradients_are_one_finding():
    results = [replace(broken("conventions.grad-broadcast"), op=op) for op in ("a", "b", "sgn")]
    found = findings([*results, broken("sgn.grad")])
    assert [(item.shown.op, item.elsewhere) for item in found] == [("a", ("b",)), ("sgn", ()), ("sgn", ())]


def test_failures_with_the_same_needs_are_one_finding():
    strided = [broken(clause, needs=["permuted axes"]) for clause in ("sgn.positive", "sgn.negative")]
    found = findings([*strided, broken("sgn.nan"), broken("sgn.zero")])
    assert [(finding.subject, finding.also) for finding in found] == [
        ("sgn.positive", ("sgn.negative",)),
        ("sgn.nan", ()),
        ("sgn.zero", ()),
    ]


def test_each_refusal_is_shown_with_its_own_reason():
    refused = {
        "out=": "TypeError: round() got an unexpected keyword argument 'out'",
        "decimals=3": "TypeError: round() got an unexpected keyword argument 'decimals'",
    }
    lines = list(unchecked([Result("round.value", "round", "float32", "pass", 1, refused=refused)]))
    assert lines == [f"not checked: {feature}: {reason}" for feature, reason in refused.items()]
