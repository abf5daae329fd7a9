"""A list of inputs to an elementwise operator, and what the rows of its clauses say about each."""

import inspect
import operator as builtin
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Any

import numpy as np

from spec_impl import reference
from spec_impl.check.accepted import Accepted, Index, from_ranges, range_around
from spec_impl.formats import FloatFormat, Format, Mask, Ranks, Real, decode_array, encode_all
from spec_impl.spec.cells import Comparison, Computed, Condition, Input, OperandValue, Pair, Raises, Term
from spec_impl.spec.classes import Class, Ranges
from spec_impl.spec.model import RESULT, Operator, Row

_RELATIONS = {"=": builtin.eq, "≠": builtin.ne, "<": builtin.lt, "≤": builtin.le, ">": builtin.gt, "≥": builtin.ge}


@dataclass(frozen=True, eq=False)
class Signature:
    """An operator in one dtype. A cast has a signature for each dtype that it casts to."""

    operator: Operator
    fmt: Format
    to: Format | None = None

    @staticmethod
    def all_of(operator: Operator, fmt: Format) -> list["Signature"]:
        return [Signature(operator, fmt, to if operator.is_cast else None) for to in operator.result_formats(fmt)]

    def __str__(self) -> str:
        return f"{self.operator.name} {self.dtypes}"

    @property
    def dtypes(self) -> str:
        return f"{self.fmt.name} to {self.to.name}" if self.to else self.fmt.name

    @property
    def result(self) -> Format:
        return self.to or self.operator.result_formats(self.fmt)[0]

    def has(self, row: Row) -> bool:
        return (self.fmt, self.to) in row.casts if self.to else self.fmt in row.dtypes

    def format_of(self, name: str) -> Format:
        """Of an operand, `dout`, or an output."""
        return self.result if name in ("dout", RESULT) else self.fmt


