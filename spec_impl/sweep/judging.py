"""The few results of a sweep that are judged one by one, as an ordinary check judges them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spec_impl.check.accepted import Index
from spec_impl.check.counterexamples import wrong_value
from spec_impl.check.examination import Examination
from spec_impl.check.inputs import Inputs, Signature
from spec_impl.check.judge import Judge, Seen, Variants
from spec_impl.check.layouts import Case, uniform_forms
from spec_impl.check.observations import Observations, Run
from spec_impl.check.results import Report
from spec_impl.formats import Mask, Ranks
from spec_impl.spec.model import RESULT, Clause
from spec_impl.targets.calls import Trouble

_AT_ONCE = 2**16  # exact numbers are large
_EXAMPLES = 64  # wrong results from which to choose the one to show


@dataclass(frozen=True, eq=False)
class Sample:
    table: Ranks  # a row for each input
    got: Ranks
    raised: Mask

    def __len__(self) -> int:
        return len(self.table)

    def take(self, chosen: slice | Index | Mask) -> "Sample":
        return Sample(self.table[chosen], self.got[chosen], self.raised[chosen])


def case_of(signature: Signature, table: Ranks) -> Case:
    """One call, on contiguous arrays."""
    inputs = Inputs.from_table(signature, signature.operator.operands, table)
    return Case(inputs, np.arange(len(table))[None], uniform_forms(inputs, "contiguous"))


def variants_taken(report: Report, signature: Signature) -> Variants:
    """As the ordinary check found them. Gradients choose their own."""
    own = [result for result in report.by_task[str(signature)] if ".grad" not in result.clause]
    return frozenset(name for result in own for name in result.variants)


def judge(examination: Examination, variants: Variants, samples: Sequence[Sample]) -> int:
    """Counts the results towards their clauses, and returns how many were wrong."""
    if not samples:
        return 0
    whole = Sample(*(np.concatenate([getattr(item, name) for item in samples]) for name in ("table", "got", "raised")))
    pieces = (whole.take(slice(start, start + _AT_ONCE)) for start in range(0, len(whole), _AT_ONCE))
    return sum(_judge(examination, variants, piece) for piece in pieces)


def blame(examination: Examination, table: Ranks, trouble: Trouble) -> None:
    """For one input on which the target crashed, hung or raised."""
    case = case_of(examination.signature, table)
    rows = [item for item in Judge(examination.clauses, case.inputs, RESULT).requirements if item.covered[0]]
    for item in [item for item in rows if item.clause.level == "MUST"] or rows:
        witness, result = (
            examination.witness(case.call, item.clause, 0, item.row.text),
            examination.results[item.clause],
        )
        result.count(1, 1)
        result.worsen(trouble.kind, witness.trouble(trouble, item.accepted(np.array([0])), item.row.may_raise))


def _judge(examination: Examination, variants: Variants, sample: Sample) -> int:
    inputs = case_of(examination.signature, sample.table).inputs
    seen, wrong = Seen(np.arange(len(sample)), sample.got, sample.raised), np.zeros(len(sample), bool)
    for clause, marks in Judge(examination.clauses, inputs, RESULT).mark(seen, variants).items():
        result = examination.results[clause]
        result.count(marks.judged.sum(), marks.wrong.sum())
        if marks.wrong.any() and result.is_milder_than(result.broken):
            _show(examination, variants, clause, sample.take(marks.wrong))
        wrong |= marks.wrong
    return int(wrong.sum())


def _show(examination: Examination, variants: Variants, clause: Clause, wrong: Sample) -> None:
    wrong = wrong.take(wrong.raised == wrong.raised[0]).take(slice(_EXAMPLES))
    case = case_of(examination.signature, wrong.table)
    run = Run(case, {RESULT: wrong.got}, bool(wrong.raised[0]))
    observations = Observations([run], Judge(examination.clauses, case.inputs, RESULT))
    observations.variants = variants  # so few results must not choose them anew
    result = examination.results[clause]
    result.worsen(result.broken, wrong_value(examination, observations, clause, np.arange(len(wrong))))
