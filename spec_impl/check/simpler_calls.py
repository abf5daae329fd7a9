"""Calls that are like a failing one and plainer, and what is left to blame when none of them fails."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from math import prod
from typing import TypeVar

from spec_impl.calls import Call, Destination
from spec_impl.results import SHAPE
from spec_impl.views import CONTIGUOUS, Trait, View

Found = TypeVar("Found")

_MOST_TRIES = 200
_TRAIT_WORDS: dict[Trait, str] = {
    "offset": "an offset into memory",
    "stepped": "a step between elements",
    "padded": "padding between rows",
    "permuted": "permuted axes",
    "reversed": "a negative stride",
    "expanded": "a stride of 0",
    "overlapping": "elements that overlap",
    "conjugated": "lazy conjugation",
}
_PASSED_WORDS = {
    "scalar": "a Python scalar",
    "absent": "an operand left out",
    "again": "the same array twice",
    "shared": "two views of one array",
}


def shrunk(
    call: Call, found: Found, fails: Callable[[Call], Found | None], smaller: Callable[[Call], Iterable[Call]] | None
) -> tuple[Call, Found]:
    """The plainest call that still fails, and what `fails` found in it. `smaller` gives calls of smaller shapes."""
    tries = 0
    for simpler in filter(None, [_plainer, smaller, _plainer]):
        others = iter(simpler(call))
        while (other := next(others, None)) is not None and (tries := tries + 1) <= _MOST_TRIES:
            if (again := fails(other)) is not None:
                call, found, others = other, again, iter(simpler(other))
    return call, found


def plainer_views(view: View) -> Iterator[View]:
    if len(view.traits) > 1:
        yield CONTIGUOUS
    yield from map(view.without, view.traits)


def plainer_destinations(destination: Destination | None) -> Iterator[Destination]:
    """The view of a destination that overlaps an operand is the point of the call."""
    if destination and destination.view and not destination.operand:
        yield from (replace(destination, view=view) for view in plainer_views(destination.view))


def _plainer(call: Call) -> Iterator[Call]:
    if call.shares_memory:  # one operand's view decides the other's values
        return
    # A sum of no terms is often left unwritten. The checker's heap is never clean, but that of a script's process is.
    if call.dirty_heap and all(item.ranks.size for item in call.operands.values()):
        yield replace(call, dirty_heap=False)
    if call.is_repeated:
        yield replace(call, is_repeated=False)
    if call.tracked:
        yield replace(call, tracked=())
    yield from (replace(call, destination=other) for other in plainer_destinations(call.destination))
    overlapped = call.destination.operand if call.destination and call.destination.view else ""
    for name, operand in call.operands.items():
        if operand.passed == "again":
            if not call.gradients:  # a gradient would no longer be the sum of two
                plain = replace(operand, passed="array", view=CONTIGUOUS)
                yield replace(call, operands={**call.operands, name: plain})
        elif name != overlapped:
            yield from (call.with_views({name: view}) for view in plainer_views(operand.view))


def halves_by_element(call: Call) -> Iterator[Call]:
    """Each half of an elementwise call, along each axis."""
    for axis, size in zip(range(-len(call.shape), 0), call.shape, strict=True):
        for half in (slice(size // 2), slice(size // 2, size)) if size > 1 else ():
            operands = {
                name: replace(item, ranks=item.ranks[..., half, *[slice(None)] * -axis])
                for name, item in call.operands.items()
                if len(item.shape) >= -axis and item.shape[axis] > 1
            }
            shape = list(call.shape)
            shape[axis] = len(range(size)[half])
            yield replace(call, operands={**call.operands, **operands}, shape=tuple(shape))


def needs(call: Call, is_elementwise: bool) -> list[str]:
    """What a call that has been shrunk has beyond the plainest."""
    operands, destination = call.operands.values(), call.destination
    views = [item.view for item in operands] + ([destination.view] if destination and destination.view else [])
    found = [words for trait, words in _TRAIT_WORDS.items() if any(trait in view.traits for view in views)]
    if is_elementwise:
        if any(item.passed == "array" and item.shape != call.shape for item in operands):
            found.append("a broadcast")
        # A view or a broadcast shows nothing in fewer than two rows of two.
        if prod(call.shape) > (4 if found else 1) or len(call.shape) > (2 if found else 1) or not call.shape:
            found.append(SHAPE)
    found += [words for passed, words in _PASSED_WORDS.items() if any(item.passed == passed for item in operands)]
    if call.is_repeated:
        found.append("earlier calls")
    if call.tracked:
        found.append("an operand that requires a gradient")
    if len(call.gradients) > 1:
        found.append("several gradients at once")
    return found
