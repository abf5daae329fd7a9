"""One line of an array operator's clause table. Functions of the reference say what it covers, and how to get there."""

import re
from collections.abc import Iterator, Mapping, Sequence

from spec_impl.errors import unknown
from spec_impl.formats import FloatFormat, Format
from spec_impl.spec import wording
from spec_impl.spec.cells import CellError, Condition, Pair, Setting, parse_conditions, parse_results, parse_sample
from spec_impl.spec.classes import ANY
from spec_impl.spec.clause_rows import CELL_HELP, formal_text
from spec_impl.spec.markdown import Place, SpecError
from spec_impl.spec.model import NAMED_RESULT, Clause, ClauseRow, Operator
from spec_impl.spec.phrases import Phrases
from spec_impl.spec.shapes import sizes_in
from spec_impl.spec.signature import Signature


def read_array_rows(
    place: Place,
    cells: Mapping[str, str],
    clause: Clause,
    operator: Operator,
    formats: Sequence[Format],
    phrases: Phrases,
) -> Iterator[ClauseRow]:
    """A row for each output that the line is about."""
    try:
        conditions = parse_conditions(cells.get("where", ""), (), operator.parameters)
        terms, sample = parse_results(cells["result"], ()), parse_sample(cells.get("inputs", ""))
    except CellError as error:
        raise SpecError(place, str(error), CELL_HELP) from None
    if clause.level == "open" and terms != (ANY,):
        raise SpecError(place, "an open row's result is `any`")
    if any(isinstance(term, Pair) for term in terms):
        raise SpecError(place, "an array operator's result is not complex")
    sizes = set.union(*map(sizes_in, operator.forms)) - operator.parameters.keys()
    for name in dict(sample.sizes).keys() - sizes:
        raise SpecError.at(place, unknown("size", name, sizes))

    signatures = [item for fmt in formats for item in Signature.all_of(operator, fmt) if _can_meet(item, conditions)]
    if not signatures:
        raise SpecError(place, "no value that the front matter gives a parameter meets the row's `Where`")
    for output in _outputs(place, cells.get("output", ""), clause, operator):
        held = [item for item in signatures if not clause.is_about_gradient or output in item.float_operands]
        if not held:
            raise SpecError(place, f"`{output}` has no gradient in the row's dtypes")
        conclusion = wording.conclusion(output, terms, (), phrases, has_formulas=True)
        yield ClauseRow(
            place,
            tuple(dict.fromkeys(item.fmt for item in held)),
            {},
            conditions,
            output,
            terms,
            text=wording.rule(wording.premises({}, conditions, phrases), conclusion),
            formal=formal_text(cells, (), output, cells["result"]),
            signatures=frozenset(item.name for item in held),
            sample=sample,
        )


def _can_meet(signature: Signature, conditions: Sequence[Condition]) -> bool:
    """Whether one of its forms has a value for each condition on a parameter."""
    tests = [(item.test, item.inverted) for item in conditions if isinstance(item.test, Setting)]
    return any(
        all(any(test.holds(value) != inverted for value in form.values[test.parameter]) for test, inverted in tests)
        for form in (signature.operator.forms[number] for number in signature.forms)
    )


def _outputs(place: Place, cell: str, clause: Clause, operator: Operator) -> list[str]:
    """Returns the outputs that the cell lists, or else all. A clause on gradients lists operands."""
    if clause.is_about_gradient:
        dtypes = {name: operator.own_dtypes.get(name, operator.dtypes) for name in operator.operands}
        known = {name: name for name, own in dtypes.items() if any(isinstance(fmt, FloatFormat) for fmt in own)}
    else:
        known = {output.removeprefix(NAMED_RESULT): output for output in operator.results}
    listed = re.findall(r"\w+", cell.lower())
    for name in set(listed) - known.keys():
        raise SpecError.at(place, unknown("operand" if clause.is_about_gradient else "output", name, known))
    return [known[name] for name in listed or known]
