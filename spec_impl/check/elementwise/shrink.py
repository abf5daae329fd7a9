"""From a failure among thousands of values to the simplest call that still shows it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from spec_impl.check.shrinking import plainer_destinations, plainer_views
from spec_impl.formats import Index, Mask, Ranks
from spec_impl.generate import PLAIN, ROUNDS, Case, Form, fitted_case, shapes, simpler_lines, simplest_first, values
from spec_impl.oracle import ElementInputs
from spec_impl.targets.target import Target

_COMPARED = 2000  # failing inputs; the pool starts with the simplest kinds
_MOST_ELEMENTS = 2**20  # in one round of tries
_BACKGROUNDS = 8
_MOST_SMALL = 16  # distinct values in a call that are replaced together
_SIZES = [size for size in shapes.around_powers_of_two(1, 24) if size < 4 or size & (size + 1)]  # 2^k and 2^k + 1


@dataclass(frozen=True, eq=False)
class Failure:
    """A failure at one element of a single call."""

    case: Case
    element: int
    got: Ranks

    @property
    def number(self) -> int:
        """Which of the case's inputs failed."""
        return int(self.case.index.flat[self.element])


# Runs a case, and gives the failure in the first call that has one.
Search = Callable[[Case], Failure | None]


def filled(case: Case, numbers: Index | list[int], shape: tuple[int, ...]) -> Case:
    """A call of the given shape for each input in `numbers`, with that input in every element."""
    index = np.broadcast_to(np.reshape(numbers, (-1, *[1] * len(shape))), (len(numbers), *shape))
    return replace(case, index=index)


def short_calls(case: Case, number: int, target: Target) -> Iterator[Case]:
    """Calls of one input: on contiguous arrays from a single element up, and then in the case's own forms."""
    clean = replace(case, dirty_heap=False, is_repeated=False)
    lengths = (1, 64) if target.adapter.compiles_each_shape else (1, 2, 4, 8, 16, 32, 64, 67)
    if not case.destination:
        plain = replace(clean, forms=(PLAIN,) * len(case.forms), tracked=())
        yield from (fitted_case(filled(plain, [number], (length,)), target.terms) for length in lengths)
    if case.destination or case.tracked or set(case.forms) != {PLAIN}:
        for length in (1, 2):
            yield fitted_case(filled(clean, [number], (length,) * len(case.shape)), target.terms)


def halves(case: Case) -> Iterator[Case]:
    for axis, size in enumerate(case.index.shape):
        if size > 1:
            yield from (replace(case, index=half) for half in np.array_split(case.index, 2, axis))


def simplest_layout(failure: Failure, search: Search, target: Target) -> Failure:
    def first(cases: Iterable[Case]) -> Failure | None:
        return next(filter(None, map(search, cases)), None)

    if len(failure.case.gradients) > 1:
        failure = first(replace(failure.case, gradients=(name,)) for name in failure.case.gradients) or failure
    simple = _simplest_inputs(failure.case)
    failure = first(short_calls(failure.case, failure.number, target)) or failure
    if failure.case.shape == (1,) and set(failure.case.forms) == {PLAIN}:
        return failure
    # A compiler takes seconds for each call that is not like an earlier one.
    for simpler in (
        (_constant,)
        if target.adapter.is_compiled
        else (_constant, _plainer, _shorter, _fewer_axes, _plainer, _constant)
    ):
        while found := first(simpler(failure)):
            failure = found
    if failure.case.is_constant:
        return failure
    return first(_among_equals(failure, simple)) or failure


def _constant(failure: Failure) -> Iterator[Case]:
    if not failure.case.is_constant:
        yield filled(failure.case, [failure.number], failure.case.shape)


def _plainer(failure: Failure) -> Iterator[Case]:
    case = failure.case
    if case.dirty_heap or case.is_repeated:
        yield replace(case, dirty_heap=False, is_repeated=False)
    if case.tracked:
        yield replace(case, tracked=())
    yield from (replace(case, destination=other) for other in plainer_destinations(case.destination))
    if case.destination and case.destination.operand and case.destination.view:
        return
    if len([form for form in case.forms if form != PLAIN]) > 1:  # a fast path may need the operands to be alike
        yield replace(case, forms=(PLAIN,) * len(case.forms))
        for trait in dict.fromkeys(trait for form in case.forms for trait in form.view.traits):
            yield replace(case, forms=tuple(replace(form, view=form.view.without(trait)) for form in case.forms))
    for position, form in enumerate(case.forms):
        for other in _plainer_forms(form):
            yield replace(case, forms=(*case.forms[:position], other, *case.forms[position + 1 :]))


