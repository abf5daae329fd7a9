"""Checking the clauses themselves: that they cover every input, and agree with each other and with the reference."""

import inspect
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, combinations, product
from pathlib import Path

import numpy as np

from spec_impl.check import values
from spec_impl.check.accepted import Accepted, Index
from spec_impl.check.inputs import Inputs, Signature
from spec_impl.check.judge import Expectation, Judge, Seen
from spec_impl.check.rules import checks
from spec_impl.errors import unknown
from spec_impl.formats import Mask, Real, encode, value_text
from spec_impl.reference import functions
from spec_impl.spec.catalog import Catalog
from spec_impl.spec.cells import Computed, Pair, Term
from spec_impl.spec.markdown import SpecError
from spec_impl.spec.model import RESULT, Clause, Operator, Rfc, Row

_REPRESENTATIVES = 4096  # combinations for each dtype and output, beyond which they are sampled
_FOR_EACH_ROW = 64


def validate(rfc: Rfc) -> list[SpecError]:
    """Every fault in the RFC's clauses. A fault that shows in several dtypes is given once."""
    faults: list[SpecError] = []
    try:
        require_names([clause for clause in rfc.clauses if clause.check], None)
        for operator in rfc.operators:
            clauses = [clause for clause in rfc.clauses if clause.operator == operator.name]
            require_names(clauses, operator)
            if not any(clause.is_requirement for clause in clauses):
                raise SpecError(operator.place, f"`{operator.name}` has no MUST or SHOULD clause")
            if operator.elementwise:
                faults += _operator_faults(operator, clauses)
    except SpecError as error:
        faults.append(error)
    return faults


def valid_catalog(extra: Sequence[Path], about: str = "") -> Catalog:
    """The project's RFCs, which its tests have validated, and a user's, which nothing may have."""
    catalog = Catalog.load(extra, about)
    for rfc in added_rfcs(catalog, extra):
        if faults := validate(rfc):
            raise faults[0]
    return catalog


def added_rfcs(catalog: Catalog, extra: Sequence[Path]) -> list[Rfc]:
    return [rfc for rfc in catalog.rfcs if rfc.page.path in {path.resolve() for path in extra}]


def require_names(clauses: Iterable[Clause], operator: Operator | None) -> None:
    """Every function that the clauses name must exist, and take only what its row can give it."""
    for clause in clauses:
        if clause.check and clause.check not in checks():
            raise SpecError.at(clause.place, unknown("check", clause.check, checks()))
        for row in clause.rows if operator else ():
            assert operator
            formats = ["fmt", *["to"] * operator.is_cast]
            for name in _functions_named(row):
                if not name and operator.reference_name(row.output) not in functions():
                    message = f"the result needs a reference function `{operator.reference_name(row.output)}`"
                    raise SpecError(row.place, message, "add one, or give the result as a class or an operand")
                if (name := name or operator.reference_name(row.output)) not in functions():
                    raise SpecError.at(row.place, unknown("function", name, functions()))
                if extra := set(inspect.signature(functions()[name]).parameters) - {*row.inputs, *formats}:
                    raise SpecError(row.place, f"`{name}` needs `{min(extra)}`, which this table does not have")


def _functions_named(row: Row) -> Iterator[str]:
    """An empty name stands for the reference."""
    yield from (condition.test for condition in row.conditions if isinstance(condition.test, str))
    terms: list[Term] = [
        part for term in row.results for part in ((term.real, term.imag) if isinstance(term, Pair) else (term,))
    ]
    for term in terms:
        if isinstance(term, Computed):
            yield term.function
            if isinstance(term.distance, str):
                yield term.distance


def _operator_faults(operator: Operator, clauses: list[Clause]) -> list[SpecError]:
    rows = [row for clause in clauses for row in clause.rows]
    faults: dict[object, SpecError] = {}
    used: set[Row] = set()
    for signature in (signature for fmt in operator.dtypes for signature in Signature.all_of(operator, fmt)):
        held = [row for row in rows if signature.has(row)]
        for output in dict.fromkeys([RESULT, *(row.output for row in held)]):
            inputs = _representatives(signature, output, [row for row in held if row.output == output])
            judge = Judge(clauses, inputs, output)
            for item in judge.expectations:
                _evaluate(item)
            used.update(item.row for item in judge.expectations if item.covered.any())
            for key, fault in chain(_gaps(judge), _conflicts(judge)):
                faults.setdefault(key, fault)
    idle = {row.place: None for row in rows if row not in used and set(row.dtypes) & set(operator.dtypes)}
    return [*faults.values(), *(SpecError(place, "no input that was tried meets the row's `Where`") for place in idle)]


