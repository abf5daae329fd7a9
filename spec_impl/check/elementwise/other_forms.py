"""An elementwise operator in place, with `out=` and by its symbol. The tables report the plain call's faults."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from spec_impl.calls import Destination
from spec_impl.check.elementwise.accounts import Accounts
from spec_impl.check.elementwise.collected import Collected, Run
from spec_impl.check.elementwise.counterexamples import wrong_value
from spec_impl.check.elementwise.sender import PoolSender
from spec_impl.check.rules.kinds import BySymbol, InPlace, Overlapping, Writing
from spec_impl.check.writes import stray_writes
from spec_impl.generate import Arrangement, Case
from spec_impl.oracle import Marks
from spec_impl.results import EVERYDAY
from spec_impl.spec.model import RESULT, Clause
from spec_impl.targets.replies import Trouble
from spec_impl.terms import LAYOUT_FEATURES


def check_other_forms(sender: PoolSender, plain: Collected) -> None:
    checker = sender.checker
    adapter, layouts = checker.target.adapter, sender.layouts
    for clause, check in checker.checks_of(Writing):
        is_in_place = isinstance(check, InPlace)
        if adapter.lacks_destination(is_in_place):
            continue
        arrangements = layouts.overlaps() if isinstance(check, Overlapping) else layouts.destinations(is_in_place)
        _check(sender, clause, plain, arrangements)
    for clause, _ in checker.checks_of(BySymbol):
        if reason := adapter.lacks_symbols():
            checker.results[clause].refuse(reason, "operators such as x + y")
        else:
            _check(sender, clause, plain, layouts.by_symbol())


def _check(sender: PoolSender, clause: Clause, plain: Collected, arrangements: Iterable[Arrangement]) -> None:
    checker = sender.checker
    runs: list[Run] = []
    for case in filter(None, map(sender.arranged, arrangements)):
        outcome = checker.target.run(case.call)
        checker.watch(clause, stray_writes, outcome)
        if not outcome.trouble:
            runs.append(Run.of(case, outcome))
        elif not _may_go_on(sender, clause, case.pick(len(outcome.replies)), outcome.trouble, is_first=not runs):
            break
    if runs := [run for run in runs if RESULT in run.got]:
        _judge(sender, clause, plain, runs)


def _may_go_on(sender: PoolSender, clause: Clause, case: Case, trouble: Trouble, is_first: bool) -> bool:
    """Takes an exception as a refusal of the whole form, or of one kind of call, unless it is a fault."""
    checker, call = sender.checker, case.call
    result = checker.results[clause]
    overlaps = bool(call.destination and call.destination.overlaps)
    if overlaps and trouble.kind == "error":
        # An exception is right only from a target that takes `out=` at all.
        if is_first and (refusal := checker.probe(replace(call, destination=Destination()))) and refusal.is_refusal:
            checker.refuse([clause], refusal, call.extras[-1])
            return False
        result.count(1)
        return True
    trouble = sender.unless_declared(case, checker.as_refusal(call, trouble) or trouble)
    if trouble.is_refusal:
        feature = call.extras[-1] if is_first else f"{call.extras[-1]} with some operands or strides"
        checker.refuse([clause], trouble, feature, call)
        return not is_first or trouble.feature in LAYOUT_FEATURES
    if not trouble.is_fatal:
        case, own = sender.plainest(case, trouble)
        trouble = trouble if own is trouble else sender.unless_declared(case, own)
    checker.report_trouble(clause, call, trouble, checker.writer(case.call, clause), may_raise=overlaps)
    return False


def _judge(sender: PoolSender, clause: Clause, plain: Collected, runs: list[Run]) -> None:
    checker = sender.checker
    written, result = Collected(runs, plain.judge), checker.results[clause]
    written.variants = plain.variants
    was_wrong = np.zeros(len(plain.inputs), bool)
    for marks in plain.marks.values():
        was_wrong[plain.results.index[marks.wrong]] = True
    is_new = ~was_wrong[written.results.index]
    musts = {
        broken: Marks(marks.judged & is_new, marks.wrong & is_new)
        for broken, marks in written.marks.items()
        if broken.level == "MUST"
    }
    for marks in musts.values():
        result.count(written.counts[marks.judged].sum(), written.counts[marks.wrong].sum())
    if not result.failed:
        return
    evidence = Accounts(sender, written).enter(clause, musts) if clause.level == "MUST" else is_new
    for broken, marks in musts.items():
        if (wrong := marks.wrong & evidence).any() and result.would_show(result.broken, EVERYDAY):
            example = wrong_value(checker, written, broken, written.distinct[wrong])
            result.worsen(result.broken, replace(example, why=f"{clause.statements[0]} Here {example.why}"))