def _plainer_forms(form: Form) -> Iterator[Form]:
    if form != PLAIN:
        yield PLAIN
    if form.broadcast and form.view.traits:
        yield Form(view=form.view)
    if form.broadcast or len(form.view.traits) > 1:
        yield from (replace(form, view=view) for view in plainer_views(form.view))
    if form.view.offset > 1:
        yield replace(form, view=replace(form.view, offset=1))


def _shorter(failure: Failure) -> Iterator[Case]:
    """Along each axis, from the shortest, the stretches that end and start with the failing element."""
    case = failure.case
    is_square = bool(case.destination and case.destination.operand and case.destination.view) and len(case.shape) > 1
    for axis, (size, at) in enumerate(
        zip(case.shape, map(int, np.unravel_index(failure.element, case.shape)), strict=True)
    ):
        for length in (length for length in _SIZES if length < size and not is_square):
            for start in {0} if case.is_constant else {max(0, at + 1 - length), min(at, size - length)}:
                yield replace(case, index=case.index.take(range(start, start + length), 1 + axis))


def _fewer_axes(failure: Failure) -> Iterator[Case]:
    case = failure.case
    if len(case.shape) < 2 or (case.destination and case.destination.view):
        return
    if not any(form.broadcast or form.view.traits for form in case.forms):
        yield replace(case, index=case.index.reshape(1, -1))
    for axis in (axis for axis, size in enumerate(case.shape) if size == 1):
        forms = tuple(form.without_axis(axis) for form in case.forms)
        yield replace(case, index=case.index.squeeze(1 + axis), forms=forms)


def _simplest_inputs(case: Case) -> list[int]:
    numbers = np.unique(case.index)
    lines, first = np.unique(case.inputs.table(numbers[:_COMPARED]), axis=0, return_index=True)
    return [int(numbers[first[line]]) for line in simplest_first(case.inputs.part_formats, lines)[:_BACKGROUNDS]]


def _among_equals(failure: Failure, simple: list[int]) -> Iterator[Case]:
    """One input in the failing place and another everywhere else: simple ones if they will do, or else those found."""
    case = failure.case
    if not case.is_free:
        return
    pairs = list(permutations(simple, 2))[: _MOST_ELEMENTS // case.index.size]
    others = [*simple, *np.unique(case.index)[:_BACKGROUNDS]][: 4 * _MOST_ELEMENTS // case.index.size]
    for number, other in [*pairs, *((failure.number, other) for other in others)]:
        index = np.full(case.index.shape, other)
        index.flat[failure.element] = number
        yield replace(case, index=index)


def simplest_values(failure: Failure, search: Search, is_safe: Callable[[ElementInputs], Mask]) -> Failure:
    """Tries simpler values in the same layout, for as long as one of them fails too."""
    if not (failure.case.is_constant or failure.case.is_free):
        return next(filter(None, map(search, _with_small_values(failure.case, is_safe))), failure)
    for _ in range(ROUNDS):
        if len(numbers := np.unique(failure.case.index)) > 2:
            break
        cases = (_with_simpler_input(failure.case, number, is_safe) for number in numbers)
        if not (found := next(filter(None, (search(case) for case in cases if len(case.index))), None)):
            break
        failure = found
    return failure


def _with_simpler_input(case: Case, number: int, is_safe: Callable[[ElementInputs], Mask]) -> Case:
    """A call for each simpler input, which takes the places of this one."""
    inputs = case.inputs
    present, places = np.unique(case.index, return_inverse=True)
    lines = simpler_lines(inputs.part_formats, inputs.table([number])[0])
    candidates = ElementInputs.from_table(inputs.signature, inputs.names, np.r_[inputs.table(present), lines])
    usable = np.flatnonzero(is_safe(candidates) & case.suits(candidates))
    usable = usable[usable >= len(present)][: _MOST_ELEMENTS // 4 // case.index.size]
    index = np.where(case.index == number, usable.reshape(-1, *[1] * len(case.shape)), places.reshape(case.index.shape))
    return replace(case, inputs=candidates, index=index)


def _with_small_values(case: Case, is_safe: Callable[[ElementInputs], Mask]) -> Iterator[Case]:
    """A broadcast repeats values, so equal ones stay equal: the least becomes 1, the next 2, or the other way round."""
    inputs = case.inputs
    present, places = np.unique(case.index, return_inverse=True)
    distinct, order = np.unique(table := inputs.table(present), return_inverse=True)
    if len(distinct) > _MOST_SMALL or len(set(inputs.part_formats)) > 1:
        return
    small = values.ranks_of(inputs.part_formats[0], range(1, len(distinct) + 1))
    for ranks in (small, small[::-1]) if len(small) == len(distinct) else ():
        candidates = ElementInputs.from_table(inputs.signature, inputs.names, ranks[order.reshape(table.shape)])
        if (is_safe(candidates) & case.suits(candidates)).all():
            yield replace(case, inputs=candidates, index=places.reshape(case.index.shape))
