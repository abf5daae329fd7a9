"""One task of a row kernel: its attempt at a tile of rows, and a second for those whose results are not finite."""

from itertools import repeat
from typing import Any, cast

import torch

from spec_impl.kernels.runtime.rows.job import Job, RowProgram, Tile
from spec_impl.kernels.runtime.rows.kernel import row_outcome_of
from spec_impl.kernels.runtime.rows.passes import TaskPasses
from spec_impl.kernels.runtime.rows.team import Team
from spec_impl.kernels.trace.control import Variable, leaving_block, when
from spec_impl.kernels.trace.primitives import any_lane, where
from spec_impl.kernels.trace.rows import Row
from spec_impl.kernels.trace.value import Complex, Element, Value


def trace_task(program: RowProgram, team: Team, job: Job, tile: Tile) -> None:
    outcome = row_outcome_of(program.kernel)
    with leaving_block(tile.number.trace) as leave:
        passes = TaskPasses(program, team, job, tile, leave)
        if not outcome.retry_states:
            passes.store(passes.attempt(last_phase=len(outcome.states)))
            return

        needs_retry = Variable(passes.for_each_row(tile.number).constant(False, torch.bool))
        with when(job.phase <= len(outcome.states)):
            result = passes.attempt(last_phase=len(outcome.states))
            needs_retry.value = passes.store_and_search(result)
            with when(any_lane(needs_retry.value), likely=False):
                team.tell_of_retry()
        if not program.retries:
            return

        is_retried = passes.in_any_segment(needs_retry.value)
        with when(any_lane(is_retried), likely=False):
            passes.is_retry = True
            result = passes.attempt(last_phase=len(outcome.states + outcome.retry_states))
            # The other rows of the tile keep their results, so that no row's bits depend on its neighbours.
            first = passes.stored()
            if isinstance(result, Row):
                passes.store(result.map(_replaced, cast(Row, first), is_retried))
            else:
                passes.store(list(map(_replaced, result, cast(list[Element], first), repeat(is_retried))))


def _replaced(new: Any, old: Any, condition: Value) -> Element:
    if isinstance(new, Complex):
        return Complex(where(condition, new.real, old.real), where(condition, new.imag, old.imag))
    return where(condition, new, old)
