"""All of an operator's clauses about one output, in one table."""

from collections.abc import Sequence

from spec_impl.site.cards import cell, cells_of, heading_cell
from spec_impl.site.conformance.standings import Standings, title
from spec_impl.site.conformance.strip import breakers, takers
from spec_impl.site.terms import linked
from spec_impl.spec.model import Clause, Operator


def rules(standings: Standings, operator: Operator, clauses: Sequence[Clause]) -> str:
    tables = (
        _table_clauses(standings, operator, [item for item in clauses if item.rows]),
        _prose_clauses(standings, operator, [item for item in clauses if item.rule]),
    )
    return "\n\n".join(filter(None, tables))


def _table_clauses(standings: Standings, operator: Operator, clauses: Sequence[Clause]) -> str:
    page = standings.catalog.rfc_of(operator.name).page
    lines = {clause: [row for table in page.tables for row in cells_of(clause, table)] for clause in clauses}
    every = [row for rows in lines.values() for row in rows]
    used = dict.fromkeys(column for row in every for column, text in row.items() if text)
    # Tables differ in their columns, so those that follow the inputs are put back in place.
    columns = sorted(
        used, key=lambda name: (name == "Inputs", name.lower().startswith(("result", "gradient for")), name == "Where")
    )
    if len({row["Dtypes"] for row in every}) == 1:
        columns.remove("Dtypes")
    cells = {
        clause: [[linked(row.get(column, ""), clause, operator) for column in columns] for row in rows]
        for clause, rows in lines.items()
    }
    return _table(standings, columns, cells)


def _prose_clauses(standings: Standings, operator: Operator, clauses: Sequence[Clause]) -> str:
    return _table(standings, ["Rule"], {item: [[linked(item.rule, item, operator)]] for item in clauses})


def _table(standings: Standings, columns: Sequence[str], cells: dict[Clause, list[list[str]]]) -> str:
    bodies = []
    for clause, rows in cells.items():
        lines = ["".join(map(cell, columns, row)) for row in rows]
        lines[0] = f'<th scope="rowgroup" rowspan="{len(rows)}">{_about(standings, clause)}</th>{lines[0]}'
        bodies.append(f'<tbody class="clause--{clause.level.lower()}"><tr>{"</tr><tr>".join(lines)}</tr></tbody>')
    head = "".join(map(heading_cell, ["Clause", *columns]))
    table = f'<table class="clause__rows rules"><thead><tr>{head}</tr></thead>{"".join(bodies)}</table>'
    return f'<div class="scrolls">{table}</div>' if cells else ""


def _about(standings: Standings, clause: Clause) -> str:
    """The clause's name and level, and who breaks it or takes it."""
    link = (
        f'<a href="../../{standings.uri(clause)}">{clause.slug}</a> <span class="clause__level">{clause.level}</span>'
    )
    marks = {"broken in": breakers(standings, clause, clause.operator)}
    if clause.level == "variant":
        marks["taken by"] = [title(build.name) for build in takers(standings, clause)]
    return link + "".join(f"<small>{lead} {', '.join(names)}</small>" for lead, names in marks.items() if names)
