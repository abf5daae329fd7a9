"""The measured error of results: their distance in ULP from the exact values, before those are rounded."""

from dataclasses import dataclass

import numpy as np

from spec_impl.formats import FloatFormat, Index, Mask
from spec_impl.oracle.exact_values import Numbers
from spec_impl.oracle.marking import Marker, Returned, Variants, any_of
from spec_impl.spec.model import FLUSH


@dataclass(frozen=True, eq=False)
class Errors:
    index: Index  # the input of each result that has an error
    ulps: Numbers  # NaN for a result that is NaN
    is_normal: Mask  # whether the exact value is normal, and no operand is subnormal
    is_nearest: Mask
    is_rounded: bool  # whether some exact value is not a float


def errors_of(marker: Marker, returned: Returned, variants: Variants) -> Errors | None:
    """Where a requirement compares the result with the reference, and no variant puts another result in its place."""
    inputs, output = marker.inputs, marker.output
    if not isinstance(inputs.format_of(output).part, FloatFormat):
        return None
    compared = any_of((item.covered for item in marker.requirements if item.row.rounds_reference), len(inputs))
    replaced = (item.covered for item in marker.variant_rows if item.clause.variant in variants - {FLUSH})
    if not (compared := compared & ~any_of(replaced, len(inputs))).any():
        return None
    exact = inputs.exact_values(output, compared)
    returned = returned.take((compared & (exact.size > 0))[returned.index] & ~returned.raised)
    index, got = returned.index, returned.got
    is_nearest = np.asarray(((exact.least[index] <= got) & (got <= exact.greatest[index])).all(axis=1))
    is_rounded = bool(exact.errors(index, exact.least[index]).any())
    return Errors(index, exact.errors(index, got), inputs.is_normal(output, compared)[index], is_nearest, is_rounded)
