"""Everything that a target gave for one output, across all the layouts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spec_impl.formats import Index, Mask, Ranks
from spec_impl.generate import Case
from spec_impl.oracle import Judge, Marks, Returned, Variants
from spec_impl.spec.model import Clause


@dataclass(frozen=True, eq=False)
class Run:
    case: Case
    got: Mapping[str, Ranks]  # (elements of all the calls, parts) for each output
    raised: bool = False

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

        first = self.first_with_same(self.returned.index)
        repeats = self.returned.raised == self.returned.raised[first]
        for part in self.returned.got.T:
            repeats &= part == part[first]
        self._stand_in = np.where(repeats, first, np.arange(len(first)))
        counts = np.bincount(self._stand_in)
        self.distinct = np.flatnonzero(counts)  # positions in `returned`
        self.counts = counts[self.distinct]

    @cached_property
    def variants(self) -> Variants:
        return self.judge.choose_variants(self.returned.take(self.distinct), self.counts)

    @cached_property
    def marks(self) -> dict[Clause, Marks]:
        """For the distinct results."""
        return self.judge.mark(self.returned.take(self.distinct), self.variants)

    @cached_property
    def is_judged(self) -> Mask:
        return self._spread([marks.judged for marks in self.marks.values()]) & ~self.returned.raised

    @cached_property
    def is_right(self) -> Mask:
        wrong = self._spread([marks.wrong for clause, marks in self.marks.items() if clause.level == "MUST"])
        return self.is_judged & ~wrong

    def first_with_same(self, index: Index) -> Index:
        first = np.full(len(self.judge.inputs), len(index))
        np.minimum.at(first, index, np.arange(len(index)))
        return first[index]

    def span(self, run: Run) -> Index:
        number = self.runs.index(run)
        return np.arange(self._starts[number], self._starts[number + 1])

    def origin(self, position: int) -> tuple[Case, int]:
        """The single call that gave a result, and the result's place in it."""
        number = int(np.searchsorted(self._starts, position, side="right")) - 1
        case = self.runs[number].case
        call, element = divmod(int(position - self._starts[number]), case.index[0].size)
        return case.pick(call), element

    def _spread(self, masks: list[Mask]) -> Mask:
        spread = np.zeros(len(self._stand_in), bool)
        for mask in masks:
            spread[self.distinct] |= mask
        return spread[self._stand_in]
