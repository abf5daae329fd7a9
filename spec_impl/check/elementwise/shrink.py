"""From a failure among thousands of values to the simplest call that still shows it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from spec_impl.formats import Index, Mask, Ranks
from spec_impl.generate import ROUNDS, Case, simpler_lines, simplest_first
from spec_impl.oracle import ElementInputs
from spec_impl.targets.adapter import Adapter

_COMPARED = 2000  # failing inputs; the pool starts with the simplest kinds
_MOST_ELEMENTS = 2**20  # in one round of tries
_BACKGROUNDS = 8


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


def simpler_layouts(case: Case, number: int, adapter: Adapter) -> Iterator[Case]:
    """Calls of one input, from a single element up to the case's own forms and shape."""
    shape, clean = case.index.shape[1:], replace(case, dirty_heap=False)
    lengths = (1, 64) if adapter.compiles_each_shape else (1, 2, 4, 8, 16, 32, 64, 67)
    plain = clean.contiguous()
    yield from (filled(plain, [number], (length,)) for length in lengths)
    if case.forms != plain.forms:
        yield from (filled(clean, [number], (length,) * len(shape)) for length in lengths)
    yield filled(clean, [number], shape)
    if case.dirty_heap:
        yield filled(case, [number], shape)


def halves(case: Case) -> Iterator[Case]:
    for axis, size in enumerate(case.index.shape):
        if size > 1:
            yield from (replace(case, index=half) for half in np.array_split(case.index, 2, axis))


def simplest_layout(failure: Failure, search: Search, adapter: Adapter) -> Failure:
    if len(failure.case.gradients) > 1:
        alone = (replace(failure.case, gradients=(name,)) for name in failure.case.gradients)
        failure = next(filter(None, map(search, alone)), failure)
    for case in simpler_layouts(failure.case, failure.number, adapter):
        if found := search(case):
            return found
    # The failure needs its neighbours, so keep as few as will do.
    simple = _simplest_inputs(failure.case)
    while adapter.mode == "eager" and (found := next(filter(None, map(search, halves(failure.case))), None)):
        failure = found
    return next(filter(None, map(search, _among_equals(failure, simple))), failure)


def _simplest_inputs(case: Case) -> list[int]:
    numbers = np.unique(case.index)
    lines, first = np.unique(case.inputs.table(numbers[:_COMPARED]), axis=0, return_index=True)
    return [int(numbers[first[line]]) for line in simplest_first(case.inputs.part_formats, lines)[:_BACKGROUNDS]]


def _among_equals(failure: Failure, simple: list[int]) -> Iterator[Case]:
    """One input in the failing place and another everywhere else: simple ones if they will do, or else those found."""
    case = failure.case
    if "column" in case.forms:  # there an element cannot change without its row and column
        return
    pairs = list(permutations(simple, 2))[: _MOST_ELEMENTS // case.index.size]
    others = [*simple, *np.unique(case.index)[:_BACKGROUNDS]]
    for number, other in [*pairs, *((failure.number, other) for other in others)]:
        index = np.full_like(case.index, other)
        index.flat[failure.element] = number
        yield replace(case, index=index)


def simplest_values(failure: Failure, search: Search, is_safe: Callable[[ElementInputs], Mask]) -> Failure:
    """Tries simpler values in the same layout, for as long as one of them fails too."""
    for _ in range(ROUNDS):
        case, inputs = failure.case, failure.case.inputs
        if not case.is_constant:
            break
        lines = simpler_lines(inputs.part_formats, inputs.table([failure.number])[0])
        candidates = ElementInputs.from_table(inputs.signature, inputs.names, lines)
        if not (
            len(lines) and len(numbers := np.flatnonzero(is_safe(candidates))[: _MOST_ELEMENTS // case.index.size])
        ):
            break
        if not (found := search(filled(replace(case, inputs=candidates), numbers, case.index.shape[1:]))):
            break
        failure = found
    return failure
