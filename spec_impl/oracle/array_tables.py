"""An array operator's tables on one call: which elements each row covers, and what it accepts for them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from math import prod
from typing import Any

import numpy as np

from spec_impl.allowances import NOTHING, Allowed, allowances_in
from spec_impl.calls import Call, Shape
from spec_impl.formats import Accepted, FloatFormat, Format, Index, Mask, Ranks
from spec_impl.oracle.estimates import Estimate, Numbers, around, as_numbers, nearest_ranks
from spec_impl.oracle.exact_values import ranks_near
from spec_impl.oracle.formulas import OutsideDomainError, enclose_call, evaluate, unrounded_results
from spec_impl.oracle.marking import Variants, any_of
from spec_impl.oracle.reference import ReferenceCodeError, kind_of_value, reference_of
from spec_impl.spec.cells import Computed, Raises, Satisfies, Setting, Term
from spec_impl.spec.classes import ANY, Class
from spec_impl.spec.model import NAMED_RESULT, Clause, ClauseRow
from spec_impl.spec.signature import Signature

Got = Mapping[str, Ranks]  # each output of a call, flattened


def meets_settings(row: ClauseRow, settings: Mapping[str, Any]) -> bool:
    tests = ((item.test, item.inverted) for item in row.conditions if isinstance(item.test, Setting))
    return all(test.holds(settings[test.parameter]) != inverted for test, inverted in tests)


class CallTables:
    """The reference's functions run when they are first needed, and only once."""

    def __init__(self, signature: Signature, call: Call) -> None:
        self.signature, self.call = signature, call
        self._condition = cache(partial(evaluate, signature, call))
        self.unrounded = cache(partial(unrounded_results, signature, call))
        self.enclosed = cache(lambda name, allow: enclose_call(signature, call, allow, name))

    def covered(self, row: ClauseRow) -> Mask:
        """Returns which elements of its output the row covers. The call need not ask for that output."""
        results = {output: shape for output, (_, shape) in replace(self.call, gradients=()).outputs.items()}
        shape = results[row.output] if row.output in results else self.call.operands[row.output].shape
        covered = np.full(shape, meets_settings(row, self.call.settings))
        for item in row.conditions:
            if isinstance(item.test, str) and covered.any():
                returned = self._condition(item.test, output=row.output.removeprefix(NAMED_RESULT))
                covered &= self.spread(item.test, returned, shape) != item.inverted
        return covered

    def covering(self, clauses: Iterable[Clause]) -> Iterator["CoveringRow"]:
        """A row that replaces the formula for a result, or leaves it open, does so for the whole call's gradients."""
        call = self.call
        for clause, row in self._rows(clauses):
            if row.output in call.outputs and (covered := self.covered(row)).any():
                yield CoveringRow(self, clause, row, row.output, covered.ravel(), row.results)
            elif call.gradients and not (clause.is_about_gradient or clause.is_requirement) and self.covered(row).any():
                formulas = tuple(term for term in row.results if isinstance(term, Computed) and term.is_plain)
                for output, (_, shape) in call.outputs.items():
                    yield CoveringRow(self, clause, row, output, np.ones(prod(shape), bool), formulas or (ANY,))

    def raising(self, clauses: Iterable[Clause]) -> list[Clause]:
        """Returns the clauses that accept an exception for the call's result."""
        rows = self._rows(clause for clause in clauses if not clause.is_about_gradient)
        return [clause for clause, row in rows if row.may_raise and self.covered(row).any()]

    def _rows(self, clauses: Iterable[Clause]) -> Iterator[tuple[Clause, ClauseRow]]:
        return ((clause, row) for clause in clauses for row in clause.rows if self.signature.has(row))

    def left_to_formula(self, output: str, rows: Sequence["CoveringRow"]) -> Accepted | None:
        """What the shared clauses accept beside these rows. None if they judge nothing."""
        fmt, shape = self.call.outputs[output]
        is_left = OutputMarks(rows, None, prod(shape)).left_to_formula
        try:
            enclosed = self.enclosed("", NOTHING)[output] if is_left.any() else None
        except OutsideDomainError:
            return None
        return _only_where(around(fmt, *enclosed).take(slice(None)), is_left) if enclosed else None

    def details(self) -> dict[str, Numbers]:
        """What else `explain` shows, by label, if the reference has a function for that."""
        name = f"{self.signature.operator.name}_details"
        found = self._condition(name) if name in reference_of(self.signature.operator).functions else {}
        return {label: np.asarray(tensor.double()) for label, tensor in found.items()}

    def rounded_results(self, name: str = "") -> Got:
        """What a formula gives in float64, rounded once."""
        outputs = self.call.outputs
        return {output: _ranks(outputs[output][0], item.ravel()) for output, item in self.unrounded(name).items()}

    def spread(self, name: str, returned: Any, shape: Shape) -> Numbers:
        """What a function has returned, for each element of an output."""
        try:
            return np.broadcast_to(np.asarray(returned).astype(float, casting="same_kind"), shape)
        except (TypeError, ValueError):
            found = f"the shape {tuple(returned.shape)}" if hasattr(returned, "shape") else kind_of_value(returned)
            message = f"{reference_of(self.signature.operator).place_of(name)}: `{name}` returns {found}"
            hint = f"return one value, or a tensor of bools or float64 that broadcasts to the output's shape, {shape}"
            raise ReferenceCodeError(message, hint) from None


