"""Judging the values that a prose clause's calls gave, and shrinking the first call that has a wrong one."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from spec_impl.calls import Call, Operand
from spec_impl.check.checker import Checker
from spec_impl.check.distances import farthest, grade_wrong
from spec_impl.check.ledger import Label, races
from spec_impl.check.rules.kinds import RuleCall
from spec_impl.check.simpler_calls import needs, shrunk
from spec_impl.check.smaller_shapes import needs_of_arrays
from spec_impl.check.writer import Writer, in_words, wrong_end
from spec_impl.formats import ONE, Accepted, Mask, Ranks, RealFormat
from spec_impl.generate import ROUNDS, simpler_lines, simplest_first
from spec_impl.oracle import any_of, flushing, is_worth_naming
from spec_impl.results import Counterexample, grouped
from spec_impl.results.tries import RIGHT, UNSTEADY, Grades
from spec_impl.spec.model import BY_ELEMENT, FLUSH, Clause, Kind
from spec_impl.targets.replies import Outcome
from spec_impl.targets.source import python_scalars

_MOST_SHRUNK = 8  # values in a call
_MOST_COMPARED = 2**13  # elements in an array, beyond which no call is short to write


@dataclass(frozen=True, eq=False)
class _Marked:
    """One flattened output of some calls, judged."""

    asked: RuleCall
    output: str
    got: Ranks
    accepted: Accepted
    wrong: Mask
    outcome: Outcome


def rule_writer(checker: Checker, call: Call, clause: Clause) -> Writer:
    return checker.writer(call, clause, why=why(checker, call, clause))


def why(checker: Checker, call: Call, clause: Clause) -> str:
    """A result names one dtype, so a call of another operator, which mixes them, must name its own."""
    if call.operator == checker.signature.operator.name:
        return clause.statements[0]
    operands = " and ".join(f"{name} is {_described(item)}" for name, item in call.operands.items())
    return f"{clause.statements[0]} Here {operands}."


def _described(operand: Operand) -> str:
    if operand.is_scalar:
        return f"a Python {type(python_scalars(operand)[0]).__name__}"
    return operand.fmt.name if operand.shape else f"0-d {operand.fmt.name}"


def is_wrong(asked: RuleCall, outcome: Outcome) -> bool:
    return any(item.wrong.any() for item in _mark(asked, outcome, flushes=False))


def judge_answers(checker: Checker, clause: Clause, answered: list[tuple[RuleCall, Outcome]]) -> None:
    result, flushes = checker.results[clause], False
    marked = [item for asked, outcome in answered for item in _mark(asked, outcome, flushes)]
    may_flush = checker.target.terms.permits(FLUSH)
    unexplained = [_under_variants(item, item.asked.variants, flushes) for item in marked]
    if may_flush and any(flushing.could_be_flushed(item.accepted.fmt, item.got[item.wrong]) for item in unexplained):
        flushed = [item for asked, outcome in answered for item in _mark(asked, outcome, flushes=True)]
        excused = [
            (item.accepted.fmt, item.got[item.wrong & ~_under_variants(still, still.asked.variants, True).wrong])
            for item, still in zip(unexplained, flushed, strict=True)
        ]
        if flushes := any(flushing.could_be_flushed(*each) for each in excused):
            marked = flushed
            if is_worth_naming(sum(len(got) for _, got in excused), _count_wrong(marked)):
                result.variants = [FLUSH]
                result.worsen("variant")
    marked = [_without_known_faults(checker, item, flushes) for item in marked]
    names = sorted({name for item in marked for name in item.asked.variants})
    # The variant that explains the most goes first, so that another is not named for what both explain.
    for name in sorted(names, key=lambda name: _count_wrong(_under_variants(item, [name], flushes) for item in marked)):
        others = [_under_variants(item, [name], flushes) for item in marked]
        if _count_wrong(others) < _count_wrong(marked):
            result.variants = sorted({*result.variants, name})
            result.worsen("variant")
            marked = others
    for item in marked:
        result.count(len(item.wrong), item.wrong.sum())
        if item.wrong.any():
            result.measure(farthest(item.accepted.take(np.flatnonzero(item.wrong)), item.got[item.wrong]))
    if result.failed and clause.level == "MUST":
        marked = _entered(checker, clause, marked)
    first = next((item for item in marked if item.wrong.any()), None)
    if first and result.is_milder_than(result.broken):
        result.worsen(result.broken, _counterexample(checker, clause, _simplest_failure(first), flushes))


def _entered(checker: Checker, clause: Clause, marked: list[_Marked]) -> list[_Marked]:
    """Enters the values in the clause's ledger. Returns those that are steadily wrong, if there are any."""
    ledger = checker.ledgers[clause]
    unsteady: dict[_Marked, Mask] = {}
    failing = [item for item in marked if item.wrong.any() and not races(item.asked.call)]
    for output, items in grouped(failing, lambda item: item.output).items():
        found = checker.unsteady_values([(item.outcome, item.wrong) for item in items], output)
        unsteady |= dict(zip(items, found, strict=True))
    for item in (item for item in marked if len(item.wrong)):
        call, grades, wrong = item.asked.call, np.full(len(item.wrong), RIGHT, np.uint8), np.flatnonzero(item.wrong)
        grades[wrong] = grade_wrong(item.accepted.take(wrong), item.got[wrong])
        if item in unsteady:
            grades[unsteady[item]] = UNSTEADY
        ledger.weigh(call, {"fail": float(np.mean((grades > RIGHT) & (grades != UNSTEADY)))})
        # Each element of a short elementwise call is an input, and otherwise the whole call is.
        is_by_element = call.is_elementwise and len(grades) <= _MOST_COMPARED
        by_input = grades.reshape(len(grades) if is_by_element else len(call), -1)
        label = partial(_label, item, by_input)
        ledger.note_grades(ledger.key_of(call, item.output), call, by_input.max(axis=1), label)
    steady = [replace(item, wrong=item.wrong & ~unsteady[item]) for item in failing]
    return steady if any(item.wrong.any() for item in steady) else marked


