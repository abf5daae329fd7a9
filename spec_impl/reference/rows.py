"""Arithmetic on whole rows, so that a reference reads as its formula does: `x - x.mean()`."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Sequence
from functools import wraps
from itertools import repeat
from typing import Any

from spec_impl.exact.numbers import ZERO, Number, Real


class Row:
    """A row without its order. Each distinct element is held once, with the number of times that it occurs."""

    def __init__(self, values: list[Any], counts: Sequence[int]) -> None:
        self.values, self.counts = values, counts

    def __len__(self) -> int:
        return sum(self.counts)

    def map(self, function: Callable[..., Any], *others: Row | Number) -> Row:
        """The function of each element, and of those beside it in other rows of the same call."""
        columns = (item.values if isinstance(item, Row) else repeat(Real.of(item)) for item in others)
        return Row(list(map(function, self.values, *columns)), self.counts)

    def sum(self) -> Real:
        pairs = zip(self.values, self.counts, strict=True)
        return sum((value if count == 1 else value * count for value, count in pairs), ZERO)

    def mean(self) -> Real:
        return self.sum() / len(self)

    def max(self) -> Real:
        greatest: Real = max(self.values)
        return greatest

    def __abs__(self) -> Row:
        return self.map(abs)

    def __add__(self, other: Row | Number) -> Row:
        return self.map(operator.add, other)

    def __sub__(self, other: Row | Number) -> Row:
        return self.map(operator.sub, other)

    def __mul__(self, other: Row | Number) -> Row:
        return self.map(operator.mul, other)

    def __truediv__(self, other: Row | Number) -> Row:
        return self.map(operator.truediv, other)

    __radd__, __rmul__ = __add__, __mul__


def on_rows(function: Callable[..., Any]) -> Callable[..., Any]:
    """Gives a function a `Row` for each list. It suits an operator that treats every place in a row alike.

    The checker's long rows repeat a few numbers, so they then cost little more than short ones.
    """

    @wraps(function)
    def on_lists(*arguments: Any) -> Any:
        lists = [item for item in arguments if isinstance(item, list)]
        keys: list[Any] = list(
            map(id, lists[0]) if len(lists) == 1 else zip(*(map(id, item) for item in lists), strict=True)
        )
        counts, places = Counter(keys), dict(zip(keys, range(len(keys)), strict=True))
        repeats = list(counts.values())

        def as_row(item: Any) -> Any:
            return Row([item[place] for place in places.values()], repeats) if isinstance(item, list) else item

        result = function(*map(as_row, arguments))
        if not isinstance(result, Row):
            return result
        return list(map(dict(zip(counts, result.values, strict=True)).__getitem__, keys))

    return on_lists
