"""A row operator's call as rows: which elements make each one, and which of the rows are the same."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from math import prod
from string import ascii_lowercase
from typing import Any, Generic, TypeVar

import numpy as np

from spec_impl.calls import Call, Frame, Operand, Shape
from spec_impl.formats import Format, Index, Ranks
from spec_impl.oracle.estimates import Numbers
from spec_impl.oracle.inputs import Operands
from spec_impl.oracle.rows import result_length, row_length
from spec_impl.spec.model import RESULT
from spec_impl.spec.signature import Signature

Known = TypeVar("Known")

_LONG = 2**6  # elements in a row
_MOST_RECENT = 8  # blocks of one length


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


def row_frame(signature: Signature, shape: Shape) -> Frame:
    operator, names = signature.operator, tuple(ascii_lowercase[: len(shape)])
    axes = {name: names[-1:] if name in operator.per_column else names for name in operator.operands}
    return Frame(axes, dict(zip(names, shape, strict=True)))


def row_call(signature: Signature, operands: Mapping[str, Operand], keywords: Mapping[str, Any]) -> Call:
    """Returns the call, with the shape that its result should have. One with a bad axis gets (), and has no frame."""
    operator, shape = signature.operator, next(iter(operands.values())).shape
    if operator.is_told_dtype(signature.fmt):
        keywords = {**keywords, "dtype": keywords.get("dtype", "int64")}
    if (axes := row_axes(signature, keywords, len(shape))) is None:
        return Call.of(signature, operands, (), keywords)
    sizes = [result_length(signature, size) if axis in axes else size for axis, size in enumerate(shape)]
    if operator.gives != "row" and not keywords.get("keepdims"):
        sizes = [size for axis, size in enumerate(shape) if axis not in axes]
    return replace(Call.of(signature, operands, tuple(sizes), keywords), frame=row_frame(signature, shape))


class RowAxes:
    """Turns the arrays of a call into lists of rows, and back."""

    def __init__(self, signature: Signature, call: Call) -> None:
        self.signature, self.call = signature, call
        axes = row_axes(signature, call.keywords, len(call.first.shape))
        assert axes is not None
        self._axes = axes

    @property
    def count_and_length(self) -> tuple[int, int]:
        """The number and the length of the rows in one call's operand."""
        shape = self.call.first.shape
        others = [size for axis, size in enumerate(shape) if axis not in self._axes]
        return prod(others), prod(shape[axis] for axis in self._axes)

    def as_rows(self, name: str, array: Numbers) -> Numbers:
        """An operand or an output of all the calls, as (rows, length, parts)."""
        if name in ("dout", RESULT) and self.signature.operator.gives != "row":
            return array.reshape(prod(array.shape[:-1]), 1, array.shape[-1])
        if name in self.signature.operator.per_column:
            return array.repeat(self.count_and_length[0], axis=0)
        axes = [axis + 1 for axis in self._axes]
        kept = array.ndim - 1 - len(axes)
        moved = np.moveaxis(array, axes, range(kept, array.ndim - 1))
        return moved.reshape(prod(moved.shape[:kept]), prod(moved.shape[kept:-1]), array.shape[-1])

    def from_rows(self, name: str, rows: Numbers, shape: Shape) -> Numbers:
        """From (rows, length, ...) to (elements, ...), in the order of the flattened arrays of this shape."""
        rest = rows.shape[2:]
        operator = self.signature.operator
        if name not in operator.per_column and (name not in ("dout", RESULT) or operator.gives == "row"):
            order = [*(axis for axis in range(len(shape)) if axis not in self._axes), *self._axes]
            moved = rows.reshape(len(self.call), *(shape[axis] for axis in order), *rest)
            rows = np.moveaxis(moved, range(1, 1 + len(shape)), [axis + 1 for axis in order])
        return rows.reshape(len(self.call) * prod(shape), *rest)

    def distinct(self) -> tuple["Rows", Index]:
        """The rows of all the calls, each once, and which of those each row is."""
        count, per_column = self.count_and_length[0], self.signature.operator.per_column
        arrays = {
            name: item.ranks if name in per_column else self.as_rows(name, item.ranks)
            for name, item in self.call.operands.items()
        }
        repeats = {name: count if name in per_column else 1 for name in arrays}
        lines = {name: _as_bytes(item.fmt, arrays[name]) for name, item in self.call.operands.items()}
        keys = [np.repeat(lines[name], repeats[name]).tolist() for name in arrays]
        numbers: dict[tuple[bytes, ...], int] = {}
        kinds = np.array([numbers.setdefault(key, len(numbers)) for key in zip(*keys, strict=True)], np.intp)
        firsts = np.unique(kinds, return_index=True)[1]
        block = {name: ranks[firsts // max(repeats[name], 1)] for name, ranks in arrays.items()}
        return Rows(block, list(numbers)), kinds


def _as_bytes(fmt: Format, rows: Ranks) -> Numbers:
    """An object for each row. It is no wider than the dtype, since long rows are slow to hash."""
    if not rows.size:
        return np.full(len(rows), b"", object)
    narrow = np.ascontiguousarray(rows, f"int{np.dtype(fmt.part.carrier).itemsize * 8}").reshape(len(rows), -1)
    return narrow.view(f"V{narrow[0].nbytes}").ravel().astype(object)


@dataclass(frozen=True, eq=False)
class Rows:
    """Different rows of one length."""

    block: Operands  # each is (rows, length, parts), and `dout` is like the result
    keys: list[tuple[bytes, ...]]  # the values of each row

    @property
    def length(self) -> int:
        return row_length(self.block)

    def take(self, chosen: Index) -> "Rows":
        return Rows({name: ranks[chosen] for name, ranks in self.block.items()}, [self.keys[row] for row in chosen])


class RowMemory(Generic[Known]):
    """Remembers what was worked out for recent blocks of rows, since other layouts of them often follow."""

    def __init__(self, work_out: Callable[[Operands], Known]) -> None:
        self._work_out = work_out
        self._recent: dict[int, list[tuple[dict[tuple[bytes, ...], int], Known]]] = {}

    def find(self, rows: Rows) -> tuple[Known, Index]:
        """Returns what is known of a block that has these rows, and where each is in that block."""
        recent = self._recent.setdefault(min(rows.length, _LONG), [])
        found = next((item for item in recent if all(key in item[0] for key in rows.keys)), None)
        if not found:
            del recent[_MOST_RECENT if rows.length < _LONG else 0 :]  # long rows take much memory
            found = {key: place for place, key in enumerate(rows.keys)}, self._work_out(rows.block)
            recent.insert(0, found)
        places, known = found
        return known, np.array([places[key] for key in rows.keys], np.intp)
