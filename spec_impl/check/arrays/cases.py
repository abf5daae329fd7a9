"""Holding an array operator to its own tables, beside the shared clauses on its formula."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np

from spec_impl.calls import Call
from spec_impl.check.arrays.formulas import FormulaJudge
from spec_impl.check.checker import Checker
from spec_impl.check.findings import Finding
from spec_impl.formats import Accepted, Index, Mask
from spec_impl.oracle import PREFERRED, CallTables, CoveringRow, Got, Variants, any_of
from spec_impl.targets.replies import Outcome


class _Marks:
    """What the rows say of one output's values."""

    def __init__(self, rows: Sequence[CoveringRow], got: Got | None, count: int) -> None:
        self.rows, self._count = rows, count
        self.satisfied = cache(lambda item: item.satisfied(got))

    def of_level(self, level: str) -> list[CoveringRow]:
        return [item for item in self.rows if item.clause.level == level]

    def taken(self, variants: Variants) -> list[CoveringRow]:
        return [item for item in self.of_level("variant") if item.clause.variant in variants]

    def wrong(self, unmet: Mask, variants: Variants) -> Mask:
        """`unmet` is what a clause has wrong by itself. A variant takes its place wherever it covers."""
        if not (taken := self.taken(variants)):
            return unmet
        is_replaced = any_of((item.covered for item in taken), self._count)
        return np.where(is_replaced, ~any_of(map(self.satisfied, taken), self._count), unmet)


@dataclass(eq=False)
class CaseFinding(Finding):
    """Of one row of the tables, or of a shared clause, whose own finding is `shared`."""

    marks: _Marks
    covered: Mask
    unmet: Mask
    offered: Sequence[str]
    own: CoveringRow | None = None
    shared: Finding | None = field(default=None, kw_only=True)

    def wrong(self, variants: Variants) -> Mask:
        return self.covered & self.marks.wrong(self.unmet, variants)

    def excuses(self) -> Sequence[str]:
        return self.offered

    def accepted(self, numbers: Index, variants: Variants) -> Accepted:
        accepted = self.own.accepted(numbers) if self.own else self._shared.accepted(numbers, variants)
        for item in self.marks.taken(variants):
            if (is_covered := item.covered[numbers]).any():
                found = item.accepted(numbers)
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
        self._refuted: set[str] = set()  # the variants that some right reply has contradicted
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
        if not covering:
            yield from shared
            return
        found = {output: outcome.ranks(output) for output in call.outputs}
        got = {output: ranks.reshape(-1, 1) for output, ranks in found.items() if ranks is not None}
        for output in call.outputs if outcome.trouble else got:
            rows = [item for item in covering if item.output == output]
            own = [item for item in shared if item.output == output]
            findings = list(self._of_output(outcome, output, rows, got, own)) if rows else []
            if is_for_counts:
                self._refute(findings)
            yield from findings if rows else own

    def _of_output(
        self, outcome: Outcome, output: str, rows: Sequence[CoveringRow], got: Got, shared: Sequence[Finding]
    ) -> Iterator[CaseFinding]:
        count = len(rows[0].covered)
        marks = _Marks(rows, None if outcome.trouble else got, count)
        variants = [item for item in marks.of_level("variant") if not item.is_inherited]
        offered = sorted({item.clause.variant for item in variants} - self._refuted)
        values = got.get(output, np.zeros((count, 1), np.int64))
        finding = partial(CaseFinding, outcome=outcome, output=output, got=values, marks=marks, offered=offered)
        requirements = [item for item in rows if item.clause.is_requirement]
        causes = np.ones(count, bool)
        if outcome.trouble:  # which says nothing of the rows that did not cause it
            requirements = [item for item in requirements if item.row.may_raise] or requirements
            causes = any_of((item.covered for item in rows if item.row.may_raise), count)
        for item in requirements:
            if (covered := item.covered & causes).any():
                unmet = ~marks.satisfied(item)
                yield finding(item.clause, judged=int(covered.sum()), covered=covered, unmet=unmet, own=item)

        # An operator's own MUST takes the place of the shared clauses, and an open row sets them aside.
        is_own, is_open = (
            any_of((item.covered for item in marks.of_level(level)), count) for level in ("MUST", "open")
        )
        is_lost = any_of((item.wrong(PREFERRED) for item in shared if item.clause.check == "formula_finite"), count)
        for other in shared:
            covered = ~is_own & ~is_open & (is_lost if other.clause.check == "formula_finite" else ~is_lost)
            judged = min(other.judged, int(np.count_nonzero(is_own | ~is_open)))
            unmet = other.wrong(PREFERRED)
            yield finding(
                other.clause, judged=judged, unjudged=other.unjudged, covered=covered, unmet=unmet, shared=other
            )

    def _refute(self, findings: Sequence[CaseFinding]) -> None:
        """A target takes a variant in every call or in none."""
        musts = [item for item in findings if item.clause.level == "MUST"]
        if musts and not any(item.wrong(PREFERRED).any() for item in musts):
            for name in musts[0].offered:
                if any(item.wrong(frozenset([name])).any() for item in musts):
                    self._refuted.add(name)
