"""Whether each name that an RFC uses stands for something: its checks, its functions and its targets."""

from collections.abc import Iterator, Sequence

from spec_impl.check import checks
from spec_impl.errors import UsageError, unknown
from spec_impl.oracle import ReferenceCodeError, load_reference, reference_of
from spec_impl.spec.markdown import Place, SpecError, short_name
from spec_impl.spec.model import Clause, ClauseRow, Kind, Operator, Rfc
from spec_impl.targets.frameworks import ADAPTERS


def require_names(rfc: Rfc) -> None:
    load_reference(rfc.reference)
    for clause in rfc.clauses:
        if clause.check and clause.check not in checks():
            raise SpecError.at(clause.place, unknown("check", clause.check, checks()))
    for operator in rfc.operators:
        clauses = [clause for clause in rfc.clauses if clause.operator == operator.name]
        for target in operator.calls.keys() - ADAPTERS.keys():
            raise SpecError.at(operator.place, unknown("target", target, ADAPTERS))
        _require_checks(operator, clauses)
        if operator.kind in (Kind.CONTRACTION, Kind.ARRAY):
            _require_function(operator, operator.name, operator.place)
        for row in (row for clause in clauses for row in clause.rows):
            for name in _functions_named(row):
                if name or not reference_of(operator).defines(operator, row.output):
                    _require_function(operator, name or operator.name, row.place)


def _require_checks(operator: Operator, clauses: Sequence[Clause]) -> None:
    for clause in (clause for clause in clauses if clause.check):
        if not (check := checks()[clause.check]).suits(operator):
            needs = f", with the parameter `{check.needs}`" if check.needs else ""
            kinds = " or ".join(sorted(kind.value for kind in check.kinds))
            raise SpecError(
                clause.place, f"`{clause.check}` cannot check `{operator.name}`", f"it is for the kind {kinds}{needs}"
            )
    if "dtype" in operator.driven and not any(
        checks()[clause.check].needs == "dtype" for clause in clauses if clause.check
    ):
        hint = "add a prose clause whose check is `row_dtype`"
        raise SpecError(operator.place, f"no clause of `{operator.name}` is about its parameter `dtype`", hint)


def _require_function(operator: Operator, name: str, place: Place) -> None:
    if name in (reference := reference_of(operator)).functions:
        return
    if reference.path:
        error = unknown("function", name, reference.functions)
        hint = error.help if error.help.startswith("did you") else f"define `{name}` there"
        raise ReferenceCodeError(f"{place}: the reference {short_name(reference.path)} has no function `{name}`", hint)
    hint = f"write `{name}` in a file beside the RFC, and add `reference: FILE.py` to the front matter"
    if name == operator.name:
        raise SpecError(place, f"the result needs a reference function `{name}`", hint)
    error = unknown("function", name, reference.functions)
    raise SpecError.at(place, error if error.help.startswith("did you") else UsageError(str(error), hint))


def _functions_named(row: ClauseRow) -> Iterator[str]:
    """An empty name stands for the function of the row's output."""
    yield from row.functions
    yield from (term.function for term in row.computed)
