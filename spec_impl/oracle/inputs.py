"""A numbered list of inputs, and what the rows of a table say about each. One input has one value of an output."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any, Self

import numpy as np

from spec_impl.exact.enclosures import UnsettledError
from spec_impl.exact.numbers import Ball
from spec_impl.formats import Accepted, Complex, Exact, FloatFormat, Format, Index, Mask, Ranks, Real, range_around
from spec_impl.oracle.exact_values import ExactValues, estimates_of, ulp_of
from spec_impl.oracle.reference import Function, ReferenceCodeError, kind_of_value, reference_of
from spec_impl.spec.cells import Cell, Computed, Input, OperandValue, Pair, Raises, Relation, Term
from spec_impl.spec.classes import Class, Ranges
from spec_impl.spec.model import RESULT, ClauseRow
from spec_impl.spec.signature import Signature

Operands = Mapping[str, Ranks]
EXACT = "result"  # the name by which a function takes the exact value of the output that it is about


class NoValueError(ReferenceCodeError):
    """The reference gives an infinity or a NaN, and the dtype is an integer."""


class Inputs(ABC):
    def __init__(self, signature: Signature, names: Collection[str]) -> None:
        self.signature, self.names = signature, list(names)  # the operands, and `dout` for a gradient
        self._reference = reference_of(signature.operator)
        self._values: dict[Function, tuple[Mask, Any]] = {}
        self._functions: dict[tuple[str, str], Function] = {}
        self._subjects: dict[Function, str] = {}  # the output of each function that takes its exact value
        self._exact_values: dict[str, ExactValues] = {}

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def describe(self, number: int) -> str:
        """The operands' values, for a message."""

    @abstractmethod
    def in_cell(self, name: str, cell: Cell) -> Mask: ...

    @abstractmethod
    def subnormal_places(self) -> Mapping[Hashable, Mask]:
        """For each place in an input that can be flushed by itself, the inputs that have a subnormal there."""

    @abstractmethod
    def changed(self, where: Mask, places: Collection[Any], change: Callable[[Format, Ranks], Ranks]) -> Self:
        """The inputs in `where`, with the values in some of those places changed."""

    @abstractmethod
    def _operand(self, name: str) -> Ranks:
        """For each input, the operand's value that stands beside the output's."""

    @abstractmethod
    def _compare(self, relation: Relation, where: Mask) -> Mask: ...

    @abstractmethod
    def _compute(self, function: Function, numbers: Index) -> tuple[Index, Sequence[Any]]:
        """The function's values for at least these inputs, and the numbers of the inputs that they are for."""

    def format_of(self, name: str) -> Format:
        return self.signature.judged_format_of(name)

    def covered_by(self, row: ClauseRow) -> Mask:
        covered = np.ones(len(self), bool)
        for name, cell in row.inputs.items():
            covered &= self.in_cell(name, cell)
        for condition in row.conditions:
            if isinstance(condition.test, Relation):
                met = self._compare(condition.test, covered)
            else:
                function = self.function(str(condition.test), row.output)
                met = np.array(self._typed(function, covered, {bool}, "a condition must return a bool"), bool)
            covered[covered] = ~met if condition.inverted else met
        return covered

    def accepted_by(self, row: ClauseRow, where: Mask) -> Accepted:
        """The values that `row` accepts, for the inputs in `where` only."""
        accepted = self.accepted_by_terms(row.results, row.output, where)
        return self._within_limit(accepted, row.output, where) if self.is_limited(row) else accepted

    def accepted_by_terms(self, terms: Sequence[Term], output: str, where: Mask) -> Accepted:
        fmt = self.format_of(output)
        nothing = np.empty((np.count_nonzero(where), 0, fmt.parts), np.int64)
        each = [self._accepted(term, output, where) for term in terms if not isinstance(term, Raises)]
        accepted = Accepted.union([Accepted(fmt, nothing, nothing), *each])
        return accepted if output == RESULT else accepted.either_zero()

    def is_limited(self, row: ClauseRow) -> bool:
        """Whether the user's limit on the error takes the place of the row's tolerance."""
        is_float = isinstance(self.format_of(row.output).part, FloatFormat)
        return self.signature.terms.ulp is not None and row.rounds_reference and is_float

    def _within_limit(self, by_row: Accepted, output: str, where: Mask) -> Accepted:
        """Near underflow the row's own rule stays beside the limit. Zeros, infinities and NaNs have only the row's."""
        fmt, size = by_row.fmt, self.exact_values(output, where).size
        assert isinstance(fmt.part, FloatFormat) and self.signature.terms.ulp
        if not (chosen := where & (size > 0)).any():
            return by_row
        limit = Real.of(self.signature.terms.ulp)
        distances = [limit * ulp for ulp in ulp_of(fmt.part, size[chosen]).tolist()]
        limited = by_row.replaced(chosen[where], _around(fmt, self.exact(output, chosen), None, distances))
        is_small = ~self.is_normal(output, where)[where]
        return limited.replaced(is_small, Accepted.union([limited, by_row]).take(np.flatnonzero(is_small)))

    def is_normal(self, output: str, where: Mask) -> Mask:
        """The inputs in `where` whose exact value is a normal float, and that have no subnormal operand."""
        has_subnormal = np.any(list(self.subnormal_places().values()), axis=0)
        return np.asarray(where & self.exact_values(output, where).is_normal & ~has_subnormal)

    def rounded(self, output: str, where: Mask) -> Ranks:
        """The exact values' ranks, for all the inputs. They mean nothing outside `where`."""
        known = np.zeros((len(self), self.format_of(output).parts), np.int64)
        known[where] = self.computed(Computed(), output, where).high[:, 0]
        return known

    def exact_values(self, output: str, where: Mask) -> ExactValues:
        """Returns the exact values of an output that is a float. They are known at least for the inputs in `where`."""
        if output not in self._exact_values:
            self._exact_values[output] = ExactValues(self.format_of(output), len(self))
        known = self._exact_values[output]
        if (missing := where & ~known.is_known).any():
            values = self.exact(output, missing)
            known.learn(missing, list(map(Real.of, values)) if bool in set(map(type, values)) else values)  # type: ignore[arg-type]
        return known

    def has_reference(self, output: str) -> bool:
        return self._reference.defines(self.signature.operator, output)

    def exact(self, output: str, where: Mask) -> list[Exact | bool]:
        """The reference's unrounded values of an output, for the inputs in `where`."""
        is_complex = self.format_of(output).parts == 2
        types, what = ({Real, Ball, bool, Complex}, "one") if is_complex else ({Real, Ball, bool}, "one real")
        return self._typed(self.function(output=output), where, types, f"the result is {what} number")

    def most_bits(self, output: str) -> int:
        """The length of the longest ratio among the output's exact values that have been needed so far."""
        function = self._functions.get(("", output))
        values = self._values[function][1] if function in self._values else ()
        return max((value.top.bit_length() for value in values if type(value) is Real), default=0)

    def function(self, name: str = "", output: str = "") -> Function:
        """A function of the reference by its name, or else the one that defines the output."""
        if (name, output) not in self._functions:
            available = [*self.names, *self._constants()]
            if name:
                found = self._reference.function(name, [*available, EXACT])
                if EXACT in found.takes:  # its values differ from one output to another
                    found = replace(found)
                    self._subjects[found] = output
            else:
                found = self._reference.function_for(self.signature.operator, output, available)
            self._functions[name, output] = found
        return self._functions[name, output]

    def _exact_for(self, function: Function, numbers: Index) -> list[Any]:
        """What a function that takes the exact value gets, for these inputs in rising order."""
        where = np.zeros(len(self), bool)
        where[numbers] = True
        return self.exact(self._subjects[function], where)

    def _constants(self) -> dict[str, Any]:
        """What a function can take that is the same for every input."""
        signature = self.signature
        arguments = {
            name: Real.of(item) if isinstance(item, float) else item for name, item in signature.arguments.items()
        }
        return {"fmt": signature.fmt.part, **({"to": signature.to} if signature.to else {}), **arguments}

    def _evaluate(self, function: Function, where: Mask) -> list[Any]:
        """The reference is slow, so each value is computed once, and only when it is needed."""
        if function not in self._values:
            self._values[function] = np.zeros(len(self), bool), np.empty(len(self), object)
        done, values = self._values[function]
        if len(missing := np.flatnonzero(where & ~done)):
            numbers, computed = self._compute(function, missing)
            values[numbers], done[numbers] = computed, True
        return list(values[where].tolist())

    def _typed(self, function: Function, where: Mask, types: set[type], help: str) -> list[Any]:
        values = self._evaluate(function, where)
        if not set(map(type, values)) <= types:
            position = next(position for position, value in enumerate(values) if type(value) not in types)
            raise function.wrong_type(kind_of_value(values[position]), self._describe_among(where, position), help)
        return values

    def _describe_among(self, where: Mask, position: int) -> str:
        return self.describe(int(np.flatnonzero(where)[position]))

    def _accepted(self, term: Term, output: str, where: Mask) -> Accepted:
        fmt = self.format_of(output)
        match term:
            case Pair(real, imag):
                return Accepted.pair(fmt, self._accepted(real, output, where), self._accepted(imag, output, where))
            case Class():
                ends = np.array(_joined(term.ranges(fmt.part), fmt), np.int64).reshape(-1, 1, 2)
                ends = np.broadcast_to(ends, (int(where.sum()), *ends.shape))
                accepted = Accepted(fmt, ends[..., 0], ends[..., 1])
                return Accepted.pair(fmt, accepted, accepted) if fmt.parts == 2 else accepted
            case OperandValue(name, absolute, negated):
                ranks = self._operand(name)[where]
                if absolute:
                    ranks = np.where(ranks < fmt.part.zero, fmt.part.negate(ranks), ranks)
                return Accepted.exactly(fmt, (fmt.part.negate(ranks) if negated else ranks)[:, None])
        assert isinstance(term, Computed)
        return self.computed(term, output, where)

    def computed(self, term: Computed, output: str, where: Mask) -> Accepted:
        """What a function's values accept, with the term's tolerance."""
        if not term.function and isinstance(self.format_of(output).part, FloatFormat):
            with suppress(UnsettledError):  # the long way names the input
                if term.distance is None:
                    return self.exact_values(output, where).accepted(where, term.ulps)
                return self._within_distance(term, output, where)
        return self._rigorously(term, output, where)

    def distances(self, term: Computed, output: str, where: Mask) -> list[Real]:
        if isinstance(term.distance, str):
            function = self.function(term.distance, output)
            return self._typed(function, where, {Real, Ball}, "a distance is one real number")
        assert term.distance is not None
        return [Real.of(term.distance)] * int(np.count_nonzero(where))

    def _within_distance(self, term: Computed, output: str, where: Mask) -> Accepted:
        """Returns the floats within the term's distance. It goes by estimates, where those leave no doubt."""
        known = self.exact_values(output, where)
        accepted, is_certain = known.within(where, estimates_of(self.distances(term, output, where)))
        if is_certain.all():
            return accepted
        doubtful = where.copy()
        doubtful[where] = ~is_certain
        return accepted.replaced(~is_certain, self._rigorously(term, output, doubtful))

    def _rigorously(self, term: Computed, output: str, where: Mask) -> Accepted:
        fmt, function = self.format_of(output), self.function(term.function, output)
        values = self._choices(function, where) if term.function else self.exact(output, where)
        distances = None if term.distance is None else self.distances(term, output, where)
        try:
            return _around(fmt, values, term.ulps, distances)
        except (UnsettledError, ZeroDivisionError):
            pass
        for position, value in enumerate(values):  # which input was it?
            try:
                _around(fmt, [value], term.ulps, distances and distances[position : position + 1])
            except UnsettledError as error:
                raise function.failed(error, self._describe_among(where, position)) from None
            except ZeroDivisionError:
                at = self._describe_among(where, position)
                raise NoValueError(f"{function.place}: {function.title} has no value in {fmt.name} at {at}") from None
        raise AssertionError("the values fail together, and not alone")

    def _choices(self, function: Function, where: Mask) -> list[Any]:
        """A named function may give a list of values for an input, any of which is accepted."""
        values = self._evaluate(function, where)
        for position, value in enumerate(values):
            if type(value) is list and (not value or list in map(type, value)):
                raise function.wrong_type(kind_of_value(value), self._describe_among(where, position))
        return values


