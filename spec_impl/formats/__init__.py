"""Number formats: dtypes, ranks and ranges of them, rounding, and values as text in both directions."""

from spec_impl.exact.complex import Complex, Exact
from spec_impl.exact.numbers import INFINITY, NAN, ONE, ZERO, Real, power_of_two
from spec_impl.formats.digits import exact_text
from spec_impl.formats.dtypes import ADDED_SINCE_RELEASE_1, BOOL, DTYPES, FLOAT32, FLOAT64, GROUPS, dtypes_named
from spec_impl.formats.ranges import Accepted, Alternatives, every_nan, in_range, range_around
from spec_impl.formats.records import (
    ComplexFormat,
    FloatFormat,
    Format,
    Index,
    IntFormat,
    Mask,
    Ranks,
    RealFormat,
    decode,
    decode_array,
    encode,
    roundings,
)
from spec_impl.formats.text import (
    accepted_bits,
    accepted_text,
    array_text,
    part_bits,
    part_text,
    value_bits,
    value_text,
)

__all__ = [
    "ADDED_SINCE_RELEASE_1",
    "BOOL",
    "DTYPES",
    "FLOAT32",
    "FLOAT64",
    "GROUPS",
    "INFINITY",
    "NAN",
    "ONE",
    "ZERO",
    "Accepted",
    "Alternatives",
    "Complex",
    "ComplexFormat",
    "Exact",
    "FloatFormat",
    "Format",
    "Index",
    "IntFormat",
    "Mask",
    "Ranks",
    "Real",
    "RealFormat",
    "accepted_bits",
    "accepted_text",
    "array_text",
    "decode",
    "decode_array",
    "dtypes_named",
    "encode",
    "every_nan",
    "exact_text",
    "in_range",
    "part_bits",
    "part_text",
    "power_of_two",
    "range_around",
    "roundings",
    "value_bits",
    "value_text",
]
