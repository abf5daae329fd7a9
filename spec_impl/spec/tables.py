"""Clause tables to clauses. Whatever does not parse is an error: a clause is never skipped."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from spec_impl.errors import unknown
from spec_impl.formats import DTYPES, FloatFormat, Format
from spec_impl.spec.cells import CellError, Input, Pair, Term, parse_conditions, parse_inputs, parse_results
from spec_impl.spec.classes import Class
from spec_impl.spec.front_matter import read_dtypes, read_front_matter
from spec_impl.spec.markdown import Page, Place, SpecError, Table, TableRow, read_page
from spec_impl.spec.model import RESULT, SHARED, SPECS, Clause, Level, Operator, Rfc, Row

_LEVELS: dict[str, Level] = {"must": "MUST", "should": "SHOULD", "variant": "variant", "open": "open"}
_ID = re.compile(r"[a-z][a-z0-9_]*\.[a-z0-9]+(-[a-z0-9]+)*")
# How a header, a clause's first row and its further rows begin, once spaces and other markup are taken out.
_ROW_START = re.compile(rf"\|?(clause\|level|\w+\.[\w-]+\|({'|'.join(_LEVELS)}))\||\|\|\|")
_GRADIENT = "gradient for "


def read_rfc(path: Path) -> Rfc:
    return parse_rfc(read_page(path))


def parse_rfc(page: Page) -> Rfc:
    rfc = read_front_matter(page)
    for place, line in page.loose_lines:
        if _ROW_START.match(re.sub(r"[\s>`*]", "", line.lower()).lstrip("-+#")):
            hint = "a table is not indented or fenced, has no blank line inside, and has a `---` for each column"
            raise SpecError(place, "this row is not part of a table", hint)
    operators = {operator.name: operator for operator in rfc.operators}
    clauses = [clause for table in page.tables if holds_clauses(table) for clause in _clauses(table, operators)]
    # A user's `round` need not be ours. It is held to our reference only if its page is a copy of one here, or asks.
    is_ours = _is_original_or_copy(rfc) or any(row.calls_reference for item in clauses for row in item.rows)
    declared = tuple(replace(operator, has_reference=is_ours) for operator in rfc.operators)
    return replace(rfc, operators=declared, clauses=tuple(clauses))


def _is_original_or_copy(rfc: Rfc) -> bool:
    originals = (path.read_text("utf-8", "replace") for path in SPECS.glob(f"{rfc.number:04}-*.md"))
    return rfc.page.path.parent == SPECS or any(f"\ntitle: {rfc.title}\n" in text for text in originals)


def holds_clauses(table: Table) -> bool:
    # A row can mark the table too, so that a slip in the header is an error and does not hide the clauses.
    lines = [[cell.strip("`").lower() for cell in line.cells] for line in (table.header, *table.rows)]
    return lines[0][0] == "clause" or any(any(map(_ID.fullmatch, cells)) and _LEVELS.keys() & cells for cells in lines)


def _clauses(table: Table, operators: dict[str, Operator]) -> list[Clause]:
    headings = [cell.lower().replace("`", "") for cell in table.header.cells]
    if repeated := {heading for heading in headings if headings.count(heading) > 1}:
        raise SpecError(table.header.place, f"the column `{min(repeated)}` is repeated")
    _require_columns(table.header.place, headings, ["clause", "level", "basis"], headings)
    if not table.rows:
        raise SpecError(table.header.place, "the table has no rows")
    clauses: list[Clause] = []
    dtypes = ""
    for line in table.rows:
        if line.width != len(headings):
            raise SpecError(line.place, f"the row has {line.width} cells, and the table {len(headings)} columns")
        cells = dict(zip(headings, line.cells, strict=True))
        dtypes = cells.get("dtypes") or dtypes
        if cells["clause"]:
            clauses.append(_clause(line, cells, headings))
        elif not clauses or "rule" in cells or cells["level"] or cells["basis"]:
            raise SpecError(
                line.place, "the row has no clause ID", "a row that continues a clause has no level or basis"
            )
        clause = clauses[-1]
        operator = operators.get(clause.operator)
        if operator is None and not (clause.operator == SHARED and "rule" in cells):
            raise SpecError(line.place, f"the front matter declares no operator `{clause.operator}`")
        formats = _formats(dtypes, operator, line.place)
        if operator is None or "rule" in cells:
            _require_columns(table.header.place, headings, ["rule", "check"], [])
            clauses[-1] = _with_rule(clause, cells, formats)
        else:
            _require_row_columns(table.header.place, headings, operator)
            clause.rows.extend(_rows(line.place, cells, clause, operator, formats))
    return clauses


def _require_columns(place: Place, headings: list[str], required: list[str], optional: list[str]) -> None:
    known = ["clause", "level", "dtypes", "basis", *required, *optional]
    for heading in headings:
        if heading not in known:
            raise SpecError.at(place, unknown("column", heading, known))
    for heading in required:
        if heading not in headings:
            raise SpecError(place, f"the table has no column `{heading}`")


def _require_row_columns(place: Place, headings: list[str], operator: Operator) -> None:
    if not operator.elementwise:
        raise SpecError(place, f"`{operator.name}` is not elementwise, so it can have only prose clauses")
    if operator.is_cast:
        _require_columns(place, headings, [*operator.operands, "to", "result"], ["where"])
    elif any(heading.startswith(_GRADIENT) for heading in headings):
        gradients = [_GRADIENT + operand for operand in operator.operands]
        _require_columns(place, headings, [*operator.operands, "dout"], ["where", *gradients])
    else:
        _require_columns(place, headings, [*operator.operands, "result"], ["where"])


def _clause(line: TableRow, cells: dict[str, str], headings: list[str]) -> Clause:
    identifier = cells["clause"].strip("`").lower()
    if not _ID.fullmatch(identifier):
        raise SpecError(line.place, f"`{identifier}` is not a clause ID", "write it as `operator.some-words`")
    if cells["level"].lower() not in _LEVELS:
        raise SpecError(line.place, f"`{cells['level']}` is not a level", f"choose from {', '.join(_LEVELS.values())}")
    if not cells["basis"]:
        raise SpecError(line.place, f"`{identifier}` has no basis")
    links = tuple(line.links[headings.index("basis")])
    return Clause(identifier, line.place, _LEVELS[cells["level"].lower()], cells["basis"], links)


def _formats(cell: str, operator: Operator | None, place: Place) -> tuple[Format, ...]:
    declared = operator.dtypes if operator else tuple(DTYPES.values())
    formats = read_dtypes(cell.replace("`", "").split(","), place) if cell else declared
    if extra := [fmt.name for fmt in formats if fmt not in declared]:
        raise SpecError(place, f"the front matter does not give this operator the dtype {extra[0]}")
    return formats


def _with_rule(clause: Clause, cells: dict[str, str], formats: tuple[Format, ...]) -> Clause:
    check = re.fullmatch(r"`(\w+)`", cells["check"])
    if not check or not cells["rule"]:
        raise SpecError(clause.place, f"`{clause.id}` needs a rule, and the name of its check in backticks")
    return replace(clause, rule=cells["rule"], check=check[1], rule_dtypes=formats)


def _rows(
    place: Place, cells: dict[str, str], clause: Clause, operator: Operator, formats: tuple[Format, ...]
) -> Iterator[Row]:
    """One row for each output on which this line of the table says something."""
    is_gradient = "dout" in cells
    if is_gradient != clause.is_about_gradient:
        raise SpecError(place, "a slug starts with `grad` if, and only if, its clause is about a gradient")
    names = [*operator.operands, *["dout"] * is_gradient]
    columns = {name: _GRADIENT + name for name in operator.operands} if is_gradient else {RESULT: "result"}
    outputs = {output: cells[column] for output, column in columns.items() if cells.get(column)}
    if not outputs:
        raise SpecError(place, "the row has no result")
    try:
        inputs = {name: parse_inputs(cells[name]) for name in names}
        conditions = parse_conditions(cells.get("where", ""), names)
        results = {output: parse_results(cell, () if operator.is_cast else names) for output, cell in outputs.items()}
    except CellError as error:
        raise SpecError(place, str(error), "the page “Writing clauses” lists what a cell can hold") from None

    pairs = [(fmt, to) for fmt in formats for to in _destinations(cells, operator, fmt, place)]
    covered = [f"{name} is {cells[name]}" for name in names if cells[name].lower() != "any"]
    covered += [f"cast to {cells['to']}"] if operator.is_cast else []
    premise = "; ".join(filter(None, [*covered, cells.get("where")])) or "any input"
    for output, terms in results.items():
        if clause.level == "open" and terms != (Class(),):
            raise SpecError(place, "an open row's result is `any`")
        held = [(fmt, to) for fmt, to in pairs if _exists(inputs, terms, output, fmt, to)]
        if not (dtypes := tuple(dict.fromkeys(fmt for fmt, _ in held))):
            raise SpecError(place, "the row holds for no dtype", "one of its cells is empty in each of them")
        subject = f"{'the result' if output == RESULT else f'the gradient for {output}'} is"
        conclusion = "it raises" if outputs[output].lower() == "raises" else f"{subject} {outputs[output]}"
        casts = frozenset(held if operator.is_cast else ())
        yield Row(place, dtypes, inputs, conditions, output, terms, f"{premise} → {conclusion}", casts)


def _destinations(cells: dict[str, str], operator: Operator, fmt: Format, place: Place) -> tuple[Format, ...]:
    if not operator.is_cast:
        return operator.result_formats(fmt)
    if not cells["to"]:
        raise SpecError(place, "the row does not say which dtypes it casts to", "fill in `To`")
    return _formats(cells["to"], operator, place)


def _exists(
    inputs: dict[str, tuple[Input, ...]], results: tuple[Term, ...], output: str, fmt: Format, result_format: Format
) -> bool:
    """Whether every cell of a row stands for something in this dtype."""

    def has(term: Term | Input, where: Format) -> bool:
        if isinstance(term, Pair):
            return where.parts == 2 and has(term.real, where.part) and has(term.imag, where.part)
        if isinstance(term, tuple):
            return len(term) <= where.parts and all(has(part, where.part) for part in term)
        return not isinstance(term, Class) or bool(term.ranges(where.part))

    if output != RESULT and not isinstance(fmt.part, FloatFormat):
        return False
    return any(has(term, result_format if output == RESULT else fmt) for term in results) and all(
        any(has(item, result_format if name == "dout" else fmt) for item in cell) for name, cell in inputs.items()
    )
