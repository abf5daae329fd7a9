"""Number formats, and the exact numbers that they decode to and round from."""

from spec_impl.formats.dtypes import BOOL, DTYPES, FLOAT32, FLOAT64, GROUPS, dtypes_named
from spec_impl.formats.exact import INFINITY, NAN, ONE, ZERO, Complex, Exact, Real, power_of_two
from spec_impl.formats.records import (
    ComplexFormat,
    FloatFormat,
    Format,
    IntFormat,
    Mask,
    Ranks,
    RealFormat,
    decode,
    decode_array,
    encode,
    encode_all,
)
from spec_impl.formats.text import array_text, part_bits, part_text, value_bits, value_text

__all__ = [
    "BOOL",
    "DTYPES",
    "FLOAT32",
    "FLOAT64",
    "GROUPS",
    "INFINITY",
    "NAN",
    "ONE",
    "ZERO",
    "Complex",
    "ComplexFormat",
    "Exact",
    "FloatFormat",
    "Format",
    "IntFormat",
    "Mask",
    "Ranks",
    "Real",
    "RealFormat",
    "array_text",
    "decode",
    "decode_array",
    "dtypes_named",
    "encode",
    "encode_all",
    "part_bits",
    "part_text",
    "power_of_two",
    "value_bits",
    "value_text",
]
