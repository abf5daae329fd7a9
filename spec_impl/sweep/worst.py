"""Keeping, of all the results of a sweep, those few that may have the greatest error."""

from dataclasses import replace

import numpy as np

from spec_impl.formats import FloatFormat, Index
from spec_impl.results import Accuracy
from spec_impl.spec.signature import Signature
from spec_impl.sweep.blocks import Block
from spec_impl.sweep.screens import MARGIN, Estimated

_MOST_TIED = 16  # in a block. More that are within the margin of the worst could raise the figure only by that margin.


class Tally:
    """Counts results by their estimated errors, and picks the worst for the reference to measure."""

    def __init__(self, signature: Signature) -> None:
        assert isinstance(signature.result, FloatFormat)
        self._operands, self._result = signature.fmt.part, signature.result
        self._measured = self._nearest = self._not_a_number = 0

    def pick(self, block: Block, estimated: Estimated) -> Index:
        """The places in the block of the worst normal results, and of the worst others."""
        fmt, errors, size = self._result, estimated.errors, np.abs(estimated.values)
        starts = np.array([axis.start for axis in block.axes])
        is_finite = size < float(fmt.largest) * (1 + 2.0**-fmt.precision)
        is_normal = is_finite & (size >= float(fmt.smallest_normal))
        if self._operands.is_subnormal(starts).any():  # a region has all subnormals, or none
            is_normal[:] = False
        margin = MARGIN * 2**fmt.precision
        count = int(np.count_nonzero(is_normal))
        self._measured += count
        if not errors.any():
            self._nearest += count
            return np.zeros(0, np.intp)
        self._nearest += int(np.count_nonzero(is_normal & (errors <= 0.5 + margin)))
        picked = []
        for chosen in (is_normal, is_finite & ~is_normal):
            if chosen.any() and (worst := np.fmax.reduce(errors, where=chosen, initial=0)):
                near = np.flatnonzero(chosen & (errors >= worst - 2 * margin))
                picked.append(near[np.argsort(-errors[near[: 2**12]], kind="stable")[:_MOST_TIED]])
        if not estimated.is_nearest.all():
            self._not_a_number += int(np.count_nonzero(is_normal & np.isnan(errors)))
        return np.concatenate([np.zeros(0, np.intp), *picked])

    def counted(self, record: Accuracy) -> Accuracy:
        return replace(
            record, measured=self._measured, correctly_rounded=self._nearest, not_a_number=self._not_a_number
        )
