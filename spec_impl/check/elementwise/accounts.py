"""Entering in a broken table clause's ledger which inputs and which calls were wrong."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from spec_impl.calls import Call
from spec_impl.check.distances import grade_values
from spec_impl.check.elementwise.collected import Collected
from spec_impl.check.elementwise.sender import PoolSender
from spec_impl.check.ledger import Label
from spec_impl.check.writer import in_words, wrong_end
from spec_impl.formats import Index, Mask
from spec_impl.oracle import Marks
from spec_impl.results.tries import RIGHT, UNSTEADY, WRONG, Grades
from spec_impl.spec.model import Clause

_MOSTLY = 4  # times as many wrong tries of an input as right ones, so that any seed's calls show it


class Accounts:
    def __init__(self, sender: PoolSender, collected: Collected) -> None:
        self._sender, self._judge, self._inputs = sender, collected.judge, collected.inputs
        _, firsts, kinds = np.unique(self._inputs.table(), axis=0, return_index=True, return_inverse=True)
        self._first = firsts[kinds.ravel()]  # for each input, the first that equals it
        self._returned = replace(collected.results, index=self._first[collected.results.index])
        # For each outcome, where its values are among those.
        runs = zip(collected.runs, collected.places_among_distinct(), strict=True)
        self._places = {run.outcome: places for run, places in runs if run.outcome}

    def enter(self, clause: Clause, marked: Mapping[Clause, Marks]) -> Mask:
        """Enters some tables' marks under `clause`, and returns the wrong values that make the best evidence."""
        checker, output, returned = self._sender.checker, self._judge.output, self._returned
        ledger = checker.ledgers[clause]
        grades = np.max([grade_values(self._judge, table, returned, marked[table]) for table in marked], axis=0)
        by_call = {outcome: grades[places] for outcome, places in self._places.items() if grades[places].any()}
        failing = [(item, own >= WRONG) for item, own in by_call.items() if own.max() >= WRONG]
        for (outcome, _), mask in zip(failing, checker.unsteady_values(failing, output), strict=True):
            by_call[outcome][mask] = UNSTEADY

        # A value is steady if it is in some call. An input keeps the worst grade that it has in any.
        is_steady = np.zeros(len(grades), bool)
        by_input, best = np.zeros(len(self._inputs), np.uint8), np.full(len(self._inputs), UNSTEADY, np.uint8)
        right, wrong = np.zeros((2, len(by_input)), np.intp)
        for outcome, own in by_call.items():
            index = returned.index[self._places[outcome]]
            is_steady[self._places[outcome][_is_steadily_wrong(own)]] = True
            np.maximum.at(by_input, index, own)
            np.minimum.at(best, index[own >= RIGHT], own[own >= RIGHT])
            np.add.at(right, index[own == RIGHT], 1)
            np.add.at(wrong, index[_is_steadily_wrong(own)], 1)
        for number, grade in checker.troubled.get((clause, output), {}).items():
            by_input[number] = max(by_input[number], grade)

        is_basic = np.zeros(len(by_input), bool)
        for numbers, are_basic in self._groups():
            is_basic[numbers] = are_basic
            if by_input[numbers].any():
                key = ledger.key(output, self._inputs.table(numbers))
                label = partial(self._input_label, numbers, grades)
                least = np.minimum(best, by_input)[numbers] if are_basic else None
                ledger.note_inputs(key, by_input[numbers], label, least)
        if (is_basic & (wrong > _MOSTLY * right)).any():
            ledger.basic.add("fail")
        # Another run may lack a rare input. One that is right in some call shows a fault of the others' layouts.
        is_telling = is_basic | (right > 0)
        for outcome, own in by_call.items():
            call, places = outcome.call, self._places[outcome]
            words = partial(self._call_label, call, places, int(own.argmax()))
            ledger.note_grades(ledger.key_of(call, output), call, own.max(keepdims=True), words)
            is_wrong = _is_steadily_wrong(own) & is_telling[returned.index[places]]
            ledger.weigh(call, {"fail": np.count_nonzero(is_wrong) / np.count_nonzero(own)})
        return is_steady if is_steady.any() else grades >= WRONG

    def _groups(self) -> Iterator[tuple[Index, bool]]:
        """Inputs that are compared as a whole with another run's, and whether every seed and version has them."""
        left = np.unique(self._first)
        for numbers in reversed(self._sender.basic_inputs):
            own = np.intersect1d(self._first[numbers], left)
            left = np.setdiff1d(left, own)
            yield own, True
        yield left, False

    def _input_label(self, numbers: Index, grades: Grades, place: int) -> Label:
        words = in_words(self._sender.alone(numbers[place]).call, self._judge.output, 0, with_layout=False)
        own = np.flatnonzero((self._returned.index == numbers[place]) & (grades >= WRONG))
        return words, self._end(int(own[grades[own].argmax()])) if len(own) else "no result"

    def _call_label(self, call: Call, places: Index, place: int, _: int) -> Label:
        number, element = divmod(place, len(places) // len(call))
        return in_words(call.pick(number), self._judge.output, element), self._end(int(places[place]))

    def _end(self, place: int) -> str:
        fmt = self._inputs.format_of(self._judge.output)
        return "an exception" if self._returned.raised[place] else wrong_end(fmt, self._returned.got[place])


def _is_steadily_wrong(grades: Grades) -> Mask:
    return (grades >= WRONG) & (grades < UNSTEADY)
