"""Holding a row operator to its table clauses."""

from dataclasses import dataclass, replace
from functools import cache, partial
from math import prod

import numpy as np

from spec_impl.calls import Call
from spec_impl.check.accounts import Accounts, InputGroup, Sent
from spec_impl.check.blame import InputBlame, blame_form, blame_layout, count_layouts
from spec_impl.check.checker import Checker
from spec_impl.check.rows.counterexamples import RowSearch
from spec_impl.check.rules.kinds import Blame
from spec_impl.check.verdicts import give_verdicts
from spec_impl.formats import FloatFormat, Format, Index, Mask
from spec_impl.generate import (
    Lengths,
    RowLayout,
    call_with_rows,
    longest_rows,
    make_row_pool,
    output_by_row,
    powers_of_two_rows,
    row_layouts,
    rows_for_calls,
)
from spec_impl.oracle import Operands, Returned, RowInputs, Variants, row_call
from spec_impl.results import Counterexample
from spec_impl.spec.model import RESULT, Clause
from spec_impl.targets.replies import Outcome, Trouble

_PLAINEST_BLOCK = 2  # the rows of two elements
_RISKY_PER_LENGTH = 6
_FATAL_LAYOUTS = 3  # after which the rest are given up
_MAY_NOT_WIDEN = ("int32", "uint16", "uint32", "uint64")


@dataclass(frozen=True, eq=False)
class _Run:
    """Some rows of one block, sent in one layout, and what came back."""

    block: int
    layout: RowLayout
    outcome: Outcome
    returned: Returned


def check_tables(checker: Checker, outputs: list[str]) -> Trouble | None:
    """`outputs` are the result alone, or the gradients. Gives the target's refusal, if it makes one for them all."""
    refusals = [_RowSender(checker, output).check() for output in outputs]
    if all(refusals):
        return refusals[0]
    for output, refusal in zip(outputs, refusals, strict=True):  # a clause may be about several gradients
        own = [clause for clause in checker.clauses if any(row.output == output for row in clause.rows)]
        for clause in own:
            if refusal and checker.results[clause].checked:
                checker.results[clause].refuse(refusal.headline, f"the gradient for {output}")
    return None


def _more_lengths(checker: Checker, output: str) -> Lengths:
    """Empty for an operator whose own clause tries every length, with an oracle that is faster than the reference."""
    signature, own_check = checker.signature, "unrounded_sums" if output == RESULT else "unrounded_sum_gradients"
    has_own = any(clause.check == own_check for clause in signature.operator.clauses)
    if has_own or checker.target.adapter.is_compiled:
        return []
    if (longest := longest_rows(signature, output)) is None:
        for clause, _ in checker.checks_of(Blame):
            checker.results[clause].refuse(
                "the reference's work grows with the square of the length", "the longest rows"
            )
    many = [] if checker.target.adapter.compiles_each_shape else powers_of_two_rows(signature, output)
    return [*many, *(longest or ())]


def _is_float(fmt: Format) -> bool:
    return isinstance(fmt.part, FloatFormat)


