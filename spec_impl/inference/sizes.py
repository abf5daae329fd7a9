"""Which of an example's sizes are tied, and which are free. Two may be equal by chance, so the reference is asked."""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations, islice

from spec_impl.inference.trials import Axis, Trials

Tie = Mapping[Axis, int]  # axes that change together, and how many times the size each is

_SMALL_SIZES = (6, 16, 64)
_MOST_SUBSETS = 300  # of one group of equal axes


@dataclass(frozen=True)
class FreeSize:
    tie: Tie
    example: int
    small: int  # a size that works
    step: int  # of which it is a multiple
    least: int
    most: int | None

    def at(self, size: int) -> dict[Axis, int]:
        return _at(self.tie, size)


def free_sizes(trials: Trials, fixed: Collection[Axis]) -> list[FreeSize]:
    """The sizes that can change, in the order of the operands. It leaves the trials at small sizes."""
    example = dict(trials.sizes)
    # An axis of size 1 is there to be broadcast, unless it is a batch of one.
    left = [
        (name, axis)
        for (name, axis), size in example.items()
        if (name, axis) not in fixed and (size > 1 or (size == 1 and axis == 0 and (name, 1) in example))
    ]
    found: list[tuple[Tie, int]] = []
    for size in sorted({example[axis] for axis in left}, reverse=True):
        while moved := _move_any(trials, _subsets([axis for axis in left if example[axis] == size]), size):
            found += [(part, size) for part in _parts(trials, moved)]
            left = [axis for axis in left if axis not in moved]
    for size in sorted({example[axis] for axis in left} - {1}):
        multiples = {axis: example[axis] // size for axis in left if example[axis] % size == 0}
        if moved := _move_any(trials, _with_multiples(multiples), size):
            found.append((moved, size))
            left = [axis for axis in left if axis not in moved]
    found.sort(key=lambda item: min(map(list(example).index, item[0])))
    return [_with_limits(trials, tie, size) for tie, size in found]


def _at(tie: Tie, size: int) -> dict[Axis, int]:
    return {axis: factor * size for axis, factor in tie.items()}


def _present(trials: Trials, tie: Tie) -> int:
    axis = next(iter(tie))
    return trials.sizes[axis] // tie[axis]


def _subsets(axes: list[Axis]) -> Iterator[Tie]:
    """All the axes, and then their subsets from the smallest on, since some may be tied to a fixed size."""
    fewer = (subset for count in range(1, len(axes)) for subset in combinations(axes, count))
    return (dict.fromkeys(subset, 1) for subset in [axes, *islice(fewer, _MOST_SUBSETS)] if subset)


def _with_multiples(factors: Tie) -> Iterator[Tie]:
    """The axes of one size beside those of its multiples, as a table of angles is half as wide as what it rotates."""
    others = sorted(set(factors.values()) - {1}) if 1 in factors.values() else []
    for chosen in (subset for count in range(len(others)) for subset in combinations(others, count + 1)):
        yield {axis: factor for axis, factor in factors.items() if factor in (1, *chosen)}


def _move_any(trials: Trials, ties: Iterator[Tie], size: int) -> Tie | None:
    """Returns the first tie that works at another size. The trials keep that size, which is small if it can be."""
    smaller = [other for other in (*_SMALL_SIZES, size // 2) if 1 < other < size]
    for tie in islice(ties, _MOST_SUBSETS):
        for other in [*smaller, 2 * size if size > 1 else 5]:
            if trials.works(_at(tie, other)):
                trials.sizes |= _at(tie, other)
                return tie
    return None


def _step(trials: Trials, tie: Tie) -> int:
    size = _present(trials, tie)
    return next((step for step in range(1, size) if size % step == 0 and trials.works(_at(tie, size + step))), size)


def _parts(trials: Trials, tie: Tie) -> Iterator[Tie]:
    """The smallest parts that can be shorter than the rest, and longer. A table that is sliced can only be longer."""
    left, size = list(tie), _present(trials, tie)
    step = _step(trials, tie) if len(left) > 1 else 0
    middle = _at(tie, size + step)
    for part in islice(_subsets(left), 1, None):
        is_new = set(part) < set(left)
        if is_new and all(trials.works(middle | _at(part, other)) for other in (size, size + 2 * step)):
            left = [axis for axis in left if axis not in part]
            yield part
    yield dict.fromkeys(left, 1)


def _with_limits(trials: Trials, tie: Tie, example: int) -> FreeSize:
    small, step = _present(trials, tie), _step(trials, tie)
    smaller = range(step, small + 1, step)
    least = smaller[bisect_left(smaller, True, hi=len(smaller) - 1, key=lambda size: trials.works(_at(tie, size)))]
    can_grow = small > example or trials.works(_at(tie, 2 * example))
    return FreeSize(tie, example, small, step, least, None if can_grow else example)
