"""Running the prose clauses whose checks make their own calls."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache

from spec_impl.calls import Call
from spec_impl.check.checker import Checker
from spec_impl.check.rule_values import is_wrong, judge_answers, rule_writer, why
from spec_impl.check.rules.conventions import result_dtype, result_shape
from spec_impl.check.rules.kinds import Answered, FormBlame, InPlace, Monitor, OwnCalls, RuleCall, Writing
from spec_impl.check.simpler_calls import shrunk
from spec_impl.check.writes import stray_writes
from spec_impl.generate import fitted_call
from spec_impl.results import FAULTS, SOME_SHAPES
from spec_impl.results.tries import WRONG
from spec_impl.spec.model import RESULT, SHARED, Clause, Kind
from spec_impl.targets.replies import Outcome, Trouble
from spec_impl.targets.target import LEFT_OUT

_MOST_TROUBLES = 3  # crashes and hangs, each of which costs a restart
_MOST_COMPILED_SCALARS = 3


def probe_by_rules(checker: Checker) -> Trouble | None:
    """An operator with no tables is probed with its rules' first calls. Two crashes or hangs give it up."""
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
                _blame(checker, blamed, call, cause)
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
    probed = cache(lambda call: _confirmed(checker, target.run(call)).trouble)
    answered: list[tuple[RuleCall, Outcome]] = []
    troubles = 0
    calls = check.function(checker.signature, checker.rng(clause.check))
    for number, asked in enumerate(_for_target(checker, clause, calls)):
        obstacle = probed(asked.probe) if asked.probe else None
        if obstacle and not obstacle.is_fatal and _is_declined(checker, clause, asked, obstacle):
            if isinstance(check, Writing) and not number:  # the target lacks the whole form
                return
            continue
        if _is_a_known_fault(checker, asked):
            continue
        # A call that may raise need not have the usual dtype or shape.
        is_watched = asked.expected and not (
            asked.judges_dtype or asked.may_raise or _has_strange_scalar(checker, asked)
        )
        outcome = _confirmed(checker, checker.run(asked.call) if is_watched else target.run(asked.call))
        if asked.call.destination:
            _watch_destination(checker, clause, asked, outcome)
        if asked.monitor:
            checker.watch(clause, asked.monitor, outcome)
        if asked.expected and outcome.has_wrong_shape:
            checker.suspect = checker.suspect or (clause, asked.call.pick(0))
        trouble, may_raise = outcome.trouble, asked.may_raise or not asked.expected
        if trouble and trouble.is_refusal:
            checker.refuse([clause], trouble, asked.feature or SOME_SHAPES, asked.call)
        elif trouble and (trouble.is_fatal or not may_raise):
            _blame(checker, clause, *_plainest_trouble(checker, clause, asked, outcome), may_raise, asked.call)
            if trouble.is_fatal and (troubles := troubles + 1) == _MOST_TROUBLES:
                break
        elif trouble:
            result.count(1)
            _note_right(checker, clause, asked.call)
        elif asked.expected:
            if asked.judges_dtype:
                _judge_dtype(checker, clause, outcome)
            _note_right(checker, clause, asked.call)
            answered.append((asked, outcome))
        else:
            _blame_answer(checker, clause, outcome)
    judge_answers(checker, clause, answered)
    if answered and result.verdict == "not-run":
        result.reason = "no result had the operator's dtype and shape"


def _for_target(checker: Checker, clause: Clause, calls: Iterable[RuleCall]) -> Iterator[RuleCall]:
    """In the views that the target can make. A compiler takes seconds for each scalar, so it gets the first few."""
    adapter, scalars = checker.target.adapter, 0
    is_contraction = checker.signature.operator.kind is Kind.CONTRACTION

    def suited(call: Call) -> Call:
        return fitted_call(call.limited_to(adapter.traits), checker.target.terms)

    for asked in calls:
        if asked.is_exhaustive and adapter.compiles_each_shape:
            if is_contraction:  # which has no clause on layouts to say so
                checker.results[clause].refuse(f"{adapter.name} compiles each shape", "most ranks and sizes")
            continue
        if asked.is_exhaustive and is_contraction and checker.suspect:  # another wrong shape could do more damage
            continue
        permitted = {name: each for name, each in asked.variants.items() if checker.permits(name)}
        asked = replace(asked, variants=permitted)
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
            if (scalars := scalars + 1) > _MOST_COMPILED_SCALARS:
                continue
            asked = replace(asked, call=asked.call.pick(0), control=asked.control and asked.control.pick(0))
        probe, control = (call and suited(call) for call in (asked.probe, asked.control))
        yield replace(asked, call=suited(asked.call), probe=probe, control=control)


def _has_strange_scalar(checker: Checker, asked: RuleCall) -> bool:
    is_own = asked.call.operator == checker.signature.operator.name
    return is_own and any(item.is_scalar for item in asked.call.operands.values())


