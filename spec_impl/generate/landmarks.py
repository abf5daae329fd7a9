"""The inputs at which a function changes its ways: where it overflows, underflows, saturates, or has a root or a pole.

They are found by bisection on the reference, so a user's own function has them too.
"""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from spec_impl.formats import ONE, FloatFormat, Index, Ranks
from spec_impl.generate import values
from spec_impl.oracle import ElementInputs, any_of
from spec_impl.spec.model import RESULT, ClauseRow
from spec_impl.spec.signature import Signature

_MOST_EDGES = 24  # for each operand
_CONSTANTS = (3, 0.3, 1.0078125, -2)  # for the other operand


def is_approximated(signature: Signature) -> bool:
    """Whether it is a function of real floats whose result need not be correctly rounded."""
    rows = (row for clause in signature.operator.clauses for row in clause.rows if signature.has(row))
    is_real = isinstance(signature.fmt, FloatFormat) and signature.result == signature.fmt and not signature.own_formats
    tolerances = [row.has_tolerance for row in rows if row.output == RESULT and row.rounds_reference]
    return is_real and any(tolerances) and len(signature.operator.operands) < 3


def landmarks(signature: Signature, rng: Generator) -> Ranks:
    """A line of operands for each edge, for its neighbours, and for values on either side at every distance."""
    fmt, count = signature.fmt, len(signature.operator.operands)
    assert isinstance(fmt, FloatFormat)
    rows = [
        row
        for clause in signature.operator.clauses
        for row in clause.rows
        if clause.is_requirement and row.output == RESULT and row.rounds_reference and signature.has(row)
    ]
    ladder = _ladder(fmt, rng)
    constants = values.ranks_of(fmt, _CONSTANTS if count > 1 else [0])
    distances = 1 << np.arange(0, fmt.precision - 1, max(1, fmt.precision // 12))
    offsets = np.r_[0, distances, -distances]
    found = []
    for slot in range(count):
        table = np.repeat(constants[:, None, None], len(ladder), axis=1).repeat(count, axis=2)
        table[..., slot] = ladder
        kinds = _kinds(signature, rows, table.reshape(-1, count)).reshape(len(constants), -1)
        line, step = np.nonzero((kinds[:, 1:] != kinds[:, :-1]) & (ladder[1:] != ~ladder[:-1]))
        chosen = np.sort(rng.permutation(len(line))[:_MOST_EDGES])
        line, step = line[chosen], step[chosen]
        edges = _bisected(signature, rows, table[line, step], slot, ladder[step + 1], kinds[line, step])
        near = edges.repeat(len(offsets), axis=0)
        near[:, slot] = np.clip(near[:, slot] + np.tile(offsets, len(edges)), fmt.min_rank, fmt.max_rank)
        found.append(near)
    return np.concatenate(found)


def whole_numbers(fmt: FloatFormat, count: int, rng: Generator) -> Ranks:
    """Where a result is often exact: small integers, powers of ten, and pairs of those and their roots."""
    if count == 1:
        return values.ranks_of(fmt, [*range(-150, 130), *(10**power for power in range(23))])[:, None]
    bases, powers = [*range(-4, 13), 16, 25, 100, 0.25, 0.5, 1.5], [*range(-4, 13), 20, 31, 0.5, -0.5, 1.5, 0.25]
    return values.grid([values.ranks_of(fmt, bases), values.ranks_of(fmt, powers)], rng, 1024)


def _ladder(fmt: FloatFormat, rng: Generator) -> Ranks:
    """In order, and of both signs. Its rungs are close in the everyday range."""
    one, binade = fmt.round(ONE), fmt.normal_rank
    close = one + np.arange(-4, 24) * (binade // 2) + rng.integers(1, binade // 4, 28)
    far = np.r_[binade + np.arange(13) * (fmt.max_rank // 13), fmt.max_rank]
    rungs = np.unique(np.clip(np.r_[close, far], binade, fmt.max_rank))
    return np.concatenate([~rungs[::-1], rungs])


def _bisected(
    signature: Signature, rows: Sequence[ClauseRow], low: Ranks, slot: int, high: Ranks, kinds: Index
) -> Ranks:
    """For each line of `low`, the last input of its kind on the way to `high`."""
    low = low.copy()
    while (is_open := high - low[:, slot] > 1).any():
        middle = low.copy()
        middle[:, slot] += (high - low[:, slot]) // 2
        is_same = _kinds(signature, rows, middle) == kinds
        low[is_open & is_same], high = middle[is_open & is_same], np.where(is_open & ~is_same, middle[:, slot], high)
    return low


def _kinds(signature: Signature, rows: Sequence[ClauseRow], table: Ranks) -> Index:
    """A number for the class and sign of each rounded result, and for whether it is ±1 or the first operand."""
    fmt, inputs = signature.fmt, ElementInputs.from_table(signature, signature.operator.operands, table)
    assert isinstance(fmt, FloatFormat)
    covered = any_of(map(inputs.covered_by, rows), len(inputs))
    ranks = inputs.rounded(RESULT, covered)[:, 0]
    size = fmt.magnitude(ranks)
    classes = np.searchsorted([1, fmt.normal_rank, fmt.max_rank + 1, fmt.last_number + 1], size, side="right")
    flags = [ranks < 0, size == fmt.round(ONE), ranks == table[:, 0]]
    return np.where(covered, 8 * classes + sum(flag << bit for bit, flag in enumerate(flags)), -1)
