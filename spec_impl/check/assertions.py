"""Python source that tests whether a value, called `got`, is among those that a clause accepts."""

from collections.abc import Sequence

import numpy as np

from spec_impl.formats import Accepted, FloatFormat, Format, RealFormat, in_range, part_bits
from spec_impl.targets import source
from spec_impl.targets.adapter import is_narrow


def assertion(accepted: Accepted) -> str:
    """Returns the test for what the first input accepts."""
    return " or ".join(_test(accepted.fmt, ranges) for ranges in accepted.alternatives()) or "False"


def _test(fmt: Format, ranges: Sequence[tuple[int, int]]) -> str:
    """Source that is true if `got` is in these ranges."""
    names = ["got"] if fmt.parts == 1 else ["got.real", "got.imag"]
    tests = [_part_test(fmt.part, name, *ends) for name, ends in zip(names, ranges, strict=True)]
    tests = [test for test in tests if test != "True"] or ["True"]
    return " and ".join(f"({test})" if " or " in test and len(tests) > 1 else test for test in tests)


def _part_test(fmt: RealFormat, got: str, low: int, high: int) -> str:
    if (low, high) == fmt.ends:
        return "True"
    if is_narrow(fmt) and fmt.bits <= 8:  # read as bits
        every = np.arange(fmt.ends[0], fmt.ends[1] + 1)
        ranks = every[in_range(every, np.array([low]), np.array([high]))].tolist()
        return f"{got} in [{', '.join(part_bits(fmt, rank) for rank in ranks)}]"
    if low > high:
        first, last = high + 1, low - 1
        every_number = isinstance(fmt, FloatFormat) and (first, last) == (~fmt.last_number, fmt.last_number)
        return f"np.isnan({got})" if every_number else f"not ({_part_test(fmt, got, first, last)})"
    if not isinstance(fmt, FloatFormat):
        return f"{got} == {low - fmt.zero}" if low == high else f"{low - fmt.zero} <= {got} <= {high - fmt.zero}"
    tests, negative = [], f"np.signbit({got})"
    if low < ~fmt.last_number:
        tests.append(f"np.isnan({got}) and {negative}")
    if high > fmt.last_number:
        tests.append(f"np.isnan({got}) and not {negative}")
    low, high = max(low, ~fmt.last_number), min(high, fmt.last_number)
    if low <= high:
        least, most = (source.number(float(fmt.decode(rank))) for rank in (low, high))
        test = f"{got} == {most}" if low == high or (low, high) == (-1, 0) else f"{least} <= {got} <= {most}"
        # A comparison does not tell the zeros apart.
        tests.append(f"{test} and not {negative}" if low == 0 else f"{test} and {negative}" if high == -1 else test)
    return " or ".join(tests)
