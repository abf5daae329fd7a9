"""One line of a clause table: what its cells say together, and the signatures in which it says anything."""

import re
from collections.abc import Iterator, Mapping, Sequence

from spec_impl.formats import DTYPES, GROUPS, FloatFormat, Format
from spec_impl.spec import wording
from spec_impl.spec.cells import (
    Cell,
    CellError,
    Computed,
    Condition,
    Input,
    OperandValue,
    Pair,
    Relation,
    RowClass,
    Satisfies,
    Setting,
    Term,
    parse_conditions,
    parse_inputs,
    parse_results,
    parse_rows,
)
from spec_impl.spec.classes import ANY, Class
from spec_impl.spec.front_matter import read_dtypes
from spec_impl.spec.markdown import Place, SpecError
from spec_impl.spec.model import RESULT, Clause, ClauseRow, Kind, Operator
from spec_impl.spec.phrases import Phrases
from spec_impl.spec.release_1 import GROUPS as RELEASE_1_GROUPS
from spec_impl.spec.signature import Signature

GRADIENT = "gradient for "
CELL_HELP = "the page “Writing clauses” lists what a cell can hold"


def dtypes_in(cell: str, operator: Operator | None, place: Place) -> tuple[Format, ...]:
    """The dtypes that a cell lists, or all of the operator's if it is blank."""
    declared = operator.dtypes if operator else tuple(DTYPES.values())
    if not cell:
        return declared
    groups = {} if set(GROUPS["integer"]) <= set(declared) else RELEASE_1_GROUPS
    formats = read_dtypes(re.split("[,，、]", cell.replace("`", "")), place, groups)
    if extra := [fmt.name for fmt in formats if fmt not in declared]:
        raise SpecError(place, f"the front matter does not give this operator the dtype {extra[0]}")
    return formats


def read_rows(
    place: Place,
    cells: Mapping[str, str],
    clause: Clause,
    operator: Operator,
    formats: Sequence[Format],
    phrases: Phrases,
) -> Iterator[ClauseRow]:
    """A row for each output on which this line of the table says something."""
    is_gradient = "dout" in cells
    if is_gradient != clause.is_about_gradient:
        raise SpecError(place, "a slug starts with `grad` if, and only if, its clause is about a gradient")
    names = [*operator.operands, "dout"] if is_gradient else list(operator.operands)
    columns = {name: GRADIENT + name for name in operator.operands} if is_gradient else {RESULT: "result"}
    outputs = {output: cells[column] for output, column in columns.items() if cells.get(column)}
    if not outputs:
        raise SpecError(place, "the row has no result")
    try:
        inputs = {name: _input_cell(operator, name, cells[name]) for name in names}
        conditions = parse_conditions(cells.get("where", ""), names, operator.parameters)
        results = {output: parse_results(cell, names) for output, cell in outputs.items()}
    except CellError as error:
        raise SpecError(place, str(error), CELL_HELP) from None
    if any(isinstance(term, Satisfies) for terms in results.values() for term in terms):
        raise SpecError(place, "only an array operator's result can satisfy a function", "list the right values")

    on_values = tuple(condition for condition in conditions if not isinstance(condition.test, Setting))
    _require_comparable(place, operator, on_values)
    signatures = [item for item in _signatures(place, cells, operator, formats) if _meets_settings(item, conditions)]
    if not signatures:
        raise SpecError(place, "no value that the front matter gives a parameter meets the row's `Where`")
    premises = wording.premises(inputs, conditions, phrases)
    if operator.kind is Kind.CAST:
        premises.insert(0, f"the new dtype is {wording.listed(re.split(r'[,，、] ?', cells['to']), 'or')}")
    for output, terms in results.items():
        if clause.level == "open" and terms != (ANY,):
            raise SpecError(place, "an open row's result is `any`")
        _require_copyable(place, operator, output, terms)
        if not (held := [signature for signature in signatures if _exists(signature, inputs, terms, output)]):
            raise SpecError(place, "the row holds for no dtype", "one of its cells is empty in each of them")
        own_formats = {item.format_of(output) for item in held}
        conclusion = wording.conclusion(output, terms, own_formats, phrases)
        if clause.slug == "overflow" and terms == (Computed(),):
            conclusion += wording.on_overflow(own_formats)
        yield ClauseRow(
            place,
            tuple(dict.fromkeys(item.fmt for item in held)),
            inputs,
            on_values,
            output,
            terms,
            text=wording.rule(premises, conclusion),
            formal=formal_text(cells, names, output, outputs[output]),
            signatures=frozenset(item.name for item in held),
        )


