"""The formats that lack NaN, or a zero and a sign, against ml_dtypes."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from spec_impl.errors import UsageError
from spec_impl.formats import DTYPES, GROUPS, Accepted, Real, accepted_bits, accepted_text, decode_array, value_bits
from spec_impl.formats.typed import read
from spec_impl.oracle.estimates import as_numbers, nearest_ranks
from spec_impl.oracle.exact_values import ExactValues
from spec_impl.spec.classes import Class

E2M1, E8M0 = GROUPS["microscaling"]
both = pytest.mark.parametrize("fmt", [E2M1, E8M0], ids=lambda fmt: fmt.name)


def every_value(fmt):
    return np.arange(1 << fmt.bits).astype(np.uint8).view(fmt.name).astype(float)


def boundaries(fmt):
    """Each value, each tie, the tie past each end, and the float64s beside all those, in both signs."""
    sizes = np.unique(np.abs(every_value(fmt)))
    sizes = sizes[np.isfinite(sizes)]
    sizes = np.r_[sizes[0] / 2, sizes, 2.0 ** math.frexp(sizes[-1])[1]]
    exact = np.r_[sizes, (sizes[1:] + sizes[:-1]) / 2, 0, 1e-300, 1e300, np.inf]
    near = np.r_[exact, np.nextafter(exact, 0), np.nextafter(exact, np.inf)]
    return np.r_[near, -near]


@both
def test_every_pattern_decodes_as_in_ml_dtypes(fmt):
    codes, expected = np.arange(1 << fmt.bits).astype(np.uint8), list(map(repr, every_value(fmt).tolist()))
    ranks = fmt.from_array(codes)
    assert sorted(ranks[:, 0]) == list(range(fmt.ends[0], fmt.ends[1] + 1))
    assert [repr(float(value)) for value in decode_array(fmt, ranks)] == expected
    assert list(map(repr, as_numbers(fmt, ranks).tolist())) == expected
    assert (nearest_ranks(fmt, every_value(fmt)) == ranks).all()
    assert fmt.to_array(ranks).tobytes() == codes.tobytes()
    assert [int(value_bits(fmt, rank), 16) for rank in ranks] == codes.tolist()
    info, limits = ml_dtypes.finfo(fmt.name), (fmt.smallest_subnormal, fmt.smallest_normal, fmt.largest)
    assert list(map(float, limits)) == list(map(float, (info.smallest_subnormal, info.tiny, info.max)))


@both
@np.errstate(all="ignore")
def test_every_boundary_rounds_as_in_ml_dtypes(fmt):
    numbers = boundaries(fmt)
    expected, values = fmt.from_array(numbers.astype(fmt.name)), list(map(Real.of, numbers.tolist()))
    assert list(map(fmt.round, values)) == expected[:, 0].tolist()
    exact = ExactValues(fmt, len(values))
    exact.learn(np.ones(len(values), bool), values)
    assert (exact.least == expected).all()
    has_neighbour = (numbers > 0) | fmt.is_signed
    assert (nearest_ranks(fmt, numbers) == expected)[has_neighbour].all()


@both
@pytest.mark.parametrize("bound", ["-100", "-1", "0", "1e-50", "1", "4", "1e50"])
def test_a_class_holds_the_values_that_compare_so(fmt, bound):
    ranks, values = fmt.from_array(np.arange(1 << fmt.bits).astype(np.uint8))[:, 0], every_value(fmt)
    for relation, compare in {"<": np.less, "=": np.equal, "≥": np.greater_equal}.items():
        inside = Class(limits=((relation, Fraction(bound)),)).contains(fmt, ranks)
        assert (inside == compare(values, float(bound))).all()


def test_a_class_that_a_format_lacks_is_empty():
    assert not any(Class(name).ranges(E2M1) for name in ("nan", "qnan", "snan", "±∞"))
    assert not any(Class(name).ranges(E8M0) for name in ("±0", "sign -", "-nan", "±∞", "subnormal"))


@pytest.mark.parametrize(
    ("fmt", "rank", "text", "bits"),
    [
        (E2M1, 7, "4.0 to 6.0", "0x6..0x7"),
        (E8M0, 0, "5.877471754111438e-39 to 1.1754943508222875e-38", "0x00..0x01"),
        (E8M0, 255, "nan", "0xff"),
    ],
)
def test_a_range_stops_at_the_ends(fmt, rank, text, bits):
    accepted = Accepted.exactly(fmt, np.array([[[rank]]]), ulps=1).either_zero()
    assert (accepted_text(accepted), accepted_bits(accepted)) == (text, bits)


@pytest.mark.parametrize(
    ("dtype", "text", "why"),
    [
        ("float4_e2m1fn", "nan", "has no NaN"),
        ("float4_e2m1fn", "7", "the largest float4_e2m1fn is 6.0"),
        ("float4_e2m1fn", "bits:0x10", "more bits"),
        ("float8_e8m0fnu", "0", "has no zero"),
        ("float8_e8m0fnu", "-1", "has no sign"),
        ("float8_e8m0fnu", "inf", "has no infinity"),
        ("float8_e8m0fnu", "1e-50", "the smallest float8_e8m0fnu is 5.877"),
    ],
)
def test_a_value_that_a_format_lacks_cannot_be_typed(dtype, text, why):
    with pytest.raises(UsageError, match=why):
        read(text, DTYPES[dtype])
