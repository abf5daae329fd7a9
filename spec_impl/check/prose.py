"""Running the prose clauses whose checks make their own calls."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from spec_impl.calls import Call
from spec_impl.check.checker import Checker
from spec_impl.check.findings import Findings
from spec_impl.check.rule_findings import is_wrong, judge_by_rule
from spec_impl.check.rules.conventions import result_dtype, result_shape
from spec_impl.check.rules.kinds import Answered, InPlace, OwnCalls, RuleCall, Writing
from spec_impl.check.sender import Sender, rule_writer, why
from spec_impl.check.writes import stray_writes
from spec_impl.generate import fitted_call
from spec_impl.results import FAULTS
from spec_impl.results.tries import WRONG
from spec_impl.spec.model import RESULT, SHARED, Clause, Kind
from spec_impl.targets.replies import Outcome, Trouble
from spec_impl.targets.target import LEFT_OUT

_MOST_COMPILED_SCALARS = 3
_MOST_AFTER_WRONG_SHAPE = 16  # calls of a product, each of which may write past its result


def probe_by_rules(checker: Checker) -> Trouble | None:
    """A topic is probed with its rules' first calls. Two crashes or hangs give it up."""
    fatal: list[tuple[Clause, Call, Trouble]] = []
    for clause, check in checker.checks_of(OwnCalls):
        asked = next(iter(check.function(checker.signature, checker.rng(clause.check))), None)
        if not (asked and asked.expected) or asked.judges_dtype:
            continue
        call = fitted_call(asked.call.pick(0), checker.target.terms)
        if not (trouble := checker.probe(call)) or not trouble.is_fatal:
            return trouble if trouble and trouble.is_refusal and not fatal else None
        fatal.append((clause, call, trouble))
        if len(fatal) == 2:
            checker.answers_nothing = True
            for blamed, call, cause in fatal:
                Sender(checker).blame(blamed, call, cause)
            return trouble
    return None


def run_own_calls(checker: Checker, clause: Clause, check: OwnCalls) -> None:
    result, target = checker.results[clause], checker.target
    if isinstance(check, Writing) and (reason := target.adapter.lacks_destination(isinstance(check, InPlace))):
        result.refuse(reason, "the in-place form" if isinstance(check, InPlace) else "out=")
        return
    if target.adapter.is_scalar:
        result.refuse("the rule is about whole arrays, and the target has only scalar functions")
        return
    sender, findings, was_answered = Sender(checker), Findings(checker), False
    calls = check.function(checker.signature, checker.rng(clause.check))
    for number, asked in enumerate(_for_target(checker, clause, calls)):
        if sender.declined(clause, asked):
            if isinstance(check, Writing) and not number:  # the target lacks the whole form
                return
        elif not _is_a_known_fault(checker, clause, asked):
            # A call that may raise need not have the usual dtype or shape.
            is_unusual = not asked.expected or asked.judges_dtype or asked.may_raise
            outcome = sender.send(clause, asked, is_watched=not (is_unusual or _has_strange_scalar(checker, asked)))
            was_answered |= _judge(checker, clause, asked, outcome, findings)
        if sender.has_given_up:
            break
    findings.settle()
    if was_answered and result.verdict == "not-run":
        result.reason = "no result had the operator's dtype and shape"


def _judge(checker: Checker, clause: Clause, asked: RuleCall, outcome: Outcome, findings: Findings) -> bool:
    """Returns whether the call gave values to judge."""
    if asked.call.destination:
        _watch_destination(checker, clause, asked, outcome)
    if asked.monitor:
        checker.watch(clause, asked.monitor, outcome)
    if trouble := outcome.trouble:
        if trouble.kind == "error" and (asked.may_raise or not asked.expected):
            checker.results[clause].count(1)
            _note_right(checker, clause, asked.call)
        return False
    if not asked.expected:
        _blame_answer(checker, clause, outcome)
        return False
    if asked.judges_dtype:
        _judge_dtype(checker, clause, outcome)
    _note_right(checker, clause, asked.call)
    findings.add(*judge_by_rule(checker, clause, asked, outcome))
    return True


