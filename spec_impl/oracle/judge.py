"""Judging one output's values against the table clauses, under the variants that suit the target best."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from itertools import combinations

import numpy as np

from spec_impl.allowances import allowances_in
from spec_impl.formats import FloatFormat, Format, Index, Mask, Ranks
from spec_impl.oracle.flushing import Flushing
from spec_impl.oracle.inputs import Inputs
from spec_impl.oracle.marking import PREFERRED, Expectation, Marker, Marks, Returned, Variants, any_of
from spec_impl.spec.model import FLUSH, Clause

_FEW_STEPS = 16


class Judge(Marker):
    def __init__(
        self,
        clauses: Sequence[Clause],
        inputs: Inputs,
        output: str,
        permits: Callable[[str], bool] = lambda _: True,
        allow: Collection[str] = (),
    ) -> None:
        """`permits` says which variants may be chosen."""
        super().__init__(clauses, inputs, output, allow)
        self.permits = permits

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
        """Returns the variants that suit the values best. `counts` weighs each value."""
        chosen = self._for_musts(returned, counts)
        # An allowance was asked for, so a SHOULD may choose it too, unless its bound would then break a MUST.
        asked = filter(self.permits, allowances_in(self.variant_names) - chosen)
        harmless = [name for name in asked if not self.breaks_a_must(returned, chosen | {name}).any()]
        names = [*self._beside_musts, *harmless]
        return chosen | {name for name in names if self._suits_a_should(name, returned, counts, chosen)}

    @cached_property
    def _beside_musts(self) -> list[str]:
        """The permitted variants that replace only SHOULDs, so that no MUST can choose them."""
        musts = any_of((item.covered for item in self.requirements if item.clause.level == "MUST"), len(self.inputs))
        overlapping = {item.clause.variant for item in self.variant_rows if (item.covered & musts).any()}
        return list(filter(self.permits, self.variant_names - overlapping - {FLUSH}))

    def _suits_a_should(self, name: str, returned: Returned, counts: Index, taken: Variants) -> bool:
        before, after = (
            any_of((item.wrong for item in self.mark(returned, variants).values()), len(returned))
            for variants in (taken, taken | {name})
        )
        covered = any_of((item.covered for item in self.variant_rows if item.clause.variant == name), len(self.inputs))
        return is_worth_naming(counts[before & ~after].sum(), counts[after & covered[returned.index]].sum())

    def _for_musts(self, returned: Returned, counts: Index) -> Variants:
        """The combination with the fewest MUST failures, then the fewest variants.

        A variant that fits only by chance is left out. A target that some combination passes has no such variant.
        """
        wrong = self.breaks_a_must(returned)
        if not wrong.any():
            return PREFERRED
        names = self._curing(returned, PREFERRED)
        if names:  # a variant replaces the preferred result, which a second one may permit again
            names |= self._curing(returned, names)
        evidence = self._flushing.evidence(returned.take(wrong), names)
        if len(evidence) and self.permits(FLUSH):
            names |= {FLUSH}
        while True:
            best = self._with_fewest_failures(returned, counts, names)
            by_chance = {name for name in best - {FLUSH} if self._fits_by_chance(name, returned, counts, best)}
            if FLUSH in best and self._resembles_faults(evidence, returned, best):
                by_chance.add(FLUSH)
            if not by_chance:
                return best
            names -= by_chance

    def _curing(self, returned: Returned, taken: Variants) -> Variants:
        """The variants that each excuse some value that breaks a MUST under those `taken`."""
        wrong = returned.take(self.breaks_a_must(returned, taken))
        others = filter(self.permits, self.variant_names - taken - {FLUSH})
        return frozenset(name for name in others if not self.breaks_a_must(wrong, taken | {name}).all())

    def _with_fewest_failures(self, returned: Returned, counts: Index, names: Variants) -> Variants:
        choices = (frozenset(each) for size in range(len(names) + 1) for each in combinations(sorted(names), size))
        return min(choices, key=lambda variants: counts[self.breaks_a_must(returned, variants)].sum())

    def _fits_by_chance(self, name: str, returned: Returned, counts: Index, variants: Variants) -> bool:
        """Whether every MUST that this one of `variants` helps is still broken more often than it is helped."""
        without = self.mark(returned, variants - {name})
        return not any(
            is_worth_naming(counts[without[clause].wrong & ~marks.wrong].sum(), counts[marks.wrong].sum())
            for clause, marks in self.mark(returned, variants).items()
            if clause.level == "MUST"
        )

    def _resembles_faults(self, evidence: Returned, returned: Returned, variants: Variants) -> bool:
        """Whether each value in `evidence` is one that also breaks the same MUST where flushing is no excuse.

        A kernel that gives NaN whenever x / y overflows does so for a subnormal y too, without reading it as zero.
        """
        fmt, broken = self.inputs.format_of(self.output), self.mark(evidence)
        alike = (
            broken[clause].wrong & _is_among(fmt, evidence.got, returned.got[marks.wrong & ~returned.raised])
            for clause, marks in self.mark(returned, variants).items()
            if clause.level == "MUST"
        )
        return bool(any_of(alike, len(evidence)).all())

    def deciding(self, number: int, variants: Variants, clause: Clause | None = None) -> list[Expectation]:
        """The rows that decide an input: a variant's that covers it, or else `clause`'s or every MUST's."""
        taken = [item for item in self.variant_rows if item.clause.variant in variants and item.covered[number]]
        own = [item for item in self.requirements if (item.clause is clause if clause else item.clause.level == "MUST")]
        return taken or [item for item in own if item.covered[number]]

    def is_far(self, returned: Returned, clause: Clause) -> Mask:
        """Which values are more than a few rounding errors from all that `clause` accepts."""
        if not isinstance(self.inputs.format_of(self.output).part, FloatFormat):  # nothing is rounded
            return np.ones(len(returned), bool)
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


def _is_among(fmt: Format, values: Ranks, others: Ranks) -> Mask:
    """Which of `values` are in `others`. One NaN is as good as another."""
    both = np.concatenate([values, others])
    _, kinds = np.unique(np.where(fmt.part.is_nan(both), fmt.part.ends[1], both), axis=0, return_inverse=True)
    return np.isin(kinds.ravel()[: len(values)], kinds.ravel()[len(values) :])
