import numpy as np
import pytest

from spec_impl.errors import UsageError
from spec_impl.formats import (
    DTYPES,
    GROUPS,
    Accepted,
    Real,
    accepted_bits,
    dtypes_named,
    part_bits,
    part_text,
    value_bits,
    value_text,
)


@pytest.mark.parametrize("fmt", GROUPS["float8"] + GROUPS["float"], ids=lambda fmt: fmt.name)
def test_text_and_bits_identify_the_value(fmt):
    sample = np.random.default_rng(0).integers(fmt.min_rank, fmt.max_rank, 500).tolist()
    for rank in [*sample, 0, -1, 1, fmt.min_rank, fmt.max_rank, fmt.last_number]:
        assert fmt.round(Real.of(float(part_text(fmt, rank)))) == rank
        assert int(part_bits(fmt, rank), 16) == fmt.to_array(np.array([[rank]])).view(f"uint{fmt.bits}")[0]


@pytest.mark.parametrize(
    ("dtype", "value", "text", "bits"),
    [
        ("float32", 0.1, "0.1", "0x3dcccccd"),
        ("float16", -0.0, "-0.0", "0x8000"),
        ("float16", 65504, "65504.0", "0x7bff"),
        ("float16", -np.nan, "-nan", "0xfe00"),
        ("int8", -2, "-2", "0xfe"),
        ("bool", True, "True", "0x01"),
        ("complex64", complex(3, -np.inf), "3-infj", "0x40400000 0xff800000"),
        ("complex64", complex(-0.0, 0.5), "-0+0.5j", "0x80000000 0x3f000000"),
    ],
)
def test_spelling(dtype, value, text, bits):
    ranks = DTYPES[dtype].from_array(np.array([value], dtype))[0]
    assert (value_text(DTYPES[dtype], ranks), value_bits(DTYPES[dtype], ranks)) == (text, bits)


@pytest.mark.parametrize(
    ("dtype", "ranges", "bits"),
    [
        ("float16", [(0x7C01, ~0x7C01)], "0x7c01..0x7fff or 0xfc01..0xffff"),
        ("float16", [(-1, 0)], "0x0000 or 0x8000"),
        ("float16", [(~0x3C02, ~0x3C00)], "0xbc00..0xbc02"),
        ("float16", [(-(2**15), 2**15 - 1)], "0x0000..0xffff"),
        ("int8", [(-2, 1)], "0x00..0x01 or 0xfe..0xff"),
        ("complex64", [(-1, 0), (0, 0)], "(0x00000000 or 0x80000000) 0x00000000"),
    ],
)
def test_the_bits_of_an_accepted_set(dtype, ranges, bits):
    assert accepted_bits(Accepted.from_ranges(DTYPES[dtype], [[ranges]])) == bits


@pytest.mark.parametrize("dtype", ["float8_e4m3fn", "float8_e5m2", "int8", "uint8"])
def test_the_bits_list_the_accepted_patterns_and_no_others(dtype):
    fmt = DTYPES[dtype]
    ranks = np.arange(fmt.ends[0], fmt.ends[1] + 1)
    for low, high in np.random.default_rng(0).choice(ranks, (100, 2)).tolist():
        accepted = Accepted.from_ranges(fmt, [[[(low, high)]]])
        ends = [[int(end, 16) for end in piece.split("..")] for piece in accepted_bits(accepted).split(" or ")]
        listed = [pattern for piece in ends for pattern in range(piece[0], piece[-1] + 1)]
        held = ranks[accepted.holds(ranks[:, None])].tolist()
        assert listed == sorted(int(part_bits(fmt, rank), 16) for rank in held)


@pytest.mark.parametrize("name", ["float16", " FP16 ", "half", "torch.float16", "np.half", "f16"])
def test_names_of_a_dtype(name):
    assert dtypes_named(name) == (DTYPES["float16"],)


def test_an_unknown_dtype_suggests_the_nearest():
    with pytest.raises(UsageError, match="unknown dtype `flaot32`") as caught:
        dtypes_named("flaot32")
    assert "float32" in caught.value.help
