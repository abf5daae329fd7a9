"""Running the prose clauses whose checks make their own calls."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from spec_impl.calls import Call, Operand
from spec_impl.check.checker import Checker
from spec_impl.check.rules.conventions import result_dtype
from spec_impl.check.rules.kinds import Monitor, OwnCalls, RuleCall
from spec_impl.check.writer import Writer
from spec_impl.formats import ONE, Accepted, Mask, Ranks, RealFormat
from spec_impl.generate import ROUNDS, simpler_lines, simplest_first
from spec_impl.oracle import flushing, is_worth_naming
from spec_impl.results import FAULTS
from spec_impl.spec.model import FLUSH, RESULT, Clause
from spec_impl.targets.replies import Outcome, Trouble
from spec_impl.targets.source import python_scalars

_MOST_TROUBLES = 3  # crashes and hangs, each of which costs a restart
_MOST_SHRUNK = 8  # values in a call


@dataclass(frozen=True, eq=False)
class _Marked:
    """One flattened output of some calls, judged."""

    asked: RuleCall
    output: str
    got: Ranks
    accepted: Accepted
    wrong: Mask


def probe_by_rules(checker: Checker) -> Trouble | None:
    """An operator with no tables is probed with its rules' first calls. Two crashes or hangs give it up."""
    fatal: list[tuple[Clause, Call, Trouble]] = []
    for clause, check in checker.checks_of(OwnCalls):
        asked = next(iter(check.function(checker.signature, checker.rng(clause.check))), None)
        if not (asked and asked.expected) or asked.judges_dtype:
            continue
        call = asked.call.pick(0)
        if not (trouble := checker.probe(call)) or not trouble.is_fatal:
            return trouble if trouble and trouble.is_refusal and not fatal else None
        fatal.append((clause, call, trouble))
        if len(fatal) == 2:
            for blamed, call, cause in fatal:
                _blame(checker, blamed, call, cause)
            return trouble
    return None


def run_own_calls(checker: Checker, clause: Clause, check: OwnCalls) -> None:
    result, target = checker.results[clause], checker.target
    if target.adapter.is_scalar:
        result.refuse("the rule is about whole arrays, and the target has only scalar functions")
        return
    probed = cache(lambda call: _confirmed(checker, target.run(call)).trouble)
    answered: list[tuple[RuleCall, Outcome]] = []
    troubles = 0
    for asked in check.function(checker.signature, checker.rng(clause.check)):
        if target.adapter.impl and asked.call.operator != checker.signature.operator.name:
            result.refuse("the rule is about several operators, and the target is one function")
            return
        if asked.probe and (refusal := probed(asked.probe)) and refusal.kind in ("error", "refused"):
            watching = [shared for shared, _ in checker.checks_of(Monitor) if asked.judges_dtype]
            checker.refuse([clause, *watching], refusal)
            continue
        if _is_a_known_fault(checker, asked):
            continue
        # A call that must raise has no right dtype or shape to look for.
        is_watched = asked.expected and not asked.judges_dtype
        outcome = _confirmed(checker, checker.run(asked.call) if is_watched else target.run(asked.call))
        if asked.expected and _has_wrong_shape(outcome):
            checker.suspect = checker.suspect or (clause, asked.call.pick(0))
        trouble = outcome.trouble
        if trouble and trouble.is_refusal:
            checker.refuse([clause], trouble)
        elif trouble and (asked.expected or trouble.is_fatal):
            _blame(checker, clause, asked.call.pick(len(outcome.replies)), trouble, may_raise=not asked.expected)
            if (troubles := troubles + trouble.is_fatal) == _MOST_TROUBLES:
                break
        elif asked.expected:
            if asked.judges_dtype:
                _judge_dtype(checker, clause, outcome)
            answered.append((asked, outcome))
        elif trouble:
            result.count(1)
        else:
            result.count(1, 1)
            shape = outcome.replies[0].outputs[RESULT].shape
            result.worsen(result.broken, _writer(checker, asked.call, clause).missing_exception(shape))
    _judge(checker, clause, answered)


