"""The shapes, axes and views in which a contraction is called.

Every kind is sent whatever the seed. The seed chooses the sizes, the steps, and how each axis is named.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import permutations, product
from typing import Any

from numpy.random import Generator

from spec_impl.calls import DESTINATION, Destination
from spec_impl.generate import array_layouts as arrays
from spec_impl.generate.array_layouts import ArrayLayout, either_sign, fixed, small_shape
from spec_impl.generate.shapes import MOST_AXES, around_powers_of_two
from spec_impl.generate.shares import gets_every_layout, has_main_dtype
from spec_impl.spec.signature import Signature
from spec_impl.views import Shape, View

_TILE = 128


class ContractionLayouts:
    """An operator that declares `axes` pairs those that the caller names. Any other multiplies stacks of matrices."""

    def __init__(self, signature: Signature, rng: Generator) -> None:
        self._signature, self._fmt, self._rng = signature, signature.fmt, rng
        self._has_axes = "axes" in signature.operator.driven

    def for_result(self) -> Iterator[ArrayLayout]:
        yield from self._pairings() if self._has_axes else self._stacks()
        if self._has_axes:
            yield ArrayLayout(((2, 3, 4), (3, 4, 2)))  # the count is left out
        yield from self._views([["x"], ["y"], ["x", "y"]])
        yield from self._mixtures(["x", "y"])
        yield from self._same_array()
        yield from (self._matrices(size, size, size, is_repeated=True) for size in (2, 65))

    def for_gradient(self) -> Iterator[ArrayLayout]:
        yield from self._pairings() if self._has_axes else self._stacks()
        yield from self._views([["dout"], ["x"], ["y"]])
        yield from self._mixtures(["x", "y", "dout"])
        yield from self._same_array()
        yield self._matrices(2, 3, 2, is_repeated=True)
        # Each operand's gradient sums along another axis. The other two are short, so that the sums stay exact.
        yield from (self._matrices(*sizes) for sizes in [(2**12 + 1, 2, 2), (2, 2, 2**12 + 1)])
        yield self._matrices(*(_TILE + self._rng.integers(1, 16, 3)).tolist())

    def deep_and_wide(self) -> Iterator[ArrayLayout]:
        """A small product, and one with many terms and enough results for a library to take it."""
        yield self._matrices(3, 9, 3)
        yield self._matrices(33, 2**11 + 1, 33)

    def vectors(self) -> Iterator[ArrayLayout]:
        """A vector beside a vector, a matrix and a stack, on either side."""
        rng = self._rng
        for rank in range(3, MOST_AXES + 1):
            shape = small_shape(rank, rng)
            yield from (ArrayLayout(shapes) for shapes in [(shape, shape[-1:]), (shape[-2:-1], shape)])
        for shapes in [((7,), (7,)), ((5, 7), (7,)), ((7,), (7, 5))]:
            for name in "xy":
                yield from (ArrayLayout(shapes, views={name: view}) for view in arrays.each_trait(self._fmt, rng))
        yield ArrayLayout(((7,), (7,)), again="y")
        for long, wide in [(2**10 + 1, 1), (2 * _TILE + 1, _TILE + 1)]:
            yield from (ArrayLayout(pair) for pair in [((wide, long), (long,)), ((long,), (long, wide))])

    def sizes(self) -> Iterator[ArrayLayout]:
        """The rows, the terms and the columns each take a size on either side of each power of two."""
        rng = self._rng
        for sizes in zip(*(rng.permutation(around_powers_of_two(2, 6)).tolist() for _ in range(3)), strict=True):
            yield self._matrices(*sizes)
        for size, position in product([*around_powers_of_two(7, 8), 2**10 + 1, 2**12 + 1], range(3)):
            yield self._matrices(*(size if each == position else int(rng.integers(2, 6)) for each in range(3)))
        yield from (self._matrices(size, size, size) for size in (16, 64))  # which whole tiles fill
        # Libraries pack an operand in another way if it is transposed.
        for names in ("x", "y"):
            yield self._matrices(*rng.integers(65, 80, 3).tolist(), views={names: arrays.transposed})
        if not self._has_axes:
            yield self._matrices(_TILE + 1, 33, _TILE + 3, stacks=((3,), (3,)))

    def tiles(self) -> ArrayLayout:
        """Several tiles each way, and a part of one."""
        rows, depth, columns = (2 * _TILE + self._rng.integers(1, 16, 3)).tolist()
        return self._matrices(rows, depth, columns, is_essential=True)

    def large(self) -> Iterator[ArrayLayout]:
        """A grid of blocks may have no more than 65,535 along an axis. The last has more than a million elements."""
        if not gets_every_layout(self._signature):
            return
        if not self._has_axes:
            yield self._matrices(1, 2, 1, stacks=((2**16 + 1,), (2**16 + 1,)))
        yield self._matrices(2**16 + 1, 2, 2)
        if has_main_dtype(self._signature) or self._signature.is_thorough:  # it takes tenths of a second to judge
            rows, columns = (2**10 + self._rng.integers(1, 16, 2)).tolist()
            yield self._matrices(rows, 2, columns)

    def long_sum(self) -> ArrayLayout:
        return self._matrices(1, 2**17 + int(self._rng.integers(1, 64)), 2, is_essential=True)

    def into_out(self) -> Iterator[ArrayLayout]:
        """The first is the plainest."""
        rng, own = self._rng, Destination()
        stacks: list[Shape] = [()] if self._has_axes else [(), (2,)]
        yield self._matrices(2, 3, 2, destination=own)
        yield self._matrices(2, 0, 3, destination=own)
        for stack, view in product(stacks, arrays.writable_views(rng)):
            views = {DESTINATION: view}
            yield self._matrices(*small_shape(3, rng), stacks=(stack, stack), views=views, destination=own)
        # A library may work through a buffer at some sizes and not at others.
        for stack, size, name in product(stacks, (3, 33), "xy"):
            square = self._matrices(size, size, size, stacks=(stack, stack), destination=Destination(name))
            yield square
            yield replace(square, views={name: fixed(View(offset=1)), DESTINATION: fixed(View(offset=2))})

    def _stacks(self) -> Iterator[ArrayLayout]:
        """Each axis of a stack is whole in both operands, or has size 1 in either, or is missing from either."""
        rng = self._rng
        for rank in range(1, MOST_AXES - 1):
            whole = small_shape(MOST_AXES, rng)[:rank]
            yield from (self._small(stacks) for stacks in [(whole, whole), (whole, ()), ((), whole)])
        stacks: list[Shape] = [(1,), (3,), *product((1, 2), (1, 3))]
        yield from (self._small((x, y)) for x, y in product(stacks, repeat=2) if len(x) + len(y) > 2)
        for rank in range(2, MOST_AXES - 1):
            whole, owners = small_shape(MOST_AXES, rng)[:rank], rng.integers(3, size=rank)
            x, y = (tuple(1 if owners[at] == side else size for at, size in enumerate(whole)) for side in (0, 1))
            yield from (self._small(stacks) for stacks in [(x, y[1:]), (x[1:], y)])
        yield from (self._matrices(*sizes, stacks=((2,), (2,))) for sizes in permutations((1, 3, 4)))
        yield self._matrices(3, 3, 3, stacks=((3,), (3,)))

    def _pairings(self) -> Iterator[ArrayLayout]:
        rng = self._rng
        # With equal sizes, pairing the axes in another order raises nothing and only changes the values.
        for order in permutations(range(3)):
            yield ArrayLayout(((3, 3, 3, 2), (3, 3, 3, 2)), {"axes": [[0, 1, 2], list(order)]})
            yield ArrayLayout(((2, 3, 3), (3, 3, 3)), {"axes": [[2, 1], list(order[:2])]})
        for count in range(MOST_AXES - 1):
            shared = small_shape(MOST_AXES, rng)[:count]
            yield ArrayLayout(((2, *shared), (*shared, 3)), {"axes": count})
        yield from (ArrayLayout(shapes, {"axes": 0}) for shapes in [((), (2, 3)), ((2, 3), ()), ((2, 3), (4, 2))])
        yield ArrayLayout(((2, 3, 3), (3, 3, 2)), {"axes": ((-1, -2), (-3, -2))})
        for x_rank in range(1, MOST_AXES + 1):
            yield from (self._paired(x_rank, y_rank) for y_rank in (x_rank, MOST_AXES + 1 - x_rank))
        yield ArrayLayout(((1, 3, 1), (1, 3, 2)), {"axes": [[2, 1], [0, 1]]})

    def _paired(self, x_rank: int, y_rank: int, **manner: Any) -> ArrayLayout:
        """Any axes in any order, and enough of them that the result has no more axes than an operand may."""
        rng = self._rng
        least = max(1, (x_rank + y_rank - MOST_AXES + 1) // 2)
        count = int(rng.integers(least, min(x_rank, y_rank) + 1))
        x, y = (list(small_shape(MOST_AXES, rng)[:rank]) for rank in (x_rank, y_rank))
        x_axes, y_axes = (rng.permutation(rank)[:count].tolist() for rank in (x_rank, y_rank))
        for x_axis, y_axis in zip(x_axes, y_axes, strict=True):
            y[y_axis] = x[x_axis]
        axes = [[either_sign(axis, rank, rng) for axis in side] for side, rank in [(x_axes, x_rank), (y_axes, y_rank)]]
        return ArrayLayout((tuple(x), tuple(y)), {"axes": axes}, **manner)

    def _views(self, choices: Sequence[Sequence[str]]) -> Iterator[ArrayLayout]:
        """Single matrices go to a library as they are if their strides suit it. Stacks have a kernel of their own."""
        rng = self._rng
        for names in choices:
            for view in arrays.each_trait(self._fmt, rng):
                yield self._small(((), ()), views=dict.fromkeys(names, view))
                if len(names) == 1 and not self._has_axes:
                    yield self._small(((2,), (2,)), views=dict.fromkeys(names, view))
            for view in (arrays.transposed, arrays.as_image):
                views = dict.fromkeys(names, view)
                yield self._paired(4, 4, views=views) if self._has_axes else self._small(((2, 3), (2, 3)), views=views)
            yield self._matrices(4, 4, 4, views=dict.fromkeys(names, arrays.transposed))

    def _mixtures(self, names: Sequence[str]) -> Iterator[ArrayLayout]:
        for rank in range(2, MOST_AXES + 1):
            manner: dict[str, Any] = {"views": dict.fromkeys(names, arrays.mixed(self._rng)), "is_essential": rank == 4}
            stack = small_shape(MOST_AXES, self._rng)[: rank - 2]
            yield self._paired(rank, rank, **manner) if self._has_axes else self._small((stack, stack), **manner)

    def _same_array(self) -> Iterator[ArrayLayout]:
        """A library that sees one array twice may take the product to be symmetric."""
        yield self._matrices(4, 4, 4, again="y")
        if self._has_axes:
            yield ArrayLayout(((3, 4), (3, 4)), {"axes": [[1], [1]]}, again="y")
        else:
            yield self._matrices(3, 3, 3, stacks=((2,), (2,)), again="y")

    def _small(self, stacks: tuple[Shape, Shape], **manner: Any) -> ArrayLayout:
        rows, depth, columns = small_shape(3, self._rng)
        return self._matrices(rows, depth, columns, stacks=stacks, **manner)

    def _matrices(self, *sizes: int, stacks: tuple[Shape, Shape] = ((), ()), **manner: Any) -> ArrayLayout:
        rows, depth, columns = sizes
        shapes = (*stacks[0], rows, depth), (*stacks[1], depth, columns)
        return ArrayLayout(shapes, {"axes": 1} if self._has_axes else {}, **manner)
