"""The layout of an array call, and the ranks and axes with which each kind of array operator can be called."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import permutations, product
from math import prod
from typing import Any

from numpy.random import Generator

from spec_impl.assumptions import Sizes
from spec_impl.budget import Priority
from spec_impl.calls import Destination, Frame, Shape
from spec_impl.generate.shapes import MOST_AXES, small_shape, subsets
from spec_impl.oracle import LEADING_AXIS, Contraction, row_frame
from spec_impl.spec.model import Form, Kind
from spec_impl.spec.shapes import LEADING, names_in
from spec_impl.spec.signature import Signature
from spec_impl.views import View

# Makes a view for a given rank. The rank of `dout` and of a destination is known only once there is a call.
ViewMaker = Callable[[int], View]

_LEFT_OUT = 0.4  # the share of drawn calls that lack an optional operand


@dataclass(frozen=True)
class ArrayLayout:
    frame: Frame
    keywords: Mapping[str, Any] = field(default_factory=dict)
    views: Mapping[str, ViewMaker] = field(default_factory=dict)  # of operands, of `dout` and of the destination
    again: str = ""  # an operand that is the first one's array
    absent: tuple[str, ...] = ()  # optional operands that are left out
    tracked: tuple[str, ...] = ()
    is_repeated: bool = False
    destination: Destination | None = None
    priority: Priority = Priority.USUAL

    @cached_property
    def elements(self) -> int:
        return sum(prod(self.frame.shape_of(name)) for name in self.frame.axes)

    def resized(self, sizes: Sizes) -> "ArrayLayout":
        return replace(self, frame=self.frame.resized(sizes))


class Arrangements(ABC):
    def __init__(self, signature: Signature, rng: Generator) -> None:
        self.signature, self.rng, self.driven = signature, rng, signature.operator.driven

    @staticmethod
    def of(signature: Signature, rng: Generator) -> "Arrangements":
        kinds: dict[Kind, Callable[[Signature, Generator], Arrangements]] = {
            Kind.ROW: _Rows,
            Kind.CONTRACTION: _Contractions,
            Kind.ARRAY: _Named,
        }
        return kinds[signature.operator.kind](signature, rng)

    @abstractmethod
    def plain(self, leading: int = 0) -> ArrayLayout:
        """The most usual one, with that many more axes in front if it can have them. For rows, −1 is a single row."""

    def across(self) -> list[ArrayLayout]:
        """Returns layouts like the plain one, where a kernel reads memory in another direction."""
        return []

    def drawn(self) -> ArrayLayout:
        """Returns a layout in any of an array operator's forms, with any values of its parameters."""
        return self.plain()

    def in_form(self, number: int, values: Mapping[str, Any]) -> ArrayLayout:
        """Returns a layout in one of those forms, with the first value of each parameter that `values` lacks."""
        return self.plain()

    @abstractmethod
    def every(self) -> Iterator[ArrayLayout]:
        """Each rank, and each way to name the axes."""

    def _either_sign(self, axis: int, rank: int) -> int:
        return axis - rank if self.rng.random() < 0.5 else axis


class _Named(Arrangements):
    """The plain layout has the first form and each parameter's first value. The others are drawn."""

    def plain(self, leading: int = 0) -> ArrayLayout:
        return self.in_form(self.signature.forms[0], {}, leading)

    def every(self) -> Iterator[ArrayLayout]:
        forms = {number: self.signature.operator.forms[number] for number in self.signature.forms}
        usual = _usual_leading(forms[min(forms)])
        yield from (self.plain(leading - usual) for leading in range(4))
        for number, form in forms.items():
            if number > min(forms):
                yield replace(self.in_form(number, {}), priority=Priority.FIRST)
            for name, values in form.values.items():
                for value in values[1:]:
                    is_new = not any(value in forms[other].values[name] for other in forms if other < number)
                    layout = self.in_form(number, {name: value})
                    yield replace(layout, priority=Priority.FIRST if is_new else Priority.SPARE)

    def drawn(self) -> ArrayLayout:
        operator, rng = self.signature.operator, self.rng
        number = int(rng.choice(self.signature.forms))
        values = {name: own[rng.integers(len(own))] for name, own in operator.forms[number].values.items()}
        absent = tuple(name for name in operator.optional if rng.random() < _LEFT_OUT)
        return replace(self.in_form(number, values), absent=absent)

    def in_form(self, number: int, values: Mapping[str, Any], leading: int = 0) -> ArrayLayout:
        operator = self.signature.operator
        form, defaults = operator.forms[number], operator.driven_defaults
        more = tuple(f"{LEADING_AXIS}{axis}" for axis in range(leading + _usual_leading(form)))
        axes = {name: (*more, *own[1:]) if own[:1] == (LEADING,) else own for name, own in form.shapes.items()}
        names = list(dict.fromkeys(name for own in axes.values() for axis in own for name in names_in(axis)))
        sizes = dict(zip(names, [*small_shape(min(len(names), MOST_AXES), self.rng), *[2] * len(names)], strict=False))
        settings: dict[str, Any] = {name: values.get(name, own[0]) for name, own in form.values.items()}
        keywords = {name: value for name, value in settings.items() if name not in defaults or value != defaults[name]}
        return ArrayLayout(
            Frame(axes, {name: settings.get(name, size) for name, size in sizes.items()}, number), keywords
        )


