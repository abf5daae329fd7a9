"""Whether a row operator's reference can judge a long row in reasonable time."""

import sys
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import numpy as np

from spec_impl.oracle.estimates import nearest_ranks
from spec_impl.oracle.inputs import Operands
from spec_impl.oracle.permitted import permitted
from spec_impl.oracle.row_tables import judge_of_rows
from spec_impl.oracle.rows import length_of
from spec_impl.spec.signature import Signature

_LENGTHS = (64, 128, 256)
# The extra work for each doubling of the length is twice the last if the reference is linear, and four times if not.
_MOST_GROWTH = 2.5
_LONGEST_GROWING = 2**12 + 2**7


def can_judge(signature: Signature, output: str, length: int) -> bool:
    return length <= _LENGTHS[-1] + 1 or length <= _longest(signature, output)


@lru_cache(maxsize=8)
def _longest(signature: Signature, output: str) -> float:
    def row_of(length: int) -> Operands:
        def values(name: str) -> np.ndarray:
            fmt, own = signature.format_of(name), length_of(signature, name, length)
            return nearest_ranks(fmt, 2.0 + np.arange(own)[None] % 3)

        return {name: values(name) for name in signature.operator.names_for(output)}

    rows = [row_of(length) for length in _LENGTHS]
    # A reference that never ends is stopped only if it is not profiled, so this comes first. It fills any caches too.
    short, middle, _ = (_most_bits(signature, output, row) for row in rows)
    if _is_quadratic(signature, output, rows):
        return 0
    # The exact values may grow with the row, as running products do. A long row of those takes gigabytes.
    return _LONGEST_GROWING if middle - short >= _LENGTHS[0] else np.inf


def _is_quadratic(signature: Signature, output: str, rows: list[Operands]) -> bool:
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
            _most_bits(signature, output, row)
        finally:
            sys.setprofile(None)
        return calls

    with ThreadPoolExecutor(1) as thread:  # of its own, so that a profiler on this one is left alone
        short, middle, long = thread.map(count_calls, rows)
    return long - middle > _MOST_GROWTH * max(middle - short, _LENGTHS[0])


def _most_bits(signature: Signature, output: str, row: Operands) -> int:
    """Judges the row, and returns the length of its longest exact value."""
    judge = judge_of_rows(signature, output, row)
    permitted(judge, flushes=False)
    return judge.inputs.most_bits(output)
