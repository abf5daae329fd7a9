"""Entering in a broken table clause's ledger which inputs and which calls were wrong."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from spec_impl.calls import Call
from spec_impl.check.checker import Checker
from spec_impl.check.distances import grade_values
from spec_impl.check.ledger import Label, races
from spec_impl.check.writer import in_words, wrong_end
from spec_impl.formats import Index, Mask, Ranks
from spec_impl.oracle import Judge, Marks, Returned
from spec_impl.results.tries import RIGHT, UNSTEADY, WRONG, Grades
from spec_impl.spec.model import Clause
from spec_impl.targets.replies import Outcome

_MOSTLY = 4  # times as many wrong tries of an input as right ones, so that any seed's calls show it


@dataclass(frozen=True, eq=False)
class Sent:
    """Some calls of one form, and where their values are among those that were judged."""

    outcome: Outcome
    places: Index  # for each value of the flattened output


@dataclass(frozen=True, eq=False)
class InputGroup:
    """Inputs that are compared as a whole with those of another run."""

    values: Sequence[Ranks]
    numbers: Index  # for each input, the numbers that the judge has for its values
    is_basic: bool = False  # whether every seed and version of opspec has them


@dataclass(frozen=True, eq=False)
class Accounts:
    checker: Checker
    judge: Judge
    returned: Returned  # in which equal inputs have one number
    sent: Sequence[Sent]
    groups: Sequence[InputGroup]
    call_of: Callable[[int], Call]  # with one input alone

    def enter(self, clause: Clause, marked: Mapping[Clause, Marks]) -> Mask:
        """Enters some tables' marks under `clause`, and returns the wrong values that make the best evidence."""
        ledger, output = self.checker.ledgers[clause], self.judge.output
        grades = np.max([grade_values(self.judge, table, self.returned, marked[table]) for table in marked], axis=0)
        marks = Marks(grades >= RIGHT, grades >= WRONG)
        sent = [item for item in self.sent if marks.judged[item.places].any()]
        failing = [item for item in sent if marks.wrong[item.places].any() and not races(item.outcome.call)]
        unsteady = self.checker.unsteady_values([(item.outcome, marks.wrong[item.places]) for item in failing], output)
        by_call = {item: grades[item.places] for item in sent}
        for item, mask in zip(failing, unsteady, strict=True):
            by_call[item][mask] = UNSTEADY

        # A value is steady if it is in some call. An input keeps the worst grade that it has in any.
        is_steady = np.zeros(len(grades), bool)
        by_input = np.zeros(len(self.judge.inputs), np.uint8)
        best = np.full(len(by_input), UNSTEADY, np.uint8)
        right, wrong = np.zeros((2, len(by_input)), np.intp)
        for item in (item for item in sent if not races(item.outcome.call)):
            own, index = by_call[item], self.returned.index[item.places]
            is_wrong = (own >= WRONG) & (own != UNSTEADY)
            is_steady[item.places[is_wrong]] = True
            np.maximum.at(by_input, index, own)
            np.minimum.at(best, index[own >= RIGHT], own[own >= RIGHT])
            np.add.at(right, index[own == RIGHT], 1)
            np.add.at(wrong, index[is_wrong], 1)
        for number, grade in self.checker.troubled.get((clause, output), {}).items():
            by_input[number] = max(by_input[number], grade)

        is_basic = np.zeros(len(by_input), bool)
        for group in self.groups:
            is_basic[group.numbers] |= group.is_basic
            if (own := by_input[group.numbers]).any():
                key = ledger.key(output, *group.values)
                label = partial(self._input_label, group.numbers, by_input, grades)
                least = np.minimum(best, by_input)[group.numbers].max(axis=1) if group.is_basic else None
                ledger.note_inputs(key, own.max(axis=1), label, least)
        if (is_basic & (wrong > _MOSTLY * right)).any():
            ledger.basic.add("fail")
        # Another run may lack a rare input. One that is right in some call shows a fault of the others' layouts.
        is_telling = is_basic | (right > 0) if is_basic.any() else np.ones(len(by_input), bool)
        for item, own in by_call.items():
            call, index = item.outcome.call, self.returned.index[item.places]
            words = partial(self._call_label, item, int(own.argmax()))
            ledger.note_grades(ledger.key_of(call, output), call, own.max(keepdims=True), words)
            is_wrong = (own >= WRONG) & (own != UNSTEADY) & is_telling[index]
            ledger.weigh(call, {"fail": np.count_nonzero(is_wrong) / np.count_nonzero(own)})
        return is_steady if is_steady.any() else marks.wrong

    def _input_label(self, numbers: Index, by_input: Grades, grades: Grades, place: int) -> Label:
        number = int(numbers[place, by_input[numbers[place]].argmax()])
        call = self.call_of(number)
        words = in_words(call, self.judge.output, 0 if call.is_elementwise else None, with_layout=False)
        own = np.flatnonzero((self.returned.index == number) & (grades >= WRONG))
        return words, self._end(int(own[grades[own].argmax()])) if len(own) else "no result"

    def _call_label(self, sent: Sent, place: int, _: int) -> Label:
        call = sent.outcome.call
        number, element = divmod(place, len(sent.places) // len(call))
        words = in_words(call.pick(number), self.judge.output, element if call.is_elementwise else None)
        return words, self._end(int(sent.places[place]))

    def _end(self, place: int) -> str:
        fmt = self.judge.inputs.format_of(self.judge.output)
        return "an exception" if self.returned.raised[place] else wrong_end(fmt, self.returned.got[place])