def _usual_leading(form: Form) -> int:
    """How many axes `...` usually stands for: one, or more if the first operand would not have several rows."""
    first = next(iter(form.shapes.values()))
    return max(3 - len(first), 1) if first[:1] == (LEADING,) else 0


class _Rows(Arrangements):
    def plain(self, leading: int = 0) -> ArrayLayout:
        keywords = {"axis": 1 + leading} if "axis" in self.driven else {}
        return self._shaped(small_shape(2 + leading, self.rng), keywords)

    def across(self) -> list[ArrayLayout]:
        return [self._shaped(small_shape(2, self.rng), {"axis": 0})] if "axis" in self.driven else []

    def every(self) -> Iterator[ArrayLayout]:
        yield self._shaped((3,), {})
        for rank in range(1, MOST_AXES + 1):
            for axis in range(rank) if "axis" in self.driven else [rank - 1]:
                yield self._along(small_shape(rank, self.rng), [axis])
        # Where the sizes are equal, the result's shape does not show which axis was taken.
        if "axis" in self.driven:
            yield from (self._shaped((3, 3, 3), {"axis": axis}) for axis in range(-3, 0))
        if self.signature.operator.takes_all_axes:
            yield from (self._shaped(small_shape(rank, self.rng), {}) for rank in range(MOST_AXES + 1))
            yield self._shaped(small_shape(3, self.rng), {"axis": None})
            if "keepdims" in self.driven:
                yield self._shaped(small_shape(3, self.rng), {"axis": None, "keepdims": True})
                yield self._shaped(small_shape(3, self.rng), {"keepdims": True})
        if self.driven.get("axis") == "several":
            yield from self._sets_of_axes()

    def _sets_of_axes(self) -> Iterator[ArrayLayout]:
        rng = self.rng
        yield self._shaped((2, 3), {"axis": ()})
        for rank in (2, 3, 4):
            for axes in subsets(range(rank), least=2):
                yield self._along(small_shape(rank, rng), rng.permutation(axes).tolist())
        for rank in range(5, MOST_AXES + 1):
            yield self._along(small_shape(rank, rng), rng.permutation(rank)[: rng.integers(2, rank)].tolist())
            yield self._along(small_shape(rank, rng), range(rank % 2, rank, 2))  # no two of which can be merged
        # A tuple of one, axes that fall, negative ones that fall, and ones that rise only as they are written.
        for named in [(1,), (2, 0), (-3, -4), (-2, 1)]:
            yield self._shaped((2, 2, 2, 2), {"axis": named})
            if "keepdims" in self.driven:
                yield self._shaped((2, 2, 2, 2), {"axis": named, "keepdims": True})

    def _along(self, shape: Shape, axes: Sequence[int]) -> ArrayLayout:
        keywords: dict[str, Any] = {}
        if "axis" in self.driven:
            named = tuple(self._either_sign(axis, len(shape)) for axis in axes)
            keywords["axis"] = named[0] if len(named) == 1 else named
        if "keepdims" in self.driven and self.rng.random() < 0.6:
            keywords["keepdims"] = self.rng.random() < 0.8
        return self._shaped(shape, keywords)

    def _shaped(self, shape: Shape, keywords: Mapping[str, Any]) -> ArrayLayout:
        is_unusual = len(shape) < 3 or keywords.get("axis") is None
        return ArrayLayout(
            row_frame(self.signature, shape), keywords, priority=Priority.FIRST if is_unusual else Priority.USUAL
        )


