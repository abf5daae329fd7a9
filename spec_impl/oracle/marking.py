"""Marking one output's values against the rows of the tables, under a given set of variants."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spec_impl.formats import Accepted, Index, Mask, Ranks
from spec_impl.oracle.inputs import Inputs
from spec_impl.spec.model import Clause, ClauseRow

Variants = frozenset[str]
PREFERRED: Variants = frozenset()
Holds = Callable[[Accepted, Ranks], Mask]


def any_of(masks: Iterable[Mask], length: int) -> Mask:
    union = np.zeros(length, bool)
    for mask in masks:
        union |= mask
    return union


@dataclass(frozen=True, eq=False)
class Returned:
    """What a target gave: m values, each for one of the inputs."""

    index: Index
    got: Ranks  # (m, parts)
    raised: Mask

    @staticmethod
    def values(index: Index, got: Ranks) -> "Returned":
        parts = got.size // index.size if index.size else got.shape[-1]
        return Returned(index.ravel(), got.reshape(index.size, parts), np.zeros(index.size, bool))

    @staticmethod
    def exception(index: Index, parts: int) -> "Returned":
        return Returned(index.ravel(), np.zeros((index.size, parts), np.int64), np.ones(index.size, bool))

    @staticmethod
    def joined(pieces: Sequence["Returned"]) -> "Returned":
        return Returned(
            *(np.concatenate([getattr(piece, name) for piece in pieces]) for name in ("index", "got", "raised"))
        )

    def __len__(self) -> int:
        return len(self.index)

    def take(self, chosen: Index | Mask) -> "Returned":
        return Returned(self.index[chosen], self.got[chosen], self.raised[chosen])


@dataclass(frozen=True, eq=False)
class Marks:
    judged: Mask
    wrong: Mask


@dataclass(frozen=True, eq=False)
class Expectation:
    """A table's row on a list of inputs. The reference is slow, so nothing is computed until it is needed."""

    clause: Clause
    row: ClauseRow
    inputs: Inputs

    @cached_property
    def covered(self) -> Mask:
        return self.inputs.covered_by(self.row)

    @cached_property
    def _accepted(self) -> Accepted:
        return self.inputs.accepted_by(self.row, self.covered)

    @cached_property
    def _places(self) -> Index:
        return np.cumsum(self.covered) - 1

    def rule_for(self, clause: Clause) -> str:
        """The row in words, as the reason why a value breaks `clause`. A variant's row may have decided that."""
        return self.row.text if self.clause is clause else f"{self.row.text} (variant {self.clause.variant})"

    def accepted(self, index: Index) -> Accepted:
        """For inputs that the row covers."""
        return self._accepted.take(self._places[index])

    def satisfied(self, returned: Returned, holds: Holds = Accepted.holds) -> Mask:
        """Which values are both covered and accepted."""
        satisfied: Mask = self.covered[returned.index]
        if len(part := np.flatnonzero(satisfied)):
            is_held = holds(self.accepted(returned.index[part]), returned.got[part])
            satisfied[part] = np.where(returned.raised[part], self.row.may_raise, is_held)
        return satisfied


class Marker:
    """Knows the variants that have rows. Flushing changes the inputs too, which `Judge` adds."""

    def __init__(self, clauses: Sequence[Clause], inputs: Inputs, output: str) -> None:
        self.clauses, self.inputs, self.output = clauses, inputs, output
        self.expectations = [
            Expectation(clause, row, inputs)
            for clause in clauses
            for row in clause.rows
            if row.output == output and inputs.signature.has(row)
        ]
        self.requirements = [item for item in self.expectations if item.clause.is_requirement]
        self.variant_rows = [item for item in self.expectations if item.clause.level == "variant"]

    def by_rows(self, returned: Returned, variants: Variants, holds: Holds = Accepted.holds) -> dict[Clause, Marks]:
        replaced, unjudged, satisfied = np.zeros((3, len(returned)), bool)
        for item in self.variant_rows:
            if item.clause.variant in variants:
                replaced |= item.covered[returned.index]
                satisfied |= (by_variant := item.satisfied(returned, holds))
                if not item.row.judges:
                    unjudged |= by_variant
        marks: dict[Clause, Marks] = {}
        for item in self.requirements:
            judged = item.covered[returned.index] & ~unjudged & item.row.judges
            wrong = judged & ~np.where(replaced, satisfied, item.satisfied(returned, holds))
            earlier = marks.get(item.clause, Marks(judged, wrong))
            marks[item.clause] = Marks(judged | earlier.judged, wrong | earlier.wrong)
        return marks
