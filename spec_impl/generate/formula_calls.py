"""Calls of an array operator, which has only a formula.

Its rows may all bear on one output, where a large one would hide the others. So most calls give an operand one kind of
value. A call is long along one size, and that is the axis along which the kind lies.
"""

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import count, cycle
from types import MappingProxyType

from numpy.random import Generator

from spec_impl.assumptions import Sizes
from spec_impl.budget import Candidate, Effort, Priority
from spec_impl.calls import Call
from spec_impl.generate import row_draws
from spec_impl.generate.array_filling import ArrayFiller, Kinds
from spec_impl.generate.array_layouts import ArrayLayouts, some_of, transposed
from spec_impl.generate.costs import Costs
from spec_impl.generate.domains import INDEX_MANNERS, MASKS, Domains, as_given, indices
from spec_impl.generate.draws import Draw
from spec_impl.generate.frames import ArrayLayout, ViewMaker
from spec_impl.generate.real_calls import size_classes
from spec_impl.generate.shapes import draw_view
from spec_impl.oracle import CallTables, formula_work, meets_settings, reference_of, with_sample
from spec_impl.spec.model import ClauseRow, IndexValues
from spec_impl.spec.shapes import size_of
from spec_impl.spec.signature import Signature
from spec_impl.views import View

_ALL_ROWS = 2**40
_FOR_GRADIENTS = 3  # times the cost of a result
_SHARE_OF_ONE = 12  # a call takes at most that part of the budget
_SPARE_TRIES = 24  # for a call that a row covers
_FOR_BIAS = 2**17  # the most work in a call that is sent only to show one
_TAME = 5  # a turn that has an ordinary `dout`, and asks for all the gradients
_RAGGED = (67, 131, 261)  # each has a tail after whole blocks
_LONG = (1031, 4099)
# On long axes, these show a narrow accumulator, a maximum that moves, and a lost end.
_FOR_LONG_AXES = (row_draws.constant, row_draws.in_order, row_draws.sparse, row_draws.masked_start)


@dataclass(frozen=True)
class FormulaCall:
    layout: ArrayLayout
    kinds: Kinds = field(default_factory=dict)  # of the operands that are not ordinary
    size_class: str = "short"
    along: str = ""  # the size along which each kind lies, if not the last
    turn: int = 0  # which chooses the indices, `dout` and the gradients
    is_ordinary: bool = False  # whether a bias would show in it