class _RowSender:
    def __init__(self, checker: Checker, output: str) -> None:
        self.checker, self.signature, self.output = checker, checker.signature, output
        rows = [row for clause in checker.clauses for row in clause.rows if row.output == output]
        rng, more = checker.rng(f"rows {output}"), _more_lengths(checker, output)
        self.inputs: RowInputs = make_row_pool(self.signature, output, rows, rng, more)
        self.judge = checker.judge(self.inputs, output)
        self._blame = InputBlame(checker, [self.judge])
        self._runs: list[_Run] = []
        self._fatal_layouts = 0

    def check(self) -> Trouble | None:
        if refusal := self._probe():
            self.checker.refuse((item.clause for item in self._blame.rows), refusal)
            return refusal
        for block in range(len(self.inputs.blocks)):
            if block or self.output == RESULT:  # the first is of empty rows, which have no gradient to judge
                self._send_block(block)
        self._send_in_training()
        if runs := [run for run in self._runs if len(run.returned)]:
            returned = Returned.joined([run.returned for run in runs])
            counts = np.ones(len(returned), np.intp)
            variants = self.judge.choose_variants(returned, counts)
            show = partial(self._show, runs, variants)
            accounts = cache(partial(self._accounts, runs, returned))
            give_verdicts(self.checker, self.judge, returned, counts, variants, accounts, show, self._call_of)
        return None

    def _accounts(self, runs: list[_Run], returned: Returned) -> Accounts:
        """Each row is one input."""
        sent, start = [], 0
        for run in runs:
            places = np.arange(len(run.returned))
            if (got := run.outcome.ranks(self.output)) is not None:  # from the order by row to that of the output
                judged = (*got.shape[:-1], len(places) // prod(got.shape[:-1]))
                places = output_by_row(self.signature, self.output, run.layout, places.reshape(judged)).argsort(None)
            sent.append(Sent(run.outcome, start + places))
            start += len(places)
        groups = [
            InputGroup(list(block.values()), numbers.reshape(len(numbers), -1))
            for number, block in enumerate(self.inputs.blocks)
            if (numbers := self.inputs.numbers(number)).size
        ]
        return Accounts(self.checker, self.judge, returned, sent, groups, self._call_of)

    def _plainest(self) -> Call:
        """The first row of two elements for which the tables require a value."""
        row = self._every(self.judge.needs_value, _PLAINEST_BLOCK).argmax()
        return self._call(_PLAINEST_BLOCK, np.array([row]), "alone")

    def _probe(self) -> Trouble | None:
        calls = [call := self._plainest()]
        # The default integer may be int32, or have no unsigned twin. A target that can be asked for 64 bits has them.
        operator = self.signature.operator
        if operator.result == "widened" and "dtype" in operator.driven and self.signature.fmt.name in _MAY_NOT_WIDEN:
            calls.append(
                row_call(self.signature, call.operands, {**call.keywords, "dtype": self.signature.result.name})
            )
        return next((trouble for trouble in map(self.checker.probe, calls) if trouble and trouble.is_refusal), None)

    def _send_block(self, block: int) -> None:
        risky = ~self._every(~self.judge.may_raise, block)
        for row in np.flatnonzero(risky)[:_RISKY_PER_LENGTH]:
            self._send_risky(block, np.array([row]))
        # Where no derivative exists there is nothing to learn.
        is_judged = ~self._every(~self.judge.needs_value, block)
        wanted = ~risky if self.output == RESULT else ~risky & is_judged
        for layout in row_layouts(self.signature, self.output):
            while len(rows := np.flatnonzero(wanted & self._every(self._blame.allowed, block))):
                groups = rows_for_calls(self.signature, self.inputs.blocks[block], rows, layout)
                if self._fatal_layouts >= _FATAL_LAYOUTS or all(self._send(block, each, layout) for each in groups):
                    break

    def _send(self, block: int, rows: Index, layout: RowLayout) -> bool:
        """False if a row was to blame for a trouble, so that the others can be sent again without it."""
        if layout != "alone" and len(rows) == 1:  # one column is a row
            rows = np.repeat(rows, 2)
        outcome = self.checker.run(self._call(block, rows, layout))
        if not (trouble := outcome.trouble):
            self._record(block, rows, layout, outcome)
            return True
        numbers, failed = self.inputs.numbers(block), outcome.call.pick(len(outcome.replies))
        if trouble.is_refusal:
            blame_form(self.checker, failed, trouble)
            return True
        if layout == "alone" and numbers.size:
            self._blame.blame(int(numbers[rows[len(outcome.replies)]].flat[0]), failed, trouble)
            return False
        # Each row has been answered alone, unless it is empty.
        if numbers.size or trouble.kind != "error" or not self.judge.may_refuse_empty:
            if trouble.is_fatal:
                self._fatal_layouts += 1
            smaller = self._call(block, rows[:2], layout).pick(0)
            shown = smaller if self.checker.target.run(smaller).trouble else failed
            blame_layout(self.checker, shown, trouble, sent=failed)
        return True

    def _send_in_training(self) -> None:
        """A call that must keep its operands for a gradient may take another kernel, or a lower precision."""
        checker, signature = self.checker, self.signature
        floats = [name for name in signature.operator.names_for(RESULT) if _is_float(signature.format_of(name))]
        if self.output != RESULT or not (floats and _is_float(signature.result)):
            return
        probe = replace(self._plainest(), tracked=tuple(floats))
        if trouble := checker.probe(probe):
            blame_form(checker, probe, trouble)
            return
        # A compiler takes seconds for each shape.
        blocks = [_PLAINEST_BLOCK] if checker.target.adapter.compiles_each_shape else range(1, len(self.inputs.blocks))
        for block in blocks:
            if len(rows := np.flatnonzero(self._every(~self.judge.may_raise & self._blame.allowed, block))):
                rows = rows_for_calls(signature, self.inputs.blocks[block], rows, "rows")[0]
                outcome = checker.run(replace(self._call(block, rows, "rows"), tracked=probe.tracked))
                if outcome.trouble:
                    # The clause on layouts has reported a call that fails without a gradient too.
                    if not checker.target.run(replace(outcome.call, tracked=())).trouble:
                        blame_form(checker, outcome.call, outcome.trouble)
                    return
                self._record(block, rows, "rows", outcome)

    def _send_risky(self, block: int, rows: Index) -> None:
        """A row that may raise goes alone, so that the exception is known to be its own."""
        numbers = self.inputs.numbers(block)[rows]
        if not self._blame.allowed[numbers].all():
            return
        outcome = self.checker.run_risky(self._call(block, rows, "alone"))
        if not (trouble := outcome.trouble):
            self._record(block, rows, "alone", outcome)
        elif trouble.kind == "error":
            raised = Returned.exception(
                numbers[self.judge.may_raise[numbers]], self.inputs.format_of(self.output).parts
            )
            self._runs.append(_Run(block, "alone", outcome, raised))
        elif not trouble.is_refusal:
            self._blame.blame(int(numbers.flat[0]), outcome.call, trouble)

    def _record(self, block: int, rows: Index, layout: RowLayout, outcome: Outcome) -> None:
        count_layouts(self.checker, outcome.call)
        if (ranks := outcome.ranks(self.output)) is not None:
            got = output_by_row(self.signature, self.output, layout, ranks)
            self._runs.append(_Run(block, layout, outcome, Returned.values(self.inputs.numbers(block)[rows], got)))

    def _show(self, runs: list[_Run], variants: Variants, clause: Clause, wrong: Mask) -> Counterexample:
        """From the first run with a wrong value, which has the shortest rows and the plainest layout."""
        pieces = np.split(wrong, np.cumsum([len(run.returned) for run in runs])[:-1])
        run, piece = next((run, piece) for run, piece in zip(runs, pieces, strict=True) if piece.any())
        failing = np.isin(self.inputs.numbers(run.block), run.returned.index[piece]).any(axis=(1, 2))
        search = RowSearch(self.checker, clause, variants, self.output, run.outcome.call.tracked)
        return search.counterexample(self._rows(run.block, np.flatnonzero(failing)), run.layout, run.outcome)

    def _call_of(self, number: int) -> Call:
        """The row that has this input, alone."""
        block = next(block for block in range(len(self.inputs.blocks)) if number in self.inputs.numbers(block))
        return self._call(block, np.flatnonzero((self.inputs.numbers(block) == number).any(axis=(1, 2))), "alone")

    def _every(self, mask: Mask, block: int) -> Mask:
        """For each of a block's rows, whether all of its inputs are in the mask."""
        return np.asarray(mask[self.inputs.numbers(block)].all(axis=(1, 2)))

    def _rows(self, block: int, rows: Index) -> Operands:
        return {name: ranks[rows] for name, ranks in self.inputs.blocks[block].items()}

    def _call(self, block: int, rows: Index, layout: RowLayout) -> Call:
        gradients = () if self.output == RESULT else (self.output,)
        return call_with_rows(self.signature, self._rows(block, rows), layout, gradients)
