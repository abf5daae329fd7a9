"""The inputs of a row operator. Each element of a row's output is an input, so that it can have a rule of its own."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from functools import lru_cache
from typing import Any, Self, cast

import numpy as np

from spec_impl.formats import ONE, Format, Index, Mask, Ranks, array_text, decode_array
from spec_impl.oracle.inputs import EXACT, Inputs, Operands, in_any, objects
from spec_impl.oracle.reference import Function, kind_of_value, reference_of
from spec_impl.spec.cells import Cell, Input, Relation, RowClass
from spec_impl.spec.model import RESULT
from spec_impl.spec.signature import Signature

_SHOWN = 8  # elements of a row, in a message


class RowInputs(Inputs):
    """Rows come in blocks of one length, in which each operand is (rows, length, parts) and `dout` is like the result.

    The inputs are numbered by block, row and element. Where parts are judged apart, a complex row is two real ones.
    """

    def __init__(self, signature: Signature, output: str, blocks: Sequence[Operands]) -> None:
        super().__init__(signature, signature.operator.names_for(output))
        self.output, self.blocks = output, blocks
        self._blocks = [{name: self._split(name, block[name]) for name in self.names} for block in blocks]
        first = signature.operator.operands[0]
        lengths = [block[first].shape[1] for block in blocks]
        self._widths = [result_length(signature, length) if output == RESULT else length for length in lengths]
        self._rows = [(number, row) for number, block in enumerate(self._blocks) for row in range(len(block[first]))]
        self._row_widths = np.array([self._widths[number] for number, _ in self._rows], np.intp)
        self._owners = np.repeat(np.arange(len(self._rows)), self._row_widths)
        self._row_starts = np.cumsum(self._row_widths) - self._row_widths
        sizes = [len(block[first]) * width for block, width in zip(self._blocks, self._widths, strict=True)]
        self._starts = np.cumsum([0, *sizes])
        self._exact: dict[tuple[int, str], Any] = {}

    def __len__(self) -> int:
        return len(self._owners)

    def numbers(self, block: int) -> Index:
        """The input for each value of a block's output: (rows, width, parts), with one part unless they are apart."""
        first = self.signature.operator.operands[0]
        rows, parts = len(self.blocks[block][first]), self.blocks[block][first].shape[2] // self.format_of(first).parts
        numbers = np.arange(self._starts[block], self._starts[block + 1])
        return numbers.reshape(rows, parts, self._widths[block]).transpose(0, 2, 1)

    def describe(self, number: int) -> str:
        owner = self._owners[number]
        at = f", element {number - self._row_starts[owner]}" if self._row_widths[owner] > 1 else ""
        return self._describe_row(owner) + at

    def in_cell(self, name: str, cell: Cell) -> Mask:
        fmt = self.format_of(name)
        return self._for_each_row(lambda block: _in_row_cell(fmt, block[name], cell))

    def subnormal_places(self) -> Mapping[Hashable, Mask]:
        def has_subnormal(name: str) -> Mask:
            return self._for_each_row(
                lambda block: self.format_of(name).part.is_subnormal(block[name]).any(axis=(1, 2))
            )

        return {name: has_subnormal(name) for name in self.names}

    def changed(self, where: Mask, places: Collection[Any], change: Callable[[Format, Ranks], Ranks]) -> Self:
        blocks = []
        for block, start, stop, width in zip(self._blocks, self._starts, self._starts[1:], self._widths, strict=False):
            if start < stop:
                kept = {name: ranks[where[start:stop:width]] for name, ranks in block.items()}
                blocks.append(kept | {name: change(self.format_of(name), kept[name]) for name in places})
        return type(self)(self.signature, self.output, blocks)

    def _operand(self, name: str) -> Ranks:
        parts, pieces = self.format_of(name).parts, []
        for block, width in zip(self._blocks, self._widths, strict=True):
            # Where the lengths differ, the elements are counted from the row's start, and its last stands for the rest.
            ranks = block[name] if block[name].shape[1] else np.zeros((len(block[name]), 1, parts), np.int64)
            pieces.append(ranks.take(np.arange(width), axis=1, mode="clip").reshape(-1, parts))
        return np.concatenate(pieces)

    def _compare(self, relation: Relation, where: Mask) -> Mask:
        raise AssertionError("a row operator's table cannot compare operands")

    def _compute(self, function: Function, numbers: Index) -> tuple[Index, Sequence[Any]]:
        owners, constants = np.unique(self._owners[numbers]), self._constants()
        is_row = self.output != RESULT or self.signature.operator.gives == "row"

        def argument(owner: int, name: str) -> Any:
            if name == EXACT:
                exact = self._exact_for(function, self._row_starts[owner] + np.arange(self._row_widths[owner]))
                return exact if is_row else exact[0]
            return self._decoded(owner, name) if name in self.names else constants[name]

        arguments = [[argument(owner, name) for name in function.takes] for owner in owners]
        values: list[Any] = []
        is_definition = function is self._functions.get(("", self.output))
        returned = function.each(arguments, lambda at: self._describe_row(owners[at]))
        for owner, value in zip(owners, returned, strict=True):
            width = int(self._row_widths[owner])
            # A bound or a condition may be one for the whole row.
            is_right = is_row and len(value) == width if isinstance(value, list) else not (is_row and is_definition)
            if not is_right:
                wanted = f"a list of {width} here, one for each element" if is_row else "one number for the row"
                raise function.wrong_type(kind_of_value(value), self._describe_row(owner), f"return {wanted}")
            values += value if isinstance(value, list) else [value] * width
        return np.flatnonzero(np.isin(self._owners, owners)), objects(values)

    def _split(self, name: str, ranks: Ranks) -> Ranks:
        if ranks.shape[2] == self.format_of(name).parts:
            return ranks
        return ranks.transpose(0, 2, 1).reshape(2 * len(ranks), ranks.shape[1], 1)

    def _for_each_row(self, test: Callable[[Operands], Any]) -> Mask:
        return np.concatenate([np.zeros(0, bool), *map(test, self._blocks)])[self._owners]

    def _is_one_value(self, name: str) -> bool:
        return name == "dout" and self.signature.operator.gives != "row"

    def _decoded(self, owner: int, name: str) -> Any:
        """A list of its own for each call, which the function may change."""
        block, row = self._rows[owner]
        if (block, name) not in self._exact:
            self._exact[block, name] = decode_array(self.format_of(name), self._blocks[block][name])
        values = self._exact[block, name][row].tolist()
        return values[0] if self._is_one_value(name) else values

    def _describe_row(self, owner: int) -> str:
        block, row = self._rows[owner]
        texts = []
        for name in self.names:
            ranks = self._blocks[block][name][row]
            text = array_text(self.format_of(name), ranks[0] if self._is_one_value(name) else ranks[:_SHOWN])
            texts.append(
                f"{name} = {text}" if len(ranks) <= _SHOWN else f"{name} = {text[:-1]}, … {len(ranks)} in all]"
            )
        return f"{', '.join(texts)} in {self.signature.name}"


