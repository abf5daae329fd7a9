"""From a call that fails to the plainest that still does, and what is then left to blame."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from math import prod
from typing import TypeVar

from spec_impl.calls import Call, Destination
from spec_impl.results import SHAPE
from spec_impl.views import CONTIGUOUS, Trait, View

Tried = TypeVar("Tried")
Found = TypeVar("Found")
Simpler = Callable[[Call], Iterable[Call]]  # gives calls that are like one and simpler, the boldest first

BROADCAST = "a broadcast"  # among the things that a counterexample needs
_MOST_TRIES = 200  # in each way
_SHORT = 8  # elements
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


def shrink(
    call: Tried,
    found: Found,
    still_fails: Callable[[Tried], tuple[Tried, Found] | None],
    ways: Sequence[Callable[[Tried], Iterable[Tried]]],
) -> tuple[Tried, Found]:
    """Returns the simplest call that still fails, and what was found in it. Each way is followed as far as it leads.

    `still_fails` may be given several calls in one, and returns the one of them that fails.
    """
    for simpler in ways:
        others = iter(simpler(call))
        for _ in range(_MOST_TRIES):
            if (other := next(others, None)) is None:
                break
            if failure := still_fails(other):
                call, found = failure
                others = iter(simpler(call))
    return call, found


def plainer_views(view: View) -> Iterator[View]:
    if len(view.traits) > 1:
        yield CONTIGUOUS
    yield from map(view.without, view.traits)


def plainer_destinations(destination: Destination | None) -> Iterator[Destination]:
    """The view of a destination that overlaps an operand is the point of the call."""
    if destination and destination.view and not destination.operand:
        yield from (replace(destination, view=view) for view in plainer_views(destination.view))


def plainer(call: Call) -> Iterator[Call]:
    if call.shares_memory:  # one operand's view decides the other's values
        return
    # A sum of no terms is often left unwritten. The checker's heap is never clean, but that of a script's process is.
    if call.dirty_heap and all(item.ranks.size for item in call.operands.values()):
        yield replace(call, dirty_heap=False)
    if call.is_repeated:
        yield replace(call, is_repeated=False)
    if call.tracked:
        yield replace(call, tracked=())
    if len(call.gradients) > 1:
        yield from (replace(call, gradients=(name,)) for name in call.gradients)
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
        if size <= 1:
            continue
        for half in (slice(size // 2), slice(size // 2, size)):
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
    if call.frame and destination and destination.overlaps:  # whose offsets only say where it does
        views = [item.view for name, item in call.operands.items() if name != destination.operand]
    found = [words for trait, words in _TRAIT_WORDS.items() if any(trait in view.traits for view in views)]
    if call.frame:
        found += _needs_of_arrays(call, is_plain=not found)
    if is_elementwise:
        if any(item.passed == "array" and item.shape != call.shape for item in operands):
            found.append(BROADCAST)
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


def _needs_of_arrays(call: Call, is_plain: bool) -> Iterator[str]:
    """Yields what a call has beyond a short row, or a product of small matrices."""
    assert call.frame
    if call.destination and call.destination.overlaps:
        yield "a destination that overlaps an operand"
        is_plain = False
    if any("1" in axes for axes in call.frame.axes.values()):
        yield BROADCAST
    shapes = [call.frame.shape_of(name) for name in call.frame.axes]
    most_axes = 1 if is_plain and len(shapes) == 1 else 2
    if any(len(shape) > most_axes or not 0 < prod(shape) <= _SHORT for shape in shapes):
        yield SHAPE
