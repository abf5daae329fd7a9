"""The inputs of an elementwise operator or a cast: one value for each operand."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any, Self, cast

import numpy as np

from spec_impl.calls import Call
from spec_impl.formats import FloatFormat, Format, Index, Mask, Ranks, decode_array, value_text
from spec_impl.oracle.inputs import EXACT, Inputs, Operands, in_any, objects
from spec_impl.oracle.reference import Function
from spec_impl.spec.cells import COMPARE, Cell, Input, Relation
from spec_impl.spec.classes import Class
from spec_impl.spec.signature import Signature


class ElementInputs(Inputs):
    def __init__(self, signature: Signature, columns: Operands) -> None:
        super().__init__(signature, columns)
        self.columns = columns  # each is (inputs, parts)
        self._exact: dict[str, Any] = {}

    @staticmethod
    def from_table(signature: Signature, names: Iterable[str], table: Ranks) -> "ElementInputs":
        """Returns the inputs in a table. It has a line for each, with the parts of all its operands side by side."""
        parts = {name: signature.format_of(name).parts for name in names}
        columns = np.split(table, np.cumsum(list(parts.values()))[:-1], axis=1)
        return ElementInputs(signature, dict(zip(parts, columns, strict=True)))

    def table(self, index: Index | list[int] | slice = slice(None)) -> Ranks:
        return np.concatenate([column[index] for column in self.columns.values()], axis=1)

    @property
    def part_formats(self) -> list[Any]:
        """The format of each column of the table."""
        return [fmt.part for fmt in map(self.format_of, self.names) for _ in range(fmt.parts)]

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def take(self, index: Index | list[int]) -> Self:
        return type(self)(self.signature, {name: column[index] for name, column in self.columns.items()})

    @staticmethod
    def of(signature: Signature, call: Call) -> "ElementInputs":
        """An input for each element of a single call's result."""
        columns = {
            name: np.broadcast_to(item.ranks[0], (*call.shape, item.fmt.parts)).reshape(-1, item.fmt.parts)
            for name, item in call.operands.items()
        }
        return ElementInputs(signature, columns)

    def has_nan(self, name: str) -> Mask:
        return np.asarray(self.format_of(name).part.is_nan(self.columns[name]).any(axis=1))

    def describe(self, number: int) -> str:
        texts = (
            f"{name} = {value_text(self.format_of(name), self.columns[name][number].tolist())}" for name in self.names
        )
        return f"{', '.join(texts)} in {self.signature.name}"

    def in_cell(self, name: str, cell: Cell) -> Mask:
        return in_any(self.format_of(name), self.columns[name], cast("Sequence[Input]", cell))

    def subnormal_places(self) -> Mapping[Hashable, Mask]:
        return {
            (name, part): self.format_of(name).part.is_subnormal(column[:, part])
            for name, column in self.columns.items()
            for part in range(column.shape[1])
        }

    def changed(self, where: Mask, places: Collection[Any], change: Callable[[Format, Ranks], Ranks]) -> Self:
        inputs = self.take(np.flatnonzero(where))
        for name, part in places:
            inputs.columns[name][:, part] = change(self.format_of(name), inputs.columns[name][:, part])
        return inputs

    def _operand(self, name: str) -> Ranks:
        return self.columns[name]

    def _compare(self, relation: Relation, where: Mask) -> Mask:
        fmt, left = self.format_of(relation.left), self.columns[relation.left][where]
        if isinstance(relation.right, Class):  # a number, which beside a complex one has the imaginary part 0
            met = relation.right.contains(fmt.part, left[:, 0])
            is_real = np.isin(left[:, 1:], (0, -1)).all(axis=1)
            met = met | ~is_real if relation.relation == "≠" else met & is_real
            return np.asarray(met & ~self.has_nan(relation.left)[where])
        right = self.columns[relation.right][where]
        if fmt != self.format_of(relation.right):
            left, right = (self._decoded(name)[where, None] for name in (relation.left, relation.right))
        elif isinstance(fmt.part, FloatFormat):
            left, right = np.where(left == -1, 0, left), np.where(right == -1, 0, right)  # −0 equals +0
        met = COMPARE[relation.relation](left, right)
        ordered = ~(self.has_nan(relation.left) | self.has_nan(relation.right))[where]
        return np.asarray(ordered & (met.any(axis=1) if relation.relation == "≠" else met.all(axis=1)))

    def _compute(self, function: Function, numbers: Index) -> tuple[Index, Sequence[Any]]:
        # Neighbours often agree in all that the function takes, as in a grid or a broadcast, and share a value.
        is_new = np.arange(len(numbers)) == 0
        taken = [name for name in self.columns if name in function.takes or EXACT in function.takes]
        for name in taken:
            for part in self.columns[name][numbers].T:
                is_new[1:] |= part[1:] != part[:-1]
        new, constants = numbers[is_new], self._constants()

        def column(name: str) -> Iterable[Any]:
            if name in self.columns:
                return list(self._decoded(name)[new].tolist())
            return self._exact_for(function, new) if name == EXACT else repeat(constants[name], len(new))

        columns = list(map(column, function.takes))
        values = function.each(zip(*columns, strict=True) if columns else [()], lambda at: self.describe(new[at]))
        return numbers, objects(values)[np.cumsum(is_new) - 1]

    def _decoded(self, name: str) -> Any:
        if name not in self._exact:
            self._exact[name] = decode_array(self.format_of(name), self.columns[name])
        return self._exact[name]
