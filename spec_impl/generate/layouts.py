"""The calls in which an elementwise operator's inputs are sent. A kernel has different code for each kind.

Every kind is sent whatever the seed, in the dtypes that `shares` names. The seed chooses the sizes, the axes, the steps
and the values.

The kinds include each that torch 2.13's OpInfo has among its elementwise reference inputs, and each that
array-api-tests makes of these operators, except for two Python scalars with no array. OpInfo's inputs stop at
1029 × 917 elements. Those of array-api-tests stop at 1,024, are contiguous, and have no gradients.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import chain, combinations, permutations, product
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.random import Generator

from spec_impl.calls import Destination, Shape
from spec_impl.formats import BOOL, FloatFormat, Index, Mask
from spec_impl.generate import shapes
from spec_impl.generate.bands import bands
from spec_impl.generate.cases import PLAIN, Case, Form
from spec_impl.generate.filling import Filler
from spec_impl.generate.pool import Pool
from spec_impl.generate.shapes import channels_last, draw_shape, draw_view, mixed_view
from spec_impl.generate.shares import chosen_for
from spec_impl.views import CONTIGUOUS, TRAITS, Trait, View

_ALONE = 64
_BAND = 2**10 + 7  # elements, enough to make a pass over the data worth while

# Makes a case from the inputs that are still allowed, or nothing if too few are.
Arrangement = Callable[[Mask], Case | None]


class Habits(Protocol):
    """What a target is like, as far as that decides which layouts are worth sending."""

    @property
    def is_compiled(self) -> bool: ...

    @property
    def compiles_each_shape(self) -> bool: ...

    @property
    def traits(self) -> frozenset[Trait]: ...

    is_scalar: ClassVar[bool]


class Layouts:
    """`classes` are the sets of inputs that should each be well represented: those of the tables' rows."""

    def __init__(
        self, pool: Pool, classes: list[Mask], gradients: tuple[str, ...], habits: Habits, rng: Generator
    ) -> None:
        self._pool, self._classes, self._habits, self._rng = pool, classes, habits, rng
        self._filler, self._gradients = Filler(pool, rng), gradients
        self._signature, self._names = pool.inputs.signature, pool.inputs.names
        self._operands = self._signature.operator.operands
        self._order = rng.permutation(len(pool.inputs))
        # A predicate is mostly one value, which hides an element in the wrong place. So each class gets an equal share.
        members = [np.flatnonzero(mask) for mask in classes if mask.any()]
        self._mixed = np.concatenate([self._order[:256], *(rng.choice(each, 1024 // len(members)) for each in members)])

    def ordinary(self) -> Iterator[Arrangement]:
        """From the simplest. A compiler takes seconds for each shape, so it gets only those that it treats apart."""
        habits = self._habits
        yield from self._contiguous()
        if habits.is_scalar:
            return
        if not self._gradients and len(self._names) > 1:
            yield from self._constants()
        if habits.compiles_each_shape:
            yield self._mixture(4)
        else:
            yield from self._plainest_views(self._names)
            bulk = [self._ranks(), self._views(), self._broadcasts(), self._mixtures(), self._large_layouts()]
            yield from chosen_for(self._signature, chain(*bulk, self._bands()), self._rng)
        yield from self._call_forms()

    def destinations(self, is_in_place: bool) -> Iterator[Arrangement]:
        """Calls that write into the first operand or, with `out=`, anywhere."""
        rng, first = self._rng, self._operands[0]
        alike = [name for name in self._operands if self._signature.format_of(name) == self._signature.result]
        writable: list[Trait] = [trait for trait in TRAITS if trait in self._habits.traits - _READ_ONLY]
        views = [(rank, draw_view(trait, rank, rng)) for trait, rank in _SIMPLEST if trait in writable]
        views += [(4, channels_last(4)), (3, mixed_view(writable, 3, rng)), (0, CONTIGUOUS)]
        if not is_in_place:
            yield self._in_order(self._order, (1, -1), destination=Destination())
            for rank, view in views:
                yield self._drawn(draw_shape(rank, rng), {}, destination=Destination(view=view))
            yield self._drawn((5, 7, 3), self._viewed([first], View(order=(2, 0, 1))), destination=Destination())
        for name in (name for name in alike if name == first or not is_in_place):
            into = Destination(name, is_in_place=is_in_place)
            yield self._in_order(self._order, (1, len(self._order) | 1 if is_in_place else _BAND), destination=into)
            for rank, view in views if is_in_place else views[1:2]:
                yield self._drawn(draw_shape(rank, rng), self._viewed([name], view), destination=into)
            for other in (other for other in self._operands if other != name):
                yield self._drawn(draw_shape(2, rng), {other: Form(broadcast=(0,), is_squeezed=True)}, destination=into)
        if is_in_place and first in alike and len(self._operands) > 1:
            into = Destination(first, is_in_place=True)
            yield self._drawn((71,), dict.fromkeys(self._operands[1:], Form("scalar")), destination=into)
            if self._operands[1] in alike:
                yield self._drawn((71,), {self._operands[1]: Form("again")}, destination=into)
        for name in alike[-1:] if not is_in_place else ():
            # One element ahead of the operand, and across its diagonal.
            forms = self._viewed([name], View(offset=1))
            for length in (71, 2**15 + 71):  # a kernel that reads a block at a time is wrong only between two
                yield self._drawn((length,), forms, destination=Destination(name, View(offset=2)))
            yield self._drawn((9, 9), forms, destination=Destination(name, View(order=(1, 0), offset=1)))

    def by_symbol(self) -> Iterator[Arrangement]:
        """Calls such as `x - y`, `2 - y` and `x -= y`, each of which is another method of the array."""
        signature, first = self._signature, self._operands[0]
        manners: list[dict[str, Any]] = [{"symbol": signature.operator.symbol}]
        if len(self._operands) == 2 and signature.format_of(first) == signature.result != BOOL:
            manners.append({**manners[0], "destination": Destination(first, is_in_place=True)})
        for manner in manners:
            yield self._in_order(self._order, (1, -1), **manner)
            if len(self._operands) == 1 or signature.own_formats:
                continue
            for grid in self._pool.grids:
                for lines, scalar in [(grid.T, self._operands[1]), (grid, first)][
                    : 1 if "destination" in manner else 2
                ]:
                    yield partial(
                        self._filler.beside_constants, self._case(lines, {scalar: Form("scalar")}, **manner), 8
                    )

    def _contiguous(self) -> Iterator[Arrangement]:
        order, classes, habits = self._order, self._classes, self._habits
        alone = [*(np.flatnonzero(mask)[:2] for mask in classes), *(order[mask[order]][:6] for mask in classes)]
        singles = np.concatenate([*alone, self._rng.choice(self._pool.grids[0].ravel(), _ALONE)])
        yield self._in_order(singles, (-1, 1))
        if not (habits.is_scalar or habits.compiles_each_shape):
            yield self._in_order(order, (16, 7))
        for wanted in dict.fromkeys([*((name,) for name in self._gradients), self._gradients]):
            yield self._in_order(order, (1, -1), gradients=wanted, dirty_heap=not wanted)
        if not (habits.is_scalar or habits.is_compiled or (habits.compiles_each_shape and self._gradients)):
            yield self._in_order(singles[::4], (-1,))
            yield self._in_order(order, (1, 0))

    def _constants(self) -> Iterator[Arrangement]:
        """One operand is an array, and the others are single values, which kernels often treat apart."""
        pool, habits = self._pool, self._habits
        sets = [
            (np.moveaxis(grid, varying, -1).reshape(-1, grid.shape[varying]), varying)
            for grid in (pool.grids[-1:] if habits.is_compiled else pool.grids)
            for varying in range(grid.ndim)
        ]
        for lines, varying in [*sets, (pool.lines, 0)]:
            singles = [Form("scalar")] if habits.compiles_each_shape else [Form("0-d"), Form("scalar")]
            # Of three operands, the first must be an array. So must one whose dtype no other could give a scalar.
            if varying and (len(self._names) > 2 or self._signature.own_formats):
                singles.pop()
            for single in singles:
                case = self._case(lines, {name: single for name in self._names if name != self._names[varying]})
                yield partial(self._filler.beside_constants, case, 2 if habits.is_compiled else 32)
        for name in self._names if not habits.compiles_each_shape else ():  # one element is not the same as no axes
            yield self._drawn((1,), {other: Form("0-d") for other in self._names if other != name})
        if len(self._names) == 2 and not habits.is_compiled:
            column_and_row = dict(zip(self._names, [Form(broadcast=(1,)), _ROW], strict=True))
            for grid in pool.grids[-1:] if habits.compiles_each_shape else [*pool.grids, pool.varied_grid]:
                yield partial(self._filler.outer, self._case(grid, column_and_row))

    def _ranks(self) -> Iterator[Arrangement]:
        for rank in range(2, shapes.MOST_AXES + 1):
            yield self._drawn(draw_shape(rank, self._rng), {}, dirty_heap=rank == 2 and not self._gradients)
        yield from (self._drawn(shape, {}) for shape in [(1, 1, 1), (1, 5, 1, 3), *shapes.empty_shapes(self._rng)])

    def _plainest_views(self, names: list[str]) -> Iterator[Arrangement]:
        for trait, rank in _SIMPLEST:
            forms = self._viewed(names, draw_view(trait, rank, self._rng))
            if any(form != PLAIN for form in forms.values()):
                yield self._drawn(draw_shape(rank, self._rng), forms)

    def _views(self) -> Iterator[Arrangement]:
        """A fast path may ask whether the operands are alike, or test one's strides and assume the others'."""
        rng, names, traits = self._rng, self._names, self._habits.traits
        for chosen in [names, *([name] for name in names if len(names) > 1)] if traits else ():
            if chosen != names:
                yield from self._plainest_views(chosen)
            yield self._drawn(draw_shape(4, rng), self._viewed(chosen, channels_last(4)))
            # With `dout` this is what the gradient of a sum gives.
            yield self._drawn(draw_shape(2, rng), self._viewed(chosen, View(steps=(0, 0))))
            yield self._drawn((6, 6), self._viewed(chosen, View(order=(1, 0))))  # which has its transpose's shape
        if traits:
            for order in list(permutations(range(3)))[1:]:
                yield self._drawn(draw_shape(3, rng), self._viewed(names, View(order=order)))
            orders = list(permutations(range(3)))[1:]
            for turn in range(len(orders)) if len(names) > 1 else ():  # dense, each in an order of its own
                views = {name: View(order=orders[(turn + at) % len(orders)]) for at, name in enumerate(names)}
                yield self._drawn(draw_shape(3, rng), {name: Form(view=view) for name, view in views.items()})
            yield self._drawn(draw_shape(5, rng), self._viewed(names, channels_last(5)))
            for view in (View(steps=(2, 1)), View(steps=(1, 2)), View(steps=(0, 1)), View(steps=(1, 0))):
                yield self._drawn(draw_shape(2, rng), self._viewed(names, view))
            yield self._drawn((), self._viewed(names, draw_view("offset", 0, rng)))
            tiles = tuple((130 + 2 * rng.integers(0, 6, 2) + 1).tolist())
            yield self._drawn(tiles, self._viewed(names[-1:], View(order=(1, 0))))

    def _broadcasts(self) -> Iterator[Arrangement]:
        """Each operand in turn along each set of three axes, and as a bias for the channels of an image."""
        rng, operands = self._rng, self._operands
        for name in operands if len(operands) > 1 else ():
            sets = [axes for count in (1, 2, 3) for axes in combinations(range(3), count)]
            problems = [(draw_shape(3, rng, 128), axes) for axes in sets] + [(draw_shape(4, rng), (0, 2, 3))]
            for shape, axes in [*problems[-1:], *([] if self._gradients else problems[:-1]), ((0, 3), (0,))]:
                yield self._drawn(shape, {name: Form(broadcast=axes, is_squeezed=axes == (0, 1))})
            for rank in range(4, shapes.MOST_AXES + 1) if not self._gradients else ():
                for axes in [(0,), (1,), tuple(range(1 + rank % 2, rank, 2))]:
                    yield self._drawn(draw_shape(rank, rng, 128), {name: Form(broadcast=axes)})
            others = self._viewed([other for other in self._names if other != name], channels_last(4))
            yield self._drawn(draw_shape(4, rng), {**others, name: Form(broadcast=(0, 2, 3), is_squeezed=True)})
            # Where all the axes are as long, a vector's length does not say along which it lies.
            yield self._drawn((4, 4), {name: _ROW})
            for forms, kept in product([{}, others], range(4)) if not self._gradients else ():
                vector = Form(broadcast=tuple(axis for axis in range(4) if axis != kept), is_squeezed=True)
                yield self._drawn((4,) * 4, {**forms, name: vector})
            yield self._drawn(draw_shape(2, rng) if self._gradients else (0, 2), {name: Form("0-d")})

    def _large_layouts(self) -> Iterator[Arrangement]:
        """A fast path for a layout pays only from some size, and may take a long axis on the inside or the outside."""
        rng, operands = self._rng, self._operands
        long, wide = (int(size + 2 * rng.integers(1, 16)) for size in (2**10 + 1, 2**7 + 1))
        for shape in [(5, long), (long, 5), (wide, wide + 2)]:
            for name, axis in product(operands if len(operands) > 1 else (), (0, 1)):
                yield self._drawn(shape, {name: Form(broadcast=(axis,), is_squeezed=True)})
        for name in operands[1:] if not self._gradients else ():
            if self._signature.is_thorough:  # long enough for its rows to be split between threads
                yield self._drawn((long, long + 2), {name: Form(broadcast=(int(rng.integers(2)),), is_squeezed=True)})
                yield self._drawn((2**16 + 1, 2), {name: _ROW})
            yield from (self._drawn((8 * long,), {name: Form(passed)}) for passed in ("scalar", "0-d"))
        if len(operands) == 2 and self._signature.is_thorough and not self._gradients:
            for lines, passed in product([self._pool.grids[1].T, self._pool.lines], ("scalar", "0-d")):
                case = self._case(lines, {operands[1]: Form(passed)})
                yield partial(self._filler.beside_constants, case, 32, length=4 * long)
        if self._habits.traits:
            image = (2, 32 + int(rng.integers(1, 8)), 17, 19)
            yield self._drawn(image, self._viewed(self._names, channels_last(4)))
            for view in (View(pads=(0, 3)), View(steps=(1, 0)), View(steps=(0, 1)), View(offset=1)):
                yield self._drawn((5, long), self._viewed(self._names[-1:], view))

    def _bands(self) -> Iterator[Arrangement]:
        return (self._in_order(band, (1, _BAND)) for band in bands(self._pool.inputs, self._order))

    def _mixtures(self) -> Iterator[Arrangement]:
        return map(self._mixture, range(1, shapes.MOST_AXES + 1))

    def _mixture(self, rank: int) -> Arrangement:
        """Each operand has a view of its own, and each axis has its full size in at least one."""
        rng, forms = self._rng, {}
        owners = rng.integers(len(self._operands), size=rank)
        for position, name in enumerate(self._names):
            view = mixed_view(shapes.traits_for(self._signature.format_of(name), self._habits.traits), rank, rng)
            is_whole = name == "dout" or name in self._gradients[:1]
            axes = [] if is_whole else np.flatnonzero((owners != position) & (rng.random(rank) < 0.5)).tolist()
            forms[name] = Form(view=view, broadcast=tuple(axes), is_squeezed=bool(rng.integers(2)))
        return self._drawn(draw_shape(rank, rng), forms)

    def _call_forms(self) -> Iterator[Arrangement]:
        operands, signature, optional = self._operands, self._signature, self._signature.operator.optional
        length = 1 if self._habits.compiles_each_shape else 600
        for count in range(1, len(optional) + 1):
            for absent in combinations(optional, count):
                yield self._drawn((600,), dict.fromkeys(absent, Form("absent")))
                if (given := [name for name in operands[1:] if name not in absent]) and not self._gradients:
                    forms = dict.fromkeys(absent, Form("absent")) | dict.fromkeys(given, Form("scalar"))
                    lines = self._pool.grids[0].reshape(len(self._pool.grids[0]), -1).T
                    calls = 2 if self._habits.is_compiled else 32
                    yield partial(self._filler.beside_constants, self._case(lines, forms), calls)
        if self._habits.is_compiled:
            return
        case = self._case(self._pool.neighbours, dict.fromkeys(operands[1:], Form("scalar")))
        if len(case.index) and (case.gradients or not self._gradients):
            yield partial(self._filler.beside_constants, case, len(case.index))
        for name in operands[1:] if not self._gradients else ():
            if signature.format_of(name) == signature.format_of(operands[0]):
                yield self._drawn((length,), {name: Form("again")})
        floats = tuple(name for name in operands if isinstance(signature.format_of(name).part, FloatFormat))
        if floats and not self._gradients and isinstance(signature.result.part, FloatFormat):
            yield self._in_order(self._order, (1, -1), tracked=floats)
            for name in floats if len(floats) > 1 and length > 1 else ():
                yield self._drawn((length,), {}, tracked=(name,))
            if length > 1:  # a weight is transposed, and changes between steps
                yield self._drawn((5, 6), self._viewed(self._names[:1], View(order=(1, 0))), tracked=floats)
                yield self._drawn((3,), {}, tracked=floats, is_repeated=True)
        if not self._habits.compiles_each_shape:
            yield from (self._drawn(shape, {}, is_repeated=True) for shape in [(3,), (64, 65)])

    def _viewed(self, names: list[str], view: View) -> dict[str, Form]:
        """As much of the view as the target can make for each operand."""
        format_of, traits = self._signature.format_of, self._habits.traits
        return {name: Form(view=view.limited_to(shapes.traits_for(format_of(name), traits))) for name in names}

    def _case(self, index: Index, forms: Mapping[str, Form], **manner: Any) -> Case:
        """A gradient is asked for only where it has an element for each input."""
        every = tuple(forms.get(name, PLAIN) for name in self._names)
        whole = [name for name, form in zip(self._names, every, strict=True) if not (form.is_single or form.broadcast)]
        manner.setdefault("gradients", tuple(name for name in self._gradients if name in whole))
        return Case(self._pool.inputs, index, every, **manner)

    def _in_order(self, index: Index, shape: Shape, **manner: Any) -> Arrangement:
        return partial(self._filler.in_order, self._case(index, {}, **manner), shape)

    def _drawn(self, shape: Shape, forms: Mapping[str, Form], **manner: Any) -> Arrangement:
        case = self._case(self._mixed, forms, **manner)
        if self._gradients and not case.gradients:
            return lambda _: None
        return partial(self._filler.drawn, case, shape)


_ROW = Form(broadcast=(0,), is_squeezed=True)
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