class CoveringRow:
    def __init__(
        self, tables: CallTables, clause: Clause, row: ClauseRow, output: str, covered: Mask, terms: Iterable[Term]
    ) -> None:
        self.clause, self.row, self.output, self.covered = clause, row, output, covered
        self._tables, self._terms = tables, list(terms)
        self._fmt, self._shape = tables.call.outputs[output]
        self._takers = cache(self._takers_under)

    @property
    def is_inherited(self) -> bool:
        """Whether it is a row for the result, which is applied to a gradient."""
        return self.row.output != self.output

    @property
    def has_predicate(self) -> bool:
        return any(isinstance(term, Satisfies) for term in self._terms)

    def accepted(self, numbers: Index, allow: Allowed = NOTHING) -> Accepted:
        """Returns what the row accepts for these elements, without what only a predicate accepts."""
        nothing = np.empty((len(numbers), 0, 1), np.int64)
        alternatives = (take(numbers) for take in self._takers(allow))
        accepted = Accepted.union([Accepted(self._fmt, nothing, nothing), *alternatives])
        return accepted.either_zero() if self._tables.call.gradients else accepted

    @property
    def everywhere(self) -> Accepted:
        """The same for the whole output, where an element that the row does not cover may be anything."""
        accepted = self.accepted(np.arange(len(self.covered)))
        return _only_where(accepted, self.covered) if accepted.has_values else accepted

    def satisfied(self, got: Got | None, allow: Allowed = NOTHING) -> Mask:
        """Which elements are both covered and accepted. None stands for an exception."""
        if got is None:
            return self.covered & (Raises() in self._terms)
        satisfied, numbers = self.covered.copy(), np.flatnonzero(self.covered)
        satisfied[numbers] = self.accepted(numbers, allow).holds(got[self.output][numbers])
        for term in self._terms:
            if isinstance(term, Satisfies):
                satisfied |= self.covered & (self._approved(term.function, got) != 0)
        return satisfied

    def _approved(self, name: str, got: Got) -> Numbers:
        import torch

        tables = self._tables
        tensors = [
            torch.from_numpy(_numbers(fmt, got[output])).reshape(shape)
            for output, (fmt, shape) in tables.call.outputs.items()
            if output == self.output or (output in got and not tables.call.gradients)
        ]
        if tables.call.results and not tables.call.gradients and len(tensors) < len(tables.call.results):
            return np.ones(1)  # an output has the wrong shape or dtype, which a shared clause reports
        returned = evaluate(tables.signature, tables.call, name, got=tensors if len(tensors) > 1 else tensors[0])
        return tables.spread(name, returned, self._shape).ravel()

    def _takers_under(self, allow: Allowed) -> list[Callable[[Index], Accepted]]:
        """For each alternative, a function from some of the elements to what it accepts there."""
        takers = [partial(_of_class, self._fmt, term) for term in self._terms if isinstance(term, Class)]
        return [*takers, *(self._computed(term, allow) for term in self._terms if isinstance(term, Computed))]

    def _computed(self, term: Computed, allow: Allowed) -> Callable[[Index], Accepted]:
        tables, fmt = self._tables, self._fmt
        if term.is_plain:
            return around(fmt, *tables.enclosed(term.function, allow)[self.output]).take
        values = tables.unrounded(term.function)[self.output]
        if term.distance is None or not isinstance(fmt, FloatFormat):
            return lambda numbers: _rounded(fmt, values.ravel()[numbers], term.ulps)
        if isinstance(term.distance, str):
            import torch

            returned = evaluate(tables.signature, tables.call, term.distance, result=torch.tensor(values))
            distances = tables.spread(term.distance, returned, self._shape).ravel()
        else:
            distances = np.full(values.size, float(term.distance))
        return partial(_near, fmt, values.ravel(), distances)


