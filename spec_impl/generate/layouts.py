"""The calls in which an elementwise operator's inputs are sent. A kernel has different code for each kind.

A full budget has room for every kind. The seed chooses the sizes, the axes, the steps and the values.

The kinds include each that torch 2.13's OpInfo has among its elementwise reference inputs, and each that
array-api-tests makes of these operators, except for two Python scalars with no array. OpInfo's inputs stop at
1029 × 917 elements. Those of array-api-tests stop at 1,024, are contiguous, and have no gradients.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, permutations, product
from math import prod
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.random import Generator

from spec_impl.budget import Candidate, Effort, Priority
from spec_impl.calls import Destination, Shape
from spec_impl.formats import BOOL, FloatFormat, Index, Mask
from spec_impl.generate import shapes
from spec_impl.generate.bands import bands
from spec_impl.generate.cases import PLAIN, Case, Form
from spec_impl.generate.filling import Filler
from spec_impl.generate.pool import Pool
from spec_impl.generate.shapes import channels_last, draw_shape, draw_view, mixed_view
from spec_impl.views import CONTIGUOUS, TRAITS, Trait, View

_ALONE = 64
_BODY_AND_TAIL = 71  # elements, which is some whole vectors and a part of one
_BAND = 2**10 + 7  # elements, enough to make a pass over the data worth while

# Makes a case from the inputs that are still allowed, or nothing if too few are.
Arrangement = Callable[[Mask], Case | None]


class _Layout(NamedTuple):
    case: Case  # before it is filled
    arrangement: Arrangement
    elements: int


class Layouts:
    """`classes` are the sets of inputs that should each be well represented: those of the tables' rows."""

    def __init__(
        self, pool: Pool, classes: list[Mask], gradients: tuple[str, ...], traits: frozenset[Trait], rng: Generator
    ) -> None:
        """`traits` are those of the views that the target can make."""
        self._pool, self._classes, self._traits, self._rng = pool, classes, traits, rng
        self._filler, self._gradients = Filler(pool, rng), gradients
        self._signature, self._names = pool.inputs.signature, pool.inputs.names
        self._operands, self._budget = self._signature.operator.operands, self._signature.budget
        self._order = rng.permutation(len(pool.inputs))
        # A predicate is mostly one value, which hides an element in the wrong place. So each class gets an equal share.
        members = [np.flatnonzero(mask) for mask in classes if mask.any()]
        self._mixed = np.concatenate([self._order[:256], *(rng.choice(each, 1024 // len(members)) for each in members)])
        alone = [*(each[:2] for each in members), *(self._order[mask[self._order]][:6] for mask in classes)]
        self._singles = np.concatenate([*alone, rng.choice(pool.grids[0].ravel(), _ALONE)])

    def contiguous(self) -> Iterator[Arrangement]:
        """Some inputs alone, and then all in one array. Every target gets these."""
        yield self._in_order(self._singles, (self._budget.batch(len(self._singles)), 1)).arrangement
        for wanted in dict.fromkeys([*((name,) for name in self._gradients), self._gradients]):
            yield self._in_order(self._order, (1, -1), gradients=wanted, dirty_heap=not wanted).arrangement

    def others(self) -> Iterator[Arrangement]:
        """Yields the other layouts, from the simplest.

        The shapes at which a compiler changes its code have a share of their own.
        """
        yield from self._select((Priority.USUAL, self._special_shapes()))
        bulk = [self._ranks(), self._views(), self._broadcasts(), map(self._mixture, _MIXED_RANKS), self._large()]
        yield from self._select(
            (Priority.ESSENTIAL, self._constants("scalar")),
            (Priority.USUAL, chain(self._constants("0-d"), self._grids(), self._plainest_views(self._names))),
            (Priority.SPARE, chain(*bulk, self._bands())),
            (Priority.ESSENTIAL, chain([self._mixture(4)], self._left_out())),
            (Priority.USUAL, self._call_forms()),
        )

    def destinations(self, is_in_place: bool) -> list[Arrangement]:
        """Calls that write into the first operand or, with `out=`, anywhere. The first has every input."""
        writable: list[Trait] = [trait for trait in TRAITS if trait in self._traits - _READ_ONLY]
        views = [(rank, draw_view(trait, rank, self._rng)) for trait, rank in _SIMPLEST if trait in writable]
        views += [(4, channels_last(4)), (3, mixed_view(writable, 3, self._rng)), (0, CONTIGUOUS)]
        alike = [name for name in self._operands if self._signature.format_of(name) == self._signature.result]
        layouts = list(self._in_place(alike, views) if is_in_place else self._into_out(alike, views))
        return self._select((Priority.ESSENTIAL, layouts[:1]), (Priority.USUAL, layouts[1:]))

    def overlaps(self) -> list[Arrangement]:
        """Calls that write one element ahead of an operand, and across its diagonal."""
        alike = [name for name in self._operands if self._signature.format_of(name) == self._signature.result]
        return self._select((Priority.USUAL, self._into_part_of(alike[-1]))) if alike else []

    def by_symbol(self) -> Iterator[Arrangement]:
        """Calls such as `x - y`, `2 - y` and `x -= y`, each of which is another method of the array."""
        signature, first = self._signature, self._operands[0]
        destinations: list[Destination | None] = [None]
        if len(self._operands) == 2 and signature.format_of(first) == signature.result != BOOL:
            destinations.append(Destination(first, is_in_place=True))
        for into in destinations:
            manner: dict[str, Any] = {"symbol": signature.operator.symbol, "destination": into}
            yield self._in_order(self._order, (1, -1), **manner).arrangement
            if len(self._operands) == 1 or signature.own_formats:
                continue
            for grid in self._pool.grids:
                yield self._beside(grid.T, {self._operands[1]: _SCALAR}, 8, **manner).arrangement
                if not into:
                    yield self._beside(grid, {first: _SCALAR}, 8, **manner).arrangement

    def _select(self, *groups: tuple[Priority, Iterable[_Layout]]) -> list[Arrangement]:
        candidates = (
            Candidate(layout.arrangement, layout.elements, priority)
            for priority, layouts in groups
            for layout in layouts
            if layout.case.index.size and (layout.case.gradients or not self._gradients)
        )
        return self._budget.select(candidates, self._rng)

    def _in_place(self, alike: list[str], views: list[tuple[int, View]]) -> Iterator[_Layout]:
        first, *others = self._operands
        if first not in alike:
            return
        into = Destination(first, is_in_place=True)
        yield from self._into_operand(into, len(self._order) | 1, views)
        if others:
            yield self._drawn((_BODY_AND_TAIL,), dict.fromkeys(others, _SCALAR), destination=into)
        if others and others[0] in alike:
            yield self._drawn((_BODY_AND_TAIL,), {others[0]: Form("again")}, destination=into)

    def _into_out(self, alike: list[str], views: list[tuple[int, View]]) -> Iterator[_Layout]:
        yield self._in_order(self._order, (1, -1), destination=Destination())
        for rank, view in views:
            yield self._drawn(draw_shape(rank, self._rng), {}, destination=Destination(view=view))
        yield self._drawn((5, 7, 3), self._viewed(self._names[:1], View(order=(2, 0, 1))), destination=Destination())
        for name in alike:
            yield from self._into_operand(Destination(name), _BAND, views[1:2])

    def _into_part_of(self, name: str) -> Iterator[_Layout]:
        forms = self._viewed([name], View(offset=1))
        for length in (71, 2**15 + 71):  # a kernel that reads a block at a time is wrong only between two
            yield self._drawn((length,), forms, destination=Destination(name, View(offset=2)))
        yield self._drawn((9, 9), forms, destination=Destination(name, View(order=(1, 0), offset=1)))

    def _into_operand(self, into: Destination, length: int, views: list[tuple[int, View]]) -> Iterator[_Layout]:
        yield self._in_order(self._order, (1, length), destination=into)
        for rank, view in views:
            yield self._drawn(draw_shape(rank, self._rng), self._viewed([into.operand], view), destination=into)
        for other in self._operands:
            if other != into.operand:
                yield self._drawn(draw_shape(2, self._rng), {other: _ROW}, destination=into)

    def _special_shapes(self) -> Iterator[_Layout]:
        """Less than a vector, vectors and a tail, no axes, no elements, axes of size 1, and a broadcast."""
        yield self._in_order(self._order, (self._budget.batch(16), 7))
        yield self._drawn((_BODY_AND_TAIL,), {})
        yield self._in_order(self._singles[::4], (self._budget.batch(len(self._singles[::4])),))
        yield self._in_order(self._order, (1, 0))
        yield self._drawn((1, 5, 1, 3), {})
        if len(self._operands) > 1:
            yield self._drawn(draw_shape(2, self._rng), {self._operands[-1]: _ROW})

    def _constants(self, passed: Literal["scalar", "0-d"]) -> Iterator[_Layout]:
        """One operand is an array, and the others are single values, which kernels often treat apart."""
        if self._gradients or len(self._names) == 1:
            return
        sets = [
            (np.moveaxis(grid, varying, -1).reshape(-1, grid.shape[varying]), varying)
            for grid in self._pool.grids
            for varying in range(grid.ndim)
        ]
        # Of three operands, the first must be an array. So must one whose dtype no other could give a scalar.
        needs_first = passed == "scalar" and (len(self._names) > 2 or bool(self._signature.own_formats))
        for lines, varying in [*sets, (self._pool.lines, 0)]:
            if not (varying and needs_first):
                yield self._beside(lines, {name: Form(passed) for name in self._names if name != self._names[varying]})

    def _grids(self) -> Iterator[_Layout]:
        """Every combination of two operands' values, as a column beside a row."""
        if not self._gradients and len(self._names) == 2:
            for grid in [*self._pool.grids, self._pool.varied_grid]:
                case = self._case(grid, {self._names[0]: Form(broadcast=(1,)), self._names[1]: _ROW})
                yield _Layout(case, partial(self._filler.outer, case), grid.size)

    def _ranks(self) -> Iterator[_Layout]:
        for rank in range(2, shapes.MOST_AXES + 1):
            yield self._drawn(draw_shape(rank, self._rng), {}, dirty_heap=rank == 2 and not self._gradients)
        yield from (self._drawn(shape, {}) for shape in [(1, 1, 1), *shapes.empty_shapes(self._rng)])

    def _plainest_views(self, names: list[str]) -> Iterator[_Layout]:
        for trait, rank in _SIMPLEST:
            forms = self._viewed(names, draw_view(trait, rank, self._rng))
            if any(form != PLAIN for form in forms.values()):
                yield self._drawn(draw_shape(rank, self._rng), forms)

    def _views(self) -> Iterator[_Layout]:
        """A fast path may ask whether the operands are alike, or test one's strides and assume the others'."""
        rng, names = self._rng, self._names
        if not self._traits:
            return
        for chosen in [names, *([name] for name in names if len(names) > 1)]:
            if chosen != names:
                yield from self._plainest_views(chosen)
            yield self._drawn(draw_shape(4, rng), self._viewed(chosen, channels_last(4)))
            # With `dout` this is what the gradient of a sum gives.
            yield self._drawn(draw_shape(2, rng), self._viewed(chosen, View(steps=(0, 0))))
            yield self._drawn((6, 6), self._viewed(chosen, View(order=(1, 0))))  # which has its transpose's shape
        orders = list(permutations(range(3)))[1:]
        for turn, order in enumerate(orders):
            yield self._drawn(draw_shape(3, rng), self._viewed(names, View(order=order)))
            if len(names) > 1:  # dense, each in an order of its own
                views = {name: View(order=orders[(turn + at) % len(orders)]) for at, name in enumerate(names)}
                yield self._drawn(draw_shape(3, rng), {name: Form(view=view) for name, view in views.items()})
        yield self._drawn(draw_shape(5, rng), self._viewed(names, channels_last(5)))
        for view in (View(steps=(2, 1)), View(steps=(1, 2)), View(steps=(0, 1)), View(steps=(1, 0))):
            yield self._drawn(draw_shape(2, rng), self._viewed(names, view))
        yield self._drawn((), self._viewed(names, draw_view("offset", 0, rng)))
        tiles = tuple((130 + 2 * rng.integers(0, 6, 2) + 1).tolist())
        yield self._drawn(tiles, self._viewed(names[-1:], View(order=(1, 0))))

    def _broadcasts(self) -> Iterator[_Layout]:
        """Each operand in turn as a bias for the channels of an image and, for the result, along each set of axes."""
        rng = self._rng
        if len(self._operands) == 1:
            return
        for name in self._operands:
            others = self._viewed([other for other in self._names if other != name], channels_last(4))
            yield self._drawn(draw_shape(4, rng), {name: Form(broadcast=(0, 2, 3))})
            yield self._drawn(draw_shape(4, rng), {**others, name: Form(broadcast=(0, 2, 3), is_squeezed=True)})
            yield self._drawn((0, 3), {name: Form(broadcast=(0,))})
            # Where all the axes are as long, a vector's length does not say along which it lies.
            yield self._drawn((4, 4), {name: _ROW})
            yield self._drawn(draw_shape(2, rng) if self._gradients else (0, 2), {name: Form("0-d")})
            if self._gradients:
                continue
            for axes in shapes.subsets(range(3)):
                yield self._drawn(draw_shape(3, rng, 128), {name: Form(broadcast=axes, is_squeezed=axes == (0, 1))})
            for rank in range(4, shapes.MOST_AXES + 1):
                for axes in [(0,), (1,), tuple(range(1 + rank % 2, rank, 2))]:
                    yield self._drawn(draw_shape(rank, rng, 128), {name: Form(broadcast=axes)})
            for forms, kept in product([{}, others], range(4)):
                vector = Form(broadcast=tuple(axis for axis in range(4) if axis != kept), is_squeezed=True)
                yield self._drawn((4,) * 4, {**forms, name: vector})

    def _large(self) -> Iterator[_Layout]:
        """A fast path for a layout pays only from some size, and may take a long axis on the inside or the outside."""
        rng, operands = self._rng, self._operands
        long, wide = (int(size + 2 * rng.integers(1, 16)) for size in (2**10 + 1, 2**7 + 1))
        if self._traits:
            image = (2, 32 + int(rng.integers(1, 8)), 17, 19)
            yield self._drawn(image, self._viewed(self._names, channels_last(4)))
            for view in (View(pads=(0, 3)), View(steps=(1, 0)), View(steps=(0, 1)), View(offset=1)):
                yield self._drawn((5, long), self._viewed(self._names[-1:], view))
        if len(operands) > 1:
            for shape, name, axis in product([(5, long), (long, 5), (wide, wide + 2)], operands, (0, 1)):
                yield self._drawn(shape, {name: Form(broadcast=(axis,), is_squeezed=True)})
        if self._gradients:
            return
        for name, single in product(operands[1:], (_SCALAR, Form("0-d"))):
            yield self._drawn((8 * long,), {name: single})
        if self._budget.effort is Effort.THOROUGH:
            yield from self._threaded(long)

    def _threaded(self, long: int) -> Iterator[_Layout]:
        """Broadcasts that are long enough to be split between threads."""
        for name in self._operands[1:]:
            yield self._drawn((long, long + 2), {name: Form(broadcast=(int(self._rng.integers(2)),), is_squeezed=True)})
            yield self._drawn((2**16 + 1, 2), {name: _ROW})
        if len(self._operands) == 2:
            for lines, single in product([self._pool.grids[1].T, self._pool.lines], (_SCALAR, Form("0-d"))):
                yield self._beside(lines, {self._operands[1]: single}, length=4 * long)

    def _bands(self) -> Iterator[_Layout]:
        return (self._in_order(band, (1, _BAND)) for band in bands(self._pool.inputs, self._order))

    def _mixture(self, rank: int) -> _Layout:
        """Each operand has a view of its own, and each axis has its full size in at least one."""
        rng, forms = self._rng, {}
        owners = rng.integers(len(self._operands), size=rank)
        for position, name in enumerate(self._names):
            view = mixed_view(shapes.traits_for(self._signature.format_of(name), self._traits), rank, rng)
            is_whole = name == "dout" or name in self._gradients[:1]
            axes = [] if is_whole else np.flatnonzero((owners != position) & (rng.random(rank) < 0.5)).tolist()
            forms[name] = Form(view=view, broadcast=tuple(axes), is_squeezed=bool(rng.integers(2)))
        return self._drawn(draw_shape(rank, rng), forms)

    def _left_out(self) -> Iterator[_Layout]:
        """Each set of optional operands is left out, beside arrays and beside scalars."""
        optional, special = self._signature.operator.optional, self._pool.grids[0]
        for absent in shapes.subsets(list(optional)):
            forms = dict.fromkeys(absent, Form("absent"))
            yield self._drawn((600,), forms)
            if len(absent) < len(self._operands) - 1 and not self._gradients:
                yield self._beside(
                    special.reshape(len(special), -1).T, dict.fromkeys(self._operands[1:], _SCALAR) | forms
                )

    def _call_forms(self) -> Iterator[_Layout]:
        signature, (first, *others) = self._signature, self._operands
        yield self._beside(self._pool.neighbours, dict.fromkeys(others, _SCALAR))
        if not self._gradients:
            for name in others:
                if signature.format_of(name) == signature.format_of(first):
                    yield self._drawn((600,), {name: Form("again")})
            if others:
                for name in self._operands:  # one element is not the same as no axes
                    yield self._drawn((1,), {other: Form("0-d") for other in self._operands if other != name})
            yield from self._in_training()
        yield from (self._drawn(shape, {}, is_repeated=True) for shape in [(3,), (64, 65)])

    def _in_training(self) -> Iterator[_Layout]:
        """Calls for the result, with operands that require a gradient."""
        floats = tuple(name for name in self._operands if isinstance(self._signature.format_of(name).part, FloatFormat))
        if not (floats and isinstance(self._signature.result.part, FloatFormat)):
            return
        yield self._in_order(self._order, (1, -1), tracked=floats)
        if len(floats) > 1:
            yield from (self._drawn((600,), {}, tracked=(name,)) for name in floats)
        # A weight is transposed, and changes between steps.
        yield self._drawn((5, 6), self._viewed(self._names[:1], View(order=(1, 0))), tracked=floats)
        yield self._drawn((3,), {}, tracked=floats, is_repeated=True)

    def _viewed(self, names: list[str], view: View) -> dict[str, Form]:
        """As much of the view as the target can make for each operand."""
        format_of, traits = self._signature.format_of, self._traits
        return {name: Form(view=view.limited_to(shapes.traits_for(format_of(name), traits))) for name in names}

    def _case(self, index: Index, forms: Mapping[str, Form], **manner: Any) -> Case:
        """A gradient is asked for only where it has an element for each input."""
        every = tuple(forms.get(name, PLAIN) for name in self._names)
        whole = [name for name, form in zip(self._names, every, strict=True) if not (form.is_single or form.broadcast)]
        manner.setdefault("gradients", tuple(name for name in self._gradients if name in whole))
        return Case(self._pool.inputs, index, every, **manner)

    def _in_order(self, index: Index, shape: Shape, **manner: Any) -> _Layout:
        """`shape` counts the calls first, and has −1 for the number of inputs."""
        case, elements = self._case(index, {}, **manner), len(index) if -1 in shape else prod(shape)
        return _Layout(case, partial(self._filler.in_order, case, shape), elements)

    def _drawn(self, shape: Shape, forms: Mapping[str, Form], **manner: Any) -> _Layout:
        case = self._case(self._mixed, forms, **manner)
        return _Layout(case, partial(self._filler.drawn, case, shape), prod(shape))

    def _beside(
        self, lines: Index, forms: Mapping[str, Form], most: int = 32, length: int = _BODY_AND_TAIL, **manner: Any
    ) -> _Layout:
        """A call for each of some lines of inputs, along which only one operand varies."""
        case, calls = self._case(lines, forms, **manner), self._budget.batch(most, _SCALAR in forms.values())
        return _Layout(case, partial(self._filler.beside_constants, case, calls, length), calls * length)


_SCALAR, _ROW = Form("scalar"), Form(broadcast=(0,), is_squeezed=True)
_MIXED_RANKS = (1, 2, 3, 5, 6)  # 4 is always sent
_READ_ONLY = {"expanded", "overlapping", "conjugated"}
# Each trait, and the lowest rank that shows it well.
_SIMPLEST: list[tuple[Trait, int]] = [
    ("offset", 1),
    ("stepped", 1),
    ("reversed", 1),
    ("conjugated", 1),
    ("permuted", 2),
    ("padded", 2),
    ("overlapping", 2),
    ("expanded", 3),
]
