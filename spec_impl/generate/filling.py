"""Filling a shape with inputs from a pool, in a way that the operands' forms can hold."""

from dataclasses import replace
from math import prod

import numpy as np
from numpy.random import Generator

from spec_impl.calls import Shape
from spec_impl.formats import BOOL, Index, Mask
from spec_impl.generate.cases import Case
from spec_impl.generate.pool import Pool


class Filler:
    """Each method takes the inputs that are still allowed, and gives no case if too few are."""

    def __init__(self, pool: Pool, rng: Generator) -> None:
        self.pool, self._rng = pool, rng
        self._grids: dict[tuple[bool, int], Index] = {}

    def in_order(self, case: Case, shape: Shape, allowed: Mask) -> Case | None:
        """The case's inputs, repeated to fill `shape`, which counts the calls first. −1 stands for their number."""
        if not len(kept := case.index[allowed[case.index]]):
            return None
        return replace(case, index=repeated(kept, tuple(len(kept) if size < 0 else size for size in shape)))

    def drawn(self, case: Case, shape: Shape, allowed: Mask) -> Case | None:
        """One call, with inputs drawn from the case's, or from a grid if its operands vary along different axes."""
        tied = [form for form in case.forms if form.broadcast or form.view.repeats_elements or form.passed == "0-d"]
        if tied or any(form.passed == "scalar" for form in case.forms):
            return self._from_grid(case, shape, allowed)
        kept = case.index[allowed[case.index]]
        if any(form.passed != "array" for form in case.forms):
            kept = np.flatnonzero(allowed & case.suits(case.inputs))
        return replace(case, index=self._rng.choice(kept, (1, *shape))) if len(kept) else None

    def beside_constants(self, case: Case, calls: int, length: int, allowed: Mask) -> Case | None:
        """Each line of the case's index is a call, in which only one operand varies."""
        usable = (allowed & case.suits(case.inputs))[case.index]
        lines = [line[keep] for line, keep in zip(case.index, usable, strict=True) if keep.any()]
        chosen = np.sort(self._rng.permutation(len(lines))[:calls])
        index = np.array([repeated(lines[number], (length,)) for number in chosen])
        return replace(case, index=index) if lines else None

    def outer(self, case: Case, allowed: Mask) -> Case | None:
        """The case's index is a grid of two operands."""
        index = case.index[:, allowed[case.index].all(axis=0)]
        return replace(case, index=index[None]) if index.size else None

    def _from_grid(self, case: Case, shape: Shape, allowed: Mask) -> Case | None:
        """Each operand's memory is drawn by itself, since a grid has every combination."""
        # Varied numbers show an element in the wrong place best, but a predicate hardly tells them apart.
        is_predicate = case.inputs.signature.result is BOOL and len(case.forms) == 1
        if not (grid := self._allowed_grid(is_predicate, allowed)).size:
            return None
        choices = []
        for form, size in zip(case.forms, grid.shape, strict=True):
            placement = form.view.place(form.shape_in(shape))
            memory = self._rng.integers(size, size=placement.length)
            if self._compares(case):  # two operands are seldom equal unless they have few values
                memory = np.where(self._rng.random(len(memory)) < 0.6, memory % 4, memory)
            choices.append(memory[placement.places()])
        return replace(case, index=np.broadcast_to(grid[tuple(choices)], shape)[None])

    @staticmethod
    def _compares(case: Case) -> bool:
        return case.inputs.signature.result is BOOL and len(case.forms) > 1

    def _allowed_grid(self, is_special: bool, allowed: Mask) -> Index:
        """Drops the operand's value that spoils the most, until every combination is allowed."""
        key = is_special, int(np.count_nonzero(allowed))  # inputs are only ever taken away
        if key not in self._grids:
            grid = self.pool.grids[0] if is_special else self.pool.varied_grid
            while (barred := ~allowed[grid]).any():
                shares = [
                    np.moveaxis(barred, axis, 0).reshape(size, -1).mean(1) for axis, size in enumerate(grid.shape)
                ]
                axis = int(np.argmax([share.max() for share in shares]))
                worst = np.flatnonzero(shares[axis] == 1) if shares[axis].max() == 1 else shares[axis].argmax()
                grid = np.delete(grid, worst, axis)
            self._grids[key] = grid
        return self._grids[key]


def repeated(index: Index, shape: Shape) -> Index:
    """Does what np.resize does, which is slow when the repeats are many."""
    return np.tile(index, -(-prod(shape) // len(index)))[: prod(shape)].reshape(shape)