def _has_wrong_shape(outcome: Outcome) -> bool:
    outputs = outcome.replies[0].outputs if outcome.replies else {}
    return any(output.shape != outcome.call.outputs[name][1] for name, output in outputs.items())


def _confirmed(checker: Checker, outcome: Outcome) -> Outcome:
    """A call that gave the wrong shape may have written past its result, so a crash that does not repeat is its own."""
    if not (checker.suspect and outcome.trouble and outcome.trouble.is_fatal):
        return outcome
    (clause, call), checker.suspect = checker.suspect, None
    again = checker.target.run(outcome.call)
    if not (again.trouble and again.trouble.is_fatal):
        message = f"{outcome.trouble.message}, in a later call that does not fail alone"
        _blame(checker, clause, call, replace(outcome.trouble, message=message))
    return again


def _is_a_known_fault(checker: Checker, asked: RuleCall) -> bool:
    """Whether a table clause is broken already, and these values are wrong in the plainest call too."""
    if not (asked.control and any(clause.rows and item.verdict in FAULTS for clause, item in checker.results.items())):
        return False
    outcome = checker.target.run(asked.control)
    return bool(outcome.trouble) or any(
        item.wrong.any() for item in _mark(replace(asked, call=asked.control), outcome, False)
    )


def _blame(checker: Checker, clause: Clause, call: Call, trouble: Trouble, may_raise: bool = False) -> None:
    result = checker.results[clause]
    result.count(1, 1)
    result.worsen(trouble.kind, _writer(checker, call, clause).trouble(trouble, may_raise=may_raise))


def _judge_dtype(checker: Checker, clause: Clause, outcome: Outcome) -> None:
    for number, reply in enumerate(outcome.replies):
        if breach := next(result_dtype.function(outcome.call, reply, checker.target.adapter), None):
            checker.results[clause].count(1, 1)
            checker.report_breach(clause, call := outcome.call.pick(number), breach, _why(checker, call, clause))
            return
    checker.run(outcome.call.pick(0))  # the shared clauses may now watch it


def _writer(checker: Checker, call: Call, clause: Clause) -> Writer:
    return checker.writer(call, clause, why=_why(checker, call, clause))


def _why(checker: Checker, call: Call, clause: Clause) -> str:
    """A result names one dtype, so a call of another operator, which mixes them, must name its own."""
    if call.operator == checker.signature.operator.name:
        return clause.rule
    return (
        f"{clause.rule} Here {' and '.join(f'{name} is {_described(item)}' for name, item in call.operands.items())}."
    )


def _described(operand: Operand) -> str:
    if operand.layout == "scalar":
        return f"a Python {type(python_scalars(operand)[0]).__name__}"
    return operand.fmt.name if operand.shape else f"0-d {operand.fmt.name}"


def _judge(checker: Checker, clause: Clause, answered: list[tuple[RuleCall, Outcome]]) -> None:
    result, flushes = checker.results[clause], False
    marked = [item for asked, outcome in answered for item in _mark(asked, outcome, flushes)]
    if any(flushing.could_be_flushed(item.accepted.fmt, item.got[item.wrong]) for item in marked):
        flushed = [item for asked, outcome in answered for item in _mark(asked, outcome, flushes=True)]
        excused = [
            (item.accepted.fmt, item.got[item.wrong & ~still.wrong])
            for item, still in zip(marked, flushed, strict=True)
        ]
        if flushes := any(flushing.could_be_flushed(*each) for each in excused):
            marked = flushed
            if is_worth_naming(sum(len(got) for _, got in excused), sum(item.wrong.sum() for item in marked)):
                result.variants = [FLUSH]
                result.worsen("variant")
    for item in marked:
        result.count(len(item.wrong), item.wrong.sum())
        if item.wrong.any() and result.is_milder_than(result.broken):
            found = _shrunk(checker, _simplest_failure(item), flushes)
            at = int(found.wrong.argmax())
            writer = _writer(checker, found.asked.call, clause)
            result.worsen(result.broken, writer.wrong_value(found.output, at, found.got[at], found.accepted.take([at])))


