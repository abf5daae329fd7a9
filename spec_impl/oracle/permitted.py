"""What the tables accept under any reading, for a prose clause that asks for an operator's ordinary values."""

import numpy as np

from spec_impl.formats import Accepted
from spec_impl.oracle.judge import Judge
from spec_impl.spec.model import FLUSH


def permitted(judge: Judge, flushes: bool) -> Accepted:
    """What the first MUST that covers each input accepts, or any variant. A row that may raise asks for nothing."""
    accepted = Accepted.anything(judge.inputs.format_of(judge.output), len(judge.inputs))
    rows = [item for item in judge.expectations if not item.row.may_raise]
    for item in reversed([item for item in rows if item.clause.level == "MUST" and item.row.judges]):
        accepted = accepted.replaced(item.covered, item.accepted(np.flatnonzero(item.covered)))
    for item in rows:
        if item.clause.level == "variant" and (flushes or item.clause.variant != FLUSH):
            numbers = np.flatnonzero(item.covered)
            accepted = accepted.replaced(item.covered, Accepted.union([accepted.take(numbers), item.accepted(numbers)]))
    return accepted
