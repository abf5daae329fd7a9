"""How much a check sends. The budget counts work and not seconds, so every machine makes the same calls."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import Generic, TypeVar

from numpy.random import Generator

Item = TypeVar("Item")

# Work is counted in elements that are sent and judged. Any call costs as much as this many, and far more if it must be
# compiled first.
CALL = 2**14
_COMPILATION = 2**21
_MOST_COMPILED = 8  # calls in one list


class Effort(IntEnum):
    """What a signature gets. Each value is the work that one list of calls may take."""

    QUICK = 2**17  # with --quick
    MINOR = 2**18  # for another value of a parameter that has no bearing on layouts
    LIGHT = 2**20  # where a framework probably runs the same kernel for another signature
    FULL = 2**23  # in the leading dtype of each family
    THOROUGH = 2**27  # for a user's own kernel


_FOR_A_ROW = dict(zip(Effort, (2, 2, 3, 8, 24), strict=True))


class Priority(IntEnum):
    ESSENTIAL = 0  # sent whatever the budget
    FIRST = 1  # a form of call that no other stands for
    USUAL = 2
    SPARE = 3  # sent if work is left over


@dataclass(frozen=True)
class Candidate(Generic[Item]):
    """A call that may be sent, before it has been filled with values."""

    item: Item
    elements: int = 0
    priority: Priority = Priority.USUAL


@dataclass(frozen=True)
class Budget:
    effort: Effort = Effort.FULL
    compiles_each_shape: bool = False
    compiles_each_call: bool = False  # whether another view, scalar or form of call is compiled anew too

    def batch(self, most: int, of_scalars: bool = False) -> int:
        """Returns how many calls of one shape to send, of some that differ only in their values."""
        return 1 if self.effort is Effort.QUICK or (of_scalars and self.compiles_each_call) else most

    @property
    def calls_for_a_row(self) -> int:
        """How many calls each row of an array operator's tables gets."""
        return 2 if self.compiles_each_shape else _FOR_A_ROW[self.effort]

    def select(self, candidates: Iterable[Candidate[Item]], rng: Generator) -> list[Item]:
        """Returns those that fit, in their own order. Among equals in priority, the seed chooses."""
        listed = list(candidates)
        left, chosen = int(self.effort), set()
        if self.compiles_each_shape and self.effort >= Effort.FULL:
            left = _MOST_COMPILED * _COMPILATION
        for number in sorted(rng.permutation(len(listed)).tolist(), key=lambda number: listed[number].priority):
            cost = listed[number].elements + (_COMPILATION if self.compiles_each_shape else CALL)
            if cost <= left or listed[number].priority is Priority.ESSENTIAL:
                left -= cost
                chosen.add(number)
        return [candidate.item for number, candidate in enumerate(listed) if number in chosen]
