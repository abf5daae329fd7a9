"""Holding an elementwise operator to its table clauses."""

import numpy as np

from spec_impl.check.counterexamples import disagreement, wrong_value
from spec_impl.check.examination import Examination
from spec_impl.check.judge import Judge
from spec_impl.check.observations import Observations
from spec_impl.check.pool import make_pool
from spec_impl.check.rules.kinds import Comparison
from spec_impl.check.survey import Survey
from spec_impl.formats import FloatFormat, Ranks
from spec_impl.spec.model import RESULT, Clause
from spec_impl.targets.calls import Trouble


def check_tables(examination: Examination, outputs: list[str]) -> Trouble | None:
    """`outputs` are the result alone, or the gradients. Gives the target's refusal, if it makes one."""
    signature = examination.signature
    names = [*signature.operator.operands, *["dout"] * (outputs != [RESULT])]
    rows = [row for clause in examination.clauses for row in clause.rows if row.output in outputs]
    pool = make_pool(signature, names, rows, examination.rng(f"inputs {names}"))
    judges = [Judge(examination.clauses, pool.inputs, output) for output in outputs]
    survey = Survey(examination, pool, judges)
    if refusal := survey.probe():
        return refusal
    survey.run()
    for judge in judges:
        if any(judge.output in run.got for run in survey.runs):
            observations = Observations(survey.runs, judge)
            _give_verdicts(examination, observations)
            for clause, comparison in examination.checks_of(Comparison):
                if judge.output != RESULT or not clause.is_about_gradient:
                    _compare(examination, observations, clause, comparison)
    return None


def _give_verdicts(examination: Examination, observations: Observations) -> None:
    judge, variants, counts = observations.judge, observations.variants, observations.counts
    seen = observations.seen.take(observations.distinct)
    preferred = judge.mark(seen) if variants else observations.marks
    for clause, marks in observations.marks.items():
        result = examination.results[clause]
        result.count(counts[marks.judged].sum(), counts[marks.wrong].sum())
        # A variant that excuses fewer of a clause's results than it leaves wrong fits them only by chance.
        excused = preferred[clause].wrong & ~marks.wrong
        if counts[excused].sum() > counts[marks.wrong].sum():
            result.worsen("variant")
            needed = [
                name for name in variants if judge.mark(seen.take(excused), variants - {name})[clause].wrong.any()
            ]
            result.variants = sorted({*result.variants, *(needed or variants)})
        if marks.wrong.any() and result.is_milder_than(result.broken):
            result.worsen(
                result.broken, wrong_value(examination, observations, clause, observations.distinct[marks.wrong])
            )


def _compare(examination: Examination, observations: Observations, clause: Clause, comparison: Comparison) -> None:
    judge, seen = observations.judge, observations.seen
    these, those = comparison.function(observations)
    chosen = (these != those) & observations.is_judged[these] & observations.is_judged[those]
    these, those = these[chosen], those[chosen]
    this, that = seen.got.take(these, axis=0), seen.got.take(those, axis=0)
    differ = np.zeros(len(these), bool)
    suspects = np.flatnonzero(this != that) // this.shape[1]
    differ[suspects] = (_canonical(judge, this[suspects]) != _canonical(judge, that[suspects])).any(axis=1)
    result = examination.results[clause]
    result.count(len(these), differ.sum())
    if not (differ.any() and result.is_milder_than(result.broken)):
        return
    result.worsen(result.broken, disagreement(examination, observations, clause, these[differ], those[differ]))


def _canonical(judge: Judge, got: Ranks) -> Ranks:
    """One rank for values that the conventions do not tell apart: all NaNs, and a gradient's zeros."""
    part = judge.inputs.signature.format_of(judge.output).part
    if not isinstance(part, FloatFormat):
        return got
    return np.where(part.is_nan(got), part.quiet_nan, got + ((got == -1) & (judge.output != RESULT)))
