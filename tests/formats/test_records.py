"""The formats against MPFR, ml_dtypes and Python's integers."""

import math
import random
from fractions import Fraction

import gmpy2
import ml_dtypes
import numpy as np
import pytest

from spec_impl.formats import DTYPES, GROUPS, Complex, Real, decode, decode_array, encode

FLOATS = [*GROUPS["float8"], *GROUPS["float"]]
MODES = {"nearest": gmpy2.RoundToNearest, "down": gmpy2.RoundDown, "up": gmpy2.RoundUp}


def each(formats):
    return pytest.mark.parametrize("fmt", formats, ids=lambda fmt: fmt.name)


def patterns(fmt, most=1 << 16):
    """Every bit pattern, or a sample with the edges of each class, in ml_dtypes' or NumPy's own type."""
    unsigned, info = f"uint{fmt.bits}", ml_dtypes.finfo(fmt.name)
    if 1 << fmt.bits <= most:
        return np.arange(1 << fmt.bits).astype(unsigned).view(fmt.name)
    edges = np.array([0, info.smallest_normal, 1, info.max, np.inf], fmt.name)
    near = [np.concatenate([edges, -edges]).view(f"int{fmt.bits}") + step for step in (-1, 0, 1)]
    sample = np.random.default_rng(0).integers(0, 1 << fmt.bits, 1000, unsigned)
    return np.concatenate([*(item.view(unsigned) for item in near), sample]).view(fmt.name)


@np.errstate(invalid="ignore")
def floats(array):
    return array.astype(np.float64).tolist()


def hard_cases(fmt):
    """Values of the format, the ties above them, numbers just either side of both, and numbers out of range."""
    info, rng = ml_dtypes.finfo(fmt.name), random.Random(0)
    for value in filter(math.isfinite, floats(patterns(fmt, 256))):
        exponent = max(math.frexp(value)[1] - 1, info.minexp) if value else info.minexp
        ulp = Fraction(2) ** (exponent - info.nmant) * (-1 if value < 0 else 1)
        for offset in (0, ulp / 2):
            yield from (Fraction(value) + offset + nudge * ulp / 3**80 for nudge in (-1, 0, 1))
        yield Fraction(value) + ulp * Fraction(rng.randrange(997), 997)
    yield from (sign * Fraction(10) ** power for sign in (1, -1) for power in (-400, 400))


@each(FLOATS)
@pytest.mark.parametrize("rounding", MODES)
def test_rounding_agrees_with_mpfr(fmt, rounding):
    info = ml_dtypes.finfo(fmt.name)
    largest = float(info.max)
    limits = {"precision": info.nmant + 1, "emin": info.minexp - info.nmant + 1, "emax": info.maxexp}
    for value in hard_cases(fmt):
        with gmpy2.context(**limits, subnormalize=True, round=MODES[rounding]):
            expected = float(gmpy2.mpfr(gmpy2.mpq(value)))
        if not fmt.has_infinity and abs(expected) > largest:
            inward = rounding == ("down" if value > 0 else "up")
            expected = math.copysign(largest, expected) if inward else math.nan
        unreduced = Real(abs(value.numerator) * 3, value.denominator * 3, value < 0)
        assert repr(float(fmt.nearest(unreduced, rounding))) == repr(expected), value


@each(FLOATS)
def test_patterns_decode_as_in_ml_dtypes(fmt):
    array = patterns(fmt)
    ranks, expected = fmt.from_array(array.view(fmt.carrier)), floats(array)
    values = decode_array(fmt, ranks).tolist()
    assert [repr(float(value)) for value in values] == list(map(repr, expected))
    assert [value.negative for value in values] == (array.view(f"int{fmt.bits}") < 0).tolist()
    assert fmt.to_array(ranks).tobytes() == array.tobytes()
    assert fmt.is_nan(ranks[:, 0]).tolist() == list(map(math.isnan, expected))
    normal = float(ml_dtypes.finfo(fmt.name).smallest_normal)
    assert fmt.is_subnormal(ranks[:, 0]).tolist() == [0 < abs(value) < normal for value in expected]

    numbers = ~fmt.is_nan(ranks[:, 0])
    assert [fmt.round(value) for value in values if not value.is_nan] == ranks[numbers, 0].tolist()
    assert fmt.to_array(fmt.negate(ranks[numbers])).tobytes() == (-array[numbers]).tobytes()
    in_order = np.array(expected)[numbers][np.argsort(ranks[numbers, 0])]
    assert (in_order[:-1] <= in_order[1:]).all()


