"""The shapes, axes and views in which a row operator is called.

Every kind is sent whatever the seed. The seed chooses the sizes, the steps, and how each axis is named.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, permutations
from typing import Any

from numpy.random import Generator

from spec_impl.calls import DESTINATION, Destination
from spec_impl.generate import array_layouts as arrays
from spec_impl.generate import draws
from spec_impl.generate.array_layouts import ArrayLayout, either_sign, fixed, small_shape
from spec_impl.generate.shapes import MOST_AXES, around_powers_of_two, empty_shapes
from spec_impl.generate.shares import gets_every_layout
from spec_impl.oracle import keeps_shape, result_length
from spec_impl.spec.signature import Signature
from spec_impl.views import Shape, View


class RowLayouts:
    def __init__(self, signature: Signature, rng: Generator) -> None:
        self._signature, self._rng = signature, rng
        self._operands, self._driven = signature.operator.operands, signature.operator.driven
        self._whole_operands = [name for name in self._operands if name not in signature.operator.per_column]
        self._takes_several = self._driven.get("axis") == "several"

    def for_result(self) -> Iterator[ArrayLayout]:
        yield from self._each_axis(MOST_AXES)
        yield from self._sets_of_axes()
        yield from self._short_axes()
        yield from self._views(self._operands)
        yield from self._mixtures(self._operands)
        yield from self._call_forms()
        yield from self._many_rows(around_powers_of_two(3, 7))

    def without_optional_operands(self, output: str) -> Iterator[ArrayLayout]:
        """A kernel that has no weight to load is often another kernel."""
        optional = [name for name in self._signature.operator.optional if name != output]
        for absent in (names for count in range(len(optional)) for names in combinations(optional, count + 1)):
            for shape in [(3, 4), (2, 3, 67)]:
                yield self._along(shape, [len(shape) - 1], absent=absent, is_essential=len(shape) == 2)

    def many_rows_for(self, output: str) -> Iterator[ArrayLayout]:
        """The gradient of a `per_column` operand is a sum over the rows, which a narrow accumulator gets wrong."""
        if output in self._signature.operator.per_column:
            yield self._along((draws.LONG, 3), [1], is_essential=True)

    def large(self) -> Iterator[ArrayLayout]:
        """A grid of blocks may take no more than 65,535 rows. The second has more than a million elements."""
        if gets_every_layout(self._signature):
            yield self._along((2, 2**16 + 1), [0])
            yield self._along((2**16 + int(self._rng.integers(1, 64)), 16), [1], is_essential=True)

    def for_gradient(self) -> Iterator[ArrayLayout]:
        rng, names = self._rng, [*self._operands, "dout"]
        yield from self._each_axis(4)
        yield from self._sets_of_axes()
        yield from self._short_axes()
        for shape, axes in [((5,), [0]), ((3, 4), [0]), ((3, 4), [1]), (small_shape(3, rng), [1])]:
            yield self._along(shape, axes, views={"dout": arrays.one_element})
        for name in names:
            for view in arrays.each_trait(self._signature.format_of(name), rng):
                yield self._along(small_shape(3, rng), [int(rng.integers(3))], views={name: view})
        for chosen in (names, self._operands, ["dout"]):
            yield self._along(small_shape(4, rng), [1], views=dict.fromkeys(chosen, arrays.as_image))
        yield from self._mixtures(names)
        yield self._along((3, 4), [1], is_repeated=True)
        yield from self._many_rows([65])
        yield self._along((2**16 + 1, 2), [1])

    def into_out(self) -> Iterator[ArrayLayout]:
        """The first is the plainest."""
        rng, signature, own = self._rng, self._signature, Destination()
        yield self._along((2, 3), [1], {}, destination=own)
        yield self._along((5,), [0], {}, destination=own)
        yield self._along((0, 3), [0], {}, destination=own)
        for view in arrays.writable_views(rng):
            for axis in (0, 2):
                yield self._along(small_shape(3, rng), [axis], views={DESTINATION: view}, destination=own)
        yield self._along(small_shape(4, rng), [1], views={self._operands[0]: arrays.as_image}, destination=own)
        for name in self._whole_operands:
            if signature.format_of(name) != signature.result or result_length(signature, 4) > 4:
                continue
            for axis in (0, 1):
                if keeps_shape(signature):
                    yield self._along((4, 4), [axis], destination=Destination(name))
                # From the operand's first element, and from its second.
                for offset in (1, 2):
                    views = {name: fixed(View(offset=1)), DESTINATION: fixed(View(offset=offset))}
                    yield self._along((4, 4), [axis], views=views, destination=Destination(name))

    def in_place(self) -> Iterator[ArrayLayout]:
        """The first is the plainest."""
        rng, first = self._rng, self._operands[0]
        into = Destination(first, is_in_place=True)
        yield self._along((5,), [0], destination=into)
        for view in arrays.writable_views(rng):
            for axis in (0, 2):
                yield self._along(small_shape(3, rng), [axis], views={first: view}, destination=into)

    def _each_axis(self, most_axes: int) -> Iterator[ArrayLayout]:
        for rank in range(2, most_axes + 1):
            for axis in range(rank) if "axis" in self._driven else [rank - 1]:
                yield self._along(small_shape(rank, self._rng), [axis])
        # Where the sizes are equal, the result's shape does not show which axis was taken.
        for axis in range(-3, 0) if "axis" in self._driven else ():
            yield self._layout((3, 3, 3), {"axis": axis})

    def _sets_of_axes(self) -> Iterator[ArrayLayout]:
        rng = self._rng
        if self._signature.operator.takes_all_axes:
            yield from (self._layout(small_shape(rank, rng), {}) for rank in range(MOST_AXES + 1))
            # The row is in the order of the indices, and not in that of the memory. Its first tie shows which.
            for order in list(permutations(range(3)))[1:]:
                views = {self._operands[0]: fixed(View(order=order))}
                yield replace(self._layout(small_shape(3, rng), {}), views=views)
            if "keepdims" in self._driven:
                yield self._layout(small_shape(3, rng), {"keepdims": True})
        if not self._takes_several:
            return
        for rank in (3, 4):
            for axes in (axes for count in range(2, rank + 1) for axes in combinations(range(rank), count)):
                yield self._along(small_shape(rank, rng), rng.permutation(axes).tolist())
        for rank in range(5, MOST_AXES + 1):
            yield self._along(small_shape(rank, rng), rng.permutation(rank)[: rng.integers(2, rank)].tolist())
            yield self._along(small_shape(rank, rng), range(rank % 2, rank, 2))  # no two of which can be merged
        # A tuple of one, axes that fall, negative ones that fall, and ones that rise only as they are written.
        for named in [(1,), (2, 0), (-3, -4), (-2, 1), None]:
            for keywords in [{}, {"keepdims": True}] if "keepdims" in self._driven else [{}]:
                yield self._layout((2, 2, 2, 2), {"axis": named, **keywords})

    def _short_axes(self) -> Iterator[ArrayLayout]:
        """Kernels drop axes of size 1, and return early for an axis of size 0."""
        for axis in (1, 2):
            yield self._along((1, 5, 1, 3), [axis])
        for shape in empty_shapes(self._rng):
            yield self._along(shape, [int(self._rng.integers(len(shape)))])

    def _views(self, names: Sequence[str]) -> Iterator[ArrayLayout]:
        """Each trait lies along the rows, and then across them."""
        rng = self._rng
        matrix_axes = [[0], [1], [0, 1]] if self._takes_several else [[0], [1]] if "axis" in self._driven else [[1]]
        for name in names:
            for view in arrays.each_trait(self._signature.format_of(name), rng):
                yield from (self._along(small_shape(2, rng), axes, views={name: view}) for axes in matrix_axes)
        for order in list(permutations(range(3)))[1:]:
            views = dict.fromkeys(self._whole_operands, fixed(View(order=order)))
            yield self._along(small_shape(3, rng), [int(rng.integers(3))], views=views)
        # The channels, a row of pixels, all the pixels, and all but the channels.
        image_axes = [[1], [3], [2, 3], [0, 2, 3]] if self._takes_several else [[1], [3]]
        for rank, axes in [*((4, axes) for axes in image_axes), (5, [1])]:
            yield self._along(small_shape(rank, rng), axes, views=dict.fromkeys(names, arrays.as_image))

    def _mixtures(self, names: Sequence[str]) -> Iterator[ArrayLayout]:
        rng = self._rng
        for rank in range(1, MOST_AXES + 1):
            axes = rng.permutation(rank)[: rng.integers(1, rank + 1) if self._takes_several else 1].tolist()
            views = dict.fromkeys(names, arrays.mixed(rng))
            yield self._along(small_shape(rank, rng), axes, views=views, is_essential=rank == 4)

    def _call_forms(self) -> Iterator[ArrayLayout]:
        first, *others = self._whole_operands
        for name in others:
            if self._signature.format_of(name) == self._signature.format_of(first):
                yield self._along((3, 4), [1], again=name)
        for shape in [(3, 4), (65, 4)]:
            yield self._along(shape, [1], is_repeated=True)

    def _many_rows(self, counts: Sequence[int]) -> Iterator[ArrayLayout]:
        """Columns are taken a vector at a time, so they get every count. Rows are taken a block at a time."""
        for count in counts:
            yield self._along((3, count), [0])
            if (count - 1).bit_count() == 1:
                yield self._along((count, 3), [1])

    def _along(
        self, shape: Shape, axes: Sequence[int], keywords: Mapping[str, object] | None = None, **manner: Any
    ) -> ArrayLayout:
        """With rows along `axes`. An operator that has no `axis` gets the same rows along its last."""
        keywords = dict(self._keepdims() if keywords is None else keywords)
        if "axis" not in self._driven:
            shape = (*shape[: axes[0]], *shape[axes[0] + 1 :], shape[axes[0]])
        else:
            named = tuple(either_sign(axis, len(shape), self._rng) for axis in axes)
            keywords = {"axis": named[0] if len(named) == 1 else named, **keywords}
        return replace(self._layout(shape, keywords), **manner)

    def _layout(self, shape: Shape, keywords: Mapping[str, object]) -> ArrayLayout:
        return ArrayLayout(tuple(self._signature.operator.shape_of(name, shape) for name in self._operands), keywords)

    def _keepdims(self) -> dict[str, object]:
        return {"keepdims": True} if "keepdims" in self._driven and self._rng.random() < 0.5 else {}