def _mark(asked: RuleCall, outcome: Outcome, flushes: bool) -> list[_Marked]:
    assert asked.expected
    marked, holds = [], flushing.holds_flushed if flushes else Accepted.holds
    for output, accepted in asked.expected(asked.call, flushes).items():
        if (ranks := outcome.ranks(output)) is not None:
            got = ranks.reshape(-1, accepted.fmt.parts)
            marked.append(_Marked(asked, output, got, accepted, ~holds(accepted, got)))
    return marked


def _simplest_failure(marked: _Marked) -> _Marked:
    """The one call, of those that failed, that is the shortest to write."""
    call = marked.asked.call
    by_call = marked.wrong.reshape(len(call), -1)
    failing = np.flatnonzero(by_call.any(axis=1))
    number = int(failing[simplest_first(_formats(call), _table(call)[failing])[0]])
    span = slice(number * by_call.shape[1], (number + 1) * by_call.shape[1])
    asked = replace(marked.asked, call=call.pick(number))
    return _Marked(asked, marked.output, marked.got[span], marked.accepted.take(span), marked.wrong[span])


def _shrunk(checker: Checker, marked: _Marked, flushes: bool) -> _Marked:
    """Tries simpler values in the same shapes. Infinities and NaNs stay, since they decide which clause applies."""
    formats = _formats(marked.asked.call)
    low, high = np.array([(fmt.min_rank, fmt.max_rank) for fmt in formats], np.int64).reshape(-1, 2).T
    for _ in range(ROUNDS if marked.asked.can_shrink else 0):
        line = _table(marked.asked.call)[0]
        lines = simpler_lines(formats, line) if len(line) <= _MOST_SHRUNK else _constant_lines(marked.asked.call)
        is_finite, was_finite = ((low <= ranks) & (ranks <= high) for ranks in (lines, line))
        if not len(lines := lines[(is_finite == was_finite).all(axis=1)]):
            break
        asked = replace(marked.asked, call=_with_table(marked.asked.call, lines))
        others = _mark(asked, checker.target.run(asked.call), flushes)
        if not (found := next((item for item in others if item.wrong.any()), None)):
            break
        marked = _simplest_failure(found)
    return marked


def _constant_lines(call: Call) -> Ranks:
    """For arrays too long to shrink value by value: all ones, and each operand filled with its first value."""
    firsts = np.concatenate([np.resize(item.ranks.ravel()[:1], item.ranks.size) for item in call.operands.values()])
    ones = np.concatenate([np.full(item.ranks.size, item.fmt.part.round(ONE)) for item in call.operands.values()])
    lines = np.stack([ones, firsts])
    return lines[:0] if (firsts == _table(call)[0]).all() else lines


def _formats(call: Call) -> list[RealFormat]:
    return [item.fmt.part for item in call.operands.values() for _ in range(item.ranks[0].size)]


def _table(call: Call) -> Ranks:
    """A line for each call, with all its values."""
    flat = [item.ranks.reshape(len(call), item.ranks[0].size) for item in call.operands.values()]
    return np.concatenate(flat, axis=1)


def _with_table(call: Call, lines: Ranks) -> Call:
    columns = np.split(lines, np.cumsum([item.ranks[0].size for item in call.operands.values()])[:-1], axis=1)
    operands = {
        name: replace(item, ranks=column.reshape(len(lines), *item.ranks.shape[1:]))
        for (name, item), column in zip(call.operands.items(), columns, strict=True)
    }
    return replace(call, operands=operands)
