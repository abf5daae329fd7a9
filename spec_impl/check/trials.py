"""Running the prose clauses whose checks make their own calls."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from spec_impl.check.accepted import Accepted
from spec_impl.check.evidence import Witness
from spec_impl.check.examination import Examination
from spec_impl.check.rules.conventions import result_dtype
from spec_impl.check.rules.kinds import Monitor, Trial, Trials
from spec_impl.check.shrink import ROUNDS, simpler_rows, simplest
from spec_impl.formats import ONE, Mask, Ranks, RealFormat
from spec_impl.spec.model import FLUSH, RESULT, Clause
from spec_impl.targets.calls import Call, Operand, Outcome, Trouble
from spec_impl.targets.source import python_scalars

_MOST_TROUBLES = 3  # crashes and hangs, each of which costs a restart
_MOST_SHRUNK = 8  # values in a call


@dataclass(frozen=True, eq=False)
class _Marked:
    """One flattened output of some calls, judged."""

    trial: Trial
    output: str
    got: Ranks
    accepted: Accepted
    wrong: Mask


def run_trials(examination: Examination, clause: Clause, check: Trials) -> None:
    result = examination.results[clause]
    if examination.target.adapter.is_scalar:
        result.refuse("the rule is about whole arrays, and the target has only scalar functions")
        return
    probed = cache(lambda call: examination.target.run(call).trouble)
    answered: list[tuple[Trial, Outcome]] = []
    troubles = 0
    for trial in check.function(examination.signature, examination.rng(clause.check)):
        if examination.target.adapter.impl and trial.call.operator != examination.signature.operator.name:
            result.refuse("the rule is about several operators, and the target is one function")
            return
        if trial.probe and (refusal := probed(trial.probe)) and refusal.kind in ("error", "refused"):
            watching = [shared for shared, _ in examination.checks_of(Monitor) if trial.judges_dtype]
            examination.refuse([clause, *watching], refusal)
            continue
        # A call that must raise has no right dtype or shape to look for.
        is_watched = trial.expected and not trial.judges_dtype
        outcome = (examination.run if is_watched else examination.target.run)(trial.call)
        trouble = outcome.trouble
        if trouble and trouble.is_refusal:
            examination.refuse([clause], trouble)
        elif trouble and (trial.expected or trouble.kind != "error"):
            _blame(examination, clause, trial, trial.call.pick(len(outcome.replies)), trouble)
            if (troubles := troubles + (trouble.kind != "error")) == _MOST_TROUBLES:
                break
        elif trial.expected:
            if trial.judges_dtype:
                _judge_dtype(examination, clause, outcome)
            answered.append((trial, outcome))
        else:
            result.count(1, not trouble)
            if not trouble:
                witness = _witness(examination, trial.call, clause)
                result.worsen(result.broken, witness.missing_exception(outcome.replies[0].outputs[RESULT].shape))
    _judge(examination, clause, answered)


def _blame(examination: Examination, clause: Clause, trial: Trial, call: Call, trouble: Trouble) -> None:
    result = examination.results[clause]
    result.count(1, 1)
    result.worsen(trouble.kind, _witness(examination, call, clause).trouble(trouble, may_raise=not trial.expected))


def _judge_dtype(examination: Examination, clause: Clause, outcome: Outcome) -> None:
    result = examination.results[clause]
    for number, reply in enumerate(outcome.replies):
        if breach := next(result_dtype.function(outcome.call, reply, examination.target.adapter), None):
            result.count(1, 1)
            witness = _witness(examination, outcome.call.pick(number), clause)
            found = witness.wrong_property(breach.output, breach.got, breach.expected, breach.assertion)
            result.worsen(result.broken, found)
            return
    examination.run(outcome.call.pick(0))  # the shared clauses may now watch it


def _witness(examination: Examination, call: Call, clause: Clause) -> Witness:
    """A result names one dtype, so a call of another operator, which mixes them, must name its own."""
    why = clause.statements[0]
    if call.operator != examination.signature.operator.name:
        why += " Here " + " and ".join(f"{name} is {_described(item)}" for name, item in call.operands.items()) + "."
    return examination.witness(call, clause, why=why)


def _described(operand: Operand) -> str:
    if operand.layout == "scalar":
        return f"a Python {type(python_scalars(operand)[0]).__name__}"
    return "0-d " * (not operand.shape) + operand.fmt.name


def _judge(examination: Examination, clause: Clause, answered: list[tuple[Trial, Outcome]]) -> None:
    result, flushes = examination.results[clause], False
    marked = [item for trial, outcome in answered for item in _mark(trial, outcome, flushes)]
    # Flushing is only considered if it explains a result, which would then have a zero in it.
    if any(_has_zero(item.got[item.wrong]) for item in marked):
        flushed = [item for trial, outcome in answered for item in _mark(trial, outcome, flushes=True)]
        excused = [item.got[item.wrong & ~still.wrong] for item, still in zip(marked, flushed, strict=True)]
        if flushes := any(map(_has_zero, excused)):
            marked = flushed
            if sum(map(len, excused)) > sum(item.wrong.sum() for item in marked):
                result.variants = [FLUSH]
                result.worsen("variant")
    for item in marked:
        result.count(len(item.wrong), item.wrong.sum())
        if item.wrong.any() and result.is_milder_than(result.broken):
            found = _shrunk(examination, _simplest_failure(item), flushes)
            at = int(found.wrong.argmax())
            witness = _witness(examination, found.trial.call, clause)
            expected = found.accepted.take(slice(at, at + 1))
            result.worsen(result.broken, witness.wrong_value(found.output, at, found.got[at], expected))


def _mark(trial: Trial, outcome: Outcome, flushes: bool) -> list[_Marked]:
    assert trial.expected
    marked = []
    for output, accepted in trial.expected(trial.call, flushes).items():
        if (ranks := outcome.ranks(output)) is not None:
            got = ranks.reshape(-1, accepted.fmt.parts)
            marked.append(_Marked(trial, output, got, accepted, ~accepted.holds(got, flushes)))
    return marked


def _has_zero(ranks: Ranks) -> bool:
    return bool(np.isin(ranks, (0, -1)).any())


def _simplest_failure(marked: _Marked) -> _Marked:
    """The one call, of those that failed, that is the shortest to write."""
    call = marked.trial.call
    by_call = marked.wrong.reshape(len(call), -1)
    failing = np.flatnonzero(by_call.any(axis=1))
    number = int(failing[simplest(_widest(call), _table(call)[failing])])
    span = slice(number * by_call.shape[1], (number + 1) * by_call.shape[1])
    trial = replace(marked.trial, call=call.pick(number))
    return _Marked(trial, marked.output, marked.got[span], marked.accepted.take(span), marked.wrong[span])


def _shrunk(examination: Examination, marked: _Marked, flushes: bool) -> _Marked:
    """Tries simpler values in the same shapes. Infinities and NaNs stay, since they decide which clause applies."""
    # An elementwise operator's trials have values chosen to be exact, and the shrinker takes one format.
    fmt, operands = _widest(marked.trial.call), marked.trial.call.operands.values()
    if examination.signature.operator.elementwise or any(item.fmt.part != fmt for item in operands):
        return marked
    for _ in range(ROUNDS):
        row = _table(marked.trial.call)[0]
        rows = simpler_rows(fmt, row) if len(row) <= _MOST_SHRUNK else _constant_rows(marked.trial.call)
        is_finite, was_finite = ((fmt.min_rank <= ranks) & (ranks <= fmt.max_rank) for ranks in (rows, row))
        if not len(rows := rows[(is_finite == was_finite).all(axis=1)]):
            break
        trial = replace(marked.trial, call=_with_table(marked.trial.call, rows))
        others = _mark(trial, examination.target.run(trial.call), flushes)
        if not (found := next((item for item in others if item.wrong.any()), None)):
            break
        marked = _simplest_failure(found)
    return marked


def _constant_rows(call: Call) -> Ranks:
    """For arrays too long to shrink value by value: all ones, and each operand filled with its first value."""
    firsts = np.concatenate([np.resize(item.ranks.ravel()[:1], item.ranks.size) for item in call.operands.values()])
    rows = np.stack([np.full_like(firsts, _widest(call).round(ONE)), firsts])
    return rows[:0] if (firsts == _table(call)[0]).all() else rows


def _widest(call: Call) -> RealFormat:
    return max((item.fmt.part for item in call.operands.values()), key=lambda fmt: fmt.bits)


def _table(call: Call) -> Ranks:
    """A row for each call, with all its values."""
    flat = [item.ranks.reshape(len(call), item.ranks[0].size) for item in call.operands.values()]
    return np.concatenate(flat, axis=1)


def _with_table(call: Call, rows: Ranks) -> Call:
    columns = np.split(rows, np.cumsum([item.ranks[0].size for item in call.operands.values()])[:-1], axis=1)
    operands = {
        name: replace(item, ranks=column.reshape(len(rows), *item.ranks.shape[1:]))
        for (name, item), column in zip(call.operands.items(), columns, strict=True)
    }
    return replace(call, operands=operands)
