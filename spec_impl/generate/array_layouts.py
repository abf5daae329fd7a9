"""How the arrays of a call are shaped and stored, before they have any values.

Every kind of layout is offered whatever the seed. The seed chooses the sizes, the steps, and how each axis is named.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain, permutations, product
from math import prod

from numpy.random import Generator

from spec_impl.assumptions import Array, Facts, Sizes
from spec_impl.budget import Candidate, Priority
from spec_impl.calls import DESTINATION, Destination
from spec_impl.formats import FloatFormat
from spec_impl.generate.frames import Arrangements, ArrayLayout, ViewMaker
from spec_impl.generate.shapes import channels_last, draw_view, mixed_view, subsets, traits_for
from spec_impl.spec.model import Kind
from spec_impl.spec.shapes import names_in
from spec_impl.spec.signature import Signature
from spec_impl.views import CONTIGUOUS, TRAITS, Trait, View

_WRITABLE: list[Trait] = ["offset", "stepped", "permuted", "padded", "reversed"]
_MOST_DRAWS = 64


class ArrayLayouts:
    """The small layouts of one signature. Each method gives those that meet the assumptions and fit the budget."""

    def __init__(self, signature: Signature, rng: Generator) -> None:
        self.signature, self.rng, self.arrangements = signature, rng, Arrangements.of(signature, rng)
        self._operands = signature.operator.operands
        relations = [relation.text for relation in signature.operator.relations]
        self._terms = replace(signature.terms, assume=(*relations, *signature.terms.assume))

    @cached_property
    def plain(self) -> ArrayLayout:
        """The most usual layout, or else one of the nearest rank that the assumptions admit."""
        layouts = [self.arrangements.plain(leading) for leading in (0, 1, 2, -1, 3)]
        tried = chain(layouts, self._next_plainest())
        return replace(next(filter(None, map(self.fitted, tried)), layouts[0]), priority=Priority.USUAL)

    def _next_plainest(self) -> Iterator[ArrayLayout]:
        """An array operator's assumptions may need an operand left out, another form, or a parameter's value."""
        if self.signature.operator.kind is Kind.ARRAY:
            drawn = [self.arrangements.drawn() for _ in range(4 * _MOST_DRAWS)]
            choices = {(len(item.keywords), item.frame.form, str(item.keywords), item.absent): item for item in drawn}
            yield from (choices[key] for key in sorted(choices))

    def drawn(self, suits: Callable[[ArrayLayout], bool]) -> ArrayLayout | None:
        """Returns a layout of an array operator that suits, and that can be fitted to the assumptions."""
        operator = self.signature.operator
        if not (operator.other_forms or operator.parameters or operator.optional):
            return self.plain if suits(self.plain) else None
        tried = (self.arrangements.drawn() for _ in range(_MOST_DRAWS))
        return next(filter(None, map(self.fitted, filter(suits, tried))), self.plain if suits(self.plain) else None)

    @cached_property
    def smallest(self) -> ArrayLayout:
        return self.fitted(self.plain.resized(dict.fromkeys(self.free_sizes(self.plain), 2))) or self.plain

    @property
    def in_training(self) -> ArrayLayout | None:
        """A call that must keep its operands for a gradient may take another kernel, or a lower precision."""
        floats = tuple(self.signature.float_operands)
        if floats and isinstance(self.signature.result.part, FloatFormat):
            return replace(self.plain, tracked=floats)
        return None

    def inner(self, layout: ArrayLayout) -> str:
        """The name of the size along which the first operand's rows lie."""
        axes, free = layout.frame.axes[self._operands[0]], list(self.free_sizes(layout))
        axis = layout.keywords.get("axis", -1) if "axis" in self.signature.operator.driven else -1
        last = axes[axis] if axes else "1"
        return next((name for name in reversed(free) if name in names_in(last)), "".join(free[-1:]))

    def with_rows(self, layout: ArrayLayout, count: int, length: int) -> ArrayLayout:
        """Returns the layout with rows of that length, and with `count` as its first other size."""
        inner = self.inner(layout)
        outer = [name for name in self.free_sizes(layout) if name != inner][:1]
        return layout.resized({**dict.fromkeys(outer, count), inner: length})

    def count_of_rows(self, layout: ArrayLayout, length: int) -> int:
        """Returns how many rows the first operand has, or 0 unless they have that length."""
        inner = self.inner(layout)
        others = (size for name, size in layout.frame.sizes.items() if name != inner)
        return prod(others) if layout.frame.sizes[inner] == length else 0

    def free_sizes(self, layout: ArrayLayout) -> dict[str, int]:
        """Returns the sizes that no parameter sets."""
        parameters = self.signature.operator.parameters
        return {name: size for name, size in layout.frame.sizes.items() if name not in parameters}

    def fitted(self, layout: ArrayLayout) -> ArrayLayout | None:
        """Returns the layout in the nearest sizes that meet the assumptions and the RFC's relations.

        Its axis may be counted from the other end.
        """
        if not self._terms.assume:
            return layout
        spellings = [layout]
        if isinstance(axis := layout.keywords.get("axis"), int) and "axis" in self.signature.operator.driven:
            rank = len(layout.frame.axes[self._operands[0]])
            spellings.append(
                replace(layout, keywords={**layout.keywords, "axis": axis + (rank if axis < 0 else -rank)})
            )
        for spelled in spellings:
            if (sizes := self._terms.fitted(self.free_sizes(spelled), partial(self._facts, spelled))) is not None:
                return spelled.resized(sizes)
        return None

    def _facts(self, layout: ArrayLayout, sizes: Sizes) -> Facts:
        operator, frame = self.signature.operator, layout.frame.resized(sizes)
        shapes = {name: None if name in layout.absent else Array(frame.shape_of(name)) for name in self._operands}
        named_sizes = frame.sizes if operator.kind is Kind.ARRAY else {}
        return {**named_sizes, **shapes, **operator.driven_defaults, **self.signature.arguments, **layout.keywords}

    def chosen(self, layouts: Iterable[ArrayLayout]) -> list[ArrayLayout]:
        """Returns those that can be fitted and afforded. The first is sent whatever the budget."""
        candidates = [
            Candidate(layout, layout.elements, layout.priority if number else Priority.ESSENTIAL)
            for number, layout in enumerate(filter(None, map(self.fitted, layouts)))
        ]
        return self.signature.budget.select(candidates, self.rng)

    def for_values(self, has_dout: bool = False) -> list[ArrayLayout]:
        """Returns the layouts in which the result is judged, or the gradients."""
        names, every = [*self._operands, "dout"] if has_dout else self._operands, list(self.arrangements.every())
        if has_dout:  # a target that takes no axes for all of them has the wrong shape for `dout`, which is one fault
            every = [layout for layout in every if layout.keywords.get("axis") != ()]
        layouts = [self.plain, *every, *(replace(layout, priority=Priority.FIRST) for layout in self._short_axes())]
        layouts += self.in_views(self._bases(), names)
        for item in self.rng.permutation(len(every))[:24].tolist():
            views = dict.fromkeys(names, partial(mixed_view, TRAITS, rng=self.rng))
            layouts.append(replace(every[item], views=views, priority=Priority.USUAL))
        images = [item for item in every if len(item.frame.axes[self._operands[0]]) in (4, 5)]
        for item in images:
            if self.rng.random() < 12 / len(every) or isinstance(item.keywords.get("axis"), int):
                chosen = [names, self._operands, ["dout"]] if has_dout else [names]
                layouts += [
                    replace(item, views=dict.fromkeys(each, _as_image), priority=Priority.USUAL) for each in chosen
                ]
        return self.chosen([*layouts, *self._permuted(every), *self._call_forms()])

    def into_out(self) -> list[ArrayLayout]:
        own = Destination()
        layouts = [replace(layout, destination=own) for layout in [self.plain, *self._short_axes()]]
        for base, view in product(self._bases(), self._writable_views()):
            layouts.append(replace(base, views={DESTINATION: view}, destination=own))
        layouts.append(replace(self.arrangements.plain(2), views={self._operands[0]: _as_image}, destination=own))
        return self.chosen([*layouts, *self._into_operands()])

    def into_overlaps(self) -> list[ArrayLayout]:
        """Returns layouts that write into an operand's memory, from its first element or from its second."""
        return self.chosen(
            replace(
                into, views={into.destination.operand: _fixed(View(offset=1)), DESTINATION: _fixed(View(offset=offset))}
            )
            for into in self._into_operands()
            for offset in (1, 2)
            if into.destination
        )

    def _into_operands(self) -> Iterator[ArrayLayout]:
        """A library may copy its operands in one dtype and not in another, or work through a buffer at some sizes."""
        whole = [name for name in self._operands if name not in self.signature.operator.per_column]
        for base, size, name in product(self._bases(), (4, 33), whole):
            even = base.resized(dict.fromkeys(list(base.frame.sizes)[-3:], size))
            yield replace(even, destination=Destination(name), priority=Priority.FIRST)

    def in_place(self) -> list[ArrayLayout]:
        first = self._operands[0]
        into = Destination(first, is_in_place=True)
        viewed = (replace(base, views={first: view}) for base, view in product(self._bases(), self._writable_views()))
        return self.chosen(replace(layout, destination=into) for layout in [self.plain, *viewed])

    def in_views(self, bases: Iterable[ArrayLayout], names: Sequence[str]) -> Iterator[ArrayLayout]:
        """A fast path may ask whether the operands are alike, or test one's strides and assume the others'."""
        choices = [[name] for name in names] + ([list(names)] if len(names) > 1 else [])
        for base, chosen in product(bases, choices):
            priority = Priority.USUAL if len(chosen) == 1 else Priority.SPARE
            for view in self._each_trait():
                yield replace(base, views=dict.fromkeys(chosen, view), priority=priority)

    def _bases(self) -> list[ArrayLayout]:
        """Returns layouts along the rows, across them, and in a stack. Each of those is often another kernel."""
        others = [
            replace(item, priority=Priority.USUAL) for item in (*self.arrangements.across(), self.arrangements.plain(1))
        ]
        usual = self.plain.frame.axes, self.plain.keywords
        return [self.plain, *(item for item in others if (item.frame.axes, item.keywords) != usual)]

    def _short_axes(self) -> Iterator[ArrayLayout]:
        """Kernels drop axes of size 1, and return early for an axis of size 0."""
        for base in self._bases():
            names = list(self.free_sizes(base))
            yield from (base.resized({name: 1}) for name in names)
            yield from (base.resized(dict.fromkeys(names, size)) for size in (1, 3))
            # An RFC cannot yet say which of an array operator's other axes may be empty.
            operator = self.signature.operator
            indexed = {name for limit in operator.indices.values() for name in names_in(limit)}
            may_be_empty = names[:1] if operator.kind is Kind.ARRAY else names
            yield from (base.resized({name: 0}) for name in may_be_empty if name not in indexed)

    def _permuted(self, every: Sequence[ArrayLayout]) -> Iterator[ArrayLayout]:
        """Every order of three axes. A row that spans them is in the order of the indices, and not of the memory."""
        cubes = [item for item in every if len(item.frame.axes[self._operands[0]]) == 3]
        bases = [item for item in cubes if not item.keywords][:1] + cubes[:2]
        for item, order in product(bases, list(permutations(range(3)))[1:]):
            yield replace(item, views={self._operands[0]: _fixed(View(order=order))})

    def _call_forms(self) -> Iterator[ArrayLayout]:
        signature, (first, *others) = self.signature, self._operands
        for base in self._bases():
            even = base.resized(dict.fromkeys(self.free_sizes(base), 4))
            yield replace(even, views=dict.fromkeys(self._operands, transposed))
            # A library that sees one array twice may take a product to be symmetric.
            for name in others:
                is_alike = signature.format_of(name) == signature.format_of(first)
                is_alike = is_alike and even.frame.shape_of(name) == even.frame.shape_of(first)
                if is_alike and name not in signature.operator.per_column:
                    yield replace(even, again=name)
        yield replace(self.plain, is_repeated=True, priority=Priority.ESSENTIAL)
        yield replace(self.plain.resized(dict.fromkeys(list(self.free_sizes(self.plain))[:1], 65)), is_repeated=True)
        if self.in_training and signature.operator.kind is not Kind.CONTRACTION:
            yield replace(self.in_training, priority=Priority.ESSENTIAL)
        # A kernel that has no weight to load is often another kernel.
        for absent in subsets(list(signature.operator.optional)):
            yield replace(self.plain, absent=absent, priority=Priority.ESSENTIAL)

    def _each_trait(self) -> Iterator[ViewMaker]:
        """A trait that has an axis is put on the first, and then on the last."""
        for trait in traits_for(self.signature.fmt, TRAITS):
            axes = (0, -1) if trait in ("stepped", "reversed", "expanded") else (None,)
            yield from (partial(draw_view, trait, rng=self.rng, axis=axis) for axis in axes)
        yield lambda rank: View(steps=(0,) * rank)  # as in the `dout` that `y.sum().backward()` gives

    def _writable_views(self) -> list[ViewMaker]:
        views: list[ViewMaker] = [partial(draw_view, trait, rng=self.rng) for trait in _WRITABLE]
        return [*views, partial(draw_view, "stepped", rng=self.rng, axis=-1), transposed]


def some_of(gradients: Sequence[str], turn: int) -> Sequence[str]:
    """All of the gradients at every other turn, and in between each one alone, which may have a kernel of its own."""
    return [gradients[turn // 2 % len(gradients)]] if gradients and turn % 2 else gradients


def transposed(rank: int) -> View:
    return View(order=(*range(rank - 2), rank - 1, rank - 2)) if rank > 1 else CONTIGUOUS


def _as_image(rank: int) -> View:
    return channels_last(rank) if rank > 2 else transposed(rank)


def _fixed(view: View) -> ViewMaker:
    return lambda _: view
