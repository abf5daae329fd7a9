"""Ways of filling an array with values, for the operators that take whole arrays."""

from collections.abc import Callable, Iterable
from functools import cache
from math import prod

import numpy as np
from numpy.random import Generator

from spec_impl.calls import Call, Operand, Shape
from spec_impl.formats import FloatFormat, Format, Index, Ranks, RealFormat, power_of_two
from spec_impl.generate import values
from spec_impl.views import View

Draw = Callable[[RealFormat, Generator, Shape], Ranks]  # the first axis of the shape counts the calls

PERIOD = 251  # a prime, so that an index that wraps at a power of two lands on another value


def operand(fmt: Format, shape: Shape, draw: Draw, rng: Generator, calls: int = 1) -> Operand:
    return Operand(fmt, draw(fmt.part, rng, (calls, *shape, fmt.parts)))


def in_view(call: Call, view: View, names: Iterable[str]) -> Call:
    return call.with_views(dict.fromkeys(names, view))


def with_dout(call: Call, draw: Draw, rng: Generator, gradients: Iterable[str]) -> Call:
    return call.with_gradients(operand(call.result, call.shape, draw, rng, len(call)), gradients)


def plant_non_finite(call: Call, rng: Generator) -> Call:
    """Overwrites one or two values of each call with infinities and NaNs."""
    for number in range(len(call)):
        for name in rng.choice(list(call.operands), 1 + number % 2):
            fmt, flat = call.operands[name].fmt, call.operands[name].ranks[number].reshape(-1)
            flat[rng.integers(len(flat))] = rng.choice(values.ranks_of(fmt.part, [np.inf, -np.inf, np.nan]))
    return call


def zeros(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    return np.full(shape, fmt.zero, np.int64)


def ones(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    return np.full(shape, values.ranks_of(fmt, [1])[0])


def largest(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    return np.full(shape, fmt.max_rank)


def largest_in_pairs(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    """Ones, after two terms that cancel. In a narrower dtype they overflow first."""
    ranks = ones(fmt, rng, shape)
    ranks[:, 0], ranks[:, 1] = fmt.max_rank, fmt.min_rank
    return ranks


def small_integers(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    return rng.choice(values.ranks_of(fmt, range(-2 if fmt.is_signed else 0, min(6, fmt.max_rank + 1))), shape)


def balanced(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    """Small integers of either sign alike. A sum of hundreds stays small, so it is exact even in 16 bits."""
    return _small_ranks(fmt)[rng.integers(len(_small_ranks(fmt)), size=shape)]


@cache
def _small_ranks(fmt: RealFormat) -> Ranks:
    return values.ranks_of(fmt, range(-3 if fmt.is_signed else 0, min(3, fmt.max_rank) + 1))


def repeating(draw: Draw) -> Draw:
    """A long array that repeats a short one, which is quick to make and short to write in a script."""

    def repeated(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
        period = draw(fmt, rng, (PERIOD, shape[-1]))
        count = prod(shape[:-1])
        return np.tile(period, (count // PERIOD + 1, 1))[:count].reshape(shape)

    return repeated


def telling_places(length: int, count: int, rng: Generator) -> Index:
    """`count` places in a long row: its ends, both sides of the greatest power of two in it, and some anywhere."""
    power = 1 << (length - 1).bit_length() >> 1
    return np.unique(np.r_[0, length - 1, power - 1, power, rng.integers(length, size=count - 4)] % length)


def small_positive(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    return rng.choice(values.ranks_of(fmt, range(1, min(8, fmt.max_rank + 1))), shape)


def eighths(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    """Short numbers between 0 and 1."""
    return rng.choice(values.ranks_of(fmt, [number / 8 for number in range(1, 8)]), shape)


def positive(draw: Draw) -> Draw:
    """The same sizes with no sign, since a negative number takes many a row outside an operator's domain."""

    def without_signs(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
        ranks = draw(fmt, rng, shape)
        return np.where(ranks < fmt.zero, fmt.negate(ranks), ranks)

    return without_signs


def about_to_stall(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    """Ones, after the number at which a sum that is kept in the dtype stops growing."""
    ranks = ones(fmt, rng, shape)
    if isinstance(fmt, FloatFormat):
        ranks[:, :1] = fmt.round(power_of_two(fmt.precision))
    return ranks


def tie_and_one_more(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    """Zeros, after two terms whose sum is a tie and before a last 1. A partial sum that is rounded loses both ones."""
    ranks = about_to_stall(fmt, rng, (shape[0], prod(shape[1:-1]), shape[-1]))
    ranks[:, 2:-1] = fmt.zero
    return ranks.reshape(shape)


def of_length(bits: int) -> Draw:
    """Positive integers of that many bits, or of as many as the dtype has."""

    def draw(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
        limit = min(2**bits, fmt.max_rank - fmt.zero + 1)
        return fmt.zero + rng.integers(limit - limit // 4, limit, shape)

    return draw


def near_powers(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    return np.where(rng.random(shape) < 0.5, rng.choice(values.near_powers_of_two(fmt), shape), ones(fmt, rng, shape))


def edges(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    """The finite edges of the classes, beside everyday numbers."""
    special = values.special(fmt)
    finite = special[(fmt.min_rank <= special) & (special <= fmt.max_rank)]
    return np.where(rng.random(shape) < 0.5, rng.choice(finite, shape), rng.choice(values.everyday(fmt), shape))


def whole_range(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    """For each call, values of one size: the largest, the smallest, below 1, or any."""
    if not isinstance(fmt, FloatFormat):
        return values.any_bits(fmt, rng, shape)
    binade, small = fmt.normal_rank, values.ranks_of(fmt, [1 / 16])[0]
    per_call = (shape[0], *[1] * (len(shape) - 1))
    starts = rng.choice(np.array([fmt.max_rank + 1 - binade, 0, small, rng.integers(fmt.max_rank - binade)]), per_call)
    ranks = starts + rng.integers(0, binade, shape)
    return np.where(rng.random(per_call) < 0.25, fmt.negate(ranks), ranks)


INTEGER_DRAWS: list[Draw] = [near_powers, values.moderate, edges, values.any_bits]
FLOAT_DRAWS: list[Draw] = [values.moderate, edges, whole_range]
# Equal terms never cancel, so a sum that is kept in 16 bits stops growing well before it has this many.
LONG = 4099
