"""Holding an array operator to its own tables, beside the shared clauses on its formula."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from spec_impl.allowances import ALLOWANCES, allowances_in
from spec_impl.calls import Call
from spec_impl.check.arrays.formulas import FormulaFinding, FormulaJudge
from spec_impl.check.checker import Checker
from spec_impl.check.findings import Finding
from spec_impl.formats import Accepted, Index, Mask
from spec_impl.oracle import CallTables, CoveringRow, Got, OutputMarks, Variants, any_of
from spec_impl.targets.replies import Outcome


@dataclass(eq=False)
class CaseFinding(Finding):
    """The finding of one row of the tables, or of a shared clause, whose own finding is then `shared`."""

    marks: OutputMarks
    covered: Mask
    unmet: Mask
    offered: Collection[str]
    refuted: Collection[str]  # which grows until the findings are settled
    own: CoveringRow | None = None
    shared: Finding | None = field(default=None, kw_only=True)

    def wrong(self, variants: Variants) -> Mask:
        unmet = self.unmet
        if (allow := allowances_in(variants)) and (unmet & self.covered).any():
            unmet = unmet & (~self.marks.satisfied(self.own, allow) if self.own else self._shared.wrong(allow))
        return self.covered & self.marks.wrong(unmet, variants)

    def excuses(self) -> Sequence[str]:
        return [name for name in (*self.offered, *ALLOWANCES) if name not in self.refuted]

    def accepted(self, numbers: Index, variants: Variants) -> Accepted:
        allow = allowances_in(variants)
        accepted = self.own.accepted(numbers, allow) if self.own else self._shared.accepted(numbers, variants)
        for item in self.marks.taken(variants):
            if (is_covered := item.covered[numbers]).any():
                found = item.accepted(numbers, allow)
                is_alone = is_covered.all() or not (found.has_values and accepted.has_values)
                accepted = found if is_alone else accepted.replaced(is_covered, found.take(np.flatnonzero(is_covered)))
        return accepted

    def rule(self, number: int, variants: Variants) -> tuple[str, bool]:
        if not (item := self._deciding(number, variants)):
            return self._shared.rule(number, variants)
        return item.row.text + ("" if item is self.own else f" (variant {item.clause.variant})"), item.row.may_raise

    def is_by_predicate(self, number: int, variants: Variants) -> bool:
        return bool((item := self._deciding(number, variants)) and item.has_predicate)

    def _deciding(self, number: int, variants: Variants) -> CoveringRow | None:
        return next((item for item in self.marks.taken(variants) if item.covered[number]), self.own)

    @property
    def _shared(self) -> Finding:
        assert self.shared
        return self.shared


class CaseJudge:
    def __init__(self, checker: Checker, formula: FormulaJudge) -> None:
        self._checker, self._formula = checker, formula
        self.clauses = [clause for clause in checker.clauses if clause.rows]
        self._refuted: set[str] = set()  # the variants that some reply has contradicted
        self._last: CallTables | None = None

    def tables(self, call: Call) -> CallTables:
        if not (self._last and self._last.call is call):
            self._last = CallTables(self._checker.signature, call)
        return self._last

    def findings(self, outcome: Outcome, is_for_counts: bool = False) -> Iterator[Finding]:
        """An outcome with an exception is one for which some row accepts that."""
        call = outcome.call
        shared = [] if outcome.trouble else list(self._formula.findings(outcome, is_for_counts))
        covering = list(self.tables(call).covering(self.clauses))
        if outcome.trouble:  # a row that asks for an exception settles the whole call
            covering = [item for item in covering if item.clause.is_requirement and item.row.may_raise] or covering
        if not covering:
            yield from shared
            return
        found = {output: outcome.ranks(output) for output in call.outputs}
        got = {output: ranks.reshape(-1, 1) for output, ranks in found.items() if ranks is not None}
        for output in call.outputs if outcome.trouble else got:
            rows = [item for item in covering if item.output == output]
            own = [item for item in shared if item.output == output]
            yield from self._of_output(outcome, rows, got, own, is_for_counts) if rows else own

    def _of_output(
        self,
        outcome: Outcome,
        rows: Sequence[CoveringRow],
        got: Got,
        shared: Sequence[FormulaFinding],
        is_for_counts: bool,
    ) -> Iterator[CaseFinding]:
        output, count = rows[0].output, len(rows[0].covered)
        marks = OutputMarks(rows, None if outcome.trouble else got, count)
        # A gradient follows the result's choice. It has its own only if no result came back that could show one.
        tried, variants = self._checker.tried_variants, marks.of_level("variant")
        names = {item.clause.variant for item in variants if not (item.is_inherited and item.clause.variant in tried)}
        if is_for_counts:
            self._refute(names, marks)
            if not outcome.call.gradients:
                tried.update(names)
        values = got.get(output, np.zeros((count, 1), np.int64))
        finding = partial(
            CaseFinding, outcome=outcome, output=output, got=values, marks=marks, offered=names, refuted=self._refuted
        )
        requirements = [item for item in rows if item.clause.is_requirement]
        causes = np.ones(count, bool)
        if outcome.trouble:  # which says nothing of the rows that did not cause it
            causes = any_of((item.covered for item in rows if item.row.may_raise), count)
        for item in requirements:
            if (covered := item.covered & causes).any():
                unmet = ~marks.satisfied(item)
                found = finding(item.clause, judged=int(covered.sum()), covered=covered, unmet=unmet, own=item)
                # Where a MUST has a say, only breaking it shows a variant. One might fit a SHOULD's fault by chance.
                is_beside_must = item.clause.level == "SHOULD" and (shared or marks.of_level("MUST"))
                yield replace(found, offered=()) if is_beside_must else found

        is_own, is_left = marks.covered_by("MUST"), marks.left_to_formula
        is_lost = any_of((item.outside for item in shared if item.clause.check == "formula_finite"), count)
        for other in shared:
            covered = is_left & (is_lost if other.clause.check == "formula_finite" else ~is_lost)
            judged = int(np.count_nonzero(is_own | (is_left & other.is_judged)))
            unjudged = min(other.unjudged, int(np.count_nonzero(is_left & ~other.is_judged)))
            yield finding(
                other.clause, judged=judged, unjudged=unjudged, covered=covered, unmet=other.outside, shared=other
            )

    def _refute(self, names: set[str], marks: OutputMarks) -> None:
        """A target takes a variant for every value or for none. One that fits only a few would hide the real fault."""
        is_judged = marks.covered_by("MUST") | marks.left_to_formula
        for name in names - self._refuted:
            readings = frozenset([name]), self._checker.allowed | {name}  # the second costs another enclosure
            if all((marks.wrong(np.zeros_like(is_judged), each) & is_judged).any() for each in readings):
                self._refuted.add(name)
