"""Judging one output's values against the table clauses, under the variants that suit the target best."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from spec_impl.check.accepted import Accepted, Index
from spec_impl.check.inputs import Inputs
from spec_impl.check.rules.subnormals import flushed
from spec_impl.formats import Mask, Ranks
from spec_impl.spec.model import FLUSH, Clause, Row

Variants = frozenset[str]
PREFERRED: Variants = frozenset()
_FEW_STEPS = 16


@dataclass(frozen=True, eq=False)
class Seen:
    """What a target gave: m values, each for one of the inputs."""

    index: Index
    got: Ranks  # (m, parts)
    raised: Mask

    def take(self, chosen: Index | Mask) -> "Seen":
        return Seen(self.index[chosen], self.got[chosen], self.raised[chosen])


@dataclass(frozen=True, eq=False)
class Marks:
    judged: Mask
    wrong: Mask


@dataclass(frozen=True, eq=False)
class Expectation:
    """One row on a list of inputs. The reference is slow, so nothing is computed until it is needed."""

    clause: Clause
    row: Row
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

    def accepted(self, index: Index) -> Accepted:
        """For inputs that the row covers."""
        return self._accepted.take(self._places[index])

    def satisfied(self, seen: Seen, zeroed: bool = False) -> Mask:
        """Which values are both covered and accepted."""
        satisfied: Mask = self.covered[seen.index]
        if len(part := np.flatnonzero(satisfied)):
            holds = self.accepted(seen.index[part]).holds(seen.got[part], zeroed)
            satisfied[part] = np.where(seen.raised[part], self.row.may_raise, holds)
        return satisfied


class Judge:
    def __init__(self, clauses: Sequence[Clause], inputs: Inputs, output: str) -> None:
        self.clauses, self.inputs, self.output = clauses, inputs, output
        self.expectations = [
            Expectation(clause, row, inputs)
            for clause in clauses
            for row in clause.rows
            if row.output == output and inputs.signature.has(row)
        ]
        self.requirements = [item for item in self.expectations if item.clause.is_requirement]
        self._variants = [item for item in self.expectations if item.clause.level == "variant"]

    def mark(self, seen: Seen, variants: Variants = PREFERRED) -> dict[Clause, Marks]:
        marks = self._mark(seen, variants, zeroed=False)
        suspects = np.flatnonzero(np.any([item.wrong for item in marks.values()], axis=0))
        if FLUSH in variants and len(suspects):
            excused = self._explained_by_flushing(seen.take(suspects), variants - {FLUSH})
            for clause, item in marks.items():
                item.wrong[suspects[excused[clause.level]]] = False
        return marks

    def choose_variants(self, seen: Seen, counts: Index) -> Variants:
        """The combination with the fewest MUST failures, then the fewest variants. `counts` weighs each value."""

        def musts(variants: Variants) -> Marks:
            marks = [item for clause, item in self.mark(seen, variants).items() if clause.level == "MUST"]
            nothing = np.zeros(len(counts), bool)
            return Marks(
                np.any([nothing, *(m.judged for m in marks)], axis=0),
                np.any([nothing, *(m.wrong for m in marks)], axis=0),
            )

        best, preferred = PREFERRED, musts(PREFERRED)
        if not preferred.wrong.any():
            return best
        names = [
            name
            for name in sorted(self.variant_names - {FLUSH})
            if (preferred.wrong & ~musts(frozenset([name])).wrong).any()
        ]
        names += [FLUSH] * self._shows_flushing(seen.take(preferred.wrong), frozenset(names))
        fewest = counts[preferred.wrong].sum()
        for size in range(1, len(names) + 1):
            for variants in map(frozenset, combinations(names, size)):
                if (failures := counts[musts(variants).wrong].sum()) < fewest:
                    best, fewest = variants, failures
        return best

    def deciding(self, number: int, variants: Variants, clause: Clause | None = None) -> list[Expectation]:
        """The rows that decide an input: a variant's that covers it, or else `clause`'s or every MUST's."""
        taken = [item for item in self._variants if item.clause.variant in variants and item.covered[number]]
        own = [item for item in self.requirements if (item.clause is clause if clause else item.clause.level == "MUST")]
        return taken or [item for item in own if item.covered[number]]

    def is_far(self, seen: Seen, clause: Clause) -> Mask:
        """Which values are more than a few rounding errors from all that `clause` accepts."""
        far = np.zeros(len(seen.index), bool)
        for item in self.requirements:
            if item.clause is clause and len(part := np.flatnonzero(item.covered[seen.index])):
                far[part] |= ~item.accepted(seen.index[part]).widened(_FEW_STEPS).holds(seen.got[part])
        return far

    @property
    def variant_names(self) -> Variants:
        return frozenset(item.clause.variant for item in self._variants)

    def _mark(self, seen: Seen, variants: Variants, zeroed: bool) -> dict[Clause, Marks]:
        replaced, unjudged, satisfied = np.zeros((3, len(seen.index)), bool)
        for item in self._variants:
            if item.clause.variant in variants:
                replaced |= item.covered[seen.index]
                satisfied |= (by_variant := item.satisfied(seen, zeroed))
                unjudged |= by_variant & (not item.row.judges)
        marks: dict[Clause, Marks] = {}
        for item in self.requirements:
            judged = item.covered[seen.index] & ~unjudged & item.row.judges
            wrong = judged & ~np.where(replaced, satisfied, item.satisfied(seen, zeroed))
            earlier = marks.get(item.clause, Marks(judged, wrong))
            marks[item.clause] = Marks(judged | earlier.judged, wrong | earlier.wrong)
        return marks

    def _shows_flushing(self, wrong: Seen, variants: Variants) -> bool:
        """Flushing leaves some inputs unjudged. So that it cannot win by that alone, it must explain a result."""
        rows = [item for item in self._variants if item.clause.variant == FLUSH and item.row.judges]
        unexplained = np.any([item.wrong for item in self._mark(wrong, variants, zeroed=False).values()], axis=0)
        wrong = wrong.take(unexplained)
        return bool(self._explained_by_flushing(wrong, variants)["MUST"].any()) or any(
            item.satisfied(wrong).any() for item in rows
        )

    def _explained_by_flushing(self, seen: Seen, variants: Variants) -> dict[str, Mask]:
        """For each level, the values that are right once some subnormal operands, or the result, are taken as zero."""
        excused = {level: np.zeros(len(seen.index), bool) for level in ("MUST", "SHOULD")}
        for has_twin, twins in self._flushed_twins:
            part = np.flatnonzero(has_twin[seen.index])
            moved = Seen((np.cumsum(has_twin) - 1)[seen.index[part]], seen.got[part], seen.raised[part])
            marks = twins._mark(moved, variants, zeroed=True)
            for level, mask in excused.items():
                wrong = [item.wrong for clause, item in marks.items() if clause.level in ("MUST", level)]
                mask[part] |= ~np.any([np.zeros(len(part), bool), *wrong], axis=0)
        return excused

    @cached_property
    def _flushed_twins(self) -> list[tuple[Mask, "Judge"]]:
        """For each set of operand parts: the inputs in which all are subnormal, and those inputs with zeros there."""
        zeroed = [
            (has_twin, Judge(self.clauses, twins, self.output)) for has_twin, twins in flushed.function(self.inputs)
        ]
        return [(np.ones(len(self.inputs), bool), self), *zeroed]
