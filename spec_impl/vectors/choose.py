"""Choosing the vectors of a task, and what each of them accepts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from math import prod

import numpy as np
from numpy.random import Generator

from spec_impl.calls import Call
from spec_impl.check import OwnCalls, RuleCall, Task, checks, gradients_required
from spec_impl.formats import Accepted, Index, Mask
from spec_impl.generate import Case, FormulaCalls, call_with_rows, make_pool, make_row_pool
from spec_impl.oracle import (
    CallRows,
    CallTables,
    Expectation,
    Judge,
    OutsideDomainError,
    RowInputs,
    enclose_call,
    flushing,
)
from spec_impl.spec.model import FLUSH, RESULT, SHARED, Clause, ClauseRow, Kind
from spec_impl.spec.signature import Signature

_LARGEST = 256  # elements in an array


@dataclass(frozen=True)
class Rule:
    clause: Clause
    accepted: Accepted | None  # for each element of the output; None if no value is
    may_raise: bool


@dataclass(frozen=True)
class Vector:
    call: Call  # a single one
    output: str
    rules: list[Rule]
    is_exempt_if_flushing: bool = False

    @property
    def meets_subnormal(self) -> bool:
        """Whether a target that flushes subnormals may give something else."""
        accepted = (rule.accepted for rule in self.rules if rule.accepted is not None)
        return self.is_exempt_if_flushing or flushing.meets_subnormal(self.call, accepted)


def vectors(task: Task, count: int, seed: int) -> Iterator[Vector]:
    """About `count` for each output that has tables. A prose clause gives all its calls."""
    signature, rng = task.signature, np.random.default_rng(seed)
    if signature.operator.kind is Kind.ARRAY:
        yield from _from_formula(task, count, rng)
        return
    wanted = [clause for clause in task.wanted if clause.is_requirement and clause.operator != SHARED]
    from_tables = _from_rows if signature.operator.kind is Kind.ROW else _from_elements
    for output in dict.fromkeys(row.output for clause in wanted for row in clause.rows if signature.has(row)):
        rows = [row for clause in task.clauses for row in clause.rows if row.output == output]
        for call, covering in from_tables(task, output, rows, count, rng):
            shown = [
                (item, accepted)
                for item, accepted in covering
                if item.clause in wanted or item.clause.level == "variant"
            ]
            rules = [
                Rule(item.clause, accepted, item.row.may_raise)
                for item, accepted in shown
                if item.clause.variant != FLUSH
            ]
            yield Vector(call, output, rules, is_exempt_if_flushing=len(rules) < len(shown))
    for clause in task.wanted:
        # The shared rule on gradients would repeat an operator's own tables. Those on axes are all that a row has.
        is_own = clause.operator != SHARED or signature.operator.kind is Kind.ROW
        if clause.is_requirement and is_own and isinstance(check := checks().get(clause.check), OwnCalls):
            yield from _from_own_calls(signature, clause, check, rng)


def _from_formula(task: Task, count: int, rng: Generator) -> Iterator[Vector]:
    """The calls for an array operator's rows, and then others. A predicate has no list of values, and so no rule."""
    signature, shared = task.signature, {clause.check: clause for clause in task.wanted}
    passes: list[Sequence[str]] = [()]  # the gradients that each pass asks for
    if gradients := gradients_required(task.wanted, signature):
        passes.append(gradients)
    for asked in passes:
        calls = FormulaCalls(signature, asked, rng, partial(_has_bounds, signature))
        rows = [row for clause in task.wanted for row in clause.rows if signature.has(row) and clause.makes_calls(row)]
        own = (call for row in rows if asked or row.output in signature.operator.results for call in calls.for_row(row))
        small = (call for call in chain(own, calls.small()) if call.size <= _LARGEST and "strides" not in call.features)
        for call in islice(small, count):
            tables = CallTables(signature, call)
            covering = list(tables.covering(task.clauses))
            for output in call.outputs:
                here = [item for item in covering if item.output == output]
                rules = [
                    Rule(item.clause, item.everywhere if item.everywhere.has_values else None, item.row.may_raise)
                    for item in here
                    if not item.has_predicate and item.clause.level != "open"
                    if item.clause in task.wanted or item.clause.level == "variant"
                ]
                clause = shared.get("formula_gradient" if asked else "formula_value")
                if clause and (accepted := tables.left_to_formula(output, here)):
                    rules.append(Rule(clause, accepted, False))
                if any(rule.clause.is_requirement for rule in rules):
                    yield Vector(call, output, rules)


