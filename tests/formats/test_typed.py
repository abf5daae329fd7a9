import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spec_impl.errors import UsageError
from spec_impl.formats import DTYPES, GROUPS, Real, exact_text, value_bits
from spec_impl.formats.typed import natural_dtype, read


def bits(text, dtype):
    return value_bits(DTYPES[dtype], read(text, DTYPES[dtype]).ranks.tolist())


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[("-0.0", -0.0), ("-0", -0.0), ("-inf", -math.inf), ("−∞", -math.inf), ("Infinity", math.inf)],
        *[("NaN", math.nan), ("-nan", -math.nan), ("np.inf", math.inf), ("1e-45", 1e-45), ("1E3", 1000), (" +2 ", 2)],
        *[("0x1.8p3", 12), ("-0x.8p-1", -0.25), ("−1", -1), ("1_000", 1000), (".5", 0.5), ("5.", 5), ("0.5f", 0.5)],
        *[
            ("2**31-1", 2**31 - 1),
            ("-2**2", -4),
            ("2^-149", 2**-149),
            ("1/3", 1 / 3),
            ("(1+2)*3", 9),
            ("1+eps", 1 + 2**-23),
        ],
        *[("max", np.finfo("f4").max), ("-MAX", np.finfo("f4").min), ("tiny", 2**-126), ("bits:0x3f800000", 1)],
    ],
)
def test_floats(text, value):
    assert bits(text, "float32") == f"0x{np.float32(value).view('u4'):08x}"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[("3+4j", 3 + 4j), ("3+4i", 3 + 4j), ("3 - 4I", 3 - 4j), ("j", 1j), ("-i", complex(0, -1)), ("2", 2)],
        *[("-0-0j", complex(-0.0, -0.0)), ("inf+nanj", complex(math.inf, math.nan)), ("1-infi", complex(1, -math.inf))],
        *[("(3+4j)*2**100", (3 + 4j) * 2**100), ("2*(1+1j)/4", 0.5 + 0.5j), ("bits:0x3f800000:0x0", 1)],
    ],
)
def test_complex_numbers(text, value):
    assert bits(text, "complex64") == " ".join(f"0x{part:08x}" for part in np.array([value], "c8").view("u4"))


@pytest.mark.parametrize(
    ("text", "value"),
    [("2**63-1", 2**63 - 1), ("min", -(2**63)), ("max-1", 2**63 - 2), ("0xff", 255), ("0b101", 5), ("1e18", 10**18)],
)
def test_integers_never_pass_through_a_float(text, value):
    assert read(text, DTYPES["int64"]).ranks.tolist() == [value]


def test_a_value_is_rounded_once():
    # Just above a tie of float32. Through float64 it would land on the tie, and go down.
    assert bits("1+2**-24+2**-80", "float32") == "0x3f800001"
    assert bits("bits:0x7fc1", "bfloat16") == "0x7fc1"


def test_only_a_rounded_value_has_a_note():
    assert read("[0.5, 3]", DTYPES["float16"]).notes == []
    assert read("0.1", DTYPES["float16"]).notes == ["0.1 was rounded to the nearest float16, 0.0999755859375"]


def test_lists():
    assert read("[[1, −2], [max, 2**3],]", DTYPES["int8"]).ranks[..., 0].tolist() == [[1, -2], [127, 8]]
    assert read("[[], []]", DTYPES["int8"]).ranks.shape == (2, 0, 1)


@pytest.mark.parametrize(
    ("text", "dtype", "cause"),
    [
        ("1,5", "float32", "ambiguous"),
        ("0x7f80", "bfloat16", "ambiguous"),
        ("min", "float32", "ambiguous"),
        ("010", "int32", "octal"),
        ("2**31", "int32", "runs from -2147483648 to 2147483647"),
        ("-1", "uint8", "out of range"),
        ("1e39", "float32", "the largest float32"),
        ("1e-46", "float32", "round to zero"),
        ("inf", "float8_e4m3fn", "no infinity"),
        ("9**9**9", "float64", "out of range"),
        ("1.5", "int32", "not an integer"),
        ("nan", "int32", "not an integer"),
        ("3+4j", "float32", "complex"),
        ("bits:0x17fc1", "bfloat16", "more bits"),
        ("bits:7fc1", "bfloat16", "bits:0x"),
        ("[[1], [2, 3]]", "int32", "same length"),
        ("[1, 2", "int32", "brackets"),
        ("[" * 500 + "]" * 500, "int32", "list"),
        ("[" + "1," * 2000 + "]", "int32", "at most"),
        *[
            (text, "float32", "cannot read")
            for text in ("", "abc", "1/0", "1 2", "_0", "1+_0", "2**0.5", "f(1)", "1\0")
        ],
    ],
)
def test_refusals_name_the_cause(text, dtype, cause):
    with pytest.raises(UsageError) as caught:
        read(text, DTYPES[dtype])
    assert cause in f"{caught.value} {caught.value.help}"


@given(st.text("0123456789.+-*/()[], ejxpinfmab_:", max_size=12), st.sampled_from(list(DTYPES.values())))
def test_any_text_is_read_or_refused(text, fmt):
    try:
        assert read(text, fmt).ranks.shape[-1] == fmt.parts
    except UsageError as error:
        assert str(error)


@given(st.floats(allow_nan=False))
def test_pythons_spellings_of_a_float_come_back(value):
    assert bits(repr(value), "float64") == bits(value.hex(), "float64") == f"0x{np.float64(value).view('u8'):016x}"


@pytest.mark.parametrize(
    ("texts", "dtype"),
    [
        (["-7", "2"], "int64"),
        (["min", "-1"], "int64"),
        (["2**31-1"], "int64"),
        (["1", "0.1"], "float32"),
        (["-0"], "float32"),
        (["2**-3"], "float32"),
        (["inf"], "float32"),
        (["[1, 2j]"], "complex64"),
    ],
)
def test_the_default_dtype(texts, dtype):
    assert natural_dtype(texts, [*GROUPS["integer"], *GROUPS["float"], *GROUPS["complex"]], False).name == dtype


def test_exact_digits():
    assert exact_text(Real(1, 3)) == "0." + "3" * 30 + "…"
    assert [exact_text(Real.of(value)) for value in (1000, -0.0, 0.375)] == ["1000", "-0", "0.375"]