def _is_a_row(operator: Operator, name: str) -> bool:
    """Whether an operand, `dout` or an output has several values for each input."""
    return operator.kind is Kind.ROW and (operator.gives == "row" or name not in ("dout", RESULT))


def _input_cell(operator: Operator, name: str, text: str) -> Cell:
    return parse_rows(text) if _is_a_row(operator, name) else parse_inputs(text)


def formal_text(cells: Mapping[str, str], names: Sequence[str], output: str, result: str) -> str:
    """Stored records hold a fingerprint of this text, so a change to it puts them out of date."""
    premises = [_premise(name, cells[name]) for name in names if cells[name].lower() != "any"]
    if "to" in cells and "to" not in names:
        premises.append(f"cast to {cells['to']}")
    if cells.get("where"):
        premises.append(cells["where"])
    conclusion = "it raises" if result.lower() == "raises" else f"{wording.subject_of(output)} is {result}"
    return f"{'; '.join(premises) or 'any input'} → {conclusion}"


def _premise(name: str, cell: str) -> str:
    return f"{name} {'has' if cell.lower().startswith(('some ', 'no ')) else 'is'} {cell}"


def _signatures(
    place: Place, cells: Mapping[str, str], operator: Operator, formats: Sequence[Format]
) -> list[Signature]:
    signatures = [signature for fmt in formats for signature in Signature.all_of(operator, fmt)]
    if operator.kind is not Kind.CAST:
        return signatures
    if not cells["to"]:
        raise SpecError(place, "the row does not say which dtypes it casts to", "fill in `To`")
    destinations = dtypes_in(cells["to"], operator, place)
    return [signature for signature in signatures if signature.to in destinations]


def _meets_settings(signature: Signature, conditions: Sequence[Condition]) -> bool:
    return all(
        item.test.holds(signature.arguments[item.test.parameter]) != item.inverted
        for item in conditions
        if isinstance(item.test, Setting)
    )


def _require_comparable(place: Place, operator: Operator, conditions: Sequence[Condition]) -> None:
    for test in (item.test for item in conditions if isinstance(item.test, Relation)):
        if operator.kind is Kind.ROW:
            hint = "describe the row in its own column, or name a function of the reference"
            raise SpecError(place, f"`Where` cannot compare `{test.left}`, since the operator takes rows", hint)


def _require_copyable(place: Place, operator: Operator, output: str, terms: Sequence[Term]) -> None:
    """A result can be an operand's value only if the two have one dtype, and an element for each other."""
    parts = (part for term in terms for part in ((term.real, term.imag) if isinstance(term, Pair) else [term]))
    for name in (part.name for part in parts if isinstance(part, OperandValue)):
        if operator.kind is Kind.CAST or (name != output and {name, output} & operator.own_dtypes.keys()):
            raise SpecError(place, f"the result cannot be `{name}`, which may have another dtype", "write `exact`")
        if _is_a_row(operator, name) and not _is_a_row(operator, output):
            raise SpecError(place, f"the result is one value, so it cannot be the row `{name}`", "write `exact`")


def _exists(signature: Signature, inputs: Mapping[str, Cell], results: Sequence[Term], output: str) -> bool:
    """Whether every cell of a row stands for something in this signature."""
    format_of = signature.judged_format_of
    return (
        (output == RESULT or isinstance(format_of(output).part, FloatFormat))
        and any(_has_values(term, format_of(output)) for term in results)
        and all(any(_has_values(item, format_of(name)) for item in cell) for name, cell in inputs.items())
    )


def _has_values(term: Term | Input | RowClass, fmt: Format) -> bool:
    match term:
        case Pair(real, imag):
            return fmt.parts == 2 and _has_values(real, fmt.part) and _has_values(imag, fmt.part)
        case RowClass(tests):
            return all(word == "no" or any(_has_values(item, fmt) for item in inputs) for word, inputs in tests)
        case tuple():
            return len(term) <= fmt.parts and all(_has_values(part, fmt.part) for part in term)
        case Class():
            return bool(term.ranges(fmt.part))
    return True
