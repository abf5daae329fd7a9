"""From the values that a target gave for one output to the verdicts of the table clauses."""

from collections.abc import Callable

from spec_impl.calls import Call
from spec_impl.check.accounts import Accounts
from spec_impl.check.checker import Checker
from spec_impl.check.distances import farthest
from spec_impl.check.measuring import measure
from spec_impl.formats import Index, Mask
from spec_impl.oracle import Judge, Returned, Variants, is_worth_naming
from spec_impl.results import Counterexample
from spec_impl.spec.model import RESULT, Clause


def give_verdicts(
    checker: Checker,
    judge: Judge,
    returned: Returned,
    counts: Index,
    variants: Variants,
    accounts: Callable[[], Accounts],
    show: Callable[[Clause, Mask], Counterexample],
    call_of: Callable[[int], Call],
) -> None:
    """`counts` weighs each value. `show` makes a clause's counterexample from the values that are wrong."""
    marked = judge.mark(returned, variants)
    if record := measure(checker, judge, returned, variants, call_of):
        checker.accuracy.append(record)
    preferred = judge.mark(returned) if variants else marked
    for clause, marks in marked.items():
        result = checker.results[clause]
        result.count(counts[marks.judged].sum(), counts[marks.wrong].sum())
        excused = preferred[clause].wrong & ~marks.wrong
        if is_worth_naming(counts[excused].sum(), counts[marks.wrong].sum()):
            needed = [
                name for name in variants if judge.mark(returned.take(excused), variants - {name})[clause].wrong.any()
            ]
            result.worsen("variant")
            result.variants = sorted({*result.variants, *(needed or variants)})
            if judge.output == RESULT:
                checker.variants.update(result.variants)
        wrong = returned.take(marks.wrong & ~returned.raised)
        for item in judge.requirements:
            own = wrong.take(item.covered[wrong.index])
            if item.clause is clause and len(own):
                result.measure(farthest(item.accepted(own.index), own.got))
        telling = accounts().enter(clause, {clause: marks}) if result.failed and clause.level == "MUST" else marks.wrong
        if marks.wrong.any() and result.is_milder_than(result.broken):
            result.worsen(result.broken, show(clause, telling))
