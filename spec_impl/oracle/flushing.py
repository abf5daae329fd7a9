"""All that `conventions.flush-subnormals` permits, and when a target is taken to flush.

Each subnormal operand, intermediate or result may be kept or replaced by zero. That excuses a great deal, so it is only
considered if it explains one of the target's results. `Judge` also asks that no plain fault give the same result.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import combinations

import numpy as np

from spec_impl.calls import Call
from spec_impl.formats import Accepted, FloatFormat, Format, Mask, Ranks, in_range
from spec_impl.oracle.inputs import Inputs
from spec_impl.oracle.marking import Marker, Returned, Variants, any_of
from spec_impl.spec.model import FLUSH


def zeroed(fmt: Format, ranks: Ranks) -> Ranks:
    """Returns the values, with the zero of the same sign for each subnormal."""
    return np.where(fmt.part.is_subnormal(ranks), ranks >> 63, ranks)


def holds_flushed(accepted: Accepted, got: Ranks) -> Mask:
    """Whether each value is accepted, if a zero may stand for a subnormal."""
    if not isinstance(part := accepted.fmt.part, FloatFormat):
        return accepted.holds(got)
    low, high = accepted.low, accepted.high
    has_subnormal = ((low < part.normal_rank) & (high > 0)) | ((low < -1) & (high > ~part.normal_rank))
    values = got[:, None, :]
    inside = in_range(values, low, high) | (has_subnormal & ((values == 0) | (values == -1)))
    return np.asarray(inside.all(axis=2).any(axis=1))


def could_be_flushed(fmt: Format, got: Ranks) -> bool:
    """Whether any of these values has a zero in it. Under a prose clause, only such a value shows flushing."""
    return isinstance(fmt.part, FloatFormat) and bool(np.isin(got, (0, -1)).any())


def meets_subnormal(call: Call, accepted: Iterable[Accepted]) -> bool:
    """Whether an operand or the result is subnormal. A range that holds a zero as well needs no excuse."""
    return any(item.fmt.part.is_subnormal(item.ranks).any() for item in call.operands.values()) or any(
        (
            ((item.low > 0) & item.fmt.part.is_subnormal(item.low))
            | ((item.high < -1) & item.fmt.part.is_subnormal(item.high))
        ).any()
        for item in accepted
    )


def ways_to_flush(inputs: Inputs) -> Iterator[tuple[Mask, Inputs]]:
    """For each set of places: the inputs in which all hold a subnormal, and those inputs with zeros there."""
    subnormal = inputs.subnormal_places()
    for size in range(1, len(subnormal) + 1):
        for places in combinations(subnormal, size):
            if (chosen := np.all([subnormal[place] for place in places], axis=0)).any():
                yield chosen, inputs.changed(chosen, places, zeroed)


class Flushing:
    """Flushing under table clauses, where each input is judged again with zeros for its subnormals."""

    def __init__(self, marker: Marker) -> None:
        self._marker = marker

    def evidence(self, wrong: Returned, variants: Variants) -> Returned:
        """The values that flushing explains, and no other variant does. A row that accepts anything explains none."""
        marks = self._marker.by_rows(wrong, variants)
        wrong = wrong.take(any_of((item.wrong for item in marks.values()), len(wrong)))
        rows = [item for item in self._marker.variant_rows if item.clause.variant == FLUSH and item.row.judges]
        explained = [self.excused(wrong, variants)["MUST"], *(item.satisfied(wrong) for item in rows)]
        return wrong.take(any_of(explained, len(wrong)))

    def excused(self, returned: Returned, variants: Variants) -> dict[str, Mask]:
        """For each level, the values that are right once some subnormal operands, or the result, are taken as zero."""
        excused = {level: np.zeros(len(returned), bool) for level in ("MUST", "SHOULD")}
        for chosen, marker in self._markers:
            part = np.flatnonzero(chosen[returned.index])
            moved = Returned((np.cumsum(chosen) - 1)[returned.index[part]], returned.got[part], returned.raised[part])
            marks = marker.by_rows(moved, variants, holds_flushed)
            for level, mask in excused.items():
                wrong = (item.wrong for clause, item in marks.items() if clause.level in ("MUST", level))
                mask[part] |= ~any_of(wrong, len(part))
        return excused

    @cached_property
    def _markers(self) -> list[tuple[Mask, Marker]]:
        """For each way to flush operands, none included: the inputs that it changes, and a marker of those."""
        own = self._marker
        others = [
            (chosen, Marker(own.clauses, inputs, own.output, own.allow)) for chosen, inputs in ways_to_flush(own.inputs)
        ]
        return [(np.ones(len(own.inputs), bool), own), *others]