def _label(marked: _Marked, by_input: Grades, number: int) -> Label:
    call, place = marked.asked.call, number * by_input.shape[1] + int(by_input[number].argmax())
    single, element = divmod(place, len(marked.wrong) // len(call))
    is_by_element = call.is_elementwise and not call.gradients
    words = in_words(call.pick(single), marked.output, element if is_by_element else None)
    return words, wrong_end(marked.accepted.fmt, marked.got[place])


def _without_known_faults(checker: Checker, marked: _Marked, flushes: bool) -> _Marked:
    """A value that is wrong in the control too shows a fault of the operator, which a table reports."""
    asked = marked.asked
    if not (asked.control and asked.has_paired_control and marked.wrong.any()):
        return marked
    controls = _mark(replace(asked, call=asked.control), checker.target.run(asked.control), flushes)
    return replace(marked, wrong=marked.wrong & ~any_of((item.wrong for item in controls), len(marked.wrong)))


def _count_wrong(marked: Iterable[_Marked]) -> int:
    return sum(int(item.wrong.sum()) for item in marked)


def _under_variants(marked: _Marked, names: Iterable[str], flushes: bool) -> _Marked:
    """A framework may take a variant for one operand and not for the other, so either result is accepted."""
    holds = flushing.holds_flushed if flushes else Accepted.holds
    for name in names:
        if name in marked.asked.variants and marked.wrong.any():
            accepted = marked.asked.variants[name](marked.asked.call, flushes)[marked.output]
            marked = replace(marked, wrong=marked.wrong & ~holds(accepted, marked.got))
    return marked


def _counterexample(checker: Checker, clause: Clause, found: _Marked, flushes: bool) -> Counterexample:
    first = found.got[found.wrong.argmax()]

    def fails(call: Call) -> _Marked | None:
        others = _mark(replace(found.asked, call=call, control=None), checker.rerun(call), flushes)
        others = [_under_variants(item, item.asked.variants, flushes) for item in others]
        if found.asked.has_paired_control:  # some other value may be wrong for a known fault
            others = [replace(item, wrong=item.wrong & (item.got == first).all(axis=1)) for item in others]
        return next((item for item in others if item.wrong.any()), None)

    is_elementwise, is_shrunk = checker.signature.operator.kind in BY_ELEMENT, not checker.target.adapter.is_compiled
    if is_shrunk:  # a compiler would take seconds for each new call
        _, found = shrunk(found.asked.call, found, fails, found.asked.smaller)
    found = _shrunk(checker, found, flushes)
    call, at = found.asked.call, int(found.wrong.argmax())
    writer = rule_writer(checker, call, clause)
    if is_elementwise and found.asked.smaller:
        writer = checker.writer(call, clause, at)
    example = writer.wrong_value(found.output, at, found.got[at], found.accepted.take([at]), found.asked.may_raise)
    if is_shrunk and checker.signature.operator.kind in (Kind.ROW, Kind.CONTRACTION) and found.asked.smaller:
        example = replace(example, needs=needs_of_arrays(checker.signature, call))
    elif is_shrunk:
        example = replace(example, needs=needs(call, is_elementwise=False))
    return checker.confirmed_value(example, call, found.output, at, found.accepted.take([at]))


def _mark(asked: RuleCall, outcome: Outcome, flushes: bool) -> list[_Marked]:
    assert asked.expected
    marked, holds = [], flushing.holds_flushed if flushes else Accepted.holds
    for output, accepted in asked.expected(asked.call, flushes).items():
        if (ranks := outcome.ranks(output)) is not None:
            got = ranks.reshape(-1, accepted.fmt.parts)
            marked.append(_Marked(asked, output, got, accepted, ~holds(accepted, got), outcome))
    return marked


def _simplest_failure(marked: _Marked) -> _Marked:
    """The one call, of those that failed, that is the shortest to write."""
    if len(call := marked.asked.call) == 1:
        return marked
    by_call = marked.wrong.reshape(len(call), -1)
    failing = np.flatnonzero(by_call.any(axis=1))
    is_long = call.size > _MOST_COMPARED
    number = int(failing[0 if is_long else simplest_first(_formats(call), _table(call)[failing])[0]])
    span = slice(number * by_call.shape[1], (number + 1) * by_call.shape[1])
    asked = replace(marked.asked, call=call.pick(number))
    own = marked.got[span], marked.accepted.take(span), marked.wrong[span]
    return _Marked(asked, marked.output, *own, marked.outcome.pick(number))


def _shrunk(checker: Checker, marked: _Marked, flushes: bool) -> _Marked:
    """Tries simpler values in the same shapes. Infinities and NaNs stay, since they decide which clause applies."""
    formats = _formats(marked.asked.call)
    operands = marked.asked.call.operands.values()
    ends = np.array([(item.fmt.part.min_rank, item.fmt.part.max_rank) for item in operands], np.int64)
    low, high = np.repeat(ends, [item.ranks[0].size for item in operands], axis=0).T
    # In some views, and in an array that is given twice, one value stands in several places.
    is_tied = any(item.view.repeats_elements or item.passed == "again" for item in operands)
    for _ in range(ROUNDS if marked.asked.can_shrink and not is_tied else 0):
        line = _table(marked.asked.call)[0]
        lines = simpler_lines(formats, line) if len(line) <= _MOST_SHRUNK else _constant_lines(marked.asked.call)
        is_finite, was_finite = ((low <= ranks) & (ranks <= high) for ranks in (lines, line))
        if not len(lines := lines[(is_finite == was_finite).all(axis=1)]):
            break
        asked = replace(marked.asked, call=_with_table(marked.asked.call, lines))
        others = _mark(asked, checker.rerun(asked.call), flushes)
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