def _is_declined(checker: Checker, clause: Clause, asked: RuleCall, trouble: Trouble) -> bool:
    """Whether the exception on a rule's probe settles the matter. If not, the call itself will show the mistake."""
    assert asked.probe
    if asked.is_extension or (checker.as_refusal(asked.probe, trouble) or trouble).is_refusal:
        watching = [shared for shared, _ in checker.checks_of(Monitor) if asked.judges_dtype]
        feature = asked.feature or " with ".join(asked.probe.extras) or _subject(clause)
        checker.refuse([clause], trouble, feature, asked.call)
        checker.refuse(watching, trouble)
        return True
    # The clause on call forms has reported an exception for a scalar, and one cause makes one finding.
    if is_known := bool(asked.probe.extras) and any(
        checker.results[item].failed for item, _ in checker.checks_of(FormBlame)
    ):
        checker.results[clause].reason = trouble.headline
    return is_known


def _subject(clause: Clause) -> str:
    return "gradients" if clause.is_about_gradient else f"some calls of {clause.id}"


def _watch_destination(checker: Checker, clause: Clause, asked: RuleCall, outcome: Outcome) -> None:
    """A destination must keep its dtype and shape, unless the plain call has them wrong too, which is reported."""
    if outcome.trouble or outcome.ranks(RESULT) is not None:
        checker.watch(clause, stray_writes, outcome)
    elif asked.control and checker.target.run(asked.control).ranks(RESULT) is not None:
        for monitor in (result_dtype, result_shape):
            checker.watch(clause, monitor.function, outcome)


def _confirmed(checker: Checker, outcome: Outcome) -> Outcome:
    """A call that gave the wrong shape may have written past its result, so a crash that does not repeat is its own."""
    if not (checker.suspect and outcome.trouble and outcome.trouble.is_fatal):
        return outcome
    (clause, call), checker.suspect = checker.suspect, None
    again = checker.target.run(outcome.call)
    if not (again.trouble and again.trouble.is_fatal):
        message = f"{outcome.trouble.message}, in a later call that does not fail alone"
        trouble, how_often = replace(outcome.trouble, message=message), "the later call was answered the next time"
        checker.report_trouble(clause, call, trouble, rule_writer(checker, call, clause), how_often=how_often)
    return again


def _is_a_known_fault(checker: Checker, asked: RuleCall) -> bool:
    """Whether a clause about values is broken already, and these values are wrong in the plainest call too."""
    broken = [clause for clause, item in checker.results.items() if item.verdict in FAULTS]
    # The control for a destination is the call without one, which the operator's own prose clauses judge too.
    if not (
        asked.control
        and any(clause.rows or (asked.call.destination and clause.operator != SHARED) for clause in broken)
    ):
        return False
    outcome = checker.target.run(asked.control)
    # A paired control takes out only the values that it has wrong, when they are judged.
    return bool(outcome.trouble) or (
        not asked.has_paired_control and is_wrong(replace(asked, call=asked.control), outcome)
    )


def _plainest_trouble(checker: Checker, clause: Clause, asked: RuleCall, outcome: Outcome) -> tuple[Call, Trouble]:
    """The plainest call that raises the same exception. Each crash would cost a restart, so one is shown as it is."""
    call, trouble = outcome.call.pick(len(outcome.replies)), outcome.trouble
    assert trouble
    is_shown = checker.results[clause].is_milder_than(trouble.kind)
    if trouble.is_fatal or not (is_shown and asked.smaller) or checker.target.adapter.is_compiled:
        return call, trouble

    def raises(other: Call) -> Trouble | None:
        found = checker.target.run(other).trouble
        return found if found and (found.kind, found.exception) == (trouble.kind, trouble.exception) else None

    return shrunk(call, trouble, raises, asked.smaller)


def _blame(
    checker: Checker, clause: Clause, call: Call, trouble: Trouble, may_raise: bool = False, sent: Call | None = None
) -> None:
    writer = rule_writer(checker, call, clause)
    grade = checker.report_trouble(clause, sent or call, trouble, writer, writer.trouble(trouble, may_raise=may_raise))
    checker.ledgers[clause].note_values(sent or call, grade, trouble.headline)


def _note_right(checker: Checker, clause: Clause, call: Call) -> None:
    """For a call that ended as it may. Its values are judged later."""
    checker.ledgers[clause].note_call(call)
    checker.ledgers[clause].note_values(call)


def _blame_answer(checker: Checker, clause: Clause, outcome: Outcome) -> None:
    """For a call that should have raised."""
    result, call = checker.results[clause], outcome.call
    result.count(1, 1)
    checker.ledgers[clause].note_call(call, WRONG, "no exception", {"fail": 1})
    if result.is_milder_than(result.broken):  # it is not made again, since it may have read or written anywhere
        shape = outcome.replies[0].outputs[RESULT].shape
        result.worsen(result.broken, rule_writer(checker, call, clause).missing_exception(shape))


def _judge_dtype(checker: Checker, clause: Clause, outcome: Outcome) -> None:
    for number, reply in enumerate(outcome.replies):
        if breach := next(
            result_dtype.function(Answered(checker.signature, outcome.call, number, reply, checker.target.adapter)),
            None,
        ):
            checker.results[clause].count(1, 1)
            checker.ledgers[clause].note_call(outcome.call, WRONG, breach.got, {"fail": 1})
            checker.report_breach(clause, call := outcome.call.pick(number), breach, why(checker, call, clause))
            return
    checker.run(outcome.call.pick(0))  # the shared clauses may now watch it
