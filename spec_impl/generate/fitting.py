"""Elementwise calls in the nearest shape that `--assume` admits. They keep their values, forms and views."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache, partial
from math import prod

import numpy as np

from spec_impl.assumptions import Array, Assumption, Facts, Sizes
from spec_impl.calls import Call, Operand, Shape
from spec_impl.formats import Index
from spec_impl.generate.cases import PLAIN, Case, Form
from spec_impl.generate.shapes import MOST_AXES
from spec_impl.terms import Terms
from spec_impl.views import CONTIGUOUS, View

_ROOM = 2**21  # elements, to which a call or a stack of calls may always grow
_RULE_ROOM = 2**14  # the same for a rule's call, whose every element is judged in exact arithmetic
_MOST_CALLS = 2**12  # into which long ones are split

Forms = tuple[Form, ...]


def fitted_case(case: Case, terms: Terms) -> Case:
    """Returns the case in the nearest admitted shape. If none will do it stays as it is, and is then not sent."""
    if not terms.assume or terms.holds(case.call.facts):
        return case
    if not (found := fitted_layout(case.call, case.forms, case.shape, terms)):
        return case
    forms, shape = found
    if (index := _refilled(case.index, forms, shape, _MOST_CALLS)) is None:
        return case
    if (destination := case.destination) and destination.view:
        destination = replace(destination, view=_view_of_rank(destination.view, len(case.shape), len(shape)))
    return replace(case, index=index, forms=forms, destination=destination)


def fitted_call(call: Call, terms: Terms) -> Call:
    """The same for a call that a rule has made."""
    if not call.is_elementwise or not terms.assume or terms.holds(call.facts):
        return call
    if not all(_broadcasts(item.shape, call.shape) for item in call.operands.values()):
        return _scaled(call, terms)
    own_forms = tuple(_form_of(item, call.shape) for item in call.operands.values())
    if not (found := fitted_layout(call, own_forms, call.shape, terms)):
        return call
    forms, shape = found
    if prod(shape) > max(_RULE_ROOM, 2 * call.size):
        return call
    numbers = np.arange(len(call) * prod(call.shape)).reshape(len(call), *call.shape)
    if (index := _refilled(numbers, forms, shape, pieces=1)) is None:  # a rule may expect only one call
        return call
    operands = {}
    for (name, item), form in zip(call.operands.items(), forms, strict=True):
        ranks = np.expand_dims(item.ranks, tuple(range(1, 1 + len(call.shape) - len(item.shape))))
        column = np.broadcast_to(ranks, (*numbers.shape, item.fmt.parts)).reshape(-1, item.fmt.parts)
        operands[name] = form.operand(item.fmt, column, index)
    fitted = replace(call, operands=operands, shape=shape)
    shared = [name for name, item in call.operands.items() if item.passed == "shared"]
    for name in shared:
        own, memory = operands[name], next(iter(operands.values())).memory()
        if own.view.place(own.shape).places().max() >= memory.shape[0]:
            return call
        fitted = fitted.with_shared(name, own.shape, own.view)
    return fitted


def _scaled(call: Call, terms: Terms) -> Call:
    """Operands that cannot be broadcast together stay so when each element becomes the least array that is admitted."""
    if not (found := fitted_layout(call, (PLAIN,) * len(call.operands), (1,) * len(call.shape), terms)):
        return call
    unit, operands = found[1], {}
    for name, item in call.operands.items():
        ranks = np.expand_dims(item.ranks, tuple(range(1, 1 + len(unit) - len(item.shape))))
        operands[name] = replace(item, ranks=np.tile(ranks, (*unit, 1)))
    return replace(call, operands=operands, shape=next(iter(operands.values())).shape)


def fitted_layout(call: Call, forms: Forms, shape: Shape, terms: Terms) -> tuple[Forms, Shape] | None:
    """The forms and shape nearest to these in which a call with the same operands and parameters is admitted."""
    parameters = tuple(item for item in call.facts.items() if item[0] not in call.operands)
    return _nearest(tuple(call.operands), parameters, forms, shape, terms)


@lru_cache(maxsize=1024)
def _nearest(
    names: tuple[str, ...], parameters: tuple[tuple[str, object], ...], forms: Forms, shape: Shape, terms: Terms
) -> tuple[Forms, Shape] | None:
    # Where one axis must be long, the others give way.
    limit = Assumption.parse(f"_result.size <= {max(_ROOM, 2 * prod(shape))}")
    bounded = replace(terms, assume=(*terms.assume, limit.text))
    for rank in sorted(range(MOST_AXES + 1), key=lambda rank: abs(rank - len(shape))):
        ranked = tuple(_form_of_rank(form, len(shape), rank) for form in forms)
        sizes = {str(axis): size for axis, size in enumerate(_shape_of_rank(shape, rank))}
        found = bounded.fitted(sizes, partial(_facts, dict(zip(names, ranked, strict=True)), dict(parameters)))
        if found is not None:
            return ranked, tuple(found.values())
    return None


def _facts(forms: Mapping[str, Form], parameters: Facts, sizes: Sizes) -> Facts:
    shape = tuple(sizes.values())
    return {**parameters, "_result": Array(shape), **{name: _array(form, shape) for name, form in forms.items()}}


def _array(form: Form, shape: Shape) -> Array | None:
    if form.is_single:
        return None if form.passed == "absent" else Array(())
    own, lacking = form.shape_in(shape), form.lacking_axes
    return Array(own[lacking:], None if form.view == CONTIGUOUS else form.view.place(own).strides[lacking:])


def _refilled(index: Index, forms: Forms, shape: Shape, pieces: int) -> Index | None:
    """The numbers of a stack of calls, in calls of `shape`. It is None if the forms could not hold them."""
    if not index.size:
        return None if prod(shape) else index.reshape(len(index), *shape)
    most_calls = max(1, max(_ROOM, index.size) // prod(shape))
    index, size = index[:most_calls], prod(index.shape[1:])
    tied = {form for form in forms if form.broadcast or form.view.repeats_elements}
    if not tied:  # each call's numbers are repeated, or shared out among up to `pieces` calls
        places = np.arange(min(-(-size // prod(shape)), pieces) * prod(shape))
        return index.reshape(-1, size).take(places % size, axis=1).reshape(-1, *shape)[:most_calls]
    if any(form.view.is_overlapping for form in tied):  # a number for each place in its memory
        if len(tied) > 1:
            return None
        form = tied.pop()
        places = np.broadcast_to(form.view.place(form.shape_in(shape)).places(), shape)
        return index.reshape(-1, size).take(places % size, axis=1)
    while index.ndim - 1 != len(shape):
        index = index[:, 0] if index.ndim - 1 > len(shape) else index[:, None]
    for axis, length in enumerate(shape, start=1):
        index = index.take(np.arange(length) % index.shape[axis], axis)
    return index


def _shape_of_rank(shape: Shape, rank: int) -> Shape:
    """Axes are added or dropped at the front."""
    return ((1,) * rank + shape)[len(shape) :]


def _form_of_rank(form: Form, old: int, new: int) -> Form:
    broadcast = tuple(axis + new - old for axis in form.broadcast if axis + new - old >= 0)
    return replace(form, view=_view_of_rank(form.view, old, new), broadcast=broadcast)


def _view_of_rank(view: View, old: int, new: int) -> View:
    for _ in range(new, old):
        view = view.without_axis(0)
    for _ in range(old, new):
        order = view.order and (0, *(axis + 1 for axis in view.order))
        view = replace(view, order=order, steps=view.steps and (1, *view.steps), pads=view.pads and (0, *view.pads))
    return view


def _broadcasts(shape: Shape, to: Shape) -> bool:
    return len(shape) <= len(to) and all(own in (1, size) for own, size in zip(shape[::-1], to[::-1], strict=False))


def _form_of(operand: Operand, shape: Shape) -> Form:
    if operand.passed not in ("array", "shared"):
        return Form(operand.passed)
    if shape and not operand.shape:
        return Form("0-d")
    own = _shape_of_rank(operand.shape, len(shape))
    broadcast = tuple(axis for axis, size in enumerate(shape) if own[axis] != size)
    view = _view_of_rank(operand.view, len(operand.shape), len(shape))
    return Form(view=view, broadcast=broadcast, is_squeezed=len(operand.shape) < len(shape))
