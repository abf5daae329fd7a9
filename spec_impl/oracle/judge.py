"""Judging one output's values against the table clauses, under the variants that suit the target best."""

from functools import cached_property
from itertools import combinations

import numpy as np

from spec_impl.formats import Index, Mask
from spec_impl.oracle.flushing import Flushing
from spec_impl.oracle.marking import PREFERRED, Expectation, Marker, Marks, Returned, Variants, any_of
from spec_impl.spec.model import FLUSH, Clause

_FEW_STEPS = 16


class Judge(Marker):
    @property
    def variant_names(self) -> Variants:
        return frozenset(item.clause.variant for item in self.variant_rows)

    @cached_property
    def may_raise(self) -> Mask:
        """The inputs on which some row accepts an exception."""
        return any_of((item.covered for item in self.expectations if item.row.may_raise), len(self.inputs))

    @cached_property
    def needs_value(self) -> Mask:
        """The inputs on which a requirement judges the value, and nothing accepts an exception."""
        return (
            any_of((item.covered for item in self.requirements if item.row.judges), len(self.inputs)) & ~self.may_raise
        )

    @property
    def may_refuse_empty(self) -> bool:
        """Whether an empty row may raise. Where it gives an empty row, it has no element to say so for."""
        return any(item.row.covers_empty and (item.row.may_raise or not item.row.judges) for item in self.expectations)

    def mark(self, returned: Returned, variants: Variants = PREFERRED) -> dict[Clause, Marks]:
        marks = self.by_rows(returned, variants)
        suspects = np.flatnonzero(any_of((item.wrong for item in marks.values()), len(returned)))
        if FLUSH in variants and len(suspects):
            excused = self._flushing.excused(returned.take(suspects), variants - {FLUSH})
            for clause, item in marks.items():
                item.wrong[suspects[excused[clause.level]]] = False
        return marks

    def breaks_a_must(self, returned: Returned, variants: Variants = PREFERRED) -> Mask:
        marks = self.mark(returned, variants)
        return any_of((item.wrong for clause, item in marks.items() if clause.level == "MUST"), len(returned))

    def choose_variants(self, returned: Returned, counts: Index) -> Variants:
        """The combination with the fewest MUST failures, then the fewest variants. `counts` weighs each value."""
        best, wrong = PREFERRED, self.breaks_a_must(returned)
        if not wrong.any():
            return best
        names = [
            name
            for name in sorted(self.variant_names - {FLUSH})
            if (wrong & ~self.breaks_a_must(returned, frozenset([name]))).any()
        ]
        if self._flushing.is_shown_by(returned.take(wrong), frozenset(names)):
            names.append(FLUSH)
        fewest = counts[wrong].sum()
        for size in range(1, len(names) + 1):
            for variants in map(frozenset, combinations(names, size)):
                if (failures := counts[self.breaks_a_must(returned, variants)].sum()) < fewest:
                    best, fewest = variants, failures
        return best

    def deciding(self, number: int, variants: Variants, clause: Clause | None = None) -> list[Expectation]:
        """The rows that decide an input: a variant's that covers it, or else `clause`'s or every MUST's."""
        taken = [item for item in self.variant_rows if item.clause.variant in variants and item.covered[number]]
        own = [item for item in self.requirements if (item.clause is clause if clause else item.clause.level == "MUST")]
        return taken or [item for item in own if item.covered[number]]

    def is_far(self, returned: Returned, clause: Clause) -> Mask:
        """Which values are more than a few rounding errors from all that `clause` accepts."""
        far = np.zeros(len(returned), bool)
        for item in self.requirements:
            if item.clause is clause and len(part := np.flatnonzero(item.covered[returned.index])):
                far[part] |= ~item.accepted(returned.index[part]).widened(_FEW_STEPS).holds(returned.got[part])
        return far

    @cached_property
    def _flushing(self) -> Flushing:
        return Flushing(self)


def is_worth_naming(excused: int, still_wrong: int) -> bool:
    """A variant that excuses fewer of a clause's values than it leaves wrong fits them only by chance."""
    return excused > still_wrong