def _representatives(signature: Signature, output: str, rows: list[Row]) -> Inputs:
    names = [*signature.operator.operands, *["dout"] * (output != RESULT)]
    part, rng = signature.fmt.part, np.random.default_rng(0)
    axis = np.array(list(dict.fromkeys([*values.special(part, rows), *values.everyday(part)[:6]])))
    if signature.to and signature.fmt.parts == 1:
        axis = np.concatenate([axis, values.near_edges_of(signature.to.part, part, rng, 4)])
    choices = {name: np.array(list(product(axis, repeat=signature.format_of(name).parts))) for name in names}

    def inside(name: str, row: Row) -> Index:
        cell = replace(row, inputs={name: row.inputs[name]}, conditions=())
        return np.flatnonzero(Inputs(signature, {name: choices[name]}).covered_by(cell))

    picks = [values.grid([np.arange(len(choices[name])) for name in names], rng, _REPRESENTATIVES)]
    if len(picks[0]) == _REPRESENTATIVES:  # a sample, which could miss a narrow row
        picks += [values.grid([inside(name, row) for name in names], rng, _FOR_EACH_ROW) for row in rows]
    columns = np.concatenate(picks).T
    return Inputs(signature, {name: choices[name][column] for name, column in zip(names, columns, strict=True)})


def _evaluate(item: Expectation) -> None:
    """A row can name a function that does not suit its place or its dtype, and that can fail in any way."""
    try:
        item.accepted(np.flatnonzero(item.covered))
    except Exception as error:
        cause = "an input has no exact result" if isinstance(error, ZeroDivisionError) else repr(error)
        message = f"the row cannot be evaluated in {item.inputs.signature.dtypes}: {cause}"
        raise SpecError(item.row.place, message, "check its dtypes, and the functions that it names") from None


def _gaps(judge: Judge) -> Iterator[tuple[object, SpecError]]:
    inputs, operator = judge.inputs, judge.inputs.signature.operator
    stated = [item for item in judge.expectations if item.clause.level != "variant"]
    uncovered = ~np.any([np.zeros(len(inputs), bool), *(item.covered for item in stated)], axis=0)
    if uncovered.any():
        what = "" if judge.output == RESULT else f"the gradient for {judge.output} at "
        message = f"no clause of `{operator.name}` covers {what}{_example(inputs, uncovered)}"
        place = stated[0].row.place if stated else operator.place
        yield judge.output, SpecError(place, message, "add a row, of level `open` if any result will do")


def _conflicts(judge: Judge) -> Iterator[tuple[object, SpecError]]:
    """Rows that all accept the reference's result agree with each other, so pairs are compared only without one."""
    inputs, signature = judge.inputs, judge.inputs.signature
    name = signature.operator.reference_name(judge.output)
    if name not in functions():
        for this, that in combinations(judge.requirements, 2):
            if (clash := _contradiction(this, that)).any():
                message = f"`{that.clause.id}` contradicts `{this.clause.id}` ({this.row.place})"
                yield (this.row, that.row), SpecError(that.row.place, f"{message} at {_example(inputs, clash)}")
        return
    for item in judge.requirements:
        seen = _reference(name, item)
        if len(wrong := np.flatnonzero(~item.satisfied(seen) & item.row.judges)):
            where = np.arange(len(inputs)) == seen.index[wrong[0]]
            text = value_text(signature.format_of(judge.output), seen.got[wrong[0]].tolist())
            message = f"`{item.clause.id}` contradicts the reference at {_example(inputs, where)}"
            hint = f"the reference gives {'no value' if seen.raised[wrong[0]] else text}"
            yield item.row, SpecError(item.row.place, message, hint)


def _reference(name: str, item: Expectation) -> Seen:
    """The reference's results on the inputs that a row covers."""
    fmt, index = item.inputs.signature.format_of(item.row.output), np.flatnonzero(item.covered)
    got, raised = np.zeros((len(index), fmt.parts), np.int64), np.zeros(len(index), bool)
    try:
        for position, value in enumerate(item.inputs.evaluate(name, item.covered)):
            try:
                got[position] = encode(fmt, Real.of(value) if isinstance(value, int) else value)
            except ZeroDivisionError:  # an integer dtype has no value for this
                raised[position] = True
    except Exception as error:  # the RFC may have other operands or dtypes than the function
        message = f"the reference `{name}` fails on this row in {item.inputs.signature.dtypes}: {error!r}"
        raise SpecError(item.row.place, message, "check the operator's operands and dtypes") from None
    return Seen(index, got, raised)


def _contradiction(this: Expectation, that: Expectation) -> Mask:
    clash = this.covered & that.covered
    if clash.any() and not (this.row.may_raise and that.row.may_raise):
        index = np.flatnonzero(clash)
        clash[index] = ~_overlap(this.accepted(index), that.accepted(index))
        return clash
    return np.zeros_like(clash)


def _overlap(this: Accepted, that: Accepted) -> Mask:
    """Two ranges meet if one starts inside the other."""
    (a, b), (c, d) = (this.low[:, :, None], this.high[:, :, None]), (that.low[:, None], that.high[:, None])
    meet = ((c - a).view(np.uint64) <= (b - a).view(np.uint64)) | ((a - c).view(np.uint64) <= (d - c).view(np.uint64))
    return np.asarray(np.any(np.all(meet, axis=3), axis=(1, 2)))


def _example(inputs: Inputs, where: Mask) -> str:
    number, signature = int(where.argmax()), inputs.signature
    shown = [
        f"{name} = {value_text(signature.format_of(name), column[number].tolist())}"
        for name, column in inputs.columns.items()
    ]
    return f"{', '.join(shown)} in {signature.dtypes}"
