"""The inputs at which a function changes its ways: where it overflows, underflows, saturates, or has a root or a pole.

They are found by bisection on the reference, so a user's own function has them too.
"""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
from numpy.random import Generator

from spec_impl import exact
from spec_impl.formats import ONE, FloatFormat, Index, Ranks, power_of_two
from spec_impl.generate import values
from spec_impl.oracle import ElementInputs, any_of
from spec_impl.spec.model import BY_ELEMENT, RESULT
from spec_impl.spec.signature import Signature

_MOST_EDGES = 24  # for each operand
_CONSTANTS = (3, 0.3, 1.0078125, -2)  # for the other operand
_MANY_ROOTS = 8  # between the rungs of a ladder
_ANGLE_BITS = 1300  # of 2/π, which leaves some 300 for the largest float64


def is_approximated(signature: Signature) -> bool:
    """Whether it is a function of real floats whose result need not be correctly rounded."""
    rows = (row for clause in signature.operator.clauses for row in clause.rows if signature.has(row))
    is_real = isinstance(signature.fmt, FloatFormat) and signature.result == signature.fmt and not signature.own_formats
    tolerances = [row.has_tolerance for row in rows if row.output == RESULT and row.rounds_reference]
    return (
        signature.operator.kind in BY_ELEMENT and is_real and any(tolerances) and len(signature.operator.operands) < 3
    )


def landmarks(signature: Signature, output: str, rng: Generator) -> Ranks:
    """Returns an input for each edge of an output, for its neighbours, and on either side of it at every distance."""
    fmt, count = signature.fmt, len(signature.operator.operands)
    assert isinstance(fmt, FloatFormat)
    kinds_of, ladder = partial(_kinds, signature, output), _ladder(fmt, rng)
    constants = values.ranks_of(fmt, _CONSTANTS if count > 1 else [0])
    distances = 1 << np.arange(0, fmt.precision - 1, max(1, fmt.precision // 12))
    offsets = np.r_[0, distances, -distances]
    found = []
    for slot in range(count):
        table = np.repeat(constants[:, None, None], len(ladder), axis=1).repeat(count, axis=2)
        table[..., slot] = ladder
        kinds = kinds_of(table.reshape(-1, count)).reshape(len(constants), -1)
        line, step = np.nonzero((kinds[:, 1:] != kinds[:, :-1]) & (ladder[1:] != ~ladder[:-1]))
        chosen = np.sort(rng.permutation(len(line))[:_MOST_EDGES])
        line, step = line[chosen], step[chosen]
        edges = _bisected(kinds_of, table[line, step], slot, ladder[step + 1], kinds[line, step])
        near = edges.repeat(len(offsets), axis=0)
        near[:, slot] = np.clip(near[:, slot] + np.tile(offsets, len(edges)), fmt.min_rank, fmt.max_rank)
        found.append(near)
    return _with_dout(fmt, output, np.concatenate(found))


def oscillates(signature: Signature, rng: Generator) -> bool:
    """Whether it is a function of one operand that keeps changing its sign, as a periodic one does."""
    assert isinstance(signature.fmt, FloatFormat)
    if len(signature.operator.operands) > 1:
        return False
    is_negative = _kinds(signature, RESULT, _ladder(signature.fmt, rng)[:, None]) % 2
    return int(np.count_nonzero(np.diff(is_negative))) >= _MANY_ROOTS


@cache
def near_right_angles(fmt: FloatFormat) -> Ranks:
    """Returns the floats that come closest to a multiple of π/2, for each binade. Reducing one cancels the most bits.

    A float is m·2^k. Its distance is least where m is a denominator in the continued fraction of 2^k·2/π.
    """
    scaled, limit, found = int(2 / exact.pi * 2**_ANGLE_BITS), 2**fmt.precision, []
    for power in range(1 - fmt.precision, 3 - fmt.min_exponent - fmt.precision):
        bottom = limit**4
        top = (scaled * bottom >> _ANGLE_BITS - power) % bottom
        earlier, best = 0, 1
        while top and (larger := earlier + bottom // top * best) < limit:
            earlier, best, top, bottom = best, larger, bottom % top, top
        # The best may lie in a lower binade. The last step towards the next denominator then lies in this one.
        last = earlier + (limit - 1 - earlier) // best * best
        found += [fmt.round(power_of_two(power) * significand) for significand in (best, last)]
    return np.unique(found)


def whole_numbers(fmt: FloatFormat, count: int, rng: Generator) -> Ranks:
    """Returns inputs whose results are often exact: small integers, powers of ten, and pairs for powers and roots."""
    if count == 1:
        return values.ranks_of(fmt, [*range(-150, 130), *(10**power for power in range(23))])[:, None]
    bases, powers = [*range(-4, 13), 16, 25, 100, 0.25, 0.5, 1.5], [*range(-4, 13), 20, 31, 0.5, -0.5, 1.5, 0.25]
    return values.grid([values.ranks_of(fmt, bases), values.ranks_of(fmt, powers)], rng, 1024)


def _ladder(fmt: FloatFormat, rng: Generator) -> Ranks:
    """Returns floats of both signs, in order, that span the range. They are close in the everyday range."""
    one, binade = fmt.round(ONE), fmt.normal_rank
    close = one + np.arange(-4, 24) * (binade // 2) + rng.integers(1, binade // 4, 28)
    far = np.r_[binade + np.arange(13) * (fmt.max_rank // 13), fmt.max_rank]
    rungs = np.unique(np.clip(np.r_[close, far], binade, fmt.max_rank))
    return np.concatenate([~rungs[::-1], rungs])


def _bisected(kinds_of: Callable[[Ranks], Index], low: Ranks, slot: int, high: Ranks, kinds: Index) -> Ranks:
    """For each line of `low`, the last input of its kind on the way to `high`."""
    low = low.copy()
    while (is_open := high - low[:, slot] > 1).any():
        middle = low.copy()
        middle[:, slot] += (high - low[:, slot]) // 2
        is_same = kinds_of(middle) == kinds
        low[is_open & is_same], high = middle[is_open & is_same], np.where(is_open & ~is_same, middle[:, slot], high)
    return low


def _with_dout(fmt: FloatFormat, output: str, table: Ranks) -> Ranks:
    """Beside a `dout` of 1, a gradient has its edges where the derivative has them."""
    return table if output == RESULT else np.c_[table, np.full(len(table), fmt.round(ONE))]


def _kinds(signature: Signature, output: str, table: Ranks) -> Index:
    """A number for the class and sign of each rounded output, and for whether it is ±1 or the first operand."""
    fmt, operator = signature.fmt, signature.operator
    assert isinstance(fmt, FloatFormat)
    inputs = ElementInputs.from_table(signature, operator.names_for(output), _with_dout(fmt, output, table))
    rows = (row for clause in operator.clauses if clause.is_requirement for row in clause.rows if row.output == output)
    covered = any_of(
        (inputs.covered_by(row) for row in rows if signature.has(row) and row.rounds_reference), len(table)
    )
    ranks = inputs.rounded(output, covered)[:, 0]
    size = fmt.magnitude(ranks)
    classes = np.searchsorted([1, fmt.normal_rank, fmt.max_rank + 1, fmt.last_number + 1], size, side="right")
    flags = [ranks < 0, size == fmt.round(ONE), ranks == table[:, 0]]
    return np.where(covered, 8 * classes + sum(flag << bit for bit, flag in enumerate(flags)), -1)