class OutputMarks:
    """What the rows say of one output's values."""

    def __init__(self, rows: Sequence[CoveringRow], got: Got | None, count: int) -> None:
        self.rows, self._count = rows, count
        self.satisfied = cache(lambda item, allow=NOTHING: item.satisfied(got, allow))

    def of_level(self, level: str) -> list[CoveringRow]:
        return [item for item in self.rows if item.clause.level == level]

    def covered_by(self, level: str) -> Mask:
        return any_of((item.covered for item in self.of_level(level)), self._count)

    @property
    def left_to_formula(self) -> Mask:
        """An operator's own MUST takes the place of the shared clauses, and an open row sets them aside."""
        return ~self.covered_by("MUST") & ~self.covered_by("open")

    def taken(self, variants: Variants) -> list[CoveringRow]:
        return [item for item in self.of_level("variant") if item.clause.variant in variants]

    def wrong(self, unmet: Mask, variants: Variants) -> Mask:
        """`unmet` is what a clause has wrong by itself. A variant takes its place wherever it covers."""
        if not (taken := self.taken(variants)):
            return unmet
        is_replaced = any_of((item.covered for item in taken), self._count)
        satisfied = (self.satisfied(item, allowances_in(variants)) for item in taken)
        return np.where(is_replaced, ~any_of(satisfied, self._count), unmet)


def with_sample(signature: Signature, call: Call, name: str, seed: int) -> Call:
    """The call with the values that a function of the reference puts in place of some of its operands."""
    changed, operands = evaluate(signature, call, name, seed), dict(call.operands)
    try:
        for operand, tensor in changed.items():
            item = operands[operand]
            numbers = (tensor.double() if tensor.is_floating_point() else tensor).expand(item.shape).numpy()
            operands[operand] = replace(item, ranks=_ranks(item.fmt, numbers.ravel()).reshape(item.ranks.shape))
    except (AttributeError, KeyError, RuntimeError):
        message = f"{reference_of(signature.operator).place_of(name)}: `{name}` does not return new operands"
        raise ReferenceCodeError(message, "return a dict from their names to tensors of the same shapes") from None
    return replace(call, operands=operands)


def _only_where(accepted: Accepted, is_judged: Mask) -> Accepted:
    return accepted.replaced(~is_judged, Accepted.anything(accepted.fmt, int(np.count_nonzero(~is_judged))))


def _numbers(fmt: Format, ranks: Ranks) -> Numbers:
    numbers = as_numbers(fmt, ranks)
    return numbers if isinstance(fmt, FloatFormat) else numbers.view(np.int64)


def _ranks(fmt: Format, numbers: Numbers) -> Ranks:
    if isinstance(fmt, FloatFormat):
        numbers = numbers.astype(np.float64)
        nans = np.where(np.signbit(numbers) & fmt.is_signed, ~fmt.quiet_nan, fmt.quiet_nan)
        others = ranks_near(fmt, np.nan_to_num(numbers, posinf=np.inf, neginf=-np.inf))
        return np.where(np.isnan(numbers), nans, others)[:, None]
    return nearest_ranks(fmt, numbers)


def _rounded(fmt: Format, values: Numbers, ulps: int | None = None) -> Accepted:
    return Accepted.exactly(fmt, _ranks(fmt, values)[:, None], ulps)


def _near(fmt: FloatFormat, values: Numbers, distances: Numbers, numbers: Index) -> Accepted:
    values, is_special = values[numbers], ~np.isfinite(values[numbers])
    finite = Estimate(fmt, np.where(is_special, 0, values), np.where(is_special, 0, distances[numbers]))
    return finite.take(slice(None)).replaced(is_special, _rounded(fmt, values[is_special]))


def _of_class(fmt: Format, values: Class, numbers: Index) -> Accepted:
    ends = np.array(values.ranges(fmt.part), np.int64).reshape(1, -1, 2).repeat(len(numbers), axis=0)
    return Accepted(fmt, ends[..., :1], ends[..., 1:])
