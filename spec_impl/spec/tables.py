"""Clause tables to clauses. Whatever does not parse is an error: a clause is never skipped."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from spec_impl.errors import unknown
from spec_impl.formats import Format
from spec_impl.spec import release_1
from spec_impl.spec.array_rows import read_array_rows
from spec_impl.spec.clause_rows import GRADIENT, dtypes_in, read_rows
from spec_impl.spec.front_matter import read_front_matter
from spec_impl.spec.markdown import Page, Place, SpecError, Table, TableRow, read_page
from spec_impl.spec.model import SHARED, SPECS, WITH_TABLES, Clause, ClauseRow, Kind, Level, Operator, Rfc
from spec_impl.spec.phrases import Phrases
from spec_impl.spec.signature import Signature

PLAIN_WORDS = "in plain words"  # the heading of a prose table's optional column
OPERATORS = "operators"  # the heading of the column that says whose a clause `*.slug` is

_LEVELS: dict[str, Level] = {"must": "MUST", "should": "SHOULD", "variant": "variant", "open": "open"}
_OFF = ", off by default"  # after the level of a variant
_ID = re.compile(r"(\*|[a-z][a-z0-9_]*)\.[a-z0-9]+(-[a-z0-9]+)*")
# How a header, a clause's first row and its further rows begin, once spaces and other markup are taken out.
_ROW_START = re.compile(rf"\|?(clause\|level|\w*\.[\w-]+\|({'|'.join(_LEVELS)})(,offbydefault)?)\||\|\|\|")


def read_rfc(path: Path) -> Rfc:
    return parse_rfc(read_page(path))


def parse_rfc(page: Page) -> Rfc:
    rfc = read_front_matter(page)
    for place, line in page.loose_lines:
        if _ROW_START.match(re.sub(r"[\s>`*]", "", line.lower()).lstrip("-+#")):
            hint = "a table is not indented or fenced, has no blank line inside, and has a `---` for each column"
            raise SpecError(place, "this row is not part of a table", hint)
    operators = {operator.name: operator for operator in rfc.operators}
    phrases = Phrases(rfc.reference)
    clauses = [clause for table in filter(holds_clauses, page.tables) for clause in _clauses(table, operators, phrases)]
    clauses = [each for clause in clauses for each in _from_release_1(clause, operators, clauses)]
    return replace(rfc, operators=tuple(_with_clauses(item, clauses) for item in rfc.operators), clauses=tuple(clauses))


def _with_clauses(operator: Operator, clauses: list[Clause]) -> Operator:
    own = tuple(clause for clause in clauses if clause.operator == operator.name)
    reference = operator.reference
    # A user's `round` need not be ours, so it borrows our functions only if one of its own rows asks for them.
    asks = operator.kind in (Kind.CONTRACTION, Kind.ARRAY) or any(
        row.calls_reference for clause in own for row in clause.rows
    )
    if reference and reference.is_borrowed and not asks:
        reference = None
    return replace(operator, clauses=own, reference=reference)


def _from_release_1(clause: Clause, operators: dict[str, Operator], clauses: list[Clause]) -> list[Clause]:
    """The clause as it is now written. The first that has become a table brings today's variants and open rows."""
    operator = operators.get(clause.operator)
    if clause.check not in release_1.TABLES or not operator or operator.kind is not Kind.ROW:
        return [replace(clause, check=release_1.CHECKS.get(clause.check, clause.check))]
    todays = [item for item in read_rfc(SPECS / release_1.PAGE_WITH_TABLES).clauses if item.operator == operator.name]

    def moved(rows: list[ClauseRow], dtypes: Sequence[Format]) -> list[ClauseRow]:
        names = {signature.name for fmt in dtypes for signature in Signature.all_of(operator, fmt)}
        return [
            replace(row, place=clause.place, dtypes=kept, signatures=row.signatures & names)
            for row in rows
            if (kept := tuple(fmt for fmt in row.dtypes if fmt in dtypes))
        ]

    rows = [row for item in todays if item.slug == release_1.TABLES[clause.check] for row in item.rows]
    migrated = [
        replace(clause, rows=moved(rows, clause.rule_dtypes), rule="", formal_rule="", check="", rule_dtypes=())
    ]
    siblings = [item for item in clauses if item.operator == operator.name and item.check in release_1.TABLES]
    if clause is siblings[0]:
        others = (item for item in todays if not item.is_requirement)
        migrated += [replace(item, place=clause.place, rows=moved(item.rows, operator.dtypes)) for item in others]
    return migrated


def holds_clauses(table: Table) -> bool:
    # A row can mark the table too, so that a slip in the header is an error and does not hide the clauses.
    lines = [[cell.strip("`").lower() for cell in line.cells] for line in (table.header, *table.rows)]
    return lines[0][0] == "clause" or any(any(map(_ID.fullmatch, cells)) and _LEVELS.keys() & cells for cells in lines)


