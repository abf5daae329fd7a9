"""A finding says how wrong a value is and what the failure needs. The worst comes first, and one cause makes one."""

import numpy as np
import pytest

from spec_impl.check.distances import farthest
from spec_impl.formats import DTYPES, Accepted
from spec_impl.results import Counterexample, Distance, Result
from spec_impl.results.summary import findings, unchecked


def broken(clause, steps=1, needs=(), verdict="fail"):
    example = Counterexample(got={"text": "1"}, expected={"text": "2"}, call="sgn(1)", needs=list(needs))
    return Result(clause, "sgn", "float32", verdict, 2, 1, counterexample=example, farthest=Distance(steps=steps))


@pytest.mark.parametrize(
    ("dtype", "expected", "got", "words"),
    [
        ("float32", 1.0, 1 + 2**-22, "2 ULP"),
        ("float32", 0.0, -0.0, "the sign of a zero"),
        ("float32", 1.0, np.nan, "the kind of value (finite, infinite or NaN)"),
        ("int8", 100, -100, "200"),
        ("int64", 2**63 - 1, -(2**63), "1.8e+19"),
    ],
)
def test_distances(dtype, expected, got, words):
    fmt = DTYPES[dtype]
    expected, got = (fmt.from_array(np.array([value], dtype)) for value in (expected, got))
    assert str(farthest(Accepted.exactly(fmt, expected[:, None]), got)) == words


def test_the_worst_is_first():
    results = [
        broken("sgn.a", 9, verdict="warn"),
        broken("sgn.b"),
        broken("sgn.c", 5),
        broken("sgn.d", verdict="crash"),
    ]
    assert [finding.subject for finding in findings(results)] == ["sgn.d", "sgn.c", "sgn.b", "sgn.a"]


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
