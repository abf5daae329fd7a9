"""Checking the clauses themselves: that they cover every input, and agree with each other and with the reference."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, product
from pathlib import Path

import numpy as np

from spec_impl.allowances import ALLOWANCES
from spec_impl.authoring.arrays import array_faults
from spec_impl.authoring.names import require_names
from spec_impl.exact.enclosures import UnsettledError
from spec_impl.formats import FLOAT32, Ranks, Real, encode, value_text
from spec_impl.generate import edge_rows, is_approximated, landmarks, values
from spec_impl.oracle import (
    ElementInputs,
    Expectation,
    Inputs,
    Judge,
    NoValueError,
    ReferenceCodeError,
    Returned,
    StuckReferenceError,
    any_of,
    enclose_rows,
    has_formula,
)
from spec_impl.spec.catalog import Catalog
from spec_impl.spec.cells import parse_rows
from spec_impl.spec.markdown import SpecError
from spec_impl.spec.model import RESULT, WITH_TABLES, Clause, ClauseRow, Kind, Operator, Rfc
from spec_impl.spec.signature import Signature

_REPRESENTATIVES = 4096  # combinations for each signature and output, beyond which they are sampled
_FOR_EACH_ROW = 64

Faults = Iterator[tuple[object, SpecError]]  # each with a key, by which it is given once for all dtypes


def validate(rfc: Rfc) -> list[SpecError]:
    """Every fault in the RFC's clauses. One in the code of its own reference is raised, since it hides the others."""
    faults: list[SpecError] = []
    try:
        require_names(rfc)
        for operator in rfc.operators:
            clauses = [clause for clause in rfc.clauses if clause.operator == operator.name]
            if operator.kind is Kind.ARRAY:  # the shared clauses on formulas are enough
                faults += array_faults(operator, clauses)
            elif not any(clause.is_requirement for clause in clauses):
                raise SpecError(operator.place, f"`{operator.name}` has no MUST or SHOULD clause")
            if operator.kind is Kind.ROW:
                _try_row_formula(operator)
            if operator.kind in WITH_TABLES:
                faults += _operator_faults(operator, clauses)
    except SpecError as error:
        faults.append(error)
    return faults


def valid_catalog(extra: Sequence[Path], about: Iterable[str] = ()) -> Catalog:
    """The project's RFCs, which its tests have validated, and a user's, which nothing may have."""
    catalog = Catalog.load(extra, about)
    for rfc in catalog.added:
        if faults := validate(rfc):
            raise faults[0]
    return catalog


def _try_row_formula(operator: Operator) -> None:
    """A formula that always raised would put every call outside its domain."""
    signature = next(Signature.all_of(operator, FLOAT32 if FLOAT32 in operator.dtypes else operator.dtypes[0]))
    if has_formula(signature):
        block = {name: np.tile(values.plain(signature.format_of(name)), (2, 3, 1)) for name in operator.operands}
        enclose_rows(signature, (), block)


def _operator_faults(operator: Operator, clauses: list[Clause]) -> list[SpecError]:
    rows = [row for clause in clauses for row in clause.rows]
    faults: dict[object, SpecError] = {}
    # An empty row that gives an empty row has no element for a table to cover.
    used = {row for row in rows if row.covers_empty and (operator.gives == "row" or row.output != RESULT)}
    for signature in (signature for fmt in operator.dtypes for signature in Signature.all_of(operator, fmt)):
        held = [row for row in rows if signature.has(row)]
        for output in dict.fromkeys([RESULT, *(row.output for row in held)]):
            for judge in _judges(signature, clauses, output, [row for row in held if row.output == output]):
                used.update(item.row for item in judge.expectations if item.covered.any())
                is_defined = operator.reference and not operator.reference.is_borrowed
                is_compared = is_defined and judge.inputs.has_reference(output)
                for key, fault in chain(
                    _gaps(judge), _against_reference(judge) if is_compared else _contradictions(judge)
                ):
                    faults.setdefault(key, fault)
    idle = {row.place: row for row in rows if row not in used and set(row.dtypes) & set(operator.dtypes)}
    return [*faults.values(), *(SpecError(place, _idle_message(row)) for place, row in idle.items())]


def _judges(signature: Signature, clauses: list[Clause], output: str, rows: list[ClauseRow]) -> Iterator[Judge]:
    """Yields a judge of special and everyday inputs, and one of the function's edges if a row covers none of those."""
    judge = Judge(clauses, _representatives(signature, output, rows), output, allow=ALLOWANCES)
    for item in judge.expectations:
        _evaluate(item)
    yield judge
    if is_approximated(signature) and not all(item.covered.any() for item in judge.expectations):
        edges = landmarks(signature, output, np.random.default_rng(0))
        yield Judge(clauses, ElementInputs.from_table(signature, judge.inputs.names, edges), output, allow=ALLOWANCES)


def _idle_message(row: ClauseRow) -> str:
    return "no input that was tried meets the row's " + ("`Where`" if row.conditions else "cells together")