def _has_bounds(signature: Signature, call: Call) -> bool:
    try:
        return all(np.isfinite(item.tolerance).mean() >= 0.5 for item in enclose_call(signature, call).values())
    except OutsideDomainError:
        return False


Covering = list[tuple[Expectation, Accepted]]  # the rows of the tables that cover a call, and what each accepts


def _from_elements(
    task: Task, output: str, rows: Sequence[ClauseRow], count: int, rng: Generator
) -> Iterator[tuple[Call, Covering]]:
    pool = make_pool(task.signature, task.signature.operator.names_for(output), rows, rng)
    covered = [
        item.covered for item in Judge(task.clauses, pool.inputs, output).requirements if item.clause in task.wanted
    ]
    order = rng.permutation(np.unique(pool.inputs.table(), axis=0, return_index=True)[1])
    edges_first = order[np.argsort(~np.isin(order, pool.grids[0]), kind="stable")]
    inputs = pool.inputs.take(_spread(edges_first, covered, count))
    expectations = Judge(task.clauses, inputs, output).expectations
    for index in np.arange(len(inputs))[:, None]:
        call = Case.plain(inputs, index, _gradients(output)).call
        yield call, [(item, item.accepted(index)) for item in expectations if item.covered[index[0]]]


def _from_rows(
    task: Task, output: str, rows: Sequence[ClauseRow], count: int, rng: Generator
) -> Iterator[tuple[Call, Covering]]:
    blocks = make_row_pool(task.signature, output, rows, rng)
    pool = RowInputs(task.signature, output, blocks)
    places = [(block, row) for block in range(len(blocks)) for row in range(len(pool.numbers(block)))]
    covered = [
        np.concatenate([item.covered[pool.numbers(block)].any(axis=(1, 2)) for block in range(len(blocks))])
        for item in Judge(task.clauses, pool, output).requirements
        if item.clause in task.wanted
    ]
    for block, row in (places[number] for number in _spread(rng.permutation(len(places)), covered, count)):
        operands = {name: ranks[row : row + 1] for name, ranks in pool.blocks[block].items()}
        call = replace(call_with_rows(task.signature, operands, _gradients(output)), dirty_heap=False)
        found = CallRows(task.signature, call, output, is_remembered=False)
        yield call, [(item, found.accepted_by(item)) for item in found.judge.expectations if item.covered.any()]


def _gradients(output: str) -> tuple[str, ...]:
    return () if output == RESULT else (output,)


def _spread(order: Index, covered: Sequence[Mask], count: int) -> Index:
    """Takes from each table row in turn, so that rare classes of input are all there and common ones fill the rest."""
    turn = np.full(len(order), np.inf)
    for mask in covered:
        turn = np.where(mask[order], np.minimum(turn, np.cumsum(mask[order])), turn)
    chosen = np.argsort(turn, kind="stable")[: max(count, len(covered))]
    return np.sort(order[chosen[np.isfinite(turn[chosen])]])


def _suits_a_file(asked: RuleCall) -> bool:
    """A vector holds only values, so a call about views, sizes, defaults or a destination would only add bulk."""
    call = asked.call
    is_about_memory = call.frame and ("strides" in call.features or call.is_repeated)
    return not (is_about_memory or asked.feature or call.destination or call.tracked or call.size > _LARGEST)


def _from_own_calls(signature: Signature, clause: Clause, check: OwnCalls, rng: Generator) -> Iterator[Vector]:
    for asked in filter(_suits_a_file, check.function(signature, rng)):
        # A target may refuse what has a probe. For a gradient, that means having none.
        may_raise = not asked.expected or (asked.probe is not None and not asked.call.gradients)
        expected = asked.expected(asked.call, False) if asked.expected else {RESULT: None}
        for output, accepted in expected.items():
            size = prod(asked.call.outputs[output][1])
            for number in range(len(asked.call)):
                part = None if accepted is None else accepted.take(slice(number * size, (number + 1) * size))
                yield Vector(
                    replace(asked.call.pick(number), dirty_heap=False), output, [Rule(clause, part, may_raise)]
                )
