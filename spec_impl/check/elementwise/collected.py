"""Everything that a target gave for one output, across all the layouts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spec_impl.formats import Index, Mask, Ranks
from spec_impl.generate import Case
from spec_impl.oracle import Judge, Marks, Returned, Variants
from spec_impl.spec.model import Clause
from spec_impl.targets.replies import Outcome


@dataclass(frozen=True, eq=False)
class Run:
    case: Case
    got: Mapping[str, Ranks]  # (elements of all the calls, parts) for each output
    raised: bool = False
    outcome: Outcome | None = None  # a sweep keeps none

    @staticmethod
    def of(case: Case, outcome: Outcome) -> "Run":
        """Returns the run, without the outputs that have the wrong dtype or shape."""
        found = {output: outcome.ranks(output) for output in outcome.call.outputs}
        flat = {name: got.reshape(-1, got.shape[-1]) for name, got in found.items() if got is not None}
        return Run(case, flat, outcome=outcome)

    def returned(self, output: str) -> Returned:
        return Returned(self.case.index.ravel(), self.got[output], np.full(self.case.index.size, self.raised))


class Collected:
    """Most layouts repeat what the first gave, so each distinct result is judged once and weighted by its count."""

    def __init__(self, runs: Sequence[Run], judge: Judge) -> None:
        self.judge = judge
        self.runs = [run for run in runs if judge.output in run.got]
        self.inputs = self.runs[0].case.inputs
        parts = [run.returned(judge.output) for run in self.runs]
        self.returned = Returned.joined(parts)
        self._starts = np.cumsum([0, *(len(part.index) for part in parts)])

        self._stand_in = stand_ins(self.returned, len(self.inputs))
        counts = np.bincount(self._stand_in)
        self.distinct = np.flatnonzero(counts)  # positions in `returned`
        self.results, self.counts = self.returned.take(self.distinct), counts[self.distinct]

    @cached_property
    def variants(self) -> Variants:
        return self.judge.choose_variants(self.results, self.counts)

    @cached_property
    def marks(self) -> dict[Clause, Marks]:
        """Each clause's marks for the distinct results."""
        return self.judge.mark(self.results, self.variants)

    @cached_property
    def is_judged(self) -> Mask:
        return self._spread([marks.judged for marks in self.marks.values()]) & ~self.returned.raised

    @cached_property
    def is_right(self) -> Mask:
        """Whether it breaks no clause, of any level."""
        return self.is_judged & ~self._spread([marks.wrong for marks in self.marks.values()])

    @cached_property
    def lacks_an_operand(self) -> Mask:
        lacking = [any(form.passed == "absent" for form in run.case.forms) for run in self.runs]
        return np.repeat(lacking, np.diff(self._starts))

    def firsts(self) -> Index:
        """Returns, for each result, the position of the first that its input gave."""
        return _first_with_same(self.returned.index, len(self.inputs))

    def span(self, run: Run) -> Index:
        number = self.runs.index(run)
        return np.arange(self._starts[number], self._starts[number + 1])

    def places_among_distinct(self) -> list[Index]:
        """For each run, where in `distinct` each of its results is."""
        places = np.zeros(len(self._stand_in), np.intp)
        places[self.distinct] = np.arange(len(self.distinct))
        return np.split(places[self._stand_in], self._starts[1:-1])

    def origin(self, position: int) -> Case:
        """The single call that gave a result, with its focus there."""
        number = int(np.searchsorted(self._starts, position, side="right")) - 1
        case = self.runs[number].case
        return case.pick(*divmod(int(position - self._starts[number]), case.index[0].size))

    def _spread(self, masks: list[Mask]) -> Mask:
        spread = np.zeros(len(self._stand_in), bool)
        for mask in masks:
            spread[self.distinct] |= mask
        return spread[self._stand_in]


def stand_ins(returned: Returned, inputs: int) -> Index:
    """For each value, the position of its input's first if that is the same, and otherwise its own."""
    first = _first_with_same(returned.index, inputs)
    repeats = returned.raised == returned.raised[first]
    for part in returned.got.T:
        repeats &= part == part[first]
    return np.where(repeats, first, np.arange(len(first)))


def _first_with_same(index: Index, inputs: int) -> Index:
    first = np.full(inputs, len(index))
    np.minimum.at(first, index, np.arange(len(index)))
    return first[index]
