"""From a failure among thousands of values to the simplest call that still shows it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import permutations
from typing import TypeVar

import numpy as np

from spec_impl.calls import Shape
from spec_impl.check.shrinking import plainer_destinations, plainer_views, shrink
from spec_impl.formats import Mask
from spec_impl.generate import PLAIN, Case, Form, fitted_case, shapes, simpler_lines, simplest_first, values
from spec_impl.oracle import ElementInputs

_COMPARED = 2000  # failing inputs; the pool starts with the simplest kinds
_MOST_ELEMENTS = 2**20  # in one round of tries
_BACKGROUNDS = 8
_ROUNDS = 8  # of making values simpler
_MOST_SMALL = 16  # distinct values in a call that are replaced together
_SIZES = [size for size in shapes.around_powers_of_two(1, 24) if size < 4 or size & (size + 1)]  # 2^k and 2^k + 1


Found = TypeVar("Found")
# Runs a case. Returns the first of its calls that fails, with its focus on the failure, and what was found there.
Search = Callable[[Case], tuple[Case, Found] | None]


def simplest_layout(case: Case, found: Found, search: Search[Found]) -> tuple[Case, Found]:
    ways = [_one_gradient, short_calls, _constant]
    if not case.inputs.signature.budget.compiles_each_call:
        ways += [_plainer, _shorter, _fewer_axes, _plainer, _constant]
    return shrink(case, found, search, [*ways, partial(_among_equals, _simplest_inputs(case))])


def short_calls(case: Case) -> Iterator[Case]:
    """Calls of the one input: on contiguous arrays from a single element up, and then in the case's own forms."""
    signature, clean = case.inputs.signature, replace(case, dirty_heap=False, is_repeated=False)
    tries: list[tuple[Case, Shape]] = []
    if not case.destination:
        lengths = (1, 64) if signature.budget.compiles_each_shape else (1, 2, 4, 8, 16, 32, 64, 67)
        tries += [(replace(clean, forms=(PLAIN,) * len(case.forms), tracked=()), (length,)) for length in lengths]
    if case.destination or case.tracked or set(case.forms) != {PLAIN}:
        tries += [(clean, (length,) * len(case.shape)) for length in (1, 2)]
    for manner, shape in tries:
        other = fitted_case(manner.filled([case.focused], shape), signature.terms)
        if (other.shape, other.forms, other.tracked) == (case.shape, case.forms, case.tracked) and case.is_constant:
            return  # the others are no simpler than the case itself
        yield other


def halves(case: Case) -> Iterator[Case]:
    for axis, size in enumerate(case.index.shape):
        if size > 1:
            yield from (replace(case, index=half) for half in np.array_split(case.index, 2, axis))


def _one_gradient(case: Case) -> Iterator[Case]:
    return (replace(case, gradients=(name,)) for name in case.gradients if len(case.gradients) > 1)


def _constant(case: Case) -> Iterator[Case]:
    if not case.is_constant:
        yield case.filled([case.focused], case.shape)


def _plainer(case: Case) -> Iterator[Case]:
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


def _shorter(case: Case) -> Iterator[Case]:
    """Along each axis, from the shortest, the stretches that end and start with the failing element."""
    if case.destination and case.destination.operand and case.destination.view and len(case.shape) > 1:
        return  # it is written across its own diagonal, so it must stay square
    for axis, (size, at) in enumerate(zip(case.shape, map(int, np.unravel_index(case.focus, case.shape)), strict=True)):
        for length in (length for length in _SIZES if length < size):
            for start in {0} if case.is_constant else {max(0, at + 1 - length), min(at, size - length)}:
                yield replace(case, index=case.index.take(range(start, start + length), 1 + axis))


def _fewer_axes(case: Case) -> Iterator[Case]:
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


def _among_equals(simple: list[int], case: Case) -> Iterator[Case]:
    """One input in the failing place and another everywhere else: simple ones if they will do, or else those found."""
    if not case.is_free or len(np.unique(case.index)) <= 2:
        return
    pairs = list(permutations(simple, 2))[: _MOST_ELEMENTS // case.index.size]
    others = [*simple, *np.unique(case.index)[:_BACKGROUNDS]][: 4 * _MOST_ELEMENTS // case.index.size]
    for number, other in [*pairs, *((case.focused, other) for other in others)]:
        index = np.full(case.index.shape, other)
        index.flat[case.focus] = number
        yield replace(case, index=index)


def simplest_values(
    case: Case, found: Found, search: Search[Found], is_safe: Callable[[ElementInputs], Mask]
) -> tuple[Case, Found]:
    """Tries simpler values in the same layout. An integer could shrink by 1 for ever, so the rounds are few."""
    if not (case.is_constant or case.is_free):
        return next(filter(None, map(search, _with_small_values(case, is_safe))), (case, found))
    rounds = iter(range(_ROUNDS))

    def simpler(case: Case) -> Iterator[Case]:
        if next(rounds, None) is not None and len(numbers := np.unique(case.index)) <= 2:
            others = (_with_simpler_input(case, number, is_safe) for number in numbers)
            yield from (other for other in others if len(other.index))

    return shrink(case, found, search, [simpler])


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
    for ranks in (small, small[::-1]):
        candidates = ElementInputs.from_table(inputs.signature, inputs.names, ranks[order.reshape(table.shape)])
        if (is_safe(candidates) & case.suits(candidates)).all():
            yield replace(case, inputs=candidates, index=places.reshape(case.index.shape))
