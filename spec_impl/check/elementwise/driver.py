"""Holding an elementwise operator or a cast to its table clauses."""

from functools import cache, partial

import numpy as np

from spec_impl.allowances import ALLOWANCES, Allowed, allowances_in
from spec_impl.check.checker import Checker
from spec_impl.check.distances import farthest, wrong_by_row
from spec_impl.check.elementwise.accounts import Accounts
from spec_impl.check.elementwise.collected import Collected
from spec_impl.check.elementwise.counterexamples import disagreement, wrong_value
from spec_impl.check.elementwise.lengths import send_every_length
from spec_impl.check.elementwise.other_forms import check_other_forms
from spec_impl.check.elementwise.sender import PoolSender
from spec_impl.check.measuring import measure_elements
from spec_impl.check.rules.kinds import Agreement
from spec_impl.formats import FloatFormat, Index, Ranks
from spec_impl.generate import make_pool
from spec_impl.oracle import Judge, is_worth_naming
from spec_impl.results import EVERYDAY
from spec_impl.results.tries import RIGHT, WRONG
from spec_impl.spec.model import RESULT, Clause
from spec_impl.targets.replies import Trouble


def check_tables(checker: Checker, outputs: list[str]) -> Trouble | None:
    """Checks the result alone, or the gradients. Returns the trouble, if it leaves nothing to check."""
    names = checker.signature.operator.names_for(outputs[0])
    # An allowance covers only inputs that a requirement does, and must not change which are drawn.
    clauses = [clause for clause in checker.clauses if not (clause.is_off_by_default and clause.variant in ALLOWANCES)]
    rows = [row for clause in clauses for row in clause.rows if row.output in outputs]
    pool = make_pool(checker.signature, names, rows, checker.rng(f"inputs {names}"))
    judges = [checker.judge(pool.inputs, output) for output in outputs]
    sender = PoolSender(checker, pool, judges)
    if refusal := sender.probe():
        return refusal
    sender.run()
    repeats = send_every_length(sender)
    for judge in judges:
        if any(judge.output in run.got for run in sender.runs):
            collected = Collected(sender.runs, judge)
            _judge(sender, collected)
            _count_repeats(checker, collected, repeats)
            if judge.output == RESULT:
                check_other_forms(sender, collected)
    return None


def _count_repeats(checker: Checker, collected: Collected, repeats: Index) -> None:
    """Counts the long arrays' right results for the unbroken clauses. They would hide how often one is broken."""
    index = collected.results.index
    for clause, marks in collected.marks.items():
        if not checker.results[clause].failed:
            is_judged = np.zeros(len(repeats), bool)
            is_judged[index[marks.judged]] = True
            checker.results[clause].count(repeats[is_judged].sum())


def _judge(sender: PoolSender, collected: Collected) -> None:
    checker, judge, returned, counts = sender.checker, collected.judge, collected.results, collected.counts
    measure_elements(checker, judge, returned, collected.variants)
    _name_variants(checker, collected)
    accounts = cache(partial(Accounts, sender, collected))
    for clause, marks in collected.marks.items():
        result = checker.results[clause]
        result.count(counts[marks.judged].sum(), counts[marks.wrong].sum())
        for own, accepted in wrong_by_row(judge, clause, returned, marks):
            result.measure(farthest(accepted, returned.got[own]))
        telling = accounts().enter(clause, {clause: marks}) if result.failed and clause.level == "MUST" else marks.wrong
        if marks.wrong.any():
            checker.fittings[clause].note(partial(_is_explained, collected, clause))
        if marks.wrong.any() and result.would_show(result.broken, EVERYDAY):
            result.worsen(result.broken, wrong_value(checker, collected, clause, collected.distinct[telling]))
    for clause, agreement in checker.checks_of(Agreement):
        if judge.output != RESULT or not clause.is_about_gradient:
            _compare(checker, collected, clause, agreement)


def _is_explained(collected: Collected, clause: Clause, allow: Allowed) -> bool:
    """Whether these allowances leave none of the clause's values wrong."""
    judge = collected.judge
    if allow.isdisjoint(allowances_in(item.variant for item in judge.clauses if item.rows)):
        return False
    wrong = collected.results.take(collected.marks[clause].wrong)
    allowing = Judge(judge.clauses, judge.inputs, judge.output, allow=allow)
    return not allowing.mark(wrong, collected.variants | allow)[clause].wrong.any()


def _name_variants(checker: Checker, collected: Collected) -> None:
    judge, variants, counts = collected.judge, collected.variants, collected.counts
    if not variants:
        return
    for clause, preferred in judge.mark(collected.results).items():
        result, wrong = checker.results[clause], collected.marks[clause].wrong
        if is_worth_naming(counts[preferred.wrong & ~wrong].sum(), counts[wrong].sum()):
            excused = collected.results.take(preferred.wrong & ~wrong)
            needed = [name for name in variants if judge.mark(excused, variants - {name})[clause].wrong.any()]
            result.worsen("variant")
            result.variants = sorted({*result.variants, *(needed or variants)})
            if judge.output == RESULT:
                checker.variants.update(result.variants)


def _compare(checker: Checker, collected: Collected, clause: Clause, agreement: Agreement) -> None:
    judge, returned = collected.judge, collected.returned
    these, those = agreement.function(collected)
    chosen = (these != those) & collected.is_judged[these] & collected.is_judged[those]
    these, those = these[chosen], those[chosen]
    this, that = returned.got.take(these, axis=0), returned.got.take(those, axis=0)
    differ = np.zeros(len(these), bool)
    suspects = np.flatnonzero(this != that) // this.shape[1]
    differ[suspects] = (_canonical(judge, this[suspects]) != _canonical(judge, that[suspects])).any(axis=1)
    result = checker.results[clause]
    result.count(len(these), differ.sum())
    if not differ.any():
        return
    grades = np.zeros(len(collected.inputs), np.uint8)
    grades[returned.index[these]] = RIGHT
    grades[returned.index[these[differ]]] = WRONG
    ledger = checker.ledgers[clause]
    ledger.note_inputs(ledger.key(judge.output, collected.inputs.table()), grades)
    if differ.mean() > 0.5:
        ledger.basic.add(result.broken)
    if result.is_milder_than(result.broken):
        result.worsen(result.broken, disagreement(checker, collected, clause, these[differ], those[differ]))


def _canonical(judge: Judge, got: Ranks) -> Ranks:
    """One rank for values that the conventions do not tell apart: all NaNs, and a gradient's zeros."""
    part = judge.inputs.signature.format_of(judge.output).part
    if not isinstance(part, FloatFormat):
        return got
    if judge.output != RESULT:
        got = np.where(got == -1, 0, got)
    return np.where(part.is_nan(got), part.quiet_nan, got)
