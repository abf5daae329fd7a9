"""Which clause is broken when a call crashes, hangs or raises: the one that covers its input, or the one on layouts."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from spec_impl.calls import Call
from spec_impl.check.checker import Checker
from spec_impl.oracle import Expectation, Judge
from spec_impl.results.tries import UNSTEADY
from spec_impl.targets.replies import Trouble
from spec_impl.targets.target import LEFT_OUT


def blame_layout(
    checker: Checker, call: Call, trouble: Trouble, position: int | None = None, sent: Call | None = None
) -> None:
    """`call` is the one to show. It was made simpler from `sent`, if that is given."""
    for clause in checker.clauses_on_layouts:
        checker.report_trouble(clause, sent or call, trouble, checker.writer(call, clause, position))


def blame_form(checker: Checker, call: Call, trouble: Trouble, sent: Call | None = None) -> None:
    """Records a kind of call that is refused, or in which a user's function raises, on the plainest input."""
    layouts = ", ".join(call.traits)
    feature = " with ".join(call.extras) or f"an array that is {layouts or 'of some shapes'}"
    if trouble.is_refusal:
        clauses = checker.clauses_on_forms if call.extras else checker.clauses_on_layouts
        checker.refuse(clauses, trouble, feature, sent or call)
        return
    for clause in checker.clauses_on_forms:
        checker.report_trouble(clause, sent or call, trouble, checker.writer(call, clause))


def count_layouts(checker: Checker, call: Call) -> None:
    """Counts calls that were answered for the clauses on layouts and on call forms."""
    clauses = checker.clauses_on_layouts
    if call.extras:
        clauses += checker.clauses_on_forms
    for clause in clauses:
        checker.results[clause].count(len(call))
        checker.ledgers[clause].note_call(call)


def note_unsent(checker: Checker) -> None:
    """Says which kinds of call the target is never sent, and why."""
    adapter, unsent = checker.target.adapter, {}
    if adapter.is_scalar:
        unsent["layouts, lengths and call forms"] = "the target has only scalar functions"
    elif adapter.is_compiled:
        unsent["most layouts, lengths and call forms"] = "each would have to be compiled separately"
    elif adapter.compiles_each_shape:
        unsent["most ranks, lengths and broadcasts"] = f"{adapter.name} compiles each shape"
    if not (adapter.view_traits or adapter.is_scalar):
        unsent["strides"] = f"the arrays of {adapter.name} are always contiguous"
    elif not adapter.sends_views:
        unsent["strides"] = LEFT_OUT
    for clause in checker.clauses_on_layouts:
        for feature, reason in unsent.items():
            checker.results[clause].refuse(reason, feature)
    if unsent:
        for clause in checker.clauses_on_forms:
            checker.results[clause].refuse(next(iter(unsent.values())))


def is_news(checker: Checker, trouble: Trouble) -> bool:
    """Only the first layout with a verdict is shown, so only that one is worth the restarts to shrink it."""
    return any(checker.results[clause].is_milder_than(trouble.kind) for clause in checker.clauses_on_layouts)


class InputBlame:
    """Blames inputs, and keeps track of those that are still worth sending."""

    def __init__(self, checker: Checker, judges: Sequence[Judge], basic: Collection[int] = ()) -> None:
        """`basic` are the inputs that every seed and version of opspec has."""
        self._checker, self._basic = checker, basic
        self.rows = [item for judge in judges for item in judge.expectations if item.clause.level != "variant"]
        self.allowed = np.ones(len(judges[0].inputs), bool)
        self._troubles: Counter[Expectation] = Counter()

    def blame(self, number: int, call: Call, trouble: Trouble) -> None:
        """`call` is a single one, which holds nothing but that input."""
        self.allowed[number] = False
        rows = [item for item in self.rows if item.covered[number] and item.row.output in call.outputs]
        for item in [item for item in rows if item.clause.level == "MUST"] or rows:
            # A second trouble in one row shows a pattern, and each costs a restart, so the row is given up.
            self._troubles[item] += 1
            if self._troubles[item] > 1:
                self.allowed &= ~item.covered
            if item.clause.level != "open" or trouble.kind != "error":
                self._report(item, number, replace(call, dirty_heap=False), trouble)

    def _report(self, item: Expectation, number: int, call: Call, trouble: Trouble) -> None:
        writer = self._checker.writer(call, item.clause, 0, item.row.text)
        expected = item.accepted(np.array([number]))
        grade = self._checker.report_trouble(item.clause, call, trouble, writer, expected, item.row.may_raise)
        self._checker.troubled.setdefault((item.clause, item.row.output), {})[number] = grade
        if grade != UNSTEADY and number in self._basic and call.size == 1:
            self._checker.ledgers[item.clause].basic.add(trouble.kind)
