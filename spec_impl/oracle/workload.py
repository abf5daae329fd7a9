"""Whether a row operator's reference can judge a long row in reasonable time."""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from spec_impl.oracle.inputs import Operands
from spec_impl.oracle.judge import Judge
from spec_impl.oracle.permitted import permitted
from spec_impl.oracle.rows import RowInputs
from spec_impl.spec.signature import Signature

_LENGTHS = (64, 128, 256)
# The extra work for each doubling of the length is twice the last if the reference is linear, and four times if not.
_MOST_GROWTH = 2.5


def is_quadratic(signature: Signature, output: str, row_of: Callable[[int], Operands]) -> bool:
    """Whether the work grows with the square of a row's length, as when each element sums the whole row again.

    The work is counted in function calls and not in seconds, so that every machine checks the same rows.
    """

    def count_calls(row: Operands) -> int:
        calls = 0

        def count(*_: object) -> None:
            nonlocal calls
            calls += 1

        sys.setprofile(count)
        try:
            _judged(signature, output, row)
        finally:
            sys.setprofile(None)
        return calls

    rows = [row_of(length) for length in _LENGTHS]
    for row in rows:  # a reference that never ends is stopped only if it is not profiled. This fills any caches too
        _judged(signature, output, row)
    with ThreadPoolExecutor(1) as thread:  # of its own, so that a profiler on this one is left alone
        short, middle, long = thread.map(count_calls, rows)
    return long - middle > _MOST_GROWTH * max(middle - short, _LENGTHS[0])


def has_growing_numbers(signature: Signature, output: str, row_of: Callable[[int], Operands]) -> bool:
    """Whether the exact values grow with the row, as running products of 8 do. A long row of those takes gigabytes."""
    short, long = (_judged(signature, output, row_of(length)).most_bits(output) for length in _LENGTHS[:2])
    return long - short >= _LENGTHS[0]


def _judged(signature: Signature, output: str, row: Operands) -> RowInputs:
    inputs = RowInputs(signature, output, [row])
    permitted(Judge(signature.operator.clauses, inputs, output), flushes=False)
    return inputs