def result_length(signature: Signature, length: int) -> int:
    """The values that a row of this length gives."""
    return max(length + _extra_length(signature), 0) if signature.operator.gives == "row" else 1


def length_of(signature: Signature, name: str, length: int) -> int:
    """Returns an operand's length, beside rows of this length. `dout` is as long as the result."""
    return result_length(signature, length) if name == "dout" else length


def row_length(block: Operands) -> int:
    return int(next(iter(block.values())).shape[1])


def keeps_shape(signature: Signature) -> bool:
    """Whether the result has the shape of the operands."""
    return signature.operator.gives == "row" and not _extra_length(signature)


@lru_cache(maxsize=256)
def _extra_length(signature: Signature) -> int:
    """A result can be longer or shorter than its row by a fixed number, as a difference is. The reference shows it."""
    operator, length = signature.operator, 8
    if not reference_of(operator).defines(operator, RESULT):
        return 0
    inputs = RowInputs(signature, RESULT, [])
    function = inputs.function(output=RESULT)
    given = inputs._constants() | {name: [ONE] * length for name in operator.operands}
    at = f"a row of {length} ones in {signature.name}"
    (value,) = function.each([[given[name] for name in function.takes]], lambda _: at)
    if not isinstance(value, list):
        raise function.wrong_type(kind_of_value(value), at, "an operator that gives a row returns a list")
    return len(value) - length


def _in_row_cell(fmt: Format, rows: Ranks, cell: Cell) -> Mask:
    if not isinstance(cell[0], RowClass):  # a `dout` of one value
        return in_any(fmt, rows[:, 0], cast("Sequence[Input]", cell))
    inside = np.zeros(len(rows), bool)
    for row_class in cast("Sequence[RowClass]", cell):
        passes = np.ones(len(rows), bool)
        for quantifier, inputs in row_class.tests:
            elements = in_any(fmt, rows, inputs)
            some = elements.any(axis=1)
            passes &= {"all": some & elements.all(axis=1), "some": some, "no": ~some}[quantifier]
        inside |= passes
    return inside