def _representatives(signature: Signature, output: str, rows: list[ClauseRow]) -> Inputs:
    rng = np.random.default_rng(0)
    if signature.operator.kind is Kind.ROW:
        return edge_rows(signature, output, rows, rng)

    def choices_for(name: str) -> Ranks:
        fmt = signature.format_of(name)
        is_alone = len(signature.operator.names_for(output)) == fmt.parts == 1
        everyday = values.everyday(fmt.part)
        if not is_alone:  # each value is paired with every other
            everyday = everyday[:6]
        axis = np.array(list(dict.fromkeys([*values.special(fmt.part, rows), *everyday])))
        if signature.to and fmt.parts == 1:
            axis = np.concatenate([axis, values.near_edges_of(signature.to.part, fmt.part, rng, 4)])
        return np.array(list(product(axis, repeat=fmt.parts)))

    choices = {name: choices_for(name) for name in signature.operator.names_for(output)}
    picks = [values.grid([np.arange(len(ranks)) for ranks in choices.values()], rng, _REPRESENTATIVES)]
    if len(picks[0]) == _REPRESENTATIVES:  # a sample, which could miss a narrow row
        for row in rows:
            inside = (
                ElementInputs(signature, {name: ranks}).in_cell(name, row.inputs[name])
                for name, ranks in choices.items()
            )
            picks.append(values.grid(list(map(np.flatnonzero, inside)), rng, _FOR_EACH_ROW))
    columns = np.concatenate(picks).T
    return ElementInputs(
        signature, {name: choices[name][column] for name, column in zip(choices, columns, strict=True)}
    )


def _evaluate(item: Expectation) -> None:
    """A row can ask for a value that does not exist, or borrow a function that does not suit it."""
    signature = item.inputs.signature
    try:
        item.accepted(np.flatnonzero(item.covered))
    except ReferenceCodeError as error:
        assert signature.operator.reference
        if not (isinstance(error, NoValueError) or signature.operator.reference.is_borrowed):
            raise
        cause = "an input has no exact result" if isinstance(error, NoValueError) else str(error).partition(": ")[2]
        message = f"the row cannot be evaluated in {signature.name}: {cause}"
        raise SpecError(item.row.place, message, "check its dtypes, and the functions that it names") from None


def _gaps(judge: Judge) -> Faults:
    inputs, operator = judge.inputs, judge.inputs.signature.operator
    stated = [item for item in judge.expectations if item.clause.level != "variant"]
    uncovered = ~any_of((item.covered for item in stated), len(inputs))
    if uncovered.any():
        what = "" if judge.output == RESULT else f"the gradient for {judge.output} at "
        message = f"no clause of `{operator.name}` covers {what}{inputs.describe(int(uncovered.argmax()))}"
        place = stated[0].row.place if stated else operator.place
        yield judge.output, SpecError(place, message, "add a row, of level `open` if any result will do")


def _contradictions(judge: Judge) -> Faults:
    """Rows that accept no common result. Only those that share an input are compared, and most pairs share none."""
    rows = judge.requirements
    covered = np.array([item.covered for item in rows], np.float32).reshape(len(rows), len(judge.inputs))
    for first, second in np.argwhere(np.triu(covered @ covered.T, 1)):
        this, that = rows[first], rows[second]
        index = np.flatnonzero(this.covered & that.covered)
        clash = ~this.accepted(index).overlaps(that.accepted(index))
        if clash.any() and not (this.row.may_raise and that.row.may_raise):
            message = f"`{that.clause.id}` contradicts `{this.clause.id}` ({this.row.place})"
            yield (
                (this.row, that.row),
                SpecError(that.row.place, f"{message} at {judge.inputs.describe(index[clash][0])}"),
            )


def _against_reference(judge: Judge) -> Faults:
    """Rows that all accept the reference's result agree with each other too."""
    inputs = judge.inputs
    for item in (item for item in judge.requirements if item.row.judges):
        returned = _reference_results(item)
        if len(wrong := np.flatnonzero(~item.satisfied(returned))):
            text = value_text(inputs.format_of(judge.output), returned.got[wrong[0]].tolist())
            message = f"`{item.clause.id}` contradicts the reference at {inputs.describe(returned.index[wrong[0]])}"
            hint = f"the reference gives {'no value' if returned.raised[wrong[0]] else text}"
            yield item.row, SpecError(item.row.place, message, hint)


def _reference_results(item: Expectation) -> Returned:
    """Runs the reference on the inputs that a row covers. Where the row accepts an exception, it may raise."""
    inputs, output, where = item.inputs, item.row.output, item.covered
    try:
        exact = inputs.exact(output, where)
    except ReferenceCodeError as error:
        if isinstance(error, StuckReferenceError) or not (item.row.may_raise or item.row.covers_empty):
            raise
        # Few formulas have a value for an empty row, so they need not.
        where = (
            np.zeros_like(where)
            if item.row.may_raise
            else where & ~inputs.in_cell(inputs.names[0], parse_rows("empty"))
        )
        exact = inputs.exact(output, where)
    fmt, index = inputs.format_of(output), np.flatnonzero(where)
    returned = Returned.values(index, np.zeros((len(index), fmt.parts), np.int64))
    for position, value in enumerate(exact):
        try:
            returned.got[position] = encode(fmt, Real.of(value) if isinstance(value, bool) else value)
        except ZeroDivisionError:  # an integer dtype has no value for this
            returned.raised[position] = True
        except UnsettledError as error:
            raise inputs.function(output=output).failed(error, inputs.describe(index[position])) from None
    return returned
