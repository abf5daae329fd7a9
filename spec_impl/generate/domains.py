"""The kinds of value that each operand of a formula gets. Its example, its NaNs and its exceptions show its domain."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator

from spec_impl.calls import Shape
from spec_impl.formats import FloatFormat, Ranks, RealFormat
from spec_impl.generate import draws, row_draws
from spec_impl.generate.array_filling import Kinds
from spec_impl.generate.draws import Draw
from spec_impl.oracle import nearest_ranks
from spec_impl.spec.model import IndexValues
from spec_impl.spec.signature import Signature

MASKS = (row_draws.masked_start, row_draws.masked_end)
INDEX_MANNERS = ("any", "marked", "equal", "different", "few")


class Domains:
    """`suits` says whether the oracle has much to say of a call, in which the operands are of those kinds."""

    def __init__(self, signature: Signature, suits: Callable[[Kinds], bool]) -> None:
        self._signature, self._example, self._suits = signature, signature.operator.example, suits
        operator = signature.operator
        names = [name for name in operator.operands if name not in operator.indices]
        choices = [{name: [self._ordinary(name, draw)] for name in names} for draw in row_draws.ORDINARY]
        self.ordinary: Kinds = choices[0] if self._example else next(filter(suits, choices), choices[0])
        for name, first in choices[0].items():  # it may be only another operand that needs positives
            if self.ordinary[name] != first and self._takes(name, first[0]):
                self.ordinary = {**self.ordinary, name: first}
        # For each operand that varies: what it has in the place of each kind.
        self.kinds = {name: kinds for name in names if (kinds := self._kinds(name))}

    def _is_float(self, name: str) -> bool:
        return isinstance(self._signature.format_of(name), FloatFormat)

    def _is_narrow(self, name: str) -> bool:
        """Whether it is a float of at most 8 bits, which has too few values for the usual kinds."""
        return self._is_float(name) and self._signature.format_of(name).part.bits <= 8

    def _ordinary(self, name: str, draw: Draw) -> Draw:
        """Values like the example's. Where that has one value everywhere, as a fresh weight does, it shows little."""
        if not self._example:
            if self._signature.format_of(name).name == "bool":
                return draws.balanced
            if self._is_narrow(name):
                return _codes_near_one if draw is row_draws.ordinary else draws.positive(_codes_near_one)
            return draw if self._is_float(name) else draws.small_positive
        values = self._example.values[name]
        if name in self._example.kept:
            return as_given(values)
        if self._is_float(name) and len(values) > 1 and (values == values[0]).all():
            return draws.positive(row_draws.tame)
        return lambda _, rng, shape: values[rng.integers(len(values), size=shape), 0]

    def _kinds(self, name: str) -> dict[Draw, Draw]:
        example = self._example
        if example and (name in example.kept or (name in example.state and name not in example.parameters)):
            return {}
        if self._signature.format_of(name).name == "bool":
            return {draw: draw for draw in (draws.balanced, draws.ones, row_draws.one_hot, _zeros_at_the_start)}
        if not self._is_float(name):
            return {} if example else {draw: draw for draw in row_draws.FOR_INTEGERS if self._takes(name, draw)}
        if self._is_narrow(name):
            own: dict[Draw, Draw] = {row_draws.ordinary: _codes_near_one, row_draws.with_outliers: _any_code}
            own |= {draws.ones: draws.ones, row_draws.sparse: _sparse_codes}
            return (
                own if self._takes(name, _codes_near_one) else {key: draws.positive(item) for key, item in own.items()}
            )
        offered = [row_draws.ordinary, *(draw for draw in row_draws.FOR_FLOATS if draw not in MASKS)]
        if example and example.constants:
            offered.append(_near(example.constants))
        if self._takes(name, row_draws.all_negative):
            takes_masks = not (example and name in example.state) and self._takes(name, MASKS[0])
            return {draw: draw for draw in [*offered, *(MASKS if takes_masks else ())]}
        if self._takes(name, row_draws.around(100)):
            return {draw: draws.positive(draw) for draw in offered}
        return {row_draws.ordinary: row_draws.probabilities, row_draws.few_values: draws.eighths}

    def _takes(self, name: str, draw: Draw) -> bool:
        return self._suits({**self.ordinary, name: [draw]})


def as_given(values: Ranks) -> Draw:
    return lambda _, __, shape: np.resize(values, shape)


def indices(limit: int, allowed: IndexValues, manner: str) -> Draw:
    """Returns a draw of indices in one of `INDEX_MANNERS`. Where indices are equal, a kernel's writes collide."""

    def draw(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
        count, top = int(np.prod(shape)), max(min(limit, fmt.max_rank - fmt.zero + 1), allowed.least + 1)
        numbers = rng.integers(allowed.least, top, count)
        marks = [mark for mark in allowed.marks if mark < top]
        if manner == "different":
            numbers = np.resize(rng.permutation(np.arange(allowed.least, top)), count)
        elif manner in ("equal", "few"):
            numbers = rng.choice(rng.integers(allowed.least, top, 1 if manner == "equal" else 3), count)
        else:
            numbers[:1], numbers[-1:] = rng.permutation([allowed.least, top - 1])
        if marks and manner in ("marked", "few"):
            numbers[1::2] = rng.choice(marks, count // 2)
        return fmt.zero + (np.sort(numbers) if allowed.is_sorted else numbers).reshape(shape)

    return draw


def _near(constants: Sequence[float]) -> Draw:
    """Each constant itself, its neighbours, and numbers on both sides of it."""

    def draw(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
        centres = rng.choice(constants, shape).astype(float)
        spread = centres + rng.standard_normal(shape) * np.maximum(np.abs(centres), 1) / 4
        beside = nearest_ranks(fmt, centres)[..., 0] + rng.integers(-1, 2, shape) * (centres != 0)
        return np.where(rng.random(shape) < 0.5, beside, nearest_ranks(fmt, spread)[..., 0])

    return draw


def _codes_near_one(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    assert isinstance(fmt, FloatFormat)
    steps = rng.integers(-2 * fmt.normal_rank, 2 * fmt.normal_rank + 2, shape)
    return _either_sign(fmt, rng, np.clip(draws.ones(fmt, rng, shape) + steps, 1, fmt.max_rank))


def _any_code(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    """The subnormal ones too. A format that is all exponent keeps to sizes whose products float32 holds."""
    assert isinstance(fmt, FloatFormat)
    one, reach = int(draws.ones(fmt, rng, ()).item()), 30 * fmt.normal_rank
    return _either_sign(fmt, rng, rng.integers(max(one - reach, 0), min(one + reach, fmt.max_rank) + 1, shape))


def _sparse_codes(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    assert isinstance(fmt, FloatFormat)
    return row_draws.sparse(fmt, rng, shape) if fmt.has_zero else _codes_near_one(fmt, rng, shape)


def _either_sign(fmt: FloatFormat, rng: Generator, ranks: Ranks) -> Ranks:
    return np.where(rng.random(ranks.shape) < fmt.is_signed / 2, ~ranks, ranks)


def _zeros_at_the_start(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    """A mask under which whole blocks are empty."""
    ranks = draws.ones(fmt, rng, shape)
    ranks[:, : shape[1] * 4 // 5] = fmt.zero
    return ranks