def _for_target(checker: Checker, clause: Clause, calls: Iterable[RuleCall]) -> Iterator[RuleCall]:
    """Yields the calls in the views that the target can make.

    A compiler takes seconds for each scalar, so it gets the first few.
    """
    adapter, scalars = checker.target.adapter, 0

    def suited(call: Call) -> Call:
        return fitted_call(call.limited_to(adapter.traits), checker.target.terms)

    for number, asked in enumerate(calls):
        if number > _MOST_AFTER_WRONG_SHAPE and checker.suspect and checker.signature.operator.kind is Kind.CONTRACTION:
            return
        destination = asked.call.destination
        if asked.call.shares_memory and (adapter.is_compiled or not adapter.has_views):
            checker.results[clause].refuse(
                "it needs eager mode, and a framework that has views" if adapter.sends_views else LEFT_OUT,
                "two views of one array",
            )
            continue
        if destination and destination.view and not adapter.traits.issuperset(destination.view.traits):
            continue
        if adapter.is_compiled and _has_strange_scalar(checker, asked):
            scalars += 1
            if scalars > _MOST_COMPILED_SCALARS:
                continue
            asked = replace(asked, call=asked.call.pick(0), control=asked.control and asked.control.pick(0))
        probe, control = (call and suited(call) for call in (asked.probe, asked.control))
        yield replace(asked, call=suited(asked.call), probe=probe, control=control)


def _has_strange_scalar(checker: Checker, asked: RuleCall) -> bool:
    is_own = asked.call.operator == checker.signature.operator.name
    return is_own and any(item.is_scalar for item in asked.call.operands.values())


def _watch_destination(checker: Checker, clause: Clause, asked: RuleCall, outcome: Outcome) -> None:
    """A destination must keep its dtype and shape, unless the plain call has them wrong too, which is reported."""
    if outcome.trouble or outcome.ranks(RESULT) is not None:
        checker.watch(clause, stray_writes, outcome)
    elif asked.control and checker.target.run(asked.control).ranks(RESULT) is not None:
        for monitor in (result_dtype, result_shape):
            checker.watch(clause, monitor.function, outcome)


def _is_a_known_fault(checker: Checker, clause: Clause, asked: RuleCall) -> bool:
    """Whether a clause about values is broken already, and these values are wrong in the plainest call too."""
    broken = [other for other, item in checker.results.items() if item.verdict in FAULTS]
    # The control for a destination is the call without one, which the operator's own prose clauses judge too.
    are_values_broken = any(other.rows or (asked.call.destination and other.operator != SHARED) for other in broken)
    if not (asked.control and are_values_broken):
        return False
    outcome = checker.target.run(asked.control)
    # A paired control takes out only the values that it has wrong, when they are judged.
    return bool(outcome.trouble) or (not asked.has_paired_control and is_wrong(checker, clause, asked, outcome))


def _note_right(checker: Checker, clause: Clause, call: Call) -> None:
    """Enters a call that ended as it may. Its values are judged later."""
    checker.ledgers[clause].note_call(call)
    checker.ledgers[clause].note_values(call)


def _blame_answer(checker: Checker, clause: Clause, outcome: Outcome) -> None:
    """Reports a call that was answered, and should have raised."""
    result, call = checker.results[clause], outcome.call
    result.count(1, 1)
    checker.ledgers[clause].note_call(call, WRONG, "no exception", {"fail": 1})
    if result.is_milder_than(result.broken):  # it is not made again, since it may have read or written anywhere
        shape = outcome.replies[0].outputs[RESULT].shape
        result.worsen(result.broken, rule_writer(checker, call, clause).missing_exception(shape))


def _judge_dtype(checker: Checker, clause: Clause, outcome: Outcome) -> None:
    for number, reply in enumerate(outcome.replies):
        answered = Answered(checker.signature, outcome.call, number, reply, checker.target.adapter)
        if breach := next(result_dtype.function(answered), None):
            checker.results[clause].count(1, 1)
            checker.ledgers[clause].note_call(outcome.call, WRONG, breach.got, {"fail": 1})
            call = outcome.call.pick(number)
            checker.report_breach(clause, call, breach, why(checker, call, clause))
            return
    checker.run(outcome.call.pick(0))  # the shared clauses may now watch it
