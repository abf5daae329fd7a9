"""Calls on ordinary data that stand for a call of any size, and the error that the MUSTs permit in each element."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from spec_impl.allowances import NOTHING
from spec_impl.calls import Call, Frame, Operand, Shape, unused
from spec_impl.check import deciding_check
from spec_impl.errors import UsageError
from spec_impl.explain.formulas import without_place
from spec_impl.formats import FLOAT32, Accepted, FloatFormat, Format, Index, Mask, Ranks
from spec_impl.generate import Costs, absent
from spec_impl.oracle import (
    CallTables,
    Contraction,
    ElementInputs,
    Estimate,
    Judge,
    Numbers,
    OutputMarks,
    OutsideDomainError,
    RowAxes,
    RowInputs,
    any_of,
    array_call,
    as_numbers,
    enclose_rows,
    expected_of_contraction,
    floats_of,
    formula_call,
    formula_work,
    has_formula,
    judge_of_rows,
    nearest_ranks,
    ranks_near,
    row_axes,
    row_frame,
    unrounded_results,
)
from spec_impl.spec.model import BY_ELEMENT, RESULT, Kind
from spec_impl.spec.shapes import size_of
from spec_impl.spec.signature import Signature

_ELEMENTS = 1024  # of an elementwise operator, whose bound is the same at any size
_USUAL_ELEMENTS, _USUAL_WORK = 2**16, 2**22  # above these, the sizes that do not change the bound are cut
_MOST_ELEMENTS, _MOST_WORK = 2**23, 2**30
_MOST_COST = 2**23  # of a formula, in the units of a check's budget. It takes a few seconds.
_USUAL_EXACT, _MOST_EXACT = 2**10, 2**14  # elements of rows that the exact reference gets, which is slow
_ENOUGH_RESULTS, _MOST_DRAWS = 256, 16
_FORMULA = "conventions.formula"


class Data(NamedTuple):
    draw: Callable[[Generator, Shape], Numbers]
    extremes: tuple[float, ...]  # which a large array has, and a small sample may lack


# Each is named as torch would draw it. An operator gets the first that suits it.
DATA = {
    "randn": Data(lambda rng, shape: rng.standard_normal(shape), (-6, -1e-6, 1e-6, 6)),
    "rand": Data(lambda rng, shape: rng.uniform(1e-6, 0.996, shape), (1e-6, 0.996)),  # 1 is not among them in bfloat16
    "1 + rand": Data(lambda rng, shape: rng.uniform(1, 2, shape), (1, 2)),
    "1 + randn / 64": Data(lambda rng, shape: 1 + rng.standard_normal(shape) / 64, (0.9, 1.1)),
}


class Bounds(NamedTuple):
    """The values of one output's elements, and how far a result may be from each."""

    value: Numbers
    error: Numbers  # infinite where there is no bound
    clauses: tuple[str, ...]
    has_choices: bool = False  # whether a clause accepts results that are not near each other


