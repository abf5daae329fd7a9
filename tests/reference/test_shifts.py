"""The reference's shifts, against Python's."""

import itertools

import pytest

from spec_impl.formats import DTYPES, Real
from spec_impl.reference.shifts import bitwise_left_shift, bitwise_right_shift


@pytest.mark.parametrize("name", ["int8", "uint8", "int64"])
def test_capping_the_count_changes_no_result(name):
    fmt = DTYPES[name]
    for x, y in itertools.product([fmt.min_rank, fmt.min_rank // 3, 0, 1, fmt.max_rank], range(128)):
        operands = Real.of(x), Real.of(y), fmt
        assert (fmt.round(bitwise_left_shift(*operands)) - (x << y)) % 2**fmt.bits == 0, (x, y)
        assert fmt.round(bitwise_right_shift(*operands)) == x >> y, (x, y)