class _Contractions(Arrangements):
    """An operator that declares `axes` pairs those that the caller names. Any other multiplies stacks of matrices."""

    def plain(self, leading: int = 0) -> ArrayLayout:
        stack = small_shape(MOST_AXES, self.rng)[:leading] if leading > 0 else ()
        return self._matrices(stack, () if "axes" in self.driven else stack)

    def every(self) -> Iterator[ArrayLayout]:
        return self._pairings() if "axes" in self.driven else self._stacks()

    def _stacks(self) -> Iterator[ArrayLayout]:
        """Each axis of a stack is whole in both operands, or has size 1 in either, or is missing from either."""
        rng = self.rng
        yield self._matrices((), ())
        for rank in range(1, MOST_AXES - 1):
            whole, owners = small_shape(MOST_AXES, rng)[:rank], rng.integers(3, size=rank)
            x, y = (tuple(1 if owners[at] == side else size for at, size in enumerate(whole)) for side in (0, 1))
            for stacks in [(whole, whole), (whole, ()), ((), whole), (x, y[1:]), (x[1:], y)]:
                yield self._matrices(*stacks)
        short: list[Shape] = [(1,), (3,), *product((1, 2), (1, 3))]
        yield from (self._matrices(x, y) for x, y in product(short, repeat=2))

    def _pairings(self) -> Iterator[ArrayLayout]:
        rng = self.rng
        for count in range(MOST_AXES - 1):
            shared = small_shape(MOST_AXES, rng)[:count]
            yield contracting(self.signature, (2, *shared), (*shared, 3), {"axes": count})
        problems: list[tuple[Shape, Shape, Any]] = [((2,), (2,), 1), ((), (), 0), ((), (2, 3), 0), ((2, 3), (), 0)]
        problems += [((2, 3, 3), (3, 3, 2), ((-1, -2), (-3, -2))), ((1, 3, 1), (1, 3, 2), [[2, 1], [0, 1]])]
        # With equal sizes, pairing the axes in another order raises nothing and only changes the values.
        for order in map(list, permutations(range(3))):
            problems += [((3, 3, 3, 2), (3, 3, 3, 2), [[0, 1, 2], order]), ((2, 3, 3), (3, 3, 3), [[2, 1], order[:2]])]
        yield from (contracting(self.signature, x, y, {"axes": axes}) for x, y, axes in problems)
        yield contracting(self.signature, (2, 3, 4), (3, 4, 2), {})  # the count is left out
        for x_rank in range(1, MOST_AXES + 1):
            yield from (self._paired(x_rank, y_rank) for y_rank in (x_rank, MOST_AXES + 1 - x_rank))

    def _paired(self, x_rank: int, y_rank: int) -> ArrayLayout:
        """Any axes in any order, and enough of them that the result has no more axes than an operand may."""
        rng = self.rng
        least = max(1, (x_rank + y_rank - MOST_AXES + 1) // 2)
        count = int(rng.integers(least, min(x_rank, y_rank) + 1))
        x, y = (list(small_shape(MOST_AXES, rng)[:rank]) for rank in (x_rank, y_rank))
        x_axes, y_axes = (rng.permutation(rank)[:count].tolist() for rank in (x_rank, y_rank))
        for x_axis, y_axis in zip(x_axes, y_axes, strict=True):
            y[y_axis] = x[x_axis]
        axes = [[self._either_sign(axis, len(own)) for axis in side] for side, own in [(x_axes, x), (y_axes, y)]]
        return contracting(self.signature, tuple(x), tuple(y), {"axes": axes})

    def _matrices(self, x_stack: Shape, y_stack: Shape) -> ArrayLayout:
        rows, depth, columns = small_shape(3, self.rng)
        keywords = {"axes": 1} if "axes" in self.driven else {}
        return contracting(self.signature, (*x_stack, rows, depth), (*y_stack, depth, columns), keywords)


def contracting(signature: Signature, x: Shape, y: Shape, keywords: Mapping[str, Any]) -> ArrayLayout:
    """If the reference refuses these shapes, the frame has only numbers, and no call will be made from it."""
    if contraction := Contraction.of(signature, x, y, keywords):
        return ArrayLayout(
            contraction.frame(x, y), keywords, priority=Priority.FIRST if len(x + y) < 6 else Priority.USUAL
        )
    return ArrayLayout(Frame({"x": tuple(map(str, x)), "y": tuple(map(str, y))}, {}), keywords)