def _clauses(table: Table, operators: dict[str, Operator], phrases: Phrases) -> list[Clause]:
    headings = [cell.lower().replace("`", "") for cell in table.header.cells]
    if repeated := {heading for heading in headings if headings.count(heading) > 1}:
        raise SpecError(table.header.place, f"the column `{min(repeated)}` is repeated")
    _require_columns(table.header.place, headings, ["clause", "level", "basis"], headings)
    if not table.rows:
        raise SpecError(table.header.place, "the table has no rows")
    clauses: dict[tuple[Place, str], Clause] = {}
    written: Clause | None = None  # with the ID that the table has
    dtypes = siblings = ""
    for line in table.rows:
        if line.width != len(headings):
            raise SpecError(line.place, f"the row has {line.width} cells, and the table {len(headings)} columns")
        cells = dict(zip(headings, line.cells, strict=True))
        dtypes, siblings = cells.get("dtypes") or dtypes, cells.get(OPERATORS) or siblings
        if cells["clause"]:
            written = _clause(line, cells, headings)
        elif not written or "rule" in cells or cells["level"] or cells["basis"]:
            raise SpecError(
                line.place, "the row has no clause ID", "a row that continues a clause has no level or basis"
            )
        for name in _owners(line.place, written, siblings, operators):
            key = written.place, name
            clause = clauses.setdefault(key, replace(written, id=f"{name}.{written.slug}", rows=[]))
            operator = operators.get(name)
            if operator is None and not (name == SHARED and "rule" in cells):
                raise SpecError(line.place, f"the front matter declares no operator `{name}`")
            formats = dtypes_in(dtypes, operator, line.place)
            if operator is None or "rule" in cells:
                _require_columns(table.header.place, headings, ["rule", "check"], [PLAIN_WORDS])
                clauses[key] = _with_rule(clause, cells, formats)
            else:
                _require_row_columns(table.header.place, headings, operator)
                read = read_array_rows if operator.kind is Kind.ARRAY else read_rows
                clause.rows.extend(read(line.place, cells, clause, operator, formats, phrases))
    return list(clauses.values())


def _owners(place: Place, written: Clause, siblings: str, operators: dict[str, Operator]) -> list[str]:
    """The operators that a line of a table is about."""
    if written.operator != "*":
        return [written.operator]
    if not (names := re.findall(r"\w+", siblings.lower())):
        raise SpecError(place, f"`{written.id}` does not say whose it is", "list them in a column `Operators`")
    return list(operators) if names == ["all"] else list(dict.fromkeys(names))


def _require_columns(place: Place, headings: list[str], required: list[str], optional: list[str]) -> None:
    known = ["clause", "level", "dtypes", OPERATORS, "basis", *required, *optional]
    for heading in headings:
        if heading not in known:
            raise SpecError.at(place, unknown("column", heading, known))
    for heading in required:
        if heading not in headings:
            raise SpecError(place, f"the table has no column `{heading}`")


def _require_row_columns(place: Place, headings: list[str], operator: Operator) -> None:
    if operator.kind is Kind.ARRAY:
        _require_columns(place, headings, ["result"], ["output", "where", "inputs"])
    elif operator.kind not in WITH_TABLES:
        hint = "an operator that takes whole rows has `kind: row`"
        raise SpecError(place, f"`{operator.name}` is not elementwise, so it can have only prose clauses", hint)
    elif operator.kind is Kind.CAST:
        _require_columns(place, headings, [*operator.operands, "to", "result"], ["where"])
    elif any(heading.startswith(GRADIENT) for heading in headings):
        gradients = [GRADIENT + operand for operand in operator.operands]
        _require_columns(place, headings, [*operator.operands, "dout"], ["where", *gradients])
    else:
        _require_columns(place, headings, [*operator.operands, "result"], ["where"])


def _clause(line: TableRow, cells: dict[str, str], headings: list[str]) -> Clause:
    identifier = cells["clause"].strip("`").lower()
    if not _ID.fullmatch(identifier):
        raise SpecError(line.place, f"`{identifier}` is not a clause ID", "write it as `operator.some-words`")
    is_off = cells["level"].lower() == f"variant{_OFF}"
    if not (level := _LEVELS.get("variant" if is_off else cells["level"].lower())):
        hint = f"choose from {', '.join(_LEVELS.values())}, or write `variant{_OFF}`"
        raise SpecError(line.place, f"`{cells['level']}` is not a level", hint)
    if not cells["basis"]:
        raise SpecError(line.place, f"`{identifier}` has no basis")
    links = tuple(line.links[headings.index("basis")])
    return Clause(identifier, line.place, level, cells["basis"], links, is_off_by_default=is_off)


def _with_rule(clause: Clause, cells: dict[str, str], formats: tuple[Format, ...]) -> Clause:
    check = re.fullmatch(r"`(\w+)`", cells["check"])
    if not check or not cells["rule"]:
        raise SpecError(clause.place, f"`{clause.id}` needs a rule, and the name of its check in backticks")
    rule = cells.get(PLAIN_WORDS) or cells["rule"]
    return replace(clause, rule=rule, formal_rule=cells["rule"], check=check[1], rule_dtypes=formats)
