"""The few results of a sweep that are judged one by one, as an ordinary check judges them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from spec_impl.check import Checker, Collected, InputBlame, Run, grade_values, in_words, measure_elements, wrong_value
from spec_impl.formats import Index, Mask, Ranks
from spec_impl.generate import Case
from spec_impl.oracle import ElementInputs, Judge, Returned, Variants
from spec_impl.results.tries import RIGHT, Grades
from spec_impl.spec.model import RESULT, Clause
from spec_impl.spec.signature import Signature
from spec_impl.targets.replies import Trouble

_AT_ONCE = 2**16  # exact numbers are large
_PLACES = 2**16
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
    inputs = ElementInputs.from_table(signature, signature.operator.operands, table)
    return Case.plain(inputs, np.arange(len(table))[None])


def judge(checker: Checker, variants: Variants, samples: Sequence[Sample]) -> int:
    """Counts the results towards their clauses, and returns how many were wrong."""
    if not samples:
        return 0
    whole = _joined(samples)
    pieces = (whole.take(slice(start, start + _AT_ONCE)) for start in range(0, len(whole), _AT_ONCE))
    return sum(_judge(checker, variants, piece) for piece in pieces)


def measure_only(checker: Checker, variants: Variants, samples: Sequence[Sample]) -> None:
    """Measures the errors of results that are judged in another way."""
    if samples := [sample for sample in samples if len(sample)]:
        whole = _joined(samples)
        judge = checker.judge(case_of(checker.signature, whole.table).inputs, RESULT)
        measure_elements(checker, judge, Returned(np.arange(len(whole)), whole.got, whole.raised), variants)


def blame(checker: Checker, table: Ranks, trouble: Trouble) -> None:
    """Reports one input on which the target crashed, hung or raised."""
    case = case_of(checker.signature, table)
    InputBlame(checker, [Judge(checker.clauses, case.inputs, RESULT)]).blame(0, case.call, trouble)


def enter_wrong(checker: Checker, clause: Clause, table: Ranks, grades: Grades) -> None:
    """Enters wrong inputs in the clause's ledger.

    There may be billions, so inputs share a place: once with their neighbours, and once with others far from them. A
    new fault is missed only if it shares both places with known ones, and other inputs are fixed meanwhile.
    """
    first, last = checker.signature.fmt.part.ends
    numbers = np.ravel_multi_index(tuple((table - first).T), (last + 1 - first,) * table.shape[1])
    run = -(-((last + 1 - first) ** table.shape[1]) // _PLACES)  # how many neighbours share a place
    ledger = checker.ledgers[clause]

    def label(inputs: Index, place: int) -> tuple[str, str]:
        return in_words(case_of(checker.signature, table[inputs[[place]]]).call, position=0, with_layout=False), ""

    layouts = {"near": numbers // run} | ({"far": numbers % (_PLACES - 15)} if run > 1 else {})  # that is a prime
    for name, places in layouts.items():
        worst, inputs = np.full(_PLACES, RIGHT, np.uint8), np.zeros(_PLACES, np.intp)
        np.maximum.at(worst, places, grades)
        inputs[places] = np.arange(len(places))
        ledger.note_inputs(ledger.key(f"sweep {name}"), worst, partial(label, inputs))


def _joined(samples: Sequence[Sample]) -> Sample:
    return Sample(*(np.concatenate([getattr(item, name) for item in samples]) for name in ("table", "got", "raised")))


def _judge(checker: Checker, variants: Variants, sample: Sample) -> int:
    inputs = case_of(checker.signature, sample.table).inputs
    returned, wrong = Returned(np.arange(len(sample)), sample.got, sample.raised), np.zeros(len(sample), bool)
    judge = checker.judge(inputs, RESULT)
    measure_elements(checker, judge, returned, variants)
    for clause, marks in judge.mark(returned, variants).items():
        result = checker.results[clause]
        result.count(marks.judged.sum(), marks.wrong.sum())
        if marks.wrong.any() and result.is_milder_than(result.broken):
            _show(checker, variants, clause, sample.take(marks.wrong))
        if marks.wrong.any():
            grades = grade_values(judge, clause, returned, marks)
            enter_wrong(checker, clause, sample.table[marks.wrong], grades[marks.wrong])
        wrong |= marks.wrong
    return int(wrong.sum())


def _show(checker: Checker, variants: Variants, clause: Clause, wrong: Sample) -> None:
    wrong = wrong.take(wrong.raised == wrong.raised[0]).take(slice(_EXAMPLES))
    case = case_of(checker.signature, wrong.table)
    run = Run(case, {RESULT: wrong.got}, bool(wrong.raised[0]))
    collected = Collected([run], checker.judge(case.inputs, RESULT))
    collected.variants = variants  # so few results must not choose them anew
    result = checker.results[clause]
    result.worsen(result.broken, wrong_value(checker, collected, clause, np.arange(len(wrong))))
