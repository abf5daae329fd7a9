"""A row kernel: a function of traced rows, specialised to the dtypes of its operands."""

import inspect
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple, NoReturn

import torch
from llvmlite import ir

from spec_impl.kernels.runtime.kernel import Stored
from spec_impl.kernels.trace.control import define
from spec_impl.kernels.trace.convert import cast, convert
from spec_impl.kernels.trace.rows import Fold, Passes, Row, State, identity_of
from spec_impl.kernels.trace.unbounded import Unbounded
from spec_impl.kernels.trace.value import Complex, Element, Value

RowFunction = Callable[..., Row | Element | Unbounded | list[Complex]]
Result = Row | list[Element]  # a row, or some elements for each row


@cache
def operands_of(function: RowFunction) -> dict[str, bool]:
    """Each tensor parameter, and whether it is a `Row`. One that is annotated as a `Value` has one element a row."""
    parameters = inspect.signature(function).parameters.values()
    return {each.name: each.annotation is Row for each in parameters if each.kind != each.KEYWORD_ONLY}


class RowKernel(NamedTuple):
    function: RowFunction  # a keyword-only parameter gets the call's number, such as `eps`, as a float64
    dtype: torch.dtype  # the first operand is cast to this, and so is a result of the same kind
    operands: tuple[Stored, ...]

    @property
    def itemsizes(self) -> list[int]:
        """Of the result and then of each operand."""
        return [row_outcome_of(self).dtype.itemsize, *(stored.dtype.itemsize for stored in self.operands)]

    def apply(self, operands: Sequence[Row | Value], number: Value) -> Result:
        first, *others = operands
        assert isinstance(first, Row)
        keywords = dict.fromkeys(inspect.getfullargspec(self.function).kwonlyargs, number)
        result = self.function(first.map(lambda x: cast(x, self.dtype), dtype=self.dtype), *others, **keywords)
        if isinstance(result, list):  # of numbers that are packed for another kernel
            return [*result]
        is_rounded = result.dtype.is_complex if self.dtype.is_complex else result.dtype.is_floating_point
        if isinstance(result, Row):
            return result.map(self._rounded, dtype=self.dtype) if is_rounded else result
        return [self._rounded(result) if is_rounded or isinstance(result, Unbounded) else result]

    def _rounded(self, x: Element | Unbounded) -> Element:
        if isinstance(x, Unbounded):
            return x.rounded(self.dtype)
        if isinstance(x, Complex):
            return Complex(*(convert(part, self.dtype.to_real()) for part in x))
        return convert(x, self.dtype)


class RowOutcome(NamedTuple):
    dtype: torch.dtype
    is_row: bool
    per_row: int  # if the result is no row, how many elements it has for each. They lie along the last of the axes.
    states: tuple[tuple[torch.dtype, ...], ...]  # of each reduction or scan
    retry_states: tuple[tuple[torch.dtype, ...], ...]  # of the choice of rows for a second attempt, and of its passes


@cache
def row_outcome_of(kernel: RowKernel) -> RowOutcome:
    """What a kernel returns and what it reduces, found by tracing it without its loops."""
    passes = _DryRun(kernel.dtype)
    kinds = zip(kernel.operands, operands_of(kernel.function).values(), strict=True)
    operands = [passes.row(stored.dtype) if is_row else passes.element(stored.dtype) for stored, is_row in kinds]
    result = kernel.apply(operands, passes.value(torch.float64))
    states, passes.states = passes.states, []
    if passes.may_retry:
        passes.is_retry, passes.states = True, [(torch.int64,)]
        kernel.apply(operands, passes.value(torch.float64))
    parts: Sequence[Row | Element] = [result] if isinstance(result, Row) else result
    return RowOutcome(parts[0].dtype, isinstance(result, Row), len(parts), tuple(states), tuple(passes.states))


class _DryRun(Passes):
    def __init__(self, dtype: torch.dtype) -> None:
        self._dtype = dtype
        _, (self._word,) = define(ir.Module(), "dry_run", 1)
        self.states: list[tuple[torch.dtype, ...]] = []

    def value(self, dtype: torch.dtype) -> Value:
        return self._word.constant(0, dtype)

    def element(self, dtype: torch.dtype) -> Any:
        part = self.value(dtype.to_real())
        return Complex(part, part) if dtype.is_complex else part

    def row(self, dtype: torch.dtype) -> Row:
        return Row(self, dtype, _no_elements)

    def length(self) -> Value:
        return self.value(torch.float64)

    def positions(self) -> Row:
        return self.row(torch.int64)

    def is_at(self, position: Value) -> Row:
        return self.row(torch.bool)

    def first(self) -> Value:
        return self.value(self._dtype)

    def spread(self, value: Value) -> Value:
        return value

    def reduce(self, fold: Fold, rows: Sequence[Row]) -> State:
        state = identity_of(fold, rows, self._word)
        self.states.append(tuple(part.dtype for part in state))
        return state

    def scan(self, fold: Fold, rows: Sequence[Row], backwards: bool) -> Sequence[Row]:
        return [self.row(part.dtype) for part in self.reduce(fold, rows)]


def _no_elements(place: object) -> NoReturn:
    raise TypeError("a kernel reads a row's elements outside a pass; use map() or a reduction")
