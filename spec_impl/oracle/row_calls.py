"""A row operator's call as rows: which elements make each one, and what the tables accept for the whole array."""

from collections.abc import Mapping
from dataclasses import replace
from math import prod, trunc
from typing import Any

import numpy as np

from spec_impl.calls import Call, Operand, Shape
from spec_impl.formats import DTYPES, Accepted, Format, Index, IntFormat, Ranks, decode_array, encode
from spec_impl.oracle.judge import Judge
from spec_impl.oracle.marking import Expectation
from spec_impl.oracle.permitted import permitted
from spec_impl.oracle.rows import RowInputs, result_length
from spec_impl.spec.model import RESULT
from spec_impl.spec.signature import Signature


def row_axes(signature: Signature, keywords: Mapping[str, Any], rank: int) -> list[int] | None:
    """The axes along which a call's rows lie, in order, or None if x does not have them."""
    axis = keywords.get("axis")
    if axis is None:
        axis = tuple(range(rank)) if signature.operator.takes_all_axes else -1
    listed = [axis] if isinstance(axis, int) else axis
    if not all(-rank <= each < rank for each in listed):
        return None
    axes = sorted({each % rank for each in listed})
    return axes if len(axes) == len(listed) else None


def row_call(signature: Signature, operands: Mapping[str, Operand], keywords: Mapping[str, Any]) -> Call:
    """With the shape that its result should have. A call with a bad axis has none, and gets ()."""
    operator, shape = signature.operator, next(iter(operands.values())).shape
    if operator.is_told_dtype(signature.fmt):
        keywords = {**keywords, "dtype": keywords.get("dtype", "int64")}
    if (axes := row_axes(signature, keywords, len(shape))) is None:
        return Call.of(signature, operands, (), keywords)
    sizes = [result_length(signature, size) if axis in axes else size for axis, size in enumerate(shape)]
    if operator.gives != "row" and not keywords.get("keepdims"):
        sizes = [size for axis, size in enumerate(shape) if axis not in axes]
    return Call.of(signature, operands, tuple(sizes), keywords)


class RowAxes:
    """Turns the arrays of a call into lists of rows, and back."""

    def __init__(self, signature: Signature, call: Call) -> None:
        self.signature, self.call = signature, call
        axes = row_axes(signature, call.keywords, len(next(iter(call.operands.values())).shape))
        assert axes is not None
        self._axes = axes

    @property
    def count_and_length(self) -> tuple[int, int]:
        """Of the rows in one call's operand."""
        shape = next(iter(self.call.operands.values())).shape
        others = [size for axis, size in enumerate(shape) if axis not in self._axes]
        return prod(others), prod(shape[axis] for axis in self._axes)

    def as_rows(self, name: str, array: Ranks) -> Ranks:
        """An operand or an output of all the calls, as (rows, length, parts)."""
        if name in ("dout", RESULT) and self.signature.operator.gives != "row":
            return array.reshape(prod(array.shape[:-1]), 1, array.shape[-1])
        if name in self.signature.operator.per_column:
            return array.repeat(self.count_and_length[0], axis=0)
        axes = [axis + 1 for axis in self._axes]
        kept = array.ndim - 1 - len(axes)
        moved = np.moveaxis(array, axes, range(kept, array.ndim - 1))
        return moved.reshape(prod(moved.shape[:kept]), prod(moved.shape[kept:-1]), array.shape[-1])

    def from_rows(self, name: str, rows: Ranks, shape: Shape) -> Ranks:
        """From (rows, length, ...) to (elements, ...), in the order of the flattened arrays of this shape."""
        rest = rows.shape[2:]
        operator = self.signature.operator
        if name not in operator.per_column and (name not in ("dout", RESULT) or operator.gives == "row"):
            order = [*(axis for axis in range(len(shape)) if axis not in self._axes), *self._axes]
            moved = rows.reshape(len(self.call), *(shape[axis] for axis in order), *rest)
            rows = np.moveaxis(moved, range(1, 1 + len(shape)), [axis + 1 for axis in order])
        return rows.reshape(len(self.call) * prod(shape), *rest)


class CallRows(RowAxes):
    """The rows behind one output of a call. For the gradient of a `per_column` operand, each call has one row."""

    def __init__(self, signature: Signature, call: Call, output: str) -> None:
        super().__init__(signature, call)
        self.output = output
        block = {name: self.as_rows(name, item.ranks) for name, item in call.operands.items()}
        if "dtype" in call.keywords:  # the operands are cast first, and the row is then one of that dtype
            to = DTYPES[str(call.keywords["dtype"])]
            block = {name: _cast(signature.format_of(name), to, ranks) for name, ranks in block.items()}
            signature = replace(signature, fmt=to, result=to)
        self.inputs = RowInputs(signature, output, [block])
        self.judge = Judge(signature.operator.clauses, self.inputs, output)
        # The input for each value of the output, in the output's own order.
        self.numbers: Index = self.from_rows(output, self.inputs.numbers(0), call.outputs[output][1])

    def accepted_by(self, expectation: Expectation) -> Accepted:
        """What one row of a table accepts for each element of the output: anything, where it does not cover it."""
        accepted = expectation.accepted(np.flatnonzero(expectation.covered))
        if not accepted.has_values:
            return accepted.take(np.zeros(len(self.numbers), np.intp))
        return self._in_order(self._anything().replaced(expectation.covered, accepted))

    def accepted(self, flushes: bool) -> Accepted:
        return self._in_order(permitted(self.judge, flushes))

    def _anything(self) -> Accepted:
        return Accepted.anything(self.inputs.format_of(self.output), len(self.inputs))

    def _in_order(self, accepted: Accepted) -> Accepted:
        parts = [accepted.take(numbers) for numbers in self.numbers.T]
        return Accepted.pair(self.call.outputs[self.output][0], *parts) if len(parts) == 2 else parts[0]


def accepted_for_rows(signature: Signature, call: Call, flushes: bool) -> dict[str, Accepted]:
    return {output: CallRows(signature, call, output).accepted(flushes) for output in call.outputs}


def _cast(fmt: Format, to: Format, ranks: Ranks) -> Ranks:
    if fmt == to:
        return ranks
    exact: list[Any] = decode_array(fmt, ranks).ravel().tolist()
    cast = [encode(to, trunc(value) if isinstance(to, IntFormat) else value) for value in exact]
    return np.array(cast, np.int64).reshape(*ranks.shape[:-1], to.parts)