@each(FLOATS[:4])
@np.errstate(all="ignore")
def test_narrowing_agrees_with_ml_dtypes(fmt):
    wide = np.concatenate([patterns(DTYPES["float32"]), patterns(DTYPES["float16"])[::16].astype(np.float32)])
    got = [repr(float(fmt.nearest(Real.of(value)))) for value in floats(wide)]
    assert got == list(map(repr, floats(wide.astype(fmt.name))))


@each(FLOATS)
def test_constants(fmt):
    info = ml_dtypes.finfo(fmt.name)
    got = fmt.unit_roundoff * 2, fmt.smallest_subnormal, fmt.smallest_normal, fmt.largest
    assert list(map(float, got)) == list(map(float, (info.eps, info.smallest_subnormal, info.tiny, info.max)))
    assert fmt.to_array(np.array([[fmt.quiet_nan]])).tobytes() == np.array([np.nan], fmt.name).tobytes()


@each(GROUPS["integer"])
def test_integers_wrap(fmt):
    assert tuple(int(fmt.decode(rank)) for rank in fmt.ends) == (np.iinfo(fmt.name).min, np.iinfo(fmt.name).max)
    for value in [sign * 2**power + step for sign in (1, -1) for power in range(70) for step in (-1, 0, 1)]:
        low_bytes = value.to_bytes(16, "little", signed=True)[: fmt.bits // 8]
        expected = int.from_bytes(low_bytes, "little", signed=fmt.is_signed)
        rank = fmt.round(Real.of(value))
        assert int(fmt.decode(rank)) == fmt.to_array(np.array([[rank]])).item() == expected
        assert fmt.from_array(np.array([expected], fmt.name)).tolist() == [[rank]]
    with pytest.raises(ZeroDivisionError):
        fmt.round(Real(1) / 0)


@pytest.mark.parametrize(("rounding", "oracle"), [("nearest", round), ("down", math.floor), ("up", math.ceil)])
def test_fractions_round_to_integers(rounding, oracle):
    for value in (Fraction(top, 4) for top in range(-20, 21)):
        assert DTYPES["int8"].round(Real.of(value), rounding) == oracle(value)


def test_a_bool_that_is_neither_0_nor_1_stays_visible():
    assert DTYPES["bool"].from_array(np.array([0, 1, 255], np.uint8).view(bool)).tolist() == [[0], [1], [255]]


@each(GROUPS["complex"])
@pytest.mark.parametrize("index", [np.s_[:], np.s_[:, ::-2], np.s_[1, 1, ...], np.s_[:0]])
def test_complex_arrays_in_any_layout(fmt, index):
    array = (np.arange(6).reshape(2, 3) * (0.1 - 3j) + 1).astype(fmt.name)[index]
    ranks = fmt.from_array(array)
    values = decode_array(fmt, ranks)
    assert values.shape == fmt.to_array(ranks).shape == array.shape
    assert (fmt.to_array(ranks) == array).all()
    assert [complex(*map(float, value.parts)) for value in values.flat] == array.ravel().tolist()
    assert [encode(fmt, decode(fmt, pair)) for pair in ranks.reshape(-1, 2).tolist()] == ranks.reshape(-1, 2).tolist()


def test_a_real_value_gains_an_imaginary_zero():
    assert encode(DTYPES["complex64"], Real(2)) == encode(DTYPES["complex64"], Complex(Real(2), Real(0)))
