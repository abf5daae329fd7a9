"""Checking an array operator's declaration and tables, against its formula."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from spec_impl.budget import Budget, Effort
from spec_impl.generate import ArrayLayouts, FormulaCalls
from spec_impl.oracle import CallTables, OutsideDomainError, require_formula
from spec_impl.spec.markdown import SpecError
from spec_impl.spec.model import Clause, ClauseRow, Operator
from spec_impl.spec.signature import Signature

_QUICK = Budget(Effort.QUICK)


def array_faults(operator: Operator, clauses: Sequence[Clause]) -> list[SpecError]:
    """A fault in the declaration is raised, since it hides the others."""
    signatures = [signature for fmt in operator.dtypes for signature in Signature.all_of(operator, fmt)]
    tried: set[int] = set()
    for signature in signatures:
        _try_forms(signature, [number for number in signature.forms[1:] if number not in tried])
        tried.update(signature.forms)
    if len(tried) < len(operator.forms):
        raise SpecError(operator.place, f"a form of `{operator.name}` is for dtypes that the operator does not have")
    rows = [(clause, row) for clause in clauses for row in clause.rows]
    calls = [found for clause, row in rows if (found := _first_call(signatures, clause, row))]
    faults = {}
    for clause, row in rows:
        # A variant or an open row may rely on another row's inputs.
        covered = [item for item in calls if _is_for(item, clause, row) and item.covered(row).any()]
        if not covered:
            hint = "name a function that makes such calls in `Inputs`"
            faults[row.place] = SpecError(row.place, "no call that was tried meets the row's `Where`", hint)
        elif not all(_accepts_formula(tables, clause) for tables in covered[:3]):
            faults[row.place] = SpecError(row.place, f"`{clause.id}` rejects what the formula gives in float64")
    return list(faults.values())


def _try_forms(signature: Signature, others: Sequence[int]) -> None:
    operator, layouts = signature.operator, ArrayLayouts(signature, np.random.default_rng(0))
    for layout in [layouts.plain, *(layouts.arrangements.in_form(number, {}) for number in others)]:
        if not (fitted := layouts.fitted(layout)):
            raise SpecError(operator.place, f"no small sizes meet the `where` of `{operator.name}` in {signature.name}")
        require_formula(signature, fitted.frame, fitted.keywords)


def _first_call(signatures: Sequence[Signature], clause: Clause, row: ClauseRow) -> CallTables | None:
    for signature in (item for item in signatures if item.has(row) and clause.makes_calls(row)):
        gradients = [row.output] if clause.is_about_gradient else []
        calls = FormulaCalls(replace(signature, budget=_QUICK), gradients, np.random.default_rng(0), lambda _: True)
        if call := next(calls.for_row(row), None):
            return CallTables(signature, call)
    return None


def _is_for(tables: CallTables, clause: Clause, row: ClauseRow) -> bool:
    """The inputs for a result are sent for its gradients too."""
    is_asked = row.output in tables.call.outputs
    return tables.signature.has(row) and (is_asked or (clause.level == "open" and clause.is_about_gradient))


def _accepts_formula(tables: CallTables, clause: Clause) -> bool:
    """Only a MUST has to accept the formula. Other clauses are evaluated too, to show a mistake in their functions."""
    try:
        got = tables.rounded_results()
    except OutsideDomainError:
        got = None
    is_unmet = any((item.covered & ~item.satisfied(got)).any() for item in tables.covering([clause]))
    return not (is_unmet and clause.level == "MUST")
