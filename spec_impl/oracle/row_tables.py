"""What a row operator's tables accept for a whole call."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from math import trunc
from typing import Any

import numpy as np

from spec_impl.calls import Call
from spec_impl.formats import DTYPES, Accepted, FloatFormat, Format, Index, IntFormat, Mask, Ranks, decode_array, encode
from spec_impl.oracle.estimates import Estimate, summed
from spec_impl.oracle.exact_values import floats_of
from spec_impl.oracle.inputs import Operands
from spec_impl.oracle.judge import Judge
from spec_impl.oracle.marking import Expectation
from spec_impl.oracle.permitted import permitted
from spec_impl.oracle.row_calls import RowAxes, RowMemory
from spec_impl.oracle.rows import RowInputs
from spec_impl.spec.signature import Signature


class CallRows(RowAxes):
    """The rows behind one output of a call. The reference is slow, so it sees each only once."""

    def __init__(self, signature: Signature, call: Call, output: str, is_remembered: bool = True) -> None:
        """If the rows are remembered, `judge` may have others of their length too."""
        super().__init__(signature, call)
        self.output = output
        rows, kinds = self.distinct()
        judges = _judges if is_remembered else _judges.__wrapped__
        self.judge, places = judges(signature, output, call.keywords.get("dtype")).find(rows)
        self.kinds = places[kinds]

    @property
    def numbers(self) -> Index:
        """The input for each value of the output, in its own order. A `per_column` gradient must be of one row."""
        return self.from_rows(self.output, self.by_row[self.kinds], self.call.outputs[self.output][1])

    @property
    def by_row(self) -> Index:
        """The inputs of each different row. `kinds` says which of those each row of the call is."""
        assert isinstance(self.judge.inputs, RowInputs)
        return self.judge.inputs.numbers(0)

    @property
    def is_summed(self) -> bool:
        """Whether the output is a `per_column` operand's gradient from several rows."""
        return self.output in self.signature.operator.per_column and self.count_and_length[0] != 1

    def for_each_call(self, mask: Mask, combine: Callable[..., Any]) -> Mask:
        """Whether all, or any, of a call's inputs are in the mask."""
        by_row = combine(mask[self.by_row], axis=(1, 2))[self.kinds]
        return np.asarray(combine(by_row.reshape(len(self.call), self.count_and_length[0]), axis=1))

    def needs_values(self) -> Mask:
        """For each of the calls, whether the tables require a value for all of its output."""
        is_optional = self.judge.may_refuse_empty and 0 in self.count_and_length
        return self.for_each_call(self.judge.needs_value, np.all) & (not is_optional)

    def accepted_by(self, expectation: Expectation) -> Accepted:
        """What one row of a table accepts for each element of the output: anything, where it does not cover it."""
        accepted = expectation.accepted(np.flatnonzero(expectation.covered))
        if not accepted.has_values:
            return accepted.take(np.zeros(len(self.numbers), np.intp))
        anything = Accepted.anything(self.judge.inputs.format_of(self.output), len(self.judge.inputs))
        return self._in_order(anything.replaced(expectation.covered, accepted))

    def expected(self, flushes: bool) -> Accepted | Estimate:
        """Returns what the output accepts under any variant.

        A term of a `per_column` gradient may be anything that its row accepts.
        """
        accepted, fmt = _permitted(self.judge, flushes), self.call.outputs[self.output][0]
        if not self.is_summed:
            return self._in_order(accepted)
        assert isinstance(fmt, FloatFormat)
        ends = accepted.low.min(axis=1), accepted.high.max(axis=1)
        low, high = (floats_of(fmt, end[self.by_row[..., 0], 0]) for end in ends)
        return summed(fmt, (high + low) / 2, (high - low) / 2, self.kinds.reshape(len(self.call), -1))

    def _in_order(self, accepted: Accepted) -> Accepted:
        parts = [accepted.take(numbers) for numbers in self.numbers.T]
        return Accepted.pair(self.call.outputs[self.output][0], *parts) if len(parts) == 2 else parts[0]


def expected_of_rows(signature: Signature, call: Call, flushes: bool) -> dict[str, Accepted | Estimate]:
    return {output: CallRows(signature, call, output).expected(flushes) for output in call.outputs}


def judge_of_rows(signature: Signature, output: str, block: Operands) -> Judge:
    return Judge(signature.operator.clauses, RowInputs(signature, output, [block]), output)


_permitted = lru_cache(maxsize=32)(permitted)


@lru_cache(maxsize=8)
def _judges(signature: Signature, output: str, dtype: str | None) -> RowMemory[Judge]:
    """Returns the judges of recent rows. With a `dtype`, the operands are cast first, and are judged in that one."""
    if dtype is None:
        return RowMemory(lambda block: judge_of_rows(signature, output, block))
    to = DTYPES[dtype]

    def after_cast(block: Operands) -> Judge:
        cast = {name: _cast(signature.format_of(name), to, ranks) for name, ranks in block.items()}
        return judge_of_rows(replace(signature, fmt=to, result=to), output, cast)

    return RowMemory(after_cast)


def _cast(fmt: Format, to: Format, ranks: Ranks) -> Ranks:
    if fmt == to:
        return ranks
    exact: list[Any] = decode_array(fmt, ranks).ravel().tolist()
    cast = [encode(to, trunc(value) if isinstance(to, IntFormat) else value) for value in exact]
    return np.array(cast, np.int64).reshape(*ranks.shape[:-1], to.parts)
