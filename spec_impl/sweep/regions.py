"""Regions of the input space in which the classes of a table's rows cover every input or none."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product

import numpy as np

from spec_impl.formats import Mask, in_range
from spec_impl.oracle import ElementInputs, Variants, flushing
from spec_impl.spec.cells import OperandValue, Raises
from spec_impl.spec.classes import Class
from spec_impl.spec.model import FLUSH, RESULT, Clause, ClauseRow
from spec_impl.spec.signature import Signature
from spec_impl.sweep.blocks import Array, Block, ranks_from_bits, storage


@dataclass(frozen=True, eq=False)
class Region:
    signature: Signature
    box: Block
    requirements: dict[ClauseRow, Clause]  # the rows that cover it, though a row's `Where` may not
    variants: list[ClauseRow]  # likewise, of the variants that the target takes
    may_raise: bool
    flushed: "Region | None" = None  # where its inputs lie for a target that takes subnormals as zero

    @property
    def is_open(self) -> bool:
        """Whether any result will do."""
        is_waived = any(not (row.conditions or row.judges) for row in self.variants)
        return is_waived or not any(row.judges for row in self.requirements)

    @property
    def must_raise(self) -> bool:
        """Whether a row that may cover an input accepts no value."""
        return any(row.results == (Raises(),) for row in self.requirements)

    @property
    def clauses(self) -> list[Clause]:
        """The clauses that may cover an input."""
        return list(dict.fromkeys(self.requirements.values()))

    @property
    def certain_clauses(self) -> set[Clause]:
        """The clauses that cover every input. It takes the reference to tell which inputs the others cover."""
        return {clause for row, clause in self.requirements.items() if row.judges and not row.conditions}

    @property
    def needs_screen(self) -> bool:
        return not all(map(_is_plain, self._replacements or self.requirements))

    @property
    def is_about_reference(self) -> bool:
        """Whether the results should be the operator's exact values, more or less."""
        return not self._replacements and any(row.rounds_reference for row in self.requirements)

    @property
    def has_other_rule(self) -> bool:
        """Whether a variant may ask for something else than the correctly rounded value."""
        return any(not row.rounds_reference for row in self.variants)

    @property
    def needs_reference(self) -> bool:
        """Whether it takes the reference to judge a result that has not passed."""
        return bool(self.flushed) or any(row.calls_reference for row in [*self.requirements, *self.variants])

    def passes(self, block: Block, got: Array) -> Mask:
        """Which results are accepted by the rows that name only classes and operands."""
        fmt, passed = self.signature.result.part, np.ones(got.shape, bool)
        if rows := list(filter(_is_plain, self._replacements or self.requirements)):
            ranks = ranks_from_bits(fmt, got.view(storage(fmt)))
            accepted = [self._accepts(row, block, ranks) for row in rows]
            if self._replacements:  # any one of which will do
                accepted = [np.any(accepted, axis=0)]
            for mask in accepted:
                passed &= mask
        return passed

    def passes_flushed(self, block: Block, got: Array) -> Mask:
        """Which results pass with zeros for the subnormal operands.

        The ordinary judge tries the other ways to flush.
        """
        if not self.flushed or self.flushed.needs_screen:
            return np.zeros(got.shape, bool)
        return self.flushed.passes(_zeroed(self.signature, block), got)

    @property
    def _replacements(self) -> list[ClauseRow]:
        return [row for row in self.variants if not row.conditions]

    def _accepts(self, row: ClauseRow, block: Block, ranks: Array) -> Mask:
        names = self.signature.operator.operands
        accepted = np.zeros(ranks.shape, bool)
        for term in row.results:
            if isinstance(term, Raises):
                continue
            # A term depends on one operand at most, so one edge of the block gives all its values.
            named = term.name if isinstance(term, OperandValue) else ""
            edge = Block(
                tuple(axis[: None if name == named else 1] for name, axis in zip(names, block.axes, strict=True))
            )
            inputs = ElementInputs.from_table(self.signature, names, edge.table(np.arange(edge.size)))
            ranges = inputs.accepted_by(replace(row, results=(term,)), np.ones(edge.size, bool))
            for ends in zip(ranges.low[..., 0].T, ranges.high[..., 0].T, strict=True):
                low, high = (end.astype(ranks.dtype).reshape(edge.shape) for end in ends)
                accepted |= in_range(ranks, low, high)
        return accepted


def regions(signature: Signature, clauses: Sequence[Clause], variants: Variants) -> list[Region]:
    fmt, names = signature.fmt.part, signature.operator.operands
    rows = {row: clause for clause in clauses for row in clause.rows if row.output == RESULT and signature.has(row)}

    def axes(name: str) -> list[range]:
        classes = [
            Class(),
            Class("sign +"),
            Class("subnormal"),
            *(item for row in rows for item in row.classes_in(name)),
        ]
        cuts = {end for item in classes for low, high in item.ranges(fmt) for end in (low, high + 1)}
        return [range(*ends) for ends in pairwise(sorted(cuts))]

    boxes = [Block(box) for box in product(*map(axes, names))]
    corners = np.array([[axis.start for axis in box.axes] for box in boxes])
    covered = {
        row: ElementInputs.from_table(signature, names, corners).covered_by(replace(row, conditions=())) for row in rows
    }

    def region(number: int, box: Block) -> Region:
        live = {row: clause for row, clause in rows.items() if covered[row][number]}
        return Region(
            signature,
            box,
            {row: clause for row, clause in live.items() if clause.is_requirement},
            [row for row, clause in live.items() if clause.level == "variant" and clause.variant in variants],
            may_raise=any(row.may_raise for row in live),
        )

    def with_flushed(item: Region) -> Region:
        if FLUSH not in variants or (zeroed := _zeroed(signature, item.box)) == item.box:
            return item
        return replace(item, flushed=next(other for other in found if other.box.holds(zeroed)))

    found = [region(number, box) for number, box in enumerate(boxes)]
    return list(map(with_flushed, found))


def _zeroed(signature: Signature, block: Block) -> Block:
    """A region's subnormals have one sign, so each axis of them becomes one zero."""
    starts = np.array([axis.start for axis in block.axes])
    zeros = flushing.zeroed(signature.fmt, starts).tolist()
    return Block(
        tuple(
            axis if zero == axis.start else range(zero, zero + 1) for axis, zero in zip(block.axes, zeros, strict=True)
        )
    )


def _is_plain(row: ClauseRow) -> bool:
    return not (row.conditions or row.calls_reference)
