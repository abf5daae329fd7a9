"""Holding an operator to the bounds that are derived from its formula."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from spec_impl.allowances import ALLOWANCES, NOTHING, Allowed, allowances_in
from spec_impl.calls import Call
from spec_impl.check.checker import Checker
from spec_impl.check.findings import Finding
from spec_impl.formats import Accepted, FloatFormat, Index, Mask, Ranks
from spec_impl.oracle import (
    RADII,
    Enclosed,
    Estimate,
    Operands,
    OutsideDomainError,
    RowAxes,
    RowMemory,
    Variants,
    any_of,
    around,
    enclose_call,
    enclose_rows,
    judge_of_rows,
    summed,
)
from spec_impl.spec.model import Kind
from spec_impl.targets.replies import Outcome

_ASKED_AT_ONCE = 2**14  # elements whose rows the tables are asked about


@dataclass(eq=False)
class FormulaFinding(Finding):
    expected: Accepted | Estimate
    outside: Mask
    is_judged: Mask
    expected_under: Callable[[Allowed], Accepted | Estimate]
    wrong_under: Callable[[Allowed], Mask]

    def wrong(self, variants: Variants) -> Mask:
        allow = allowances_in(variants)
        return self.wrong_under(allow) if allow and self.outside.any() else self.outside

    def excuses(self) -> Iterable[str]:
        return ALLOWANCES

    def accepted(self, numbers: Index, variants: Variants) -> Accepted:
        allow = allowances_in(variants)
        return (self.expected_under(allow) if allow else self.expected).take(numbers)

    def rule(self, number: int, variants: Variants) -> tuple[str, bool]:
        return self.clause.statements[0], False


class FormulaJudge:
    def __init__(self, checker: Checker) -> None:
        self._checker, self._signature = checker, checker.signature
        self._has_tables = self._signature.operator.kind is Kind.ROW
        self._memories: dict[tuple[tuple[str, ...], Allowed], RowMemory[dict[str, Enclosed]]] = {}
        self._last: tuple[Call, Callable[[Allowed], Mapping[str, Accepted | Estimate]]] | None = None

    def expected(self, call: Call, allow: Allowed = NOTHING) -> Mapping[str, Accepted | Estimate]:
        """Returns what each output accepts, or nothing for a call that the formula itself cannot take."""
        if not (self._last and self._last[0] is call):  # only one is kept, since a call may be large
            self._last = call, cache(partial(self._by_row if self._has_tables else self._whole, call))
        try:
            return self._last[1](allow)
        except OutsideDomainError:
            return {}

    def _whole(self, call: Call, allow: Allowed) -> dict[str, Accepted | Estimate]:
        return {
            output: around(call.outputs[output][0], *item)
            for output, item in enclose_call(self._signature, call, allow).items()
        }

    def _by_row(self, call: Call, allow: Allowed) -> dict[str, Accepted | Estimate]:
        axes = RowAxes(self._signature, call)
        if 0 in axes.count_and_length:
            return {}
        rows, kinds = axes.distinct()
        memory = self._memories.setdefault(
            (call.gradients, allow), RowMemory(partial(enclose_rows, self._signature, call.gradients, allow=allow))
        )
        known, places = memory.find(rows)
        expected: dict[str, Accepted | Estimate] = {}
        for output, (fmt, shape) in call.outputs.items():
            if output in self._signature.operator.per_column:
                value, tolerance = (array[places] for array in known[output])
                expected[output] = summed(fmt, value, tolerance, kinds.reshape(len(call), -1), RADII)
            else:
                value, tolerance = (axes.from_rows(output, array[places[kinds]], shape) for array in known[output])
                expected[output] = around(fmt, value, tolerance)
        return expected

    def is_judged(self, call: Call) -> bool:
        """Whether most of each output has a bound, however wide."""
        expected = self.expected(call)
        for output, item in expected.items():
            has_bound = item.tolerance < np.inf if isinstance(item, Estimate) else _is_exact(item)
            if self._has_tables and call.gradients:  # one open row would leave a sum over the rows open
                has_bound = self._required(call, output, has_bound, all_rows=True)
            if 2 * has_bound.sum() < len(has_bound):
                return False
        return bool(expected)

    def findings(self, outcome: Outcome, is_for_counts: bool = False) -> Iterator[FormulaFinding]:
        """The tables are slow to ask. So a finding that only adds to a broken clause's counts does not ask them."""
        call, checker = outcome.call, self._checker
        for output, expected in self.expected(call).items():
            if (ranks := outcome.ranks(output)) is None:
                continue
            part, got = expected.fmt.part, ranks.reshape(-1, 1)
            outside = ~expected.holds(got)
            by_check = {"formula_gradient" if call.gradients else "formula_value": outside}
            expected_under = cache(partial(self._of_output, call, output))
            if isinstance(expected, Estimate):
                # Values that need an allowance are judged only as far as its bound can tell.
                widest = expected_under(checker.allowed) if checker.allowed and outside.any() else expected
                assert isinstance(widest, Estimate)
                is_informative, has_radius = widest.is_informative, widest.tolerance < np.inf
                if outside.any():
                    is_lost = ((got[:, 0] > part.max_rank) | (got[:, 0] < part.min_rank)) & np.isfinite(expected.value)
                    by_check = dict.fromkeys(by_check, outside & ~is_lost) | {"formula_finite": outside & is_lost}
                by_check.setdefault("formula_finite", outside)
            else:
                is_informative = has_radius = _is_exact(expected)
            for name, wrong in by_check.items():
                if not (clause := checker.clause_with(name)):
                    continue
                wrong_under = cache(partial(self._still_wrong, call, output, got, wrong))
                if self._has_tables and wrong.any() and not (is_for_counts and checker.results[clause].failed):
                    wrong = self._required(call, output, wrong)
                still_wrong = wrong_under(checker.allowed) if checker.allowed and wrong.any() else wrong
                is_about_finite = name == "formula_finite"
                is_judged = has_radius if is_about_finite else is_informative | still_wrong
                judged = int(np.count_nonzero(is_judged))
                unjudged = 0 if is_about_finite else len(got) - judged
                under = expected_under, wrong_under
                yield FormulaFinding(
                    clause, outcome, output, got, judged, expected, wrong, is_judged, *under, unjudged=unjudged
                )

    def _of_output(self, call: Call, output: str, allow: Allowed) -> Accepted | Estimate:
        return self.expected(call, allow)[output]

    def _still_wrong(self, call: Call, output: str, got: Ranks, wrong: Mask, allow: Allowed) -> Mask:
        wrong = wrong & ~self._of_output(call, output, allow).holds(got)
        return self._required(call, output, wrong) if self._has_tables and wrong.any() else wrong

    def _required(self, call: Call, output: str, chosen: Mask, all_rows: bool = False) -> Mask:
        """Some of the chosen values that a MUST judges and no variant covers: at least one, if there is any."""
        axes, (_, shape) = RowAxes(self._signature, call), call.outputs[output]
        rows, kinds = axes.distinct()
        is_summed = output in self._signature.operator.per_column
        by_row = axes.as_rows(output, chosen.reshape(len(call), *shape, 1))[..., 0]
        is_required, asked = np.zeros((len(rows.keys), by_row.shape[1]), bool), np.unique(kinds[by_row.any(axis=1)])
        step = len(asked) + 1 if is_summed or all_rows else _ASKED_AT_ONCE // rows.length + 1
        for start in range(0, len(asked), step):
            batch = asked[start : start + step]
            is_required[batch] = self._are_required(output, rows.take(batch).block)
            if (is_required[kinds] & by_row).any():
                break
        if is_summed:
            return chosen & is_required[kinds].reshape(len(call), -1, by_row.shape[1]).all(axis=1).ravel()
        return chosen & axes.from_rows(output, is_required[kinds], shape)

    def _are_required(self, output: str, block: Operands) -> Mask:
        judge = judge_of_rows(self._signature, output, block)
        musts = [item for item in judge.requirements if item.clause.level == "MUST" and item.row.judges]
        others = [item for item in judge.expectations if item.clause.level in ("variant", "open")]
        required, excused = (any_of((item.covered for item in items), len(judge.inputs)) for items in (musts, others))
        return (required & ~excused & ~judge.may_raise).reshape(len(next(iter(block.values()))), -1)

    def doubtful_row(self, outcome: Outcome, output: str, wrong: Mask) -> Operands | None:
        """Returns a row of which the tables may say more: it is outside its bound, or no bound chose its index."""
        call = outcome.call
        if output in self._signature.operator.per_column or not wrong.any():
            return None
        axes = RowAxes(self._signature, call)
        row = int(axes.as_rows(output, wrong.reshape(len(call), *call.outputs[output][1], 1)).any(axis=(1, 2)).argmax())
        rows, kinds = axes.distinct()
        return rows.take(kinds[[row]]).block


def _is_exact(accepted: Accepted) -> Mask:
    assert not isinstance(accepted.fmt.part, FloatFormat)
    return np.asarray(accepted.low[:, 0, 0] == accepted.high[:, 0, 0])
