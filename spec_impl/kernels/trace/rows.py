"""Traced rows, and reductions over them.

A `Row` is a recipe for its elements, and takes no memory. Each reduction traces one pass over the operands, which
computes the elements that it needs. It gives a `Value`, of which each row has its own.
"""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import chain, repeat
from typing import Any, NamedTuple

import torch

from spec_impl.kernels.dtypes import arithmetic_dtype
from spec_impl.kernels.trace.convert import convert
from spec_impl.kernels.trace.primitives import larger, smaller
from spec_impl.kernels.trace.unbounded import Unbounded
from spec_impl.kernels.trace.value import Value

State = Sequence[Value]


class Fold(NamedTuple):
    """An associative way to combine an earlier state with a later one, and the state of no elements.

    The identity may have more parts than an element has. Those are int64s, which only an accumulated state holds.
    """

    combine: Callable[[Any, Any], Sequence[Any]]
    identity: Sequence[float]
    is_commutative: bool = True
    tidy: Callable[[State], State] = lambda state: state  # for an accumulated state, after at most 32 more elements


class Passes(ABC):
    """The loops over a row, which the runtime provides."""

    # A kernel that sets this is traced again with `is_retry`, for the rows whose results are not all finite.
    may_retry = False
    is_retry = False

    @abstractmethod
    def length(self) -> Value:
        """The number of elements in the row, as a float64."""

    @abstractmethod
    def positions(self) -> Row:
        """0, 1, 2 and so on, in int64, for a row that lies along one axis."""

    @abstractmethod
    def is_at(self, position: Value) -> Row:
        """Whether each of the `positions` is this one."""

    @abstractmethod
    def first(self) -> Value:
        """The first element of the kernel's first operand, or 0 if its rows are empty."""

    @abstractmethod
    def spread(self, value: Value) -> Value:
        """A row's own value, in the form that its elements have."""

    @abstractmethod
    def reduce(self, fold: Fold, rows: Sequence[Row]) -> State:
        """The fold of all the elements, in any order. Each row supplies one part of the state."""

    @abstractmethod
    def scan(self, fold: Fold, rows: Sequence[Row], backwards: bool) -> Sequence[Row]:
        """For each element, the fold of those before it, in order. Only the kernel's result may use these rows."""


class Row:
    """The elements along the axes of a row operator. In arithmetic with a `Value`, it must be the left operand."""

    def __init__(self, passes: Passes, dtype: torch.dtype, compute: Callable[[Any], Any]) -> None:
        self.passes, self.dtype, self._compute = passes, dtype, compute
        self._place: object = None

    def at(self, place: object) -> Any:
        """The elements at the place that a pass has reached. They are traced once, however many rows use them."""
        if place is not self._place:
            self._place, self._elements = place, self._compute(place)
        return self._elements

    @property
    def length(self) -> Value:
        return self.passes.length()

    @property
    def positions(self) -> Row:
        return self.passes.positions()

    def map(self, function: Callable[..., Any], *others: Operand, dtype: torch.dtype | None = None) -> Row:
        """A scalar function of each element and of the others'. Its result has `dtype`, by default that of this row."""
        arguments = [self, *(x if isinstance(x, Row) else self._spread(x) for x in others)]

        def compute(place: object) -> Any:
            return function(*(x.at(place) if isinstance(x, Row) else x for x in arguments))

        return Row(self.passes, dtype or self.dtype, compute)

    def to(self, dtype: torch.dtype) -> Row:
        return self.map(lambda x: convert(x, dtype), dtype=dtype)

    def __add__(self, other: Operand) -> Row:
        return self.map(operator.add, other)

    def __sub__(self, other: Operand) -> Row:
        return self.map(operator.sub, other)

    def __mul__(self, other: Operand) -> Row:
        return self.map(operator.mul, other)

    def _spread(self, x: Value | Unbounded) -> Value | Unbounded:
        if isinstance(x, Value):
            return self.passes.spread(x)
        return Unbounded(*(self.passes.spread(part) for part in (x.significand, x.exponent) if part is not None))


Operand = Row | Value | Unbounded


def in_float64(x: Row) -> Row:
    """Floats as float64, which holds the sums and the squares of all narrower ones. Integers stay as they are."""
    return x.to(torch.float64) if x.dtype.is_floating_point else x


def computable(x: Row) -> Row:
    """16-bit floats, which only store, as float32."""
    return x.to(arithmetic_dtype(x.dtype))


def total(x: Row) -> Value:
    """The sum. That of floats is a float64."""
    return x.passes.reduce(adding(1), [in_float64(x)])[0]


def greatest(x: Row) -> Value:
    """The greatest element. It may pass over a NaN."""
    return x.passes.reduce(part_by_part(larger, [_limits(x.dtype)[0]]), [x])[0]


def least(x: Row) -> Value:
    """The least element. It may pass over a NaN."""
    return x.passes.reduce(part_by_part(smaller, [_limits(x.dtype)[1]]), [x])[0]


def identity_of(fold: Fold, rows: Sequence[Row], model: Value) -> State:
    """The state of no elements, with the lanes of a model value."""
    dtypes = chain((row.dtype for row in rows), repeat(torch.int64))
    return list(map(model.constant, fold.identity, dtypes))


def adding(parts: int) -> Fold:
    return part_by_part(Value.__add__, [0] * parts)


def part_by_part(combine: Callable[[Value, Value], Value], identity: Sequence[float]) -> Fold:
    return Fold(lambda earlier, later: list(map(combine, earlier, later)), identity)


def _limits(dtype: torch.dtype) -> tuple[float, float]:
    return (-torch.inf, torch.inf) if dtype.is_floating_point else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