class FormulaCalls:
    """`is_judged` says whether the oracle has much to say of a call."""

    def __init__(
        self,
        signature: Signature,
        gradients: Sequence[str],
        rng: Generator,
        is_judged: Callable[[Call], bool],
        through: int = 0,
    ) -> None:
        self._signature, self._gradients, self._rng, self._through = signature, tuple(gradients), rng, through
        self.layouts, self._filler = ArrayLayouts(signature, rng), ArrayFiller(signature, rng)
        self._example = signature.operator.example
        others = (self.layouts.arrangements.in_form(number, {}) for number in signature.forms[1:])
        names = (name for item in (self.layouts.plain, *others) for name in self.layouts.free_sizes(item))
        self._names = list(dict.fromkeys(names))  # of the sizes, in all the forms
        self._budget = replace(signature.budget, effort=max(signature.budget.effort, Effort.LIGHT))
        plain = self.layouts.plain
        self._probe = self.layouts.fitted(plain.resized(dict.fromkeys(self.layouts.free_sizes(plain), 8))) or plain

        def suits(kinds: Kinds) -> bool:
            call = self._filled(FormulaCall(self._probe), kinds, ())
            return call is not None and is_judged(call)

        self._domains = Domains(signature, suits)

    def chosen(self) -> list[FormulaCall]:
        """The example comes first, and then the others from the smallest, so that a failure is quick to shrink."""
        items = [*self._ordinary(), *self._each_layout(), *self._each_kind(), *self._each_size(), *self._all_large()]
        items += self._long_batch()
        candidates = [
            Candidate(replace(item, turn=turn), self._cost(item.layout), item.layout.priority)
            for turn, item in enumerate(filter(None, items))
        ]
        chosen = sorted(self._budget.select(candidates, self._rng), key=lambda item: self._cost(item.layout))
        return [*self._the_example(), *chosen, *self._each_form()]

    def filled(self) -> Iterator[tuple[FormulaCall, Call | None]]:
        for item in self.chosen():
            is_empty = 0 in item.layout.frame.sizes.values()  # its result may depend on only some of the operands
            is_together = item.is_ordinary or is_empty or item.size_class == "batch" or item.turn % 4
            gradients = self._gradients if is_together else some_of(self._gradients, item.turn // 4)
            call = self._filled(item, self._domains.ordinary, gradients)
            yield item, replace(call, is_drawn=item.size_class not in ("short", "example")) if call else None

    def small(self) -> Iterator[Call]:
        """Each form and each value of a parameter, and then each kind of value, at short sizes."""
        layouts = filter(None, map(self.layouts.fitted, self.layouts.arrangements.every()))
        items = [*map(FormulaCall, layouts), *(item for item in self._each_kind() if item and not item.along)]
        filled = (
            self._filled(replace(item, turn=turn), self._domains.ordinary, self._gradients)
            for turn, item in enumerate(items)
        )
        return filter(None, filled)

    def in_layout(self, layout: ArrayLayout, gradients: Sequence[str]) -> Call | None:
        """Returns a call in that layout, with ordinary values."""
        return self._filled(FormulaCall(layout), self._domains.ordinary, gradients)

    def for_row(self, row: ClauseRow) -> Iterator[Call]:
        """Calls that a row of the operator's tables covers. The first is not short, lest a variant fit it by chance."""
        signature, sample, given = self._signature, row.sample, dict(row.sample.sizes)
        function = sample.function and reference_of(signature.operator).functions[sample.function]
        needed = {row.output, *(inspect.signature(function).parameters if function else ())}

        def suits(layout: ArrayLayout) -> bool:
            settings = {**signature.operator.driven_defaults, **layout.keywords}
            has_all = needed.isdisjoint(layout.absent) and given.keys() <= layout.frame.sizes.keys()
            return has_all and meets_settings(row, settings)

        def flips_every_flag(layout: ArrayLayout) -> bool:
            flags = {
                name: value for name, value in signature.operator.driven_defaults.items() if isinstance(value, bool)
            }
            return all(layout.keywords.get(name, value) != value for name, value in flags.items())

        found, wanted = 0, signature.budget.calls_for_a_row
        wanted = -(-wanted // 4) if given else wanted  # which are long
        for turn in range(wanted + _SPARE_TRIES):
            # A target that lacks most options still takes the plain call.
            base = self.layouts.plain if not turn and suits(self.layouts.plain) else self.layouts.drawn(suits)
            if found == 1 and wanted == 2:  # so few calls would leave a flag such as `descending` to chance
                base = self.layouts.drawn(lambda layout: suits(layout) and flips_every_flag(layout)) or base
            if found == wanted or not base:
                return
            names = list(self.layouts.free_sizes(base))[::-1]  # a kernel's blocks usually lie along the last
            is_ragged = names and not given and found % 2 == 0
            sizes = {names[found // 2 % len(names)]: _RAGGED[found // 2 % 3]} if is_ragged else {}
            layout = self._fitted(sizes | given, most=_ALL_ROWS if given else None, base=base)
            if layout and found % 4 == 2:
                layout = replace(layout, views=dict.fromkeys([*layout.frame.axes, "dout"], transposed))
            call = self.in_layout(layout, self._gradients) if layout else None
            if call and sample.function:
                call = with_sample(signature, call, sample.function, int(self._rng.integers(2**31)))
            if call and CallTables(signature, call).covered(row).any():
                found += 1
                yield replace(call, is_drawn=found > 1)

    def _filled(self, item: FormulaCall, ordinary: Kinds, gradients: Sequence[str]) -> Call | None:
        kinds = {"dout": [row_draws.FOR_DOUT[0 if item.is_ordinary else item.turn % len(row_draws.FOR_DOUT)]]}
        for position, (name, limit) in enumerate(self._signature.operator.indices.items()):
            allowed = self._example.indices[name] if self._example else IndexValues()
            # There are five manners and five kinds of `dout`. Skipping a manner every five turns lets all pairs meet.
            manner = INDEX_MANNERS[0 if item.is_ordinary else (item.turn // 5 + item.turn + position) % 5]
            kinds[name] = [indices(size_of(limit, item.layout.frame.sizes), allowed, manner)]
        every = {**kinds, **ordinary, **item.kinds}
        return self._filler.call(item.layout, every, _ALL_ROWS, gradients, self._through, item.along)

    def _the_example(self) -> Iterator[FormulaCall]:
        if (example := self._example) and not example.is_huge:
            views: dict[str, ViewMaker] = {
                name: partial(lambda order, _: View(order=order), order) for name, order in example.orders.items()
            }
            kinds = {name: [as_given(values)] for name, values in example.values.items()}
            yield FormulaCall(
                replace(self.layouts.plain.resized(example.sizes), views=views), kinds, "example", turn=_TAME
            )

    def _ordinary(self) -> Iterator[FormulaCall | None]:
        """Yields ordinary calls with enough elements to show a small bias.

        Some have short rows, whose bounds are narrow.
        """
        most = min(self._most // 2, 2**19)
        plain = self.layouts.plain
        bare = self.layouts.fitted(replace(plain, absent=tuple(self._signature.operator.optional)))
        for base, sizes in (
            (plain, dict.fromkeys(self._names, 16) | dict.fromkeys(self._names[:1], 512)),
            (bare or plain, dict.fromkeys(self._names, 64)),
        ):
            if layout := self._fitted(sizes, Priority.ESSENTIAL, dict.fromkeys(self._names[:1], 32), most, base):
                yield FormulaCall(layout, size_class="ordinary", is_ordinary=True)
        if self._example:
            return
        # Along a short axis, chance would hide a small bias. So each size is 16, or else 1.
        names = list(self.layouts.free_sizes(plain))
        if self._signature.fmt.part.bits <= 16:
            for ones in range(len(names)):
                layout = self.layouts.fitted(plain.resized(dict.fromkeys(names, 16) | dict.fromkeys(names[:ones], 1)))
                if layout and self._cost(layout) <= _FOR_BIAS:
                    layout = replace(layout, priority=Priority.ESSENTIAL)
                    yield FormulaCall(layout, size_class="ordinary", is_ordinary=True)
                    break
        if layout := self._fitted(dict.fromkeys(self._names, 2), Priority.ESSENTIAL, base=plain):
            yield FormulaCall(layout, size_class="ordinary", is_ordinary=True)  # whose sums cancel the least

    def _each_layout(self) -> Iterator[FormulaCall | None]:
        """A kernel may test one operand's strides, and assume the others'."""
        if not self._example:
            yield from map(FormulaCall, self.layouts.for_values(has_dout=bool(self._gradients)))
        small = self._fitted({})
        if small and self._example:
            yield FormulaCall(replace(small, is_repeated=True, priority=Priority.ESSENTIAL))
            if self.layouts.in_training and not self._gradients:
                yield FormulaCall(replace(small, tracked=self._example.tracked, priority=Priority.ESSENTIAL))
        names = [name for name in self._signature.operator.operands if name not in self._state]
        names += ["dout"] if self._gradients else []
        views: list[ViewMaker] = [transposed, partial(draw_view, "stepped", rng=self._rng, axis=-1)]
        views += [partial(draw_view, trait, rng=self._rng) for trait in ("padded", "offset", "expanded", "permuted")]
        for view in views:
            for chosen in [names, *([name] for name in names if len(names) > 1)]:
                sizes = dict.fromkeys(self._names[-1:], 16) if len(chosen) > 1 else {}
                if layout := self._fitted(sizes, Priority.ESSENTIAL if chosen == names else Priority.USUAL):
                    yield FormulaCall(replace(layout, views=dict.fromkeys(chosen, view)))

    def _each_form(self) -> Iterator[FormulaCall]:
        """Another rank often has a kernel of its own. So each operand is strided in each form, whatever the budget."""
        for number in self._signature.forms[1:]:
            base = self.layouts.arrangements.in_form(number, {})
            if layout := self.layouts.fitted(base.resized(dict.fromkeys(self.layouts.free_sizes(base), 3))):
                for name in layout.frame.axes:
                    yield FormulaCall(replace(layout, views={name: lambda rank: View(steps=(2,) * rank)}), turn=_TAME)

    def _each_kind(self) -> Iterator[FormulaCall | None]:
        """Each kind in each operand alone, and in all of them, at a short size and at a ragged one."""
        offered = self._domains.kinds
        long_names, ragged = cycle(self._names[::-1] or [""]), cycle(_RAGGED)
        for draw in dict.fromkeys(draw for own in offered.values() for draw in own):
            having = [name for name in offered if draw in offered[name]]
            groups = [having, *([name] for name in having)] if len(having) > 1 else [having]
            for number, names in enumerate(groups):
                kinds = {name: [offered[name][draw]] for name in names}
                priority = (
                    Priority.FIRST if number < 2 else Priority.SPARE if names[0] in self._state else Priority.USUAL
                )
                yield self._sized(next(long_names), next(ragged), kinds, "ragged", priority)
                yield self._sized("", 0, kinds, "short", Priority.FIRST if not number else Priority.SPARE)

    def _each_size(self) -> Iterator[FormulaCall | None]:
        turns = count()
        for name in self._names:
            for size in self._edges(name):
                yield self._sized(name, size, self._mixed(next(turns)), "edge", Priority.FIRST)
            for size, draw in zip(cycle(_LONG), _FOR_LONG_AXES):
                yield self._sized(name, size, self._everywhere(draw), "long", Priority.FIRST, may_shorten=True)
            for size_class, sizes in size_classes(self._rng).items():
                for size in sizes:
                    priority = Priority.USUAL if size == sizes[0] else Priority.SPARE
                    yield self._sized(name, size, self._mixed(next(turns)), size_class, priority)

    def _edges(self, name: str) -> list[int]:
        """Sizes at which a kernel changes its ways: 1, one block and more, and those that the example shows."""
        edges = [1, 128, 257]
        if example := self._example:
            size = example.sizes[name]
            edges += [size + 1, 2 * size + 3]
            possible_sizes = [int(item) for item in example.constants if item % 1 == 0 and 4 < item <= _LONG[-1]]
            for constant in possible_sizes:
                edges += [constant, constant + 1, 2 * constant + 1]
        return list(dict.fromkeys(edges))

    def _all_large(self) -> Iterator[FormulaCall | None]:
        """Every size is 1, or a whole tile, or a tile and a little more. The last are as large as can be afforded."""
        for turn, size in enumerate((1, 2, 16, 33, 64, 136, 2**11 + 8)):
            if layout := self._fitted(dict.fromkeys(self._names, size), Priority.FIRST):
                yield FormulaCall(layout, self._mixed(turn), "tiles")

    def _long_batch(self) -> Iterator[FormulaCall | None]:
        """A weight's gradient is a sum over the batch. It shows a narrow accumulator only if its terms are alike."""
        if self._gradients and self._names and not self._example:
            plain, batch = self.layouts.plain, self._names[0]
            sizes = dict.fromkeys(self._names, 2) | {batch: _LONG[0]}
            if layout := self._fitted(sizes, Priority.ESSENTIAL, most=_ALL_ROWS, base=plain):
                kinds = {**self._everywhere(row_draws.constant), "dout": [row_draws.around(4)]}
                yield FormulaCall(layout, kinds, "batch", batch)

    @property
    def _state(self) -> Sequence[str]:
        return self._example.state if self._example else ()

    def _everywhere(self, draw: Draw) -> Kinds:
        """Returns the kind for every operand that takes it. A mask goes only to the first."""
        having = [name for name, own in self._domains.kinds.items() if draw in own]
        return {name: [self._domains.kinds[name][draw]] for name in (having[:1] if draw in MASKS else having)}

    def _mixed(self, turn: int) -> Kinds:
        """Returns, in turn: values of both signs, a few that stand out, and rows of many kinds in the first operand."""
        if turn % 3 < 2:
            return self._everywhere(row_draws.with_outliers if turn % 3 else row_draws.ordinary)
        first = {name: list(own.values()) for name, own in list(self._domains.kinds.items())[:1]}
        return {name: [*own[turn % len(own) :], *own[: turn % len(own)]] for name, own in first.items()}

    def _sized(
        self, name: str, size: int, kinds: Kinds, size_class: str, priority: Priority, may_shorten: bool = False
    ) -> FormulaCall | None:
        """Returns a call with that one size, and the others short."""
        layout = self._fitted({name: size} if name else {}, priority, {} if may_shorten else {name: size})
        return FormulaCall(layout, kinds, size_class, name) if layout else None

    def _fitted(
        self,
        sizes: Sizes,
        priority: Priority = Priority.USUAL,
        least: Sizes = MappingProxyType({}),
        most: int | None = None,
        base: ArrayLayout | None = None,
    ) -> ArrayLayout | None:
        """The other sizes are short. While the call costs too much, its greatest size is halved, down to its `least`.

        It has the form and the parameters of `base`, or else any.
        """
        base = base or self.layouts.drawn(lambda item: len(sizes) != 1 or sizes.keys() <= item.frame.sizes.keys())
        if not base:
            return None
        wanted = {name: sizes.get(name, int(self._rng.integers(2, 6))) for name in self.layouts.free_sizes(base)}
        while layout := self.layouts.fitted(base.resized(wanted)):
            if self._cost(layout) <= (most or self._most):
                return replace(layout, priority=priority)
            longest = max(
                (name for name in wanted if wanted[name] > least.get(name, 2)), key=wanted.__getitem__, default=""
            )
            if not longest:
                return replace(layout, priority=priority) if max(least.values(), default=0) <= _RAGGED[0] else None
            wanted[longest] = (wanted[longest] + 1) // 2
        return None

    @property
    def _most(self) -> int:
        return self._budget.effort // _SHARE_OF_ONE

    @cached_property
    def _costs(self) -> Costs:
        return Costs(self.layouts.free_sizes(self._probe), self._measure)

    def _cost(self, layout: ArrayLayout) -> int:
        sizes = {name: layout.frame.sizes.get(name, 1) for name in self._names}
        others = max(layout.elements // max(self.layouts.plain.resized(sizes).elements, 1), 1)  # from leading axes
        return self._costs.of(sizes) * others * (_FOR_GRADIENTS if self._gradients else 1) + layout.elements // 2

    def _measure(self, sizes: Sizes) -> tuple[int, int] | None:
        call = self.in_layout(self.layouts.plain.resized(sizes), ())
        return formula_work(self._signature, call) if call else None
