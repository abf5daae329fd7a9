"""Rows whose elements are related, as independent draws seldom are. Each shape is (rows, length, parts)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from spec_impl.calls import Shape
from spec_impl.formats import FloatFormat, Ranks, RealFormat
from spec_impl.generate import draws, values
from spec_impl.generate.draws import Draw
from spec_impl.oracle import Numbers, as_numbers, nearest_ranks


def one_much_larger(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    """One element is so many times the others that a sum keeps few of their digits, or none."""
    shifts = _precision(fmt) * _in_turn([0.5, 1.1, 0.8], shape)
    sizes = rng.uniform(1, 2, shape)
    return nearest_ranks(fmt, np.where(_one_place(shape, rng), sizes, sizes * 2.0**-shifts))[..., 0]


def one_far_above(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    """The same for the elements' exponentials. The greatest is 0 or near it, so that the rest decide a logarithm."""
    gaps = np.log(2) * _precision(fmt) * _in_turn([0.5, 1.1, 0.8], shape) + rng.random(shape)
    greatest = _in_turn([0, 0, 0, 2**-10, 1], shape)
    return nearest_ranks(fmt, np.where(_one_place(shape, rng), greatest, -gaps))[..., 0]


def cancelling(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    """One element is minus the sum of the others, rounded, so the exact sum is only that rounding error."""
    numbers, is_chosen = _moderate(fmt, rng, shape), _one_place(shape, rng)
    others = np.where(is_chosen, 0, numbers).sum(axis=1, keepdims=True)
    return nearest_ranks(fmt, np.where(is_chosen, -others, numbers))[..., 0]


def log_probabilities(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    """The exponentials add up to nearly 1, so their logarithm cancels."""
    weights = rng.uniform(0.1, 1, shape)
    return nearest_ranks(fmt, np.log(weights / weights.sum(axis=1, keepdims=True)))[..., 0]


def far_from_zero(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    """A spread of about 1 around a large mean. The squares cancel, and the exponentials overflow or vanish."""
    return nearest_ranks(fmt, _in_turn([1000, -1000, 100, -100, 10_000, -20], shape) + rng.normal(size=shape))[..., 0]


def in_order(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    """Rising or falling, so that a running maximum changes at every element, or never."""
    return nearest_ranks(fmt, np.sort(_moderate(fmt, rng, shape), axis=1) * _in_turn([1, -1], shape))[..., 0]


def ends_stand_out(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    """Positive, with the least element first and the greatest last, so that any operator notices a lost end."""
    ranks = rng.choice(values.ranks_of(fmt, [2, 3, 4]), shape)
    ranks[:, 0], ranks[:, -1] = values.ranks_of(fmt, [1, 100])
    return np.asarray(np.minimum(ranks, fmt.max_rank))


def extremes_inside(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    """The least and the greatest element are far along the row, and before its tail, so that a short index wraps."""
    return np.roll(ends_stand_out(fmt, rng, shape), -(shape[1] // 9), axis=1)


def near_one(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    """Factors whose product stays in range, however many there are."""
    return nearest_ranks(fmt, np.exp(rng.normal(size=shape) / np.sqrt(shape[1])))[..., 0]


def one_square_above_many(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    """The first two squares are so large that a running sum of the others does not grow. The mean is about 0."""
    numbers = np.ones(shape) * (-1.0) ** np.arange(shape[1])[:, None]
    numbers[:, :2] *= 2.0 ** ((_precision(fmt) + 1) // 2)
    return nearest_ranks(fmt, numbers)[..., 0]


def just_above_one(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    """A running product that is kept in the dtype rounds the same way at every step."""
    return draws.ones(fmt, rng, shape) + 1


def with_one_nan(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    """A vector loop may lose a NaN that the loop for short rows keeps."""
    ranks = ends_stand_out(fmt, rng, shape)
    ranks[:, rng.integers(1, shape[1] // 2)] = values.ranks_of(fmt, [np.nan])
    return ranks


def with_one_infinity(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    """Early in the row, so that the later blocks meet it. A correction term then holds ∞ − ∞."""
    ranks = ends_stand_out(fmt, rng, shape)
    ranks[:, rng.integers(shape[1] // 4 + 1)] = values.ranks_of(fmt, [rng.choice([np.inf, -np.inf])])
    return ranks


def offset(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    """The mean is so much greater than the spread that the squares keep none of the variance's digits."""
    return nearest_ranks(fmt, 2.0 ** (_precision(fmt) * 0.55) + rng.normal(size=shape))[..., 0]


def scaled(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    """Ordinary rows times a power of two. Beside the small ones eps matters, and the large ones' squares overflow."""
    assert isinstance(fmt, FloatFormat)
    half = (2 - fmt.min_exponent) // 2
    powers = _in_turn([-9, half, -half - 4, 4, -5, half + 3], shape)
    return nearest_ranks(fmt, rng.normal(size=shape) * 2.0**powers)[..., 0]


def all_negative(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    """Padding with 0 would give the greatest element."""
    return nearest_ranks(fmt, _in_turn([-20, -1], shape) - np.abs(rng.normal(size=shape)))[..., 0]


def masked_start(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    """−∞ for most of the row, so that a whole block has no finite element."""
    ranks = draws.small_integers(fmt, rng, shape)
    ranks[:, : shape[1] * 4 // 5] = values.ranks_of(fmt, [-np.inf])
    return ranks


def masked_end(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    """As under a causal mask, where the blocks after the first few have no finite element."""
    return masked_start(fmt, rng, shape)[:, ::-1]


def one_above_many(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    """The first element's exponential is so large that a running sum of the others' does not grow."""
    others = -np.ceil(np.log(2) * _precision(fmt))
    return nearest_ranks(fmt, np.where(np.arange(shape[1])[:, None] == 0, 0, np.full(shape, others)))[..., 0]


def mostly_ones(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    """Its product stays in range at any length. It starts with the least element, and ends with a far greater one."""
    ranks = draws.ones(fmt, rng, shape)
    ranks[:, draws.telling_places(shape[1], 6, rng)] = values.ranks_of(fmt, [2])
    ranks[:, 0], ranks[:, -1] = values.ranks_of(fmt, [-1, 64 if fmt.bits <= 16 else 1024])
    return ranks


def weights(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    """A few short numbers, none of which is 0 or 1."""
    return rng.choice(values.ranks_of(fmt, [0.5, -1.5, 2, 3] if isinstance(fmt, FloatFormat) else [2, 3]), shape)


def at_each_position(rows: Ranks, rank: int) -> Ranks:
    """Overwrites the first value of the first row, the second of the second, and so on."""
    rows[np.arange(len(rows)), np.arange(len(rows))] = rank
    return rows


def ordinary(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    """A normal distribution. Each row has its own spread, so that what is rounded once for a row varies."""
    return nearest_ranks(fmt, rng.standard_normal(shape) * 2 ** rng.uniform(-1, 1, (shape[0], 1, 1)))[..., 0]


def tame(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    """From ½ to 2 in size, with every bit in use."""
    sizes = rng.uniform(-1.5, 1.5, shape)
    return nearest_ranks(fmt, sizes + np.copysign(0.5, sizes))[..., 0]


def probabilities(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    return nearest_ranks(fmt, rng.uniform(0.02, 0.98, shape))[..., 0]


def sparse(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    """Zeros but for a few places, so that the bound of a long sum cannot hide the error of one term."""
    return _only_at(fmt, rng, shape, draws.telling_places(shape[1], 6, rng))


def one_hot(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    """In the tail, which a loop over whole blocks does not reach."""
    return _only_at(fmt, rng, shape, [shape[1] - 1])


def few_values(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    """The greatest and the least are tied, and rounding errors do not cancel."""
    return rng.choice(_unremarkable(fmt, rng, (1, 3, 1)).ravel(), shape)


def constant(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    return np.repeat(_unremarkable(fmt, rng, (shape[0], 1, shape[2])), shape[1], axis=1)


def around(mean: float, spread: float = 1) -> Draw:
    return lambda fmt, rng, shape: nearest_ranks(fmt, mean + spread * rng.standard_normal(shape))[..., 0]


def with_outliers(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    """A few channels of a model's activations are far greater than the rest. A running maximum jumps at each."""
    numbers = rng.standard_normal(shape)
    numbers[:, draws.telling_places(shape[1], 5, rng)[1:]] *= 40
    return nearest_ranks(fmt, numbers)[..., 0]


def far_below_zero(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    """As under a mask that is added. A maximum that starts at 0, or a finite padding, is far above these."""
    return nearest_ranks(fmt, rng.standard_normal(shape) - _scales(fmt, [15, 22], shape))[..., 0]


def spread_of(*powers: int) -> Draw:
    """Around 0, with each row's spread a power of two. Those beyond float16's range show a stage in that dtype."""
    return lambda fmt, rng, shape: nearest_ranks(fmt, rng.standard_normal(shape) * _scales(fmt, powers, shape))[..., 0]


# The first of these that is in an operator's domain is its ordinary kind of value.
ORDINARY: list[Draw] = [ordinary, draws.positive(tame), probabilities]
# With the ordinary kind, there are 19 of these, which is a prime. Around 0 with a small spread, an epsilon counts.
FOR_FLOATS: list[Draw] = [
    masked_start,
    sparse,
    around(100),
    one_hot,
    spread_of(-9, -9, -28),
    few_values,
    masked_end,
    around(0, 200),
    far_below_zero,
    offset,
    constant,
    with_outliers,
    in_order,
    all_negative,
    near_one,
    ends_stand_out,
    mostly_ones,
    spread_of(13, 18),
]
FOR_INTEGERS: list[Draw] = [
    draws.balanced,
    values.moderate,
    sparse,
    one_hot,
    few_values,
    ends_stand_out,
    extremes_inside,
]
FOR_WEIGHTS: list[Draw] = [draws.ones, weights, few_values]
FOR_DOUT: list[Draw] = [tame, draws.ones, one_hot, sparse, around(4)]
# Beside these rows, `dout` is ordinary. One of the same kind would leave the gradient open, or show little.
NOT_FOR_DOUT: list[Draw] = [
    with_one_nan,
    with_one_infinity,
    one_far_above,
    offset,
    masked_start,
    masked_end,
    mostly_ones,
]
RELATED: list[Draw] = [
    one_much_larger,
    one_far_above,
    cancelling,
    log_probabilities,
    far_from_zero,
    in_order,
    scaled,
    all_negative,
    masked_start,
    near_one,
]


def _unremarkable(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    return tame(fmt, rng, shape) if isinstance(fmt, FloatFormat) else draws.small_positive(fmt, rng, shape)


def _only_at(fmt: RealFormat, rng: Generator, shape: Shape, places: Any) -> Ranks:
    ranks = draws.zeros(fmt, rng, shape)
    ranks[:, places] = _unremarkable(fmt, rng, (shape[0], len(places), shape[2]))
    return ranks


def _precision(fmt: RealFormat) -> int:
    assert isinstance(fmt, FloatFormat)
    return fmt.precision


def _moderate(fmt: RealFormat, rng: Generator, shape: Shape) -> Numbers:
    return as_numbers(fmt, values.moderate(fmt, rng, (*shape, 1)))


def _in_turn(choices: list[float], shape: Shape) -> Numbers:
    """One for each row."""
    return np.resize(np.array(choices, float), (shape[0], 1, 1))


def _scales(fmt: RealFormat, powers: Sequence[int], shape: Shape) -> Numbers:
    """A power of two for each row. After the first, only those that leave the format room for their squares."""
    assert isinstance(fmt, FloatFormat)
    held = [powers[0], *(power for power in powers[1:] if 2 * abs(power) < -fmt.min_exponent)]
    return _in_turn([2.0**power for power in held], shape)


def _one_place(shape: Shape, rng: Generator) -> Numbers:
    """Marks an element of each row: the last of the first row, the first of the second, and then any."""
    places = np.r_[shape[1] - 1, 0, rng.integers(shape[1], size=shape[0])][: shape[0]]
    return np.asarray(np.arange(shape[1])[:, None] == places[:, None, None])
