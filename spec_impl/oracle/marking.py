"""Marking one output's values against the rows of the tables, under a given set of variants."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spec_impl.allowances import ALLOWANCES
from spec_impl.formats import Accepted, Index, Mask, Ranks
from spec_impl.oracle.inputs import Inputs
from spec_impl.spec.cells import Computed, Term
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


class Expectation:
    """A table's row on a list of inputs. The reference is slow, so nothing is computed until it is needed."""

    def __init__(self, clause: Clause, row: ClauseRow, inputs: Inputs) -> None:
        self.clause, self.row, self.inputs = clause, row, inputs
        self._is_known = np.zeros(len(inputs), bool)
        self._known: Accepted | None = None  # by all the alternatives, for the inputs that have needed them

    @cached_property
    def covered(self) -> Mask:
        return self.inputs.covered_by(self.row)

    @cached_property
    def _quick_terms(self) -> tuple[Term, ...]:
        """Some of the row's alternatives, which settle most values. A bound's function costs far more."""
        if self.inputs.is_limited(self.row):
            return (Computed(),)
        first, *others = self.row.results
        return (first,) if any(isinstance(term, Computed) for term in others) else self.row.results

    @cached_property
    def _quickly_accepted(self) -> Accepted:
        return self.inputs.accepted_by_terms(self._quick_terms, self.row.output, self.covered)

    @cached_property
    def _is_all_quick(self) -> bool:
        return self._quick_terms == self.row.results and not self.inputs.is_limited(self.row)

    @cached_property
    def _places(self) -> Index:
        return np.cumsum(self.covered) - 1

    def rule_for(self, clause: Clause) -> str:
        """The row in words, as the reason why a value breaks `clause`. A variant's row may have decided that."""
        text = self.row.text
        if self.inputs.is_limited(self.row):
            text += f". --ulp puts an error of {self.inputs.signature.terms.ulp:g} ULP in the place of that"
        return text if self.clause is clause else f"{text} (variant {self.clause.variant})"

    def accepted(self, index: Index) -> Accepted:
        """Returns what the row accepts, for inputs that it covers."""
        if self._is_all_quick:
            return self._quickly_accepted.take(self._places[index])
        if self._known is None:
            self._known = Accepted.anything(self.inputs.format_of(self.row.output), len(self.inputs))
        missing = np.zeros(len(self.inputs), bool)
        missing[index] = ~self._is_known[index]
        if missing.any():
            self._known = self._known.replaced(missing, self.inputs.accepted_by(self.row, missing))
            self._is_known |= missing
        return self._known.take(index)

    def satisfied(self, returned: Returned, holds: Holds = Accepted.holds) -> Mask:
        """Which values are both covered and accepted."""
        satisfied: Mask = self.covered[returned.index]
        if len(part := np.flatnonzero(satisfied)):
            index, got = returned.index[part], returned.got[part]
            is_held = holds(self._quickly_accepted.take(self._places[index]), got)
            if not self._is_all_quick and len(others := np.flatnonzero(~is_held)):
                is_held[others] = holds(self.accepted(index[others]), got[others])
            satisfied[part] = np.where(returned.raised[part], self.row.may_raise, is_held)
        return satisfied


class Marker:
    """Knows the variants that have rows. Flushing changes the inputs too, which `Judge` adds."""

    def __init__(self, clauses: Sequence[Clause], inputs: Inputs, output: str, allow: Collection[str] = ()) -> None:
        """An allowance's rows count only if the check's terms or `allow` name it."""
        self.clauses, self.inputs, self.output, self.allow = clauses, inputs, output, allow
        left_out = ALLOWANCES.difference(allow, inputs.signature.terms.allow)
        self.expectations = [
            Expectation(clause, row, inputs)
            for clause in clauses
            if not (clause.is_off_by_default and clause.variant in left_out)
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
                by_variant = item.satisfied(returned, holds)
                satisfied |= by_variant
                if not item.row.judges:
                    unjudged |= by_variant
        marks: dict[Clause, Marks] = {}
        for item in self.requirements:
            judged = item.covered[returned.index] & ~unjudged & item.row.judges
            wrong = judged & ~np.where(replaced, satisfied, item.satisfied(returned, holds))
            earlier = marks.get(item.clause, Marks(judged, wrong))
            marks[item.clause] = Marks(judged | earlier.judged, wrong | earlier.wrong)
        return marks
