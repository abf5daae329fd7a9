"""The four roundings, against NumPy's and Python's."""

import numpy as np
import pytest
from reference.samples import SPECIAL, exact

from spec_impl.reference import rounding as rfc

QUARTERS = np.concatenate([np.arange(-12, 13) / 4, 2.0**51 + np.arange(-4, 5) / 2, [2.0**52 + 1, 1e300]])
VALUES = np.concatenate([SPECIAL, QUARTERS, *(np.nextafter(QUARTERS, end) for end in (-np.inf, np.inf))])


@pytest.mark.parametrize("name", ["floor", "ceil", "trunc", "round"])
def test_ties_and_their_neighbours(name):
    for x, expected in zip(VALUES.tolist(), getattr(np, name)(VALUES).tolist(), strict=True):
        assert repr(float(getattr(rfc, name)(exact(x)))) == repr(expected), x


@pytest.mark.parametrize("decimals", [-2, 1, 3, 10])
def test_decimals_round_as_in_python(decimals):
    for x in [*VALUES.tolist(), 0.15, 2.675, 0.0625, -0.0004, 150.0, -250.0]:
        if abs(x) != np.finfo(float).max:  # where Python may raise
            assert repr(float(rfc.round(exact(x), decimals))) == repr(round(x, decimals)), x
