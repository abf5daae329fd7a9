"""From the names and dtypes that a user selects to the tasks of a check."""

from collections.abc import Sequence
from dataclasses import dataclass

from spec_impl.check.rules import checks
from spec_impl.errors import UsageError
from spec_impl.formats import DTYPES, GROUPS, Format, dtypes_named
from spec_impl.oracle import reference_of
from spec_impl.spec.catalog import Catalog
from spec_impl.spec.model import BY_ELEMENT, SHARED, WITH_TABLES, Clause, Kind, Operator
from spec_impl.spec.signature import Signature


@dataclass(frozen=True)
class Task:
    signature: Signature
    clauses: list[Clause]  # all that hold for it
    wanted: list[Clause]

    @property
    def keys(self) -> set[tuple[str, str, str]]:
        """The keys of the results that are wanted."""
        return {(self.signature.operator.name, clause.id, self.signature.fmt.name) for clause in self.wanted}


def plan(catalog: Catalog, names: Sequence[str] = (), dtypes: Sequence[str] = (), to: Sequence[str] = ()) -> list[Task]:
    """`names` are operators and clause IDs, and `to` the dtypes that a cast casts to. Nothing stands for all."""
    selection = _select(catalog, names or list(catalog.operators))
    formats, destinations = formats_named(dtypes), formats_named(to)
    if to and not any(operator.kind is Kind.CAST for operator in selection):
        raise UsageError("--to is about a cast, and none was selected", "leave it out")
    tasks = []
    for operator, chosen in selection.items():
        signatures = [item for fmt in operator.dtypes if fmt in formats for item in Signature.all_of(operator, fmt)]
        for signature in signatures:
            clauses = _clauses_for(catalog, signature)
            wanted = [clause for clause in clauses if clause in chosen]
            if wanted and (signature.to is None or signature.to in destinations):
                tasks.append(Task(signature, clauses, wanted))
    if not tasks:
        declared = dict.fromkeys(task.signature.fmt.name for task in plan(catalog, names)) if dtypes else ()
        hint = f"choose from {', '.join(declared)}" if declared else "select other operators or clauses"
        raise UsageError("nothing to check: no selected clause holds for those operators and dtypes", hint)
    return tasks


def task_for(catalog: Catalog, signature: Signature) -> Task:
    """Returns a task that wants every clause that holds for the signature."""
    clauses = _clauses_for(catalog, signature)
    return Task(signature, clauses, clauses)


def formats_named(names: Sequence[str]) -> set[Format]:
    return {fmt for text in names for name in text.split(",") for fmt in dtypes_named(name)} or set(DTYPES.values())


def gradients_required(clauses: Sequence[Clause], signature: Signature) -> list[str]:
    """The operands whose gradient is required: by a table, or else by a rule for all that are floats."""
    if signature.operator.kind not in WITH_TABLES:
        is_required = any(clause.is_requirement and clause.is_about_gradient for clause in clauses)
        return signature.float_operands if is_required else []
    outputs = {row.output for clause in clauses if clause.is_requirement for row in clause.rows if signature.has(row)}
    return [name for name in signature.operator.operands if name in outputs]


def _select(catalog: Catalog, names: Sequence[str]) -> dict[Operator, set[Clause]]:
    selection: dict[Operator, set[Clause]] = {}
    shared: set[Clause] = set()
    for name in names:
        if name.lower() == SHARED:
            shared |= set(catalog.clauses_of(SHARED))
        elif "." not in name:
            operator = catalog.operator(name)
            selection.setdefault(operator, set()).update(catalog.clauses_of(operator.name), catalog.clauses_of(SHARED))
        elif not (clause := catalog.clause(name)).is_requirement:
            raise UsageError(
                f"`{clause.id}` is {'a variant' if clause.level == 'variant' else 'open'}, so it cannot be broken",
                "check its operator",
            )
        elif clause.operator == SHARED:
            shared.add(clause)
        else:
            selection.setdefault(catalog.operators[clause.operator], set()).add(clause)
    # Shared clauses hold for the operators named beside them, or else for all.
    return {operator: selection.get(operator, set()) | shared for operator in selection or catalog.operators.values()}


def _clauses_for(catalog: Catalog, signature: Signature) -> list[Clause]:
    """The operator's own clauses, and the shared ones whose checks none of its own names."""
    operator = signature.operator
    own = [
        clause
        for clause in catalog.clauses_of(operator.name)
        if not operator.example  # whose name may be that of a specified operator
        if signature.fmt in clause.rule_dtypes or any(map(signature.has, clause.rows))
    ]
    named, relates_gradients = {clause.check for clause in operator.clauses}, _relates_gradients(own, signature)
    shared = [
        clause
        for clause in catalog.clauses_of(SHARED)
        if checks()[clause.check].suits(operator) and checks()[clause.check].when(signature)
        if clause.check not in named
        if relates_gradients or not clause.is_about_gradient
    ]
    return own + shared


def _relates_gradients(own: Sequence[Clause], signature: Signature) -> bool:
    """Whether the shared rules for gradients hold, which are about one operand beside another of its dtype.

    They need the reference's gradients, and cannot require those where the operator's own RFC does not.
    """
    operator = signature.operator
    if operator.kind is Kind.ARRAY:
        return bool(signature.float_operands) and (operator.result == "same" or signature.result in GROUPS["float"])
    if operator.kind is Kind.ROW:  # whose shared rules ask for no more than its own tables do
        return any(clause.is_about_gradient and clause.level == "MUST" and clause.rows for clause in own)
    return (
        operator.kind in BY_ELEMENT
        and len(operator.operands) > 1
        and not operator.own_dtypes
        and gradients_required(own, signature) == list(operator.operands)
        and any(clause.is_about_gradient and clause.level == "MUST" for clause in own)
        and all(reference_of(operator).defines(operator, name) for name in operator.operands)
    )