class Inputs:
    def __init__(self, signature: Signature, columns: Mapping[str, Ranks]) -> None:
        self.signature = signature
        self.columns = columns  # (n, parts) for each operand, and for `dout` in a gradient's inputs
        self._values: dict[str, tuple[Mask, Any]] = {}
        self._exact: dict[str, Any] = {}

    @staticmethod
    def from_table(signature: Signature, names: Iterable[str], table: Ranks) -> "Inputs":
        """From a row for each input, with the parts of all its operands side by side."""
        parts = {name: signature.format_of(name).parts for name in names}
        columns = np.split(table, np.cumsum(list(parts.values()))[:-1], axis=1)
        return Inputs(signature, dict(zip(parts, columns, strict=True)))

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def take(self, index: Index | list[int]) -> "Inputs":
        return Inputs(self.signature, {name: column[index] for name, column in self.columns.items()})

    def covered_by(self, row: Row) -> Mask:
        covered = np.ones(len(self), bool)
        for name, cell in row.inputs.items():
            covered &= np.any([self._in_class(name, item) for item in cell], axis=0)
        for condition in row.conditions:
            covered[covered] = self._meets(condition, covered)
        return covered

    def accepted_by(self, row: Row, where: Mask) -> Accepted:
        """The values that `row` accepts, for the inputs in `where` only."""
        fmt = self.signature.format_of(row.output)
        nothing = np.empty((np.count_nonzero(where), 0, fmt.parts), np.int64)
        terms = [self._accepted(term, row.output, where) for term in row.results if not isinstance(term, Raises)]
        accepted = Accepted.union([Accepted(fmt, nothing, nothing), *terms])
        return accepted if row.output == RESULT else accepted.either_zero()

    def evaluate(self, function: str, where: Mask) -> list[Any]:
        """A reference function's value for the inputs in `where`. Each is computed once."""
        done, values = self._values.setdefault(function, (np.zeros(len(self), bool), np.empty(len(self), object)))
        if len(missing := np.flatnonzero(where & ~done)):
            compute = reference.functions()[function]
            names = list(inspect.signature(compute).parameters)
            formats = {"fmt": self.signature.fmt.part} | ({"to": self.signature.to} if self.signature.to else {})
            # Neighbours often agree in all that the function takes, as in a grid or a broadcast, and share a value.
            is_new = np.arange(len(missing)) == 0
            for part in (part[missing] for name in names if name not in formats for part in self.columns[name].T):
                is_new[1:] |= part[1:] != part[:-1]
            new = missing[is_new]
            arguments = [
                repeat(formats[name], len(new)) if name in formats else self._decoded(name)[new].tolist()
                for name in names
            ]
            computed = np.fromiter(map(compute, *arguments) if arguments else [compute()], object, len(new))
            values[missing], done[missing] = computed[np.cumsum(is_new) - 1], True
        return list(values[where].tolist())

    def _decoded(self, name: str) -> Any:
        if name not in self._exact:
            self._exact[name] = decode_array(self.signature.format_of(name), self.columns[name])
        return self._exact[name]

    def _in_class(self, name: str, classes: Input) -> Mask:
        fmt, column = self.signature.format_of(name), self.columns[name]
        inside = np.full(len(self), len(classes) <= fmt.parts)
        for part, values in enumerate(column.T):
            within = np.zeros(len(self), bool)
            for low, high in classes[part % len(classes)].ranges(fmt.part):
                within |= (low <= values) & (values <= high)
            inside &= within
        return inside

    def _meets(self, condition: Condition, where: Mask) -> Mask:
        test = condition.test
        if not isinstance(test, Comparison):
            met = np.array(self.evaluate(test, where), bool)
        else:
            part = self.signature.fmt.part
            left, right = self.columns[test.left][where], self.columns[test.right][where]
            ordered = ~(part.is_nan(left) | part.is_nan(right)).any(axis=1)
            if isinstance(part, FloatFormat):
                left, right = left + (left == -1), right + (right == -1)  # −0 equals +0
            met = _RELATIONS[test.relation](left, right)
            met = ordered & (met.any(axis=1) if test.relation == "≠" else met.all(axis=1))
        return ~met if condition.inverted else met

    def _accepted(self, term: Term, output: str, where: Mask) -> Accepted:
        fmt = self.signature.format_of(output)
        match term:
            case Pair(real, imag):
                return Accepted.pair(self._accepted(real, output, where), self._accepted(imag, output, where))
            case Class():
                ranges = term.ranges(fmt.part)
                if len(ranges) > 1 and (ranges[0][0], ranges[-1][1]) == fmt.part.ends:
                    ranges = [(ranges[-1][0], ranges[0][1]), *ranges[1:-1]]
                ends = np.array(_joined(ranges), np.int64).reshape(-1, 1, 2)
                ends = np.broadcast_to(ends, (int(where.sum()), *ends.shape))
                accepted = Accepted(fmt, ends[..., 0], ends[..., 1])
                return Accepted.pair(accepted, accepted) if fmt.parts == 2 else accepted
            case OperandValue(name, absolute, negated):
                ranks = self.columns[name][where]
                ranks = np.where(absolute & (ranks < 0), fmt.part.negate(ranks), ranks)
                return Accepted.exactly(fmt, (fmt.part.negate(ranks) if negated else ranks)[:, None])
        assert isinstance(term, Computed)
        return self._computed(term, output, where)

    def _computed(self, term: Computed, output: str, where: Mask) -> Accepted:
        fmt = self.signature.format_of(output)
        results = self.evaluate(term.function or self.signature.operator.reference_name(output), where)
        if term.distance is None:
            return Accepted.exactly(fmt, _encode_choices(fmt, results), term.ulps)
        choices = [[Real.of(item) if isinstance(item, int) else item for item in _listed(each)] for each in results]
        distance = term.distance
        distances = self.evaluate(distance, where) if isinstance(distance, str) else [Real.of(distance)] * len(choices)
        return from_ranges(
            fmt,
            [
                [[range_around(fmt.part, part, reach) for part in value.parts] for value in values]
                for values, reach in zip(choices, distances, strict=True)
            ],
        )


def _encode_choices(fmt: Format, results: list[Any]) -> Ranks:
    """(n, alternatives, parts), from a value or a list for each input. A shorter list repeats its first."""
    if list not in map(type, results):
        return encode_all(fmt, results)[:, None]
    choices = list(map(_listed, results))
    counts = np.array(list(map(len, choices)))[:, None]
    places = np.arange(counts.max())
    starts = np.cumsum(counts, axis=0) - counts
    index: Index = starts + places * (places < counts)
    return encode_all(fmt, list(chain.from_iterable(choices)))[index]


def _listed(result: Any) -> list[Any]:
    return result if isinstance(result, list) else [result]


def _joined(ranges: Ranges) -> Ranges:
    """Ranges that touch, such as the two zeros, as one."""
    joined = ranges[:1]
    for low, high in ranges[1:]:
        if low == joined[-1][1] + 1:
            low = joined.pop()[0]
        joined.append((low, high))
    return joined
