"""Calls like those of a model, for a row operator or a contraction.

Kinds of value, size, layout and `dout` are drawn together, so that every pair meets. A call holds all the kinds of
value at once, one in each row, and each beside another kind of `dout`. Each class of size is sent in every layout.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, count, permutations
from math import isqrt, prod

from numpy.random import Generator

from spec_impl.budget import Candidate, Effort, Priority
from spec_impl.calls import Call
from spec_impl.formats import FloatFormat
from spec_impl.generate import draws, row_draws
from spec_impl.generate.array_filling import ArrayFiller, Kinds
from spec_impl.generate.array_layouts import ArrayLayouts, transposed
from spec_impl.generate.draws import Draw
from spec_impl.generate.frames import ArrayLayout
from spec_impl.generate.shapes import draw_view
from spec_impl.spec.model import Kind
from spec_impl.spec.signature import Signature
from spec_impl.views import Trait, View

_WIDTHS = (384, 768, 1280, 3072, 5120, 11008, 14336)
_VOCABULARIES, _LARGE_VOCABULARIES = (32000, 50257), (128257, 151936)  # of each, one is odd and one in whole blocks
_HUGE = 2**22  # elements
_MOST_PRODUCT = 2**27  # of all the sizes of one call
_MOST_DIFFERENT = 2**15  # elements, in a call that need not hold every kind of value
_TRAITS: tuple[Trait, ...] = ("offset", "stepped", "padded", "expanded")


@dataclass(frozen=True)
class RealCall:
    layout: ArrayLayout
    size_class: str
    rows: int  # different ones
    turn: int = 0  # how far the kinds of value and of `dout` are shifted against the rows
    is_ordinary: bool = False  # whether it has only ordinary values, all different, on which a bias shows
    manner: str = "plain"


def size_classes(rng: Generator) -> dict[str, list[int]]:
    """Returns sizes by their class. In each, the first is the one that meets every kind of value and every layout."""

    def shuffled(sizes: Sequence[int]) -> list[int]:
        return list(rng.permutation(sizes).tolist())

    def prime_near(size: int) -> int:
        odd = count(int(rng.integers(size, 2 * size)) | 1, 2)
        return next(each for each in odd if all(each % factor for factor in range(3, isqrt(each) + 1, 2)))

    powers = [2**power for power in range(2, 17)]
    return {
        "one": [1],
        "short": shuffled([2, 3, 5, 6]),
        "power of two": [*shuffled(powers[5:11]), *powers[:5], *powers[11:]],
        "beside a power of two": [
            *shuffled([size + 1 for size in powers[3:11]]),
            *(size + 1 for size in powers[1:3] + powers[11:]),
            *(size - 1 for size in powers[1:11]),
        ],
        "multiple": shuffled([2**power * int(rng.choice([3, 5, 7, 9])) for power in range(3, 9)]),
        "prime": shuffled([prime_near(size) for size in (40, 600, 5000)]),
        "width": shuffled(_WIDTHS),
        "vocabulary": shuffled(_VOCABULARIES),
        "large vocabulary": shuffled(_LARGE_VOCABULARIES),
    }


class RealCalls:
    """`is_judged` says whether the oracle has much to say of a call, which shows the operator's domain.

    `row_cost` is the work of judging an element of a new row, given the row's length. None means that it cannot be.
    """

    def __init__(
        self,
        signature: Signature,
        gradients: Sequence[str],
        rng: Generator,
        is_judged: Callable[[Call], bool],
        row_cost: Callable[[int], int | None] = lambda _: 1,
    ) -> None:
        self._signature, self._gradients, self._rng = signature, tuple(gradients), rng
        self._is_judged, self._row_cost = is_judged, row_cost
        self.layouts, self._filler = ArrayLayouts(signature, rng), ArrayFiller(signature, rng)
        self._first = signature.operator.operands[0]
        self.ordinary, self.kinds = self._find_domain()
        self._every_kind = _prime_above(len(self.kinds[self._first]))  # rows that hold them all

    def chosen(self) -> list[RealCall]:
        """Returns the calls that fit the budget, from the smallest, so that the first failure is quick to shrink."""
        candidates = []
        sources = (self._ordinary, self._each_size, self._long, self._tall, self._tiles, self._layers, self._huge)
        for item in chain.from_iterable(source() for source in sources):
            if (layout := self.layouts.fitted(item.layout)) and (cost := self._cost(replace(item, layout=layout))):
                candidates.append(Candidate(replace(item, layout=layout), cost, layout.priority))
        chosen = self._signature.budget.select(candidates, self._rng)
        return sorted(
            chosen,
            key=lambda item: max(item.layout.frame.sizes.values(), default=0) + item.layout.elements // _HUGE * _HUGE,
        )

    def filled(self) -> Iterator[tuple[RealCall, Call | None]]:
        return ((item, self.call(item)) for item in self.chosen())

    def call(self, item: RealCall) -> Call | None:
        if item.size_class == "tall":
            call = self._filler.sparse_down(item.layout, self.ordinary, self._gradients)
        else:
            call = self._filler.call(item.layout, self.kinds_for(item), item.rows, self._gradients)
        return replace(call, is_drawn=True) if call else None

    def kinds_for(self, item: RealCall) -> Kinds:
        kinds = dict(self.ordinary)
        if item.is_ordinary:
            return kinds
        if item.size_class == "one sign":
            return {name: list(map(draws.positive, own)) for name, own in kinds.items()}
        for position, (name, own) in enumerate(self.kinds.items()):
            if name in (self._first, "dout"):
                turn = item.turn * (1 + position) % len(own)
                kinds[name] = [*own[turn:], *own[:turn]]
            elif item.turn % 2:  # another operand's rows meet all of the first one's, so it is of one kind
                kinds[name] = [own[(item.turn // 2 + position) % len(own)]]
        return kinds

    def in_layout(self, layout: ArrayLayout, gradients: Sequence[str]) -> Call | None:
        """A small layout, with ordinary values."""
        return self._filler.call(layout, self.ordinary, _prime_above(8), gradients)

    def _find_domain(self) -> tuple[Kinds, Kinds]:
        """For each operand, an ordinary kind of value and all the kinds for which the oracle has an answer."""
        signature, operands = self._signature, self._signature.operator.operands
        small = self.layouts.fitted(self._with_sizes(self.layouts.plain, 8)) or self.layouts.plain

        def suits(kinds: Kinds) -> bool:
            call = self._filler.call(small, kinds, 8, self._gradients)
            return call is not None and self._is_judged(call)

        def is_float(name: str) -> bool:
            return isinstance(signature.format_of(name).part, FloatFormat)

        def base(draw: Draw) -> dict[str, Sequence[Draw]]:
            kinds = {name: [draw if is_float(name) else draws.small_positive] for name in operands}
            if draw is row_draws.ordinary:
                kinds |= {name: [row_draws.tame] for name in signature.operator.per_column if is_float(name)}
            return {**kinds, "dout": [row_draws.tame]} if self._gradients else dict(kinds)

        ordinary = next(filter(suits, map(base, row_draws.ORDINARY)), base(row_draws.ORDINARY[0]))
        kinds = dict(ordinary)
        for name in operands:
            if ordinary[name][0] in row_draws.ORDINARY[1:]:  # it may be another that needs positives
                ordinary[name] = next(
                    [draw]
                    for draw in row_draws.ORDINARY
                    if suits({**ordinary, name: [draw]}) or [draw] == ordinary[name]
                )
            offered = row_draws.FOR_FLOATS if is_float(name) else row_draws.FOR_INTEGERS
            if name in signature.operator.per_column:
                offered = row_draws.FOR_WEIGHTS if is_float(name) else [row_draws.weights]
            suiting = (
                next((each for each in (draw, draws.positive(draw)) if suits({**ordinary, name: [each]})), None)
                for draw in offered
            )
            kinds[name] = [*ordinary[name], *filter(None, suiting)]
        if self._gradients:
            kinds["dout"] = row_draws.FOR_DOUT
        return ordinary, kinds

    def _ordinary(self) -> Iterator[RealCall]:
        """Many short rows, which show a small bias, and then longer ones."""
        plain = self.layouts.plain
        is_small = self._signature.budget.effort < Effort.LIGHT
        is_row = self._signature.operator.kind is Kind.ROW
        for rows, length in [(2048, 4), (64, 64)] if is_small else [(4096, 4), (512, 64), (64, 1024)]:
            # Unlike those of a row operator, any axis of another may share a rounding, so none is short.
            sizes = {**self._outer(plain, rows), self.layouts.inner(plain): length if is_row else max(length, 16)}
            layout = self._with_sizes(plain, 1 if is_row else 16, sizes, _MOST_PRODUCT // 64)
            yield RealCall(replace(layout, priority=Priority.ESSENTIAL), "ordinary", rows, is_ordinary=True)

    def _each_size(self) -> Iterator[RealCall]:
        plain, turns = self.layouts.plain, count()
        for name in self.layouts.free_sizes(plain):
            is_inner = name == self.layouts.inner(plain)
            for size_class, sizes in size_classes(self._rng).items():
                for size in sizes:
                    # Only the number of rows changes with a row operator's other sizes, so those share their rows.
                    turn = next(turns) if is_inner or self._signature.operator.kind is not Kind.ROW else 0
                    item = RealCall(plain, size_class, self._every_kind, turn)
                    at_size = self._along_rows if is_inner else self._across_rows
                    yield from at_size(item, name, size, leads_class=size == sizes[0])

    def _along_rows(self, item: RealCall, name: str, size: int, leads_class: bool) -> Iterator[RealCall]:
        """Each length is sent with as many kinds of value as cost little, and one of each class with all of them."""
        few = self._few(size)
        yield self._sized(replace(item, rows=few), name, size, few, Priority.FIRST)
        if leads_class or size <= _MOST_DIFFERENT:  # a path for one head size or width has its own ways with strides
            priority = Priority.USUAL if leads_class and size <= _MOST_DIFFERENT else Priority.SPARE
            for each in self._in_manners(replace(item, rows=few)):
                yield self._sized(each, name, size, few, priority)
        if leads_class and few < item.rows:
            yield self._sized(item, name, size, item.rows, Priority.FIRST if size < 2**14 else Priority.SPARE)

    def _across_rows(self, item: RealCall, name: str, size: int, leads_class: bool) -> Iterator[RealCall]:
        yield self._sized(item, name, size, self._few(size), Priority.FIRST if leads_class else Priority.SPARE)
        if leads_class:
            for each in self._in_manners(item):  # many columns have a kernel of their own
                is_first = (each.manner, each.size_class) == ("across", "width")
                yield self._sized(each, name, size, self._few(size), Priority.FIRST if is_first else Priority.SPARE)

    def _long(self) -> Iterator[RealCall]:
        """Rows whose ends stand out. One is sent whatever it costs, since an operator with no formula affords few."""
        kinds, plain = self.kinds[self._first], self.layouts.plain
        if self._signature.budget.effort >= Effort.LIGHT and row_draws.ends_stand_out in kinds:
            item = RealCall(plain, "width", 1, kinds.index(row_draws.ends_stand_out))
            for length, priority in [(max(_WIDTHS), Priority.ESSENTIAL), (max(_LARGE_VOCABULARIES), Priority.SPARE)]:
                yield self._sized(item, self.layouts.inner(plain), length, 2, priority)

    def _tall(self) -> Iterator[RealCall]:
        """Many rows, in an odd number, for a gradient that is a sum over them."""
        plain = self.layouts.plain
        if set(self._gradients) & set(self._signature.operator.per_column):
            for rows, length, priority in [(9001, 8, Priority.FIRST), (4099, 768, Priority.SPARE)]:
                yield self._sized(RealCall(plain, "tall", 2), self.layouts.inner(plain), length, rows, priority)
            yield self._sized(RealCall(plain, "one sign", 1), self.layouts.inner(plain), 8, 2**16 + 1, Priority.SPARE)

    def _few(self, size: int) -> int:
        return max(2, min(self._every_kind, _MOST_DIFFERENT // size))

    def _in_manners(self, item: RealCall) -> Iterator[RealCall]:
        return (replace(item, layout=layout, manner=manner) for manner, layout in self._manners().items())

    def _sized(self, item: RealCall, name: str, size: int, rows: int, priority: Priority) -> RealCall:
        """Returns the call with `size` for the axis of that name in the plain layout, and `rows` along another."""
        layout, plain = item.layout, self.layouts.plain
        if name == self.layouts.inner(plain):
            name = self.layouts.inner(layout)
        elif layout.frame.axes != plain.frame.axes or layout.keywords != plain.keywords:
            name = next(
                (other for other in self.layouts.free_sizes(layout) if other != self.layouts.inner(layout)), name
            )
        sizes = {**self._outer(layout, rows), name: size}
        return replace(item, layout=replace(self._with_sizes(layout, 0, sizes), priority=priority))

    def _manners(self) -> dict[str, ArrayLayout]:
        """The kinds of layout, other than the plain one."""
        signature, plain, arrangements = self._signature, self.layouts.plain, self.layouts.arrangements
        names = [*signature.operator.operands, "dout"]
        manners: dict[str, ArrayLayout] = {}
        for trait in _TRAITS:
            viewed = ["dout"] if trait == "expanded" and self._gradients else names
            view = partial(draw_view, trait, rng=self._rng, axis=-1 if trait == "stepped" else None)
            manners[trait] = replace(plain, views=dict.fromkeys(viewed, view))
        manners["transposed"] = replace(plain, views=dict.fromkeys(names, transposed))
        stacked = arrangements.plain(1)
        if stacked.frame.axes != plain.frame.axes:
            manners["stacked"] = self._with_sizes(stacked, 2)
            manners["sliced"] = replace(manners["stacked"], views=dict.fromkeys(names, _sliced))
            manners["heads"] = replace(manners["stacked"], views=dict.fromkeys(names, _by_heads))
        for layout in arrangements.across():
            manners["across"] = layout
        if signature.operator.optional:
            manners["left out"] = replace(plain, absent=tuple(signature.operator.optional))
        if self.layouts.in_training and not self._gradients:
            manners["training"] = self.layouts.in_training
        return manners

    def _tiles(self) -> Iterator[RealCall]:
        """Every size is large at once: in whole tiles, in multiples of 8, and with a part of a tile left over."""
        rng, plain = self._rng, self.layouts.plain
        sides: list[Callable[[], int]] = [
            lambda: 16,
            lambda: 64,
            lambda: 128 * int(rng.integers(1, 4)),
            lambda: 8 * int(rng.integers(16, 32)),
            lambda: 256 + int(rng.integers(1, 16)),
        ]
        manners, axes = self._manners(), 2 if self._signature.operator.kind is Kind.ROW else 3
        for number, side in enumerate(sides):
            for manner in ["plain", *manners]:
                layout = manners.get(manner, plain)
                layout = self._with_sizes(
                    layout, 0, {name: side() for name in list(self.layouts.free_sizes(layout))[-axes:]}
                )
                priority = {"plain": Priority.FIRST, "transposed": Priority.USUAL}.get(manner, Priority.SPARE)
                rows = self._every_kind if self._signature.operator.kind is Kind.ROW else draws.PERIOD
                yield RealCall(replace(layout, priority=priority), "tiles", rows, 2 * number, manner=manner)

    def _layers(self) -> Iterator[RealCall]:
        """Products with one long size, one wide one and a few of the rest, as when a model decodes or trains.

        A sum of terms of one sign grows as fast as its bound does, which shows partial sums that are rounded.
        """
        plain = self.layouts.plain
        if self._signature.operator.kind is not Kind.CONTRACTION:
            return
        for turn, (long, wide) in enumerate(permutations(self.layouts.free_sizes(plain), 2)):
            for size_class, length, width in [("layer", 11008, 256), ("layer", 4099, 128), ("one sign", 4099, 64)]:
                layout = replace(self._with_sizes(plain, 4, {long: length, wide: width}), priority=Priority.SPARE)
                rows = draws.PERIOD if size_class == "one sign" else self._every_kind
                yield RealCall(layout, size_class, rows, 2 * turn)

    def _huge(self) -> Iterator[RealCall]:
        """Several million elements, along each pair of axes. The first of these has many long rows."""
        plain, rows = self.layouts.plain, self._every_kind
        inner, manners = self.layouts.inner(plain), self._manners()
        pairs = sorted(permutations(self.layouts.free_sizes(plain), 2), key=lambda pair: pair[1] != inner)
        for number, (many, long) in enumerate(pairs):
            layout = self._with_sizes(
                plain,
                1 if self._signature.operator.kind is Kind.ROW else 2,
                {many: 2**10 + 8 * int(self._rng.integers(1, 8)), long: 2**12},
            )
            yield RealCall(replace(layout, priority=Priority.SPARE if number else Priority.FIRST), "huge", rows)
        if not pairs:
            yield RealCall(self._with_sizes(plain, _HUGE + 1), "huge", 1)
        for manner, layout in manners.items():
            yield self._sized(RealCall(layout, "huge", rows, manner=manner), inner, 2**12, 2**10 + 1, Priority.SPARE)

    def _outer(self, layout: ArrayLayout, rows: int) -> dict[str, int]:
        """The first other size, as that many rows."""
        return dict.fromkeys(
            [name for name in self.layouts.free_sizes(layout) if name != self.layouts.inner(layout)][:1], rows
        )

    def _with_sizes(
        self, layout: ArrayLayout, others: int, sizes: Mapping[str, int] | None = None, most: int = _MOST_PRODUCT
    ) -> ArrayLayout:
        """The sizes that are not given are `others`, unless that is 0. They shrink if the call would be too large."""
        given = dict(sizes or {})
        found = {name: given.get(name, others or size) for name, size in self.layouts.free_sizes(layout).items()}
        for name in [*(name for name in found if name not in given), *given]:
            while prod(found.values()) > most and found[name] > 1:
                found[name] //= 2
        return layout.resized(found)

    def _cost(self, item: RealCall) -> int | None:
        """The elements that are sent, and the work of judging them."""
        layout = item.layout
        if self._signature.operator.kind is not Kind.ROW:
            return (layout.elements + prod(layout.frame.sizes.values()) // 32) // 2 + 1
        length = layout.frame.sizes[self.layouts.inner(layout)]
        if (cost := self._row_cost(length)) is None:
            return None
        is_new = item.manner == "plain" or item.size_class == "tiles" or cost > 1
        judged = min(item.rows * length, layout.elements) * cost if is_new else 0
        return layout.elements // 2 + judged + 1


def _sliced(rank: int) -> View:
    """Whole rows of a wider stack, as q is a part of a fused projection."""
    return View(pads=(*[0] * (rank - 2), 3, 0), offset=8) if rank > 2 else View()


def _by_heads(rank: int) -> View:
    """Whole rows, with the two axes before them exchanged, as tokens and heads are."""
    return View(order=(*range(rank - 3), rank - 2, rank - 3, rank - 1)) if rank > 2 else View()


def _prime_above(number: int) -> int:
    """Rows repeat after so many, so that an index that is out by a power of two lands on another row."""
    return next(prime for prime in (3, 5, 7, 11, 13, 17, 19, 23) if prime >= number)
