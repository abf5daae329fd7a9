"""Holding a row operator to its tables, on a pool of rows that are sent alone, among other rows, and as columns."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from spec_impl.budget import Candidate, Effort, Priority
from spec_impl.calls import Call
from spec_impl.check.checker import Checker
from spec_impl.check.findings import Finding, Findings, Search
from spec_impl.check.measuring import measure
from spec_impl.check.sender import Blamed
from spec_impl.check.simpler_arrays import simpler_values, smaller_calls
from spec_impl.formats import Accepted, Index, Mask
from spec_impl.generate import ArrayFiller, ArrayLayout, ArrayLayouts, call_with_rows, make_row_pool
from spec_impl.oracle import (
    PREFERRED,
    CallRows,
    Judge,
    Marks,
    Operands,
    Returned,
    RowInputs,
    Variants,
    row_frame,
    row_length,
)
from spec_impl.spec.model import RESULT, Clause
from spec_impl.targets.replies import Outcome, Trouble

# Sends a call. It is told which clauses a trouble would break, unless that is the one on layouts.
Send = Callable[[Call, Blamed | None], Outcome]

_RISKY_PER_LENGTH = 6
_MOST_IN_SHRINKING = 2**18  # elements, each of which the exact reference judges
_QUICK_ALONE = 8  # rows


@dataclass(eq=False)
class TableFinding(Finding):
    judge: Judge
    returned: Returned  # a value for each element, or for each of its parts if those are judged apart
    marks: Callable[[Variants], dict[Clause, Marks]]

    def wrong(self, variants: Variants) -> Mask:
        return np.asarray(self.marks(variants)[self.clause].wrong.reshape(len(self.got), -1).any(axis=1))

    def excuses(self) -> Variants:
        return self.judge.choose_variants(self.returned, np.ones(len(self.returned), np.intp))

    def accepted(self, numbers: Index, variants: Variants) -> Accepted:
        parts = [self._unmet(self.returned.take(each), variants) for each in self._places(numbers).T]
        return Accepted.pair(self.outcome.call.outputs[self.output][0], *parts) if len(parts) == 2 else parts[0]

    def rule(self, number: int, variants: Variants) -> tuple[str, bool]:
        places = self._places(np.array([number]))[0]
        place = places[self.marks(variants)[self.clause].wrong[places].argmax()]
        rows = self.judge.deciding(self.returned.index[place], variants, self.clause)
        return "; ".join(item.rule_for(self.clause) for item in rows), any(item.row.may_raise for item in rows)

    def _places(self, numbers: Index) -> Index:
        parts = len(self.returned) // len(self.got)
        return numbers[:, None] * parts + np.arange(parts)

    def _unmet(self, returned: Returned, variants: Variants) -> Accepted:
        """Every row of a clause must hold, so this is what one accepts that the value does not meet."""
        accepted = Accepted.anything(self.judge.inputs.format_of(self.output), len(returned))
        own = [item for item in self.judge.requirements if item.clause is self.clause]
        for item in [*own, *(item for item in self.judge.variant_rows if item.clause.variant in variants)]:
            if (unmet := item.covered[returned.index] & ~item.satisfied(returned)).any():
                found = item.accepted(returned.index[unmet])
                if not found.has_values:
                    return found.take(np.zeros(len(returned), np.intp))
                accepted = accepted.replaced(unmet, found)
        return accepted


def by_tables(checker: Checker, outcome: Outcome) -> Iterator[TableFinding]:
    """An outcome with an exception is one call, on a row for which some clause accepts that."""
    for output, (fmt, _) in outcome.call.outputs.items():
        rows, ranks = CallRows(checker.signature, outcome.call, output), outcome.ranks(output)
        if rows.is_summed or (ranks is None and not outcome.trouble) or not (numbers := rows.numbers).size:
            continue
        if ranks is None:
            returned = Returned.exception(numbers, rows.judge.inputs.format_of(output).parts)
            returned = replace(returned, raised=rows.judge.may_raise[returned.index])
        else:
            returned = Returned.values(numbers, ranks)
        marks = cache(partial(_marks, rows.judge, returned, ranks is None))
        for clause, preferred in marks(PREFERRED).items():
            judged = int(preferred.judged.reshape(len(numbers), -1).any(axis=1).sum())
            if judged and clause in checker.results:
                got = returned.got.reshape(len(numbers), fmt.parts)
                yield TableFinding(clause, outcome, output, got, judged, rows.judge, returned, marks)


def _marks(judge: Judge, returned: Returned, has_raised: bool, variants: Variants) -> dict[Clause, Marks]:
    """An exception says nothing of the elements that did not cause it."""
    marks = judge.mark(returned, variants)
    if not has_raised:
        return marks
    return {
        clause: Marks(item.judged & returned.raised, item.wrong & returned.raised) for clause, item in marks.items()
    }


def search_by_tables(checker: Checker) -> Search:
    signature = checker.signature
    ways = partial(smaller_calls, signature), partial(simpler_values, signature)
    return Search(partial(by_tables, checker), *ways, most_elements=_MOST_IN_SHRINKING)


class RowPool:
    """The pool for one output."""

    def __init__(self, checker: Checker, output: str, send: Send, findings: Findings) -> None:
        self._checker, self._signature, self._output = checker, checker.signature, output
        self._send, self._findings, self._rng = send, findings, checker.rng(f"rows {output}")
        self._gradients = () if output == RESULT else (output,)
        self._layouts, self._filler = ArrayLayouts(self._signature, self._rng), ArrayFiller(self._signature, self._rng)
        self._returned: dict[Judge, list[Returned]] = {}

    def check(self) -> None:
        rows = [row for clause in self._checker.clauses for row in clause.rows if row.output == self._output]
        if not rows:
            return
        blocks = make_row_pool(self._signature, self._output, rows, self._rng, self._nearest_length)
        if self._gradients:
            del blocks[0]  # which is of empty rows, and so has no gradient to judge
        candidates = [item for block in blocks for item in self._candidates(block)]
        unfit: dict[int, Mask] = {}  # for each block, the rows that must not share a call
        for block, layout in self._signature.budget.select(candidates, self._rng):
            if id(block) not in unfit:
                unfit[id(block)] = self._are_risky(block)
            if layout is None:
                self._send_alone(block, unfit[id(block)])
            else:
                self._send_together(block, np.flatnonzero(~unfit[id(block)]), layout)
        self._findings.settle()
        for judge, pieces in self._returned.items():
            call_of = partial(self._call_of, judge)
            if record := measure(self._checker, judge, Returned.joined(pieces), self._findings.variants, call_of):
                self._checker.accuracy.append(record)

    def _nearest_length(self, length: int) -> int:
        layout = self._layouts.fitted(self._layouts.with_rows(self._layouts.plain, 2, length))
        return layout.frame.sizes[self._layouts.inner(layout)] if layout else length

    def _candidates(self, block: Operands) -> Iterator[Candidate[tuple[Operands, ArrayLayout | None]]]:
        """Yields the block with each layout, since a kernel has other loops for many rows and for columns.

        The layout None stands for a call for each row.
        """
        layouts, signature = self._layouts, self._signature
        is_quick = signature.budget.effort is Effort.QUICK
        is_short = row_length(block) <= 3
        yield Candidate((block, None), 0, Priority.ESSENTIAL if is_short else Priority.USUAL)
        if self._output in signature.operator.per_column:  # several rows would give the sum of their gradients
            return
        yield Candidate((block, layouts.plain), 0, Priority.USUAL if is_quick and not is_short else Priority.ESSENTIAL)
        for layout in layouts.arrangements.across():
            yield Candidate((block, layout))
        if not self._gradients and layouts.in_training:
            yield Candidate((block, layouts.in_training))

    def _are_risky(self, block: Operands) -> Mask:
        rows = CallRows(self._signature, call_with_rows(self._signature, block, self._gradients), self._output)
        if not rows.by_row.size:  # an empty row that gives an empty row has no element to say so for
            return np.full(len(rows.call), rows.judge.may_refuse_empty)
        return rows.for_each_call(rows.judge.may_raise, np.any)

    def _send_alone(self, block: Operands, unfit: Mask) -> None:
        """A row that may raise has a call to itself, so that the exception is known to be its own."""
        signature, rows = self._signature, np.flatnonzero(~unfit)
        if self._gradients:  # where no derivative exists there is nothing to learn
            judged = CallRows(signature, call_with_rows(signature, block, self._gradients), self._output)
            rows = np.flatnonzero(~unfit & judged.for_each_call(judged.judge.needs_value, np.any))
        if signature.budget.effort is Effort.QUICK:
            rows = np.sort(self._rng.permutation(rows)[:_QUICK_ALONE])
        for row in np.flatnonzero(unfit)[:_RISKY_PER_LENGTH]:
            if call := self._alone(block, np.array([row])):
                outcome = self._send(call, partial(self._blamed, is_risky=True))
                if not outcome.trouble or outcome.trouble.kind == "error":
                    self._judge(outcome)
        while len(rows) and (call := self._alone(block, rows)):
            outcome = self._send(call, self._blamed)
            if outcome.replies:
                self._judge(outcome.answered)
            if not outcome.trouble or outcome.trouble.is_refusal:
                return
            if outcome.trouble.is_fatal:  # each costs a restart, and the next row would probably be as bad
                unfit[rows[len(outcome.replies) :]] = True
                return
            unfit[rows[len(outcome.replies)]] = True
            rows = rows[len(outcome.replies) + 1 :]

    def _alone(self, block: Operands, rows: Index) -> Call | None:
        """If the assumptions need more than one row in a call, it has copies of that one."""
        layouts, length = self._layouts, row_length(block)
        single = ArrayLayout(
            row_frame(self._signature, (length,)), {"axis": 0} if "axis" in self._signature.operator.driven else {}
        )
        for layout in (single, layouts.with_rows(layouts.plain, 1, length)):
            if (fitted := layouts.fitted(layout)) and (count := layouts.count_of_rows(fitted, length)):
                return self._filler.with_rows(fitted, block, rows[:, None].repeat(count, axis=1), self._gradients)
        return None

    def _send_together(self, block: Operands, rows: Index, layout: ArrayLayout) -> None:
        layouts, length = self._layouts, row_length(block)
        for group in self._sharing_operands(block, rows):
            # One column is a row.
            fitted = layouts.fitted(layouts.with_rows(layout, max(len(group), 2), length))
            if fitted and (count := layouts.count_of_rows(fitted, length)):
                chosen = np.resize(group, (-(-len(group) // count), count))
                if call := self._filler.with_rows(fitted, block, chosen, self._gradients):
                    outcome = self._send(call, None)
                    if not outcome.trouble:
                        self._judge(outcome)

    def _sharing_operands(self, block: Operands, rows: Index) -> Iterable[Index]:
        """The rows in groups that one call can carry, since they have the same `per_column` operands."""
        groups: dict[bytes, list[int]] = {}
        for row in rows.tolist():
            shared = b"".join(block[name][row].tobytes() for name in self._signature.operator.per_column)
            groups.setdefault(shared, []).append(row)
        largest = sorted(groups.values(), key=len, reverse=True)
        return map(np.array, largest[:1] + [group for group in largest[1:4] if len(group) > 1])

    def _judge(self, outcome: Outcome) -> None:
        found = list(by_tables(self._checker, outcome))
        self._findings.add(found, search_by_tables(self._checker))
        if found:
            self._returned.setdefault(found[0].judge, []).append(found[0].returned)

    def _blamed(self, call: Call, trouble: Trouble, is_risky: bool = False) -> list[Clause]:
        """The clauses that cover a row. An exception is judged as a result if one of them accepts it."""
        if is_risky and trouble.kind == "error":
            return []
        rows = CallRows(self._signature, call, self._output)
        numbers = rows.by_row[rows.kinds]
        covering = [
            item.clause
            for item in rows.judge.expectations
            if item.covered[numbers].any() and item.clause.level != "variant"
        ]
        if not numbers.size:
            return self._checker.clauses_on_layouts
        chosen = [clause for clause in covering if clause.level == "MUST"] or covering
        return [clause for clause in dict.fromkeys(chosen) if clause.level != "open" or trouble.is_fatal]

    def _call_of(self, judge: Judge, number: int) -> Call:
        """The row that has this input, alone."""
        inputs = judge.inputs
        assert isinstance(inputs, RowInputs)
        row = np.flatnonzero((inputs.numbers(0) == number).any(axis=(1, 2)))
        return call_with_rows(
            self._signature, {name: ranks[row] for name, ranks in inputs.blocks[0].items()}, self._gradients
        )
