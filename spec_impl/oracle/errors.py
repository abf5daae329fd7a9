"""The measured error of results: their distance in ULP from the exact values, before those are rounded."""

from dataclasses import dataclass

import numpy as np

from spec_impl.formats import FloatFormat, Index, Mask
from spec_impl.oracle.exact_values import Numbers, estimates_of
from spec_impl.oracle.marking import Marker, Returned, Variants, any_of
from spec_impl.spec.model import FLUSH

_HUGE = 1e300  # JSON has no infinity


@dataclass(frozen=True, eq=False)
class Errors:
    index: Index  # the input of each result that has an error
    ulps: Numbers  # NaN for a result that is NaN
    is_normal: Mask  # whether the exact value is normal, and no operand is subnormal
    is_nearest: Mask
    is_rounded: bool  # whether some exact value is not a float


def worst_share(marker: Marker, returned: Returned) -> tuple[float, int] | None:
    """The greatest error as a share of a MUST's bound, and its input. No bound is less than the rounding's error."""
    inputs, output, found = marker.inputs, marker.output, []
    may_be_flushed = any_of(inputs.subnormal_places().values(), len(inputs))
    # A row with other alternatives may accept what is far beyond its bound.
    musts = [item for item in marker.requirements if item.clause.level == "MUST" and len(item.row.results) == 1]
    for item in musts:
        bounded = [term for term in item.row.computed if term.distance is not None and not term.function]
        for term in bounded:
            exact = inputs.exact_values(output, item.covered)
            own = returned.take((item.covered & ~may_be_flushed)[returned.index] & ~returned.raised)
            distances = np.zeros(len(inputs))
            distances[item.covered] = estimates_of(inputs.distances(term, output, item.covered))
            with np.errstate(all="ignore"):
                bounds = np.fmax(distances[own.index], exact.distances(own.index, exact.least[own.index]))
                shares = np.nan_to_num(exact.distances(own.index, own.got) / bounds, posinf=_HUGE)
            if len(shares):
                found.append((float(shares.max()), int(own.index[shares.argmax()])))
    return max(found, default=None)


def errors_of(marker: Marker, returned: Returned, variants: Variants) -> Errors | None:
    """Returns the errors where a requirement compares the result with the reference, and no variant replaces it."""
    inputs, output = marker.inputs, marker.output
    if not isinstance(inputs.format_of(output).part, FloatFormat):
        return None
    compared = any_of((item.covered for item in marker.requirements if item.row.rounds_reference), len(inputs))
    replaced = (item.covered for item in marker.variant_rows if item.clause.variant in variants - {FLUSH})
    compared &= ~any_of(replaced, len(inputs))
    if not compared.any():
        return None
    exact = inputs.exact_values(output, compared)
    returned = returned.take((compared & (exact.size > 0))[returned.index] & ~returned.raised)
    index, got = returned.index, returned.got
    is_nearest = exact.is_nearest(index, got)
    is_rounded = bool(exact.errors(index, exact.least[index]).any())
    return Errors(index, exact.errors(index, got), inputs.is_normal(output, compared)[index], is_nearest, is_rounded)