def in_any(fmt: Format, ranks: Ranks, inputs: Sequence[Input]) -> Mask:
    """Which values are in one of a cell's classes. The last axis has the parts."""
    inside = np.zeros(ranks.shape[:-1], bool)
    for classes in inputs:
        if len(classes) > fmt.parts:
            continue
        parts = (classes[part % len(classes)].contains(fmt.part, ranks[..., part]) for part in range(fmt.parts))
        inside |= np.logical_and.reduce(list(parts))
    return inside


def objects(values: Sequence[Any]) -> Any:
    """An array of the values, in which a list stays one element."""
    return np.fromiter(values, object, len(values))


def _around(fmt: Format, values: list[Any], ulps: int | None, distances: Sequence[Real] | None) -> Accepted:
    """Each value is a number, a bool or a list of alternatives."""
    types = set(map(type, values))
    if types == {bool} and fmt.name == "bool" and distances is None:
        return Accepted.exactly(fmt, np.array(values, np.int64)[:, None, None], ulps)
    if distances is None and not types & {bool, list}:
        return Accepted.rounded(fmt, values, ulps)
    if distances is not None:
        keys = list(zip(map(id, values), map(id, distances), strict=True))  # a long row often repeats a few
        ranges = {
            key: [[range_around(fmt.part, part, distance) for part in _parts(fmt, each)] for each in _numbers(value)]
            for key, (value, distance) in dict(zip(keys, zip(values, distances, strict=True), strict=True)).items()
        }
        numbers = {key: number for number, key in enumerate(ranges)}
        return Accepted.from_ranges(fmt, list(ranges.values())).take([numbers[key] for key in keys])
    choices = [list(_numbers(value)) for value in values]
    # A shorter list repeats its first.
    counts = np.array(list(map(len, choices)))[:, None]
    places = np.arange(counts.max())
    index = np.cumsum(counts, axis=0) - counts + np.where(places < counts, places, 0)
    flat = Accepted.rounded(fmt, list(chain.from_iterable(choices)), ulps)
    return Accepted(fmt, flat.low[index, 0], flat.high[index, 0])


def _numbers(value: Any) -> Iterator[Exact]:
    return (Real.of(item) if type(item) is bool else item for item in (value if type(value) is list else [value]))


def _parts(fmt: Format, value: Exact) -> Sequence[Real]:
    return Complex.of(value).parts if fmt.parts == 2 else value.parts[:1]


def _joined(ranges: Ranges, fmt: Format) -> Ranges:
    """Ranges that touch as one: the two zeros, and the NaNs at the two ends of the order."""
    if len(ranges) > 1 and (ranges[0][0], ranges[-1][1]) == fmt.part.ends:
        ranges = [(ranges[-1][0], ranges[0][1]), *ranges[1:-1]]
    joined = ranges[:1]
    for low, high in ranges[1:]:
        if low == joined[-1][1] + 1:
            low = joined.pop()[0]
        joined.append((low, high))
    return joined