@dataclass(frozen=True)
class Sampler:
    signature: Signature
    frame: Frame
    keywords: Mapping[str, Any]
    data: str = "randn"

    def data_of(self, name: str) -> str:
        """How an operand is drawn, in torch's words. A float with dtypes of its own is a scale."""
        operator, fmt = self.signature.operator, self.signature.format_of(name)
        if name in operator.indices:
            return f"randint({size_of(operator.indices[name], self.frame.sizes)})"
        if not isinstance(fmt, FloatFormat):
            return "randint(2)" if fmt.name == "bool" else "randint(1, 8)"
        return "1 + rand" if name in operator.own_dtypes and name not in operator.may_share_dtype else self.data

    def call(self, rng: Generator) -> Call:
        drawn = {name: self._drawn(name, rng) for name in self.frame.axes}
        if self.signature.operator.kind in BY_ELEMENT:
            floats = {name: item.fmt for name, item in drawn.items() if isinstance(item.fmt, FloatFormat)}
            meetings = np.array(list(product(*(DATA[self.data_of(name)].extremes for name in floats))), float)
            for (name, fmt), column in zip(floats.items(), meetings.T, strict=True):
                drawn[name].ranks[0, : len(column), 0] = ranks_near(fmt, column[: self.frame.sizes["n"]])
        return self._call(drawn)

    def with_telling_data(self) -> "Sampler":
        """Chooses data in the operator's domain, on which no result overflows float16 and most exceed their bound."""
        signature, operator = self.signature, self.signature.operator
        if operator.kind not in (Kind.ELEMENTWISE, Kind.ROW) or not isinstance(signature.fmt, FloatFormat):
            return self
        if FLOAT32 in operator.dtypes:  # so that every dtype gets the same
            signature = replace(signature, fmt=FLOAT32, result=operator.result_formats(FLOAT32)[0])
        frame = Frame(dict.fromkeys(operator.operands, ("n",)), {"n": 512 if operator.kind is Kind.ROW else 80})
        for data in DATA:
            bounds = _bounds(signature, Sampler(signature, frame, {}, data).call(np.random.default_rng(0)))[RESULT]
            sizes = np.abs(bounds.value)
            if sizes.max() <= np.finfo(np.float16).max and np.mean(bounds.error > sizes) < 0.5:
                return replace(self, data=data)
        return self

    def bounds(self) -> dict[str, Bounds]:
        """Returns each output's bounds, from as many calls as it takes to see how its elements vary."""
        small, rng = self._smaller(), np.random.default_rng(0)
        try:
            found = [_bounds(self.signature, small.call(rng))]
            draws = small._draws(len(next(iter(found[0].values())).value))
            found += [_bounds(self.signature, small.call(rng)) for _ in range(draws - 1)]
        except OutsideDomainError as error:
            raise UsageError(f"{self.signature.operator.name} has no bound here: {without_place(error)}") from None
        return {output: _joined([each[output] for each in found]) for output in found[0]}

    def _draws(self, results: int) -> int:
        """The calls to make, if each has so many results. One call has enough rows."""
        if self.signature.operator.kind is Kind.ROW:
            return 1
        return min(_ENOUGH_RESULTS // results, _MOST_DRAWS, _MOST_DRAWS * _USUAL_ELEMENTS // _elements(self.frame))

    def _drawn(self, name: str, rng: Generator) -> Operand:
        operator, fmt, shape = self.signature.operator, self.signature.format_of(name), self.frame.shape_of(name)
        if isinstance(fmt, FloatFormat):
            return Operand(fmt, ranks_near(fmt, DATA[self.data_of(name)].draw(rng, (1, *shape, 1))))
        least, limit = (0, 2) if fmt.name == "bool" else (1, 8)
        if name in operator.indices:
            least, limit = 0, size_of(operator.indices[name], self.frame.sizes)
        return Operand(fmt, nearest_ranks(fmt, rng.integers(least, limit, (1, *shape))))

    def _call(self, drawn: Mapping[str, Operand]) -> Call:
        signature, operands = self.signature, {}
        for name in signature.operator.operands:
            fmt = signature.format_of(name)
            operands[name] = drawn.get(name) or absent(signature, name, Operand(fmt, unused(fmt, (1,))))
        if signature.operator.kind in BY_ELEMENT:
            return Call.of(signature, operands, next(iter(operands.values())).shape, {})
        if signature.operator.kind is Kind.ARRAY:
            return formula_call(signature, self.frame, operands, self.keywords)
        call = array_call(signature, self.frame, operands, self.keywords)
        assert call
        return call

    def _smaller(self) -> "Sampler":
        """Returns a sampler that has the same bounds, and is no larger than it must be."""
        operator, frame = self.signature.operator, self.frame
        if operator.kind in BY_ELEMENT:
            return replace(self, frame=Frame(dict.fromkeys(operator.operands, ("n",)), {"n": _ELEMENTS}))
        if operator.kind is Kind.ROW:
            return self._as_rows()
        for _ in range(2):  # a size may come free once another is 1, as the heads in a group do
            free = replace(self, frame=frame)._free_sizes() if _is_large(frame) else []
            while _is_large(frame) and (names := [name for name in free if frame.sizes[name] > 1]):
                name = max(names, key=lambda name: frame.sizes[name])
                frame = frame.resized({name: frame.sizes[name] // 2})
        if _is_large(frame) and replace(self, frame=frame)._is_too_large():
            raise self._too_large(frame)
        return replace(self, frame=frame)

    def _as_rows(self) -> "Sampler":
        """Returns a sampler of rows along the last axis, with enough of them to see how they differ."""
        shape = list(self.frame.sizes.values())
        length = prod(shape[axis] for axis in row_axes(self.signature, self.keywords, len(shape)) or ())
        most = 4 * _USUAL_ELEMENTS if has_formula(self.signature) else _MOST_EXACT
        frame = row_frame(self.signature, (min(max(most // length, 1), _ENOUGH_RESULTS), length))
        if length > (_MOST_ELEMENTS if has_formula(self.signature) else 8 * _MOST_EXACT):
            raise self._too_large(frame)
        return replace(self, frame=frame, keywords=dict.fromkeys(self.keywords, -1))

    def _too_large(self, least: Frame) -> UsageError:
        shapes = ", ".join(f"{name} {list(least.shape_of(name))}" for name in least.axes)
        return UsageError(
            f"these shapes are too large to derive a bound for {self.signature.operator.name}",
            f"the smallest call with the same bound has {shapes}, so make one of those sizes smaller",
        )

    def _is_too_large(self) -> bool:
        def measure(sizes: Mapping[str, int]) -> tuple[int, int] | None:
            try:
                call = replace(self, frame=self.frame.resized(sizes)).call(np.random.default_rng(0))
            except OutsideDomainError:
                return None
            return formula_work(self.signature, call)

        if _elements(self.frame) > _MOST_ELEMENTS or prod(self.frame.sizes.values()) > _MOST_WORK:
            return True
        if self.signature.operator.kind is not Kind.ARRAY:
            return False
        # A step may have an axis for each of two sizes, as the scores of attention do.
        greatest = dict(sorted(self.frame.sizes.items(), key=lambda item: item[1])[-2:])
        return Costs(self._probe_sizes, measure).of(self._probe_sizes | greatest) > _MOST_COST

    @property
    def _probe_sizes(self) -> dict[str, int]:
        """Returns a short size in place of each that no parameter sets."""
        parameters = self.signature.operator.parameters
        return {name: min(size, 8) for name, size in self.frame.sizes.items() if name not in parameters and size > 1}

    def _free_sizes(self) -> list[str]:
        """Returns the axes along which the results are computed apart, such as a batch."""
        signature, frame = self.signature, self.frame
        if signature.operator.kind is Kind.CONTRACTION:
            contraction = Contraction.of(signature, frame.shape_of("x"), frame.shape_of("y"), self.keywords)
            assert contraction
            return list(contraction.letters[RESULT])
        probe = replace(self, frame=frame.resized(self._probe_sizes))
        return list(filter(probe._comes_apart_along, self._probe_sizes))

    def _comes_apart_along(self, name: str) -> bool:
        """Whether the later half of the operands gives the later half of the results."""
        if _elements(self.frame) > _MOST_ELEMENTS:
            return False
        half = replace(self, frame=self.frame.resized({name: self.frame.sizes[name] // 2}))
        try:
            call, halves = self.call(np.random.default_rng(0)), {}
            for operand in self.frame.axes:
                item = call.operands[operand]
                halves[operand] = Operand(item.fmt, _end(item.ranks, (1, *half.frame.shape_of(operand), 1)))
            wholes, parts = (unrounded_results(self.signature, each).values() for each in (call, half._call(halves)))
        except OutsideDomainError:
            return False
        pairs = zip(wholes, parts, strict=True)
        return all(part.size < whole.size and np.allclose(_end(whole, part.shape), part) for whole, part in pairs)


def _end(array: Numbers, shape: Shape) -> Numbers:
    return array[tuple(slice(-size, None) for size in shape)]


def _elements(frame: Frame) -> int:
    return max(prod(frame.shape_of(name)) for name in frame.axes)


def _is_large(frame: Frame) -> bool:
    return _elements(frame) > _USUAL_ELEMENTS or prod(frame.sizes.values()) > _USUAL_WORK


def _joined(pieces: list[Bounds]) -> Bounds:
    values, errors, clauses, choices = zip(*pieces, strict=True)
    names = dict.fromkeys(name for own in clauses for name in own)
    return Bounds(np.concatenate(values), np.concatenate(errors), tuple(names), any(choices))


def _bounds(signature: Signature, call: Call) -> dict[str, Bounds]:
    operator = signature.operator
    if operator.kind is Kind.ARRAY:
        tables = CallTables(signature, call)
        return {output: _of_array(tables, output) for output in call.outputs}
    if operator.kind is Kind.ROW:
        return {RESULT: _of_rows(signature, call)}
    if operator.kind is Kind.CONTRACTION:
        return {RESULT: _of_contraction(signature, call)}
    return {RESULT: _by_tables(Judge(operator.clauses, ElementInputs.of(signature, call), RESULT))}


def _of_contraction(signature: Signature, call: Call) -> Bounds:
    expected = expected_of_contraction(signature, call, flushes=False)[RESULT]
    clauses = (clause for clause in signature.operator.clauses if call.result in clause.rule_dtypes)
    names = tuple(clause.id for clause in clauses if clause.check == deciding_check(signature, call))
    if isinstance(expected, Estimate):
        may_overflow = False if expected.may_overflow is None else expected.may_overflow
        return Bounds(expected.value, np.where(may_overflow, np.inf, expected.tolerance), names)
    low, high = _ends(expected)
    value = (low + high) / 2
    return Bounds(value, high - value + _rounding(call.result, value), names)


def _of_rows(signature: Signature, call: Call) -> Bounds:
    """A kernel must keep both its formula and its tables. A few rows show by how much the tables are narrower."""
    rows = RowAxes(signature, call)
    block = {name: rows.as_rows(name, item.ranks) for name, item in call.operands.items()}
    if not has_formula(signature):
        return _by_tables(judge_of_rows(signature, RESULT, block))
    value, error = (array.ravel() for array in enclose_rows(signature, (), block)[RESULT])
    if (length := rows.count_and_length[1]) > _MOST_EXACT:
        return Bounds(value, error, (_FORMULA,))
    few = {name: ranks[: max(_USUAL_EXACT // length, 1)] for name, ranks in block.items()}
    judge = judge_of_rows(signature, RESULT, few)
    assert isinstance(judge.inputs, RowInputs)
    own = _by_tables(judge)
    narrow = own.error[judge.inputs.numbers(0).ravel()]
    wide = error[: len(narrow)]
    if (is_compared := (wide > 0) & (wide < np.inf)).any() and (narrow < wide)[is_compared].all():
        return Bounds(value, error * (narrow[is_compared] / wide[is_compared]).max(), own.clauses)
    return Bounds(value, error, (_FORMULA,))


def _of_array(tables: CallTables, output: str) -> Bounds:
    value, error = (np.array(array, float).ravel() for array in tables.enclosed("", NOTHING)[output])
    rows = [item for item in tables.covering(tables.signature.operator.clauses) if item.output == output]
    is_left = OutputMarks(rows, None, len(value)).left_to_formula
    error[~is_left] = np.inf
    musts = [item for item in rows if item.clause.level == "MUST"]
    _narrow(error, value, ((item.covered, item.accepted) for item in musts if not item.has_predicate))
    names = [item.clause.id for item in musts] + ([_FORMULA] if is_left.any() else [])
    return Bounds(value, error, tuple(names), any(item.has_predicate or len(item.row.results) > 1 for item in musts))


def _by_tables(judge: Judge) -> Bounds:
    """A table gives ranges around the rounded value, so the rounding itself is added."""
    inputs, fmt = judge.inputs, judge.inputs.format_of(RESULT)
    musts = [item for item in judge.requirements if item.clause.level == "MUST" and item.row.judges]
    musts = [item for item in musts if item.covered.any() and not item.row.may_raise]
    value, error = np.full(len(inputs), np.nan), np.full(len(inputs), np.inf)
    for item in musts:
        value[item.covered] = _ends(item.accepted(np.flatnonzero(item.covered)))[0]
    is_computed = any_of((item.covered for item in musts if item.row.rounds_reference), len(inputs))
    is_rounded = np.zeros(len(inputs), bool)
    if is_computed.any() and isinstance(fmt, FloatFormat):
        exact, numbers = inputs.exact_values(RESULT, is_computed), np.flatnonzero(is_computed)
        value[numbers] = floats_of(fmt, exact.least[numbers, 0])
        is_rounded[numbers] = (exact.size[numbers] > 0) & exact.errors(numbers, exact.least[numbers]).any()
    _narrow(error, value, ((item.covered, item.accepted) for item in musts))
    error[is_rounded] += _rounding(fmt, value[is_rounded])
    return Bounds(value, error, tuple(item.clause.id for item in musts))


def _narrow(error: Numbers, value: Numbers, rows: Iterable[tuple[Mask, Callable[[Index], Accepted]]]) -> None:
    """Lowers each error to the distance of the furthest result that a row of a table accepts."""
    for covered, accepted in rows:
        numbers = np.flatnonzero(covered)
        low, high = _ends(accepted(numbers))
        with np.errstate(invalid="ignore"):
            error[numbers] = np.fmin(error[numbers], np.maximum(high - value[numbers], value[numbers] - low))


def _ends(accepted: Accepted) -> tuple[Numbers, Numbers]:
    """The least and the greatest number that is accepted for each element."""

    def numbers(ranks: Ranks) -> Numbers:
        found = as_numbers(accepted.fmt, ranks)
        return found if isinstance(accepted.fmt, FloatFormat) else found.view(np.int64).astype(float)

    return numbers(accepted.low.min(axis=1)), numbers(accepted.high.max(axis=1))


def _rounding(fmt: Format, value: Numbers) -> Numbers:
    """The most that one rounding loses."""
    if not isinstance(fmt, FloatFormat):
        return np.zeros(len(value))
    return np.fmax(np.abs(value), float(fmt.smallest_normal)) * float(fmt.unit_roundoff)
