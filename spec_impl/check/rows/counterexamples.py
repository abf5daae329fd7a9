"""From some rows that gave wrong values to the shortest and simplest call that still does."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from spec_impl.check.checker import Checker
from spec_impl.check.smaller_shapes import needs_of_arrays
from spec_impl.formats import ONE, Accepted, Mask, Ranks, RealFormat
from spec_impl.generate import ROUNDS, RowLayout, call_with_rows, simpler_lines, simplest_first
from spec_impl.oracle import CallRows, Operands, Returned, RowInputs, Variants, result_length
from spec_impl.results import Counterexample
from spec_impl.spec.model import RESULT, Clause
from spec_impl.targets.replies import Outcome

_SHORT = 8  # values in a row's operands together, up to which each is made simpler by itself


@dataclass(frozen=True, eq=False)
class _Failure:
    outcome: Outcome
    call: int  # which of the outcome's calls


@dataclass(frozen=True)
class RowSearch:
    checker: Checker
    clause: Clause
    variants: Variants
    output: str
    tracked: tuple[str, ...]  # the operands that require a gradient, in a call that is made for its result

    def counterexample(self, rows: Operands, layout: RowLayout, original: Outcome) -> Counterexample:
        """`rows` were wrong in `original`, which is shown as it is if none of them fails without its neighbours."""
        row = _take(rows, [simplest_first(self._formats(rows), _table(rows))[0]])
        failure = None if original.trouble else self._try(row, layout)
        if not failure:
            return self._write(original)
        if self.checker.target.adapter.is_compiled:  # each new shape would be compiled anew
            return self._write(failure.outcome)
        while found := next(
            ((other, each) for other in self._plainer(row) if (each := self._try(other, layout))), None
        ):
            row, failure = found
        for _ in range(ROUNDS if layout == "alone" and _table(row).size <= _SHORT else 0):
            others = self._safe(_from_table(row, simpler_lines(self._formats(row), _table(row)[0])))
            if not (simpler := self._try(others, layout)):
                break
            row, failure = _take(others, [simpler.call]), simpler
        example = self._write(failure.outcome)
        if example.repeats:
            return example
        return replace(example, needs=needs_of_arrays(self.checker.signature, failure.outcome.call))

    def _plainer(self, row: Operands) -> Iterator[Operands]:
        """Each half of the row, each end if it is long or else the row less each element, and a row of ones."""
        signature = self.checker.signature
        places = np.arange(row[signature.operator.operands[0]].shape[1])
        shorter = np.array_split(places, 2) if len(places) > 1 else []
        shorter += [np.delete(places, place) for place in places] if 2 < len(places) <= _SHORT else []
        if (power := 1 << (len(places) - 1).bit_length() >> 1) >= _SHORT:  # the greatest below the length
            ends = [length for length in (power, power + 1) if length < len(places)]
            shorter += [kept for length in ends for kept in (places[:length], places[-length:])]
        for kept in shorter:
            upstream = kept[0] + np.arange(result_length(signature, len(kept)))
            yield {
                name: ranks.take(upstream if name == "dout" else kept, axis=1, mode="clip")
                for name, ranks in row.items()
            }
        ones = {name: np.full_like(ranks, signature.format_of(name).part.round(ONE)) for name, ranks in row.items()}
        if not np.array_equal(_table(ones), _table(row)):
            yield ones

    def _safe(self, rows: Operands) -> Operands:
        """Those that cannot raise, so that one call can try them all."""
        inputs = RowInputs(self.checker.signature, self.output, [rows])
        judge = self.checker.judge(inputs, self.output)
        return _take(rows, np.flatnonzero(judge.needs_value[inputs.numbers(0)].all(axis=(1, 2))).tolist())

    def _try(self, rows: Operands, layout: RowLayout) -> _Failure | None:
        """Any layout but `alone` takes one row, and sends two copies of it."""
        if not len(next(iter(rows.values()))):
            return None
        gradients = () if self.output == RESULT else (self.output,)
        call = call_with_rows(
            self.checker.signature, rows if layout == "alone" else _take(rows, [0, 0]), layout, gradients
        )
        outcome = self.checker.rerun(replace(call, tracked=self.tracked))
        if outcome.ranks(self.output) is None:
            return None
        wrong = self._marked(outcome)[1].reshape(len(call), -1).any(axis=1)
        return _Failure(outcome.pick(number := int(wrong.argmax())), number) if wrong.any() else None

    def _marked(self, outcome: Outcome) -> tuple[CallRows, Mask]:
        """The outcome's rows, and which values of its output are wrong, in the shape of their numbers."""
        rows = CallRows(self.checker.signature, outcome.call, self.output)
        got = outcome.ranks(self.output)
        parts = rows.inputs.format_of(self.output).parts
        returned = Returned.exception(rows.numbers, parts) if got is None else Returned.values(rows.numbers, got)
        return rows, rows.judge.mark(returned, self.variants)[self.clause].wrong.reshape(rows.numbers.shape)

    def _write(self, outcome: Outcome) -> Counterexample:
        if len(outcome.call) > 1:
            wrong_calls = self._marked(outcome)[1].reshape(len(outcome.call), -1).any(axis=1)
            outcome = outcome.pick(int(wrong_calls.argmax()))
        rows, wrong = self._marked(outcome)
        element, number = int(wrong.any(axis=1).argmax()), int(rows.numbers[wrong][0])
        deciding = rows.judge.deciding(number, self.variants, self.clause)
        got = outcome.ranks(self.output)
        if got is not None:  # every row of a clause must hold, so one that accepts the value would let the script pass
            got = got.reshape(-1, got.shape[-1])[element]
            deciding = [
                item for item in deciding if not rows.accepted_by(item).take([element]).holds(got[None])[0]
            ] or deciding
        expected = Accepted.union([rows.accepted_by(item).take([element]) for item in deciding])
        writer = self.checker.writer(
            outcome.call, self.clause, why="; ".join(item.rule_for(self.clause) for item in deciding)
        )
        if got is None:
            assert outcome.trouble
            example = writer.trouble(outcome.trouble, expected)
            return self.checker.confirmed(
                example, writer.call, lambda: bool(self.checker.target.run(writer.call).trouble)
            )
        example = writer.wrong_value(self.output, element, got, expected, any(item.row.may_raise for item in deciding))
        return self.checker.confirmed_value(example, writer.call, self.output, element, expected)

    def _formats(self, rows: Operands) -> list[RealFormat]:
        format_of = self.checker.signature.format_of
        return [format_of(name).part for name, ranks in rows.items() for _ in range(ranks.shape[1] * ranks.shape[2])]


def _take(rows: Operands, chosen: list[int]) -> Operands:
    return {name: ranks[chosen] for name, ranks in rows.items()}


def _table(rows: Operands) -> Ranks:
    """A line for each row, with all the values of its operands."""
    return np.concatenate(
        [ranks.reshape(len(ranks), ranks.shape[1] * ranks.shape[2]) for ranks in rows.values()], axis=1
    )


def _from_table(like: Operands, table: Ranks) -> Operands:
    columns = np.split(table, np.cumsum([ranks[0].size for ranks in like.values()])[:-1], axis=1)
    return {name: column.reshape(len(table), *like[name].shape[1:]) for name, column in zip(like, columns, strict=True)}
