"""The checker's inputs with what each must give, for a test suite that runs without this package."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from spec_impl.check.accepted import Accepted, Index
from spec_impl.check.inputs import Signature
from spec_impl.check.judge import Judge
from spec_impl.check.layouts import Case, uniform_forms
from spec_impl.check.pool import make_pool
from spec_impl.check.rules import checks
from spec_impl.check.rules.kinds import Trials
from spec_impl.check.run import Task
from spec_impl.spec.model import FLUSH, RESULT, SHARED, Clause
from spec_impl.targets.calls import Call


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
        has_operand = any(item.fmt.part.is_subnormal(item.ranks).any() for item in self.call.operands.values())
        # A range that holds a zero as well needs no excuse.
        ends = [(item.fmt.part, item.low, item.high) for rule in self.rules if (item := rule.accepted)]
        has_result = any(
            (((low > 0) & fmt.is_subnormal(low)) | ((high < -1) & fmt.is_subnormal(high))).any()
            for fmt, low, high in ends
        )
        return self.is_exempt_if_flushing or bool(has_operand or has_result)


def vectors(task: Task, count: int, seed: int) -> Iterator[Vector]:
    """About `count` for each output of an elementwise operator. A prose clause gives all its calls."""
    signature, rng = task.signature, np.random.default_rng(seed)
    wanted = [clause for clause in task.wanted if clause.is_requirement and clause.operator != SHARED]
    for output in dict.fromkeys(row.output for clause in wanted for row in clause.rows if signature.has(row)):
        yield from _from_tables(signature, task.clauses, wanted, output, count, rng)
    for clause in wanted:
        if isinstance(check := checks().get(clause.check), Trials):
            yield from _from_trials(signature, clause, check, rng)


def _from_tables(
    signature: Signature, clauses: list[Clause], wanted: list[Clause], output: str, count: int, rng: Generator
) -> Iterator[Vector]:
    names = [*signature.operator.operands, *["dout"] * (output != RESULT)]
    pool = make_pool(signature, names, [row for clause in clauses for row in clause.rows if row.output == output], rng)
    rows = [item.covered for item in Judge(clauses, pool.inputs, output).requirements if item.clause in wanted]
    distinct = np.unique(np.concatenate(list(pool.inputs.columns.values()), axis=1), axis=0, return_index=True)[1]
    order = rng.permutation(distinct)
    edges_first = order[np.argsort(~np.isin(order, pool.grids[0]), kind="stable")]
    inputs = pool.inputs.take(_spread(edges_first, rows, count))
    stated = Judge(clauses, inputs, output).expectations
    expectations = [item for item in stated if item.clause in wanted or item.clause.level == "variant"]
    gradients = () if output == RESULT else (output,)
    for number in range(len(inputs)):
        index = np.array([number])
        covering = [item for item in expectations if item.covered[number]]
        flushing = [item for item in covering if item.clause.variant == FLUSH]
        rules = [
            Rule(item.clause, item.accepted(index), item.row.may_raise) for item in covering if item not in flushing
        ]
        yield Vector(
            Case(inputs, index, uniform_forms(inputs, "contiguous"), gradients).call, output, rules, bool(flushing)
        )


def _spread(order: Index, rows: list[np.ndarray], count: int) -> Index:
    """Takes from each row in turn, so that rare classes of input are all there and common ones fill the rest."""
    turn = np.full(len(order), np.inf)
    for covered in rows:
        turn = np.where(covered[order], np.minimum(turn, np.cumsum(covered[order])), turn)
    chosen = np.argsort(turn, kind="stable")[: max(count, len(rows))]
    return np.sort(order[chosen[np.isfinite(turn[chosen])]])


def _from_trials(signature: Signature, clause: Clause, check: Trials, rng: Generator) -> Iterator[Vector]:
    for trial in check.function(signature, rng):
        may_raise = not trial.expected or (trial.probe is not None and not trial.call.gradients)
        expected = trial.expected(trial.call, False) if trial.expected else {RESULT: None}
        for output, accepted in expected.items():
            size = int(np.prod(trial.call.outputs[output][1]))
            for number in range(len(trial.call)):
                part = accepted and accepted.take(slice(number * size, (number + 1) * size))
                yield Vector(
                    replace(trial.call.pick(number), dirty_heap=False), output, [Rule(clause, part, may_raise)]
                )
