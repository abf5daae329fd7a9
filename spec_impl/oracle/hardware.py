"""RFC 38: what TF32 does to the operands of a contraction."""

import numpy as np

from spec_impl.allowances import NARROW_SUMS, TF32, TF32_LOST_BITS, TF32_UNIT
from spec_impl.formats import FLOAT32, FloatFormat, Format, Mask, Ranks
from spec_impl.oracle.estimates import Numbers, as_numbers

_LOST = 2**TF32_LOST_BITS - 1


def allowance_for(fmt: Format) -> str | None:
    """Returns the allowance that widens the bound of a contraction in this dtype, if one does."""
    if isinstance(fmt, FloatFormat) and fmt.bits == 16:
        return NARROW_SUMS
    return TF32 if fmt.part is FLOAT32 else None


def lost_in_tf32(fmt: Format, ranks: Ranks) -> Numbers:
    """Returns the size of each finite operand's low bits. Rounding them away loses no more than dropping them.

    A tensor core aligns a subnormal as it does the smallest normal number, so that may lose as much.
    """
    magnitudes = FLOAT32.magnitude(ranks)
    lost: Numbers = np.abs(as_numbers(fmt, magnitudes) - as_numbers(fmt, magnitudes & ~_LOST))
    lost[FLOAT32.is_subnormal(ranks).any(axis=-1)] += 2 * TF32_UNIT * float(FLOAT32.smallest_normal)
    return lost


def overflows_tf32(ranks: Ranks) -> Mask:
    """Returns which finite operands become infinite, if they are rounded."""
    return np.asarray((FLOAT32.magnitude(ranks) >= FLOAT32.max_rank - _LOST // 2).any(axis=-1))
