"""Checking an array operator's declaration and tables, against its formula."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from spec_impl.budget import Budget, Effort
from spec_impl.calls import Call
from spec_impl.generate import ArrayLayouts, FormulaCalls
from spec_impl.oracle import CallTables, OutsideDomainError, require_formula
from spec_impl.spec.markdown import SpecError
from spec_impl.spec.model import Clause, ClauseRow, Operator
from spec_impl.spec.signature import Signature


def array_faults(operator: Operator, clauses: Sequence[Clause]) -> list[SpecError]:
    """A fault in the declaration is raised, since it hides the others."""
    signatures = [signature for fmt in operator.dtypes for signature in Signature.all_of(operator, fmt)]
    for signature in signatures:
        _try_forms(signature, len(operator.forms) if signature is signatures[0] else 1)
    faults = {}
    for clause in clauses:
        for row in clause.rows:
            for fault in _row_faults([item for item in signatures if item.has(row)], clause, row):
                faults[row.place] = fault
    return list(faults.values())


def _try_forms(signature: Signature, count: int) -> None:
    operator, layouts = signature.operator, ArrayLayouts(signature, np.random.default_rng(0))
    for layout in [layouts.plain, *(layouts.arrangements.in_form(number, {}) for number in range(1, count))]:
        if not (fitted := layouts.fitted(layout)):
            raise SpecError(operator.place, f"no small sizes meet the `where` of `{operator.name}` in {signature.name}")
        require_formula(signature, fitted.frame, fitted.keywords)


def _row_faults(signatures: Sequence[Signature], clause: Clause, row: ClauseRow) -> Iterator[SpecError]:
    """In the first signature that has a call for the row."""
    for signature in signatures:
        signature = replace(signature, budget=Budget(Effort.QUICK))
        gradients = [row.output] if clause.is_about_gradient else []
        calls = FormulaCalls(signature, gradients, np.random.default_rng(0), is_judged=lambda _: True)
        if call := next(calls.for_row(row), None):
            if not _accepts_formula(signature, clause, call):
                yield SpecError(row.place, f"`{clause.id}` contradicts the formula in {signature.name}")
            return
    yield SpecError(row.place, "no call that was tried meets the row's `Where`", "name a function for it in `Inputs`")


def _accepts_formula(signature: Signature, clause: Clause, call: Call) -> bool:
    """A variant need not. It is still evaluated, which shows a mistake in its functions."""
    tables = CallTables(signature, call)
    rows = list(tables.covering([clause]))
    try:
        got = tables.rounded_results()
    except OutsideDomainError:
        got = None
    is_unmet = any((item.covered & ~item.satisfied(got)).any() for item in rows)
    return not (is_unmet and clause.level == "MUST")
