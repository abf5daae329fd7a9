"""A clause as a card. Its table in the RFC has up to ten columns, which no screen holds."""

import inspect
import re
from collections.abc import Mapping, Sequence
from html import escape, unescape

from spec_impl.check import checks
from spec_impl.formats import DTYPES
from spec_impl.report.clauses import dtypes_text
from spec_impl.site.conformance.standings import Standings
from spec_impl.site.conformance.strip import strip
from spec_impl.site.sources import sources_uri
from spec_impl.site.terms import LEVELS, inline, linked, linked_rule, symbol_links
from spec_impl.spec.markdown import Table, TableRow
from spec_impl.spec.model import SHARED, Clause, Operator
from spec_impl.spec.tables import OPERATORS, PLAIN_WORDS

_OUTSIDE_THE_ROWS = ("clause", "level", "dtypes", OPERATORS, "basis")
_LONGEST_UNBROKEN = 12  # characters of a cell, such as `finite > 0`


def card(clause: Clause, table: Table, source: Sequence[str], standings: Standings) -> str:
    """Markdown inside HTML, so that the RFC's links resolve and are validated. `source` has the RFC's lines."""
    written = _as_written(table, source[clause.place.line - 1])
    operator = standings.catalog.operators.get(clause.operator)
    dtypes = dtypes_text([fmt for fmt in DTYPES.values() if clause.holds_for(fmt)])
    off = ", off by default" if clause.is_off_by_default else ""
    parts = [
        f'<section class="clause clause--{clause.level.lower()}" markdown="block">',
        '<header markdown="block">',
        f"#### `{clause.id}` {{#{clause.id}}}",
        f'<p class="clause__level"><a href="{LEVELS}">{clause.level}{off}</a></p>',
        f'<p class="clause__dtypes">{dtypes}</p>',
        _actions(clause),
        "</header>",
        linked_rule(written["rule"], clause, operator) if clause.rule else _rows(clause, table, operator),
        _plain_words(clause, written, operator),
        strip(standings, clause),
        f"Basis: {written['basis']}\n{{.clause__basis}}",
        *([_check_source(clause.check)] if clause.check else []),
        "</section>",
    ]
    return "\n\n".join(parts)


def _plain_words(clause: Clause, written: Mapping[str, str], operator: Operator | None) -> str:
    """Only where the card would otherwise leave a term unexplained."""
    if words := written.get(PLAIN_WORDS):
        return f"In plain words: {words}\n{{.clause__words}}"
    rows = dict.fromkeys(row.text for row in clause.rows if row.functions)
    lines = [*map(inline, rows), symbol_links(" ".join(rows), operator) if operator else ""]
    return "\n".join(f'<p class="clause__words">{line}</p>' for line in lines if line)


def _actions(clause: Clause) -> str:
    actions = [f'<a class="action" href="#{clause.id}" data-copy="link">Copy link</a>']
    if clause.operator != SHARED:
        target = f"{sources_uri(clause.operator)}#{clause.id}"
        actions[:0] = [
            f'<a class="action" href="../../operators/{clause.operator}/">Operator</a>',
            f'<button type="button" class="action" data-open="{target}">Source</button>',
        ]
    return f'<p class="clause__actions" data-search-exclude>{" ".join(actions)}</p>'


def _as_written(table: Table, line: str) -> dict[str, str]:
    """A row's Markdown by column. The parsed cells have lost their links."""
    cells = re.split(r"(?<!\\)\|", line.strip(" \t>").removeprefix("|"))
    return {heading.lower(): cell.strip() for heading, cell in zip(table.header.cells, cells, strict=False)}


def cells_of(clause: Clause, table: Table) -> list[dict[str, str]]:
    """The clause's own lines of the table, by column."""

    def cells(line: TableRow) -> dict[str, str]:
        formats = {fmt for row in clause.rows if row.place == line.place for fmt in row.dtypes}
        written = zip(table.header.cells, line.cells, strict=True)
        own = {column: cell for column, cell in written if column.lower() not in _OUTSIDE_THE_ROWS}
        return {"Dtypes": dtypes_text(formats)} | own

    return [cells(line) for line in table.rows if any(row.place == line.place for row in clause.rows)]


def heading_cell(column: str) -> str:
    return f'<th scope="col"{_role(column)}>{inline(column)}</th>'


def cell(column: str, html: str) -> str:
    # A phone stacks the cells, and shows each one's label beside it. The span keeps the content in one piece there.
    label = escape(column.replace("`", ""))
    look = ' class="short"' if len(unescape(re.sub("<[^>]*>", "", html))) <= _LONGEST_UNBROKEN else ""
    html = re.sub("_(?=[^<>]*</code>)", "_<wbr>", html)  # so that a long name can wrap in a table of many columns
    return f'<td data-label="{label}"{_role(column)}>{f"<span{look}>{html}</span>" if html else ""}</td>'


def _rows(clause: Clause, table: Table, operator: Operator | None) -> str:
    """Without the columns that say nothing about the clause."""
    rows = cells_of(clause, table)
    columns = [column for column in rows[0] if any(row[column] for row in rows)]
    if len({row["Dtypes"] for row in rows}) == 1:
        columns.remove("Dtypes")
    # Search drops the tags, so without the spaces it would run the cells together.
    head = " ".join(map(heading_cell, columns))
    lines = (" ".join(cell(column, linked(row[column], clause, operator)) for column in columns) for row in rows)
    body = " ".join(f"<tr>{line}</tr>" for line in lines)
    return f'<table class="clause__rows"><thead><tr>{head}</tr></thead> <tbody>{body}</tbody></table>'


def _role(column: str) -> str:
    return ' class="clause__result"' if column.lower().startswith(("result", "gradient for")) else ""


def _check_source(name: str) -> str:
    function = checks()[name].function
    assert inspect.isfunction(function)
    path = function.__module__.replace(".", "/") + ".py"
    summary = f"<summary>Checked by <code>{name}</code></summary>"
    code = f'```python title="{path}"\n{inspect.getsource(function)}```'
    return f'<details class="clause__check" markdown="block">\n{summary}\n\n{code}\n\n</details>'
